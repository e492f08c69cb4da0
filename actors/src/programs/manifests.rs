//! Where manifests are: `<kind>/<name>.yml`, in omp's own folders alone, since trust covers no others.

use std::path::PathBuf;

use omp_engine::UserError;
use serde_json::{Map, Value};

use crate::Environment;
use crate::definitions::{self, settings::EXTENSIONS};
use crate::settings::yaml;

const MOST_OF_A_KIND: usize = 256;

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
    if !environment.setting(&EXTENSIONS) {
        return Vec::new();
    }
    let (topmost, mut found) = (environment.topmost(), Vec::new());
    let projects = topmost.project_folders().rev().map(|root| (root.join(".omp"), true));
    let users = [(topmost.home.clone(), false), (topmost.home.join("agent"), false)];
    for (root, is_projects) in projects.chain(users) {
        let folder = root.join(kind);
        let files = definitions::names_in(&folder);
        if files.is_empty() || is_projects && topmost.is_home(&root) {
            continue;
        }
        let origin =
            |file| Some(Origin { name: name_of(file)?, path: folder.join(file), is_projects });
        found.extend(files.iter().map(String::as_str).filter_map(origin));
    }
    found
}

/// Some editors add `.txt` to a name, and hide it.
fn name_of(file: &str) -> Option<String> {
    let file = file.to_lowercase();
    let file = file.trim_end_matches(".txt");
    file.strip_suffix(".yml").or(file.strip_suffix(".yaml")).map(str::to_owned)
}

/// Each of those that may run, or what is wrong with it.
pub fn load<Manifest>(
    environment: &Environment,
    kind: &str,
    parse: impl Fn(&Origin, Map<String, Value>) -> Result<Manifest, String>,
) -> Vec<Result<(Origin, Manifest), UserError>> {
    let mut origins = find(environment, kind);
    if origins.iter().any(|origin| origin.is_projects) && !environment.topmost().is_trusted() {
        origins.retain(|origin| !origin.is_projects);
    }
    let read = |(origin, count): (Origin, usize)| {
        let path = origin.path.display();
        if count == MOST_OF_A_KIND {
            return Err(UserError::new(format!(
                "{path} is past the limit of {MOST_OF_A_KIND} {kind}"
            )));
        }
        let keys = yaml::read(&origin.path)?.ok_or("it links to nothing".to_owned());
        match keys.and_then(|keys| parse(&origin, keys)) {
            Ok(manifest) => Ok((origin, manifest)),
            Err(reason) => Err(UserError::new(format!("{path} is not valid: {reason}"))),
        }
    };
    origins.into_iter().zip(0..=MOST_OF_A_KIND).map(read).collect()
}
