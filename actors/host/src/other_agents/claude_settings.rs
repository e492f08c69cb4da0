//! Claude Code's `settings.json` files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jsonc_parser::{CollectOptions, ParseOptions, ast};
use omp_engine::UserError;
use serde_json::{Value, json};

use super::{Kind, MANAGED_FOLDER, Part, claude_folder};
use crate::Workspace;
use crate::settings::file;

/// The most rules in a list that denies or asks. A rule with a path takes over 100 KB of memory.
const MAX_RESTRICTIONS: usize = 2000;
/// The keys that may forbid something, each with the key that it belongs under.
const FORBIDDING: [(&str, &str); 4] =
    [("permissions", ""), ("hooks", ""), ("deny", "permissions"), ("ask", "permissions")];

/// Whom a settings file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Project,
    User,
    /// An administrator has written it for all users.
    Managed,
}

/// One of Claude Code's settings files.
#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub scope: Scope,
    /// An object, less what a weightier file has turned off.
    pub keys: Value,
}

impl SettingsFile {
    pub fn allow_rules(&self) -> Option<Part> {
        let rules = self.keys["permissions"]["allow"].as_array().filter(|it| !it.is_empty())?;
        Some(self.part(Kind::AllowRules, json!(rules)))
    }

    pub fn hooks(&self) -> Option<Part> {
        let events = self.keys["hooks"].as_object().filter(|it| !it.is_empty())?;
        Some(self.part(Kind::Hooks, json!(events)))
    }

    /// The folder that holds a project's `.claude`, in this checkout, or else the workspace's root.
    pub fn project_folder(&self, workspace: &Workspace) -> PathBuf {
        let own = self.path.ancestors().nth(2).filter(|folder| folder.starts_with(&workspace.root));
        own.filter(|_| self.scope == Scope::Project).unwrap_or(&workspace.root).to_owned()
    }

    fn part(&self, kind: Kind, value: Value) -> Part {
        Part { kind, file: self.path.clone(), is_projects: self.scope == Scope::Project, value }
    }

    fn remove(&mut self, parent: &str, key: &str) {
        if let Some(keys) = self.keys.pointer_mut(parent).and_then(Value::as_object_mut) {
            keys.remove(key);
        }
    }
}

/// The settings files that exist: the project's, the user's, then the administrator's. One that cannot be read is an
/// error, since it may forbid something.
pub fn settings_files(workspace: &Workspace) -> Result<Vec<SettingsFile>, UserError> {
    let mut files = Vec::new();
    for (path, scope) in places(workspace) {
        let keys = read(&path).map_err(|error| {
            error.hint("it may forbid something, so omp does not go on without it: correct it, or set `otherAgents.enabled: false`")
        })?;
        files.extend(keys.map(|keys| SettingsFile { path, scope, keys }));
    }
    apply_switches(&mut files);
    Ok(files)
}

fn places(workspace: &Workspace) -> Vec<(PathBuf, Scope)> {
    let users = claude_folder(workspace).map(|folder| folder.join("settings.json"));
    let mut places = Vec::new();
    for folder in workspace.project_folders() {
        let shared = folder.join(".claude/settings.json");
        // In the home folder, the project's file is the user's.
        if users.as_ref() != Some(&shared) {
            places.push((shared, Scope::Project));
        }
        places.push((folder.join(".claude/settings.local.json"), Scope::Project));
    }
    // Git ignores the local file, so a worktree has no copy of it.
    let original = workspace.main_root().join(".claude/settings.local.json");
    if places.iter().all(|(path, _)| *path != original) {
        places.push((original, Scope::Project));
    }
    places.extend(users.map(|path| (path, Scope::User)));

    let managed = Path::new(MANAGED_FOLDER);
    let more = managed.join("managed-settings.d");
    let mut names = omp_store::files::names_in(&more).unwrap_or_default();
    names.retain(|name| name.ends_with(".json") && !name.starts_with('.'));
    names.sort();
    places.push((managed.join("managed-settings.json"), Scope::Managed));
    places.extend(names.iter().map(|name| (more.join(name), Scope::Managed)));
    places
}

fn read(path: &Path) -> Result<Option<Value>, UserError> {
    let Some(text) = file::read(path)? else { return Ok(None) };
    // A key in curly quotes would pass for a word.
    let syntax =
        ParseOptions { allow_loose_object_property_names: false, ..ParseOptions::default() };
    let checked = match jsonc_parser::parse_to_serde_value(&text, &syntax) {
        Ok(Value::Null) => return Ok(None),
        Ok(keys) => check(&keys).and_then(|()| check_text(&text, &syntax)).map(|()| Some(keys)),
        Err(error) => Err(error.to_string()),
    };
    checked.map_err(|reason| file::invalid(path, &text, &reason))
}

/// Checks the shape of what may forbid something.
fn check(keys: &Value) -> Result<(), String> {
    let is_object = |value: &Value| value.is_object() || value.is_null();
    if ![keys, &keys["permissions"], &keys["hooks"]].into_iter().all(is_object) {
        return Err("the file, its `permissions` and its `hooks` must each be an object".into());
    }
    for name in ["deny", "ask", "allow"] {
        match &keys["permissions"][name] {
            Value::Null => {}
            Value::Array(rules) if name != "allow" && rules.len() > MAX_RESTRICTIONS => {
                return Err(format!(
                    "`permissions.{name}` is over the limit of {MAX_RESTRICTIONS} rules"
                ));
            }
            Value::Array(rules) if rules.iter().all(Value::is_string) => {}
            _ => return Err(format!("`permissions.{name}` must be a list of strings")),
        }
    }
    Ok(())
}

/// Checks the keys as they are written, since the parsed value has only the last of two with one name.
fn check_text(text: &str, syntax: &ParseOptions) -> Result<(), String> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), syntax);
    let top = parsed.map_err(|error| error.to_string())?.value;
    top.map_or(Ok(()), |top| check_keys(&top, ""))
}

/// Refuses a key that would forbid something, were it not repeated, misplaced or in another letter case. `section` is the
/// key at the top that holds `value`.
fn check_keys(value: &ast::Value, section: &str) -> Result<(), String> {
    if let Some(list) = value.as_array() {
        return list.elements.iter().try_for_each(|item| check_keys(item, section));
    }
    let mut seen = BTreeSet::new();
    for entry in value.as_object().into_iter().flat_map(|object| &object.properties) {
        let key = entry.name.as_str();
        let meant = FORBIDDING.iter().find(|(name, _)| name.eq_ignore_ascii_case(key.trim()));
        match meant {
            None if section.is_empty() => continue,
            Some((name, _)) if key != *name => {
                return Err(format!("`{key}` must be written `{name}`"));
            }
            Some((_, home)) if !home.is_empty() && section != *home => {
                return Err(format!("`{key}` belongs within `{home}`"));
            }
            _ if !seen.insert(key) => {
                return Err(format!("`{key}` stands twice, and the first would be lost"));
            }
            _ => check_keys(&entry.value, if section.is_empty() { key } else { section })?,
        }
    }
    Ok(())
}

/// Takes out the hooks and the allow rules that a switch turns off. A project's switch never reaches the user's hooks,
/// as those may be guards.
fn apply_switches(files: &mut [SettingsFile]) {
    let is_set = |key: &str, scope: Scope| {
        files.iter().any(|file| file.scope == scope && file.keys[key] == true)
    };
    let no_managed = is_set("disableAllHooks", Scope::Managed);
    let no_users = no_managed
        || is_set("allowManagedHooksOnly", Scope::Managed)
        || is_set("disableAllHooks", Scope::User);
    let no_projects = no_users || is_set("disableAllHooks", Scope::Project);
    let only_managed_rules = is_set("allowManagedPermissionRulesOnly", Scope::Managed);
    for file in files {
        let has_no_hooks = match file.scope {
            Scope::Project => no_projects,
            Scope::User => no_users,
            Scope::Managed => no_managed,
        };
        if has_no_hooks {
            file.remove("", "hooks");
        }
        if only_managed_rules && file.scope != Scope::Managed {
            file.remove("/permissions", "allow");
        }
    }
}
