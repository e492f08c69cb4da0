//! Which models there are, where they are served and with which key.
//!
//! A [`Provider`] is a row of the built-in table, an entry of `models.yml`, or both. Its models come from that entry,
//! from the catalogue and from what its server has listed. The way in is [`Providers`].
//!
//! Invariant: all of this is the user's own. No project's file can name a server or a key, and a key goes only to the
//! provider that it was set for.

mod auth;
mod builtin;
pub mod catalogue;
mod choice;
mod discovery;
mod endpoint;
mod families;
mod fetch;
mod keys;
mod models_file;
pub mod names;
mod platforms;
mod provider;
pub mod refresh;
pub mod settings;
mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use auth::{SignIn, SignInKind};
pub use endpoint::Endpoint;
use models_file::ModelsFile;
use omp_engine::UserError;
use parking_lot::Mutex;
pub use provider::Provider;

use crate::{Config, Http, Workspace};

/// The providers that the user can reach, with their models and keys.
#[derive(Clone)]
pub struct Providers {
    workspace: Arc<Workspace>,
    pub config: Config,
    pub http: Http,
    cache: Arc<Mutex<Cache>>,
}

/// What has been learnt about providers so far.
#[derive(Default)]
struct Cache {
    /// Read at first need, with the revision at which that was.
    file: Option<(u64, Arc<ModelsFile>)>,
    /// The models that servers have listed, by provider.
    discovered: BTreeMap<String, Vec<discovery::ServedModel>>,
    /// What each `!command` printed.
    printed: BTreeMap<String, keys::CommandOutput>,
    /// The credentials that clouds have issued.
    leases: BTreeMap<String, auth::Lease>,
    /// Every secret that was printed or issued in this run, also those that have been replaced.
    held: BTreeSet<String>,
    /// The files of saved credentials, as they were when last looked at.
    stamps: Option<keys::Stamps>,
    /// How often a key has been saved, printed or issued.
    key_changes: u64,
}

impl Providers {
    pub fn new(config: Config, http: Http) -> Self {
        Self { workspace: config.workspace.clone(), config, http, cache: Arc::default() }
    }

    /// A number that rises whenever the settings or the keys may have changed.
    pub(crate) fn revision(&self) -> u64 {
        self.config.revision() + self.cache.lock().key_changes
    }

    fn models_file(&self) -> Result<Arc<ModelsFile>, UserError> {
        let revision = self.revision();
        let mut cache = self.cache.lock();
        cache.stamps.get_or_insert_with(|| keys::stamps(&self.workspace.home));
        match &cache.file {
            Some((read_at, file)) if *read_at == revision => Ok(file.clone()),
            _ => {
                let file = Arc::new(ModelsFile::read(&self.workspace.home)?);
                cache.file = Some((revision, file.clone()));
                Ok(file)
            }
        }
    }
}
