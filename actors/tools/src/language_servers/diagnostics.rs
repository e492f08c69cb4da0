//! What is wrong with a file. A server that can be asked is asked, since one that only announces never says that it has
//! finished.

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
    /// The problems of a file that the server has been shown, worst first.
    pub async fn diagnostics(&mut self, path: &Path) -> Result<Vec<Diagnostic>, String> {
        let commands = &self.capabilities["executeCommandProvider"]["commands"];
        let mut commands = commands.as_array().into_iter().flatten();
        let mut found = if commands.any(|command| command == ASK_TSSERVER) {
            self.ask_tsserver(path).await?
        } else {
            self.ask_or_await(path).await?
        };
        found.retain(|diagnostic| diagnostic.kind() != "hint");
        found.sort();
        found.dedup();
        Ok(found)
    }

    async fn ask_or_await(&mut self, path: &Path) -> Result<Vec<Diagnostic>, String> {
        let version = self.open.get(path).map(|(version, _)| *version);
        let announced = |notifications: &Notifications| {
            let (about, list) = notifications.published.get(path)?;
            (about.is_none() || *about == version).then(|| list.clone())
        };
        let always_pulls = !self.capabilities["diagnosticProvider"].is_null();
        let pulls = |notifications: &Notifications| always_pulls || notifications.pulls;
        let knows = |notifications: &Notifications| {
            (pulls(notifications) || announced(notifications).is_some())
                .then(|| pulls(notifications))
        };
        if self.connection.until(knows).await? {
            let params = json!({"textDocument": {"uri": uri_of(path)}});
            let report = self.request("textDocument/diagnostic", params).await?;
            let mut found = Vec::deserialize(&report["items"]).map_err(unreadable)?;
            // rust-analyzer announces what the compiler finds, and answers with what it finds itself.
            found.extend(announced(&self.connection.notifications.borrow()).unwrap_or_default());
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
                all.push(Diagnostic { severity, range, message: text });
            }
        }
        Ok(all)
    }
}

fn unreadable(error: serde_json::Error) -> String {
    format!("The language server's diagnostics cannot be read: {error}.")
}
