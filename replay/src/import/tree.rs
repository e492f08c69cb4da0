//! The entries of an oh-my-pi or pi file form a tree. Its live branch is the last entry and that one's ancestors.

use std::collections::HashMap;

use omp_engine::UserError;
use omp_engine::output::counted;
use serde_json::Value;

use super::{Line, no_session};

const NEWEST_VERSION: u64 = 3;

/// The live branch of a session file.
pub struct Branch {
    pub header: Value,
    /// Oldest first. Each has an `id`.
    pub entries: Vec<Value>,
    pub title: Option<String>,
    pub warnings: Vec<String>,
}

/// Reads a file's entries, and keeps those of its live branch.
pub fn read(lines: impl Iterator<Item = Line>, name: &str) -> Result<Branch, UserError> {
    let (mut header, mut slot_title, mut title, mut entries) = (None, None, None, Vec::new());
    for line in lines {
        let (_, entry) = line?;
        let text =
            |field: &str| entry[field].as_str().filter(|it| !it.is_empty()).map(String::from);
        match entry["type"].as_str() {
            Some("title") => slot_title = text("title"),
            Some("session") if header.is_none() => {
                title = text("title");
                header = Some(entry);
            }
            Some("title_change" | "session_info") => {
                title = text("title").or(text("name"));
                entries.push(entry);
            }
            Some(_) => entries.push(entry),
            None => {}
        }
    }
    let header = header.ok_or_else(|| no_session(name))?;
    let version = header["version"].as_u64().unwrap_or(1);
    let mut warnings = Vec::new();
    if version > NEWEST_VERSION {
        warnings.push(format!(
            "{name} is in version {version}, and was read as version {NEWEST_VERSION}"
        ));
    }
    if version == 1 {
        entries.iter_mut().enumerate().for_each(|(index, entry)| give_id(entry, index + 1));
    } else {
        entries = live_branch(entries, name, &mut warnings);
    }
    Ok(Branch { header, entries, title: slot_title.or(title), warnings })
}

/// Gives an entry its place as its id. Version 1 knows entries by their place, where the header's is 0.
fn give_id(entry: &mut Value, place: usize) {
    entry["id"] = place.to_string().into();
    if let Some(kept) = entry["firstKeptEntryIndex"].as_u64() {
        entry["firstKeptEntryId"] = kept.to_string().into();
    }
}

fn live_branch(entries: Vec<Value>, name: &str, warnings: &mut Vec<String>) -> Vec<Value> {
    let id = |(place, entry): (usize, &Value)| Some((entry["id"].as_str()?.to_owned(), place));
    let places: HashMap<_, _> = entries.iter().enumerate().filter_map(id).collect();
    let mut next = entries.len().checked_sub(1);
    let (mut left, mut branch): (Vec<_>, Vec<_>) =
        (entries.into_iter().map(Some).collect(), Vec::new());
    while let Some(place) = next
        && let Some(entry) = left[place].take()
    {
        next = entry["parentId"].as_str().and_then(|parent| {
            places.get(parent).copied().filter(|parent| left[*parent].is_some()).or_else(|| {
                warnings.push(format!(
                    "an entry of {name} names a parent that is missing or its own descendant ({parent}), \
                     so the entry before it was taken for that"
                ));
                left[..place].iter().rposition(Option::is_some)
            })
        });
        branch.push(entry);
    }
    let elsewhere = left.iter().flatten().filter(|entry| entry["type"] == "message").count();
    if elsewhere > 0 {
        let messages = counted(elsewhere as u64, "message", "messages");
        warnings.push(format!("{name} has {messages} on other branches, which were left out"));
    }
    branch.reverse();
    branch
}
