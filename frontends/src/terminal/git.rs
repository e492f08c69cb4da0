//! What the terminal shows of a repository: its branch, and which files have changed.
//!
//! Invariant: looking starts no program that the repository's own configuration names.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use omp_engine::Millis;
use omp_host::project::own_git_folder;
use omp_host::settings::file;
use omp_host::{GIT_LOCATIONS, git};

const SHORT_HASH: usize = 7;

/// The branch that is checked out or else the start of the commit's hash. It reads `HEAD`, which spares starting git.
pub fn branch(workspace: &Path) -> Option<String> {
    let head = read(workspace, "HEAD")?;
    let name = head.trim().strip_prefix("ref: refs/heads/").or_else(|| head.get(..SHORT_HASH))?;
    // A repository in the reftable format has a placeholder here, so only git can tell.
    if name != ".invalid" {
        return Some(name.to_owned());
    }
    let ask = |arguments| run(command(workspace), arguments).ok();
    let name = ask("symbolic-ref --short HEAD").or_else(|| ask("rev-parse --short HEAD"))?;
    Some(String::from_utf8_lossy(&name).trim().to_owned())
}

fn command(cwd: &Path) -> Command {
    let is_passed = |name: &OsString| GIT_LOCATIONS.iter().all(|location| name != location);
    git::command(Path::new("git"), cwd, std::env::vars_os().filter(|(name, _)| is_passed(name)))
}

fn run(mut command: Command, arguments: &str) -> std::io::Result<Vec<u8>> {
    git::exchange(command.args(arguments.split(' ')), |_| Ok(()))
}

/// Which branch was checked out when, as far back as git's reflog goes.
pub struct Checkouts {
    since: Millis,
    /// Oldest first: when a branch was left, and its name.
    left: Vec<(Millis, String)>,
    current: String,
}

impl Checkouts {
    pub fn of(workspace: &Path) -> Option<Self> {
        let reflog = read(workspace, "logs/HEAD")?;
        // A line is `OLD NEW WHO SECONDS ZONE`, a tab, and a message.
        let mut entries = reflog.lines().filter_map(|line| {
            let (facts, message) = line.split_once('\t')?;
            let seconds: Millis = facts.rsplit(' ').nth(1)?.parse().ok()?;
            Some((seconds.saturating_mul(1000), message))
        });
        let (since, _) = entries.next()?;
        let left = entries.filter_map(|(at, message)| {
            let name = message.strip_prefix("checkout: moving from ")?.split(' ').next()?;
            let is_hash = name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
            Some((at, if is_hash { &name[..SHORT_HASH] } else { name }.to_owned()))
        });
        Some(Self { since, left: left.collect(), current: branch(workspace)? })
    }

    /// The branch that was checked out at this time.
    pub fn at(&self, time: Millis) -> Option<&str> {
        let next = self.left.iter().find(|(at, _)| *at > time);
        (self.since <= time).then(|| next.map_or(&self.current, |(_, name)| name).as_str())
    }
}

fn read(workspace: &Path, name: &str) -> Option<String> {
    file::read(&own_git_folder(workspace)?.join(name)).ok()?
}

/// The files under `cwd` that are new or have been written to since the last commit.
pub fn changed_files(cwd: &Path) -> HashSet<String> {
    // Unlike `git diff`, this never writes the index.
    let compare = "diff-index --name-only --ignore-submodules --relative -z HEAD --";
    let edited = git::without_filters(|| command(cwd)).and_then(|command| run(command, compare));
    let untracked = run(command(cwd), "ls-files --others --exclude-standard -z");
    let names = [edited.unwrap_or_default(), untracked.unwrap_or_default()].concat();
    String::from_utf8_lossy(&names).split_terminator('\0').map(String::from).collect()
}
