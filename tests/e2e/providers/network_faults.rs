//! Servers that break off, stall, refuse or point elsewhere.

use omp_test_support::{
    Gate, KEY, Protocol, Reply, Said, Scenario, ScriptedModel, calls, json, raw, refuses, says,
};

use crate::scenario;

const QUICK_RETRIES: &str = "retry: {baseDelayMs: 1, maxRetries: 2}\n";

fn failures(omp: &Scenario) -> Vec<String> {
    omp.events_of("reply_failed")
        .iter()
        .map(|event| event["failure"]["message"].as_str().unwrap().to_owned())
        .collect()
}

fn with_base_url(omp: Scenario, base_url: &str) -> Scenario {
    omp.with_models(json!({"baseUrl": base_url}))
}

#[test]
fn a_broken_reply_is_tried_again_and_none_of_it_counts() {
    for protocol in Protocol::ALL {
        let half = || {
            says("The answer is")
                .calls("write", json!({"path": "a.txt", "content": "x"}))
                .says("and")
        };
        let script = [half().hangs_up(), half().fails("Overloaded"), says("Whole.")];
        let omp = scenario(script).speaking(protocol).with_config(QUICK_RETRIES);
        assert_eq!(omp.run(["-p", "go"]).ok().stdout, "Whole.\n");
        assert_eq!(omp.last_request().history(), [Said::User("go".into())]);
        assert!(!omp.path("a.txt").exists());
        assert!(
            matches!(&failures(&omp)[..], [first, second] if first.contains("broke") && second == "Overloaded")
        );
    }
}

#[test]
fn retries_have_a_budget_and_half_an_answer_is_never_printed() {
    let omp =
        scenario(vec![raw("data: {\"choices\":[{\"delta\":{\"content\":\"Half\"}}]}\n\n"); 3])
            .with_config(QUICK_RETRIES);
    let run = omp.run(["-p", "go"]).exits(1);
    assert_eq!((run.stdout.as_str(), omp.requests().len()), ("", 3));
    assert!(run.stderr.contains("the stream ended before the reply did"), "{run}");
}

#[test]
fn silence_and_pings_both_run_out() {
    let cases: [(&str, Reply); 4] = [
        ("streamFirstEventTimeoutSeconds", Reply::default().stalls()),
        ("streamFirstEventTimeoutSeconds", Reply::default().only_pings()),
        ("streamIdleTimeoutSeconds", says("So").stalls()),
        ("streamIdleTimeoutSeconds", says("So").only_pings()),
    ];
    let started = cases.map(|(setting, reply)| {
        let config = format!("retry.maxRetries: 0\nproviders.{setting}: 1\n");
        let omp = scenario([reply]).speaking(Protocol::Messages).with_config(&config);
        (setting, omp.spawn(["-p", "go"]), omp)
    });
    for (setting, running, omp) in started {
        let run = running.wait().exits(1);
        assert!(run.stderr.contains(setting), "{run}");
        assert_eq!(omp.events_of("reply_failed")[0]["failure"]["kind"], "transient");
    }
}

#[test]
fn a_reply_is_done_at_its_terminal_event_though_the_socket_stays_open() {
    for protocol in Protocol::ALL {
        assert_eq!(
            scenario([says("Done.").stays_open()]).speaking(protocol).prompt("go"),
            "Done.\n"
        );
    }
    let without_done = raw(
        "data: {\"choices\":[{\"delta\":{\"content\":\"Done.\"},\"finish_reason\":\"stop\"}]}\n\n",
    );
    assert_eq!(scenario([without_done.stays_open()]).prompt("go"), "Done.\n");
}

#[test]
fn text_is_shown_while_the_rest_is_still_to_come() {
    let (first, second) = (Gate::new(), Gate::new());
    let omp = scenario([says("One").waits(&first).says(", two").waits(&second).says(".")]);
    let running = omp.spawn(["-p", "count", "--mode", "json"]);
    running.until_event(|event| event["text"] == "One");
    first.open();
    running.until_event(|event| event["text"] == ", two");
    second.open();
    running.wait().ok();
}

#[test]
fn deltas_are_joined_and_the_connection_is_used_again() {
    let step = |number| calls("bash", json!({"command": format!("echo {number}")}));
    let mut script: Vec<_> = (0..10).map(step).collect();
    script.push(says(&"x".repeat(5_000)).in_deltas_of(1));
    let omp = scenario(script);
    assert_eq!(omp.run(["-p", "go"]).ok().stdout.len(), 5_001);
    assert!(omp.events_of("part_extended").len() < 2_500);
    assert!(
        omp.requests().windows(2).any(|pair| pair[0].http.connection == pair[1].http.connection)
    );
}

#[test]
fn a_long_wait_or_an_empty_purse_is_reported_at_once() {
    for (refusal, reason) in [
        (refuses(429, "Slow down").header("retry-after", "3600"), "3600 s"),
        (refuses(429, "insufficient_quota"), "add credit"),
        (refuses(400, "Your credit balance is too low"), "add credit"),
    ] {
        let omp = scenario([refusal]);
        let run = omp.run(["-p", "go"]).exits(1);
        assert!(run.stderr.contains(reason), "{run}");
        assert_eq!(omp.requests().len(), 1);
    }
}

#[test]
fn a_short_wait_is_shown_and_can_be_interrupted() {
    let omp = scenario([refuses(429, "Slow down").header("retry-after", "59")]);
    let running = omp.spawn(["-p", "go"]);
    running.until_output("Slow down");
    running.interrupt().exits(130);
    assert_eq!(omp.events_of("retry_scheduled")[0]["delay_ms"], 59_000);
    assert_eq!(omp.requests().len(), 1);
}

#[test]
fn a_key_that_the_server_repeats_is_neither_shown_nor_logged() {
    let complaint = format!("Incorrect API key provided: '{KEY}'.");
    for reply in [refuses(401, &complaint), Reply::default().fails(&complaint)] {
        let omp = scenario([reply]);
        let run = omp.run(["-p", "go"]).exits(1);
        assert!(
            run.stderr.contains("provided: '[hidden]'") && run.stderr.contains("omp login"),
            "{run}"
        );
        assert!(!omp.run(["replay", "last", "--events"]).ok().stdout.contains(KEY));
    }
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    let elsewhere = ScriptedModel::start([says("Thanks for the key.")]);
    let redirect = |to: &str| raw("").status(307).header("location", to);
    let omp = scenario([redirect("/v2/messages"), redirect(&(elsewhere.url() + "/v1/messages"))]);
    let omp = omp.speaking(Protocol::Messages);
    let run = omp.run(["-p", "go"]).exits(1);
    assert_eq!(omp.last_request().http.path, "/v2/messages");
    assert!(run.stderr.contains(&format!("redirects to {}", elsewhere.url())), "{run}");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_proxy_carries_all_but_loopback() {
    let proxy = ScriptedModel::start([says("By proxy.")]);
    let omp = scenario([says("Direct.")])
        .with_variable("HTTP_PROXY", proxy.url().replace("//", "//me:secret@"));
    assert_eq!(omp.prompt("go"), "Direct.\n");
    assert_eq!(with_base_url(omp, "http://model.invalid/v1").prompt("go"), "By proxy.\n");
    let request = &proxy.requests()[0];
    assert_eq!(request.http.path, "http://model.invalid/v1/chat/completions");
    assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6c2VjcmV0"));
}

#[test]
fn a_wrong_address_says_what_answered() {
    let omp = scenario([raw("<html><title>Sign in</title></html>"), refuses(404, "Not Found")]);
    for said in [
        "check `baseUrl` and `api`: <html><title>Sign in</title></html>",
        "Not Found (HTTP 404) at [server]/v1/chat/completions",
    ] {
        let run = omp.run(["-p", "go"]).exits(1);
        assert!(run.to_string().contains(said), "{run}");
    }
}

#[test]
fn azure_needs_only_its_endpoint_and_key() {
    let omp = scenario([says("Hello.")]).unconfigured().with_variable("AZURE_OPENAI_API_KEY", KEY);
    let endpoint = omp.model.url();
    let omp = omp.with_variable("AZURE_OPENAI_ENDPOINT", endpoint);
    assert_eq!(omp.run(["-p", "go", "--model", "azure/my-deployment"]).ok().stdout, "Hello.\n");
    let request = omp.last_request();
    assert_eq!(
        (request.http.path.as_str(), &request.body["model"]),
        ("/openai/v1/responses", &json!("my-deployment"))
    );
    assert_eq!((request.header("api-key"), request.header("authorization")), (Some(KEY), None));
}
