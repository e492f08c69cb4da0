//! Which models there are, where they are served and with which key.
//!
//! A [`Provider`] is a row of the built-in table, an entry of `models.yml`, or both. Its models come from that entry,
//! from the catalogue and from what its server has listed. The way in is the methods that [`choice`] and [`keys`] give
//! the [`Environment`](crate::Environment).
//!
//! Invariant: all of this is the user's own. No project's file can name a server or a key, and a key goes only to the
//! provider that it was set for.

mod builtin;
pub mod catalogue;
mod choice;
mod config;
mod discovery;
mod families;
mod fetch;
mod keys;
pub mod names;
mod provider;
pub mod settings;
mod spec;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use provider::Provider;

/// What an environment has learnt about models so far.
#[derive(Default)]
pub(crate) struct Known {
    /// Read at first need.
    config: Option<Arc<config::Config>>,
    /// By provider.
    discovered: BTreeMap<String, Vec<discovery::Served>>,
    /// By `!command`.
    printed: BTreeMap<String, keys::Printed>,
}

impl Known {
    pub(crate) fn forget_files(&mut self) {
        self.config = None;
    }
}
