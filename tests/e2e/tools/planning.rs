//! Plan mode, the todo list, and the model's questions.

use omp_test_support::{Protocol, Reply, calls, evals, json, says};

use crate::helpers::calls::{Calling, assert_says};
use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;

fn writes() -> Reply {
    calls("write", json!({"path": "a.txt", "content": "x"}))
}

#[test]
fn plan_mode_refuses_changes_across_a_resume_until_the_plan_is_accepted() {
    let omp = scenario([says("Hello."), writes(), says("The plan.")])
        .with_config("tools.approval: {bash: allow}");
    omp.prompt("hi");
    omp.run(["--continue", "--plan-mode", "--yolo", "-p", "plan it"]).ok();
    assert_says(omp.requests()[1].user_messages().last().unwrap(), "Plan mode is on");
    let [shell, cell, glob] = omp.results([
        ("bash", json!({"command": "touch a.txt"})),
        ("eval", json!({"input": "*** Cell py\nwrite('a.txt', '')"})),
        ("glob", json!({"pattern": "*"})),
    ]);
    assert!(shell.starts_with("Plan mode is on") && cell == shell && glob != shell);
    assert!(!omp.path("a.txt").exists());

    omp.model.then([writes(), says("Done.")]);
    omp.run(["--continue", "--accept-plan", "-p", "go"]).ok();
    assert_says(omp.last_request().user_messages().last().unwrap(), "accepted the plan");
    assert_eq!(omp.read("a.txt"), "x");
    assert!(omp.requests().windows(2).all(|pair| pair[1].extends(&pair[0])), "the cache was lost");
    assert_says(&omp.run(["--continue", "--accept-plan", "-p", "go"]).exits(1).stderr, "no plan");
}

#[test]
fn plan_mode_reaches_a_cell_that_is_running_already() {
    let cell = "*** Cell py t:2m\nimport os, time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.01)\n\
                tool.write(path='a.txt', content='x')";
    let omp = scenario([evals(cell), says("Done.")]);
    let mut running = omp.converse(RPC);
    ask(&mut running, json!({"type": "prompt", "text": "go"}));
    running.until("call_started");
    ask(&mut running, json!({"type": "set_plan_mode", "mode": "on"}));
    omp.write("go", "");
    running.wait().ok();
    assert_says(&omp.last_request().tool_results()[0], "Plan mode is on");
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn the_plan_role_has_the_session_while_the_mode_lasts() {
    let omp = scenario([says("The plan."), says("Done.")])
        .with_config("modelRoles: {plan: scripted/gemini}");
    omp.run(["--plan-mode", "-p", "plan it"]).ok();
    omp.run(["--continue", "--accept-plan", "-p", "go"]).ok();
    let protocols: Vec<_> = omp.requests().iter().map(|request| request.protocol).collect();
    assert_eq!(protocols, [Protocol::Gemini, Protocol::Chat]);
}

#[test]
fn the_todo_list_and_plan_mode_outlast_a_compaction() {
    let items =
        json!([{"text": "find it", "status": "done"}, {"text": "fix it", "status": "in_progress"}]);
    let omp = scenario([
        calls("todo", json!({"items": items})),
        says("Later."),
        says("Fine."),
        says("Notes."),
        says("Yes."),
    ])
    .with_config("compaction.keepRecentTokens: 1");
    let mut running = omp.converse(["--mode", "rpc", "--plan-mode"]);
    turn(&mut running, "plan it");
    turn(&mut running, "and more");
    ask(&mut running, json!({"type": "compact"}));
    running.wait().ok();
    omp.prompt_again("go on");
    let said = omp.last_request().user_messages().join("\n");
    assert_says(&said, "- [x] find it\n- [ ] fix it (in progress)");
    assert_eq!(said.matches("Plan mode is on").count(), 1);
    assert_says(&omp.run(["export", "last", "--format", "markdown"]).stdout, "  - [x] find it");
}

#[test]
fn a_rewind_takes_the_todo_list_back() {
    let list = |text| calls("todo", json!({"items": [{"text": text, "status": "done"}]}));
    let omp = scenario([list("first"), says("A."), list("second"), says("B.")]);
    let mut running = omp.converse(RPC);
    turn(&mut running, "one");
    let before = turn(&mut running, "two");
    ask(&mut running, json!({"type": "rewind", "before": before}));
    running.wait().ok();
    let state: omp_engine::State =
        serde_json::from_value(omp.run(["replay", "last", "--state"]).json()).unwrap();
    assert_eq!(omp_engine::todo::checklist(state.todos()), "- [x] first");
}

#[test]
fn a_rewind_takes_back_the_acceptance_of_a_plan() {
    let omp = scenario(["Hello.", "The plan.", "Done.", "Yes."].map(says));
    let mut running = omp.converse(RPC);
    turn(&mut running, "hi");
    ask(&mut running, json!({"type": "set_plan_mode", "mode": "on"}));
    let before = turn(&mut running, "plan it");
    ask(&mut running, json!({"type": "set_plan_mode", "mode": "accepted"}));
    turn(&mut running, "go");
    ask(&mut running, json!({"type": "rewind", "before": before}));
    turn(&mut running, "something else");
    running.wait().ok();
    assert_says(omp.last_request().user_messages().last().unwrap(), "has not accepted a plan");
}

#[test]
fn the_model_may_ask_only_where_somebody_can_answer() {
    let questions =
        json!([{"question": "Which colour?", "options": ["red", "green"]}, {"question": "Why?"}]);
    let omp = scenario([says("Hi."), calls("ask", json!({"questions": questions})), says("Done.")]);
    omp.prompt("hi");
    assert!(!omp.last_request().offers("ask"));

    let mut running = omp.converse(RPC);
    ask(&mut running, json!({"type": "prompt", "text": "go"}));
    for (question, text) in [("Which colour?", "2"), ("Why?", "it is calm")] {
        let call =
            running.until_event(|line| line["question"]["reason"] == question)["call"].take();
        let answer = |answer| json!({"type": "answer", "call": call, "answer": answer});
        assert_eq!(ask(&mut running, answer(json!({"choice": "once"})))["ok"], false);
        ask(&mut running, answer(json!({"choice": "reply", "text": text})));
    }
    running.wait().ok();
    assert_eq!(
        omp.last_request().tool_results(),
        ["Q: Which colour?\nA: green\nQ: Why?\nA: it is calm\n"]
    );
}
