//! The files of a folder of git objects, and moving them between such folders without git.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use omp_store::files::{create_private_folder, names_in};

/// A file or a pair of files that holds objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ObjectFile {
    /// One object, by its id.
    Loose(String),
    /// A pack and its index, by their name without the extension.
    Pack(String),
}

impl ObjectFile {
    /// All that `objects` holds. Packs are listed last, so an object that is packed meanwhile is not missed.
    pub fn list(objects: &Path) -> io::Result<Vec<Self>> {
        let mut files = Vec::new();
        for start in names_in(objects)?.into_iter().filter(|name| name.len() == 2) {
            let rests = names_in(&objects.join(&start))?.into_iter();
            let rests = rests.filter(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()));
            files.extend(rests.map(|rest| Self::Loose(format!("{start}{rest}"))));
        }
        files.extend(Self::packs(objects)?);
        Ok(files)
    }

    /// The packs that `objects` holds.
    pub fn packs(objects: &Path) -> io::Result<Vec<Self>> {
        let packs = names_in(&objects.join("pack"))?;
        let packs = packs.iter().filter_map(|name| name.strip_suffix(".idx"));
        // A writer that meets a round of packing can leave an index without its pack.
        let packs = packs.filter(|name| objects.join(format!("pack/{name}.pack")).exists());
        Ok(packs.map(|name| Self::Pack(name.to_owned())).collect())
    }

    /// The file with the objects' bytes, from the folder of objects.
    pub fn data(&self) -> PathBuf {
        match self {
            Self::Loose(id) => Path::new(&id[..2]).join(&id[2..]),
            Self::Pack(name) => format!("pack/{name}.pack").into(),
        }
    }

    /// A pack's index, from the folder of objects.
    pub fn index(&self) -> Option<PathBuf> {
        match self {
            Self::Loose(_) => None,
            Self::Pack(name) => Some(format!("pack/{name}.idx").into()),
        }
    }

    /// Deletes it from `objects`. The index goes first, since git takes a pack to exist while its index does.
    pub fn remove(&self, objects: &Path) -> io::Result<()> {
        let mut names = self.index().into_iter().chain([self.data()]);
        names.try_for_each(|name| fs::remove_file(objects.join(name)))
    }

    /// Makes it appear in the folder `to`, with the index last.
    pub fn transfer(
        &self,
        from: &Path,
        to: &Path,
        put: impl Fn(&Path, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        for name in [self.data()].into_iter().chain(self.index()) {
            let target = to.join(&name);
            create_private_folder(target.parent().unwrap_or(to))?;
            put(&from.join(name), &target)?;
        }
        Ok(())
    }
}

/// Moves every object to another folder. A file's name stands for its content, so replacing one changes nothing.
pub(super) fn move_all(from: &Path, to: &Path) -> io::Result<()> {
    let rename = |from: &Path, to: &Path| fs::rename(from, to);
    ObjectFile::list(from)?.iter().try_for_each(|file| file.transfer(from, to, rename))
}

/// Gives another folder every object too, by a hard link where the file system has them.
pub(super) fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    ObjectFile::list(from)?.iter().try_for_each(|file| file.transfer(from, to, link_or_copy))
}

fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::hard_link(from, to) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            let copy = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
            fs::copy(from, &copy)?;
            omp_store::sync::full(&copy.persist(to)?)
        }
        _ => Ok(()),
    }
}
