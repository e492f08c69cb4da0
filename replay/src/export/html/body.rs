//! The conversation on the page. It waits in a nameless file, since the head needs to know how the session ends.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use askama::Template;
use omp_engine::state::{Entry, Phase};
use omp_engine::{Event, Seq, State};
use omp_store::{Damage, SessionFolder};

use super::{Item, Placed, Words};

pub struct Body {
    file: BufWriter<File>,
    length: u64,
    /// Where each item starts that a rewind could still take away.
    starts: Vec<(Seq, u64)>,
    prompts: Vec<(Seq, String)>,
}

impl Body {
    pub fn new() -> io::Result<Self> {
        let file = BufWriter::with_capacity(64 << 10, tempfile::tempfile()?);
        Ok(Self { file, length: 0, starts: Vec::new(), prompts: Vec::new() })
    }

    /// Adds each entry of a log as soon as it has ended. Returns the last state, and the damage that came after it.
    pub fn read(
        &mut self,
        log: &SessionFolder,
        words: Words,
    ) -> io::Result<(State, Option<Damage>)> {
        let (mut state, mut damage, mut keep_from) = (State::default(), None, 0);
        for record in log.records(1).map_while(|it| it.map_err(|it| damage = Some(it)).ok()) {
            match record.event {
                Event::CompactionStarted { keep_from: seq } => keep_from = seq,
                Event::Compacted => {
                    let dropped = state.entries_before(keep_from).len();
                    state.entries.drain(..dropped).try_for_each(|it| self.add_entry(&it, words))?;
                    self.starts.retain(|(seq, _)| *seq >= keep_from);
                }
                Event::Rewound { before } if state.is_idle() => self.rewind(before)?,
                _ => {}
            }
            state.apply(&record);
            // A hook may still block the prompt.
            if state.turn.as_ref().is_some_and(|turn| turn.phase == Phase::Preparing) {
                continue;
            }
            let ended = state.entries.iter().take_while(|entry| !entry.block.is_live()).count();
            state.entries.drain(..ended).try_for_each(|entry| self.add_entry(&entry, words))?;
        }
        state.entries.iter().try_for_each(|entry| self.add_entry(entry, words))?;
        Ok((state, damage))
    }

    fn add_entry(&mut self, entry: &Entry, words: Words) -> io::Result<()> {
        words.items(entry).iter().try_for_each(|item| self.add(entry.seq, item))
    }

    pub fn add(&mut self, seq: Seq, item: &Item) -> io::Result<()> {
        if let Item::Prompt { label, .. } = item {
            self.prompts.push((seq, label.clone()));
        }
        let html = Placed { seq, item }.render().map_err(io::Error::other)?;
        self.starts.push((seq, self.length));
        self.length += html.len() as u64;
        self.file.write_all(html.as_bytes())
    }

    fn rewind(&mut self, before: Seq) -> io::Result<()> {
        let kept = self.starts.partition_point(|(seq, _)| *seq < before);
        let Some((first, start)) = self.starts.drain(kept..).next() else { return Ok(()) };
        self.prompts.retain(|(seq, _)| *seq < first);
        self.length = self.file.seek(SeekFrom::Start(start))?;
        self.file.get_ref().set_len(start)
    }

    /// The label of each prompt, and the HTML.
    pub fn finish(mut self) -> io::Result<(Vec<(Seq, String)>, File)> {
        self.file.rewind()?;
        Ok((self.prompts, self.file.into_inner()?))
    }
}
