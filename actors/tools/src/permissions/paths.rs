//! The path in a rule: a pattern of `.gitignore`, whose start says which folder it counts from.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use omp_engine::approval::paths::normalized;
use omp_host::Config;
use omp_host::files::{accents, disk};

/// The folders that patterns count from.
pub(super) struct Anchors<'a> {
    /// For `/path`.
    pub source: Vec<PathBuf>,
    /// For `path` and `./path`.
    pub current: Vec<PathBuf>,
    /// For `~/path`.
    pub home: Option<&'a str>,
}

/// The absolute paths that a pattern covers, with all that lies below them. A pattern that `restricts` matches
/// generously: in any letter case, as a Mac's disk does, and a lone folder's name at any depth.
pub(super) fn compile(
    pattern: &str,
    anchors: &Anchors,
    restricts: bool,
) -> Result<GlobSet, String> {
    let (starts, rest, is_relative) = if let Some(rest) = pattern.strip_prefix("//") {
        (vec!["/".into()], rest, false)
    } else if let Some(rest) = pattern.strip_prefix("~/").or((pattern == "~").then_some("")) {
        (anchors.home.map(PathBuf::from).into_iter().collect(), rest, false)
    } else if let Some(rest) = pattern.strip_prefix('/') {
        (anchors.source.clone(), rest, false)
    } else {
        (anchors.current.clone(), pattern.trim_start_matches("./"), true)
    };
    let rest = rest.trim_end_matches('/');
    let stem = rest.strip_suffix("/**").unwrap_or(rest);
    let is_name =
        !(if restricts { stem } else { rest }).contains('/') && !["", ".", ".."].contains(&stem);
    let stem = if is_relative && is_name { format!("**/{stem}") } else { stem.to_owned() };

    let parts: Vec<_> = stem.split('/').collect();
    let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
    let wild: String = parts[plain..].iter().flat_map(|part| ["/", part]).collect();
    let mut globs = Vec::new();
    for folder in starts.iter().flat_map(|start| both(&start.join(parts[..plain].join("/")))) {
        let folder = globset::escape(folder.to_string_lossy().trim_end_matches('/'));
        let whole = format!("{folder}{wild}");
        for glob in [accents::composed(&whole), accents::decomposed(&whole)] {
            globs.extend([format!("{glob}/**"), glob.to_string()]);
        }
    }
    globs.sort();
    globs.dedup();
    let mut set = GlobSet::builder();
    for glob in globs {
        let built =
            GlobBuilder::new(&glob).literal_separator(true).case_insensitive(restricts).build();
        set.add(built.map_err(|error| error.kind().to_string())?);
    }
    set.build().map_err(|error| error.kind().to_string())
}

/// The path as it is written, and where its links lead.
pub(super) fn both(path: &Path) -> [PathBuf; 2] {
    [normalized(path), disk::real_path(path).unwrap_or_else(|_| normalized(path))]
}

/// Each way to spell the path that a rule could mean: also as the same file in the workspace that the rules are about,
/// if it lies in another checkout of the project.
pub(super) fn spellings(path: &Path, config: &Config) -> Vec<PathBuf> {
    let original = &config.original().workspace;
    let mut all = both(path).to_vec();
    for checkout in [&config.workspace.root, &original.main_root()] {
        all.extend(all[1].strip_prefix(checkout).map(|within| original.root.join(within)));
    }
    all.dedup();
    all
}
