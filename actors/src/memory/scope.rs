//! The project whose memory is in question: its sessions, its bank and its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::UserError;
use omp_engine::memory::Bank;
use omp_engine::memory::text::to_the_minute;
use omp_host::Host;
use omp_host::project::Project;
use omp_host::settings::{Setting, Source, file};
use omp_replay::memory::Origin;
use omp_store::{Listing, SessionFolder};
use serde::de::DeserializeOwned;

use super::Memories;
use super::settings::{BANK_ID, BANK_PREFIX, PROJECT, SCOPING};

/// One project's memory, with the means to reach it.
#[derive(Clone)]
pub struct Scope {
    pub host: Host,
    pub memories: Arc<Memories>,
    pub project: Arc<str>,
}

impl Scope {
    pub fn of(memories: &Arc<Memories>) -> Self {
        let host = memories.host.clone();
        let project = Project::of(&host.workspace.root).id().into();
        Self { host, memories: memories.clone(), project }
    }

    /// A setting's present value.
    pub fn setting<T: DeserializeOwned>(&self, setting: &Setting<T>) -> T {
        self.host.config.get(setting)
    }

    /// The folder of one of the user's sessions.
    pub(super) fn session(&self, id: &str) -> SessionFolder {
        self.host.workspace.store().folder(id)
    }

    pub(super) fn mask(&self, text: &str) -> String {
        self.host.secrets.masker().mask(text).into_owned()
    }

    fn project_at(&self, recorded: &str, cwd: &str) -> String {
        if *recorded == *self.project {
            recorded.to_owned()
        } else {
            Project::now(recorded, Path::new(cwd))
        }
    }

    /// Whether turns of this origin belong to the project.
    pub fn holds(&self, origin: &Origin) -> bool {
        self.project_at(&origin.project, &origin.cwd) == *self.project
    }

    /// Whether a session is saved. It is false for one whose log goes when it closes.
    pub(super) fn keeps(&self, session: &SessionFolder) -> bool {
        self.session(session.id()) == *session
    }

    /// The project's sessions, newest first, without subagents, whose parents have their reports. No log is opened.
    pub fn sessions(&self) -> Result<Vec<Listing>, UserError> {
        let mut listings = self.host.workspace.store().try_list()?;
        listings.retain(|Listing { meta, .. }| {
            let is_ours = |project: &String| self.project_at(project, &meta.cwd) == *self.project;
            meta.parent.is_none() && meta.projects.iter().any(is_ours)
        });
        Ok(listings)
    }

    pub fn bank(&self) -> Bank {
        self.bank_of(&self.project)
    }

    /// The bank of any project's turns, by the present settings.
    pub fn bank_for(&self, origin: &Origin) -> Bank {
        self.bank_of(&self.project_at(&origin.project, &origin.cwd))
    }

    fn bank_of(&self, project: &str) -> Bank {
        let settings = self.host.config.settings();
        let [prefix, id, name] =
            [BANK_PREFIX, BANK_ID, PROJECT].map(|it| settings.get(&it).trim().to_owned());
        let id = if id.is_empty() { (BANK_ID.default)() } else { id };
        let base = if prefix.is_empty() { id } else { format!("{prefix}-{id}") };
        // A name from one project's file is no name for another project.
        let is_foreign = *project != *self.project
            && matches!(settings.source(PROJECT.key), Some(Source::Project(_)));
        let name = if name.is_empty() || is_foreign { project } else { &name };
        Bank::new(&base, settings.get(&SCOPING), name)
    }

    /// What the `local` backend has made.
    pub fn folder(&self) -> PathBuf {
        self.host.workspace.memory_folder(&self.project)
    }

    /// A file about the project's memory that is no part of it.
    pub(super) fn record(&self, name: &str) -> PathBuf {
        self.host.workspace.home.join("memory").join(&*self.project).join(name)
    }

    pub(super) fn note_error(&self, error: &UserError) {
        let text = format!("{}: {}", to_the_minute(omp_host::now()), error.message);
        let _ = file::replace(&self.record("error"), &self.mask(&text));
    }

    pub(super) fn last_error(&self) -> Option<String> {
        file::read(&self.record("error")).ok()?
    }

    pub(super) fn forget_error(&self) {
        let _ = std::fs::remove_file(self.record("error"));
    }
}
