//! Where people keep their instructions for an agent.

use std::path::{Path, PathBuf};

use omp_host::settings::file;
use omp_host::{Config, Workspace, other_agents};

/// In a project's folder, the first of these that exists counts, and a `CLAUDE.md` that says more. Letter case does not matter.
const IN_A_FOLDER: [(&str, &str, Whose); 5] = [
    (".omp", "AGENTS.md", Whose::Omps),
    ("", "AGENTS.override.md", Whose::Others),
    ("", "AGENTS.md", Whose::Omps),
    ("", "CLAUDE.md", Whose::Others),
    (".claude", "CLAUDE.md", Whose::Others),
];

/// It counts as well as the first of the others.
const LOCAL: &str = "CLAUDE.local.md";

#[derive(PartialEq)]
enum Whose {
    Omps,
    Others,
}

/// The files of the system prompt: the user's own, then those of each folder down to the working folder.
pub fn find(config: &Config) -> Vec<PathBuf> {
    let workspace = &config.workspace;
    let mut files = config.other_agents().map(of_other_agents).unwrap_or_default();
    files.extend(users_file(workspace, "AGENTS.md"));
    let mut in_project: Vec<_> =
        project_folders(workspace).into_iter().flat_map(|it| in_folder(it, config)).collect();
    // In the home folder, the user's file is the project's too.
    files.retain(|file| !in_project.contains(file));
    files.append(&mut in_project);
    files
}

/// The files that count in one folder of a project.
pub fn in_folder(folder: &Path, config: &Config) -> Vec<PathBuf> {
    let listed = listing(folder);
    let local = config.other_agents().and_then(|_| named(&listed, LOCAL));
    let mut found = candidates(folder, &listed, config);
    let mut files = Vec::from_iter(found.next());
    // A file in `.omp` was written to stand in for the other agents' files.
    if files.first().is_some_and(|first| !first.starts_with(folder.join(".omp"))) {
        let is_claudes =
            |file: &PathBuf| file.file_stem().is_some_and(|it| it.eq_ignore_ascii_case("CLAUDE"));
        for file in found.filter(is_claudes) {
            if says_more(&file, &files) {
                files.push(file);
            }
        }
    }
    files.extend(local);
    files
}

/// Whether a file is more than a copy of the others under its own headings, or a pointer to `AGENTS.md`.
fn says_more(file: &Path, others: &[PathBuf]) -> bool {
    let text = |path: &Path| file::read(path).ok().flatten().unwrap_or_default();
    let said: String = others.iter().map(|other| text(other)).collect();
    let is_own = |line: &str| {
        !line.starts_with('#') && !line.contains("AGENTS.md") && !said.contains(line.trim())
    };
    text(file).lines().any(is_own)
}

/// The project's `SYSTEM.md`, or else the user's.
pub fn custom_system_prompt(workspace: &Workspace) -> Option<PathBuf> {
    file_named(&workspace.root.join(".omp"), "SYSTEM.md")
        .or_else(|| users_file(workspace, "SYSTEM.md"))
}

/// From the workspace's root down to the working folder.
fn project_folders(workspace: &Workspace) -> Vec<&Path> {
    let mut folders: Vec<_> =
        workspace.cwd.ancestors().take_while(|it| it.starts_with(&workspace.root)).collect();
    folders.reverse();
    folders
}

fn candidates(folder: &Path, listed: &[PathBuf], config: &Config) -> impl Iterator<Item = PathBuf> {
    let with_others = config.other_agents().is_some();
    let wanted = IN_A_FOLDER.iter().filter(move |(.., whose)| with_others || *whose == Whose::Omps);
    wanted.filter_map(move |(under, name, _)| match *under {
        "" => named(listed, name),
        under => file_named(&folder.join(under), name),
    })
}

/// The administrator's file, the user's files for Codex and Claude Code, and those between the home folder and the
/// workspace. The other agents' own folders are large, so they are not listed.
fn of_other_agents(workspace: &Workspace) -> Vec<PathBuf> {
    let codex = other_agents::codex_folder(workspace).and_then(|folder| {
        let has_text = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() > 0);
        ["AGENTS.override.md", "AGENTS.md"].map(|name| folder.join(name)).into_iter().find(has_text)
    });
    let claude = other_agents::claude_folder(workspace).map(|folder| folder.join("CLAUDE.md"));
    let main_root = workspace.main_root();
    let is_users =
        |folder: &&Path| workspace.variable("HOME").is_some_and(|home| folder.starts_with(home));
    let above: Vec<_> = main_root.ancestors().skip(1).take_while(is_users).collect();
    let above =
        above.into_iter().rev().flat_map(|folder| [folder.join("CLAUDE.md"), folder.join(LOCAL)]);
    let managed = Path::new(other_agents::MANAGED_FOLDER).join("CLAUDE.md");
    [managed]
        .into_iter()
        .chain(codex)
        .chain(claude)
        .chain(above)
        .filter(|it| is_meant(it))
        .collect()
}

fn users_file(workspace: &Workspace, name: &str) -> Option<PathBuf> {
    file_named(&workspace.home, name).or_else(|| file_named(&workspace.home.join("agent"), name))
}

fn file_named(folder: &Path, name: &str) -> Option<PathBuf> {
    named(&listing(folder), name)
}

fn named(listed: &[PathBuf], name: &str) -> Option<PathBuf> {
    let is_it = |path: &&PathBuf| path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(name));
    listed.iter().filter(is_it).filter(|path| is_meant(path)).min().cloned()
}

/// A link to nothing counts too, so that the user is warned of it.
fn is_meant(path: &Path) -> bool {
    path.metadata().map_or_else(|_| path.is_symlink(), |found| found.is_file())
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
