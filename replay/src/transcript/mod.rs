//! A session as plain text, written as its events arrive. Each heading has the seq to give to `--at`.

mod calls;
mod writer;

use omp_engine::approval::Sandbox;
use omp_engine::memory::text::timestamp;
use omp_engine::output::counted;
use omp_engine::planning::PlanMode;
use omp_engine::state::ReplyStatus::{Ended, Failed, Streaming};
use omp_engine::state::{Block, Entry, PartBody};
use omp_engine::{
    Author, CallId, Event, Message, Millis, Record, Seq, Severity, State, Stop, TurnEnd,
};

pub(crate) use self::calls::ending;
use self::writer::TextWriter;

/// Turns records into text, one at a time. It holds only the blocks that are live, so its memory does not grow with the
/// log. The text is the session's own, control characters included: sanitize it before a terminal gets it.
#[derive(Debug, Default)]
pub struct Transcript {
    state: State,
    writer: TextWriter,
    /// The open calls whose heading is written.
    shown_calls: Vec<CallId>,
    /// What the last heading was about, if more of it can follow.
    subject: Option<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    Part { request: Seq, part: u32 },
    Call(CallId),
}

impl Transcript {
    /// The text that this record adds.
    pub fn push(&mut self, record: &Record) -> String {
        self.describe(record);
        self.state.apply(record);
        let entries = std::mem::take(&mut self.state.entries);
        let (live, sealed) = entries.into_iter().partition(|entry| entry.block.is_live());
        self.state.entries = live;
        for entry in &sealed {
            self.seal(entry);
        }
        self.writer.take()
    }

    /// The text for all that was under way where the records stop.
    pub fn finish(mut self) -> String {
        let state = std::mem::take(&mut self.state);
        if state.live_request().is_some() {
            self.writer.remark("partial: the reply had not ended");
        }
        for (id, call) in state.calls_under_way() {
            if !self.shown_calls.contains(&id) {
                calls::opening(&mut self.writer, id, call);
            }
            self.heading(state.seq, format_args!("call {id}, {}, had not finished", call.name));
            calls::output(&mut self.writer, call);
            self.writer.paragraph(&call.progress);
        }
        for queued in &state.queue {
            self.message(queued.seq, ", queued and not delivered", &queued.message);
        }
        self.writer.end_line();
        self.writer.take()
    }

    /// What an event says beyond the blocks that it seals. The state has not seen it yet.
    fn describe(&mut self, &Record { seq, at, ref event }: &Record) {
        match event {
            Event::SessionStarted { id, cwd, .. } => {
                self.heading(seq, format_args!("session {id} started in {cwd}, {}", time(at)));
            }
            Event::SessionResumed { cwd, .. } => {
                self.heading(seq, format_args!("resumed in {cwd}, {}", time(at)));
            }
            Event::SessionForked { id } => {
                self.heading(seq, format_args!("forked as session {id}, {}", time(at)));
            }
            Event::SessionAdopted { parent } => {
                self.heading(seq, format_args!("a subagent of session {}", parent.session))
            }
            Event::SafeguardsSet { safeguards } => {
                let place = match safeguards.sandbox {
                    Sandbox::Off => "",
                    Sandbox::Workspace => ", in the sandbox",
                };
                self.heading(seq, format_args!("approval mode {}{place}", safeguards.mode.name()));
            }
            Event::UntilSet { command: Some(command) } => {
                self.heading(seq, format_args!("turns go on until `{command}` passes"));
            }
            Event::UntilSet { command: None } => self.heading(seq, "turns need no check to end"),
            Event::PlanModeSet { mode } => self.heading(
                seq,
                match mode {
                    PlanMode::On => "plan mode is on",
                    PlanMode::Off => "plan mode is off",
                    PlanMode::Accepted => "the user accepted the plan",
                },
            ),
            Event::JobEnded { job, end, .. } => {
                self.heading(seq, format_args!("job {job} ended: {}", end.words()))
            }
            Event::Renamed { title } => self.heading(seq, format_args!("renamed: {title}")),
            Event::ModelSelected { model } => {
                self.heading(seq, format_args!("model {}", model.name()));
            }
            Event::MemorySelected { choice } => {
                self.heading(seq, format!("memory {:?}", choice.backend).to_lowercase());
            }
            // A later one is a message, and is shown as one.
            Event::MemoryRecalled { text, .. }
                if self.state.memory.prompt.is_none() && !text.is_empty() =>
            {
                self.heading(seq, "from memory, in the system prompt");
                self.writer.paragraph(text);
            }
            Event::MemoryCleared => self.heading(seq, "memory cleared"),
            Event::MessageWithdrawn { message } => {
                let queued = self.state.queue.iter().find(|queued| queued.seq == *message);
                if let Some(queued) = queued.cloned() {
                    self.message(seq, ", queued and withdrawn", &queued.message);
                }
            }
            Event::PartExtended { part, text } => self.extend_part(seq, *part, text),
            Event::CompactionStarted { .. } => self.heading(seq, "compacting"),
            Event::RetryScheduled { attempt, of, delay_ms } => {
                self.writer.remark(format_args!("retry {attempt} of {of} in {delay_ms} ms"));
            }
            Event::CallRewritten { call, by, arguments } => {
                self.remark_on(*call, format!("rewritten by the hook {by}: {arguments}"));
            }
            Event::ApprovalRequested { call, question } => {
                let wants = if question.choices.is_some() { "asks" } else { "needs approval" };
                self.remark_on(*call, format!("{wants}: {}", question.reason));
            }
            Event::ApprovalAnswered { call, answer } => {
                self.remark_on(*call, calls::answer(answer))
            }
            Event::CallApproved { call, grant } => self.remark_on(*call, calls::grant(grant)),
            _ => {}
        }
    }

    fn seal(&mut self, entry: &Entry) {
        let seq = self.state.seq;
        match &entry.block {
            Block::Message(message) => self.message(seq, "", message),
            Block::Reply(reply) => {
                let cut = match &reply.status {
                    Streaming | Ended(Stop::Done | Stop::Paused) => return self.writer.end_line(),
                    Ended(Stop::Length) => "the output limit cut the reply".into(),
                    Ended(Stop::Filtered) => "the provider's filter ended the reply".into(),
                    Ended(Stop::Interrupted) => "the reply was interrupted".into(),
                    Failed(failure) => format!("the request failed: {}", failure.message),
                };
                let partial = if reply.parts.is_empty() { "" } else { "partial: " };
                self.heading(seq, format_args!("{partial}{cut}"));
            }
            Block::Call(call) => {
                if !self.shown_calls.contains(&entry.seq) {
                    calls::opening(&mut self.writer, entry.seq, call);
                }
                self.shown_calls.retain(|shown| *shown != entry.seq);
                let Some(outcome) = call.outcome() else { return };
                self.heading(seq, calls::result(entry.seq, call, outcome, self.state.updated_at));
                calls::output(&mut self.writer, call);
            }
            Block::Notice { severity, text } => {
                let label = match severity {
                    Severity::Info => "notice",
                    Severity::Warning => "warning",
                    Severity::Error => "error",
                };
                self.heading(seq, label);
                self.writer.paragraph(text);
            }
            Block::Compacted { .. } => {
                self.heading(seq, "the summary above replaced the older conversation")
            }
            Block::CutShort(end) => self.cut_short(seq, end),
            Block::Receipt(receipt) => {
                self.cut_short(seq, receipt.cut_short.as_ref().unwrap_or(&TurnEnd::Done));
                self.heading(seq, format_args!("receipt of turn {}", receipt.turn));
                self.writer.paragraph(&receipt.lines().join("\n"));
            }
        }
    }

    fn cut_short(&mut self, seq: Seq, end: &TurnEnd) {
        match end {
            TurnEnd::Done => {}
            TurnEnd::Cancelled => self.heading(seq, "the turn was cancelled"),
            TurnEnd::Crashed => self.heading(seq, "the turn ended when omp died"),
            TurnEnd::Failed { error } => {
                self.heading(seq, "the turn failed");
                self.writer.paragraph(&error.with_hint());
            }
        }
    }

    fn heading(&mut self, seq: Seq, heading: impl std::fmt::Display) {
        self.subject = None;
        self.writer.heading(seq, heading);
    }

    fn message(&mut self, seq: Seq, suffix: &str, message: &Message) {
        let author = match message.author {
            Author::User => "user",
            Author::Omp => "omp",
        };
        self.heading(seq, format_args!("{author}{suffix}"));
        self.writer.paragraph(&message.text);
        for attachment in &message.attachments {
            let size = counted(attachment.text.len() as u64, "byte", "bytes");
            self.writer.remark(format_args!("attached {}, {size}", attachment.path));
        }
        for image in &message.images {
            self.writer.remark(format_args!("attached an image, {}", image.mime));
        }
    }

    fn extend_part(&mut self, seq: Seq, part: u32, text: &str) {
        let Some(request) = self.state.live_request() else { return };
        let reply = self.state.entry(request).and_then(|entry| entry.block.as_reply());
        let label = match reply.and_then(|reply| reply.parts.get(part as usize)).map(|p| &p.body) {
            Some(PartBody::Text(_)) => "assistant",
            Some(PartBody::Thinking(_)) => "thinking",
            Some(PartBody::RedactedThinking | PartBody::Call(_)) | None => return,
        };
        let subject = Some(Subject::Part { request, part });
        if self.subject != subject {
            self.writer.heading(seq, label);
            self.subject = subject;
        }
        self.writer.flow(text);
    }

    fn remark_on(&mut self, id: CallId, remark: String) {
        let Some(call) = self.state.call(id) else { return };
        if !self.shown_calls.contains(&id) {
            calls::opening(&mut self.writer, id, call);
            self.shown_calls.push(id);
            self.subject = Some(Subject::Call(id));
        }
        if self.subject == Some(Subject::Call(id)) {
            self.writer.remark(remark);
        } else {
            self.writer.remark(format_args!("call {id}: {remark}"));
        }
    }
}

pub(crate) fn time(at: Millis) -> String {
    timestamp(at).strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
