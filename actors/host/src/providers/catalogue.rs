//! Windows, limits and prices of the built-in providers' models: a trimmed copy of models.dev.
//!
//! The file is JSON lines: its [`Origin`], then a model a line, each provider's newest first. A look-up picks lines by
//! how they start, and parses no others.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_engine::{ThinkingLevel, UserError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Providers;
use super::builtin::{BUILTIN, Kind};
use super::fetch::Fetcher;
use super::settings::CATALOGUE_URL;
use crate::settings::file;

const BUNDLED: &str = include_str!("catalogue.jsonl");

/// The catalogue's text, of which a line is parsed only when it is needed.
pub struct Catalogue(Cow<'static, str>);

/// The catalogue's first line: where it came from, and when.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub source: String,
    /// The day of the download, as `2026-10-28`.
    pub date: String,
}

/// One model's line in the catalogue.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    provider: String,
    pub id: String,
    /// The levels of effort that the model takes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<ThinkingLevel>,
    /// Thinking has a switch, apart from any levels.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub switch: bool,
    /// The model's limits and prices, written as in `models.yml`.
    #[serde(flatten)]
    pub traits: Value,
}

impl Catalogue {
    /// The refreshed copy, unless it is older than this program's or damaged: it is only a cache.
    pub fn open(home: &Path) -> Self {
        let bundled = Self(BUNDLED.into());
        let refreshed = file::read(&path(home)).ok().flatten().map(|text| Self(text.into()));
        refreshed.filter(|copy| copy.origin().date >= bundled.origin().date).unwrap_or(bundled)
    }

    pub fn origin(&self) -> Origin {
        serde_json::from_str(self.0.lines().next().unwrap_or_default()).unwrap_or_default()
    }

    pub(super) fn ids(&self, provider: &str) -> Vec<String> {
        self.starting(format!(r#"{{"provider":{},"#, json!(provider)))
            .map(|entry| entry.id)
            .collect()
    }

    pub(super) fn get(&self, provider: &str, id: &str) -> Option<Entry> {
        self.starting(format!(r#"{{"provider":{},"id":{},"#, json!(provider), json!(id))).next()
    }

    fn starting(&self, start: String) -> impl Iterator<Item = Entry> {
        let lines = self.0.lines().filter(move |line| line.starts_with(&start));
        lines.filter_map(|line| serde_json::from_str(line).ok())
    }
}

fn path(home: &Path) -> PathBuf {
    home.join("catalogue.jsonl")
}

/// Downloads the catalogue anew, and returns how many models it has.
pub async fn refresh(providers: &Providers) -> Result<usize, UserError> {
    let url = providers.config.get(&CATALOGUE_URL);
    let failed = |reason: &str| {
        UserError::new(format!("cannot refresh the catalogue from {url}: {reason}"))
            .hint("the catalogue is as it was; check the network, or `models.catalogueUrl`")
    };
    let fetcher = Fetcher::new(&providers.http, &url, Vec::new())?;
    let listing = fetcher.json(&url, None, Duration::from_secs(120)).await;
    let entries = trim(&listing.map_err(|failure| failed(&failure.reason))?);
    if entries.is_empty() {
        return Err(failed("it lists no model of a provider that omp knows"));
    }
    let date = jiff::Timestamp::now().strftime("%F").to_string();
    let lines = std::iter::once(json!(Origin { source: url.clone(), date }))
        .chain(entries.iter().map(|entry| json!(entry)));
    file::replace(
        &path(&providers.workspace.home),
        &lines.map(|line| format!("{line}\n")).collect::<String>(),
    )?;
    Ok(entries.len())
}

/// Of models.dev's `api.json`, the current models that write text and call tools.
fn trim(listing: &Value) -> Vec<Entry> {
    let mut entries = Vec::new();
    for builtin in BUILTIN {
        let Kind::Hosted { listed_as, .. } = builtin.kind else { continue };
        let listed = listing[listed_as]["models"].as_object().into_iter().flatten();
        let mut models: Vec<_> = listed
            .filter(|(_, model)| model["tool_call"] == true && model["status"] != "deprecated")
            .filter(|(_, model)| model["modalities"]["output"] == json!(["text"]))
            // A model with a `provider` of its own is served elsewhere, or by another protocol.
            .filter(|(_, model)| model["provider"].is_null())
            .collect();
        models.sort_by_key(|(id, model)| (std::cmp::Reverse(model["release_date"].as_str()), *id));
        entries.extend(models.into_iter().filter_map(|(id, model)| entry(builtin.id, id, model)));
    }
    entries
}

fn entry(provider: &str, id: &str, model: &Value) -> Option<Entry> {
    let limit = |name: &str| model["limit"][name].as_u64().filter(|tokens| *tokens > 0);
    let window = limit("input").or(limit("context"))?;
    let sees = model["modalities"]["input"].as_array()?.contains(&json!("image"));
    let mut traits = json!({
        "contextWindow": window,
        // Some allow a reply as long as the window, which would leave no room for the prompt.
        "maxTokens": limit("output")?.min(window.div_ceil(3)),
        "reasoning": model["reasoning"] == true,
        "input": if sees { json!(["text", "image"]) } else { json!(["text"]) },
    });
    let prices = [
        ("input", "input"),
        ("output", "output"),
        ("cacheRead", "cache_read"),
        ("cacheWrite", "cache_write"),
    ];
    for (ours, theirs) in prices {
        if model["cost"][theirs].is_number() {
            traits["cost"][ours] = model["cost"][theirs].clone();
        }
    }
    let options = || model["reasoning_options"].as_array().into_iter().flatten();
    let efforts = options().filter_map(|option| option["values"].as_array()).flatten();
    let levels = efforts
        .filter_map(Value::as_str)
        .filter_map(
            |name| if name == "none" { Some(ThinkingLevel::Off) } else { name.parse().ok() },
        )
        .collect();
    let switch = options().any(|option| option["type"] == "toggle");
    Some(Entry { provider: provider.to_owned(), id: id.to_owned(), levels, switch, traits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundled_catalogue_is_whole_and_has_each_default_model() {
        let catalogue = Catalogue(BUNDLED.into());
        assert!(catalogue.origin().source.contains("models.dev"));
        assert_eq!(catalogue.starting(String::new()).count(), BUNDLED.lines().count() - 1);
        for builtin in BUILTIN {
            if let Kind::Hosted { default_model, .. } = builtin.kind {
                assert!(catalogue.get(builtin.id, default_model).is_some(), "{default_model}");
            }
        }
        for (provider, id) in crate::providers::builtin::SMALL_MODELS {
            assert!(catalogue.get(provider, id).is_some(), "{id}");
        }
    }
}
