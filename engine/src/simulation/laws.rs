//! The laws of `docs/architecture.md`, as far as the rules alone can break them.
//!
//! The witness goes by what it has seen happen, and not by what the state makes of that.

use std::collections::HashSet;
use std::rc::Rc;

use super::recovery::{self, assert_sendable};
use super::settings::Settings;
use crate::rules::{Effect, Progress};
use crate::state::CallStatus;
use crate::wire::{self, Request};
use crate::{Author, CallId, Caller, Command, Event, FailureKind, Record, Report, State, TurnEnd};

/// Each prompt is this, a number of its own and a full stop.
pub const PROMPT: &str = "prompt #";
/// The world says little at a time, so a larger event repeats something.
const LARGEST_EVENT: usize = 1_000;
/// Retries, a fallback and its retries, and what is dropped or halved in between.
const MAX_FAILURES_IN_A_ROW: u32 = 20;

#[derive(Clone, Default)]
pub struct Witness {
    /// A frontend's copy, which gets all that it knows as JSON.
    copy: State,
    pub epoch: Epoch,
    permitted: Vec<CallId>,
    started: Vec<CallId>,
    /// Prompts that were accepted, and have neither joined the conversation nor been taken back.
    waiting: usize,
    logged_prompts: HashSet<u64>,
    is_stopping: bool,
    failures_in_a_row: u32,
    /// Input tokens: of all that is over, and of the reply under way.
    counted: (u64, u64),
}

/// The prompt of the last request, as long as the next must extend it.
#[derive(Clone, Default)]
pub struct Epoch(Option<Rc<str>>);

impl Epoch {
    /// `state` is as it was before the record.
    pub fn follow(&mut self, state: &State, record: &Record) {
        match &record.event {
            Event::RequestStarted { digest, .. } => self.check_request(state, digest),
            Event::ReplyFailed { failure } if failure.kind == FailureKind::Reasoning => {
                self.0 = None
            }
            Event::EpochStarted { .. }
            | Event::ModelSelected { .. }
            | Event::Compacted
            | Event::ImagesDropped { .. }
            | Event::OutputCleared { .. }
            | Event::RequestAdapted { .. }
            | Event::Rewound { .. }
            | Event::SessionImported { .. } => self.0 = None,
            _ => {}
        }
    }

    fn check_request(&mut self, state: &State, digest: &str) {
        let request = Request::next(state).unwrap();
        let body = String::from_utf8(request.encode()).unwrap();
        assert_eq!(wire::digest(body.as_bytes()), digest, "law 4: the log gives another request");
        assert_sendable(&request.history);
        // A summary has no tools, and is asked for on the side.
        let Some((_options, prompt)) = body.split_once(r#""tools":"#) else { return };
        let prompt = prompt.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        if let Some(earlier) = self.0.replace(prompt.strip_suffix("]}").unwrap().into()) {
            assert!(prompt.starts_with(&*earlier), "law 4: {earlier}\nwas rewritten as\n{prompt}");
        }
    }
}

impl Witness {
    pub fn accepted(&mut self, command: &Command) {
        self.waiting += usize::from(matches!(command, Command::Prompt { .. }));
    }

    pub fn reported(&mut self, report: &Report) {
        match report {
            Report::Approved { call, .. } => self.permitted.push(*call),
            Report::Rewritten { call, .. } => self.permitted.retain(|other| other != call),
            _ => {}
        }
    }

    /// As a frontend that attaches does, or a resume from the snapshot.
    pub fn attach_anew(&mut self) {
        self.copy = serde_json::from_slice(&serde_json::to_vec(&self.copy).unwrap()).unwrap();
    }

    /// `state` is the session's own, after `progress`.
    pub fn check(&mut self, progress: &Progress, state: &State, settings: &Settings) {
        for record in &progress.records {
            let line = serde_json::to_string(record).unwrap();
            self.check_is_new(record, &line);
            self.epoch.follow(&self.copy, record);
            self.follow(&record.event, &progress.effects);
            self.copy.apply(&serde_json::from_str(&line).unwrap());
            recovery::check_crash(&self.copy, &self.epoch, settings);
        }
        assert!(
            self.copy == *state,
            "laws 1 and 7: a frontend's copy differs from the session's state"
        );
        assert_eq!(state.queue.len(), self.waiting, "a prompt was lost");
        assert_eq!(state.spent.tokens.input, self.counted.0, "tokens went uncounted");
        progress.effects.iter().for_each(|effect| check_is_recorded(effect, &progress.records));
    }

    fn check_is_new(&mut self, record: &Record, line: &str) {
        let follows = record.seq == self.copy.seq + 1
            && record.at >= self.copy.updated_at
            && self.copy.admits(&record.event);
        assert!(follows, "law 3: {line} does not follow the last event");
        assert!(line.len() <= LARGEST_EVENT, "law 3: {line} is too large to be new");
        for quoted in line.split(PROMPT).skip(1) {
            let number = quoted.split('.').next().unwrap().parse().unwrap();
            assert!(self.logged_prompts.insert(number), "law 3: {line} repeats a prompt");
        }
    }

    fn follow(&mut self, event: &Event, effects: &[Effect]) {
        match event {
            Event::MessageAdded { message } if message.author == Author::User => self.waiting -= 1,
            Event::MessageDelivered { .. } | Event::MessageWithdrawn { .. } => self.waiting -= 1,
            Event::StopRequested { end } => self.check_stop(end, effects),
            Event::TurnEnded { .. } => {
                self.is_stopping = false;
                self.failures_in_a_row = 0;
            }
            Event::RequestStarted { .. } => {
                assert!(!self.is_stopping, "a request went after a stop")
            }
            Event::CallStarted { call } => self.check_start(*call),
            Event::CostAdded { cost } => self.counted.0 += cost.spent.tokens.input,
            Event::UsageReported { usage } => self.counted.1 = usage.input,
            Event::ReplyEnded { usage, .. } => {
                self.counted = (self.counted.0 + usage.input.max(self.counted.1), 0);
                self.failures_in_a_row = 0;
            }
            Event::ReplyFailed { .. } => {
                self.counted = (self.counted.0 + self.counted.1, 0);
                self.failures_in_a_row += 1;
                assert!(
                    self.failures_in_a_row <= MAX_FAILURES_IN_A_ROW,
                    "law 8: retries have no end"
                );
            }
            _ => {}
        }
    }

    fn check_stop(&mut self, end: &TurnEnd, effects: &[Effect]) {
        self.is_stopping = self.copy.turn.is_some();
        for (id, call) in self.copy.calls_under_way() {
            let must_stop = *end == TurnEnd::Cancelled || call.caller == Caller::Model;
            let runs_on =
                call.status == CallStatus::Running && !effects.contains(&Effect::Stop(id));
            assert!(!(must_stop && runs_on), "law 8: call {id} runs on after a stop");
        }
    }

    fn check_start(&mut self, id: CallId) {
        let call = self.copy.call(id).unwrap();
        assert!(self.permitted.contains(&id), "law 6: a call ran without crossing the gate");
        assert!(!call.is_question, "law 6: a question was run");
        assert!(!self.started.contains(&id), "law 2: a call ran twice");
        assert!(
            !(self.is_stopping && self.copy.belongs_to_turn(id)),
            "a call started after a stop"
        );
        self.started.push(id);
        for (_, other) in self.copy.calls_under_way() {
            let is_beside = other.status == CallStatus::Running && other.caller == call.caller;
            let both_read = call.name == "read" && other.name == "read";
            assert!(!is_beside || both_read, "only calls that read may run together");
        }
    }
}

fn check_is_recorded(effect: &Effect, records: &[Record]) {
    let is_its_record = |Record { seq, event, .. }: &Record| match (effect, event) {
        (Effect::Run(run), Event::CallStarted { call }) => run == call,
        (Effect::Stream { request, body, .. }, Event::RequestStarted { digest, .. }) => {
            request == seq && *digest == wire::digest(body)
        }
        _ => false,
    };
    if matches!(effect, Effect::Run(_) | Effect::Stream { .. }) {
        let is_recorded = effect.needs_sync() && records.iter().any(is_its_record);
        assert!(is_recorded, "law 2: an effect does not wait for its record");
    }
}
