//! The commands that provably only read.
//!
//! Invariant: whatever is not known to be harmless counts as harmful. The trace guesses at variables and substitutions,
//! which is too little for a proof, so a line must be written out in full.

mod git;
mod programs;
mod surroundings;

use std::path::{Path, PathBuf};

pub use git::GIT_READER_SETTINGS;

use super::invocation::Invocation;
use super::trace::{self, Trace};
use super::{Node, Redirect, Shell, Word, WordPart};
use crate::approval::paths::normalized;

/// The commands of a line, as the gate needs them once the line's tier alone would have it ask or refuse.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commands {
    /// The whole line only reads, and reads nothing that is protected. Its git must run with [`GIT_READER_SETTINGS`].
    pub only_read: bool,
    /// Those that a standing rule must cover. It is empty if no pattern can cover the line.
    pub each: Vec<SimpleCommand>,
}

/// One program of a line, with its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SimpleCommand {
    /// Its words, without quotes.
    pub text: String,
    pub only_reads: bool,
}

/// Whether a line runs nothing but well-known programs that only read, going by its text alone.
pub fn only_reads(line: &str, folder: &Path, shell: &dyn Shell) -> bool {
    is_written_out(&shell.parse(line))
        && trace::of(line, folder, shell).invocations.iter().all(programs::is_reader)
}

/// The commands of a line that starts in `folder`. It looks at the `PATH`, at files and at git's settings.
pub fn commands(line: &str, folder: &Path, shell: &dyn Shell) -> Commands {
    let folder = shell.real_path(folder);
    let trace = trace::of(line, &folder, shell);
    let folders = possible_folders(line, &folder, &trace, shell);
    let folders = folders.filter(|_| is_written_out(&shell.parse(line)));
    let reads = |run: &Invocation| {
        folders.as_ref().is_some_and(|folders| {
            programs::is_reader(run) && surroundings::are_harmless(run, folders, shell)
        })
    };
    let runs = &trace.invocations;
    let only_read = !runs.is_empty()
        && runs.iter().all(reads)
        && git::starts_nothing(runs, folders.as_deref().unwrap_or_default(), shell);

    // With a space in it, a program's path could pass for another program and its arguments.
    let is_coverable = |run: &Invocation| {
        !run.writes_aside()
            && !run.words.first().is_some_and(|it| it.text.contains(char::is_whitespace))
    };
    let is_clear = !trace.opaque && !trace.evaluates && folder.starts_with(shell.workspace());
    if !is_clear || !runs.iter().all(is_coverable) {
        return Commands { only_read, each: Vec::new() };
    }
    // Beside other commands, git runs without the settings that make it a reader.
    let simple = |run: &Invocation| SimpleCommand {
        text: run.text(),
        only_reads: run.program() != "git" && reads(run),
    };
    Commands { only_read, each: runs.iter().filter(|run| !run.needs_no_rule).map(simple).collect() }
}

/// The folders that the line's commands may run in, if those are certain. Only the very first command may be a `cd`,
/// since a later one may be skipped or repeated. Even the first may fail.
fn possible_folders(
    line: &str,
    start: &Path,
    trace: &Trace,
    shell: &dyn Shell,
) -> Option<Vec<PathBuf>> {
    let (first, rest) = trace.invocations.split_first()?;
    if rest.iter().any(|run| run.program() == "cd") {
        return None;
    }
    if first.program() != "cd" {
        return Some(vec![start.into()]);
    }
    let [target] = first.arguments() else { return None };
    let is_searched = shell.variable("CDPATH").is_some() && !target.text.starts_with('/');
    if !line.trim_start().starts_with("cd ")
        || target.expands
        || target.text.starts_with('-')
        || is_searched
    {
        return None;
    }
    // Bash drops a `..` together with the name before it and, if that leads nowhere, follows the links instead.
    let path = target.path(Some(start))?;
    let mut folders =
        vec![start.into(), shell.real_path(&normalized(&path)), shell.real_path(&path)];
    folders.dedup();
    Some(folders)
}

/// Whether every word is known from the text, nothing is assigned or defined, and no file is opened but `/dev/null`.
/// Input counts too, since bash opens `/dev/tcp/…` as a connection.
fn is_written_out(node: &Node) -> bool {
    match node {
        Node::Command { assignments, words } => {
            assignments.is_empty() && words.iter().all(|word| literal(word).is_some())
        }
        Node::Sequence(parts) | Node::List(parts) | Node::Pipeline(parts) => {
            parts.iter().all(is_written_out)
        }
        Node::Subshell(body) => is_written_out(body),
        Node::Redirected { body, redirects } => {
            let is_discard = |redirect: &Redirect| match redirect {
                Redirect::ToFile(word) | Redirect::AppendToFile(word) => {
                    literal(word).is_some_and(|path| path == "/dev/null")
                }
                Redirect::FromFile(_) | Redirect::FromText(_) => false,
            };
            is_written_out(body) && redirects.iter().all(is_discard)
        }
        Node::Function { .. }
        | Node::Expanded(_)
        | Node::For { .. }
        | Node::Arithmetic
        | Node::Opaque => false,
    }
}

/// The text of a word that has no variable and no substitution in it.
fn literal(word: &Word) -> Option<String> {
    let text = word.iter().map(|part| match part {
        WordPart::Bare(text) if !text.contains(['$', '`']) => Some(text.as_str()),
        WordPart::Quoted(text) => Some(text.as_str()),
        WordPart::Bare(_) | WordPart::Variable { .. } | WordPart::Computed(_) => None,
    });
    text.collect()
}
