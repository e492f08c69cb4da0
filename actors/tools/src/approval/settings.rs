use omp_engine::approval::shell::Patterns;
use omp_engine::approval::{Mode, Policies, Policy};
use omp_host::settings::{Area, Layer, Setting};
pub use omp_host::{MODE, SANDBOX};
use serde::Deserialize;
use serde_json::{Value, json};

pub const AREA: Area =
    Area::new("Approval", &[&MODE, &POLICIES, &PATTERNS, &HIDDEN, &SANDBOX, &PASS_KEYS])
        .migrating(migrate);

pub const POLICIES: Setting<Policies> = Setting::new(
    "tools.approval",
    Policies::default,
    "`allow`, `prompt` or `deny` for a tool, by its name, in every mode.",
)
.project_may_tighten(Policies::tightened)
.when_invalid(|_| "prompt".into());

pub const PATTERNS: Setting<Patterns> = Setting::new(
    "bash.patterns",
    Patterns::default,
    "Rules for shell commands, as `{ match: \"git *\", approval: allow }`; for each command the first that matches counts.",
)
.project_may_tighten(Patterns::tightened)
.when_invalid(strictest_patterns);

pub const HIDDEN: Setting<Vec<String>> = Setting::new(
    "files.hidden",
    Vec::new,
    "Files to keep from the model, as patterns of `.gitignore` such as `.env`, `secrets/` or `~/.ssh`.",
)
.project_may_tighten(|users, projects| [users, projects].concat())
.when_invalid(|value| json!([value]));

pub const PASS_KEYS: Setting<bool> = Setting::new(
    "bash.passKeys",
    || false,
    "Every shell command gets the variables that hold omp's API keys, not only a command that names one.",
);

fn migrate(layer: &mut Layer) {
    let old = layer.get(MODE.key).and_then(Value::as_str).unwrap_or_default().trim().to_lowercase();
    if let Some(mode) = Mode::from_legacy(&old) {
        layer.set(MODE.key, mode.name());
    }
    let allows = |key: &str| {
        key.starts_with("tools.approval.") && layer.get(key).and_then(policy) == Some(Policy::Allow)
    };
    if old == "prompt" && layer.keys().any(allows) {
        layer.warn("the mode `prompt` is now `always-ask`, in which the `allow` entries of `tools.approval` count");
    }
    if let Some(mut patterns) = layer.get(PATTERNS.key).and_then(Value::as_array).cloned() {
        for approval in patterns.iter_mut().filter_map(|entry| entry.get_mut("approval")) {
            if let Some(policy) = policy(approval) {
                *approval = json!(policy);
            }
        }
        layer.set(PATTERNS.key, patterns);
    }
}

fn policy(value: &Value) -> Option<Policy> {
    Policy::deserialize(Value::from(value.as_str()?.trim().to_lowercase())).ok()
}

/// The good entries stay. One with a bad policy asks, and one that matches who knows what makes every command ask.
fn strictest_patterns(value: &Value) -> Value {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let strictest = |entry: &Value| match entry["match"].as_str() {
        Some(text) => {
            json!({"match": text, "approval": policy(&entry["approval"]).unwrap_or(Policy::Prompt)})
        }
        None => json!({"match": "*", "approval": Policy::Prompt, "always": true}),
    };
    entries.iter().map(strictest).collect()
}
