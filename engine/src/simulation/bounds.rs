//! Too much of everything, and logs that the rules never wrote.

use omp_test_support::fuzz::fuzz;
use serde_json::json;

use super::recovery::{check_crash, opening};
use super::settings::{MODELS, Settings};
use crate::files::FileView;
use crate::rules::{self, Effect};
use crate::*;

/// Without the events that an import would refuse.
fn after(events: impl IntoIterator<Item = Event>) -> State {
    let mut state = State::default();
    for event in opening(&state).into_iter().chain(events) {
        if state.admits(&event) {
            state.apply(&Record { seq: state.seq + 1, at: 0, event });
        }
    }
    state
}

fn prompt() -> Command {
    Command::Prompt { message: Message::from_user("go"), delivery: Delivery::Steer }
}

/// How many of the commands are accepted.
fn obey(state: &mut State, commands: impl IntoIterator<Item = Command>) -> usize {
    let obey = |command| {
        let events = rules::decide(state, command, &Settings::default()).ok()?;
        Some(rules::advance(state, events, 0, &Settings::default()))
    };
    commands.into_iter().filter_map(obey).count()
}

fn in_a_turn() -> State {
    let mut state = after([]);
    obey(&mut state, [Command::SetModel { name: MODELS[0].into() }, prompt()]);
    state
}

#[test]
fn a_runaway_client_is_refused() {
    let run = Command::Run { name: "bash".into(), arguments: json!({}), shared: false };
    assert_eq!(obey(&mut in_a_turn(), vec![prompt(); 300]), 256);
    assert_eq!(obey(&mut in_a_turn(), vec![run; 300]), 256);
}

#[test]
fn a_wide_batch_of_calls_starts_a_few_at_a_time() {
    let (name, description, parameters, grammar) = ("read".into(), String::new(), json!({}), None);
    let tools = Some(vec![ToolSpec { name, description, parameters, grammar, parallel: true }]);
    let call = |part: u32| Event::PartStarted {
        part,
        kind: PartKind::Call { id: part.to_string(), name: "read".into() },
    };
    let (mut state, settings) = (in_a_turn(), Settings::default());
    rules::advance(
        &mut state,
        vec![
            Event::EpochStarted { system: None, tools },
            Event::TurnPrepared { profiles: Default::default(), first_look: None },
        ],
        0,
        &settings,
    );
    let reply =
        (0..100).map(call).chain([Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() }]);
    let effects = rules::advance(&mut state, reply.collect(), 0, &settings).effects;
    assert_eq!(effects.iter().filter(|effect| matches!(effect, Effect::Review(_))).count(), 32);
}

#[test]
fn an_imported_chain_of_calls_overflows_no_stack() {
    let issued = |parent| Event::CallIssued {
        caller: Caller::Call { parent },
        name: String::new(),
        arguments: String::new(),
    };
    assert!(!after((1..100_000).map(issued)).belongs_to_turn(100_000));
}

#[test]
fn an_imported_message_that_is_empty_is_not_sent() {
    assert_eq!(history::of(&after([Event::MessageAdded { message: Message::default() }])), []);
}

#[test]
fn imported_sightings_that_overlap_do_not_multiply() {
    let view = FileView { digest: String::new(), unseen: vec![(1, 9); 2] };
    let state = after(vec![Event::FileSeen { call: 0, path: "/a".into(), view }; 20]);
    assert!(state.seen["/a"].unseen.len() <= 40);
}

/// Anyone may have written a file that is imported.
#[test]
fn a_fuzzed_log_can_be_resumed() {
    let lines =
        |seed| super::run(seed).iter().map(|record| format!("{}\n", json!(record))).collect();
    let samples: Vec<String> = (0..8).map(lines).collect();
    fuzz(300, &samples, |case| {
        let text = case.text();
        let records =
            text.lines().skip(1).filter_map(|line| serde_json::from_str::<Record>(line).ok());
        let imported = Event::SessionImported { id: "session".into(), progress: None };
        let state = after(records.map(|record| record.event).chain([imported]));
        check_crash(&state, &Default::default(), &Settings::default());
    });
}
