use omp_test_support::{calls, json, says};

use super::{IDLE, answered};
use crate::scenario;

const CTRL_O: &str = "\x0f";

#[test]
fn ctrl_o_opens_at_the_last_hint_and_leads_to_the_earlier_ones() {
    let print = |word: &str| calls("bash", json!({"command": format!("seq -f '{word} %g.' 60")}));
    let read = calls("read", json!({"path": "a.txt"}));
    let omp =
        scenario([print("first"), print("second"), read, says("Done.")]).with_file("a.txt", "a");
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "Done.");
    let before = terminal.everything();
    assert!(before.contains("55 earlier lines (ctrl+o)") && !before.contains("second 1."));

    terminal.send(CTRL_O).until("second 1.").send("[").until("first 1.");
    terminal.resize(70, 24);
    terminal.send("]").until("second 1.").send("q").until(IDLE);
    assert!(!terminal.everything().contains("second 1."));
}

#[test]
fn a_search_finds_what_was_cut_from_the_middle_of_a_long_output() {
    let print = calls("bash", json!({"command": "seq -f 'Row %g of many' 20000"}));
    let omp = scenario([print, says("Done.")]);
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "Done.");
    terminal.send(CTRL_O).until("q back").enter("/row 9999 OF");
    terminal.until("match 1 of 1").until("Row 10000 of many");
    terminal.enter("/absent").until("nothing matches").send(CTRL_O).until(IDLE);
}

#[test]
fn a_hint_names_the_key_that_the_user_has_chosen() {
    let omp = scenario([calls("bash", json!({"command": "seq -f 'row %g.' 9"})), says("Done.")]);
    let omp = omp.with_config("keys: {unfold: alt+o}");
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "4 earlier lines (alt+o)");
    terminal.send("\x1bo").until("row 1.");
}
