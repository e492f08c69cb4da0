//! The part of the fold that shortens the conversation.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Block, Phase, State};
use crate::output::clipped;
use crate::todo::{self, Todo};
use crate::{Author, Display, Seq, window};

const IMAGES_DROPPED: &str = "[An image was taken out here: the request could not hold it.]";

/// A summary in the making.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compaction {
    /// Entries from here on stay.
    pub keep_from: Seq,
    pub focus: String,
    /// The summary of the first `read` bytes of the transcript.
    pub notes: String,
    pub read: usize,
    /// Where the piece that is being summarised ends.
    pub piece_end: Option<usize>,
    /// What the turn goes back to.
    pub then: Phase,
}

impl State {
    /// The compaction that is under way.
    pub(crate) fn compaction(&self) -> Option<&Compaction> {
        self.turn.as_ref()?.compaction.as_ref()
    }

    pub(super) fn compaction_mut(&mut self) -> Option<&mut Compaction> {
        self.turn.as_mut()?.compaction.as_mut()
    }

    pub(super) fn ask_for_compaction(&mut self, focus: &str) {
        if self.turn.is_none() {
            self.start_turn(false);
        }
        if let Some(turn) = &mut self.turn {
            turn.compaction_asked = Some(focus.to_owned());
        }
    }

    pub(super) fn start_compaction(&mut self, keep_from: Seq) {
        let Some(turn) = &mut self.turn else { return };
        let focus = turn.compaction_asked.take().unwrap_or_default();
        let then = std::mem::replace(&mut turn.phase, Phase::Working);
        turn.compaction = Some(Compaction { keep_from, focus, then, ..Compaction::default() });
        turn.compactions += 1;
        turn.failures = 0;
    }

    pub(super) fn take_notes(&mut self, notes: String) {
        if let Some(compaction) = self.compaction_mut()
            && let Some(end) = compaction.piece_end.take()
        {
            compaction.notes = notes;
            compaction.read = end;
        }
    }

    pub(super) fn compact(&mut self) {
        let tokens_before = window::used(self);
        self.keep_todos();
        let Some(turn) = &mut self.turn else { return };
        let Some(Compaction { keep_from, notes, then, .. }) = turn.compaction.take() else {
            return;
        };
        let dropped = self.entries.extract_if(.., |entry| entry.seq < keep_from);
        for entry in dropped {
            if let Block::Message(said) = &entry.block
                && said.author == Author::User
                && entry.seq >= turn.seq
            {
                turn.task.push(said.text.clone());
            }
        }
        turn.phase = then;
        let task = if then == Phase::Working { turn.task.clone() } else { Vec::new() };
        // The work has moved on since the first prompt, so the next one asks memory again.
        self.memory.recalled = false;
        self.summary = Some(opening_message(self, &notes, &task).into());
        self.rewrite_abridgements();
        self.epoch.seq = self.seq;
        self.counted_reply = None;
        self.context_tokens = window::used(self);
        self.push(Block::Compacted { tokens_before, tokens_after: self.context_tokens });
    }

    pub(super) fn drop_images(&mut self, before: Seq) {
        self.epoch.seq = self.seq;
        self.counted_reply = None;
        for entry in self.entries.iter_mut().take_while(|entry| entry.seq < before) {
            match &mut Arc::make_mut(entry).block {
                Block::Message(message) if !message.images.is_empty() => {
                    message.images.clear();
                    message.text.extend(["\n", IMAGES_DROPPED]);
                }
                Block::Call(call) if call.is_sent() && call.images().next().is_some() => {
                    call.displays.retain(|placed| !matches!(placed.display, Display::Image { .. }));
                    call.output.extend(["\n", IMAGES_DROPPED]);
                }
                _ => {}
            }
        }
        self.rewrite_abridgements();
    }
}

/// What the conversation opens with after a compaction: the notes, and word for word what they must not be trusted
/// with. `task` is what the user said in the turn under way.
fn opening_message(state: &State, notes: &str, task: &[String]) -> String {
    let mut text = format!(
        "The earlier conversation was replaced by these notes.\n<notes>\n{}\n</notes>",
        notes.trim()
    );
    if !task.is_empty() {
        let task = task.join("\n\n");
        let task = clipped(&task, window::bytes_for(window::size(state) / 10));
        let _ = write!(
            text,
            "\nThe request under way at that point, in the user's words:\n<request>\n{task}\n</request>"
        );
    }
    if state.todos().iter().any(Todo::is_open) {
        let _ = write!(text, "\nYour todo list:\n{}", todo::checklist(state.todos()));
    }
    for job in state.running_jobs().filter(|job| !job.private) {
        let _ = write!(text, "\nJob {} (`{}`) is still running.", job.id, job.title);
    }
    text
}
