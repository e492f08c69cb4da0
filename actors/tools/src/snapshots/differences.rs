//! Reading snapshots: what one holds, and how two differ.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use bstr::{BStr, BString, ByteSlice};

use super::SnapshotRepo;
use super::changes::Version;
use super::repo::Objects;
use super::snapshot::{EMPTY_TREE, MODES, NAMED, OMISSIONS, ONLY, path_in_tree, read_modes};
use super::tree::SUBMODULE;
use super::walk::folders_above;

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
        let added = self.compare((EMPTY_TREE, &Modes::new()), (tree, &modes))?;
        Ok(added.into_iter().map(|(path, (_, version))| (path, version)).collect())
    }

    /// The files that git finds to differ between two trees, each of which comes with its modes.
    fn compare(
        &self,
        (from, old_modes): (&str, &Modes),
        (to, new_modes): (&str, &Modes),
    ) -> io::Result<Differences> {
        let compare =
            ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to];
        let raw = self.repo.run(&compare)?;
        let fields: Vec<_> = raw.split_str("\0").collect();
        let difference = |pair: &[&[u8]]| {
            let path = path_in_tree(pair[1])?;
            let words: Vec<_> = pair[0].to_str().ok()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, new, _] = words[..] else { return None };
            let old = version(old_mode, old, old_modes.get(&path))?;
            let new = version(new_mode, new, new_modes.get(&path))?;
            Some((path, (old, new)))
        };
        Ok(fields.chunks_exact(2).filter_map(difference).collect())
    }

    pub fn differences(&mut self, from: &str, to: &str) -> io::Result<Differences> {
        if from == to {
            return Ok(Differences::new());
        }
        let (old_modes, new_modes) = (self.modes(from)?, self.modes(to)?);
        let mut found = self.compare((from, &old_modes), (to, &new_modes))?;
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
fn with_omitted_folders(mut found: Differences) -> Differences {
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

fn version(mode: &str, id: &str, permissions: Option<&u32>) -> Option<Version> {
    Some(match u32::from_str_radix(mode, 8).ok()? {
        0 => Version::Absent,
        SUBMODULE => {
            Version::Omitted(*OMISSIONS.get(id.get(..1)?.parse::<usize>().ok()?.checked_sub(1)?)?)
        }
        mode => Version::Kept { mode, blob: id.to_owned(), permissions: permissions.copied() },
    })
}
