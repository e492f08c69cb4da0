//! What on the machine can make a reader do harm: a program that stands in for it, and the files that it is given.

use std::path::{Path, PathBuf};

use super::git;
use crate::approval::shell::Shell;
use crate::approval::shell::invocation::{Argument, Invocation};

/// The readers that show nothing of what a file holds.
const SHOW_NO_CONTENT: &str = "basename cd date df dirname du echo false find ls printf pwd readlink realpath \
    seq sleep stat test tr tree true uname which whoami";
const PRIVATE_TREES: [&str; 6] = ["/dev", "/etc", "/private/etc", "/proc", "/run", "/sys"];

/// Whether a reader is the machine's own program and is given no protected file, in whichever of `folders` it runs.
pub fn are_harmless(run: &Invocation, folders: &[PathBuf], shell: &dyn Shell) -> bool {
    let program = run.program();
    let helpers = if program == "git" { &["bash", "git-lfs"][..] } else { &["bash"] };
    let mut programs = helpers.iter().chain([&program]);
    if programs.any(|name| may_be_the_projects(name, folders, shell)) {
        return false;
    }
    // That file may hold `--pre`.
    if program == "rg" && shell.variable("RIPGREP_CONFIG_PATH").is_some() {
        return false;
    }
    SHOW_NO_CONTENT.split(' ').any(|name| name == program)
        || !folders.iter().any(|folder| {
            let folder =
                if program == "git" { folder.join(git::folder_of(run)) } else { folder.clone() };
            is_protected(&folder, shell)
                || run.arguments().iter().any(|word| names_protected(word, &folder, shell))
        })
}

/// Whether the `PATH` can lead to a program of this name that the repository has brought or the model has written.
fn may_be_the_projects(program: &str, folders: &[PathBuf], shell: &dyn Shell) -> bool {
    // Without a `PATH`, bash also looks in its folder.
    shell.variable("PATH").unwrap_or(".").split(':').map(Path::new).any(|entry| {
        folders.iter().map(|folder| folder.join(entry).join(program)).any(|path| {
            let is_inside = |path: &Path| shell.folder_of(&shell.real_path(path)).is_some();
            shell.entry(&path).is_some()
                && (entry.is_relative() || is_inside(entry) || is_inside(&path))
        })
    })
}

/// Whether an argument, or the value in `--option=VALUE`, may be a protected file.
fn names_protected(word: &Argument, folder: &Path, shell: &dyn Shell) -> bool {
    let text = word.text.as_str();
    let value = text.split_once('=').filter(|_| text.starts_with('-')).map_or(text, |(_, it)| it);
    let path = folder.join(value);
    // The shell's choice cannot be told from here, so it must be among the workspace's plain names.
    let is_open = word.expands
        && (value.contains(',')
            || value.split('/').any(|name| name.starts_with('.') && name != ".")
            || !shell.real_path(&path).starts_with(shell.workspace()));
    is_open || is_protected(&path, shell)
}

/// Whether a path may hold keys. A pipeline can reshape a key so that masking does not know it, which `read` cannot.
fn is_protected(path: &Path, shell: &dyn Shell) -> bool {
    let path = shell.real_path(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_key_file =
        name.starts_with(".env") || [".env", ".pem", ".key"].iter().any(|it| name.ends_with(it));
    let home = shell.variable("HOME").map(|home| shell.real_path(Path::new(home)));
    if is_key_file
        || shell.is_omps_own(&path)
        || home.as_ref().is_some_and(|home| home.starts_with(&path))
    {
        return true;
    }
    let holds_home = home.is_some_and(|home| home.starts_with(shell.workspace()));
    if path.starts_with(shell.workspace()) && !holds_home {
        return false;
    }
    let is_hidden = path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    is_hidden
        || (path != Path::new("/dev/null")
            && PRIVATE_TREES.iter().any(|tree| path.starts_with(tree)))
}
