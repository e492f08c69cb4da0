//! How full the model's window is.
//!
//! Only the provider can count tokens. Its last count is the anchor, and what came since is estimated from its bytes.

use std::sync::Arc;

use crate::State;
use crate::state::{Block, Entry, PartBody};

/// Code and JSON have three to four bytes a token. Each estimate errs on the side that is safe for its use.
const DENSE: u64 = 3;
const SPARSE: u64 = 4;
/// What an image counts as. Providers scale one to about 1,500 tokens.
const IMAGE_BYTES: u64 = 1_500 * DENSE;
/// The roles, ids and brackets around a message or a call.
const FRAME_BYTES: u64 = 48;
const MIN_ALLOWANCE: u64 = 256;

/// What fills the window, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub system: u64,
    pub tools: u64,
    pub summary: u64,
    pub messages: u64,
    pub replies: u64,
    pub thinking: u64,
    pub calls: u64,
    pub images: u64,
}

impl Contents {
    /// All that the next request would hold.
    pub fn of(state: &State) -> Self {
        let summary = state.summary.as_ref().map_or(0, |summary| summary.len() as u64);
        let Self { system, tools, .. } = Self::fixed(state);
        Self { system, tools, summary, ..Self::of_entries(state, &state.entries) }
    }

    /// What no compaction can shorten.
    pub fn fixed(state: &State) -> Self {
        Self {
            system: state.epoch.system.len() as u64,
            tools: state.epoch.tools_bytes,
            ..Self::default()
        }
    }

    /// What these entries add to a request.
    pub fn of_entries(state: &State, entries: &[Arc<Entry>]) -> Self {
        let mut contents = Self::default();
        for entry in entries {
            contents.add(entry, state);
        }
        contents
    }

    /// Each kind of content, by the name that users see.
    pub fn by_kind(&self) -> [(&'static str, u64); 8] {
        [
            ("system prompt", self.system),
            ("tool schemas", self.tools),
            ("summary", self.summary),
            ("your messages", self.messages),
            ("replies", self.replies),
            ("thinking", self.thinking),
            ("images", self.images),
            ("tool calls", self.calls),
        ]
    }

    pub fn bytes(&self) -> u64 {
        self.by_kind().iter().map(|(_, bytes)| bytes).sum()
    }

    /// An estimate that usual text does not exceed.
    pub fn tokens(&self) -> u64 {
        self.bytes() / DENSE
    }

    fn add(&mut self, entry: &Entry, state: &State) {
        let sees = state.model.as_ref().is_some_and(|model| model.vision);
        let image_bytes = if sees { IMAGE_BYTES } else { FRAME_BYTES };
        match &entry.block {
            Block::Message(message) => {
                self.messages += message.text_bytes() as u64 + FRAME_BYTES;
                self.images += message.images.len() as u64 * image_bytes;
            }
            Block::Reply(reply) if reply.is_sent() => {
                for part in &reply.parts {
                    match &part.body {
                        PartBody::Text(text) => self.replies += text.len() as u64 + FRAME_BYTES,
                        PartBody::Thinking(text) if entry.seq > state.epoch.seq => {
                            self.thinking += text.len() as u64
                        }
                        PartBody::Thinking(_) | PartBody::RedactedThinking | PartBody::Call(_) => {}
                    }
                }
            }
            Block::Call(call) if call.is_sent() => {
                let output = state.sent_output(entry.seq, call);
                self.calls +=
                    (call.callers_arguments().len() + output.len()) as u64 + 2 * FRAME_BYTES;
                self.images += call.images().count() as u64 * image_bytes;
            }
            _ => {}
        }
    }
}

/// The window's size in tokens: what the model is said to have, or less if its server has refused less.
pub fn size(state: &State) -> u64 {
    let listed = state.model.as_ref().map_or(u64::MAX, |model| model.context_window);
    let guessed = state.turn.as_ref().and_then(|turn| turn.window_guessed);
    state.window_found.into_iter().chain(guessed).fold(listed, u64::min)
}

/// The tokens that the conversation's next request would take.
pub fn used(state: &State) -> u64 {
    // A server that cut the prompt counts too few.
    billed(state).max(Contents::of(state).bytes() / SPARSE)
}

/// The tokens that the next request would be charged for: the server's last count, and an estimate of what came since.
pub fn billed(state: &State) -> u64 {
    let Some(counted) = state.counted_reply else { return Contents::of(state).tokens() };
    let since = &state.entries[state.entries.partition_point(|entry| entry.seq <= counted)..];
    state.context_tokens.saturating_add(Contents::of_entries(state, since).tokens())
}

/// The most tokens that the next reply may take. They count towards the window too, so `wanted` is lowered to what is
/// left.
pub fn allowance(state: &State, wanted: u64) -> u64 {
    let used = used(state);
    let left = size(state).saturating_sub(used);
    // What the provider has not counted yet may be much denser than we think.
    let counted = state.counted_reply.map_or(0, |_| state.context_tokens);
    let doubt = used / 32 + used.saturating_sub(counted) / 2;
    wanted.min((left - doubt.min(left / 2)).max(MIN_ALLOWANCE))
}

/// How many tokens so many bytes surely take.
pub(crate) fn fewest_tokens(bytes: u64) -> u64 {
    bytes / SPARSE
}

/// How many bytes surely fit in so many tokens.
pub fn bytes_for(tokens: u64) -> usize {
    tokens.saturating_mul(DENSE).try_into().unwrap_or(usize::MAX)
}

/// The most bytes of one call's output that leave a small window room to work in.
pub fn room_for_output(state: &State) -> usize {
    bytes_for(size(state) / 4)
}
