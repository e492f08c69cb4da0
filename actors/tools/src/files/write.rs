//! The `write` tool.

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolApprovalDecision};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Change, Changer, Knowledge, Target, cannot_change};
use crate::{CallContext, Reach, Tool, ToolError};

/// The `write` tool.
pub struct Write(pub Changer);

/// Create a file and its folders, or replace a file that you have read. Prefer editing for a change to part of one.
#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    pub path: String,
    pub content: String,
}

impl Tool for Write {
    const NAME: &'static str = "write";
    const KIND: ToolKind = ToolKind::Edit;
    const SUBJECT: &'static [&'static str] = &["{path}"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[("file_path", "path")];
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

impl Change for WriteArgs {
    fn path(&self) -> &str {
        &self.path
    }

    fn check(&self, target: &Target, knowledge: Knowledge) -> Result<(), ToolError> {
        let differs = target.document.text() != self.content.as_bytes();
        let Some(why) = knowledge.shortfall().filter(|_| differs) else { return Ok(()) };
        Err(ToolError::new(format!(
            "`{}` {why}, so nothing was written. Read it first, or edit it.",
            self.path
        )))
    }

    fn plan(&self, target: &Target) -> Result<Vec<u8>, ToolError> {
        let content = target.unmasked(&self.content)?;
        let is_json = content.trim_start().starts_with('{');
        if let Some(notebook) = target.notebook().filter(|_| !is_json) {
            return target.with_cells(&notebook, &content);
        }
        let bytes = target.document.rewrite(&content);
        bytes.map_err(|error| cannot_change(&self.path, format!("it {error}")))
    }
}
