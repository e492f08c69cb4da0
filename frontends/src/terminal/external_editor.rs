//! The draft in the user's own editor.

use std::io;
use std::os::unix::fs::PermissionsExt;

use omp_engine::UserError;
use omp_host::Workspace;
use omp_host::files::text_file;

const MAX_BYTES: u64 = 32 << 20;

/// Returns the draft as the user's editor left it.
pub async fn edit(workspace: &Workspace, draft: &str) -> Result<String, UserError> {
    let editor =
        ["VISUAL", "EDITOR"].into_iter().find_map(|name| workspace.variable(name)).unwrap_or("vi");
    let failed = |cause: String| {
        UserError::new(format!("`{editor}` {cause}"))
            .hint("the draft is as it was; VISUAL or EDITOR names the editor")
    };
    let not_started = |error: io::Error| failed(format!("did not start: {error}"));
    // A folder of its own, since editors write backups beside the file, and replace it when they save.
    let private = std::fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("omp-")
        .permissions(private)
        .tempdir()
        .map_err(not_started)?;
    let path = folder.path().join("prompt.md");
    std::fs::write(&path, draft).map_err(not_started)?;

    // The variable is a shell command, as it is for git.
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &format!("{editor} \"$@\""), editor]).arg(&path).current_dir(&workspace.cwd);
    match shell.kill_on_drop(true).status().await.map_err(not_started)? {
        status if status.success() => text_file::read(&path, MAX_BYTES),
        status => Err(failed(format!("ended with {status}"))),
    }
}
