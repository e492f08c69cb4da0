//! What a disk may hold after a power cut, given what was written and synced before it.
//!
//! It promises only what POSIX does. A sync covers one file's bytes or one folder's entries, and every other sector, length
//! and entry may be as it was at any moment since. As on macOS, a barrier only orders writes, and a full sync waits for them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

/// Stands for one inode, under whatever names.
pub(super) type NodeId = usize;

#[derive(PartialEq)]
pub(super) enum Node {
    File { bytes: Vec<u8>, permissions: Permissions, modified: SystemTime },
    Folder(BTreeMap<OsString, NodeId>),
}

impl Node {
    fn bytes(&self) -> &[u8] {
        if let Self::File { bytes, .. } = self { bytes } else { &[] }
    }

    fn entries(&self) -> Option<&BTreeMap<OsString, NodeId>> {
        if let Self::Folder(entries) = self { Some(entries) } else { None }
    }
}

pub(super) struct SyncCall {
    pub node: NodeId,
    pub path: PathBuf,
    pub is_full: bool,
}

/// The files as programs saw them, just before a sync or when the test looked.
pub(super) struct Moment<T> {
    pub nodes: BTreeMap<NodeId, Arc<Node>>,
    pub sync: Option<SyncCall>,
    pub note: T,
}

/// The writes and syncs of some runs. Each moment has a note of type `T`, on what had been acted on by then.
pub struct Recording<T> {
    pub(super) roots: Vec<(PathBuf, NodeId)>,
    /// All of the first is on the disk.
    pub(super) moments: Vec<Moment<T>>,
}

impl<T> Recording<T> {
    pub fn moments(&self) -> RangeInclusive<usize> {
        0..=self.moments.len() - 1
    }

    /// The notes of the moments at which a cut can leave the disk at `moment`: those up to the next full sync.
    pub fn notes(&self, moment: usize) -> Vec<&T> {
        let rest = &self.moments[moment..];
        let full = rest.iter().position(|it| it.sync.as_ref().is_some_and(|sync| sync.is_full));
        rest[..full.map_or(rest.len(), |full| full + 1)].iter().map(|it| &it.note).collect()
    }

    /// What is about to be synced at this moment.
    pub fn synced_path(&self, moment: usize) -> Option<&Path> {
        Some(&self.moments[moment].sync.as_ref()?.path)
    }

    /// Gives `run` the recording as it would be if the sync of this moment had been forgotten.
    pub fn without_sync<R>(&mut self, moment: usize, run: impl FnOnce(&Self) -> R) -> R {
        let sync = self.moments[moment].sync.take();
        let result = run(self);
        self.moments[moment].sync = sync;
        result
    }

    /// Replaces the folders by what a cut at this moment leaves. With no seed, all that was not synced is lost.
    pub fn cut_power(&self, moment: usize, seed: Option<u64>) {
        let mut cut = Cut { moments: &self.moments[..=moment], random: seed.map(Rng::with_seed) };
        for (path, node) in &self.roots {
            fs::remove_dir_all(path).unwrap();
            cut.restore(*node, path);
        }
    }
}

struct Cut<'a, T> {
    moments: &'a [Moment<T>],
    random: Option<Rng>,
}

impl<'a, T> Cut<'a, T> {
    /// The node's versions from its last sync on. `None` is the empty one that it began as.
    fn versions(&self, node: NodeId) -> Vec<Option<&'a Node>> {
        let is_synced = |it: &Moment<T>| it.sync.as_ref().is_some_and(|it| it.node == node);
        let synced = self.moments[..self.moments.len() - 1].iter().rposition(is_synced);
        let version = |moment: &'a Moment<T>| moment.nodes.get(&node).map(Arc::as_ref);
        let since = &self.moments[synced.unwrap_or(0)..];
        let mut versions = vec![version(&since[0])];
        versions.extend(since.iter().filter_map(version).map(Some));
        versions.dedup();
        versions
    }

    /// The index of one of so many versions. The first and the last are the likeliest, as they are on a real disk.
    fn pick(&mut self, count: usize) -> usize {
        self.random.as_mut().map_or(0, |random| match random.u8(..4) {
            0 => 0,
            1 => random.usize(..count),
            _ => count - 1,
        })
    }

    fn restore(&mut self, node: NodeId, path: &Path) {
        let versions = self.versions(node);
        let some = versions[self.pick(versions.len())].or(versions[versions.len() - 1]);
        if let Some(Node::File { permissions, modified, .. }) = some {
            let versions: Vec<_> =
                versions.iter().map(|it| it.map_or(&[][..], Node::bytes)).collect();
            let mut file = File::create(path).unwrap();
            file.write_all(&self.mix(&versions)).unwrap();
            file.set_modified(*modified).unwrap();
            return file.set_permissions(permissions.clone()).unwrap();
        }
        DirBuilder::new().mode(0o700).create(path).unwrap();
        let versions: Vec<_> = versions.iter().map(|it| it.and_then(Node::entries)).collect();
        let names: BTreeSet<_> = versions.iter().flatten().flat_map(|it| it.keys()).collect();
        for name in names {
            if let Some(entry) = versions[self.pick(versions.len())].and_then(|it| it.get(name)) {
                self.restore(*entry, &path.join(name));
            }
        }
    }

    /// A file's bytes: one whole version, or else sectors of any, up to a length that it has passed through.
    fn mix(&mut self, versions: &[&[u8]]) -> Vec<u8> {
        let [one, other] = [(); 2].map(|()| versions[self.pick(versions.len())]);
        let Some(random) = self.random.as_mut() else { return one.to_vec() };
        if random.u8(..3) == 0 {
            return one.to_vec();
        }
        let mut bytes =
            vec![0; random.usize(one.len().min(other.len())..=one.len().max(other.len()))];
        for (index, sector) in bytes.chunks_mut(SECTOR_BYTES).enumerate() {
            let version = versions[self.pick(versions.len())];
            let written = version.get(index * SECTOR_BYTES..).unwrap_or_default();
            let length = written.len().min(sector.len());
            sector[..length].copy_from_slice(&written[..length]);
        }
        bytes
    }
}
