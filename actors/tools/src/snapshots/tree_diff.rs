//! The files in which trees differ. Many pairs are compared side by side, so that git is seldom waited for.

use std::collections::BTreeMap;
use std::io;

use bstr::{BString, ByteSlice};
use omp_engine::undo::EMPTY_TREE;

use super::changes::Version;
use super::differences::Differences;
use super::pack_file::Id;
use super::repo::Objects;
use super::snapshot::{OMISSIONS, parse_id, path_in_tree};
use super::tree::{FOLDER, SUBMODULE, TreeEntry, entries};

/// How many pairs of folders are in memory at once.
const MAX_READ_TOGETHER: usize = 64;

/// A folder that has yet to be compared.
struct Pending {
    /// The place of its snapshots among the pairs.
    pair: usize,
    /// Its name in the tree, with a slash after it.
    prefix: BString,
    /// The old and the new tree.
    trees: [Option<Id>; 2],
}

/// The differences between each pair of snapshots, without permissions and folders. A snapshot that the store lacks is an
/// error of the kind `NotFound`.
pub fn compare_trees(
    objects: &mut Objects,
    pairs: &[(&str, &str)],
) -> io::Result<Vec<Differences>> {
    let root = |tree: &str| (tree != EMPTY_TREE).then(|| parse_id(tree)).transpose();
    let mut pending = Vec::new();
    for (pair, (from, to)) in pairs.iter().enumerate().filter(|(_, (from, to))| from != to) {
        pending.push(Pending { pair, prefix: BString::default(), trees: [root(from)?, root(to)?] });
    }
    let mut found = vec![Differences::new(); pairs.len()];
    while !pending.is_empty() {
        let folders = pending.split_off(pending.len().saturating_sub(MAX_READ_TOGETHER));
        let ids = folders.iter().flat_map(|folder| folder.trees).flatten();
        let names: Vec<_> = ids.map(hex::encode).collect();
        let mut trees = objects.read_all(&names)?.into_iter();
        for folder in folders {
            let mut next = |id: Option<Id>| match id {
                Some(_) => trees.next().flatten().ok_or_else(gone),
                None => Ok(Vec::new()),
            };
            let (old, new) = (next(folder.trees[0])?, next(folder.trees[1])?);
            let (old, new) = (entries(&old).ok_or_else(gone)?, entries(&new).ok_or_else(gone)?);
            for (name, sides) in differing(&old, &new) {
                let name = [&folder.prefix[..], name].concat();
                let trees = sides.map(|it| it.filter(|it| it.mode == FOLDER).map(|it| it.id));
                let [old, new] = sides.map(version);
                if old != new
                    && let Some(path) = path_in_tree(&name)
                {
                    found[folder.pair].insert(path, (old, new));
                }
                if trees[0] != trees[1] {
                    let prefix = [&name[..], b"/"].concat().into();
                    pending.push(Pending { pair: folder.pair, prefix, trees });
                }
            }
        }
    }
    Ok(found)
}

fn gone() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "its snapshot is gone")
}

/// The old and the new entry of each name at which two folders differ.
fn differing<'a>(
    old: &[TreeEntry<'a>],
    new: &[TreeEntry<'a>],
) -> BTreeMap<&'a [u8], [Option<TreeEntry<'a>>; 2]> {
    // Most steps change one entry of a folder, so the equal ends are passed over first.
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let mut by_name: BTreeMap<_, [Option<TreeEntry>; 2]> = BTreeMap::new();
    for (side, entries) in [old, new].into_iter().enumerate() {
        for entry in &entries[..entries.len() - end] {
            by_name.entry(entry.name.as_bytes()).or_default()[side] = Some(*entry);
        }
    }
    by_name.retain(|_, [old, new]| old != new);
    by_name
}

fn version(entry: Option<TreeEntry>) -> Version {
    match entry {
        None | Some(TreeEntry { mode: FOLDER, .. }) => Version::Absent,
        Some(TreeEntry { mode: SUBMODULE, id, .. }) => {
            let digit = usize::from(id[0] >> 4);
            Version::Omitted(OMISSIONS[digit.clamp(1, OMISSIONS.len()) - 1])
        }
        Some(TreeEntry { mode, id, .. }) => {
            Version::Kept { mode, blob: hex::encode(id), permissions: None }
        }
    }
}
