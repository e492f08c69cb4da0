//! An undo: its preview, and carrying it out.
//!
//! Invariant: no file changes before the log has, on disk, the snapshot that reverses the change.

use omp_engine::request::{PreviewUndo, Undo};
use omp_engine::undo::{self, Preview, Restored, Snapshot};
use omp_engine::{Command, State, UserError};
use omp_host::blocking;
use omp_tools::snapshots;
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

    /// Puts files back. One thread does it all, so the log hears of its end even if the client has left.
    pub async fn undo(&self, wanted: Undo) -> Result<Restored, UserError> {
        let lock = self.command_lock.clone().lock_owned().await;
        let state = self.state().await?;
        let session = self.clone();
        undo::require_no_turn(&state)?;
        blocking(move || {
            let _lock = lock;
            session.restore(state, &wanted)
        })
        .await
    }

    /// Records the undo, changes the files and records the result. It blocks.
    fn restore(&self, state: State, Undo { basis, force }: &Undo) -> Result<Restored, UserError> {
        let host = &self.services.host;
        let runtime = runtime::Handle::current();
        let plan = snapshots::plan(&host.workspace, &state, basis.at)?;
        let (plan, changed) = plan.confirm(basis, *force)?;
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
