//! The scrubber in a pseudo-terminal: `omp replay`, `/rewind`, `/fork` and Esc Esc.

use omp_test_support::{Gate, Scenario, calls, json, says, thinks};

use crate::scenario;
use crate::sessions::fork_and_rewind::prompts;

const LEFT: &str = "\x1b[D";
const UP: &str = "\x1b[A";
const MOVING: &str = "q quit";

fn sessions(omp: &Scenario) -> usize {
    omp.run(["sessions", "--json"]).ok().json().as_array().unwrap().len()
}

/// Two turns. The second changes `calc.py`.
fn two_turns() -> Scenario {
    let failing = thinks("Pondering.").calls("bash", json!({"command": "echo broken; exit 1"}));
    let fixing = calls("bash", json!({"command": "echo plus > calc.py"}));
    let omp =
        scenario([failing, says("It subtracts."), fixing, says("Fixed now."), says("Again.")])
            .with_file("calc.py", "minus\n");
    omp.prompt("why does add fail?");
    omp.prompt_again("fix it");
    omp
}

#[test]
fn moving_shows_each_moment_and_changes_nothing() {
    let omp = two_turns();
    let before = omp.events();
    let mut terminal = omp.terminal(["replay"]);
    terminal.until(&format!("turn 2/2 · #{0}/{0}", before.len())).until("Fixed now.");
    terminal.send(UP).until("turn 1/2").until_gone("fix it").until("It subtracts.");
    terminal.until("files changed since here: calc.py +1 -1");
    terminal.send("F").until_gone("It subtracts.").until("exit 1");
    terminal.send("i").until("bash · failed after").until("allowed by the approval mode");
    terminal.send(LEFT).until("bash · running for");
    terminal.send("m").until("request 1, ").until("matches its digest").send("q").until(MOVING);
    terminal.send("/FIXED n\r").until("Fixed now.").until("part_extended");
    terminal.send("/absent\r").until("`absent` is not in this session");
    terminal.send("g ").until(&format!("#{0}/{0} · 1x", before.len())).send("q");

    assert!(terminal.wait() == 0 && terminal.is_restored());
    assert_eq!((omp.events(), omp.read("calc.py"), sessions(&omp)), (before, "plus\n".into(), 1));
}

#[test]
fn half_streamed_thinking_is_shown_as_it_was_or_as_the_pulse() {
    let gate = Gate::new();
    let omp = scenario([thinks("Half a").waits(&gate).thinks(" thought.").says("Done.")]);
    let running = omp.spawn(["--mode", "json", "go"]);
    let at = running.until("part_extended")["seq"].to_string();
    let live = omp.terminal(["replay"]);
    live.until("Half a");
    gate.open();
    running.wait().ok();
    live.until("Done.");

    let terminal = omp.terminal(["replay", "--at", &at]);
    assert!(!terminal.until("Half a").screen().contains("thought"));
    let is_pulse = |row: &str| [" ·", " ‥", " …"].contains(&row);
    let hidden = terminal.send("\x14").until_screen("the pulse", |it| it.lines().any(is_pulse));
    assert!(!hidden.contains("Half a"));
}

#[test]
fn any_window_is_enough() {
    let omp = two_turns();
    let mut terminal = omp.terminal(["replay"]);
    for (columns, rows) in [(2, 2), (20, 3), (7, 30), (100, 30)] {
        terminal.resize(columns, rows);
        terminal.enter("ikmjq?q/x");
    }
    terminal.send("G").until("Fixed now.").send("q");
    assert_eq!(terminal.wait(), 0);
}

#[test]
fn a_fork_with_its_files_opens_ready_to_edit_the_prompt_and_the_restoring_can_be_undone() {
    let omp = two_turns();
    let parent = omp.events()[0]["id"].as_str().unwrap().to_owned();
    let mut terminal = omp.terminal(["replay"]);
    terminal.send("/fix it\r").until("a message is sent").send("r").until("y put back 1 file");
    assert_eq!(omp.read("calc.py"), "plus\n");
    terminal.send("y").until_gone("y put back").until("> fix it");
    assert_eq!(omp.read("calc.py"), "minus\n");
    terminal.enter(" properly").until("Again.").until("? keys").send("\x04");
    assert_eq!(terminal.wait(), 0);

    assert_eq!(prompts(&omp), ["why does add fail?", "fix it properly"]);
    omp.run(["undo", &parent, "--yes"]).ok();
    assert_eq!(omp.read("calc.py"), "plus\n");
}

#[test]
fn esc_esc_takes_back_the_last_prompt_in_the_same_session_and_leaves_the_files() {
    let omp = two_turns();
    let terminal = omp.terminal(["--continue"]);
    terminal.escape().until("press esc again").escape().until("enter go back, edit");
    terminal.send("\r").until("Went back").until("─\n> fix it");
    terminal.enter(" again").until("Again.").until("? keys");
    assert!(terminal.everything().contains("The files keep the changes"));
    assert_eq!(prompts(&omp), ["why does add fail?", "fix it again"]);
    assert_eq!((omp.read("calc.py"), sessions(&omp)), ("plus\n".into(), 1));

    omp.model.then([says("On the old branch.")]);
    terminal.enter("/rewind").until(MOVING).send("/Fixed now\r").until("abandoned branch");
    terminal.send("\r").until("Interrupted").enter("and then").until("On the old");
    assert!(terminal.everything().contains("── why does add fail? (fork) ──"));
    assert!(terminal.everything().contains("is on an abandoned branch, so it takes a fork"));
    assert_eq!(prompts(&omp), ["why does add fail?", "fix it", "and then"]);
}

#[test]
fn a_rewind_can_take_the_files_alone_or_with_the_conversation() {
    for (key, kept) in [("u", true), ("r", false)] {
        let omp = two_turns();
        let terminal = omp.terminal(["--continue"]);
        terminal.enter("/rewind").until(MOVING).send(key).until("y put back 1 file").send("y");
        terminal.until(if kept { "Put back 1 file" } else { "─\n> fix it" });
        terminal.send("\x15").enter("next").until("Again.");
        assert_eq!(omp.read("calc.py"), "minus\n");
        assert_eq!(prompts(&omp).iter().any(|prompt| prompt == "fix it"), kept);
    }
}

#[test]
fn going_back_past_a_compaction_forks_and_says_so() {
    let omp = scenario([says("One."), says("Two."), says("The summary."), says("Three.")]);
    omp.prompt("one");
    omp.prompt_again("two");
    omp.run_with_input(["--continue", "--mode", "rpc"], r#"{"type":"compact"}"#).ok();
    let terminal = omp.terminal(["--continue"]);
    terminal.enter("/rewind").until(MOVING).send("\r").until("is before a compaction");
    terminal.until("── one (fork) ──").enter(" again").until("Three.");
    assert_eq!((prompts(&omp), sessions(&omp)), (vec!["one".into(), "two again".into()], 2));
}

#[test]
fn a_fork_from_the_end_goes_on_in_a_new_session() {
    let omp = two_turns();
    let terminal = omp.terminal(["--continue"]);
    terminal.enter("/fork").until("enter fork").send("\r").until("This is a fork");
    terminal.enter("more").until("Again.");
    assert_eq!(prompts(&omp), ["why does add fail?", "fix it", "more"]);
    assert_eq!(sessions(&omp), 2);
}

#[test]
fn what_became_of_the_files_and_the_session_stays_in_sight_after_a_long_conversation() {
    let long = "A line.\n\n".repeat(40);
    let fixing = calls("bash", json!({"command": "echo plus > calc.py"}));
    let omp = scenario([says(&long), fixing, says("Fixed now.")]);
    omp.prompt("talk");
    omp.prompt_again("fix it");
    let terminal = omp.terminal(["--continue"]);
    terminal.enter("/rewind").until(MOVING).send("\r").until("─\n> fix it");
    terminal.until_screen("the note under the conversation", |screen| {
        screen.contains("Went back") && screen.contains("The files keep the changes")
    });
    terminal.send("\x15").enter("/fork").until("enter fork").send("\r");
    terminal.until("This is a fork").until("A line.");
}

#[test]
fn a_session_can_be_forked_while_it_works_and_its_turn_goes_on() {
    let gate = Gate::new();
    let omp = scenario([says("Half of").waits(&gate).says(" it.")]);
    let terminal = omp.terminal(["go"]);
    terminal.until("Half of").enter("/fork").until("enter fork").send("\r");
    terminal.until("The turn goes on in the background").until("(fork) ──");
    assert_eq!(sessions(&omp), 2);
    gate.open();
}
