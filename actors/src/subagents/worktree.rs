//! A copy of the workspace for one subagent, whose changes come back as a patch.
//!
//! Invariant: the user's files, index, branches and stash are never touched, and a worktree goes only once its patch
//! is written.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use omp_engine::UserError;
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;

use crate::Environment;
use crate::process::{self, Command, Exit};

/// Nothing of the repository's own runs, and no identity is needed.
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "user.name=omp",
    "user.email=omp@localhost",
];
/// These would lead git back to the user's own checkout.
const LOCATIONS: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// git's list of worktrees cannot be changed by two of its processes at once.
static LIST: Mutex<()> = Mutex::const_new(());

pub(super) struct Worktree {
    environment: Arc<Environment>,
    pub root: PathBuf,
    /// What the parent's working folder is in the copy.
    pub cwd: PathBuf,
    /// A commit of the files as the parent had them.
    base: String,
}

impl Worktree {
    /// It has the uncommitted changes and the untracked files too, but not the ignored ones.
    pub async fn create(environment: &Arc<Environment>) -> Result<Self, UserError> {
        Self::try_create(environment).await.map_err(|error| {
            UserError::new(format!("cannot make a worktree: {error}"))
                .hint("`isolated` needs git, and a repository with a commit")
        })
    }

    async fn try_create(environment: &Arc<Environment>) -> io::Result<Self> {
        let folder = environment.home.join("worktrees");
        private_folder(&folder)?;
        let root = folder.canonicalize()?.join(uuid::Uuid::now_v7().to_string());
        let (scratch, workspace) = (tempfile::tempdir_in(&folder)?, &environment.workspace);
        let index = scratch.path().join("index");
        let here = async |arguments: &[&str]| git(environment, workspace, None, arguments).await;
        let staged =
            async |arguments: &[&str]| git(environment, workspace, Some(&index), arguments).await;

        // With a copy of the real index, only the files that have changed are read.
        std::fs::copy(workspace.join(here(&["rev-parse", "--git-path", "index"]).await?), &index)?;
        staged(&["add", "--all"]).await?;
        let tree = staged(&["write-tree"]).await?;
        let base = here(&["commit-tree", "-p", "HEAD", "-m", "Uncommitted work", &tree]).await?;
        let _alone = LIST.lock().await;
        here(&["worktree", "add", "--quiet", "--detach", &root.to_string_lossy(), &base]).await?;
        let within = environment.cwd.strip_prefix(workspace).unwrap_or(Path::new(""));
        let cwd: PathBuf = root.join(within).components().collect();
        std::fs::create_dir_all(&cwd)?;
        Ok(Self { environment: environment.clone(), root, cwd, base })
    }

    /// Writes the patch, removes the worktree, and says where the changes are.
    pub async fn hand_over(self, patch: &Path) -> String {
        let quoted = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
        };
        let changes = match self.write_patch(patch).await {
            Ok(changes) => changes,
            Err(error) => {
                return format!(
                    "Its changes stay in {}, as no patch could be made: {error}",
                    quoted(&self.root)
                );
            }
        };
        let (workspace, _alone) = (&self.environment.workspace, LIST.lock().await);
        let remove = ["worktree", "remove", "--force", &self.root.to_string_lossy()];
        if let Err(error) = git(&self.environment, workspace, None, &remove).await {
            tracing::warn!(%error, "a worktree was not removed");
        }
        match changes.trim() {
            "" => "It changed no file in its worktree.".into(),
            changes => format!(
                "Its patch is not applied yet ({changes}). To apply it: git -C {} apply {}",
                quoted(workspace),
                quoted(patch)
            ),
        }
    }

    /// Returns git's count of the changes.
    async fn write_patch(&self, patch: &Path) -> io::Result<String> {
        let there =
            async |arguments: &[&str]| git(&self.environment, &self.root, None, arguments).await;
        there(&["add", "--all"]).await?;
        let changes = there(&["diff-index", "--cached", "--shortstat", &self.base]).await?;
        if !changes.is_empty() {
            private_folder(patch.parent().unwrap_or(patch))?;
            let file = tempfile::NamedTempFile::new_in(patch.parent().unwrap_or(patch))?;
            let output = format!("--output={}", file.path().display());
            there(&["diff-index", "--cached", "--patch", "--binary", &output, &self.base]).await?;
            file.persist(patch)?.sync_all()?;
        }
        Ok(changes)
    }
}

fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Returns what it printed, trimmed.
async fn git(
    environment: &Environment,
    folder: &Path,
    index: Option<&Path>,
    arguments: &[&str],
) -> io::Result<String> {
    let ((mut out, out_end), (mut err, err_end)) =
        (process::output_pipe()?, process::output_pipe()?);
    let command =
        LOCATIONS.into_iter().fold(Command::new("git", environment), Command::without_variable);
    let child = command
        .args(
            SETTINGS
                .into_iter()
                .flat_map(|setting| ["-c", setting])
                .chain(arguments.iter().copied()),
        )
        .variables(index.map(|index| ("GIT_INDEX_FILE", OsString::from(index))))
        .cwd(folder)
        .stdout(out_end)
        .stderr(err_end)
        .spawn()?;
    let (mut printed, mut complaint) = (Vec::new(), Vec::new());
    let (exit, ..) = tokio::try_join!(
        child.wait(),
        out.read_to_end(&mut printed),
        err.read_to_end(&mut complaint)
    )?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match exit {
        Exit::Code(0) => Ok(text(&printed)),
        exit => {
            Err(io::Error::other(format!("`git {}`: {} ({exit})", arguments[0], text(&complaint))))
        }
    }
}
