//! Which events can follow which, for a log that the rules may not have written.

use super::State;
use crate::Event;

impl State {
    /// False for an event that would leave a reply or a call open where no resume could close it.
    pub fn admits(&self, event: &Event) -> bool {
        let is_between_requests = self.live_request().is_none();
        match event {
            Event::SessionStarted { .. } => self.seq == 0,
            _ if self.seq == 0 => false,
            Event::RequestStarted { .. } => self.turn.is_some() && is_between_requests,
            Event::Compacted => {
                let compaction = self.turn.as_ref().and_then(|turn| turn.compaction.as_ref());
                let keep_from = compaction.map_or(0, |compaction| compaction.keep_from);
                is_between_requests && self.open_calls.iter().all(|call| *call >= keep_from)
            }
            Event::TurnPrepared { .. }
            | Event::TurnEnded { .. }
            | Event::RetryScheduled { .. }
            | Event::RetryStarted
            | Event::CompactionStarted { .. } => is_between_requests,
            _ => true,
        }
    }
}
