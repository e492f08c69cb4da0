use super::{APIS, decode, events};
use crate::FailureKind::{
    Billing, Overflow, Reasoning, Rejected, TooLarge, Transient, Unauthorized,
};
use crate::wire::{Decoder, Refusal};
use crate::{Api, Delta, Failure, Objection, Usage};

/// Friday, 1 January 2027, at midnight.
const NOW: u64 = 1_798_761_600_000;

fn refusal(status: u16, headers: &[(&str, &str)], body: &str) -> Failure {
    Refusal { status, headers, body }.failure(NOW)
}

#[test]
fn a_complaint_is_known_by_its_status_and_its_words() {
    for (status, body, kind) in [
        (400, "prompt is too long: 210000 tokens > 200000 maximum", Overflow),
        (400, r#"{"error":{"code":"context_length_exceeded"}}"#, Overflow),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed", Overflow),
        (400, "This model's Maximum Context Length is 8192 tokens", Overflow),
        (413, "Request has too many tokens", Overflow),
        (413, r#"{"error":{"type":"request_too_large"}}"#, TooLarge),
        (413, "Request too large on tokens per minute (TPM)", Transient),
        (400, "messages.1.content.0: Invalid `signature` in `thinking` block", Reasoning),
        (400, "this block is bound to a different conversation", Reasoning),
        (400, r#"{"error":{"code":"invalid_encrypted_content"}}"#, Reasoning),
        (404, "Item with id 'rs_1' not found", Reasoning),
        (400, "Corrupted thought signature.", Reasoning),
        (401, "", Unauthorized),
        (400, "API key not valid. Please pass a valid API key.", Unauthorized),
        (402, "", Billing),
        (400, "Your credit balance is too low", Billing),
        (429, r#"{"error":{"code":"insufficient_quota"}}"#, Billing),
        (429, "You exceeded your current quota, please check your plan", Billing),
        (429, r#"You exceeded your current quota. "retryDelay": "3s""#, Transient),
        (429, "Rate limit reached. Upgrade at /settings/billing", Transient),
        (429, r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#, Billing),
        (429, r#"{"error":{"code": "1308"}}"#, Billing),
        (429, "tokens per minute (TPM): Limit 8000, Used 7000, Requested 2000", Transient),
        (400, r#"{"error":{"type":"invalid_request_error","code":"tool_use_failed"}}"#, Transient),
        (403, r#"{"error":{"code":"cyber_policy"}}"#, Rejected),
        (403, r#"a/b requires moderation on C. Your input was flagged for "harassment""#, Rejected),
        (403, "Key limit exceeded (total limit)", Billing),
        (429, "Rate limit exceeded: free-models-per-day. Add 10 credits", Billing),
        (429, "Rate limit exceeded: free-models-per-min.", Transient),
        (500, "Error: Jinja Exception: System message must be at the beginning.", Rejected),
        (408, "", Transient),
        (529, "", Transient),
        (502, "<html>Bad Gateway</html>", Transient),
        (500, "Failed to parse tool call arguments as JSON", Rejected),
        (400, "Unknown parameter: 'store'", Rejected),
        (404, "no such model", Rejected),
    ] {
        assert_eq!(refusal(status, &[], body).kind, kind, "{status} {body}");
    }
    assert_eq!(refusal(500, &[("x-should-retry", "false")], "").kind, Rejected);
    assert_eq!(refusal(400, &[("x-should-retry", "true")], "").kind, Transient);
}

#[test]
fn every_way_of_asking_for_a_wait_is_heard() {
    for (header, body, wait) in [
        (("retry-after-ms", "250.5"), "", Some(251)),
        (("retry-after", " 3600"), "try again in 1s", Some(3_600_000)),
        (("retry-after", "Fri, 01 Jan 2027 00:00:30 GMT"), "", Some(30_000)),
        (("retry-after", "Thu, 31 Dec 2026 00:00:00 GMT"), "", Some(0)),
        (("retry-after", "soon"), "", None),
        (("x-ratelimit-reset", "1798761605000"), "", Some(5_000)),
        (("x-ratelimit-reset", "1798761605"), "", Some(5_000)),
        (("x-ratelimit-reset", "5"), "", Some(5_000)),
        (("", ""), r#"{"details":[{"retryDelay": "34.07s"}]}"#, Some(34_070)),
        (("", ""), "Please try again in 1m17.3s. See the docs.", Some(77_300)),
        (("", ""), "Please try again in 20ms.", Some(20)),
        (("", ""), "Please retry after 6 seconds.", Some(6_000)),
        (("", ""), "Please try again in a while.", None),
    ] {
        assert_eq!(refusal(429, &[header], body).retry_after_ms, wait, "{header:?} {body}");
    }
}

#[test]
fn a_message_is_the_servers_own_on_one_short_line() {
    let message = |body: &str| refusal(400, &[], body).message;
    assert_eq!(message(r#"[{"error":{"message":"no\n\u001b[2Jway"}}]"#), "no [2Jway (HTTP 400)");
    assert_eq!(
        message(r#"{"error":{"message":"Provider error","metadata":{"raw":"busy"}}}"#),
        "Provider error: busy (HTTP 400)"
    );
    assert_eq!(message(r#"{"error":"model not found"}"#), "model not found (HTTP 400)");
    assert_eq!(message(""), "HTTP 400");
    let ending = events(Api::Gemini, r#"{"candidates":[{"finishReason":"A\nB"}]}"#).unwrap_err();
    assert_eq!(ending.message, "the server ended the reply with `A B`");
    assert!(message(&"word ".repeat(9_000)).len() < 700);
    assert!(message(&"请求过长".repeat(200)).starts_with("请求过长"));
}

#[test]
fn an_error_under_status_200_is_still_an_error() {
    for api in APIS {
        let failure = |body: &str| decode(api, [body.as_bytes()]).unwrap_err();
        assert_eq!(
            failure("data: {\"error\":{\"message\":\"Overloaded\"}}\n\n"),
            Failure::new(Transient, "Overloaded")
        );
        assert_eq!(
            failure("event: error\ndata: upstream died\n\n"),
            Failure::new(Transient, "upstream died")
        );
        assert_eq!(
            failure("error: {\"code\":400,\"message\":\"no\"}\n\n"),
            Failure::new(Rejected, "no")
        );
        assert_eq!(
            failure("{\n  \"error\": {\"message\": \"Insufficient Balance\"}\n}").kind,
            Billing
        );
        assert_eq!(failure("data: <html>\n\n").kind, Transient);
        let page = failure("<html>\n<title>Sign in</title>");
        assert!(
            page.kind == Rejected
                && page.message.contains("`baseUrl`")
                && page.message.contains("Sign in")
        );
    }
    let failed = r#"{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"long"}}}"#;
    assert_eq!(events(Api::OpenAiResponses, failed), Err(Failure::new(Overflow, "long")));
    let flat = r#"{"type":"error","code":"server_error","message":"oops"}"#;
    assert_eq!(events(Api::OpenAiResponses, flat), Err(Failure::new(Transient, "oops")));
}

#[test]
fn an_endless_event_or_reply_is_refused() {
    let megabyte = "x".repeat(1 << 20);
    let delta = format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{megabyte}\"}}}}]}}\n\n");
    let block = r#"data: {"type":"content_block_start","content_block":{"type":"text"}}"#
        .to_owned()
        + "\n\n";
    for (api, chunk, limit) in [
        (Api::OpenAiCompletions, &megabyte, "32 MiB"),
        (Api::OpenAiCompletions, &delta, "64 MiB"),
        (Api::AnthropicMessages, &block, "4096 parts"),
    ] {
        let failure = decode(api, std::iter::repeat(chunk.as_bytes())).unwrap_err();
        assert!(failure.kind == Rejected && failure.message.contains(limit), "{failure:?}");
    }
}

#[test]
fn an_overflow_that_names_the_window_is_believed() {
    for (body, window) in [
        ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
        (
            "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000, decrease",
            Some(200_000),
        ),
        (
            "This model's maximum context length is 8,192 tokens. However, you requested 9000",
            Some(8_192),
        ),
        (
            "The input token count (9999) exceeds the maximum number of tokens allowed (4096).",
            Some(4_096),
        ),
        (
            r#"{"error":{"message":"it exceeds the available context size","n_ctx":2048}}"#,
            Some(2_048),
        ),
        ("Your input exceeds the context window of this model.", None),
        ("prompt is too long: 3 > 2 messages", None),
        ("max_tokens: 99999 > 64000, which is the maximum", None),
    ] {
        assert_eq!(refusal(400, &[], body).window, window, "{body}");
    }
}

#[test]
fn what_was_counted_of_a_reply_that_fails_is_passed_on() {
    let streams = [
        r#"{"type":"message_start","message":{"usage":{"input_tokens":50,"output_tokens":3}}}"#,
        r#"{"choices":[{"finish_reason":"error"}],"usage":{"prompt_tokens":50,"completion_tokens":3}}"#,
        r#"{"type":"response.failed","response":{"usage":{"input_tokens":50,"output_tokens":3}}}"#,
        r#"{"candidates":[{"finishReason":"OTHER"}],"usageMetadata":{"promptTokenCount":50,"candidatesTokenCount":3}}"#,
    ];
    for (api, data) in APIS.into_iter().zip(streams) {
        let mut decoder = Decoder::new(api);
        decoder
            .feed(format!("data: {data}\n\n").as_bytes())
            .and_then(|()| decoder.end())
            .unwrap_err();
        decoder.give_up();
        let usage = Usage { input: 50, output: 3, ..Usage::default() };
        assert_eq!(decoder.take(), [Delta::Counted { usage }], "{api:?}");
    }
}

#[test]
fn calls_that_never_get_a_name_count_towards_the_limit_on_parts() {
    let calls: Vec<_> = (0..5_000).map(|index| serde_json::json!({"index": index})).collect();
    let chunk = serde_json::json!({"choices": [{"delta": {"tool_calls": calls}}]});
    let failure = events(Api::OpenAiCompletions, &chunk.to_string()).unwrap_err();
    assert_eq!(failure.message, "the reply grew past 4096 parts");
}

/// The wordings are those that pi's `overflow.js` and LM Studio's tracker have collected.
#[test]
fn each_servers_wording_of_an_overflow_is_known() {
    for (body, window) in [
        ("invalid params, context window exceeds limit (2013)", None),
        ("Prompt too long", None),
        ("Prompt exceeds max length", None),
        (
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            Some(8_192),
        ),
        (
            "Input length 9000 exceeds the maximum allowed input length of 8,192 tokens.",
            Some(8_192),
        ),
        ("prompt too long; exceeded max context length by 900 tokens", None),
        ("Cannot truncate prompt with n_keep (9000) >= n_ctx (4096)", Some(4_096)),
        ("the model is loaded with context length of only 4096 tokens", Some(4_096)),
        ("Input is too long for requested model.", None),
    ] {
        let failure = refusal(400, &[], body);
        assert_eq!((failure.kind, failure.window), (Overflow, window), "{body}");
    }
}

/// The codes are those of `ResponseError` in OpenAI's SDK, and then those that its API otherwise gives a 4xx.
#[test]
fn a_failed_response_is_sent_again_only_if_its_code_can_pass() {
    for (code, kind, objection) in [
        ("server_error", Transient, None),
        ("rate_limit_exceeded", Transient, None),
        ("vector_store_timeout", Transient, None),
        ("invalid_prompt", Rejected, None),
        ("data_residency_mismatch", Rejected, None),
        ("bio_policy", Rejected, Some(Objection::Policy)),
        ("misalignment_policy_violation", Rejected, Some(Objection::Policy)),
        ("invalid_image", Rejected, Some(Objection::Image)),
        ("empty_image_file", Rejected, Some(Objection::Image)),
        ("unsupported_parameter", Rejected, Some(Objection::Parameter { name: None })),
        ("model_not_found", Rejected, None),
        ("invalid_api_key", Unauthorized, None),
    ] {
        let failed = serde_json::json!({"type": "response.failed", "response": {"error": {"code": code, "message": "no"}}});
        let failure = events(Api::OpenAiResponses, &failed.to_string()).unwrap_err();
        assert_eq!((failure.kind, failure.objection), (kind, objection), "{code}");
    }
}

/// The fields are those of `RefusalStopDetails` in Anthropic's SDK.
#[test]
fn claudes_refusal_keeps_its_category_and_explanation() {
    let refused = r#"{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"type":"refusal","category":"cyber","explanation":"It may do harm."}}}"#;
    let failure = events(Api::AnthropicMessages, refused).unwrap_err();
    assert_eq!(failure.message, "the provider's filter ended the reply: cyber: It may do harm.");
    assert_eq!((failure.kind, failure.objection), (Rejected, Some(Objection::Policy)));
}
