//! The `write` tool.

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolApprovalDecision};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Changer, FileLoader, Plan, Step, cannot_change};
use crate::{CallContext, Reach, Tool, ToolError};

/// The `write` tool.
pub struct Write(pub Changer);

/// Create a file, or replace one that you have read whole.
#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    pub path: String,
    pub content: String,
}

impl Tool for Write {
    const NAME: &'static str = "write";
    const KIND: ToolKind = ToolKind::Edit;
    const SUBJECT: &'static [&'static str] = &["{path}"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] =
        &[("file_path", "path"), ("filePath", "path")];
    type Args = WriteArgs;

    fn decide(&self, args: &WriteArgs) -> ToolApprovalDecision {
        self.0.judge([&args.path])
    }

    fn reach(&self, args: &WriteArgs) -> Reach {
        self.0.reach([&args.path])
    }

    fn details(&self, args: &WriteArgs) -> Vec<Detail> {
        self.0.details(args)
    }

    async fn run(&self, args: WriteArgs, context: &CallContext) -> Result<(), ToolError> {
        self.0.run(args, context).await
    }
}

impl Plan for WriteArgs {
    fn steps(&self, loader: &FileLoader) -> Result<Vec<Step>, ToolError> {
        let Self { path, content } = self;
        let (target, knowledge) = loader.open(path)?;
        let differs = target.document.text() != content.as_bytes();
        if let Some(why) = knowledge.shortfall().filter(|_| differs) {
            return Err(ToolError::new(format!(
                "`{path}` {why}, so nothing was written. Read it first, or edit it."
            )));
        }
        let content = target.unmasked(content)?;
        let is_json = content.trim_start().starts_with('{');
        let unfit = |error| cannot_change(path, format!("it {error}"));
        let after = match target.notebook().filter(|_| !is_json) {
            Some(notebook) => target.with_cells(&notebook, &content)?,
            None => target.document.rewrite(&content).map_err(unfit)?,
        };
        Ok(vec![Step::in_place(target, knowledge, after)])
    }
}
