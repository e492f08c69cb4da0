//! The part of the fold that follows an answer through its conditions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::receipt::{Check, Verdict};
use super::{Block, Phase, State};
use crate::finishing::Condition;
use crate::{Author, CallId, Caller, Message, Outcome, Topic, TurnEnd};

/// How far a turn is with its conditions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finishing {
    /// Those that the present answer has met.
    pub met: Vec<Condition>,
    /// The call that runs the command of `--until` for the present answer.
    pub until_call: Option<CallId>,
    /// One for each time that the model was sent back since the user last spoke.
    pub vetoes: Vec<Condition>,
}

impl Finishing {
    /// How often this condition has sent the model back.
    pub fn times(&self, condition: Condition) -> u32 {
        self.vetoes.iter().filter(|it| **it == condition).count() as u32
    }

    /// Any message calls for a new answer, which has met nothing yet.
    pub(super) fn note_message(&mut self, message: &Message) {
        self.met.clear();
        self.until_call = None;
        if message.author == Author::User {
            self.vetoes.clear();
        } else if let Some(Topic::Unfinished { condition }) = message.topic {
            self.vetoes.push(condition);
        }
    }
}

impl State {
    pub(super) fn meet(&mut self, condition: Condition) {
        if let Some(turn) = &mut self.turn {
            turn.finishing.met.push(condition);
            if matches!(turn.phase, Phase::Checking { .. }) {
                turn.phase = Phase::Answered;
            }
        }
    }

    pub(super) fn note_valid_answer(&mut self, json: &str) {
        self.meet(Condition::Schema);
        let last = self.entries.iter().rfind(|entry| entry.block.as_reply().is_some());
        if let Some(seq) = last.map(|entry| entry.seq)
            && let Some(Block::Reply(reply)) = self.block_mut(seq)
        {
            reply.json = Some(json.into());
        }
    }

    /// A run of the command before says nothing of this one.
    pub(super) fn set_until(&mut self, command: Option<String>) {
        self.until = command;
        if let Some(turn) = &mut self.turn {
            turn.finishing.met.retain(|condition| *condition != Condition::Until);
            turn.finishing.until_call = None;
        }
    }

    /// Puts a finished run of the command of `--until` on the receipt.
    pub(super) fn note_until_run(&mut self, id: CallId) {
        let Some(call) = self.call(id).filter(|call| call.caller == Caller::Until) else { return };
        let verdict = match call.outcome() {
            Some(Outcome::Succeeded) if call.facts.is_clean_exit => Verdict::Passed,
            Some(Outcome::Succeeded) => Verdict::Background,
            Some(Outcome::Failed) => Verdict::Failed,
            _ => Verdict::Stopped,
        };
        // A hook may have rewritten them.
        let arguments = call.parsed_arguments();
        let command =
            arguments.get("command").and_then(|it| it.as_str()).unwrap_or_default().to_owned();
        self.note_check(&Check { command, folder: String::new(), verdict });
        let is_current = self.turn.as_ref().is_some_and(|it| it.finishing.until_call == Some(id));
        if is_current && verdict == Verdict::Passed {
            self.meet(Condition::Until);
        }
    }

    /// The command has done its work once a turn ends with it passing. Until then it holds for each turn.
    pub(super) fn retire_until(&mut self, end: &TurnEnd) {
        let met = self.turn.as_ref().is_some_and(|it| it.finishing.met.contains(&Condition::Until));
        if met && *end == TurnEnd::Done {
            self.until = None;
        }
    }
}
