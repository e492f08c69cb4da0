//! The file system and the shell, as the pure rules ask about them.

use std::cell::OnceCell;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

use omp_engine::approval::ToolApprovalDecision;
use omp_engine::approval::paths::{self, Entry, Kind, Places};
use omp_engine::approval::shell::{self, Node, Shell};
use rustix::fs::Access;

use super::settings::PATTERNS;
use crate::process::find_program;
use crate::tools::disk::real_path;
use crate::{Environment, trust, undo};

/// Files in omp's home that people keep elsewhere, among their dotfiles, and link to.
const OFTEN_LINKED: &[&str] = &["config.yml", "models.yml", "mcp.json", "agent"];

/// What a shell line amounts to when it starts in `folder`, an absolute path.
pub fn judge_command(line: &str, folder: &Path, environment: &Environment) -> ToolApprovalDecision {
    shell::judge(line, folder, &environment.setting(&PATTERNS), &Host::new(environment))
}

/// Whether a line that starts in this folder can be seen to change no file.
pub fn only_reads(line: &str, folder: &Path, environment: &Environment) -> bool {
    shell::only_reads(line, folder, &Host::new(environment))
}

/// What a change to these absolute paths amounts to. The tool must pass its text through `Masker::restore`.
pub fn judge_writes<'a>(
    paths: impl IntoIterator<Item = &'a Path>,
    environment: &Environment,
) -> ToolApprovalDecision {
    paths::judge_writes(paths, &Host::new(environment))
}

/// What the code of cells amounts to, as far as the paths that it names tell.
pub fn judge_code(code: &str, environment: &Environment) -> ToolApprovalDecision {
    omp_engine::approval::judge_code(code, &environment.cwd, &Host::new(environment))
}

struct Host<'a> {
    environment: &'a Environment,
    /// Real paths, found only for a call that writes.
    own: OnceCell<Vec<PathBuf>>,
    can_save: OnceCell<bool>,
}

impl<'a> Host<'a> {
    fn new(environment: &'a Environment) -> Self {
        Self { environment, own: OnceCell::new(), can_save: OnceCell::new() }
    }

    fn find_own(&self) -> Vec<PathBuf> {
        let Environment { home, workspace, options, .. } = self.environment;
        let in_home = OFTEN_LINKED.iter().map(|name| home.join(name));
        let in_project = trust::guarded_paths().map(|name| workspace.join(name));
        let links = in_home
            .chain(in_project)
            .chain([workspace.join(".omp")])
            .filter(|path| path.is_symlink());
        let named = options.config_files.iter().map(|path| self.environment.resolve(path));
        links.chain(named).map(|path| self.real_path(&path)).chain([self.real_path(home)]).collect()
    }
}

impl Places for Host<'_> {
    fn workspace(&self) -> &Path {
        &self.environment.workspace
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
        self.environment.variable(name)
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
            self.environment.setting(&undo::settings::ENABLED)
                && find_program("git", self.environment).is_some()
        })
    }

    fn inspect(&self, folder: &Path, command: &[&str]) -> Option<String> {
        super::inspect::output_of(command, folder, self.environment)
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

impl Shell for Host<'_> {
    fn parse(&self, line: &str) -> Node {
        super::parse::parse(line)
    }
}
