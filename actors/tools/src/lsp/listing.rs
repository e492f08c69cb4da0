//! A server's places and symbols, one a line.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Result, Value, json};

use crate::language_servers::protocol::{Location, Symbol, excerpt};
use crate::language_servers::{path_of, read};
use crate::permissions::HiddenFiles;

/// The file of a URI, relative to `cwd` if it lies there.
pub fn name(uri: &str, cwd: &Path) -> String {
    path_of(uri)
        .map_or(uri.into(), |path| path.strip_prefix(cwd).unwrap_or(&path).display().to_string())
}

/// Takes the places or symbols that lie in hidden files out of a server's answer, and says whether there were any.
pub fn leave_out(hidden: &HiddenFiles, answer: &mut Value) -> bool {
    let is_hidden = |item: &Value| {
        let uris = [&item["uri"], &item["targetUri"], &item["location"]["uri"]];
        uris.into_iter().filter_map(|uri| path_of(uri.as_str()?)).any(|it| hidden.contains(&it))
    };
    if let Some(items) = answer.as_array_mut() {
        let count = items.len();
        items.retain(|item| !is_hidden(item));
        return items.len() < count;
    }
    is_hidden(answer) && !answer.take().is_null()
}

/// The locations in a server's answer, each as `path:line: text`.
pub fn places(answer: Value, cwd: &Path) -> Result<Vec<String>> {
    let answer = if answer.is_object() { json!([answer]) } else { answer };
    let mut places = Option::<Vec<Location>>::deserialize(answer)?.unwrap_or_default();
    places.sort();
    places.dedup_by(|one, other| {
        one.uri == other.uri && one.range.start.line == other.range.start.line
    });
    let mut listed = Vec::new();
    for in_file in places.chunk_by(|one, other| one.uri == other.uri) {
        let text = path_of(&in_file[0].uri).and_then(|path| read(&path).ok()).unwrap_or_default();
        let (lines, name): (Vec<_>, _) = (text.lines().collect(), name(&in_file[0].uri, cwd));
        for line in in_file.iter().map(|place| place.range.start.line) {
            let text = excerpt(lines.get(line).unwrap_or(&""));
            listed.push(format!("{name}:{}: {text}", line + 1));
        }
    }
    Ok(listed)
}

/// An outline, indented, in which a function's own variables have no place.
pub fn symbols(answer: Value, cwd: &Path) -> Result<Vec<String>> {
    fn list(mut symbols: Vec<Symbol>, depth: usize, cwd: &Path, lines: &mut Vec<String>) {
        symbols.sort_by_key(|symbol| {
            (symbol.location.as_ref().map(|it| it.uri.clone()), symbol.line())
        });
        for symbol in symbols {
            let file =
                symbol.location.as_ref().map(|it| name(&it.uri, cwd) + ":").unwrap_or_default();
            let (indent, kind) = ("  ".repeat(depth), symbol.kind());
            lines.push(format!("{file}{}: {indent}{kind} {}", symbol.line() + 1, symbol.name));
            if !["function", "method", "constructor"].contains(&kind) {
                list(symbol.children.unwrap_or_default(), depth + 1, cwd, lines);
            }
        }
    }
    let mut lines = Vec::new();
    list(Option::deserialize(answer)?.unwrap_or_default(), 0, cwd, &mut lines);
    Ok(lines)
}
