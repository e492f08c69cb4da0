//! Cells for an export, which also meets the two older forms of sessions imported from oh-my-pi. Those never run.

use super::header::{title, tokens};
use super::marker::{self, Dialect, Marker, after_word};
use super::parse::{code, with_plain_line_ends};
use super::{Cell, DEFAULT_TIMEOUT_MS, parse};

/// A cell as an export shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// `py`, `js` or `ts`.
    pub syntax: &'static str,
    pub title: Option<String>,
    /// Its other attributes as they are written, such as `t=10s` and `rst`.
    pub attributes: Vec<String>,
    pub code: String,
}

impl Listing {
    fn new(syntax: &'static str) -> Self {
        Self { syntax, title: None, attributes: Vec::new(), code: String::new() }
    }
}

impl From<Cell> for Listing {
    fn from(Cell { title, code, timeout_ms, reset, syntax, .. }: Cell) -> Self {
        let timeout = match timeout_ms {
            DEFAULT_TIMEOUT_MS => None,
            _ if timeout_ms % 1000 == 0 => Some(format!("t={}s", timeout_ms / 1000)),
            _ => Some(format!("t={timeout_ms}ms")),
        };
        let attributes = timeout.into_iter().chain(reset.then(|| "rst".into())).collect();
        Self { syntax, title, attributes, code }
    }
}

/// The cells of an input in any of the three forms. Input that the parser refuses is shown whole.
pub fn listings(input: &str) -> Vec<Listing> {
    let input = with_plain_line_ends(input);
    let lines: Vec<_> = input.split('\n').collect();
    let is_header = |index| matches!(marker::at(&lines, index), Some(Marker::Header(_)));
    if !(0..lines.len()).any(is_header) {
        if lines.iter().any(|line| begin(line).is_some()) {
            return read_begins(&lines);
        }
        if lines.iter().any(|line| bar(line).is_some()) {
            return read_bars(&lines);
        }
    }
    match parse(&input) {
        Ok(parsed) => parsed.cells.into_iter().map(Listing::from).collect(),
        Err(_) => vec![Listing { code: code(&lines), ..Listing::new("py") }],
    }
}

/// The syntax that a `*** Begin` line names.
fn begin(line: &str) -> Option<&'static str> {
    let token = Some(after_word(line, "begin")?.trim()).filter(|rest| !rest.contains(' '))?;
    Some(Dialect::named(token).map_or("py", |dialect| dialect.syntax))
}

fn read_begins(lines: &[&str]) -> Vec<Listing> {
    let read = |(index, line): (usize, &&str)| {
        let mut listing = Listing::new(begin(line)?);
        let mut body = &lines[index + 1..];
        while let [line, rest @ ..] = body {
            let value = |word| Some(after_word(line, word)?.trim_start().strip_prefix(':')?.trim());
            if let Some(text) = value("title") {
                listing.title = listing.title.or_else(|| title(text));
            } else if let Some(timeout) = value("timeout") {
                listing.attributes.push(format!("t={timeout}"));
            } else if after_word(line, "reset").is_some_and(marker::is_blank) {
                listing.attributes.push("rst".into());
            } else {
                break;
            }
            body = rest;
        }
        let ends = |line: &&str| begin(line).is_some() || after_word(line, "end").is_some();
        Some(Listing { code: code(body.split(ends).next()?), ..listing })
    };
    lines.iter().enumerate().filter_map(read).collect()
}

/// What stands between the two bars of `===== info =====`.
fn bar(line: &str) -> Option<&str> {
    const BAR: &str = "=====";
    Some(line.trim_end().strip_prefix(BAR)?.strip_suffix(BAR)?.trim_matches('='))
}

fn read_bars(lines: &[&str]) -> Vec<Listing> {
    let mut syntax = "py";
    let read = |section: &[&str]| {
        let mut listing = Listing::new(syntax);
        let info = bar(section[0]);
        for (position, token) in tokens(info.unwrap_or_default()).enumerate() {
            let dialect = Dialect::named(token.key.unwrap_or(token.value));
            match (token.key, dialect.filter(|_| position == 0)) {
                (key, Some(dialect)) => {
                    syntax = dialect.syntax;
                    listing.title = key.and_then(|_| title(token.value));
                }
                (Some("id"), _) => listing.title = listing.title.or_else(|| title(token.value)),
                (Some("t"), _) => listing.attributes.push(format!("t={}", token.value)),
                (None, _) if token.value == "rst" => listing.attributes.push("rst".into()),
                _ => {}
            }
        }
        let code = code(&section[usize::from(info.is_some())..]);
        (info.is_some() || !code.is_empty()).then_some(Listing { syntax, code, ..listing })
    };
    lines.chunk_by(|_, next| bar(next).is_none()).filter_map(read).collect()
}
