//! An actor that panics fails its own job, visibly, and the next job gets a new actor.

use std::sync::Arc;

use super::Services;
use actix::{Context, Handler, Message, MessageResult};
use omp_engine::{Command, Event, State, TurnEnd};
use omp_test_support::{Reply, Scenario, calls, json, says};
use tokio_util::sync::DropGuard;

use super::actor::SessionActor;
use super::workers::Workers;
use super::{Opening, Options, Session};
use crate::supervised::PANICKED;

type Victim = fn(&Workers) -> DropGuard;
/// Whether an event is the one that gives the victim its job.
type Job = fn(&Event) -> bool;

#[derive(Message)]
#[rtype(result = "DropGuard")]
struct Doom(Victim);

impl Handler<Doom> for SessionActor {
    type Result = MessageResult<Doom>;

    fn handle(&mut self, Doom(victim): Doom, _: &mut Context<Self>) -> Self::Result {
        MessageResult(victim(&self.workers))
    }
}

async fn open(omp: &Scenario, opening: Opening) -> Session {
    let services = Services::load(
        &omp.project,
        omp.variables.clone(),
        Options::default(),
        omp_host::settings::Registry(&[
            crate::session::settings::AREA,
            omp_host::providers::settings::AREA,
            crate::memory::settings::AREA,
        ]),
    );
    let session = Session::open(Arc::new(services.unwrap()), opening).unwrap();
    session.choose_model(None).await.unwrap();
    session
}

/// Takes a turn. An actor that is `doomed` panics with the job that the chosen event gave it.
async fn turn(session: &Session, mut doomed: Option<(DropGuard, Job)>) -> State {
    let mut feed = session.follow().await.unwrap();
    let (turns, message) = (feed.state().turns, omp_engine::Message::from_user("go"));
    session.send(Command::Prompt { message, delivery: Default::default() }).await.unwrap();
    while feed.state().turns == turns || !feed.state().is_idle() {
        let records = feed.next().await.unwrap().unwrap();
        // All is on this thread, so the job has reached its actor after a few rounds of messages.
        for _ in 0..10 {
            session.follow().await.unwrap();
        }
        doomed.take_if(|(_, is_chosen)| records.iter().any(|record| is_chosen(&record.event)));
    }
    feed.state().clone()
}

/// The state after a turn in which the actor panics. The turn after that has to go well.
async fn after_panic(omp: &Scenario, victim: Victim, job: Job) -> State {
    let session = open(omp, Opening::New).await;
    let doomed = session.handle.address.send(Doom(victim)).await.unwrap();
    let state = turn(&session, Some((doomed, job))).await;
    assert_eq!(turn(&session, None).await.last_end, Some(TurnEnd::Done));
    session.close().await.unwrap();
    state
}

fn scenario(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    Scenario::new("omp", replies)
}

#[actix::test]
async fn the_model_actors_panic_fails_the_turn() {
    let omp = scenario([says("Fine.")]);
    let job = |event: &Event| matches!(event, Event::RequestStarted { .. });
    let Some(TurnEnd::Failed { error }) =
        after_panic(&omp, |workers| workers.model.doom(), job).await.last_end
    else {
        panic!("the turn did not fail")
    };
    assert!(error.message.contains(PANICKED), "{error}");
}

#[actix::test]
async fn a_panic_of_the_gate_or_the_executor_fails_the_call() {
    let cases: [(Victim, Job); 2] = [
        (|workers| workers.gate.doom(), |event| matches!(event, Event::CallSubmitted { .. })),
        (|workers| workers.executor.doom(), |event| matches!(event, Event::CallStarted { .. })),
    ];
    for (victim, job) in cases {
        let read = || calls("read", json!({"path": "a.txt"}));
        let omp = scenario([read(), says("No."), read(), says("Yes.")]).with_file("a.txt", "hello");
        after_panic(&omp, victim, job).await;
        assert_eq!(omp.last_request().tool_results(), [PANICKED, "hello"]);
    }
}

#[actix::test]
async fn the_memory_actors_panic_costs_a_warning_and_no_turn() {
    let omp = scenario([says("Fine."), says("Fine.")]).with_config("memory.backend: local");
    let job = |event: &Event| matches!(event, Event::MessageAdded { .. });
    let state = after_panic(&omp, |workers| workers.memory.doom(), job).await;
    assert_eq!((&state.last_end, state.memory.recalled), (&Some(TurnEnd::Done), false));
    assert!(json!(state.entries).to_string().contains(PANICKED));
}

#[actix::test]
async fn the_session_actors_panic_stops_its_work_and_leaves_a_log_to_resume() {
    let command = json!({"command": "echo $$ > id; exec sleep 600"});
    let omp = scenario([calls("bash", command), says("Fine.")]);
    let session = open(&omp, Opening::New).await;
    let message = omp_engine::Message::from_user("the first prompt");
    session.send(Command::Prompt { message, delivery: Default::default() }).await.unwrap();
    let id = || std::fs::read_to_string(omp.path("id")).ok()?.trim().parse().ok();
    until(|| id().is_some()).await;

    let broken = session.handle.address.send(Doom(|_| panic!("the session broke"))).await;
    assert!(broken.is_err() && session.send(Command::Cancel).await.is_err());
    let command = rustix::process::Pid::from_raw(id().unwrap()).unwrap();
    until(|| rustix::process::test_kill_process(command).is_err()).await;

    let resumed = open(&omp, Opening::Resume(session.folder().clone())).await;
    assert_eq!(turn(&resumed, None).await.last_end, Some(TurnEnd::Done));
    assert_eq!(omp.last_request().user_messages()[0], "the first prompt");
}

async fn until(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), wait).await.unwrap();
}
