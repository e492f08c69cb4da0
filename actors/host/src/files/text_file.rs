//! Text that a person wrote, read whole: the one place where such a file's bytes become text.
//!
//! Invariant: the text has no byte order mark and `\n` for line ends, however it was saved.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use omp_engine::UserError;
use rustix::fs::OFlags;

use super::disk;

/// A file's decoded text, with how it was saved and whether all of its bytes were text.
pub struct Text {
    /// What errors call its source.
    name: String,
    content: String,
    /// Some bytes were no text, and U+FFFD stands for them.
    is_damaged: bool,
    pub(crate) form: Form,
}

/// How a file was saved, so that it can be saved that way again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Form {
    mark: Option<&'static Encoding>,
    /// The file's line ending, unless that is `\n`.
    line_end: Option<&'static str>,
}

/// A file that the user named, with U+FFFD for bytes that are no text.
pub fn read(path: &Path, max_bytes: u64) -> Result<String, UserError> {
    Text::named(path, max_bytes).map(Text::lossy)
}

/// As [`read`]. `name` is what errors call the source.
pub fn read_from(source: impl Read, name: &str, max_bytes: u64) -> Result<String, UserError> {
    Text::from_reader(source, name, max_bytes).map(Text::lossy)
}

/// Whatever text the start of a regular file holds, for finding secrets in one that would otherwise be refused.
/// PowerShell's `>>` leaves a file half in UTF-8 and half in UTF-16.
pub fn salvage(path: &Path, max_bytes: u64) -> String {
    let mut bytes = Vec::new();
    let _ = disk::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes));
    UTF_8.decode(&bytes).0.replace('\0', "").replace('\r', "\n")
}

impl Text {
    /// A file that the user named, which may be a pipe such as `<(git diff)`.
    pub fn named(path: &Path, max_bytes: u64) -> Result<Self, UserError> {
        let name = quoted(path);
        let open = || {
            // Opening a pipe would otherwise wait for ever for a writer.
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            let file = File::options().read(true).custom_flags(flags).open(path)?;
            rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
            Ok((file.metadata()?.file_type().is_fifo(), file))
        };
        let (is_pipe, file) = open().map_err(|error| unreadable(&name, &error))?;
        let text = Self::from_reader(file, &name, max_bytes)?;
        if is_pipe && text.content.is_empty() {
            return Err(UserError::new(format!("{name} is a pipe, and nothing was written to it"))
                .hint("save the text in a file, and name that"));
        }
        Ok(text)
    }

    /// A file that omp looks for by itself, so only a regular one. `None` if there is none.
    pub fn found(path: &Path, max_bytes: u64) -> Result<Option<Self>, UserError> {
        match disk::open(path) {
            Ok(file) => Self::from_reader(file, &quoted(path), max_bytes).map(Some),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(error) => Err(unreadable(&quoted(path), &error)),
        }
    }

    pub fn from_reader(source: impl Read, name: &str, max_bytes: u64) -> Result<Self, UserError> {
        let mut bytes = Vec::new();
        let read = source.take(max_bytes + 1).read_to_end(&mut bytes);
        if read.map_err(|error| unreadable(name, &error))? as u64 > max_bytes {
            let limit = match max_bytes >> 20 {
                0 => format!("{} KiB", max_bytes >> 10),
                mebibytes => format!("{mebibytes} MiB"),
            };
            return Err(UserError::new(format!("{name} is over the limit of {limit}"))
                .hint("shorten it, or split it up"));
        }
        let (text, _, is_damaged) = UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(UserError::new(format!("{name} is not text")).hint("save it as UTF-8"));
        }
        let line_end = if text.contains('\n') {
            text.contains("\r\n").then_some("\r\n")
        } else {
            text.contains('\r').then_some("\r")
        };
        let mark = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        let content = text.replace(line_end.unwrap_or("\r\n"), "\n");
        let form = Form { mark, line_end };
        Ok(Self { name: name.into(), content, is_damaged, form })
    }

    /// The text with U+FFFD for bad bytes. It suits what the model reads, which is of use even with a letter missing.
    pub fn lossy(self) -> String {
        self.content
    }

    /// The text, or an error if it has bad bytes. It suits what omp acts on.
    pub fn exact(self) -> Result<String, UserError> {
        self.damage().map_or(Ok(self.content), Err)
    }

    /// Why [`Self::lossy`] is not quite what its writer sees.
    pub fn damage(&self) -> Option<UserError> {
        let whole = self.is_damaged.then(|| self.content.split('\u{fffd}').next())??;
        let line = whole.matches('\n').count() + 1;
        let error = UserError::new(format!("{} is not UTF-8 at line {line}", self.name));
        Some(error.hint("save it as UTF-8"))
    }
}

impl Form {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let mark = if self.mark.is_some() { "\u{feff}" } else { "" };
        let text = mark.to_owned() + &text.replace('\n', self.line_end.unwrap_or("\n"));
        // encoding_rs writes no UTF-16.
        match self.mark {
            Some(it) if it == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(it) if it == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }
}

fn quoted(path: &Path) -> String {
    format!("`{}`", path.display())
}

fn unreadable(name: &str, error: &io::Error) -> UserError {
    UserError::new(format!("cannot read {name}: {error}"))
        .hint("check its name and its permissions")
}
