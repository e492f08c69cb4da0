//! Where settings come from, and in which order.

use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use omp_engine::UserError;
use serde_json::{Map, Value};

use super::{Layer, Registry, Source, yaml};
use crate::Environment;

/// The one settings file that omp writes.
pub fn user_file(home: &Path) -> PathBuf {
    home.join("config.yml")
}

/// From low to high.
pub(crate) fn read_layers(environment: &Environment) -> Result<Vec<Layer>, UserError> {
    let Environment { home, options, .. } = environment;
    let mut layers = Vec::new();
    let mut add = |source, tree| layers.push(Layer::new(Registry::ALL, source, tree));

    for path in ["agent/config.yml", "agent/config.yaml"].map(|name| home.join(name)) {
        if let Some(tree) = yaml::read(&path)? {
            add(Source::Inherited(path), tree);
            break;
        }
    }
    if let Some(tree) = yaml::read_expected(&user_file(home))? {
        add(Source::User(user_file(home)), tree);
    }
    for folder in environment.project_folders().map(|folder| folder.join(".omp")) {
        let path = folder.join("config.yml");
        if let Some(tree) = yaml::read_expected(&path)?
            && !environment.is_home(&folder)
        {
            add(Source::Project(path), tree);
        }
    }
    for path in options.config_files.iter().map(|path| environment.resolve(path)) {
        let tree = yaml::read(&path)?.ok_or_else(|| {
            UserError::usage(format!("there is no settings file {}", path.display()))
                .hint("check the path after `--config`")
        })?;
        add(Source::Extra(path), tree);
    }
    crate::memory::settings::adopt_older_forms(environment, &mut layers);
    let mut add = |source, tree| layers.push(Layer::new(Registry::ALL, source, tree));
    for setting in Registry::ALL.settings() {
        if let Some(name) = setting.facts().variable
            && let Some(text) = environment.variable(name)
        {
            let tree = Map::from_iter([(setting.key().to_owned(), Value::from(text))]);
            add(Source::Variable(name), tree);
        }
    }
    let overridden = environment.overridden.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let flags: Map<_, _> = options.overrides.iter().cloned().chain(overridden).collect();
    if !flags.is_empty() {
        add(Source::Flag, flags);
    }
    Ok(layers)
}
