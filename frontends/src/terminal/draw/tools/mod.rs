//! What is particular to each tool's calls. A tool that is not named here shows its arguments, and the plain body.

mod bash;
mod changes;
mod eval;
mod task;

use omp_engine::state::Call;
use omp_engine::todo::{self, Todo};
use omp_engine::{CallId, Caller, Millis, Outcome, State};
use serde_json::Value;

use super::arguments::{self, Arguments};
use super::output::{self, Keep};
use super::{RenderOptions, body};
use crate::figures::count;
use crate::terminal::text::{Line, Style};

/// A call, with all that its look may depend on.
pub struct CallView<'a> {
    pub state: &'a State,
    pub id: CallId,
    pub call: &'a Call,
    pub now: Millis,
    arguments: Arguments,
}

impl<'a> CallView<'a> {
    pub fn new(state: &'a State, id: CallId, call: &'a Call, now: Millis) -> Self {
        Self { state, id, call, now, arguments: arguments::of(call) }
    }

    pub fn is_own(&self) -> bool {
        matches!(self.call.caller, Caller::User { .. })
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.call.caller, Caller::Call { .. })
    }

    pub fn relative<'p>(&self, path: &'p str) -> &'p str {
        let cwd = &self.state.cwd;
        let within = path.strip_prefix(cwd).filter(|_| !cwd.is_empty());
        within
            .and_then(|rest| rest.strip_prefix('/'))
            .filter(|rest| !rest.is_empty())
            .unwrap_or(path)
    }

    fn string(&self, name: &str) -> &str {
        arguments::string(&self.arguments, name)
    }

    fn list(&self, name: &str) -> &[Value] {
        self.arguments.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
}

/// What a call acts on, for its own line.
pub enum Subject {
    Text(String),
    Path(String),
}

pub fn name(call: &Call) -> &str {
    call.name.strip_prefix("mcp__").unwrap_or(&call.name)
}

pub fn subject(scene: &CallView) -> Subject {
    match scene.call.name.as_str() {
        "read" => read(scene),
        "write" | "edit" => Subject::Path(scene.relative(scene.string("path")).into()),
        "apply_patch" => changes::patched(scene),
        "lsp" => lsp(scene),
        "fetch" => Subject::Text(scene.string("url").into()),
        "web_search" => Subject::Text(scene.string("query").into()),
        "render_mermaid" => Subject::Text(scene.string("mermaid").into()),
        "bash" => Subject::Text(scene.string("command").into()),
        "grep" | "glob" => search(scene),
        "eval" => eval::subject(scene),
        "retain" => one_or_count(scene.list("items"), &["content"], "item"),
        "task" => one_or_count(scene.list("tasks"), &["description", "assignment"], "task"),
        "todo" | "ask" => Subject::Text(String::new()),
        "job" => job(scene),
        _ => listed(&scene.arguments),
    }
}

pub fn body(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    match scene.call.name.as_str() {
        "write" | "edit" | "apply_patch" | "lsp" => changes::body(scene, look),
        "render_mermaid" if scene.call.outcome() == Some(Outcome::Succeeded) => {
            // A picture that is wrapped means nothing.
            scene.call.output.lines().map(|row| look.cut(Line::plain(row))).collect()
        }
        "bash" => bash::body(scene, look),
        "eval" => eval::body(scene, look),
        "task" => task::body(scene, look),
        "todo" if scene.call.outcome() == Some(Outcome::Succeeded) => todo_list(scene, look),
        // Its questions are drawn as they are asked, and then with their answers.
        "ask" => output::printed(&scene.call.output, Keep::All, Style::PLAIN, look),
        _ => body::plain(scene, look),
    }
}

fn read(scene: &CallView) -> Subject {
    let path = scene.relative(scene.string("path"));
    Subject::Path(match scene.arguments.get("offset").and_then(Value::as_u64) {
        Some(line @ 2..) => format!("{path}:{line}"),
        _ => path.into(),
    })
}

fn job(scene: &CallView) -> Subject {
    let id = scene.arguments.get("id").and_then(Value::as_u64);
    let title =
        id.and_then(|id| scene.state.job(id)).map(|job| format!(" {} {}", job.id, job.title));
    Subject::Text(format!("{}{}", scene.string("action"), title.unwrap_or_default()))
}

/// An open list stands above the draft. A finished one goes to scrollback.
fn todo_list(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let items = todo::written_by(scene.call).unwrap_or_default();
    let is_shown = look.expanded || !items.iter().any(Todo::is_open);
    if is_shown { super::todos(items, usize::MAX, look) } else { Vec::new() }
}

fn lsp(scene: &CallView) -> Subject {
    let (action, path) = (scene.string("action"), scene.relative(scene.string("path")));
    Subject::Text(match (scene.string("symbol"), scene.string("new_name")) {
        ("", _) => format!("{action} {path}"),
        (symbol, "") => format!("{action} {symbol} in {path}"),
        (symbol, new_name) => format!("{action} {symbol} to {new_name} in {path}"),
    })
}

fn search(scene: &CallView) -> Subject {
    Subject::Text(match scene.string("path") {
        path if ["", ".", &scene.state.cwd].contains(&path) => scene.string("pattern").into(),
        path => format!("{} in {}", scene.string("pattern"), scene.relative(path)),
    })
}

fn one_or_count(items: &[Value], fields: &[&str], noun: &str) -> Subject {
    Subject::Text(match items {
        [] => String::new(),
        [only] => fields.iter().find_map(|field| only[field].as_str()).unwrap_or_default().into(),
        _ => count(items.len(), noun),
    })
}

/// A lone string stands for itself. Otherwise each argument is named.
fn listed(arguments: &Arguments) -> Subject {
    let named = |(name, value): (&String, &Value)| match value {
        Value::String(text) if arguments.len() == 1 => text.clone(),
        Value::String(text) => format!("{name}: {}", text.lines().next().unwrap_or_default()),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            format!("{name}: {}", count(items.len(), "item"))
        }
        _ => format!("{name}: {value}"),
    };
    Subject::Text(arguments.iter().map(named).collect::<Vec<_>>().join(", "))
}
