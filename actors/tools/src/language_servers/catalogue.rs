//! Which language servers there are, and which of them are here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use omp_host::process::find_program;
use omp_host::trust::installed::NODE_PACKAGES;
use omp_host::{Config, Workspace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::SERVERS;

const KNOWN: &str = include_str!("known.json");
/// A project's folders of packages, each with the folder of its programs.
const PROJECT_FOLDERS: [(&str, &str); 2] = [("node_modules", ".bin"), (".venv", "bin")];

/// In the settings, what a known server's entry leaves out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Definition {
    pub command: Vec<String>,
    /// The protocol's name for the language, by a file's extension.
    pub extensions: BTreeMap<String, String>,
    /// Files that show a project to be the server's. With none, every project is.
    pub markers: Vec<String>,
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
            initialization_options: either(
                self.initialization_options,
                known.initialization_options,
            ),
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

    /// The workspace or else the working folder, if it has a marker.
    pub fn root<'a>(&self, workspace: &'a Workspace) -> Option<&'a Path> {
        let below = Some(&*workspace.cwd).filter(|cwd| *cwd != workspace.root);
        let has_marker = |folder: &&Path| {
            self.markers.is_empty()
                || self.markers.iter().any(|marker| folder.join(marker).exists())
        };
        std::iter::once(&*workspace.root).chain(below).find(has_marker)
    }

    /// The project's own copy, if it and the project are trusted, before the one on `PATH`.
    pub fn program(&self, config: &Config) -> Option<PathBuf> {
        let name = self.command.first()?;
        let root = self.root(&config.workspace).unwrap_or(&config.workspace.root);
        let mut folders = PROJECT_FOLDERS.iter().filter(|_| !name.contains('/'));
        let own = folders.find_map(|(packages, programs)| {
            let packages = root.join(packages);
            let program = find_program(packages.join(programs).join(name), &config.workspace)?;
            config.trusts_packages(&packages).then_some(program)
        });
        own.filter(|_| config.is_trusted()).or_else(|| find_program(name, &config.workspace))
    }

    /// A folder that is not trusted, and whose code the server would load even if it came from `PATH`.
    pub fn untrusted_packages(&self, config: &Config) -> Option<&'static str> {
        let loads_typescript = self.extensions.values().any(|language| language == "typescript");
        let root = self.root(&config.workspace).unwrap_or(&config.workspace.root);
        NODE_PACKAGES.into_iter().filter(|_| loads_typescript).find(|name| {
            let packages = root.join(name);
            packages.join("typescript").exists() && !config.trusts_packages(&packages)
        })
    }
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
}
