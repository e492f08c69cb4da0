//! What sends the model back to work when it stops.

use omp_test_support::{Reply, calls, json, says, wait_until};

use crate::helpers::calls::{assert_says, bash};
use crate::scenario;

const CHECK: &str = "cat fixed";

#[test]
fn the_model_gets_the_checks_failure_until_it_passes() {
    let omp = scenario([says("Done."), bash("touch fixed"), says("Now done."), says("Hello.")]);
    let result = omp.run(["--until", CHECK, "--mode", "json", "go"]).ok().result();
    assert_says(&omp.requests()[1].user_messages()[1], "fixed: No such file");
    assert_eq!(result["answer"], "Now done.");
    let passed = json!([{"check": {"command": CHECK, "verdict": "passed"}, "is_stale": false}]);
    assert_eq!(result["receipt"]["checks"], passed);

    std::fs::remove_file(omp.path("fixed")).unwrap();
    assert_eq!(omp.prompt_again("hello"), "Hello.\n");
    omp.run(["replay", "--verify"]).ok();
}

#[test]
fn a_check_that_keeps_failing_fails_the_run_and_holds_until_it_is_taken_back() {
    let omp = scenario([]).with_config("limits.maxUntilRuns: 3");
    omp.model.respond_with(|_| Some(says("Done.")));
    let run = omp.run(["--until", "echo >> runs; false", "-p", "go"]).exits(1);
    assert_says(&run.stderr, "still fails after 3 runs: [exit 1]");
    assert_says(&omp.run(["--until", " ", "-p", "go"]).exits(2).stderr, "is empty");
    assert_eq!((run.stdout.as_str(), omp.read("runs").len(), omp.requests().len()), ("", 3, 3));

    omp.run(["-c", "-p", "again"]).exits(1);
    omp.run(["-c", "--until", "", "-p", "leave it"]).ok();
    assert_eq!(omp.read("runs").len(), 6);
}

#[test]
fn the_check_outlasts_a_crash_and_stops_with_the_turn() {
    let omp = scenario([says("One."), says("Two."), says("Three.")]).with_file("slow", "");
    let check = "echo >> runs; while [ -e slow ]; do sleep 0.05; done";
    let runs = || std::fs::read(omp.path("runs")).map_or(0, |bytes| bytes.len());
    let running = omp.spawn(["--until", check, "-p", "go"]);
    wait_until("the first run", || runs() == 1);
    running.kill();

    let running = omp.spawn(["-c", "--mode", "json", "go on"]);
    wait_until("the second run", || runs() == 2);
    let result = running.interrupt().exits(130).result();
    assert_eq!(result["receipt"]["checks"][0]["check"]["verdict"], "stopped");

    std::fs::remove_file(omp.path("slow")).unwrap();
    assert_eq!((omp.prompt_again("go on").as_str(), runs()), ("Three.\n", 3));
}

#[test]
fn the_check_needs_no_approval_and_decides_the_exit_status() {
    let omp = scenario([bash("touch made"), says("Done."), says("A plan.")]);
    let run = omp.run(["--approval-mode", "always-ask", "--until", "touch ran", "-p", "go"]).ok();
    assert!(omp.path("ran").exists() && !omp.path("made").exists());
    assert_says(&run.stderr, "`bash` went without an approval");

    let run = omp.run(["--plan-mode", "--until", "touch made", "-p", "go"]).exits(1);
    assert_says(&run.stderr, "was not run, as plan mode is on");
    assert!(!omp.path("made").exists());
}

#[test]
fn a_check_is_not_taken_from_an_import_and_holds_no_secret() {
    let omp = scenario([says("Done."), says("Hello.")]).with_config("limits.maxUntilRuns: 1");
    omp.run(["--until", "echo >> runs; false", "-p", "go"]).exits(1);
    omp.run(["export", "-o", "session.jsonl"]).ok();
    omp.run(["sessions", "rm", "last", "--yes"]).ok();
    let id = omp.run(["import", "session.jsonl"]).ok().stdout;
    omp.run(["--resume", id.trim(), "-p", "hello"]).ok();
    assert_eq!(omp.read("runs").len(), 1);

    let check = format!("KEY={} true", omp_test_support::KEY);
    assert_says(&omp.run(["--until", &check, "-p", "go"]).exits(2).stderr, "holds a secret");
}

#[test]
fn the_terminal_sets_a_check_and_shows_its_runs() {
    let omp = scenario([says("Done."), bash("touch fixed"), says("Now done.")]);
    let terminal = omp.terminal(["--yolo"]);
    terminal.until("? keys").send("/until cat fixed").until("/until cat fixed").send("\r");
    terminal.until("the next turn goes on").send("go").until("> go").send("\r");
    terminal.until("the model was sent back to work").until("Now done.").until("passed");
}

fn todos(status: &str) -> Reply {
    calls("todo", json!({"items": [{"text": "write the docs", "status": status}]}))
}

#[test]
fn open_todo_items_get_one_reminder_in_the_turn_that_wrote_them() {
    let omp =
        scenario([todos("pending"), says("Done."), says("I need you first."), says("Hello.")]);
    assert_eq!(omp.prompt("go"), "I need you first.\n");
    assert_says(&omp.last_request().user_messages()[1], "- [ ] write the docs");
    assert_eq!(omp.prompt_again("hello"), "Hello.\n");

    omp.model.then([todos("done"), says("All done."), todos("pending"), says("Out of steps.")]);
    assert_eq!(omp.prompt("go"), "All done.\n");
    assert_eq!(omp.run(["--max-steps", "2", "-p", "go"]).ok().stdout, "Out of steps.\n");
}
