//! A session file as a stream of JSON entries, however it was saved.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use omp_engine::{ImportProgress, UserError, arguments};
use serde::de::DeserializeOwned;

const MAX_LINE_BYTES: u64 = 256 << 20;
const BUFFER_BYTES: usize = 64 << 10;
/// The start of a first line that oh-my-pi rewrites in place.
const TITLE_SLOT: &str = r#"{"type":"title""#;

/// A session file, which can be read more than once.
#[derive(Debug)]
pub struct Source {
    name: String,
    body: Body,
}

#[derive(Debug)]
enum Body {
    File(PathBuf),
    Text(String),
}

impl Source {
    /// A regular file. `name` is what errors call it.
    pub fn file(path: PathBuf, name: String) -> Self {
        Self { name, body: Body::File(path) }
    }

    pub fn text(text: String, name: String) -> Self {
        Self { name, body: Body::Text(text) }
    }

    /// A file that another one leads to.
    pub(super) fn related(path: PathBuf) -> Self {
        let name = format!("`{}`", path.display());
        Self::file(path, name)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn path(&self) -> Option<&Path> {
        if let Body::File(path) = &self.body { Some(path) } else { None }
    }

    pub(super) fn lines(&self) -> Result<Lines<'_>, UserError> {
        let reader: Box<dyn BufRead> = match &self.body {
            Body::Text(text) => Box::new(text.as_bytes()),
            Body::File(path) => {
                let file = File::open(path).map_err(|error| self.unreadable(&error))?;
                let mut decoder = DecodeReaderBytesBuilder::new();
                decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
                let text = decoder.build_with_buffer(file, vec![0; BUFFER_BYTES]);
                let text = text.map_err(|error| self.unreadable(&error))?;
                Box::new(BufReader::with_capacity(BUFFER_BYTES, text))
            }
        };
        Ok(Lines { source: self, reader, line: String::new(), number: 0 })
    }

    pub(super) fn entries(&self) -> Result<Entries<'_>, UserError> {
        let (lines, hasher) = (self.lines()?, blake3::Hasher::new());
        Ok(Entries { lines, offset: 0, hasher, torn: None })
    }

    /// The hash of the whole text, with `\n` for line ends and no space around it.
    pub(super) fn hash(&self) -> Result<blake3::Hash, UserError> {
        let (mut lines, mut hasher, mut gap) = (self.lines()?, blake3::Hasher::new(), 0);
        while lines.advance()? {
            let gap_before = if hasher.count() == 0 { 0 } else { lines.number - gap };
            hasher.update("\n".repeat(gap_before).as_bytes()).update(lines.text().as_bytes());
            gap = lines.number;
        }
        Ok(hasher.finalize())
    }

    fn unreadable(&self, error: &io::Error) -> UserError {
        UserError::new(format!("cannot read {}: {error}", self.name)).hint("check that file")
    }
}

/// The lines of a file that are not blank.
pub struct Lines<'a> {
    source: &'a Source,
    reader: Box<dyn BufRead + 'a>,
    line: String,
    number: usize,
}

impl Lines<'_> {
    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool, UserError> {
        let is_first = self.line.is_empty() && self.number == 0;
        loop {
            self.line.clear();
            let mut reader = self.reader.by_ref().take(MAX_LINE_BYTES);
            let mut read = reader.read_line(&mut self.line);
            // One indented object is all that such a file holds.
            if is_first && self.line.trim() == "{" {
                read = reader.read_to_string(&mut self.line);
            }
            read.map_err(|error| self.source.unreadable(&error))?;
            let is_too_long = reader.limit() == 0;
            if self.line.is_empty() {
                return Ok(false);
            }
            self.number += 1;
            if is_too_long {
                return Err(self.fault("is over the limit of 256 MiB"));
            }
            if !self.text().is_empty() {
                return Ok(true);
            }
        }
    }

    pub fn text(&self) -> &str {
        self.line.trim()
    }

    /// Whether the line is part of an [`ImportProgress`].
    pub fn counts(&self) -> bool {
        self.number > 1 || !self.text().starts_with(TITLE_SLOT)
    }

    fn fault(&self, fault: &str) -> UserError {
        UserError::new(format!("line {} of {} {fault}", self.number, self.source.name))
            .hint("get a sound copy of the file, or keep only the lines before that one")
    }
}

/// The JSON values of a file. Claude Code at times writes two on one line.
pub struct Entries<'a> {
    lines: Lines<'a>,
    /// How much of the line has been read.
    offset: usize,
    /// Has had the text of each entry so far.
    hasher: blake3::Hasher,
    torn: Option<usize>,
}

impl<'a> Entries<'a> {
    pub fn source(&self) -> &'a Source {
        self.lines.source
    }

    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<T>, UserError> {
        if self.offset >= self.lines.text().len() {
            self.offset = 0;
            if !self.lines.advance()? {
                return Ok(None);
            }
        }
        let rest = &self.lines.text()[self.offset..];
        let repaired = arguments::without_lone_surrogates(rest);
        let mut values = serde_json::Deserializer::from_str(&repaired).into_iter();
        match values.next().transpose() {
            Ok(entry) => {
                let length = values.byte_offset();
                if self.lines.counts() {
                    self.hasher.update(&rest.as_bytes()[..length]);
                }
                self.offset += length;
                Ok(entry)
            }
            Err(error) => {
                let what = if error.is_data() {
                    "no entry of a session"
                } else if error.to_string().starts_with("recursion limit") {
                    "over the limit of 128 levels"
                } else {
                    "not JSON"
                };
                let column = self.offset + error.column();
                let fault = self.fault(&format!("is {what} from column {column}"));
                let number = self.lines.number;
                if !error.is_eof() || self.lines.advance()? {
                    return Err(fault);
                }
                self.torn = Some(number);
                Ok(None)
            }
        }
    }

    /// Whether the last line was too long to read.
    pub fn is_over_limit(&self) -> bool {
        self.lines.line.len() as u64 >= MAX_LINE_BYTES
    }

    /// The [`ImportProgress::bytes`] at the end of the last entry.
    pub fn position(&self) -> u64 {
        self.hasher.count()
    }

    pub fn progress(&self) -> ImportProgress {
        progress(&self.hasher)
    }

    /// The warning for a last line that was cut short.
    pub fn torn(&self) -> Option<String> {
        let name = self.source().name();
        self.torn.map(|number| format!("line {number} of {name} is cut short, and was left out"))
    }

    /// An error about the last entry.
    pub fn fault(&self, fault: &str) -> UserError {
        self.lines.fault(fault)
    }
}

pub fn progress(hasher: &blake3::Hasher) -> ImportProgress {
    ImportProgress { bytes: hasher.count(), digest: hasher.finalize().to_hex()[..32].into() }
}
