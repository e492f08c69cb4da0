//! Spares a large first snapshot from reading the files that the user's repository holds already.
//!
//! Objects are borrowed by hard links, so they take no room, and outlast `git gc` and the loss of `.git` itself.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use bstr::{BStr, BString, ByteSlice};
use omp_host::git::exchange;
use omp_host::project::{common_git_folder, own_git_folder};
use omp_store::sync;

use super::SnapshotRepo;
use super::object_files::ObjectFile;
use super::walk::{Entry, git_mode};

impl SnapshotRepo {
    /// The blobs that hold exactly the bytes of the `wanted` files. `None` where that cannot be known of any.
    pub(super) fn borrow(
        &self,
        all: &BTreeMap<BString, Entry>,
        wanted: &[(&BStr, Entry)],
    ) -> Option<HashMap<BString, String>> {
        let common = common_git_folder(&self.root).filter(|git| !self.has_filters(all, git))?;
        let index = own_git_folder(&self.root)?.join("index");
        let indexed =
            fs::metadata(&index).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        let ask = |arguments: &[&str]| {
            let mut git = self.git(arguments);
            git.env("GIT_INDEX_FILE", &index).env("GIT_WORK_TREE", &self.root);
            exchange(&mut git, |_| Ok(())).ok()
        };
        let staged = ask(&["ls-files", "-z", "--stage", "-v"])?;
        let modified = ask(&["diff-files", "-z", "--name-only", "--ignore-submodules"])?;
        let modified: HashSet<_> = modified.split_str("\0").collect();

        // Git compares times in whole seconds, so a file that is younger than the index is not trusted.
        let is_settled = |(path, entry): &&(&BStr, Entry)| {
            let is_older = entry.changed.unsigned_abs() < indexed;
            entry.is_kept_file() && is_older && !modified.contains(path.as_bytes())
        };
        let wanted: HashMap<_, _> = wanted.iter().filter(is_settled).copied().collect();
        let mut unchanged = Vec::new();
        for (facts, path) in staged.split_str("\0").filter_map(|it| it.split_once_str("\t")) {
            // Any other tag than `H` marks a file that git does not look at, or that is being merged.
            if let ["H", mode, blob, "0"] = facts.to_str().ok()?.split(' ').collect::<Vec<_>>()[..]
                && let Some(entry) = wanted.get(path.as_bstr())
                && u32::from_str_radix(mode, 8) == Ok(git_mode(entry.mode))
            {
                unchanged.push(((path, entry.size), blob));
            }
        }

        let blobs: Vec<_> = unchanged.iter().map(|(_, blob)| *blob).collect();
        self.link_objects(&common.join("objects"), &blobs).ok()?;
        // Converting line ends, an encoding or an LFS pointer changes the size.
        let mut raw = HashMap::new();
        for (((path, own), blob), size) in unchanged.into_iter().zip(self.sizes(&blobs).ok()?) {
            if size == Some(own) {
                raw.insert(path.into(), blob.to_owned());
            }
        }
        Some(raw)
    }

    /// Any filter but LFS could change a file's bytes and keep its size.
    fn has_filters(&self, all: &BTreeMap<BString, Entry>, git: &Path) -> bool {
        let in_tree = all.keys().filter(|path| path.ends_with(b".gitattributes"));
        let users = self
            .user_home
            .iter()
            .flat_map(|home| [home.join(".config/git/attributes"), home.join(".gitattributes")]);
        let files = in_tree.map(|path| self.place(path)).chain(users);
        let files = files.chain([git.join("info/attributes")]).filter(|file| file.is_file());
        files.filter_map(|file| fs::read(file).ok()).any(|rules| {
            rules.fields().any(|word| word.starts_with(b"filter=") && word != b"filter=lfs")
        })
    }

    /// Links every pack, and those of `blobs` that are loose.
    fn link_objects(&self, from: &Path, blobs: &[&str]) -> io::Result<()> {
        let link = |from: &Path, to: &Path| match fs::hard_link(from, to) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Err(error),
            _ => Ok(()),
        };
        let blobs: HashSet<_> = blobs.iter().copied().collect();
        let mut files = ObjectFile::list(from)?;
        files.retain(|file| !matches!(file, ObjectFile::Loose(id) if !blobs.contains(id.as_str())));
        let objects = self.folder.join("objects");
        files.iter().try_for_each(|file| file.transfer(from, &objects, link))?;
        // The snapshot is about to rely on these names.
        let folders = fs::read_dir(&objects)?.flatten().map(|folder| folder.path());
        folders.chain([objects.clone()]).try_for_each(|folder| sync::folder_barrier(&folder))
    }
}
