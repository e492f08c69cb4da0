//! What each server offered last time, so that a prompt need not wait for it to start.

use std::path::PathBuf;
use std::time::Duration;

use omp_host::Workspace;
use omp_host::settings::file;

use super::Catalogue;
use super::config::Entry;

const TTL: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What a server offered last time, unless that was too long ago.
pub fn load(entry: &Entry, workspace: &Workspace) -> Option<Catalogue> {
    let path = path(entry, workspace);
    path.metadata().ok()?.modified().ok()?.elapsed().ok().filter(|age| *age < TTL)?;
    serde_json::from_str(&file::read(&path).ok()??).ok()
}

/// Keeps what a server offers. A failure costs only a wait next time.
pub fn save(entry: &Entry, workspace: &Workspace, catalogue: &Catalogue) {
    let _ = file::replace(&path(entry, workspace), &serde_json::json!(catalogue).to_string());
}

/// The cache's file for a server. The same command may be another program in another folder.
fn path(entry: &Entry, workspace: &Workspace) -> PathBuf {
    let key = serde_json::json!([entry.config.transport, workspace.cwd.to_string_lossy()]);
    let digest = blake3::hash(key.to_string().as_bytes()).to_hex();
    workspace.home.join(format!("mcp/cache/{}.json", &digest[..32]))
}
