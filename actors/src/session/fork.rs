//! A new session that begins as a copy of another, and owes it nothing afterwards.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use omp_engine::mask::Fingerprint;
use omp_engine::{Event, Record, Seq, State, UserError, rules};
use omp_host::project::{Project, workspace_of};
use omp_host::secrets::FINGERPRINTS;
use omp_host::{Workspace, blocking, now};
use omp_store::{Cause, Damage, Draft, SessionFolder};
use omp_tools::snapshots::Moment;
use omp_tools::tool::artifact;
use omp_tools::worktree::{Purpose, Worktree};

use super::Services;

/// A session that [`fork`] has made.
pub struct Fork {
    pub folder: SessionFolder,
    /// The last event that it has from its parent.
    pub at: Seq,
    /// Why that is not the parent's last.
    pub damage: Option<Damage>,
}

/// A session's files at one event, for the forks that get a worktree.
pub struct ForkSource {
    /// Where the session's files are now.
    workspace: Arc<Workspace>,
    /// The root that they had at the event.
    root: String,
    moment: Option<Arc<Moment>>,
}

impl ForkSource {
    /// The files at the event `at` or, without one, as they are now. It blocks.
    ///
    /// If the session's folder is gone, or only an imported file names it, the checkout `here` stands in for it,
    /// provided that it is of the same project.
    pub fn of(
        here: &Workspace,
        parent: &SessionFolder,
        at: Option<Seq>,
    ) -> Result<Self, UserError> {
        let now = parent.load()?.state;
        if let Some(at) = at.filter(|at| *at > now.seq) {
            return Err(omp_replay::no_such_event(parent, at, now.seq));
        }
        let mut then = State::default();
        for record in omp_replay::Playback::new(parent, Some(at.unwrap_or(now.seq))) {
            then.apply(&record?);
        }
        let cwd = Path::new(&then.cwd);
        let is_foreign =
            parent.is_temporary() || then.has_foreign_folder || then.seq < now.imported_before;
        let is_here =
            || cwd.canonicalize().is_ok_and(|real| real == cwd) && workspace_of(cwd) == here.root;
        let (workspace, root) = if cwd.is_dir() && (!is_foreign || is_here()) {
            let root = workspace_of(cwd);
            (here.in_checkout(root.into(), cwd.into()), root.to_string_lossy().into_owned())
        } else if then.projects.contains(&Project::of(&here.root).id()) {
            (here.clone(), then.cwd.clone())
        } else {
            let fault = if cwd.is_dir() { "came with an import" } else { "is gone" };
            return Err(UserError::new(format!("the session's folder {} {fault}", then.cwd))
                .hint("run this in a checkout of the same project"));
        };
        let moment = at.map(|_| Moment::of(&workspace, &then, &now)).transpose()?;
        Ok(Self { workspace: workspace.into(), root, moment: moment.map(Arc::new) })
    }

    /// What is uncertain about the files, for the user to read.
    pub fn notes(&self) -> &[String] {
        self.moment.as_ref().map_or(&[], |moment| &moment.notes)
    }

    /// As [`fork`], into a new worktree of this name that has these files.
    pub async fn fork(
        &self,
        services: &Arc<Services>,
        parent: &SessionFolder,
        at: Option<Seq>,
        name: &str,
    ) -> Result<(Fork, Worktree), UserError> {
        let moment = self.moment.as_ref();
        let worktree = Worktree::create(&self.workspace, name, Purpose::Session, moment).await?;
        let entered = Event::WorktreeEntered {
            from: self.root.clone(),
            to: worktree.root.to_string_lossy().into_owned(),
            cwd: worktree.folder_like(&self.workspace).to_string_lossy().into_owned(),
        };
        let (services, parent) = (services.clone(), parent.clone());
        let forked = blocking(move || fork_and_add(&services, &parent, at, Some(entered))).await;
        if forked.is_err()
            && let Err(error) = worktree.remove().await
        {
            tracing::warn!(%error, "a worktree was not removed");
        }
        Ok((forked?, worktree))
    }
}

/// Forks after the event `at` or, without one, after the last that can be read. It blocks, and only reads `parent`.
pub fn fork(
    services: &Services,
    parent: &SessionFolder,
    at: Option<Seq>,
) -> Result<Fork, UserError> {
    fork_and_add(services, parent, at, None)
}

/// As [`fork`], with an event to add once the fork has closed what its parent had under way.
fn fork_and_add(
    services: &Services,
    parent: &SessionFolder,
    at: Option<Seq>,
    last: Option<Event>,
) -> Result<Fork, UserError> {
    let store = services.host.workspace.store();
    let mut draft = store.draft(&uuid::Uuid::now_v7().to_string())?;
    let (at, damage) = copy_log(services, parent, &mut draft, at)?;
    if let Some(event) = last {
        draft.push(Record { seq: draft.state().seq + 1, at: now(), event })?;
    }
    let draft = draft.finish()?;
    inherit_files(parent, &draft, at).map_err(|error| draft.cannot_write(&error))?;
    Ok(Fork { folder: store.publish(&draft)?, at, damage })
}

fn copy_log(
    services: &Services,
    parent: &SessionFolder,
    fork: &mut Draft,
    at: Option<Seq>,
) -> Result<(Seq, Option<Damage>), UserError> {
    let mut damage = None;
    for record in omp_replay::Playback::new(parent, at) {
        let Ok(record) = record.map_err(|found| damage = Some(found)) else { break };
        fork.push(record)?;
    }
    let mut state = fork.state().clone();
    let last = state.seq;
    match (damage.clone(), at) {
        (Some(damage @ Damage { cause: Cause::NewerFormat { .. }, .. }), _)
        | (Some(damage @ Damage { seq: ..2, .. }), _)
        | (Some(damage), Some(_)) => return Err(damage.into()),
        _ if last < at.unwrap_or(1) => {
            return Err(omp_replay::no_such_event(parent, at.unwrap_or(1), last));
        }
        _ => {}
    }
    // A fork that ends among imported events lacks the one that voids their folders, approvals and check.
    let is_foreign =
        parent.is_temporary() || (at.is_some() && last < parent.load()?.state.imported_before);
    let imported =
        is_foreign.then(|| Event::SessionImported { id: state.id.clone(), progress: None });
    let events = imported.into_iter().chain(rules::fork(&state, fork.folder().id())).collect();
    let closing = rules::advance(&mut state, events, now(), services).records;
    closing.into_iter().try_for_each(|record| fork.push(record))?;
    Ok((last, damage))
}

/// Gives the fork the fingerprints of the parent's secrets, and links to its artifacts. A link costs no room, and
/// outlives the parent's own name for the file.
fn inherit_files(parent: &SessionFolder, fork: &SessionFolder, at: Seq) -> io::Result<()> {
    if let Some(fingerprints) = parent.read_cache::<Vec<Fingerprint>>(FINGERPRINTS) {
        fork.write_cache(FINGERPRINTS, &fingerprints);
    }
    let Ok(files) = fs::read_dir(parent.artifacts()) else { return Ok(()) };
    omp_store::files::create_private_folder(&fork.artifacts())?;
    for file in files {
        let file = file?;
        let call = file.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some(call) = call.filter(|call| *call <= at) {
            let to = artifact::path(fork.path(), call);
            fs::hard_link(file.path(), &to).or_else(|_| fs::copy(file.path(), &to).map(drop))?;
        }
    }
    Ok(())
}
