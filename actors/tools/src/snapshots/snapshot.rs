//! Writing a snapshot, with one `git fast-import`.
//!
//! A snapshot is a tree with the workspace's files under `files`, and any others under `outside`. What it omits is
//! there as a submodule whose id holds the reason and a stamp. `modes` lists what git cannot hold: unusual permissions,
//! and folders. `named` or `only` lists the paths that were saved beside the workspace, or without it.
//! `git` holds the state of the workspace's repository.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice};
use omp_engine::undo::Snapshot;

use super::SnapshotRepo;
use super::changes::Omission;
use super::coverage::MAX_FILE_BYTES;
use super::repo::is_id;
use super::walk::{Entry, LINK, git_mode};

pub const SUBMODULE: u32 = 0o160000;
/// By the first digit of the submodule's id, from 1.
pub const OMISSIONS: [Omission; 3] = [Omission::Ignored, Omission::Oversized, Omission::Unreadable];
/// The tree of no files, which every git knows.
pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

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
        let import = ["fast-import", "--quiet", "--done", "--depth=0"];
        let answer = self.write_objects(&import, |out| {
            out.write_all(b"commit refs/heads/none\ncommitter <> 0 +0000\ndata 0\n")?;
            if let Some(base) = edit.base {
                writeln!(out, "M 040000 {base} \"\"")?;
            }
            for path in edit.removed.iter().filter(|path| !path.ends_with(b"/")) {
                order(out, "D", path)?;
            }
            for (path, entry) in edit.added.iter().filter(|(path, _)| !path.ends_with(b"/")) {
                if let Some(why) = entry.omitted {
                    omit(out, path, entry, why)?;
                } else if let Some(blob) = edit.blobs.get(*path) {
                    order(out, &format!("M {:o} {blob}", git_mode(entry.mode)), path)?;
                } else if !self.copy(out, path, entry)? {
                    omit(out, path, entry, Omission::Unreadable)?;
                }
            }
            for (name, bytes) in &edit.lists {
                writeln!(out, "M 100644 inline {name}")?;
                data(out, bytes)?;
            }
            // The reset leaves no ref behind, for two processes to contend for.
            out.write_all(b"ls \"\"\n\nreset refs/heads/none\n\ndone\n")
        })?;
        let tree = answer.fields().nth(2).and_then(|id| id.to_str().ok()).filter(|id| is_id(id));
        let tree = tree.ok_or_else(|| io::Error::other("git named no tree"))?;
        Ok(tree.to_owned())
    }

    /// False if the file cannot be read. A large one never stands in memory whole.
    fn copy(&self, out: &mut impl Write, path: &BStr, entry: &Entry) -> io::Result<bool> {
        let (place, mode) = (self.place(path), git_mode(entry.mode));
        let add = format!("M {mode:o} inline");
        if entry.size > MAX_FILE_BYTES
            && let Ok(file) = open(&place)
        {
            let size = file.metadata()?.len();
            order(out, &add, path)?;
            writeln!(out, "data {size}")?;
            if io::copy(&mut file.take(size), out)? < size {
                return Err(io::Error::other(format!("{path} shrank while it was being saved")));
            }
            return out.write_all(b"\n").map(|()| true);
        }
        match content(&place, mode == LINK) {
            Ok(bytes) => order(out, &add, path).and_then(|()| data(out, &bytes))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => order(out, "D", path)?,
            Err(_) => return Ok(false),
        }
        Ok(true)
    }

    /// Asks git only about a tree that is in a pack.
    pub(super) fn holds(&self, tree: &str) -> io::Result<bool> {
        let loose = self.folder.join("objects").join(&tree[..2]).join(&tree[2..]);
        Ok(loose.exists() || self.objects()?.read(tree)?.is_some())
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

/// Where a snapshot's tree has the file with this path.
fn name_in_tree(path: &[u8]) -> Vec<u8> {
    let mut name = Vec::from(if path.starts_with(b"/") { "outside" } else { "files" });
    for part in path.split_str("/").filter(|part| !part.is_empty()) {
        name.push(b'/');
        name.extend(part);
        name.extend(is_reserved(part).then_some(b'%'));
    }
    name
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

fn omit(out: &mut impl Write, path: &BStr, entry: &Entry, why: Omission) -> io::Result<()> {
    let digit = OMISSIONS.iter().position(|known| *known == why).unwrap_or(0) + 1;
    order(out, &format!("M {SUBMODULE:o} {digit}{:039x}", entry.stamp), path)
}

fn order(out: &mut impl Write, verb: &str, path: &BStr) -> io::Result<()> {
    let name = name_in_tree(path);
    let quoted = name.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n");
    out.write_all(&[verb.as_bytes(), b" \"", &quoted, b"\"\n"].concat())
}

fn data(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "data {}", bytes.len())?;
    out.write_all(bytes)?;
    out.write_all(b"\n")
}
