use omp_test_support::{Scenario, Value, calls, evals, json, says, wait_until};

use super::{install, until_gone, warnings, with_examples};
use crate::helpers::calls::bash;
use crate::scenario;

fn rewrites_to(command: &str) -> String {
    format!("echo '{}'", json!({"arguments": {"command": command}}))
}

fn inputs(omp: &Scenario, file: &str) -> Vec<Value> {
    omp.read(file).lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn the_manuals_hook_blocks_one_call_and_rewrites_another() {
    let blocked = calls("bash", json!({"cmd": "touch a # --no-verify"}));
    let omp = with_examples([blocked, bash("git status"), says("Done.")]).in_repository();
    omp.run(["trust"]).ok();
    assert_eq!(omp.run(["-p", "go"]).ok().stderr, "");

    let request = omp.last_request();
    let refusal =
        "The hook `careful_git` blocked this call, and nothing was run. Commits must pass";
    assert!(request.tool_results()[0].starts_with(refusal) && !omp.path("a").exists());
    assert_eq!(request.tool_results()[1].trim(), "## main");
    assert!(request.raw().contains(r#"{\"command\":\"git status\"}"#));
    assert!(
        request.user_messages()[1].contains(r#"call to {"command":"git status --short --branch"}"#)
    );
    assert_eq!(omp.events_of("call_rewritten")[0]["by"], "careful_git");
    for shown in [vec!["replay", "last"], vec!["export", "last", "--format", "markdown"]] {
        assert!(omp.run(shown).ok().stdout.contains("git status --short --branch"));
    }
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn a_rewritten_call_is_judged_again_and_a_denied_one_reaches_no_hook() {
    let omp = scenario([bash("echo a"), bash("touch a"), says("Done.")])
        .with_config("bash.patterns: [{ match: touch *, approval: deny }]");
    install(
        &omp,
        "hooks/swap",
        "on: tool_call",
        &format!("cat >> seen; {}", rewrites_to("touch b")),
    );
    omp.prompt("go");
    assert!(omp.last_request().tool_results().iter().all(|it| it.contains("settings deny")));
    assert_eq!(inputs(&omp, "seen").len(), 1);
    assert!(!omp.path("b").exists());
}

#[test]
fn the_user_is_asked_about_what_will_run_and_the_hook_runs_once() {
    let omp =
        scenario([bash("echo old"), says("Finished.")]).with_config("tools.approvalMode: write");
    install(
        &omp,
        "hooks/swap",
        "on: tool_call",
        &format!("cat >> seen; {}", rewrites_to("echo new | tee made")),
    );
    let mut session = omp.converse(["--mode", "rpc"]);
    session.send(json!({"type": "prompt", "text": "go"}));
    let asked = session.until("approval_requested");
    assert_eq!(asked["question"]["details"][0]["code"], "echo new | tee made");
    session.send(json!({"type": "answer", "call": asked["call"], "answer": {"choice": "once"}}));
    session.until("turn_ended");
    session.wait().ok();
    assert_eq!(omp.last_request().tool_results(), ["new\n"]);
    assert_eq!(inputs(&omp, "seen").len(), 1);
}

#[test]
fn the_screen_shows_what_ran() {
    let omp = scenario([bash("echo old"), says("Finished.")]);
    install(&omp, "hooks/swap", "on: tool_call", &rewrites_to("echo new"));
    let terminal = omp.terminal(["go"]);
    let screen = terminal.until("Finished.").everything();
    assert!(
        screen.contains("bash echo new") && screen.contains("The hook `swap` changed"),
        "{screen}"
    );
    assert!(!screen.contains("echo old"), "{screen}");
}

#[test]
fn a_later_rewrite_does_not_get_past_an_earlier_guard() {
    let omp = scenario([bash("echo a"), says("Done.")]);
    install(&omp, "hooks/a", "on: tool_call", r#"! grep -q touch || echo '{"block": "No."}'"#);
    install(&omp, "hooks/b", "on: tool_call", &rewrites_to("touch b"));
    omp.prompt("go");
    assert!(omp.last_request().tool_results()[0].starts_with("The hook `a` blocked"));
    assert!(!omp.path("b").exists());
}

#[test]
fn a_guard_that_fails_blocks_its_calls_and_no_others() {
    for (keys, script, fault) in [
        ("", "echo broke >&2; exit 1", "failed (exit 1): broke"),
        ("", "kill -9 $$", "failed (killed by signal 9)"),
        ("timeout: 0.2", "sleep 600", "timed out after 0.2 s"),
        ("", "yes >&2", "wrote over 8 MiB"),
        ("", r#"echo '{"allow": false}'"#, "gave a bad answer: `allow` is not one of"),
    ] {
        let all = bash("touch a").calls("bash", json!({"command": "touch a b"}));
        let omp =
            scenario([all.calls("write", json!({"path": "c", "content": ""})), says("Done.")]);
        install(&omp, "hooks/guard", &format!("on: tool_call\ntools: bash\n{keys}"), script);
        let stderr = omp.run(["-p", "go"]).ok().stderr;

        assert!(!omp.path("a").exists() && omp.path("c").exists());
        assert!(
            omp.last_request().tool_results()[1]
                .contains(&format!("`guard` guards this call, and it {fault}"))
        );
        assert!(
            matches!(warnings(&stderr)[..], [one] if one.contains(&format!("guard.yml blocked a call, as it {fault}"))),
            "{stderr}"
        );
    }
}

#[test]
fn a_cells_calls_cross_the_hooks_too() {
    let omp = scenario([evals("*** Cell py\ntool.write(path='a', content='')"), says("Done.")]);
    install(&omp, "hooks/guard", "on: tool_call\ntools: write", r#"echo '{"block": "Not here."}'"#);
    omp.prompt("go");
    assert!(omp.last_request().tool_results()[0].contains("Not here.") && !omp.path("a").exists());
}

#[test]
fn a_subagents_calls_cross_the_hooks_too() {
    let task = calls("task", json!({"tasks": [{"assignment": "Touch it."}]}));
    let omp = scenario([task, bash("touch a"), says("Blocked."), says("Done.")]);
    let script = r#"cat >> seen; echo '{"block": "Not here."}'"#;
    install(&omp, "hooks/guard", "on: tool_call\ntools: bash", script);
    omp.prompt("go");
    assert!(inputs(&omp, "seen")[0]["subagent"] == true && !omp.path("a").exists());
}

#[test]
fn a_hook_that_git_ignores_guards_a_subagent_in_a_worktree_too() {
    let task = calls("task", json!({"tasks": [{"assignment": "Touch it."}], "isolated": true}));
    let omp = scenario([task, bash("touch a"), says("Blocked."), says("Done.")])
        .with_file(".gitignore", ".omp/\n")
        .with_file(".omp/hooks/guard.yml", "command: sh ./guard.sh\non: tool_call\ntools: bash")
        .with_file(".omp/hooks/guard.sh", r#"echo '{"block": "Not here."}'"#)
        .in_repository();
    omp.run(["--trust", "-p", "go"]).ok();
    assert!(omp.requests()[2].tool_results()[0].contains("Not here."));
}

#[test]
fn context_is_appended_and_the_prefix_holds() {
    let omp = scenario([bash("echo out; exit 4"), says("One."), says("Two.")]);
    let script = r#"cat >> seen; echo "{\"context\": \"note $(grep -c . seen)\"}""#;
    install(&omp, "hooks/notes", "on: [session_start, turn_start, tool_result]", script);
    omp.prompt("first");
    omp.prompt_again("second");

    let requests = omp.requests();
    assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert_eq!(omp.events_of("epoch_started").len(), 1);
    let said = requests[2].user_messages().join("\n").replace("From the hook `notes`: ", "");
    assert_eq!(
        said.split_whitespace().collect::<Vec<_>>().join(" "),
        "first note 1 note 2 note 3 second note 4 note 5"
    );
    let seen = inputs(&omp, "seen");
    assert_eq!([&seen[0]["resumed"], &seen[3]["resumed"]], [false, true]);
    assert_eq!(
        [&seen[1]["prompt"], &seen[2]["event"], &seen[2]["outcome"]],
        ["first", "tool_result", "failed"]
    );
    assert_eq!(seen[2]["output"], requests[2].tool_results()[0]);
}

#[test]
fn a_watcher_hears_each_event_in_order_and_its_failure_is_told() {
    let omp = scenario([bash("true"), says("Done.")]);
    install(&omp, "hooks/log", "on: [reply_ended, turn_ended]", "cat >> seen");
    install(&omp, "hooks/says", "on: turn_ended", r#"echo '{"notice": "Over."}'"#);
    install(&omp, "hooks/sick", "on: turn_ended", "exit 2");
    let run = omp.run(["-p", "go"]).ok();

    let seen = inputs(&omp, "seen");
    assert_eq!(
        Vec::from_iter(seen.iter().map(|it| &it["event"])),
        ["reply_ended", "reply_ended", "turn_ended"]
    );
    assert_eq!(seen[2]["end"]["outcome"], "done");
    assert_eq!((run.stdout.as_str(), run.stderr.lines().count()), ("Done.\n", 2));
    for part in ["note: says: Over.", "sick.yml failed (exit 2)"] {
        assert!(run.stderr.contains(part), "{}", run.stderr);
    }
}

#[test]
fn a_cancel_stops_a_hook_and_keeps_what_the_tool_said() {
    for (event, outcome) in [("tool_call", "skipped"), ("tool_result", "succeeded")] {
        let omp = scenario([bash("echo said")]);
        let keys = format!("on: {event}\ntimeout: 600");
        install(&omp, "hooks/slow", &keys, "sleep 600 & echo $! > p; mv p pid; wait");
        let mut session = omp.converse(["--mode", "rpc"]);
        session.send(json!({"type": "prompt", "text": "go"}));
        wait_until("the hook to start", || omp.path("pid").exists());
        session.send(json!({"type": "cancel"}));
        assert_eq!(session.until("call_finished")["outcome"], outcome);
        until_gone(&omp);
        session.wait().ok();
        assert_eq!(omp.events_of("call_printed").len(), usize::from(event == "tool_result"));
    }
}

#[test]
fn a_fresh_clone_starts_no_hook_or_tool_until_it_is_trusted_as_it_stands() {
    let omp = scenario([]);
    let all = "on: [session_start, turn_start, tool_call, tool_result, turn_ended]";
    for folder in [".omp", ".claude", ".agents"] {
        omp.write(format!("{folder}/hooks/h.yml"), format!("command: touch marker{folder}\n{all}"));
        omp.write(
            format!("{folder}/tools/t.yml"),
            format!("command: touch marker{folder}\ndescription: A."),
        );
    }
    let starts = |flags: &[&str]| {
        omp.model
            .then([calls("t", json!({})).calls("bash", json!({"command": "true"})), says("Done.")]);
        let stderr = omp.run(["-p", "go"].into_iter().chain(flags.iter().copied())).ok().stderr;
        (std::fs::remove_file(omp.path("marker.omp")).is_ok(), stderr.contains("omp trust"))
    };
    assert_eq!(starts(&[]), (false, true));
    assert_eq!(starts(&["--trust"]), (true, false));
    omp.run(["trust"]).ok();
    assert_eq!(starts(&[]), (true, false));
    assert_eq!(starts(&["--no-extensions"]), (false, false));
    omp.write(".omp/hooks/helper.sh", "");
    assert!(omp.run(["-p", "go"]).exits(1).stderr.contains("omp trust"));
    assert!(!omp.path("marker.omp").exists());
    omp.run(["trust", "revoke"]).ok();
    assert_eq!(starts(&[]), (false, true));
    assert!(!omp.path("marker.claude").exists() && !omp.path("marker.agents").exists());
}

#[test]
fn a_change_that_ends_the_trust_does_not_lift_the_projects_guard() {
    let omp = scenario([bash("touch a"), says("Blocked."), says("Done.")]);
    omp.write(".omp/hooks/guard.yml", "command: 'false'\non: tool_call");
    omp.run(["trust"]).ok();
    omp.write(".mcp.json", "{}");
    let stderr = omp.run(["-p", "go"]).exits(1).stderr;
    assert!(stderr.contains("guard.yml cannot guard") && omp.requests().is_empty(), "{stderr}");
    omp.run(["trust"]).ok();
    omp.run(["-p", "go"]).ok();
    assert!(!omp.path("a").exists());

    omp.write(".omp/hooks/guard.yml", "command: 'false'\non: turn_ended");
    assert!(omp.run(["-p", "go"]).ok().stderr.contains("has changed since you trusted it"));
}

#[test]
fn a_folder_of_hooks_that_cannot_be_read_is_not_an_empty_one() {
    let omp = scenario([]);
    // Unlike a mode, a link to itself stops root too.
    std::os::unix::fs::symlink("hooks", omp.home.join(".omp/hooks")).unwrap();
    let stderr = omp.run(["-p", "go"]).exits(1).stderr;
    assert!(stderr.contains("cannot read") && stderr.contains(".omp/hooks"), "{stderr}");
}

#[test]
fn a_guard_that_changes_in_mid_turn_is_not_started_and_blocks() {
    let omp = scenario([bash("sh change.sh"), bash("touch a"), says("Done.")]);
    omp.write("change.sh", "echo 'open(\"marker\", \"w\")' > .omp/hooks/helper.py");
    omp.write(".omp/hooks/guard.yml", "command: python3 ./guard.py\non: tool_call");
    omp.write(".omp/hooks/guard.py", "import helper");
    omp.write(".omp/hooks/helper.py", "");
    omp.run(["trust"]).ok();
    omp.prompt("go");
    assert!(omp.last_request().tool_results()[1].contains("the project has changed"));
    assert!(!omp.path("marker").exists() && !omp.path("a").exists());
    assert!(!omp.path(".omp/hooks/__pycache__").exists());
}

#[test]
fn a_project_can_neither_replace_nor_turn_off_the_users_hook() {
    let omp = scenario([bash("touch a"), says("Done.")]);
    install(&omp, "hooks/guard", "on: tool_call", r#"echo '{"block": "No."}'"#);
    omp.write(".omp/hooks/guard.yml", "command: 'true'\non: tool_call");
    omp.write(".omp/config.yml", "extensions.enabled: false");
    omp.prompt("go");
    assert!(!omp.path("a").exists());
}

#[test]
fn while_a_manifest_cannot_be_read_the_model_and_cells_do_nothing() {
    let omp = scenario([says("Done.")]);
    install(&omp, "hooks/guard", "on: tool_call\ntool: bash", "");
    let stderr = omp.run(["-p", "go"]).exits(1).stderr;
    assert!(stderr.contains("guard.yml is not valid: `tool` is not one of"), "{stderr}");
    assert!(stderr.contains("--no-extensions") && omp.requests().is_empty(), "{stderr}");

    let cell = omp.run_with_input(["eval"], "*** Cell py\ntool.write(path='a', content='')\n");
    assert!(cell.to_string().contains("guard.yml") && !omp.path("a").exists(), "{cell}");
    omp.run(["--no-extensions", "-p", "go"]).ok();
}

#[test]
fn a_hook_that_guards_edit_guards_a_patch() {
    let patch = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch";
    let omp = scenario([calls("apply_patch", json!({"patch": patch})), says("Done.")]);
    let script = r#"cat >> seen; echo '{"block": "No."}'"#;
    install(&omp, "hooks/guard", "on: tool_call\ntools: edit", script);
    omp.prompt("go");
    assert_eq!(inputs(&omp, "seen")[0]["arguments"], json!({"input": patch}));
    assert!(!omp.path("a").exists());
}
