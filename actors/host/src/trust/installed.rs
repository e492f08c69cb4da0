//! Folders of installed packages in a project, such as `.venv`, from which omp picks programs by itself.
//!
//! One that the user made needs no trust. One that came with the project does, and as a whole: a virtual environment
//! runs its `.pth` files and its `sitecustomize` even if its `python` is a link to the system's.
//!
//! These claims stand apart from the others. Each is trusted by itself, and is only looked at when a program is needed.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Claim, Content};
use crate::Workspace;
use crate::repository::Repository;
use crate::settings::file;

/// The virtual environments that cells may run in, in order of preference.
pub const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
/// The folders from which the TypeScript language server loads a project's own `typescript`.
pub const NODE_PACKAGES: [&str; 4] = ["node_modules", ".yarn/sdks", ".pnpm/sdks", ".vscode/pnpify"];

/// What an installer writes anew in such a folder, where it may copy or link the packages themselves.
const MARKERS: [&str; 4] = ["pyvenv.cfg", ".bin", "bin", ""];
/// The files in which a virtual environment records where it was made.
const RECORDS: [&str; 2] = ["bin/activate", "pyvenv.cfg"];

/// A claim for each such folder that may have come with the project.
pub(super) fn claims(workspace: &Workspace) -> Vec<Claim> {
    let names = || VIRTUAL_ENVIRONMENTS.into_iter().chain(NODE_PACKAGES);
    let folders = workspace.project_folders().flat_map(|root| names().map(|it| root.join(it)));
    folders.filter_map(|folder| claim(workspace, &folder)).collect()
}

/// What the user must trust before programs in this folder may start, unless the user made it.
pub(crate) fn claim(workspace: &Workspace, folder: &Path) -> Option<Claim> {
    let marker = MARKERS.iter().find_map(|name| fs::symlink_metadata(folder.join(name)).ok())?;
    let name = folder.strip_prefix(&workspace.root).unwrap_or(folder).display().to_string();
    let tracked = tracked_entries(workspace, &name);
    let is_users = match &tracked {
        Some(entries) => entries.is_empty(),
        None => records_its_place(folder),
    };
    let link = fs::symlink_metadata(folder).ok().filter(Metadata::is_symlink);
    if is_users && !was_unpacked(link.as_ref().unwrap_or(&marker)) {
        return None;
    }
    // Packages are too many to read. The digest changes with what git tracks, or else when the folder is replaced.
    let identity = format!("{} {:?}", marker.ino(), marker.created().ok()).into_bytes();
    let digest = blake3::hash(&tracked.filter(|it| !it.is_empty()).unwrap_or(identity));
    Some(Claim { name, content: Content::Packages, digest: digest.to_string() })
}

/// The index's entries for the folder, or for a link or a submodule on the way to it. `None` outside a repository.
fn tracked_entries(workspace: &Workspace, name: &str) -> Option<Vec<u8>> {
    let root = &workspace.root;
    let is_door =
        |path: &&Path| root.join(path).is_symlink() || root.join(path).join(".git").exists();
    let above = Path::new(name).ancestors().filter(|path| !path.as_os_str().is_empty());
    let outermost = above.filter(is_door).last().unwrap_or(name.as_ref());
    // Where the file system ignores case, a tracked `.VENV` is the same folder.
    let pattern = format!(":(literal,icase){}", outermost.display());
    Repository::at(workspace, root)?.run(&["ls-files", "--stage", "-z", "--", &pattern]).ok()
}

fn records_its_place(folder: &Path) -> bool {
    let Ok(place) = folder.canonicalize() else { return false };
    let mut records = RECORDS.iter().filter_map(|name| file::read(&folder.join(name)).ok()?);
    records.any(|text| text.contains(&*place.to_string_lossy()))
}

/// Whether a file seems to have come out of an archive. Unpacking an archive gives a file the time that it had there,
/// which lies outside its life on this disk.
fn was_unpacked(metadata: &Metadata) -> bool {
    let since_epoch = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
    let changed = SystemTime::UNIX_EPOCH + since_epoch;
    let born = metadata.created().unwrap_or(changed);
    !metadata.modified().is_ok_and(|modified| (born..=changed).contains(&modified))
}
