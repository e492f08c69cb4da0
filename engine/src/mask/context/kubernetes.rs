//! The values of a Kubernetes Secret, which are secret whatever their names are.

use std::ops::Range;

use bstr::ByteSlice;

use super::names::Kind;
use super::values::{Syntax, is_secret};
use super::{MAX_LOOK_BEHIND, MAX_VALUE_BYTES, QUOTES, Reader};

/// The values of one `data` or `stringData`, as they are read.
struct Data<'a> {
    reader: &'a Reader<'a>,
    /// It is `stringData`, whose values are not in base64.
    is_plain: bool,
    values: Vec<Range<usize>>,
}

/// Every value under the `data` or `stringData` of a Secret, in YAML or JSON. `at` is where `data` starts.
pub(super) fn secret_data(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    let end = reader.after_any(at, &["data\": {", "data\":{", "data\\\":{", "data:"])?;
    let before = reader.line_before(at);
    let indent = before.strip_suffix(b"string").unwrap_or(before);
    if indent.last().is_some_and(u8::is_ascii_alphabetic) {
        return None;
    }
    let mut data = Data { reader, is_plain: indent.len() < before.len(), values: Vec::new() };
    // `kubectl` prints the kind after the data.
    let next = match reader.next_line(end) {
        Some(_) => data.read_lines(end, indent.strip_suffix(b"\"").unwrap_or(indent)),
        None => data.read_object(end),
    };
    if data.values.is_empty() {
        return None;
    }
    let earlier = &reader.text[at.saturating_sub(MAX_LOOK_BEHIND)..at];
    let document = earlier.rsplit_str("apiVersion").next()?;
    document.lines().chain([next]).any(names_the_kind).then_some(data.values)
}

impl<'a> Data<'a> {
    /// Reads the lines that are indented further than `indent`, which may hold a line's number. Returns the next one.
    fn read_lines(&mut self, start: usize, indent: &[u8]) -> &'a [u8] {
        let (reader, mut end) = (self.reader, start);
        while let Some(line) = reader.next_line(end).filter(|line| line - start < MAX_VALUE_BYTES) {
            end = reader.skip(line, MAX_VALUE_BYTES, |_| true);
            let text = reader.slice(&(line..end));
            let rest = text.get(indent.len()..).unwrap_or_default();
            let content = rest.trim_start_with(|letter| " \t:".contains(letter));
            let is_blank = text.trim_ascii_end().len() <= indent.trim_ascii_end().len();
            let ends_object = text.ends_with(b"},") && !content.contains_str(": ");
            if is_blank || content.starts_with(b"#") || ends_object {
                continue;
            }
            // A line's number may have gained a digit.
            if rest.get(1) != Some(&b' ') {
                return text;
            }
            // A line without a name belongs to a block.
            let value = content.split_once_str(": ").map_or(content, |(_, value)| value);
            let quoted = reader.quoted(end - value.trim_ascii_start().len());
            // A quote may close in a later line.
            let rest = value.trim_start_with(|letter| " \t\"'`".contains(letter));
            let bare = rest.split_str(" #").next().unwrap_or(rest).trim_ascii_end();
            let at = end - rest.len();
            self.add(quoted.unwrap_or(at..at + bare.len()));
        }
        b""
    }

    /// Reads the strings of a JSON object that has one line. Returns the field that follows it.
    fn read_object(&mut self, start: usize) -> &'a [u8] {
        let reader = self.reader;
        let string = |at: usize| {
            let text = reader.quoted(reader.skip(at, 4, |byte| b" :,".contains(&byte)))?;
            Some((reader.after_any(text.end, QUOTES)?, text))
        };
        let mut at = start;
        while at - start < MAX_VALUE_BYTES
            && let Some((end, value)) = string(at).and_then(|(end, _name)| string(end))
        {
            self.add(value);
            at = end;
        }
        reader.slice(&(at..reader.skip(at, 24, |_| true)))
    }

    fn add(&mut self, value: Range<usize>) {
        let text = self.reader.slice(&value);
        let is_encoded = text.iter().all(|it| it.is_ascii_alphanumeric() || b"+/=".contains(it));
        if self.is_plain || is_encoded {
            self.reader.consider(value.start);
        }
        let is_hidden = if self.is_plain {
            is_secret(text, Kind::Password, Syntax::Quoted)
        } else {
            is_encoded && text.len() >= 8
        };
        self.values.extend(is_hidden.then_some(value));
    }
}

fn names_the_kind(line: &[u8]) -> bool {
    let in_json = [r#""kind": "Secret""#, r#""kind":"Secret""#, r#"\"kind\":\"Secret\""#];
    line.trim_ascii_end().ends_with(b"kind: Secret")
        || in_json.iter().any(|it| line.contains_str(it))
}
