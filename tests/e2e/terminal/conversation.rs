use omp_test_support::{Gate, Terminal, calls, json, refuses, says, thinks, wait_until};

use super::{IDLE, answered, until_draft, untimed};
use crate::scenario;

const CTRL_Q: &str = "\x11";
const ALT_UP: &str = "\x1b[1;3A";
const UP: &str = "\x1b[A";

#[test]
fn a_turn_reads_as_one_page_above_the_prompt() {
    let edit = json!({"path": "calc.py", "edits": [{"old_text": "a - b", "new_text": "a + b"}]});
    let omp = scenario([
        thinks("It may subtract.").calls("read", json!({"path": "calc.py"})).tokens(5000, 0),
        calls("edit", edit).tokens(5000, 0),
        says("`add()` subtracted. **Fixed.**").tokens(10_000, 0),
    ])
    .with_models(json!({"contextWindow": 100_000, "cost": {"input": 2, "output": 10}}))
    .with_file("calc.py", "def add(a, b):\n    return a - b\n")
    .in_repository();
    let terminal = Terminal::start(omp.command(["why does add fail?"]), 90, 24);
    answered(&terminal, "Fixed.");
    insta::assert_snapshot!(untimed(&terminal.until("(main)").screen()), @r"
    > why does add fail?

    It may subtract.

    ✓ read calc.py  2 lines
    ✓ edit calc.py  +1 -1
      1   def add(a, b):
      2 -     return a - b
      2 +     return a + b

    add() subtracted. Fixed.

    │ 1 file changed · calc.py +1 -1
    │ no check seen · $0.04 · /diff 1 shows the changes

    ──────────────────────────────────────────────────────────────────────────────────────────
    >
    chat · thinking high · project (main) · yolo · context 10% · $0.04                  ? keys
    ");

    terminal.resize(40, 24);
    let narrow = terminal
        .until_screen("a status line that fits", |screen| !screen.contains("thinking high"));
    insta::assert_snapshot!(narrow.lines().last().unwrap(), @"chat · yolo · context 10% · $0.04");
}

#[test]
fn escape_stops_the_reply_keeps_its_start_and_hands_back_what_was_queued() {
    let omp = scenario([says("The first half").stalls(), says("Going on.")]);
    let terminal = omp.terminal(["explain"]);
    terminal.until("The first half").enter("shorter").send("then commit").send(CTRL_Q);
    terminal
        .until("next step   shorter")
        .until("after turn  then commit")
        .send("half a wo")
        .escape();
    until_draft(&terminal, "shorter\n\nthen commit\n\nhalf a wo");
    terminal.until_gone("esc stop").enter("rd");

    answered(&terminal, "Going on.");
    assert!(omp.last_request().raw().contains("The first half"));
    assert!(
        omp.last_request()
            .user_messages()
            .last()
            .unwrap()
            .ends_with("shorter\n\nthen commit\n\nhalf a word")
    );
    assert_eq!(terminal.everything().matches("The first half").count(), 1);
}

#[test]
fn a_message_taken_back_is_not_delivered_and_the_other_one_is_once() {
    let gate = Gate::new();
    let edit = json!({"path": "a.txt", "edits": [{"old_text": "old", "new_text": "new"}]});
    let omp =
        scenario([calls("edit", edit).waits(&gate), says("Edited.")]).with_file("a.txt", "old\n");
    let terminal = omp.terminal(["edit it"]);
    terminal.until("edit a.txt").enter("mistaken").enter("meant").until("next step   meant");
    terminal.send(ALT_UP).until("Take back").send(UP).send("\r");
    until_draft(&terminal, "mistaken");
    gate.open();

    terminal.until("Edited.").until_gone("esc stop");
    assert_eq!(omp.read("a.txt"), "new\n");
    assert_eq!(omp.last_request().user_messages(), ["edit it", "meant"]);
    assert_eq!((omp.requests().len(), omp.last_request().tool_results().len()), (2, 1));
}

#[test]
fn after_a_crash_the_conversation_and_the_queued_message_are_back() {
    let omp = scenario([says("Half said").stalls()]);
    let mut crashed = omp.terminal(["go"]);
    crashed.until("Half said").enter("do not lose me").until("next step");
    wait_until("the message to be logged", || !omp.events_of("message_queued").is_empty());
    omp_test_support::kill_all(&omp.owners());
    crashed.wait();

    let terminal = omp.terminal(["--continue"]);
    until_draft(terminal.until("Half said"), "do not lose me");
}

#[test]
fn a_retry_counts_down_with_its_cause_and_escape_ends_it() {
    let omp = scenario([refuses(429, "slow down").header("retry-after", "55")]);
    let terminal = omp.terminal(["go"]);
    let first = terminal.until_screen("the countdown", |screen| screen.contains("slow down"));
    let row = first.lines().find(|row| row.contains("slow down")).unwrap();
    terminal.until_screen("a later second", |screen| {
        screen.contains("slow down") && !screen.contains(row)
    });
    terminal.escape().until(IDLE);
    assert_eq!(omp.requests().len(), 1);
}

#[test]
fn the_users_own_command_reaches_the_model_unless_its_mark_is_doubled() {
    let omp = scenario([says("Seen.")]);
    let terminal = omp.terminal([]);
    answered(terminal.enter("!echo shared-$((1+1))"), "shared-2");
    answered(terminal.enter("!!echo private-$((1+2))"), "private-3");
    answered(terminal.enter("and?"), "Seen.");
    let request = omp.last_request();
    assert!(request.raw().contains("shared-2") && !request.raw().contains("private-"));
}

#[test]
fn the_users_own_python_keeps_its_state() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    answered(terminal.enter("$base = 600").enter("$$base + 66"), "666");
}

#[test]
fn the_title_follows_the_work_and_the_bell_rings_only_for_a_user_who_is_away() {
    let omp = scenario([says("One."), says("Two.")]);
    let terminal = omp.terminal([]);
    let bells = || {
        let output = terminal.output();
        output.matches('\x07').count() - output.matches("\x1b]2;").count()
    };
    answered(terminal.send("\x1b[I").enter("first"), "One.");
    wait_until("the title", || terminal.output().contains("\x1b]2;omp done: first\x07"));
    assert_eq!(bells(), 0);
    terminal.send("\x1b[O").enter("second");
    wait_until("the bell", || bells() == 1);
}

#[test]
fn the_bell_rings_while_something_else_covers_the_conversation() {
    let gate = Gate::new();
    let omp = scenario([says("Half").waits(&gate).says(" of it.")])
        .with_variable("EDITOR", "edit() { echo editing; read -r more; }; edit");
    let terminal = omp.terminal([]);
    terminal.send("\x1b[I").enter("first").until("Half").send("\x07").until("editing");
    let before = terminal.output().len();
    gate.open();
    wait_until("the bell", || terminal.output()[before..].contains('\x07'));
    assert!(terminal.is_restored());
    terminal.enter("").until("Half of it.");
}

#[test]
fn without_a_terminal_omp_prints_the_reply() {
    let omp = scenario([says("Plain.")]);
    assert_eq!(omp.run(["hello"]).ok().stdout, "Plain.\n");
}
