//! A running server, and its view of the files.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use omp_host::files::disk;
use omp_host::process::Command;
use omp_host::settings::merge;
use omp_host::{Config, Secrets, Workspace, blocking};
use reqwest::Url;
use serde_json::{Value, json};

use super::connection::Connection;
use super::launch::{activation, how_to_trust, last_install};
use super::{Definition, ServerHandle};
use crate::document::text_of;

/// Past this many, the files that are open are closed.
const MAX_OPEN: usize = 200;
const MAX_SHOWN_UNASKED: usize = 50;
const MAX_WATCHED: usize = 100_000;
const EXIT_TIMEOUT: Duration = Duration::from_millis(300);

/// A running language server, and what it has been shown of the files.
pub struct Server {
    pub(super) connection: Connection,
    pub(super) capabilities: Value,
    definition: Definition,
    root: PathBuf,
    /// The version and the text of each file that is open.
    pub(super) open: HashMap<PathBuf, (i64, String)>,
    /// The open files that it has not been shown since another file changed.
    pub(super) stale: HashSet<PathBuf>,
    /// It is rust-analyzer, which finds most errors only when it is asked to run the compiler.
    pub(super) runs_compiler: bool,
    /// When its virtual environment had last changed as it started.
    packages: Option<SystemTime>,
    /// What it was started without.
    handicap: Option<String>,
    last_version: i64,
    /// When each of its sources and manifests was last changed, as far as it has been told.
    times: HashMap<PathBuf, SystemTime>,
}

/// A path as a `file:` URI.
pub fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// The path of a `file:` URI.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// A file's text as `read` gives it, which is also how a server is shown it.
pub fn read(path: &Path) -> Result<String, String> {
    let bytes =
        disk::load(path).map_err(|error| error.to_string())?.ok_or("there is no such file")?;
    let text = text_of(&bytes).map_err(|error| format!("it {error}"))?;
    Ok(text.to_str_lossy().into_owned())
}

impl Server {
    pub(super) async fn start(
        ServerHandle { name, definition, root, .. }: &ServerHandle,
        config: &Config,
        secrets: &Secrets,
    ) -> Result<Self, String> {
        let (root, workspace) = (root.clone(), &config.workspace);
        let program =
            definition.program(&root, config).ok_or(format!("{name} is no longer installed."))?;
        if let Some(folder) = definition.untrusted_packages(&root, config) {
            let how = how_to_trust(&folder, workspace);
            return Err(format!("{name} was not started, as it would run code from {how}"));
        }
        let mut environment = definition.virtual_environment(&root, workspace);
        let packages = environment.as_deref().and_then(last_install);
        let handicap = environment.take_if(|it| !config.trusts_packages(it)).map(|untrusted| {
            format!("It does not use the packages of {}", how_to_trust(&untrusted, workspace))
        });
        let command = Command::new(program, workspace)
            .args(&definition.command[1..])
            .without_variables(secrets.credential_variables())
            .variables(environment.iter().flat_map(|it| activation(it, workspace)))
            .cwd(&root)
            .sandboxed(config.safeguards().sandbox);
        let times = source_times(&root, definition).await;
        let mut definition = definition.clone();
        let wants_compiler = definition.speaks("rust") && compile_on_request(&mut definition);
        let mut connection = Connection::open(name, command, definition.settings.clone())
            .map_err(|error| format!("Cannot start {name}: {error}."))?;
        let params = json!({
            "processId": std::process::id(),
            "clientInfo": {"name": "omp"},
            "rootUri": uri_of(&root),
            "workspaceFolders": [{"uri": uri_of(&root), "name": "project"}],
            "initializationOptions": definition.initialization_options,
            "capabilities": {
                "textDocument": {
                    "synchronization": {"didSave": true},
                    "publishDiagnostics": {"versionSupport": true},
                    "diagnostic": {"dynamicRegistration": true},
                    "hover": {"contentFormat": ["markdown", "plaintext"]},
                    "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                },
                "workspace": {"configuration": true, "workspaceEdit": {"documentChanges": true}},
                "window": {"workDoneProgress": true},
                "experimental": {"serverStatusNotification": true},
            },
        });
        let mut answer = connection.request("initialize", params).await?;
        let is_rust_analyzer = answer["serverInfo"]["name"] == "rust-analyzer";
        let runs_compiler = is_rust_analyzer && wants_compiler;
        if is_rust_analyzer {
            connection.notifications.send_modify(|it| it.set_loading(true));
        }
        connection.notify("initialized", json!({})).await?;
        // Some servers never ask for their settings.
        if !definition.settings.is_null() {
            let params = json!({"settings": definition.settings});
            connection.notify("workspace/didChangeConfiguration", params).await?;
        }
        let capabilities = answer.get_mut("capabilities").map(Value::take).unwrap_or_default();
        Ok(Self {
            connection,
            capabilities,
            definition,
            root,
            open: HashMap::new(),
            stale: HashSet::new(),
            runs_compiler,
            packages,
            handicap,
            last_version: 0,
            times,
        })
    }

    pub(super) fn is_running(&self) -> bool {
        self.connection.is_running()
    }

    pub(super) fn is_working(&self) -> bool {
        self.is_running() && !self.connection.notifications.borrow().working.is_empty()
    }

    /// Whether its virtual environment is as it was at the start. Servers for Python read theirs only once.
    pub(super) fn knows_packages(&self, workspace: &Workspace) -> bool {
        let environment = self.definition.virtual_environment(&self.root, workspace);
        environment.as_deref().and_then(last_install) == self.packages
    }

    /// Why its answers may be wrong, if there is a reason.
    pub fn caveat(&self) -> Option<String> {
        self.handicap.clone().or_else(|| self.connection.notifications.borrow().trouble.clone())
    }

    pub(super) async fn shut_down(mut self) {
        let _ = tokio::time::timeout(EXIT_TIMEOUT, self.connection.shut_down()).await;
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.open.contains_key(path)
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.connection.request(method, params).await
    }

    /// Where the symbol at a position is defined, or null if the server cannot tell of any.
    pub async fn definition(&mut self, params: Value) -> Result<Value, String> {
        match self.capabilities["definitionProvider"] {
            Value::Null | Value::Bool(false) => Ok(Value::Null),
            _ => self.request("textDocument/definition", params).await,
        }
    }

    /// Whether the server has finished its own work, such as indexing, within this time.
    pub async fn becomes_idle(&self, within: Duration) -> Result<bool, String> {
        let is_idle =
            self.connection.until(|notifications| notifications.working.is_empty().then_some(true));
        tokio::time::timeout(within, is_idle).await.unwrap_or(Ok(false))
    }

    /// Makes `text` the file's text in the server's eyes.
    pub async fn show(&mut self, path: &Path, text: String) -> Result<(), String> {
        match self.open.get(path) {
            Some((_, known)) if *known == text => return Ok(()),
            Some(_) => self.note_change(path),
            None => {}
        }
        self.send_text(path, text).await
    }

    /// Has a file checked again. A server may skip a change that changes nothing, or check it against its old headers,
    /// so the file is opened anew, unless the empty list that closing it brings could pass for the answer.
    pub(super) async fn show_again(&mut self, path: &Path) -> Result<(), String> {
        let Some((_, text)) = self.open.get(path).cloned() else { return Ok(()) };
        if self.connection.notifications.borrow().gives_versions {
            self.close(path).await?;
        }
        self.stale.remove(path);
        self.send_text(path, text).await
    }

    /// Says that a file is on disk as it was shown, which is when some servers run their slower checks.
    pub(super) async fn announce_save(&self, path: &Path) -> Result<(), String> {
        if self.capabilities["textDocumentSync"].get("save").is_none_or(|save| *save == false) {
            return Ok(());
        }
        let params = json!({"textDocument": {"uri": uri_of(path)}});
        self.connection.notify("textDocument/didSave", params).await
    }

    fn note_change(&mut self, changed: &Path) {
        self.stale.extend(self.open.keys().filter(|path| *path != changed).cloned());
    }

    async fn close(&mut self, path: &Path) -> Result<(), String> {
        let params = json!({"textDocument": {"uri": uri_of(path)}});
        self.connection.notify("textDocument/didClose", params).await?;
        self.open.remove(path);
        self.stale.remove(path);
        Ok(())
    }

    async fn send_text(&mut self, path: &Path, text: String) -> Result<(), String> {
        if !self.runs_compiler {
            self.connection.notifications.send_modify(|it| _ = it.published.remove(path));
        }
        self.last_version += 1;
        let (uri, version) = (uri_of(path), self.last_version);
        if self.is_open(path) {
            let document = json!({"uri": uri, "version": version});
            let params = json!({"textDocument": document, "contentChanges": [{"text": text}]});
            self.connection.notify("textDocument/didChange", params).await?;
        } else {
            let language = self.definition.language_of(path);
            let document =
                json!({"uri": uri, "version": version, "languageId": language, "text": text});
            self.connection
                .notify("textDocument/didOpen", json!({"textDocument": document}))
                .await?;
        }
        self.open.insert(path.into(), (version, text));
        Ok(())
    }

    /// Tells the server of every change on disk, whoever made it, to the files that are `wanted`.
    pub async fn catch_up(&mut self, wanted: impl Fn(&Path) -> bool) -> Result<(), String> {
        let now = source_times(&self.root, &self.definition).await;
        let created = 1;
        let changed = 2;
        let deleted = 3;
        let touched = now.iter().filter(|(path, time)| self.times.get(*path) != Some(time));
        let told = touched
            .clone()
            .map(|(path, _)| (path, if self.times.contains_key(path) { changed } else { created }));
        let gone =
            self.times.keys().filter(|path| !now.contains_key(*path)).map(|path| (path, deleted));
        let changes: Vec<_> = told.chain(gone).map(|(path, kind)| (path.clone(), kind)).collect();
        if !changes.is_empty() {
            let events =
                changes.iter().map(|(path, kind)| json!({"uri": uri_of(path), "type": kind}));
            let params = json!({"changes": events.collect::<Vec<_>>()});
            self.connection.notify("workspace/didChangeWatchedFiles", params).await?;
        }
        // Some servers heed only their own watchers, which lag. What they are shown they know at once.
        let touched = touched.map(|(path, _)| path);
        let touched =
            touched.filter(|it| self.definition.language_of(it).is_some()).take(MAX_SHOWN_UNASKED);
        let due: BTreeSet<_> =
            self.open.keys().chain(touched).filter(|path| wanted(path)).cloned().collect();
        self.times = now;
        // Two different files make every open one stale.
        for (path, _) in changes.iter().take(2) {
            self.note_change(path);
        }

        let are_few = self.open.len() <= MAX_OPEN;
        for path in due {
            match read(&path).ok().filter(|_| are_few) {
                Some(text) => self.show(&path, text).await?,
                None if !self.is_open(&path) => {}
                None => self.close(&path).await?,
            }
        }
        Ok(())
    }
}

/// Has rust-analyzer run the compiler only when omp asks, and says whether the user wants it run at all.
///
/// A new run cancels the one under way, which then ends just as if it had finished. So no run may start unasked.
fn compile_on_request(definition: &mut Definition) -> bool {
    let Definition { initialization_options: options, settings, .. } = definition;
    let is_wanted =
        [&*options, &settings["rust-analyzer"]].iter().all(|it| it["checkOnSave"] != false);
    let on_request = json!({"checkOnSave": false, "check": {"workspace": true}});
    if !settings.is_null() {
        merge(settings, json!({"rust-analyzer": on_request}));
    }
    merge(options, on_request);
    is_wanted
}

async fn source_times(root: &Path, definition: &Definition) -> HashMap<PathBuf, SystemTime> {
    let (root, definition) = (root.to_owned(), definition.clone());
    blocking(move || {
        let mut walk = omp_host::files::walk::without("node_modules", &root, true, |_| {});
        let entries = walk.require_git(false).build().flatten().take(MAX_WATCHED);
        let sources = entries.filter(|entry| definition.depends_on(entry.path()));
        let with_time = |entry: ignore::DirEntry| {
            let time = entry.metadata().ok()?.modified().ok()?;
            Some((entry.into_path(), time))
        };
        sources.filter_map(with_time).collect()
    })
    .await
}
