//! Subagents, plan mode, the todo list, questions and jobs.

use omp_test_support::{Gate, calls, json, says};

use super::{FOCUSED, answered};
use crate::scenario;
use crate::subagents::{tasks, with_subagents};

#[test]
fn subagents_show_what_they_do_ask_through_the_parent_and_stop_with_esc() {
    let omp = with_subagents(
        scenario([tasks(["slow", "writer"])]).with_config("tools.approval: {write: prompt}"),
        [
            ("slow", vec![calls("bash", json!({"command": "sleep 600"}))]),
            (
                "writer",
                vec![calls("write", json!({"path": "a.txt", "content": "x\n"})), says("Written.")],
            ),
        ],
    );
    let terminal = omp.terminal(["go"]);
    terminal.until("task slow  1 call, bash sleep 600").until("Subagent: 2. writer (task)");
    terminal.until(FOCUSED).send("y").until("✓ task writer  1 call");
    assert_eq!(omp.read("a.txt"), "x\n");
    answered(terminal.escape(), "Interrupted");
    assert!(terminal.screen().contains("task slow  1 call\n"), "{}", terminal.screen());
}

#[test]
fn a_plan_is_carried_out_once_it_is_accepted() {
    let write = || calls("write", json!({"path": "a.txt", "content": "x\n"}));
    let omp = scenario([write(), says("First, write a.txt."), write(), says("Carried out.")]);
    let terminal = omp.terminal([]);
    terminal.until("? keys").enter("/plan add a file").until("Carry out this plan?");
    terminal.escape().until("plan mode · /plan accept");
    let screen = terminal.screen();
    assert!(screen.contains("refused") && !omp.path("a.txt").exists());
    assert!(
        screen.contains("the model can only read") && !screen.contains("Do not try"),
        "{screen}"
    );
    answered(terminal.enter("/plan accept"), "Carried out.");
    terminal.until("The plan is accepted");
    assert!(
        omp.path("a.txt").exists() && !terminal.screen().lines().last().unwrap().contains("plan")
    );
}

#[test]
fn the_todo_list_stands_above_the_draft_until_it_is_done() {
    let list = |status| json!({"items": [{"text": "find it", "status": "done"}, {"text": "fix it", "status": status}]});
    let gate = Gate::new();
    let omp = scenario([
        calls("todo", list("in_progress")),
        says("On it.").waits(&gate).calls("todo", list("done")),
        says("Fixed."),
    ]);
    let terminal = omp.terminal(["go"]);
    terminal.until("[x] find it\n[>] fix it\n──");
    gate.open();
    answered(&terminal, "todo  2 of 2 done\n  [x] find it\n  [x] fix it");
    assert!(!terminal.everything().contains("[>]"));
}

#[test]
fn a_question_is_answered_by_a_digit_or_in_words() {
    let questions =
        json!([{"question": "Which colour?", "options": ["red", "green"]}, {"question": "Why?"}]);
    let omp = scenario([calls("ask", json!({"questions": questions})), says("Noted.")]);
    let terminal = omp.terminal(["go"]);
    terminal
        .until("? Which colour?\n  1 red\n  2 green\n  t type an answer")
        .until(FOCUSED)
        .send("2");
    terminal.until("? Why?").until(FOCUSED).send("t").until("Your answer").enter("it is calm");
    answered(&terminal, "Noted.");
    assert_eq!(
        omp.last_request().tool_results(),
        ["Q: Which colour?\nA: green\nQ: Why?\nA: it is calm\n"]
    );
}

#[test]
fn ctrl_b_sends_a_command_to_the_background_and_then_lists_it() {
    let command = "echo $((40+2)); sleep 600";
    let omp = scenario([calls("bash", json!({"command": command})), says("Meanwhile.")]);
    let terminal = omp.terminal(["go"]);
    answered(terminal.until("  42").send("\x02"), "1 job");
    assert!(
        omp.last_request().tool_results()[0]
            .starts_with("42\n[The user sent this command to the background")
    );
    terminal.send("\x02").until("[show output]").send("\t").until("[stop]").send("\r");
    terminal.until("  stopped").until_gone("1 job");
}

#[test]
fn what_omp_tells_the_model_is_not_shown_as_if_said_to_the_user() {
    let omp = scenario([calls("bash", json!({"command": "touch a"})), says("As you wish.")]);
    let terminal = omp.terminal(["--approval-mode", "write", "go"]);
    terminal.until(FOCUSED).send("n").until("Refuse.").enter("not yet");
    answered(&terminal, "refused\n  You said: not yet\n\nAs you wish.");
    answered(terminal.enter("!echo $((40+2)); sleep 600").until("  42").send("\x02"), "1 job");
    assert!(!terminal.everything().contains("The user"), "{}", terminal.everything());
}
