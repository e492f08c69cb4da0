//! The part of the fold that follows a reply from its request to its end.

use std::sync::Arc;

use super::{Block, Call, CallStatus, Part, PartBody, Phase, Reply, ReplyStatus, Spent, State};
use crate::{Adaptation, Caller, Failure, FailureKind, Model, Outcome, PartKind, Stop, Usage};

impl State {
    /// The model as requests are encoded for it.
    pub(crate) fn model_in_use(&self) -> Option<&Model> {
        self.adapted_model.as_deref().or(self.model.as_deref())
    }

    /// The most tokens that a reply may take, however much room the window has.
    pub(crate) fn reply_limit(&self) -> u64 {
        let limit = self.model_in_use().map_or(u64::MAX, |model| model.max_tokens);
        let affordable = self.turn.as_ref().and_then(|turn| turn.affordable_tokens);
        affordable.map_or(limit, |tokens| tokens.min(limit))
    }

    pub(crate) fn adapt(&mut self, adaptation: &Adaptation) {
        if let (Adaptation::FitBalance { tokens }, Some(turn)) = (adaptation, &mut self.turn) {
            turn.affordable_tokens = Some(*tokens);
        } else if let Some(mut model) = self.model_in_use().cloned() {
            adaptation.apply(&mut model);
            self.adapted_model = Some(Arc::new(model));
        }
    }

    pub(super) fn start_reply(&mut self, request_bytes: u64) {
        self.requests += 1;
        self.enter(Phase::Streaming { request: self.seq });
        self.push(Block::Reply(Reply {
            model: self.model.as_ref().map(|model| model.name()).unwrap_or_default().into(),
            prices: self.model.as_ref().and_then(|model| model.prices),
            is_summary: self.compaction().is_some(),
            request_bytes,
            parts: Vec::new(),
            status: ReplyStatus::Streaming,
            usage: Usage::default(),
            json: None,
        }));
    }

    pub(super) fn live_reply(&mut self) -> Option<&mut Reply> {
        let Block::Reply(reply) = self.block_mut(self.live_request()?)? else { return None };
        Some(reply)
    }

    pub(super) fn live_part(&mut self, part: u32) -> Option<&mut Part> {
        self.live_reply()?.parts.get_mut(part as usize)
    }

    pub(super) fn start_part(&mut self, kind: &PartKind) {
        let body = match kind {
            PartKind::Text => PartBody::Text(String::new()),
            PartKind::Thinking => PartBody::Thinking(String::new()),
            PartKind::RedactedThinking => PartBody::RedactedThinking,
            PartKind::Call { .. } => PartBody::Call(self.seq),
        };
        let Some(reply) = self.live_reply() else { return };
        reply.parts.push(Part { body, ended: false, signature: None });
        if let PartKind::Call { id, name } = kind {
            self.open_call(Call {
                provider_id: id.clone(),
                ..Call::new(Caller::Model, name, CallStatus::Streaming)
            });
        }
    }

    pub(super) fn extend_part(&mut self, part: u32, more: &str) {
        match self.live_part(part).map(|part| &mut part.body) {
            Some(PartBody::Text(text) | PartBody::Thinking(text)) => text.push_str(more),
            Some(&mut PartBody::Call(id)) => {
                self.change_call(id, |call| call.arguments.push_str(more))
            }
            Some(PartBody::RedactedThinking) | None => {}
        }
    }

    pub(super) fn end_reply(&mut self, stop: Stop, usage: &Usage) {
        let request = self.live_request();
        let Some(reply) = self.live_reply() else { return };
        reply.status = ReplyStatus::Ended(stop);
        reply.usage = *usage;
        let (model, spent) = (reply.model.clone(), Spent::on(usage, reply.prices));
        let calls: Vec<_> = reply.calls().collect();
        let notes = reply.is_summary.then(|| reply.text());
        let runs_calls = stop.runs_calls() && notes.is_none();
        let has_calls = !calls.is_empty();
        let goes_on = stop == Stop::Paused || notes.is_some() || (runs_calls && has_calls);
        for call in calls {
            if runs_calls {
                self.unwrap_call(call);
                self.change_call(call, |call| call.status = CallStatus::Waiting);
            } else {
                self.finish_call(call, Outcome::Skipped, "");
            }
        }
        self.spend(None, &model, spent);
        if let Some(turn) = &mut self.turn {
            turn.phase = if goes_on { Phase::Working } else { Phase::Answered };
            turn.failures = 0;
            if has_calls {
                turn.non_answers = 0;
            }
            if notes.is_none() {
                turn.compactions = 0;
                turn.steps += 1;
            }
        }
        match notes {
            Some(notes) => self.take_notes(notes),
            // The count of an interrupted reply lacks the last of its output.
            None if usage.prompt() > 0 && stop != Stop::Interrupted => {
                self.context_tokens = usage.prompt().saturating_add(usage.output);
                self.counted_reply = request;
            }
            None => {}
        }
    }

    pub(super) fn fail_reply(&mut self, failure: &Failure) {
        let Some(reply) = self.live_reply() else { return };
        reply.status = ReplyStatus::Failed(failure.clone());
        let (model, usage, prices) = (reply.model.clone(), reply.usage, reply.prices);
        for call in reply.calls().collect::<Vec<_>>() {
            self.finish_call(call, Outcome::Skipped, "");
        }
        if usage != Usage::default() {
            self.spend(None, &model, Spent::on(&usage, prices));
        }
        self.window_found = failure.window.or(self.window_found);
        if failure.kind == FailureKind::Reasoning {
            self.epoch.seq = self.seq;
            self.epoch.reasoning_refused = true;
        }
        if let Some(turn) = &mut self.turn {
            turn.phase = Phase::Working;
            turn.failures += 1;
        }
    }
}
