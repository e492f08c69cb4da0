//! `omp diff`: what a session changed, as a patch.

use std::io::{IsTerminal, Write, stdout};
use std::path::Path;

use omp_engine::state::receipt::FileStat;
use omp_engine::{State, UserError};
use omp_host::Workspace;
use omp_text::figures::count;
use omp_text::theme::Theme;
use omp_text::{Line, Style};
use omp_tools::snapshots::{self, Base, FilePatch, Patch};

use super::{CliResult, Globals, print, print_json, say};
use crate::terminal::app::look;

/// Print what a session changed, as a patch that `git apply -R` takes back
#[derive(clap::Args)]
pub struct Diff {
    /// An id, the start of one, or `last` for the newest in this folder
    #[arg(default_value = "last")]
    session: String,
    /// Print only what this turn changed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    turn: Option<u64>,
    /// Print each file with its counts of lines, and no patch
    #[arg(long)]
    stat: bool,
    /// Print those counts as a JSON array
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub async fn run(self, globals: Globals) -> CliResult {
        let workspace = globals.workspace()?;
        let loaded = workspace.store().find(&self.session, &workspace.cwd)?.load()?;
        if let Some(damage) = &loaded.damage {
            say("warning", &damage.to_string());
        }
        let mut patch = self.patch(&workspace, &loaded.state)?;
        let stats: Vec<_> = patch.files.iter().map(FilePatch::stat).collect();
        if self.json {
            print_json(&stats, &mut stdout())?;
        } else if stats.is_empty() {
            say(
                "note",
                "there are no changes to show. Imported turns and those with undo off have none recorded: `omp replay` shows their edits",
            );
        } else if self.stat {
            print_stats(&stats)?;
        } else if stdout().is_terminal() {
            note_what_git_passes_over(&mut patch, None);
            let (host, patch) = (globals.host()?, patch.to_git()?);
            print_in_colour(&host.secrets.masker().mask_bytes(&patch), &look(&host, 0).theme)?;
        } else {
            note_what_git_passes_over(&mut patch, Some(&workspace.cwd));
            stdout().write_all(&patch.to_git()?)?;
        }
        for note in &patch.notes {
            say("note", note);
        }
        Ok(())
    }

    fn patch(&self, workspace: &Workspace, state: &State) -> Result<Patch, UserError> {
        if let Some(parent) = &state.parent {
            return Err(UserError::new("a subagent's changes are those of the session above it")
                .hint(format!("run `omp diff {}`", parent.session)));
        }
        let patch = snapshots::patch(workspace, state, self.turn, Base::Present)?;
        if self.turn.is_none() || !patch.is_overwritten {
            return Ok(patch);
        }
        // Who asks for one turn wants all that it did, whatever later turns made of that.
        say("note", "those lines have changed since, so this is against the files of that time");
        snapshots::patch(workspace, state, self.turn, Base::Recorded)
    }
}

/// `cwd` is where `git apply` may be reading the patch. In a subfolder, it skips the other files without a word.
fn note_what_git_passes_over(patch: &mut Patch, cwd: Option<&Path>) {
    let (fitting, others): (Vec<_>, Vec<_>) = patch.files.iter().partition(|file| file.fits_git());
    let is_beyond = |cwd: &Path| {
        let is_within = |file: &&FilePatch| patch.root.join(file.path.to_string()).starts_with(cwd);
        cwd.starts_with(&patch.root) && !fitting.iter().all(is_within)
    };
    let is_partly_beyond = cwd.is_some_and(is_beyond);
    let others: Vec<_> = others.iter().map(|file| file.path.clone()).collect();
    patch.note_paths("a patch cannot hold files outside the workspace or in `.git`", &others);
    if is_partly_beyond {
        let root = patch.root.display();
        patch
            .notes
            .push(format!("some files are outside this folder, so apply the patch in {root}"));
    }
}

fn print_stats(stats: &[FileStat]) -> CliResult {
    for stat in stats {
        let (added, removed) = match stat.lines {
            Some((added, removed)) => (format!("+{added}"), format!("-{removed}")),
            None => ("binary".to_owned(), String::new()),
        };
        let status = stat.status.word().map(|word| format!(" ({word})")).unwrap_or_default();
        print(&format!("{added:>6} {removed:>6}  {}{status}", omp_text::sanitize(&stat.path)))?;
    }
    let (added, removed) = FileStat::total(stats);
    let (added, removed) = (format!("+{added}"), format!("-{removed}"));
    print(&format!("{added:>6} {removed:>6}  in {}", count(stats.len(), "file")))
}

/// A terminal gets the patch as text, without the control characters that the files may hold.
fn print_in_colour(patch: &[u8], theme: &Theme) -> CliResult {
    let (mut out, mut is_header) = (String::new(), false);
    for line in String::from_utf8_lossy(patch).lines() {
        is_header = line.starts_with("diff ") || (is_header && !line.starts_with("@@"));
        let style = match line.chars().next() {
            _ if line.starts_with("diff ") => theme.strong,
            _ if is_header => theme.muted,
            Some('@') => theme.accent,
            Some('+') => theme.success,
            Some('-') => theme.error,
            _ => Style::PLAIN,
        };
        Line::new(line, style).write_ansi(&mut out);
        out.push('\n');
    }
    Ok(stdout().write_all(out.as_bytes())?)
}
