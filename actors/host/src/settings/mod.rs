//! Layered settings. Each is a [`Setting`] in the `settings.rs` of the code that reads it, listed in that file's
//! [`Area`], which has one line in the program's [`Registry`].
//!
//! Files, variables and flags each become a [`Layer`] of dotted keys, and the layers fold into [`Settings`].
//!
//! Invariant: a value in [`Settings`] has passed its setting's type, and an untrusted project has changed only what the
//! setting lets it.

mod edit;
pub mod file;
mod layer;
mod registry;
mod resolve;
mod setting;
mod sources;
#[cfg(test)]
mod tests;
pub mod yaml;

pub use edit::save;
pub use layer::{Layer, Source};
pub(crate) use registry::other_readings;
pub use registry::{Area, Key, Registry, nearest};
pub use resolve::Settings;
pub use resolve::merge;
pub(crate) use setting::in_plain_words;
pub use setting::{Definition, Facts, Setting, Untrusted};
pub(crate) use sources::read_layers;
pub use sources::user_file;
