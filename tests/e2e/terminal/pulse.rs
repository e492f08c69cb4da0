//! Each case is a stream of the Messages protocol, held open after its last event.

use std::collections::BTreeSet;

use omp_test_support::{Gate, Protocol, Scenario, Terminal, Value, json, raw, wait_until};

use super::IDLE;
use crate::scenario;

const FRAMES: [&str; 3] = ["·", "‥", "…"];
const CTRL_T: &str = "\x14";

#[derive(Clone, Copy, Debug)]
enum Part {
    Thinking(&'static str),
    /// The provider has said that it is whole.
    EndedThinking(&'static str),
    Text(&'static str),
    Redacted,
    Call,
}
use Part::{Call, EndedThinking, Redacted, Text, Thinking};

fn events(parts: &[Part]) -> Vec<Value> {
    let mut events =
        vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 1}}})];
    for (index, part) in parts.iter().enumerate() {
        let (block, delta) = match part {
            Thinking(text) | EndedThinking(text) => (
                json!({"type": "thinking", "thinking": ""}),
                Some(json!({"type": "thinking_delta", "thinking": text})),
            ),
            Text(text) => (
                json!({"type": "text", "text": ""}),
                Some(json!({"type": "text_delta", "text": text})),
            ),
            Redacted => (json!({"type": "redacted_thinking", "data": "opaque"}), None),
            Call => {
                (json!({"type": "tool_use", "id": "call_1", "name": "glob", "input": {}}), None)
            }
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            delta.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        if index + 1 < parts.len() || matches!(part, EndedThinking(_)) {
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
    }
    events
}

fn stream(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

/// omp with thinking hidden, once it has drawn these parts. The gate ends the reply.
fn streaming(parts: &[Part]) -> (Scenario, Terminal, Gate) {
    let (gate, end) = (
        Gate::new(),
        [
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
            json!({"type": "message_stop"}),
        ],
    );
    let omp = scenario([raw(stream(&events(parts))).waits(&gate).raw(stream(&end))])
        .speaking(Protocol::Messages);
    let terminal = omp.terminal(["--hide-thinking", "go"]);
    gate.wait_until_reached();
    wait_until("the parts to be logged", || {
        omp.events_of("part_started").len()
            >= parts.iter().filter(|part| !matches!(part, Text(""))).count()
    });
    // The queue is drawn from a record that follows theirs.
    terminal
        .enter("marker")
        .until("next step")
        .send("\x1b[1;3A")
        .until_gone("next step")
        .until("> marker")
        .send("\x15");
    terminal.until_gone("marker");
    (omp, terminal, gate)
}

fn pulse(screen: &str) -> Option<&'static str> {
    FRAMES.into_iter().find(|frame| screen.lines().any(|row| row == format!(" {frame}")))
}

#[track_caller]
fn check(parts: &[Part], pulses: bool) {
    let (_omp, terminal, _) = streaming(parts);
    terminal.until_screen(&format!("{parts:?} to pulse: {pulses}"), |screen| {
        pulse(screen).is_some() == pulses
    });
    assert!(!terminal.screen().contains("Let me"));

    terminal.send(CTRL_T).until("thinking is shown");
    assert_eq!(pulse(&terminal.screen()), None, "{parts:?}, not hidden");
    terminal.send(CTRL_T).escape().until(IDLE);
    assert_eq!(pulse(&terminal.everything()), None, "{parts:?}, sealed");
}

#[test]
fn the_pulse_shows_while_the_tail_is_thinking() {
    check(&[Thinking("Let me")], true);
    check(&[Thinking("")], true);
    check(&[Text("The"), Thinking("")], true);
}

#[test]
fn text_without_substance_does_not_end_the_pulse() {
    for text in ["", "\n", "."] {
        check(&[Thinking("Let me"), Text(text)], true);
    }
}

#[test]
fn there_is_no_pulse_without_reasoning_under_way() {
    check(&[], false);
    check(&[EndedThinking("")], false);
    check(&[EndedThinking("...")], false);
    check(&[Text("The"), EndedThinking("")], false);
    check(&[Redacted], false);
}

#[test]
fn text_or_a_tool_call_ends_the_pulse() {
    check(&[Thinking("Let me"), Text("The")], false);
    check(&[Thinking("Let me"), Call], false);
    check(&[Call, Thinking("Let me")], false);
}

#[test]
fn the_pulse_breathes_under_the_text_through_a_stall_and_leaves_nothing() {
    let (_omp, terminal, gate) = streaming(&[Thinking("Let me"), Text("The"), Thinking("Let me")]);
    let mut seen = BTreeSet::new();
    wait_until("every frame", || {
        let screen = terminal.screen();
        seen.extend(
            pulse(&screen)
                .filter(|frame| screen.starts_with(&format!("> go\n\nThe\n\n {frame}\n"))),
        );
        seen.len() == FRAMES.len()
    });
    gate.open();
    assert!(
        terminal.until(IDLE).everything().starts_with("> go\n\nThe\n\n───"),
        "{}",
        terminal.everything()
    );
}

#[test]
fn toggling_swaps_the_pulse_for_the_reasoning_in_italics() {
    let (_omp, terminal, _) = streaming(&[Thinking("Let me")]);
    terminal.send(CTRL_T).until("Let me");
    assert!(terminal.emulated().cell(2, 0).unwrap().italic());
    terminal
        .send(CTRL_T)
        .until_screen("the pulse", |screen| pulse(screen).is_some() && !screen.contains("Let me"));
}
