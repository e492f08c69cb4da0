//! A machine on which the gate can judge anyone's commands without looking at the disk.

use std::path::{Path, PathBuf};

use omp_engine::approval::paths::{Entry, Kind, Places, normalized};
use omp_engine::approval::shell::{Node, Shell};

/// Names that the rules look for without the command having named them, and that a usual folder lacks.
const PROBED: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "objects"];

/// Every path exists. One with an extension is a file, and any other is a folder with a file in it. Any folder that a
/// command is run in outside the workspace is another repository, and so is any folder there that is deleted.
pub struct ImaginedMachine {
    workspace: PathBuf,
    home: PathBuf,
}

impl ImaginedMachine {
    pub fn at(workspace: &str) -> Self {
        Self { workspace: workspace.into(), home: Path::new(workspace).iter().take(3).collect() }
    }

    fn is_repository(&self, folder: &Path) -> bool {
        folder == self.workspace || !folder.starts_with(&self.workspace)
    }
}

impl Places for ImaginedMachine {
    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        normalized(path)
    }

    fn is_omps_own(&self, path: &Path) -> bool {
        path.starts_with(self.home.join(".omp")) || path.ends_with(".mcp.json")
    }

    fn variable(&self, name: &str) -> Option<&str> {
        match name {
            "HOME" => self.home.to_str(),
            "PATH" => Some("/usr/bin"),
            _ => None,
        }
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        let is_missing = PROBED.iter().any(|name| path.ends_with(name))
            || (path.ends_with(".git") && !self.is_repository(path.parent()?));
        let kind = if path.extension().is_some() { Kind::File } else { Kind::Folder };
        (!is_missing).then_some(Entry { kind, bytes: 1 << 20 })
    }

    fn children(&self, folder: &Path) -> Option<Vec<(PathBuf, Kind)>> {
        let mut children = vec![(folder.join("work.txt"), Kind::File)];
        if self.is_repository(folder) && !folder.ends_with(".git") {
            children.push((folder.join(".git"), Kind::Folder));
        }
        Some(children)
    }

    fn is_readable(&self, _: &Path) -> bool {
        true
    }

    fn can_save(&self) -> bool {
        true
    }

    fn inspect(&self, _: &Path, command: &[&str]) -> Option<String> {
        if command.starts_with(&["git", "config", "--list"]) {
            return Some(String::new());
        }
        command.contains(&"ls-files").then(|| "work.txt\0".into())
    }
}

impl Shell for ImaginedMachine {
    fn parse(&self, line: &str) -> Node {
        omp_tools::approval::parse(line)
    }
}
