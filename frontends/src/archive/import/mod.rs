//! A session file as a session: for good, or only while it is read.

mod files;
mod staging;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use omp_engine::UserError;
use omp_host::Host;
use omp_host::files::text_file;
use omp_replay::import::{Change, Header, Importer, Source, Surroundings};
use omp_store::SessionFolder;

pub use self::files::{Agent, SessionFile, session_files};
use self::staging::Staging;

/// The most that is taken from a pipe, which cannot be read twice and so is held in memory.
const MAX_PIPED_BYTES: u64 = 1 << 30;

/// A session that is ready to be read.
pub struct Opened {
    /// For a file, a temporary folder that goes with the last copy of this value.
    pub folder: SessionFolder,
    pub warnings: Vec<String>,
}

/// What came of a file.
pub enum Imported {
    Session {
        id: String,
        change: Change,
        warnings: Vec<String>,
    },
    /// It was found in a folder, and its parent's file brings it along.
    Subagent,
    /// It was found in a folder, and holds something else.
    NoSession,
}

/// The one way from a `SESSION` to something to read: an id, the start of one, `last`, or the path of a session file.
pub fn open(host: &Host, name: &str) -> Result<Opened, UserError> {
    let path = host.workspace.resolve(name);
    if !name.contains(['/', '.']) {
        match host.workspace.store().find(name, &host.workspace.cwd) {
            Err(_) if path.is_file() => {}
            found => return Ok(Opened { folder: found?, warnings: Vec::new() }),
        }
    }
    let (source, staging) = (source(host, &path)?, Staging::temporary());
    let header = Header::read(&source)?;
    let (id, warnings) = with_importer(host, &path, &staging, |it| it.read(&source, &header))?;
    Ok(Opened { folder: staging.gather(&id)?, warnings })
}

/// One run of `omp import`, whose files may be imported side by side.
#[derive(Default)]
pub struct Run {
    /// Two copies of one session take turns, so that the second finds the first.
    turns: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

impl Run {
    /// Stores what is new of a file's sessions.
    pub fn import(&self, host: &Host, file: &SessionFile) -> Result<Imported, UserError> {
        let source = source(host, &file.path)?;
        let header = match Header::find(&source)? {
            _ if file.is_named => Header::read(&source)?,
            None => return Ok(Imported::NoSession),
            Some(header) if header.has_parent_nearby(&source) => return Ok(Imported::Subagent),
            Some(header) => header,
        };
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = Arc::clone(turns.entry(header.id.clone()).or_default());
        drop(turns);
        let _turn = turn.lock();

        let store = host.workspace.store();
        let staging = Staging::of(store.clone());
        let ((id, change), warnings) =
            with_importer(host, &file.path, &staging, |it| it.import(&source, &header))?;
        staging.commit(&id)?;
        // A whole history keeps its order, behind the sessions that the user is at.
        if file.is_named && change == Change::Created {
            store.folder(&id).mark_used();
        }
        let warnings = if change == Change::Unchanged { Vec::new() } else { warnings };
        Ok(Imported::Session { id, change, warnings })
    }
}

fn source(host: &Host, path: &Path) -> Result<Source, UserError> {
    let name = format!("`{}`", path.strip_prefix(&host.workspace.cwd).unwrap_or(path).display());
    if path.is_file() {
        return Ok(Source::file(path.into(), name));
    }
    Ok(Source::text(text_file::read(path, MAX_PIPED_BYTES)?, name))
}

/// Does `work`, and returns its warnings too.
fn with_importer<T>(
    host: &Host,
    path: &Path,
    staging: &Staging,
    work: impl FnOnce(&Importer) -> Result<T, UserError>,
) -> Result<(T, Vec<String>), UserError> {
    // oh-my-pi keeps `blobs` beside `sessions/<folder>`.
    let blob = |hash: &str| {
        let beside = path.ancestors().skip(1).take(4).map(|folder| folder.join("blobs"));
        let folders = beside.chain([host.workspace.home.join("agent/blobs")]);
        let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        folders.filter(|_| is_hash).find_map(|folder| std::fs::read(folder.join(hash)).ok())
    };
    let model = |provider: &str, id: &str| host.providers.provider(provider).ok()?.model(id).ok();
    let masker = host.secrets.masker();
    let importer =
        Importer::new(Surroundings { masker: &masker, blob: &blob, model: &model }, staging);
    Ok((work(&importer)?, importer.into_warnings()))
}
