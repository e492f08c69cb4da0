use omp_test_support::{KEY, Value, calls, json, says, wait_until};

use super::{install, until_gone, warnings, with_examples};
use crate::scenario;

#[test]
fn the_manuals_tool_runs_unasked_as_a_read() {
    let counts = calls("count_words", json!({"path": "a.txt"}))
        .calls("count_words", json!({"path": "b.txt"}))
        .calls("count_words", json!({}));
    let omp = with_examples([counts, says("Three.")]).with_file("a.txt", "one two three");
    let flags = ["--trust", "--approval-mode", "always-ask", "--tools", "count_words"];
    assert_eq!(omp.run(["-p", "count"].into_iter().chain(flags)).ok().stderr, "");

    assert_eq!(omp.last_request().tool_names(), ["count_words"]);
    let missing = "Bad arguments for `count_words`: `path` is missing. Nothing was run.";
    assert_eq!(
        omp.last_request().tool_results(),
        ["a.txt has 3 words.", "There is no file b.txt.", missing]
    );
    assert_eq!(omp.events_of("call_displayed")[0]["display"]["text"], "3 words");
}

#[test]
fn a_tool_that_declares_no_tier_is_asked_about_with_all_its_arguments() {
    let call = || calls("deploy", json!({"force": true, "to": "staging"}));
    let omp = scenario([call(), says("No."), call(), says("Yes.")])
        .with_config("tools.approvalMode: write");
    let keys = "description: Deploy.\nreason: it is public\nparameters: {properties: {to: {type: string}}}\n\
                details: [{argument: to, label: Target}]";
    install(&omp, "tools/deploy", keys, "cat > input");
    omp.run(["-p", "go"]).exits(3);
    assert!(!omp.path("input").exists());

    let mut session = omp.converse(["--mode", "rpc"]);
    session.send(json!({"type": "prompt", "text": "go"}));
    let asked = session.until("approval_requested");
    let details = json!([
        {"kind": "text", "label": "Target", "text": "staging"},
        {"kind": "text", "label": "force", "text": "true"},
    ]);
    let question = &asked["question"];
    assert_eq!(
        [&question["tier"], &question["reason"], &question["details"]],
        [&json!("exec"), &json!("it is public"), &details]
    );
    session.send(json!({"type": "answer", "call": asked["call"], "answer": {"choice": "once"}}));
    session.until("turn_ended");
    session.wait().ok();
    let input: Value = omp.read("input").parse().unwrap();
    assert_eq!(
        [&input["tool"], &input["arguments"]["to"], &input["cwd"]],
        [&json!("deploy"), &json!("staging"), &json!(omp.project)]
    );
}

#[test]
fn each_bad_manifest_or_program_is_named_and_the_rest_work() {
    let omp = scenario([]);
    let programs = [
        ("crashes", "echo broke >&2; exit 7", "The tool `crashes` failed (exit 7): broke"),
        ("floods", "yes", "The tool `floods` wrote over 8 MiB"),
        ("rambles", "echo hello", "The tool `rambles` ran, and gave a bad answer"),
        ("sleeps", "sleep 600", "The tool `sleeps` timed out after 0.2 s"),
        ("works", r#"sleep 600 & echo '{"text": "fine"}'"#, "fine"),
    ];
    let mut reply = says("Trying.");
    for (name, script, _) in programs {
        let timeout = if name == "sleeps" { "0.2" } else { "300" };
        install(
            &omp,
            &format!("tools/{name}"),
            &format!("description: A.\ntimeout: {timeout}"),
            script,
        );
        reply = reply
            .calls(name, json!({"unread": "x".repeat(if name == "works" { 70_000 } else { 0 })}));
    }
    omp.write_home(".omp/tools/absent.yml", "command: no-such-program\ndescription: A.");
    omp.write_home(".omp/tools/bash.yml", "command: sh\ndescription: A.");
    omp.write_home(".omp/tools/slip.yml", "command: sh\ndescription: A.\nteir: read");
    omp.write_home(".omp/tools/torn.yml", "command: [sh\n");
    omp.model.then([reply.calls("absent", json!({})), says("Done.")]);

    let stderr = omp.run(["-p", "go"]).ok().stderr;
    let named = warnings(&stderr);
    assert_eq!(named.len(), 3, "{stderr}");
    for (warning, cause) in named.iter().zip([
        "a tool `bash` of its own",
        "`teir` is not one of",
        "torn.yml is not valid",
    ]) {
        assert!(warning.contains(cause), "{warning}");
    }
    let results = omp.last_request().tool_results();
    for (result, (.., start)) in results.iter().zip(programs) {
        assert!(result.starts_with(start), "{result}");
    }
    assert!(results[5].contains("there is no program `no-such-program`"));
}

#[test]
fn an_interrupt_kills_the_program_and_what_it_started() {
    let omp = scenario([calls("waits", json!({}))]);
    install(&omp, "tools/waits", "description: A.", "sleep 600 & echo $! > p; mv p pid; wait");
    let running = omp.spawn(["-p", "go"]);
    wait_until("the program to start", || omp.path("pid").exists());
    running.interrupt().exits(130);
    assert_eq!(omp.events_of("call_finished")[0]["outcome"], "cancelled");
    until_gone(&omp);
}

#[test]
fn a_program_gets_no_key_of_omps_and_its_secrets_are_masked() {
    let token = "tok-7f3a9c1e5b2d8046aa";
    let omp = scenario([calls("tells", json!({})), says("Done.")])
        .with_variable("OPENAI_API_KEY", KEY)
        .with_variable("DEPLOY_TOKEN", token);
    let says = |key: &str| format!(r#"env >> seen; echo "{{\"{key}\": \"with $DEPLOY_TOKEN\"}}""#);
    install(&omp, "tools/tells", "description: A.", &says("text"));
    install(&omp, "hooks/adds", "on: [turn_start, tool_call, tool_result]", &says("context"));
    install(&omp, "hooks/fails", "on: turn_start", "echo $DEPLOY_TOKEN >&2; exit 1");
    let rewrite = r#"echo "{\"arguments\": {\"token\": \"$DEPLOY_TOKEN\"}}""#;
    install(&omp, "hooks/rewrites", "on: tool_call", rewrite);
    omp.write_home(".omp/tools/tells.sh", says("text") + "; cat > input");

    let stderr = omp.run(["-p", "go"]).ok().stderr;
    assert!(omp.read("seen").contains(token) && !omp.read("seen").contains(KEY));
    assert!(omp.read("input").contains(token));
    let told = [stderr, json!(omp.events()).to_string(), omp.last_request().raw().to_owned()];
    assert!(told.iter().all(|text| !text.contains(token) && text.contains("[masked:DEPLOY_TOKEN")));
}
