//! A session file as a session: for good, or only while it is read.

use std::fs::{self};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use omp_engine::{Record, UserError};
use omp_host::Host;
use omp_host::files::text_file;
use omp_replay::import::{Artifact, Contents, Surroundings};
use omp_store::files;
use omp_store::{Draft, SessionFolder};
use omp_tools::tool::artifact;

const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_ID_LENGTH: usize = 64;

/// A session that is ready to be read.
pub struct Opened {
    /// For a file, a temporary folder that goes with the last copy of this value.
    pub folder: SessionFolder,
    pub warnings: Vec<String>,
}

/// A session that a file has become.
pub struct Imported {
    pub folder: SessionFolder,
    /// False if this very file had been imported before.
    pub is_new: bool,
    pub warnings: Vec<String>,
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
    let (contents, _) = read(host, &path)?;
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '-';
    let id: String = contents.id().chars().filter(is_plain).take(MAX_ID_LENGTH).collect();
    let draft = Draft::temporary(if id.is_empty() { "session" } else { &id })?;
    let Contents { records, artifacts, subagents, warnings } = contents;
    let folder = fill(draft, records, &artifacts)?;
    // Beside it, where an export looks for them.
    for (id, Contents { records, artifacts, .. }) in subagents {
        if let Some(place) = folder.sibling(&id).filter(|place| place.id() != folder.id()) {
            let subagent = fill(Draft::temporary(&id)?, records, &artifacts)?;
            fs::rename(subagent.path(), place.path())
                .map_err(|error| place.cannot_write(&error))?;
        }
    }
    Ok(Opened { folder, warnings })
}

/// Stores a file's sessions. The ids come from the file's text, so importing a folder twice makes no doubles.
pub fn import(host: &Host, path: &Path) -> Result<Imported, UserError> {
    let (contents, hash) = read(host, path)?;
    let store = host.workspace.store();
    let sessions = contents.imported(|session, subagent| {
        let hash = blake3::keyed_hash(hash.as_bytes(), subagent.as_bytes());
        let random = std::array::from_fn(|index| hash.as_bytes()[index]);
        let id = uuid::Builder::from_unix_timestamp_millis(session.started_at(), &random);
        id.into_uuid().to_string()
    });
    let folder = store.folder(&sessions[0].0);
    if folder.meta().is_some() {
        return Ok(Imported { folder, is_new: false, warnings: Vec::new() });
    }
    let mut warnings = Vec::new();
    // The main one comes last, so an import that was cut short can be run again.
    for (id, contents) in
        sessions.into_iter().rev().filter(|(id, _)| store.folder(id).meta().is_none())
    {
        store.publish(&fill(store.draft(&id)?, contents.records, &contents.artifacts)?)?;
        warnings.extend(contents.warnings);
    }
    Ok(Imported { folder, is_new: true, warnings })
}

/// A file stands for itself, and a folder for the `.jsonl` files in it and in the folders directly inside.
///
/// Deeper ones are the transcripts of oh-my-pi's subagents.
pub fn session_files(path: &Path) -> Result<Vec<PathBuf>, UserError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_session = |path: &Path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
            && !path.parent().is_some_and(|folder| folder.with_added_extension("jsonl").is_file())
    };
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false).max_depth(Some(2)).sort_by_file_name(Ord::cmp);
    let found = walk.build().flatten().map(ignore::DirEntry::into_path);
    let files: Vec<_> = found.filter(|path| is_session(path) && path.is_file()).collect();
    if files.is_empty() {
        return Err(UserError::new(format!("`{}` holds no .jsonl files", path.display()))
            .hint("oh-my-pi's are in ~/.omp/agent/sessions, and pi's in ~/.pi/agent/sessions"));
    }
    Ok(files)
}

fn read(host: &Host, path: &Path) -> Result<(Contents, blake3::Hash), UserError> {
    let name = format!("`{}`", path.strip_prefix(&host.workspace.cwd).unwrap_or(path).display());
    if fs::metadata(path).is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err(UserError::new(format!("{name} is over the limit of 1 GiB"))
            .hint("to move a session of omp's own, copy its folder"));
    }
    let text = text_file::read(path, MAX_FILE_BYTES)?;
    // oh-my-pi keeps `blobs` beside `sessions/<folder>`.
    let blob = |hash: &str| {
        let beside = path.ancestors().skip(1).take(4).map(|folder| folder.join("blobs"));
        let folders = beside.chain([host.workspace.home.join("agent/blobs")]);
        let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        folders.filter(|_| is_hash).find_map(|folder| fs::read(folder.join(hash)).ok())
    };
    let surroundings = Surroundings { masker: &host.secrets.masker(), blob: &blob };
    let contents = omp_replay::import::read(&text, &name, &surroundings)?;
    Ok((contents, blake3::hash(text.trim().as_bytes())))
}

fn fill(
    mut draft: Draft,
    records: Vec<Record>,
    artifacts: &[Artifact],
) -> Result<SessionFolder, UserError> {
    records.into_iter().try_for_each(|record| draft.push(record))?;
    let folder = draft.finish()?;
    let append = |Artifact { call, text }: &Artifact| {
        files::create_private_folder(&folder.artifacts())?;
        let path = artifact::path(folder.path(), *call);
        files::private_options().append(true).open(path)?.write_all(text.as_bytes())
    };
    artifacts
        .iter()
        .try_for_each(append)
        .map_err(|error: io::Error| folder.cannot_write(&error))?;
    Ok(folder)
}
