//! A context that is cheap to carry, and the bill that explains it.

use omp_test_support::{Protocol, Reply, Scenario, Value, calls, json, says};

use crate::helpers::calls::{Calling, assert_says, bash, read};
use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;

fn priced(replies: impl IntoIterator<Item = Reply>, compat: Value) -> Scenario {
    let cost = json!({"input": 10, "output": 50, "cacheRead": 1, "cacheWrite": 12.5});
    scenario(replies).with_models(json!({"cost": cost, "compat": compat}))
}

fn text(name: &str) -> String {
    (0..400).map(|line| format!("line {line} of the file {name}\n")).collect()
}

fn handle_in(note: &str) -> &str {
    let handle = &note[note.find("artifact://").unwrap()..];
    handle.split_whitespace().next().unwrap()
}

#[test]
fn old_output_is_cleared_when_the_cache_is_lost_anyway_and_one_read_brings_it_back() {
    let reads = (0..13).map(|file| calls("read", json!({"path": file.to_string()})));
    let omp = priced(reads.chain([says("done")]), json!({}));
    (0..13).for_each(|file| omp.write(file.to_string(), text(&file.to_string())));
    omp.prompt("read them");
    let whole = omp.last_request().tool_results();
    assert!(omp.events_of("output_cleared").is_empty());

    for protocol in [Protocol::Messages, Protocol::Responses, Protocol::Gemini] {
        omp.model.then([says("so")]);
        omp.run(["-c", "-p", "more", "--model", &protocol.model()]).ok();
    }
    let results = omp.last_request().tool_results();
    assert!(
        results[..4].iter().all(|result| result.starts_with("[Old output cleared: 400 lines."))
    );
    assert_eq!(results[6..], whole[6..]);

    let [again, file] = omp.results([read(handle_in(&results[0])), read("1")]);
    assert_eq!([again, file], whole[..2]);
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn a_second_read_sends_what_changed_and_its_handle_has_the_rest() {
    let omp = scenario([]).with_file("a", text("a"));
    omp.result("read", json!({"paths": ["a"]}));
    let changed = text("a").replace("line 200 ", "LINE 200 ");
    omp.write("a", &changed);
    let second = omp.result("read", json!({"path": "a"}));
    assert_says(&second, "line 199 of the file a\nLINE 200 of the file a\nline 201");
    assert_says(&second, "[194 lines left out");
    assert!(second.len() < 700, "{second}");
    assert_eq!(omp.result("read", json!({"path": handle_in(&second)})), changed);
    assert!(omp.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
    omp.run(["replay", "last", "--verify"]).ok();
}

/// A model whose cache lasts four seconds, and whose first reply waits until the file `go` exists.
fn waiting() -> Scenario {
    let omp = priced([], json!({"cacheLifetimeSeconds": 4})).speaking(Protocol::Messages);
    omp.model.respond_with(|request| {
        let reply = match request.tool_results().len() {
            0 => bash("until [ -e go ]; do sleep 0.05; done"),
            _ => says("done"),
        };
        Some(reply.tokens(0, 0).cached(50_000))
    });
    omp
}

#[test]
fn the_cache_is_kept_warm_while_a_command_runs_and_that_is_on_the_bill() {
    let omp = waiting();
    let running = omp.spawn(["--mode", "json", "go"]);
    assert_eq!(running.until("cache_refreshed")["hit"], true);
    omp.write("go", "");
    running.wait().ok();

    let requests = omp.requests();
    for field in ["tools", "system", "messages", "thinking"] {
        assert_eq!(requests[1].body[field], requests[0].body[field]);
    }
    assert_eq!(omp.events_of("call_started").len(), 1, "a refresh's reply was acted on");
    let bill = omp.run(["usage", "--json"]).ok().json();
    assert_eq!(bill["on_the_side"]["warm cache"]["dollars"], 0.05005);
    assert_eq!(bill["total"]["tokens"]["cache_read"], 150_000);
}

#[test]
fn an_idle_session_keeps_the_cache_warm_if_the_user_asks() {
    let omp = waiting().with_file("go", "").with_config("cache:\n  keepWarmIdleMinutes: 1\n");
    let mut running = omp.converse(RPC);
    turn(&mut running, "go");
    running.until("cache_refreshed");
    assert_eq!(omp.requests()[2].body["messages"], omp.requests()[1].body["messages"]);
}

#[test]
fn the_bill_names_the_part_that_changed_and_prices_another_model() {
    let hit = says("one").tokens(0, 0).cached(50_000);
    let omp = priced([hit, says("two").tokens(60_000, 0)], json!({}));
    omp.prompt("first");
    omp.run(["-c", "-p", "second", "--tools", "read"]).ok();

    let other = Protocol::Gemini.model();
    let printed = omp.run(["usage", "--model", &other]).ok().stdout;
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for wanted in [
        "The context holds 60.0k tokens",
        "1 request missed the cache, which cost $0.5",
        "turn 2, request 2: ",
        "the tools changed (",
        &format!("{} $0.06 $0.06 {other} $0.75 $0.06", Protocol::Chat.model()),
    ] {
        assert_says(&printed, wanted);
    }
    assert!(omp.run(["usage", "--model", "nope"]).stderr.contains("nope"));

    let bill = omp.run(["usage", "--json", "--model", &other]).ok().json();
    let mut running = omp.converse(["--continue", "--mode", "rpc"]);
    let response = ask(&mut running, json!({"type": "get_usage", "models": [other]}));
    assert_eq!(response["result"], bill);
}
