//! The `edit` and `write` tools.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use omp_test_support::{Scenario, json, says};

use crate::helpers::calls::{Calling, assert_says, edit, read, write};
use crate::scenario;

fn mode(omp: &Scenario, path: &str) -> u32 {
    omp.path(path).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn two_edits_of_one_file_in_one_reply_both_land_and_show_their_diffs() {
    let omp = scenario([]).with_file("a", "one\ntwo\n");
    let [_, first, _] = omp.results([read("a"), edit("a", "one", "1"), edit("./a", "two", "2")]);
    assert_eq!(first, "Changed `a` (+1 -1) at line 1.");
    assert_eq!(omp.read("a"), "1\n2\n");
    let diff = json!({"kind": "diff", "path": "a", "hunks": "@@ -1,2 +1,2 @@\n-one\n+1\n two\n"});
    assert!(omp.events_of("call_displayed").iter().any(|event| event["display"] == diff));
}

#[test]
fn both_tools_keep_the_form_that_a_file_was_saved_in() {
    let forms = ["foo\r\nbar\r\n", "\u{feff}foo\nbar\n", "foo\nbar", "foo\r\nbar\nbaz\r\n"];
    let omp = scenario([]);
    for (number, form) in forms.iter().enumerate() {
        let (edited, written) = (format!("edited{number}"), format!("written{number}"));
        omp.write(&edited, form);
        omp.write(&written, form);
        let content = form.replace(['\r', '\u{feff}'], "").replace("foo", "FOO");
        omp.results([edit(&edited, "foo\n", "FOO\n"), read(&written), write(&written, &content)]);
        assert_eq!(
            [omp.read(edited), omp.read(written)],
            [(); 2].map(|()| form.replace("foo", "FOO"))
        );
    }
}

#[test]
fn a_latin_1_file_keeps_its_bytes() {
    let omp = scenario([]).with_file("a", b"caf\xE9\nfoo\n");
    let [shown, _, quoted, rewritten, converted] = omp.results([
        read("a"),
        edit("a", "foo", "bar"),
        edit("a", "caf\u{fffd}", "caf\u{fffd}s"),
        write("a", "caf\u{fffd}\nbaz\n"),
        write("a", "café\nbaz\n"),
    ]);
    assert!(shown.starts_with("caf\u{fffd}\nfoo\n[The file is not UTF-8"), "{shown}");
    assert_says(&converted, "is not UTF-8");
    assert_says(&quoted, "is not UTF-8");
    assert_says(&rewritten, "is not UTF-8");
    assert_eq!(fs::read(omp.path("a")).unwrap(), b"caf\xE9\nbar\n");
}

#[test]
fn links_and_modes_stay() {
    let omp = scenario([]);
    for (path, mode) in [("AGENTS.md", 0o600), ("run", 0o755), ("first", 0o644)] {
        omp.write(path, "old and long");
        fs::set_permissions(omp.path(path), Permissions::from_mode(mode)).unwrap();
    }
    omp.write("usual", "");
    symlink("AGENTS.md", omp.path("CLAUDE.md")).unwrap();
    symlink("later/made", omp.path("dangling")).unwrap();
    fs::hard_link(omp.path("first"), omp.path("second")).unwrap();
    omp.results([
        edit("CLAUDE.md", "old and long", "new"),
        read("run"),
        write("run", "new"),
        edit("first", "old and long", "new"),
        write("dangling", "new"),
    ]);
    assert_eq!(["AGENTS.md", "run", "second", "later/made"].map(|path| omp.read(path)), ["new"; 4]);
    assert!(omp.path("CLAUDE.md").is_symlink() && omp.path("dangling").is_symlink());
    let modes = ["AGENTS.md", "run", "later/made"].map(|path| mode(&omp, path));
    assert_eq!(modes, [0o600, 0o755, mode(&omp, "usual")]);
}

#[test]
fn what_the_user_saved_since_the_read_stays_even_after_a_resume() {
    let omp = scenario([]).with_file("a", "first:\n  limit = 1\n");
    omp.results([read("a")]);
    // The quoted text is now found only in a look-alike.
    let saved = "first:\n  limit = 5\nsecond:\n  limit = 1\n";
    omp.write("a", saved);
    let [edited, written] = omp.results([edit("a", "limit = 1", "limit = 2"), write("a", "new")]);
    assert_says(&edited, "has changed since you last saw it");
    assert_says(&edited, "  limit = 5\nsecond:");
    assert_says(&written, "has changed since you last saw it");
    assert_eq!(omp.read("a"), saved);

    omp.results([read("a"), edit("a", "limit = 5", "limit = 2")]);
    assert_eq!(omp.read("a"), saved.replace('5', "2"));
}

#[test]
fn after_its_own_formatter_the_model_may_edit_but_not_overwrite() {
    let omp = scenario([]).with_file("a", "one  \ntwo\n");
    let format = ("bash", json!({"command": "printf 'one\\ntwo\\nthree\\n' > a"}));
    let [_, _, written, edited] =
        omp.results([read("a"), format, write("a", "new"), edit("a", "two", "2")]);
    assert_says(&written, "has changed since you last saw it");
    assert_eq!(edited, "Changed `a` (+1 -1) at line 2.");
    assert_eq!(omp.read("a"), "one\n2\nthree\n");
}

#[test]
fn a_file_that_came_with_the_message_counts_as_read_until_it_changes() {
    let omp = scenario([says("Seen.")]).with_file("a", "one\r\n").with_file("b", "two\n");
    omp.run(["-p", "@a", "@b", "look"]).ok();
    omp.write("b", "mine\n");
    omp.results([write("a", "1\n"), write("b", "2\n")]);
    assert_eq!([omp.read("a"), omp.read("b")], ["1\r\n", "mine\n"]);
}

#[test]
fn write_replaces_only_what_the_model_has_seen_whole() {
    let omp = scenario([]).with_file("a", "one\ntwo\n").with_file("wide", "x".repeat(20_000));
    let page = |offset| ("read", json!({"path": "a", "offset": offset, "limit": 1}));
    let [unread, _, half_read, _, cut] = omp.results([
        write("a", "new"),
        page(1),
        write("a", "new"),
        read("wide"),
        write("wide", "x"),
    ]);
    assert_says(&unread, "you have not read it");
    assert_says(&half_read, "lines that you have not read, from 2");
    assert_says(&cut, "lines that you have not read, from 1");
    assert_eq!(omp.read("a"), "one\ntwo\n");

    omp.results([page(2), write("a", "new"), write("a", "newer")]);
    assert_eq!(omp.read("a"), "newer");
}

#[test]
fn a_change_that_cannot_be_made_says_why_and_leaves_all_as_it_was() {
    let text = "你好世界\n你好\n";
    let omp = scenario([]).with_file("a", text).with_file("locked", "x").with_file("binary", "x\0");
    fs::set_permissions(omp.path("locked"), Permissions::from_mode(0o444)).unwrap();
    omp.start(omp.program("mkfifo").arg("fifo")).wait().ok();
    let both = |one, other| {
        let edits = [one, other].map(|old: &str| json!({"old_text": old, "new_text": "x"}));
        ("edit", json!({"path": "a", "edits": edits}))
    };
    let expected = [
        (edit("a", "你好世间", "x"), "Lines 1-2 are now:\n你好世界"),
        (edit("a", "你好", "x"), "more than once, at lines 1, 2"),
        (both("好世", "世界"), "Edits 1 and 2 overlap"),
        (both("世界", "absent"), "edit 2 is not in the file"),
        (edit("a", "", "x"), "empty `old_text`"),
        (edit("a", "世界", "世界"), "leave the file as it is"),
        (("edit", json!({"path": "a", "edits": []})), "`edits` is empty"),
        (
            ("edit", json!({"path": "a", "edits": [{"old_text": "世界"}]})),
            "missing field `new_text`",
        ),
        (("write", json!({"path": "a", "content": null})), "`content` must be of type string"),
        (edit("absent", "x", "y"), "there is no such file"),
        (edit("locked", "x", "y"), "it is read-only"),
        (edit("binary", "x", "y"), "is a binary file"),
        (write("fifo", "x"), "a pipe, a socket or a device"),
        (write(".", "x"), "it is a folder"),
        (write("", "x"), "must name a file"),
        (write("a/under", "x"), "Not a directory"),
    ];
    let results = omp.results(expected.clone().map(|(call, _)| call));
    for (result, (_, wanted)) in results.iter().zip(expected) {
        assert_says(result, wanted);
    }
    assert!(omp.events_of("call_finished").iter().all(|event| event["outcome"] == "failed"));
    assert_eq!([omp.read("a"), omp.read("locked")], [text, "x"]);
    assert_eq!(omp.project.read_dir().unwrap().count(), 4);
}
