//! What `read` makes of one path: lines, an outline, a folder's entries or a picture.

use std::fs::DirEntry;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use omp_engine::files::FileView;
use omp_engine::mask::Masker;
use omp_engine::output::counted;
use omp_host::files::disk;
use tokio_util::sync::CancellationToken;

use super::page::{Page, Range, page};
use crate::attach;
use crate::cancellable::Cancellable;
use crate::document::outline::{self, Definition};
use crate::document::{Document, Ipynb};
use crate::permissions::HiddenFiles;
use crate::picture::{self, Picture};

/// From this size on, a file costs more to carry than the step that it takes to choose from its outline.
const OUTLINE_FROM_BYTES: usize = 16 * 1024;
const MAX_OUTLINE_BYTES: usize = 6 * 1024;
const MIN_OUTLINE_ENTRIES: usize = 4;
const ALL: Range = (1, u64::MAX);

/// The part of a file that a call asks for.
#[derive(Default)]
pub struct Wanted {
    pub ranges: Vec<Range>,
    /// Names of definitions, with commas between them.
    pub symbols: String,
    /// With no ranges and no names, a long file may give its outline.
    pub may_outline: bool,
    pub bytes: usize,
}

/// What a path holds.
pub enum Content {
    Picture(Picture),
    Text {
        text: String,
        /// A few words for people.
        summary: String,
        /// What the model thereby knows of the file at this real path.
        view: Option<(PathBuf, FileView)>,
    },
}

pub fn of_path(
    path: &Path,
    wanted: &Wanted,
    cancel: &CancellationToken,
    masker: &Masker,
) -> io::Result<Content> {
    if let Some(bytes) = attach::image_bytes(path)? {
        return picture::fit(&bytes).map(Content::Picture).map_err(io::Error::other);
    }
    let bytes = match disk::load(path) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            return of_large(path, wanted, cancel);
        }
        loaded => loaded?.ok_or(ErrorKind::NotFound)?,
    };
    let document =
        Document::parse(bytes).map_err(|error| io::Error::other(format!("it {error}")))?;
    let cells = Ipynb::parse(path, document.text()).map(|notebook| notebook.text());
    // Masked whole, as a page could begin or end in the middle of a secret.
    let text = masker.mask_bytes(cells.as_ref().map_or(document.text(), String::as_bytes));
    let total = count_lines(&text);
    let mut page = wanted.part_of(path, &text, total)?;
    if page.text.contains('\u{fffd}') && !document.is_utf8() {
        page.note("The file is not UTF-8: \u{fffd} stands for its bytes outside ASCII");
    }
    let view = FileView { unseen: page.unseen(total), ..FileView::whole(document.bytes()) };
    Ok(Content::of(page, "file", Some((disk::real_path(path)?, view))))
}

/// Of a folder: its entries, less those that are `hidden`.
pub fn of_folder(folder: &Path, wanted: &Wanted, hidden: &HiddenFiles) -> io::Result<Content> {
    let (mut entries, is_hidden) =
        (folder.read_dir()?.collect::<Result<Vec<_>, _>>()?, hidden.below(folder));
    let count = entries.len();
    entries.retain(|entry| !is_hidden(&entry.path()));
    let lines = listing(&entries)?;
    let mut page = wanted.lines_of(&lines[..], Some(count_lines(&lines)))?;
    if entries.len() < count {
        page.note("The user's rules keep some files out of this list");
    }
    Ok(Content::of(page, "folder", None))
}

/// Of a text that stands for a file.
pub fn of_text(text: &str, wanted: &Wanted) -> io::Result<Content> {
    let text = text.as_bytes();
    Ok(Content::of(wanted.lines_of(text, Some(count_lines(text)))?, "file", None))
}

/// Of a call's saved output, which is masked already.
pub fn of_artifact(
    path: &Path,
    wanted: &Wanted,
    cancel: &CancellationToken,
) -> io::Result<Content> {
    Ok(Content::of(wanted.lines_of(stream(path, cancel)?, None)?, "file", None))
}

/// Of a file that is too large to be a [`Document`].
fn of_large(path: &Path, wanted: &Wanted, cancel: &CancellationToken) -> io::Result<Content> {
    let mut source = stream(path, cancel)?;
    if source.fill_buf()?.contains(&0) {
        return Err(io::Error::other("it is a binary file, or UTF-16 and too large"));
    }
    let page = wanted.lines_of(source, None)?;
    let text = page.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    Ok(Content::of(Page { text, ..page }, "file", None))
}

impl Content {
    fn of(mut page: Page, kind: &str, view: Option<(PathBuf, FileView)>) -> Self {
        let count = page.shown.iter().map(|(first, last)| last + 1 - first).sum();
        let summary = match kind {
            "folder" => counted(count, "entry", "entries"),
            _ if count == 0 && !page.text.is_empty() => "outline".into(),
            _ => counted(count, "line", "lines"),
        };
        if page.text.is_empty() {
            page.note(&format!("The {kind} is empty"));
        }
        Self::Text { text: page.text, summary, view }
    }
}

impl Wanted {
    fn lines_of(&self, source: impl BufRead, total: Option<u64>) -> io::Result<Page> {
        if !self.symbols.is_empty() {
            return Err(io::Error::other("definitions are not sought in it; use `grep`"));
        }
        let ranges = if self.ranges.is_empty() { vec![ALL] } else { self.ranges.clone() };
        page(source, ranges, self.bytes, total)
    }

    fn part_of(&self, path: &Path, text: &[u8], total: u64) -> io::Result<Page> {
        // Prose, such as a skill, is meant to be read from its start.
        let long = if outline::is_markdown(path) { self.bytes } else { OUTLINE_FROM_BYTES };
        let outlines = self.may_outline && self.ranges.is_empty() && text.len() > long;
        if self.symbols.is_empty() && !outlines {
            return self.lines_of(text, Some(total));
        }
        let readable = text.to_str_lossy();
        let all = outline::definitions(path, &readable);
        if self.symbols.is_empty() && all.len() < MIN_OUTLINE_ENTRIES {
            return self.lines_of(text, Some(total));
        }
        let (mut ranges, mut missing) = (self.ranges.clone(), Vec::new());
        for name in self.symbols.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let found = outline::named(&all, name);
            missing.extend(found.is_empty().then_some(name));
            ranges.extend(found.iter().map(|it| (it.first, it.last)));
        }
        let is_nothing_found = ranges.is_empty();
        let mut page = page(text, ranges, self.bytes, Some(total))?;
        if !missing.is_empty() {
            page.note(&format!("Found no definition of `{}`", missing.join("`, `")));
        }
        if is_nothing_found {
            page.note(&format!(
                "An outline of {total} lines. Read :FROM-TO or #NAME, or :1- for all"
            ));
            add_outline(&mut page, &all, MAX_OUTLINE_BYTES.min(self.bytes));
        }
        Ok(page)
    }
}

/// Lists the definitions, less the most deeply nested and then the last, as far as they take more than `room`.
fn add_outline(page: &mut Page, all: &[Definition], room: usize) {
    let down_to = |depth| all.iter().filter(move |it| it.depth <= depth).map(Definition::entry);
    let fits = |depth: &usize| down_to(*depth).map(|entry| entry.len()).sum::<usize>() <= room;
    let (mut left, mut listed) = (room, 0);
    for entry in down_to([usize::MAX, 2, 1].into_iter().find(fits).unwrap_or(0)) {
        let Some(rest) = left.checked_sub(entry.len()) else { break };
        (left, listed) = (rest, listed + 1);
        page.text += &entry;
    }
    if listed < all.len() {
        page.note(&format!("{} more are not listed, which #NAME finds too", all.len() - listed));
    }
}

fn count_lines(text: &[u8]) -> u64 {
    ByteSlice::lines(text).count() as u64
}

fn stream(path: &Path, cancel: &CancellationToken) -> io::Result<impl BufRead> {
    Ok(BufReader::with_capacity(64 * 1024, Cancellable { source: disk::open(path)?, cancel }))
}

fn listing(entries: &[DirEntry]) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for entry in entries {
        let mark = match entry.file_type()? {
            kind if kind.is_dir() => "/".into(),
            kind if kind.is_symlink() => format!(" -> {}", entry.path().read_link()?.display()),
            _ => String::new(),
        };
        lines.push(format!("{}{mark}", entry.file_name().display()).replace('\n', "\\n") + "\n");
    }
    lines.sort_unstable();
    Ok(lines.concat().into_bytes())
}
