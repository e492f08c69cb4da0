//! The tools of log format 1, for calls whose log has no profile: those of older and imported sessions, and the
//! user's own commands before a session's first turn.
//!
//! Invariant: this table is frozen. A new tool describes itself, and is not added here.

use std::sync::LazyLock;

use super::{ToolKind, ToolProfile};

const TOOLS: [(&str, ToolKind, &[&str]); 17] = [
    ("read", ToolKind::Read, &["{path}:{offset}", "{path}"]),
    ("write", ToolKind::Edit, &["{path}"]),
    ("edit", ToolKind::Edit, &["{path}"]),
    ("apply_patch", ToolKind::Patch, &["{input}"]),
    ("grep", ToolKind::Search, &["{pattern} in {path}", "{pattern}"]),
    ("glob", ToolKind::Search, &["{pattern} in {path}", "{pattern}"]),
    ("lsp", ToolKind::Other, &LSP),
    ("fetch", ToolKind::Fetch, &["{url}"]),
    ("web_search", ToolKind::Fetch, &["{query}"]),
    ("render_mermaid", ToolKind::Diagram, &["{mermaid}"]),
    ("bash", ToolKind::Shell, &["{command}"]),
    ("eval", ToolKind::Cells, &["{input}"]),
    ("job", ToolKind::Jobs, &["{action}"]),
    ("retain", ToolKind::Other, &["{items.content}"]),
    ("task", ToolKind::Subagents, &["{tasks.description}", "{tasks.assignment}"]),
    ("todo", ToolKind::Todos, &[""]),
    ("ask", ToolKind::Question, &[""]),
];
const LSP: [&str; 3] =
    ["{action} {symbol} to {new_name} in {path}", "{action} {symbol} in {path}", "{action} {path}"];
const ALIASES: [(&str, &str); 3] = [("file_path", "path"), ("cmd", "command"), ("patch", "input")];

pub(crate) fn profile(name: &str) -> &'static ToolProfile {
    static OTHER: LazyLock<ToolProfile> = LazyLock::new(ToolProfile::default);
    static KNOWN: LazyLock<[ToolProfile; TOOLS.len()]> =
        LazyLock::new(|| TOOLS.map(|(_, kind, subject)| ToolProfile::new(kind, subject, &ALIASES)));
    TOOLS.iter().position(|(known, ..)| *known == name).map_or(&*OTHER, |place| &KNOWN[place])
}
