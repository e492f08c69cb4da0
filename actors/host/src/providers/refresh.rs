//! Bringing the catalogue up to date: when the user asks, and now and then in the background.

use std::sync::Once;
use std::time::Duration;

use omp_engine::{ThinkingLevel, UserError};
use serde_json::{Value, json};

use super::Providers;
use super::builtin::{BUILTIN, Kind};
use super::catalogue::{Catalogue, Entry, Origin, path};
use super::fetch::Fetcher;
use super::settings::{AUTO_REFRESH, CATALOGUE_URL, MODELS_DEV};
use crate::Http;
use crate::http::parse_url;
use crate::settings::file;

/// The wait after a try in the background that came to nothing, as when omp exited first.
const BETWEEN_TRIES: Duration = Duration::from_secs(3600);

/// Starts a refresh if one is due, now that `provider` has answered at `base_url`. That happens at most once in a
/// process, on a thread of its own that neither the actors nor the exit wait for.
///
/// Someone who reaches a provider through a gateway may not want omp to speak to anything else. For them there is a
/// refresh only if they have said where from.
pub fn in_background(providers: &Providers, provider: &str, base_url: &str) {
    static STARTED: Once = Once::new();
    let Some(builtin) = BUILTIN.iter().find(|builtin| builtin.id == provider) else { return };
    let config = &providers.config;
    let is_allowed = || {
        let has_own_source = config.get(&CATALOGUE_URL) != MODELS_DEV;
        config.get(&AUTO_REFRESH)
            && (base_url == builtin.base_url || is_in_a_cloud(base_url) || has_own_source)
    };
    if matches!(builtin.kind, Kind::Local(_)) || STARTED.is_completed() || !is_allowed() {
        return;
    }
    STARTED.call_once(|| {
        // A connection belongs to the runtime that opened it, so this one shares none.
        let providers = Providers::new(config.clone(), Http::new(config.clone()));
        let work = move || {
            if let Err(error) = refresh_if_due(&providers) {
                tracing::debug!(%error, "the catalogue was not refreshed");
            }
        };
        let _ = std::thread::Builder::new().name("catalogue".into()).spawn(work);
    });
}

/// Whether it is the address of a provider that has one for each region or customer.
fn is_in_a_cloud(base_url: &str) -> bool {
    let Some(url) = parse_url(base_url) else { return false };
    let host = url.host_str().unwrap_or_default();
    host.starts_with("bedrock-runtime.")
        || host.ends_with(".googleapis.com")
        || host.ends_with(".azure.com")
}

fn refresh_if_due(providers: &Providers) -> Result<(), Box<dyn std::error::Error>> {
    let home = &providers.workspace.home;
    let stamp = home.join(".catalogue.tried");
    let since_last_try =
        stamp.metadata().and_then(|found| found.modified()).ok().and_then(|at| at.elapsed().ok());
    if since_last_try.is_some_and(|span| span < BETWEEN_TRIES)
        || Catalogue::open(home).origin().date == today()
    {
        return Ok(());
    }
    file::replace(&stamp, "")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(refresh(providers))?;
    Ok(())
}

fn today() -> String {
    jiff::Timestamp::now().strftime("%F").to_string()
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
    let home = &providers.workspace.home;
    let kept = unlisted(&Catalogue::open(home), &entries);
    let lines = std::iter::once(json!(Origin { source: url.clone(), date: today() }))
        .chain(entries.iter().chain(&kept).map(|entry| json!(entry)));
    file::replace(&path(home), &lines.map(|line| format!("{line}\n")).collect::<String>())?;
    Ok(entries.len())
}

/// The earlier entries that the listing lacks. They are retired, unless it has lost or renamed their whole provider.
fn unlisted(earlier: &Catalogue, listed: &[Entry]) -> Vec<Entry> {
    let mut kept = Vec::new();
    for builtin in BUILTIN {
        let own: Vec<_> = listed.iter().filter(|entry| entry.provider == builtin.id).collect();
        let gone = earlier.entries(builtin.id).filter(|old| own.iter().all(|new| new.id != old.id));
        kept.extend(gone.map(|old| Entry { retired: old.retired || !own.is_empty(), ..old }));
    }
    kept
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
    if let Some(mut cost) = prices(&model["cost"]) {
        let tiers = model["cost"]["tiers"].as_array().into_iter().flatten();
        let by_size = tiers.filter(|tier| tier["tier"]["type"] == "context");
        let by_size = by_size.filter_map(|tier| tier["tier"]["size"].as_u64().zip(prices(tier)));
        if let Some((threshold, mut tier)) = by_size.min_by_key(|(threshold, _)| *threshold) {
            tier["inputThreshold"] = threshold.into();
            cost["longContext"] = tier;
        }
        traits["cost"] = cost;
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
    Some(Entry {
        provider: provider.to_owned(),
        id: id.to_owned(),
        levels,
        switch,
        retired: false,
        traits,
    })
}

/// A set of prices, under the names of `models.yml`.
fn prices(listed: &Value) -> Option<Value> {
    let mut prices =
        json!({"input": listed["input"].as_number()?, "output": listed["output"].as_number()?});
    for (ours, theirs) in [("cacheRead", "cache_read"), ("cacheWrite", "cache_write")] {
        if listed[theirs].is_number() {
            prices[ours] = listed[theirs].clone();
        }
    }
    Some(prices)
}
