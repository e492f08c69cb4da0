//! Request bodies, held to the types in the `anthropic`, `openai` and `google-genai` packages.

use std::fs::File;
use std::process::Command;

use omp_engine::history::{CallName, Item, Part, ToolResult};
use omp_engine::wire::Request;
use omp_engine::{Image, Model, ThinkingLevel};
use omp_test_support::Protocol::{self, Chat, Gemini, Messages, Responses};
use omp_test_support::{Value, json, says, thinks};

use crate::{file, python_with, scenario, succeed};

const ONE_PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// The faults of each body.
fn check(bodies: &[(Protocol, Value)]) -> Vec<Vec<String>> {
    let venv = python_with("sdks", "sdks/requirements.txt");
    let cases: Value = bodies
        .iter()
        .map(|(protocol, body)| json!({"api": protocol.api(), "body": body}))
        .collect();
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, cases.to_string()).unwrap();
    let mut python = Command::new(venv.join("bin/python"));
    // An unknown enum value is only a warning to Google's package.
    python.args(["-W", "error::UserWarning"]).arg(file("sdks/check_requests.py"));
    serde_json::from_str(&succeed(python.stdin(File::open(&input).unwrap()))).unwrap()
}

/// The last request of a session with every default tool, thinking, a failed call and a second turn.
fn request(protocol: Protocol, model: Value, level: &str) -> (Protocol, Value) {
    let work = thinks("Look first.")
        .says("Looking.")
        .calls("read", json!({"path": "."}))
        .calls("read", json!({"path": "absent"}))
        .calls("eval", json!({"input": "*** Cell py\n1\n*** End\n"}));
    let omp =
        scenario([work, says("Nothing."), says("Yes.")]).speaking(protocol).with_models(model);
    omp.run(["-p", "what is this?", "--thinking", level]).ok();
    omp.prompt_again("sure?");
    (protocol, (*omp.last_request().body).clone())
}

/// A request with an image in a message, in a result and in a failed result.
fn request_with_images(protocol: Protocol) -> (Protocol, Value) {
    let image = Image { mime: "image/png".into(), base64: ONE_PIXEL.into() };
    let ids = [1, 2].map(|ours| CallName { ours, theirs: None });
    let calls =
        ids.map(|id| Part::Call { id, name: "read", arguments: "{}".into(), signature: None });
    let results = ids.map(|id| ToolResult {
        id,
        name: "read",
        text: "A dot.",
        images: vec![&image],
        failed: id.ours == 2,
    });
    let api = serde_json::from_value(protocol.api().into()).unwrap();
    let request = Request {
        model: &Model { vision: true, ..Model::new("any", "any", api) },
        thinking: ThinkingLevel::Off,
        system: "",
        tools: &[],
        history: vec![
            Item::User { text: "What is this?".into(), images: vec![&image] },
            Item::Assistant(calls.into()),
            Item::Results(results.into()),
        ],
        max_tokens: 100,
        cache_key: "",
    };
    (protocol, serde_json::from_slice(&request.encode()).unwrap())
}

#[test]
fn every_protocols_requests_fit_its_vendors_types() {
    let thinking = |mode: &str, levels: &[&str]| json!({"thinking": {"mode": mode, "levels": levels}, "supportsThinkingDisplay": true});
    // The scripted model sends `reasoning_content`, which OpenAI itself never does.
    let openai = json!({
        "supportsStore": true, "supportsDeveloperRole": true, "supportsPromptCacheKey": true, "supportsGrammarTools": true,
        "maxTokensField": "max_completion_tokens", "reasoningContentField": "none", "cacheRetention": "long",
        "thinking": {"levels": ["off", "minimal", "xhigh", "max"]},
    });
    let cases = [
        (Messages, json!({"cacheRetention": "long"}), "high"),
        (Messages, thinking("anthropic-adaptive", &["xhigh"]), "xhigh"),
        (Messages, thinking("anthropic-budget-effort", &["medium"]), "medium"),
        (Messages, thinking("budget", &["off"]), "off"),
        (Chat, json!({"reasoningContentField": "none"}), "high"),
        (Chat, openai.clone(), "off"),
        (Responses, json!({}), "high"),
        (Responses, openai.clone(), "max"),
        (Responses, openai, "off"),
        (Gemini, json!({}), "low"),
        (Gemini, thinking("budget", &["high"]), "high"),
    ];
    let sound =
        cases.map(|(protocol, compat, level)| request(protocol, json!({"compat": compat}), level));
    let sound = [&sound[..], &Protocol::ALL.map(request_with_images)].concat();
    // The same bodies with a fault deep inside show that the check can fail.
    let misspelt = |body: &Value| {
        serde_json::from_str(&body.to_string().replace(r#""name":"read""#, r#""nmae":"read""#))
            .unwrap()
    };
    let damaged = sound.iter().map(|(protocol, body)| (*protocol, misspelt(body))).collect();
    let faults = check(&[sound.clone(), damaged].concat());
    let (of_sound, of_damaged) = faults.split_at(sound.len());
    assert_eq!(of_sound, vec![Vec::<String>::new(); sound.len()]);
    assert!(of_damaged.iter().all(|faults| !faults.is_empty()), "{of_damaged:?}");
}
