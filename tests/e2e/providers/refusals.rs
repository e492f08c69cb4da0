//! Learning from a refusal. The servers' words are from their SDKs and from public reports.

use omp_test_support::{Protocol, calls, json, raw, refuses, says};

use super::dialects::hosted;
use crate::scenario;

#[test]
fn a_refused_parameter_is_left_out_from_then_on_and_every_request_verifies() {
    let message = "Your organization must be verified to generate reasoning summaries.";
    let refusal =
        raw(json!({"error": {"message": message, "param": "reasoning.summary"}}).to_string());
    let omp =
        scenario([refusal.status(400), says("One."), says("Two.")]).speaking(Protocol::Responses);
    let run = omp.run(["-p", "go"]).ok();
    assert!(run.stderr.contains("does not take `reasoning.summary`"), "{run}");
    omp.prompt_again("more");
    assert_eq!(omp.last_request().body["reasoning"], json!({"effort": "high"}));
    assert_eq!(
        omp.events_of("request_adapted")[0]["adaptation"],
        json!({"change": "omit_parameter", "name": "reasoning.summary"})
    );
    assert!(omp.run(["replay", "last", "--verify"]).ok().stdout.ends_with("that match: 3\n"));
}

#[test]
fn the_same_refusal_twice_ends_the_turn() {
    for (complaint, field, then) in [
        ("Unknown parameter: 'stream_options'", "stream_options", json!(null)),
        ("max_tokens must be at most 4096", "max_tokens", json!(4096)),
        (
            "'max_tokens' is not supported. Use 'max_completion_tokens'.",
            "max_completion_tokens",
            json!(16_384),
        ),
    ] {
        let omp = scenario([]);
        let refusal = refuses(400, complaint);
        // The third complaint names the other field too, which gets one more try.
        omp.model.respond_with(move |_| Some(refusal.clone()));
        assert!(omp.run(["-p", "go"]).exits(1).stderr.contains(complaint));
        let requests = omp.requests();
        assert_eq!(requests[1].body[field], then);
        assert_eq!(requests.len(), if field == "max_completion_tokens" { 3 } else { 2 });
    }
}

#[test]
fn openrouter_gets_the_limit_that_the_balance_allows_or_that_the_user_set() {
    let poor = "This request requires more credits, or fewer max_tokens. You requested up to 65536 tokens, \
                but can only afford 4000.";
    let omp = hosted("OPENROUTER", [refuses(402, poor), says("1"), says("2"), says("3")]);
    omp.prompt("go");
    omp.prompt_again("credit was added");
    let own =
        "providers: {openrouter: {modelOverrides: {anthropic/claude-opus-5.6: {maxTokens: 8000}}}}";
    omp.write_home(".omp/models.yml", own);
    omp.prompt("go");
    let limits: Vec<_> = omp.requests().iter().map(|it| it.body["max_tokens"].as_u64()).collect();
    assert_eq!(limits, [None, Some(4000), None, Some(8000)]);
}

#[test]
fn a_request_larger_than_a_minutes_tokens_is_made_to_fit_them() {
    let large = "Request too large for model `openai/gpt-oss-120b` on tokens per minute (TPM): Limit 8000, \
                 Requested 19000, please reduce your message size and try again.";
    let omp = hosted("GROQ", [refuses(413, large), says("Fits.")]);
    let run = omp.run(["-p", "go"]).ok();
    assert!(run.stderr.contains("only 8000 tokens"), "{run}");
    let [first, second] = &omp.requests()[..] else { panic!("not two requests") };
    assert_eq!(first.body["max_completion_tokens"], 16_384);
    let limit = second.body["max_completion_tokens"].as_u64().unwrap();
    assert!(limit + second.raw().len() as u64 / 4 < 8_000, "{limit}");
}

#[test]
fn a_free_gemini_key_goes_on_with_a_model_that_it_has_a_quota_for() {
    let none = "You exceeded your current quota. Quota exceeded for metric: \
                generate_content_free_tier_requests, limit: 0. Please retry in 5s.";
    let omp = hosted("GEMINI", [refuses(429, none), says("Free.")]);
    let run = omp.run(["-p", "go"]).ok();
    assert!(run.stderr.contains("Going on with google/gemini-flash-latest"), "{run}");
    assert!(omp.last_request().http.path.contains("/gemini-flash-latest:"));
}

#[test]
fn a_policy_stop_is_sent_once() {
    let error = json!({"code": "misalignment_policy_violation", "message": "Stopped."});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let omp = scenario([raw(format!("data: {failed}\n\n"))]).speaking(Protocol::Responses);
    assert!(omp.run(["-p", "go"]).exits(1).stderr.contains("reword it"));
    assert_eq!(omp.requests().len(), 1);
}

#[test]
fn a_template_that_takes_no_user_after_a_result_gets_a_reply_between_them() {
    let complaint =
        refuses(500, "Conversation roles must alternate user/assistant/user/assistant/...");
    let omp =
        scenario([calls("read", json!({"path": "a"})), refuses(400, "no"), complaint, says("Ok.")]);
    omp.run(["-p", "first"]).exits(1);
    omp.prompt_again("second");
    let body = omp.last_request().body;
    let roles = body["messages"].as_array().unwrap().iter().map(|it| &it["role"]);
    assert_eq!(roles.skip(3).collect::<Vec<_>>(), ["tool", "assistant", "user"]);
}
