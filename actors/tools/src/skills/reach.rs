//! Which files someone's instructions may bring to the model.
//!
//! Invariant: a project's instructions are read with no question asked, so neither an import nor a link of theirs
//! reaches beyond the workspace unless the user allows it.

use std::path::{Path, PathBuf};

use omp_host::Config;

use super::settings::ALLOWED_PATHS;
use crate::attach::mentions::{self, Mention};

/// Whose instructions a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    Project,
}

impl Owner {
    /// The owner of a file, by where it was found and not where it leads.
    pub fn of(path: &Path, config: &Config) -> Self {
        let workspace = &config.workspace.root;
        // Run in the home folder, the workspace holds the user's own files.
        let is_users = |root: &PathBuf| path.starts_with(root) && !workspace.starts_with(root);
        let is_in_users = super::users_folders(config).iter().any(is_users);
        if path.starts_with(workspace) && !is_in_users { Self::Project } else { Self::User }
    }

    /// The real path of a file that this owner may bring in, or else a warning.
    pub fn admit(self, path: &Path, config: &Config) -> Result<PathBuf, String> {
        let real = path
            .canonicalize()
            .map_err(|error| format!("cannot read `{}`: {error}", path.display()))?;
        let holds = |allowed: &String| {
            let root = config.workspace.resolve(allowed).canonicalize();
            root.is_ok_and(|root| real.starts_with(root))
        };
        // Not `is_trusted`, which holds for any project that starts no program, unasked.
        let is_allowed = self == Self::User
            || real.starts_with(&config.workspace.root)
            || config.flags.trusted
            || config.get(&ALLOWED_PATHS).iter().any(holds);
        is_allowed.then(|| real.clone()).ok_or_else(|| {
            format!(
                "the project's instructions bring in `{}`, which is outside the workspace, so it is left out; to \
                 allow it, add it to `context.allowedPaths` or pass `--trust`",
                real.display()
            )
        })
    }
}

/// The files that the Markdown names with `@`, from `folder`. An `@word` that is no file and does not end in `.md`,
/// such as a package or a person, is only text.
pub fn imports(markdown: &str, folder: &Path, config: &Config) -> Vec<PathBuf> {
    let place = |path: &str| {
        if path.starts_with("~/") { config.workspace.resolve(path) } else { folder.join(path) }
    };
    let import = |mention: Mention| {
        let readings = mention.readings().map(place);
        let is_meant = |path: &&PathBuf| path.extension().is_some_and(|end| end == "md");
        readings.iter().find(|path| path.is_file()).or(readings.iter().find(is_meant)).cloned()
    };
    mentions::in_markdown(markdown).into_iter().filter_map(import).collect()
}
