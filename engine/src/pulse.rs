//! The breathing dots that stand in for hidden reasoning.
//!
//! Invariant: a function of the reply, the setting and the clock. It is never an event, so replay and attach show the
//! same pulse, and no transcript holds one.

use crate::Millis;
use crate::state::{PartBody, Reply, ReplyStatus};

pub const FRAMES: usize = 4;
pub const FRAME_MILLIS: Millis = 320;

/// The frame to draw, below [`FRAMES`], or `None` for no pulse. Deltas neither restart nor hurry it.
pub fn frame(reply: &Reply, thinking_hidden: bool, now: Millis) -> Option<usize> {
    let live = reply.status == ReplyStatus::Streaming && reply.calls().next().is_none();
    (thinking_hidden && live && ends_in_thinking(reply))
        .then_some((now / FRAME_MILLIS % FRAMES as u64) as usize)
}

fn ends_in_thinking(reply: &Reply) -> bool {
    let tail = reply.parts.iter().rev().find_map(|part| match &part.body {
        // Some providers open a thinking part and send no text for it. The model is reasoning all the same.
        PartBody::Thinking(text) => (!part.ended || is_substantial(text)).then_some(true),
        PartBody::Text(text) => is_substantial(text).then_some(false),
        PartBody::RedactedThinking | PartBody::Call(_) => None,
    });
    tail.unwrap_or(false)
}

/// More than the dots and white space that some models send as filler.
pub fn is_substantial(text: &str) -> bool {
    text.contains(|character: char| !character.is_whitespace() && !matches!(character, '.' | '…'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Part;
    use crate::{Failure, FailureKind, Stop, Usage};

    fn ended(body: PartBody) -> Part {
        Part { body, ended: true, signature: None }
    }

    fn thinking(text: &str) -> Part {
        ended(PartBody::Thinking(text.into()))
    }

    fn text(text: &str) -> Part {
        ended(PartBody::Text(text.into()))
    }

    fn open(part: Part) -> Part {
        Part { ended: false, ..part }
    }

    fn reply(parts: &[Part], status: ReplyStatus) -> Reply {
        let (parts, usage) = (parts.to_vec(), Usage::default());
        Reply {
            model: "a/b".into(),
            prices: None,
            is_summary: false,
            json: None,
            request_bytes: 0,
            parts,
            status,
            usage,
        }
    }

    /// Also holds that these parts give no pulse once sealed, or with thinking shown.
    fn pulses(parts: &[Part]) -> bool {
        let failed = ReplyStatus::Failed(Failure::new(FailureKind::Transient, "cut"));
        for sealed in
            [ReplyStatus::Ended(Stop::Done), ReplyStatus::Ended(Stop::Interrupted), failed]
        {
            assert_eq!(frame(&reply(parts, sealed), true, 0), None);
        }
        let live = reply(parts, ReplyStatus::Streaming);
        assert_eq!(frame(&live, false, 0), None);
        frame(&live, true, 0).is_some()
    }

    #[test]
    fn a_reply_with_no_parts_has_no_pulse() {
        assert!(!pulses(&[]));
    }

    #[test]
    fn thinking_that_says_nothing_pulses_only_while_it_is_open() {
        for filler in ["", "...", " …\r\n\t"] {
            assert!(!pulses(&[thinking(filler)]));
            assert!(pulses(&[open(thinking(filler))]));
        }
    }

    #[test]
    fn thinking_pulses() {
        assert!(pulses(&[thinking("Let me")]));
        assert!(pulses(&[open(thinking("Let me"))]));
    }

    #[test]
    fn filler_text_does_not_end_the_pulse() {
        for filler in ["", "\n", "."] {
            assert!(pulses(&[thinking("Let me"), open(text(filler))]));
        }
    }

    #[test]
    fn the_pulse_yields_to_text() {
        assert!(!pulses(&[thinking("Let me"), open(text("The"))]));
        assert!(!pulses(&[open(thinking("Let me")), open(text("The"))]));
    }

    #[test]
    fn thinking_after_text_pulses_again() {
        assert!(pulses(&[thinking("Let me"), text("The"), thinking("Wait")]));
    }

    #[test]
    fn empty_thinking_after_text_pulses_only_while_it_is_open() {
        assert!(!pulses(&[text("The"), thinking("")]));
        assert!(pulses(&[text("The"), open(thinking(""))]));
    }

    #[test]
    fn redacted_thinking_is_passed_over() {
        assert!(!pulses(&[open(ended(PartBody::RedactedThinking))]));
        assert!(pulses(&[thinking("Let me"), ended(PartBody::RedactedThinking)]));
    }

    #[test]
    fn a_call_at_any_position_ends_the_pulse() {
        assert!(!pulses(&[thinking("Let me"), open(ended(PartBody::Call(7)))]));
        assert!(!pulses(&[ended(PartBody::Call(7)), open(thinking("Let me"))]));
    }

    #[test]
    fn the_clock_alone_moves_the_frames() {
        let live = reply(&[thinking("Let me")], ReplyStatus::Streaming);
        let frames =
            [0, 319, 320, 640, 960, 1279, 1280].map(|now| frame(&live, true, now).unwrap());
        assert_eq!(frames, [0, 0, 1, 2, 3, 3, 0]);
    }
}
