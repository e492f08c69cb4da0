//! The two replies of the `local` backend: an extract of one session, and the consolidation of all the extracts.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const EXTRACT_PROMPT: &str = include_str!("extract.md");
pub const CONSOLIDATE_PROMPT: &str = include_str!("consolidate.md");

const MAX_SLUG_CHARACTERS: usize = 20;
const MAX_SKILL_NAME_CHARACTERS: usize = 64;
const MAX_PATH_BYTES: usize = 200;

/// What a model found worth keeping of one session. It is empty if there was nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extract {
    pub rollout_summary: String,
    pub rollout_slug: Option<String>,
    pub raw_memory: String,
}

impl Extract {
    /// Reads the model's reply, whatever stands around its JSON.
    pub fn parse(reply: &str) -> Option<Self> {
        object_in(reply)
    }

    pub fn is_empty(&self) -> bool {
        self.rollout_summary.trim().is_empty() && self.raw_memory.trim().is_empty()
    }

    /// The name of its file among the summaries.
    pub fn file_name(&self, session: &str) -> String {
        match fit_name(self.rollout_slug.as_deref().unwrap_or_default(), '_', MAX_SLUG_CHARACTERS) {
            slug if slug.is_empty() => format!("{session}.md"),
            slug => format!("{session}-{slug}.md"),
        }
    }
}

/// What a model made of all the extracts: a document, its summary and some skills.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Consolidation {
    pub memory_md: String,
    pub memory_summary: String,
    skills: Option<Vec<Skill>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Skill {
    name: String,
    content: String,
    scripts: Option<Vec<File>>,
    templates: Option<Vec<File>>,
    examples: Option<Vec<File>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct File {
    path: String,
    content: String,
}

impl Consolidation {
    /// Reads the model's reply. An empty document or summary is no consolidation: it would wipe out the last one.
    pub fn parse(reply: &str) -> Option<Self> {
        object_in::<Self>(reply)
            .filter(|it| !it.memory_md.trim().is_empty() && !it.memory_summary.trim().is_empty())
    }

    /// The files of the skills, with their text. Each path is relative to the folder of skills and stays inside it, and
    /// none is another's folder.
    pub fn skill_files(&self) -> Vec<(String, &str)> {
        let mut files: Vec<(String, &str)> = Vec::new();
        for skill in self.skills.iter().flatten() {
            let name = fit_name(&skill.name, '-', MAX_SKILL_NAME_CHARACTERS);
            if name.is_empty() || skill.content.trim().is_empty() {
                continue;
            }
            files.push((format!("{name}/SKILL.md"), &skill.content));
            let Skill { scripts, templates, examples, .. } = skill;
            for (folder, listed) in
                [("scripts", scripts), ("templates", templates), ("examples", examples)]
            {
                for file in listed.iter().flatten().filter(|file| is_plain_path(&file.path)) {
                    let path = format!("{name}/{folder}/{}", file.path);
                    if !files
                        .iter()
                        .any(|(other, _)| is_inside(&path, other) || is_inside(other, &path))
                    {
                        files.push((path, &file.content));
                    }
                }
            }
        }
        files
    }
}

/// The first JSON object of the wanted shape, whatever prose or fences stand around it.
fn object_in<T: DeserializeOwned>(reply: &str) -> Option<T> {
    reply.match_indices('{').find_map(|(start, _)| {
        T::deserialize(&mut serde_json::Deserializer::from_str(&reply[start..])).ok()
    })
}

fn fit_name(name: &str, gap: char, longest: usize) -> String {
    let fit =
        |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { gap };
    let name: String = name.trim().chars().map(fit).take(longest).collect();
    name.trim_matches(gap).to_owned()
}

fn is_plain_path(path: &str) -> bool {
    let is_plain = |step: &str| {
        !matches!(step, "" | "." | "..")
            && step.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    path.len() <= MAX_PATH_BYTES && path.split('/').all(is_plain)
}

fn is_inside(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}
