//! The `grep` tool.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use omp_engine::approval::{Detail, ToolTier};
use omp_engine::files::Document;
use omp_engine::mask::{self, Masker};
use omp_engine::output::counted;
use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::{self, Cancellable, Walk};
use super::{CallContext, Tool, ToolApproval, ToolError, blocking, disk};
use crate::Environment;

const DEFAULT_LINES: usize = 200;
const MOST_LINES: usize = 10_000;
const MOST_CONTEXT: usize = 50;
const LONGEST_LINE: usize = 400;
/// For one line or, with a pattern that spans lines, one file.
const MOST_BUFFERED: usize = 64 << 20;

pub struct Grep;

/// Search the text of files with a regular expression (Rust syntax). Returns `path:line:text`, sorted.
#[derive(Deserialize, JsonSchema)]
pub struct GrepArgs {
    pub pattern: String,
    /// File or folder to search.
    #[serde(default)]
    pub path: String,
    /// Only files that match, such as `*.rs`.
    #[serde(default, alias = "include")]
    pub glob: String,
    #[serde(default, alias = "i")]
    pub ignore_case: bool,
    /// Lines to show around each match.
    #[serde(default)]
    pub context: usize,
    /// Return only each file's path and count.
    #[serde(default)]
    pub files_only: bool,
    /// Include files that git ignores.
    #[serde(default)]
    pub ignored: bool,
    /// Most lines to return: 200 by default.
    #[serde(default)]
    pub limit: usize,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const PARALLEL: bool = true;
    type Args = GrepArgs;

    fn approval(&self) -> ToolApproval<GrepArgs> {
        ToolApproval::Fixed(ToolTier::Read.into())
    }

    fn details(&self, args: &GrepArgs, environment: &Environment) -> Vec<Detail> {
        walk::details(&args.pattern, &args.path, environment)
    }

    async fn run(&self, mut args: GrepArgs, context: &CallContext) -> Result<(), ToolError> {
        let (environment, cancel) = (&context.environment, context.cancel.clone());
        if args.path.contains('*')
            && args.glob.is_empty()
            && !environment.resolve(&args.path).exists()
        {
            std::mem::swap(&mut args.path, &mut args.glob);
        }
        let walk = Walk::new(&args.path, &args.glob, args.ignored, environment, cancel)?;
        let masker = environment.masker();
        let (text, summary) = blocking(move || search(&args, &walk, &masker)).await?;
        context.summarize(summary).await;
        context.print_verbatim(&text);
        Ok(())
    }
}

fn search(args: &GrepArgs, walk: &Walk, masker: &Masker) -> Result<(String, String), ToolError> {
    let (pattern, spans_lines) = with_any_line_ending(&args.pattern);
    let matcher = matcher(&pattern, args.ignore_case, spans_lines)?;
    let limit = if args.limit == 0 { DEFAULT_LINES } else { args.limit.min(MOST_LINES) };
    let context = args.context.min(MOST_CONTEXT);
    let mut searchers = SearcherBuilder::new();
    searchers
        .binary_detection(BinaryDetection::quit(0))
        .multi_line(spans_lines)
        .before_context(context)
        .after_context(context)
        .heap_limit(Some(MOST_BUFFERED));

    let results = Mutex::new(Results::default());
    let lock = || results.lock().unwrap_or_else(PoisonError::into_inner);
    walk.visit(|| {
        let (mut searcher, matcher) = (searchers.build(), matcher.clone());
        move |entry| {
            let named = entry.depth() == 0;
            let source = match entry.file_type() {
                _ if named => disk::open(entry.path())?,
                Some(kind) if kind.is_file() => File::open(entry.path())?,
                _ => return Ok(()),
            };
            let name = || walk.name(entry.path());
            let room =
                || if args.files_only || lock().is_past(&name(), limit) { 0 } else { limit + 1 };
            let mut found = Found::new(entry.path(), &matcher, masker, &room);
            searcher.search_reader(
                &matcher,
                Cancellable { source, cancel: walk.cancel() },
                &mut found,
            )?;
            match found {
                Found { binary: true, .. } if named => {
                    return Err(io::Error::other("it is a binary file"));
                }
                Found { binary: true, .. } | Found { matches: 0, .. } => {}
                Found { matches, .. } if args.files_only => {
                    lock().add(name(), matches, vec![format!(": {matches}")], limit);
                }
                Found { matches, lines, .. } => lock().add(name(), matches, lines, limit),
            }
            Ok(())
        }
    });

    let Results { first, lines, matches, files } = &*lock();
    let summary = format!(
        "{} in {}",
        counted(*matches, "match", "matches"),
        counted(*files, "file", "files")
    );
    let shown = first
        .iter()
        .flat_map(|(name, lines)| lines.iter().map(move |line| format!("{name}{line}\n")));
    let mut text: String = shown.take(limit).collect();
    if *lines > limit {
        text += &format!(
            "[The first {limit} lines, of {summary}. Narrow the search, or raise `limit`.]\n"
        );
    }
    Ok((text + &walk.notes(*matches > 0)?, summary))
}

/// The pattern with each `\n` matching CRLF too, since `read` shows the two alike, and whether it had any.
fn with_any_line_ending(pattern: &str) -> (String, bool) {
    let pattern = pattern.replace('\n', r"\n");
    let (mut widened, mut spans_lines) = (String::new(), false);
    let (mut characters, mut classes) = (pattern.chars(), 0_u32);
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match (character, escaped) {
            ('[', _) => classes += 1,
            (']', _) => classes = classes.saturating_sub(1),
            (_, Some('n')) => spans_lines = true,
            _ => {}
        }
        if escaped == Some('n') && classes == 0 {
            widened.push_str(r"(?:\r?\n)");
        } else {
            widened.extend(std::iter::once(character).chain(escaped));
        }
    }
    (widened, spans_lines)
}

fn matcher(pattern: &str, ignore_case: bool, spans_lines: bool) -> Result<RegexMatcher, ToolError> {
    if pattern.is_empty() {
        return Err(ToolError::new("`pattern` is empty. To list files, use `glob`."));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(ignore_case).multi_line(true).crlf(true);
    builder.line_terminator((!spans_lines).then_some(b'\n')).build(pattern).map_err(|error| {
        ToolError::new(format!(
            "`pattern` is not a valid regular expression. To match ( [ {{ . * + ? | as text, put \\ before it.\n{error}"
        ))
    })
}

/// The first lines in the order of their paths, whichever thread finds them first, and counts of all.
#[derive(Default)]
struct Results {
    first: BTreeMap<String, Vec<String>>,
    /// How many are in `first`. It is over the limit exactly if some will not be shown.
    lines: usize,
    matches: u64,
    files: u64,
}

impl Results {
    fn is_past(&self, name: &str, limit: usize) -> bool {
        self.lines > limit && self.first.last_key_value().is_some_and(|(last, _)| **last < *name)
    }

    fn add(&mut self, name: String, matches: u64, lines: Vec<String>, limit: usize) {
        self.matches += matches;
        self.files += 1;
        self.lines += lines.len();
        self.first.entry(name).or_default().extend(lines);
        while let Some(last) =
            self.first.last_entry().filter(|last| self.lines - last.get().len() > limit)
        {
            self.lines -= last.remove().len();
        }
    }
}

/// What one file holds.
struct Found<'a> {
    path: &'a Path,
    /// Read only for a line that may be part of a private key, which nothing but the lines above it can tell.
    masked_lines: OnceCell<BTreeMap<u64, Vec<u8>>>,
    matcher: &'a RegexMatcher,
    masker: &'a Masker,
    /// How many of this file's lines could be shown. Asked at the first match, which most files never have.
    ask_room: &'a dyn Fn() -> usize,
    room: Option<usize>,
    lines: Vec<String>,
    matches: u64,
    binary: bool,
}

impl<'a> Found<'a> {
    fn new(
        path: &'a Path,
        matcher: &'a RegexMatcher,
        masker: &'a Masker,
        ask_room: &'a dyn Fn() -> usize,
    ) -> Self {
        Self {
            path,
            masked_lines: OnceCell::new(),
            matcher,
            masker,
            ask_room,
            room: None,
            lines: Vec::new(),
            matches: 0,
            binary: false,
        }
    }

    fn keep(&mut self, number: u64, mark: char, line: &[u8]) {
        if self.lines.len() >= *self.room.get_or_insert_with(self.ask_room) {
            return;
        }
        let line = line.lines().next().unwrap_or_default();
        let masked = mask::may_be_in_a_key(line)
            .then(|| self.masked_lines.get_or_init(|| masked_lines(self.path, self.masker)));
        let line = masked.and_then(|lines| lines.get(&number)).map_or(line, Vec::as_slice);
        let text = if line.len() <= LONGEST_LINE {
            line.to_str_lossy().into_owned()
        } else {
            // Before it is cut, as half a secret could not be recognised.
            let line = &*self.masker.mask_bytes(line);
            let at = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
            let start =
                at.saturating_sub(LONGEST_LINE / 4).min(line.len().saturating_sub(LONGEST_LINE));
            let end = line.len().min(start + LONGEST_LINE);
            let dots = |cut: bool| if cut { "…" } else { "" };
            let part = line[start..end].to_str_lossy();
            [dots(start > 0), part.trim_matches('\u{fffd}'), dots(end < line.len())].concat()
        };
        self.lines.push(format!("{mark}{number}{mark}{text}"));
    }
}

/// The lines of a file that masking changes, by number.
fn masked_lines(path: &Path, masker: &Masker) -> BTreeMap<u64, Vec<u8>> {
    let bytes = disk::load(path).ok().flatten().unwrap_or_default();
    let document = Document::parse(&bytes);
    let text = document.as_ref().map_or(&*bytes, Document::text);
    let masked = masker.mask_bytes(text);
    let pairs = (1..).zip(text.lines().zip(masked.lines()));
    let changed = pairs.filter(|(_, (line, masked))| line != masked);
    changed.map(|(number, (_, masked))| (number, masked.to_vec())).collect()
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.matches += 1;
        for (number, line) in (found.line_number().unwrap_or_default()..).zip(found.lines()) {
            self.keep(number, ':', line);
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, around: &SinkContext<'_>) -> io::Result<bool> {
        self.keep(around.line_number().unwrap_or_default(), '-', around.bytes());
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}
