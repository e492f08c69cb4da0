//! Taking a snapshot: one walk and, only if something has changed, one `git fast-import`.
//!
//! A snapshot is a tree with the workspace under `files`. What it omits is there as a submodule whose id holds the
//! reason and a stamp. `modes` lists what git cannot hold: unusual permissions, and empty folders.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use bstr::{BStr, BString, ByteSlice, ByteVec};
use jiff::{SignedDuration, Timestamp};
use omp_engine::undo::{Omission, Snapshot};

use super::Vault;
use super::vault::{is_id, replace};
use super::walk::{Entry, MOST_FILE_BYTES, Walk};

pub const SUBMODULE: u32 = 0o160000;
/// By the first digit of the submodule's id, from 1.
pub const OMISSIONS: [Omission; 3] = [Omission::Ignored, Omission::Oversized, Omission::Unreadable];

/// Less than this is copied sooner than the user's objects are borrowed.
const WORTH_BORROWING: u64 = 16 << 20;
const USUAL_MODES: [u32; 4] = [0o644, 0o664, 0o755, 0o775];

/// The newest snapshot's tree with a hash of its `modes`, then a stamp and a path for each of its entries, each ending in NUL.
const INDEX: &str = "stamps";

impl Vault {
    pub fn snapshot(&self) -> io::Result<Snapshot> {
        let index = fs::read(self.folder.join(INDEX)).unwrap_or_default();
        let started = Timestamp::now();
        let walk = Walk::through(self)?;
        let tree = match self.store(&walk, &index, started) {
            // The tree that it builds on may be gone.
            Err(_) if !index.is_empty() => self.store(&walk, b"", started),
            tree => tree,
        };
        Ok(Snapshot { root: self.root.to_string_lossy().into_owned(), tree: tree? })
    }

    fn store(&self, walk: &Walk, index: &[u8], started: Timestamp) -> io::Result<String> {
        let (base, mut gone) =
            read_index(index).map_or_else(Default::default, |(tree, stamps)| (Some(tree), stamps));
        let changed: Vec<_> = (walk.entries.iter())
            .filter(|entry| gone.remove(entry.path.as_bstr()) != Some(entry.stamp))
            .collect();
        let modes = modes(walk);
        let heading = |tree: &str| format!("{tree}{}\0", blake3::hash(&modes));
        if let Some(base) = base
            && changed.is_empty()
            && gone.is_empty()
            && index.starts_with(heading(base).as_bytes())
            && self.holds(base)?
        {
            return Ok(base.to_owned());
        }

        let bytes_without = |borrowed: &HashMap<BString, String>| -> u64 {
            let copied =
                |entry: &&&Entry| entry.omitted.is_none() && !borrowed.contains_key(&entry.path);
            changed.iter().filter(copied).map(|entry| entry.metadata.size()).sum()
        };
        let mut borrowed = HashMap::new();
        if bytes_without(&borrowed) > WORTH_BORROWING {
            borrowed = self.borrow(walk, &changed).unwrap_or_default();
        }
        if bytes_without(&borrowed) > walk.limits.new_bytes {
            let most = walk.limits.new_bytes >> 20;
            return Err(self.too_large(&format!("has more than {most} MiB to copy")));
        }

        let import = ["fast-import", "--quiet", "--done", "--depth=0"];
        let answer = self.write_objects(&import, |out| {
            out.write_all(b"commit refs/heads/none\ncommitter <> 0 +0000\ndata 0\n")?;
            if let Some(base) = base {
                writeln!(out, "M 040000 {base} \"\"")?;
            }
            gone.keys().try_for_each(|path| order(out, "D", path))?;
            for entry in &changed {
                self.add(out, entry, borrowed.get(&entry.path))?;
            }
            out.write_all(b"M 100644 inline modes\n")?;
            data(out, &modes)?;
            // The reset leaves no ref behind, for two processes to contend for.
            out.write_all(b"ls \"\"\n\nreset refs/heads/none\n\ndone\n")
        })?;
        let tree = answer.fields().nth(2).and_then(|id| id.to_str().ok()).filter(|id| is_id(id));
        let tree = tree.ok_or_else(|| io::Error::other("git named no tree"))?;

        let mut index = heading(tree).into_bytes();
        for entry in &walk.entries {
            let stamp = if may_change_unseen(entry, started) { 0 } else { entry.stamp };
            write!(index, "{stamp:016x}")?;
            index.push_str(&entry.path);
            index.push(0);
        }
        replace(&self.folder.join(INDEX), &index)?;
        Ok(tree.to_owned())
    }

    /// Asks git only about a tree that is in a pack.
    fn holds(&self, tree: &str) -> io::Result<bool> {
        let loose = self.folder.join("objects").join(&tree[..2]).join(&tree[2..]);
        Ok(loose.exists() || self.objects()?.read(tree)?.is_some())
    }

    fn add(&self, out: &mut impl Write, entry: &Entry, blob: Option<&String>) -> io::Result<()> {
        let (path, mode) = (entry.path.as_bstr(), entry.git_mode());
        let why = match (entry.omitted, blob) {
            (Some(why), _) => why,
            (None, Some(blob)) => return order(out, &format!("M {mode:o} {blob}"), path),
            (None, None) => match content(&self.place(path), entry.metadata.is_symlink()) {
                Ok(bytes) if bytes.len() as u64 > MOST_FILE_BYTES => Omission::Oversized,
                Ok(bytes) => {
                    order(out, &format!("M {mode:o} inline"), path)?;
                    return data(out, &bytes);
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return order(out, "D", path);
                }
                Err(_) => Omission::Unreadable,
            },
        };
        let digit = OMISSIONS.iter().position(|known| *known == why).unwrap_or(0) + 1;
        order(out, &format!("M {SUBMODULE:o} {digit}{:039x}", entry.stamp), path)
    }

    pub(super) fn too_large(&self, how: &str) -> io::Error {
        io::Error::other(format!("{} {how}", self.root.display()))
    }

    pub(super) fn place(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }
}

pub fn newest_tree(vault: &Path) -> Option<String> {
    read_index(&fs::read(vault.join(INDEX)).ok()?).map(|(tree, _)| tree.to_owned())
}

fn read_index(index: &[u8]) -> Option<(&str, HashMap<&BStr, u64>)> {
    let mut records = index.strip_suffix(b"\0")?.split_str("\0");
    let tree = records.next()?.get(..40)?.to_str().ok().filter(|tree| is_id(tree))?;
    let stamps = records.map(|record| {
        let (stamp, path) = record.split_at_checked(16)?;
        Some((path.as_bstr(), u64::from_str_radix(stamp.to_str().ok()?, 16).ok()?))
    });
    // A map that grows hashes every path again and again.
    Some((tree, stamps.collect::<Option<Vec<_>>>()?.into_iter().collect()))
}

/// File times move in ticks, so a second write within the tick of the first leaves the stamp as it was.
fn may_change_unseen(entry: &Entry, walked: Timestamp) -> bool {
    let (seconds, nanos) = (entry.metadata.ctime(), entry.metadata.ctime_nsec());
    let tick = SignedDuration::from_millis(if nanos == 0 { 2000 } else { 20 });
    SignedDuration::new(seconds, nanos as i32) + tick > walked.as_duration()
}

/// A file's bytes, to just past the limit, or a link's target.
pub fn content(place: &Path, is_link: bool) -> io::Result<Vec<u8>> {
    if is_link {
        return Ok(fs::read_link(place)?.into_os_string().into_vec());
    }
    let mut bytes = Vec::new();
    // It may have become a link or a pipe since the walk.
    let file =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(place)?;
    file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Four octal digits and a path for each, ending in NUL. An empty folder has the mode 0.
fn modes(walk: &Walk) -> Vec<u8> {
    let files = walk.entries.iter().filter(|it| it.omitted.is_none() && it.metadata.is_file());
    let mut unusual: Vec<_> = files
        .map(|entry| (&entry.path, entry.metadata.mode() & 0o777))
        .filter(|(_, mode)| !USUAL_MODES.contains(mode))
        .chain(walk.empty_folders.iter().map(|path| (path, 0)))
        .collect();
    unusual.sort_unstable();
    let record =
        |(path, mode): (&BString, u32)| [format!("{mode:04o}").as_bytes(), path, b"\0"].concat();
    unusual.into_iter().flat_map(record).collect()
}

pub fn read_modes(modes: &[u8]) -> HashMap<BString, u32> {
    let read = |record: &[u8]| {
        let (mode, path) = record.split_at_checked(4)?;
        Some((path.into(), u32::from_str_radix(mode.to_str().ok()?, 8).ok()?))
    };
    modes.split_str("\0").filter_map(read).collect()
}

fn order(out: &mut impl Write, verb: &str, path: &BStr) -> io::Result<()> {
    let quoted = path.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n");
    out.write_all(&[verb.as_bytes(), b" \"files/", &quoted, b"\"\n"].concat())
}

fn data(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "data {}", bytes.len())?;
    out.write_all(bytes)?;
    out.write_all(b"\n")
}
