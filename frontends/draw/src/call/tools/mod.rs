//! What is particular to the calls of each kind of tool.

pub mod bash;
mod changes;
mod eval;
mod task;

pub use omp_engine::profile::Subject;
use omp_engine::state::Call;
use omp_engine::todo::Todo;
use omp_engine::{CallId, Caller, Millis, Outcome, State, ToolKind};
use serde_json::Value;

use crate::RenderOptions;
use crate::arguments::{self, Arguments};
use crate::output::{self, Keep};
use omp_text::{Line, Style};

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
        self.call.caller.is_users()
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.call.caller, Caller::Call { .. })
    }

    pub fn relative<'p>(&self, path: &'p str) -> &'p str {
        omp_engine::profile::relative(path, &self.state.cwd)
    }

    /// The whole of the command or the cells that it runs.
    fn source(&self) -> String {
        self.call.profile().fill(&self.arguments, "")
    }

    fn list(&self, name: &str) -> &[Value] {
        self.arguments.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }
}

pub fn name(call: &Call) -> &str {
    call.name.strip_prefix("mcp__").unwrap_or(&call.name)
}

pub fn subject(scene: &CallView) -> Subject {
    let profile = scene.call.profile();
    let subject = profile.subject(&scene.arguments, &scene.state.cwd);
    let id = scene.arguments.get("id").filter(|_| profile.kind == ToolKind::Jobs);
    match id.and_then(Value::as_u64).and_then(|id| scene.state.job(id)) {
        Some(job) => Subject::Text(format!("{} {}", subject.into_text(), job.title)),
        None => match &subject {
            Subject::Path(name) | Subject::Text(name) if name.starts_with("artifact://") => {
                Subject::Text("the whole of an earlier output".into())
            }
            _ => subject,
        },
    }
}

pub fn body(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    match scene.call.profile().kind {
        ToolKind::Diagram if scene.call.outcome() == Some(Outcome::Succeeded) => {
            // A picture that is wrapped means nothing.
            scene.call.output.lines().map(|row| look.cut(Line::plain(row))).collect()
        }
        ToolKind::Shell => super::body::plain(scene, look),
        ToolKind::Cells => eval::body(scene, look),
        ToolKind::Subagents => task::body(scene, look),
        ToolKind::Todos if scene.call.outcome() == Some(Outcome::Succeeded) => {
            todo_list(scene, look)
        }
        // Its questions are drawn as they are asked, and then with their answers.
        ToolKind::Question => output::printed(&scene.call.output, Keep::All, Style::PLAIN, look),
        _ => changes::body(scene, look),
    }
}

/// An open list stands above the draft. A finished one goes to scrollback.
fn todo_list(scene: &CallView, look: &RenderOptions) -> Vec<Line> {
    let items = scene.call.todos().unwrap_or_default();
    let is_shown = look.expanded || !items.iter().any(Todo::is_open);
    if is_shown { crate::todos(items, usize::MAX, look) } else { Vec::new() }
}
