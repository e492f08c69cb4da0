//! Spares a large first snapshot from reading the files that the user's repository holds already.
//!
//! Objects are borrowed by hard links, so they take no room, and outlast `git gc` and the loss of `.git` itself.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use bstr::{BString, ByteSlice};
use regex::bytes::Regex;

use super::Vault;
use super::vault::exchange;
use super::walk::{Entry, Walk};
use crate::project::{common_git_folder, own_git_folder};

/// One entry of `git ls-files -z --stage --debug`.
const STAGED: &str =
    r"(?-u)([0-7]{6}) ([0-9a-f]{40}) 0\t([^\x00]+)\x00  (ctime: \S+\n  mtime: \S+)\n";

impl Vault {
    /// The blobs that hold exactly the bytes of these files. `None` where that cannot be known of any.
    pub(super) fn borrow(
        &self,
        walk: &Walk,
        wanted: &[&Entry],
    ) -> Option<HashMap<BString, String>> {
        let common = common_git_folder(&self.root).filter(|git| !self.has_filters(walk, git))?;
        let index = own_git_folder(&self.root)?.join("index");
        let indexed = fs::metadata(&index).ok()?;
        let mut list = self.git(&["ls-files", "-z", "--stage", "--debug"]);
        let listed = exchange(list.env("GIT_INDEX_FILE", index), |_| Ok(())).ok()?;

        // A file written in the same tick as the index may differ from what its times say.
        let settled = |entry: &&&Entry| {
            let changed = (entry.metadata.ctime(), entry.metadata.ctime_nsec());
            entry.omitted.is_none() && changed < (indexed.mtime(), indexed.mtime_nsec())
        };
        let wanted: HashMap<_, _> =
            wanted.iter().filter(settled).map(|entry| (&entry.path[..], *entry)).collect();
        let mut unchanged = Vec::new();
        for staged in Regex::new(STAGED).ok()?.captures_iter(&listed) {
            let (_, [mode, blob, path, times]) = staged.extract();
            if let Some(entry) = wanted.get(path)
                && mode == format!("{:o}", entry.git_mode()).as_bytes()
                && times == times_of(entry).as_bytes()
            {
                unchanged.push((*entry, blob.to_str().ok()?));
            }
        }

        let objects = common.join("objects");
        self.link_objects(&objects, unchanged.iter().map(|(_, blob)| *blob)).ok()?;
        // Converting line ends, an encoding or an LFS pointer changes the size. A missing blob has none.
        let mut measure = self.git(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]);
        let sizes = exchange(&mut measure, |out| {
            unchanged.iter().try_for_each(|(_, blob)| writeln!(out, "{blob}"))
        });
        let sizes = sizes.ok()?;
        let raw = (unchanged.iter().zip(sizes.lines()))
            .filter(|((entry, _), size)| *size == entry.metadata.size().to_string().as_bytes());
        Some(raw.map(|((entry, blob), _)| (entry.path.clone(), (*blob).to_owned())).collect())
    }

    /// Any filter but LFS could change a file's bytes and keep its size.
    fn has_filters(&self, walk: &Walk, git: &Path) -> bool {
        let in_tree = walk.entries.iter().filter(|entry| entry.path.ends_with(b".gitattributes"));
        let users = self
            .user_home
            .iter()
            .flat_map(|home| [home.join(".config/git/attributes"), home.join(".gitattributes")]);
        let files = in_tree.map(|entry| self.place(&entry.path)).chain(users);
        let files = files.chain([git.join("info/attributes")]).filter(|file| file.is_file());
        files.filter_map(|file| fs::read(file).ok()).any(|rules| {
            rules.fields().any(|word| word.starts_with(b"filter=") && word != b"filter=lfs")
        })
    }

    fn link_objects<'a>(
        &self,
        from: &Path,
        blobs: impl Iterator<Item = &'a str>,
    ) -> io::Result<()> {
        let to = self.folder.join("objects");
        let link = |name: &Path| match fs::hard_link(from.join(name), to.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Err(error),
            _ => Ok(()),
        };
        for pack in fs::read_dir(from.join("pack"))? {
            let name = Path::new("pack").join(pack?.file_name());
            if name.extension().is_some_and(|extension| extension == "idx") {
                link(&name.with_extension("pack"))?;
                link(&name)?;
            }
        }
        let blobs: HashSet<_> = blobs.collect();
        for start in (0..=u8::MAX).map(|byte| format!("{byte:02x}")) {
            let Ok(loose) = fs::read_dir(from.join(&start)) else { continue };
            DirBuilder::new().recursive(true).mode(0o700).create(to.join(&start))?;
            for rest in loose.flatten().map(|object| object.file_name()) {
                if blobs.contains(format!("{start}{}", rest.display()).as_str()) {
                    link(&Path::new(&start).join(rest))?;
                }
            }
        }
        Ok(())
    }
}

fn times_of(Entry { metadata: it, .. }: &Entry) -> String {
    format!(
        "ctime: {}:{}\n  mtime: {}:{}",
        it.ctime(),
        it.ctime_nsec(),
        it.mtime(),
        it.mtime_nsec()
    )
}
