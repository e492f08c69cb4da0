//! What makes two folders the same project. Read from git's own files, as a git process would cost more than a run.

use std::path::{Path, PathBuf};

use crate::files::text_file::Text;

const MAX_BYTES: u64 = 4 << 20;

/// The identity of a project. Worktrees of one repository are one project, and so are clones of one remote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The last part of its remote or path, made fit for a file name.
    pub name: String,
    /// A digest of its git remote or, with none, of its main checkout's real path.
    pub hash: String,
}

impl Project {
    /// The project that is checked out at `workspace`, which is a real path.
    pub fn of(workspace: &Path) -> Self {
        let git = common_git_folder(workspace);
        let config = git.as_ref().and_then(|git| read(&git.join("config")));
        match config.as_deref().and_then(remote) {
            Some(remote) => Self::named_by(&remote),
            None => Self::without_remote(workspace, git),
        }
    }

    fn without_remote(workspace: &Path, git: Option<PathBuf>) -> Self {
        match git {
            Some(git) if git.ends_with(".git") => Self::at(git.parent().unwrap_or(&git)),
            Some(git) => Self::at(&git),
            None => Self::at(workspace),
        }
    }

    /// Today's id of the project that a session in `cwd` recorded, which changes when a repository gains a remote.
    pub fn now(recorded: &str, cwd: &Path) -> String {
        let workspace = workspace_of(cwd);
        let is_there = recorded.is_empty()
            || recorded == Self::without_remote(workspace, common_git_folder(workspace)).id();
        if is_there { Self::of(workspace).id() } else { recorded.to_owned() }
    }

    /// The project that is this one folder, whatever it is a checkout of.
    pub fn at(folder: &Path) -> Self {
        Self::named_by(&folder.to_string_lossy())
    }

    /// The project's id, as `name-hash`.
    pub fn id(&self) -> String {
        format!("{}-{}", self.name, self.hash)
    }

    fn named_by(origin: &str) -> Self {
        let last = origin.rsplit('/').next().unwrap_or_default();
        let safe = |letter: char| {
            if letter.is_alphanumeric() || "_.".contains(letter) { letter } else { '-' }
        };
        let name: String = last.chars().take(48).map(safe).collect();
        let name = Some(name.trim_matches(['-', '.']))
            .filter(|name| !name.is_empty())
            .unwrap_or("project");
        Self { name: name.into(), hash: blake3::hash(origin.as_bytes()).to_hex()[..16].into() }
    }
}

/// The root of the repository that holds `cwd` or, outside one, `cwd`.
pub fn workspace_of(cwd: &Path) -> &Path {
    cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(cwd)
}

fn read(path: &Path) -> Option<String> {
    Text::found(path, MAX_BYTES).ok()?.map(Text::lossy)
}

/// The git folder of this one worktree.
pub fn own_git_folder(workspace: &Path) -> Option<PathBuf> {
    let git = workspace.join(".git");
    if git.is_dir() {
        return Some(git);
    }
    Some(workspace.join(read(&git)?.trim().strip_prefix("gitdir:")?.trim()))
}

/// The real path of the git folder that all of a repository's worktrees share.
pub fn common_git_folder(workspace: &Path) -> Option<PathBuf> {
    let mut git = own_git_folder(workspace)?;
    if let Some(common) = read(&git.join("commondir")) {
        git.push(common.trim());
    }
    git.canonicalize().ok()
}

/// `origin`, or else the first remote, as `host/owner/name`.
fn remote(config: &str) -> Option<String> {
    let (mut section, mut urls) = (String::new(), Vec::new());
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            section = line.to_lowercase();
        } else if let Some((key, url)) = line.split_once('=')
            && section.starts_with("[remote ")
            && key.trim().eq_ignore_ascii_case("url")
        {
            urls.push((!section.contains("\"origin\""), url.trim().trim_matches('"')));
        }
    }
    // A relative path names a different place from each checkout.
    let (_, url) = urls
        .into_iter()
        .filter(|(_, url)| !url.starts_with('.'))
        .min_by_key(|(is_other, _)| *is_other)?;
    Some(without_access(url))
}

/// A remote's URL without its scheme, user, password and port, so that it is the same over SSH and HTTPS.
fn without_access(url: &str) -> String {
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or(("", url)),
    };
    let host = host.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{}/{}", host.to_lowercase(), path.trim_matches('/').trim_end_matches(".git"))
}

#[cfg(test)]
mod tests {
    use omp_test_support::Scenario;

    use super::*;

    #[test]
    fn worktrees_and_clones_are_one_project_and_namesakes_are_not() {
        let scratch = Scenario::new("omp", []);
        let (root, git) = (&scratch.project, |line: &str| scratch.git(line.split(' ')));
        let [shop, branch, namesake] = ["shop", "branch", "other/shop"].map(|name| root.join(name));
        git("init -q shop");
        git("init -q other/shop");
        git("-C shop commit -q --allow-empty -m first");
        git("-C shop worktree add -q ../branch");
        assert_eq!(Project::of(&branch), Project::at(&shop));
        assert_eq!(Project::of(&namesake).name, "shop");
        assert_ne!(Project::of(&namesake), Project::of(&shop));

        git("-C shop remote add fork https://example.com/me/fork");
        git("-C shop remote add origin git@Example.com:team/store.git");
        git("-C other/shop remote add upstream https://me:word@example.com:443/team/store/");
        assert_eq!(Project::of(&branch), Project::of(&namesake));
        assert!(Project::of(&shop).id().starts_with("store-"));
    }
}
