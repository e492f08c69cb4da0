//! Which session, prompt and call wrote each line of a file.
//!
//! Each session's folder has a cache of what its calls changed, so that no log is read twice.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use omp_engine::undo::{ChangeAuthor, Scope};
use omp_engine::{Millis, Seq, UserError};
use omp_host::Workspace;
use omp_host::project::{Project, workspace_of};
use omp_store::Listing;
use serde::{Deserialize, Serialize};

use super::origins::Tracer;
use crate::snapshots::SnapshotRepo;
use crate::snapshots::changes::{Evidence, FileChange, Version, own_changes};
use crate::snapshots::differences::with_omitted_folders;
use crate::snapshots::repo::Objects;
use crate::snapshots::tree_diff::compare_trees;

const CACHE: &str = "writes";
/// It is raised whenever the same log would give another cache.
const CACHE_VERSION: u32 = 1;

/// The call that wrote a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    pub session: String,
    #[serde(skip)]
    pub short_id: String,
    pub turn: u64,
    /// The start of the turn's prompt.
    pub prompt: String,
    /// The event that opened the call or, in log format 1, the turn.
    pub event: Seq,
    pub at: Millis,
}

/// What is known of some lines.
pub struct Blame {
    /// For each line that was asked about, the call that wrote it, if one did.
    pub origins: Vec<Option<Origin>>,
    /// The sessions that could not be searched.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Cache {
    version: u32,
    /// The last event that it reflects.
    seq: Seq,
    writes: Vec<Write>,
}

/// What one call changed.
#[derive(Serialize, Deserialize)]
struct Write {
    root: String,
    turn: u64,
    prompt: String,
    event: Seq,
    started: Millis,
    ended: Millis,
    /// A file tool made it, so none of it can be somebody else's.
    is_exact: bool,
    /// Each file's path, and its old and new blob.
    files: Vec<(String, Option<String>, Option<String>)>,
}

/// Finds who wrote these `lines`, which count from 0, of the file at the real path `file`, whose bytes are `present`.
pub fn blame(
    workspace: &Workspace,
    file: &Path,
    present: Vec<u8>,
    lines: Range<usize>,
) -> Result<Blame, UserError> {
    let failed = |error: io::Error| UserError::new(format!("cannot read the snapshots: {error}"));
    let root = workspace_of(file.parent().unwrap_or(file));
    let project = Project::of(root).id();
    let mut sessions = workspace.store().try_list()?;
    sessions.retain(|Listing { meta, .. }| {
        let is_near = file.starts_with(&meta.cwd) || Path::new(&meta.cwd).starts_with(root);
        meta.parent.is_none() && (is_near || meta.projects.contains(&project))
    });

    let mut stores = Stores { workspace, open: HashMap::new() };
    let (mut writes, mut warnings) = (Vec::new(), Vec::new());
    for session in &sessions {
        match writes_of(session, &mut stores).map_err(failed)? {
            Ok(own) => writes.extend(own.into_iter().map(|write| (session, write))),
            Err(error) => {
                warnings.push(format!("session {} is left out: {error}", session.short_id))
            }
        }
    }
    // A fork has its parent's calls too, and the later id.
    writes
        .sort_by_key(|(session, write)| (Reverse(write.ended), Reverse(write.event), &session.id));
    writes.dedup_by_key(|(_, write)| (write.started, write.ended, write.event));

    let changes = changes_to(file, root, &project, &writes);
    let mut tracer = Tracer::new(present, lines.clone());
    for change in &changes {
        if tracer.is_done() {
            break;
        }
        let (session, write) = &writes[change.step];
        let Some(change) = without_others(change, &changes, |step| writes[step].0.id != session.id)
        else {
            continue;
        };
        let Some(objects) = stores.objects(&write.root).map_err(failed)? else { continue };
        let mut read = |version: &Version| match version.blob() {
            Some(blob) => objects.read(blob).map_err(failed),
            None => Ok(Some(Vec::new())),
        };
        if let (Some(old), Some(new)) = (read(&change.old)?, read(&change.new)?) {
            tracer.pass(change.step, old, &new);
        }
    }

    let origin = |line| {
        let (session, write) = &writes[*tracer.writers.get(&line)?];
        Some(Origin {
            session: session.id.clone(),
            short_id: session.short_id.clone(),
            turn: write.turn,
            prompt: write.prompt.clone(),
            event: write.event,
            at: write.ended,
        })
    };
    Ok(Blame { origins: lines.map(origin).collect(), warnings })
}

/// The changes to a file among these writes, under its earlier names too. Both lists have the newest first.
fn changes_to(
    file: &Path,
    root: &Path,
    project: &String,
    writes: &[(&Listing, Write)],
) -> Vec<FileChange> {
    let (mut file, mut changes) = (PathBuf::from(file), Vec::new());
    for (step, (session, write)) in writes.iter().enumerate() {
        // Another checkout of the project has the file at the same path from its own root.
        let is_elsewhere =
            !file.starts_with(&write.root) && session.meta.projects.contains(project);
        let base = if is_elsewhere { root } else { Path::new(&write.root) };
        let name = file.strip_prefix(base).unwrap_or(&file).to_string_lossy();
        let Some((_, old, new)) = write.files.iter().find(|(path, ..)| *path == name) else {
            continue;
        };
        let mut deleted = write.files.iter().filter(|(_, _, new)| new.is_none());
        if let Some((source, ..)) = deleted.find(|(_, blob, _)| old.is_none() && blob == new) {
            file = base.join(source);
            continue;
        }
        let version = |blob: &Option<String>| match blob.clone() {
            Some(blob) => Version::Kept { mode: 0, blob, permissions: None },
            None => Version::Absent,
        };
        changes.push(FileChange {
            path: Default::default(),
            old: version(old),
            new: version(new),
            evidence: if write.is_exact { Evidence::Exact } else { Evidence::DuringCommand },
            started: write.started,
            ended: write.ended,
            step,
        });
    }
    changes
}

/// A change, less what another session's file tool did while it was being made.
fn without_others(
    change: &FileChange,
    all: &[FileChange],
    is_of_another: impl Fn(usize) -> bool,
) -> Option<FileChange> {
    let is_rival = |other: &&FileChange| {
        other.started <= change.ended && change.started <= other.ended && is_of_another(other.step)
    };
    let rivals: Vec<_> = all.iter().rev().filter(is_rival).cloned().collect();
    own_changes(vec![change.clone()], &rivals).pop()
}

/// What a session's calls changed, from its cache or else from its log. The inner error is about this session alone.
fn writes_of(session: &Listing, stores: &mut Stores) -> io::Result<Result<Vec<Write>, UserError>> {
    let folder = stores.workspace.store().folder(&session.id);
    let is_fresh = |cache: &Cache| cache.version == CACHE_VERSION && cache.seq == session.meta.seq;
    if let Some(cache) = folder.read_cache(CACHE).filter(is_fresh) {
        return Ok(Ok(cache.writes));
    }
    let state = match folder.load() {
        Ok(loaded) => loaded.state,
        Err(error) => return Ok(Err(error)),
    };
    let mut writes = Vec::new();
    for span in state.undo.spans() {
        // An undo writes no line of its own.
        let (Some(turn), Some(prompt)) = (span.turn, &span.prompt) else { continue };
        // A line that changed while tests ran may well be the user's.
        for step in span.steps().filter(|step| !step.only_checks) {
            let (before, Some(after)) = (&step.before, &step.after) else { continue };
            let Some(objects) = stores.objects(&before.root)? else { continue };
            let found = match compare_trees(objects, &[(&before.tree, &after.tree)]) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                found => with_omitted_folders(found?.pop().unwrap_or_default()),
            };
            let covered = found.iter().filter(|(_, (old, new))| {
                old.omission().or(new.omission()).is_none() && old.blob() != new.blob()
            });
            let files = covered.map(|(path, (old, new))| {
                (path.to_string(), old.blob().cloned(), new.blob().cloned())
            });
            writes.push(Write {
                root: before.root.clone(),
                turn,
                prompt: prompt.clone(),
                event: if let ChangeAuthor::Call(call) = step.author { call } else { span.seq },
                started: step.started,
                ended: step.ended,
                is_exact: step.scope == Scope::Named,
                files: files.collect(),
            });
        }
    }
    writes.retain(|write| !write.files.is_empty());
    let cache = Cache { version: CACHE_VERSION, seq: state.seq, writes };
    folder.write_cache(CACHE, &cache);
    Ok(Ok(cache.writes))
}

/// The stores of snapshots that are being read, by their workspaces.
struct Stores<'a> {
    workspace: &'a Workspace,
    open: HashMap<String, (Objects, SnapshotRepo)>,
}

impl Stores<'_> {
    /// Each takes a process, and a project may have had any number of worktrees.
    const MAX_OPEN: usize = 16;

    /// `None` if the workspace's store is gone.
    fn objects(&mut self, root: &str) -> io::Result<Option<&mut Objects>> {
        if !self.open.contains_key(root)
            && SnapshotRepo::folder_for(self.workspace, root.as_ref()).exists()
        {
            if self.open.len() >= Self::MAX_OPEN {
                self.open.clear();
            }
            let repo = SnapshotRepo::open(self.workspace, root.as_ref())?;
            self.open.insert(root.to_owned(), (repo.objects()?, repo));
        }
        Ok(self.open.get_mut(root).map(|(objects, _)| objects))
    }
}
