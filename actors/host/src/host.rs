//! The host's values, made together.

use std::sync::Arc;

use crate::{Config, Http, Providers, Secrets, Workspace};

/// The values of one run, for the constructor of a part that needs several of them.
#[derive(Clone)]
pub struct Host {
    pub workspace: Arc<Workspace>,
    pub config: Config,
    pub http: Http,
    pub providers: Providers,
    pub secrets: Secrets,
}

impl Host {
    /// Makes the values from the settings. It reads no file: each value does that when it is first used.
    pub fn new(config: Config) -> Self {
        let http = Http::new(config.clone());
        let providers = Providers::new(config.clone(), http.clone());
        let secrets = Secrets::new(providers.clone());
        Self { workspace: config.workspace.clone(), config, http, providers, secrets }
    }

    /// The same values for a new session, which has safeguards of its own.
    pub fn for_session(&self, logged_folders: &[String]) -> Self {
        let config = self.config.for_session(logged_folders);
        Self { workspace: config.workspace.clone(), config, ..self.clone() }
    }

    /// The same settings, providers and secrets, for work in another checkout of the project.
    pub fn in_checkout(&self, workspace: Workspace) -> Self {
        let config = self.config.in_checkout(workspace);
        Self { workspace: config.workspace.clone(), config, ..self.clone() }
    }
}
