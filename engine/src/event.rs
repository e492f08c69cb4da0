//! The stored format: everything that can happen in a session.
//!
//! Invariant: an event holds only what is new, in types of our own. `docs/log-format.md` describes each one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approval::{Answer, Grant, Question, Safeguards};
use crate::files::FileView;
use crate::jobs::{JobEnd, JobId};
use crate::memory::{Choice, Note};
use crate::planning::PlanMode;
use crate::subagents::{Activity, Parent};
use crate::undo::{Comparison, Restoration, Scope, Snapshot};
use crate::{
    CallFacts, CallId, Caller, Delivery, Display, Failure, Message, Millis, Model, Outcome,
    PartKind, Seq, Stop, ThinkingLevel, ToolSpec, Usage,
};

/// The version of the log format that this omp writes. A log that starts with a higher number is refused, untouched.
pub const FORMAT_VERSION: u32 = 2;

/// An event with its position and its time, as the log stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub seq: Seq,
    pub at: Millis,
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    SessionStarted {
        format: u32,
        id: String,
        cwd: String,
        /// The identity that worktrees and clones share. Empty if it is not known.
        #[serde(default)]
        project: String,
        /// The folders of `--add-dir`, as real paths.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        added_folders: Vec<String>,
    },
    /// Another process took the session up. Nothing that lived in the last one (a kernel, a job) is left.
    SessionResumed {
        cwd: String,
        #[serde(default)]
        project: String,
        /// The folders of `--add-dir`, as real paths.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        added_folders: Vec<String>,
    },
    /// The events so far were copied from another session. From here on this one has an id of its own.
    SessionForked {
        id: String,
    },
    /// A fork goes on in `cwd`, in the worktree `to`, which is a copy of the checkout `from`.
    WorktreeEntered {
        from: String,
        to: String,
        cwd: String,
    },
    /// The entries from `before` on leave the conversation. Their events stay in the log.
    Rewound {
        before: Seq,
    },
    /// The session is a subagent.
    SessionAdopted {
        parent: Parent,
    },
    /// The approval mode and the sandbox from here on. Whoever opens the session next starts from them.
    SafeguardsSet {
        safeguards: Safeguards,
    },
    PlanModeSet {
        mode: PlanMode,
    },
    /// The events so far came from a file, which anyone may have written. It starts an epoch.
    SessionImported {
        id: String,
        /// How much of another agent's file the log holds, so that a later import can go on from there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        progress: Option<ImportProgress>,
    },
    Renamed {
        title: String,
    },
    ModelSelected {
        model: Box<Model>,
    },
    ThinkingSelected {
        level: ThinkingLevel,
    },
    /// Said to the user and not to the model.
    Noticed {
        severity: Severity,
        text: String,
    },

    /// A message waits for its moment. It is known by this event's `seq`.
    MessageQueued {
        message: Message,
        delivery: Delivery,
    },
    MessageWithdrawn {
        message: Seq,
    },
    /// A queued message joined the conversation. With no turn under way, it starts one.
    MessageDelivered {
        message: Seq,
        /// It joins a turn under way, which is prepared again: the hooks on a prompt see the message first.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        awaits_hooks: bool,
    },
    /// A message joined the conversation without waiting. With no turn under way, it starts one.
    MessageAdded {
        message: Message,
    },
    /// A message from omp on all that the model had yet to hear: jobs that ended, and plan mode. It may start a turn.
    #[serde(rename = "news_told")]
    NoticeDelivered {
        text: String,
    },
    /// The system prompt and the tools are settled, so the turn's first request can go.
    TurnPrepared {
        /// How the tools describe themselves, where the log has not said the same already.
        #[serde(default, skip_serializing_if = "crate::Profiles::is_empty")]
        profiles: crate::Profiles,
        /// What the workspace looks like. Only a session's first turn has it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first_look: Option<String>,
    },
    /// The turn must wind down: nothing new starts, and what runs is stopped.
    StopRequested {
        end: TurnEnd,
    },
    TurnEnded {
        end: TurnEnd,
    },

    /// From here on each request extends the one before. An absent field is as it was in the last epoch.
    EpochStarted {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        system: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tools: Option<Vec<ToolSpec>>,
    },
    /// The body is not stored: the state before this event gives it again, and `digest` proves that it does.
    RequestStarted {
        codec: u32,
        digest: String,
        bytes: u64,
    },
    /// A call's part is also the call, whose id is this event's `seq`.
    PartStarted {
        part: u32,
        kind: PartKind,
    },
    PartExtended {
        part: u32,
        text: String,
    },
    PartEnded {
        part: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
    /// The provider's count of a reply that is still under way. It is what the reply costs if it never ends.
    UsageReported {
        usage: Usage,
    },
    ReplyEnded {
        stop: Stop,
        usage: Usage,
    },
    /// What the attempt streamed stays in the log and leaves the conversation.
    ReplyFailed {
        failure: Failure,
    },
    /// The server refused the last request, and the next ones differ in this way.
    RequestAdapted {
        adaptation: crate::Adaptation,
    },
    /// The server counted so few tokens for the last reply that it may have cut the prompt.
    PromptCutSuspected,
    /// The last reply fits the schema of `--output-schema`. `json` is its value, on one line.
    AnswerValidated {
        json: String,
    },
    /// The model has stopped, and hooks examine its answer. A message that follows sends it back to work.
    AnswerSubmitted,
    /// The hooks let the answer stand.
    AnswerAccepted,
    /// Turns go on until this shell command passes. Without one, they end when the model stops.
    UntilSet {
        command: Option<String>,
    },
    /// A hook refused the turn's newest prompt, or had yet to answer as the turn ended. The model is never sent it.
    PromptBlocked,
    RetryScheduled {
        attempt: u32,
        of: u32,
        delay_ms: u64,
    },
    RetryStarted,
    CostAdded {
        cost: crate::state::SideCost,
    },

    /// The user asked for a compaction. With no turn under way, it is a turn of its own.
    CompactionRequested {
        focus: String,
    },
    /// Until it ends, requests ask for a summary of the entries before `keep_from`.
    CompactionStarted {
        keep_from: Seq,
    },
    /// The next request summarises the transcript up to this byte.
    PieceChosen {
        until: usize,
    },
    /// The last summary takes the place of what it summarises. It starts an epoch.
    Compacted,
    /// The server refused a request that should have fitted. For the rest of the turn, its window is taken to be this small.
    WindowLowered {
        tokens: u64,
    },
    /// The images of the entries before this one give way to notes, as a request cannot hold them. It starts an epoch.
    ImagesDropped {
        before: Seq,
    },
    /// The model is sent a note in place of each of these calls' outputs. It starts an epoch.
    OutputCleared {
        calls: Vec<CallId>,
    },
    /// The model is not sent these lines of a call that has just finished, for as long as it holds their sources.
    DuplicatesFound {
        call: CallId,
        duplicates: Vec<crate::cache::duplicates::Duplicate>,
    },
    /// The last request is sent again, only so that the provider keeps its prompt in the cache.
    CacheRefreshStarted,
    /// The provider has counted that request, which found the prompt in the cache if it was a `hit`.
    CacheRefreshed {
        sent_at: Millis,
        hit: bool,
    },

    /// Only in log format 1: the turn's first changing call, or its end, waits for a snapshot of the workspace.
    SnapshotStarted,
    /// The files that a call may change, as they are before it runs.
    SnapshotTaken {
        snapshot: Snapshot,
        /// Absent in log format 1, whose snapshots stand around a whole turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<CallId>,
        #[serde(default, skip_serializing_if = "Scope::is_workspace")]
        scope: Scope,
    },
    /// Files changed while the call ran.
    FilesChanged {
        call: CallId,
        comparison: Comparison,
    },
    SnapshotFailed {
        reason: String,
    },
    /// An undo is about to change the files that `before` holds.
    RestoreStarted {
        before: Snapshot,
    },
    /// The undo that had started changed nothing.
    RestoreAbandoned {
        before: Snapshot,
    },
    FilesRestored {
        restoration: Restoration,
    },

    /// In force from the turn under way, or else from the next. Another backend starts with a clear memory.
    MemorySelected {
        #[serde(flatten)]
        choice: Choice,
    },
    /// The first since memory was cleared is its section of the system prompt. A later one joins the conversation.
    MemoryRecalled {
        text: String,
        /// No recall is owed any more.
        complete: bool,
    },
    /// The next turn recalls afresh.
    MemoryCleared,
    NoteRetained {
        note: Note,
    },

    /// A call that the model did not make. Its id is this event's `seq`.
    CallIssued {
        caller: Caller,
        name: String,
        arguments: String,
    },
    /// A running call has a question for the user, about a call of this name and these arguments. It opens a call that
    /// only waits for the answer, and whose id is this event's `seq`.
    QuestionOpened {
        parent: CallId,
        name: String,
        arguments: String,
    },
    /// The call went to the approval gate.
    CallSubmitted {
        call: CallId,
    },
    /// The hook `by` gave the call other arguments, which the gate judges in their turn.
    CallRewritten {
        call: CallId,
        by: String,
        arguments: String,
    },
    ApprovalRequested {
        call: CallId,
        question: Question,
    },
    ApprovalAnswered {
        call: CallId,
        answer: Answer,
    },
    CallApproved {
        call: CallId,
        grant: Grant,
    },
    CallStarted {
        call: CallId,
    },
    /// More of the text that the caller receives.
    CallPrinted {
        call: CallId,
        text: String,
    },
    /// A preview of work under way, for the screen alone. It replaces the one before.
    CallProgressed {
        call: CallId,
        text: String,
    },
    /// What the call's running subagents are doing. It replaces the one before.
    SubagentsProgressed {
        call: CallId,
        activities: Vec<Activity>,
    },
    CallDisplayed {
        call: CallId,
        display: Display,
    },
    /// The call showed the model a file, or changed one for it. `path` is a real path.
    FileSeen {
        call: CallId,
        path: String,
        #[serde(rename = "sighting")]
        view: FileView,
    },
    /// The call, or a subagent that works for it, ran a test, a build or a linter.
    CheckRan {
        call: CallId,
        check: crate::state::receipt::Check,
    },
    /// The user wants the running command to go on as a job.
    DetachRequested {
        call: CallId,
    },
    /// The call's command, or its subagents, go on in the background. The job's id is this event's `seq`.
    JobStarted {
        call: CallId,
        command: String,
    },
    /// `output` is the last of what the model has not read.
    JobEnded {
        job: JobId,
        end: JobEnd,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        output: String,
    },
    /// The caller receives all that was printed, then `text`.
    CallFinished {
        call: CallId,
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        text: String,
        #[serde(default, skip_serializing_if = "CallFacts::is_empty")]
        facts: CallFacts,
    },
}

impl Event {
    /// The end of a call whose `text` needs no [`CallFacts`].
    pub fn call_finished(call: CallId, outcome: Outcome, text: impl Into<String>) -> Self {
        Self::CallFinished { call, outcome, text: text.into(), facts: CallFacts::default() }
    }

    /// Adds to an event of format 1 what format 2 would have recorded with it.
    pub fn upgrade_from_format_1(&mut self) {
        match self {
            Self::MessageAdded { message } | Self::MessageQueued { message, .. } => {
                crate::format_1::upgrade_message(message);
            }
            // Most of the output may be in earlier events, so the rest is left to the fold.
            Self::CallFinished { facts, .. } if facts.is_empty() => facts.is_format_1 = true,
            _ => {}
        }
    }

    /// The id that it gives the session, if it gives one.
    pub fn session_id(&self) -> Option<&str> {
        match self {
            Self::SessionStarted { id, .. }
            | Self::SessionForked { id }
            | Self::SessionImported { id, .. } => Some(id),
            _ => None,
        }
    }
}

/// The start of another agent's session file, as far as it has been imported.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImportProgress {
    /// The length of its entries, without the space between lines.
    pub bytes: u64,
    /// A hash of those bytes, which tells a file that has grown from one that has changed.
    pub digest: String,
}

/// How serious a notice is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum TurnEnd {
    Done,
    Cancelled,
    /// The process died. The next one to open the session records this.
    Crashed,
    Failed {
        error: crate::UserError,
    },
}
