//! What is wrong with a file. A server that can be asked is asked, since one that only announces never says that it has
//! finished.
//!
//! Invariant: an announced list counts only if it is about a version that was sent after the last change to any file.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::connection::Notifications;
use super::protocol::{Diagnostic, Position, Range};
use super::{Server, uri_of};

/// A server may announce a file's problems in several rounds, with less than this between them.
const QUIET: Duration = Duration::from_millis(300);
const ASK_TSSERVER: &str = "typescript.tsserverRequest";

impl Server {
    /// Has an open file checked afresh when it is next asked about, since omp does not see every file that matters.
    pub fn doubt(&mut self, path: &Path) {
        self.stale.insert(path.into());
    }

    /// As [`Self::diagnostics`], but by all the server's means. Also says whether it finished within this time.
    pub async fn check(
        &mut self,
        path: &Path,
        within: Duration,
    ) -> Result<(Vec<Diagnostic>, bool), String> {
        self.announce_save(path).await?;
        match tokio::time::timeout(within, self.final_diagnostics(path)).await {
            Ok(found) => Ok((found?, true)),
            Err(_) => Ok((self.diagnostics(path).await?, false)),
        }
    }

    /// The problems of a file once the server has done all its work. That is told by what it reports, since a busy
    /// machine outlasts any fixed wait.
    async fn final_diagnostics(&mut self, path: &Path) -> Result<Vec<Diagnostic>, String> {
        loop {
            let loads = self.until_idle().await?;
            if self.runs_compiler {
                self.connection.notifications.send_modify(|it| it.owes_check = true);
                let everywhere = json!({"textDocument": null});
                self.connection.notify("rust-analyzer/runFlycheck", everywhere).await?;
                self.until_idle().await?;
            }
            let mut found = self.diagnostics(path).await?;
            if self.is_working() {
                self.until_idle().await?;
                found = self.diagnostics(path).await?;
            }
            if self.connection.notifications.borrow().loads == loads {
                return Ok(found);
            }
        }
    }

    /// Waits until no work is under way or owed. It returns how often the project has been loaded.
    async fn until_idle(&self) -> Result<u64, String> {
        self.connection
            .until(|it| (it.working.is_empty() && !it.owes_check).then_some(it.loads))
            .await
    }

    /// Why the compiler may not have come to a file: it stops at an error in a crate that this one needs, for example.
    pub fn errors_elsewhere(&self, path: &Path) -> Option<String> {
        let notifications = self.connection.notifications.borrow();
        let fails = |list: &[Diagnostic]| list.iter().any(|it| it.severity == Some(1));
        let mut others = notifications.published.iter().filter(|(other, _)| *other != path);
        (self.runs_compiler && others.any(|(_, (_, list))| fails(list))).then(|| {
            "It found nothing here, but errors in other files may have stopped the compiler.".into()
        })
    }

    /// The problems of a file that the server has been shown, worst first.
    pub async fn diagnostics(&mut self, path: &Path) -> Result<Vec<Diagnostic>, String> {
        let commands = &self.capabilities["executeCommandProvider"]["commands"];
        let mut commands = commands.as_array().into_iter().flatten();
        let mut found = if commands.any(|command| command == ASK_TSSERVER) {
            self.ask_tsserver(path).await?
        } else {
            self.ask_or_await(path).await?
        };
        found.retain(Diagnostic::is_worth_telling);
        found.sort();
        found.dedup_by(|one, other| one.describe("") == other.describe(""));
        Ok(found)
    }

    async fn ask_or_await(&mut self, path: &Path) -> Result<Vec<Diagnostic>, String> {
        let always_pulls = !self.capabilities["diagnosticProvider"].is_null();
        let pulls = |notifications: &Notifications| always_pulls || notifications.pulls;
        if self.stale.contains(path) {
            // Only its first list shows how a server must be asked for another.
            let is_known = |it: &Notifications| {
                pulls(it) || it.gives_versions || it.published.contains_key(path)
            };
            if !self.connection.until(|it| is_known(it).then(|| pulls(it))).await? {
                self.show_again(path).await?;
            }
        }
        let version = self.open.get(path).map(|(version, _)| *version);
        let announced = |notifications: &Notifications| {
            let (about, list) = notifications.published.get(path)?;
            (*about == version || !notifications.gives_versions).then(|| list.clone())
        };
        let knows = |notifications: &Notifications| {
            (pulls(notifications) || announced(notifications).is_some())
                .then(|| pulls(notifications))
        };
        if self.connection.until(knows).await? {
            let params = json!({"textDocument": {"uri": uri_of(path)}});
            let report = self.request("textDocument/diagnostic", params).await?;
            let mut found = Vec::deserialize(&report["items"]).map_err(unreadable)?;
            // rust-analyzer answers with what it finds itself, and announces the compiler's list only when that changes.
            let notifications = self.connection.notifications.borrow();
            let compilers = notifications.published.get(path).map(|(_, list)| list.clone());
            found.extend(
                compilers
                    .filter(|_| self.runs_compiler)
                    .or(announced(&notifications))
                    .unwrap_or_default(),
            );
            return Ok(found);
        }
        let mut found = self.connection.until(announced).await?;
        loop {
            let next = self
                .connection
                .until(|notifications| announced(notifications).filter(|next| *next != found));
            match tokio::time::timeout(QUIET, next).await {
                Ok(next) => found = next?,
                Err(_) => return Ok(found),
            }
        }
    }

    /// typescript-language-server announces an empty list before it has checked the types.
    async fn ask_tsserver(&mut self, path: &Path) -> Result<Vec<Diagnostic>, String> {
        #[derive(Deserialize)]
        struct Found {
            start: Place,
            text: String,
            category: String,
        }
        #[derive(Deserialize)]
        struct Place {
            line: usize,
            offset: usize,
        }
        let mut all = Vec::new();
        for kind in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let arguments = json!([kind, {"file": uri_of(path)}]);
            let params = json!({"command": ASK_TSSERVER, "arguments": arguments});
            let answer = self.request("workspace/executeCommand", params).await?;
            let found = Vec::deserialize(&answer["body"]).map_err(unreadable)?;
            for Found { start, text, category } in found {
                let start = Position {
                    line: start.line.saturating_sub(1),
                    character: start.offset.saturating_sub(1),
                };
                let severity = Some(if category == "error" { 1 } else { 2 });
                let range = Range { start, end: start };
                all.push(Diagnostic { severity, range, message: text, code: None });
            }
        }
        Ok(all)
    }
}

fn unreadable(error: serde_json::Error) -> String {
    format!("The language server's diagnostics cannot be read: {error}.")
}
