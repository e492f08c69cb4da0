//! A pattern that finds what `read` shows, whichever way a file ends its lines and spells its accents.

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use omp_host::files::accents;

use crate::ToolError;

/// The `^` keeps the first half of a CRLF from counting as a line's end.
const LINE_END: &str = r"(?:\r?\n|\r(?mR:^))";

/// The matcher for a pattern, and whether it can span lines.
pub fn compile(pattern: &str, ignore_case: bool) -> Result<(RegexMatcher, bool), ToolError> {
    if pattern.is_empty() {
        return Err(ToolError::new("`pattern` is empty. To list files, use `glob`."));
    }
    let (widened, spans_lines) = widen(pattern);
    let mut spellings = vec![widened, widen(&accents::composed(pattern)).0];
    spellings.dedup();
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(ignore_case).multi_line(true).crlf(true);
    let built = builder.line_terminator((!spans_lines).then_some(b'\n')).build_many(&spellings);
    built.map(|matcher| (matcher, spans_lines)).map_err(|error| {
        ToolError::new(format!(
            "`pattern` is not a valid regular expression. To match ( [ {{ . * + ? | as text, put \\ before it.\n{error}"
        ))
    })
}

/// The pattern for any line ending and either spelling of an accent, and whether it has a `\n`.
fn widen(pattern: &str) -> (String, bool) {
    let pattern = pattern.replace('\n', r"\n");
    let (mut widened, mut spans_lines) = (String::new(), false);
    let (mut characters, mut classes) = (pattern.chars(), 0_u32);
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match (character, escaped) {
            ('[', _) => classes += 1,
            (']', _) => classes = classes.saturating_sub(1),
            (_, Some('n')) => spans_lines = true,
            _ => {}
        }
        let written: String = std::iter::once(character).chain(escaped).collect();
        widened += &match accents::decomposed(&written) {
            _ if classes > 0 => written,
            _ if escaped == Some('n') => LINE_END.into(),
            apart if apart != written && apart.chars().all(|part| !part.is_ascii_punctuation()) => {
                format!("(?:{written}|{apart})")
            }
            _ => written,
        };
    }
    (widened, spans_lines)
}
