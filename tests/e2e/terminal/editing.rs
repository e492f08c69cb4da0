use omp_test_support::{KEY, Terminal, says, wait_until};

use super::{IDLE, answered, until_draft};
use crate::{OMP, scenario};

#[test]
fn a_long_paste_split_over_many_reads_is_one_message() {
    let omp = scenario([says("Got it.")]);
    let text = (1..=200)
        .map(|number| format!("line {number} of the paste, 漢字"))
        .collect::<Vec<_>>()
        .join("\n");
    let terminal = omp.terminal([]);
    terminal.send("\x1b[200~");
    for piece in text.replace('\n', "\r").split_inclusive("0 ") {
        terminal.send(piece);
        // Not a wait for anything: it only lets omp's read end in the middle of the paste.
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    answered(terminal.send("\x1b[201~\r"), "Got it.");
    assert_eq!(omp.requests().len(), 1);
    assert_eq!(omp.last_request().user_messages(), [text]);
}

#[test]
fn a_chip_opens_for_editing_and_pasted_text_is_never_run() {
    let omp = scenario([says("Got it.")]);
    let terminal = omp.terminal([]);
    terminal
        .paste(&format!("$ make\n{}last", "error\n".repeat(20)))
        .until("[22 lines: $ make error error…]");
    answered(terminal.send("\t").until_gone("[22 lines").enter(" word"), "Got it.");
    assert_eq!(
        omp.last_request().user_messages(),
        [format!("$ make\n{}last word", "error\n".repeat(20))]
    );
}

#[test]
fn the_real_cursor_sits_at_the_caret_among_wide_and_odd_characters() {
    let omp = scenario([says("Got it.")]);
    let terminal = omp.terminal([]);
    let until_caret = |keys: &str, column: u16| {
        terminal.send(keys);
        wait_until("the cursor", || {
            let draft = terminal.screen().lines().position(|row| row.starts_with('>'));
            let (row, at) = terminal.emulated().cursor_position();
            (Some(row.into()), at) == (draft, column)
        });
        assert!(!terminal.emulated().hide_cursor());
    };
    until_caret("漢字🙂\u{202f}", 9);
    until_caret("\x1b[D", 8);
    until_caret("\x1b[D", 6);
    until_caret("\x7f", 4);
    // An input method hands over what it has composed all at once, and an accent may follow its letter.
    until_caret("かなe\u{301}", 9);
    answered(terminal.send("\x05.\r"), "Got it.");
    assert_eq!(omp.last_request().user_messages(), ["漢かなe\u{301}🙂\u{202f}."]);
}

#[test]
fn keys_typed_before_omp_is_up_are_kept() {
    let omp = scenario([]);
    let mut shell = omp.program("sh");
    shell.args(["-c", "until [ -e go ]; do sleep 0.01; done; exec \"$0\"", OMP]);
    let terminal = Terminal::start(shell, 80, 24);
    terminal.send("typed early").until("typed early");
    omp.write("go", "");
    until_draft(terminal.until("───"), "typed early");
    assert_eq!(terminal.everything().matches("typed early").count(), 1);
}

#[test]
fn a_mention_is_completed_and_its_file_goes_with_the_message() {
    let omp =
        scenario([says("Read.")]).with_file("src/my calc.py", "x = 41").with_file("notes.md", "");
    let terminal = omp.terminal([]);
    terminal.send("@property in @clc").until_screen("the one match", |screen| {
        screen.contains("my calc") && !screen.contains("notes")
    });
    until_draft(terminal.send("\t"), "@property in @\"src/my calc.py\"");
    answered(terminal.send("\r"), "Read.");
    assert!(omp.last_request().raw().contains("x = 41"));
}

#[test]
fn a_file_that_cannot_be_attached_leaves_the_draft_as_it_was() {
    let omp = scenario([]).with_file("huge.txt", "x".repeat(5 << 20));
    let terminal = omp.terminal([]);
    terminal.enter("read @huge.txt now").until("leave out the @");
    until_draft(&terminal, "read @huge.txt now");
    assert!(omp.requests().is_empty());
}

#[test]
fn prompts_outlive_the_run_and_their_secrets_do_not() {
    let omp = scenario([says("One."), says("Two.")]);
    let mut first = omp.terminal([]);
    answered(first.enter(&format!("is {KEY} valid")), "One.");
    answered(first.enter("rename the parser"), "Two.");
    let stored =
        || std::fs::read_to_string(omp.home.join(".omp/history.jsonl")).unwrap_or_default();
    wait_until("both prompts to be stored", || stored().lines().count() == 2);
    first.send("\x04");
    assert_eq!(first.wait(), 0);
    assert!(stored().contains("valid") && !stored().contains(KEY), "{}", stored());

    let terminal = omp.terminal([]);
    terminal.send("\x12").until("rename the parser").send("prsr").until_gone("valid").send("\r");
    until_draft(&terminal, "rename the parser");
    terminal.send("\x03").until(IDLE).send("\x1b[A");
    until_draft(&terminal, "rename the parser");
}

#[test]
fn the_users_editor_gets_the_draft_and_the_keyboard() {
    let editor = "edit() { echo 'add what?'; read -r more; echo \" $more\" >> \"$1\"; }; edit";
    let omp = scenario([]).with_variable("EDITOR", editor);
    let terminal = omp.terminal([]);
    terminal.send("first\x07").until("add what?");
    assert!(terminal.is_restored());
    until_draft(terminal.enter("second"), "first second");
}
