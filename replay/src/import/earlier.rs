//! What a stored session holds of the file that it was imported from.

use omp_engine::wire::UNCHECKABLE;
use omp_engine::{Event, ImportProgress, Seq, State, UserError};
use omp_store::{Loaded, SessionFolder};

use super::source::{self, Source};

/// A session that an earlier import made.
pub struct Earlier {
    /// Without the entries that have ended.
    pub state: State,
    /// How far each import got, oldest first.
    pub imports: Vec<ImportProgress>,
    /// Where the user first went on with it in omp.
    pub own_work: Option<Seq>,
}

/// How a file stands to what was imported.
pub enum Comparison {
    Same,
    Grown,
    Different,
}

impl Earlier {
    pub fn read(folder: &SessionFolder) -> Result<Self, UserError> {
        let (mut state, mut imports) = (State::default(), Vec::new());
        let (mut imported_until, mut own_work) = (0, None);
        let read = folder.records(1).try_for_each(|record| {
            let record = record?;
            match &record.event {
                Event::SessionImported { progress: Some(progress), .. } => {
                    imports.push(progress.clone());
                    imported_until = record.seq;
                }
                Event::RequestStarted { codec, .. } if *codec != UNCHECKABLE => {
                    own_work.get_or_insert(imported_until);
                }
                _ => {}
            }
            super::apply(&mut state, &record);
            Ok(())
        });
        let (state, _) = Loaded { state, damage: read.err() }.resumable()?;
        Ok(Self { state, imports, own_work })
    }

    /// Compares by hash, and parses nothing. A copy of the file as an earlier import found it counts as the same.
    pub fn compare(&self, source: &Source) -> Result<Comparison, UserError> {
        let Some(last) = self.imports.last() else { return Ok(Comparison::Different) };
        let (mut lines, mut hasher) = (source.lines()?, blake3::Hasher::new());
        while lines.advance()? {
            let line = if lines.counts() { lines.text().as_bytes() } else { &[] };
            let wanted = (last.bytes - hasher.count()).min(line.len() as u64) as usize;
            hasher.update(&line[..wanted]);
            if wanted < line.len() {
                let is_start = source::progress(&hasher) == *last;
                return Ok(if is_start { Comparison::Grown } else { Comparison::Different });
            }
        }
        let is_known = self.imports.contains(&source::progress(&hasher));
        Ok(if is_known { Comparison::Same } else { Comparison::Different })
    }
}
