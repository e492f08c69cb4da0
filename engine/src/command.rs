//! What can be asked of a session, and what its workers tell it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approval::{Answer, Grant, Mode, Question};
use crate::files::FileView;
use crate::jobs::{JobEnd, JobId};
use crate::memory::Note;
use crate::planning::PlanMode;
use crate::subagents::{Activity, Parent};
use crate::undo::{Comparison, Restoration, Scope, Snapshot};
use crate::{
    CallId, Delivery, Delta, Display, Failure, Message, Outcome, Seq, Severity, ThinkingLevel,
    ToolSpec, UserError,
};

/// What a frontend asks for that the rules decide alone. [`crate::request`] has the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// Start a turn or, during one, queue the message.
    Prompt {
        #[serde(flatten)]
        message: Message,
        #[serde(default)]
        delivery: Delivery,
    },
    /// Take a queued message back.
    Withdraw {
        message: Seq,
    },
    /// Stop the turn and the user's own calls.
    Cancel,
    Answer {
        call: CallId,
        answer: Answer,
    },
    /// Run a tool as the user. The result joins the conversation if it is `shared`.
    Run {
        name: String,
        arguments: serde_json::Value,
        shared: bool,
    },
    /// `name` is as after `--model`.
    SetModel {
        name: String,
    },
    SetThinking {
        level: ThinkingLevel,
    },
    /// Take up the backend that the settings name. With `clear`, the next turn recalls afresh.
    RefreshMemory {
        #[serde(default)]
        clear: bool,
    },
    /// Change what runs unasked, for this session alone.
    // No command lifts the sandbox, since on some systems a process inside it can use the session's socket.
    SetApprovalMode {
        mode: Mode,
    },
    SetPlanMode {
        mode: PlanMode,
    },
    /// Go on with this turn or the next until a shell command passes. An empty one takes that back.
    SetUntil {
        command: String,
    },
    /// Let the running shell commands and subagents go on as jobs.
    Detach,
    Rename {
        title: String,
    },
    /// Go back to just before a message or a reply, named by its entry's `seq`. Files stay as they are.
    Rewind {
        before: Seq,
    },
    /// Files have been put back. The session sends this itself at the end of an undo.
    NoteRestored {
        restoration: Restoration,
    },
    /// Replace the older conversation by a summary, which keeps `focus` above all.
    Compact {
        #[serde(default)]
        focus: String,
    },
}

/// News from a worker to its session. A report about work that the session has since given up on is ignored.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Prepared {
        turn: Seq,
        setup: Result<Setup, UserError>,
    },
    /// News for the model that comes to light while a turn is prepared. It follows the prompt, so the prefix holds.
    ContextAdded {
        text: String,
        topic: Option<crate::Topic>,
    },
    Recalled {
        turn: Seq,
        text: String,
        complete: bool,
    },
    Noted {
        call: CallId,
        notes: Vec<Note>,
    },
    Streamed {
        request: Seq,
        deltas: Vec<Delta>,
    },
    /// `jitter` is a random number from 0 to 1.
    RequestFailed {
        request: Seq,
        failure: Failure,
        jitter: f64,
    },
    SnapshotTaken {
        call: CallId,
        scope: Scope,
        snapshot: Snapshot,
    },
    SnapshotFailed {
        reason: String,
    },
    FilesChanged {
        call: CallId,
        comparison: Comparison,
    },
    Checked {
        call: CallId,
        check: crate::state::receipt::Check,
    },
    RetryDue {
        retry: Seq,
    },
    /// The cache, which was last used at `used_at`, is about to lapse.
    CacheLapsing {
        used_at: crate::Millis,
        now: crate::Millis,
    },
    CacheRefreshed {
        model: std::sync::Arc<crate::Model>,
        sent_at: crate::Millis,
        usage: crate::Usage,
    },
    /// It counts towards the session, and towards the turn under way.
    Spent(crate::state::SideCost),
    /// A title for a session that has not been given one.
    Titled(String),
    TimeUp {
        turn: Seq,
    },
    /// The hooks have examined the answer that the event `check` submitted.
    AnswerChecked {
        check: Seq,
        veto: Option<crate::finishing::Veto>,
    },
    /// The hooks have examined the message that joined the turn.
    PromptChecked {
        turn: Seq,
    },
    /// A hook refuses the prompt of the turn that is being prepared.
    PromptBlocked(UserError),
    /// A hook ends the turn.
    Halted(UserError),
    /// The instructions in the file at `path` apply to what a call has touched.
    InstructionsFound {
        call: CallId,
        path: String,
        text: String,
    },
    Rewritten {
        call: CallId,
        by: String,
        arguments: String,
    },
    /// A hook has something for the model to know about an open call.
    HookContext {
        call: CallId,
        text: String,
    },
    Approved {
        call: CallId,
        grant: Grant,
    },
    Questioned {
        call: CallId,
        question: Question,
    },
    /// A running call wants another tool run.
    Called {
        parent: CallId,
        name: String,
        arguments: String,
    },
    /// A running call has a question for the user or, without one, had nobody to put it to.
    AskedUser {
        parent: CallId,
        name: String,
        arguments: String,
        question: Option<Question>,
    },
    /// The question that this call stands for needs no answer any more.
    Retracted {
        call: CallId,
    },
    Adopted(Parent),
    JobStarted {
        call: CallId,
        command: String,
    },
    JobEnded {
        job: JobId,
        end: JobEnd,
        output: String,
    },
    Printed {
        call: CallId,
        text: String,
    },
    Progressed {
        call: CallId,
        text: String,
    },
    SubagentsProgressed {
        call: CallId,
        activities: Vec<Activity>,
    },
    Displayed {
        call: CallId,
        display: Display,
    },
    SawFile {
        call: CallId,
        path: String,
        view: FileView,
    },
    /// From the tool, or from the gate for a call that may not run.
    Finished {
        call: CallId,
        outcome: Outcome,
        text: String,
        facts: crate::CallFacts,
    },
    Noticed {
        severity: Severity,
        text: String,
    },
}

/// What a turn's requests begin with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// Those of all built-in tools, offered or not.
    pub profiles: crate::Profiles,
    /// What the workspace looks like, before a session's first request.
    pub first_look: Option<String>,
}
