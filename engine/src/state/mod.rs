//! `state = fold(events)`: the one picture of a session, for the rules, the screen and the next request.
//!
//! Cloning is cheap, since entries are shared until one of the copies changes them.

mod abridge;
mod apply;
mod arguments;
mod block;
mod cache;
mod compact;
mod finishing;
mod ledger;
mod naming;
mod order;
pub mod receipt;
mod repeats;
mod reply;
mod rewind;
mod todos;

use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use abridge::{Abridgement, Abridgements};
pub use block::{
    Block, Call, CallStatus, Entry, Part, PartBody, PlacedDisplay, Reply, ReplyStatus,
};
pub use cache::{Cache, CacheBreak, Miss, Misses};
pub use compact::Compaction;
pub use finishing::Finishing;
pub use ledger::{Ledger, Period, SideCost, Spent};
pub use repeats::Repeats;

use crate::approval::Safeguards;
use crate::files::Seen;
use crate::jobs::Job;
use crate::memory::Memory;
use crate::planning::Planning;
use crate::subagents::{Child, Parent};
use crate::todo::Todo;
use crate::undo::Changes;
use crate::{
    Author, CallId, Caller, Delivery, Message, Millis, Model, Record, Seq, ThinkingLevel, ToolSpec,
    TurnEnd,
};

/// The version of the fold. It is raised whenever the same events would fold into another state, which makes cached
/// states stale.
pub const FOLD_VERSION: u32 = 16;

/// All that is known of a session after some event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct State {
    /// The last event applied.
    pub seq: Seq,
    pub id: String,
    /// Present in a subagent.
    pub parent: Option<Parent>,
    pub forked: Option<Forked>,
    /// The events that rewinds have left behind.
    pub abandoned: Vec<Range<Seq>>,
    pub cwd: String,
    /// `cwd` came with an import, and the user has not yet chosen where the session goes on.
    pub has_foreign_folder: bool,
    /// The folders of `--add-dir`, which a resume keeps.
    pub added_folders: Vec<String>,
    /// The events before this one came from a file. It is 0 if none did.
    pub imported_before: Seq,
    /// Every project that it has run in, which is mostly one.
    pub projects: Vec<String>,
    pub memory: Memory,
    /// The name that it was given or, until then, the start of the first prompt.
    pub title: String,
    /// The title is more than the start of the first prompt.
    pub named: bool,
    pub started_at: Millis,
    pub updated_at: Millis,
    pub model: Option<Arc<Model>>,
    /// The model with the changes that its server's refusals have led to, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapted_model: Option<Arc<Model>>,
    /// The model came with an import, and may be unknown here.
    pub has_foreign_model: bool,
    pub thinking: ThinkingLevel,
    pub epoch: Epoch,
    /// How each tool last described itself.
    pub profiles: Arc<crate::Profiles>,
    /// What the workspace looked like when the session began. Every epoch's system prompt ends with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_look: Option<Arc<str>>,
    /// What the conversation opens with, in place of the entries that compaction has dropped.
    pub summary: Option<Arc<str>>,
    /// The conversation, in the order of `Entry::seq`.
    pub entries: Vec<Arc<Entry>>,
    pub abridged: Arc<Abridgements>,
    pub queue: Vec<Queued>,
    /// The calls that have not finished, oldest first.
    pub open_calls: Vec<CallId>,
    pub seen: Arc<Seen>,
    pub undo: Changes,
    /// The rules that the user allowed for this session.
    pub standing_rules: Vec<String>,
    pub safeguards: Safeguards,
    pub planning: Planning,
    /// The command of `--until`, until a turn has ended with it passing.
    pub until: Option<String>,
    /// The todo list as it stood at the last compaction. [`State::todos`] gives the present one.
    pub summarised_todos: Arc<[Todo]>,
    /// The calls that have written the todo list since, oldest first.
    pub todo_calls: Vec<CallId>,
    /// Those that run, and the last that have ended.
    pub jobs: Vec<Job>,
    /// Every subagent that it has started, oldest first.
    pub subagents: Arc<Vec<Child>>,
    pub turn: Option<Turn>,
    pub last_end: Option<TurnEnd>,
    /// The last reply whose prompt the server is suspected to have cut.
    pub cut_reply: Option<Seq>,
    pub turns: u64,
    pub requests: u64,
    pub spent: Spent,
    pub ledger: Arc<Ledger>,
    pub cache: Cache,
    /// How full the model's window was after the last reply, in tokens.
    pub context_tokens: u64,
    /// The reply that `context_tokens` was counted for, while the count still holds.
    pub counted_reply: Option<Seq>,
    /// The size of the window, as the model's server has named it in a refusal.
    pub window_found: Option<u64>,
}

/// Where a fork's own events begin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forked {
    /// The parent's id.
    pub from: String,
    /// The last event that the two share.
    pub at: Seq,
}

/// A run of requests that each extend the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Epoch {
    /// The event that began it.
    pub seq: Seq,
    pub system: Arc<str>,
    pub tools: Arc<[ToolSpec]>,
    pub tools_bytes: u64,
    /// This model refused its own reasoning once, so it gets none back.
    pub reasoning_refused: bool,
}

/// A message that waits to join the conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Queued {
    pub seq: Seq,
    pub message: Message,
    pub delivery: Delivery,
    /// Its turn was cut short. It is not delivered, and waits for a frontend to hand it back to the user.
    pub held: bool,
}

/// One prompt and all that follows from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub seq: Seq,
    pub started_at: Millis,
    pub phase: Phase,
    /// Requests that failed since the last one that did not.
    pub failures: u32,
    /// The replies that have ended, other than summaries.
    pub steps: u32,
    pub finishing: Finishing,
    pub has_written_todos: bool,
    /// How the turn will end, once it has been told to stop.
    pub stopping: Option<TurnEnd>,
    pub spent: Spent,
    /// A message began it, and not a request to compact.
    pub prompted: bool,
    /// The focus of a compaction that the user asked for, until it starts.
    pub compaction_asked: Option<String>,
    pub compaction: Option<Compaction>,
    /// Compactions since the conversation's last reply.
    pub compactions: u32,
    /// A size for the window, made up after a refusal that named none. One dense paste can cause that, so it ends with
    /// the turn.
    pub window_guessed: Option<u64>,
    /// The longest reply that the account can pay for, once the server has said so.
    pub affordable_tokens: Option<u64>,
    /// How often the model has been asked again for an answer, since it last made a call.
    pub non_answers: u32,
    /// What the user said in this turn, as far as compaction has dropped it.
    pub task: Vec<String>,
    pub repeats: Repeats,
    /// The files and the checks so far. [`State::receipt`] gives the whole receipt.
    pub receipt: Arc<receipt::Receipt>,
}

/// What a turn is waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Preparing,
    /// The model is owed a request, as soon as its calls have finished.
    Working,
    Streaming {
        request: Seq,
    },
    Retrying {
        retry: Seq,
        attempt: u32,
        of: u32,
        until: Millis,
    },
    /// The model has had the last word.
    Answered,
    /// Hooks examine its answer, since the event `check`.
    Checking {
        check: Seq,
    },
}

impl State {
    /// The state after these records.
    pub fn fold<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut state = Self::default();
        for record in records {
            state.apply(record);
        }
        state
    }

    /// Whether nothing runs, and nothing will until a command comes.
    pub fn is_idle(&self) -> bool {
        self.turn.is_none()
            && self.open_calls.is_empty()
            && self.queue.iter().all(|queued| queued.held)
    }

    /// The entry that the event `seq` opened, if it is still in the conversation.
    pub fn entry(&self, seq: Seq) -> Option<&Entry> {
        Some(&self.entries[self.position(seq)?])
    }

    pub fn entries_before(&self, seq: Seq) -> &[Arc<Entry>] {
        &self.entries[..self.entries.partition_point(|entry| entry.seq < seq)]
    }

    pub fn call(&self, id: CallId) -> Option<&Call> {
        self.entry(id)?.block.as_call()
    }

    /// The calls that have not finished, oldest first.
    pub fn calls_under_way(&self) -> impl Iterator<Item = (CallId, &Call)> {
        self.open_calls.iter().filter_map(|&id| Some((id, self.call(id)?)))
    }

    /// Whether the model made the call, itself or through other calls, or it checks the model's work. The user's own
    /// calls outlive a turn, and so do the questions of a job.
    pub fn belongs_to_turn(&self, mut id: CallId) -> bool {
        loop {
            match self.call(id).map(|call| call.caller) {
                Some(Caller::Call { parent }) if self.subagent_job(parent).is_some() => {
                    return false;
                }
                Some(Caller::Call { parent }) if parent < id => id = parent,
                caller => return matches!(caller, Some(Caller::Model | Caller::Until)),
            }
        }
    }

    /// The user's newest message in this turn or, with none, the message that began it.
    pub fn prompt(&self) -> Option<(Seq, &Message)> {
        let began = self.turn.as_ref()?.seq;
        let in_turn = &self.entries[self.entries_before(began).len()..];
        in_turn.iter().rev().find_map(|entry| match &entry.block {
            Block::Message(message) if entry.seq == began || message.author == Author::User => {
                Some((entry.seq, message))
            }
            _ => None,
        })
    }

    pub fn last_reply(&self) -> Option<&Reply> {
        self.entries.iter().rev().find_map(|entry| entry.block.as_reply())
    }

    /// The last reply that the model is sent again.
    pub(crate) fn last_sent(&self) -> Option<Seq> {
        let is_sent = |block: &Block| block.as_reply().is_some_and(Reply::is_sent);
        self.entries.iter().rfind(|entry| is_sent(&entry.block)).map(|entry| entry.seq)
    }

    /// The request whose reply is arriving.
    pub fn live_request(&self) -> Option<Seq> {
        match self.turn.as_ref()?.phase {
            Phase::Streaming { request } => Some(request),
            Phase::Preparing
            | Phase::Working
            | Phase::Retrying { .. }
            | Phase::Answered
            | Phase::Checking { .. } => None,
        }
    }

    fn position(&self, seq: Seq) -> Option<usize> {
        self.entries.binary_search_by_key(&seq, |entry| entry.seq).ok()
    }
}
