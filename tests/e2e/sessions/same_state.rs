//! One fold: a live frontend, a late attacher and a replay of the stored bytes see the same, at every event.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use omp_actors::session::Services;
use omp_actors::session::{Attached, Opening, Options, Remote, Session};
use omp_engine::approval::Answer;
use omp_engine::{Command, Delivery, Message, Seq, State, rules};
use omp_replay::Timeline;
use omp_test_support::fuzz::number_in;
use omp_test_support::{Protocol, Reply, Scenario, json, refuses, thinks};

use crate::scenario;

const FEWEST_ACTS: usize = 40;
/// A run goes on until it has had each of these, so that none passes by doing little.
const WANTED: [&str; 5] =
    ["part_extended", "approval_answered", "call_finished", "message_queued", "rewound"];

#[test]
fn a_live_frontend_a_late_attacher_and_a_replay_have_equal_views_at_every_event() {
    let runs = number_in("OMP_SIMULATIONS").unwrap_or(4);
    for seed in 0..runs {
        let omp = scenario([])
            .speaking(Protocol::ALL[seed as usize % Protocol::ALL.len()])
            .with_config("tools:\n  approvalMode: write\nretry:\n  baseDelayMs: 1\n")
            .with_file("notes", "a line\n");
        let random = Arc::new(Mutex::new(Rng::with_seed(seed)));
        omp.model.respond_with(move |_| Some(any_reply(&mut random.lock().unwrap())));
        actix::System::new().block_on(compare(&omp, seed));
    }
}

fn any_reply(random: &mut Rng) -> Reply {
    let pause = std::time::Duration::from_millis(25);
    let begun =
        thinks("Let me ").pauses(pause).thinks("think.").says("Some **漢字** ").tokens(90, 9);
    match random.u8(0..8) {
        0 => refuses(500, "overloaded"),
        1 => begun.hangs_up(),
        2 => begun.calls("read", json!({"path": "notes"})),
        3 | 4 => begun.calls("bash", json!({"command": "echo one; echo two >&2; exit 1"})),
        _ => begun.pauses(pause).says("and\n\n- a list\n"),
    }
}

fn any_command(random: &mut Rng, live: &[State]) -> Option<Command> {
    let state = live.last()?;
    let asking = state.calls_under_way().find(|(_, call)| call.question().is_some());
    let prompt =
        |delivery| Command::Prompt { message: Message::from_user("go \u{1b} on"), delivery };
    match (asking, state.is_idle(), random.u8(0..16)) {
        (Some((call, _)), _, 0..4) => {
            Some(Command::Answer { call, answer: Answer::Refuse { reason: "no".into() } })
        }
        (Some((call, _)), ..) => Some(Command::Answer { call, answer: Answer::Once }),
        (_, true, 0..8) => (0..8)
            .find_map(|_| rules::rewind_point(state, &live[random.usize(..live.len())]))
            .map(|before| Command::Rewind { before })
            .or(Some(prompt(Delivery::Steer))),
        (_, true, 8) => Some(Command::Compact { focus: String::new() }),
        (_, true, _) | (_, _, 0) => Some(prompt(Delivery::Steer)),
        (_, _, 1) => Some(prompt(Delivery::FollowUp)),
        (_, _, 2 | 3) => Some(Command::Cancel),
        _ => None,
    }
}

async fn compare(omp: &Scenario, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let options = Options { interactive: true, ..Options::default() };
    let services =
        Services::load(&omp.project, omp.variables.clone(), options, omp::SETTINGS).unwrap();
    let session = Session::open(Arc::new(services), Opening::New).unwrap();
    session.choose_model(None).await.unwrap();
    let mut feed = session.follow().await.unwrap();
    let first = Command::Prompt { message: Message::from_user("begin"), delivery: Delivery::Steer };
    session.send(first).await.unwrap();

    // What the live frontend held after each event, and for each attacher the task that collects the same.
    let (mut live, mut attachers) = (vec![feed.state().clone()], Vec::new());
    let mut wanted = WANTED.to_vec();
    for act in 0.. {
        if act >= FEWEST_ACTS && wanted.is_empty() && !attachers.is_empty() {
            break;
        }
        assert!(act < 5000, "seed {seed} never had {wanted:?}");
        let now = session.follow().await.unwrap().state().clone();
        let is_moving =
            !now.is_idle() && now.calls_under_way().all(|(_, it)| it.question().is_none());
        while live.last().unwrap().seq < now.seq + u64::from(is_moving) {
            let records = feed.next().await.unwrap().unwrap();
            wanted.retain(|kind| records.iter().all(|record| json!(record)["type"] != *kind));
            follow(&mut live, &records);
        }
        let command = any_command(&mut random, &live);
        let guest = match random.u8(0..4) {
            0 if attachers.len() < 16 => Some(Remote::attach(session.folder()).await.unwrap()),
            _ => None,
        };
        // The frontend's view may be stale, so a command may be refused.
        let _ = match (command, &guest) {
            (Some(command), Some(guest)) => guest.remote.send(command).await,
            (Some(command), None) => session.send(command).await,
            (None, _) => Ok(()),
        };
        attachers.extend(guest.map(|guest| actix::spawn(watch(guest))));
    }
    // This one is still on its way to the log as the session closes.
    session.send(Command::Rename { title: "the end".into() }).await.unwrap();
    session.close().await.unwrap();
    while let Some(records) = feed.next().await.unwrap() {
        follow(&mut live, &records);
    }

    let at = |seq: Seq| &live[(seq - live[0].seq) as usize];
    for attacher in attachers {
        let seen = attacher.await.unwrap();
        assert_eq!(seen.last().unwrap().seq, live.last().unwrap().seq, "seed {seed}");
        for state in seen.iter() {
            assert_same_view(state, at(state.seq), seed);
        }
    }
    let mut timeline = Timeline::open(session.folder()).unwrap();
    assert_eq!(timeline.end(), live.last().unwrap(), "seed {seed}");
    let mut order: Vec<_> = live.iter().map(|state| state.seq).collect();
    random.shuffle(&mut order);
    for &seq in &order {
        timeline.seek(seq).unwrap();
        assert_same_view(timeline.state(), at(seq), seed);
    }
    let printed = omp.run(["replay", "--state", "--at", &order[0].to_string()]).ok().json();
    assert_same_view(&serde_json::from_value(printed).unwrap(), at(order[0]), seed);
}

async fn watch(Attached { state, mut records, remote: _attached }: Attached) -> Vec<State> {
    let mut seen = vec![state];
    while let Some(batch) = records.recv().await {
        follow(&mut seen, &batch.unwrap());
    }
    seen
}

fn follow(states: &mut Vec<State>, records: &[omp_engine::Record]) {
    for record in records {
        let mut state = states.last().unwrap().clone();
        state.apply(record);
        states.push(state);
    }
}

/// The screen is a function of the state, the look and the clock, so equal states draw the same.
fn assert_same_view(state: &State, live: &State, seed: u64) {
    assert_eq!(state, live, "seed {seed}, event {}", live.seq);
}
