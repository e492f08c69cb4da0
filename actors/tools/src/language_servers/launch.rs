//! Which program serves a project, and in which environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use omp_host::process::find_program;
use omp_host::trust::installed::{NODE_PACKAGES, VIRTUAL_ENVIRONMENTS};
use omp_host::{Config, Workspace};
use serde_json::Value;

use super::Definition;
use super::catalogue::up_to_root;

/// A project's folders of packages, each with the folder of its programs.
const PROJECT_FOLDERS: [(&str, &str); 3] =
    [("node_modules", ".bin"), (".venv", "bin"), ("venv", "bin")];

impl Definition {
    /// The copy nearest to `root`, if it and the project are trusted, before the one on `PATH`.
    pub fn program(&self, root: &Path, config: &Config) -> Option<PathBuf> {
        let (name, workspace) = (self.command.first()?, &config.workspace);
        if name.contains('/') {
            return find_program(name, workspace);
        }
        let mut folders = up_to_root(root, workspace)
            .flat_map(|folder| PROJECT_FOLDERS.map(|(it, programs)| (folder.join(it), programs)));
        let own = folders.find_map(|(packages, programs)| {
            let program = find_program(packages.join(programs).join(name), workspace)?;
            config.trusts_packages(&packages).then_some(program)
        });
        let program = own.filter(|_| config.is_trusted()).or_else(|| on_path(name, workspace))?;
        (name != "tsc" || is_typescript_7(&program)).then_some(program)
    }

    /// A folder that is not trusted, and whose code the server would load even if it came from `PATH`.
    pub fn untrusted_packages(&self, root: &Path, config: &Config) -> Option<PathBuf> {
        let folders = up_to_root(root, &config.workspace).filter(|_| self.speaks("typescript"));
        let mut packages = folders.flat_map(|folder| NODE_PACKAGES.map(|name| folder.join(name)));
        packages.find(|it| it.join("typescript").exists() && !config.trusts_packages(it))
    }

    /// The virtual environment nearest to `root`, if this is a server for Python.
    pub fn virtual_environment(&self, root: &Path, workspace: &Workspace) -> Option<PathBuf> {
        let folders = up_to_root(root, workspace).filter(|_| self.speaks("python"));
        let mut all = folders.flat_map(|folder| VIRTUAL_ENVIRONMENTS.map(|name| folder.join(name)));
        all.find(|it| find_program(it.join("bin/python"), workspace).is_some())
    }
}

/// The variables that activate a virtual environment, which every server for Python heeds.
pub fn activation(environment: &Path, workspace: &Workspace) -> [(&'static str, OsString); 2] {
    let path = [environment.join("bin")].into_iter().chain(path_folders(workspace));
    let path = std::env::join_paths(path).unwrap_or_default();
    [("VIRTUAL_ENV", environment.into()), ("PATH", path)]
}

/// When a package was last added to a virtual environment, or removed.
pub fn last_install(environment: &Path) -> Option<SystemTime> {
    let versions = environment.join("lib").read_dir().ok()?.flatten();
    versions.filter_map(|it| it.path().join("site-packages").metadata().ok()?.modified().ok()).max()
}

/// How the user can have a folder of packages trusted.
pub fn how_to_trust(packages: &Path, workspace: &Workspace) -> String {
    let name = packages.strip_prefix(&workspace.root).unwrap_or(packages);
    let place = name.parent().filter(|it| !it.as_os_str().is_empty());
    let place = place.map(|it| format!(" in `{}`", it.display())).unwrap_or_default();
    format!(
        "`{}`, which may have come with the project. The user can allow that with `omp trust`{place}.",
        name.display()
    )
}

fn path_folders(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    workspace.variables.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths)
}

fn on_path(name: &str, workspace: &Workspace) -> Option<PathBuf> {
    let folders = path_folders(workspace).filter(|folder| folder.is_absolute());
    let mut programs = folders.filter_map(|folder| find_program(folder.join(name), workspace));
    programs.find(|program| !is_idle_proxy(program, name, workspace))
}

/// rustup puts a link to itself on `PATH` for each component, installed or not.
fn is_idle_proxy(program: &Path, name: &str, workspace: &Workspace) -> bool {
    let identity = |path: &Path| path.metadata().map(|it| (it.dev(), it.ino())).ok();
    if identity(program) != identity(&program.with_file_name("rustup")) {
        return false;
    }
    let home = workspace.resolve(workspace.variable("RUSTUP_HOME").unwrap_or("~/.rustup"));
    let mut toolchains = home.join("toolchains").read_dir().into_iter().flatten().flatten();
    !toolchains.any(|toolchain| toolchain.path().join("bin").join(name).exists())
}

/// Only from version 7 is `tsc` a language server. It is a link into its package or, with pnpm, a script beside it.
fn is_typescript_7(tsc: &Path) -> bool {
    let real = tsc.canonicalize().unwrap_or_default();
    let manifests =
        [real.with_file_name("../package.json"), tsc.with_file_name("../typescript/package.json")];
    let major = |manifest: &PathBuf| {
        let package: Value =
            serde_json::from_slice(&omp_host::files::disk::read(manifest).ok()?).ok()?;
        package["version"].as_str()?.split('.').next()?.parse::<u32>().ok()
    };
    manifests.iter().find_map(major).is_some_and(|major| major >= 7)
}
