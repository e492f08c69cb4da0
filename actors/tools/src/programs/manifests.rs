//! Where manifests are: `<kind>/<name>.yml`, in omp's own folders alone, since trust covers no others.

use std::io::ErrorKind;
use std::path::PathBuf;

use omp_engine::UserError;
use omp_host::Config;
use omp_host::settings::yaml;
use serde_json::{Map, Value};

use crate::skills;
use crate::skills::settings::EXTENSIONS;

const MAX_OF_A_KIND: usize = 256;

/// Where a manifest is, and whose it is.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The manifest's name, in lower case and without its extension.
    pub name: String,
    pub path: PathBuf,
    pub is_projects: bool,
}

/// The manifests of a kind: the project's first, then the user's, trusted or not. An error stands for a folder that
/// cannot be read.
pub fn find(config: &Config, kind: &str) -> Vec<Result<Origin, UserError>> {
    if !config.get(&EXTENSIONS) {
        return Vec::new();
    }
    let mut found = Vec::new();
    let projects = config.workspace.project_folders().rev().map(|root| (root.join(".omp"), true));
    let users =
        [(config.workspace.home.clone(), false), (config.workspace.home.join("agent"), false)];
    for (root, is_projects) in projects.chain(users) {
        let folder = root.join(kind);
        let files = match skills::visible_names(&folder) {
            Ok(files) => files,
            Err(error) if error.kind() == ErrorKind::NotADirectory => continue,
            Err(error) => {
                let problem = format!("cannot read {}: {error}", folder.display());
                found.push(Err(UserError::new(problem)));
                continue;
            }
        };
        if is_projects && config.workspace.is_home(&root) {
            continue;
        }
        if files.is_empty() {
            found.extend(omp_host::settings::file::check_absent(&folder).err().map(Err));
        }
        let origin =
            |file| Some(Origin { name: name_of(file)?, path: folder.join(file), is_projects });
        found.extend(files.iter().map(String::as_str).filter_map(origin).map(Ok));
    }
    found
}

/// Some editors add `.txt` to a name, and hide it.
fn name_of(file: &str) -> Option<String> {
    let file = file.to_lowercase();
    let file = file.trim_end_matches(".txt");
    file.strip_suffix(".yml").or(file.strip_suffix(".yaml")).map(str::to_owned)
}

/// The manifests of one kind, by whether they may run.
pub struct Loaded<Manifest> {
    /// Each of those that may run, or what is wrong with it.
    pub admitted: Vec<Result<(Origin, Manifest), UserError>>,
    pub untrusted: Vec<Origin>,
}

/// Finds and reads the manifests of a kind.
pub fn load<Manifest>(
    config: &Config,
    kind: &str,
    parse: impl Fn(&Origin, Map<String, Value>) -> Result<Manifest, String>,
) -> Loaded<Manifest> {
    let (mut origins, mut untrusted) = (find(config, kind), Vec::new());
    let is_projects = |found: &Result<Origin, _>| found.as_ref().is_ok_and(|it| it.is_projects);
    if origins.iter().any(is_projects) && !config.is_trusted() {
        untrusted.extend(origins.extract_if(.., |found| is_projects(found)).flatten());
    }
    let admit = |(found, count): (Result<Origin, UserError>, usize)| {
        let origin = found?;
        if count == MAX_OF_A_KIND {
            let path = origin.path.display();
            return Err(UserError::new(format!(
                "{path} is past the limit of {MAX_OF_A_KIND} {kind}"
            )));
        }
        read(&origin, &parse).map(|manifest| (origin, manifest))
    };
    Loaded { admitted: origins.into_iter().zip(0..=MAX_OF_A_KIND).map(admit).collect(), untrusted }
}

/// Reads one manifest, whether or not it is trusted.
pub fn read<Manifest>(
    origin: &Origin,
    parse: impl Fn(&Origin, Map<String, Value>) -> Result<Manifest, String>,
) -> Result<Manifest, UserError> {
    let keys = yaml::read(&origin.path)?.ok_or("it is gone".to_owned());
    keys.and_then(|keys| parse(origin, keys)).map_err(|reason| {
        UserError::new(format!("{} is not valid: {reason}", origin.path.display()))
    })
}
