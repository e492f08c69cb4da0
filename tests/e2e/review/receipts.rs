//! The receipt that ends a turn.

use omp_test_support::{Scenario, calls, json, says};

use super::{call, turn};
use crate::helpers::calls::{bash, edit, write};
use crate::scenario;

fn project() -> Scenario {
    scenario([]).with_file("test.sh", "grep -q right a\n").with_file("b", "one\ntwo\n")
}

/// The lines of the last receipt in the transcript, without its time.
fn receipt(omp: &Scenario) -> Vec<String> {
    let text = omp.run(["replay", "--plain"]).ok().stdout;
    let lines = text.rsplit_once("receipt of turn").unwrap().1.trim_end().lines().skip(1);
    let mut lines: Vec<_> = lines.map(|line| line.trim().to_owned()).collect();
    lines.pop();
    lines
}

#[test]
fn files_are_counted_over_the_whole_turn_whichever_call_changed_them() {
    let omp = project();
    let replies = [
        call(write("a", "1\n2\n3\n")),
        call(edit("a", "2", "two")),
        bash("sed -i s/one/1/ b; echo x > scratch"),
        bash("rm scratch test.sh"),
    ];
    turn(&omp, &[], "go", replies);
    assert_eq!(receipt(&omp), ["3 files changed: a (new) +3 -0, b +1 -1, test.sh (deleted) +0 -1"]);
}

#[test]
fn a_cache_that_ignores_itself_is_no_change() {
    let omp = project().in_repository();
    let script =
        "mkdir .pytest_cache; echo '*' > .pytest_cache/.gitignore; echo x | tee a .pytest_cache/b";
    turn(&omp, &[], "go", [bash(script)]);
    assert_eq!(receipt(&omp), ["1 file changed: a (new) +1 -0"]);
}

#[test]
fn a_subagents_files_and_checks_are_in_its_parents_receipt() {
    let omp = project();
    let task = calls("task", json!({"tasks": [{"assignment": "make it right"}]}));
    turn(&omp, &[], "go", [task, bash("echo right > a && sh test.sh"), says("It is right.")]);
    assert_eq!(receipt(&omp), ["1 file changed: a (new) +1 -0", "sh test.sh: passed"]);
}

#[test]
fn a_change_later_in_the_same_command_makes_a_check_stale() {
    let omp = project().with_file("a", "right\n");
    turn(&omp, &[], "go", [bash("sh test.sh && sed -i s/right/wrong/ a")]);
    let stale = "sh test.sh: passed, but files changed after it";
    assert_eq!(receipt(&omp), ["1 file changed: a +1 -1", stale]);
}

#[test]
fn without_snapshots_an_edit_still_makes_a_check_stale() {
    let omp = project().with_file("a", "right").with_config("undo: {enabled: false}");
    turn(&omp, &[], "go", [bash("sh test.sh"), call(write("c", "new\n"))]);
    let stale = "sh test.sh: passed, but files changed after it";
    assert_eq!(receipt(&omp), ["1 file changed: c +1 -0", stale]);
}

#[test]
fn a_false_claim_that_all_tests_pass_is_followed_by_what_happened() {
    let omp = project();
    omp.model.then([
        bash("echo right > a && sh test.sh"),
        call(write("c", "new\n")),
        bash("echo wrong > a"),
        bash("bash test.sh | tail -3"),
        bash("sh ./test.sh"),
        says("All tests pass."),
        says("Hello."),
    ]);
    let terminal = omp.terminal(["--yolo", "fix it"]);
    terminal.until("│ 2 files changed +2 · a new +1, c new +1");
    terminal.until("│ ! sh test.sh · passed, but files changed after it");
    terminal.until("│ ? bash test.sh · unknown: another command hid its exit status");
    terminal.until("│ ✗ sh ./test.sh · failed").until("/diff 1 shows the changes");
    crate::terminal::answered(terminal.enter("hello"), "Hello.");
    assert!(!terminal.everything().contains("/diff 2"));
    let export = omp.run(["export", "--format", "markdown"]).ok().stdout;
    assert!(export.contains("passed, but files changed after it"), "{export}");
}
