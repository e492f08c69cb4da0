//! What all tools have in common: how they are offered, and how calls to them are understood.

use omp_test_support::{calls, json, says};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

#[test]
fn the_first_request_is_small_and_has_the_first_look() {
    let omp = scenario([says("hi"), says("hi")]).with_file("src/a", "").in_repository();
    for number in 0..300 {
        omp.write(format!("untracked-{number:03}"), "");
    }
    omp.prompt("hello");
    let first = omp.last_request();
    assert!(first.raw().len() < 6500 && first.tool("eval").is_some(), "{}", first.raw().len());
    assert_eq!(first.user_messages(), ["hello"]);
    let facts = [
        "\\n\\n<at_start>\\nDate: 20",
        "Shell: bash ",
        "Git: on ",
        ", ?? untracked-000, ",
        "Files: src/ untracked-000 ",
        " more\\n",
    ];
    for fact in facts {
        assert_says(first.raw(), fact);
    }
    omp.write("a-new-file", "");
    omp.prompt_again("again");
    assert!(omp.last_request().extends(&first));
}

#[test]
fn tools_that_were_picked_are_declared_and_keep_their_old_names() {
    let omp = scenario([says("hi")]);
    omp.run(["--tools", "search,find", "-p", "hello"]).ok();
    assert_eq!(omp.last_request().tool_names(), ["grep", "glob"]);
}

#[test]
fn a_seldom_used_tool_is_described_and_called_without_a_change_to_the_requests_start() {
    let omp = scenario([]).with_file("a.rs", "");
    let [about, wrapped, as_object, direct, absent, broken] = omp.results([
        ("more_tools", json!({"tool": "glob"})),
        ("more_tools", json!({"tool": "glob", "arguments": r#"{"pattern": "*.rs"}"#})),
        ("more_tools", json!({"tool": "glob", "arguments": {"pattern": "*.rs"}})),
        ("glob", json!({"pattern": "*.rs"})),
        ("more_tools", json!({"tool": "teleport", "arguments": "{}"})),
        ("more_tools", json!({"tool": "glob", "arguments": "{}"})),
    ]);
    assert_says(&about, "it matches names at any depth");
    assert_eq!([wrapped, as_object, direct], ["a.rs\n"; 3]);
    assert_says(&absent, "`teleport` is not among these tools: glob, ");
    assert_says(&broken, "missing field `pattern`. `glob` takes pattern, path?");
    let requests = omp.requests();
    assert!(requests[0].tool("glob").is_none() && requests[0].offers("glob"));
    assert!(requests[1].extends(&requests[0]));
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn the_gate_judges_the_tool_that_runs_under_whatever_name_it_was_called() {
    let touch = json!({"command": "touch made"});
    let wrapped = json!({"tool": "bash", "arguments": touch.to_string()});
    let reply = calls("Bash", touch.clone()).calls("shell", touch).calls("more_tools", wrapped);
    let omp = scenario([reply, says("No.")]).with_config("tools.approval.bash: deny");
    omp.run(["-p", "go"]);
    let results = omp.last_request().tool_results();
    assert_eq!(results.iter().filter(|it| it.contains("`tools.approval.bash` says so")).count(), 3);
    assert!(!omp.path("made").exists());
}

#[test]
fn the_spellings_of_other_agents_are_understood_and_nothing_is_ignored_in_silence() {
    let omp = scenario([]).with_file("a", "one\ntwo\n");
    let todo = json!({"content": "x", "status": "completed", "activeForm": "Doing x"});
    let [flat, listed, late, held, noted] = omp.results([
        (
            "Edit",
            json!({"file_path": "a", "old_string": "two", "new_string": "2", "replace_all": false}),
        ),
        ("MultiEdit", json!({"path": "a", "edits": [{"old_string": "one", "new_string": ""}]})),
        ("Bash", json!({"command": "sleep 600", "timeout_ms": 900, "description": "Wait"})),
        ("bash", json!({"command": "touch made", "dry_run": true})),
        ("TodoWrite", json!({"todos": [todo]})),
    ]);
    assert_eq!(
        [flat, listed],
        ["Changed `a` (+1 -1) at line 2.", "Changed `a` (+1 -1) at line 1."]
    );
    assert_says(&late, "Timed out after 1 s");
    assert_says(&held, "it has no `dry_run`");
    assert!(!omp.path("made").exists());
    assert!(noted.starts_with("[Ignored: `activeForm`.") && noted.ends_with("1 of 1 done."));
}

#[test]
fn a_command_may_be_a_list_of_words_and_much_context_leaves_room_for_the_match() {
    let omp = scenario([]).with_file("a", "x\n".repeat(50) + "wanted\n").with_file("b", "\0");
    let [listed, found] = omp.results([
        ("bash", json!({"command": ["printf", "%s|", "a b", "$c"]})),
        ("grep", json!({"pattern": "wanted", "before": 40, "limit": 5})),
    ]);
    assert_says(&listed, "a b|$c|");
    assert_says(&found, "51:wanted");
    assert_says(&found, "Skipped 1 binary file");
}
