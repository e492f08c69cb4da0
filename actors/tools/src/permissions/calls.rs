//! A call as Claude Code would have made it, which is what its rules and its hooks speak of.

use std::path::{Path, PathBuf};

use omp_engine::ToolKind;
use omp_host::Config;
use serde::Deserialize;
use serde_json::{Value, json};

use super::code;
use crate::document::patch::{self, Action, FilePatch, Mark};
use crate::skills::Library;
use crate::{AnyTool, Reach, document};

/// omp's name for a tool, and Claude Code's.
pub(super) const TOOLS: [(&str, &str); 14] = [
    ("bash", "Bash"),
    ("read", "Read"),
    ("edit", "Edit"),
    ("apply_patch", "Edit"),
    ("write", "Write"),
    ("grep", "Grep"),
    ("glob", "Glob"),
    ("lsp", "LSP"),
    ("fetch", "WebFetch"),
    ("web_search", "WebSearch"),
    ("task", "Agent"),
    ("todo", "TodoWrite"),
    ("ask", "AskUserQuestion"),
    ("eval", "eval"),
];

/// A tool, omp's name for one of its arguments, and Claude Code's.
const ARGUMENTS: [(&str, &str, &str); 6] = [
    ("Bash", "background", "run_in_background"),
    ("Read", "path", "file_path"),
    ("Edit", "path", "file_path"),
    ("Write", "path", "file_path"),
    ("LSP", "path", "file_path"),
    ("Grep", "ignore_case", "-i"),
];

/// How many words of a command or a cell are looked for on disk.
const MAX_WORDS: usize = 2000;

/// One of the calls that Claude Code would have made in place of one of omp's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaudeCall {
    pub name: String,
    /// An object, whose paths are absolute.
    pub input: Value,
}

impl ClaudeCall {
    /// What a call amounts to: a patch is one call for each file, `task` one for each subagent, and `eval` one more for
    /// each command that it spells out. The `arguments` have the names of the tool's schema.
    pub fn all_of(tool: &dyn AnyTool, arguments: &Value, config: &Config) -> Vec<Self> {
        let Some((_, name)) = TOOLS.iter().find(|(own, _)| *own == tool.name()) else {
            let name = tool.server_and_name().map(|(server, name)| mcp_name(&server, &name));
            let name = name.unwrap_or_else(|| tool.name().to_owned());
            return vec![Self { name, input: arguments.clone() }];
        };
        let calls = match tool.profile().kind {
            // Each of several files is read by a call of its own.
            ToolKind::Read if arguments["paths"].get(0).is_some() => return Vec::new(),
            ToolKind::Patch => {
                let files = patch::parse(arguments["input"].as_str().unwrap_or_default());
                files.iter().flatten().flat_map(|file| of_patch(file, config)).collect()
            }
            ToolKind::Subagents => of_tasks(arguments),
            ToolKind::Cells => {
                let commands = code::commands(arguments["input"].as_str().unwrap_or_default());
                let bash =
                    |command| Self { name: "Bash".into(), input: json!({"command": command}) };
                let cells = Self::renamed(name, arguments, config);
                [cells].into_iter().chain(commands.into_iter().map(bash)).collect()
            }
            // A rename, once its files are known.
            _ if *name == "LSP" && !arguments["edits"].is_null() => match tool.reach(arguments) {
                Reach::Files(files) => files.iter().map(|file| edit(file, "", "")).collect(),
                Reach::Workspace | Reach::Checks => Vec::new(),
            },
            _ => Vec::new(),
        };
        if calls.is_empty() { vec![Self::renamed(name, arguments, config)] } else { calls }
    }

    fn renamed(name: &str, arguments: &Value, config: &Config) -> Self {
        let mut input = arguments.as_object().cloned().unwrap_or_default();
        if ["Read", "Edit", "Write", "LSP", "Grep", "Glob"].contains(&name) {
            let given = arguments["path"].as_str().unwrap_or_default();
            let path = Library::locate(given, config);
            input.insert(
                "path".into(),
                text(&path.unwrap_or_else(|| config.workspace.resolve(given))),
            );
        }
        for (_, own, theirs) in ARGUMENTS.iter().filter(|(tool, ..)| *tool == name) {
            if let Some(value) = input.remove(*own) {
                input.insert((*theirs).into(), value);
            }
        }
        let mut input = Value::from(input);
        match (name, arguments["timeout"].as_u64()) {
            ("Bash", Some(seconds)) => input["timeout"] = seconds.saturating_mul(1000).into(),
            ("Edit", _) => {
                let edits =
                    Vec::<document::Edit>::deserialize(&arguments["edits"]).unwrap_or_default();
                let (old, new): (Vec<_>, Vec<_>) =
                    edits.iter().map(|it| (&*it.old_text, &*it.new_text)).unzip();
                input = json!({
                    "file_path": input["file_path"],
                    "old_string": old.join("\n"),
                    "new_string": new.join("\n"),
                    "replace_all": edits.iter().any(|edit| edit.all),
                });
            }
            _ => {}
        }
        Self { name: name.into(), input }
    }

    /// The `arguments` that this call was made from, with what `updated` changes of its input. It fails if omp's call
    /// has no such field, as a patch has none for one file's text.
    pub fn updated(&self, tool: &str, arguments: &Value, updated: &Value) -> Result<Value, String> {
        let mut arguments = arguments.clone();
        let is_one_edit = arguments["edits"].as_array().is_some_and(|edits| edits.len() == 1);
        let changes = updated.as_object().into_iter().flatten();
        for (key, value) in changes.filter(|(key, value)| self.input[*key] != **value) {
            let renamed =
                ARGUMENTS.iter().find(|(tool, _, theirs)| *tool == self.name && theirs == key);
            match (tool, renamed, key.as_str()) {
                ("bash" | "eval", _, "description") => {}
                ("bash", _, "timeout") => {
                    arguments[key] = value.as_u64().unwrap_or_default().div_ceil(1000).into()
                }
                ("edit", None, _) if is_one_edit => {
                    let mut edit = self.input.clone();
                    edit.as_object_mut().into_iter().for_each(|edit| {
                        edit.extend(updated.as_object().cloned().unwrap_or_default())
                    });
                    arguments["edits"] = json!([{"old_text": edit["old_string"], "new_text": edit["new_string"], "all": edit["replace_all"] == true}]);
                }
                ("apply_patch" | "task" | "lsp", ..)
                | ("edit", None, _)
                | ("eval", _, "command") => {
                    return Err(format!(
                        "changes `{key}`, which omp cannot do to this `{tool}` call"
                    ));
                }
                (_, Some((_, own, _)), _) => arguments[*own] = value.clone(),
                (_, None, _) => arguments[key] = value.clone(),
            }
        }
        Ok(arguments)
    }

    /// The tool's name, and those that it has had.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let former = match &*self.name {
            "Agent" => Some("Task"),
            "Edit" => Some("MultiEdit"),
            _ => None,
        };
        [&*self.name].into_iter().chain(former)
    }

    /// The file or folder that a file tool works on.
    pub fn path(&self) -> Option<&Path> {
        match &*self.name {
            "Read" | "Edit" | "Write" | "LSP" => self.input["file_path"].as_str().map(Path::new),
            "Grep" | "Glob" => self.input["path"].as_str().map(Path::new),
            _ => None,
        }
    }

    /// The folder that a command starts in.
    pub fn folder(&self, config: &Config) -> PathBuf {
        let given = self.input["cwd"].as_str().filter(|_| self.name == "Bash");
        config.workspace.resolve(given.unwrap_or_default()).components().collect()
    }

    /// The existing files that the code in a command or a cell opens by name.
    pub(super) fn opened(&self, config: &Config) -> Vec<PathBuf> {
        let folder = self.folder(config);
        let names = code::opened(self.code().unwrap_or_default()).take(MAX_WORDS);
        names.map(|name| place(name, &folder, config)).filter(|path| path.exists()).collect()
    }

    /// The text of a command or of cells.
    fn code(&self) -> Option<&str> {
        match &*self.name {
            "Bash" => self.input["command"].as_str(),
            "eval" => self.input["input"].as_str(),
            _ => None,
        }
    }

    /// The existing paths that it works on or, going by the mere words of a command or a cell, seems to.
    pub fn touched(&self, config: &Config) -> Vec<PathBuf> {
        let Some(code) = self.code() else {
            return self.path().map(Path::to_owned).into_iter().collect();
        };
        let folder = self.folder(config);
        let is_break = |letter: char| letter.is_whitespace() || "\"'`;()<>|&=,".contains(letter);
        let words = code.split(is_break).filter(|it| !it.is_empty());
        let paths = [""].into_iter().chain(words.clone()).zip(words);
        let paths = paths.filter(|(before, word)| *before == "cd" || word.contains(['/', '.']));
        let paths = paths.take(MAX_WORDS).map(|(_, word)| place(word, &folder, config));
        paths.filter(|path| path.exists()).chain([folder.clone()]).collect()
    }
}

/// Where a word leads in code that starts in `folder`.
fn place(word: &str, folder: &Path, config: &Config) -> PathBuf {
    if word.starts_with("~/") { config.workspace.resolve(word) } else { folder.join(word) }
}

/// What Claude Code calls a tool of an MCP server.
pub(super) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
        .replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
}

fn text(path: &Path) -> Value {
    path.components().as_path().to_string_lossy().into()
}

fn edit(path: &Path, old: &str, new: &str) -> ClaudeCall {
    let input = json!({"file_path": text(path), "old_string": old, "new_string": new, "replace_all": false});
    ClaudeCall { name: "Edit".into(), input }
}

fn of_patch(FilePatch { path, action }: &FilePatch, config: &Config) -> Vec<ClaudeCall> {
    let path = config.workspace.resolve(path);
    let write = |path: &Path, content: &str| ClaudeCall {
        name: "Write".into(),
        input: json!({"file_path": text(path), "content": content}),
    };
    match action {
        Action::Add { content } => vec![write(&path, content)],
        Action::Delete => vec![edit(&path, "", "")],
        Action::Update { move_to, hunks } => {
            let without = |left_out: Mark| -> String {
                let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
                lines
                    .filter(|(mark, _)| *mark != left_out)
                    .flat_map(|(_, line)| [line, "\n"])
                    .collect()
            };
            let new = without(Mark::Removed);
            let moved = move_to.iter().map(|to| write(&config.workspace.resolve(to), &new));
            [edit(&path, &without(Mark::Added), &new)].into_iter().chain(moved).collect()
        }
    }
}

fn of_tasks(arguments: &Value) -> Vec<ClaudeCall> {
    let call = |task: &Value| {
        let mut named = [task, arguments].into_iter().filter_map(|it| it["agent"].as_str());
        let agent = named.find(|name| !name.is_empty()).map(str::trim);
        let agent = agent.filter(|name| !name.eq_ignore_ascii_case("task"));
        let input = json!({
            "prompt": task.get("assignment").unwrap_or(&task["prompt"]),
            "description": task["description"].as_str().unwrap_or_default(),
            "subagent_type": agent.unwrap_or("general-purpose"),
            "run_in_background": arguments["background"] == true,
            "isolation": (arguments["isolated"] == true).then_some("worktree"),
        });
        ClaudeCall { name: "Agent".into(), input }
    };
    arguments["tasks"].as_array().into_iter().flatten().map(call).collect()
}
