//! The `edit` tool.

use std::borrow::Cow;

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolApprovalDecision};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::change::{Changer, FileLoader, Knowledge, Plan, Step, Target};
use crate::tool::arguments::gather_into;
use crate::{CallContext, Reach, Tool, ToolError, document};

/// The `edit` tool.
pub struct Edit(pub Changer);

/// Replace text in a file. Each `old_text` must match the original exactly and, unless `all`, once: quote little.
#[derive(Deserialize, JsonSchema)]
pub struct EditArgs {
    pub path: String,
    pub edits: Vec<document::Edit>,
}

impl Tool for Edit {
    const NAME: &'static str = "edit";
    const KIND: ToolKind = ToolKind::Edit;
    const SUBJECT: &'static [&'static str] = &["{path}"];
    const ALIASES: &'static [&'static str] = &["multi_edit"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[
        ("file_path", "path"),
        ("filePath", "path"),
        ("old_string", "old_text"),
        ("oldText", "old_text"),
        ("oldString", "old_text"),
        ("old_str", "old_text"),
        ("new_string", "new_text"),
        ("newText", "new_text"),
        ("newString", "new_text"),
        ("new_str", "new_text"),
        ("replace_all", "all"),
        ("replaceAll", "all"),
    ];
    type Args = EditArgs;

    fn understand(&self, fields: &mut Map<String, Value>) {
        gather_into("edits", &["old_text", "new_text", "all"], fields);
    }

    fn decide(&self, args: &EditArgs) -> ToolApprovalDecision {
        self.0.judge([&args.path])
    }

    fn reach(&self, args: &EditArgs) -> Reach {
        self.0.reach([&args.path])
    }

    fn details(&self, args: &EditArgs) -> Vec<Detail> {
        self.0.details(args)
    }

    async fn run(&self, args: EditArgs, context: &CallContext) -> Result<(), ToolError> {
        self.0.run(args, context).await
    }
}

impl Plan for EditArgs {
    /// A file that was never read may be edited: the quotation shows that the model knows that part.
    fn steps(&self, loader: &FileLoader) -> Result<Vec<Step>, ToolError> {
        let Self { path, edits } = self;
        let (target, knowledge) = loader.open(path)?;
        if let Knowledge::Stale = knowledge {
            let quoted = edits.first().map_or("", |edit| &edit.old_text);
            let lines = document::nearest(&target.masked(target.document.text()), quoted);
            let text = format!(
                "`{path}` has changed since you last saw it, so nothing was edited. Read it again first. {}",
                lines.unwrap_or_default()
            );
            return Err(ToolError::new(text.trim_end()));
        }
        let after = self.edited(&target)?;
        Ok(vec![Step::in_place(target, knowledge, after)])
    }
}

impl EditArgs {
    /// The file's new bytes.
    fn edited(&self, target: &Target) -> Result<Vec<u8>, ToolError> {
        if !target.exists {
            return Err(target.missing("`write` creates one"));
        }
        let unmasked = |edit: &document::Edit| {
            let old_text = target.unmasked(&edit.old_text)?.into();
            let new_text = target.unmasked(&edit.new_text)?.into();
            Ok(document::Edit { old_text, new_text, all: edit.all })
        };
        let edits = self.edits.iter().map(unmasked).collect::<Result<Vec<_>, ToolError>>()?;
        let unchanged = |error| ToolError::new(format!("`{}` was not changed. {error}", self.path));
        let apply = |document: &document::Document| {
            document::apply(document, &edits).map_err(|mut error| {
                if let document::EditError::Missing { edit, help } = &mut error
                    && let Cow::Owned(masked) = target.masked(document.text())
                {
                    *help = document::help(&masked, &self.edits[*edit - 1].old_text);
                }
                error
            })
        };
        let saved = apply(&target.document).map(|text| target.document.save(text));
        let Some(notebook) = target.notebook() else { return saved.map_err(unchanged) };
        let cells = document::Document::parse(notebook.text().into_bytes()).map_err(Into::into);
        match cells.and_then(|cells| apply(&cells)) {
            Ok(cells) => target.with_edited_cells(&notebook, &cells),
            // The edits may quote the JSON itself, as `grep` shows it.
            Err(error) => saved.ok().filter(|bytes| is_json(bytes)).ok_or_else(|| unchanged(error)),
        }
    }
}

fn is_json(bytes: &[u8]) -> bool {
    document::text_of(bytes)
        .is_ok_and(|text| serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_ok())
}
