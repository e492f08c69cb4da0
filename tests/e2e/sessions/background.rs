//! Sessions with no terminal: `--background`, `omp wait`, `omp stop`, and the list of those that are live.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;

use futures_util::StreamExt;
use omp_actors::session::watch_overview;
use omp_engine::Status;
use omp_store::Store;
use omp_test_support::{
    Gate, Reply, Scenario, calls, is_alive, json, kill_all, refuses, says, wait_for, wait_until,
    wait_until_gone,
};
use rustix::process::Signal;

use crate::helpers::calls::bash;
use crate::protocols::rpc::{RPC, turn};
use crate::{OMP, scenario};

/// The status of the project's last session.
pub fn status(omp: &Scenario) -> String {
    omp.run(["sessions", "--json"]).ok().json()[0]["status"].as_str().unwrap().to_owned()
}

pub fn starts_a_job() -> Reply {
    calls("bash", json!({"command": "echo $$ > pid; exec sleep 600", "background": true}))
}

/// The id that a command has written to the file `pid`.
pub fn job_pid(omp: &Scenario) -> i32 {
    wait_for("the command", || std::fs::read_to_string(omp.path("pid")).ok()?.trim().parse().ok())
}

pub fn in_background(omp: &Scenario, words: &[&str]) -> String {
    omp.run(["--background"].iter().chain(words).copied()).ok().stdout.trim().to_owned()
}

fn store(omp: &Scenario) -> Store {
    Store::new(omp.home.join(".omp/sessions"))
}

#[test]
fn a_background_session_returns_at_once_and_wait_gives_its_reply() {
    let gate = Gate::new();
    let omp = scenario([says("Half").waits(&gate).says(" done."), says("More.")]);
    let id = in_background(&omp, &["wait", "for", "it"]);
    let table = omp.run(["sessions"]).ok().stdout;
    assert!(table.ends_with("  working  wait for it\n"), "{table}");

    let (waiter, owners) = (omp.spawn(["wait", &id]), omp.owners());
    gate.open();
    assert_eq!(waiter.wait().ok().stdout, "Half done.\n");
    wait_until_gone(&owners);
    assert_eq!(in_background(&omp, &["--continue", "again"]), id);
    assert_eq!(omp.run(["wait", &id]).ok().stdout, "More.\n");
}

#[test]
fn wait_exits_as_print_mode_would_have() {
    let omp = scenario([refuses(400, "no such luck"), bash("touch made"), says("Refused.")]);
    let id = in_background(&omp, &["go"]);
    assert!(omp.run(["wait", &id]).exits(1).stderr.contains("no such luck"));
    omp.run(["--approval-mode", "write", "-p", "go"]).exits(3);
    assert_eq!(omp.run(["wait", "last"]).exits(3).stdout, "Refused.\n");
}

#[test]
fn a_background_run_that_cannot_start_says_why_and_leaves_nothing() {
    let omp = scenario([]);
    assert!(omp.run(["--background"]).exits(2).stderr.contains("the message is empty"));
    let run = omp.run(["--background", "--model", "nowhere/none", "go"]);
    assert!(run.code != 0 && run.stdout.is_empty() && run.stderr.contains("nowhere"), "{run}");
    assert_eq!(omp.run(["sessions", "--json"]).ok().json(), json!([]));
}

#[test]
fn stop_ends_the_turn_the_jobs_and_the_owner() {
    let omp = scenario([starts_a_job(), bash("rm -rf .git")]).in_repository();
    let id = in_background(&omp, &["go"]);
    let (job, owners) = (job_pid(&omp), omp.owners());
    let waiter = omp.spawn(["wait", &id]);
    waiter.until_output("waits for an answer");
    assert_eq!(status(&omp), "waiting");

    omp.run(["stop", &id]).ok();
    assert!(status(&omp) == "closed" && !is_alive(job));
    waiter.wait().exits(130);
    wait_until_gone(&owners);
    assert!(omp.run(["stop", &id]).ok().stderr.contains("closed already"));
}

#[test]
fn stop_ends_a_headless_run_too() {
    let omp = scenario([says("Half").stalls(), says("Whole.")]);
    let printing = omp.spawn(["--mode", "json", "go"]);
    printing.until("part_extended");
    omp.run(["stop", "last"]).ok();
    printing.wait().exits(130);

    let mut serving = omp.converse(RPC);
    turn(&mut serving, "go");
    omp.run(["stop", "last"]).ok();
    serving.until("closed");
    serving.wait().exits(130);
}

#[test]
fn jobs_alone_keep_an_owner_only_for_the_stated_time() {
    let gate = Gate::new();
    let omp = scenario([starts_a_job(), says("Started.").waits(&gate)])
        .with_config("sessions.keepJobsSeconds: 1");
    in_background(&omp, &["go"]);
    let (job, owners) = (job_pid(&omp), omp.owners());
    gate.open();
    wait_until_gone(&[job, owners[0]]);
    assert_eq!(omp.events_of("job_ended")[0]["end"]["how"], "stopped");
}

#[test]
fn print_mode_obeys_nohup() {
    let gate = Gate::new();
    let omp = scenario([says("Half").waits(&gate).says(" done.")]);
    let running = omp.start(omp.program("nohup").args([OMP, "-p", "go"]));
    gate.wait_until_reached();
    assert_eq!(omp.owners(), [i32::try_from(running.id()).unwrap()]);
    running.signal(Signal::HUP);
    gate.open();
    assert_eq!(running.wait().ok().stdout, "Half done.\n");
}

#[test]
fn an_unquoted_message_that_starts_with_a_newer_subcommand_is_told_to_be_quoted() {
    let omp = scenario([says("Half").stalls()]);
    in_background(&omp, &["go"]);
    for line in ["stop the dev server", "stop everything", "stop last week", "wait a minute"] {
        let run = omp.run(line.split(' '));
        assert!(
            run.code != 0 && run.stderr.contains(&format!("quote them: omp \"{line}\"")),
            "{run}"
        );
    }
    assert_eq!(status(&omp), "working");
    assert!(!omp.run(["stop", "0123"]).exits(1).stderr.contains("quote"));
}

#[test]
fn the_live_sessions_of_all_projects_are_listed_and_a_watcher_hears_of_a_kill() {
    let omp = scenario([bash("touch made"), says("Half").stalls()]).with_file("other/file", "");
    let asking = in_background(&omp, &["--approval-mode", "write", "ask"]);
    wait_until("the question", || status(&omp) == "waiting");
    let working = in_background(&omp, &["--cwd", "other", "work"]);
    actix::System::new().block_on(async {
        let mut changes = Box::pin(watch_overview(store(&omp)));
        let live = changes.next().await.unwrap();
        let listed: Vec<_> = live.iter().map(|session| (&session.id, session.status)).collect();
        assert_eq!(listed, [(&asking, Status::Waiting), (&working, Status::Working)]);
        assert_eq!(live[0].call.as_ref().unwrap().subject, "touch made");

        kill_all(&omp.owners());
        while changes.next().await.unwrap().iter().any(|it| it.status != Status::Closed) {}
    });
}

#[test]
fn an_owner_of_another_version_is_named_and_can_still_be_stopped() {
    let omp = scenario([says("One.")]);
    omp.prompt("one");
    let folder = store(&omp).find("last", &omp.project).unwrap();
    let (lock, listener) =
        (folder.lock().unwrap(), UnixListener::bind(folder.path().join("socket")).unwrap());
    let greet = || {
        let (mut stream, _) = listener.accept().unwrap();
        writeln!(stream, "{}", json!({"type": "ready", "protocol": 1, "fold": 9999, "state": {}}))
            .unwrap();
        stream
    };
    let waiter = omp.spawn(["wait", "last"]);
    let _connection = greet();
    let told = waiter.wait().exits(1).stderr;
    assert!(told.contains("another version of omp") && told.contains("omp stop"), "{told}");

    let stopper = omp.spawn(["stop", "last"]);
    let mut asked = BufReader::new(greet()).lines();
    assert_eq!(asked.next().unwrap().unwrap(), r#"{"type":"stop"}"#);
    drop((lock, asked));
    stopper.wait().ok();
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandboxed_command_cannot_use_its_sessions_socket() {
    let omp = scenario([bash(&format!("'{OMP}' stop last")), says("Went on.")]);
    assert_eq!(omp.run(["--sandbox", "workspace", "-p", "go"]).ok().stdout, "Went on.\n");
    let result = &omp.last_request().tool_results()[0];
    assert!(result.contains("a sandboxed process cannot attach"), "{result}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_container_that_sets_no_new_privs_for_every_process_can_use_the_socket() {
    let omp = scenario([says("Half").stalls()]);
    let with_flag = "import ctypes, os, sys; assert ctypes.CDLL(None).prctl(38, 1, 0, 0, 0) == 0; \
                     os.execv(sys.argv[1], sys.argv[1:])";
    for words in [["--background", "go"], ["stop", "last"]] {
        omp.start(omp.program("python3").args(["-c", with_flag, OMP]).args(words)).wait().ok();
    }
    assert_eq!(omp.events_of("turn_ended")[0]["end"]["outcome"], "cancelled");
}
