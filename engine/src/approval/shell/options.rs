//! A program's arguments, read as `getopt_long` would read them.

use std::slice::Iter;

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
        let mut options = Self::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            if argument.text == "--" {
                options.operands.extend(arguments.by_ref().cloned());
            } else if argument.text.starts_with('-') && argument.text != "-" {
                options.read(argument, &mut arguments, valued);
            } else {
                options.operands.push(argument.clone());
            }
        }
        options
    }

    /// Reads the options before the first operand, as a program does that runs the rest, and returns that rest too.
    pub fn leading<'a>(arguments: &'a [Argument], valued: &str) -> (Self, &'a [Argument]) {
        let mut options = Self::default();
        let mut arguments = arguments.iter();
        while let [option, ..] = arguments.as_slice()
            && option.text.starts_with(['-', '+'])
        {
            arguments.next();
            if option.text == "--" {
                break;
            }
            options.read(option, &mut arguments, valued);
        }
        (options, arguments.as_slice())
    }

    /// Reads a long option or a cluster of short ones. A value that is not attached is taken from `rest`.
    fn read(&mut self, option: &Argument, rest: &mut Iter<'_, Argument>, valued: &str) {
        let takes_value = |name: &str| valued.split(' ').any(|valued| valued == name);
        let text = option.text.as_str();
        let attached = |value: &str| Some(Argument { text: value.into(), ..*option });
        if text.starts_with("--") {
            self.given.push(match text.split_once('=') {
                Some((name, value)) => (name.into(), attached(value)),
                None if takes_value(text) => (text.into(), rest.next().cloned()),
                None => (text.into(), None),
            });
            return;
        }
        for (at, letter) in text.char_indices().skip(1) {
            let name = format!("{}{letter}", &text[..1]);
            if takes_value(&name) {
                let tail = &text[at + letter.len_utf8()..];
                let value = if tail.is_empty() { rest.next().cloned() } else { attached(tail) };
                self.given.push((name, value));
                return;
            }
            self.given.push((name, None));
        }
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
