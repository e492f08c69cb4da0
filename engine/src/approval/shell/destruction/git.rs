//! What git commands destroy.
//!
//! Undo puts back the tracked files, HEAD, branches, tags, stashes and index of the workspace's repository. It covers
//! neither those of another repository, nor the objects that they need, nor a remote.

use std::path::{Path, PathBuf};

use super::{Inspector, remotes};
use crate::approval::losses::{Action, Spared};
use crate::approval::shell::invocation::{Argument, Invocation};
use crate::approval::shell::options::Options;
use crate::approval::shell::trace;

/// The most lines that are followed on git's behalf, since aliases can lead to each other for ever.
const MAX_INNER_LINES: usize = 32;
/// Common subcommands that lose nothing. No alias can have their names, so none is looked up.
const HARMLESS: &str = "add am apply archive bisect blame bundle cat-file check-ignore cherry cherry-pick clone config \
    count-objects describe diff diff-tree fetch for-each-ref format-patch fsck grep hash-object help init log ls-files \
    ls-remote ls-tree merge merge-base mv name-rev notes pull range-diff remote rev-list rev-parse revert shortlog show \
    show-ref status symbolic-ref verify-pack version";

/// A git command, with git's own options read.
struct Git<'a> {
    run: &'a Invocation,
    /// Where it runs, after `-C` and `--work-tree`, relative to the folder of `run`.
    folder: Argument,
    /// What `--git-dir` or `GIT_DIR` names.
    git_folder: Option<Argument>,
    /// The values of `-c`.
    settings: Vec<String>,
    subcommand: &'a str,
    arguments: &'a [Argument],
}

impl<'a> Git<'a> {
    fn of(run: &'a Invocation) -> Option<Self> {
        let valued = "-C -c --git-dir --work-tree --namespace";
        let (own, rest) = Options::leading(run.arguments(), valued);
        let (subcommand, arguments) = rest.split_first()?;
        let variable = |name| {
            run.assignments.iter().find_map(|text| text.strip_prefix(name)).map(Argument::of)
        };
        let mut folder = Argument::of(".");
        let work_tree = own.value("--work-tree").or_else(|| variable("GIT_WORK_TREE="));
        for next in own.values("-C").chain(&work_tree) {
            let text = Path::new(&folder.text).join(&next.text).to_string_lossy().into_owned();
            folder = Argument { text, ..*next };
        }
        Some(Self {
            run,
            folder,
            git_folder: own.value("--git-dir").or_else(|| variable("GIT_DIR=")),
            settings: own.values("-c").map(|setting| setting.text.clone()).collect(),
            subcommand: &subcommand.text,
            arguments,
        })
    }
}

/// What a subcommand can do to the repository that it runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Harm {
    /// It throws away objects or reflogs, which undo itself depends on.
    Purges,
    /// It throws away a branch, a tag, a stash or uncommitted changes.
    Discards,
    /// It moves a branch off its commits, which stay in the reflog.
    Rewrites,
    /// It deletes untracked files.
    Cleans,
    /// It takes untracked files into a stash, which the same line may drop.
    Stashes,
    /// It replaces or deletes the tracked files that its operands name.
    Restores,
    RemovesWorktree,
    RemovesSubmodules,
    RunsInSubmodules,
}

/// What the subcommand can do with these options. The outer none is for a subcommand that is not known, and so may be
/// an alias.
fn harm_of(subcommand: &str, options: &Options) -> Option<Option<Harm>> {
    let verb = options.operand(0);
    let is_forced = options.has("-f --force");
    let (applies, harm) = match subcommand {
        "filter-branch" | "prune" => (!options.has("-n"), Harm::Purges),
        "filter-repo" => (!options.has("--analyze --version"), Harm::Purges),
        "gc" => (options.value("--prune").is_some_and(|when| when.text != "never"), Harm::Purges),
        "reflog" => {
            (matches!(verb, "expire" | "delete" | "drop") && !options.has("-n"), Harm::Purges)
        }
        "stash" => (matches!(verb, "drop" | "clear"), Harm::Discards),
        "branch" => (is_forced || options.has("-D -M -C"), Harm::Discards),
        "tag" => (is_forced || options.has("-d --delete"), Harm::Discards),
        "update-ref" => (true, Harm::Discards),
        "reset" if options.has("--hard") => (true, Harm::Discards),
        "reset" => (verb.contains(['~', '^']) || options.has("--soft --keep"), Harm::Rewrites),
        "rebase" => (!options.has("--continue --abort --quit --skip"), Harm::Rewrites),
        "commit" => (options.has("--amend"), Harm::Rewrites),
        "switch" => {
            (is_forced || options.has("-C --force-create --discard-changes"), Harm::Discards)
        }
        "checkout" if is_forced || options.has("-B") => (true, Harm::Discards),
        "checkout" => (!options.has("-b"), Harm::Restores),
        "restore" => (!options.has("-S --staged") || options.has("-W --worktree"), Harm::Restores),
        "rm" => (!options.has("--cached -n"), Harm::Restores),
        "clean" => (!options.has("-n"), Harm::Cleans),
        "worktree" => (verb == "remove", Harm::RemovesWorktree),
        "submodule" if verb == "foreach" => (true, Harm::RunsInSubmodules),
        "submodule" => (verb == "deinit", Harm::RemovesSubmodules),
        _ => return HARMLESS.split(' ').any(|name| name == subcommand).then_some(None),
    };
    Some((applies && !options.has("--dry-run -h --help")).then_some(harm))
}

impl Inspector<'_> {
    pub(super) fn git(&mut self, run: &Invocation) {
        let Some(git) = Git::of(run) else { return };
        if git.subcommand == "push" {
            if let Some(reason) = remotes::push_loss(git.arguments)
                && !self.pushes_to_scratch_remote(&git)
            {
                self.ask(reason.into());
            }
            return;
        }
        let valued = match git.subcommand {
            "clean" => "-e --exclude",
            "restore" => "-s --source",
            "commit" | "tag" | "stash" => "-m --message",
            _ => "",
        };
        let options = Options::parse(git.arguments, valued);
        let harm = match harm_of(git.subcommand, &options) {
            Some(Some(harm)) => harm,
            // It deletes old objects at once, before undo can copy those that the line has just dropped.
            Some(None) if git.subcommand == "gc" && self.drops_a_ref() => Harm::Purges,
            Some(None) if git.subcommand == "stash" && self.drops_a_ref() => Harm::Stashes,
            Some(None) => return,
            None => return self.alias(&git),
        };
        let folders = self.expand(&git.folder, run);
        if folders.is_empty() && harm == Harm::Purges && !self.makes_a_repository() {
            self.ask(purge_reason(git.subcommand));
        }
        for folder in folders {
            // A folder that is not there yet is the line's own work.
            if self.is_folder(&folder) {
                self.harm(harm, &git, &options, &self.shell.real_path(&folder));
            }
        }
    }

    fn harm(&mut self, harm: Harm, git: &Git<'_>, options: &Options, folder: &Path) {
        let Some(repository) = self.repository_of(git, folder) else { return };
        let is_workspace = repository == self.shell.workspace();
        let (subcommand, shown) = (git.subcommand, repository.display());
        match harm {
            Harm::RemovesWorktree => self.remove_worktree(options, folder),
            _ if self.survey().is_disposable(&repository) => {}
            Harm::Purges => self.ask(purge_reason(subcommand)),
            Harm::Discards | Harm::Rewrites if !is_workspace => self.ask(format!(
                "`git {subcommand}` can throw away work in `{shown}`, a repository that undo does not cover"
            )),
            Harm::Discards if !self.shell.can_save() => {
                self.ask(format!("`git {subcommand}` can throw away work while undo is off"));
            }
            Harm::Restores if !is_workspace => {
                for name in self.files_in_git(folder, &[], &options.operands).unwrap_or_default() {
                    self.destroy(&Action::Unlink.on(folder.join(name)));
                }
            }
            Harm::Cleans => self.clean(options, folder),
            Harm::Stashes if options.has("-a --all -u --include-untracked") => {
                let as_clean = Argument::of(if options.has("-a --all") { "-dx" } else { "-d" });
                self.clean(&Options::parse(&[as_clean], ""), folder);
            }
            Harm::Discards => self.discards = true,
            // The operand of `git checkout` is more often a branch.
            Harm::Restores => {
                let files = self.files_in_git(folder, &[], &options.operands);
                self.discards |= files.is_none_or(|files| !files.is_empty()) || !options.operands.iter().all(Argument::is_known);
            }
            Harm::Rewrites | Harm::Stashes => {}
            Harm::RemovesSubmodules => {
                for submodule in self.submodules(folder, &options.operands[1..]) {
                    self.destroy(&Action::remove_all().on(submodule));
                }
            }
            Harm::RunsInSubmodules => {
                let (_, foreach) = Options::leading(git.arguments, "");
                let (_, words) = Options::leading(foreach.get(1..).unwrap_or_default(), "");
                for submodule in self.submodules(folder, &[]) {
                    self.inner_line(&Argument::joined(words).text, &submodule);
                }
            }
        }
    }

    fn submodules(&self, folder: &Path, pathspecs: &[Argument]) -> Vec<PathBuf> {
        let entries = self.files_in_git(folder, &["--stage"], pathspecs).unwrap_or_default();
        let links = entries.iter().filter(|entry| entry.starts_with("160000"));
        links.filter_map(|entry| Some(folder.join(entry.split_once('\t')?.1))).collect()
    }

    /// The top of the work tree, or the bare repository, that a command in the real `folder` acts on.
    fn repository_of(&mut self, git: &Git<'_>, folder: &Path) -> Option<PathBuf> {
        if let Some(named) = &git.git_folder {
            let real = self.shell.real_path(self.expand_in(named, Some(folder)).first()?);
            self.shell.entry(&real)?;
            return Some(if real.ends_with(".git") { real.parent()?.to_owned() } else { real });
        }
        let holds = |folder: &Path, name| self.shell.entry(&folder.join(name)).is_some();
        let is_bare = |folder: &Path| {
            !folder.ends_with(".git") && holds(folder, "HEAD") && holds(folder, "objects")
        };
        folder.ancestors().find(|it| holds(it, ".git") || is_bare(it)).map(Path::to_owned)
    }

    fn git_commands(&self) -> impl Iterator<Item = Git<'_>> {
        self.trace.invocations.iter().filter(|run| run.program() == "git").filter_map(Git::of)
    }

    fn makes_a_repository(&self) -> bool {
        self.git_commands().any(|git| matches!(git.subcommand, "init" | "clone"))
    }

    fn drops_a_ref(&self) -> bool {
        self.git_commands().any(|git| {
            let harm = harm_of(git.subcommand, &Options::parse(git.arguments, "")).flatten();
            matches!(git.subcommand, "stash" | "branch" | "tag" | "update-ref") && harm.is_some()
        })
    }

    /// Whether `push` runs in a temporary folder, in a line that makes a bare repository to push to.
    fn pushes_to_scratch_remote(&mut self, push: &Git<'_>) -> bool {
        let makes_a_remote =
            self.git_commands().any(|git| git.subcommand == "init" && git.run.has(&["--bare"]));
        if !makes_a_remote {
            return false;
        }
        let folders = self.expand(&push.folder, push.run);
        if folders.is_empty() {
            return self.trace.invocations.iter().any(|run| run.program() == "mktemp");
        }
        let shell = self.shell;
        folders.iter().all(|folder| self.survey().is_disposable(&shell.real_path(folder)))
    }

    fn clean(&mut self, clean: &Options, folder: &Path) {
        let mut selection = vec!["--others", "--directory"];
        if clean.has("-X") {
            selection.push("--ignored");
        }
        if !clean.has("-x") {
            selection.push("--exclude-standard");
        }
        let excluded: Vec<_> =
            clean.values("-e --exclude").map(|it| format!("--exclude={}", it.text)).collect();
        selection.extend(excluded.iter().map(String::as_str));
        let Some(names) = self.files_in_git(folder, &selection, &clean.operands) else {
            return self.ask("git did not say which files `git clean` would delete".into());
        };
        let enters_folders = clean.has("-d") || !clean.operands.is_empty();
        let repositories = clean.count("-f --force") < 2;
        let action = Action::RemoveTree(Spared { repositories, ..Spared::default() });
        for name in names.iter().filter(|name| enters_folders || !name.ends_with('/')) {
            let path = folder.join(name.trim_end_matches('/'));
            if !self.shell.can_save() && !self.survey().is_disposable(&path) {
                self.ask(
                    "`git clean` deletes files that git does not have while undo is off".into(),
                );
            }
            self.destroy(&action.on(path));
        }
    }

    /// Surveys what `git worktree remove` deletes. Without `--force`, git removes only a worktree whose files are all
    /// committed or ignored.
    fn remove_worktree(&mut self, options: &Options, folder: &Path) {
        let Some(worktree) = options.operands.get(1) else { return };
        for path in self.expand_in(worktree, Some(folder)) {
            if options.has("-f --force") {
                self.destroy(&Action::remove_all().on(path));
                continue;
            }
            let ignored = ["--others", "--directory", "--ignored", "--exclude-standard"];
            for name in self.files_in_git(&path, &ignored, &[]).unwrap_or_default() {
                self.destroy(&Action::remove_all().on(path.join(name.trim_end_matches('/'))));
            }
        }
    }

    /// What `git ls-files` prints, as in `git ls-files -o | xargs rm`.
    pub(super) fn listed_by_git(&mut self, run: &Invocation) -> Vec<PathBuf> {
        let Some(git) = Git::of(run).filter(|git| git.subcommand == "ls-files") else {
            return Vec::new();
        };
        let options = Options::parse(git.arguments, "");
        let understood = [
            ("-o --others", "--others"),
            ("-c --cached", "--cached"),
            ("-i --ignored", "--ignored"),
            ("--exclude-standard", "--exclude-standard"),
            ("--directory", "--directory"),
        ];
        let given = understood.iter().filter(|(names, _)| options.has(names));
        let selection: Vec<_> = given.map(|(_, option)| *option).collect();
        let folders = self.expand(&git.folder, run);
        let names =
            folders.iter().filter_map(|it| self.files_in_git(it, &selection, &options.operands));
        names.flatten().map(PathBuf::from).collect()
    }

    fn files_in_git(
        &self,
        folder: &Path,
        selection: &[&str],
        pathspecs: &[Argument],
    ) -> Option<Vec<String>> {
        let pathspecs: Vec<_> = pathspecs.iter().flat_map(Argument::alternatives).collect();
        let pathspecs: Vec<_> = pathspecs.iter().map(|word| word.text.as_str()).collect();
        let command = [&["git", "ls-files", "-z"], selection, &["--"], &pathspecs].concat();
        let names = self.shell.inspect(folder, &command)?;
        Some(names.split_terminator('\0').map(String::from).collect())
    }

    /// Follows the subcommand's definition, if it is an alias.
    fn alias(&mut self, git: &Git<'_>) {
        let key = format!("alias.{}", git.subcommand);
        let Some(folder) = self.expand(&git.folder, git.run).pop() else { return };
        let given = git.settings.iter().find_map(|it| it.strip_prefix(&key)?.strip_prefix('='));
        let stored = || self.shell.inspect(&folder, &["git", "config", "--get", &key]);
        let Some(definition) = given.map(String::from).or_else(stored) else { return };
        let arguments = git.arguments.iter().map(|word| word.text.as_str());
        let arguments = shlex::try_join(arguments).unwrap_or_default();
        let line = match definition.trim().strip_prefix('!') {
            Some(script) => format!("{script} {arguments}"),
            None => format!("git {} {arguments}", definition.trim()),
        };
        self.inner_line(&line, &folder);
    }

    /// Goes through a line that git itself runs in `folder`.
    fn inner_line(&mut self, line: &str, folder: &Path) {
        if self.inner_lines == MAX_INNER_LINES {
            return;
        }
        self.inner_lines += 1;
        for mut run in trace::of(line, folder, self.shell).invocations {
            // These are positions in the inner line's own trace.
            for word in &mut run.words {
                word.printed_by = None;
            }
            self.command(&run);
        }
    }
}

fn purge_reason(subcommand: &str) -> String {
    format!("`git {subcommand}` can erase history for good, which undo cannot bring back")
}
