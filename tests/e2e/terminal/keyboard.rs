//! Rebound keys, vim mode, the clipboard, and commands that take the keyboard.

use std::os::unix::fs::PermissionsExt;

use omp_test_support::{Scenario, says};

use super::{IDLE, answered, until_draft};
use crate::scenario;

#[test]
fn a_rebound_key_works_and_hints_name_it() {
    let omp = scenario([says("Half").stalls()])
        .with_config("keys: {send: ctrl+s, newLine: enter, stop: f4, model: ctrl+r}");
    let terminal = omp.terminal([]);
    terminal.until("leaves `history` without a key").enter("one").send("two\x13");
    terminal.until("Half").until("f4 stop").send("\x1bOS").until("Interrupted");
    assert_eq!(omp.last_request().user_messages().last().unwrap(), "one\ntwo");
    let refused = omp.run(["config", "set", "keys.sned", "f2"]);
    assert!(refused.stderr.contains("did you mean `send`?"), "{}", refused.stderr);
}

#[test]
fn a_paste_without_brackets_and_alt_enter_send_nothing() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    until_draft(terminal.send("one\rtwo"), "one\ntwo");
    until_draft(terminal.send("\x1b\rthree"), "one\ntwo\nthree");
}

#[test]
fn in_vim_mode_escape_leaves_insert_mode_and_then_stops_the_turn() {
    let omp = scenario([says("Half").stalls()]).with_config("terminal.vim: true");
    let terminal = omp.terminal(["go"]);
    terminal.until("Half").send("one two three").escape().until("NORMAL").send("0dw.");
    until_draft(&terminal, "three");
    assert!(!terminal.screen().contains("Interrupted"));
    terminal.escape().until("Interrupted");
}

fn with_clipboard_program(omp: Scenario, variable: &str, program: &str, script: &str) -> Scenario {
    let mut image = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(4, 3).write_to(&mut image, image::ImageFormat::Png).unwrap();
    omp.write("clipboard", image.into_inner());
    let path = omp.path("bin").join(program);
    omp.write(&path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    let folder = omp.path("bin");
    omp.with_programs_in(folder).with_variable(variable, "none")
}

#[test]
fn an_image_on_the_clipboard_goes_with_the_message() {
    for (variable, program, script) in [
        ("WAYLAND_DISPLAY", "wl-paste", "cat clipboard"),
        ("DISPLAY", "xclip", "cat clipboard"),
        (
            "__CF_USER_TEXT_ENCODING",
            "osascript",
            r#"echo "«data PNGf$(od -An -v -tx1 clipboard | tr -d ' \n')»""#,
        ),
    ] {
        let omp =
            with_clipboard_program(scenario([says("A black image.")]), variable, program, script);
        let terminal = omp.terminal([]);
        answered(terminal.send("see\x16").until("pasted-").enter(""), "A black image.");
        assert!(omp.last_request().raw().contains("[An attached image: 4"), "{program}");
        omp.write("clipboard", "only text");
        terminal.send("\x16").until("the clipboard holds no image");
    }
}

#[test]
fn a_command_that_reads_the_keyboard_gets_it_and_is_recorded_and_masked() {
    let secret = format!("ghp_{}", "aB3dE5fG7h".repeat(4).split_at(36).0);
    let omp = scenario([says("Seen.")]);
    let terminal = omp.terminal([]);
    terminal
        .until(IDLE)
        .enter("!printf 'name%s ' '?'; read name; echo $name > a.txt; echo got-$name");
    terminal.until_screen("the handover", |screen| screen.ends_with("name?"));
    answered(terminal.enter(&secret), "got-[masked:");
    assert_eq!(omp.read("a.txt").trim(), secret);
    answered(terminal.enter("and?"), "Seen.");
    assert!(omp.last_request().raw().contains("got-[masked:"));
    assert!(omp.events().iter().all(|event| !event.to_string().contains(&secret)));
}

#[test]
fn a_full_screen_command_gets_raw_keys_and_the_size_and_leaves_no_drawing_in_the_log() {
    let script = r"stty raw -echo; printf '\033[?1049hDRAWN'; key=$(head -c1); printf '\033[?1049l'; stty sane; echo $key $(stty size)";
    let omp = scenario([]).with_file("edit.sh", script);
    let terminal = omp.terminal([]);
    terminal.until(IDLE).enter("!sh edit.sh").until("DRAWN");
    assert!(terminal.emulated().alternate_screen());
    answered(terminal.send("q"), "q 24 80");
    assert!(omp.events().iter().all(|event| !event.to_string().contains("DRAWN")));
}

#[test]
fn ctrl_c_ends_a_command_that_has_the_keyboard_and_not_omp() {
    let omp = scenario([]);
    let terminal = omp.terminal([]);
    terminal.until(IDLE).enter("!echo reading-$((1+1)); cat");
    terminal.until_screen("the handover", |screen| screen.ends_with("reading-2"));
    answered(terminal.enter("x").until("x\nx").send("\x03"), "exit 130");
}
