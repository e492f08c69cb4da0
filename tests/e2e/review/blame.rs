//! `omp blame`.

use super::{by_hand, call, numbered, turn};
use crate::helpers::calls::{bash, edit, read};
use crate::scenario;

#[test]
fn a_line_is_followed_through_later_edits_and_a_rename() {
    let omp = scenario([]).with_file("a", numbered());
    turn(&omp, &[], "name ten", [call(read("a")), call(edit("a", "line 10\n", "ten\n"))]);
    let edited = omp.events_of("files_changed")[0]["call"].clone();
    omp.run(["fork"]).ok();
    let prompt =
        |place| omp.run(["blame", place, "--json"]).ok().json()[0]["origin"]["prompt"].clone();
    assert_eq!(prompt("a:10"), "name ten");
    by_hand(&omp, "a", "line 1\n", "mine\nline 1\n");
    turn(&omp, &[], "add a title", [bash("sed -i '1i title' a")]);
    assert_eq!(prompt("a:1"), "add a title");
    turn(&omp, &["--continue"], "rename", [bash("mv a b"), bash("echo end >> b")]);

    assert_eq!(
        [prompt("b:1"), prompt("b:12:7"), prompt("b:33")],
        ["add a title", "name ten", "rename"]
    );
    assert_eq!(omp.run(["blame", "b:12", "--json"]).ok().json()[0]["origin"]["event"], edited);
    assert_eq!(omp.run(["blame", "b:2"]).ok().stdout, "No session wrote b:2.\n");
    let whole = omp.run(["blame", "b"]).ok().stdout;
    let is_ten = |row: &str| row.contains(" turn 1 ") && row.ends_with(" 12  ten");
    assert!(whole.lines().any(is_ten), "{whole}");
    assert!(omp.run(["blame", "b:34"]).exits(1).stderr.contains("it has 33 lines"));

    let mut terminal = omp.terminal(["blame", "b:12"]);
    terminal.until("replay · name ten").until("+ ten").send("q");
    assert_eq!(terminal.wait(), 0);
}
