//! What a script or a CI job relies on: a result, a schema, a limit on steps, and more folders.

use omp_test_support::{Scenario, calls, json, refuses, says};

use crate::helpers::calls::{assert_says, bash};
use crate::scenario;

const SCHEMA: &str =
    r#"{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}"#;

#[test]
fn json_mode_ends_with_the_result_of_this_run() {
    let cost = json!({"cost": {"input": 1, "output": 0, "cacheRead": 0, "cacheWrite": 0}});
    let replies =
        [bash("echo a > a").tokens(1000, 1), says("Made.").tokens(1000, 2), refuses(400, "no")];
    let omp = scenario(replies).with_models(cost);
    let result = omp.run(["--mode", "json", "go"]).ok().result();
    assert_eq!(result["session"], omp.events()[0]["id"]);
    assert_eq!([&result["outcome"], &result["answer"]], ["done", "Made."]);
    assert_eq!(result["receipt"]["files"][0]["path"], "a");
    assert_eq!(
        (&result["cost"]["dollars"], &result["cost"]["tokens"]["output"]),
        (&json!(0.002), &json!(3))
    );

    let result = omp.run(["-c", "--mode", "json", "again"]).exits(1).result();
    assert_eq!((&result["outcome"], &result["exit_status"]), (&json!("failed"), &json!(1)));
    assert!(result["answer"].is_null() && result["error"]["message"].is_string());
    assert_eq!(result["cost"]["tokens"]["input"], 0);
}

#[test]
fn json_mode_has_a_result_even_if_no_turn_began() {
    let omp = scenario([]);
    for flags in [["--model", "no/such"], ["--resume", "none"], ["--output-schema", "absent"]] {
        let run = omp.run(["--mode", "json", "go"].into_iter().chain(flags));
        let result = run.json();
        assert_eq!([&result["type"], &result["outcome"]], ["result", "failed"]);
        assert!(result["exit_status"] == run.code && result["session"].is_null());
        assert_says(&run.stderr, result["error"]["message"].as_str().unwrap());
    }
}

#[test]
fn no_json_line_holds_a_character_that_some_readers_break_lines_at() {
    let (text, breaks) = ("a\u{85}b\u{2028}c\u{2029}d", ['\u{85}', '\u{2028}', '\u{2029}']);
    let omp = scenario([says(text), says(text)]);
    let run = omp.run(["--mode", "json", text]).ok();
    assert_eq!(run.result()["answer"], text);
    let mut rpc = omp.converse(["--mode", "rpc"]);
    rpc.send(json!({"type": "prompt", "text": text}));
    rpc.until("turn_ended");
    let others = [&["replay", "--events"][..], &["export", "--format", "jsonl"], &["export"]];
    let others = others.map(|arguments| omp.run(arguments.iter().copied()).ok().stdout);
    for output in [run.stdout, rpc.stdout()].iter().chain(&others) {
        assert!(output.contains("u2028") && !output.contains(breaks), "{output}");
    }
}

#[test]
fn a_reply_is_asked_for_again_until_it_fits_the_schema() {
    let replies = [says("Three."), says(r#"{"n": "3"}"#), says("```json\n{\n\"n\": 3\n}\n```")];
    let omp = scenario(replies).with_file("schema.json", format!("\u{feff}{SCHEMA}\r\n"));
    assert_eq!(omp.run(["--output-schema", "schema.json", "-p", "go"]).ok().stdout, "{\"n\":3}\n");
    let request = omp.last_request();
    assert_says(&request.system(), r#""required":["n"]"#);
    assert_says(&request.user_messages()[1], "it is not JSON");
    assert_says(&request.user_messages()[2], "/n");

    omp.model.then([says(r#"{"n": 4}"#)]);
    let run = omp.run(["--output-schema", "schema.json", "--mode", "json", "go"]).ok();
    assert_eq!(run.result()["output"], json!({"n": 4}));

    omp.model.respond_with(|_| Some(says("{}")));
    let run = omp.run(["--output-schema", "schema.json", "-p", "go"]).exits(1);
    assert_says(&run.stderr, "after 4 tries");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_schema_that_cannot_be_used_is_refused_before_any_request() {
    let omp = scenario([]).with_file("other.json", SCHEMA);
    for schema in ["", "{", r#"{"type": "text"}"#, r#"{"$ref": "other.json"}"#, "[]"] {
        omp.write("schema.json", schema);
        let run = omp.run(["--output-schema", "schema.json", "-p", "go"]).exits(2);
        assert_says(&run.stderr, "is not a usable JSON Schema");
    }
}

#[test]
fn a_turn_stops_at_its_steps() {
    let omp = scenario([bash("touch a"), bash("touch b"), bash("touch c"), says("Done.")]);
    assert_says(&omp.run(["--max-steps", "2", "-p", "go"]).exits(1).stderr, "limit of 2 steps");
    assert!(omp.path("b").exists() && omp.requests().len() == 2);
    assert_eq!(omp.run(["--max-steps", "2", "-c", "-p", "go on"]).ok().stdout, "Done.\n");
}

fn with_library() -> Scenario {
    scenario([]).with_file("../library/old.txt", "a needle\n")
}

#[test]
fn an_added_folder_is_searched_and_written_like_the_workspace() {
    let omp = with_library();
    let write = || calls("write", json!({"path": "../library/new.txt", "content": "new"}));
    omp.model.then([write(), says("Refused.")]);
    omp.run(["--approval-mode", "write", "-p", "go"]).exits(3);

    omp.model.then([write().calls("grep", json!({"pattern": "needle"})), says("Done.")]);
    omp.run(["--approval-mode", "write", "--add-dir", "../library", "-p", "go"]).ok();
    assert_eq!(omp.read("../library/new.txt"), "new");
    assert_says(&omp.last_request().tool_results()[1], "old.txt");
    assert_says(omp.last_request().raw(), "Also in the workspace");

    for wrong in ["../absent", "../library/old.txt"] {
        assert_says(&omp.run(["--add-dir", wrong, "-p", "go"]).exits(2).stderr, "cannot add");
    }
}

#[test]
fn a_resumed_session_keeps_its_added_folders_until_others_are_named() {
    let omp = with_library().with_file("../private/file", "");
    let writes = |flags: &[&str], status| {
        let write = calls("write", json!({"path": "../library/new.txt", "content": "new"}));
        omp.model.then([write, says("Done.")]);
        omp.run(flags.iter().copied().chain(["--approval-mode", "write", "-p", "go"]))
            .exits(status);
        let _ = std::fs::remove_file(omp.path("../library/new.txt"));
    };
    writes(&["--add-dir", "../library"], 0);
    writes(&["--continue"], 0);
    writes(&["--continue", "--add-dir", "."], 3);
    writes(&["--continue"], 3);

    writes(&["--continue", "--add-dir", "../library"], 0);
    std::fs::remove_dir_all(omp.path("../library")).unwrap();
    std::os::unix::fs::symlink("private", omp.path("../library")).unwrap();
    writes(&["--continue"], 3);
}

#[test]
fn what_a_command_changes_in_an_added_folder_can_be_undone() {
    let omp = with_library();
    let script = "open('../library/old.txt', 'w'); open('../library/new.txt', 'w')";
    omp.model.then([bash(&format!("python3 -c \"{script}\"")), says("Done.")]);
    omp.run(["--add-dir", "../library", "-p", "go"]).ok();
    assert_eq!(omp.read("../library/old.txt"), "");
    omp.run(["undo", "--yes"]).ok();
    assert_eq!(omp.read("../library/old.txt"), "a needle\n");
    assert!(!omp.path("../library/new.txt").exists());
}
