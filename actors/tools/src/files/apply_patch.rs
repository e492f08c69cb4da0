//! The `apply_patch` tool.

use std::borrow::Cow;

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolApprovalDecision};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Changer, FileLoader, Knowledge, Plan, Step, Target, cannot_change};
use crate::document::patch::{self, Action, FilePatch, Hunk, HunkError, Mark};
use crate::document::{self, Document};
use crate::{CallContext, Reach, Tool, ToolError};

/// The `apply_patch` tool.
pub struct ApplyPatch(pub Changer);

/// Edit, add, move or delete files with one patch, which lands whole or not at all.
#[derive(Deserialize, JsonSchema)]
pub struct PatchArgs {
    /// Between the lines `*** Begin Patch` and `*** End Patch`, for each file: `*** Add File: path` and `+` lines; or `*** Delete File: path`; or `*** Update File: path`, optionally `*** Move to: path`, and hunks. A hunk is `@@`, optionally followed by a line from above it such as its function's first, then lines that start with a space, `-` or `+`. Give enough context for it to fit in one place.
    #[schemars(with = "String")]
    input: Patch,
}

/// Parsed with the arguments, so that nobody is asked about a patch that cannot be read.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Patch(Vec<FilePatch>);

impl TryFrom<String> for Patch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        patch::parse(&text)
            .map(Self)
            .map_err(|error| error.to_string().trim_end_matches('.').into())
    }
}

impl Tool for ApplyPatch {
    const NAME: &'static str = "apply_patch";
    const KIND: ToolKind = ToolKind::Patch;
    const SUBJECT: &'static [&'static str] = &["{input}"];
    const ALIASES: &'static [&'static str] = &["multi_edit"];
    const FAMILY: Option<&'static str> = Some("edit");
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[("patch", "input")];
    const GRAMMAR: Option<&'static str> = Some(patch::GRAMMAR);
    type Args = PatchArgs;

    fn decide(&self, args: &PatchArgs) -> ToolApprovalDecision {
        let names = args.input.0.iter().flat_map(|file| [Some(&file.path), destination(file)]);
        self.0.judge(names.flatten())
    }

    fn reach(&self, args: &PatchArgs) -> Reach {
        let names = args.input.0.iter().flat_map(|file| [Some(&file.path), destination(file)]);
        self.0.reach(names.flatten())
    }

    fn details(&self, args: &PatchArgs) -> Vec<Detail> {
        self.0.details(args)
    }

    async fn run(&self, args: PatchArgs, context: &CallContext) -> Result<(), ToolError> {
        self.0.run(args, context).await
    }
}

impl Plan for PatchArgs {
    fn steps(&self, loader: &FileLoader) -> Result<Vec<Step>, ToolError> {
        let steps: Result<_, _> = self.input.0.iter().map(|file| step(file, loader)).collect();
        steps.map_err(|error| ToolError::new(format!("No file was changed. {}", error.text)))
    }
}

fn destination(file: &FilePatch) -> Option<&String> {
    match &file.action {
        Action::Update { move_to, .. } => move_to.as_ref().filter(|name| **name != file.path),
        Action::Add { .. } | Action::Delete => None,
    }
}

fn step(file: &FilePatch, loader: &FileLoader) -> Result<Step, ToolError> {
    let name = &file.path;
    let (target, knowledge) = loader.open(name)?;
    let leaves = file.action == Action::Delete || destination(file).is_some();
    // A link is followed to change a file, which would here remove the file and leave the link.
    if leaves && loader.resolve(name).is_symlink() {
        return Err(cannot_change(name, "it is a link; move or delete it with `bash`"));
    }
    let after = match (&file.action, knowledge.shortfall()) {
        (Action::Delete | Action::Update { .. }, _) if !target.exists => {
            return Err(target.missing("`glob` finds files by name"));
        }
        // A file that was never read may be edited: the context shows that the model knows that part.
        (Action::Update { hunks, .. }, _) if !matches!(knowledge, Knowledge::Stale) => {
            Some(updated(&target, hunks)?)
        }
        (_, Some(why)) => return Err(ToolError::new(format!("`{name}` {why}. Read it first."))),
        (Action::Add { content }, None) => {
            let bytes = target.document.rewrite(&target.unmasked(content)?);
            Some(bytes.map_err(|error| cannot_change(name, format!("it {error}")))?)
        }
        (Action::Delete | Action::Update { .. }, None) => None,
    };
    let destination = destination(file).map(|name| loader.load(name)).transpose()?;
    if let Some(taken) = destination.as_ref().filter(|destination| destination.exists) {
        let why = if is_same_file(&taken.path, &target.path) {
            "it is the same file, as on a disk that ignores letter case; rename it with `mv` in `bash`"
        } else {
            "it exists, so nothing can be moved there"
        };
        return Err(cannot_change(&taken.name, why));
    }
    Ok(Step { target, knowledge, after, destination })
}

fn is_same_file(one: &std::path::Path, other: &std::path::Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &std::path::Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

fn updated(target: &Target, given: &[Hunk]) -> Result<Vec<u8>, ToolError> {
    let mut hunks = given.to_vec();
    for hunk in &mut hunks {
        for anchor in &mut hunk.anchors {
            *anchor = target.unmasked(anchor)?.into_owned();
        }
        // One placeholder may stand for several lines, as of a private key.
        for (mark, line) in std::mem::take(&mut hunk.lines) {
            let lines = target.unmasked(&line)?;
            hunk.lines.extend(lines.split('\n').map(|line| (mark, line.to_owned())));
        }
    }
    let apply = |document: &Document| {
        patch::apply(document, &hunks).map_err(|mut error| {
            if let HunkError::Missing { hunk, help, .. } = &mut error
                && let Cow::Owned(masked) = target.masked(document.text())
            {
                let quoted = given[*hunk - 1].lines.iter().filter(|(mark, _)| *mark != Mark::Added);
                let quoted: Vec<_> = quoted.map(|(_, line)| line.as_str()).collect();
                *help = document::help(&masked, &quoted.join("\n"));
            }
            error
        })
    };
    let failed = |error| ToolError::new(format!("In `{}`: {error}", target.name));
    let Some(notebook) = target.notebook().filter(|_| !hunks.is_empty()) else {
        let text = apply(&target.document).map_err(failed)?;
        return Ok(target.document.save(text));
    };
    let cells = Document::parse(notebook.text().into_bytes()).map_err(Into::into);
    let cells = cells.and_then(|cells| apply(&cells)).map_err(failed)?;
    target.with_edited_cells(&notebook, &cells)
}
