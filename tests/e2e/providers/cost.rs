//! What sessions cost, summed.

use omp_test_support::{Protocol, Reply, Scenario, Value, json, says};

use crate::scenario;

/// Each reply costs $0.50: 20,000 fresh tokens, 80,000 from the cache, and 1,000 written.
pub fn priced(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    let cost = json!({"input": 10, "output": 220, "cacheRead": 1, "cacheWrite": 0});
    scenario(replies.into_iter().map(|reply| reply.tokens(20_000, 1_000).cached(80_000)))
        .with_models(json!({"cost": cost, "contextWindow": 1_000_000}))
}

fn stats(omp: &Scenario) -> Value {
    omp.run(["stats", "--json"]).ok().json()
}

#[test]
fn cached_tokens_count_once_on_every_protocol_and_across_resumes() {
    let omp = priced(Protocol::ALL.map(|_| says("ok")).into_iter().chain([says("ok")]));
    omp.prompt("first");
    for (protocol, replies) in Protocol::ALL.into_iter().zip(2..) {
        omp.run(["-c", "-p", "more", "--model", &protocol.model()]).ok();
        assert_eq!(stats(&omp)["total"]["dollars"], 0.5 * f64::from(replies));
    }
    let stats = stats(&omp);
    assert_eq!(stats["total"]["cache_hit_rate"], 0.8);
    assert_eq!(stats["models"].as_array().unwrap().len(), 4);
    assert_eq!(stats["models"][0]["model"], Protocol::Chat.model());
}

#[test]
fn stats_are_by_day_model_and_project_and_an_unknown_price_is_not_free() {
    let omp =
        priced([says("one"), says("two"), says("three")]).with_file("sub/a", "").in_repository();
    assert!(omp.run(["stats"]).ok().stderr.contains("no session has made a request"));
    omp.prompt("first");
    omp.run(["-p", "second", "--cwd", "sub"]).ok();
    let omp = omp.with_models(json!({}));
    omp.run(["-p", "third", "--model", &Protocol::Messages.model()]).ok();

    let printed = omp.run(["stats"]).ok().stdout;
    let rows: Vec<_> =
        printed.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for wanted in [
        "Total 300.0k 80% 3.0k $1.00+".to_owned(),
        format!("{} 200.0k 80% 2.0k $1.00", Protocol::Chat.model()),
        format!("{} 100.0k 80% 1.0k unknown", Protocol::Messages.model()),
        format!("{} 300.0k 80% 3.0k $1.00+", omp.project.display()),
    ] {
        assert!(rows.contains(&wanted), "{wanted} is not in\n{printed}");
    }
    assert!(printed.contains(&"█".repeat(24)));
}

#[test]
fn what_a_fork_shares_with_its_parent_counts_once_even_when_the_parent_is_gone() {
    let omp = priced([says("one"), says("two"), says("three")]);
    omp.prompt("first");
    let parent = omp.run(["sessions", "--json"]).ok().json()[0]["id"].as_str().unwrap().to_owned();
    for _ in 0..2 {
        let fork = omp.run(["fork", &parent]).ok().stdout;
        omp.run(["--resume", fork.trim(), "-p", "more"]).ok();
    }
    assert_eq!(stats(&omp)["total"]["dollars"], 1.5);
    std::fs::remove_dir_all(omp.home.join(".omp/sessions").join(parent)).unwrap();
    assert_eq!(stats(&omp)["total"]["dollars"], 1.5);
}

#[test]
fn a_reply_that_fails_or_is_stopped_or_dies_with_omp_costs_what_was_counted_of_it() {
    let half = || says("half").stalls();
    let omp = priced([says("half").hangs_up(), half(), half()]).speaking(Protocol::Messages);
    let running = omp.spawn(["--mode", "json", "go"]);
    omp.model.until_request(2);
    let retry = running.until("retry_started")["seq"].as_u64();
    running.until_event(|event| event["type"] == "usage_reported" && event["seq"].as_u64() > retry);
    running.interrupt();
    assert_eq!(stats(&omp)["total"]["tokens"]["input"], 40_000);

    let running = omp.spawn(["-c", "--mode", "json", "again"]);
    running.until("usage_reported");
    running.kill();
    let parent = omp.events()[0]["id"].as_str().unwrap().to_owned();
    omp.run(["fork", &parent]).ok();
    omp.model.then([says("ok").tokens(1, 1)]);
    omp.run(["--resume", &parent, "-p", "once more"]).ok();
    let total = &stats(&omp)["total"];
    assert_eq!(total["tokens"]["input"], 60_001);
    assert!(total["dollars"].as_f64().unwrap() > 3.0 * 0.28, "{total}");
}
