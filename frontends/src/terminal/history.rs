//! Past prompts: stepping through them, and the private file that keeps them, one JSON string a line.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_host::Host;

const MAX_ENTRIES: usize = 2000;
/// A longer prompt can be recalled until omp ends, and is in its session's log.
const MAX_STORED_BYTES: usize = 64 << 10;
/// Past this, the older half of the file goes.
const MAX_FILE_BYTES: u64 = 2 << 20;

/// The past prompts, and the user's place among them.
#[derive(Debug, Default)]
pub struct History {
    /// Oldest first, each once.
    entries: Vec<String>,
    /// How far back the user has stepped, and the draft that they left to do so.
    visit: Option<(usize, String)>,
}

impl History {
    pub fn newest_first(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().rev().map(String::as_str)
    }

    pub fn add(&mut self, text: &str) {
        self.visit = None;
        self.entries.retain(|entry| entry != text);
        self.entries.push(text.to_owned());
        self.entries.drain(..self.entries.len().saturating_sub(MAX_ENTRIES));
    }

    /// Adds the file's prompts as the older ones. It is read after the first frame, so the user may have got ahead of
    /// it.
    pub fn add_stored(&mut self, stored: Vec<String>) {
        let mut seen = std::collections::HashSet::new();
        let all = stored.into_iter().chain(self.entries.drain(..)).rev();
        self.entries = all.filter(|entry| seen.insert(entry.clone())).take(MAX_ENTRIES).collect();
        self.entries.reverse();
    }

    /// Steps back one prompt, and keeps the draft to return to.
    pub fn older(&mut self, draft: &str) -> Option<String> {
        let back = self.visit.as_ref().map_or(0, |(back, _)| back + 1);
        let entry = self.newest_first().nth(back)?.to_owned();
        self.visit.get_or_insert_with(|| (0, draft.to_owned())).0 = back;
        Some(entry)
    }

    /// Steps forward one prompt, and at last to the draft.
    pub fn newer(&mut self) -> Option<String> {
        let (back, draft) = self.visit.take()?;
        let Some(back) = back.checked_sub(1) else { return Some(draft) };
        self.visit = Some((back, draft));
        self.newest_first().nth(back).map(str::to_owned)
    }
}

pub fn file(host: &Host) -> PathBuf {
    host.workspace.home.join("history.jsonl")
}

/// Appends a prompt to the file, with its secrets masked.
pub fn keep(host: &Host, text: &str) -> Result<(), UserError> {
    let path = file(host);
    store(&path, &host.secrets.masker().mask(text))
        .map_err(|error| UserError::new(format!("cannot add to {}: {error}", path.display())))
}

/// Reads the stored prompts. A line that was torn by a crash is passed over.
pub fn load(path: &Path) -> Vec<String> {
    let bytes = std::fs::read(path).unwrap_or_default();
    bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

fn store(path: &Path, text: &str) -> io::Result<()> {
    if text.len() > MAX_STORED_BYTES {
        return Ok(());
    }
    omp_store::files::create_private_parent(path)?;
    let mut file = omp_store::files::private_options().read(true).append(true).open(path)?;
    file.lock()?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        let mut newer = Vec::new();
        file.seek(io::SeekFrom::End(-(MAX_FILE_BYTES as i64) / 2))?;
        file.read_to_end(&mut newer)?;
        file.set_len(0)?;
        file.write_all(newer.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default())?;
    }
    file.write_all(format!("{}\n", serde_json::Value::from(text)).as_bytes())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn stepping_back_and_forth_returns_to_the_draft() {
        let mut history = History::default();
        history.add("two");
        history.add_stored(vec!["two".into(), "one".into()]);
        assert_eq!(history.older("draft").as_deref(), Some("two"));
        assert_eq!(history.older("two").as_deref(), Some("one"));
        assert_eq!(history.older("one"), None);
        assert_eq!(history.newer().as_deref(), Some("two"));
        assert_eq!(history.newer().as_deref(), Some("draft"));
        assert_eq!(history.newer(), None);
    }

    #[test]
    fn the_file_is_private_and_bounded_and_keeps_the_newest_prompts() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("home/history.jsonl");
        let prompt = |number: usize| format!("{number}\n{}", "x".repeat(60_000));
        (0..50).for_each(|number| store(&path, &prompt(number)).unwrap());
        let metadata = path.metadata().unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
        assert!(metadata.len() < MAX_FILE_BYTES);
        let stored = load(&path);
        assert!(stored.len() > 15);
        assert!(stored == (50 - stored.len()..50).map(prompt).collect::<Vec<_>>());
    }
}
