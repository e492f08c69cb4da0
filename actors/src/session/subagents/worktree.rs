//! A copy of the workspace for one subagent, whose changes come back as a patch.
//!
//! Invariant: the user's files, index, branches and stash are never touched, and a worktree goes only once all of
//! its work is in a patch on disk.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::{CallId, Event, Outcome, Severity, State, UserError};
use omp_host::process::{Exit, Pipes};
use omp_host::{Workspace, blocking};
use omp_store::files;
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;

use super::leftovers::Search;

const FOLDER: &str = "worktrees";
const MAX_PATHS_NAMED: usize = 5;
/// With these, a commit needs no identity and no key of the user's.
const SETTINGS: [&str; 3] = ["commit.gpgSign=false", "user.name=omp", "user.email=omp@localhost"];

/// git's list of worktrees cannot be changed by two of its processes at once.
static LIST: Mutex<()> = Mutex::const_new(());

/// A git worktree in omp's home, in which one subagent works.
pub(super) struct Worktree {
    workspace: Arc<Workspace>,
    pub root: PathBuf,
    /// What the parent's working folder is in the copy.
    pub cwd: PathBuf,
    /// A commit of the files as the parent had them.
    base: String,
}

/// Where a subagent's work is, in words for the model and the user.
pub(super) struct HandOver {
    /// How to apply the patch, if there is one.
    pub patch: Option<String>,
    /// Why the worktree stays, if it holds work that is nowhere else.
    pub kept: Option<String>,
}

impl Worktree {
    /// Copies the workspace into a new worktree. It has the uncommitted changes and the untracked files too, but not
    /// the ignored ones.
    pub async fn create(
        workspace: &Arc<Workspace>,
        session: &str,
        call: CallId,
        number: u32,
    ) -> Result<Self, UserError> {
        let name = format!("{}{number}", name_prefix(session, call));
        Self::try_create(workspace, &name).await.map_err(|error| {
            UserError::new(format!("cannot make a worktree: {error}"))
                .hint("`isolated` needs git, and a repository with a commit")
        })
    }

    async fn try_create(workspace: &Arc<Workspace>, name: &str) -> io::Result<Self> {
        let folder = workspace.home.join(FOLDER);
        files::create_private_folder(&folder)?;
        let root = folder.canonicalize()?.join(name);
        let scratch = tempfile::tempdir_in(&folder)?;
        let checkout = &workspace.root;
        let index = scratch.path().join("index");
        let here = async |arguments: &[&str]| git(workspace, checkout, None, arguments).await;
        let staged =
            async |arguments: &[&str]| git(workspace, checkout, Some(&index), arguments).await;

        // With a copy of the real index, only the files that have changed are read.
        std::fs::copy(checkout.join(here(&["rev-parse", "--git-path", "index"]).await?), &index)?;
        staged(&["add", "--all"]).await?;
        let tree = staged(&["write-tree"]).await?;
        let base = here(&["commit-tree", "-p", "HEAD", "-m", "Uncommitted work", &tree]).await?;
        let _alone = LIST.lock().await;
        here(&["worktree", "add", "--quiet", "--detach", &root.to_string_lossy(), &base]).await?;
        let within = workspace.cwd.strip_prefix(checkout).unwrap_or(Path::new(""));
        let cwd: PathBuf = root.join(within).components().collect();
        std::fs::create_dir_all(&cwd)?;
        Ok(Self { workspace: workspace.clone(), root, cwd, base })
    }

    /// Writes the patch, and removes the worktree if that holds all of its work. `written` are the files that the
    /// subagent changed with a file tool.
    pub async fn hand_over(&self, patch: &Path, written: Vec<PathBuf>) -> HandOver {
        let workspace = &self.workspace.root;
        let kept = |why: String| {
            let (root, workspace) = (quoted(&self.root), quoted(workspace));
            format!(
                "Its worktree {root} is kept, as {why}. To delete it: git -C {workspace} worktree remove --force {root}"
            )
        };
        let changes = match self.write_patch(patch).await {
            Ok(changes) => changes,
            Err(error) => {
                let why = format!("no patch could be made ({error})");
                return HandOver { patch: None, kept: Some(kept(why)) };
            }
        };
        let patch = (!changes.is_empty()).then(|| {
            format!(
                "Its patch is not applied yet ({changes}). To apply it: git -C {} apply {}",
                quoted(workspace),
                quoted(patch)
            )
        });
        let why_kept = match self.left_out(written).await {
            Ok(work) if work.is_empty() => None,
            Ok(work) => Some(format!("no patch holds {}", work.join(", "))),
            Err(error) => Some(format!("it could not be searched for other work ({error})")),
        };
        if why_kept.is_none() {
            self.remove().await;
        }
        HandOver { patch, kept: why_kept.map(kept) }
    }

    async fn remove(&self) {
        let _alone = LIST.lock().await;
        let remove = ["worktree", "remove", "--force", &self.root.to_string_lossy()];
        if let Err(error) = git(&self.workspace, &self.workspace.root, None, &remove).await {
            tracing::warn!(%error, "a worktree was not removed");
        }
    }

    /// Names the work that the patch lacks. The index must be as [`Self::write_patch`] left it.
    async fn left_out(&self, written: Vec<PathBuf>) -> io::Result<Vec<String>> {
        let there =
            async |arguments: &[&str]| git(&self.workspace, &self.root, None, arguments).await;
        let search = Search::new(&self.root, &there(&["ls-files", "-z"]).await?, written);
        let paths = blocking(move || search.run()).await?;
        let name = |path: &PathBuf| {
            let slash = if path.is_dir() { "/" } else { "" };
            format!("`{}{slash}`", path.strip_prefix(&self.root).unwrap_or(path).display())
        };
        let mut work: Vec<_> = paths.iter().take(MAX_PATHS_NAMED).map(name).collect();
        if paths.len() > MAX_PATHS_NAMED {
            work.push(format!("{} more", paths.len() - MAX_PATHS_NAMED));
        }

        // The worktree's own reflog may be all that leads to a commit which it has since left.
        let visited = there(&["rev-list", "--walk-reflogs", "HEAD", "--"]).await?;
        let mut own_commits = vec!["rev-list", "--max-count=1", "HEAD"];
        own_commits.extend(visited.lines());
        own_commits.extend(["--not", &self.base, "--remotes", "--"]);
        if !there(&own_commits).await?.is_empty() {
            work.push("its commits".into());
        }
        Ok(work)
    }

    /// Writes the worktree's changes to `patch`, and returns git's count of them.
    async fn write_patch(&self, patch: &Path) -> io::Result<String> {
        let there =
            async |arguments: &[&str]| git(&self.workspace, &self.root, None, arguments).await;
        there(&["add", "--all"]).await?;
        let changes = there(&["diff-index", "--cached", "--shortstat", &self.base]).await?;
        if !changes.is_empty() {
            let file = tempfile::NamedTempFile::new_in(files::create_private_parent(patch)?)?;
            let output = format!("--output={}", file.path().display());
            there(&["diff-index", "--cached", "--patch", "--binary", &output, &self.base]).await?;
            file.persist(patch)?.sync_all()?;
        }
        Ok(changes)
    }
}

/// How the names of a call's worktrees begin, so that a resume can find them.
fn name_prefix(session: &str, call: CallId) -> String {
    format!("{session}-{call}-")
}

/// The sentence that names the worktree of a subagent which never came to hand its work over.
pub(super) fn abandoned(root: &Path) -> String {
    format!("A subagent was cut off, and its work stays in the worktree {}", quoted(root))
}

/// Adds to the events of a resume where the subagents that a crash cut off had been working.
pub(crate) fn name_abandoned_worktrees(
    events: &mut Vec<Event>,
    state: &State,
    workspace: &Workspace,
) {
    let mut notices = Vec::new();
    for event in events.iter_mut() {
        let Event::CallFinished { call, outcome: Outcome::Unknown, text, facts } = event else {
            continue;
        };
        let prefix = name_prefix(&state.id, *call);
        for entry in workspace.home.join(FOLDER).read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                let account = abandoned(&entry.path());
                *text += &format!("\n[{account}]");
                facts.closing_lines += 1;
                notices.push(Event::Noticed { severity: Severity::Warning, text: account });
            }
        }
    }
    events.extend(notices);
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Runs git in `folder`, and returns what it printed, trimmed.
async fn git(
    workspace: &Workspace,
    folder: &Path,
    index: Option<&Path>,
    arguments: &[&str],
) -> io::Result<String> {
    let (child, Pipes { stdin, mut stdout, mut stderr }) = omp_host::git::long_running(workspace)
        .args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]))
        .args(arguments)
        .variables(index.map(|index| ("GIT_INDEX_FILE", index)))
        .cwd(folder)
        .spawn_piped()?;
    drop(stdin);
    let (mut printed, mut errors) = (Vec::new(), Vec::new());
    let (exit, ..) = tokio::try_join!(
        child.wait(),
        stdout.read_to_end(&mut printed),
        stderr.read_to_end(&mut errors)
    )?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match exit {
        Exit::Code(0) => Ok(text(&printed)),
        exit => {
            Err(io::Error::other(format!("`git {}`: {} ({exit})", arguments[0], text(&errors))))
        }
    }
}
