//! What must hold when a session is taken up again, from wherever its log ends.

use std::collections::HashSet;

use super::laws::Epoch;
use super::settings::Settings;
use crate::history::{self, Item, Part};
use crate::rules::{self, Effect};
use crate::{Command, Delivery, Event, Message, Report, Setup, State};

pub fn opening(state: &State) -> Vec<Event> {
    rules::open(state, "session", "/work", "work".into(), Vec::new())
}

/// The process dies at `state`. The next one repeats nothing, and the request for its first prompt obeys the laws.
pub fn check_crash(state: &State, epoch: &Epoch, settings: &Settings) {
    let (mut state, mut epoch, at) = (state.clone(), epoch.clone(), state.seq);
    let mut record = |state: &mut State, events| {
        let mut before = state.clone();
        let progress = rules::advance(state, events, 0, settings);
        for record in &progress.records {
            epoch.follow(&before, record);
            before.apply(record);
        }
        progress.effects
    };
    let events = opening(&state);
    let acts = |effect: &Effect| matches!(effect, Effect::Run(_) | Effect::Stream { .. });
    assert!(
        !record(&mut state, events).iter().any(acts),
        "law 2: a resume at {at} repeats an effect"
    );
    assert!(state.is_idle(), "a resume at {at} hangs");
    assert!(
        state.entries.iter().all(|entry| !entry.block.is_live()),
        "a resume at {at} leaves a block open"
    );
    assert_eq!(state.running_jobs().count(), 0, "law 8: a job outlived its process");
    assert_sendable(&history::of(&state));

    let prompt =
        Command::Prompt { message: Message::from_user("go on"), delivery: Delivery::Steer };
    let Ok(events) = rules::decide(&state, prompt, settings) else { return };
    let [Effect::Prepare { turn }] = record(&mut state, events)[..] else {
        panic!("no turn began at {at}")
    };
    let setup = Setup {
        system: state.epoch.system.to_string(),
        tools: state.epoch.tools.to_vec(),
        ..Setup::default()
    };
    let events = rules::accept(&state, Report::Prepared { turn, setup: Ok(setup) }, settings);
    assert!(
        record(&mut state, events).iter().any(acts),
        "law 5: no request follows a resume at {at}"
    );
}

/// But for the reasoning, which a new epoch leaves out, and the model, which a rewind keeps.
pub fn assert_rewound_to(state: &State, then: &State) {
    let State { epoch, model, abridged, .. } = state.clone();
    let then = State { epoch, model, abridged, ..then.clone() };
    assert_eq!(history::of(state), history::of(&then), "a rewind missed its mark");
    let is_known = |(path, view)| then.seen.get(path) == Some(view);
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
        assert_eq!(
            answered,
            std::mem::take(&mut unanswered),
            "law 5: calls and results do not pair up"
        );
        match item {
            Item::User { text, images } => assert!(!text.is_empty() || !images.is_empty()),
            Item::Results(results) => {
                assert!(results.iter().all(|result| !result.failed || !result.text.is_empty()))
            }
            Item::Assistant(parts) => {
                assert!(
                    matches!(parts.last(), Some(Part::Text { .. } | Part::Call { .. })),
                    "law 5: a reply says nothing"
                );
                for part in parts {
                    if let Part::Call { id, name, arguments, .. } = part {
                        let is_json =
                            serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok();
                        let is_object = is_json && arguments.trim_start().starts_with('{');
                        let is_text =
                            crate::arguments::without_lone_surrogates(arguments) == *arguments;
                        assert!(
                            is_object && is_text,
                            "law 5: providers refuse the arguments {arguments}"
                        );
                        assert!(
                            history::is_tool_name(name),
                            "law 5: providers refuse the name {name:?}"
                        );
                        assert!(
                            id.theirs.is_none_or(|theirs| !theirs.is_empty() && ids.insert(theirs))
                        );
                        unanswered.push(*id);
                    }
                }
            }
        }
    }
    assert_eq!(unanswered, [], "law 5: a call has no result");
}
