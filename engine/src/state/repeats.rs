//! The part of the fold that counts how often a turn's steps come round again.
//!
//! A step is one reply's calls with their results. One that the turn has not seen is progress, and starts every count
//! anew. So a count grows only while nothing new happens, whatever the length or the order of the cycle.

use std::collections::VecDeque;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, CallStatus, State};
use crate::ToolKind;
use crate::{Author, CallId, Caller, Message, Millis, Outcome, Topic, arguments};

/// How many different steps a turn remembers, which is the longest cycle that it notices.
const MAX_STEPS: usize = 4_096;
/// A command that sleeps for less than this is not waiting for anything.
const MIN_SLEEP: Millis = 1_000;
const ARTIFACT: &str = "artifact://";

/// The steps of a turn since the user last spoke. They are kept as digests, so they outlast a compaction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Repeats {
    /// Each different step, oldest first.
    known: Arc<VecDeque<u64>>,
    /// How often each step has come since the last new one, that one included.
    counts: Arc<Vec<(u64, u32)>>,
    /// How often the latest step has come since the last new one.
    pub times: u32,
    /// Every call of the latest step failed.
    pub failed: bool,
    /// One of the repeated steps sleeps or looks at a running job, so the model may be waiting for a change.
    pub polls: bool,
    /// The model has been told since the last new step.
    pub warned: bool,
}

impl Repeats {
    /// How many different steps the model is going through.
    pub fn cycle_length(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn note_message(&mut self, message: &Message) {
        if message.author == Author::User {
            *self = Self::default();
        } else if message.topic == Some(Topic::Repetition) {
            self.warned = true;
        }
    }

    fn restart(&mut self) {
        *self = Self { known: std::mem::take(&mut self.known), ..Self::default() };
    }

    fn count(&mut self, step: u64) {
        if !self.known.contains(&step) {
            self.restart();
            let known = Arc::make_mut(&mut self.known);
            if known.len() == MAX_STEPS {
                known.pop_front();
            }
            known.push_back(step);
        }
        let counts = Arc::make_mut(&mut self.counts);
        if let Some((_, times)) = counts.iter_mut().find(|(other, _)| *other == step) {
            *times = times.saturating_add(1);
            self.times = *times;
        } else {
            counts.push((step, 1));
            self.times = 1;
        }
    }
}

impl State {
    /// Counts the step, if the call that has just finished was the last of its reply.
    pub(super) fn count_step(&mut self, finished: CallId) {
        let is_models = |call: &Call| call.caller == Caller::Model;
        if !self.call(finished).is_some_and(is_models)
            || self.calls_under_way().any(|(_, call)| is_models(call))
        {
            return;
        }
        let Some(reply) = self.last_reply() else { return };
        let calls: Vec<_> = reply.calls().filter_map(|id| self.call(id)).collect();
        let step = digest(&calls);
        let failed = calls.iter().all(|call| call.outcome() != Some(Outcome::Succeeded));
        let job_actions: Vec<_> = calls.iter().filter_map(|call| self.job_action(call)).collect();
        let polls = !job_actions.is_empty() || calls.iter().any(|call| sleeps(call));

        let Some(turn) = &mut self.turn else { return };
        if job_actions.iter().any(|action| action == "wait") {
            turn.repeats.restart();
        } else {
            turn.repeats.count(step);
            turn.repeats.failed = failed;
            turn.repeats.polls |= polls;
        }
    }

    /// What a call of the `job` tool did, if that was to a job which still runs.
    fn job_action(&self, call: &Call) -> Option<String> {
        if call.profile().kind != ToolKind::Jobs || call.outcome() != Some(Outcome::Succeeded) {
            return None;
        }
        let arguments = arguments::parse(&call.arguments).ok()?;
        let id =
            arguments.get("id").and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
        let mut jobs = self.jobs.iter().filter(|job| id.is_none_or(|id| job.id == id));
        let action = arguments.get("action")?.as_str()?;
        jobs.any(|job| job.is_running()).then(|| action.to_ascii_lowercase())
    }
}

fn sleeps(call: &Call) -> bool {
    let (Some(start), CallStatus::Finished { at, .. }) = (call.started_at, &call.status) else {
        return false;
    };
    at.saturating_sub(start) >= MIN_SLEEP && call.arguments.contains("sleep")
}

/// A hash that is equal for two steps that tell the model the same. It has 48 bits, so that any reader of JSON keeps it
/// exact.
fn digest(calls: &[&Call]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    let mut add = |text: &str| {
        hasher.update(text.as_bytes()).update(b"\0");
    };
    for call in calls {
        add(&call.name);
        add(call.callers_arguments());
        let failed = call.outcome() != Some(Outcome::Succeeded);
        if failed || call.output.contains(ARTIFACT) {
            // Each long output has a handle of its own, and a test that fails again takes another time to do so.
            let is_noise = |word: &str| word.contains(ARTIFACT) || (failed && is_duration(word));
            for word in call.output.split_ascii_whitespace().filter(|word| !is_noise(word)) {
                add(word);
            }
        } else {
            add(&call.output);
        }
        for image in call.images() {
            add(&image.base64);
        }
    }
    hasher.finalize().as_bytes()[..6].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Whether the word is a measured time, such as `0.03s` or `(12ms)`.
fn is_duration(word: &str) -> bool {
    let word = word.trim_matches(|letter: char| letter.is_ascii_punctuation());
    let seconds = word.strip_suffix('s').filter(|number| number.contains('.'));
    word.strip_suffix("ms").or(seconds).is_some_and(|number| number.parse::<f32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn most_times(steps: impl IntoIterator<Item = u64>) -> u32 {
        let mut repeats = Repeats::default();
        let mut max = 0;
        for step in steps {
            repeats.count(step);
            max = max.max(repeats.times);
            assert!(repeats.known.len() <= MAX_STEPS && repeats.counts.len() <= MAX_STEPS);
        }
        max
    }

    #[test]
    fn a_cycle_of_any_length_counts_its_rounds() {
        for length in [1, 2, 3, 7, 500] {
            assert_eq!(most_times((0..length).cycle().take(4 * length as usize)), 4);
        }
    }

    #[test]
    fn a_step_between_new_ones_never_adds_up_and_the_memory_stays_bounded() {
        assert_eq!(most_times((1..MAX_STEPS as u64 + 100).flat_map(|new| [new, 0])), 1);
    }

    #[test]
    fn only_handles_and_the_times_of_a_failure_make_no_difference() {
        let step = |outcome, output: &str| {
            let status = CallStatus::Finished { outcome, seq: 1, at: 0 };
            digest(&[&Call { output: output.into(), ..Call::new(Caller::Model, "bash", status) }])
        };
        let (failed, succeeded) = (Outcome::Failed, Outcome::Succeeded);
        assert_eq!(step(failed, "1 failed in 0.03s"), step(failed, "1 failed in 0.41s"));
        assert_ne!(step(failed, "1 failed in 0.03s"), step(failed, "2 failed in 0.03s"));
        assert_ne!(step(succeeded, "took 0.03s"), step(succeeded, "took 0.41s"));
        assert_eq!(step(succeeded, "see artifact://7"), step(succeeded, "see artifact://19"));
    }
}
