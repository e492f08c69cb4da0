//! The `glob` tool.

use std::collections::BinaryHeap;
use std::sync::{Mutex, PoisonError};

use omp_engine::approval::{Detail, ToolTier};
use omp_engine::output::counted;
use schemars::JsonSchema;
use serde::Deserialize;

use super::walk::Walk;
use super::{CallContext, Tool, ToolApproval, ToolError, blocking};
use crate::Environment;

const DEFAULT_FILES: usize = 500;
const MOST_FILES: usize = 100_000;

pub struct Glob;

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
    const PARALLEL: bool = true;
    type Args = GlobArgs;

    fn approval(&self) -> ToolApproval<GlobArgs> {
        ToolApproval::Fixed(ToolTier::Read.into())
    }

    fn details(&self, args: &GlobArgs, environment: &Environment) -> Vec<Detail> {
        super::walk::details(&args.pattern, &args.path, environment)
    }

    async fn run(&self, args: GlobArgs, context: &CallContext) -> Result<(), ToolError> {
        let cancel = context.cancel.clone();
        let walk =
            Walk::new(&args.path, &args.pattern, args.ignored, &context.environment, cancel)?;
        let limit = if args.limit == 0 { DEFAULT_FILES } else { args.limit.min(MOST_FILES) };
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
            let (first, count) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
            *count += 1;
            if first.len() < limit {
                first.push(path);
            } else if let Some(mut last) = first.peek_mut().filter(|last| path < **last) {
                *last = path;
            }
            Ok(())
        }
    });
    let (first, count) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut text: String =
        first.into_sorted_vec().iter().map(|path| walk.name(path.as_ref()) + "\n").collect();
    if count > limit as u64 {
        text += &format!(
            "[The first {limit} of {count} files. Narrow the pattern, or raise `limit`.]\n"
        );
    }
    Ok((text + &walk.notes(count > 0)?, count))
}
