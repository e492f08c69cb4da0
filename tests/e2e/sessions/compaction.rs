//! A session outlives its model's window.

use std::sync::atomic::{AtomicUsize, Ordering};

use omp_test_support::{Protocol, Reply, Request, Scenario, calls, json, refuses, says};

use crate::helpers::calls::Calling;
use crate::protocols::rpc::{RPC, ask, turn};
use crate::scenario;

const TOO_LONG: &str = "prompt is too long";

fn tokens(request: &Request) -> u64 {
    request.raw().len() as u64 / 4
}

fn is_summary(request: &Request) -> bool {
    request.tool_names().is_empty()
}

fn summaries(omp: &Scenario) -> Vec<Request> {
    omp.requests().into_iter().filter(is_summary).collect()
}

/// A server with a real window, whose model reads `steps` pages of a file and then says `done`.
fn reader(omp: Scenario, window: u64, steps: usize) -> Scenario {
    let taken = AtomicUsize::new(0);
    omp.model.respond_with(move |request| {
        let reply = match tokens(request) {
            tokens if tokens > window => return Some(refuses(400, TOO_LONG)),
            _ if is_summary(request) => says("NOTES"),
            _ => match taken.fetch_add(1, Ordering::Relaxed) {
                step if step < steps => {
                    calls("read", json!({"path": "long.txt", "offset": step + 1}))
                }
                _ => says("done"),
            },
        };
        Some(reply.tokens(tokens(request), 10))
    });
    omp.with_file("long.txt", "a line of some forty characters, or so\n".repeat(5_000))
}

/// Two turns in a large window. The first is long.
fn long_history(then: impl IntoIterator<Item = Reply>) -> Scenario {
    let omp = scenario([
        says(&"an old answer. ".repeat(6_000)).in_deltas_of(9_000),
        says("second answer"),
    ]);
    omp.prompt("first question");
    omp.prompt_again("second question");
    omp.model.then(then);
    omp.with_models(json!({"contextWindow": 8_000}))
}

#[test]
fn a_tool_loop_goes_on_in_a_small_window_with_its_task_and_the_projects_rules() {
    for protocol in Protocol::ALL {
        let omp = reader(
            scenario([]).speaking(protocol).with_models(json!({"contextWindow": 8_000})),
            8_000,
            12,
        );
        omp.write("AGENTS.md", "the project's rule");
        assert_eq!(omp.prompt("the task in hand"), "done\n");

        assert!(omp.events_of("compacted").len() > 1 && omp.events_of("reply_failed").is_empty());
        for request in omp.requests().iter().filter(|request| !is_summary(request)).skip(1) {
            assert_eq!(request.user_messages().concat().matches("the task in hand").count(), 1);
            assert!(request.system().contains("the project's rule"));
            assert!(
                request.tool_results().last().unwrap().contains("No room for more"),
                "a result went unread"
            );
        }
        assert!(summaries(&omp)[1].raw().contains("NOTES"), "the first summary was dropped");
        omp.run(["replay", "last", "--verify"]).ok();
    }
}

#[test]
fn a_window_smaller_than_it_is_said_to_be_is_learnt() {
    let omp = reader(scenario([]), 30_000, 20);
    assert_eq!(omp.prompt("go"), "done\n");
    assert!(
        (1..=4).contains(&omp.events_of("reply_failed").len()),
        "{:?}",
        omp.events_of("reply_failed")
    );
}

#[test]
fn a_history_far_over_the_window_is_summarised_in_pieces_that_fit() {
    let omp = reader(long_history([]), 8_000, 0);
    assert_eq!(omp.prompt_again("third question"), "done\n");

    let summaries = summaries(&omp);
    assert!(summaries.len() > 3 && summaries.iter().all(|request| tokens(request) < 8_000));
    assert!(summaries[0].raw().contains("first question") && summaries[1].raw().contains("NOTES"));
    let messages = omp.last_request().user_messages();
    assert!(
        messages[0].contains("NOTES") && !messages[0].contains("question"),
        "a finished request was revived"
    );
    assert_eq!(messages[1..], ["second question", "third question"]);
}

#[test]
fn a_summary_that_fails_or_is_empty_or_is_stopped_leaves_the_conversation_as_it_was() {
    let omp = long_history([refuses(400, "no"), says(" "), says("half").stalls(), says("ok")]);
    omp.run(["-c", "-p", "a"]).exits(1);
    assert!(omp.run(["-c", "-p", "b"]).exits(1).stderr.contains("summary was empty"));
    let running = omp.spawn(["-c", "--mode", "json", "c"]);
    running.until("part_extended");
    running.interrupt().exits(130);

    let omp = omp.with_models(json!({}));
    omp.prompt_again("d");
    assert_eq!(
        omp.last_request().user_messages(),
        ["first question", "second question", "a", "b", "c", "d"]
    );
    assert!(omp.last_request().extends(&omp.requests()[1]));
}

#[test]
fn a_request_that_never_fits_fails_after_three_tries_and_names_the_cause() {
    let omp = scenario([says("one")]);
    omp.prompt("first");
    omp.model.respond_with(|request| {
        Some(if is_summary(request) { says("NOTES") } else { refuses(400, TOO_LONG) })
    });
    for run in 1..=2 {
        let stderr = omp.run(["-c", "-p", "more"]).exits(1).stderr;
        assert!(
            stderr.contains(TOO_LONG) && stderr.contains("the system prompt and the tools take"),
            "{stderr}"
        );
        assert!(omp.events_of("compaction_started").len() <= 3 * run);
    }
}

#[test]
fn a_message_far_over_the_window_costs_no_summary_and_the_next_one_works() {
    let omp = reader(scenario([]).with_models(json!({"contextWindow": 100_000})), 100_000, 0);
    omp.write("huge.log", "a line of a log\n".repeat(200_000));
    omp.prompt(&"first question ".repeat(3_000));
    omp.run(["-c", "-p", "@huge.log"]).exits(1);
    assert!(summaries(&omp).is_empty());
    assert_eq!(omp.prompt_again("never mind"), "done\n");
    assert!(summaries(&omp).len() <= 2);
}

#[test]
fn the_replys_allowance_is_lowered_to_what_the_window_has_left() {
    let omp = scenario([says("one").tokens(62_000, 10), says("two")])
        .speaking(Protocol::Messages)
        .with_models(json!({"contextWindow": 117_000, "maxTokens": 55_000}));
    omp.prompt("first");
    omp.prompt_again("second");
    let allowances: Vec<_> =
        omp.requests().iter().map(|request| request.body["max_tokens"].as_u64().unwrap()).collect();
    assert!(allowances[0] == 55_000 && (50_000..54_990).contains(&allowances[1]), "{allowances:?}");
}

#[test]
fn old_output_stays_as_it_was_sent_for_as_long_as_the_window_holds_it() {
    let omp = reader(scenario([]).with_models(json!({"contextWindow": 400_000})), 400_000, 20);
    omp.prompt("read on");
    let requests = omp.requests();
    assert!(requests.len() == 21 && tokens(&requests[20]) > 200_000);
    assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn neither_a_compaction_nor_a_resume_stores_an_image_or_a_long_result_again() {
    let omp = scenario([]).with_file("long.txt", "payload\n".repeat(2_000));
    omp.write("shot.png", crate::tools::images::picture(20, image::ImageFormat::Png));
    omp.results(["long.txt", "shot.png"].map(|path| ("read", json!({"path": path}))));
    omp.model.respond_with(|request| Some(says(if is_summary(request) { "NOTES" } else { "ok" })));
    // First they are among what is kept, and then among what is summarised.
    for kept in [5_000, 5_000, 1, 1] {
        omp.write_home(".omp/config.yml", format!("compaction.keepRecentTokens: {kept}"));
        let mut running = omp.converse(RPC.into_iter().chain(["--continue"]));
        turn(&mut running, "more");
        ask(&mut running, json!({"type": "compact"}));
        running.wait().ok();
    }
    let log = omp.run(["replay", "last", "--events"]).ok().stdout;
    assert_eq!(omp.events_of("compacted").len(), 4);
    assert_eq!([log.matches("payload").count(), log.matches("iVBOR").count()], [2_000, 1]);
}

#[test]
fn one_overflow_lowers_the_window_only_for_its_turn_unless_the_server_names_a_size() {
    let allowance_after = |complaint| {
        let omp = scenario([
            says("one"),
            refuses(400, complaint),
            says("NOTES"),
            says("two"),
            says("three"),
        ])
        .speaking(Protocol::Messages)
        .with_models(json!({"contextWindow": 200_000, "maxTokens": 50_000}));
        omp.prompt("first");
        let mut running = omp.converse(["-c", "--mode", "rpc"]);
        for (text, turn) in [("second", 1), ("third", 2)] {
            running.send(json!({"type": "prompt", "text": text}));
            let ends = || running.events().iter().filter(|it| it["type"] == "turn_ended").count();
            omp_test_support::wait_until("the turn's end", || ends() == turn);
        }
        omp.last_request().body["max_tokens"].as_u64().unwrap()
    };
    assert_eq!(allowance_after("prompt is too long"), 50_000);
    assert!(
        (20_000..32_000)
            .contains(&allowance_after("prompt is too long: 40000 tokens > 32000 maximum"))
    );
}
