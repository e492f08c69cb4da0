//! Snapshots of the files that calls change, and putting files back from them.
//!
//! A [`Recording`] stands around each call that may change files. [`plan`] says what an undo would do. [`Plan::apply`]
//! changes the files, and gives the session what to record. Those two block, so call them off the actors'
//! thread. `docs/undo.md` describes the store.
//!
//! Invariant: a file is overwritten or deleted only while a snapshot holds its very bytes.

mod borrow;
mod changes;
pub(crate) mod coverage;
mod differences;
mod git_state;
mod history;
mod moment;
mod named;
mod object_files;
mod pack;
mod pack_file;
mod plan;
mod preview;
mod prune;
mod recorder;
mod repo;
mod restore;
mod review;
mod root;
mod scanner;
mod snapshot;
mod tree;
mod tree_diff;
mod walk;
mod watch;

pub use git_state::{GitPlan, GitRow};
pub use moment::Moment;
use pack::Packer;
pub use plan::{Plan, Row, plan};
pub use prune::LastUse;
pub use recorder::{AtRisk, Recorder, Recording};
pub use repo::SnapshotRepo;
pub use review::{Base, Blame, FilePatch, Origin, Patch, blame, patch, plan_revert};
