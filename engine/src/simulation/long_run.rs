//! A session of days in one window: the rules and the real codecs, against a server that counts.

use fastrand::Rng;
use serde_json::json;

use super::recovery::{assert_sendable, opening};
use super::settings::{MODELS, Settings};
use crate::approval::{Grant, Grantor, ToolTier};
use crate::rules::{self, Effect};
use crate::wire::Request;
use crate::*;

/// Denser than most code.
const BYTES_A_TOKEN: f64 = 3.2;

struct Run {
    policy: Settings,
    state: State,
    random: Rng,
    task: String,
    compactions: u64,
}

impl Run {
    fn command(&mut self, command: Command) {
        self.record(rules::decide(&self.state, command, &self.policy).unwrap());
    }

    fn record(&mut self, events: Vec<Event>) {
        let now = self.state.turns * 30_000;
        let progress = rules::advance(&mut self.state, events, now, &self.policy);
        let compacted = progress.records.iter().filter(|it| it.event == Event::Compacted);
        self.compactions += compacted.count() as u64;
        for effect in progress.effects {
            if let Some(report) = self.work(effect) {
                self.record(rules::accept(&self.state, report, &self.policy));
            }
        }
    }

    fn work(&mut self, effect: Effect) -> Option<Report> {
        Some(match effect {
            Effect::Prepare { turn } => {
                let tools = vec![ToolSpec {
                    name: "read".into(),
                    description: "words ".repeat(500),
                    parameters: json!({"type": "object", "properties": {}}),
                    grammar: None,
                    parallel: true,
                }];
                Report::Prepared {
                    turn,
                    setup: Ok(Setup { system: "rules ".repeat(500), tools, ..Setup::default() }),
                }
            }
            Effect::Stream { request, body, .. } => {
                Report::Streamed { request, deltas: self.reply(&body) }
            }
            Effect::Review(call) => {
                let grant = Grant { tier: ToolTier::Read, by: Grantor::Mode, reason: "".into() };
                Report::Approved { call, grant }
            }
            Effect::Run(call) => {
                let max = window::room_for_output(&self.state) / 16;
                let text = "let x = \"text\";\n".repeat(self.random.usize(..max));
                Report::Finished {
                    call,
                    outcome: Outcome::Succeeded,
                    text,
                    facts: Default::default(),
                }
            }
            _ => return None,
        })
    }

    fn reply(&mut self, body: &[u8]) -> Vec<Delta> {
        let window = self.policy.window;
        let input = (body.len() as f64 / BYTES_A_TOKEN) as u64;
        let mut before = self.state.clone();
        before.entries.pop();
        let request = Request::next(&before).unwrap();
        assert_sendable(&request.history);
        assert!(input + request.max_tokens <= window, "{input} + {} tokens", request.max_tokens);

        let is_summary = request.tools.is_empty();
        let knows_task = request.history.iter().any(
            |item| matches!(item, history::Item::User { text, .. } if text.contains(&self.task)),
        );
        assert!(is_summary || knows_task, "`{}` was lost", self.task);
        let (kind, text) = match self.random.u8(..4) {
            _ if is_summary => (PartKind::Text, "notes ".repeat(400)),
            0 => (PartKind::Call { id: "call".into(), name: "read".into() }, "{}".into()),
            _ => (PartKind::Text, "words ".repeat(self.random.usize(1..100))),
        };
        let output = (text.len() as f64 / BYTES_A_TOKEN) as u64;
        vec![
            Delta::Started { part: 0, kind },
            Delta::Extended { part: 0, text },
            Delta::Ended { part: 0, signature: None },
            Delta::Finished {
                stop: Stop::Done,
                usage: Usage { input, output, ..Usage::default() },
            },
        ]
    }
}

/// Returns how often it compacted.
fn run(turns: u64, window: u64, clears_output: bool) -> u64 {
    let cache = cache::CachePolicy { clears_output, ..Default::default() };
    let (state, task, compactions) = Default::default();
    let mut run = Run {
        policy: Settings { window, cache, ..Settings::default() },
        state,
        random: Rng::with_seed(0),
        task,
        compactions,
    };
    run.record(opening(&run.state));
    for turn in 0..turns {
        run.command(Command::SetModel { name: MODELS[(turn * 16 / turns) as usize % 4].into() });
        run.task = format!("task {turn}.");
        let message = Message::from_user(&run.task);
        run.command(Command::Prompt { message, delivery: Delivery::Steer });
        assert!(run.state.is_idle() && run.state.last_end == Some(TurnEnd::Done));
        if turn % 20 == 0 {
            let bytes = serde_json::to_vec(&run.state).unwrap().len() as u64;
            // Cleared output stays in the state until a compaction.
            let max = if clears_output { 60 } else { 5 } * window;
            assert!(bytes < max, "after {turn} turns the state takes {bytes} bytes");
        }
    }
    run.compactions
}

#[test]
fn two_thousand_turns_stay_inside_the_window_and_the_state_stays_flat() {
    let compactions = run(2_000, 32_000, false);
    assert!((50..400).contains(&compactions), "{compactions} compactions");
}

#[test]
fn a_tiny_window_and_a_huge_one_are_compacted_alike() {
    assert!(run(100, 8_000, true) > 5);
    assert!(run(40, 1_000_000, true) > 0);
}

#[test]
fn clearing_puts_compactions_off() {
    assert!(run(600, 64_000, true) < run(600, 64_000, false));
}
