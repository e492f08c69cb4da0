//! A session's work outlives its terminal, and its owner outlives nothing else.

use omp_test_support::{
    Gate, Scenario, Terminal, calls, is_alive, json, kill_all, says, wait_for, wait_until,
    wait_until_gone,
};
use rustix::process::Signal;

use super::{FOCUSED, IDLE, answered, conversation};
use crate::helpers::calls::bash;
use crate::scenario;
use crate::sessions::background::{job_pid, starts_a_job, status};

fn end(mut terminal: Terminal, signal: Signal) {
    terminal.signal(signal);
    terminal.wait();
}

/// Quits a terminal that has seen the turn end with `last`, and checks that it showed what the log alone shows.
fn assert_shows_the_log(omp: &Scenario, mut joined: Terminal, last: &str) {
    answered(&joined, last);
    let (seen, owners) = (conversation(&joined), omp.owners());
    joined.send("\x04");
    assert_eq!(joined.wait(), 0);
    wait_until_gone(&owners);
    let replayed = omp.terminal(["--continue"]);
    answered(&replayed, last);
    assert_eq!(seen, conversation(&replayed));
    assert_eq!(omp.events_of("turn_ended")[0]["end"]["outcome"], "done");
}

#[test]
fn a_reply_goes_on_without_its_terminal() {
    for signal in [Signal::KILL, Signal::HUP, Signal::TERM] {
        let gate = Gate::new();
        let omp = scenario([says("Half of").waits(&gate).says(" it.")]);
        let first = omp.terminal(["go"]);
        first.until("Half of");
        end(first, signal);
        assert_eq!(status(&omp), "working");

        let joined = omp.terminal(["--continue"]);
        joined.until("has joined it").until("Half of");
        gate.open();
        assert_shows_the_log(&omp, joined, "Half of it.");
    }
}

#[test]
fn a_command_goes_on_without_its_terminal() {
    let command = "echo $((40+2)); until test -e go-on; do sleep 0.02; done; echo ran >> runs";
    let omp = scenario([bash(command), says("It ran.")]);
    let first = omp.terminal(["go"]);
    first.until("  42");
    end(first, Signal::KILL);

    let joined = omp.terminal(["--continue"]);
    joined.until("  42");
    omp.write("go-on", "");
    assert_shows_the_log(&omp, joined, "It ran.");
    assert_eq!(omp.read("runs"), "ran\n");
}

#[test]
fn an_approval_waits_for_the_next_terminal_and_a_new_one_says_so() {
    let omp = scenario([bash("touch made"), says("It is made.")]);
    let first = omp.terminal(["--approval-mode", "write", "make it"]);
    first.until(FOCUSED);
    end(first, Signal::KILL);
    assert_eq!(status(&omp), "waiting");
    omp.terminal([]).until("A session in this folder is waiting for you: make it");

    let joined = omp.terminal(["--continue"]);
    joined.until(FOCUSED).send("y");
    assert_shows_the_log(&omp, joined, "It is made.");
    assert!(omp.path("made").exists());
}

#[test]
fn an_owner_that_nobody_comes_back_to_finishes_and_exits() {
    let gate = Gate::new();
    let omp = scenario([says("Half of").waits(&gate).says(" it.")]);
    let mut terminal = omp.terminal(["go"]);
    terminal.until("Half of").send("\x04").until("Leave it running").enter("\x1b[B");
    assert_eq!(terminal.wait(), 0);
    assert!(terminal.screen().contains("The turn goes on"), "{}", terminal.screen());

    let owners = omp.owners();
    assert_eq!(owners.len(), 1);
    gate.open();
    wait_until_gone(&owners);
    assert_eq!(omp.run(["wait", "last"]).ok().stdout, "Half of it.\n");
}

#[test]
fn quitting_can_stop_the_turn_and_the_jobs() {
    let omp = scenario([starts_a_job(), says("Half of").stalls()]);
    let mut terminal = omp.terminal(["go"]);
    let job = job_pid(&omp);
    terminal.until("Half of").enter("/quit").until("Stop it and quit").send("y");
    assert_eq!(terminal.wait(), 0);
    assert!(status(&omp) == "closed" && !is_alive(job));
    assert_eq!(omp.events_of("turn_ended")[0]["end"]["outcome"], "cancelled");
}

#[test]
fn switching_leaves_a_turn_and_a_job_running_and_says_so() {
    let gate = Gate::new();
    let omp = scenario([starts_a_job(), says("Half of").waits(&gate).says(" it.")]);
    let terminal = omp.terminal(["go"]);
    let job = job_pid(&omp);
    terminal.until("Half of").enter("/new").until("The turn goes on").until("new session");
    gate.open();
    wait_until("the turn's end", || status(&omp) == "idle");
    answered(terminal.enter("/resume last"), "Half of it.");
    terminal.enter("/new").until("Left 1 job running, for 60 minutes at most");
    assert!(is_alive(job));
}

#[test]
fn a_killed_owner_is_reported_in_every_client_and_leaves_no_process() {
    let omp = scenario([bash("echo $$ > pid; exec sleep 600"), says("Noted.")]);
    let first = omp.terminal(["go"]);
    let command = job_pid(&omp);
    let clients = [first, omp.terminal(["attach"]), omp.terminal(["attach", "--watch"])];
    let waiter = omp.spawn(["wait", "last"]);
    kill_all(&omp.owners());

    for mut client in clients {
        assert!(client.wait() == 1 && client.is_restored());
        assert!(client.screen().contains("has gone"), "{}", client.screen());
    }
    assert!(waiter.wait().exits(1).stderr.contains("has gone"));
    wait_until_gone(&[command]);
    assert_eq!(status(&omp), "closed");
    answered(&omp.terminal(["--continue", "go on"]), "Noted.");
    assert!(omp.last_request().tool_results()[0].contains("outcome is unknown"));
}

#[test]
fn a_session_that_is_not_saved_ends_with_its_terminal() {
    let omp = scenario([bash("echo $$ > pid; exec sleep 600")]);
    let terminal = omp.terminal(["--no-session", "go"]);
    let command = job_pid(&omp);
    end(terminal, Signal::KILL);
    wait_until_gone(&[command]);
}

#[test]
fn a_flag_that_the_owner_refuses_is_reported_once() {
    let omp = scenario([]);
    let mut terminal = Terminal::start(omp.command(["--tools", "nope"]), 80, 24);
    assert!(terminal.wait() == 2 && terminal.is_restored());
    assert_eq!(
        terminal.screen().matches("unknown tool `nope`").count(),
        1,
        "{}",
        terminal.screen()
    );
}

#[cfg(target_os = "linux")]
#[test]
fn saving_the_sandboxs_setting_lifts_it_in_the_owner() {
    let touch = || calls("bash", json!({"command": "touch ~/made"}));
    let omp = scenario([touch(), says("First."), touch(), says("Second.")])
        .with_config("tools: {sandbox: workspace}");
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "First.");
    assert!(!omp.home.join("made").exists());
    terminal
        .enter("/settings tools.sandbox")
        .until("enter choose")
        .enter("")
        .until_gone("Settings");
    terminal.enter("off").until("Settings");
    wait_for("the saved setting", || {
        terminal
            .screen()
            .lines()
            .find(|row| row.contains("tools.sandbox ") && row.ends_with("off"))
            .map(drop)
    });
    answered(terminal.escape().until(IDLE).enter("again"), "Second.");
    assert!(omp.home.join("made").exists());
}
