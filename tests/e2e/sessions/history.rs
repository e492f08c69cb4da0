//! A user's history in Claude Code and Codex comes along, and keeps up.

use std::fs;
use std::path::{Path, PathBuf};

use omp_test_support::{KEY, Protocol, Scenario, Value, json, says};

use crate::scenario;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/sessions");
const CODEX_SUBAGENT: &str = "codex-01a2d930-1343-7610-b972-77022d5cc4c3";
const CLAUDE_FILE: &str = ".claude/projects/-home-me-calc/c1a0de.jsonl";
const DIFF: &str = "@@ -1,2 +1,2 @@\n   def add(a, b):\n  -    return a - b\n  +    return a + b";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{name}.jsonl")).unwrap()
}

fn first_lines(text: &str, count: usize) -> String {
    text.split_inclusive('\n').take(count).collect()
}

/// The id of the one session, and the closing note.
#[track_caller]
fn import_from(omp: &Scenario, agent: &str) -> (String, String) {
    let run = omp.run(["import", "--from", agent]).ok();
    assert_eq!(run.stdout.lines().count(), 1, "{run}");
    (run.stdout.trim().into(), run.stderr)
}

fn state(omp: &Scenario, id: &str) -> Value {
    omp.run(["replay", id, "--state"]).ok().json()
}

fn transcript(omp: &Scenario, id: &str) -> String {
    omp.run(["replay", id]).ok().stdout
}

fn subagent(omp: &Scenario, id: &str) -> String {
    state(omp, id)["subagents"][0]["session"].as_str().unwrap().into()
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no {piece:?} in {text}");
    }
}

#[test]
fn a_session_of_claude_code_arrives_whole() {
    let omp = scenario([says("Going on.")]);
    omp.write_home(CLAUDE_FILE, fixture("claude").replace("pytest", &format!("pytest {KEY}")));
    let (id, note) = import_from(&omp, "claude");
    assert_has(&note, &["1 session imported"]);

    let text = transcript(&omp, &id);
    assert_has(&text, &["/model sonnet", "what is wrong", "Bash, failed", DIFF, "/thank warmly"]);
    assert_has(&text, &["the turn was cancelled", "2026-02-01 10:00:01", "pytest [masked:"]);
    let main = state(&omp, &id);
    assert_eq!(main["title"], "Fix the adder");
    // Six replies of its own and two of the subagent's, each counted once.
    let tokens = json!({"input": 24, "output": 80, "cache_read": 8000, "cache_write": 800});
    assert_eq!(main["spent"]["tokens"], tokens);
    let dollars = (24.0 * 3.0 + 80.0 * 15.0 + 8000.0 * 0.3 + 800.0 * 3.75) / 1e6;
    assert!((main["spent"]["dollars"].as_f64().unwrap() - dollars).abs() < 1e-9, "{main}");
    let child = transcript(&omp, &subagent(&omp, &id));
    assert_has(&child, &["where is add?", "def add", "It is in calc.py.", &id]);

    assert_has(&omp.run(["sessions", "search", "subtracted", "--all"]).ok().stdout, &[&id[..8]]);
    assert_has(&omp.run(["export", &id]).ok().stdout, &["why does add fail?"]);
    let page = omp.run(["export", &id, "--format", "html"]).ok().stdout;
    assert!(page.contains("why does add fail?") && !page.contains("a wrong turn"));

    omp.run(["--resume", &id, "-p", "next"]).ok();
    let sent = omp.last_request().raw().to_owned();
    assert_has(&sent, &["add() in calc.py was fixed", "It subtracted.", "by hand", "welcome"]);
    assert!(!sent.contains("pytest") && !sent.contains("a wrong turn"), "{sent}");
}

#[test]
fn a_subagent_with_a_file_of_its_own_is_read_from_that() {
    let line = |role: &str, text: &str| {
        let message = json!({"model": "m", "content": [{"type": "text", "text": text}]});
        json!({"type": role, "sessionId": "c1a0de", "agentId": "a1", "uuid": role,
               "isSidechain": true, "message": message})
    };
    let file = format!("{}\n{}\n", line("user", "where is add?"), line("assistant", "In full."));
    for place in ["/c1a0de/subagents/agent-a1", "/agent-a1"] {
        let omp = scenario([]);
        omp.write_home(CLAUDE_FILE, fixture("claude"));
        omp.write_home(CLAUDE_FILE.replace("/c1a0de", place), &file);
        let (id, _) = import_from(&omp, "claude");
        assert_has(&transcript(&omp, &subagent(&omp, &id)), &["In full."]);
    }
}

#[test]
fn a_session_of_codex_arrives_whole() {
    let omp = scenario([says("Going on.")]);
    omp.write_home(
        ".codex/sessions/2027/01/03/rollout-a-01a2d930-109f-7f50-9675-af9fbd803ed7.jsonl",
        fixture("codex"),
    );
    omp.write_home(
        format!(".codex/sessions/2027/01/04/{CODEX_SUBAGENT}.jsonl"),
        fixture(CODEX_SUBAGENT),
    );
    let (id, _) = import_from(&omp, "codex");

    let text = transcript(&omp, &id);
    assert_has(&text, &["Look at the file first.", "exec_command, failed", DIFF, "+fixed"]);
    assert!(!text.contains("environment_context"), "{text}");
    let main = state(&omp, &id);
    let requests =
        [fixture("codex"), fixture(CODEX_SUBAGENT)].concat().matches("token_usage_record").count();
    assert_eq!(main["spent"]["tokens"]["input"], 100 * requests);
    assert_eq!((&main["title"], &main["turns"]), (&json!("why does add fail?"), &json!(4)));
    assert_has(&transcript(&omp, &subagent(&omp, &id)), &["count the files", "Two files."]);

    omp.run(["--resume", &id, "-p", "next"]).ok();
    let sent = omp.last_request().raw().to_owned();
    assert_has(&sent, &["why does add fail?", "Reply 6.", "Delegated."]);
    assert!(!sent.contains("Reading it."), "{sent}");
}

#[test]
fn a_file_that_grows_line_by_line_stays_one_session_with_the_same_bill() {
    for name in ["claude", "codex", "pi"] {
        let (omp, whole) = (scenario([]), fixture(name));
        let import = || omp.run(["import", "it.jsonl"]).ok().stdout.trim().to_owned();
        let mut ids = Vec::new();
        for count in (4..whole.lines().count()).step_by(5).chain([usize::MAX, 4]) {
            omp.write("it.jsonl", first_lines(&whole, count));
            ids.push(import());
        }
        ids.dedup();
        assert_eq!(ids.len(), 1, "{name}");
        omp.write("it.jsonl", &whole);
        let spent = |session: &str| state(&omp, session)["spent"]["tokens"].clone();
        assert_eq!(spent(&ids[0]), spent("it.jsonl"), "{name}");
        assert_eq!(transcript(&omp, &ids[0]).matches("\n  why does add fail?").count(), 1);
    }
}

#[test]
fn what_was_said_in_omp_meanwhile_is_kept_even_past_their_compaction() {
    let omp = scenario([says("Said in omp."), says("ok")]);
    let whole = fixture("claude");
    // It ends with a call that is still running, and half a line.
    omp.write_home(CLAUDE_FILE, first_lines(&whole, 5) + "{\"parentUuid\":");
    let (id, _) = import_from(&omp, "claude");
    omp.run(["--resume", &id, "-p", "asked in omp"]).ok();

    omp.write_home(CLAUDE_FILE, &whole);
    let (again, note) = import_from(&omp, "claude");
    assert!(again == id && note.contains("1 continued"), "{note}");
    assert_has(&import_from(&omp, "claude").1, &["1 unchanged"]);
    omp.run(["--resume", &id, "-p", "next"]).ok();
    let sent = omp.last_request().raw().to_owned();
    assert_has(&sent, &["asked in omp", "Said in omp.", "1 failed", "You are welcome."]);
    assert_has(&omp.run(["replay", &id, "--verify"]).ok().stdout, &["match: 2,"]);
}

#[test]
fn a_file_that_was_changed_becomes_a_second_session_and_a_damaged_one_changes_nothing() {
    let (omp, whole) = (scenario([]), fixture("claude"));
    omp.write_home(CLAUDE_FILE, first_lines(&whole, 6));
    let (id, _) = import_from(&omp, "claude");
    let before = transcript(&omp, &id);

    omp.write_home(CLAUDE_FILE, format!("{whole}garbage\n{{}}\n"));
    assert_has(
        &omp.run(["import", "--from", "claude"]).exits(1).stderr,
        &["line 27 of", "not JSON"],
    );
    omp.write_home(CLAUDE_FILE, whole.replace("pytest", "tox"));
    let (second, note) = import_from(&omp, "claude");
    assert!(second != id && note.contains("a second one"), "{note}");
    assert_eq!(transcript(&omp, &id), before);
    assert_eq!(import_from(&omp, "claude").0, second);
}

#[test]
fn a_folder_gives_each_format_at_any_depth_and_an_absent_history_is_named() {
    let omp = scenario([])
        .with_file("in/a/b/c/d/one.jsonl", fixture("claude"))
        .with_file("in/copy.jsonl", fixture("claude"))
        .with_file("in/e/two.jsonl", fixture("codex"))
        .with_file("in/history.jsonl", "{\"display\":\"hello\"}\n");
    let run = omp.run(["import", "in"]).ok();
    assert_has(&run.stderr, &["2 sessions imported, 0 continued, 1 unchanged", "history.jsonl"]);
    assert_has(&omp.run(["import", "--from", "pi"]).exits(1).stderr, &[".pi/agent/sessions"]);
}

/// `OMP_TEST_SESSIONS=FOLDER` checks the files of another folder in place of the fixtures.
#[test]
fn every_session_verifies_exports_and_goes_on_in_every_protocol() {
    let folder = std::env::var_os("OMP_TEST_SESSIONS").map_or(FIXTURES.into(), PathBuf::from);
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|it| it == "jsonl")).collect();
    assert!(!files.is_empty());
    for file in files {
        check(&file);
    }
}

fn check(file: &Path) {
    println!("{}", file.display());
    let omp = scenario(Protocol::ALL.map(|_| says("ok")))
        .with_models(json!({"contextWindow": 10_000_000}));
    let id = omp.run(["import", file.to_str().unwrap()]).ok().stdout.trim().to_owned();
    for format in ["hindsight", "html"] {
        omp.run(["export", &id, "--format", format, "-o", "export"]).ok();
    }
    for protocol in Protocol::ALL {
        // The scripted model refuses unpaired calls, foreign signatures and illegal ids.
        let run =
            omp.run(["--cwd", ".", "--model", &protocol.model(), "--resume", &id, "-p", "next"]);
        assert_eq!(run.ok().stdout, "ok\n");
        let body = omp.last_request().body;
        if let Protocol::Messages | Protocol::Gemini = protocol {
            let messages = body.get("contents").unwrap_or(&body["messages"]).as_array().unwrap();
            let by_user: Vec<_> = messages.iter().map(|it| it["role"] == "user").collect();
            assert!(
                by_user[0] && by_user.windows(2).all(|pair| pair[0] || pair[1]),
                "{protocol:?}"
            );
        }
    }
    assert_eq!(omp.requests().len(), Protocol::ALL.len());
    omp.run(["replay", &id, "--verify"]).ok();
}
