//! The file tools give the same results however a file was saved or named, or else name the cause.

use std::fs;

use omp_test_support::{calls, json, says};

use crate::helpers::calls::{Calling, assert_says, edit};
use crate::scenario;

const TEXT: &str = "Меню 菜单\nthe café\ntotal = 1\n\nend\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.replace('\n', "\r\n").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_file_is_searched_and_changed_alike_in_every_form_and_keeps_that_form() {
    let forms: [fn(&str) -> Vec<u8>; 9] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.replacen('\n', "\r\n", 2).into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |text| text.replace('é', "e\u{301}").into(),
        |text| text.trim_end().into(),
    ];
    let patch =
        "*** Begin Patch\n*** Update File: a\n-the café\n+a café\n total = 2\n*** End Patch";
    for (number, saved) in forms.into_iter().enumerate() {
        let omp = scenario([]).with_config("undo.enabled: false").with_file("a", saved(TEXT));
        let results = omp.results([
            ("grep", json!({"pattern": "^(Меню.*|total = 1|end)$"})),
            ("grep", json!({"pattern": r"CAFÉ\ntotal", "ignore_case": true})),
            ("grep", json!({"pattern": r"\n\n", "files_only": true})),
            edit("a", "café\ntotal = 1", "café\ntotal = 2"),
            ("apply_patch", json!({"input": patch})),
        ]);
        let expected = [
            "== a\n1:Меню 菜单\n3:total = 1\n5:end\n",
            "== a\n2:the café\n3:total = 1\n",
            "a: 1\n",
            "Changed `a` (+1 -1) at line 3.",
            "Changed `a` (+1 -1) at line 2.",
        ];
        assert_eq!(results.map(|it| it.replace("e\u{301}", "é")), expected, "form {number}");
        let changed = TEXT.replace('1', "2").replace("the", "a");
        assert_eq!(fs::read(omp.path("a")).unwrap(), saved(&changed), "form {number}");
    }
}

#[test]
fn a_name_is_found_as_it_looks_and_never_gets_a_twin() {
    let (typed, saved) = ("My café/at 9 AM é.txt", "My cafe\u{301}/at 9\u{202f}AM e\u{301}.txt");
    let omp = scenario([]).with_file(saved, "one\n");
    let [read, _, _, found, listed] = omp.results([
        ("read", json!({"path": typed})),
        ("write", json!({"path": typed, "content": "two\n"})),
        edit(typed, "two", "three"),
        ("grep", json!({"pattern": "three", "path": "My café"})),
        ("glob", json!({"pattern": "My café/*é.txt"})),
    ]);
    assert_eq!(
        [read, found, listed],
        ["one\n".into(), format!("== {saved}\n1:three\n"), format!("{saved}\n")]
    );
    assert_eq!(omp.project.read_dir().unwrap().count(), 1);
}

#[test]
fn a_lookalike_of_a_link_is_judged_by_where_the_link_leads() {
    let write = calls("write", json!({"path": "café/a", "content": "x"}));
    let omp = scenario([write, says("No.")]);
    std::os::unix::fs::symlink(&omp.home, omp.path("cafe\u{301}")).unwrap();
    omp.run(["--approval-mode", "write", "-p", "go"]).exits(3);
    assert!(!omp.home.join("a").exists());
}

#[test]
fn where_the_result_cannot_be_the_same_the_cause_is_named() {
    let omp = scenario([])
        .with_file("src/NOTES.TXT", "one\n")
        .with_file("latin", b"caf\xE9\n")
        .with_file("bare", utf16("one\n", u16::to_le_bytes));
    let mut expected = vec![
        (("glob", json!({"pattern": "*.txt"})), "letter case the glob matches `src/NOTES.TXT`"),
        (("grep", json!({"pattern": "one", "glob": "*.txt"})), "letter case"),
        (("grep", json!({"pattern": "café"})), "latin: it is not UTF-8"),
        (("read", json!({"path": "bare"})), "UTF-16 without a BOM"),
    ];
    let (file, folder) = ("its folder has `NOTES.TXT`", "no `Src`, but its folder has `src`");
    let by_case = [
        (edit("src/notes.txt", "one", "1"), file),
        (("read", json!({"path": "Src/NOTES.TXT"})), folder),
        (("grep", json!({"pattern": "one", "path": "Src"})), folder),
        (("glob", json!({"pattern": "Src/*"})), folder),
    ];
    // On macOS, these names are simply found.
    expected.extend(by_case.into_iter().filter(|_| !omp.path("SRC").exists()));
    for ((tool, arguments), cause) in expected {
        assert_says(&omp.result(tool, arguments), cause);
    }
}

#[test]
fn a_file_too_large_to_change_is_refused_by_its_size_and_read_like_any_other() {
    let line = "x".repeat(98);
    let text = format!("\u{feff}{}", format!("{line}\r\n").repeat(170_000));
    let omp = scenario([]).with_config("undo.enabled: false").with_file("a", text);
    let [page, edited] =
        omp.results([("read", json!({"path": "a", "limit": 1})), edit("a", "x", "y")]);
    assert_eq!(page, format!("{line}\n[Lines 1-1.]\n"));
    assert_says(&edited, "over the limit of 16 MiB");
}

#[test]
fn brackets_in_a_glob_match_a_name_that_has_them_too() {
    let omp =
        scenario([]).with_file("[id]/a", "").with_file("d/a", "").with_file("[post-id]/a", "");
    let globs = ["[id]/*", "[post-id]/a", r"\[id\]/a"].map(|it| ("glob", json!({"pattern": it})));
    assert_eq!(omp.results(globs), ["[id]/a\nd/a\n", "[post-id]/a\n", "[id]/a\n"]);
}
