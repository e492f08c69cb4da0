//! The `more_tools` tool: seldom-used tools at one line each, in place of their descriptions and schemas.
//!
//! A request's tools stay the same when one is wanted, so the provider's cache holds. This tool only describes them: the
//! fold makes a call with `arguments` a call of the tool itself, which hooks and the gate then see as any other.

use std::sync::Arc;

use omp_engine::approval::ToolTier;
use omp_engine::profile::MORE_TOOLS;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::schema::signature;
use crate::{AnyTool, CallContext, Tool, ToolError};

/// The `more_tools` tool, with the tools that it stands for.
pub struct MoreTools(pub Vec<Arc<dyn AnyTool>>);

/// Call one of these. Without `arguments`, get its full description.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    tool: String,
    /// JSON
    // A string, since some providers empty an object that has no properties of its own.
    #[serde(default)]
    #[schemars(with = "String")]
    arguments: serde_json::Value,
}

impl Tool for MoreTools {
    const NAME: &'static str = MORE_TOOLS;
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = Args;

    fn more_description(&self) -> String {
        let line = |tool: &Arc<dyn AnyTool>| {
            let (arguments, about) = (signature(&tool.spec().parameters), tool.brief());
            format!("\n{}({arguments}) {}", tool.name(), about.unwrap_or_default())
        };
        self.0.iter().map(line).collect()
    }

    async fn run(&self, args: Args, context: &CallContext) -> Result<(), ToolError> {
        let Some(tool) = self.0.iter().find(|tool| tool.name() == args.tool) else {
            let names = Vec::from_iter(self.0.iter().map(|tool| tool.name())).join(", ");
            return Err(format!("`{}` is not among these tools: {names}.", args.tool).into());
        };
        if !args.arguments.is_null() {
            let why = "give only `tool`, and `arguments` as a JSON object";
            return Err(ToolError::bad_arguments(MORE_TOOLS, why));
        }
        let spec = tool.spec();
        context.print_verbatim(&format!("{}\nArguments: {}", spec.description, spec.parameters));
        Ok(())
    }
}
