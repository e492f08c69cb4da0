//! What the editor has yet to be shown of a state. A live turn and a loaded history go the same way.

use std::collections::BTreeMap;

use agent_client_protocol::v1::schema::{self as acp, SessionUpdate};
use omp_engine::output::fenced;
use omp_engine::state::{Block, Call, CallStatus, Entry, PartBody, Reply, ReplyStatus};
use omp_engine::todo::{Status, Todo};
use omp_engine::{Author, Message, Seq, Severity, State};

use super::calls;

/// How much of a session the editor has been shown.
#[derive(Default)]
pub struct Shown {
    /// Every entry up to here has been shown, as far as `live` does not say otherwise.
    seq: Seq,
    live: BTreeMap<Seq, Progress>,
    title: String,
    tokens: u64,
    todos: Vec<Todo>,
    /// The editor shows a live prompt itself.
    echoes_user: bool,
}

#[derive(Default)]
struct Progress {
    /// Of a reply: how many bytes of each part.
    parts: Vec<usize>,
    /// Of a call: how it stood.
    call: Option<(CallStatus, usize, usize, String)>,
}

/// The updates that show a loaded session from its start.
pub fn history(state: &State) -> Vec<SessionUpdate> {
    let summary =
        state.summary.iter().map(|text| remark("Summary of the earlier conversation", text));
    summary.chain(Shown { echoes_user: true, ..Shown::default() }.catch_up(state)).collect()
}

/// omp's own words, set apart from the model's.
pub fn remark(label: &str, text: &str) -> SessionUpdate {
    let quoted = text.trim().replace('\n', "\n> ");
    paragraph(&format!("> **{label}:** {quoted}"))
}

pub fn paragraph(markdown: &str) -> SessionUpdate {
    SessionUpdate::AgentMessageChunk(chunk(format!("\n\n{markdown}\n\n")))
}

impl Shown {
    /// Counts all of this state as shown.
    pub fn after(state: &State) -> Self {
        let (title, tokens) = (state.title.clone(), state.context_tokens);
        Self { seq: state.seq, title, tokens, ..Self::default() }
    }

    /// The updates for what has changed since the last call.
    pub fn catch_up(&mut self, state: &State) -> Vec<SessionUpdate> {
        let mut updates = Vec::new();
        let live = std::mem::take(&mut self.live).into_iter();
        let live = live.filter_map(|(seq, progress)| Some((state.entry(seq)?, progress)));
        let new = state.entries[state.entries_before(self.seq + 1).len()..].iter();
        for (entry, mut progress) in live.chain(new.map(|entry| (&**entry, Progress::default()))) {
            updates.extend(self.news(state, entry, &mut progress));
            if entry.block.is_live() {
                self.live.insert(entry.seq, progress);
            }
        }
        self.seq = state.seq;
        if self.todos != state.todos() {
            self.todos = state.todos().into();
            updates.push(plan(&self.todos));
        }
        if self.title != state.title {
            self.title.clone_from(&state.title);
            let info = acp::SessionInfoUpdate::new().title(state.title.clone());
            updates.push(SessionUpdate::SessionInfoUpdate(info));
        }
        if let Some(model) = state.model.as_ref().filter(|_| self.tokens != state.context_tokens) {
            self.tokens = state.context_tokens;
            let is_priced = state.spent.unpriced_replies == 0;
            let usage = acp::UsageUpdate::new(self.tokens, model.context_window)
                .cost(is_priced.then(|| acp::Cost::new(state.spent.dollars, "USD")));
            updates.push(SessionUpdate::UsageUpdate(usage));
        }
        updates
    }

    fn news(&self, state: &State, entry: &Entry, progress: &mut Progress) -> Vec<SessionUpdate> {
        match &entry.block {
            Block::Message(message) if self.echoes_user && message.author == Author::User => {
                said(message)
            }
            Block::Reply(reply) if reply.is_summary => Vec::new(),
            Block::Reply(reply) => match &reply.status {
                ReplyStatus::Failed(_) if self.echoes_user => Vec::new(),
                // What it streamed cannot be taken back, so a retry would look like its continuation.
                ReplyStatus::Failed(failure)
                    if state.turn.is_some() || !progress.parts.is_empty() =>
                {
                    vec![remark("The request failed", &failure.message)]
                }
                ReplyStatus::Failed(_) => Vec::new(),
                ReplyStatus::Streaming | ReplyStatus::Ended(_) => {
                    streamed(reply, &mut progress.parts)
                }
            },
            Block::Call(call) => Vec::from_iter(called(state, entry.seq, call, progress)),
            Block::Notice { severity, text } => match severity {
                Severity::Info => vec![remark("Note", text)],
                Severity::Warning => vec![remark("Warning", text)],
                Severity::Error => vec![remark("Error", text)],
            },
            Block::Receipt(receipt) => {
                let lines = fenced("", &receipt.lines().join("\n"));
                vec![remark("Receipt", &format!("turn {}\n{lines}", receipt.turn))]
            }
            Block::Compacted { .. } => vec![remark("Note", "The conversation was compacted.")],
            _ => Vec::new(),
        }
    }
}

fn plan(todos: &[Todo]) -> SessionUpdate {
    let entry = |todo: &Todo| {
        let status = match todo.status {
            Status::Pending => acp::PlanEntryStatus::Pending,
            Status::InProgress => acp::PlanEntryStatus::InProgress,
            Status::Done => acp::PlanEntryStatus::Completed,
            Status::Dropped => return None,
        };
        Some(acp::PlanEntry::new(&todo.text, acp::PlanEntryPriority::Medium, status))
    };
    SessionUpdate::Plan(acp::Plan::new(todos.iter().filter_map(entry).collect()))
}

fn chunk(text: impl Into<String>) -> acp::ContentChunk {
    acp::ContentChunk::new(acp::ContentBlock::Text(acp::TextContent::new(text)))
}

fn said(message: &Message) -> Vec<SessionUpdate> {
    let files = message.attachments.iter().map(|file| chunk(format!("\n@{}", file.path)));
    let images = message.images.iter().map(|image| acp::ContentChunk::new(calls::image(image)));
    let chunks = [chunk(&message.text)].into_iter().chain(files).chain(images);
    chunks.map(SessionUpdate::UserMessageChunk).collect()
}

fn streamed(reply: &Reply, sent: &mut Vec<usize>) -> Vec<SessionUpdate> {
    sent.resize(reply.parts.len(), 0);
    let news = reply.parts.iter().zip(sent).filter_map(|(part, sent)| {
        let (text, update): (_, fn(_) -> _) = match &part.body {
            PartBody::Text(text) => (text, SessionUpdate::AgentMessageChunk),
            PartBody::Thinking(text) => (text, SessionUpdate::AgentThoughtChunk),
            PartBody::RedactedThinking | PartBody::Call(_) => return None,
        };
        let new = text.get(std::mem::replace(sent, text.len())..)?;
        (!new.is_empty()).then(|| update(chunk(new)))
    });
    news.collect()
}

/// A call is announced once its arguments are whole.
fn called(state: &State, id: Seq, call: &Call, shown: &mut Progress) -> Option<SessionUpdate> {
    let status = match call.status {
        CallStatus::Streaming => return None,
        CallStatus::Running | CallStatus::Finished { .. } => call.status.clone(),
        _ => CallStatus::Waiting,
    };
    let now = (status, call.output.len(), call.displays.len(), call.progress.clone());
    match shown.call.replace(now) {
        None => Some(SessionUpdate::ToolCall(calls::announcement(state, id, call))),
        before if before == shown.call => None,
        Some(_) => Some(SessionUpdate::ToolCallUpdate(calls::progress(state, id, call))),
    }
}
