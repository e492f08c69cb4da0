//! Where manifests are: `<kind>/<name>.yml`, in omp's own folders alone, since trust covers no others.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::Environment;
use crate::definitions::settings::EXTENSIONS;
use crate::settings::file;

#[derive(Clone, Debug)]
pub struct Origin {
    /// The manifest's name, in lower case and without its extension.
    pub name: String,
    pub path: PathBuf,
    pub is_projects: bool,
}

/// The project's first, then the user's, trusted or not. A subagent's worktree has no say: it lacks ignored files, and
/// the subagent can change it.
pub fn find(environment: &Environment, kind: &str) -> Vec<Origin> {
    let Environment { home, cwd, workspace, .. } = environment.topmost();
    if !environment.setting(&EXTENSIONS) {
        return Vec::new();
    }
    let projects = [cwd].into_iter().chain((cwd != workspace).then_some(workspace));
    let roots = projects.map(|root| (root.join(".omp"), true));
    let mut found = Vec::new();
    for (root, is_projects) in roots.chain([(home.clone(), false), (home.join("agent"), false)]) {
        let entries = root.join(kind).read_dir().into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        // Run in the home folder, the project's `.omp` is the user's own.
        if paths.is_empty() || is_projects && root.canonicalize().ok() == home.canonicalize().ok() {
            continue;
        }
        paths.sort();
        let origin = |path: PathBuf| Some(Origin { name: name_of(&path)?, path, is_projects });
        found.extend(paths.into_iter().filter_map(origin));
    }
    found
}

fn name_of(path: &Path) -> Option<String> {
    let file = path.file_name()?.to_str()?.to_lowercase();
    let name = file.strip_suffix(".yml").or(file.strip_suffix(".yaml"))?;
    (!file.starts_with('.')).then(|| name.to_owned())
}

/// Those that may run and make sense. What is wrong with the others joins `warnings`.
pub fn load<Manifest>(
    environment: &Environment,
    kind: &str,
    warnings: &mut Vec<String>,
    parse: impl Fn(&Origin, Map<String, Value>) -> Result<Manifest, String>,
) -> Vec<(Origin, Manifest)> {
    let mut origins = find(environment, kind);
    if origins.iter().any(|origin| origin.is_projects) && !environment.topmost().is_trusted() {
        origins.retain(|origin| !origin.is_projects);
    }
    let read = |origin: &Origin| {
        let keys = file::read_yaml(&origin.path).map_err(|error| error.message)?;
        let keys = keys.ok_or("it links to nothing".to_owned());
        keys.and_then(|keys| parse(origin, keys))
            .map_err(|reason| format!("{} is not valid: {reason}", origin.path.display()))
    };
    let mut loaded = Vec::new();
    for origin in origins {
        match read(&origin) {
            Ok(manifest) => loaded.push((origin, manifest)),
            Err(fault) => warnings.push(format!("{fault}; it is left out until you correct it")),
        }
    }
    loaded
}
