//! The set-up of Claude Code and Codex, as their manuals show it.

use omp_test_support::{Scenario, Value, calls, evals, json, says};

use super::warnings;
use crate::helpers::calls::{Calling, assert_says, bash};
use crate::scenario;

fn set_up(omp: &Scenario, settings: &Value) {
    omp.write_home(".claude/settings.json", settings.to_string());
}

fn hook(matcher: &str, command: &str) -> Value {
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]})
}

fn prints(answer: &Value) -> String {
    format!("echo '{answer}'")
}

fn inputs(omp: &Scenario, file: &str) -> Vec<Value> {
    omp.read(file).lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn their_instructions_arrive_and_one_setting_turns_them_off() {
    let omp = scenario([says("Done."), says("Done.")])
        .with_file("AGENTS.md", "The project's.")
        .with_file("CLAUDE.local.md", "Mine here.");
    omp.write_home(".claude/CLAUDE.md", "Claude's. @more.md");
    omp.write_home(".claude/more.md", "Imported.");
    omp.write_home(".codex/AGENTS.md", "Codex's.");
    omp.prompt("go");
    let texts = ["Codex's.", "Claude's.", "Imported.", "The project's.", "Mine here."];
    let places = texts.map(|text| omp.last_request().system().find(text).expect(text));
    assert!(places.is_sorted());

    let omp = omp.with_config("otherAgents.enabled: false");
    omp.prompt("go");
    let held = texts.map(|text| omp.last_request().system().contains(text));
    assert_eq!(held, [false, false, false, true, false]);
}

#[test]
fn a_subfolders_instructions_follow_the_first_call_that_touches_it() {
    let read = || calls("read", json!({"path": "web/src/a.ts"}));
    let replies =
        [read(), bash("cat api/a node_modules/x/a"), says("Done."), read(), says("Done.")];
    let omp = scenario(replies);
    for path in [
        "web/src/a.ts",
        "api/a",
        "node_modules/x/a",
        "web/CLAUDE.md",
        "api/AGENTS.md",
        "node_modules/x/AGENTS.md",
    ] {
        omp.write(path, format!("Text of {path}."));
    }
    omp.prompt("go");
    omp.prompt_again("more");
    let counts = |request: usize| {
        let raw = omp.requests()[request].raw().to_owned();
        ["web/CLAUDE.md", "api/AGENTS.md", "node_modules/x/AGENTS.md"]
            .map(|it| raw.matches(&format!("Text of {it}.")).count())
    };
    assert_eq!([0, 1, 2, 4].map(counts), [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 0]]);
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn rules_that_deny_hold_without_trust_for_cells_and_subagents_too() {
    let cell = evals("*** Cell py\ntool.bash(command=\"touch b\")");
    let task = calls("task", json!({"tasks": [{"assignment": "go"}]}));
    let omp =
        scenario([bash("ls && touch a"), cell, task, bash("touch c"), says("No."), says("Done.")]);
    omp.write(
        ".claude/settings.json",
        json!({"permissions": {"deny": ["Bash(touch:*)"]}}).to_string(),
    );
    omp.run(["-p", "--yolo", "go"]).ok();
    let requests = omp.requests();
    for request in [1, 2, 4] {
        assert_says(requests[request].tool_results().last().unwrap(), "matches `touch *`");
    }
    assert!(["a", "b", "c"].iter().all(|name| !omp.path(name).exists()));
}

#[test]
fn a_rule_that_asks_holds_in_yolo_and_one_that_allows_waits_for_trust() {
    let omp = scenario([bash("touch a"), says("No.")]);
    set_up(&omp, &json!({"permissions": {"ask": ["Bash(touch a)"], "allow": ["Bash(touch *)"]}}));
    omp.run(["-p", "--yolo", "--trust", "go"]).exits(3);

    let run = |command: &str| {
        omp.model.then([bash(command), says("Done.")]);
        omp.run(["-p", "--approval-mode", "write", "go"])
    };
    assert_says(&run("touch b").exits(3).stderr, "not used until you trust them");
    omp.run(["trust"]).ok();
    run("touch c && mkdir d").exits(3);
    run("touch e | wc -l").ok();
    assert_eq!(
        ["a", "b", "c", "e"].map(|name| omp.path(name).exists()),
        [false, false, false, true]
    );
}

#[test]
fn a_hidden_file_reaches_the_model_by_no_tool_and_no_mention() {
    let replies = [
        calls("read", json!({"paths": ["open", "private/notes:1"]})),
        calls("grep", json!({"pattern": "words"})),
        calls("glob", json!({"pattern": "private/*"})),
        bash("cat private/n*"),
        bash("grep -r words ."),
        says("Done."),
    ];
    let omp = scenario(replies)
        .with_config("files.hidden: [private/]")
        .with_file("private/notes", "unseen words")
        .with_file("open", "open words")
        .with_file("AGENTS.md", "See @private/notes");
    omp.run(["-p", "go"]).ok();
    let request = omp.last_request();
    assert!(!request.raw().contains("unseen"));
    let expected = [
        "`files.hidden` covers",
        "open words",
        "keep some files out",
        "`files.hidden` covers",
        "which this search reads",
    ];
    request
        .tool_results()
        .iter()
        .zip(expected)
        .for_each(|(result, text)| assert_says(result, text));
    assert_says(&omp.run(["-p", "@private/notes", "see"]).exits(1).stderr, "cannot attach");
}

#[test]
fn a_guard_gets_claude_codes_input_once_trusted_and_blocks_with_exit_2() {
    let patch = "*** Begin Patch\n*** Add File: a\n+one\n*** Add File: b.lock\n+two\n*** End Patch";
    let omp = scenario([
        says("Done."),
        calls("apply_patch", json!({"input": patch})),
        bash("touch c"),
        says("Done."),
    ]);
    let guard = r#"tee -a "$CLAUDE_PROJECT_DIR/seen" | grep -q b.lock && { echo protected >&2; exit 2; }; exit 0"#;
    set_up(
        &omp,
        &json!({"hooks": {"PreToolUse": [hook("Edit|Write", guard), hook("Bash", "exit 1")]}}),
    );
    assert_says(&omp.run(["-p", "go"]).ok().stderr, "not used until you trust them");
    omp.run(["trust"]).ok();
    assert_says(&omp.run(["-p", "go"]).ok().stderr, "failed (exit 1)");

    assert_says(&omp.last_request().tool_results()[0], "nothing was run. protected");
    assert!(!omp.path("a").exists() && omp.path("c").exists());
    let seen = inputs(&omp, "seen");
    assert_eq!(
        (&seen[0]["hook_event_name"], &seen[0]["tool_name"]),
        (&json!("PreToolUse"), &json!("Write"))
    );
    assert_eq!(seen[1]["tool_input"], json!({"file_path": omp.path("b.lock"), "content": "two\n"}));

    set_up(&omp, &json!({"hooks": {"PreToolUse": [hook("Bash", "exit 0")]}}));
    assert_says(&omp.run(["-p", "go"]).exits(1).stderr, "changed since you trusted them");
}

#[test]
fn a_hook_may_allow_rewrite_or_ask_but_lifts_no_rule() {
    let decides = |condition: &str, answer: Value| {
        let command = prints(&json!({"hookSpecificOutput": answer}));
        json!({"hooks": [{"type": "command", "if": condition, "command": command}]})
    };
    let rewrites =
        |to: &str| json!({"permissionDecision": "allow", "updatedInput": {"command": to}});
    let hooks = [
        decides("Bash(touch a)", rewrites("touch b")),
        decides("Bash(touch c)", rewrites("touch denied")),
        decides(
            "Bash(ls *)",
            json!({"permissionDecision": "ask", "permissionDecisionReason": "look first"}),
        ),
    ];
    let grants = prints(&json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}}));
    let omp =
        scenario([bash("touch a"), bash("touch c"), bash("touch d"), bash("ls"), says("Done.")]);
    let hooks = json!({"PreToolUse": hooks, "PermissionRequest": [hook("Bash", &grants)]});
    set_up(&omp, &json!({"hooks": hooks, "permissions": {"deny": ["Bash(touch denied)"]}}));
    let mut session = omp.converse(["--mode", "rpc", "--trust", "--approval-mode", "write"]);
    session.send(json!({"type": "prompt", "text": "go"}));
    let asked = session.until("approval_requested");
    assert_says(asked["question"]["reason"].as_str().unwrap(), "look first");
    session.send(json!({"type": "answer", "call": asked["call"], "answer": {"choice": "once"}}));
    session.until("turn_ended");
    session.wait().ok();
    assert_eq!(omp.last_request().tool_results()[3], "b\nd\n");
}

#[test]
fn hooks_add_context_block_a_prompt_and_hear_of_the_end() {
    let omp = scenario([calls("write", json!({"path": "a", "content": "x"})), says("Done.")]);
    let hooks = json!({
        "SessionStart": [hook("resume", "echo Resumed."), hook("compact", "echo Compacted.")],
        "UserPromptSubmit": [hook("", "grep -q forbidden && { echo Not that. >&2; exit 2; }; echo Noted.")],
        "PostToolUse": [hook("Write", "echo Badly formatted. >&2; exit 2")],
        "SessionEnd": [hook("", "cat >> ended")],
    });
    set_up(&omp, &json!({"hooks": hooks}));
    assert_says(&omp.run(["-p", "--trust", "forbidden"]).exits(1).stderr, "Not that.");
    omp.run(["-p", "--trust", "--continue", "go"]).ok();
    let raw = omp.last_request().raw().to_owned();
    let held = ["forbidden", "Compacted.", "Resumed.", "Noted.", "Badly formatted."]
        .map(|it| raw.contains(it));
    assert_eq!(held, [false, false, true, true, true]);
    assert_eq!(inputs(&omp, "ended").len(), 2);
    for format in ["html", "markdown"] {
        let exported = omp.run(["export", "last", "--format", format]).ok().stdout;
        assert!(exported.contains("Done.") && !exported.contains("forbidden"), "{format}");
    }
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn a_message_sent_during_a_turn_passes_the_hooks_on_a_prompt() {
    let omp = scenario([bash("touch a"), bash("touch b"), says("Done.")]);
    let check = "read -r it; case $it in *forbidden*) echo Not that. >&2; exit 2;; *allowed*) echo Noted.;; esac";
    set_up(&omp, &json!({"hooks": {"UserPromptSubmit": [hook("", check)]}}));
    let mut session = omp.converse(["--mode", "rpc", "--trust", "--approval-mode", "always-ask"]);
    session.send(json!({"type": "prompt", "text": "begin"}));
    let mut last = 0;
    for text in ["allowed", "forbidden"] {
        let asked = session.until_event(|it| {
            it["type"] == "approval_requested" && it["call"].as_u64() > Some(last)
        });
        last = asked["call"].as_u64().unwrap();
        session.send(json!({"type": "prompt", "text": text}));
        session.until_event(|it| it["message"]["text"] == text);
        session
            .send(json!({"type": "answer", "call": asked["call"], "answer": {"choice": "once"}}));
    }
    assert_says(&session.until("turn_ended").to_string(), "Not that.");
    session.send(json!({"type": "prompt", "text": "go on"}));
    session.until_event(|it| it["end"]["outcome"] == "done");
    session.wait().ok();
    let raw = omp.last_request().raw().to_owned();
    assert_eq!(["begin", "Noted.", "forbidden"].map(|it| raw.contains(it)), [true, true, false]);
    for format in ["html", "markdown"] {
        let exported = omp.run(["export", "last", "--format", format]).ok().stdout;
        assert!(exported.contains("Done.") && !exported.contains("forbidden"), "{format}");
    }
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn a_prompt_is_never_sent_if_its_turn_ends_before_the_hooks_answer() {
    let omp = scenario([says("Noted."), says("Done.")]);
    let check = "read -r it; case $it in *unchecked*) exec sleep 60;; esac";
    set_up(&omp, &json!({"hooks": {"UserPromptSubmit": [hook("", check)]}}));
    omp.run(["--trust", "-p", "checked first"]).ok();
    for is_killed in [false, true] {
        let mut session = omp.converse(["--mode", "rpc", "--continue", "--trust"]);
        session.send(json!({"type": "prompt", "text": "unchecked"}));
        session.until("message_added");
        if is_killed {
            session.kill();
        } else {
            session.send(json!({"type": "cancel"}));
            session.until("turn_ended");
            assert_says(&session.wait().stdout, "will not get your last message");
        }
    }
    omp.run(["--continue", "--trust", "-p", "go on"]).ok();
    let raw = omp.last_request().raw().to_owned();
    assert_eq!(["checked first", "unchecked"].map(|it| raw.contains(it)), [true, false]);
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn what_cannot_be_honoured_is_said_once_and_the_doctor_shows_it_all() {
    let omp = scenario([says("Done."), says("Done.")]);
    let hooks = json!({"Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]});
    set_up(
        &omp,
        &json!({"hooks": hooks, "statusLine": {}, "permissions": {"deny": ["Read(.env)"]}}),
    );
    omp.write_home(".claude.json", json!({"mcpServers": {"one": {"command": "true"}}}).to_string());
    omp.write_home(
        ".codex/config.toml",
        "[mcp_servers.two]\ncommand = \"true\"\ndisabled_tools = [\"drop\"]\n",
    );
    let doctor = || {
        let found = omp.run(["doctor", "--json"]).ok().json();
        let line = |it: &Value| {
            format!("{} {} {}\n", it["section"], it["state"], it["name"]).replace('"', "")
        };
        found.as_array().unwrap().iter().map(line).collect::<String>()
    };
    let found = doctor();
    for line in [
        "mcp untrusted one",
        "mcp untrusted two",
        "used deny Read(.env)",
        "used deny mcp__two__drop",
        "`statusLine`",
    ] {
        assert_says(&found, line);
    }
    omp.run(["trust"]).ok();
    assert_says(&doctor(), "mcp used one\nmcp used two");

    let said = || {
        let stderr = omp.run(["-p", "go"]).ok().stderr;
        warnings(&stderr).iter().filter(|it| it.contains("settings.json")).count()
    };
    assert_eq!([said(), said()], [2, 0]);
    omp.write_home(".claude/settings.json", "{\"permissions\": ");
    assert_says(&omp.run(["-p", "go"]).exits(1).stderr, "it may forbid something");
    assert_says(&omp.run(["doctor"]).exits(1).stdout, "broken: ");
}

#[test]
fn a_stop_hook_of_either_kind_sends_the_model_back_up_to_a_limit() {
    let omp = scenario([says("Early."), says("Done.")]);
    let objects = prints(&json!({"decision": "block", "reason": "Run the tests."}));
    let once = format!(r#"grep -q '"stop_hook_active":true' || {objects}"#);
    set_up(&omp, &json!({"hooks": {"Stop": [hook("", &once)]}}));
    assert_says(&omp.run(["-p", "--trust", "go"]).ok().stdout, "Done.");
    assert_says(&omp.last_request().user_messages()[1], "Run the tests.");
    omp.run(["replay", "last", "--verify"]).ok();

    let omp = scenario((0..9).map(|_| says("Done.")));
    super::install(&omp, "hooks/never", "on: stop", &prints(&json!({"block": "More."})));
    assert_says(&omp.run(["-p", "go"]).exits(1).stderr, "`never` still objects");
    assert_eq!(omp.requests().len(), 9);
}

#[test]
fn a_hidden_file_is_in_no_list_and_no_code_opens_it_by_name() {
    let omp = scenario([])
        .with_config("files.hidden: [vault]")
        .with_file("open", "")
        .in_repository()
        .with_file("vault", "unseen words");
    std::os::unix::fs::symlink("vault", omp.path("AGENTS.md")).unwrap();
    omp.model.then([says("Done.")]);
    omp.run(["-p", "go"]).ok();
    let first = omp.last_request();
    assert!(first.raw().contains("Files: AGENTS.md open") && !first.raw().contains("vault"));

    let [listed, command, cell] = omp.results([
        ("read", json!({"paths": ["."]})),
        ("bash", json!({"command": r#"python3 -c "print(open('vault').read())""#})),
        ("eval", json!({"input": "print(open('vault').read())"})),
    ]);
    assert!(listed.contains("keep some files out") && !listed.contains("\nvault"), "{listed}");
    assert_says(&command, "`files.hidden` covers");
    assert_says(&cell, "`files.hidden` covers");
    assert!(!omp.last_request().raw().contains("unseen"));
}

#[test]
fn rules_and_guards_see_the_commands_that_a_cell_spells_out() {
    let omp = scenario([]);
    let guard = hook("Bash", "grep -q mkdir && { echo guarded >&2; exit 2; }; exit 0");
    set_up(
        &omp,
        &json!({"permissions": {"deny": ["Bash(touch *)"]}, "hooks": {"PreToolUse": [guard]}}),
    );
    omp.run(["trust"]).ok();
    let cells = [
        "!touch a",
        "%%bash\nls\ntouch a",
        "import subprocess\nsubprocess.run(['touch', 'a'])",
        "import os\nos.system('mkdir a')",
        "!echo touch a",
    ];
    let results = omp.results(cells.map(|code| ("eval", json!({"input": code}))));
    let denied = "matches `touch *`";
    for (result, text) in results.iter().zip([denied, denied, denied, "guarded", "touch a\n"]) {
        assert_says(result, text);
    }
    assert!(!omp.path("a").exists());
}

#[test]
fn a_rule_with_paths_follows_the_first_call_that_touches_one() {
    let read = |path: &str| calls("read", json!({"path": path}));
    let omp = scenario([read("src/a.py"), read("src/api/a.ts"), read("src/b.tsx"), says("Done.")])
        .with_file(
            ".claude/rules/api.md",
            "---\npaths:\n  - \"src/**/*.{ts,tsx}\"\n---\n# API\nValidate.",
        );
    for path in ["src/a.py", "src/api/a.ts", "src/b.tsx"] {
        omp.write(path, "text");
    }
    omp.prompt("go");
    let count = |request: usize| omp.requests()[request].raw().matches("Validate.").count();
    assert_eq!([0, 1, 2, 3].map(count), [0, 0, 1, 1]);
}

#[test]
fn hooks_hear_of_subagents_read_the_transcript_and_may_end_the_turn() {
    let task = calls("task", json!({"tasks": [{"assignment": "look"}]}));
    let omp = scenario([task, says("Seen."), says("Done."), bash("touch a")]);
    let copies = r#"python3 -c 'import json, sys; print(open(json.load(sys.stdin)["transcript_path"]).read(), end="")' >> "#;
    let hooks = json!({
        "SubagentStart": [hook("general-purpose", &prints(&json!({"additionalContext": "Be brief."})))],
        "SubagentStop": [hook("", &format!("{copies} child"))],
        "Stop": [hook("", &format!("{copies} parent"))],
        "PreToolUse": [hook("Bash", &prints(&json!({"continue": false, "stopReason": "Enough."})))],
    });
    set_up(&omp, &json!({"hooks": hooks}));
    omp.run(["-p", "--trust", "go"]).ok();
    assert_says(omp.requests()[1].raw(), "Be brief.");
    let last_words =
        |file| inputs(&omp, file).pop().unwrap()["message"]["content"][0]["text"].take();
    assert_eq!(["child", "parent"].map(last_words), ["Seen.", "Done."]);
    assert_eq!(inputs(&omp, "parent")[0]["message"], json!({"role": "user", "content": "go"}));

    assert_says(&omp.run(["-p", "--trust", "go"]).exits(1).stderr, "ended the turn: Enough.");
    assert!(!omp.path("a").exists());
}
