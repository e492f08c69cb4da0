//! A Markdown file that may open with keys between two `---` lines.

use std::collections::BTreeMap;
use std::path::Path;

use omp_engine::UserError;
use omp_host::files::text_file::Text;
use omp_host::settings::yaml;
use serde_json::Value;

const MAX_BYTES: u64 = 1 << 20;
const MAX_KEYS: usize = 200;
/// The keys that are true or false. Another value is refused, since a slip would otherwise count as false.
const FLAGS: [&str; 4] = ["readOnly", "hide", "disableModelInvocation", "alwaysApply"];
const QUOTES: [char; 4] = ['"', '\'', '“', '”'];

/// A Markdown file's keys and body. Keys match whatever their letter case, hyphens and underscores: `thinkingLevel` is
/// `thinking-level`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    keys: BTreeMap<String, Value>,
    /// Without the blank space around it.
    pub body: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, UserError> {
        let text = Text::found(path, MAX_BYTES)?.map(Text::exact).transpose()?;
        Self::parse(&text.unwrap_or_default()).map_err(|reason| {
            UserError::new(format!("`{}` is not valid: {reason}", path.display()))
                .hint("open it with `---`, lines of `key: value`, and `---` again")
        })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim().replace("\r\n", "\n").replace('\r', "\n");
        let is_fence = |line: &str| line.trim_end() == "---";
        let mut lines = text.lines();
        if !lines.next().is_some_and(is_fence) {
            return Ok(Self { keys: BTreeMap::new(), body: text.clone() });
        }
        let mut entries: Vec<String> = Vec::new();
        loop {
            let line = lines.next().ok_or("its front matter has no closing `---`")?;
            // YAML knows only plain spaces, and an entry that it refuses would be taken as text.
            let line = line.replace('\u{a0}', " ").replace('\t', "  ");
            if entries.len() > MAX_KEYS {
                return Err(format!("its front matter has over {MAX_KEYS} keys"));
            }
            match entries.last_mut() {
                _ if is_fence(&line) => break,
                _ if key_of(&line).is_some() => entries.push(line),
                Some(entry) => entry.extend(["\n", &line]),
                None if line.trim().is_empty() || line.starts_with('#') => {}
                None => return Err("its front matter does not begin with a key".into()),
            }
        }
        let keys = entries.iter().filter_map(|entry| read_entry(entry)).collect();
        let document = Self { keys, body: lines.collect::<Vec<_>>().join("\n").trim().to_owned() };
        let is_unclear = |key: &&str| document.text(key).is_some_and(|it| truth_of(&it).is_none());
        match FLAGS.into_iter().find(is_unclear) {
            Some(key) => Err(format!("`{key}` must be `true` or `false`")),
            None => Ok(document),
        }
    }

    /// A key's value, or `None` if it is absent or empty.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.get(&normalized(key)).filter(|value| !value.is_null())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(text_of).filter(|text| !text.is_empty())
    }

    /// A YAML list, or a text with commas between its items.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let mut items: Vec<_> = match self.get(key)? {
            Value::Array(items) => items.iter().map(text_of).collect(),
            other => {
                // A list that YAML refuses, such as `[Bash(git:*), *.rs]`, comes as text.
                let text = text_of(other);
                let inside = text.strip_prefix('[').map(|rest| rest.trim_end_matches(']'));
                let item = |item: &str| {
                    item.trim().trim_start_matches("- ").trim_matches(QUOTES).to_owned()
                };
                // The comma in `*.{ts,tsx}` is the glob's own.
                let mut braces = 0_u32;
                let is_between = |letter| {
                    braces =
                        (braces + u32::from(letter == '{')).saturating_sub((letter == '}').into());
                    letter == '\n' || letter == ',' && braces == 0
                };
                inside.unwrap_or(&text).split(is_between).map(item).collect()
            }
        };
        items.retain(|item| !item.is_empty());
        Some(items)
    }

    pub fn flag(&self, key: &str) -> bool {
        debug_assert!(FLAGS.contains(&key));
        self.text(key).and_then(|text| truth_of(&text)).unwrap_or_default()
    }
}

fn truth_of(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(QUOTES);
    let is_word = key.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    (is_word && key.starts_with(char::is_alphabetic)).then_some((key, rest))
}

/// Files in the wild hold values that YAML forbids, such as `description: Use when: …` and `globs: *.rs`. Those are text.
fn read_entry(entry: &str) -> Option<(String, Value)> {
    let (key, rest) = key_of(entry)?;
    let value = match yaml::parse_without_aliases(entry) {
        Ok(Value::Object(keys)) if keys.len() == 1 => keys.into_values().next()?,
        _ => {
            let text = rest.trim();
            text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).into()
        }
    };
    Some((normalized(key), value))
}

fn normalized(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_read_as_people_write_it() {
        let document = Document::parse(
            "\n--- \n# mine\nDescription: Use when: it fails\nthinking-level: high\nglobs: *.rs, *.md\n\
             tools:\n- read\n- grep\nnote: >\n  two\n  lines\nhide: yes\nmodel:\n---\n\nDo it.\n\n---\nWell.\n",
        )
        .unwrap();
        assert_eq!(document.text("description").unwrap(), "Use when: it fails");
        assert_eq!(document.text("thinkingLevel").unwrap(), "high");
        assert_eq!(document.list("globs").unwrap(), ["*.rs", "*.md"]);
        assert_eq!(document.list("tools").unwrap(), ["read", "grep"]);
        assert_eq!(document.text("note").unwrap(), "two lines");
        assert_eq!((document.flag("hide"), document.text("model")), (true, None));
        assert_eq!(document.body, "Do it.\n\n---\nWell.");
    }

    #[test]
    fn a_list_that_yaml_refuses_keeps_its_items() {
        for list in
            ["\n\t- a\n\t- *b", "\n\u{a0}\u{a0}- a\n\u{a0}\u{a0}- '*b'", " [a, *b]", " “a”, “*b”"]
        {
            let document = Document::parse(&format!("---\ntools:{list}\n---")).unwrap();
            assert_eq!(document.list("tools").unwrap(), ["a", "*b"], "{list}");
        }
    }

    #[test]
    fn any_line_ending_will_do() {
        for end in ["\r", "\r\n"] {
            let document =
                Document::parse(&["---", "tools: read", "---", "Do it."].join(end)).unwrap();
            assert_eq!(
                (document.text("tools").unwrap(), document.body),
                ("read".into(), "Do it.".into())
            );
        }
    }

    #[test]
    fn front_matter_is_optional_and_must_end() {
        assert_eq!(Document::parse("Just text.\n").unwrap().body, "Just text.");
        assert_eq!(Document::parse("---\ra: b\r---\rText.").unwrap().body, "Text.");
        assert!(Document::parse("---\ntools: read\nDo it.").unwrap_err().contains("closing"));
    }

    #[test]
    fn a_flag_is_true_or_false_or_refused() {
        let flag = |value| {
            Document::parse(&format!("---\nread-only: {value}\n---")).map(|it| it.flag("readOnly"))
        };
        assert_eq!(["1", "True # no edits", "0", ""].map(flag), [true, true, false, false].map(Ok));
        for value in ["ture", "true.", "[true]"] {
            assert_eq!(flag(value).unwrap_err(), "`readOnly` must be `true` or `false`");
        }
    }
}
