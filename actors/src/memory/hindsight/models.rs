//! Mental models: summaries that the server keeps current.

use omp_engine::UserError;
use omp_engine::memory::Scoping;
use omp_engine::memory::blocks::MentalModel;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::server::{Fault, unless_absent};
use crate::memory::settings::{REQUEST_TIMEOUT, SCOPING};

const PATH: &str = "mental-models";
const PAGE: usize = 100;
const MAX_PAGES: usize = 100;

struct Seed {
    id: &'static str,
    name: &'static str,
    query: &'static str,
    tokens: u32,
    is_of_project: bool,
}

const SEEDS: [Seed; 3] = [
    Seed {
        id: "user-preferences",
        name: "User preferences",
        query: "Which lasting preferences has the user shown in code style, tools, communication and review?",
        tokens: 600,
        is_of_project: false,
    },
    Seed {
        id: "project-conventions",
        name: "Project conventions",
        query: "Which rules has this project laid down for style, building, testing, releasing and review?",
        tokens: 800,
        is_of_project: true,
    },
    Seed {
        id: "project-decisions",
        name: "Project decisions",
        query: "Which design decisions are settled in this project, and for what reasons?",
        tokens: 800,
        is_of_project: true,
    },
];

/// The mental models without a tag and those of this project, with their content.
pub async fn list(server: &Server) -> Result<Vec<MentalModel>, UserError> {
    #[derive(Deserialize)]
    struct Page {
        items: Vec<MentalModel>,
    }
    let mut models = Vec::new();
    for page in 0..MAX_PAGES {
        let (limit, offset) = (PAGE.to_string(), (page * PAGE).to_string());
        let query = [("detail", "content"), ("limit", &limit), ("offset", &offset)];
        let page = unless_absent(server.get::<Page>(&[PATH], &query).await)?;
        let items = page.map(|page| page.items).unwrap_or_default();
        let is_last = items.len() < PAGE;
        let is_ours =
            |model: &MentalModel| server.bank.admits(model.tags.as_deref().unwrap_or_default());
        models.extend(items.into_iter().filter(is_ours));
        if is_last {
            break;
        }
    }
    Ok(models)
}

/// Creates the usual ones that are not `known`, and returns their ids.
pub async fn seed(server: &Server, known: &[MentalModel]) -> Result<Vec<String>, UserError> {
    let mut created = Vec::new();
    let has_projects = server.setting(&SCOPING) != Scoping::Global;
    for seed in SEEDS.iter().filter(|seed| has_projects || !seed.is_of_project) {
        let tag = server.bank.tag.as_ref().filter(|_| seed.is_of_project);
        // In a shared bank each project needs ids of its own.
        let project =
            tag.map(|tag| tag.trim_start_matches("project").to_lowercase()).unwrap_or_default();
        let id =
            format!("{}{}", seed.id, project.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        if known.iter().any(|model| model.id == id) {
            continue;
        }
        let trigger = json!({"mode": "delta", "refresh_after_consolidation": true});
        let mut body = json!({"id": id, "name": seed.name, "source_query": seed.query, "max_tokens": seed.tokens, "trigger": trigger});
        if let Some(tag) = tag {
            body["tags"] = json!([tag]);
        }
        match server.post::<Value>(&[PATH], &body, &REQUEST_TIMEOUT).await {
            Ok(_) => created.push(id),
            Err(Fault { status: Some(StatusCode::CONFLICT), .. }) => {}
            Err(fault) => return Err(fault.error),
        }
    }
    Ok(created)
}

/// The mental model with this id. Another project's model is not found, so it cannot be shown, refreshed or deleted
/// from here.
pub async fn find(server: &Server, id: &str) -> Result<MentalModel, UserError> {
    list(server).await?.into_iter().find(|model| model.id == id).ok_or_else(|| {
        UserError::new(format!("this project has no mental model `{id}`"))
            .hint("`omp memory mm` lists them")
    })
}

/// Has the server make a mental model anew.
pub async fn refresh(server: &Server, model: &MentalModel) -> Result<(), UserError> {
    let path = [PATH, &model.id, "refresh"];
    server.request::<Value>(Method::POST, &path, &[], None, &REQUEST_TIMEOUT).await?;
    Ok(())
}

pub async fn delete(server: &Server, model: &MentalModel) -> Result<(), UserError> {
    let path = [PATH, &model.id];
    server.request::<Value>(Method::DELETE, &path, &[], None, &REQUEST_TIMEOUT).await?;
    Ok(())
}

/// Each change as a diff, newest first.
pub async fn history(server: &Server, model: &MentalModel) -> Result<Vec<String>, UserError> {
    #[derive(Deserialize)]
    struct Change {
        previous_content: Option<String>,
        changed_at: String,
    }
    let mut changes: Vec<Change> = server.get(&[PATH, &model.id, "history"], &[]).await?;
    changes.sort_by(|one, other| other.changed_at.cmp(&one.changed_at));
    let mut newer = model.content.clone().unwrap_or_default();
    let diff = |Change { previous_content, changed_at }| {
        let after = std::mem::replace(&mut newer, previous_content.unwrap_or_default());
        let diff = similar::TextDiff::from_lines(&newer, &after);
        format!("{changed_at}\n{}", diff.unified_diff().missing_newline_hint(false))
    };
    Ok(changes.into_iter().map(diff).collect())
}
