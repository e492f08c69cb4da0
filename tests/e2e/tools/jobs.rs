//! Commands in the background.

use omp_test_support::{Reply, Request, Scenario, calls, is_alive, json, says, wait_until_gone};
use rustix::process::Signal;

use super::bash::{FAMILY, pids};
use crate::helpers::calls::assert_says;
use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.02; done";

fn background(command: &str) -> Reply {
    calls("bash", json!({"command": command, "background": true}))
}

/// Starts the command, takes these actions on its job, and ends the turn. Returns the last request.
fn act_on(omp: &Scenario, command: &str, actions: &'static [&str]) -> Request {
    omp.model.then([background(command)]);
    let ready = omp.path("ready");
    omp.model.respond_with(move |request| {
        let results = request.tool_results();
        let id = results.first()?.split("job ").nth(1)?.split('.').next()?.to_owned();
        omp_test_support::wait_until("the job to be ready", || ready.exists());
        let act = |action| calls("job", json!({"action": action, "id": id}));
        Some(actions.get(results.len() - 1).map_or(says("Done."), act))
    });
    omp.prompt("go");
    omp.last_request()
}

#[test]
fn a_wait_gives_the_end_of_the_output_and_the_artifact_has_all_of_it() {
    let omp = scenario([]);
    let request = act_on(&omp, "touch ready; seq 300000; exit 3", &["wait", "list"]);
    let results = request.tool_results();
    assert!(results[1].len() < 17_000 && results[1].contains("earlier bytes: read artifact://"));
    assert_says(&results[1], "300000\n[Job ");
    assert_says(&results[2], "seq 300000; exit 3`, exit 3");
    assert_says(&request.user_messages()[1], "has ended: exit 3.");
    let started = &omp.events_of("job_started")[0];
    let session = omp.events()[0]["id"].as_str().unwrap().to_owned();
    let artifact = omp.home.join(format!(".omp/sessions/{session}/artifacts/{}", started["seq"]));
    assert_eq!(omp.read(artifact).lines().count(), 300_000);
}

#[test]
fn a_stop_ends_all_that_the_job_started() {
    let omp = scenario([]);
    let request = act_on(&omp, &format!("{FAMILY}; touch ready; wait"), &["stop"]);
    assert_says(&request.tool_results()[1], "started\n");
    assert_says(&request.tool_results()[1], ": stopped]");
    assert!(pids(&omp).iter().all(|pid| !is_alive(*pid)));
}

#[test]
fn a_jobs_end_starts_a_turn_and_brings_only_what_the_model_has_not_read() {
    let omp = scenario([
        background(&format!("echo $((1000+1)); {UNTIL_GO}; echo $((2000+2))")),
        says("Started."),
    ]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    let id = running.until("job_started")["seq"].take();
    for attempt in 0.. {
        omp.model.then([calls("job", json!({"action": "read", "id": id})), says("Read.")]);
        turn(&mut running, &format!("look {attempt}"));
        if omp.last_request().tool_results().pop().unwrap().contains("1001") {
            break;
        }
    }
    omp.model.then([says("It has ended.")]);
    omp.write("go", "");
    running.until("news_told");
    running.wait().ok();
    assert!(
        omp.last_request().user_messages().pop().unwrap().ends_with("has ended: exit 0.\n2002")
    );
}

#[test]
fn a_headless_run_ends_with_its_turn_and_takes_its_jobs_along() {
    let omp = scenario([]);
    let request = act_on(&omp, &format!("{FAMILY}; touch ready; wait"), &[]);
    assert_says(&request.tool_results()[0], "stopped when you give your final reply");
    wait_until_gone(&pids(&omp));
    assert_eq!(omp.events_of("job_ended")[0]["end"]["how"], "stopped");
}

#[test]
fn no_job_outlives_a_kill_and_the_model_is_told() {
    let omp = scenario([
        background(&format!("{FAMILY}; wait")),
        says("Started."),
        says("I see."),
        says("Yes."),
    ]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    let pids = pids(&omp);
    running.kill();
    wait_until_gone(&pids);
    omp.prompt_again("is it up?");
    omp.prompt_again("sure?");
    let said = omp.last_request().user_messages().join("\n");
    assert_eq!(said.matches("gone, as omp exited while it ran").count(), 1);
}

#[test]
fn a_private_command_stays_private_in_the_background() {
    let omp = scenario([calls("job", json!({"action": "list"})), says("None.")]);
    let mut running = omp.converse(RPC);
    assert_eq!(ask(&mut running, json!({"type": "detach"}))["ok"], false);
    ask(
        &mut running,
        json!({"type": "run", "name": "bash", "arguments": {"command": UNTIL_GO}, "shared": false}),
    );
    running.until("call_started");
    ask(&mut running, json!({"type": "detach"}));
    running.until("job_started");
    omp.write("go", "");
    running.until("job_ended");
    turn(&mut running, "any jobs?");
    assert!(!omp.last_request().raw().contains(UNTIL_GO));
}

#[test]
fn a_job_and_a_kernel_end_with_omp_when_it_is_told_to_end() {
    for signal in [Signal::TERM, Signal::HUP] {
        let cell = omp_test_support::evals("import os\nwrite('kernel', str(os.getpid()))");
        let omp = scenario([background(&format!("{FAMILY}; wait")), cell, says("Wait").stalls()]);
        let running = omp.spawn(["-p", "go"]);
        omp.model.until_request(3);
        let all = [pids(&omp), vec![omp.read("kernel").parse().unwrap()]].concat();
        assert!(all.iter().all(|pid| is_alive(*pid)));
        running.signal(signal);
        wait_until_gone(&all);
    }
}

/// Starts a command with a terminal, and types each line to it. Returns the results.
fn type_to(omp: &Scenario, command: &str, lines: &'static [&str]) -> Vec<String> {
    omp.model.then([calls("bash", json!({"command": command, "terminal": true}))]);
    omp.model.respond_with(move |request| {
        let results = request.tool_results();
        let id = results.first()?.split("job ").nth(1)?.split('.').next()?.to_owned();
        let typed = |line| calls("bash", json!({"command": line, "job": id}));
        Some(lines.get(results.len() - 1).map_or(says("Done."), typed))
    });
    omp.run(["-p", "go"]);
    omp.last_request().tool_results()
}

#[test]
fn a_job_with_a_terminal_is_typed_to_and_answers_in_the_same_call() {
    let command = "printf 'Go on? '; read -r a < /dev/tty; echo got $a; python3 -q";
    let results = type_to(&scenario([]), command, &["yes", "print(6 * 7)", "^D", "late"]);
    assert_says(&results[0], "Go on?");
    assert_says(&results[1], "got yes\n");
    assert_says(&results[2], "42\n");
    assert_says(&results[4], "Nothing was typed: no job");
}

#[test]
fn what_is_typed_passes_the_gate() {
    let omp = scenario([]).with_config("bash.patterns: [{match: 'touch *', approval: deny}]");
    let results = type_to(&omp, "echo ready; cat", &["touch made"]);
    assert_says(&results[1], "deny this call");
    assert!(!omp.path("made").exists());
}

#[test]
fn code_that_is_typed_is_judged_as_a_cell_would_be() {
    let omp = scenario([]).with_file("a", "kept").in_repository();
    let results = type_to(&omp, "echo ready; cat", &["shutil.rmtree('.git')"]);
    assert_says(&results[1], "approv");
}

#[test]
fn the_secrets_of_a_file_that_is_named_to_a_job_are_masked() {
    let omp = scenario([]).with_file("db.ini", "password=q8Zr41LmVx7TnB2c\n");
    let results = type_to(&omp, "echo ready; sh", &["cut -d= -f2 db.ini"]);
    assert_says(&results[1], "[masked:secret:");
}

#[test]
fn what_is_typed_names_files_from_the_folder_of_its_job() {
    let omp = scenario([calls(
        "bash",
        json!({"command": "echo ready; cat", "terminal": true, "cwd": "app"}),
    )])
    .with_config("files.hidden: [app/key]")
    .with_file("app/key", "unseen");
    omp.model.respond_with(|request| {
        let results = request.tool_results();
        let id = results.first()?.split("job ").nth(1)?.split('.').next()?.to_owned();
        let typed = |line| calls("bash", json!({"command": line, "job": id}));
        Some(["cat key", "open('key').read()"].get(results.len() - 1).map_or(says("Done."), typed))
    });
    omp.prompt("go");
    let results = omp.last_request().tool_results();
    assert_says(&results[1], "`files.hidden` covers");
    assert_says(&results[2], "`files.hidden` covers");
}
