//! Git's pack files, written without git. One holds all that is new in a snapshot, so one sync makes that safe.
//!
//! The index is never synced, since git can make it again from the pack. `gitformat-pack(5)` describes both.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, CrcWriter};
use omp_store::files::{private_options, replace};
use sha1::{Digest, Sha1};

const ID_BYTES: usize = 20;
/// An object's id, or the checksum of a file.
pub type Id = [u8; ID_BYTES];

/// Both are of version 2.
const PACK_HEADER: &[u8] = b"PACK\0\0\0\x02";
const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
/// An index has an offset from this one on in a second table, and marks it with this bit.
const LARGE_OFFSET: u32 = 1 << 31;

/// The kinds of object that a snapshot has, with their numbers in a pack.
#[derive(Clone, Copy)]
pub enum Kind {
    Tree = 2,
    Blob = 3,
}

/// Where a pack has an object.
struct Location {
    offset: u64,
    crc: u32,
}

/// A pack that is being written.
pub struct PackWriter {
    file: BufWriter<File>,
    /// Where the next object starts.
    end: u64,
    objects: BTreeMap<Id, Location>,
    /// Objects that the store has already, and which the pack therefore leaves out.
    pub stored: HashSet<Id>,
}

impl PackWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = BufWriter::new(private_options().read(true).open(path)?);
        file.write_all(PACK_HEADER)?;
        // The number of objects goes here.
        file.write_all(&[0; 4])?;
        let end = file.stream_position()?;
        Ok(Self { file, end, objects: BTreeMap::new(), stored: HashSet::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn add(&mut self, kind: Kind, bytes: &[u8]) -> io::Result<Id> {
        self.add_from(kind, bytes.len() as u64, bytes)
    }

    /// Adds the next `size` bytes of `content`, which never stand in memory whole.
    pub fn add_from(&mut self, kind: Kind, size: u64, content: impl Read) -> io::Result<Id> {
        let mut hasher = Sha1::new_with_prefix(match kind {
            Kind::Tree => format!("tree {size}\0"),
            Kind::Blob => format!("blob {size}\0"),
        });
        let mut entry = CrcWriter::new(&mut self.file);
        let header = entry_header(kind, size);
        entry.write_all(&header)?;
        let mut encoder = ZlibEncoder::new(&mut entry, Compression::fast());
        if io::copy(&mut content.take(size), &mut Tee(&mut hasher, &mut encoder))? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        encoder.try_finish()?;
        let length = header.len() as u64 + encoder.total_out();
        drop(encoder);
        let location = Location { offset: self.end, crc: entry.crc().sum() };
        let id: Id = hasher.finalize().into();
        if self.stored.insert(id) {
            self.objects.insert(id, location);
            self.end += length;
        } else {
            self.file.seek(SeekFrom::Start(self.end))?;
        }
        Ok(id)
    }

    /// Completes the pack, writes its index to `index`, and gives its checksum.
    pub fn finish(self, index: &Path) -> io::Result<Id> {
        let mut file = self.file.into_inner()?;
        file.set_len(self.end)?;
        file.write_all_at(&(self.objects.len() as u32).to_be_bytes(), PACK_HEADER.len() as u64)?;
        file.rewind()?;
        let mut hasher = Sha1::new();
        io::copy(&mut BufReader::new(&file), &mut hasher)?;
        let checksum: Id = hasher.finalize().into();
        file.write_all(&checksum)?;
        replace(index, &index_of(&self.objects, &checksum))?;
        Ok(checksum)
    }
}

/// Hashes what it writes.
struct Tee<'a, W>(&'a mut Sha1, W);

impl<W: Write> Write for Tee<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.1.write(bytes)?;
        self.0.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

/// The kind and four bits of the size, then seven more in each byte. A byte's top bit says that another follows.
fn entry_header(kind: Kind, size: u64) -> Vec<u8> {
    let mut header = Vec::new();
    let mut byte = ((kind as u8) << 4) | (size & 0x0f) as u8;
    let mut rest = size >> 4;
    while rest > 0 {
        header.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    header.push(byte);
    header
}

fn index_of(objects: &BTreeMap<Id, Location>, checksum: &Id) -> Vec<u8> {
    let mut index = INDEX_HEADER.to_vec();
    let ids: Vec<Id> = objects.keys().copied().collect();
    for first in 0..=u8::MAX {
        index.extend((ids.partition_point(|id| id[0] <= first) as u32).to_be_bytes());
    }
    index.extend(ids.as_flattened());
    index.extend(objects.values().flat_map(|location| location.crc.to_be_bytes()));
    let mut large = Vec::new();
    for location in objects.values() {
        if location.offset < LARGE_OFFSET.into() {
            index.extend((location.offset as u32).to_be_bytes());
        } else {
            index.extend((LARGE_OFFSET | large.len() as u32).to_be_bytes());
            large.push(location.offset.to_be_bytes());
        }
    }
    index.extend(large.as_flattened());
    index.extend(checksum);
    let own = Sha1::digest(&index);
    index.extend(own);
    index
}

/// The objects that an index lists. `None` if it is not one of version 2.
pub fn ids_in(index: &[u8]) -> Option<&[Id]> {
    let (counts, rest) = index.strip_prefix(INDEX_HEADER)?.split_at_checked(256 * 4)?;
    let count = u32::from_be_bytes(*counts.last_chunk()?);
    rest.as_chunks().0.get(..count as usize)
}

/// As [`is_whole`], but it reads all of the pack, as a power cut can keep its end and take its middle.
pub fn is_sound(pack: &Path) -> bool {
    let check = || {
        let mut file = File::open(pack).ok()?;
        let body = file.metadata().ok()?.len().checked_sub(ID_BYTES as u64)?;
        let (mut hasher, mut checksum) = (Sha1::new(), Id::default());
        io::copy(&mut BufReader::new((&file).take(body)), &mut hasher).ok()?;
        file.read_exact(&mut checksum).ok()?;
        Some(Id::from(hasher.finalize()) == checksum)
    };
    is_whole(pack) && check().unwrap_or(false)
}

/// Whether a pack has its end and a sound index, which a power cut can take from it.
pub fn is_whole(pack: &Path) -> bool {
    let check = || {
        let index = fs::read(pack.with_extension("idx")).ok()?;
        let (body, own) = index.split_last_chunk::<ID_BYTES>()?;
        let mut file = File::open(pack).ok()?;
        let mut checksum = Id::default();
        file.seek(SeekFrom::End(-(ID_BYTES as i64))).ok()?;
        file.read_exact(&mut checksum).ok()?;
        Some(body.ends_with(&checksum) && Id::from(Sha1::digest(body)) == *own)
    };
    check().unwrap_or(false)
}
