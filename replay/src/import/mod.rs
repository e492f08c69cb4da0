//! Session files as records: our own JSONL export, and the files of other agents.
//!
//! Invariants: a file is read one entry at a time. A line that cannot be read is an error that names it, and only a last
//! line that was cut short is passed over, with a warning.

mod claude;
mod codex;
mod diff;
mod earlier;
mod gemini;
mod header;
mod json;
mod log;
mod ours;
mod pi;
mod source;
mod tree;

use std::cell::RefCell;

use omp_engine::mask::Masker;
use omp_engine::subagents::Parent;
use omp_engine::{Millis, Model, Record, State, UserError};
use omp_store::SessionFolder;

use self::earlier::{Comparison, Earlier};
use self::header::Format;
pub use self::header::Header;
use self::log::Log;
pub use self::source::Source;
pub use crate::export::Artifact;

const MAX_ID_LENGTH: usize = 64;

/// Where sessions go. Nothing is to be kept before the whole file has been read.
pub trait Destination {
    /// The stored session of this id, if there is one.
    fn find(&self, id: &str) -> Option<SessionFolder>;
    fn create(&self, id: &str) -> Result<Box<dyn Sink + '_>, UserError>;
    /// Takes the right to append to a stored session.
    fn extend(&self, folder: &SessionFolder) -> Result<Box<dyn Sink + '_>, UserError>;
}

/// One session that is being written.
pub trait Sink {
    fn push(&mut self, record: Record) -> Result<(), UserError>;
    fn push_artifact(&mut self, artifact: Artifact) -> Result<(), UserError>;
    /// `state` is the fold of the session, without the entries that have ended.
    fn finish(self: Box<Self>, state: &State) -> Result<(), UserError>;
}

/// What another agent's file needs besides its text.
pub struct Surroundings<'a> {
    /// Those agents log secrets in clear.
    pub masker: &'a Masker,
    /// The bytes of an image that is kept beside the file, by their SHA-256.
    pub blob: &'a dyn Fn(&str) -> Option<Vec<u8>>,
    /// What omp knows of a model, by provider and id. Most agents record tokens and no cost.
    pub model: &'a dyn Fn(&str, &str) -> Option<Model>,
}

/// What an import did to a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Continued,
    Unchanged,
}

/// Turns one file, with its subagents, into sessions.
pub struct Importer<'a> {
    surroundings: Surroundings<'a>,
    destination: &'a dyn Destination,
    warnings: RefCell<Vec<String>>,
}

impl<'a> Importer<'a> {
    pub fn new(surroundings: Surroundings<'a>, destination: &'a dyn Destination) -> Self {
        Self { surroundings, destination, warnings: RefCell::default() }
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner()
    }

    /// Writes the file's sessions as they are, only to be read. Returns the main one's id, which comes from the file.
    pub fn read(&self, source: &Source, header: &Header) -> Result<String, UserError> {
        if header.format == Format::Omp {
            let id = plain_id(&ours::last_id(source)?);
            ours::copy(self, source, &id, None)?;
            return Ok(id);
        }
        let id = plain_id(&header.id);
        self.convert(source, header, Log::create(self, &id, header, 0)?, None)?;
        Ok(id)
    }

    /// Writes what the destination lacks of the file's sessions, and returns the main one's id.
    ///
    /// The ids come from the file, so no list of past imports is needed.
    pub fn import(&self, source: &Source, header: &Header) -> Result<(String, Change), UserError> {
        // omp 0.1 named the sessions of pi by their text too.
        if matches!(header.format, Format::Omp | Format::Pi) {
            let hash = source.hash()?;
            let id = derived_id(&hash, "", header.started_at);
            if self.destination.find(&id).is_some() {
                return Ok((id, Change::Unchanged));
            }
            if header.format == Format::Omp {
                ours::copy(self, source, &id, Some(&hash))?;
                return Ok((id, Change::Created));
            }
        }
        let (key, mut version) = (blake3::hash(header.id.as_bytes()), 0);
        loop {
            let id = derived_id(&key, &version.to_string(), header.started_at);
            let Some((change, _)) = self.update(source, header, &id, None, 0)? else {
                version += 1;
                continue;
            };
            if version > 0 && change == Change::Created {
                let name = source.name();
                self.warn(format!(
                    "{name} differs from what was imported of its session, so it became a second one"
                ));
            }
            return Ok((id, change));
        }
    }

    /// Creates or continues the session `id`. `None` if that holds something other than the start of this file.
    fn update(
        &self,
        source: &Source,
        header: &Header,
        id: &str,
        parent: Option<Parent>,
        depth: usize,
    ) -> Result<Option<(Change, State)>, UserError> {
        let log = match self.destination.find(id) {
            None => Log::create(self, id, header, depth)?,
            Some(folder) => {
                let earlier = Earlier::read(&folder)?;
                match earlier.compare(source)? {
                    Comparison::Different => return Ok(None),
                    Comparison::Same => return Ok(Some((Change::Unchanged, earlier.state))),
                    Comparison::Grown => Log::extend(self, &folder, header, depth)?,
                }
            }
        };
        self.convert(source, header, log, parent).map(Some)
    }

    fn convert(
        &self,
        source: &Source,
        header: &Header,
        mut log: Log,
        parent: Option<Parent>,
    ) -> Result<(Change, State), UserError> {
        let mut entries = source.entries()?;
        match header.format {
            Format::Claude => claude::read(&mut entries, header, &mut log)?,
            Format::Codex => codex::read(&mut entries, &mut log)?,
            Format::Gemini => gemini::read(&mut entries, &mut log)?,
            Format::Pi => pi::read(&mut entries, &mut log)?,
            Format::Omp => return Err(header::no_session(source.name())),
        }
        self.warnings.borrow_mut().extend(entries.torn());
        log.finish(entries.progress(), parent)
    }

    fn warn(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }
}

/// An id that is the same at every import, and sorts by time as omp's own do.
fn derived_id(key: &blake3::Hash, name: &str, at: Millis) -> String {
    let hash = blake3::keyed_hash(key.as_bytes(), name.as_bytes());
    let random = std::array::from_fn(|index| hash.as_bytes()[index]);
    uuid::Builder::from_unix_timestamp_millis(at, &random).into_uuid().to_string()
}

/// An id from a file, as far as it is safe in a path.
fn plain_id(id: &str) -> String {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '-';
    let id: String = id.chars().filter(is_plain).take(MAX_ID_LENGTH).collect();
    if id.is_empty() { "session".into() } else { id }
}

/// Folds a record in, and lets go of the entries that have ended.
fn apply(state: &mut State, record: &Record) {
    state.apply(record);
    state.entries.retain(|entry| entry.block.is_live());
}
