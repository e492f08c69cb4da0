//! The commands that ask in every mode. The list is short on purpose: a false alarm stops an unattended run.

use std::path::{Path, PathBuf};

use super::invocation::Invocation;
use super::trace::Trace;
use super::{Shell, file_tools, wrappers};
use crate::approval::paths::{normalized, own_file_warning};

/// Folders in which nothing is a project's to delete.
const SYSTEM_TREES: &[&str] = &[
    "/bin",
    "/boot",
    "/etc",
    "/lib",
    "/lib64",
    "/sbin",
    "/System",
    "/usr/bin",
    "/usr/lib",
    "/usr/sbin",
];
/// Folders that matter as wholes, as do those above them.
const SYSTEM_FOLDERS: &[&str] = &[
    "/Applications",
    "/dev",
    "/Library",
    "/media",
    "/mnt",
    "/opt",
    "/proc",
    "/root",
    "/srv",
    "/sys",
    "/usr/local",
    "/usr/share",
    "/var/lib",
    "/Volumes",
];
const HOME_FOLDERS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".config",
    "Desktop",
    "Documents",
    "Library",
    "Movies",
    "Music",
    "Pictures",
];
const HOMEBREW: &str = "/opt/homebrew";
const ACCOUNT_FILES: &[&str] =
    &["/etc/passwd", "/etc/shadow", "/etc/group", "/etc/sudoers", "/etc/sudoers.d"];
const DISKS: &[&str] = &[
    "sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper", "dm-", "md", "loop",
    "mem", "root",
];

/// Why the line must not run unasked, if it must not.
pub fn find(trace: &Trace, shell: &dyn Shell) -> Option<String> {
    if trace.forks_for_ever {
        return Some("it is a fork bomb".into());
    }
    if trace.runs_download {
        return Some("it runs code straight from the network".into());
    }
    trace.invocations.iter().find_map(|run| {
        recursive_damage(run, shell)
            .or_else(|| by_program(run).map(String::from))
            .or_else(|| file_tools::written(run).iter().find_map(|path| by_target(path, shell)))
    })
}

/// Whether the command damages `/`, `/usr` or `/var` as a whole, which no snapshot could put back.
pub fn wrecks_the_system(run: &Invocation, shell: &dyn Shell) -> bool {
    damaged_paths(run).iter().any(|target| {
        let path = without_private(&reach(target, shell).0);
        SYSTEM_FOLDERS
            .iter()
            .map(Path::new)
            .any(|folder| folder != path && folder.starts_with(&path))
    })
}

/// What the command deletes or changes the rights to, with all that it holds.
fn damaged_paths(run: &Invocation) -> Vec<PathBuf> {
    match run.program() {
        "rm" => run.paths(run.operands()),
        "find" if run.has(&["-delete"]) => run.paths(&wrappers::found_wholesale(run)),
        "chmod" | "chown" | "chgrp" if run.has_option(&['R'], "recursive") => {
            run.paths(run.operands())
        }
        _ => Vec::new(),
    }
}

fn recursive_damage(run: &Invocation, shell: &dyn Shell) -> Option<String> {
    let deletes = matches!(run.program(), "rm" | "find");
    let verb = if deletes { "deletes" } else { "changes the rights to" };
    let workspace = shell.workspace();
    damaged_paths(run).into_iter().find_map(|target| {
        let home = shell.variable("HOME").map(|home| shell.real_path(Path::new(home)));
        let (path, only_contents) = reach(&target, shell);
        let is_precious = is_home(&path, home.as_deref())
            || (!path.starts_with(workspace) && is_system(&path))
            || path.parent().is_none();
        let goes = |folder: &Path| folder.starts_with(&path) && !(only_contents && path == folder);
        let is_workspace = goes(workspace) || shell.added_folders().iter().any(|it| goes(it));
        let what = if only_contents { "everything in " } else { "" };
        (is_precious || (deletes && is_workspace))
            .then(|| format!("it {verb} {what}`{}`", path.display()))
    })
}

/// The real folder or file that `target` names, and whether it names only what is inside.
fn reach(target: &Path, shell: &dyn Shell) -> (PathBuf, bool) {
    let is_everything = |path: &&Path| {
        matches!(
            path.file_name().and_then(|name| name.to_str()),
            Some("*" | "**" | ".*" | ".[!.]*")
        )
    };
    let named = target.ancestors().find(|path| !is_everything(path)).unwrap_or(target);
    let only_contents = named != target;
    // Deleting a link leaves alone what it leads to, unless a slash follows.
    let follows = only_contents || target.to_string_lossy().ends_with('/');
    match (named.parent(), named.file_name()) {
        (Some(parent), Some(name)) if !follows => (shell.real_path(parent).join(name), false),
        _ => (shell.real_path(named), only_contents),
    }
}

fn is_home(path: &Path, home: Option<&Path>) -> bool {
    let path = lowercase(path);
    let is_homes = |folder: &Path| folder == Path::new("/home") || folder == Path::new("/users");
    let holds = |folder: PathBuf| lowercase(folder).starts_with(&path);
    path.ancestors().take(2).any(is_homes)
        || home.is_some_and(|home| HOME_FOLDERS.iter().any(|name| holds(home.join(name))))
}

fn is_system(path: &Path) -> bool {
    let path = without_private(&lowercase(path));
    let mut folders = SYSTEM_FOLDERS.iter().chain([&HOMEBREW]);
    SYSTEM_TREES.iter().any(|tree| path.starts_with(lowercase(tree)))
        || folders.any(|folder| lowercase(folder).starts_with(&path))
}

/// The path in lower case, since a Mac's file system takes any case for the same name.
fn lowercase(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().to_string_lossy().to_lowercase().into()
}

/// The path without `/private`, into which macOS links `/etc` and `/var`.
fn without_private(path: &Path) -> PathBuf {
    Path::new("/").join(path.strip_prefix("/private").unwrap_or(path))
}

fn by_program(run: &Invocation) -> Option<&'static str> {
    if run.has(&["--help", "--version"]) {
        return None;
    }
    let verb = run.operands().next().map_or("", |operand| &operand.text);
    let on_a_disk = || {
        run.operands().any(|operand| !operand.is_known())
            || run.paths(run.operands()).iter().any(|path| is_disk(&normalized(path)))
    };
    let (applies, reason) = match run.program() {
        "rm" => (run.elevated, "it deletes files as another user"),
        program if program.starts_with("mkfs") => (on_a_disk(), "it formats a disk"),
        "mke2fs" | "mkswap" | "blkdiscard" => (on_a_disk(), "it formats a disk"),
        "wipefs" => (run.has_option(&['a'], "all") && on_a_disk(), "it formats a disk"),
        "diskutil" => (verb.to_lowercase().contains("erase"), "it formats a disk"),
        "cryptsetup" => (
            !matches!(verb, "status" | "isLuks" | "luksDump" | "benchmark"),
            "it changes a disk's encryption",
        ),
        "shutdown" => (!run.has(&["-c", "--show"]), "it stops the machine"),
        "poweroff" | "reboot" | "halt" => (true, "it stops the machine"),
        "init" | "telinit" => (matches!(verb, "0" | "6"), "it stops the machine"),
        "systemctl" => {
            (matches!(verb, "poweroff" | "reboot" | "halt" | "kexec"), "it stops the machine")
        }
        "kill" => (kills_everything(run), "it kills the first process, or every process"),
        "nc" | "ncat" | "netcat" => (
            run.has_option(&['e', 'c'], "exec") || run.has(&["--sh-exec"]),
            "it hands a program to the network",
        ),
        "omp" => (changes_omp(run), "it changes omp's own settings, keys or trust"),
        _ => return None,
    };
    applies.then_some(reason)
}

fn kills_everything(kill: &Invocation) -> bool {
    let words: Vec<_> = kill.arguments().iter().map(|word| word.text.as_str()).collect();
    let targets = match words.as_slice() {
        ["-0" | "-l" | "-L", ..] | ["-s" | "-n", "0", ..] => return false,
        ["-s" | "-n", _, targets @ ..] => targets,
        [signal, targets @ ..] if signal.starts_with('-') => targets,
        targets => targets,
    };
    targets.iter().any(|target| matches!(*target, "1" | "-1"))
}

fn changes_omp(omp: &Invocation) -> bool {
    let words: Vec<_> = omp.operands().map(|word| word.text.as_str()).collect();
    // A value of an option may come first, as in `omp --cwd .. trust`.
    (0..words.len().min(3)).any(|skipped| match &words[skipped..] {
        ["trust", rest @ ..] => rest != ["show"],
        ["config", "set" | "reset" | "edit", ..] | ["mcp", "add" | "remove", ..] => true,
        [verb, ..] => matches!(*verb, "login" | "logout"),
        [] => false,
    })
}

fn by_target(path: &Path, shell: &dyn Shell) -> Option<String> {
    if super::invocation::is_harmless_device(&normalized(path)) {
        return None;
    }
    let real = shell.real_path(path);
    if is_disk(&real) {
        Some(format!("it writes to the disk device `{}`", real.display()))
    } else if ACCOUNT_FILES.iter().any(|file| without_private(&real).starts_with(file)) {
        Some(format!("it changes the system's accounts (`{}`)", real.display()))
    } else {
        own_file_warning(&real, shell)
    }
}

fn is_disk(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str);
    name.is_some_and(|name| DISKS.iter().any(|disk| name.starts_with(disk)))
}
