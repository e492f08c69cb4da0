//! How much of a line a standing rule takes in: each program with any arguments where that is a modest thing to allow,
//! and otherwise this very line.

use std::path::Path;

use super::invocation::Invocation;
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
    let (written, program) = (&run.words.first()?.text, run.program());
    let is_open_ended =
        OPEN_ENDED.contains(&program) || wrappers::runs_code(program) || program.ends_with("()");
    if is_open_ended || run.elevated || run.writes_aside() || !run.assignments.is_empty() {
        return None;
    }
    if !WITH_SUBCOMMANDS.contains(&program) {
        return Some(format!("{written} *"));
    }
    let subcommand = run.arguments().first().filter(|word| word.is_known())?.text.as_str();
    (!subcommand.starts_with(['-', '+']) && !RUNNERS.contains(&subcommand))
        .then(|| format!("{written} {subcommand} *"))
}
