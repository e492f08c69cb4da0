//! What omp finds in the set-up of Claude Code and Codex, and does not use.

use std::path::Path;

use omp_host::Config;
use omp_host::other_agents::{self, Kind};
use serde_json::Value;

use crate::hooks::claude;
use crate::permissions::Permissions;

/// The keys of Claude Code's settings that omp obeys, and those that only say how its own screen looks.
const CLAUDE_KNOWN: &str = "$schema permissions hooks deny ask allow disableAllHooks allowManagedHooksOnly \
    allowManagedPermissionRulesOnly feedbackSurveyState spinnerTipsEnabled theme";
const CODEX_KNOWN: &str = "mcp_servers projects notice tui";
/// Keys by which the other agent asks more or writes less than omp does by default.
const SAFEGUARDS: &str =
    "defaultMode disableBypassPermissionsMode sandbox approval_policy sandbox_mode";

/// One sentence for each thing that omp cannot honour.
pub fn ignored(config: &Config) -> Vec<String> {
    let Some(workspace) = config.other_agents() else { return Vec::new() };
    let mut notes = Permissions::load(config).unwrap_or_default().ignored;
    notes.extend(claude::load(config).unwrap_or_default().ignored);
    for file in other_agents::settings_files(workspace).unwrap_or_default() {
        notes.extend(unused_keys(
            &file.path,
            &[&file.keys, &file.keys["permissions"]],
            CLAUDE_KNOWN,
        ));
    }
    if let Ok(Some((path, keys))) = other_agents::codex_settings(workspace) {
        notes.extend(unused_keys(&path, &[&keys], CODEX_KNOWN));
    }
    let in_project = workspace.root.join(".codex");
    let folders = other_agents::codex_folder(workspace).into_iter().chain([in_project.clone()]);
    let unread = folders.flat_map(|folder| ["rules", "hooks.json"].map(|name| folder.join(name)));
    let config_file = Some(in_project.join("config.toml"))
        .filter(|_| other_agents::codex_folder(workspace) != Some(in_project));
    for path in unread.chain(config_file).filter(|path| path.exists()) {
        notes.push(format!("omp does not read {}, so nothing in it holds", path.display()));
    }
    notes.dedup();
    notes
}

/// A warning for each part that waits for the user's answer and so does not count yet.
pub fn untrusted(config: &Config) -> Vec<String> {
    let parts = config.other_agents().map(other_agents::parts).unwrap_or_default();
    // In a mode that does not ask, nobody misses a rule that allows.
    let matters = |kind| {
        kind != Kind::AllowRules || config.safeguards().mode != omp_engine::approval::Mode::Yolo
    };
    let open = parts.iter().filter(|part| {
        matters(part.kind) && !config.trusts(part) && config.trust_in(part).is_open()
    });
    open.map(|part| {
        format!("the {} in {} are not used until you trust them; see `omp trust show`, then run `omp trust` or pass `--trust`", part.kind.name(), part.file.display())
    })
    .collect()
}

fn unused_keys(file: &Path, objects: &[&Value], known: &str) -> Option<String> {
    let is_in = |list: &str, key: &str| list.split_whitespace().any(|it| it == key);
    let keys = objects.iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys());
    let unused: Vec<_> = keys.map(String::as_str).filter(|key| !is_in(known, key)).collect();
    let own = if unused.iter().any(|key| is_in(SAFEGUARDS, key)) {
        "; its own `tools.approvalMode` and `tools.sandbox` say what runs unasked"
    } else {
        ""
    };
    (!unused.is_empty())
        .then(|| format!("omp does not use `{}` in {}{own}", unused.join("`, `"), file.display()))
}
