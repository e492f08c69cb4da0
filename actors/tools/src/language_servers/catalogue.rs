//! Which language servers there are, and which folder each of them serves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use omp_host::{Config, Workspace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::SERVERS;

const KNOWN: &str = include_str!("known.json");
/// How far below the workspace's root projects are looked for, and among how many folders and entries of one.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 100;
const MAX_ENTRIES: usize = 500;
/// Folders that hold others' code, or what a build has made.
const NOT_PROJECTS: [&str; 6] = ["node_modules", "venv", "vendor", "target", "build", "dist"];

/// In the settings, what a known server's entry leaves out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Definition {
    pub command: Vec<String>,
    /// The protocol's name for the language, by a file's extension.
    pub extensions: BTreeMap<String, String>,
    /// Files that show a project to be the server's. With none, every project is.
    pub markers: Vec<String>,
    /// Files that set a folder with a marker apart from the project around it, so that it gets a server of its own.
    pub boundaries: Vec<String>,
    pub initialization_options: Value,
    /// What the server is told when it asks for its configuration.
    pub settings: Value,
    pub disabled: bool,
}

impl Definition {
    fn over(self, known: Self) -> Self {
        fn either<T: Default + PartialEq>(own: T, known: T) -> T {
            if own == T::default() { known } else { own }
        }
        Self {
            command: either(self.command, known.command),
            extensions: either(self.extensions, known.extensions),
            markers: either(self.markers, known.markers),
            boundaries: either(self.boundaries, known.boundaries),
            initialization_options: either(
                self.initialization_options,
                known.initialization_options,
            ),
            settings: either(self.settings, known.settings),
            ..self
        }
    }

    pub fn language_of(&self, path: &Path) -> Option<&str> {
        let extension = path.extension()?;
        let mut languages = self.extensions.iter();
        let found = languages
            .find(|(known, _)| extension.eq_ignore_ascii_case(known.trim_start_matches('.')));
        found.map(|(_, language)| &**language)
    }

    pub fn speaks(&self, language: &str) -> bool {
        self.extensions.values().any(|spoken| spoken == language)
    }

    pub fn has_marker_in(&self, folder: &Path) -> bool {
        self.markers.is_empty() || has_any(folder, &self.markers)
    }

    /// Whether a change to this file can change what the server says of others.
    pub fn depends_on(&self, path: &Path) -> bool {
        self.language_of(path).is_some()
            || self.markers.iter().chain(&self.boundaries).any(|name| path.ends_with(name))
    }

    /// The folder to serve a file from: the nearest project that stands apart, or else the outermost, so that a rename
    /// reaches all the members of one workspace.
    pub fn root_of(&self, file: &Path, workspace: &Workspace) -> PathBuf {
        let inside = if file.starts_with(&workspace.root) { file } else { &workspace.cwd };
        let projects: Vec<_> = up_to_root(inside, workspace)
            .filter(|it| it.is_dir() && self.has_marker_in(it))
            .collect();
        let apart = projects.iter().find(|folder| has_any(folder, &self.boundaries));
        apart.or(projects.last()).map_or(workspace.root.clone(), PathBuf::from)
    }
}

fn has_any(folder: &Path, names: &[String]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

/// A path, and the folders above it as far as the workspace's root.
pub fn up_to_root<'a>(path: &'a Path, workspace: &'a Workspace) -> impl Iterator<Item = &'a Path> {
    path.ancestors().take_while(|folder| folder.starts_with(&workspace.root))
}

/// The folders a little below the workspace's root that have some server's marker, shallowest first.
pub fn nested_projects(config: &Config) -> Vec<PathBuf> {
    let markers: Vec<_> = definitions(config).into_iter().flat_map(|(_, it)| it.markers).collect();
    let (mut folders, mut projects) = (vec![(config.workspace.root.clone(), 0)], Vec::new());
    for next in 0..MAX_FOLDERS {
        let Some((folder, depth)) = folders.get(next).cloned() else { break };
        let mut is_project = false;
        for entry in folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES) {
            let Ok(name) = entry.file_name().into_string() else { continue };
            is_project |= markers.contains(&name);
            let may_be_project = entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.starts_with('.')
                && !NOT_PROJECTS.contains(&&*name);
            folders
                .extend((may_be_project && depth < MAX_DEPTH).then(|| (entry.path(), depth + 1)));
        }
        projects.extend((is_project && depth > 0).then_some(folder));
    }
    projects
}

/// The servers that are not disabled, by name, in order of preference: the user's before the known ones.
pub fn definitions(config: &Config) -> Vec<(String, Definition)> {
    let mut known: serde_json::Map<String, Value> = serde_json::from_str(KNOWN).unwrap_or_default();
    let read = |entry: Value| Definition::deserialize(entry).unwrap_or_default();
    let mut all = Vec::new();
    for (name, own) in config.get(&SERVERS) {
        let merged = own.over(known.shift_remove(&name).map(read).unwrap_or_default());
        all.push((name, merged));
    }
    all.extend(known.into_iter().map(|(name, entry)| (name, read(entry))));
    all.retain(|(_, definition)| !definition.disabled);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_known_server_has_a_command_extensions_and_markers() {
        for server in
            serde_json::from_str::<BTreeMap<String, Definition>>(KNOWN).unwrap().into_values()
        {
            assert!(
                !server.command.is_empty()
                    && !server.extensions.is_empty()
                    && !server.markers.is_empty()
            );
        }
    }

    #[test]
    fn a_file_is_served_from_the_outermost_project_unless_a_nearer_one_stands_apart() {
        let folder = tempfile::tempdir().unwrap();
        let variables = [("HOME".into(), folder.path().into())].into();
        let workspace = Workspace::locate(folder.path(), variables).unwrap();
        for file in ["a/toml", "a/member/toml", "a/apart/toml", "a/apart/lock", "b/lock"] {
            let path = workspace.root.join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let (markers, boundaries) = (vec!["toml".into()], vec!["lock".into()]);
        let server = Definition { markers, boundaries, ..Definition::default() };
        for (file, root) in
            [("a/member/src/x", "a"), ("a/apart/x", "a/apart"), ("b/x", ""), ("/elsewhere/x", "")]
        {
            let found = server.root_of(&workspace.root.join(file), &workspace);
            assert_eq!(found, workspace.root.join(root), "{file}");
        }
    }
}
