//! Subagents that go on as a job.

use omp_test_support::{Gate, Reply, Running, Scenario, Value, calls, json, says};

use super::{children, state, tasks, with_subagents};
use crate::helpers::calls::{assert_says, bash};
use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;
use crate::terminal::answered;

fn in_background<const N: usize>(assignments: [&str; N]) -> Reply {
    let tasks = assignments.map(|text| json!({"assignment": text}));
    calls("task", json!({"tasks": tasks.to_vec(), "background": true}))
}

fn until_woken(running: &Running) {
    let told = running.until("news_told")["seq"].as_u64();
    running.until_event(|line| line["type"] == "turn_ended" && line["seq"].as_u64() > told);
}

fn last_message(omp: &Scenario) -> String {
    omp.last_request().user_messages().pop().unwrap()
}

#[test]
fn between_turns_a_subagent_asks_is_paid_for_reports_and_can_be_undone() {
    let gate = Gate::new();
    let write = says("Now.").waits(&gate).calls("write", json!({"path": "a.txt", "content": "x"}));
    let long_report = format!("It began. {}It is written.", "And so on. ".repeat(1000));
    let omp = with_subagents(
        scenario([in_background(["writer"]), says("Meanwhile."), says("Noted.")])
            .with_config("tools.approval: {write: prompt}"),
        [(
            "writer",
            vec![
                write,
                bash("echo y > b.txt"),
                says(&long_report).in_deltas_of(1 << 16).tokens(70_000, 0),
            ],
        )],
    );
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    let refused = ask(&mut running, json!({"type": "preview_undo"}));
    assert_says(&refused.to_string(), "still working in the background");
    omp.write("mine.txt", "mine");
    gate.open();
    let call = running.until("approval_requested")["call"].take();
    ask(&mut running, json!({"type": "answer", "call": call, "answer": {"choice": "once"}}));
    until_woken(&running);
    running.wait().ok();

    assert_says(&last_message(&omp), "has ended: 1 of 1 done.\n## 1. writer (task): done");
    assert_says(&last_message(&omp), &long_report);
    assert!(state(&omp, "last")["spent"]["tokens"]["input"].as_u64().unwrap() >= 70_000);
    assert_eq!([omp.read("a.txt"), omp.read("b.txt")], ["x", "y\n"]);
    omp.run(["undo", "--yes"]).ok();
    assert!(!omp.path("a.txt").exists() && !omp.path("b.txt").exists());
    assert_eq!(omp.read("mine.txt"), "mine");
}

#[test]
fn an_open_question_of_a_job_holds_up_no_turn() {
    let omp = with_subagents(
        scenario([in_background(["writer"]), says("Meanwhile."), says("Something else.")])
            .with_config("tools.approval: {write: prompt}"),
        [("writer", vec![calls("write", json!({"path": "a.txt", "content": "x"}))])],
    );
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    running.until("approval_requested");
    turn(&mut running, "and now?");
    omp.model.then([says("It was stopped.")]);
    ask(&mut running, json!({"type": "cancel"}));
    assert_eq!(running.until("job_ended")["end"]["status"], "0 of 1 done");
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn the_job_tool_lists_waits_for_and_stops_subagents() {
    let omp = with_subagents(
        scenario([in_background(["quick"]), in_background(["slow"]), says("Meanwhile.")]),
        [("quick", vec![says("Found it.")]), ("slow", vec![says("Half of").stalls()])],
    );
    omp.model.then([says("Noted.")]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    let mut job = |action: &str, title: &str| {
        let id = running.until_event(|line| line["command"] == title)["seq"].take();
        let arguments = json!({"action": action, "id": id});
        let issued = running.events().iter().filter_map(|line| line["seq"].as_u64()).max();
        ask(
            &mut running,
            json!({"type": "run", "name": "job", "arguments": arguments, "shared": false}),
        );
        let is_own = |line: &Value| line["type"] == "call_issued" && line["seq"].as_u64() > issued;
        let call = running.until_event(is_own)["seq"].take();
        running.until_event(|line| line["type"] == "call_finished" && line["call"] == call);
        let events = running.events();
        let texts = events.iter().filter(|line| line["call"] == call);
        texts.filter_map(|line| line["text"].as_str()).collect::<String>()
    };
    assert_says(&job("wait", "task: quick"), "Found it.");
    assert_says(&job("list", "task: slow"), "`task: slow`, running");
    assert_says(&job("stop", "task: slow"), "## 1. slow (task): stopped before it was done");
}

#[test]
fn after_a_kill_the_job_is_lost_and_the_reports_that_had_come_are_kept() {
    let omp = with_subagents(
        scenario([in_background(["quick", "slow"]), says("Meanwhile.")]),
        [("quick", vec![says("Found it.")]), ("slow", vec![says("Half of").stalls()])],
    );
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    let id = running.until("job_started")["seq"].take();
    running.until_event(|line| line["activities"][0]["number"] == 2);
    running.kill();

    omp.model.then([calls("job", json!({"action": "read", "id": id})), says("Picked up.")]);
    omp.prompt_again("go on");
    assert_says(&last_message(&omp), "gone, as omp exited");
    assert_says(omp.last_request().tool_results().last().unwrap(), "Found it.");
    let subagents = state(&omp, "last")["subagents"].take();
    assert_eq!([&subagents[0]["end"][0], &subagents[1]["end"][0]], ["succeeded", "unknown"]);
    assert_eq!(children(&omp).len(), 2);
}

#[test]
fn the_user_sends_a_subagent_to_the_background_and_opens_it_while_it_runs_and_afterwards() {
    let gate = Gate::new();
    let omp = with_subagents(
        scenario([tasks(["child"]), says("Meanwhile."), says("Noted.")]),
        [("child", vec![says("Half of").waits(&gate).says(" the story.")])],
    );
    let terminal = omp.terminal(["go"]);
    gate.wait_until_reached();
    terminal.until("task child  thinking").send("\x02").until("Meanwhile.").until("1 job");
    terminal.enter("/agents").until("working").send("\r").until(" subagent").until("Half of");
    gate.open();
    terminal.until("Half of the story.").send("\r").until("only shown here");
    answered(terminal.send("q"), "Noted.");
    terminal.enter("/agents").until("Subagents").send("\r").until("pgup pgdn scroll");
    answered(terminal.until("Half of the story.").send("q"), "Noted.");
}

#[test]
fn a_subagents_own_subagent_can_be_opened() {
    let omp = with_subagents(
        scenario([tasks(["child"]), says("All done.")]),
        [
            ("child", vec![tasks(["grandchild"]), says("Passed on.")]),
            ("grandchild", vec![says("From the depths.")]),
        ],
    );
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "All done.");
    terminal.enter("/agents").until("Subagents").until("grandchild").enter("\x1b[B");
    let screen = terminal.until("pgup pgdn scroll").until("From the depths.").screen();
    assert!(!screen.contains("Passed on."), "{screen}");
}

#[test]
fn a_check_in_the_background_is_in_the_receipt_of_the_turn_under_way() {
    let (started, checked) = (Gate::new(), Gate::new());
    let omp = with_subagents(
        scenario([in_background(["checker"]), says("All pass.").waits(&checked), says("Noted.")])
            .with_file("test.sh", "exit 1\n"),
        [("checker", vec![bash("sh test.sh").waits(&started), says("It fails.")])],
    );
    let running = omp.start(&mut omp.command(["--mode", "json", "go"]));
    running.until("call_finished");
    started.open();
    running.until("check_ran");
    checked.open();
    running.wait().ok();
    assert_says(&omp.run(["replay", "last", "--plain"]).ok().stdout, "sh test.sh: failed");
}
