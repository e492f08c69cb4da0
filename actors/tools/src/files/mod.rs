//! The tools that read and change files.

mod apply_patch;
pub(crate) mod change;
mod edit;
pub(crate) mod read;
mod write;

pub use apply_patch::ApplyPatch;
pub use change::{Changer, EditorFiles, FileRequest, Intent};
pub use edit::Edit;
pub use read::Read;
pub use write::Write;
