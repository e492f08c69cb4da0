//! What happens around a turn: another session edits, the folder goes, the process is suspended.

use std::fs;
use std::time::Duration;

use omp_test_support::{Gate, Reply, calls, json, says, wait_until};
use rustix::process::Signal;

use crate::helpers::calls::{assert_says, bash, edit, write};
use crate::scenario;

#[test]
fn sessions_that_edit_one_file_lose_no_acknowledged_edit() {
    const EDITS: usize = 40;
    let names = ["a", "b", "c"];
    let lines =
        names.map(|name| (0..EDITS).map(|line| format!("<{name}{line}>\n")).collect::<String>());
    let omp = scenario([]).with_file("all", lines.concat());
    omp.model.respond_with(|request| {
        let (name, line) = (&request.user_messages()[0], request.tool_results().len() / 2);
        let (tool, arguments) = edit("all", &format!("<{name}{line}>"), &format!("[{name}{line}]"));
        let step = calls("read", json!({"path": "all", "limit": 1})).calls(tool, arguments);
        Some(if line < EDITS { step } else { says("Done.") })
    });
    for running in names.map(|name| omp.spawn(["-p", name])) {
        running.wait().ok();
    }
    let results = omp.requests().into_iter().filter_map(|request| request.tool_results().pop());
    let acknowledged = results.filter(|result| result.starts_with("Changed")).count();
    assert!(acknowledged > 0);
    assert_eq!(omp.read("all").matches('[').count(), acknowledged);
    assert_eq!(omp.project.read_dir().unwrap().count(), 1);
}

#[test]
fn a_renamed_working_folder_is_not_made_again_and_the_model_hears_where_it_is() {
    let gate = Gate::new();
    let (tool, arguments) = write("src/new", "text");
    let omp = scenario([Reply::default().waits(&gate).calls(tool, arguments), says("Done.")]);
    let running = omp.spawn(["-p", "go"]);
    gate.wait_until_reached();
    let moved = omp.project.with_file_name("moved");
    fs::rename(&omp.project, &moved).unwrap();
    gate.open();
    running.wait().ok();
    assert!(!omp.project.exists());
    assert_says(&omp.last_request().tool_results()[0], &format!("moved to `{}`", moved.display()));
}

#[test]
fn after_the_working_folder_is_removed_a_command_runs_only_where_it_says() {
    let omp = scenario([]);
    let home = omp.home.display().to_string();
    omp.model.then([
        bash("rmdir \"$PWD\""),
        bash("touch stray"),
        bash(&format!("cd {home} && echo alive")),
        calls("bash", json!({"command": "pwd", "cwd": home})),
        says("Done."),
    ]);
    omp.prompt("go");
    let results = omp.last_request().tool_results();
    assert_says(&results[0], "has been removed");
    assert_says(&results[1], "was not run");
    assert!(results[2].starts_with("alive\n") && results[3].starts_with(&home), "{results:?}");
    assert!(!omp.project.exists());
}

#[test]
fn time_spent_suspended_counts_against_no_limit() {
    let gate = Gate::new();
    let command = "touch began; until [ -e go ]; do sleep 0.05; done; echo finished";
    let omp = scenario([
        calls("bash", json!({"command": command, "timeout": 3})),
        says("Half").waits(&gate).says(" and half."),
    ])
    .with_config("providers.streamIdleTimeoutSeconds: 3");
    let running = omp.spawn(["--mode", "json", "go"]);
    let suspend_past_the_limit = || {
        running.signal(Signal::STOP);
        std::thread::sleep(Duration::from_millis(3_200));
        running.signal(Signal::CONT);
    };
    wait_until("the command to begin", || omp.path("began").exists());
    suspend_past_the_limit();
    omp.write("go", "");
    running.until_event(|event| event["text"] == "Half");
    suspend_past_the_limit();
    gate.open();
    running.wait().ok();
    assert_eq!(omp.last_request().tool_results(), ["finished\n"]);
    assert_eq!(omp.requests().len(), 2);
}
