//! Replies and what follows them.
//!
//! A file may give a reply in pieces, with its first results between them and its tokens last. So a reply is held until
//! the next thing is said, and then written in omp's order.

use omp_engine::wire::UNCHECKABLE;
use omp_engine::{
    Api, CallId, Display, Event, Failure, FailureKind, Image, Message, Millis, Model, Outcome,
    PartKind, Stop, TurnEnd, Usage, UserError,
};
use serde_json::Value;

use super::{Log, Subagent};

/// A reply that may have more pieces to come.
pub struct Reply {
    id: String,
    model: Model,
    parts: Vec<(Millis, Part)>,
    ended_at: Millis,
    pub usage: Usage,
    /// How many of the tokens written to the cache are kept for an hour, at twice the price of input.
    pub cached_for_an_hour: u64,
    /// How it stopped, or the server's complaint.
    pub end: Result<Stop, String>,
    sequels: Vec<(Millis, Sequel)>,
}

pub enum Part {
    Text(String),
    Thinking(String),
    Call { id: String, name: String, arguments: Value },
}

/// What comes after a reply. Calls go by the provider's ids.
pub enum Sequel {
    Display { call: String, display: Display },
    Result { call: String, outcome: Outcome, text: String, images: Vec<Image> },
    Message(Message),
    Subagent(Box<Subagent>),
}

impl Log<'_> {
    /// Starts the reply `id` or goes on with it, and adds these parts.
    pub fn reply(
        &mut self,
        id: &str,
        (provider, model, api): (&str, &str, Api),
        parts: impl IntoIterator<Item = Part>,
    ) -> &mut Reply {
        if self.reply.as_ref().is_some_and(|reply| reply.id != id || id.is_empty()) {
            self.write_reply();
        }
        let now = self.now;
        let reply = self.reply.get_or_insert_with(|| Reply {
            id: id.into(),
            model: Model::new(provider, model, api),
            parts: Vec::new(),
            ended_at: now,
            usage: Usage::default(),
            cached_for_an_hour: 0,
            end: Ok(Stop::Done),
            sequels: Vec::new(),
        });
        for part in parts {
            reply.ended_at = now;
            if !matches!(&part, Part::Text(text) | Part::Thinking(text) if text.trim().is_empty()) {
                reply.parts.push((now, part));
            }
        }
        reply
    }

    pub fn display(&mut self, call: &str, display: Display) {
        self.follow(Sequel::Display { call: call.into(), display });
    }

    pub fn result(&mut self, call: &str, has_failed: bool, text: String, images: Vec<Image>) {
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Succeeded };
        self.follow(Sequel::Result { call: call.into(), outcome, text, images });
    }

    pub(super) fn follow(&mut self, sequel: Sequel) {
        match &mut self.reply {
            Some(reply) => reply.sequels.push((self.now, sequel)),
            None => self.write_sequel(self.now, sequel),
        }
    }

    /// The tokens of a reply that said nothing, which is how Codex counts a summary.
    pub(super) fn take_unspoken_usage(&mut self) -> Usage {
        let is_unspoken = |reply: &mut Reply| reply.parts.is_empty() && reply.sequels.is_empty();
        self.reply.take_if(is_unspoken).map(|reply| reply.usage).unwrap_or_default()
    }

    pub(super) fn write_reply(&mut self) {
        let Some(mut reply) = self.reply.take() else { return };
        self.close_calls();
        // Gemini refuses a call that follows another reply.
        if self.state.turn.is_none() || (self.is_answered() && !reply.parts.is_empty()) {
            self.write(Event::MessageAdded { message: Message::from_omp("Go on.") });
        }
        self.select(&reply.model);
        let usage = self.charge(&reply);
        self.start_request();
        for (number, (at, part)) in (0..).zip(std::mem::take(&mut reply.parts)) {
            self.last_active = self.last_active.max(at);
            let (kind, text) = match part {
                Part::Call { id, .. } if self.muted_until.is_some() => {
                    self.unanswered.insert(id);
                    continue;
                }
                Part::Call { id, name, mut arguments } => {
                    self.importer.surroundings.masker.mask_json(&mut arguments);
                    (PartKind::Call { id, name }, arguments.to_string())
                }
                Part::Text(text) => (PartKind::Text, self.masked(text)),
                Part::Thinking(text) => (PartKind::Thinking, self.masked(text)),
            };
            self.write_part(number, kind, text);
        }
        self.last_active = self.last_active.max(reply.ended_at);
        self.end = match reply.end {
            Ok(stop) => {
                self.write(Event::ReplyEnded { stop, usage });
                if stop == Stop::Interrupted { TurnEnd::Cancelled } else { TurnEnd::Done }
            }
            Err(complaint) => {
                if usage != Usage::default() {
                    self.write(Event::UsageReported { usage });
                }
                let failure = Failure::new(FailureKind::Rejected, &complaint);
                self.write(Event::ReplyFailed { failure });
                TurnEnd::Failed { error: UserError::new(self.masked(complaint)) }
            }
        };
        for call in self.state.open_calls.clone() {
            self.write(Event::CallStarted { call });
        }
        for (at, sequel) in reply.sequels {
            self.write_sequel(at, sequel);
        }
    }

    fn select(&mut self, model: &Model) {
        let is_same = |old: &Model| (&old.provider, &old.id) == (&model.provider, &model.id);
        if self.muted_until.is_some() || self.state.model.as_deref().is_some_and(is_same) {
            return;
        }
        let mut model = Box::new(model.clone());
        if let Some(known) = (self.importer.surroundings.model)(&model.provider, &model.id) {
            (model.prices, model.context_window) = (known.prices, known.context_window);
        }
        self.write(Event::ModelSelected { model });
    }

    /// What the reply adds to the bill. One that was written in two parts is paid for once.
    fn charge(&mut self, reply: &Reply) -> Usage {
        let mut usage = reply.usage;
        let (last, paid) = std::mem::replace(&mut self.counted, (reply.id.clone(), usage));
        if last == reply.id && !last.is_empty() && paid != Usage::default() {
            return Usage { output: usage.output.saturating_sub(paid.output), ..Usage::default() };
        }
        let prices = self.state.model.as_ref().and_then(|model| model.prices);
        if let Some(listed) = prices.filter(|_| reply.cached_for_an_hour > 0) {
            let prices = listed.for_prompt(usage.prompt());
            let more = (2.0 * prices.input - prices.cache_write) * reply.cached_for_an_hour as f64;
            usage.charged = usage.charged.or(usage.cost(Some(listed)).map(|it| it + more / 1e6));
        }
        usage
    }

    pub(super) fn start_request(&mut self) {
        self.write(Event::RequestStarted { codec: UNCHECKABLE, digest: String::new(), bytes: 0 });
    }

    /// No signature is kept: only the account that got one could send it back.
    pub(super) fn write_part(&mut self, part: u32, kind: PartKind, text: String) {
        self.write(Event::PartStarted { part, kind });
        self.write(Event::PartExtended { part, text });
        self.write(Event::PartEnded { part, signature: None });
    }

    fn write_sequel(&mut self, at: Millis, sequel: Sequel) {
        self.last_active = self.last_active.max(at);
        match sequel {
            Sequel::Message(message) => self.write(Event::MessageAdded { message }),
            Sequel::Subagent(subagent) => self.write_subagent(*subagent),
            Sequel::Display { call, display } => {
                if let Some(call) = self.open_call(&call) {
                    self.write(Event::CallDisplayed { call, display });
                }
            }
            Sequel::Result { call: theirs, outcome, text, images } => {
                let is_late = self.unanswered.remove(&theirs);
                if let Some(call) = self.open_call(&theirs) {
                    for image in images {
                        let display = Display::Image { image };
                        self.write(Event::CallDisplayed { call, display });
                    }
                    self.write(Event::call_finished(call, outcome, text));
                } else if is_late {
                    let ended = if outcome == Outcome::Failed { "failed" } else { "ended" };
                    let text = format!("The call {theirs} has {ended} since. Its result:\n{text}");
                    let message = Message { images, ..Message::from_omp(text) };
                    self.write(Event::MessageAdded { message });
                }
            }
        }
    }

    pub(super) fn open_call(&self, theirs: &str) -> Option<CallId> {
        self.state.calls_under_way().find(|(_, call)| call.provider_id == theirs).map(|it| it.0)
    }
}
