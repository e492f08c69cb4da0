//! Syntax colours, a line at a time.
//!
//! The syntaxes are loaded by the first line of code that is drawn, and each pattern is compiled when a line first
//! needs it, so the cost is spread thin and a session without code pays none.

use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::theme::Theme;
use crate::{Line, Style};

/// Patterns can take time that grows faster than the line, and a line this long is data.
const LONGEST_LINE_BYTES: usize = 500;
/// Bounds the pause when a huge block arrives at once. The rest of it is plain.
const MAX_LINES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

type Pick = fn(&Theme) -> Style;

/// The innermost scope that matches one of these decides, by the first that it matches.
const RULES: [(&str, Pick); 11] = [
    ("comment", |theme| theme.syntax.comment),
    ("entity.name.tag support.type.property-name", |theme| theme.syntax.function),
    ("string markup.raw", |theme| theme.syntax.string),
    ("keyword.operator.word keyword.operator.logical.python", |theme| theme.syntax.keyword),
    ("keyword.operator meta.interpolation meta.template.expression", |_| Style::PLAIN),
    ("keyword storage variable.language", |theme| theme.syntax.keyword),
    ("constant support.constant", |theme| theme.syntax.constant),
    ("entity.name.function support.function support.macro variable.function", |theme| {
        theme.syntax.function
    }),
    ("entity.name support.type support.class", |theme| theme.syntax.type_name),
    ("markup.inserted", |theme| theme.added),
    ("markup.deleted", |theme| theme.removed),
];

static SCOPES: LazyLock<Vec<(Scope, Pick)>> = LazyLock::new(|| {
    let scopes = |&(names, pick): &(&'static str, Pick)| {
        names.split(' ').filter_map(move |name| Some((Scope::new(name).ok()?, pick)))
    };
    RULES.iter().flat_map(scopes).collect()
});

#[derive(Clone)]
pub struct Highlighter {
    parser: Option<(ParseState, ScopeStack)>,
    lines: usize,
}

impl Highlighter {
    /// `language` is a name or a file's extension. One that is unknown gives plain lines.
    pub fn new(language: &str) -> Self {
        let language = language.to_ascii_lowercase();
        let token = match language.as_str() {
            "" | "text" | "txt" | "plaintext" | "console" => None,
            "shell" | "zsh" => Some("bash"),
            "jsonc" | "jsonl" | "json5" => Some("json"),
            "jsx" => Some("tsx"),
            "golang" => Some("go"),
            "csharp" => Some("cs"),
            "python3" => Some("py"),
            other => Some(other),
        };
        let syntax = token.and_then(|token| SYNTAXES.find_syntax_by_token(token));
        Self { parser: syntax.map(|syntax| (ParseState::new(syntax), ScopeStack::new())), lines: 0 }
    }

    /// The next line of the code, without its line ending.
    pub fn line(&mut self, code: &str, theme: &Theme) -> Line {
        self.lines += 1;
        self.colored(code, theme).unwrap_or_else(|| Line::plain(code))
    }

    fn colored(&mut self, code: &str, theme: &Theme) -> Option<Line> {
        let affordable = code.len() <= LONGEST_LINE_BYTES && self.lines <= MAX_LINES;
        let (parser, stack) = self.parser.as_mut().filter(|_| affordable)?;
        let code = format!("{code}\n");
        let changes = parser.parse_line(&code, &SYNTAXES).ok()?;
        let mut line = Line::default();
        for (text, change) in ScopeRegionIterator::new(&changes, &code) {
            stack.apply(change).ok()?;
            if !text.is_empty() {
                line.push(text.trim_end_matches('\n'), style(stack, theme));
            }
        }
        Some(line)
    }
}

fn style(stack: &ScopeStack, theme: &Theme) -> Style {
    let rule = |scope: &Scope| SCOPES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    stack.as_slice().iter().rev().find_map(rule).map_or(Style::PLAIN, |(_, pick)| pick(theme))
}
