//! The `render_mermaid` tool.

use omp_diagram::Options;
use omp_engine::ToolKind;
use omp_engine::approval::ToolTier;
use omp_host::{Config, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::MERMAID;
use super::{CallContext, Tool, ToolError};

const MAX_COLUMNS: usize = 160;

/// The `render_mermaid` tool.
pub struct RenderMermaid(pub Config);

/// Draw a Mermaid flowchart, state diagram or sequence diagram as text. Subgraphs and nested states cannot be drawn.
#[derive(Deserialize, JsonSchema)]
pub struct MermaidArgs {
    mermaid: String,
    /// Draw with ASCII alone.
    #[serde(default)]
    ascii: bool,
}

impl Tool for RenderMermaid {
    const NAME: &'static str = "render_mermaid";
    const KIND: ToolKind = ToolKind::Diagram;
    const SUBJECT: &'static [&'static str] = &["{mermaid}"];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = MermaidArgs;

    fn brief(&self) -> Option<String> {
        Some("draw a diagram as text".into())
    }

    fn is_available(&self) -> bool {
        self.0.get(&MERMAID)
    }

    async fn run(&self, args: MermaidArgs, context: &CallContext) -> Result<(), ToolError> {
        let options = Options { ascii: args.ascii, columns: MAX_COLUMNS };
        let rows = blocking(move || omp_diagram::draw(&args.mermaid, options)).await;
        let rows = rows.map_err(|error| format!("Cannot draw the diagram: {error}"))?;
        context.print_verbatim(&rows.join("\n"));
        Ok(())
    }
}
