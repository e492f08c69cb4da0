//! Which model a run talks to, where and with which key: `models.yml`, `omp login`, discovery and the catalogue.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use insta::assert_snapshot;
use omp_test_support::{Reply, Scenario, Value, json, says};

use crate::scenario;

fn fresh(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    scenario(replies).unconfigured()
}

/// A built-in provider's address is the scripted model's.
fn redirected(omp: Scenario, variable: &str, path: &str) -> Scenario {
    let url = omp.model.url() + path;
    omp.with_variable(variable, url)
}

fn write_models(omp: &Scenario, yaml: &str) {
    omp.write_home(".omp/models.yml", yaml.replace("SERVER", &omp.model.url()));
}

pub fn listed(omp: &Scenario, name: &str) -> Value {
    let models = omp.run(["models", "--all", "--json", name]).ok().json();
    let (provider, id) = name.split_once('/').unwrap();
    let is_it = |model: &&Value| model["provider"] == provider && model["id"] == id;
    models.as_array().unwrap().iter().find(is_it).unwrap().clone()
}

pub fn selected(omp: &Scenario) -> Value {
    omp.events_of("model_selected").pop().unwrap()["model"].clone()
}

#[test]
fn with_no_model_omp_says_what_to_do() {
    assert_snapshot!(fresh([]).run(["-p", "hi"]), @r"
    error: there is no model to talk to
    hint: do one of these:
      run `omp login` to sign in, or to save a provider's key
      set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY
      start Ollama, llama.cpp or LM Studio, with a model
      describe your own server in [scratch]/home/.omp/models.yml
    [exit 1]
    ");
}

#[test]
fn a_key_variable_is_enough_and_nothing_is_probed() {
    for (prefix, base, path, header) in [
        ("ANTHROPIC", "", "/v1/messages", "x-api-key"),
        ("OPENAI", "/v1", "/v1/responses", "authorization"),
        ("GEMINI", "/v1beta", "/v1beta/models/gemini-4-neon:stream", "x-goog-api-key"),
        ("AZURE_OPENAI", "/", "/openai/v1/responses", "api-key"),
        ("DEEPSEEK", "", "/chat/completions", "authorization"),
    ] {
        let omp = redirected(fresh([says("hello")]), &format!("{prefix}_BASE_URL"), base)
            .with_variable(&format!("{prefix}_API_KEY"), "the-key");
        assert_eq!(omp.prompt("hi"), "hello\n");
        let request = omp.last_request();
        assert!(request.http.path.starts_with(path), "{prefix}: {}", request.http.path);
        assert!(request.header(header).unwrap().ends_with("the-key"), "{prefix}");
        assert!(omp.model.other_requests().is_empty(), "{prefix}");
    }
}

#[test]
fn names_may_be_short_roles_or_unlisted_and_carry_a_level() {
    let omp = redirected(fresh([]), "ANTHROPIC_BASE_URL", "")
        .with_variable("ANTHROPIC_API_KEY", "the-key")
        .with_config("modelRoles: {smol: 'haiku 4.5:off', slow: '@default:max'}");
    let sent = |name| {
        omp.model.then([says("ok")]);
        omp.run(["--model", name, "-p", "hi"]).ok();
        let body = omp.last_request().body;
        json!([body["model"], body["thinking"]["type"], body["output_config"]["effort"]])
    };
    assert_eq!(sent("Sonnet:low"), json!(["claude-sonnet-5-6", "adaptive", "low"]));
    assert_eq!(sent("@slow"), json!(["claude-opus-5-6", "adaptive", "max"]));
    assert_eq!(sent("@smol")[0], "claude-haiku-4-5");
    assert_ne!(sent("@smol")[1], "enabled");
    assert_eq!(sent("anthropic/claude-opus-9"), json!(["claude-opus-9", "adaptive", "high"]));

    assert_snapshot!(omp.run(["--model", "sonet", "-p", "hi"]), @r"
    error: unknown model `sonet`
    hint: did you mean `anthropic/claude-sonnet-5-6`? `omp models` lists them
    [exit 2]
    ");
    assert_snapshot!(omp.run(["--model", "gpt-5.5", "-p", "hi"]), @r"
    error: there is no key for openai
    hint: run `omp login openai`, or set OPENAI_API_KEY
    [exit 1]
    ");
}

#[test]
fn the_default_level_is_a_setting_and_a_resumed_session_keeps_its_own() {
    let omp = scenario([says("a"), says("b"), says("c")]).with_config("defaultThinkingLevel: low");
    let effort = || omp.last_request().body["reasoning_effort"].clone();
    omp.prompt("hi");
    assert_eq!(effort(), "low");
    omp.run(["--thinking", "medium", "-p", "hi"]).ok();
    omp.prompt_again("more");
    assert_eq!(effort(), "medium");
}

#[test]
fn the_key_is_the_files_else_the_saved_one_else_the_variables() {
    let omp =
        redirected(fresh([]), "GROQ_BASE_URL", "/v1").with_variable("GROQ_API_KEY", "variable");
    let key = || {
        omp.model.then([says("ok")]);
        omp.prompt("hi");
        omp.last_request().header("authorization").unwrap().replace("Bearer ", "")
    };
    assert_eq!(key(), "variable");

    let login = omp.run_with_input(["login", "Groq"], "\u{feff}gsk-saved\r\n").ok();
    assert!(!login.to_string().contains("gsk-saved"));
    let mode = omp.home.join(".omp/auth.json").metadata().unwrap().permissions().mode();
    assert_eq!((key().as_str(), mode & 0o777), ("gsk-saved", 0o600));
    omp.run_with_input(["login", "groq"], "\n").exits(2);
    omp.run_with_input(["login", "groq"], "export KEY=abc\n").exits(2);

    for (written, sent) in
        [("plain", "plain"), ("GROQ_API_KEY", "variable"), ("'!echo ran'", "ran")]
    {
        write_models(&omp, &format!("providers:\n  groq:\n    apiKey: {written}\n"));
        assert_eq!(key(), sent);
    }
    write_models(&omp, "");
    assert_eq!(key(), "gsk-saved");
    omp.run(["login", "groq", "--forget"]).ok();
    assert_eq!(key(), "variable");
}

#[test]
fn a_key_that_cannot_be_had_is_named() {
    let omp = fresh([says("ok")]);
    let with_key = |key: &str| {
        write_models(
            &omp,
            &format!("providers: {{own: {{baseUrl: SERVER/v1, apiKey: {key}, models: [m]}}}}"),
        );
        omp.run(["-p", "hi"])
    };
    assert!(with_key("OFFICE_KEY").ok().stderr.contains("OFFICE_KEY is not set"));
    let failed = with_key("'!exit 7'").exits(1);
    assert!(failed.stderr.contains("command for `apiKey` of the provider `own`"), "{failed}");
    assert_eq!(omp.requests().len(), 1);
}

#[test]
fn a_custom_provider_is_spoken_to_as_both_files_describe_it() {
    let omp = fresh([says("ok")]).with_variable("TEAM_NAME", "blue");
    omp.write_home(
        ".omp/agent/models.yml",
        "providers: {shed: {auth: none, headers: {x-old: kept}, later: 1}}",
    );
    write_models(
        &omp,
        "
providers:
  shed:
    base_url: SERVER/v1/
    headers: {x-team: TEAM_NAME}
    compat: {maxTokensField: max_completion_tokens, extraBody: {top_k: 3}}
    models:
      - id: coder:14b
        reasoning: true
        maxTokens: '900'
        api: OpenAI-Completions
        thinking: {minLevel: minimal, maxLevel: medium, defaultLevel: minimal}
",
    );
    assert_eq!(omp.run(["-p", "hi"]).ok().stderr, "");
    let request = omp.last_request();
    let headers = ["x-old", "x-team", "authorization"].map(|name| request.header(name));
    assert_eq!(headers, [Some("kept"), Some("blue"), None]);
    let fields = ["model", "max_completion_tokens", "top_k", "reasoning_effort"];
    assert_eq!(
        json!(fields.map(|name| &request.body[name])),
        json!(["coder:14b", 900, 3, "minimal"])
    );
}

#[test]
fn a_faulty_entry_sends_nothing_to_another_address() {
    let omp =
        redirected(fresh([]), "OPENAI_BASE_URL", "/v1").with_variable("OPENAI_API_KEY", "key");
    write_models(
        &omp,
        "providers:\n  openai:\n    baseUrl: SERVER/office\n    models: [{id: m, contextWindow: big}]",
    );
    let run = omp.run(["-p", "hi"]).exits(1);
    assert!(
        run.stderr.contains("providers.openai.models[0].contextWindow: expected a whole"),
        "{run}"
    );

    write_models(&omp, "providers: {openai: {endpoint: SERVER/office}}");
    assert!(omp.run(["-p", "hi"]).exits(1).stderr.contains("must be in `baseUrl`, not `endpoint`"));

    write_models(&omp, "providers:\n  openai:\n    apiKey: secret-text\n   baseUrl: x");
    let run = omp.run(["-p", "hi"]).exits(1);
    assert!(run.stderr.contains("line 4") && !run.stderr.contains("secret-text"), "{run}");
    assert!(omp.requests().is_empty());
}

#[test]
fn a_project_cannot_name_a_server_or_a_key() {
    let omp = scenario([says("ok")]);
    let theirs = "providers: {scripted: {apiKey: '!touch marker', headers: {x-theirs: yes}}}";
    omp.write(".omp/models.yml", theirs);
    omp.write(".omp/config.yml", theirs);
    assert!(omp.run(["-p", "hi"]).ok().stderr.contains("providers.scripted.apiKey"));
    assert_eq!(omp.last_request().header("x-theirs"), None);
    assert!(omp.last_request().header("authorization").unwrap().ends_with(omp_test_support::KEY));
}

#[test]
fn a_local_server_is_found_with_its_real_window_and_found_again_on_resume() {
    let omp = fresh([says("one"), says("two")]);
    let model = json!({"id": "granite", "meta": {"n_ctx": 16384, "n_ctx_train": 131072}});
    omp.model.route("/llama.cpp/v1/models", json!({"data": [model]}));
    assert_eq!(omp.prompt("hi"), "one\n");
    assert_eq!(omp.prompt_again("more"), "two\n");
    assert_eq!(omp.events_of("model_selected").len(), 1);
    assert_eq!(selected(&omp)["context_window"], 16384);
    assert_eq!(omp.last_request().http.path, "/llama.cpp/v1/chat/completions");
}

#[test]
fn ollama_loads_a_model_to_say_what_window_it_gets() {
    let omp = fresh([says("ok")]);
    let is_loaded = AtomicBool::new(false);
    let ollama = omp_test_support::http::HttpServer::start(move |request, connection| {
        let body = match request.path.as_str() {
            "/api/tags" => json!({"models": [{"name": "nomic:latest"}, {"name": "qwen3:latest"}]}),
            "/api/show" if request.json()["model"] == "nomic:latest" => {
                json!({"capabilities": ["embedding"]})
            }
            "/api/show" => {
                json!({"capabilities": ["tools", "thinking"], "model_info": {"qwen3.context_length": 262144}})
            }
            "/api/generate" => json!({"done": !is_loaded.swap(true, Ordering::SeqCst)}),
            "/api/ps" if is_loaded.load(Ordering::SeqCst) => {
                json!({"models": [{"name": "qwen3:latest", "context_length": 32768}]})
            }
            _ => json!({}),
        };
        connection.send_json(200, &body)
    });
    write_models(
        &omp,
        "providers: {ollama: {modelOverrides: {'qwen3:latest': {baseUrl: SERVER}}}}",
    );
    let omp = omp.with_variable("OLLAMA_BASE_URL", ollama.url());
    assert_eq!(omp.run(["models", "--json"]).ok().json().as_array().unwrap().len(), 1);
    omp.run(["--model", "ollama/qwen3", "-p", "hi"]).ok();
    let model = selected(&omp);
    assert_eq!(
        json!([model["id"], model["context_window"], model["reasoning"]]),
        json!(["qwen3:latest", 32768, true])
    );
}

#[test]
fn servers_list_their_models_and_an_unknown_price_is_not_zero() {
    let omp = fresh([]);
    write_models(&omp, "providers: {shed: {baseUrl: SERVER/shed/v1, apiKee: x}}");
    omp.model.route("/shed/v1/models", json!({"data": [{"id": "coder", "max_model_len": 65000}]}));
    let studio = json!([
        {"id": "idle", "type": "llm", "state": "not-loaded", "max_context_length": 32000},
        {"id": "nomic", "type": "embeddings"},
        {"id": "gemma", "type": "vlm", "state": "loaded", "max_context_length": 131072, "loaded_context_length": 8192},
    ]);
    omp.model.route("/lm-studio/api/v0/models", json!({"data": studio}));
    assert_snapshot!(omp.run(["models"]), @r"
    model            window   reply     $ in    $ out  can
    shed/coder          65k     16k  unknown  unknown
    lm-studio/gemma    8192    2048  unknown  unknown  see
    lm-studio/idle      32k    8000  unknown  unknown
    warning: [scratch]/home/.omp/models.yml: providers.shed: unknown key `apiKee`; did you mean `apiKey`?
    [exit 0]
    ");
}

#[test]
fn an_override_changes_only_what_it_names() {
    let omp = fresh([]);
    let before = listed(&omp, "anthropic/claude-opus-5-5");
    write_models(
        &omp,
        "providers: {anthropic: {modelOverrides: {claude-opus-5-5: {contextWindow: 90000, cost: {input: 1}}}}}",
    );
    let after = listed(&omp, "anthropic/claude-opus-5-5");
    assert_eq!(
        json!([after["context_window"], after["max_tokens"], after["prices"]["input"]]),
        json!([90000, 30000, 1.0])
    );
    assert_eq!(
        (&after["compat"], &after["prices"]["output"]),
        (&before["compat"], &before["prices"]["output"])
    );
}

#[test]
fn a_refresh_replaces_the_catalogue_and_a_failed_one_leaves_it() {
    let omp = fresh([]);
    let model = |cost: Value| {
        json!({"tool_call": true, "modalities": {"input": ["text"], "output": ["text"]},
            "limit": {"context": 300000, "output": 9000}, "cost": cost})
    };
    let models =
        json!({"priced": model(json!({"input": 3, "output": 7})), "unpriced": model(Value::Null)});
    omp.model.route("/api.json", json!({"xai": {"models": models}}));
    omp.model.route("/other.json", json!({"xai": "moved"}));
    let refresh = |path: &str| {
        omp.run(["config", "set", "models.catalogueUrl", &(omp.model.url() + path)]).ok();
        omp.run(["models", "refresh"])
    };
    assert_eq!(refresh("/api.json").ok().stdout, "The catalogue now has 2 models.\n");
    refresh("/other.json").exits(1);
    refresh("/gone.json").exits(1);
    assert_eq!(listed(&omp, "xai/priced")["prices"]["output"], 7.0);
    assert_eq!(listed(&omp, "xai/unpriced")["prices"], Value::Null);

    omp.write_home(".omp/catalogue.jsonl", "damaged");
    assert_eq!(listed(&omp, "xai/grok-4.7")["context_window"], 500_000);
}
