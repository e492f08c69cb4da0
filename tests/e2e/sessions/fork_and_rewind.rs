//! Forks and rewinds: going back loses nothing.

use std::fs;
use std::path::PathBuf;

use omp_store::SessionFolder;
use omp_test_support::{Protocol, Said, Scenario, calls, json, says, thinks};

use crate::protocols::rpc::{RPC, ask, folder_of, turn};
use crate::scenario;

fn fork(omp: &Scenario, session: &str, at: Option<u64>) -> String {
    let at = at.map(|at| format!("--at={at}"));
    omp.run(["fork", session].into_iter().chain(at.as_deref())).ok().stdout.trim().to_owned()
}

fn only_session(omp: &Scenario) -> (String, PathBuf) {
    let folders = fs::read_dir(omp.home.join(".omp/sessions")).unwrap();
    let [folder] = &folders.map(|entry| entry.unwrap().path()).collect::<Vec<_>>()[..] else {
        panic!("not one session")
    };
    (folder.file_name().unwrap().to_str().unwrap().to_owned(), folder.clone())
}

pub fn prompts(omp: &Scenario) -> Vec<String> {
    omp.last_request().user_messages()
}

#[test]
fn a_fork_outlives_its_parent_with_its_long_outputs_and_its_old_requests() {
    let long = calls("bash", json!({"command": "seq 100000"}));
    let omp = scenario([long, says("One."), says("Two.")]).speaking(Protocol::Responses);
    omp.run(["-p", "one"]).ok();
    let end = omp.events().len() as u64;
    let call = omp.events_of("call_started")[0]["call"].take();
    omp.prompt_again("two");
    let (parent, folder) = only_session(&omp);
    let id = fork(&omp, &parent, Some(end));
    fs::remove_dir_all(folder).unwrap();

    let path = format!("artifact://{call}");
    omp.model
        .then([calls("read", json!({"path": path, "offset": 54321, "limit": 1})), says("Ok.")]);
    omp.run(["--resume", &id, "-p", "three"]).ok();
    assert_eq!(prompts(&omp), ["one", "three"]);
    assert!(omp.last_request().tool_results()[1].contains("54321"));
    assert!(omp.run(["replay", &id, "--verify"]).ok().stdout.ends_with("that match: 4\n"));
    let state = omp.run(["replay", &id, "--state"]).ok().json();
    assert_eq!([&state["id"], &state["forked"]], [&json!(id), &json!({"from": parent, "at": end})]);
}

#[test]
fn a_fork_at_any_event_can_be_gone_on_with_and_runs_nothing_again() {
    let work = thinks("Hm.").says("Look.").calls("bash", json!({"command": "echo once >> runs"}));
    let omp = scenario([work, says("Done.")]).speaking(Protocol::Messages);
    omp.run(["-p", "go"]).ok();
    let (parent, _) = only_session(&omp);
    for at in 1..=omp.events().len() as u64 {
        let id = fork(&omp, &parent, Some(at));
        omp.model.then([says("Fine.")]);
        assert_eq!(omp.run(["--resume", &id, "-p", "and?"]).ok().stdout, "Fine.\n", "at {at}");
        assert!(
            omp_replay::verify(&SessionFolder::at(omp.home.join(".omp/sessions").join(id)))
                .differing_requests
                .is_empty()
        );
    }
    assert_eq!(omp.read("runs"), "once\n");
}

#[test]
fn a_live_session_forks_in_mid_reply_and_does_not_notice() {
    let omp = scenario([says("Half a sent").in_deltas_of(99).stalls(), says("ence.")]);
    let running = omp.spawn(["--mode", "json", "go"]);
    running.until("part_extended");
    let id = fork(&omp, "last", None);
    omp.run(["--resume", &id, "-p", "go on"]).ok();
    assert_eq!(omp.last_request().history()[1], Said::Assistant("Half a sent".into()));
    assert_eq!(running.events().pop().unwrap()["type"], "part_extended");
}

#[test]
fn a_damaged_log_forks_up_to_the_damage_and_says_so() {
    let omp = scenario([says("One."), says("Two."), says("Three."), says("Four.")]);
    omp.prompt("one");
    let lost = omp.events().len() + 1;
    omp.prompt_again("two");
    omp.prompt_again("three");
    let (parent, folder) = only_session(&omp);
    let chunks = fs::read_dir(folder.join("log")).unwrap().map(|entry| entry.unwrap().path());
    let mut chunks: Vec<_> = chunks.collect();
    chunks.sort();
    fs::remove_dir_all(&chunks[1]).unwrap();

    let beyond = omp.run(["fork", &parent, "--at", &lost.to_string()]).exits(1);
    assert!(beyond.stderr.contains(&format!("--at {}` goes on", lost - 1)), "{beyond}");
    let run = omp.run(["fork", &parent]).ok();
    assert!(run.stderr.contains(&format!("stops before event {lost}")), "{run}");
    omp.run(["--resume", run.stdout.trim(), "-p", "four"]).ok();
    assert_eq!(prompts(&omp), ["one", "four"]);
}

#[test]
fn a_fork_of_what_does_not_exist_is_an_error_and_leaves_nothing() {
    let omp = scenario([says("One.")]);
    omp.prompt("one");
    let names = || fs::read_dir(omp.home.join(".omp")).unwrap().count();
    let before = names();
    assert!(omp.run(["fork", "nope"]).exits(1).stderr.contains("there is no session `nope`"));
    assert!(omp.run(["fork", "last", "--at", "999"]).exits(1).stderr.contains("has no event 999"));
    only_session(&omp);
    assert_eq!(names(), before);
}

#[test]
fn a_rewind_leaves_a_branch_that_can_be_replayed_and_forked() {
    let omp = scenario([says("One."), says("A dead end."), says("Three."), says("Four.")]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "one");
    let two = turn(&mut running, "two");
    assert_eq!(ask(&mut running, json!({"type": "rewind", "before": two}))["ok"], true);
    let rewound = running.until("rewound")["seq"].as_u64().unwrap();
    turn(&mut running, "three");
    assert_eq!(prompts(&omp), ["one", "three"]);
    let again = ask(&mut running, json!({"type": "rewind", "before": two}));
    assert!(again["error"]["hint"].as_str().unwrap().contains("omp fork"), "{again}");
    let folder = SessionFolder::at(folder_of(&omp, &running));
    running.wait().ok();

    omp.run(["replay", "--verify"]).ok();
    let transcript = omp.run(["replay"]).ok().stdout;
    assert!(transcript.contains("A dead end.") && transcript.contains("Went back"), "{transcript}");
    let end = folder.load().unwrap().state;
    let current = (1..=end.seq).filter(|seq| end.is_on_branch(*seq));
    assert!(current.eq((1..two).chain(rewound..=omp.events().len() as u64)));
    omp.run(["--resume", &fork(&omp, "last", Some(rewound - 1)), "-p", "four"]).ok();
    assert_eq!(prompts(&omp), ["one", "two", "four"]);
}

#[test]
fn after_a_rewind_the_model_must_read_again_only_what_it_read_on_the_abandoned_branch() {
    let read = |path| calls("read", json!({"path": path}));
    let write = |path| json!({"path": path, "content": "new"});
    let writes = calls("write", write("early")).calls("write", write("late"));
    let both = read("late").calls("read", json!({"path": "early"}));
    let omp = scenario([read("early"), says("1"), both, says("2"), writes, says("3")])
        .with_file("early", "old")
        .with_file("late", "old");
    let mut running = omp.converse(RPC);
    turn(&mut running, "one");
    let two = turn(&mut running, "two");
    ask(&mut running, json!({"type": "rewind", "before": two}));
    turn(&mut running, "three");
    assert_eq!([omp.read("early"), omp.read("late")], ["new", "old"]);
}
