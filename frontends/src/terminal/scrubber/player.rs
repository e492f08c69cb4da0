//! Moving through the log at the pace at which it was written, or faster.

use omp_engine::{Millis, State, UserError};
use omp_replay::Timeline;

const SPEEDS: [u64; 6] = [1, 2, 4, 8, 16, 64];
/// Of the time that the session spent waiting for its user, only this much is played.
const MAX_WAIT: Millis = 1000;

/// The clock that moves the position while the session plays.
#[derive(Default)]
pub struct Player {
    speed: usize,
    /// While it plays: the session's own time, and the real time at which that was so.
    clocks: Option<(Millis, Millis)>,
}

impl Player {
    pub fn speed(&self) -> u64 {
        SPEEDS[self.speed]
    }

    pub fn change_speed(&mut self, steps: isize) {
        self.speed = self.speed.saturating_add_signed(steps).min(SPEEDS.len() - 1);
    }

    /// The session's own time, while it plays.
    pub fn clock(&self) -> Option<Millis> {
        self.clocks.map(|(clock, _)| clock)
    }

    pub fn play(&mut self, timeline: &Timeline, now: Millis) {
        self.clocks = Some((timeline.record().at, now));
    }

    pub fn pause(&mut self) {
        self.clocks = None;
    }

    /// Moves past the events that have come due, and stops at the end.
    pub fn tick(&mut self, timeline: &mut Timeline, now: Millis) -> Result<(), UserError> {
        let Some((clock, then)) = self.clocks.take() else { return Ok(()) };
        let mut clock = clock.saturating_add(now.saturating_sub(then) * self.speed());
        while let Some(next) = timeline.time_of(timeline.state().seq + 1) {
            let state = timeline.state();
            if waits_for_user(state) && clock >= state.updated_at.saturating_add(MAX_WAIT) {
                clock = clock.max(next);
            }
            if next > clock {
                self.clocks = Some((clock, now));
                break;
            }
            timeline.seek(state.seq + 1)?;
        }
        Ok(())
    }
}

fn waits_for_user(state: &State) -> bool {
    state.is_idle() || state.calls_under_way().any(|(_, call)| call.question().is_some())
}
