//! The `write` tool.

use omp_engine::approval::Detail;
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::{Change, Changer, Knowledge, Target, cannot_change};
use super::{CallContext, Tool, ToolApproval, ToolError};
use crate::Environment;
use crate::approval::judge_writes;

#[derive(Default)]
pub struct Write(Changer);

/// Create a file and its folders, or replace a file that you have read. Prefer `edit` for changing part of one.
#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    #[serde(alias = "file_path")]
    pub path: String,
    pub content: String,
}

impl Tool for Write {
    const NAME: &'static str = "write";
    type Args = WriteArgs;

    fn approval(&self) -> ToolApproval<WriteArgs> {
        ToolApproval::FromArguments(|args, environment| {
            judge_writes([&*environment.resolve(&args.path)], environment)
        })
    }

    fn details(&self, args: &WriteArgs, environment: &Environment) -> Vec<Detail> {
        self.0.details(args, environment)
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
        let why = match knowledge {
            _ if target.document.text() == self.content.as_bytes() => return Ok(()),
            Knowledge::Whole => return Ok(()),
            Knowledge::None => "already exists, and you have not read it".into(),
            Knowledge::Stale => "has changed since you last saw it".into(),
            Knowledge::Partial(line) => format!("has lines that you have not read, from {line}"),
        };
        Err(ToolError::new(format!(
            "`{}` {why}, so nothing was written. Read it first, or use `edit`.",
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
