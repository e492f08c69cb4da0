//! A git tree that is being changed. Only the folders on the way to a change are read and written again.

use std::collections::BTreeMap;
use std::io;

use bstr::{BStr, BString, ByteSlice};

use super::SnapshotRepo;
use super::pack_file::{Id, Kind, PackWriter};
use super::repo::Objects;

pub const SUBMODULE: u32 = 0o160000;
pub const FOLDER: u32 = 0o40000;

/// What a folder holds, by name.
pub type Folder = BTreeMap<BString, Node>;

/// One entry of a tree.
pub enum Node {
    Stored {
        mode: u32,
        id: Id,
    },
    /// A folder that has been read, or is new.
    Open(Folder),
}

/// Reads the folders of the earlier tree, and writes the new objects.
pub struct TreeWriter<'a> {
    repo: &'a SnapshotRepo,
    /// A tree that builds on no other never starts this process.
    objects: Option<Objects>,
    pub pack: PackWriter,
}

impl<'a> TreeWriter<'a> {
    pub fn new(repo: &'a SnapshotRepo, pack: PackWriter) -> Self {
        Self { repo, objects: None, pack }
    }

    pub fn read(&mut self, tree: Id) -> io::Result<Folder> {
        let objects = self.objects.take().map_or_else(|| self.repo.objects(), Ok)?;
        let bytes = self.objects.insert(objects).read(&hex::encode(tree))?;
        let folder = bytes.as_deref().and_then(parse);
        let folder = folder.ok_or_else(|| io::Error::other("the earlier snapshot is gone"))?;
        self.pack.stored.insert(tree);
        for node in folder.values() {
            if let Node::Stored { id, .. } = node {
                self.pack.stored.insert(*id);
            }
        }
        Ok(folder)
    }

    /// The folder at this path below `folder`. It takes the place of any file that is in its way.
    pub fn enter<'f>(
        &mut self,
        mut folder: &'f mut Folder,
        path: &[BString],
    ) -> io::Result<&'f mut Folder> {
        for name in path {
            let node = folder.entry(name.clone()).or_insert(Node::Open(Folder::new()));
            if let Node::Stored { mode, id } = *node {
                *node = Node::Open(if mode == FOLDER { self.read(id)? } else { Folder::new() });
            }
            let Node::Open(inner) = node else { unreachable!("it has just been opened") };
            folder = inner;
        }
        Ok(folder)
    }

    /// Removes what is at this path below `folder`, if anything is.
    pub fn remove(&mut self, folder: &mut Folder, path: &[BString]) -> io::Result<()> {
        let Some((name, rest)) = path.split_first() else { return Ok(()) };
        if rest.is_empty() {
            folder.remove(name);
        } else if let Some(Node::Open(_) | Node::Stored { mode: FOLDER, .. }) = folder.get(name) {
            let inner = self.enter(folder, &path[..1])?;
            self.remove(inner, rest)?;
        }
        Ok(())
    }

    /// Writes a folder and the open ones below it. `None` if it holds no file, since git keeps no such folder.
    pub fn write(&mut self, folder: Folder) -> io::Result<Option<Id>> {
        let mut records = BTreeMap::new();
        for (name, node) in folder {
            let (mode, id) = match node {
                Node::Stored { mode, id } => (mode, id),
                Node::Open(inner) => match self.write(inner)? {
                    Some(id) => (FOLDER, id),
                    None => continue,
                },
            };
            let record = [format!("{mode:o} ").as_bytes(), &name, b"\0", &id].concat();
            // Git sorts a folder as if its name ended in a slash.
            let mut key = Vec::from(name);
            key.extend((mode == FOLDER).then_some(b'/'));
            records.insert(key, record);
        }
        if records.is_empty() {
            return Ok(None);
        }
        self.pack.add(Kind::Tree, &bstr::concat(records.values())).map(Some)
    }
}

/// One record of a stored tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TreeEntry<'a> {
    pub id: Id,
    pub mode: u32,
    pub name: &'a BStr,
}

/// A stored tree's records. `None` if it is no tree.
pub fn entries(mut tree: &[u8]) -> Option<Vec<TreeEntry<'_>>> {
    let mut entries = Vec::new();
    while !tree.is_empty() {
        let (head, rest) = tree.split_at(tree.find_byte(0)?);
        let (mode, name) = head.split_at(head.find_byte(b' ')?);
        let (id, rest) = rest[1..].split_first_chunk()?;
        let mode = u32::from_str_radix(mode.to_str().ok()?, 8).ok()?;
        entries.push(TreeEntry { id: *id, mode, name: name[1..].as_bstr() });
        tree = rest;
    }
    Some(entries)
}

fn parse(tree: &[u8]) -> Option<Folder> {
    let node = |TreeEntry { id, mode, name }: TreeEntry| (name.into(), Node::Stored { mode, id });
    Some(entries(tree)?.into_iter().map(node).collect())
}
