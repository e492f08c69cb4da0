//! The screen goes by typed facts, whatever words the model was given.

use omp_engine::jobs::JobEnd;
use omp_engine::planning::PlanMode;
use omp_engine::{Attachment, Topic};
use serde_json::json;

use super::*;

const UNRELATED: &str = "Lorem ipsum.";

#[test]
fn a_message_from_omp_is_drawn_from_its_topic() {
    for (topic, shown) in [
        (Topic::Repetition, "stop repeating"),
        (Topic::mcp_changed(""), "MCP tools have changed"),
        (Topic::Memories, "given memories"),
        (Topic::Undone { files: "a.rs".into(), git: String::new() }, "Undid the changes to a.rs"),
    ] {
        let mut session = Session::new(80);
        session.apply(Event::MessageAdded { message: Message::about(Some(topic), UNRELATED) });
        assert!(session.screen().contains(shown), "{}", session.screen());
    }
}

#[test]
fn a_jobs_output_is_not_taken_for_a_notice() {
    let mut session = Session::new(80);
    let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
    let job = session.apply(Event::JobStarted { call, command: "make".into() });
    session.finish(call, Outcome::Succeeded, "");
    let output = "built\n\nPlan mode is off the table".into();
    session.apply(Event::JobEnded { job, end: JobEnd::Stopped, output });
    session.apply(Event::PlanModeSet { mode: PlanMode::On });
    session.apply(Event::NoticeDelivered { text: UNRELATED.into() });
    let screen = session.screen();
    assert!(screen.contains("`make` has ended in the background: stopped."), "{screen}");
    assert!(screen.contains("Plan mode is off the table\n  Plan mode is on: the"), "{screen}");
}

#[test]
fn a_refusal_shows_its_reason_in_place_of_the_models_text() {
    let mut session = Session::new(80);
    let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
    session.print(call, UNRELATED);
    session.finish_with(call, Outcome::Refused, "", CallFacts::closing(UNRELATED, "Not today."));
    assert!(session.screen().ends_with("refused\n  Not today."), "{}", session.screen());
}

#[test]
fn an_output_that_only_looks_like_an_ending_is_shown() {
    let mut session = Session::new(80);
    let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
    session.print(call, "[Cancelled.]");
    session.finish(call, Outcome::Cancelled, "");
    assert!(session.screen().ends_with("[Cancelled.]"), "{}", session.screen());
}

#[test]
fn changes_and_subagents_show_their_remarks() {
    let (agent, title) = ("task".into(), "Look".into());
    for (tool, display) in [
        ("edit", Display::Diff { path: "a".into(), hunks: "@@ -1 +1 @@\n-a\n+b\n".into() }),
        ("task", Display::SubagentStarted { number: 1, session: String::new(), agent, title }),
    ] {
        let mut session = Session::new(80);
        let call = session.call(Caller::Model, tool, json!({}));
        session.display(call, display);
        session.print(call, UNRELATED);
        let facts = CallFacts { remarks: vec!["It broke.".into()], ..CallFacts::default() };
        session.finish_with(call, Outcome::Succeeded, "", facts);
        let screen = session.screen();
        assert!(screen.ends_with("It broke."), "{screen}");
        assert!(!screen.contains(UNRELATED), "{screen}");
    }
}

#[test]
fn an_attached_image_shows_its_dimensions() {
    let mut session = Session::new(80);
    let file =
        Attachment { path: "a.png".into(), text: UNRELATED.into(), dimensions: Some("3x2".into()) };
    let message = Message { attachments: vec![file], ..Message::from_user("look") };
    session.apply(Event::MessageAdded { message });
    assert!(session.screen().contains("@a.png  3x2"), "{}", session.screen());
}
