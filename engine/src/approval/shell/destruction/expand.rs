//! From an argument to the paths that it stands for: through braces, wildcards, and the programs that list files.

use std::path::{Path, PathBuf};

use regex::RegexBuilder;

use super::Inspector;
use crate::approval::losses::Wildcard;
use crate::approval::paths::Kind;
use crate::approval::shell::invocation::{Argument, Invocation, UNKNOWN};
use crate::approval::shell::options::Options;

const WILDCARDS: [char; 3] = ['*', '?', '['];

impl Inspector<'_> {
    /// The absolute paths that `argument` names for `run`. There are none if only running the line would tell.
    pub(super) fn expand(&mut self, argument: &Argument, run: &Invocation) -> Vec<PathBuf> {
        let folder = run.folder.as_deref();
        let Some(position) = argument.printed_by else {
            return self.expand_in(argument, folder);
        };
        let names = self.printed(position).into_iter();
        let arguments = names.map(|name| match argument.text.split_once(UNKNOWN) {
            Some((head, tail)) => Argument::of(format!("{head}{}{tail}", name.display())),
            None => Argument::of(name.to_string_lossy()),
        });
        arguments.filter(Argument::is_known).filter_map(|name| name.path(folder)).collect()
    }

    pub(super) fn expand_in(&mut self, argument: &Argument, folder: Option<&Path>) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        // A loop such as `for d in */; do cd "$d"` leaves a wildcard in the folder.
        let expands =
            argument.expands || folder.is_some_and(|it| it.to_string_lossy().contains('*'));
        for choice in argument.alternatives().into_iter().filter(Argument::is_known) {
            match choice.path(folder) {
                Some(pattern) if expands => paths.extend(self.glob(&pattern)),
                path => paths.extend(path),
            }
        }
        paths
    }

    /// What `pattern` matches. As in a shell, only a dot matches the dot that starts a name.
    fn glob(&mut self, pattern: &Path) -> Vec<PathBuf> {
        let mut paths = vec![PathBuf::new()];
        for part in pattern {
            let text = part.to_string_lossy().replace("**", "*");
            if !text.contains(WILDCARDS) {
                for path in &mut paths {
                    path.push(part);
                }
                continue;
            }
            let wildcard = Wildcard::new(&text, false);
            let mut matches = Vec::new();
            for folder in paths {
                for (child, _) in self.children(&folder) {
                    let name = child.file_name().unwrap_or_default();
                    let is_hidden = name.as_encoded_bytes().starts_with(b".");
                    if name == part
                        || (wildcard.matches(name) && is_hidden == text.starts_with('.'))
                    {
                        matches.push(child);
                    }
                }
            }
            paths = matches;
        }
        if pattern.to_string_lossy().ends_with('/') {
            paths.retain(|path| self.is_folder(path));
            for path in &mut paths {
                path.push("");
            }
        }
        paths
    }

    /// What is in `folder`, or nothing once the line has used up its share of reading.
    pub(super) fn children(&mut self, folder: &Path) -> Vec<(PathBuf, Kind)> {
        if self.entries_left == 0 {
            return Vec::new();
        }
        let children = self.shell.children(folder).unwrap_or_default();
        self.entries_left = self.entries_left.saturating_sub(children.len() + 1);
        children
    }

    /// Whether `path` is a folder or leads to one.
    pub(super) fn is_folder(&self, path: &Path) -> bool {
        self.shell.entry(&self.shell.real_path(path)).is_some_and(|it| it.kind == Kind::Folder)
    }

    /// The names that the command at `position` in the trace would print, as far as can be told.
    fn printed(&mut self, position: usize) -> Vec<PathBuf> {
        let Some(run) = self.trace.invocations.get(position) else { return Vec::new() };
        let mut input = || run.input.printed_by.map(|at| self.printed(at)).unwrap_or_default();
        match run.program() {
            "sort" | "uniq" | "head" | "tail" | "tee" => input(),
            "grep" | "egrep" => filtered(input(), &Options::parse(run.arguments(), "-e")),
            "find" => self.found(run),
            "ls" => self.listed(run),
            "git" => self.listed_by_git(run),
            _ => Vec::new(),
        }
    }

    fn listed(&mut self, ls: &Invocation) -> Vec<PathBuf> {
        let mut options = Options::parse(ls.arguments(), "");
        if options.operands.is_empty() {
            options.operands.push(Argument::of("."));
        }
        let mut names = Vec::new();
        for operand in &options.operands {
            for path in self.expand(operand, ls) {
                if options.has("-d") || !self.is_folder(&path) {
                    names.push(as_typed(path, operand, ls));
                    continue;
                }
                let children = self.children(&path);
                let inside = children.iter().filter_map(|(child, _)| child.file_name());
                let shows_all = options.has("-a -A");
                let shown =
                    inside.filter(|it| shows_all || !it.as_encoded_bytes().starts_with(b"."));
                names.extend(shown.map(PathBuf::from));
            }
        }
        names
    }
}

/// `path` as `run` would print it, which is relative if the `operand` that it came from is.
pub(super) fn as_typed(path: PathBuf, operand: &Argument, run: &Invocation) -> PathBuf {
    let folder = run.folder.as_deref().filter(|_| !operand.text.starts_with('/'));
    match folder.and_then(|folder| path.strip_prefix(folder).ok()) {
        Some(_) if !operand.expands && operand.is_known() => operand.text.clone().into(),
        Some(relative) => relative.to_owned(),
        None => path,
    }
}

/// The `names` that pass `grep`. With a pattern that cannot be read, all are taken to pass.
fn filtered(mut names: Vec<PathBuf>, grep: &Options) -> Vec<PathBuf> {
    let patterns = grep.values("-e").chain(grep.operands.first());
    let patterns: Vec<_> = patterns.map(|pattern| pattern.text.replace("\\|", "|")).collect();
    if let Ok(regex) =
        RegexBuilder::new(&patterns.join("|")).case_insensitive(grep.has("-i")).build()
    {
        names.retain(|name| regex.is_match(&name.to_string_lossy()) != grep.has("-v"));
    }
    names
}
