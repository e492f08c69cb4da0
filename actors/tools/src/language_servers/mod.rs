//! Language servers, each started at its first use and kept until its session has closed.
//!
//! Invariant: only a call of the `lsp` tool starts one, since a server may run the project's code. Errors here are
//! sentences for the model.

mod catalogue;
mod connection;
mod diagnostics;
pub(crate) mod protocol;
mod server;
pub mod settings;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bstr::ByteSlice;
pub use catalogue::Definition;
use futures_util::future::join_all;
use omp_host::{Config, Secrets};
use parking_lot::Mutex;
use protocol::new_errors;
pub use server::{Server, path_of, read, uri_of};

use crate::document::text_of;

/// How long a change's result waits for its errors.
const NEW_ERRORS_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_NEW_ERRORS: usize = 20;

/// The language servers of one checkout.
pub struct LanguageServers {
    config: Config,
    secrets: Secrets,
    any_here: OnceLock<bool>,
    /// Those that a permitted call has used.
    used: Mutex<Vec<Arc<ServerHandle>>>,
}

/// A language server, which may or may not be running.
pub struct ServerHandle {
    pub name: String,
    definition: Definition,
    /// Held for a whole question, so that the server's view of the files stays as the asker left it.
    server: tokio::sync::Mutex<Option<Server>>,
}

/// The servers whose marker the project has and that are installed, each with its program.
pub fn installed(config: &Config) -> Vec<(String, std::path::PathBuf)> {
    let here = catalogue::definitions(config)
        .into_iter()
        .filter(|(_, it)| it.root(&config.workspace).is_some());
    here.filter_map(|(name, it)| Some((name, it.program(config)?))).collect()
}

impl LanguageServers {
    pub fn new(config: Config, secrets: Secrets) -> Self {
        Self { config, secrets, any_here: OnceLock::new(), used: Mutex::default() }
    }

    /// Whether the project has a server's marker and that server is installed. It is settled once, so that the list of
    /// tools holds still.
    pub fn is_any_here(&self) -> bool {
        *self.any_here.get_or_init(|| {
            let is_here = |it: &Definition| {
                it.root(&self.config.workspace).is_some() && it.program(&self.config).is_some()
            };
            catalogue::definitions(&self.config).iter().any(|(_, definition)| is_here(definition))
        })
    }

    /// The server for a file. Nothing is started.
    pub fn for_file(&self, path: &Path) -> Result<Arc<ServerHandle>, String> {
        if let Some(handle) =
            self.used.lock().iter().find(|it| it.definition.language_of(path).is_some())
        {
            return Ok(handle.clone());
        }
        let mut fitting = catalogue::definitions(&self.config);
        fitting.retain(|(_, definition)| definition.language_of(path).is_some());
        let Some(index) = fitting.iter().position(|(_, it)| it.program(&self.config).is_some())
        else {
            return Err(match fitting.first().and_then(|(_, it)| it.command.first()) {
                Some(program) => format!(
                    "This file needs the language server `{program}`, which is not installed."
                ),
                None => {
                    "`path` must be a source file, and no language server is known for this one."
                        .into()
                }
            });
        };
        let (name, definition) = fitting.swap_remove(index);
        Ok(Arc::new(ServerHandle { name, definition, server: Default::default() }))
    }

    pub fn has_been_used(&self, handle: &ServerHandle) -> bool {
        self.used.lock().iter().any(|used| used.name == handle.name)
    }

    /// The program and its arguments.
    pub fn command_line(&self, handle: &ServerHandle) -> String {
        let program = handle.definition.program(&self.config).unwrap_or_default();
        format!("{} {}", program.display(), handle.definition.command[1..].join(" "))
            .trim_end()
            .into()
    }

    /// Runs `ask` on the server, which is started if it is not running. One that dies, or whose question is dropped
    /// halfway, is started anew for the next.
    pub async fn with<T>(
        &self,
        handle: &Arc<ServerHandle>,
        ask: impl AsyncFnOnce(&mut Server) -> Result<T, String>,
    ) -> Result<T, String> {
        if !self.has_been_used(handle) {
            self.used.lock().push(handle.clone());
        }
        let mut place = handle.server.lock().await;
        let mut server = match place.take().filter(Server::is_running) {
            Some(server) => server,
            None => {
                Server::start(&handle.name, &handle.definition, &self.config, &self.secrets).await?
            }
        };
        let answer = ask(&mut server).await;
        *place = Some(server);
        answer
    }

    /// Lines for a change's result, on the errors that it brought.
    pub async fn news(&self, revisions: Vec<Revision<'_>>) -> Vec<String> {
        let handles = self.used.lock().clone();
        let from_one = async |handle: &Arc<ServerHandle>| {
            let own: Vec<_> = revisions
                .iter()
                .filter(|it| handle.definition.language_of(it.path).is_some())
                .collect();
            if own.is_empty() || !self.config.get(&settings::ON_EDIT) {
                return Vec::new();
            }
            match tokio::time::timeout(NEW_ERRORS_TIMEOUT, handle.new_errors(&own)).await {
                Ok(Ok(errors)) if errors.is_empty() => errors,
                Ok(Ok(mut lines)) => {
                    let more = lines.len().saturating_sub(MAX_NEW_ERRORS);
                    lines.truncate(MAX_NEW_ERRORS);
                    lines.insert(0, format!("New errors, by {}:", handle.name));
                    lines.extend((more > 0).then(|| format!("[{more} more.]")));
                    lines
                }
                _ => vec![format!(
                    "[{} has not checked this change. `lsp` gives its diagnostics.]",
                    handle.name
                )],
            }
        };
        join_all(handles.iter().map(from_one)).await.concat()
    }
}

impl ServerHandle {
    async fn new_errors(&self, revisions: &[&Revision<'_>]) -> Result<Vec<String>, String> {
        let mut place = self.server.lock().await;
        let Some(server) = place.as_mut().filter(|server| server.is_running()) else {
            return Ok(Vec::new());
        };
        server.catch_up(|path| revisions.iter().all(|revision| revision.path != path)).await?;
        for Revision { path, before, .. } in revisions {
            server.show(path, before.to_str_lossy().into_owned()).await?;
        }
        let mut earlier = Vec::new();
        for revision in revisions {
            earlier.push(server.diagnostics(revision.path).await?);
        }
        for Revision { path, after, .. } in revisions {
            let text = text_of(after).unwrap_or_default().to_str_lossy().into_owned();
            server.show(path, text).await?;
        }
        let mut lines = Vec::new();
        for (revision, earlier) in revisions.iter().zip(earlier) {
            let errors = new_errors(&earlier, server.diagnostics(revision.path).await?);
            lines.extend(errors.iter().map(|error| error.describe(revision.name)));
        }
        Ok(lines)
    }
}

/// A file that has just been saved.
pub struct Revision<'a> {
    pub name: &'a str,
    pub path: &'a Path,
    /// Its earlier text.
    pub before: &'a [u8],
    /// Its bytes now.
    pub after: &'a [u8],
}
