//! Writing a snapshot, as one pack of the objects that the tree which it builds on lacks.
//!
//! A snapshot is a tree with the workspace's files under `files`, and any others under `outside`. What it omits is
//! there as a submodule whose id holds the reason and a stamp. `modes` lists what git cannot hold: unusual permissions,
//! and folders. `named` or `only` lists the paths that were saved beside the workspace, or without it.
//! `git` holds the state of the workspace's repository.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use hex::FromHex;
use omp_engine::undo::{EMPTY_TREE, Snapshot};

use super::SnapshotRepo;
use super::changes::Omission;
use super::coverage::MAX_FILE_BYTES;
use super::pack_file::{Id, Kind, PackWriter};
use super::tree::{Folder, Node, SUBMODULE, TreeWriter};
use super::walk::{Entry, LINK, git_mode};

/// By the first digit of the submodule's id, from 1.
pub const OMISSIONS: [Omission; 3] = [Omission::Ignored, Omission::Oversized, Omission::Unreadable];

pub const MODES: &str = "modes";
pub const NAMED: &str = "named";
pub const ONLY: &str = "only";

const USUAL_MODES: [u32; 4] = [0o644, 0o664, 0o755, 0o775];

/// How a new tree differs from the one that it builds on.
#[derive(Default)]
pub struct TreeEdit<'a> {
    pub base: Option<&'a str>,
    pub removed: Vec<&'a BStr>,
    pub added: Vec<(&'a BStr, Entry)>,
    /// The blobs that the store is known to have for some of `added`.
    pub blobs: HashMap<BString, String>,
    /// What stands beside the files, such as [`MODES`].
    pub lists: Vec<(&'static str, Vec<u8>)>,
}

impl SnapshotRepo {
    pub(super) fn write_tree(&self, edit: &TreeEdit) -> io::Result<String> {
        let scratch = self.scratch()?;
        let pack = scratch.path().join("new.pack");
        let mut writer = TreeWriter::new(self, PackWriter::create(&pack)?);
        let mut root = match edit.base {
            Some(base) => writer.read(parse_id(base)?)?,
            None => Folder::new(),
        };
        for path in edit.removed.iter().filter(|path| !path.ends_with(b"/")) {
            writer.remove(&mut root, &names_in_tree(path))?;
        }
        for (path, entry) in edit.added.iter().filter(|(path, _)| !path.ends_with(b"/")) {
            let names = names_in_tree(path);
            let Some((name, above)) = names.split_last() else { continue };
            // The folder is read first, so that the pack leaves out a version that it has.
            let folder = writer.enter(&mut root, above)?;
            let node = if let Some(why) = entry.omitted {
                Some(omitted(entry, why)?)
            } else if let Some(blob) = edit.blobs.get(*path) {
                Some(Node::Stored { mode: git_mode(entry.mode), id: parse_id(blob)? })
            } else {
                self.copy(&mut writer.pack, path, entry)?
            };
            match node {
                Some(node) => folder.insert(name.clone(), node),
                None => folder.remove(name),
            };
        }
        for (name, bytes) in &edit.lists {
            let id = writer.pack.add(Kind::Blob, bytes)?;
            root.insert((*name).into(), Node::Stored { mode: git_mode(0o644), id });
        }
        let tree = writer.write(root)?.map_or(EMPTY_TREE.into(), hex::encode);
        if !writer.pack.is_empty() {
            let checksum = writer.pack.finish(&pack.with_extension("idx"))?;
            self.add_pack(&pack, &tree, &checksum)?;
        }
        Ok(tree)
    }

    /// Adds a file's bytes to the pack. `None` if the file is gone.
    fn copy(&self, pack: &mut PackWriter, path: &BStr, entry: &Entry) -> io::Result<Option<Node>> {
        let (place, mode) = (self.place(path), git_mode(entry.mode));
        let id = if entry.size > MAX_FILE_BYTES
            && let Ok(file) = open(&place)
        {
            pack.add_from(Kind::Blob, file.metadata()?.len(), file).map_err(|error| {
                if error.kind() != io::ErrorKind::UnexpectedEof {
                    return error;
                }
                io::Error::other(format!("{path} shrank while it was being saved"))
            })?
        } else {
            match content(&place, mode == LINK) {
                Ok(bytes) => pack.add(Kind::Blob, &bytes)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(_) => return omitted(entry, Omission::Unreadable).map(Some),
            }
        };
        Ok(Some(Node::Stored { mode, id }))
    }

    pub(super) fn snapshot_of(&self, tree: String) -> Snapshot {
        Snapshot { root: self.root.to_string_lossy().into_owned(), tree }
    }

    pub(super) fn too_large(&self, how: &str) -> io::Error {
        io::Error::other(format!("{} {how}", self.root.display()))
    }

    /// Where the file with this path is.
    pub(super) fn place(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }

    /// The path of the file at this real place.
    pub(super) fn path_of(&self, place: &Path) -> BString {
        place.strip_prefix(&self.root).unwrap_or(place).as_os_str().as_bytes().into()
    }
}

/// It may have become a link or a pipe since the walk.
fn open(place: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(place)
}

/// A file's bytes, or a link's target.
pub fn content(place: &Path, is_link: bool) -> io::Result<Vec<u8>> {
    if is_link {
        return Ok(fs::read_link(place)?.into_os_string().into_vec());
    }
    let mut bytes = Vec::new();
    open(place)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Four octal digits and a path for each, ending in NUL.
pub fn modes<'a>(entries: impl Iterator<Item = (&'a BString, &'a Entry)>) -> Vec<u8> {
    let is_listed = |(path, entry): &(&BString, &Entry)| {
        let is_file = entry.is_kept_file() && git_mode(entry.mode) != LINK;
        path.ends_with(b"/") || (is_file && !USUAL_MODES.contains(&(entry.mode & 0o7777)))
    };
    let listed: BTreeMap<_, _> = entries.filter(is_listed).collect();
    let record = |(path, entry): (&BString, &Entry)| {
        [format!("{:04o}", entry.mode & 0o7777).as_bytes(), path, b"\0"].concat()
    };
    listed.into_iter().flat_map(record).collect()
}

/// Log format 1 lists only empty folders, with the mode 0 and without a `/`.
pub fn read_modes(modes: &[u8]) -> HashMap<BString, u32> {
    let read = |record: &[u8]| {
        let (mode, path) = record.split_at_checked(4)?;
        Some((path.into(), u32::from_str_radix(mode.to_str().ok()?, 8).ok()?))
    };
    modes.split_str("\0").filter_map(read).collect()
}

/// Git takes no `.git` in a tree, so that name gets a `%`, as does each name that could be mistaken for the result.
fn is_reserved(name: &[u8]) -> bool {
    name.trim_end_with(|end| end == '%').eq_ignore_ascii_case(b".git")
}

/// Where a snapshot's tree has the file with this path: the names of the folders, and then its own.
fn names_in_tree(path: &[u8]) -> Vec<BString> {
    let mut names = vec![BString::from(if path.starts_with(b"/") { "outside" } else { "files" })];
    for part in path.split_str("/").filter(|part| !part.is_empty()) {
        names.push(if is_reserved(part) { [part, b"%"].concat().into() } else { part.into() });
    }
    names
}

/// The path of the file that a snapshot's tree has under this name.
pub fn path_in_tree(name: &[u8]) -> Option<BString> {
    let path = name.strip_prefix(b"files/").or_else(|| name.strip_prefix(b"outside"))?;
    let parts = path.split_str("/").map(|part| match part.strip_suffix(b"%") {
        Some(plain) if is_reserved(part) => plain,
        _ => part,
    });
    Some(bstr::join("/", parts).into())
}

fn omitted(entry: &Entry, why: Omission) -> io::Result<Node> {
    let digit = OMISSIONS.iter().position(|known| *known == why).unwrap_or(0) + 1;
    Ok(Node::Stored { mode: SUBMODULE, id: parse_id(&format!("{digit}{:039x}", entry.stamp))? })
}

pub fn parse_id(text: &str) -> io::Result<Id> {
    Id::from_hex(text).map_err(io::Error::other)
}
