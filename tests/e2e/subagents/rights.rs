//! A subagent never has more rights than its parent.

use omp_test_support::{Gate, Reply, Value, calls, json, says};

use super::{last_request_of, tasks, with_subagents};
use crate::helpers::calls::assert_says;
use crate::mcp::server;
use crate::protocols::rpc::{RPC, ask};
use crate::scenario;

fn writes(path: &str) -> Reply {
    calls("write", json!({"path": path, "content": "x"}))
}

#[test]
fn plan_mode_holds_for_subagents_at_any_depth() {
    let omp = with_subagents(
        scenario([tasks(["outer"]), says("Done.")]),
        [
            ("outer", vec![tasks(["inner"]), says("No.")]),
            ("inner", vec![writes("a.txt"), says("No.")]),
        ],
    );
    omp.run(["--plan-mode", "--yolo", "-p", "go"]).ok();
    assert!(!omp.path("a.txt").exists());
    assert_says(&last_request_of(&omp, "inner").tool_results()[0], "Plan mode is on");
}

#[test]
fn plan_mode_reaches_a_subagent_that_is_at_work_already() {
    let gate = Gate::new();
    let late = says("Now.").waits(&gate).calls("write", json!({"path": "a.txt", "content": "x"}));
    let omp = with_subagents(
        scenario([tasks(["child"]), says("Done.")]),
        [("child", vec![late, says("No.")])],
    );
    let mut running = omp.converse(RPC);
    ask(&mut running, json!({"type": "prompt", "text": "go"}));
    gate.wait_until_reached();
    ask(&mut running, json!({"type": "set_plan_mode", "mode": "on"}));
    gate.open();
    running.wait().ok();
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn a_subagent_has_only_tools_that_its_parent_has() {
    let omp = with_subagents(
        scenario([tasks(["child"]), says("Done.")]),
        [("child", vec![writes("a.txt"), says("No.")])],
    );
    omp.run(["--tools", "read,task", "-p", "go"]).ok();
    assert_eq!(last_request_of(&omp, "child").tool_names(), ["read", "task"]);
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn with_nobody_to_ask_a_subagents_call_is_refused_at_once_and_counted() {
    let omp = with_subagents(
        scenario([tasks(["outer"]), says("Done.")]).with_config("tools.approval: {write: prompt}"),
        [
            ("outer", vec![tasks(["inner"]), says("No.")]),
            ("inner", vec![writes("a.txt"), says("No.")]),
        ],
    );
    assert_says(&omp.run(["-p", "go"]).exits(3).stderr, "`write` needed an approval");
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn questions_go_to_the_parents_frontend_and_one_rule_answers_for_all() {
    let child = |name: &'static str| (name, vec![writes(name), says("Written.")]);
    let omp = with_subagents(
        scenario([tasks(["a", "b"]), says("Done.")]).with_config("tools.approval: {task: allow}"),
        [child("a"), child("b")],
    );
    let mut running = omp.converse(["--mode", "rpc", "--approval-mode", "always-ask"]);
    ask(&mut running, json!({"type": "prompt", "text": "go"}));
    let asked = running.until("approval_requested");
    assert_eq!(asked["question"]["details"][0]["label"], "Subagent");
    let answer = |answer: Value| json!({"type": "answer", "call": asked["call"], "answer": answer});
    assert_eq!(ask(&mut running, answer(json!({"choice": "reply", "text": "no"})))["ok"], false);
    assert!(!omp.path("a").exists() && !omp.path("b").exists());
    ask(&mut running, answer(json!({"choice": "session"})));
    running.until("turn_ended");
    assert!(omp.path("a").exists() && omp.path("b").exists());
    assert_eq!(omp.events_of("approval_requested").len(), 1);
    assert_eq!(omp.events_of("call_started").len(), 1, "the parent ran a subagent's call");
}

#[test]
fn a_refusal_reaches_the_subagent_through_every_parent() {
    let omp = with_subagents(
        scenario([tasks(["outer"]), says("Done.")]).with_config("tools.approval: {write: prompt}"),
        [
            ("outer", vec![tasks(["inner"]), says("No.")]),
            ("inner", vec![writes("a.txt"), says("No.")]),
        ],
    );
    let mut running = omp.converse(RPC);
    ask(&mut running, json!({"type": "prompt", "text": "go"}));
    let call = running.until("approval_requested")["call"].take();
    ask(
        &mut running,
        json!({"type": "answer", "call": call, "answer": {"choice": "refuse", "reason": "too soon"}}),
    );
    running.until("turn_ended");
    assert_says(&last_request_of(&omp, "inner").tool_results()[0], "They said: too soon");
}

#[test]
fn a_subagent_shares_its_parents_servers_within_its_agents_list_and_plan_mode() {
    let task = || calls("task", json!({"tasks": [{"assignment": "child", "agent": "careful"}]}));
    let direct = || calls("mcp__web_echo", json!({"text": "hi"}));
    let withheld = || calls("mcp", json!({"action": "call", "tool": "mcp__my_db_echo"}));
    let omp = with_subagents(
        scenario([task(), says("Done."), task(), says("Done.")])
            .with_file(".omp/agents/careful.md", "---\ndisallowedTools: mcp__My-DB\n---\nWork."),
        [("child", vec![direct(), withheld(), says("One."), direct(), says("Two.")])],
    );
    let servers = json!({"web": server("web"), "My-DB": server("db")});
    omp.write_home(".omp/mcp.json", json!({"mcpServers": servers}).to_string());
    omp.prompt("go");
    let results = last_request_of(&omp, "child").tool_results();
    assert_eq!(results[0], r#"echo {"text": "hi"}"#);
    assert_says(&results[1], "There is no tool `mcp__my_db_echo`");
    assert_eq!(omp.read("web.log").matches("\"pid\"").count(), 1);

    omp.run(["--plan-mode", "--yolo", "-p", "go"]).ok();
    assert_says(&last_request_of(&omp, "child").tool_results()[0], "Plan mode is on");
}
