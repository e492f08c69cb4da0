//! What a model would spend its first step on: the date, the shell, git's state and the top of the tree.
//!
//! Invariant: it is small and quick in a workspace of any size. What it leaves out, it says.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use omp_engine::output::one_line;
use omp_host::files::disk;
use omp_host::repository::Repository;
use omp_host::{Workspace, blocking, git, process};

use crate::permissions::HiddenFiles;
use crate::shell::Shell;

const MAX_NAMED_BYTES: usize = 400;
const MAX_ENTRIES_COUNTED: usize = 2000;
/// With more tracked files than this, `git status` can take longer than all the rest of start-up.
const MAX_FILES_COMPARED: u32 = 500;
/// For a program that hangs, as on a network drive.
const PATIENCE: Duration = Duration::from_secs(2);
const UNFINISHED: [(&str, &str); 4] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
];

/// The lines that end a session's system prompt.
pub async fn first_look(workspace: &Arc<Workspace>, hidden: HiddenFiles) -> String {
    let line = async |look: fn(&Workspace, &HiddenFiles) -> Option<String>| {
        let (workspace, hidden) = (workspace.clone(), hidden.clone());
        let look = blocking(move || look(&workspace, &hidden));
        tokio::time::timeout(PATIENCE, look).await.ok().flatten()
    };
    let lines = tokio::join!(line(date), line(shell), line(git_state), line(top_of_tree));
    Vec::from_iter(<[_; 4]>::from(lines).into_iter().flatten()).join("\n")
}

fn date(_: &Workspace, _: &HiddenFiles) -> Option<String> {
    Some(jiff::Timestamp::now().strftime("Date: %F UTC").to_string())
}

/// The version of bash, unless the system prompt describes the shell already.
fn shell(workspace: &Workspace, _: &HiddenFiles) -> Option<String> {
    let Shell { bash: Some(bash), description: None } = Shell::find(workspace) else { return None };
    let mut asked = process::short_lived(&bash, &workspace.cwd, [("LC_ALL", "C")]);
    let said = asked.arg("--version").output().ok()?.stdout;
    let version = said.split_once_str("version ")?.1.split_str("(").next()?;
    Some(format!("Shell: bash {}", one_line(&version.to_str_lossy(), 20)))
}

fn git_state(workspace: &Workspace, hidden: &HiddenFiles) -> Option<String> {
    let Some(repository) = Repository::at(workspace, &workspace.root) else {
        return Some("Git: none".into());
    };
    let head = String::from_utf8(disk::read(&repository.own.join("HEAD")).ok()?).ok()?;
    let mut facts = Vec::new();
    match head.trim().strip_prefix("ref: refs/heads/") {
        // A repository in the reftable format has this placeholder.
        Some(".invalid") => {}
        Some(branch) => facts.push(format!("on {}", one_line(branch, 100))),
        None => facts.push("detached".into()),
    }
    let unfinished = UNFINISHED.iter().find(|(file, _)| repository.own.join(file).exists());
    facts.extend(unfinished.map(|(_, what)| format!("in a {what}")));
    facts.push(
        changes(&repository, workspace, hidden).unwrap_or_else(|| "changes not checked".into()),
    );
    Some(format!("Git: {}", facts.join(", ")))
}

fn changes(repository: &Repository, workspace: &Workspace, hidden: &HiddenFiles) -> Option<String> {
    let would_hang = disk::is_endless(&workspace.root.join(".gitignore"));
    if would_hang || tracked_files(&repository.own.join("index")) > MAX_FILES_COMPARED {
        return None;
    }
    let with_users_ignores = || {
        let mut git = repository.git(&["--no-optional-locks"]);
        git.env("HOME", &workspace.home);
        git
    };
    let mut status = git::without_filters(with_users_ignores).ok()?;
    status.args(["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "-unormal"]);
    let said = git::exchange(&mut status, |_| Ok(())).ok()?;
    let is_hidden = hidden.below(&workspace.root);
    let entries = said.split_str("\0").map(|entry| entry.to_str_lossy());
    // Two letters and a space stand before each path.
    let shown =
        entries.filter(|it| it.get(3..).is_some_and(|path| !is_hidden(&workspace.root.join(path))));
    let changed = Vec::from_iter(shown.map(|entry| one_line(entry.trim(), MAX_NAMED_BYTES)));
    Some(match (changed.is_empty(), said.is_empty()) {
        (true, true) => "clean".into(),
        (true, false) => "only hidden files changed".into(),
        (false, _) => some_of(&changed, ", ", ""),
    })
}

/// The count in the header of git's index.
fn tracked_files(index: &Path) -> u32 {
    let mut count = [0; 4];
    let _ = disk::open(index).and_then(|index| index.read_exact_at(&mut count, 8));
    u32::from_be_bytes(count)
}

fn top_of_tree(workspace: &Workspace, hidden: &HiddenFiles) -> Option<String> {
    let (entries, is_hidden) =
        (workspace.cwd.read_dir().ok()?.flatten(), hidden.below(&workspace.cwd));
    let entries = entries.filter(|it| it.file_name() != ".git" && !is_hidden(&it.path()));
    let name = |entry: fs::DirEntry| {
        let mark = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        format!("{}{mark}", one_line(&entry.file_name().to_string_lossy(), 100))
    };
    let mut names = Vec::from_iter(entries.take(MAX_ENTRIES_COUNTED).map(name));
    // What says least about a project is the first to be left out.
    names.sort_by_cached_key(|name| (name.starts_with('.'), !name.ends_with('/'), name.clone()));
    let or_so = if names.len() == MAX_ENTRIES_COUNTED { "at least " } else { "" };
    Some(format!(
        "Files: {}",
        if names.is_empty() { "none".into() } else { some_of(&names, " ", or_so) }
    ))
}

/// The names that fit, and a count of the others.
fn some_of(names: &[String], separator: &str, or_so: &str) -> String {
    let mut bytes = 0;
    let fits = |name: &&String| {
        bytes += name.len() + separator.len();
        bytes <= MAX_NAMED_BYTES
    };
    let (named, rest) = names.split_at(names.iter().take_while(fits).count());
    match rest.len() {
        0 => named.join(separator),
        more => format!("{} and {or_so}{more} more", named.join(separator)),
    }
}
