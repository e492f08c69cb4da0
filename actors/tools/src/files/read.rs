//! The `read` tool.

use std::io::{self, BufRead, BufReader, ErrorKind, Read as _};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use omp_engine::approval::{Detail, ToolTier};
use omp_engine::files::FileView;
use omp_engine::mask::Masker;
use omp_engine::output::counted;
use omp_engine::{Display, ToolKind, window};
use omp_host::blocking;
use omp_host::files::{disk, spelling};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::document::{Document, Ipynb};
use crate::picture::{self, Picture};
use crate::search::walk::Cancellable;
use crate::skills::Library;
use crate::tool::artifact;
use crate::{CallContext, Tool, ToolError, attach};

const PAGE_LINES: u64 = 2000;
/// Enough under the limit on a call's output that a page is never cut again.
const PAGE_BYTES: usize = 40 * 1024;
const MAX_LINE_LENGTH: usize = 16 * 1024;
const GARBLED: &str = "[The file is not UTF-8: \u{fffd} stands for its bytes outside ASCII.]";

/// The `read` tool.
pub struct Read;

/// Read a text file, an image, a notebook's cells, a folder's entries or an `artifact://` handle. Long ones come in pages.
#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    pub path: String,
    /// First line, counting from 1.
    #[serde(default)]
    pub offset: u64,
    /// Most lines to return.
    #[serde(default)]
    pub limit: u64,
}

impl Tool for Read {
    const NAME: &'static str = "read";
    const KIND: ToolKind = ToolKind::Read;
    const SUBJECT: &'static [&'static str] = &["{path}:{offset}", "{path}"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[("file_path", "path")];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = ReadArgs;

    fn details(&self, args: &ReadArgs) -> Vec<Detail> {
        vec![Detail::Text { label: "Path".into(), text: args.path.clone() }]
    }

    async fn run(&self, args: ReadArgs, context: &CallContext) -> Result<(), ToolError> {
        let ReadArgs { path: name, offset, limit } = args;
        let (path, is_artifact) = match name.strip_prefix("artifact://") {
            Some(call) => (find_artifact(call, &context.session)?, true),
            None => {
                let defined = Library::locate(&name, &context.config);
                (defined.unwrap_or_else(|| context.workspace.resolve(&name)), false)
            }
        };
        // A page and its footer must fit in one output, or the middle would be cut out of it.
        let bytes = PAGE_BYTES.min(window::room_for_output(&context.state) / 6 * 5);
        let wanted = Wanted {
            first: offset.max(1),
            lines: if limit == 0 { PAGE_LINES } else { limit },
            bytes,
        };
        let (cancel, masker) = (context.cancel.clone(), context.secrets.masker());
        let page = blocking(move || {
            let page = if is_artifact {
                stream(&path, &cancel).and_then(|source| page(source, wanted))
            } else {
                read(&path, wanted, &cancel, &masker)
            };
            page.map_err(|error| match error.kind() {
                ErrorKind::NotFound => spelling::no_such_file(&path, "`glob` finds files by name"),
                _ => error.to_string(),
            })
        })
        .await;
        if context.cancel.is_cancelled() {
            return Err(ToolError::stopped());
        }
        let mut page = page.map_err(|why| format!("Cannot read `{name}`: {why}."))?;

        if let Some(picture) = page.picture {
            let dimensions = picture.dimensions();
            context.print_verbatim(&format!("[An image: {dimensions}.]"));
            context.summarize(dimensions).await;
            context.display(Display::Image { image: picture.image }).await;
            return Ok(());
        }
        if let Some((path, view)) = page.view.take() {
            context.saw(&path, view).await;
        }
        let (one, many) = if page.is_folder { ("entry", "entries") } else { ("line", "lines") };
        context.summarize(counted(page.last + 1 - page.first, one, many)).await;
        context.print_verbatim(&page.text);
        for footer in page.footer().into_iter().chain(page.is_garbled.then(|| GARBLED.into())) {
            context.start_line();
            context.print_verbatim(&footer);
        }
        Ok(())
    }
}

fn find_artifact(call: &str, session: &Path) -> Result<PathBuf, ToolError> {
    let path = call.trim_end_matches('.').parse().map(|call| artifact::path(session, call));
    path.ok().filter(|path| path.exists()).ok_or_else(|| {
        let advice = "Only an output that was cut has a handle, which it names.";
        ToolError::new(format!("There is no `artifact://{call}`. {advice}"))
    })
}

#[derive(Clone, Copy)]
struct Wanted {
    first: u64,
    lines: u64,
    bytes: usize,
}

#[derive(Default)]
struct Page {
    text: String,
    first: u64,
    last: u64,
    more: bool,
    /// The lines that were too long to show whole.
    cut: Vec<u64>,
    /// Not counted in a file that is too large to load.
    lines: Option<u64>,
    is_folder: bool,
    /// It shows bytes that are not UTF-8.
    is_garbled: bool,
    /// In place of all else.
    picture: Option<Picture>,
    view: Option<(PathBuf, FileView)>,
}

impl Page {
    fn footer(&self) -> Option<String> {
        let Self { first, last, .. } = self;
        let of = self.lines.map(|lines| format!(" of {lines}")).unwrap_or_default();
        match (self.more, first, last) {
            (true, ..) => {
                Some(format!("[Lines {first}-{last}{of}. Continue with offset {}.]", last + 1))
            }
            (false, _, 0) if self.is_folder => Some("[The folder is empty.]".into()),
            (false, _, 0) => Some("[The file is empty.]".into()),
            (false, 1, _) => None,
            (false, ..) => Some(format!("[Lines {first}-{last}, to the end.]")),
        }
    }
}

fn read(
    path: &Path,
    wanted: Wanted,
    cancel: &CancellationToken,
    masker: &Masker,
) -> io::Result<Page> {
    if path.is_dir() {
        return Ok(Page { is_folder: true, ..page_of(&listing(path)?, wanted)? });
    }
    if let Some(bytes) = attach::image_bytes(path)? {
        let picture = picture::fit(&bytes).map_err(io::Error::other)?;
        return Ok(Page { picture: Some(picture), ..Page::default() });
    }
    let bytes = match disk::load(path) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            return page_of_large(stream(path, cancel)?, wanted);
        }
        loaded => loaded?.ok_or(ErrorKind::NotFound)?,
    };
    let document =
        Document::parse(bytes).map_err(|error| io::Error::other(format!("it {error}")))?;
    let cells = Ipynb::parse(path, document.text()).map(|notebook| notebook.text());
    let text = cells.as_ref().map_or(document.text(), String::as_bytes);
    // Masked whole, as a page could begin or end in the middle of a secret.
    let page = page_of(&masker.mask_bytes(text), wanted)?;
    let lines = page.lines.unwrap_or_default();
    let mut view = FileView::page(document.bytes(), (page.first, page.last), lines);
    view.unseen.extend(page.cut.iter().map(|line| (*line, *line)));
    view.unseen.sort_unstable();
    let is_garbled = page.text.contains('\u{fffd}') && !document.is_utf8();
    Ok(Page { view: Some((disk::real_path(path)?, view)), is_garbled, ..page })
}

/// Of a file that is too large to be a [`Document`].
fn page_of_large(mut source: impl BufRead, wanted: Wanted) -> io::Result<Page> {
    if source.fill_buf()?.contains(&0) {
        return Err(io::Error::other("it is a binary file, or UTF-16 and too large"));
    }
    let page = page(source, wanted)?;
    Ok(Page { text: page.text.trim_start_matches('\u{feff}').replace("\r\n", "\n"), ..page })
}

fn stream(path: &Path, cancel: &CancellationToken) -> io::Result<impl BufRead> {
    Ok(BufReader::with_capacity(64 * 1024, Cancellable { source: disk::open(path)?, cancel }))
}

fn page_of(text: &[u8], wanted: Wanted) -> io::Result<Page> {
    Ok(Page { lines: Some(ByteSlice::lines(text).count() as u64), ..page(text, wanted)? })
}

fn page(mut source: impl BufRead, Wanted { first, lines, bytes }: Wanted) -> io::Result<Page> {
    let mut skipped = 0;
    while skipped + 1 < first && source.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    let mut page = Page { first: skipped + 1, last: skipped, ..Page::default() };
    while !source.fill_buf()?.is_empty() {
        let (line, is_cut) = next_line(&mut source, MAX_LINE_LENGTH.min(bytes))?;
        let is_full = !page.text.is_empty() && page.text.len() + line.len() > bytes;
        if is_full || page.last - skipped == lines {
            page.more = true;
            break;
        }
        page.text.push_str(&line);
        page.last += 1;
        page.cut.extend(is_cut.then_some(page.last));
    }
    if page.last == skipped && skipped > 0 {
        let lines = counted(skipped, "line", "lines");
        return Err(io::Error::other(format!("offset {first} is past its end, as it has {lines}")));
    }
    Ok(page)
}

/// The line, and whether it was cut.
fn next_line(source: &mut impl BufRead, longest: usize) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    source.take(longest as u64).read_until(b'\n', &mut bytes)?;
    let line = bytes.to_str_lossy();
    let rest = if bytes.ends_with(b"\n") { 0 } else { source.skip_until(b'\n')? };
    if rest == 0 {
        return Ok((line.into_owned(), false));
    }
    let start = line[..line.floor_char_boundary(longest)].trim_end_matches('\u{fffd}');
    Ok((
        format!("{start}[… {rest} more bytes in this line; use `grep` or `bash` to see them]\n"),
        true,
    ))
}

fn listing(folder: &Path) -> io::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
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
