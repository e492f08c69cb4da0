//! The `grep` tool.

mod found;
mod pattern;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use found::Found;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolTier};
use omp_engine::mask::Masker;
use omp_engine::output::counted;
use omp_host::files::disk;
use omp_host::{Workspace, blocking};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::{self, Cancellable, Walk};
use crate::document::{Document, TextError};
use crate::{CallContext, Tool, ToolError};

const DEFAULT_LINES: usize = 200;
const MAX_LINES: usize = 10_000;
const MAX_CONTEXT: usize = 50;
/// For one line or, with a pattern that spans lines, one file.
const MAX_BUFFERED: usize = 64 << 20;

/// The `grep` tool.
pub struct Grep(pub Arc<Workspace>);

/// Search the text of files with a regular expression (Rust syntax). Returns `path:line:text`, sorted.
#[derive(Deserialize, JsonSchema)]
/// The `grep` tool.
pub struct GrepArgs {
    pub pattern: String,
    /// File or folder to search.
    #[serde(default)]
    pub path: String,
    /// Only files that match, such as `*.rs`.
    #[serde(default)]
    pub glob: String,
    #[serde(default)]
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
    const KIND: ToolKind = ToolKind::Search;
    const SUBJECT: &'static [&'static str] = &["{pattern} in {path}", "{pattern}"];
    const ALIASES: &'static [&'static str] = &["search"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] =
        &[("include", "glob"), ("i", "ignore_case")];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = GrepArgs;

    fn details(&self, args: &GrepArgs) -> Vec<Detail> {
        walk::details(&args.pattern, &args.path, &self.0)
    }

    async fn run(&self, mut args: GrepArgs, context: &CallContext) -> Result<(), ToolError> {
        let cancel = context.cancel.clone();
        if args.path.contains('*') && args.glob.is_empty() && !self.0.resolve(&args.path).exists() {
            std::mem::swap(&mut args.path, &mut args.glob);
        }
        let walk = Walk::new(&args.path, &args.glob, args.ignored, &self.0, cancel)?;
        let masker = context.secrets.masker();
        let (text, summary) = blocking(move || search(&args, &walk, &masker)).await?;
        context.summarize(summary).await;
        context.print_verbatim(&text);
        Ok(())
    }
}

fn search(args: &GrepArgs, walk: &Walk, masker: &Masker) -> Result<(String, String), ToolError> {
    let (matcher, spans_lines) = pattern::compile(&args.pattern, args.ignore_case)?;
    let limit = if args.limit == 0 { DEFAULT_LINES } else { args.limit.min(MAX_LINES) };
    let context = args.context.min(MAX_CONTEXT);
    let mut searchers = SearcherBuilder::new();
    searchers
        .binary_detection(BinaryDetection::quit(0))
        .multi_line(spans_lines)
        .before_context(context)
        .after_context(context)
        .heap_limit(Some(MAX_BUFFERED));

    let results = Mutex::new(Results::default());
    let lock = || results.lock();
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
            if found.has_lone_cr
                && let Some(document) = load(entry.path())
            {
                found = Found::new(entry.path(), &matcher, masker, &room);
                searcher.search_slice(&matcher, document.text(), &mut found)?;
            }
            let is_foreign = || load(entry.path()).is_some_and(|document| !document.is_utf8());
            match found {
                Found { binary: true, .. } if named => {
                    return Err(io::Error::other(format!("it {}", TextError::Binary)));
                }
                Found { binary: false, matches: 0, .. }
                    if !args.pattern.is_ascii() && is_foreign() =>
                {
                    return Err(io::Error::other("it is not UTF-8, so only ASCII is found in it"));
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

fn load(path: &Path) -> Option<Document> {
    Document::parse(disk::load(path).ok()??).ok()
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
