//! A session's changes to files: showing them, and putting them back.
//!
//! Invariant: no file changes before the log has, on disk, the snapshot that reverses the change.

use omp_engine::diff::Diff;
use omp_engine::request::{GetDiff, PreviewUndo, Revert, Undo};
use omp_engine::undo::{self, Preview, Restored, Snapshot};
use omp_engine::{Command, State, UserError};
use omp_host::{Workspace, blocking};
use omp_tools::snapshots::{self, Base, Plan};
use tokio::runtime;

use super::actor::{AbandonRestore, BeginRestore, Decide};
use super::gone;
use super::handle::Handle;

impl Handle {
    pub async fn preview_undo(&self, wanted: PreviewUndo) -> Result<Preview, UserError> {
        let PreviewUndo { at, force } = wanted;
        let state = self.state().await?;
        let workspace = self.services.host.workspace.clone();
        undo::require_no_turn(&state)?;
        blocking(move || Ok(snapshots::plan(&workspace, &state, at)?.preview(force))).await
    }

    pub async fn diff(&self, GetDiff { turn }: GetDiff) -> Result<Diff, UserError> {
        let (state, host) = (self.state().await?, self.services.host.clone());
        blocking(move || {
            let patch = snapshots::patch(&host.workspace, &state, turn, Base::Present)?;
            Ok(patch.to_diff(&host.secrets.masker()))
        })
        .await
    }

    pub async fn undo(&self, Undo { basis, force }: Undo) -> Result<Restored, UserError> {
        self.put_back(move |workspace, state| {
            snapshots::plan(workspace, state, basis.at)?.confirm(&basis, force)
        })
        .await
    }

    pub async fn revert(&self, revert: Revert) -> Result<Restored, UserError> {
        self.put_back(move |workspace, state| {
            Ok((snapshots::plan_revert(workspace, state, &revert)?, Vec::new()))
        })
        .await
    }

    /// Puts files back by a plan, which comes with the files that it has had to leave out. One thread does it all, so
    /// the log hears of its end even if the client has left.
    async fn put_back(
        &self,
        plan: impl FnOnce(&Workspace, &State) -> Result<(Plan, Vec<String>), UserError> + Send + 'static,
    ) -> Result<Restored, UserError> {
        let lock = self.command_lock.clone().lock_owned().await;
        let state = self.state().await?;
        let session = self.clone();
        undo::require_no_turn(&state)?;
        blocking(move || {
            let _lock = lock;
            let (plan, changed) = plan(&session.services.host.workspace, &state)?;
            session.restore(state, &plan, changed)
        })
        .await
    }

    /// Records the undo, changes the files and records the result. It blocks.
    fn restore(
        &self,
        state: State,
        plan: &Plan,
        changed: Vec<String>,
    ) -> Result<Restored, UserError> {
        let host = &self.services.host;
        let runtime = runtime::Handle::current();
        let mut started = None;
        let applied = plan.apply(host, |before: &Snapshot| {
            let begin = BeginRestore { planned: state.undo, before: before.clone() };
            runtime.block_on(self.address.send(begin)).map_err(gone)??;
            started = Some(before.clone());
            Ok(())
        });
        if let Ok((_, Some(restoration))) = &applied {
            let note = Command::NoteRestored { restoration: restoration.clone() };
            runtime.block_on(self.address.send(Decide(note))).map_err(gone)??;
        } else if let Some(before) = started {
            runtime.block_on(self.address.send(AbandonRestore(before))).map_err(gone)?;
        }
        let (Restored { extent, failures }, _) = applied?;
        Ok(Restored { extent, failures: [changed, failures].concat() })
    }
}
