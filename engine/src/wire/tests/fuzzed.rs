//! Damaged streams and complaints, on every protocol.

use omp_test_support::fuzz::fuzz;

use super::recorded::recordings;
use super::{Decoded, decode};
use crate::wire::{Refusal, Request};
use crate::{Api, Event, Model, PartKind, Record, State};

/// What the recordings lack, one event's data a line.
fn written(api: Api) -> &'static [&'static str] {
    match api {
        Api::AnthropicMessages => &[
            r#"{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":70}}}
            {"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"sealed"}}
            {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"t","name":"read","input":{"path":"a"}}}
            {"type":"message_delta","delta":{"stop_reason":"pause_turn"},"usage":{"output_tokens":30}}
            {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#,
        ],
        Api::OpenAiCompletions => &[r#"{"choices":[{"delta":{"content":"\n<thi"}}]}
            {"choices":[{"delta":{"content":"nk>a < b</think>yes"}}]}
            {"choices":[{"delta":{"content":[{"thinking":[{"text":"hm"}]},{"text":"so"}],"refusal":"no"}}]}
            {"choices":[{"delta":{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]}}]}
            {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"s"}]}}]}
            {"choices":[{"delta":{"tool_calls":[{"function":{"name":"a","arguments":{"n":1}},"extra_content":{"google":1}}]}}]}
            {"choices":[{"finish_reason":"length"}],"usage":{"prompt_tokens":9,"cost":0.5,"prompt_tokens_details":{"cached_tokens":6}}}"#],
        Api::OpenAiResponses => &[
            r#"{"type":"response.reasoning_summary_text.delta","output_index":0,"summary_index":1,"delta":"tw"}
            {"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"e","summary":[{"text":"é"},{"text":"two"}]}}
            {"type":"response.output_item.added","item":{"type":"custom_tool_call","call_id":"c","name":"eval"}}
            {"type":"response.custom_tool_call_input.delta","delta":"print(\"é\")\n"}
            {"type":"response.output_item.done","item":{"type":"custom_tool_call","call_id":"c","input":"print(\"é\")\n1"}}
            {"type":"response.incomplete","response":{"output":[{"type":"message","id":"m"}],"incomplete_details":{"reason":"content_filter"}}}"#,
        ],
        Api::Gemini => &[
            r#"{"candidates":[{"content":{"parts":[{"text":"hm","thought":true}]}}],"usageMetadata":{"promptTokenCount":50}}
            {"candidates":[{"content":{"parts":[{"text":"Let "},{"text":"me"},{"text":"","thoughtSignature":"dA=="}]}}]}
            {"candidates":[{"content":{"parts":[{"functionCall":{"id":"x","name":"a","args":{"n":1}},"thoughtSignature":"Yw=="}]}}]}
            {"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":50,"cachedContentTokenCount":40,"thoughtsTokenCount":4}}"#,
            r#"{"promptFeedback":{"blockReason":"SAFETY"}}"#,
        ],
    }
}

/// However a stream is cut it gives one result, whose deltas are in order, and which can be sent back.
fn fuzz_streams(api: Api) {
    let framed =
        |lines: &&str| lines.lines().map(|data| format!("data: {}\n\n", data.trim())).collect();
    let recorded = recordings().filter(|(served, _)| *served == api).map(|(_, stream)| stream);
    let samples: Vec<String> = written(api).repeat(3).iter().map(framed).chain(recorded).collect();
    fuzz(500, &samples, |case| {
        let whole = decode(api, [&case.bytes[..]]);
        assert_eq!(decode(api, case.pieces()), whole);
        match whole {
            Ok(reply) => {
                let said: usize = reply.parts.iter().map(|part| part.text.len()).sum();
                assert!(said <= 3 * case.bytes.len(), "the reply outgrew its stream");
                serde_json::from_slice::<serde::de::IgnoredAny>(&sent_back(api, reply)).unwrap();
            }
            Err(failure) => assert_is_one_short_line(&failure.message),
        }
    });
}

fn sent_back(api: Api, Decoded { parts, stop, usage }: Decoded) -> Vec<u8> {
    let mut events = vec![
        Event::ModelSelected {
            model: Model { reasoning: true, ..Model::new("p", "m", api) }.into(),
        },
        Event::MessageAdded { message: crate::Message::from_user("go") },
        Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 },
    ];
    for (part, decoded) in (0..).zip(parts) {
        let is_sealed = decoded.kind == PartKind::RedactedThinking;
        assert!(!is_sealed || decoded.signature != Some(None), "sealed reasoning has no signature");
        events.push(Event::PartStarted { part, kind: decoded.kind });
        events.push(Event::PartExtended { part, text: decoded.text });
        events.push(Event::PartEnded { part, signature: decoded.signature.flatten() });
    }
    events.push(Event::ReplyEnded { stop, usage });
    let records: Vec<_> =
        (1..).zip(events).map(|(seq, event)| Record { seq, at: 0, event }).collect();
    let state = State::fold(&records);
    let request = Request::next(&state).unwrap();
    crate::simulation::assert_sendable(&request.history);
    request.encode()
}

fn assert_is_one_short_line(message: &str) {
    assert!(message.len() < 700 && !message.contains(char::is_control), "{message:?}");
}

#[test]
fn messages() {
    fuzz_streams(Api::AnthropicMessages);
}

#[test]
fn chat() {
    fuzz_streams(Api::OpenAiCompletions);
}

#[test]
fn responses() {
    fuzz_streams(Api::OpenAiResponses);
}

#[test]
fn gemini() {
    fuzz_streams(Api::Gemini);
}

#[test]
fn any_refusal_becomes_one_short_line() {
    let samples = [
        r#"{"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum","code":400,"n_ctx":4096}}"#,
        r#"[{"error":{"message":"Please try again in 1m17.3s.","metadata":{"raw":"busy"},"details":[{"retryDelay":"34.07s"}]}}]"#,
        "<html>\n<title>请求过长</title>",
        "Fri, 01 Jan 2027 00:00:30 GMT",
    ];
    fuzz(1_000, &samples, |case| {
        let status = case.random.choice([400, 413, 429, 500]).unwrap();
        let name = case.random.choice(["retry-after", "x-ratelimit-reset", "other"]).unwrap();
        let body = &*case.text();
        let failure = Refusal { status, headers: &[(name, body)], body }.failure(0);
        assert_is_one_short_line(&failure.message);
    });
}

#[test]
fn nesting_of_any_depth_overflows_no_stack() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for api in super::APIS {
        let stream = format!("data: {{\"other\":{deep},\"error\":{deep}}}\n\n");
        assert_is_one_short_line(&decode(api, [stream.as_bytes()]).unwrap_err().message);
    }
}
