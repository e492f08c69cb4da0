//! Snapshots of the workspace, and putting files back from them. All of it blocks, so call it off the actors' thread.
//!
//! [`plan`] says what differs since an event. [`Plan::apply`] changes the files, and gives the command that tells the
//! session so. `docs/undo.md` describes the store.
//!
//! Invariants: the user's repository is only ever read. A file is overwritten or deleted only while a snapshot holds
//! its very bytes.

mod borrow;
mod object_files;
mod pack;
mod plan;
mod prune;
mod restore;
pub mod settings;
mod snapshot;
mod vault;
mod walk;

use std::sync::Arc;

use omp_engine::{Report, Seq};

pub(crate) use pack::Packer;
pub use plan::{Plan, Row, plan};
pub use prune::LastUse;
pub use restore::Restored;
pub use vault::Vault;
pub(crate) use vault::exchange;

use crate::Environment;

/// The session's job for a `snapshot_started` event.
pub(crate) async fn take_snapshot(environment: Arc<Environment>, request: Seq) -> Report {
    let take = move || Vault::open(&environment, &environment.workspace)?.snapshot();
    let result = tokio::task::spawn_blocking(take).await.unwrap_or_else(|panic| Err(panic.into()));
    Report::Snapshotted { request, result: result.map_err(|error| error.to_string()) }
}
