//! The catalogue: its prices, the models that it lacks, and how it keeps up. The figures are from the vendors' price
//! lists, as the npm package `@earendil-works/pi-ai` 1.11.0 has them.

use omp_test_support::{Scenario, calls, json, says, wait_until};

use super::dialects::hosted;
use super::model_choice::{listed, selected};
use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;

#[test]
fn a_long_prompt_costs_its_tiers_price_and_counts_towards_the_limit() {
    for (prefix, model, prompt, cost) in [
        ("OPENAI", "gpt-6.1-sol", 400_000, "$1.6150"),
        ("ANTHROPIC", "claude-haiku-5-5", 200_000, "$0.1025"),
        ("ANTHROPIC", "claude-haiku-5-5", 100_000, "$0.0105"),
    ] {
        let omp = hosted(prefix, [calls("read", json!({"path": "a"})).tokens(prompt, 1_000)]);
        let run = omp.run(["--model", model, "--max-cost", "0.01", "-p", "go"]).exits(1);
        assert!(run.stderr.contains(cost), "{run}");
    }
}

#[test]
fn compaction_comes_before_the_higher_prices_unless_the_user_says_otherwise() {
    for (config, threshold) in [("", 244_800), ("compaction.thresholdTokens: 600000", 600_000)] {
        let omp = hosted("OPENAI", []).with_config(config);
        let mut running = omp.converse(RPC);
        assert_eq!(
            ask(&mut running, json!({"type": "get_compaction_threshold"}))["result"],
            threshold
        );
    }
}

#[test]
fn a_cache_write_for_an_hour_costs_twice_the_input() {
    let omp = hosted("ANTHROPIC", []);
    let price = || listed(&omp, "anthropic/claude-opus-5-6")["prices"]["cache_write"].clone();
    assert_eq!(price(), 5.0);
    omp.write_home(".omp/models.yml", "providers: {anthropic: {compat: {cacheRetention: long}}}");
    assert_eq!(price(), 8.0);
}

#[test]
fn a_new_model_has_its_familys_limits_and_no_price_and_an_old_one_has_neither() {
    for (prefix, name, window, limit, thinks) in [
        ("ANTHROPIC", "anthropic/claude-opus-7", 1_000_000, 128_000, true),
        ("OPENROUTER", "openrouter/anthropic/claude-opus-7.1", 1_000_000, 128_000, true),
        ("OPENAI", "openai/gpt-8-sol", 922_000, 128_000, true),
        ("ZAI", "zai/glm-7", 1_000_000, 131_072, true),
        ("OPENAI", "openai/gpt-3.5-turbo", 128_000, 16_384, false),
    ] {
        let omp = hosted(prefix, [says("ok")]);
        omp.run(["--model", name, "-p", "hi"]).ok();
        let model = selected(&omp);
        let facts = ["context_window", "max_tokens", "reasoning", "prices"].map(|key| &model[key]);
        assert_eq!(json!(facts), json!([window, limit, thinks, null]), "{name}");
    }
}

/// Serves a listing in the form of models.dev, and names it as the catalogue's source.
fn with_listing(omp: Scenario, more_config: &str) -> Scenario {
    let tier = json!({"input": 6, "output": 9, "tier": {"type": "context", "size": 200_000}});
    let model = json!({"tool_call": true, "modalities": {"input": ["text"], "output": ["text"]},
        "limit": {"context": 300_000, "output": 9_000}, "cost": {"input": 3, "output": 7, "tiers": [tier]}});
    omp.model.route("/api.json", json!({"xai": {"models": {"newest": model}}}));
    let config = format!("models.catalogueUrl: {}/api.json\n{more_config}", omp.model.url());
    omp.with_config(&config)
}

#[test]
fn using_a_hosted_provider_refreshes_the_catalogue_once() {
    let omp = with_listing(hosted("ANTHROPIC", [says("1"), says("2")]), "");
    let mut running = omp.converse(RPC);
    turn(&mut running, "hi");
    wait_until("the refresh", || omp.home.join(".omp/catalogue.jsonl").exists());
    running.wait().ok();
    assert_eq!(listed(&omp, "xai/newest")["prices"]["long_context"]["input_threshold"], 200_000);
    omp.prompt("the provider that the listing lacks still works");
    let asked = omp.model.other_requests();
    assert_eq!(asked.iter().filter(|request| request.path == "/api.json").count(), 1);
}

#[test]
fn a_retired_model_is_not_offered_but_keeps_its_price() {
    let omp = with_listing(hosted("XAI", [says("1"), says("2")]), "models.autoRefresh: false");
    omp.run(["models", "refresh"]).ok();
    omp.prompt("hi");
    assert_eq!(selected(&omp)["id"], "newest");
    assert_eq!(omp.run(["models", "--json"]).ok().json().as_array().unwrap().len(), 1);
    omp.run(["--model", "xai/grok-4.7", "-p", "hi"]).ok();
    assert!(selected(&omp)["prices"].is_object());

    let omp = hosted("ANTHROPIC", [says("ok")]);
    omp.run(["--model", "anthropic/claude-sonnet-4-5-20250929", "-p", "hi"]).ok();
    let prices = &selected(&omp)["prices"];
    assert_eq!([&prices["input"], &prices["output"]], [3.0, 15.0]);
    assert!(!omp.run(["models"]).ok().stdout.contains("sonnet-4-5"));
}

#[test]
fn there_is_no_refresh_when_it_is_off_or_for_a_server_of_ones_own() {
    let turned_off = with_listing(hosted("ANTHROPIC", [says("ok")]), "models.autoRefresh: false");
    let behind_a_gateway = hosted("ANTHROPIC", [says("ok")]);
    for omp in [turned_off, behind_a_gateway, with_listing(scenario([says("ok")]), "")] {
        omp.prompt("hi");
        assert!(
            omp.model.other_requests().is_empty()
                && !omp.home.join(".omp/.catalogue.tried").exists()
        );
    }
}
