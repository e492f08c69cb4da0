//! The forms that oh-my-pi's files and variables give to the settings of memory.

use std::ffi::OsStr;

use omp_host::Workspace;
use omp_host::settings::{self, Definition, Layer, Registry, Source, file};
use serde_json::{Map, Value};

use super::{AUTO_RECALL, AUTO_RETAIN, BACKEND, BANK_ID, DEBUG, SCOPING};

const OLD_SWITCH: &str = "memories.enabled";
const DYNAMIC_BANK: &str = "HINDSIGHT_DYNAMIC_BANK_ID";
const AGENT_NAME: &str = "HINDSIGHT_AGENT_NAME";
/// A lock that ends with its process needs no lease, a launch is the next try, and every model has a window.
const NEEDLESS: [&str; 6] = [
    "memories.stage1LeaseSeconds",
    "memories.stage1RetryDelaySeconds",
    "memories.phase2LeaseSeconds",
    "memories.phase2RetryDelaySeconds",
    "memories.phase2HeartbeatSeconds",
    "memories.fallbackTokenLimit",
];

fn is_yes(value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    matches!(text.trim(), "true" | "1" | "yes")
}

fn backend_for(enabled: &Value) -> Value {
    if is_yes(enabled) { "local" } else { "off" }.into()
}

fn is_users(layer: &Layer) -> bool {
    matches!(layer.source, Source::User(_) | Source::Inherited(_))
}

/// Brings one layer's old keys up to date.
pub(super) fn respell(layer: &mut Layer) {
    let set_unless_set = |layer: &mut Layer, key: &str, value: Value| {
        if layer.get(key).is_none() {
            layer.set(key, value);
        }
    };
    for key in NEEDLESS {
        layer.remove(key);
    }
    if !is_users(layer)
        && let Some(enabled) = layer.remove(OLD_SWITCH)
    {
        set_unless_set(layer, BACKEND.key, backend_for(&enabled));
    }
    if layer.remove("hindsight.dynamicBankId").is_some_and(|dynamic| is_yes(&dynamic)) {
        set_unless_set(layer, SCOPING.key, "per-project".into());
    }
    if let Some(name) = layer.remove("hindsight.agentName").filter(|name| name != "omp") {
        set_unless_set(layer, BANK_ID.key, name);
    }
    if let Source::Variable(_) = layer.source {
        for key in [AUTO_RECALL.key, AUTO_RETAIN.key, DEBUG.key] {
            if let Some(value) = layer.remove(key) {
                layer.set(key, is_yes(&value));
            }
        }
    }
}

/// Adds layers for oh-my-pi's old switch and variables. `layers` are those of the files. What is added ranks above
/// them, and below the settings' own variables.
pub(super) fn adopt_older_forms(
    registry: Registry,
    workspace: &Workspace,
    layers: &mut Vec<Layer>,
) {
    adopt_old_switch(registry, workspace, layers);
    let raw = |name: &str| workspace.variables.get(OsStr::new(name)).and_then(|it| it.to_str());
    let scoping = layers.iter().rev().find_map(|layer| layer.get(SCOPING.key));
    let scoping = match raw(DYNAMIC_BANK).map(|dynamic| is_yes(&dynamic.into())) {
        Some(true) => Some("per-project"),
        Some(false) if scoping.is_some_and(|it| it == "per-project") => Some("per-project-tagged"),
        Some(false) | None => None,
    };
    let agent = workspace.variable(AGENT_NAME).filter(|name| *name != "omp");
    // Elsewhere an empty variable counts as not set. For these it has always meant no.
    let emptied = [AUTO_RECALL, AUTO_RETAIN, DEBUG].map(|switch| {
        let name = switch.facts().variable.unwrap_or_default();
        (name, switch.key, raw(name).filter(|value| value.trim().is_empty()))
    });
    let mapped = [(DYNAMIC_BANK, SCOPING.key, scoping), (AGENT_NAME, BANK_ID.key, agent)];
    for (name, key, value) in mapped.into_iter().chain(emptied) {
        layers.extend(value.map(|value| {
            let tree = Map::from_iter([(key.to_owned(), value.into())]);
            Layer::new(registry, Source::Variable(name), tree)
        }));
    }
}

/// `memories.enabled` becomes `memory.backend` in the user's file, once: a later choice, or none, then stands.
fn adopt_old_switch(registry: Registry, workspace: &Workspace, layers: &mut Vec<Layer>) {
    let switches = layers.iter_mut().filter_map(|layer| layer.remove(OLD_SWITCH));
    let Some(enabled) = switches.fold(None, |_, higher| Some(higher)) else { return };
    let done = workspace.home.join("memory/migrated");
    if done.exists() {
        return;
    }
    let users = layers.iter().take_while(|layer| is_users(layer)).count();
    let (path, backend) = (settings::user_file(&workspace.home), backend_for(&enabled));
    let mut layer = Layer::new(registry, Source::User(path.clone()), Map::new());
    let mut saved = Ok(());
    if layers[..users].iter().all(|layer| layer.get(BACKEND.key).is_none()) {
        let key = registry.require(BACKEND.key);
        saved = key.and_then(|key| settings::save(&path, &key, Some(&backend)));
        layer.set(BACKEND.key, backend);
    }
    if let Err(error) = saved.and_then(|()| file::replace(&done, "")) {
        layer.warn(format!("`{OLD_SWITCH}` is now `{}`, but {error}", BACKEND.key));
    }
    layers.insert(users, layer);
}
