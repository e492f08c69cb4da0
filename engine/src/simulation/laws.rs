//! The laws of `docs/architecture.md`, as far as the rules alone can break them.

use std::collections::HashSet;

use crate::history::{self, Item, Part};
use crate::rules::{self, Effect, Progress};
use crate::state::CallStatus;
use crate::wire::{self, Request};
use crate::{CallId, Caller, Command, Event, Record, Seq, State};

/// Remembers what the laws compare the present with.
#[derive(Default)]
pub struct Witness {
    last_request: Option<(Seq, Vec<String>)>,
    started: HashSet<CallId>,
    prompts: usize,
}

impl Witness {
    pub fn accepted(&mut self, command: &Command) {
        self.prompts += usize::from(matches!(command, Command::Prompt { .. }));
    }

    /// `state` is as it was before `progress`.
    pub fn check(&mut self, mut state: State, progress: &Progress) {
        for record in &progress.records {
            assert_eq!(record.seq, state.seq + 1);
            match &record.event {
                Event::RequestStarted { digest, .. } => self.check_request(&state, digest),
                Event::CallStarted { call } => self.check_start(&state, *call),
                _ => {}
            }
            state.apply(record);
        }
        for effect in &progress.effects {
            let logged = |holds: &dyn Fn(&Record) -> bool| {
                effect.needs_sync() && progress.records.iter().any(holds)
            };
            match effect {
                Effect::Run(call) => {
                    assert!(logged(&|record| record.event == Event::CallStarted { call: *call }))
                }
                Effect::Stream { request, body, .. } => assert!(logged(&|record| {
                    matches!(&record.event, Event::RequestStarted { digest, .. } if *digest == wire::digest(body))
                        && record.seq == *request
                })),
                _ => {}
            }
        }
    }

    fn check_request(&mut self, state: &State, digest: &str) {
        let request = Request::next(state).unwrap();
        assert_eq!(
            wire::digest(&request.encode()),
            digest,
            "the request is not derived from the log"
        );
        assert_sendable(&request.history);
        if request.tools.is_empty() {
            // A summary is asked for on the side.
            return;
        }
        let items: Vec<_> = request.history.iter().map(|item| format!("{item:?}")).collect();
        if let Some((epoch, earlier)) = self.last_request.replace((state.epoch.seq, items.clone()))
        {
            assert!(
                epoch != state.epoch.seq || items.starts_with(&earlier),
                "{earlier:#?} was rewritten: {items:#?}"
            );
        }
    }

    fn check_start(&mut self, state: &State, id: CallId) {
        let call = state.call(id).unwrap();
        assert_eq!(call.status, CallStatus::Approved, "a call ran without crossing the gate");
        assert!(!call.is_question, "a question was run");
        assert!(self.started.insert(id), "a call ran twice");
        let beside =
            state.calls_under_way().filter(|(_, other)| other.status == CallStatus::Running);
        for (_, other) in beside
            .filter(|(_, other)| other.caller == Caller::Model && call.caller == Caller::Model)
        {
            assert_eq!(
                [&*call.name, &*other.name],
                ["read"; 2],
                "only calls that read may run together"
            );
        }
    }

    pub fn no_message_was_lost(&self, log: &[Record], state: &State) {
        let accounted_for = |record: &&Record| {
            matches!(
                record.event,
                Event::MessageAdded { message: crate::Message { author: crate::Author::User, .. } }
                    | Event::MessageDelivered { .. }
                    | Event::MessageWithdrawn { .. }
            )
        };
        assert_eq!(log.iter().filter(accounted_for).count() + state.queue.len(), self.prompts);
    }
}

pub fn a_crash_at_any_event_is_recovered_from(log: &[Record]) {
    let mut state = State::default();
    for record in log {
        state.apply(record);
        let mut resumed = state.clone();
        let progress = rules::advance(
            &mut resumed,
            rules::open(&state, "session", "/work", "work".into()),
            record.at,
            &super::world::Settings,
        );
        let repeated = progress
            .effects
            .iter()
            .find(|effect| matches!(effect, Effect::Run(_) | Effect::Stream { .. }));
        assert_eq!(repeated, None, "resuming at {} repeats an effect", record.seq);
        assert!(resumed.is_idle(), "resuming at {} hangs", record.seq);
        assert_eq!(resumed.running_jobs().count(), 0, "a job outlived its process");
        assert_sendable(&history::of(&resumed));
    }
}

/// But for the reasoning, which a new epoch leaves out.
pub fn assert_rewound_to(state: &State, then: &State) {
    let then = State { epoch: state.epoch.clone(), ..then.clone() };
    assert_eq!(history::of(state), history::of(&then), "a rewind missed its mark");
    let is_known = |(path, sighting)| then.seen.get(path) == Some(sighting);
    assert!(state.seen.iter().all(is_known), "a file that the model never saw counts as seen");
}

pub fn assert_sendable(history: &[Item]) {
    let (mut unanswered, mut ids) = (Vec::new(), HashSet::new());
    for item in history {
        let answered: Vec<_> = if let Item::Results(results) = item {
            results.iter().map(|r| r.id).collect()
        } else {
            vec![]
        };
        assert_eq!(answered, std::mem::take(&mut unanswered), "calls and results do not pair up");
        match item {
            Item::User { text, images } => assert!(!text.is_empty() || !images.is_empty()),
            Item::Results(results) => {
                assert!(results.iter().all(|result| !result.failed || !result.text.is_empty()))
            }
            Item::Assistant(parts) => {
                assert!(
                    matches!(parts.last(), Some(Part::Text { .. } | Part::Call { .. })),
                    "a reply says nothing"
                );
                for part in parts {
                    if let Part::Call { id, name, arguments, .. } = part {
                        assert!(
                            serde_json::from_str::<serde_json::Value>(arguments)
                                .unwrap()
                                .is_object()
                        );
                        assert!(history::is_tool_name(name), "providers refuse the name {name:?}");
                        assert!(
                            id.theirs.is_none_or(|theirs| !theirs.is_empty() && ids.insert(theirs))
                        );
                        unanswered.push(*id);
                    }
                }
            }
        }
    }
    assert_eq!(unanswered, [], "a call has no result");
}
