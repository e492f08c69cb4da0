//! Compaction: a summary takes the place of the older part of the conversation.
//!
//! The summary is asked for through the same events as any reply, so it is retried, paid for, stopped and replayed like
//! one. A history too long for one request is read in pieces, each with the summary so far.
//!
//! Invariant: the conversation changes only at `Compacted`. A compaction that fails or is stopped leaves it as it was.

pub(crate) mod images;
mod plan;
mod request;

pub(crate) use plan::{after_refusal, next};
pub(crate) use request::{INSTRUCTIONS, allowance, prompt};

use crate::{State, window};

/// Every step pays for the whole context, so by default it grows no larger than this in any window.
const MAX_TOKENS: u64 = 250_000;

/// The user's settings for when to compact and how much to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompactionPolicy {
    /// Whether omp compacts without being asked.
    pub automatic: bool,
    pub threshold_tokens: Option<u64>,
    pub threshold_percent: Option<u64>,
    /// About how much of the newest conversation stays word for word, in a window with room for it.
    pub keep_recent_tokens: u64,
}

impl CompactionPolicy {
    /// The tokens at which the session is compacted. Unless the user has set a threshold, that is also before the
    /// model's prices for a long prompt begin, and well before a very large window is full.
    pub fn threshold(&self, state: &State) -> u64 {
        let window = window::size(state);
        let reserve = (window / 100 * 15).max(16_384.min(window / 4));
        let tier = state.model.as_ref().and_then(|model| model.prices?.long_context);
        let before_tier = tier.map_or(u64::MAX, |tier| tier.input_threshold / 10 * 9);
        let chosen = self
            .threshold_tokens
            .or(self.threshold_percent.map(|percent| (window / 100).saturating_mul(percent)));
        // Two of the limits are there for the bill, so what the server does not charge for does not count towards them.
        let free = window::used(state) - window::billed(state);
        let affordable = before_tier.min(MAX_TOKENS).saturating_add(free);
        chosen.unwrap_or(affordable.min(window - reserve)).min(window)
    }
}
