//! Memory, as far as it is pure: which backend is in force, what the model is told, and what a model made of a session.
//!
//! Invariant: the memory section of the system prompt is settled once, and changes only when the backend is switched or
//! memory is cleared. What is learnt later joins the conversation at its end, which keeps the provider's cache.

mod bank;
pub mod blocks;
mod query;
pub mod summaries;
#[cfg(test)]
mod tests;
pub mod text;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use bank::{Bank, Scoping};
pub use query::query;

use crate::state::Block;
use crate::{Event, Message, State, Topic};

/// Where long-term memory is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Off,
    Local,
    Hindsight,
}

/// The memory settings that the log records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub backend: Backend,
    /// The backend may take in the conversation without being asked.
    pub automatic: bool,
}

impl Choice {
    /// Whether `backend` takes in the conversation without being asked.
    pub fn feeds(self, backend: Backend) -> bool {
        self.backend == backend && self.automatic
    }
}

// Something that the model chose to remember. A doc comment would be sent with every request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub content: String,
    /// Where it came from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
}

/// What a session knows of its long-term memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    pub choice: Choice,
    /// The section of the system prompt, once it is settled.
    pub prompt: Option<Arc<str>>,
    /// No recall is owed to this conversation.
    pub recalled: bool,
    /// Every backend that has been in force, `off` aside.
    pub used: Vec<Backend>,
}

impl Memory {
    /// The event that brings the log up to the user's settings.
    pub(crate) fn switch_to(&self, choice: Choice) -> Option<Event> {
        (choice != self.choice).then_some(Event::MemorySelected { choice })
    }

    pub(crate) fn select(&mut self, choice: Choice) {
        if choice.backend != self.choice.backend {
            self.clear();
        }
        self.uses(choice.backend);
        self.choice = choice;
    }

    /// Records that Hindsight is owed a note. A note can come before any turn has selected its backend.
    pub(crate) fn take_note(&mut self) {
        self.uses(Backend::Hindsight);
    }

    fn uses(&mut self, backend: Backend) {
        if backend != Backend::Off && !self.used.contains(&backend) {
            self.used.push(backend);
        }
    }

    pub(crate) fn clear(&mut self) {
        self.prompt = None;
        self.recalled = false;
    }

    /// Takes in recalled text. Returns what is to join the conversation, having come too late for the system prompt.
    pub(crate) fn recall(&mut self, text: &str, complete: bool) -> Option<Block> {
        self.recalled = complete;
        if self.prompt.is_none() {
            self.prompt = Some(text.into());
            return None;
        }
        (!text.is_empty()).then(|| Block::Message(Message::about(Some(Topic::Memories), text)))
    }
}

/// Whether the model has been given this memory already, in the system prompt or in the conversation.
fn was_told(state: &State, text: &str) -> bool {
    let in_message = |block: &Block| matches!(block, Block::Message(said) if said.topic == Some(Topic::Memories) && said.text.contains(text));
    state.memory.prompt.as_ref().is_some_and(|prompt| {
        prompt.contains(text) || state.entries.iter().any(|entry| in_message(&entry.block))
    })
}
