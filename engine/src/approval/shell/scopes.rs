//! How much of a line a standing rule takes in: each program with any arguments where that is a modest thing to allow,
//! and otherwise this very line.

use std::path::Path;

use super::invocation::{Argument, Invocation};
use super::trace::Trace;
use super::wrappers;
use crate::approval::paths::normalized;

/// Programs whose first argument says what they do.
const WITH_SUBCOMMANDS: &[&str] = &[
    "apt",
    "apt-get",
    "brew",
    "bun",
    "bundle",
    "cargo",
    "deno",
    "docker",
    "dotnet",
    "gh",
    "git",
    "go",
    "gradle",
    "just",
    "kubectl",
    "make",
    "mise",
    "mvn",
    "npm",
    "npx",
    "pip",
    "pip3",
    "pnpm",
    "poetry",
    "rustup",
    "terraform",
    "uv",
    "yarn",
];
/// Programs that, with other arguments, do anything at all.
const OPEN_ENDED: &[&str] = &[
    ".", "awk", "chmod", "chown", "cp", "curl", "dd", "declare", "env", "eval", "exec", "export",
    "install", "kill", "ln", "mv", "pkill", "rm", "rsync", "scp", "sed", "source", "ssh", "su",
    "tar", "tee", "truncate", "wget", "cd", "pushd",
];
/// Subcommands that run whatever follows.
const RUNNERS: &[&str] = &["run", "exec", "x", "dlx", "config", "api"];

/// Programs whose `run` is followed by a task or a program of the project's.
const TASK_RUNNERS: &[&str] = &["bun", "mise", "npm", "pnpm", "poetry", "uv", "yarn"];

/// The scopes that a standing rule must name to cover the line.
pub fn of(line: &str, folder: &Path, trace: &Trace, workspace: &Path) -> Vec<String> {
    let folder = normalized(folder);
    let runs = trace.invocations.iter().filter(|run| !run.needs_no_rule);
    let general = runs.map(generalized).collect::<Option<Vec<_>>>();
    match general.filter(|scopes| {
        !scopes.is_empty() && !trace.opaque && !trace.evaluates && folder.starts_with(workspace)
    }) {
        Some(mut scopes) => {
            scopes.sort();
            scopes.dedup();
            scopes
        }
        None => match folder.strip_prefix(workspace).unwrap_or(&folder).to_string_lossy() {
            place if place.is_empty() => vec![format!("exactly: {line}")],
            place => vec![format!("in {place}, exactly: {line}")],
        },
    }
}

fn generalized(run: &Invocation) -> Option<String> {
    if run.elevated || run.writes_aside() || !run.assignments.is_empty() {
        return None;
    }
    let words: Vec<_> = run.words[..naming_words(&run.words)?].iter().map(|it| &*it.text).collect();
    Some(format!("{} *", words.join(" ")))
}

/// How many of a command's first words say what it does, as in `cargo test` and `python -m pytest`. There is no such
/// number if it could do anything at all with other arguments.
fn naming_words(words: &[Argument]) -> Option<usize> {
    let name = |at: usize| {
        let word =
            words.get(at).filter(|word| word.is_known() && !word.text.starts_with(['-', '+']));
        word.map(|word| word.text.as_str())
    };
    let program = name(0)?.rsplit('/').next()?;
    let inner = || {
        name(2).filter(|inner| !wrappers::is_wrapper(inner) && !TASK_RUNNERS.contains(inner))?;
        Some(2 + naming_words(&words[2..])?)
    };
    let is_second = |text: &str| words.get(1).is_some_and(|word| word.text == text);
    if (program.starts_with("python") && is_second("-m") && !name(2)?.starts_with("python"))
        || (TASK_RUNNERS.contains(&program) && is_second("run"))
    {
        return inner();
    }
    if OPEN_ENDED.contains(&program) || wrappers::runs_code(program) || program.ends_with("()") {
        return None;
    }
    if !WITH_SUBCOMMANDS.contains(&program) {
        return Some(1);
    }
    (!RUNNERS.contains(&name(1)?)).then_some(2)
}
