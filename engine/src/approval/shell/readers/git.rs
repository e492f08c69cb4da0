//! The git commands that only read, and the settings with which even those start a program.
//!
//! A repository can bring its own settings, in a `.git` that was downloaded with it or as a bare repository among its
//! files. Its `.gitattributes` can also pick any driver that the user's settings define.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::programs::has_option;
use crate::approval::shell::Shell;
use crate::approval::shell::invocation::Invocation;

/// The settings that git runs with when it runs unasked as a reader. Even `git status` would start a file monitor and a
/// hook.
pub const GIT_READER_SETTINGS: [(&str, &str); 2] =
    [("core.fsmonitor", "false"), ("core.hooksPath", "/dev/null")];

const READERS: &str = "blame cat-file check-ignore cherry count-objects diff diff-tree for-each-ref grep log \
    ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status";
/// The options that write a file, or start a manual, a pager, gpg, a merge driver or a command for other repositories.
const ACTIVE_OPTIONS: &str =
    "output help open-files-in-pager show-signature remerge-diff diff-merges alternate-refs";
/// The options with which `git branch` and `git tag` take an operand for a filter, and not for a name to create.
const FILTERS: &str = "--list --contains --no-contains --merged --no-merged --points-at";
const LISTING_OPTIONS: &str =
    "-a -r -v -vv -av -avv -l --all --remotes --verbose --show-current --no-color";
const MAX_REPOSITORIES: usize = 32;

/// A git command: the folder that `-C` leads to, and the words from the subcommand on. Any other option before the
/// subcommand is left among the words, where it matches none.
fn split(run: &Invocation) -> (PathBuf, Vec<&str>) {
    let mut folder = PathBuf::new();
    let mut words = run.arguments();
    loop {
        match words {
            [option, path, rest @ ..] if option.text == "-C" && !path.expands => {
                folder.push(&path.text);
                words = rest;
            }
            [option, rest @ ..] if option.text == "--no-pager" => words = rest,
            _ => return (folder, words.iter().map(|word| word.text.as_str()).collect()),
        }
    }
}

/// Where the command's relative paths start from, relative to the shell's folder.
pub fn folder_of(run: &Invocation) -> PathBuf {
    split(run).0
}

/// Whether a git command only reads, going by its arguments.
pub fn is_reader(run: &Invocation) -> bool {
    let (_, words) = split(run);
    let is_among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let reads = match words[..] {
        ["branch" | "tag", ref rest @ ..] => {
            let filters = rest.iter().any(|word| is_among(FILTERS, word) || *word == "-l");
            rest.iter().all(|word| {
                is_among(FILTERS, word)
                    // For `git tag`, the others sign or verify.
                    || (is_among(LISTING_OPTIONS, word) && (words[0] == "branch" || *word == "-l"))
                    || word.starts_with("--sort=")
                    || word.starts_with("--format=")
                    || (filters && !word.starts_with('-'))
            })
        }
        ["reflog"] | ["reflog", "show", ..] | ["stash", "list" | "show", ..] => true,
        ["reflog", option, ..] => option.starts_with('-') && option != "--",
        ["remote"] | ["remote", "-v"] | ["remote", "get-url", ..] | ["worktree", "list", ..] => {
            true
        }
        [subcommand, ..] => is_among(READERS, subcommand),
        [] => false,
    };
    reads
        && !has_option(&words, "O", ACTIVE_OPTIONS)
        && !words.iter().any(|word| checks_signatures(word))
}

/// Whether a format or a sort key has git start gpg.
fn checks_signatures(text: &str) -> bool {
    let follows = |before: &str, mark: &str| {
        text.split(before)
            .skip(1)
            .any(|rest| rest.trim_start_matches(['+', '-', ' ', '*']).starts_with(mark))
    };
    follows("%", "G")
        || follows("%(", "signature")
        || (text.contains("signature") && text.contains("sort"))
}

/// Whether no git command among `runs` can be made to start a program or to fetch, in whichever of `folders` it runs.
pub fn starts_nothing(runs: &[Invocation], folders: &[PathBuf], shell: &dyn Shell) -> bool {
    let mut pending = BTreeSet::new();
    for run in runs.iter().filter(|run| run.program() == "git") {
        pending.extend(folders.iter().map(|folder| shell.real_path(&folder.join(folder_of(run)))));
    }
    for _ in 0..MAX_REPOSITORIES {
        let Some(folder) = pending.pop_first() else { return true };
        match submodules(&folder, shell) {
            Some(submodules) if has_harmless_settings(&folder, shell) => pending.extend(submodules),
            _ => return false,
        }
    }
    false
}

/// The submodules that are checked out. Git goes into them, and there goes by their settings.
fn submodules(folder: &Path, shell: &dyn Shell) -> Option<Vec<PathBuf>> {
    let index = shell.inspect(folder, &["git", "ls-files", "--stage", "-z", ":/"])?;
    let links = index.split('\0').filter(|entry| entry.starts_with("160000 "));
    let paths: Vec<_> = links.filter_map(|entry| Some(entry.split_once('\t')?.1)).collect();
    if paths.iter().any(|path| path.contains(char::REPLACEMENT_CHARACTER)) {
        return None;
    }
    let folders = paths.into_iter().map(|path| folder.join(path));
    Some(folders.filter(|folder| shell.entry(&folder.join(".git")).is_some()).collect())
}

fn has_harmless_settings(folder: &Path, shell: &dyn Shell) -> bool {
    let settings = shell.inspect(folder, &["git", "config", "--list", "-z"]);
    shell.variable("GIT_EXTERNAL_DIFF").is_none()
        && settings.is_some_and(|settings| !settings.split('\0').any(starts_a_program))
}

/// Whether an entry of `git config --list -z` can have a reader start a program or fetch. A pager cannot, since a
/// command has no terminal.
fn starts_a_program(entry: &str) -> bool {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
    let section = key.split('.').next().unwrap_or_default();
    let name = key.rsplit('.').next().unwrap_or_default();
    match (section, name) {
        // Git LFS installs these for every repository, and the `PATH` is known not to lead into the workspace.
        ("filter", "clean" | "smudge" | "process") => !matches!(
            value,
            "git-lfs clean -- %f" | "git-lfs smudge -- %f" | "git-lfs filter-process"
        ),
        ("lfs", "clean" | "smudge" | "path")
        | ("diff", "external" | "command" | "textconv")
        | ("log", "showsignature" | "diffmerges")
        | ("remote", "promisor" | "partialclonefilter")
        | ("extensions", "partialclone")
        | ("hook", _) => true,
        ("format" | "pretty" | "branch" | "tag", _) => checks_signatures(entry),
        _ => false,
    }
}
