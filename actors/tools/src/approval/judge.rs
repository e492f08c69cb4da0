//! The file system and the shell, as the pure rules ask about them.

use std::cell::OnceCell;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

use omp_engine::approval::ToolApprovalDecision;
use omp_engine::approval::paths::{self, Entry, Kind, Places};
use omp_engine::approval::shell::{self, Commands, Node, Shell};
use omp_host::files::disk::real_path;
use omp_host::process::find_program;
use omp_host::{Config, Workspace, trust};
use rustix::fs::Access;

use super::settings::PATTERNS;
use crate::settings::UNDO;

/// Files in omp's home that people keep elsewhere, among their dotfiles, and link to.
const OFTEN_LINKED: &[&str] = &["config.yml", "models.yml", "mcp.json", "agent"];

/// What a shell line amounts to when it starts in `folder`, an absolute path.
pub fn judge_command(line: &str, folder: &Path, config: &Config) -> ToolApprovalDecision {
    shell::judge(line, folder, &config.get(&PATTERNS), &Machine::new(config))
}

/// Whether a line that starts in this folder can be seen to change no file.
pub fn only_reads(line: &str, folder: &Path, config: &Config) -> bool {
    shell::only_reads(line, folder, &Machine::new(config))
}

/// The commands of a line that starts in this folder, and whether they only read.
pub fn commands(line: &str, folder: &Path, config: &Config) -> Commands {
    shell::commands(line, folder, &Machine::new(config))
}

/// What a change to these absolute paths amounts to. The tool must pass its text through `Masker::restore`.
pub fn judge_writes<'a>(
    paths: impl IntoIterator<Item = &'a Path>,
    config: &Config,
) -> ToolApprovalDecision {
    paths::judge_writes(paths, &Machine::new(config))
}

/// What the code of cells amounts to, as far as the paths that it names tell.
pub fn judge_code(code: &str, config: &Config) -> ToolApprovalDecision {
    omp_engine::approval::judge_code(code, &config.workspace.cwd, &Machine::new(config))
}

pub(crate) struct Machine<'a> {
    config: &'a Config,
    /// Real paths, found only for a call that writes.
    own: OnceCell<Vec<PathBuf>>,
    can_save: OnceCell<bool>,
}

impl<'a> Machine<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, own: OnceCell::new(), can_save: OnceCell::new() }
    }

    fn find_own(&self) -> Vec<PathBuf> {
        let Workspace { home, root, .. } = &*self.config.workspace;
        let in_home = OFTEN_LINKED.iter().map(|name| home.join(name));
        let in_project = trust::guarded_paths().map(|name| root.join(name));
        let links =
            in_home.chain(in_project).chain([root.join(".omp")]).filter(|path| path.is_symlink());
        let named =
            self.config.flags.config_files.iter().map(|path| self.config.workspace.resolve(path));
        links.chain(named).map(|path| self.real_path(&path)).chain([self.real_path(home)]).collect()
    }
}

impl Places for Machine<'_> {
    fn workspace(&self) -> &Path {
        &self.config.workspace.root
    }

    fn added_folders(&self) -> &[PathBuf] {
        &self.config.workspace.added
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        // Nothing can be written through a loop of links.
        real_path(path).unwrap_or_else(|_| paths::normalized(path))
    }

    fn is_omps_own(&self, path: &Path) -> bool {
        let lower = PathBuf::from(path.to_string_lossy().to_lowercase());
        let is_projects = |path: &Path| trust::guarded_paths().any(|name| path.ends_with(name));
        // A checkout that omp keeps in its home is a workspace like any other.
        let in_own_checkout = |own: &Path| {
            self.workspace().starts_with(own.join("worktrees"))
                && path.starts_with(self.workspace())
        };
        let own = self.own.get_or_init(|| self.find_own());
        lower.ends_with(".omp")
            || lower.ancestors().any(is_projects)
            || own.iter().any(|own| path.starts_with(own) && !in_own_checkout(own))
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.config.workspace.variable(name)
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        let metadata = path.symlink_metadata().ok()?;
        Some(Entry { kind: kind_of(metadata.file_type()), bytes: metadata.len() })
    }

    fn children(&self, folder: &Path) -> Option<Vec<(PathBuf, Kind)>> {
        let child = |entry: fs::DirEntry| Some((entry.path(), kind_of(entry.file_type().ok()?)));
        let mut children: Vec<_> = fs::read_dir(folder).ok()?.flatten().filter_map(child).collect();
        children.sort_unstable();
        Some(children)
    }

    fn is_readable(&self, path: &Path) -> bool {
        rustix::fs::access(path, Access::READ_OK).is_ok()
    }

    fn can_save(&self) -> bool {
        *self.can_save.get_or_init(|| {
            self.config.get(&UNDO) && find_program("git", &self.config.workspace).is_some()
        })
    }

    fn inspect(&self, folder: &Path, command: &[&str]) -> Option<String> {
        super::inspect::output_of(command, folder, &self.config.workspace)
    }
}

fn kind_of(file_type: FileType) -> Kind {
    if file_type.is_symlink() {
        Kind::Link
    } else if file_type.is_dir() {
        Kind::Folder
    } else if file_type.is_file() {
        Kind::File
    } else {
        Kind::Special
    }
}

impl Shell for Machine<'_> {
    fn parse(&self, line: &str) -> Node {
        super::parse::parse(line)
    }
}
