//! A program's arguments, read as `getopt_long` would read them.

use super::invocation::Argument;

/// A command's options and operands. Options are named as they are written, such as `-f` and `--force`, with spaces
/// between those of a list.
#[derive(Default)]
pub struct Options {
    given: Vec<(String, Option<Argument>)>,
    pub operands: Vec<Argument>,
}

impl Options {
    /// Reads a command's arguments. `valued` lists the options that take a value.
    pub fn parse(arguments: &[Argument], valued: &str) -> Self {
        let takes_value = |name: &str| valued.split(' ').any(|valued| valued == name);
        let mut options = Self::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let text = argument.text.as_str();
            let attached = |value: &str| Some(Argument { text: value.into(), ..*argument });
            if text == "--" {
                options.operands.extend(arguments.by_ref().cloned());
            } else if text.starts_with("--") {
                options.given.push(match text.split_once('=') {
                    Some((name, value)) => (name.into(), attached(value)),
                    None if takes_value(text) => (text.into(), arguments.next().cloned()),
                    None => (text.into(), None),
                });
            } else if text.starts_with('-') && text != "-" {
                for (at, letter) in text.char_indices().skip(1) {
                    let (name, rest) = (format!("-{letter}"), &text[at + letter.len_utf8()..]);
                    if takes_value(&name) {
                        let value = if rest.is_empty() {
                            arguments.next().cloned()
                        } else {
                            attached(rest)
                        };
                        options.given.push((name, value));
                        break;
                    }
                    options.given.push((name, None));
                }
            } else {
                options.operands.push(argument.clone());
            }
        }
        options
    }

    pub fn has(&self, names: &str) -> bool {
        self.count(names) > 0
    }

    pub fn count(&self, names: &str) -> usize {
        self.named(names).count()
    }

    /// Whether a long option starts with `prefix`, as `--delete-after` does with `--delete`.
    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.given.iter().any(|(name, _)| name.starts_with(prefix))
    }

    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Argument> {
        self.named(names).flatten()
    }

    /// The last value given, which is the one that counts.
    pub fn value(&self, names: &str) -> Option<Argument> {
        self.values(names).last().cloned()
    }

    /// The text of an operand, or nothing if there are too few.
    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |operand| &operand.text)
    }

    fn named<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Option<Argument>> {
        let is_named = move |given: &str| names.split(' ').any(|name| name == given);
        self.given.iter().filter(move |(name, _)| is_named(name)).map(|(_, value)| value)
    }
}
