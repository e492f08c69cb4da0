//! Reading snapshots: what one holds, and how two differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use bstr::{BStr, BString, ByteSlice};
use omp_engine::undo::EMPTY_TREE;

use super::SnapshotRepo;
use super::changes::Version;
use super::repo::Objects;
use super::snapshot::{MODES, NAMED, ONLY, read_modes};
use super::tree_diff::compare_trees;
use super::walk::folders_above;

/// How many pairs of snapshots have their lists of modes in memory at once.
const MAX_COMPARED_TOGETHER: usize = 64;

/// The old and the new version of each path that differs.
pub type Differences = BTreeMap<BString, (Version, Version)>;

type Modes = HashMap<BString, u32>;

/// A store that is being read.
pub struct Reader<'a> {
    pub repo: &'a SnapshotRepo,
    pub objects: Objects,
}

impl<'a> Reader<'a> {
    pub fn new(repo: &'a SnapshotRepo) -> io::Result<Self> {
        Ok(Self { repo, objects: repo.objects()? })
    }

    /// The folders of a snapshot, and its files with unusual permissions.
    pub fn modes(&mut self, tree: &str) -> io::Result<Modes> {
        Ok(read_modes(&self.objects.read(&format!("{tree}:{MODES}"))?.unwrap_or_default()))
    }

    /// The paths that a snapshot was told to hold, and whether it holds the workspace too.
    pub fn named(&mut self, tree: &str) -> io::Result<(BTreeSet<BString>, bool)> {
        let only = self.objects.read(&format!("{tree}:{ONLY}"))?;
        let has_workspace = only.is_none() && tree != EMPTY_TREE;
        let listed = only.or(self.objects.read(&format!("{tree}:{NAMED}"))?).unwrap_or_default();
        let paths = listed.strip_suffix(b"\0").into_iter().flat_map(|it| it.split_str("\0"));
        Ok((paths.map(BString::from).collect(), has_workspace))
    }

    /// Every file of a snapshot.
    pub fn files(&mut self, tree: &str) -> io::Result<HashMap<BString, Version>> {
        let modes = self.modes(tree)?;
        let added = compare_trees(&mut self.objects, &[(EMPTY_TREE, tree)])?.into_iter().flatten();
        let file = |(path, (_, mut version)): (BString, _)| {
            set_permissions(&mut version, modes.get(&path));
            (path, version)
        };
        Ok(added.map(file).collect())
    }

    pub fn differences(&mut self, from: &str, to: &str) -> io::Result<Differences> {
        Ok(self.differences_of(&[(from, to)])?.pop().unwrap_or_default())
    }

    /// The differences between each pair of snapshots.
    pub fn differences_of(&mut self, pairs: &[(&str, &str)]) -> io::Result<Vec<Differences>> {
        let mut all = Vec::with_capacity(pairs.len());
        for pairs in pairs.chunks(MAX_COMPARED_TOGETHER) {
            let compared = compare_trees(&mut self.objects, pairs)?;
            let trees = pairs.iter().flat_map(|(from, to)| [from, to]);
            let names: Vec<_> = trees.map(|tree| format!("{tree}:{MODES}")).collect();
            let lists = self.objects.read_all(&names)?;
            for (number, found) in compared.into_iter().enumerate() {
                let [old, new] = [2 * number, 2 * number + 1]
                    .map(|list| read_modes(lists[list].as_deref().unwrap_or_default()));
                all.push(self.with_modes(found, &old, &new, pairs[number].1)?);
            }
        }
        Ok(all)
    }

    /// Adds the permissions and the folders to the files that differ. `to` is the newer snapshot.
    fn with_modes(
        &mut self,
        mut found: Differences,
        old_modes: &Modes,
        new_modes: &Modes,
        to: &str,
    ) -> io::Result<Differences> {
        for (path, (old, new)) in &mut found {
            set_permissions(old, old_modes.get(path));
            set_permissions(new, new_modes.get(path));
        }
        let mut files = None;
        for path in old_modes.keys().chain(new_modes.keys()) {
            let (old, new) = (old_modes.get(path).copied(), new_modes.get(path).copied());
            if old == new || found.contains_key(path) {
                continue;
            }
            if path.ends_with(b"/") {
                let folder = |it: Option<u32>| {
                    it.map_or(Version::Absent, |permissions| Version::Folder { permissions })
                };
                found.insert(path.clone(), (folder(old), folder(new)));
                continue;
            }
            if files.is_none() {
                files = Some(self.files(to)?);
            }
            if let Some(Version::Kept { mode, blob, .. }) =
                files.as_ref().and_then(|it| it.get(path))
            {
                let with =
                    |permissions| Version::Kept { mode: *mode, blob: blob.clone(), permissions };
                found.insert(path.clone(), (with(old), with(new)));
            }
        }
        Ok(with_omitted_folders(found))
    }
}

/// A path below an omitted folder only looks new or gone, as when the ignore rules have changed.
pub fn with_omitted_folders(mut found: Differences) -> Differences {
    let is_omitted = |version: &Version| version.omission().is_some();
    let omitted: Differences = (found.iter())
        .filter(|(_, (old, new))| is_omitted(old) || is_omitted(new))
        .map(|(path, versions)| (path.clone(), versions.clone()))
        .collect();
    found.retain(|path, _| {
        let own_name = path.strip_suffix(b"/").map(BStr::new);
        !folders_above(path).chain(own_name).any(|folder| omitted.contains_key(folder))
    });
    found
}

fn set_permissions(version: &mut Version, unusual: Option<&u32>) {
    if let Version::Kept { permissions, .. } = version {
        *permissions = unusual.copied();
    }
}
