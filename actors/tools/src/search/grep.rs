//! The `grep` tool.

mod found;
mod layout;
mod pattern;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use found::Found;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use layout::{Layout, Line};
use omp_engine::approval::{Detail, ToolTier};
use omp_engine::mask::Masker;
use omp_engine::output::counted;
use omp_engine::{Caller, ToolKind};
use omp_host::files::disk;
use omp_host::{Workspace, blocking};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::walk::{self, Walk};
use crate::cancellable::Cancellable;
use crate::document::{Document, TextError};
use crate::{CallContext, Tool, ToolError};

const DEFAULT_LINES: usize = 200;
const MAX_LINES: usize = 10_000;
/// For one line or, with a pattern that spans lines, one file.
const MAX_BUFFERED: usize = 64 << 20;

/// The `grep` tool.
pub struct Grep(pub Arc<Workspace>);

/// Search files that git does not ignore for a regex; (?i) ignores case. `definition` shows the whole function or type around each match.
#[derive(Deserialize, JsonSchema)]
pub struct GrepArgs {
    pub pattern: String,
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub glob: String,
    pub before: Option<usize>,
    pub after: Option<usize>,
    #[serde(default)]
    pub definition: bool,
    #[serde(default)]
    pub files_only: bool,
    #[serde(default)]
    pub ignore_case: bool,
    /// The lines before and after, where those are not given.
    #[serde(default)]
    pub context: usize,
    /// Include files that git ignores.
    #[serde(default)]
    pub ignored: bool,
    /// Most lines to return.
    #[serde(default)]
    pub limit: usize,
    /// One of ripgrep's file types, such as `go`.
    #[serde(default, rename = "type")]
    pub file_type: String,
}

impl Tool for Grep {
    const NAME: &'static str = "grep";
    const KIND: ToolKind = ToolKind::Search;
    const SUBJECT: &'static [&'static str] = &["{pattern} in {path}", "{pattern}"];
    const ALIASES: &'static [&'static str] = &["search"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[
        ("include", "glob"),
        ("file_path", "path"),
        ("i", "ignore_case"),
        ("-i", "ignore_case"),
        ("ignoreCase", "ignore_case"),
        ("-A", "after"),
        ("-B", "before"),
        ("-C", "context"),
        ("head_limit", "limit"),
    ];
    // Matches always have their line numbers, which is all that `-n` asks for.
    const UNLISTED: &'static [&'static str] =
        &["ignore_case", "context", "ignored", "limit", "type", "-n"];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = GrepArgs;

    fn understand(&self, fields: &mut Map<String, Value>) {
        let files_only = match fields.get("output_mode").and_then(Value::as_str) {
            Some("content") => false,
            Some("files_with_matches" | "count") => true,
            _ => return,
        };
        fields.shift_remove("output_mode");
        fields.entry("files_only").or_insert(files_only.into());
    }

    fn details(&self, args: &GrepArgs) -> Vec<Detail> {
        walk::details(&args.pattern, &args.path, &self.0)
    }

    async fn run(&self, mut args: GrepArgs, context: &CallContext) -> Result<(), ToolError> {
        if args.path.contains('*') && args.glob.is_empty() && !self.0.resolve(&args.path).exists() {
            std::mem::swap(&mut args.path, &mut args.glob);
        }
        let walk =
            Walk::new(&args.path, &args.glob, args.ignored, context)?.of_type(&args.file_type)?;
        let caller = context.state.call(context.call).map(|call| call.caller);
        let layout = match caller {
            _ if args.files_only => Layout::Counts,
            Some(Caller::Call { .. }) => Layout::Flat,
            _ => Layout::Grouped { names_files: !self.0.resolve(&args.path).is_file() },
        };
        let masker = context.secrets.masker();
        let (text, summary) = blocking(move || search(&args, layout, &walk, &masker)).await?;
        context.summarize(summary).await;
        context.print_verbatim(&text);
        Ok(())
    }
}

fn search(
    args: &GrepArgs,
    layout: Layout,
    walk: &Walk,
    masker: &Masker,
) -> Result<(String, String), ToolError> {
    let (matcher, spans_lines) = pattern::compile(&args.pattern, args.ignore_case)?;
    let limit = if args.limit == 0 { DEFAULT_LINES } else { args.limit.min(MAX_LINES) };
    // Lines past the limit could not be shown, and the match itself needs one.
    let context =
        |lines: Option<usize>| lines.filter(|it| *it > 0).unwrap_or(args.context).min(limit - 1);
    let mut searchers = SearcherBuilder::new();
    searchers
        .binary_detection(BinaryDetection::quit(0))
        .multi_line(spans_lines)
        .before_context(context(args.before))
        .after_context(context(args.after))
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
                Found { binary: true, .. } => lock().binaries += 1,
                Found { matches: 0, .. } => {}
                Found { matches, .. } if args.files_only => {
                    lock().add(
                        name(),
                        matches,
                        vec![Line { number: matches, is_match: true, text: String::new() }],
                        limit,
                    );
                }
                mut found => {
                    if args.definition
                        && !found.lines.is_empty()
                        && let Some(document) = load(entry.path())
                    {
                        found.widen_to_definitions(document.text());
                    }
                    lock().add(name(), found.matches, found.lines, limit);
                }
            }
            Ok(())
        }
    });

    let Results { first, lines, matches, files, binaries } = &*lock();
    let summary = format!(
        "{} in {}",
        counted(*matches, "match", "matches"),
        counted(*files, "file", "files")
    );
    let (mut text, mut room) = (String::new(), limit);
    for (name, lines) in first {
        let shown = &lines[..lines.len().min(room)];
        room -= shown.len();
        layout.write(&mut text, name, shown);
    }
    if *lines > limit {
        let more = if limit < MAX_LINES { ", or raise `limit`" } else { "" };
        text += &format!("[The first {limit} lines, of {summary}. Narrow the search{more}.]\n");
    }
    text += &walk.notes(*matches > 0)?;
    if *binaries > 0 {
        text += &format!("[Skipped {}.]\n", counted(*binaries, "binary file", "binary files"));
    }
    Ok((text, summary))
}

fn load(path: &Path) -> Option<Document> {
    Document::parse(disk::load(path).ok()??).ok()
}

/// The first lines in the order of their paths, whichever thread finds them first, and counts of all.
#[derive(Default)]
struct Results {
    first: BTreeMap<String, Vec<Line>>,
    /// How many are in `first`. It is over the limit exactly if some will not be shown.
    lines: usize,
    matches: u64,
    files: u64,
    binaries: u64,
}

impl Results {
    fn is_past(&self, name: &str, limit: usize) -> bool {
        self.lines > limit && self.first.last_key_value().is_some_and(|(last, _)| **last < *name)
    }

    fn add(&mut self, name: String, matches: u64, lines: Vec<Line>, limit: usize) {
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
