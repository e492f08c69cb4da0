//! The language of code that names none.

use std::sync::LazyLock;

use regex::Regex;

use super::Language;

static JS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    line_starts(
        r"(const|let|var)\s+[\w\[{$]|function\b[^(\n]*\(|async\s+function\b|import\s.*\sfrom\s|export\s+[\w{*]
        |require\(|console\.\w+\(|=>|;\s*$",
    )
});

static PYTHON: LazyLock<Option<Regex>> = LazyLock::new(|| {
    line_starts(
        r"(async\s+)?def\s+\w+\s*\(|from\s+[\w.]+\s+import\b|import\s+[\w.]+(\s+as\s+\w+)?\s*$
        |class\s+\w+\s*[(:]|print\(|(elif|with)\s.*:\s*$|@[\w.]+\s*$",
    )
});

fn line_starts(choices: &str) -> Option<Regex> {
    let ascii = choices.replace(r"\w", "[[:word:]]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&format!(r"(?mx)^[\x20\t]*(?:{ascii})")).ok()
}

/// Guesses the language: Python, unless the code says JavaScript and nothing else.
pub(super) fn language(code: &str) -> Language {
    let signals = |signs: &Option<Regex>| signs.as_ref().is_some_and(|signs| signs.is_match(code));
    by_shebang(code).unwrap_or_else(|| {
        if signals(&JS) && !signals(&PYTHON) { Language::Js } else { Language::Python }
    })
}

fn by_shebang(code: &str) -> Option<Language> {
    let command = code.trim_start().lines().next()?.strip_prefix("#!")?;
    command.split(|c: char| !c.is_ascii_alphabetic()).find_map(|word| match word {
        "python" | "ipython" => Some(Language::Python),
        "node" | "bun" | "deno" | "javascript" | "js" => Some(Language::Js),
        _ => None,
    })
}
