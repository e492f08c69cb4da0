//! The session log on disk: one folder a session, holding write-once sled chunks.
//!
//! A [`Store`] finds and lists [`SessionFolder`]s. Anyone may read a folder's [`Records`], live or closed. Whoever
//! holds its [`Lock`] appends through a [`Writer`]. `docs/log-format.md` describes the bytes.
//!
//! Invariant: `log/` and `blobs/` are the truth, and no reader ever changes them. The other files that this crate
//! writes are caches. Tools keep files in the folder too, such as `artifacts/`, which cannot be made again.

mod accounts;
mod allocator;
mod blob;
mod catalog;
mod chunk;
mod damage;
mod draft;
pub mod files;
mod folder;
mod frame;
mod live;
mod load;
mod lock;
mod meta;
mod reader;
mod recency;
mod scratch;
mod snapshot;
pub mod sync;
mod writer;

pub use allocator::return_large_buffers;
pub use catalog::{Listing, Store};
pub use chunk::silence_caught_panics;
pub use damage::{Cause, Damage};
pub use draft::Draft;
pub use files::Stamp;
pub use folder::{ARTIFACTS, SessionFolder};
pub use live::{Changes, Ending, LiveCall, LiveFile, LiveSession};
pub use load::Loaded;
pub use lock::{Lock, LockedFile};
pub use meta::Meta;
pub use reader::Records;
pub use scratch::Scratch;
pub use writer::Writer;
