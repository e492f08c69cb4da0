//! The `read` tool.
//!
//! Invariant: a call reads one file itself, which is the `path` that hooks and the gate see. Each of several files is a
//! call of its own.

mod content;
pub(crate) mod page;
mod pdf;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use content::{Content, Wanted};
use omp_engine::approval::{Detail, ToolTier};
use omp_engine::output::counted;
use omp_engine::profile::split_selection;
use omp_engine::{Caller, Display, Outcome, ToolKind, window};
use omp_host::files::spelling;
use omp_host::{Workspace, blocking};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::permissions::HiddenFiles;
use crate::skills::Library;
use crate::tool::artifact;
use crate::{CallContext, Tool, ToolError};

/// Enough under the limit on a call's output that a page is never cut again.
const PAGE_BYTES: usize = 40 * 1024;
/// With less room than this left, no further file is begun.
const MIN_PAGE_BYTES: usize = 1024;

/// The `read` tool.
pub struct Read(pub Arc<Workspace>);

/// Read files, folders, images or PDFs. Each path may end in `:10-40,90-` (lines) or `#name,name` (definitions). A long file
/// gives its outline.
#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    #[serde(default)]
    #[schemars(!default)]
    paths: Vec<String>,
    /// The only one of `paths`, or else the first, without its selection.
    #[serde(default)]
    path: String,
    #[serde(default)]
    lines: String,
    #[serde(default)]
    symbol: String,
    #[serde(default)]
    offset: u64,
    #[serde(default)]
    limit: u64,
    /// For one of several files, the bytes that those before it have left.
    room: Option<usize>,
}

impl Tool for Read {
    const NAME: &'static str = "read";
    const KIND: ToolKind = ToolKind::Read;
    const SUBJECT: &'static [&'static str] = &["{path}:{offset}", "{paths}", "{path}"];
    const ALIASES: &'static [&'static str] = &["read_file"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] =
        &[("file_path", "path"), ("filePath", "path"), ("files", "paths")];
    const UNLISTED: &'static [&'static str] =
        &["path", "lines", "symbol", "offset", "limit", "room"];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = ReadArgs;

    fn understand(&self, fields: &mut Map<String, Value>) {
        let mut take = |name| match fields.shift_remove(name) {
            Some(Value::Array(several)) => several,
            Some(Value::String(text)) => {
                serde_json::from_str(&text).unwrap_or_else(|_| vec![text.into()])
            }
            other => Vec::from_iter(other),
        };
        let (mut all, several) = (take("path"), take("paths"));
        // Beside several, `path` is what an earlier pass has made of their first.
        let first = several.first().and_then(Value::as_str).map(|first| self.split(first).0);
        all.retain(|path| {
            !path.is_null() && (first.is_none() || (path != "" && path.as_str() != first))
        });
        all.extend(several);
        if let Some(first) = all.first().and_then(Value::as_str) {
            let (path, selection) = self.split(first);
            fields.insert("path".into(), path.into());
            if all.len() == 1 {
                fields.extend(selection.strip_prefix(':').map(|it| ("lines".into(), it.into())));
                fields.extend(selection.strip_prefix('#').map(|it| ("symbol".into(), it.into())));
                return;
            }
        }
        fields.insert("paths".into(), all.into());
    }

    fn details(&self, args: &ReadArgs) -> Vec<Detail> {
        let text = if args.paths.is_empty() { args.path.clone() } else { args.paths.join(", ") };
        vec![Detail::Text { label: "Path".into(), text }]
    }

    async fn run(&self, args: ReadArgs, context: &CallContext) -> Result<(), ToolError> {
        // A page and its footer must fit in one output, or the middle would be cut out of it.
        let room = PAGE_BYTES.min(window::room_for_output(&context.state) / 6 * 5);
        match (args.paths.is_empty(), args.path.is_empty()) {
            (false, _) => read_several(&args, room, context).await,
            (true, false) => read_one(args, room, context).await,
            (true, true) => Err(ToolError::bad_arguments(Self::NAME, "`paths` names no file")),
        }
    }
}

impl Read {
    /// The path and the selection in one of `paths`. A file whose name only looks as if it had one has none.
    fn split<'a>(&self, written: &'a str) -> (&'a str, &'a str) {
        match split_selection(written) {
            (_, selection) if !selection.is_empty() && self.0.resolve(written).exists() => {
                (written, "")
            }
            split => split,
        }
    }
}

async fn read_several(
    args: &ReadArgs,
    mut room: usize,
    context: &CallContext,
) -> Result<(), ToolError> {
    let ReadArgs { paths, lines, symbol, offset, limit, .. } = args;
    let mut has_read_any = false;
    for (place, path) in paths.iter().enumerate() {
        context.start_line();
        if room < MIN_PAGE_BYTES && place > 0 {
            context.print_verbatim(&format!("[No room for: {}.]", paths[place..].join(", ")));
            break;
        }
        let mut one = json!({"path": path, "room": room, "lines": lines, "symbol": symbol, "offset": offset, "limit": limit});
        if let Some(fields) = one.as_object_mut() {
            fields.retain(|_, value| *value != "" && *value != 0);
        }
        let result = context.call(Read::NAME.into(), one.to_string()).await;
        let result =
            result.filter(|_| !context.cancel.is_cancelled()).ok_or_else(ToolError::stopped)?;
        let text = format!("== {path}\n{}", result.text);
        room = room.saturating_sub(text.len());
        has_read_any |= result.outcome == Outcome::Succeeded;
        context.print_verbatim(&text);
        for image in result.images {
            context.display(Display::Image { image }).await;
        }
    }
    context.summarize(counted(paths.len() as u64, "file", "files")).await;
    if has_read_any { Ok(()) } else { Err(ToolError::new("")) }
}

async fn read_one(args: ReadArgs, room: usize, context: &CallContext) -> Result<(), ToolError> {
    let name = &args.path;
    let cannot = |why: String| format!("Cannot read `{name}`: {why}.");
    let (path, is_artifact) = match name.strip_prefix("artifact://") {
        Some(call) => (find_artifact(call, context)?, true),
        None => {
            let defined = Library::locate(name, &context.config);
            (defined.unwrap_or_else(|| context.workspace.resolve(name)), false)
        }
    };
    let caller = context.state.call(context.call).map(|call| call.caller);
    let wanted = Wanted {
        ranges: args.ranges().map_err(cannot)?,
        symbols: args.symbol.clone(),
        // Code in a cell wants the text itself.
        may_outline: caller == Some(Caller::Model) || args.room.is_some(),
        bytes: args.room.map_or(room, |left| left.clamp(1, room)),
    };
    let (cancel, masker) = (context.cancel.clone(), context.secrets.masker());
    let mut converted = None;
    if pdf::is_pdf(&path) {
        let text = cancel.run_until_cancelled(pdf::text_of(&path, context)).await;
        converted = Some(text.ok_or_else(ToolError::stopped)?.map_err(cannot)?);
    }
    let hidden = path.is_dir().then(|| HiddenFiles::around(&path, &context.config)).transpose();
    let hidden = hidden.map_err(|error| error.with_hint())?;
    let content = blocking(move || {
        let content = if let Some(hidden) = hidden {
            content::of_folder(&path, &wanted, &hidden)
        } else if let Some(text) = converted {
            content::of_text(&masker.mask(&text), &wanted)
        } else if is_artifact {
            content::of_artifact(&path, &wanted, &cancel)
        } else {
            content::of_path(&path, &wanted, &cancel, &masker)
        };
        content.map_err(|error| match error.kind() {
            ErrorKind::NotFound => spelling::no_such_file(&path, "`glob` finds files by name"),
            _ => error.to_string(),
        })
    })
    .await;
    if context.cancel.is_cancelled() {
        return Err(ToolError::stopped());
    }
    match content.map_err(cannot)? {
        Content::Picture(picture) => {
            let dimensions = picture.dimensions();
            context.print_verbatim(&format!("[An image: {dimensions}.]"));
            context.summarize(dimensions).await;
            context.display(Display::Image { image: picture.image }).await;
        }
        Content::Text { text, summary, view } => {
            if let Some((path, view)) = view {
                context.saw(&path, view).await;
            }
            context.summarize(summary).await;
            context.print_verbatim(&text);
        }
    }
    Ok(())
}

impl ReadArgs {
    fn ranges(&self) -> Result<Vec<page::Range>, String> {
        let mut ranges =
            if self.lines.is_empty() { Vec::new() } else { page::parse_ranges(&self.lines)? };
        if self.offset > 0 || self.limit > 0 {
            let first = self.offset.max(1);
            ranges.push((first, first.saturating_add(self.limit.wrapping_sub(1))));
        }
        Ok(ranges)
    }
}

fn find_artifact(call: &str, context: &CallContext) -> Result<PathBuf, ToolError> {
    let id = call.trim_end_matches('.').parse().ok();
    id.and_then(|id| artifact::find(&context.session, &context.state, id)).ok_or_else(|| {
        let advice = "Only an output that was cut or cleared has a handle, which it names.";
        ToolError::new(format!("There is no `artifact://{call}`. {advice}"))
    })
}
