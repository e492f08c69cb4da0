//! What a traced line destroys.
//!
//! Invariant: the disk is looked at only for a command that can destroy something, or that may be a git alias.

mod expand;
mod find;
mod git;
mod remotes;
mod transfer;

use std::path::{Path, PathBuf};

use super::file_tools::{self, Change};
use super::invocation::{Argument, Invocation, UNKNOWN};
use super::trace::Trace;
use super::{Patterns, Shell, catastrophes, wrappers};
use crate::approval::losses::{Action, Loss, Survey, Target, literal_targets};

/// The most folder entries that are read for one line's wildcards and copies, and again for its `find`s.
const MAX_ENTRIES: usize = 300_000;

/// Programs whose arguments are text, or files that they do not open.
const SHOW_NO_FILE: &str = "echo printf rm mkdir touch test [";
/// Programs to which a bare word is a file. To others it is more often a subcommand, as in `npm run build`.
const TAKE_FILES: &str = "awk base64 cat cd cp cut diff find grep head jq less ln ls more mv nl od rg rsync sed sort \
strings tail tar tree xxd zip";

/// What a line destroys, as the fields of a [`ToolApprovalDecision`](crate::approval::ToolApprovalDecision).
pub struct Destruction {
    pub destroys: Vec<PathBuf>,
    pub discards: Vec<String>,
    pub losses: Vec<Loss>,
}

/// The paths to save before the line runs, and the discards and losses that none of the user's `allow`
/// patterns accepts.
pub fn of(trace: &Trace, patterns: &Patterns, shell: &dyn Shell) -> Destruction {
    let mut inspector = inspector(trace, shell);
    let (mut discards, mut losses) = (Vec::new(), Vec::new());
    for run in &trace.invocations {
        if catastrophes::wrecks_the_system(run, shell) {
            continue;
        }
        inspector.command(run);
        if std::mem::take(&mut inspector.discards) && !patterns.allow(run, trace) {
            discards.push(subject(run, trace, shell.workspace()));
        }
        if let Some(reason) = inspector.reason.take()
            && !patterns.allow(run, trace)
        {
            let loss = Loss::new(reason, &subject(run, trace, shell.workspace()));
            if !losses.contains(&loss) {
                losses.push(loss);
            }
        }
    }
    let destroys = inspector.survey.map(Survey::finish).unwrap_or_default();
    Destruction { destroys, discards, losses }
}

/// The existing files and folders that a line could show and names, in its words or after `<`, `--file=`, `@` or `HEAD:`.
pub fn named(trace: &Trace, shell: &dyn Shell) -> Vec<PathBuf> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let mut inspector = inspector(trace, shell);
    let mut paths = Vec::new();
    for run in trace.invocations.iter().filter(|run| !is_in(SHOW_NO_FILE, run.program())) {
        for (before, word) in run.words.iter().zip(run.words.iter().skip(1)) {
            let is_bare = !word.text.contains(['/', '.', '*']) && !is_in(TAKE_FILES, run.program());
            let leaves_out =
                |word: &str| word.starts_with("--exclude") || is_in("-name -path", word);
            if is_bare
                || leaves_out(&word.text)
                || leaves_out(&before.text) && !before.text.contains('=')
            {
                continue;
            }
            paths.extend(inspector.expand(word, run));
            if let Some((_, end)) = word.text.rsplit_once(['=', '@', ':']) {
                paths.extend(run.paths([&Argument::of(end)]));
            }
        }
    }
    for (file, folder) in &trace.inputs {
        paths.extend(inspector.expand_in(file, folder.as_deref()));
    }
    paths.retain(|path| shell.entry(path).is_some());
    paths
}

/// The paths that these words of a command stand for.
pub fn expanded(
    words: &[Argument],
    run: &Invocation,
    trace: &Trace,
    shell: &dyn Shell,
) -> Vec<PathBuf> {
    let mut inspector = inspector(trace, shell);
    words.iter().flat_map(|word| inspector.expand(word, run)).collect()
}

fn inspector<'a>(trace: &'a Trace, shell: &'a dyn Shell) -> Inspector<'a> {
    Inspector {
        shell,
        trace,
        survey: None,
        entries_left: MAX_ENTRIES,
        find_entries_left: MAX_ENTRIES,
        moved: Vec::new(),
        reason: None,
        discards: false,
        inner_lines: 0,
    }
}

/// The command with all that decides what it destroys: what lists its files, where it writes, and where it runs.
fn subject(run: &Invocation, trace: &Trace, workspace: &Path) -> String {
    let mut text = run.text();
    for output in run.output_files() {
        text = format!("{text} > {}", output.file.text);
    }
    let mut lister = run.words.iter().find_map(|word| word.printed_by);
    while let Some(source) = lister.and_then(|position| trace.invocations.get(position)) {
        text = format!("{} | {text}", source.text());
        lister = source.input.printed_by;
    }
    let text = text.replace(UNKNOWN, "…");
    match run.folder.as_deref().map(|folder| folder.strip_prefix(workspace).unwrap_or(folder)) {
        Some(folder) if folder.as_os_str().is_empty() => text,
        Some(folder) => format!("{text} (in {})", folder.display()),
        None => format!("{text} (in …)"),
    }
}

/// Goes through the commands of one line in order.
struct Inspector<'a> {
    shell: &'a dyn Shell,
    trace: &'a Trace,
    /// It is made for the first target.
    survey: Option<Survey<'a>>,
    entries_left: usize,
    find_entries_left: usize,
    /// What earlier commands have moved, and where to. It is lost if a later one deletes it there.
    moved: Vec<(PathBuf, PathBuf)>,
    /// The first reason to ask about the current command.
    reason: Option<String>,
    /// The current command can throw away work that only the workspace's snapshot holds.
    discards: bool,
    /// How many lines have been followed that git would run, as for an alias.
    inner_lines: usize,
}

impl<'a> Inspector<'a> {
    fn command(&mut self, run: &Invocation) {
        for change in file_tools::changes(run) {
            match change {
                Change::Direct(file, action) => {
                    for path in self.expand(&file, run) {
                        self.destroy(&action.on(path));
                    }
                }
                Change::Transfer(transfer) => self.transfer(&transfer, run),
                Change::Unpack(unpack) => self.unpack(&unpack, run),
            }
        }
        match (run.program(), &run.folder) {
            ("git", _) => self.git(run),
            ("gh" | "glab", _) => {
                if let Some(reason) = remotes::forge_loss(run) {
                    self.ask(reason.into());
                }
            }
            ("find", Some(folder)) if run.has(&["-delete"]) => {
                for name in self.found(run) {
                    self.destroy(&Action::Unlink.on(folder.join(name)));
                }
            }
            (program, Some(folder)) if wrappers::is_interpreter(program) => {
                for code in run.arguments().iter().chain([&run.input]) {
                    for target in literal_targets(&code.text, folder, self.shell) {
                        self.destroy(&target);
                    }
                }
            }
            _ => {}
        }
    }

    fn survey(&mut self) -> &mut Survey<'a> {
        self.survey.get_or_insert_with(|| Survey::new(self.shell))
    }

    fn destroy(&mut self, target: &Target) {
        if let Some(reason) = self.survey().add(target) {
            self.ask(reason);
        }
        if matches!(target.action, Action::Unlink | Action::RemoveTree(_)) {
            let gone = self.moved.extract_if(.., |(_, to)| to.starts_with(&target.path));
            for (from, _) in gone.collect::<Vec<_>>() {
                self.destroy(&target.action.on(from));
            }
        }
    }

    fn ask(&mut self, reason: String) {
        self.reason.get_or_insert(reason);
    }
}
