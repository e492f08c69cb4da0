//! Git's own state in snapshots and in undo: `HEAD`, branches, tags, stashes, the index and an unfinished operation.
//!
//! A snapshot of the workspace holds the state as one file, which is read anew only when [`stamp()`] has changed. A
//! [`GitPlan`] compares those files around omp's calls, and puts back what the calls changed.

mod compare;
mod dropped;
mod obstacles;
mod preview;
mod read;
mod record;
mod restore;
mod state;

use std::io;
use std::sync::Arc;

use compare::{Change, RefAction, Stretch};
use omp_engine::undo::{ChangeAuthor, Step};
pub use preview::GitRow;
pub(super) use record::{FILE, pack_prefix, record, stamp};
use record::{Recorded, States};
use state::GitState;

use super::SnapshotRepo;

/// What an undo would do to the workspace's repository.
#[derive(Clone, Debug, Default)]
pub struct GitPlan {
    changes: Vec<Change>,
    /// The state after omp's last call.
    last: Arc<GitState>,
    now: Arc<GitState>,
    /// Some call's changes to the repository are unknown, since git could not read it or it is gone.
    has_gap: bool,
    /// What others may have changed goes back too.
    pub(super) force: bool,
    /// Some files are not put back, so a stash that a call made may hold the only copy of their earlier state.
    pub(super) files_stay: bool,
}

impl GitPlan {
    /// For these steps of a session, oldest first. `others` gives the steps that other sessions took meanwhile.
    pub(super) fn new(
        repo: &SnapshotRepo,
        steps: &[Step],
        others: impl FnOnce() -> Vec<Step>,
    ) -> io::Result<Self> {
        let mut states = States::new(repo)?;
        let now = repo.repository().and_then(|it| Some((Arc::new(read::read(&it).ok()?), it)));
        let present = now.as_ref().map_or(Recorded::Nothing, |it| Recorded::State(it.0.clone()));
        let (own, has_gap) = stretches(&mut states, steps, &present)?;
        let Some(last) = own.last().map(|stretch| stretch.after.clone()) else {
            return Ok(Self { has_gap, ..Self::default() });
        };
        let Some((now, repository)) = now else {
            return Ok(Self { has_gap: true, ..Self::default() });
        };
        let (others, _) = stretches(&mut states, &others(), &present)?;
        let mut changes = compare::compare(&own, &others, &now);
        obstacles::mark(repo, &repository, &now, &mut changes)?;
        Ok(Self { changes, last, now, has_gap, ..Self::default() })
    }

    /// What goes back comes first.
    pub fn rows(&self) -> Vec<GitRow> {
        preview::rows(&self.reconciled(), &self.now, self.has_gap)
    }

    /// Puts back what the rows say. It changes nothing if any of that has changed since the preview.
    pub(super) fn apply(&self, repo: &SnapshotRepo) -> io::Result<()> {
        let changes = self.reconciled();
        let undone: Vec<_> =
            changes.iter().filter(|change| change.fate == RefAction::Undo).collect();
        if undone.is_empty() {
            return Ok(());
        }
        let repository =
            repo.repository().ok_or_else(|| io::Error::other("the repository is gone"))?;
        restore::restore(repo, &repository, &self.now, &undone)
    }

    fn reconciled(&self) -> Vec<Change> {
        let states = (&*self.last, &*self.now);
        compare::reconcile(self.changes.clone(), states, self.force, self.files_stay)
    }
}

/// The commit that was checked out when the snapshot `tree` was taken, if it tells.
pub(super) fn head_commit(repo: &SnapshotRepo, tree: &str) -> io::Result<Option<String>> {
    let Recorded::State(state) = States::new(repo)?.of(tree)? else { return Ok(None) };
    Ok(state.head_commit().map(ToString::to_string))
}

/// The steps in which git's state changed, and whether there are some of which that is unknown.
fn stretches(
    states: &mut States,
    steps: &[Step],
    present: &Recorded,
) -> io::Result<(Vec<Stretch>, bool)> {
    let (mut stretches, mut has_gap) = (Vec::new(), false);
    // It stands in for the second snapshot of a step that was cut off.
    let mut next = present.clone();
    // Nothing tells a background job's changes from the user's.
    for step in steps.iter().rev().filter(|step| !matches!(step.author, ChangeAuthor::Job(_))) {
        let before = states.of(&step.before.tree)?;
        let after = step.after.as_ref().map_or(Ok(next.clone()), |after| states.of(&after.tree))?;
        match (&before, after) {
            (Recorded::Nothing, _) => continue,
            (Recorded::State(before), Recorded::State(after)) if *before == after => {}
            (Recorded::State(before), Recorded::State(after)) => {
                let is_unsure = step.after.is_none();
                stretches.push(Stretch { before: before.clone(), after, is_unsure });
            }
            _ => has_gap = true,
        }
        next = before;
    }
    stretches.reverse();
    Ok((stretches, has_gap))
}
