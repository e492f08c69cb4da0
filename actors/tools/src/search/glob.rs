//! The `glob` tool.

use std::collections::BinaryHeap;
use std::sync::Arc;

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolTier};
use omp_engine::output::counted;
use omp_host::{Workspace, blocking};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::Walk;
use crate::{CallContext, Tool, ToolError};

const DEFAULT_FILES: usize = 500;
const MAX_FILES: usize = 100_000;

/// The `glob` tool.
pub struct Glob(pub Arc<Workspace>);

/// List the files that match a glob, sorted by path.
#[derive(Deserialize, JsonSchema)]
pub struct GlobArgs {
    /// Such as `src/**/*.{c,h}`. Without a `/`, it matches names at any depth.
    pub pattern: String,
    /// Folder to search.
    #[serde(default)]
    pub path: String,
    /// Include files that git ignores.
    #[serde(default)]
    pub ignored: bool,
    /// Most files to list: 500 by default.
    #[serde(default)]
    pub limit: usize,
}

impl Tool for Glob {
    const NAME: &'static str = "glob";
    const KIND: ToolKind = ToolKind::Search;
    const SUBJECT: &'static [&'static str] = &["{pattern} in {path}", "{pattern}"];
    const ALIASES: &'static [&'static str] = &["find"];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = GlobArgs;

    fn brief(&self) -> Option<String> {
        Some("find files".into())
    }

    fn details(&self, args: &GlobArgs) -> Vec<Detail> {
        super::walk::details(&args.pattern, &args.path, &self.0)
    }

    async fn run(&self, args: GlobArgs, context: &CallContext) -> Result<(), ToolError> {
        let walk = Walk::new(&args.path, &args.pattern, args.ignored, context)?;
        let limit = if args.limit == 0 { DEFAULT_FILES } else { args.limit.min(MAX_FILES) };
        let (text, count) = blocking(move || list(&walk, limit)).await?;
        context.summarize(counted(count, "file", "files")).await;
        context.print_verbatim(&text);
        Ok(())
    }
}

fn list(walk: &Walk, limit: usize) -> Result<(String, u64), ToolError> {
    let found = Mutex::new((BinaryHeap::new(), 0));
    walk.visit(|| {
        |entry| {
            let path = entry.path().as_os_str().to_owned();
            let (first, count) = &mut *found.lock();
            *count += 1;
            if first.len() < limit {
                first.push(path);
            } else if let Some(mut last) = first.peek_mut().filter(|last| path < **last) {
                *last = path;
            }
            Ok(())
        }
    });
    let (first, count) = found.into_inner();
    let mut text: String =
        first.into_sorted_vec().iter().map(|path| walk.name(path.as_ref()) + "\n").collect();
    if count > limit as u64 {
        let more = if limit < MAX_FILES { ", or raise `limit`" } else { "" };
        text += &format!("[The first {limit} of {count} files. Narrow the pattern{more}.]\n");
    }
    Ok((text + &walk.notes(count > 0)?, count))
}
