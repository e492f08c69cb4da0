//! What ends a turn that the model would carry on with, and what carries on one that a provider would end.

use omp_test_support::{Protocol, calls, json, refuses, says};

use crate::scenario;

#[test]
fn a_turn_stops_at_its_cost() {
    let step = || calls("bash", json!({"command": "true"})).tokens(100_000, 0);
    let cost = json!({"cost": {"input": 4, "output": 0, "cacheRead": 0, "cacheWrite": 0}, "contextWindow": 1_000_000});
    let omp = scenario([step(), step(), step()]).with_models(cost);
    let stderr = omp.run(["--max-cost", "1", "-p", "go"]).exits(1).stderr;
    assert!(stderr.contains("has cost $1.2000, and its limit is $1"), "{stderr}");
}

#[test]
fn an_unknown_price_is_not_taken_for_free() {
    let omp = scenario([calls("bash", json!({"command": "true"}))]);
    assert!(omp.run(["--max-cost", "1", "-p", "go"]).exits(1).stderr.contains("is unknown"));
}

#[test]
fn a_turn_stops_at_its_time_and_can_be_continued() {
    let omp = scenario([]);
    omp.model.respond_with(|request| {
        let resumed = request.user_messages().len() > 1;
        Some(if resumed { says("ok") } else { calls("bash", json!({"command": "sleep 600"})) })
    });
    assert!(omp.run(["--max-time", "1s", "-p", "go"]).exits(1).stderr.contains("time limit"));
    assert_eq!(omp.prompt_again("go on"), "ok\n");
    omp.run(["--max-time", "soon", "-p", "go"]).exits(2);
}

#[test]
fn a_model_that_repeats_a_failing_call_is_told_and_then_stopped() {
    let omp = scenario([]);
    omp.model.respond_with(|_| Some(calls("read", json!({"path": "missing"}))));
    assert!(omp.run(["-p", "go"]).exits(1).stderr.contains("same failing `read` call 6 times"));
    let told: Vec<_> = omp.requests().iter().map(|request| request.user_messages().len()).collect();
    assert_eq!(told, [1, 1, 1, 2, 2, 2]);
}

#[test]
fn the_fallback_chain_is_walked_once_when_the_retries_run_out() {
    let down = || refuses(503, "down");
    let config = "retry: {maxRetries: 1, baseDelayMs: 1, fallbackChains: {default: [scripted/messages, scripted/gemini]}}";
    let omp = scenario([down(), down(), down(), down(), says("here"), down(), down()])
        .with_config(config);
    assert!(omp.run(["-p", "go"]).ok().stderr.contains("Going on with scripted/gemini"));
    omp.run(["-c", "-p", "again"]).exits(1);
    let tried: Vec<_> = omp.requests().iter().map(|request| request.protocol).collect();
    use Protocol::*;
    assert_eq!(tried, [Chat, Chat, Messages, Messages, Gemini, Gemini, Gemini]);
}

#[test]
fn the_fallback_chain_passes_over_a_model_without_a_key() {
    let config = "retry: {maxRetries: 0, fallbackChains: {default: [anthropic, scripted/gemini]}}";
    let omp = scenario([refuses(503, "down"), says("here")]).with_config(config);
    let nowhere = omp.model.url() + "/anthropic";
    let omp = omp.with_variable("ANTHROPIC_BASE_URL", nowhere);
    assert_eq!(omp.prompt("go"), "here\n");
}
