//! What each built-in provider is sent. The fields are from its own SDK where it has one, and else from the rules
//! that the npm packages `@earendil-works/pi-ai` and `@oh-my-pi/pi-catalog` have collected.

use omp_test_support::{Reply, Scenario, Value, calls, json, raw, says, thinks};

use super::model_choice::selected;
use crate::scenario;

/// An installation with only the key of one built-in provider, whose address is the scripted model's.
pub fn hosted(prefix: &str, replies: impl IntoIterator<Item = Reply>) -> Scenario {
    let omp = scenario(replies).unconfigured();
    let url = omp.model.url();
    omp.with_variable(&format!("{prefix}_BASE_URL"), url)
        .with_variable(&format!("{prefix}_API_KEY"), "the-key")
}

fn stream(events: impl IntoIterator<Item = Value>) -> Reply {
    raw(events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}

#[test]
fn each_model_is_sent_the_fields_that_it_takes() {
    for (prefix, model, fields) in [
        (
            "ANTHROPIC",
            "anthropic",
            json!({"/max_tokens": 128_000, "/tools/0/eager_input_streaming": true}),
        ),
        ("ANTHROPIC", "claude-haiku-5-5:off", json!({"/thinking/type": "disabled"})),
        ("OPENAI", "gpt-6.2-sol", json!({"/instructions": null, "/input/0/role": "developer"})),
        ("GEMINI", "google", json!({"/generationConfig/maxOutputTokens": 262_144})),
        (
            "GEMINI",
            "gemma-4-31b-it:low",
            json!({"/generationConfig/thinkingConfig/thinkingLevel": "MINIMAL"}),
        ),
        ("OPENROUTER", "openrouter", json!({"/reasoning/effort": "high"})),
        ("MISTRAL", "mistral:off", json!({"/reasoning_effort": "low", "/stream_options": null})),
        ("MOONSHOT", "kimi-k2.6:off", json!({"/thinking/type": "disabled"})),
        (
            "ZAI",
            "zai:off",
            json!({"/output_config/effort": "low", "/tools/0/eager_input_streaming": null}),
        ),
        (
            "MINIMAX",
            "minimax:low",
            json!({"/thinking/type": "adaptive", "/output_config/effort": "low"}),
        ),
        ("MINIMAX", "minimax/MiniMax-M3", json!({"/max_tokens": 128_000, "/output_config": null})),
    ] {
        let omp = hosted(prefix, [says("ok")]);
        omp.run(["--model", model, "-p", "hi"]).ok();
        let body = omp.last_request().body;
        for (path, value) in fields.as_object().unwrap() {
            assert_eq!(body.pointer(path).unwrap_or(&Value::Null), value, "{model} {path}");
        }
    }
}

#[test]
fn providers_whose_cache_is_by_server_get_a_key_for_it() {
    for prefix in ["XAI", "MISTRAL", "FIREWORKS"] {
        let omp = hosted(prefix, [says("ok")]);
        omp.prompt("hi");
        assert_eq!(omp.last_request().body["prompt_cache_key"], omp.events()[0]["id"], "{prefix}");
    }
}

#[test]
fn long_retention_is_asked_for_in_the_field_that_the_model_takes() {
    let omp = hosted("OPENAI", [says("ok"), says("ok")]);
    omp.write_home(".omp/models.yml", "providers: {openai: {compat: {cacheRetention: long}}}");
    let sent = |model| {
        omp.run(["--model", model, "-p", "hi"]).ok();
        let body = omp.last_request().body;
        json!([body["prompt_cache_retention"], body["prompt_cache_options"]])
    };
    assert_eq!(sent("openai/gpt-5.5"), json!(["24h", null]));
    assert_eq!(sent("openai/gpt-6.1-sol"), json!([null, {"ttl": "12h"}]));
}

#[test]
fn mistrals_thinking_goes_back_as_a_signed_chunk() {
    let chunk = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "signature": "s"});
    let content = json!([chunk, {"type": "text", "text": "One."}]);
    let first =
        stream([json!({"choices": [{"delta": {"content": content}, "finish_reason": "stop"}]})]);
    let omp = hosted("MISTRAL", [first, says("Two.")]);
    omp.prompt("one");
    omp.prompt_again("two");
    assert_eq!(omp.last_request().body["messages"][2]["content"], content);
}

#[test]
fn deepseek_gets_the_reasoning_field_with_a_plain_reply_and_groq_gets_its_reasoning() {
    for (prefix, reply, field, value) in [
        ("DEEPSEEK", says("One."), "reasoning_content", ""),
        ("GROQ", thinks("Hm.").says("One."), "reasoning", "Hm."),
    ] {
        let omp = hosted(prefix, [reply, says("Two.")]);
        omp.prompt("one");
        omp.prompt_again("two");
        assert_eq!(omp.last_request().body["messages"][2][field], value);
    }
}

#[test]
fn gemini_behind_openrouter_gets_results_as_json() {
    let omp = hosted("OPENROUTER", [calls("read", json!({"path": "a"})), says("ok")])
        .with_file("a", "see {}");
    omp.run(["--model", "openrouter/google/gemini-4-neon", "-p", "go"]).ok();
    let result: Value = omp.last_request().tool_results()[0].parse().unwrap();
    assert!(result["output"].as_str().unwrap().contains("see {}"));
}

#[test]
fn geminis_segments_are_one_reply() {
    let segment = |text: &str, reason: &str| {
        let candidate = json!({"content": {"parts": [{"text": text}]}, "finishReason": reason, "continuationToken": "dG9r"});
        stream([
            json!({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 9_000, "candidatesTokenCount": 7}}),
        ])
    };
    let omp = hosted("GEMINI", [segment("One, ", "CONTINUATION"), segment("two.", "STOP")]);
    assert_eq!(omp.prompt("count"), "One, two.\n");
    let requests = omp.requests();
    let mut expected = (*requests[0].body).clone();
    expected["continuationToken"] = "dG9r".into();
    assert_eq!(*requests[1].body, expected);
    assert_eq!(omp.events_of("reply_ended")[0]["usage"]["output"], 14);
}

#[test]
fn the_variables_of_the_vendors_own_sdks_are_read() {
    for (key, url, path, header, sent) in [
        (
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_BASE_URL",
            "/v1/messages",
            "authorization",
            "Bearer the-key",
        ),
        (
            "GOOGLE_API_KEY",
            "GOOGLE_GEMINI_BASE_URL",
            "/v1beta/models/",
            "x-goog-api-key",
            "the-key",
        ),
    ] {
        let omp = scenario([says("ok")]).unconfigured().with_variable(key, "the-key");
        let server = omp.model.url();
        let omp = omp.with_variable(url, server);
        omp.prompt("hi");
        let request = omp.last_request();
        assert!(request.http.path.starts_with(path), "{}", request.http.path);
        assert_eq!((request.header(header), request.header("x-api-key")), (Some(sent), None));
    }
}

#[test]
fn ollama_is_not_sent_a_prompt_that_it_would_cut_and_a_reply_to_a_cut_one_runs_nothing() {
    let omp = scenario([calls("bash", json!({"command": "touch ran"})).tokens(4_096, 2)]);
    omp.model.route("/ollama/api/tags", json!({"models": [{"name": "qwen3"}]}));
    let ask = |window: u32| {
        let loaded = json!({"models": [{"name": "qwen3", "context_length": window}]});
        omp.model.route("/ollama/api/ps", loaded);
        let input = "Many words on a line.\n".repeat(4_000);
        omp.run_with_input(["--model", "ollama/qwen3", "-p", "summarise"], input).exits(1).stderr
    };
    let refused = ask(8_192);
    assert!(refused.contains("would cut it to its window of 8192"), "{refused}");
    assert!(omp.requests().is_empty());

    assert!(ask(64_000).contains("the server cut the prompt"));
    assert!(!omp.path("ran").exists());
}

#[test]
fn ollama_is_told_not_to_think() {
    let omp = scenario([says("ok")]).unconfigured();
    omp.model.route("/ollama/api/tags", json!({"models": [{"name": "qwen3"}]}));
    omp.model.route(
        "/ollama/api/show",
        json!({"capabilities": ["tools", "thinking"], "parameters": "num_ctx 64000"}),
    );
    omp.run(["--model", "ollama/qwen3:off", "-p", "hi"]).ok();
    assert_eq!(omp.last_request().body["reasoning_effort"], "none");
}

#[test]
fn a_local_server_gets_the_effort_where_the_models_template_reads_it() {
    let in_template = |effort| json!({"enable_thinking": true, "preserve_thinking": true, "reasoning_effort": effort});
    for (name, effort, for_template) in [
        ("vllm/gpt-oss-20b:low", json!("low"), json!(null)),
        ("llama.cpp/gpt-oss-20b:high", json!(null), in_template("high")),
        ("vllm/Qwen3.8-27B:off", json!(null), in_template("low")),
        ("llama.cpp/Qwen3.8-27B:max", json!(null), in_template("xhigh")),
        ("vllm/Qwen3-8B:off", json!(null), json!(null)),
    ] {
        let omp = scenario([says("ok")]).unconfigured();
        let (provider, id) = name.split_once(':').unwrap().0.split_once('/').unwrap();
        let entry = json!({"baseUrl": omp.model.url(), "models": [id]});
        omp.write_home(".omp/models.yml", json!({"providers": {provider: entry}}).to_string());
        omp.run(["--model", name, "-p", "hi"]).ok();
        let body = omp.last_request().body;
        assert_eq!(
            [&body["reasoning_effort"], &body["chat_template_kwargs"]],
            [&effort, &for_template],
            "{name}"
        );
    }
}

#[test]
fn lm_studio_loads_a_model_to_say_what_window_it_gets() {
    let omp = scenario([says("ok")]).unconfigured();
    let is_loaded = std::sync::atomic::AtomicBool::new(false);
    let studio = omp_test_support::http::HttpServer::start(move |request, connection| {
        let loads = request.path == "/api/v0/chat/completions";
        let mut model = json!({"id": "qwen", "state": "not-loaded", "max_context_length": 262_144});
        if is_loaded.fetch_or(loads, std::sync::atomic::Ordering::SeqCst) {
            model["state"] = "loaded".into();
            model["loaded_context_length"] = 16_000.into();
        }
        connection.send_json(200, &json!({"data": [model]}))
    });
    let replies_from = json!({"modelOverrides": {"qwen": {"baseUrl": omp.model.url()}}});
    omp.write_home(
        ".omp/models.yml",
        json!({"providers": {"lm-studio": replies_from}}).to_string(),
    );
    let omp = omp.with_variable("LM_STUDIO_BASE_URL", studio.url());
    omp.run(["--model", "lm-studio/qwen", "-p", "hi"]).ok();
    assert_eq!(selected(&omp)["context_window"], 16_000);
}
