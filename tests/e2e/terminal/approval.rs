use omp_test_support::{Gate, Scenario, Terminal, calls, json, says};

use super::{FOCUSED, answered, until_draft};
use crate::scenario;

fn asking(omp: &Scenario) -> Terminal {
    omp.terminal(["--approval-mode", "always-ask", "go"])
}

#[test]
fn keys_meant_for_the_draft_approve_nothing() {
    let gate = Gate::new();
    let omp = scenario([
        says("Wait.").waits(&gate).calls("bash", json!({"command": "touch ran"})),
        says("Done."),
    ]);
    let terminal = asking(&omp);
    terminal.until("Wait.").send("also tr");
    gate.open();
    until_draft(terminal.until("y once").send("y a py "), "also try a py");
    // Even after a pause, a word is not an answer, and Enter sends the draft.
    terminal.until("(draft kept)").send("yes\r").until("next step   also try a py yes");
    terminal.until(FOCUSED).send("\r x").until(">  x").until("(draft kept)");
    assert!(omp.events_of("approval_answered").is_empty() && !omp.path("ran").exists());

    terminal.send("y").until("Done.");
    until_draft(&terminal, " x");
    assert!(omp.path("ran").exists());
}

#[test]
fn a_refusal_tells_the_model_why() {
    let omp =
        scenario([calls("write", json!({"path": "a.txt", "content": "x\n"})), says("Understood.")]);
    let terminal = asking(&omp);
    insta::assert_snapshot!(terminal.until(FOCUSED).screen(), @r#"
    > go

    ? write a.txt  +1
      1 + x
      ! always-ask mode asks before each change
      a and p allow: write "files in the workspace"
      y once   a this session   p this project   n refuse, say why   esc stop

    ────────────────────────────────────────────────────────────────────────────────
    >
    waiting for your answer · other keys go to the draft
    "#);
    answered(terminal.send("n").until("Refuse.").enter("put it in docs"), "Understood.");
    assert!(
        omp.last_request().tool_results()[0].contains("put it in docs")
            && !omp.path("a.txt").exists()
    );
}

#[test]
fn all_of_a_long_command_can_be_read_by_scrolling() {
    let command: Vec<_> = (1..=60).map(|number| format!("echo step-{number}.")).collect();
    let omp = scenario([calls("bash", json!({"command": command.join("\n")}))]);
    let terminal = asking(&omp);
    terminal.until(FOCUSED).until("step-2.");
    let mut read = terminal.screen();
    while !read.contains("step-60.") {
        let before = terminal.screen();
        read += &terminal.send("\x1b[6~").until_screen("the next page", |screen| screen != before);
    }
    assert!(command.iter().all(|line| read.contains(line)));
    assert!(terminal.everything().matches("step-30.").count() <= 1);
}

#[test]
fn an_answer_for_the_session_is_not_asked_for_again() {
    let write = |path: &str| calls("write", json!({"path": path, "content": "x"}));
    let omp = scenario([write("a.txt"), write("b.txt"), says("Both written.")]);
    let terminal = asking(&omp);
    answered(terminal.until(FOCUSED).send("a\r"), "Both written.");
    assert_eq!(omp.events_of("approval_requested").len(), 1);
}

#[test]
fn a_file_saved_while_the_question_is_open_is_left_alone() {
    let edit = json!({"path": "a", "edits": [{"old_text": "old", "new_text": "new"}]});
    let omp = scenario([calls("read", json!({"path": "a"})).calls("edit", edit), says("Done.")])
        .with_file("a", "old\n");
    let terminal = asking(&omp);
    terminal.until(FOCUSED);
    omp.write("a", "mine\nold\n");
    terminal.send("y").until("mine").until(FOCUSED).send("y").until("Done.");
    assert!(omp.last_request().tool_results()[1].contains("has changed since you last saw it"));
    assert_eq!(omp.read("a"), "mine\nold\n");
}

#[test]
fn an_edited_rule_is_the_one_that_holds() {
    let run = |command: &str| calls("bash", json!({"command": command}));
    let omp = scenario([run("touch a1"), run("touch a2 | head"), run("touch b")]);
    let terminal = omp.terminal(["--approval-mode", "write", "go"]);
    terminal.until(FOCUSED).send("e").until("The rule.").send("\x7f\r").until("not a rule");
    terminal.send("\x7f").enter("a*\"").until(r#"allow: bash "touch a*""#);
    terminal.until(FOCUSED).send("a").until("│ touch b");
    assert!(omp.path("a2").exists() && !omp.path("b").exists());
}

#[test]
fn a_key_changes_the_mode_for_this_session_alone() {
    let omp = scenario([calls("bash", json!({"command": "touch a"}))]);
    let terminal = omp.terminal([]);
    terminal.until("? keys").send("\x1bm").until("write for this session");
    terminal.enter("go").until("write mode asks");
    omp.model.then([calls("bash", json!({"command": "touch b"})), says("Done.")]);
    omp.prompt("another session");
    assert!(!omp.path("a").exists() && omp.path("b").exists());
}

#[test]
fn y_says_yes_to_an_undo() {
    let omp = scenario([calls("write", json!({"path": "a.txt", "content": "x"})), says("Done.")]);
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "Done.");
    terminal.enter("/undo").until("y  Put back 1 file").send("y").until("Undid the changes");
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn a_finished_plan_is_accepted_by_y_and_revised_by_typing() {
    let omp = scenario([says("First plan."), says("Second plan."), says("Carried out.")]);
    let terminal = omp.terminal(["--plan-mode", "go"]);
    terminal.until("Carry out this plan?").enter("you forgot the tests").until("Second plan.");
    assert_eq!(omp.last_request().user_messages().last().unwrap(), "you forgot the tests");
    answered(terminal.until("Carry out this plan?").send("y"), "Carried out.");
    terminal.until("The plan is accepted");
}
