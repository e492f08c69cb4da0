//! What servers other than llama.cpp are known to send.

use serde_json::json;

use super::{decode, events};
use crate::Api::{AnthropicMessages, Gemini, OpenAiCompletions, OpenAiResponses};
use crate::arguments::{self, ArgumentsError};
use crate::{FailureKind, Stop, Usage};

/// Each line of `lines` is the `delta` of one chunk.
fn chat(lines: &str) -> super::Decoded {
    let chunks: String =
        lines.lines().map(|delta| format!("{{\"choices\":[{{\"delta\":{delta}}}]}}\n")).collect();
    events(OpenAiCompletions, &(chunks + "[DONE]")).unwrap()
}

#[test]
fn messages_keeps_signatures_and_takes_the_last_of_each_count() {
    let reply = events(
        AnthropicMessages,
        r#"{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":70,"cache_creation_input_tokens":9,"output_tokens":1}}}
        {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
        {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":" é😀\ud83d "}}
        {"type":"ping"}
        {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"ab"}}
        {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"cd"}}
        {"type":"content_block_stop","index":0}
        {"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"sealed"}}
        {"type":"content_block_start","index":2,"content_block":{"type":"of_the_future"}}
        {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{}"}}
        {"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"t","name":"read","input":{"path":"a"}}}
        {"type":"message_delta","delta":{"stop_reason":"of_the_future"},"usage":{"input_tokens":null,"output_tokens":30}}
        {"type":"message_stop"}
        not even JSON"#,
    )
    .unwrap();
    assert_eq!(
        reply.outline(),
        ["Thinking:  é😀\u{fffd} ", "RedactedThinking: ", r#"read: {"path":"a"}"#]
    );
    assert_eq!((reply.signature(0), reply.signature(1)), (Some("abcd"), Some("sealed")));
    assert_eq!(
        reply.usage,
        Usage { input: 5, output: 30, cache_read: 70, cache_write: 9, charged: None }
    );
    assert_eq!(reply.stop, Stop::Done);
}

#[test]
fn data_on_several_lines_is_one_event() {
    let stream =
        b"data: {\"choices\":[{\"delta\":\ndata:{\"content\":\"a\xffb\"}}]}\n\ndata: [DONE]\n\n";
    assert_eq!(decode(OpenAiCompletions, [&stream[..]]).unwrap().outline(), ["Text: a\u{fffd}b"]);
}

#[test]
fn chat_calls_stay_apart_however_they_are_numbered() {
    for fragments in [
        r#"{"index":0,"id":"x","function":{"name":"a","arguments":"{\"n\":"}}
        {"index":1,"id":"y","function":{"name":"b","arguments":"{"}}
        {"index":0,"function":{"arguments":"1}"}}
        {"index":1,"id":"","function":{"name":"","arguments":"}"}}"#,
        r#"{"index":0,"id":"x","function":{"name":"a","arguments":"{\"n\":1}"}}
        {"index":0,"id":"y","function":{"name":"b","arguments":null}}
        {"index":0,"function":{"arguments":"{}"}}"#,
        r#"{"function":{"name":"a","arguments":{"n":1}}}
        {"function":{"name":"b","arguments":{}}}"#,
        r#"{"index":0,"id":"x","function":{"arguments":"{\"n\""}}
        {"index":0,"id":"x","function":{"name":"a","arguments":":"}}
        {"index":0,"id":"x","function":{"name":"a","arguments":"1}"}}
        {"index":1,"id":"x","function":{"name":"b","arguments":"{}"}}"#,
        r#"{"index":0,"function":{"name":"a","arguments":""}}
        {"index":0,"id":"x","function":{"name":"a","arguments":"{\"n\":1}"}}
        {"index":1,"function":{"name":"b","arguments":"{}"}}"#,
    ] {
        let deltas: Vec<_> =
            fragments.lines().map(|fragment| format!(r#"{{"tool_calls":[{fragment}]}}"#)).collect();
        assert_eq!(chat(&deltas.join("\n")).outline(), [r#"a: {"n":1}"#, "b: {}"], "{fragments}");
    }
}

#[test]
fn chat_thinking_is_found_wherever_a_server_puts_it() {
    let tagged: Vec<_> =
        "\n<think>a < b</think>yes".chars().map(|c| json!({"content": c}).to_string()).collect();
    for deltas in [
        r#"{"reasoning_content":"a < b","reasoning":"a < b","content":null}
        {"reasoning_content":"","content":"yes"}"#,
        r#"{"reasoning_text":"a < b","content":"yes"}"#,
        r#"{"content":[{"type":"thinking","thinking":[{"type":"text","text":"a < b"}]},{"type":"text","text":"yes"}]}"#,
        r#"{"content":"<think>a < b</think>yes"}"#,
        &tagged.join("\n"),
    ] {
        assert_eq!(chat(deltas).outline(), ["Thinking: a < b", "Text: yes"], "{deltas}");
    }
    for text in ["<thin", "<thing>", "Write <think>so</think>."] {
        assert_eq!(
            chat(&json!({"content": text}).to_string()).outline(),
            [format!("Text: {text}")]
        );
    }
}

#[test]
fn chat_keeps_what_must_go_back_with_the_first_call() {
    let reply = chat(
        r#"{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]}
        {"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"s"}]}
        {"tool_calls":[{"id":"x","function":{"name":"read","arguments":"{}"},"extra_content":{"google":1}}]}
        {"reasoning_details":[{"type":"reasoning.encrypted","data":"e"}]}"#,
    );
    let details = json!([
        {"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"},
        {"type": "reasoning.encrypted", "data": "e"},
    ]);
    assert_eq!(reply.signature(0), Some(r#"{"field":"reasoning"}"#));
    assert_eq!(
        reply.signature(1).unwrap(),
        json!({"reasoning_details": details, "extra_content": {"google": 1}}).to_string()
    );
}

#[test]
fn chat_counts_cached_tokens_once_and_needs_no_done_after_a_reason() {
    let reply = events(
        OpenAiCompletions,
        r#"{"choices":[{"delta":{"content":"a"},"finish_reason":"LENGTH"}],"usage":null}
        {"choices":null,"usage":{"prompt_tokens":100,"completion_tokens":7,"cost":0.5,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}}"#,
    )
    .unwrap();
    assert_eq!(reply.stop, Stop::Length);
    assert_eq!(
        reply.usage,
        Usage { input: 10, output: 7, cache_read: 60, cache_write: 30, charged: Some(0.5) }
    );
    let failed = events(
        OpenAiCompletions,
        r#"{"choices":[{"finish_reason":"insufficient_system_resource"}]}"#,
    );
    assert_eq!(failed.unwrap_err().kind, FailureKind::Transient);
}

#[test]
fn responses_trusts_the_finished_item() {
    let reply = events(
        OpenAiResponses,
        r#"{"type":"response.output_item.added","output_index":0,"item":{"type":"reasoning","id":"rs_1"}}
        {"type":"response.reasoning_summary_text.delta","output_index":0,"item_id":"changed","summary_index":0,"delta":"one"}
        {"type":"response.reasoning_summary_text.delta","output_index":0,"summary_index":1,"delta":"tw"}
        {"type":"response.of_the_future.delta","delta":{"a":1}}
        {"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"e","summary":[{"text":"one"},{"text":"two"}]}}
        {"type":"response.output_item.done","output_index":1,"item":{"type":"message","id":"msg_1","phase":"commentary","content":[{"text":"only here"}]}}
        {"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","id":"fc_1","call_id":"c","name":"read"}}
        {"type":"response.done","response":{"output":[{"type":"message","id":"msg_1"},{"type":"function_call","id":"fc_1","call_id":"c","arguments":"{}"}]}}"#,
    )
    .unwrap();
    assert_eq!(reply.outline(), ["Thinking: one\n\ntwo", "Text: only here", "read: {}"]);
    assert_eq!(reply.signature(0), Some(r#"{"id":"rs_1","encrypted_content":"e"}"#));
    assert_eq!(reply.signature(1), Some(r#"{"id":"msg_1","phase":"commentary"}"#));
}

#[test]
fn a_raw_call_becomes_json_that_is_whole_only_if_the_call_was() {
    let input = |ending: &str| {
        let start = r#"{"type":"response.output_item.added","item":{"type":"custom_tool_call","call_id":"c","name":"eval"}}
            {"type":"response.custom_tool_call_input.delta","delta":"print(\"é\")\n"}"#;
        let reply = events(OpenAiResponses, &format!("{start}\n{ending}")).unwrap();
        arguments::parse(&reply.parts[0].text).map(|arguments| arguments["input"].clone())
    };
    let done = |status| json!({"type": "response.output_item.done", "item": {"type": "custom_tool_call", "call_id": "c", "status": status}});
    let (completed, incomplete) =
        (r#"{"type":"response.completed"}"#, r#"{"type":"response.incomplete"}"#);
    assert_eq!(input(&format!("{}\n{completed}", done("completed"))), Ok(json!("print(\"é\")\n")));
    assert_eq!(
        input(&format!("{}\n{incomplete}", done("incomplete"))),
        Err(ArgumentsError::CutOff)
    );
    assert_eq!(input(incomplete), Err(ArgumentsError::CutOff));
    // The item has no status in OpenAI's own types, so only the end of the reply tells.
    let unmarked =
        r#"{"type":"response.output_item.done","item":{"type":"custom_tool_call","call_id":"c"}}"#;
    assert_eq!(input(&format!("{unmarked}\n{incomplete}")), Err(ArgumentsError::CutOff));
    assert_eq!(input(&format!("{unmarked}\n{completed}")), Ok(json!("print(\"é\")\n")));
}

#[test]
fn gemini_keeps_each_signature_on_its_part() {
    let reply = events(
        Gemini,
        r#"{"candidates":[{"content":{"parts":[{"text":"hm","thought":true}]}}],"usageMetadata":{"promptTokenCount":50}}
        {"candidates":[{"content":{"parts":[{"text":"Let "},{"text":"me"},{"text":"","thoughtSignature":"dA=="}]}}]}
        {"candidates":[{"content":{"parts":[{"functionCall":{"name":"a","args":{"n":1}},"thoughtSignature":"Yw=="},{"functionCall":{"name":"b"}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":50,"cachedContentTokenCount":40,"candidatesTokenCount":3,"thoughtsTokenCount":4}}"#,
    )
    .unwrap();
    assert_eq!(reply.outline(), ["Thinking: hm", "Text: Let me", r#"a: {"n":1}"#, "b: {}"]);
    assert_eq!(
        [0, 1, 2, 3].map(|part| reply.signature(part)),
        [None, Some("dA=="), Some("Yw=="), None]
    );
    assert_eq!(reply.usage, Usage { input: 10, output: 7, cache_read: 40, ..Usage::default() });
}

#[test]
fn gemini_is_asked_again_when_it_stops_with_nothing_usable() {
    let outcome =
        |line| events(Gemini, line).map(|reply| reply.stop).map_err(|failure| failure.kind);
    let slip = r#"{"candidates":[{"finishReason":"UNEXPECTED_TOOL_CALL"}]}"#;
    assert_eq!(outcome(slip), Err(FailureKind::Transient));
    assert_eq!(
        outcome(r#"{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}"#),
        Err(FailureKind::Transient)
    );
    assert_eq!(
        outcome(r#"{"candidates":[{"content":{"parts":[{"text":"cut"}]}}]}"#),
        Err(FailureKind::Transient)
    );
    assert_eq!(outcome(r#"{"promptFeedback":{"blockReason":"SAFETY"}}"#), Ok(Stop::Filtered));
}

#[test]
fn an_empty_delta_of_thinking_is_progress_and_a_ping_is_not() {
    let mut decoder = crate::wire::Decoder::new(AnthropicMessages);
    let mut progress = |data: &str| {
        decoder.feed(format!("data: {data}\n\n").as_bytes()).unwrap();
        decoder.progress()
    };
    let begun =
        progress(r#"{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}"#);
    assert_eq!(progress(r#"{"type":"ping"}"#), begun);
    assert!(
        progress(
            r#"{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":""}}"#
        ) > begun
    );
}

#[test]
fn openrouters_charge_includes_the_users_own_provider() {
    for (is_byok, charged) in [(true, 0.75), (false, 0.25)] {
        let usage = json!({"cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 0.5}});
        let chunk = json!({"choices": [{"finish_reason": "stop"}], "usage": usage});
        assert_eq!(
            events(OpenAiCompletions, &chunk.to_string()).unwrap().usage.charged,
            Some(charged)
        );
    }
}
