//! Calls that come again: from a model that goes round in circles, or from a server that streams one twice.

use std::sync::atomic::{AtomicUsize, Ordering};

use omp_test_support::{Protocol, Reply, Scenario, calls, json, says};

use crate::helpers::calls::{assert_says, bash, edit};
use crate::scenario;

/// A model whose reply depends only on how many it has given, and which summarises when it is asked to.
fn stepping(step: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Scenario {
    let (omp, steps) = (scenario([]), AtomicUsize::new(0));
    omp.model.respond_with(move |request| {
        let is_summary = request.tool_names().is_empty();
        Some(if is_summary { says("Notes.") } else { step(steps.fetch_add(1, Ordering::SeqCst)) })
    });
    omp
}

fn warnings(omp: &Scenario) -> usize {
    let messages = omp.events_of("message_added");
    messages.iter().filter(|event| event["message"]["topic"] == "repetition").count()
}

#[test]
fn a_cycle_of_calls_that_succeed_is_told_once_and_then_stopped() {
    for (length, what) in [(1, "same `bash` call 10 times"), (3, "same 3 steps 10 times")] {
        let omp = stepping(move |step| bash(&format!("echo {}", step % length)));
        assert_says(&omp.run(["-p", "go"]).exits(1).stderr, what);
        assert_eq!((omp.requests().len(), warnings(&omp)), (10 * length, 1));
    }
}

#[test]
fn a_cycle_is_stopped_though_compactions_come_between_its_rounds() {
    let omp = stepping(|step| bash(&format!("seq {}000 {0}900", 1 + step % 2)))
        .with_models(json!({"contextWindow": 12_000}));
    assert_says(&omp.run(["-p", "go"]).exits(1).stderr, "same 2 steps");
    assert!(!omp.events_of("compacted").is_empty());
}

#[test]
fn an_edit_that_is_made_and_taken_back_for_ever_is_a_circle() {
    let omp = stepping(|step| {
        let (tool, arguments) =
            if step % 2 == 0 { edit("a", "x", "y") } else { edit("a", "y", "x") };
        calls(tool, arguments)
    });
    omp.write("a", "x\n");
    assert_says(&omp.run(["-p", "go"]).exits(1).stderr, "same 2 steps");
}

#[test]
fn new_edits_between_equal_failures_and_output_that_changes_are_progress() {
    let omp = stepping(|step| match step {
        0..16 if step % 2 == 0 => calls("write", json!({"path": "a", "content": step.to_string()})),
        0..16 => bash("false"),
        16..28 => bash("echo x >> polled; wc -l polled"),
        _ => says("Done."),
    });
    assert_eq!((omp.prompt("go").as_str(), warnings(&omp)), ("Done.\n", 0));
}

#[test]
fn waiting_on_a_job_is_no_circle() {
    let omp = scenario([calls("bash", json!({"command": "sleep 600", "background": true}))]);
    omp.model.respond_with(|request| {
        let results = request.tool_results();
        let id: u64 = results.first()?.split("job ").nth(1)?.split('.').next()?.parse().ok()?;
        Some(match results.len() {
            ..7 => calls("job", json!({"action": "wait", "id": id, "timeout": 1})),
            7..20 => calls("job", json!({"action": "read", "id": id})),
            _ => says("Done."),
        })
    });
    assert_eq!((omp.prompt("go").as_str(), warnings(&omp)), ("Done.\n", 0));
}

#[test]
fn a_call_that_is_streamed_twice_runs_once_and_others_that_share_an_id_all_run() {
    for protocol in Protocol::ALL {
        let sent = [("1", "a"), ("1", "a"), ("1", "b"), ("1", "a"), ("2", "c"), ("1", "a")];
        let mut reply = Reply::default();
        // Gemini's calls have no ids, so only a copy that follows its original is known for one.
        for (id, word) in &sent[..if protocol == Protocol::Gemini { 5 } else { 6 }] {
            let arguments = json!({"command": format!("printf {word} >> made")});
            reply = reply.calls_as(id, "bash", &arguments.to_string());
        }
        let omp = scenario([reply, says("Done.")]).speaking(protocol);
        omp.prompt("go");
        assert_eq!(omp.read("made"), "abac", "{protocol:?}");
        assert_says(&omp.last_request().tool_results()[1], "arrived twice");
    }
}
