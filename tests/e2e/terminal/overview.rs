//! `omp overview` and `/overview`.

use omp_test_support::{
    Gate, Scenario, Terminal, calls, is_alive, json, kill_all, says, wait_until, wait_until_gone,
};

use super::{IDLE, answered};
use crate::helpers::calls::{assert_says, bash};
use crate::scenario;
use crate::sessions::background::{in_background, job_pid, starts_a_job, status};
use crate::subagents::with_subagents as with_scripts;

/// In the overview's last row.
const KEYS: &str = "t new task";
const DOWN: &str = "\x1b[B";

fn open(omp: &Scenario) -> Terminal {
    let terminal = Terminal::start(omp.command(["overview"]), 120, 24);
    terminal.until(KEYS);
    terminal
}

fn listed(omp: &Scenario) -> Vec<String> {
    let sessions = omp.run(["overview", "--json"]).ok().json();
    let status = |session: &omp_test_support::Value| session["status"].as_str().unwrap().to_owned();
    sessions.as_array().unwrap().iter().map(status).collect()
}

#[test]
fn it_lists_all_projects_with_those_that_wait_first_and_answers_them() {
    let prices = json!({"cost": {"input": 1, "output": 0, "cacheRead": 0, "cacheWrite": 0}});
    let writes = calls("write", json!({"path": "notes", "content": "1\n2\n"})).tokens(20_000, 0);
    let omp = with_scripts(
        scenario([]).with_models(prices).with_file("other/file", ""),
        [
            ("asker", vec![bash("touch made"), bash("touch unwanted"), says("It is made.")]),
            ("worker", vec![writes, says("Half").stalls()]),
        ],
    );
    in_background(&omp, &["--approval-mode", "write", "asker"]);
    wait_until("the question", || status(&omp) == "waiting");
    in_background(&omp, &["--cwd", "other", "worker"]);

    let mut terminal = open(&omp);
    let screen = terminal.until("1 file +2 -0").until("y once").screen();
    let row = |title| screen.lines().enumerate().find(|(_, row)| row.contains(title)).unwrap();
    let ((first, asker), (second, worker)) = (row("asker"), row("worker"));
    assert!(first < second && asker.contains("bash touch made"), "{screen}");
    assert!(worker.contains("other") && worker.contains("$0.02"), "{screen}");
    assert_says(&omp.run(["overview"]).ok().stdout, "asker    bash touch made");

    terminal.send("y").until("touch unwanted").until("y once").send("n").until("Refuse.");
    terminal.enter("not that one").until("done: It is made.");
    assert!(omp.path("made").exists() && !omp.path("unwanted").exists());
    assert_says(&omp.last_request().tool_results()[1], "not that one");
    terminal.send("q");
    assert!(terminal.wait() == 0 && terminal.is_restored());
}

#[test]
fn the_models_questions_are_answered_by_a_digit_or_in_words() {
    let questions =
        json!([{"question": "Which colour?", "options": ["red", "green"]}, {"question": "Why?"}]);
    let omp = scenario([calls("ask", json!({"questions": questions})), says("Noted.")]);
    in_background(&omp, &["go"]);
    let terminal = open(&omp);
    terminal.until("2 green").until("1-9 choose").send("2").until("Why?").until("type an answer");
    terminal.send("r").until("Your answer").enter("it is calm").until("done: Noted.");
    let result = &omp.last_request().tool_results()[0];
    assert!(result.contains("green") && result.contains("it is calm"), "{result}");
}

#[test]
fn a_question_cannot_be_approved_before_its_end_has_been_seen() {
    let omp = scenario([bash(&format!("{}touch made", "true\n".repeat(40))), says("Made.")]);
    in_background(&omp, &["--approval-mode", "write", "go"]);
    let terminal = open(&omp);
    terminal.until("space read on").send("y").send("    ").until("y once");
    assert_eq!(status(&omp), "waiting");
    terminal.send("y").until("done: Made.");
}

#[test]
fn it_starts_a_task_in_a_worktree_and_sends_it_a_message() {
    let omp = scenario([bash("echo new > made"), says("First."), says("Second.")])
        .with_file("file", "")
        .in_repository();
    let terminal = open(&omp);
    terminal.until("No session is live").send("t").until("A new task");
    terminal.send("make it\t\t ").until("[x]").enter("").until("done: First.").until("omp merge");
    assert!(!omp.path("made").exists());
    terminal.send("m").until("A message for").enter("more").until("done: Second.");
    assert_eq!(omp.last_request().user_messages().last().unwrap(), "more");
    omp.run(["merge", "--yes"]).ok();
    assert_eq!(omp.read("made"), "new\n");
}

#[test]
fn a_task_that_cannot_start_says_why_and_keeps_its_text() {
    let omp = scenario([]);
    let terminal = open(&omp);
    terminal.send("t").until("A new task").enter("a long thought\t/nowhere");
    terminal.until_screen("the error above the form", |screen| {
        screen.matches("nowhere").count() == 2 && screen.contains("a long thought")
    });
    assert!(listed(&omp).is_empty());
}

#[test]
fn it_stops_a_session_after_asking() {
    let omp = scenario([starts_a_job(), says("Half").stalls()]);
    in_background(&omp, &["go"]);
    let (job, owners) = (job_pid(&omp), omp.owners());
    let terminal = open(&omp);
    terminal.send("s").until("Stop the turn").send("n").until(KEYS);
    assert!(is_alive(job));
    terminal.send("s").until("Stop the turn").send("y").until("1 finished").until("stopped");
    wait_until_gone(&[job, owners[0]]);
}

#[test]
fn an_end_that_nobody_saw_stays_listed_until_it_is_seen_or_dismissed() {
    let omp = with_scripts(
        scenario([]),
        [("quick", vec![says("Quick one.")]), ("doomed", vec![says("Half").stalls()])],
    );
    let quick = in_background(&omp, &["quick"]);
    wait_until("its owner to exit", || omp.owners().is_empty());
    in_background(&omp, &["doomed"]);
    let terminal = open(&omp);
    terminal.until("done: Quick one.").until("1 working");
    kill_all(&omp.owners());
    terminal.until("died in mid-turn").send("x").until_gone("doomed");
    wait_until("the dismissal", || listed(&omp) == ["closed"]);
    omp.run(["wait", &quick]).ok();
    assert!(listed(&omp).is_empty());
}

#[test]
fn the_user_opens_another_session_and_comes_back_and_no_turn_is_stopped() {
    let gate = Gate::new();
    let omp = with_scripts(
        scenario([]).with_file("other/file", ""),
        [
            ("theirs", vec![says("Their half").waits(&gate).says(" ends.")]),
            ("mine", vec![says("My half").waits(&gate).says(" ends.")]),
        ],
    );
    let theirs = in_background(&omp, &["--cwd", "other", "theirs"]);
    let mut terminal = omp.terminal(["mine"]);
    terminal.until("My half").enter("/overview").until("2 working").until("(this one)");
    terminal.enter(DOWN).until("`/overview` goes back").until("Their half");
    terminal.enter("/overview").until(KEYS).until("2 working").send("q").until_gone(KEYS);
    gate.open();
    answered(&terminal, "My half ends.");
    assert_eq!(omp.run(["wait", &theirs]).ok().stdout, "Their half ends.\n");
    terminal.until(IDLE).send("\x04");
    assert!(terminal.wait() == 0 && terminal.is_restored());
}

#[test]
fn a_tiny_window_breaks_nothing() {
    let omp = scenario([bash("touch made")]);
    in_background(&omp, &["--approval-mode", "write", "go"]);
    let terminal = open(&omp);
    terminal.until("y once");
    for (columns, rows) in [(30, 6), (8, 3), (2, 2)] {
        let drawn = terminal.output().len();
        terminal.resize(columns, rows);
        wait_until("a new frame", || terminal.output().len() > drawn);
    }
    terminal.resize(80, 24);
    terminal.until("touch made").until(KEYS);
}
