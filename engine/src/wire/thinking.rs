//! From the level that the user chose to one that the model takes.

use super::Request;
use crate::ThinkingLevel::{self, High, Low, Max, Medium, Minimal, Off, XHigh};

impl Request<'_> {
    /// The nearest level that the model takes, or `None` if it does not reason.
    pub(super) fn level(&self) -> Option<ThinkingLevel> {
        let levels = self.model.compat.thinking.choices();
        let distance = |from: ThinkingLevel, to: ThinkingLevel| (from as u8).abs_diff(to as u8);
        let candidates =
            levels.iter().copied().filter(|&level| level != Off || self.thinking == Off);
        candidates
            .min_by_key(|&level| (distance(level, self.thinking), distance(level, High)))
            .filter(|_| self.model.reasoning)
    }

    /// Whether the model is known to take a request not to think. Of any other, nothing is asked.
    pub(super) fn can_stop_thinking(&self) -> bool {
        self.model.compat.thinking.levels.contains(&Off)
    }

    /// The server's word for the level.
    pub(super) fn effort(&self) -> Option<&str> {
        let level = self.level()?;
        match self.model.compat.reasoning_effort_map.get(&level) {
            Some(word) => Some(word),
            None if level == Off => self.can_stop_thinking().then_some("none"),
            None => Some(level.name()),
        }
    }

    /// Tokens to think with. They count against the reply's limit, so a quarter of that is left for the answer.
    pub(super) fn budget(&self, level: ThinkingLevel) -> u64 {
        let usual = match level {
            Off => 0,
            Minimal => 1_024,
            Low => 2_048,
            Medium => 8_192,
            High => 16_384,
            XHigh | Max => 32_768,
        };
        let wanted = self.model.compat.thinking.budgets.get(&level).copied().unwrap_or(usual);
        wanted.min(self.max_tokens / 4 * 3)
    }
}
