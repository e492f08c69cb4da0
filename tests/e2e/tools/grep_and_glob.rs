//! The `grep` and `glob` tools.

use omp_test_support::{Scenario, json};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

fn project() -> Scenario {
    let omp = scenario([])
        .with_file(".gitignore", "build/\n")
        .with_file(".ci/run", "needle\n")
        .with_file("build/out.rs", "needle\n")
        .with_file("src/b.rs", "one\r\nneedle\r\nthree\r\n")
        .with_file("src/deep/a.rs", "Needle(\n")
        .with_file("src/binary", "needle\0")
        .in_repository();
    omp.write(".git/needle.rs", "needle\n");
    omp.start(omp.program("mkfifo").arg("src/fifo")).wait().ok();
    std::os::unix::fs::symlink("..", omp.path("src/up")).unwrap();
    omp
}

#[test]
fn grep_covers_what_git_would_and_takes_its_options() {
    let blanks = json!({"pattern": "needle$", "path": "", "glob": "", "limit": 0, "context": "0", "ignored": ""});
    let expected = [
        (blanks, "== .ci/run\n1:needle\n== src/b.rs\n2:needle\n[Skipped 1 binary file.]\n"),
        (
            json!({"pattern": "needle", "glob": "*.rs", "ignore_case": "true"}),
            "== src/b.rs\n2:needle\n== src/deep/a.rs\n1:Needle(\n",
        ),
        (
            json!({"pattern": "needle", "glob": "!*.rs"}),
            "== .ci/run\n1:needle\n[Skipped 1 binary file.]\n",
        ),
        (json!({"pattern": "needle", "path": "src/*.rs"}), "== src/b.rs\n2:needle\n"),
        (json!({"pattern": "needle", "path": "build"}), "== build/out.rs\n1:needle\n"),
        (
            json!({"pattern": "needle", "ignored": true, "files_only": true}),
            ".ci/run: 1\nbuild/out.rs: 1\nsrc/b.rs: 1\n[Skipped 1 binary file.]\n",
        ),
        (
            json!({"pattern": "needle", "path": "src/b.rs", "context": 1}),
            "@@ 1-3\none\n2:needle\nthree\n",
        ),
        (
            json!({"pattern": r"o[^\n]e\nneedle"}),
            "== src/b.rs\n1:one\n2:needle\n[Skipped 1 binary file.]\n",
        ),
        (json!({"pattern": "^$", "path": "src/b.rs"}), "No matches.\n"),
        (
            json!({"pattern": "haystack"}),
            "No matches outside ignored files, which `ignored: true` adds.\n[Skipped 1 binary file.]\n",
        ),
    ];
    let results = project().results(expected.clone().map(|(arguments, _)| ("grep", arguments)));
    assert_eq!(results, expected.map(|(_, result)| result));
}

#[test]
fn glob_matches_names_at_any_depth_and_paths_from_the_folder() {
    let omp = project();
    let expected = [
        (json!({"pattern": "*.rs"}), "src/b.rs\nsrc/deep/a.rs\n"),
        (json!({"pattern": "./src/*.rs"}), "src/b.rs\n"),
        (json!({"pattern": "**/{a,out}.rs", "ignored": true}), "build/out.rs\nsrc/deep/a.rs\n"),
        (json!({"pattern": "*/*.rs", "path": "src"}), "src/deep/a.rs\n"),
        (json!({"pattern": omp.path("src/deep/**")}), "src/deep/a.rs\n"),
        (json!({"pattern": "absent/*"}), "No matches.\n"),
    ];
    let results = omp.results(expected.clone().map(|(arguments, _)| ("glob", arguments)));
    assert_eq!(results, expected.map(|(_, result)| result));
}

#[test]
fn many_results_give_the_first_by_path_and_a_count_of_all() {
    let omp = scenario([]).with_file("wide", format!("{0}pin{0}", "界".repeat(1_000_000)));
    for number in 0..600 {
        omp.write(format!("{}/{number:03}.txt", number / 100), "x\nx\n");
    }
    let [lines, files, wide] = omp.results([
        ("grep", json!({"pattern": "x", "limit": 3})),
        ("glob", json!({"pattern": "*.txt", "limit": 2})),
        ("grep", json!({"pattern": "pin"})),
    ]);
    assert_says(
        &lines,
        "== 0/000.txt\n1:x\n2:x\n== 0/001.txt\n1:x\n[The first 3 lines, of 1200 matches in 600 files.",
    );
    assert_says(&files, "0/000.txt\n0/001.txt\n[The first 2 of 600 files.");
    assert!(
        wide.starts_with("== wide\n1:…界") && wide.contains("界pin界") && wide.len() < 500,
        "{wide}"
    );
}

#[test]
fn a_search_that_cannot_be_made_says_why() {
    let expected = [
        (("grep", json!({"pattern": "Needle("})), "unclosed group"),
        (("grep", json!({"pattern": "(?<=a)b"})), "look-around"),
        (("grep", json!({"pattern": ""})), "`pattern` is empty"),
        (("grep", json!({"pattern": "x", "path": "absent"})), "Cannot search `absent`"),
        (("grep", json!({"pattern": "x", "path": "src/fifo"})), "a pipe, a socket or a device"),
        (("grep", json!({"pattern": "x", "path": "src/binary"})), "it is a binary file"),
        (("glob", json!({"pattern": "src/[a"})), "`src/[a` is not a valid glob"),
        (("glob", json!({})), "missing field `pattern`"),
    ];
    let results = project().results(expected.clone().map(|(call, _)| call));
    for (result, (_, wanted)) in results.iter().zip(expected) {
        assert_says(result, wanted);
    }
}

#[test]
fn grep_gives_the_lines_around_a_match_or_its_whole_definition() {
    let code = "import os\n\ndef a():\n    pin = 1\n    return 2\n\ndef b():\n    return pin\n";
    let long: String = (1..=100).map(|line| format!("line {line}\n")).collect();
    let omp =
        scenario([]).with_file("a.py", code).with_file("b.go", "pin\n").with_file("long", long);
    let [apart, whole, typed, far, by_cell] = omp.results([
        ("Grep", json!({"pattern": "pin", "glob": "*.py", "-B": 1, "-n": true, "output_mode": "content"})),
        ("grep", json!({"pattern": "pin =", "path": "a.py", "definition": true})),
        ("grep", json!({"pattern": "pin", "type": "go", "output_mode": "count"})),
        ("grep", json!({"pattern": "line 1$", "path": "long", "after": 80})),
        ("eval", json!({"input": "*** Cell py\nprint(tool.grep(pattern='pin', glob='*.go'))"})),
    ]);
    assert_eq!(
        apart,
        "== a.py\n@@ 3-4\ndef a():\n4:    pin = 1\n@@ 7-8\ndef b():\n8:    return pin\n"
    );
    assert_eq!(whole, "@@ 3-5\ndef a():\n4:    pin = 1\n    return 2\n");
    assert_eq!(typed, "b.go: 1\n");
    assert!(far.starts_with("@@ 1-81\n") && far.ends_with("line 81\n"));
    assert_says(&by_cell, "b.go:1:pin\n");
}
