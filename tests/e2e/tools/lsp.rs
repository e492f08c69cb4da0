//! The `lsp` tool, on a server that misbehaves to order. The real ones are in `tests/real`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use omp_test_support::{Scenario, Value, calls, json, says};

use crate::helpers::calls::{Calling, assert_says, edit};
use crate::protocols::rpc::RPC;
use crate::scenario;

fn toy(timeout: u32) -> Scenario {
    toy_for("toy", timeout)
}

fn toy_for(language: &str, timeout: u32) -> Scenario {
    let omp = scenario([]).with_file("a.toy", "old\ncrash\nsilence\nbad one\n");
    omp.write_home("server.py", include_str!("../../fixtures/language_server.py"));
    let server = json!({"command": ["python3", omp.home.join("server.py")], "extensions": {"toy": language}});
    omp.with_config(&json!({"lsp": {"timeout": timeout, "servers": {"toy": server}}}).to_string())
}

fn lsp(action: &str, line: usize, symbol: &str) -> (&'static str, Value) {
    (
        "lsp",
        json!({"action": action, "path": "a.toy", "line": line, "symbol": symbol, "new_name": "new"}),
    )
}

#[test]
fn it_is_offered_for_a_project_whose_server_is_installed_and_may_run() {
    let omp = scenario([]).with_file("package.json", "{}").in_repository();
    let git = omp.start(omp.program("sh").args(["-c", "command -v git"])).wait().ok().stdout;
    std::os::unix::fs::symlink(git.trim(), omp.home.join("git")).unwrap();
    let only_git = omp.home.clone();
    let omp = omp.with_variable("PATH", only_git);
    let is_offered = |flags: &[&str]| {
        omp.model.then([says("hi")]);
        omp.run(flags.iter().copied().chain(["-p", "hi"])).ok();
        omp.last_request().offers("lsp")
    };
    assert!(!is_offered(&[]));
    let own = "node_modules/.bin/typescript-language-server";
    omp.write(own, "");
    fs::set_permissions(omp.path(own), Permissions::from_mode(0o755)).unwrap();
    assert!(is_offered(&[]));
    assert!(omp.last_request().raw().len() < 16_000);
    omp.write(".omp/config.yml", "python.interpreter: ./python");
    assert_eq!([is_offered(&[]), is_offered(&["--trust"])], [false, true]);
}

#[test]
fn a_project_deep_in_a_monorepo_counts_and_a_bare_rustup_proxy_does_not() {
    let omp = scenario([]).with_file("services/api/Cargo.toml", "");
    omp.write_home("bin/rustup", "");
    let bin = omp.home.join("bin");
    fs::set_permissions(bin.join("rustup"), Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink("rustup", bin.join("rust-analyzer")).unwrap();
    let rustup = omp.home.join(".rustup");
    let omp = omp.with_variable("PATH", bin).with_variable("RUSTUP_HOME", rustup);
    let is_offered = || {
        omp.model.then([says("hi")]);
        omp.run(["-p", "hi"]).ok();
        omp.last_request().offers("lsp")
    };
    assert!(!is_offered());
    omp.write_home(".rustup/toolchains/stable/bin/rust-analyzer", "");
    assert!(is_offered());
}

#[test]
fn a_file_is_checked_again_after_another_has_changed_and_its_server_exits_in_good_order() {
    let omp = toy(60).with_file("a.toy", "use header\n").with_file("header", "");
    let remove = ("bash", json!({"command": "rm header"}));
    let [before, _, after] =
        omp.results([lsp("diagnostics", 0, ""), remove, lsp("diagnostics", 0, "")]);
    assert_eq!([before, after], ["No problems found.", "a.toy:1: error: use header"]);
    assert!(omp.home.join("exited").exists());
}

#[test]
fn a_server_at_work_outlasts_a_timeout_and_is_not_taken_to_have_found_nothing() {
    let omp = toy(4).with_file("a.toy", "busy\n");
    let change = edit("a.toy", "busy", "fine");
    let [late, unsure, edited] =
        omp.results([lsp("hover", 1, "busy"), lsp("diagnostics", 0, ""), change]);
    assert_says(&edited, "toy has not checked this change");
    assert_says(&late, "and is still at work");
    assert_eq!(unsure, "[toy's answer may be incomplete. It is still at work. Ask again.]");
}

#[test]
fn starting_a_server_needs_the_right_to_run_code() {
    let (omp, (tool, arguments)) = (toy(60), lsp("hover", 1, "old"));
    omp.model.then([calls(tool, arguments), says("ok")]);
    omp.run(["--approval-mode", "write", "-p", "go"]).exits(3);
    assert_says(&omp.last_request().tool_results()[0], "it starts toy");
}

#[test]
fn an_edit_tells_of_its_own_errors_once_a_server_runs_and_does_not_wait_long() {
    let results = toy(60).results([
        edit("a.toy", "old", "bad two"),
        lsp("diagnostics", 0, ""),
        edit("a.toy", "crash", "fine\nbad three"),
        edit("a.toy", "fine", "unchecked"),
    ]);
    let expected = [
        "Changed `a.toy` (+1 -1) at line 1.",
        "a.toy:1: error: bad two\na.toy:4: error: bad one",
        "Changed `a.toy` (+2 -1) at lines 2-3.\nNew errors, by toy:\na.toy:3: error: bad three",
        "Changed `a.toy` (+1 -1) at line 2.\n[toy has not checked this change. `lsp` gives its diagnostics.]",
    ];
    assert_eq!(results, expected);
}

#[test]
fn a_server_that_crashes_or_falls_silent_is_an_error_and_starts_again() {
    let [crashed, after] = toy(60).results([lsp("hover", 2, "crash"), lsp("hover", 1, "old")]);
    assert_eq!(
        crashed,
        "The language server toy stopped (exit 1). The next call starts it again.\nout of cheese"
    );
    assert_eq!(after, "about old");
    assert_says(&toy(1).results([lsp("hover", 3, "silence")])[0], "did not answer within 1 s");
}

#[test]
fn a_rename_that_reaches_out_of_the_workspace_changes_nothing() {
    let omp = toy(60).with_file("../outside.toy", "old\n");
    assert_says(&omp.results([lsp("rename", 1, "old")])[0], "outside the workspace");
    assert!(omp.read("a.toy").starts_with("old") && omp.read("../outside.toy") == "old\n");
}

#[test]
fn the_question_about_a_rename_shows_the_diff_of_every_file() {
    let (omp, (tool, arguments)) = (toy(60), lsp("rename", 1, "old"));
    omp.write("b.toy", "\u{feff}old\r\nend");
    let rename = || calls(tool, arguments.clone());
    omp.model.then([rename(), rename(), says("Done.")]);
    let mut session = omp.converse(RPC.into_iter().chain(["--approval-mode", "always-ask"]));
    session.send(json!({"type": "prompt", "text": "go"}));
    let mut seq = 0;
    let [start, refused, allowed] = ["once", "refuse", "once"].map(|choice| {
        let asked = session
            .until_event(|it| it["type"] == "approval_requested" && it["seq"].as_u64() > Some(seq));
        seq = asked["seq"].as_u64().unwrap();
        assert!(omp.read("a.toy").starts_with("old"));
        session
            .send(json!({"type": "answer", "call": asked["call"], "answer": {"choice": choice}}));
        asked["question"].clone()
    });
    session.until("turn_ended");
    assert_eq!([&start["tier"], &allowed["tier"]], ["exec", "write"]);
    let hunks = "@@ -1,2 +1,2 @@\n-old\n+new\n end\n\\ No newline at end of file\n";
    assert_eq!(allowed["details"][0]["path"], "a.toy");
    assert_eq!(allowed["details"][1], json!({"kind": "diff", "path": "b.toy", "hunks": hunks}));
    assert_eq!(refused, allowed);
    let results = omp.last_request().tool_results();
    assert_says(&results[0], "The user refused");
    assert_eq!(
        results[1],
        "Changed `a.toy` (+1 -1) at line 1.\nChanged `b.toy` (+1 -1) at line 1."
    );
    assert_eq!(omp.read("b.toy"), "\u{feff}new\r\nend");
}

#[test]
fn only_the_server_supplies_a_renames_edits() {
    let (omp, (tool, mut arguments)) = (toy(60), lsp("rename", 1, "old"));
    let at = json!({"line": 0, "character": 0});
    let insertion = json!({"range": {"start": at, "end": at}, "newText": "more"});
    arguments["edits"] = json!({"old_name": "old", "files": {"a.toy": [insertion]}});
    assert_says(&omp.result(tool, arguments), "takes no `edits`");
    assert!(omp.read("a.toy").starts_with("old"));
}

#[test]
fn no_answer_quotes_a_hidden_file() {
    let omp = toy(60).with_file("key.toy", "old unseen\n");
    omp.write(".omp/config.yml", "files.hidden: [key.toy]");
    let [uses, hover] = omp.results([lsp("references", 1, "old"), lsp("hover", 1, "old")]);
    let note = "[toy's answer may be incomplete. The user's rules keep some files out of it.]";
    assert_eq!([uses, hover], [format!("a.toy:1: old\n{note}"), note.into()]);
}

#[test]
fn a_cancelled_run_of_the_compiler_or_one_that_stopped_elsewhere_clears_no_file() {
    let omp = toy_for("rust", 60).with_file("b.toy", "");
    omp.write_home("server.py", include_str!("../../fixtures/slow_compiler.py"));
    let other = ("lsp", json!({"action": "diagnostics", "path": "b.toy"}));
    let [first, second, edited] =
        omp.results([lsp("diagnostics", 0, ""), other, edit("a.toy", "old", "new")]);
    assert_says(&edited, "toy has not checked this change");
    assert_eq!(first, "a.toy:1: error: moved");
    assert_says(&second, "errors in other files may have stopped the compiler");
}
