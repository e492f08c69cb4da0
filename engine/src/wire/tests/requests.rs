use serde_json::{Value, json};

use super::APIS;
use crate::Api::{AnthropicMessages, Gemini, OpenAiCompletions, OpenAiResponses};
use crate::ThinkingLevel::{High, Low, Max, Medium, Minimal, Off, XHigh};
use crate::history::{CallName, Item, Part, ToolResult};
use crate::wire::Request;
use crate::{Api, Image, Model, ThinkingLevel, ToolSpec};

fn model(api: Api, compat: Value) -> Model {
    Model {
        reasoning: true,
        vision: true,
        compat: serde_json::from_value(compat).unwrap(),
        ..Model::new("p", "m", api)
    }
}

fn encode(model: &Model, thinking: ThinkingLevel, history: Vec<Item>) -> String {
    let tool = |name: &str, argument: &str, grammar: Option<&str>| ToolSpec {
        name: name.into(),
        description: format!("The {name} tool."),
        parameters: json!({"type": "object", "properties": {argument: {"type": "string"}}}),
        grammar: grammar.map(Into::into),
        parallel: false,
    };
    let tools = &[tool("read", "path", None), tool("eval", "input", Some("start: /.+/"))];
    let request = Request {
        model,
        thinking,
        system: "Be brief.",
        tools,
        history,
        max_tokens: 16_000,
        cache_key: "session",
    };
    String::from_utf8(request.encode()).unwrap()
}

fn body(model: &Model, thinking: ThinkingLevel, history: Vec<Item>) -> Value {
    serde_json::from_str(&encode(model, thinking, history)).unwrap()
}

fn user(text: &str) -> Item<'_> {
    Item::User { text: text.into(), images: Vec::new() }
}

fn image() -> Image {
    Image { mime: "image/png".into(), base64: "iVBO".into() }
}

/// Two turns, with the signatures that `api`'s own decoder gives.
fn conversation(api: Api, image: &Image) -> Vec<Item<'_>> {
    let [thought, text, first, second] = match api {
        AnthropicMessages => [Some("c2ln"), None, None, None],
        OpenAiCompletions => [Some(r#"{"field":"reasoning_content"}"#), None, None, None],
        OpenAiResponses => [
            r#"{"id":"rs_1","encrypted_content":"c2ln"}"#,
            r#"{"id":"msg_1","phase":"commentary"}"#,
            r#"{"id":"fc_1"}"#,
            r#"{"id":"ctc_1","raw":true}"#,
        ]
        .map(Some),
        Gemini => [None, None, Some("c2ln"), None],
    };
    let (read, eval) =
        (CallName { ours: 7, theirs: Some("call_a") }, CallName { ours: 9, theirs: None });
    vec![
        Item::User { text: "What is this?".into(), images: vec![image] },
        Item::Assistant(vec![
            Part::Thinking { text: "I should look.", signature: thought },
            Part::Text { text: "Looking.", signature: text },
            Part::Call {
                id: read,
                name: "read",
                arguments: r#"{"path": "a.png"}"#.into(),
                signature: first,
            },
            Part::Call {
                id: eval,
                name: "eval",
                arguments: r#"{"input":"1 / 0\n"}"#.into(),
                signature: second,
            },
        ]),
        Item::Results(vec![
            ToolResult {
                id: read,
                name: "read",
                text: "An image.",
                images: vec![image],
                failed: false,
            },
            ToolResult {
                id: eval,
                name: "eval",
                text: "ZeroDivisionError",
                images: Vec::new(),
                failed: true,
            },
        ]),
        user("Go on."),
        Item::Assistant(vec![Part::Text { text: "A cat.", signature: None }]),
        user("Thanks."),
    ]
}

/// A field a line, and an element a line in the lists.
fn layout(body: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match value.as_array() {
        Some(items) => format!(
            "{name}:\n{}",
            items.iter().map(|item| format!("  {item}\n")).collect::<String>()
        ),
        None => format!("{name}: {value}\n"),
    };
    body.as_object().unwrap().iter().map(field).collect()
}

/// If one of these changes, so must `CODEC_VERSION`.
#[test]
fn each_protocol_has_its_own_form_of_a_conversation() {
    let mistral = json!({
        "requiresMistralToolIds": true, "requiresToolResultName": true, "requiresAssistantAfterToolResult": true,
        "requiresThinkingAsText": true, "supportsReasoningEffort": false,
    });
    let openrouter = json!({
        "thinkingFormat": "openrouter", "cacheControlFormat": "anthropic", "maxTokensField": "none",
        "reasoningContentField": "reasoning", "openRouterRouting": {"only": ["anthropic"]},
    });
    for (name, api, compat) in [
        ("messages", AnthropicMessages, json!({})),
        ("chat", OpenAiCompletions, json!({})),
        ("chat_for_mistral", OpenAiCompletions, mistral),
        ("chat_for_claude_on_openrouter", OpenAiCompletions, openrouter),
        (
            "responses",
            OpenAiResponses,
            json!({"supportsGrammarTools": true, "supportsPromptCacheKey": true}),
        ),
        ("gemini", Gemini, json!({})),
    ] {
        insta::assert_snapshot!(
            name,
            layout(&body(&model(api, compat), High, conversation(api, &image())))
        );
    }
}

#[test]
fn a_request_is_the_one_before_with_more_at_its_end() {
    let image = image();
    let dialect = json!({"cacheControlFormat": "anthropic", "requiresAssistantAfterToolResult": true, "extraBody": {"z": 1}});
    for (api, compat) in APIS.into_iter().flat_map(|api| [(api, json!({})), (api, dialect.clone())])
    {
        let history = conversation(api, &image);
        let unmarked = |length: usize| {
            encode(&model(api, compat.clone()), High, history[..length].to_vec())
                .replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        };
        for length in 1..history.len() {
            assert!(
                unmarked(length + 1).starts_with(unmarked(length).trim_end_matches([']', '}'])),
                "{api:?} at {length}"
            );
        }
    }
}

#[test]
fn a_thinking_level_becomes_one_that_the_model_takes() {
    let adaptive = json!({"thinking": {"mode": "anthropic-adaptive", "levels": ["low", "medium", "high", "max"]}, "supportsThinkingDisplay": true});
    let with_off = json!({"thinking": {"levels": ["off", "low", "high"]}});
    let format = |name: &str| json!({"thinkingFormat": name});
    let cases = [
        (AnthropicMessages, json!({}), vec![Off, Low, High]),
        (AnthropicMessages, json!({"thinking": {"mode": "anthropic-budget-effort"}}), vec![Medium]),
        (AnthropicMessages, adaptive, vec![Off, XHigh, Max]),
        (AnthropicMessages, with_off.clone(), vec![Off]),
        (OpenAiCompletions, json!({}), vec![Off, Minimal, Max]),
        (OpenAiCompletions, json!({"reasoningEffortMap": {"high": "default"}}), vec![High]),
        (OpenAiCompletions, with_off.clone(), vec![Off, Minimal, Medium]),
        (OpenAiCompletions, format("openrouter"), vec![Off, Low]),
        (OpenAiCompletions, format("deepseek"), vec![Off, High]),
        (OpenAiCompletions, format("zai"), vec![High]),
        (OpenAiCompletions, format("qwen"), vec![Off]),
        (OpenAiCompletions, format("qwen-chat-template"), vec![Low]),
        (OpenAiResponses, json!({}), vec![Off, Low]),
        (OpenAiResponses, with_off.clone(), vec![Off]),
        (
            OpenAiResponses,
            json!({"supportsReasoningSummary": false, "supportsReasoningEffort": false}),
            vec![High],
        ),
        (Gemini, json!({"thinking": {"levels": ["low", "high"]}}), vec![Off, Medium]),
        (Gemini, json!({"thinking": {"mode": "budget", "budgets": {"low": 128}}}), vec![Low]),
        (Gemini, with_off, vec![Off]),
    ];
    let mut seen = String::new();
    for (api, compat, levels) in cases {
        seen += &format!("{api:?} {compat}\n");
        let model = model(api, compat);
        let without = body(&Model { reasoning: false, ..model.clone() }, High, vec![user("Hi")]);
        for level in levels {
            let mut added = body(&model, level, vec![user("Hi")]);
            added.as_object_mut().unwrap().retain(|name, value| without[name] != *value);
            seen += &format!("    {}: {added}\n", level.name());
        }
    }
    insta::assert_snapshot!(seen);
}

#[test]
fn extra_fields_are_merged_in_and_cannot_touch_the_prompt() {
    let extra = json!({"extraBody": {"generationConfig": {"temperature": 0, "thinkingConfig": null}, "contents": [], "labels": {}}});
    let text = encode(&model(Gemini, extra), High, vec![user("Hi")]);
    assert!(
        text.starts_with(
            r#"{"generationConfig":{"maxOutputTokens":16000,"temperature":0},"labels":{},"tools""#
        ),
        "{text}"
    );
    assert_eq!(text.matches(r#""contents""#).count(), 1);
}

#[test]
fn a_model_without_vision_is_told_what_it_misses() {
    for api in APIS {
        let text = encode(
            &Model { vision: false, ..model(api, json!({})) },
            High,
            conversation(api, &image()),
        );
        assert_eq!(
            (text.matches("iVBO").count(), text.matches("cannot see images").count()),
            (0, 2),
            "{api:?}"
        );
    }
}

#[test]
fn messages_moves_text_ahead_of_calls_unless_thinking_would_move_too() {
    let call = |ours| Part::Call {
        id: CallName { ours, theirs: None },
        name: "read",
        arguments: "{}".into(),
        signature: None,
    };
    let text = Part::Text { text: "so", signature: None };
    let order = |parts| {
        let body = body(&model(AnthropicMessages, json!({})), High, vec![Item::Assistant(parts)]);
        let blocks = body["messages"][0]["content"].as_array().unwrap();
        blocks.iter().map(|block| block["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(order(vec![call(1), text.clone(), call(2)]), "text tool_use tool_use");
    let thinking = Part::Thinking { text: "hm", signature: Some("s") };
    assert_eq!(order(vec![call(1), thinking, text, call(2)]), "tool_use thinking text tool_use");
}

#[test]
fn responses_sends_no_item_id_once_reasoning_or_what_followed_it_is_lost() {
    let (sealed, bare, message) =
        (r#"{"id":"rs_1","encrypted_content":"e"}"#, r#"{"id":"rs_1"}"#, r#"{"id":"msg_1"}"#);
    for (thought, text) in [(bare, Some(message)), (sealed, None)] {
        let parts = vec![
            Part::Thinking { text: "hm", signature: Some(thought) },
            Part::Text { text: "so", signature: text },
        ];
        let body = body(&model(OpenAiResponses, json!({})), High, vec![Item::Assistant(parts)]);
        assert_eq!(
            body["input"],
            json!([{"type": "message", "role": "assistant", "content": "so"}])
        );
    }
}

#[test]
fn reasoning_goes_back_always_or_never_where_a_server_needs_that() {
    let image = image();
    let reply = |compat, signed_by| {
        body(&model(OpenAiCompletions, compat), High, conversation(signed_by, &image))["messages"]
            [2]
        .clone()
    };
    assert_eq!(
        reply(json!({"reasoningContentField": "none"}), OpenAiCompletions).get("reasoning_content"),
        None
    );
    let call = Part::Call {
        id: CallName { ours: 1, theirs: None },
        name: "read",
        arguments: "{}".into(),
        signature: None,
    };
    let compat = json!({"requiresReasoningContentForToolCalls": true, "requiresAssistantContentForToolCalls": true});
    let message = &body(&model(OpenAiCompletions, compat), High, vec![Item::Assistant(vec![call])])
        ["messages"][1];
    assert_eq!((&message["content"], &message["reasoning_content"]), (&json!(""), &json!("")));
    assert_eq!(reply(json!({}), Gemini)["content"], "<think>I should look.</think>Looking.");
}

#[test]
fn neighbours_of_one_role_are_joined_for_a_server_that_needs_turns() {
    for (api, list) in
        [(AnthropicMessages, "messages"), (OpenAiCompletions, "messages"), (Gemini, "contents")]
    {
        let said = |text| Item::Assistant(vec![Part::Text { text, signature: None }]);
        let history = vec![user("one"), user("two"), said("three"), said("four"), user("five")];
        let body = body(&model(api, json!({"requiresAlternatingRoles": true})), High, history);
        let messages = body[list].as_array().unwrap();
        assert!(messages.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]), "{body}");
        let places =
            ["one", "two", "three", "four", "five"].map(|word| body[list].to_string().find(word));
        assert!(places[0].is_some() && places.is_sorted(), "{body}");
    }
}

/// `FunctionResponse.parts` is from the types of Google's SDK.
#[test]
fn gemini_4_gets_no_user_turn_straight_after_a_result() {
    let (image, compat) = (image(), json!({"requiresUserTextInToolResult": true}));
    let native = body(&model(Gemini, compat.clone()), High, conversation(Gemini, &image));
    let [first, second] = [0, 1].map(|at| &native["contents"][2]["parts"][at]["functionResponse"]);
    assert_eq!(first["parts"], json!([{"inlineData": {"mimeType": "image/png", "data": "iVBO"}}]));
    let error = second["response"]["error"].as_str().unwrap();
    assert!(error.starts_with("ZeroDivisionError") && error.ends_with("Go on."), "{error}");
    assert_eq!(native["contents"][3]["role"], "model");

    let blind = Model { vision: false, ..model(OpenAiCompletions, compat) };
    let chat = body(&blind, High, conversation(OpenAiCompletions, &image));
    assert_eq!(
        [&chat["messages"][4]["content"], &chat["messages"][5]["role"]],
        [error, "assistant"]
    );
}
