//! Cells beside the user's own, beside other sessions, and while a question waits. These hold a session in process.

use std::sync::Arc;
use std::time::Duration;

use omp_actors::session::Services;
use omp_actors::session::{Opening, Options, Session};
use omp_engine::{CallId, Command, State};
use omp_test_support::{Scenario, json};

use crate::scenario;

fn open(omp: &Scenario) -> Session {
    let options = Options { interactive: true, ..Options::default() };
    let services =
        Services::load(&omp.project, omp.variables.clone(), options, omp::SETTINGS).unwrap();
    Session::open(Arc::new(services), Opening::Unsaved).unwrap()
}

async fn until(session: &Session, holds: impl Fn(&State) -> bool) -> State {
    let mut feed = session.follow().await.unwrap();
    tokio::time::timeout(Duration::from_secs(60), feed.until(holds)).await.unwrap().unwrap();
    feed.state().clone()
}

async fn start(session: &Session, input: &str, shared: bool) -> CallId {
    let before = session.follow().await.unwrap().state().seq;
    let arguments = json!({ "input": input });
    session.send(Command::Run { name: "eval".into(), arguments, shared }).await.unwrap();
    let state = until(session, |state| state.seq > before).await;
    state.entries.iter().find(|entry| entry.seq > before).unwrap().seq
}

async fn result(session: &Session, id: CallId) -> String {
    let state = until(session, |state| state.call(id).unwrap().outcome().is_some()).await;
    state.call(id).unwrap().output.clone()
}

async fn eval(session: &Session, input: &str, shared: bool) -> String {
    result(session, start(session, input, shared).await).await
}

#[actix::test]
async fn cells_that_come_together_take_turns_and_each_has_its_own_output() {
    let omp = scenario([]);
    let session = open(&omp);
    let slow = "import os, time\nprint('first')\nwhile not os.path.exists('go'): time.sleep(0.01)\nkept = 1";
    let first = start(&session, slow, true).await;
    until(&session, |state| !state.call(first).unwrap().output.is_empty()).await;
    let impatient = eval(&session, "*** Cell py t:1s\nprint('never')", false).await;
    assert!(impatient.ends_with("before its kernel was free. It did not run.]"), "{impatient}");
    let second = start(&session, "print('second', kept)", false).await;
    omp.write("go", "");
    assert_eq!(result(&session, second).await, "second 1\n");
    assert_eq!(result(&session, first).await, "first\n");
    session.close().await.unwrap();
}

#[actix::test]
async fn a_reset_leaves_other_sessions_alone_and_reaches_a_model_that_did_not_see_it() {
    let omp = scenario([]);
    let (session, other) = (open(&omp), open(&omp));
    eval(&session, "kept = 1", true).await;
    eval(&other, "*** Cell py\nkept = 2\n*** Cell py rst", true).await;
    assert_eq!(eval(&session, "kept", true).await, "1\n");

    let notice = "[New Python kernel, since the last one was reset. Earlier variables are gone.]\n";
    assert_eq!(eval(&session, "*** Cell py rst", false).await, notice);
    assert_eq!(eval(&session, "1", false).await, "1\n");
    assert_eq!(eval(&session, "2", true).await, format!("{notice}2\n"));
    session.close().await.unwrap();
    other.close().await.unwrap();
}

#[actix::test]
async fn a_cells_time_stands_still_while_its_call_waits_for_the_user() {
    let omp = scenario([]).with_config("tools:\n  approval:\n    write: prompt\n");
    let session = open(&omp);
    eval(&session, "import json", true).await;
    let cell =
        start(&session, "*** Cell py t:3s\n_ = tool.write(path='a', content='yes')", true).await;
    let asking =
        |state: &State| state.calls_under_way().find_map(|(id, call)| call.question().map(|_| id));
    let call = asking(&until(&session, |state| asking(state).is_some()).await).unwrap();
    // The user takes longer than the cell may.
    tokio::time::sleep(Duration::from_secs(4)).await;
    session
        .send(Command::Answer { call, answer: omp_engine::approval::Answer::Once })
        .await
        .unwrap();
    assert_eq!(
        (result(&session, cell).await.as_str(), omp.read("a").as_str()),
        ("(no output)\n", "yes")
    );
    session.close().await.unwrap();
}

#[actix::test]
async fn a_kernel_does_not_outlive_the_sandbox_that_it_was_started_in() {
    let omp = scenario([]);
    let session = open(&omp);
    eval(&session, "kept = 'unconfined'", true).await;
    session.services().host.config.save("tools.sandbox", "workspace").unwrap();
    let output = eval(&session, "print(kept)", true).await;
    assert!(
        output.contains("the sandbox was turned on") && !output.contains("unconfined"),
        "{output}"
    );
    session.close().await.unwrap();
}
