//! Language servers, each started at its first use and kept until its session has closed.
//!
//! Invariant: only a call of the `lsp` tool starts one, since a server may run the project's code. Errors here are
//! sentences for the model.

mod catalogue;
mod connection;
mod diagnostics;
mod launch;
pub(crate) mod protocol;
mod server;
pub mod settings;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bstr::ByteSlice;
pub use catalogue::Definition;
use futures_util::future::join_all;
use omp_host::{Config, Secrets, Workspace};
use parking_lot::Mutex;
use protocol::new_errors;
pub use server::{Server, path_of, read, uri_of};

use crate::document::text_of;

/// How long a change's result waits for its errors.
const NEW_ERRORS_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_NEW_ERRORS: usize = 20;
/// Past this many, the server that was started first is stopped.
const MAX_SERVERS: usize = 8;

/// The language servers of one checkout.
pub struct LanguageServers {
    config: Config,
    secrets: Secrets,
    any_here: OnceLock<bool>,
    nested_projects: OnceLock<Vec<PathBuf>>,
    /// Those that a permitted call has used.
    used: Mutex<Vec<Arc<ServerHandle>>>,
}

/// The language server of one project, which may or may not be running.
pub struct ServerHandle {
    pub name: String,
    definition: Definition,
    root: PathBuf,
    /// Held for a whole question, so that the server's view of the files stays as the asker left it.
    server: tokio::sync::Mutex<Option<Server>>,
}

/// The servers whose marker the project has and that are installed, each with its program.
pub fn installed(config: &Config) -> Vec<(String, PathBuf)> {
    let nested = catalogue::nested_projects(config);
    let above = catalogue::up_to_root(&config.workspace.cwd, &config.workspace);
    let folders: Vec<_> = above.chain(nested.iter().map(PathBuf::as_path)).collect();
    installed_for(&folders, config).collect()
}

fn installed_for(folders: &[&Path], config: &Config) -> impl Iterator<Item = (String, PathBuf)> {
    catalogue::definitions(config).into_iter().filter_map(move |(name, it)| {
        let mut projects = folders.iter().filter(|folder| it.has_marker_in(folder));
        Some((name, projects.find_map(|folder| it.program(folder, config))?))
    })
}

impl LanguageServers {
    pub fn new(config: Config, secrets: Secrets) -> Self {
        let (any_here, nested_projects, used) = Default::default();
        Self { config, secrets, any_here, nested_projects, used }
    }

    /// Starts to list the nested projects on another thread, so that the first prompt need not wait for that.
    pub fn look_ahead(self: &Arc<Self>) {
        if self.config.get(&settings::ENABLED) {
            let servers = self.clone();
            std::thread::spawn(move || _ = servers.nested_projects());
        }
    }

    fn nested_projects(&self) -> &[PathBuf] {
        self.nested_projects.get_or_init(|| catalogue::nested_projects(&self.config))
    }

    /// Whether a project at or near the top of the workspace has a server's marker, and that server is installed. It is
    /// settled once, so that the list of tools holds still.
    pub fn is_any_here(&self) -> bool {
        let workspace = &self.config.workspace;
        let is_served =
            |folders: Vec<&Path>| installed_for(&folders, &self.config).next().is_some();
        *self.any_here.get_or_init(|| {
            is_served(catalogue::up_to_root(&workspace.cwd, workspace).collect())
                || is_served(self.nested_projects().iter().map(PathBuf::as_path).collect())
        })
    }

    /// The server for a file. Nothing is started.
    pub fn for_file(&self, path: &Path) -> Result<Arc<ServerHandle>, String> {
        let workspace = &self.config.workspace;
        // A library's file belongs to the server whose answer led there.
        let is_library = !path.starts_with(&workspace.root);
        let serves = |it: &&Arc<ServerHandle>| {
            it.serves(path, workspace) || (is_library && it.definition.language_of(path).is_some())
        };
        if let Some(handle) = self.used.lock().iter().rfind(serves) {
            return Ok(handle.clone());
        }
        let mut missing = None;
        for (name, definition) in catalogue::definitions(&self.config) {
            if definition.language_of(path).is_none() {
                continue;
            }
            let root = definition.root_of(path, workspace);
            if definition.program(&root, &self.config).is_some() {
                let server = Default::default();
                return Ok(Arc::new(ServerHandle { name, definition, root, server }));
            }
            missing = missing.or(definition.command.into_iter().next());
        }
        let needed = match missing.as_deref() {
            None => {
                return Err(
                    "`path` must be a source file, and no language server is known for this one."
                        .into(),
                );
            }
            Some("tsc") => "TypeScript 7 or `typescript-language-server`".into(),
            Some("rust-analyzer") => {
                "`rust-analyzer` (`rustup component add rust-analyzer`)".into()
            }
            Some(program) => format!("the language server `{program}`"),
        };
        Err(format!("This file needs {needed}, which is not installed."))
    }

    pub fn has_been_used(&self, handle: &ServerHandle) -> bool {
        self.used.lock().iter().any(|used| used.name == handle.name && used.root == handle.root)
    }

    /// The program and its arguments.
    pub fn command_line(&self, handle: &ServerHandle) -> String {
        let program = handle.definition.program(&handle.root, &self.config).unwrap_or_default();
        format!("{} {}", program.display(), handle.definition.command[1..].join(" "))
            .trim_end()
            .into()
    }

    /// Runs `ask` on the server, which is started if it is not running, or if its packages have changed.
    pub async fn with<T>(
        &self,
        handle: &Arc<ServerHandle>,
        ask: impl AsyncFnOnce(&mut Server) -> Result<T, String>,
    ) -> Result<T, String> {
        if !self.has_been_used(handle) {
            let mut used = self.used.lock();
            if used.len() == MAX_SERVERS {
                used.remove(0);
            }
            used.push(handle.clone());
        }
        let mut place = handle.server.lock().await;
        let is_good = |it: &Server| it.is_running() && it.knows_packages(&self.config.workspace);
        let server = match place.take().filter(is_good) {
            Some(server) => server,
            None => Server::start(handle, &self.config, &self.secrets).await?,
        };
        ask(place.insert(server)).await
    }

    /// Asks the servers to exit, so that they can remove their temporary files.
    pub async fn shut_down(&self) {
        let handles = std::mem::take(&mut *self.used.lock());
        let servers = handles.iter().filter_map(|it| it.server.try_lock().ok()?.take());
        join_all(servers.map(Server::shut_down)).await;
    }

    /// Lines for a change's result, on the errors that it brought.
    pub async fn news(&self, revisions: Vec<Revision<'_>>) -> Vec<String> {
        let handles = self.used.lock().clone();
        let from_one = async |handle: &Arc<ServerHandle>| {
            let own: Vec<_> = revisions
                .iter()
                .filter(|it| handle.serves(it.path, &self.config.workspace))
                .collect();
            if own.is_empty() || !self.config.get(&settings::ON_EDIT) {
                return Vec::new();
            }
            match tokio::time::timeout(NEW_ERRORS_TIMEOUT, handle.new_errors(&own)).await {
                Ok(Ok(Some(errors))) if errors.is_empty() => errors,
                Ok(Ok(Some(mut lines))) => {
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
    fn serves(&self, path: &Path, workspace: &Workspace) -> bool {
        self.definition.language_of(path).is_some()
            && self.definition.root_of(path, workspace) == self.root
    }

    /// Stops a server that has not answered, unless it is at work: its indexing would only start over. The result says
    /// whether it goes on.
    pub fn stop_unless_working(&self) -> bool {
        let Ok(mut place) = self.server.try_lock() else { return true };
        place.take_if(|server| !server.is_working());
        place.is_some()
    }

    /// A line for each error that the changes brought. It is `None` if the server found none, but may yet.
    async fn new_errors(&self, revisions: &[&Revision<'_>]) -> Result<Option<Vec<String>>, String> {
        let mut place = self.server.lock().await;
        // The model has been told that it was stopped, or that it could not start.
        let Some(server) = place.as_mut() else { return Ok(Some(Vec::new())) };
        if !server.is_running() {
            return Ok(None);
        }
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
            server.announce_save(path).await?;
        }
        let mut lines = Vec::new();
        for (revision, earlier) in revisions.iter().zip(earlier) {
            let errors = new_errors(&earlier, server.diagnostics(revision.path).await?);
            lines.extend(errors.iter().map(|error| error.describe(revision.name)));
        }
        let is_unfinished = server.runs_compiler || server.is_working();
        Ok((!lines.is_empty() || !is_unfinished).then_some(lines))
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
