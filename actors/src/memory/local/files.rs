//! The folder of one project's local memory. Every file in it is replaced whole or not at all.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use omp_engine::memory::summaries::{Consolidation, Extract};
use omp_engine::{Millis, Seq, UserError};
use omp_host::settings::file;
use serde::{Deserialize, Serialize};

pub const SUMMARY: &str = "memory_summary.md";
const DOCUMENT: &str = "MEMORY.md";
const RAW: &str = "raw_memories.md";
const SUMMARIES: &str = "rollout_summaries";
const SKILLS: &str = "skills";
const EXTRACTS: &str = ".extracts";
/// A digest of the input that the consolidated files were made from.
const CONSOLIDATED: &str = ".consolidated";

/// The stored extracts, by session.
pub type Extracts = BTreeMap<String, Stored>;

/// One session's extract, with how much of its log that covers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stored {
    pub extract: Extract,
    /// The end of the log that it was made from. 0 if none has been made yet.
    pub seq: Seq,
    pub updated_at: Millis,
    /// Up to here the user let it take in turns that were not recorded for this backend.
    pub consented_until: Seq,
    /// Where the log ended when replies were last of no use, and how many were.
    pub failures: (Seq, u32),
}

impl Stored {
    pub fn failures_at(&self, seq: Seq) -> u32 {
        if self.failures.0 == seq { self.failures.1 } else { 0 }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries
        .filter(|entry| entry.file_type().is_some_and(|it| !it.is_dir()))
        .map(|it| it.into_path())
}

/// Reads the stored extracts. One that cannot be read is left out, and so made again.
pub fn extracts(folder: &Path) -> Extracts {
    let read = |path: PathBuf| {
        let stored = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
        Some((path.file_name()?.to_str()?.strip_suffix(".json")?.to_owned(), stored))
    };
    files_in(&folder.join(EXTRACTS)).filter_map(read).collect()
}

/// Writes a session's extract or, with `None`, removes it.
pub fn save_extract(
    folder: &Path,
    session: &str,
    stored: Option<&Stored>,
) -> Result<(), UserError> {
    let path = folder.join(EXTRACTS).join(format!("{session}.json"));
    match stored {
        Some(stored) => file::replace(&path, &serde_json::json!(stored).to_string()),
        None => remove(&path),
    }
}

/// What the second phase reads.
pub struct Material {
    pub raw: String,
    /// By file name.
    pub summaries: Vec<(String, String)>,
}

impl Material {
    /// The newest `max` extracts that hold anything, newest first.
    pub fn of(extracts: &Extracts, max: usize) -> Self {
        let mut kept: Vec<_> = extracts.iter().filter(|(_, it)| !it.extract.is_empty()).collect();
        kept.sort_by_key(|(_, stored)| std::cmp::Reverse(stored.updated_at));
        let mut material = Self { raw: String::new(), summaries: Vec::new() };
        for (session, Stored { extract, updated_at, .. }) in kept.into_iter().take(max) {
            let (memory, summary) = (extract.raw_memory.trim(), extract.rollout_summary.trim());
            let updated = format!("updated_at: {}", updated_at / 1000);
            material.raw += &format!("## {session}\n{updated}\n\n{memory}\n\n");
            let text = format!("thread_id: {session}\n{updated}\n\n{summary}\n");
            material.summaries.push((extract.file_name(session), text));
        }
        material
    }

    fn digest(&self) -> String {
        blake3::hash(format!("{}{:?}", self.raw, self.summaries).as_bytes()).to_string()
    }

    /// Writes it out, and says whether it has yet to be consolidated.
    pub fn save(&self, folder: &Path) -> Result<bool, UserError> {
        if self.summaries.is_empty() {
            // Files that omp did not make, such as a summary that the user wrote, are not its to remove.
            let made = [SUMMARY, DOCUMENT, RAW, SUMMARIES, SKILLS, CONSOLIDATED];
            let mut made = made.iter().filter(|_| folder.join(CONSOLIDATED).exists());
            return made.try_for_each(|name| remove(&folder.join(name))).map(|()| false);
        }
        write(&folder.join(RAW), &self.raw)?;
        fill(&folder.join(SUMMARIES), &self.summaries)?;
        let is_whole = [SUMMARY, DOCUMENT].iter().all(|name| folder.join(name).is_file());
        Ok(!is_whole || file::read(&folder.join(CONSOLIDATED))? != Some(self.digest()))
    }

    pub fn save_consolidation(
        &self,
        folder: &Path,
        consolidation: &Consolidation,
        mask: impl Fn(&str) -> String,
    ) -> Result<(), UserError> {
        let as_file = |text: &str| mask(text.trim()) + "\n";
        let skills =
            consolidation.skill_files().into_iter().map(|(path, text)| (path, as_file(text)));
        fill(&folder.join(SKILLS), &skills.collect::<Vec<_>>())?;
        write(&folder.join(DOCUMENT), &as_file(&consolidation.memory_md))?;
        write(&folder.join(SUMMARY), &as_file(&consolidation.memory_summary))?;
        write(&folder.join(CONSOLIDATED), &self.digest())
    }
}

fn write(path: &Path, text: &str) -> Result<(), UserError> {
    let is_current = std::fs::read(path).is_ok_and(|old| old == text.as_bytes());
    if is_current { Ok(()) } else { file::replace(path, text) }
}

/// Leaves exactly these files in the folder.
fn fill(folder: &Path, files: &[(String, String)]) -> Result<(), UserError> {
    for old in
        files_in(folder).filter(|old| files.iter().all(|(name, _)| folder.join(name) != *old))
    {
        remove(&old)?;
        let mut parents = old.ancestors().skip(1).take_while(|parent| *parent != folder);
        let _ = parents.try_for_each(std::fs::remove_dir);
    }
    files.iter().try_for_each(|(name, text)| write(&folder.join(name), text))
}

/// Deletes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<(), UserError> {
    match if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(UserError::new(format!("cannot delete {}: {error}", path.display()))
                .hint("check its permissions"))
        }
        _ => Ok(()),
    }
}
