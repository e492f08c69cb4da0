//! The part of the fold that keeps the list of changes.

use std::sync::Arc;

use super::rules::may_change_files;
use super::{Restoration, Shot, Span};
use crate::state::Block;
use crate::{Event, Message, Record, Seq, State};

const PROMPT_CHARACTERS: usize = 60;
const MOST_WRITTEN: usize = 256;
const MOST_NAMED: usize = 20;

impl State {
    /// Sees each event before the rest of the fold does.
    pub(crate) fn track_files(&mut self, record: &Record) {
        match &record.event {
            Event::SnapshotStarted => *self.next_shot() = Shot::UnderWay(record.seq),
            Event::SnapshotTaken { snapshot } => *self.next_shot() = Shot::Taken(snapshot.clone()),
            Event::SnapshotFailed { reason } => *self.next_shot() = Shot::Failed(reason.clone()),
            Event::CallStarted { call } if may_change_files(self, *call) => {
                let span = self.open_span();
                let first = span.changing.map_or(record.seq, |(first, _)| first);
                (span.changing, span.after) = (Some((first, Seq::MAX)), Shot::Untaken);
            }
            Event::CallFinished { call, .. } if may_change_files(self, *call) => {
                let changing = self.undo.open.as_mut().and_then(|span| span.changing.as_mut());
                changing.into_iter().for_each(|(_, last)| *last = record.seq);
            }
            Event::FileSeen { call, path, .. } if may_change_files(self, *call) => {
                let written = &mut self.open_span().written;
                if written.len() < MOST_WRITTEN && !written.contains(path) {
                    written.push(path.clone());
                }
            }
            Event::TurnEnded { .. }
            | Event::SessionResumed { .. }
            | Event::SessionForked { .. } => self.close_span(),
            Event::FilesRestored { restoration } => self.note_restoration(restoration),
            _ => {}
        }
        self.undo.open.iter_mut().for_each(|span| span.until = record.at);
    }

    fn open_span(&mut self) -> &mut Span {
        let (entries, seq) = (&self.entries, self.turn.as_ref().map_or(self.seq, |turn| turn.seq));
        self.undo.open.get_or_insert_with(|| {
            let mut this_turn = entries.iter().skip_while(|entry| entry.seq < seq);
            let prompt = this_turn.find_map(|entry| match &entry.block {
                Block::Message(message) => message.text.trim().lines().next(),
                _ => None,
            });
            let prompt = prompt.unwrap_or_default().chars().take(PROMPT_CHARACTERS).collect();
            Span { seq, prompt: Some(prompt), ..Span::default() }
        })
    }

    fn next_shot(&mut self) -> &mut Shot {
        let span = self.open_span();
        if span.changing.is_some() { &mut span.after } else { &mut span.before }
    }

    fn close_span(&mut self) {
        if let Some(mut span) = self.undo.open.take()
            && let Some((_, last)) = &mut span.changing
        {
            *last = self.seq.min(*last);
            Arc::make_mut(&mut self.undo.past).push(span);
        }
    }

    /// The model hears of it too, as it would otherwise build on work that is gone.
    fn note_restoration(&mut self, Restoration { before, after, paths }: &Restoration) {
        Arc::make_mut(&mut self.undo.past).push(Span {
            seq: self.seq,
            changing: Some((self.seq, self.seq)),
            until: self.updated_at,
            before: Shot::Taken(before.clone()),
            after: after.clone().map_or(Shot::Untaken, Shot::Taken),
            ..Span::default()
        });
        let mut named = paths[..paths.len().min(MOST_NAMED)].join(", ");
        if paths.len() > MOST_NAMED {
            named += &format!(" and {} more", paths.len() - MOST_NAMED);
        }
        let news = format!("The user undid the changes to these files: {named}");
        self.push(Block::Message(Message::from_omp(news)));
    }
}
