//! A bounded look at what a call's targets hold.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::worth::{Appraiser, Worth};
use super::{Action, Spared, Target};
use crate::approval::paths::{Kind, Places};

/// The most that is saved for one call. Beyond it, omp asks.
const MAX_SAVED: Size = Size { files: 100_000, bytes: 1 << 30 };
/// The most that is saved, for one call, of what is not lost or may be build output.
const MAX_OPTIONAL: Size = Size { files: 2_000, bytes: 64 << 20 };
/// The most entries that are looked at for one call, saved or not.
const MAX_VISITS: usize = 300_000;
/// What a git folder's history is made of. Its other files, such as hooks and settings, are saved like any.
const HISTORY: &[&str] =
    &["HEAD", "objects", "refs", "packed-refs", "reftable", "logs", "modules", "worktrees", "lfs"];

#[derive(Clone, Copy, Default)]
struct Size {
    files: usize,
    bytes: u64,
}

/// A target holds more than may be saved or looked through.
struct TooLarge;

/// Gathers what must be saved for one call.
pub struct Survey<'a> {
    places: &'a dyn Places,
    appraiser: Appraiser<'a>,
    real_folders: HashMap<PathBuf, PathBuf>,
    /// The targets that are saved whole, so that none is counted twice.
    saved_whole: HashSet<PathBuf>,
    to_save: Vec<PathBuf>,
    required: Size,
    optional: Size,
    visits: usize,
    /// The first thing in the current target that cannot be saved.
    obstacle: Option<String>,
}

impl<'a> Survey<'a> {
    pub fn new(places: &'a dyn Places) -> Self {
        Self {
            places,
            appraiser: Appraiser::new(places),
            real_folders: HashMap::new(),
            saved_whole: HashSet::new(),
            to_save: Vec::new(),
            required: Size::default(),
            optional: Size::default(),
            visits: 0,
            obstacle: None,
        }
    }

    /// The real paths to save, none of them within another. There are none while nothing can be saved.
    pub fn finish(mut self) -> Vec<PathBuf> {
        if self.to_save.is_empty() || !self.places.can_save() {
            return Vec::new();
        }
        self.to_save.sort();
        self.to_save.dedup_by(|later, earlier| later.starts_with(earlier));
        self.to_save
    }

    /// Whether the real path of a folder is build output, a cache or temporary.
    pub fn is_disposable(&mut self, folder: &Path) -> bool {
        self.appraiser.worth(folder, Kind::Folder) == Worth::Disposable
    }

    /// Takes in as much of `target` as can be saved, and says why not if something in it would be lost.
    pub fn add(&mut self, target: &Target) -> Option<String> {
        let path = self.locate(target);
        let kind = self.places.entry(&path)?.kind;
        if let Action::RemoveTree(spared) = &target.action
            && kind == Kind::Folder
            && self.appraiser.is_temporary(&path)
        {
            return self.add_temporary_folder(&path, spared);
        }
        let worth = self.appraiser.worth(&path, kind);
        let is_left_alone = kind == Kind::Folder
            && match target.action {
                Action::Overwrite | Action::Append => true,
                Action::Unlink => {
                    git_folder_of(&path).is_some()
                        || self.places.children(&path).is_none_or(|all| !all.is_empty())
                }
                Action::RemoveTree(_) | Action::Move => false,
            };
        if is_left_alone || worth == Worth::Disposable || self.saved_whole.contains(&path) {
            return None;
        }
        if let Some(git) = git_folder_of(&path) {
            if path.extension().is_some_and(|ending| ending == "lock") {
                return None;
            }
            if path == git || HISTORY.iter().any(|name| path.starts_with(git.join(name))) {
                return Some(lost_history(git));
            }
        }

        let is_lost = !matches!(target.action, Action::Append | Action::Move);
        let mut is_optional = !is_lost || worth == Worth::Doubtful;
        let spared = match &target.action {
            Action::RemoveTree(spared) => spared,
            _ => &Spared::default(),
        };
        let before = self.to_save.len();
        let mut outcome = self.attempt(&path, kind, is_optional, spared);
        if outcome.is_err() && is_lost && is_optional && self.appraiser.may_hold_work(&path) {
            is_optional = false;
            outcome = self.attempt(&path, kind, is_optional, spared);
        }
        if matches!(outcome, Ok(true)) {
            self.saved_whole.insert(path.clone());
        }
        let obstacle = self.obstacle.take().filter(|_| is_lost);
        if obstacle.is_some() || is_optional {
            return obstacle;
        }
        if outcome.is_err() {
            return Some(format!(
                "it destroys `{}`, and omp saves at most {} GiB or {} files for one call",
                path.display(),
                MAX_SAVED.bytes >> 30,
                MAX_SAVED.files
            ));
        }
        let is_ordinary = self.places.folder_of(&path).is_some();
        (self.to_save.len() > before && !is_ordinary && !self.places.can_save()).then(|| {
            format!("it destroys `{}`, outside the workspace, while undo is off", path.display())
        })
    }

    /// Takes in a temporary folder that is deleted, if it is a repository, which may be somebody's project. Its files
    /// are saved if they are small. A clone's unpushed commits are a loss, and so is a history that is no scratch work.
    fn add_temporary_folder(&mut self, folder: &Path, spared: &Spared) -> Option<String> {
        let git = folder.join(".git");
        let kind = self.places.entry(&git).filter(|_| !spared.repositories)?.kind;
        _ = self.attempt(folder, Kind::Folder, true, spared);
        self.obstacle = None;
        let deletes_history = kind == Kind::Folder && !spared.has_name(".git");
        let is_only_here =
            || self.is_pushed(folder).map_or_else(|| self.has_own_past(folder), |pushed| !pushed);
        (deletes_history && is_only_here()).then(|| lost_history(&git))
    }

    /// Whether a repository has a commit from over a day ago that the workspace lacks. Neither one that was made to try
    /// something nor a copy of the workspace has.
    fn has_own_past(&self, folder: &Path) -> bool {
        let old = ["git", "rev-list", "-n1", "--all", "--before=1.day.ago"];
        self.places.inspect(folder, &old).filter(|found| !found.is_empty()).is_some_and(|commit| {
            let is_known = ["git", "cat-file", "-e", commit.trim()];
            self.places.inspect(self.places.workspace(), &is_known).is_none()
        })
    }

    /// The real path of what is acted on. Deleting a link leaves alone what it leads to, unless a slash follows.
    fn locate(&mut self, Target { path, action }: &Target) -> PathBuf {
        let follows = matches!(action, Action::Overwrite | Action::Append)
            || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !follows => {
                let known = self.real_folders.entry(parent.to_owned());
                known.or_insert_with(|| self.places.real_path(parent)).join(name)
            }
            _ => self.places.real_path(path),
        }
    }

    /// Visits `path`, and saves none of it if it turns out too large.
    fn attempt(
        &mut self,
        path: &Path,
        kind: Kind,
        is_optional: bool,
        spared: &Spared,
    ) -> Result<bool, TooLarge> {
        let (count, required, optional) = (self.to_save.len(), self.required, self.optional);
        let outcome = self.visit(path, kind, is_optional, spared);
        if outcome.is_err() {
            self.to_save.truncate(count);
            self.required = required;
            self.optional = optional;
        }
        outcome
    }

    /// Lists `path` to be saved or, if something in it is left out, its other parts. True if nothing is left out.
    fn visit(
        &mut self,
        path: &Path,
        kind: Kind,
        is_optional: bool,
        spared: &Spared,
    ) -> Result<bool, TooLarge> {
        self.visits += 1;
        if self.visits > MAX_VISITS {
            return Err(TooLarge);
        }
        if kind == Kind::Special {
            return Ok(false);
        }
        if kind != Kind::Link && !self.places.is_readable(path) {
            if !is_optional {
                self.note(format!(
                    "it destroys `{}`, which omp cannot read to save",
                    path.display()
                ));
            }
            return Ok(false);
        }
        if kind == Kind::Folder {
            return self.visit_folder(path, is_optional, spared);
        }
        let (size, limit) = if is_optional {
            (&mut self.optional, MAX_OPTIONAL)
        } else {
            (&mut self.required, MAX_SAVED)
        };
        size.files += 1;
        size.bytes += self.places.entry(path).map_or(0, |entry| entry.bytes);
        if size.files > limit.files || size.bytes > limit.bytes {
            return Err(TooLarge);
        }
        self.to_save.push(path.to_owned());
        Ok(true)
    }

    fn visit_folder(
        &mut self,
        folder: &Path,
        is_optional: bool,
        spared: &Spared,
    ) -> Result<bool, TooLarge> {
        let children = self.places.children(folder).unwrap_or_default();
        let holds = |name: &str| children.iter().any(|(child, _)| child.ends_with(name));
        if spared.repositories && holds(".git") {
            return Ok(false);
        }
        if ["HEAD", "objects", "refs"].into_iter().all(holds) {
            self.note(lost_history(folder));
            return Ok(false);
        }
        let (start, mut is_whole) = (self.to_save.len(), true);
        for (child, kind) in &children {
            let name = child.file_name().unwrap_or_default();
            if spared.has_name(name) {
                is_whole = false;
            } else if name == ".git" {
                is_whole = false;
                if *kind != Kind::Folder {
                    // It only points to a history that is kept elsewhere.
                    self.visit(child, *kind, is_optional, spared)?;
                } else if self.obstacle.is_none() && !self.is_spare_clone(folder) {
                    self.note(lost_history(child));
                }
            } else {
                is_whole &= match self.appraiser.own_worth(child, *kind) {
                    Worth::Disposable => false,
                    Worth::Doubtful if !is_optional => {
                        match self.attempt(child, *kind, true, spared) {
                            Err(TooLarge) if self.appraiser.may_hold_work(child) => {
                                self.visit(child, *kind, false, spared)?
                            }
                            outcome => outcome.unwrap_or(false),
                        }
                    }
                    Worth::Doubtful | Worth::Precious => {
                        self.visit(child, *kind, is_optional, spared)?
                    }
                };
            }
        }
        if is_whole {
            self.to_save.truncate(start);
            self.to_save.push(folder.to_owned());
        }
        Ok(is_whole)
    }

    /// Whether `folder` is a clone within the workspace, with no commit or stash that its remotes lack.
    fn is_spare_clone(&self, folder: &Path) -> bool {
        folder.parent().is_some_and(|parent| parent.starts_with(self.places.workspace()))
            && self.is_pushed(folder) == Some(true)
    }

    /// Whether the remotes of a clone have all its commits and stashes, or none if it is no clone.
    fn is_pushed(&self, folder: &Path) -> Option<bool> {
        let commit = |selection: &[&str]| {
            self.places.inspect(folder, &[&["git", "rev-list", "-n1"], selection].concat())
        };
        commit(&["--remotes"]).filter(|found| !found.is_empty())?;
        Some(commit(&["--exclude=refs/tags/*", "--all", "--not", "--remotes"])?.is_empty())
    }

    fn note(&mut self, obstacle: String) {
        self.obstacle.get_or_insert(obstacle);
    }
}

/// The `.git` that `path` is or lies in, or the bare repository, such as `project.git`, whose history it is part of.
fn git_folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| {
        let is_bare = folder.extension().is_some_and(|ending| ending == "git")
            && HISTORY.iter().any(|name| path.starts_with(folder.join(name)));
        is_bare || folder.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
    })
}

fn lost_history(git: &Path) -> String {
    format!("it destroys git history in `{}`, which undo cannot bring back", git.display())
}
