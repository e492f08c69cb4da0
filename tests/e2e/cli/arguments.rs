//! Starting omp with odd words, and in odd places.

use omp_test_support::{Gate, Run, Scenario, says};

use crate::{OMP, scenario};

/// `$0` is omp.
fn in_shell(omp: &Scenario, line: &str) -> Run {
    omp.start(omp.program("bash").args(["-c", line, OMP])).wait()
}

#[test]
fn a_message_may_start_with_the_name_of_a_subcommand() {
    let lines = [
        ("-p config", "config"),
        ("--cwd . -p export the data", "export the data"),
        ("--yolo -- undo that", "undo that"),
        ("-p -- -x", "-x"),
    ];
    let omp = scenario([]);
    for (line, message) in lines {
        omp.model.then([says("Done.")]);
        omp.run(line.split(' ')).ok();
        assert_eq!(omp.last_request().user_messages(), [message]);
    }
    omp.run(["--cwd=.", "sessions"]).ok();
    omp.run(["--cwd", ".", "sessions"]).ok();
    assert_eq!(omp.requests().len(), lines.len());
}

#[test]
fn a_subcommand_never_ignores_a_flag_before_it() {
    let omp = scenario([]).with_file("cells", "open('ran', 'w')");
    let run = omp.run(["--approval-mode", "always-ask", "eval", "cells"]).exits(2);
    assert!(run.stderr.contains("`eval` is a subcommand") && !omp.path("ran").exists(), "{run}");
}

#[test]
fn continue_passes_over_cells_that_were_run_by_hand() {
    let omp = scenario([says("One."), says("Two.")]);
    omp.prompt("first");
    omp.run_with_input(["eval"], "print(1)").ok();
    omp.prompt_again("second");
    assert_eq!(omp.last_request().user_messages(), ["first", "second"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_whose_name_is_not_utf_8_keeps_its_sessions() {
    use std::os::unix::ffi::OsStrExt;

    let omp = scenario([says("One."), says("Two.")]);
    let folder = omp.path(std::ffi::OsStr::from_bytes(b"caf\xE9"));
    std::fs::create_dir(&folder).unwrap();
    let run = |line: &str| omp.start(omp.command(line.split(' ')).current_dir(&folder)).wait().ok();
    run("-p first");
    run("-c -p second");
    assert_eq!(omp.last_request().user_messages(), ["first", "second"]);
    assert!(run("sessions").stdout.contains("first"));
}

#[test]
fn a_deleted_working_folder_is_named_as_the_cause() {
    let run = in_shell(&scenario([]), "mkdir gone; cd gone; rmdir ../gone; exec $0 -p go").exits(2);
    assert!(run.stderr.contains("the current folder is gone"), "{run}");
}

#[test]
fn a_turn_that_is_cut_short_by_its_reader_is_no_success() {
    let omp = scenario([says("Wait.").waits(&Gate::new())]);
    let line = "mkfifo out; exec 3<>out 4>out 3<&-; exec $0 --mode json go >&4";
    assert!(in_shell(&omp, line).exits(130).stderr.contains("stdout was closed"));
}

#[test]
fn a_lone_word_that_was_meant_for_omp_does_not_set_the_model_to_work() {
    let omp = scenario([says("One."), says("Two."), says("Three.")]);
    assert!(omp.run(["help"]).ok().stdout.contains("Usage: omp"));
    assert!(omp.run(["help", "mcp", "add"]).ok().stdout.contains("Usage: omp mcp add"));
    for (word, meant) in [("sesions", "sessions"), ("model", "models"), ("resume", "--resume")] {
        assert!(omp.run([word]).exits(2).stderr.contains(&format!("did you mean `omp {meant}`")));
    }
    assert!(omp.requests().is_empty());
    for line in ["help me", "-- version", "-c continue"] {
        omp.run(line.split(' ')).ok();
    }
    assert_eq!(omp.last_request().user_messages(), ["version", "continue"]);
}

#[test]
fn a_terminal_that_cannot_move_its_cursor_is_sent_no_escape_sequences() {
    let omp = scenario([says("Hello.")]);
    omp.prompt("hello");
    for (line, status, text) in [("", 1, "omp -p"), ("replay", 0, "Hello.")] {
        let mut env = omp.program("env");
        env.args(["TERM=dumb", OMP]).args(line.split_whitespace());
        let mut terminal = omp_test_support::Terminal::start(env, 80, 24);
        assert_eq!(terminal.wait(), status);
        assert!(terminal.output().contains(text) && !terminal.output().contains('\x1b'));
    }
}
