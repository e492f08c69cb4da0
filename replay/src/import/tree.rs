//! The entries of an oh-my-pi or pi file form a tree. Its live branch is the last entry and that one's ancestors.

use std::collections::HashMap;

use omp_engine::UserError;
use omp_engine::output::counted;
use serde_json::Value;

use super::json::text;
use super::{Importer, Source};

const NEWEST_VERSION: u64 = 3;

/// The live branch of a session file.
pub struct Branch {
    /// For each [node](is_node), whether it is on the branch.
    pub is_live: Vec<bool>,
    pub title: Option<String>,
}

struct Node {
    parent: Option<String>,
    is_message: bool,
}

/// Whether an entry is part of the tree.
pub fn is_node(entry: &Value) -> bool {
    !matches!(text(&entry["type"]), "" | "title" | "session")
}

/// Goes through a file for the shape of its tree alone.
pub fn read(source: &Source, importer: &Importer) -> Result<Branch, UserError> {
    let (mut entries, name) = (source.entries()?, source.name());
    let (mut version, mut slot_title, mut title) = (1, None, None);
    let (mut nodes, mut places) = (Vec::new(), HashMap::new());
    while let Some(entry) = entries.read::<Value>()? {
        let field = |name: &str| entry[name].as_str().filter(|it| !it.is_empty()).map(String::from);
        match text(&entry["type"]) {
            "title" => slot_title = field("title"),
            "session" => {
                (version, title) = (entry["version"].as_u64().unwrap_or(1), field("title"))
            }
            "title_change" | "session_info" => title = field("title").or(field("name")),
            _ => {}
        }
        if is_node(&entry) {
            places.extend(field("id").map(|id| (id, nodes.len())));
            nodes.push(Node { parent: field("parentId"), is_message: entry["type"] == "message" });
        }
    }
    if version > NEWEST_VERSION {
        importer.warn(format!(
            "{name} is in version {version}, and was read as version {NEWEST_VERSION}"
        ));
    }
    // Version 1 has no branches.
    let mut is_live = vec![version == 1; nodes.len()];
    let mut next = nodes.len().checked_sub(1).filter(|_| version != 1);
    while let Some(place) = next {
        is_live[place] = true;
        next = nodes[place].parent.as_ref().and_then(|parent| {
            places.get(parent).copied().filter(|parent| !is_live[*parent]).or_else(|| {
                importer.warn(format!(
                    "an entry of {name} names a parent that is missing or its own descendant ({parent}), \
                     so the entry before it was taken for that"
                ));
                is_live[..place].iter().rposition(|is_live| !is_live)
            })
        });
    }
    let elsewhere =
        nodes.iter().zip(&is_live).filter(|(it, live)| it.is_message && !**live).count();
    if elsewhere > 0 {
        let messages = counted(elsewhere as u64, "message", "messages");
        importer.warn(format!("{name} has {messages} on other branches, which were left out"));
    }
    Ok(Branch { is_live, title: slot_title.or(title) })
}
