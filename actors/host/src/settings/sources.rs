//! Where settings come from, and in which order.

use std::path::{Path, PathBuf};

use omp_engine::UserError;
use serde_json::{Map, Value};

use super::{Layer, Registry, Source, yaml};
use crate::Workspace;

/// The one settings file that omp writes.
pub fn user_file(home: &Path) -> PathBuf {
    home.join("config.yml")
}

/// The layers of the files, the variables and the `flags`, from low to high.
pub(crate) fn read_layers(
    registry: Registry,
    workspace: &Workspace,
    config_files: &[PathBuf],
    flags: Map<String, Value>,
) -> Result<Vec<Layer>, UserError> {
    let home = &workspace.home;
    let mut layers = Vec::new();
    let mut add = |source, tree| layers.push(Layer::new(registry, source, tree));

    for path in ["agent/config.yml", "agent/config.yaml"].map(|name| home.join(name)) {
        if let Some(tree) = yaml::read(&path)? {
            add(Source::Inherited(path), tree);
            break;
        }
    }
    if let Some(tree) = yaml::read_expected(&user_file(home))? {
        add(Source::User(user_file(home)), tree);
    }
    for folder in workspace.project_folders().map(|folder| folder.join(".omp")) {
        let path = folder.join("config.yml");
        if let Some(tree) = yaml::read_expected(&path)?
            && !workspace.is_home(&folder)
        {
            add(Source::Project(path), tree);
        }
    }
    for path in config_files.iter().map(|path| workspace.resolve(path)) {
        let tree = yaml::read(&path)?.ok_or_else(|| {
            UserError::usage(format!("there is no settings file {}", path.display()))
                .hint("check the path after `--config`")
        })?;
        add(Source::Extra(path), tree);
    }
    for adopt in registry.0.iter().filter_map(|area| area.adopt) {
        adopt(registry, workspace, &mut layers);
    }
    let mut add = |source, tree| layers.push(Layer::new(registry, source, tree));
    for setting in registry.settings() {
        if let Some(name) = setting.facts().variable
            && let Some(text) = workspace.variable(name)
        {
            let tree = Map::from_iter([(setting.key().to_owned(), Value::from(text))]);
            add(Source::Variable(name), tree);
        }
    }
    if !flags.is_empty() {
        add(Source::Flag, flags);
    }
    Ok(layers)
}
