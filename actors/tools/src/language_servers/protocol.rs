//! The little of the Language Server Protocol that omp reads, and the arithmetic of its positions.
//!
//! Invariant: lines and columns count from 0, and columns are UTF-16 code units, which every server supports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A place between two characters of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

/// The text between two positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

/// A range in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Location {
    #[serde(alias = "targetUri")]
    pub uri: String,
    #[serde(default, alias = "targetSelectionRange")]
    pub range: Range,
}

/// A problem that a server has found.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Diagnostic {
    /// 1 is an error, and 4 a hint.
    pub severity: Option<u8>,
    pub range: Range,
    pub message: String,
    pub code: Option<Code>,
}

/// A server's name or number for a kind of problem.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(untagged)]
pub enum Code {
    Name(String),
    Number(i64),
}

impl Diagnostic {
    /// A hint is not, except the one by which rust-analyzer says that it does not check the file at all.
    pub fn is_worth_telling(&self) -> bool {
        self.kind() != "hint" || matches!(&self.code, Some(Code::Name(it)) if it == "unlinked-file")
    }

    pub fn kind(&self) -> &'static str {
        match self.severity {
            Some(2) => "warning",
            Some(3) => "note",
            Some(4) => "hint",
            _ => "error",
        }
    }

    pub fn describe(&self, file: &str) -> String {
        let message = self.message.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{file}:{}: {}: {message}", self.range.start.line + 1, self.kind())
    }
}

/// The errors that a change brought. One that only moved to another line is not new.
pub fn new_errors(before: &[Diagnostic], mut after: Vec<Diagnostic>) -> Vec<Diagnostic> {
    after.retain(|diagnostic| diagnostic.kind() == "error");
    for old in before {
        let twins = after.iter().enumerate().filter(|(_, new)| new.message == old.message);
        let closest =
            twins.min_by_key(|(_, new)| new.range.start.line.abs_diff(old.range.start.line));
        if let Some((index, _)) = closest {
            after.remove(index);
        }
    }
    after
}

/// A named thing in the code, with those that it holds.
#[derive(Clone, Debug, Deserialize)]
pub struct Symbol {
    pub name: String,
    kind: usize,
    /// A server gives this or `selection`.
    pub location: Option<Location>,
    #[serde(rename = "selectionRange")]
    selection: Option<Range>,
    pub children: Option<Vec<Symbol>>,
}

impl Symbol {
    pub fn kind(&self) -> &'static str {
        const KINDS: &str = "symbol file module namespace package class method property field constructor enum \
            interface function variable constant string number boolean array object key null member struct event \
            operator type";
        KINDS.split(' ').nth(self.kind).unwrap_or("symbol")
    }

    pub fn line(&self) -> usize {
        let range = self.selection.or(self.location.as_ref().map(|location| location.range));
        range.unwrap_or_default().start.line
    }
}

/// The text of a hover, which may be markup, a string, a piece of code or a list of those.
pub fn hover_text(contents: &Value) -> String {
    match contents {
        Value::Array(parts) => parts.iter().map(hover_text).collect::<Vec<_>>().join("\n\n"),
        part => part.as_str().or(part["value"].as_str()).unwrap_or_default().trim().to_owned(),
    }
}

/// Where a call points.
#[derive(Debug, PartialEq, Eq)]
pub struct SymbolPosition<'a> {
    pub position: Position,
    pub name: &'a str,
    /// The name occurs again on the line, and the call did not say which it means.
    pub is_ambiguous: bool,
}

/// Finds a symbol in a file's text. `line` counts from 1. `symbol` is a name on it, or `name#2` for its second
/// occurrence. Of `a.b`, `b` is meant.
pub fn locate<'a>(text: &str, line: usize, symbol: &'a str) -> Result<SymbolPosition<'a>, String> {
    let numbered = symbol.rsplit_once('#').and_then(|(name, nth)| Some((name, nth.parse().ok()?)));
    let (symbol, nth) = numbered.unwrap_or((symbol, 1_usize));
    let is_word = |character: char| character.is_alphanumeric() || "_$".contains(character);
    let name = symbol.split(|character| !is_word(character)).rfind(|word| !word.is_empty());
    let (Some(name), Some(index)) = (name, line.checked_sub(1)) else {
        return Err("Give `line`, from 1, and `symbol`, a name on that line.".into());
    };
    let content = text.lines().nth(index).ok_or(format!("The file has no line {line}."))?;
    let stands_alone = |at: &usize| {
        !content[..*at].ends_with(is_word) && !content[at + symbol.len()..].starts_with(is_word)
    };
    let found: Vec<_> =
        content.match_indices(symbol).map(|(at, _)| at).filter(stands_alone).collect();
    let Some(at) = found.get(nth.wrapping_sub(1)) else {
        return Err(format!("`{symbol}` is not there. Line {line} is: {}", excerpt(content)));
    };
    let character = content[..at + symbol.rfind(name).unwrap_or(0)].encode_utf16().count();
    let is_ambiguous = numbered.is_none() && found.len() > 1;
    Ok(SymbolPosition { position: Position { line: index, character }, name, is_ambiguous })
}

/// The start of a line, for a listing.
pub fn excerpt(line: &str) -> &str {
    let line = line.trim();
    &line[..line.floor_char_boundary(200)]
}

/// New text for a range.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextEdit {
    pub range: Range,
    pub new_text: String,
}

/// A `WorkspaceEdit`'s edits by URI. `None` if it does more than edit text, such as move a file.
pub fn edits_by_file(edit: &Value) -> Option<BTreeMap<String, Vec<TextEdit>>> {
    let Some(changes) = edit["documentChanges"].as_array() else {
        return Option::deserialize(&edit["changes"]).ok().map(Option::unwrap_or_default);
    };
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        let edits = Vec::<TextEdit>::deserialize(&change["edits"]).ok()?;
        files.entry(change["textDocument"]["uri"].as_str()?.to_owned()).or_default().extend(edits);
    }
    Some(files)
}

/// The text after a rename's edits. `None` if they overlap, or if one replaces text without the old name in it, which
/// shows that the server had another text in mind.
pub fn renamed(text: &str, old_name: &str, mut edits: Vec<TextEdit>) -> Option<String> {
    let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
    let starts: Vec<_> = std::iter::once(0).chain(after_breaks).collect();
    let offset = |Position { line, character }| {
        let Some(&start) = starts.get(line) else { return text.len() };
        let mut units = 0;
        let content = text[start..].chars().take_while(|next| {
            units += next.len_utf16();
            units <= character && *next != '\n'
        });
        start + content.map(char::len_utf8).sum::<usize>()
    };
    edits.sort_by_key(|edit| edit.range);
    edits.dedup();
    let (mut changed, mut done) = (String::new(), 0);
    for edit in edits {
        let (start, end) = (offset(edit.range.start), offset(edit.range.end));
        let is_insertion = edit.range.start == edit.range.end;
        text.get(start..end).filter(|old| is_insertion || old.contains(old_name))?;
        changed += text.get(done..start)?;
        changed += &edit.new_text.replace("\r\n", "\n");
        done = end;
    }
    Some(changed + &text[done..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn range(line: usize, start: usize, end: usize) -> Range {
        Range { start: Position { line, character: start }, end: Position { line, character: end } }
    }

    #[test]
    fn a_symbol_is_found_as_a_whole_word_in_utf16_columns() {
        let column =
            |symbol| locate("\n'😀é' + xs + x + a.x", 2, symbol).map(|it| it.position.character);
        assert_eq!([column("x"), column("x#2"), column("a.x")], [Ok(13), Ok(19), Ok(19)]);
        assert!(column("y").unwrap_err().contains("Line 2 is: '😀é'"));
        assert!(column("x#0").is_err() && column("").is_err() && locate("x", 3, "x").is_err());
        assert!(locate("x = x", 1, "x").unwrap().is_ambiguous);
    }

    #[test]
    fn a_rename_lands_only_on_the_old_name() {
        let rename = |ranges: &[Range]| {
            let edits = ranges.iter().map(|&range| TextEdit { range, new_text: "new".into() });
            renamed("'😀', old\nold\n", "old", edits.collect())
        };
        assert_eq!(rename(&[range(1, 0, 3), range(0, 6, 9)]).unwrap(), "'😀', new\nnew\n");
        assert_eq!(rename(&[range(0, 5, 8)]), None);
        assert_eq!(rename(&[range(7, 0, 3)]), None);
        assert_eq!(rename(&[range(0, 0, 9), range(0, 6, 9)]), None);
        assert_eq!(edits_by_file(&json!({"documentChanges": [{"kind": "rename"}]})), None);
    }

    #[test]
    fn an_error_that_only_moved_is_not_new() {
        let at = |line, severity, message: &str| Diagnostic {
            code: None,
            severity: Some(severity),
            range: range(line, 0, 1),
            message: message.into(),
        };
        let after = vec![at(1, 1, "old"), at(9, 1, "old"), at(3, 2, "only a warning")];
        assert_eq!(new_errors(&[at(8, 1, "old")], after), [at(1, 1, "old")]);
    }
}
