use image::ImageFormat;
use omp_test_support::{Gate, Protocol, Request, Said, refuses, says, wait_until};

use super::{IDLE, answered, until_draft};
use crate::providers::cost::priced;
use crate::scenario;
use crate::tools::images::picture;

fn smol() -> String {
    format!("modelRoles:\n  smol: {}\n", Protocol::Messages.model())
}

fn is_smol(request: &Request) -> bool {
    request.protocol == Protocol::Messages
}

#[test]
fn a_title_delays_nothing_and_its_cost_counts() {
    let (omp, gate) =
        (priced([says("the answer"), says("headless")]).with_config(&smol()), Gate::new());
    let held = gate.clone();
    omp.model.respond_with(move |request| {
        is_smol(request).then(|| says("\"Mend the parser\"").waits(&held).tokens(1_000, 0))
    });
    let terminal = omp.terminal(["the parser is broken"]);
    answered(&terminal, "the answer");
    gate.open();
    wait_until("the title", || !omp.events_of("renamed").is_empty());
    assert_eq!(omp.events_of("renamed")[0]["title"], "Mend the parser");
    terminal.enter("/usage").until("of it: title").until("$0.51");

    omp.prompt("another");
    assert_eq!(omp.requests().iter().filter(|request| is_smol(request)).count(), 1);
}

#[test]
fn a_late_title_leaves_the_users_own_alone() {
    let (omp, gate) = (scenario([says("the answer")]).with_config(&smol()), Gate::new());
    let held = gate.clone();
    omp.model.respond_with(move |request| is_smol(request).then(|| says("Late").waits(&held)));
    let mut terminal = omp.terminal(["hello"]);
    answered(&terminal, "the answer");
    terminal.enter("/rename mine").until("renamed");
    gate.open();
    wait_until("the title's cost", || !omp.events_of("cost_added").is_empty());
    terminal.enter("/quit");
    terminal.wait();
    assert_eq!(omp.run(["sessions", "--json"]).ok().json()[0]["title"], "mine");
}

#[test]
fn usage_is_by_turn_and_outlives_a_resume() {
    let omp = priced([says("one"), says("second answer")]);
    omp.prompt("first");
    let terminal = omp.terminal(["-c", "second"]);
    answered(&terminal, "second answer");
    terminal.enter("/usage");
    terminal.until("turn 1   100.0k     80%    1.0k     $0.50");
    terminal.until("session  200.0k     80%    2.0k     $1.00");
    terminal.enter("/context").until("101.0k of 1.0M tokens (11%). Compaction starts at 250.0k");
    terminal.until("tool schemas");
}

#[test]
fn compact_straight_after_a_resume_is_kept() {
    let omp = scenario([says("an old answer"), says("NOTES"), says("ok")]);
    omp.prompt("first");
    let mut terminal = omp.terminal(["-c"]);
    terminal.until(IDLE).enter("/compact the file names");
    answered(&terminal, "Compacted");
    terminal.enter("/quit");
    terminal.wait();
    assert!(omp.last_request().raw().contains("above all: the file names"));
    omp.prompt_again("second");
    let request = omp.last_request();
    assert!(request.raw().contains("NOTES") && !request.raw().contains("an old answer"));
}

#[test]
fn a_second_compaction_drops_nothing_and_a_message_sent_during_it_arrives_once() {
    let gate = Gate::new();
    let omp = scenario([
        says(&"answer one. ".repeat(100)),
        says("answer two"),
        says("FIRST NOTES"),
        says("answer three"),
        refuses(503, "busy"),
        says("SECOND NOTES").waits(&gate),
        says("answer four"),
    ])
    .with_config("compaction:\n  keepRecentTokens: 100\nretry:\n  baseDelayMs: 1\n");
    omp.prompt("question one");
    omp.prompt_again("question two");
    let terminal = omp.terminal(["-c"]);
    terminal.until(IDLE).enter("/compact");
    answered(&terminal, "Compacted");
    terminal.enter("question three");
    answered(&terminal, "answer three");
    assert_eq!(omp.last_request().user_messages()[1..], ["question two", "question three"]);

    terminal.enter("/compact");
    gate.wait_until_reached();
    let summarised = omp.last_request();
    terminal.enter("question four").until("next step");
    gate.open();
    answered(&terminal, "answer four");
    let sent = omp.last_request();
    for said in ["FIRST NOTES", "question two", "answer two", "question three", "answer three"] {
        assert!(summarised.raw().contains(said) != sent.raw().contains(said), "{said}");
    }
    assert!(sent.raw().contains("SECOND NOTES") && !summarised.raw().contains("question four"));
    assert_eq!(sent.raw().matches("question four").count(), 1);
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn a_dropped_image_is_attached() {
    let omp = scenario([says("black")]).with_file("my shot.png", picture(20, ImageFormat::Png));
    let path = omp.path("my shot.png").display().to_string();
    let terminal = omp.terminal([]);
    terminal.until(IDLE).send("see");
    until_draft(&terminal, "see");
    terminal.paste(&path.replace(' ', "\\ ")).until("see @\"").enter("please");
    answered(&terminal, "black");
    assert!(omp.last_request().history().contains(&Said::Image("image/png".into())));
    terminal.until("20x18");
}

#[test]
fn a_key_goes_round_the_roles_models_and_leaves_the_default_alone() {
    let omp = scenario([]).with_config(&smol());
    let terminal = omp.terminal([]);
    terminal.until(&Protocol::Chat.id());
    for protocol in [Protocol::Messages, Protocol::Chat] {
        terminal.send("\x1bp").until(&format!("model {}", protocol.model()));
    }
    assert_eq!(omp.read(omp.home.join(".omp/config.yml")), smol());
}
