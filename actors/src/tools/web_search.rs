//! The `web_search` tool.

use omp_engine::approval::{Detail, ToolTier};
use omp_engine::output::counted;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{CallContext, Tool, ToolApproval, ToolError};
use crate::Environment;
use crate::web::{self, Recency, Service};

const DEFAULT_RESULTS: usize = 8;
const MOST_RESULTS: usize = 20;

pub struct WebSearch;

/// Search the web. Gives each result's title, URL and an excerpt.
#[derive(Deserialize, JsonSchema)]
pub struct SearchArgs {
    query: String,
    #[serde(default)]
    recency: Recency,
    /// 8 by default.
    #[serde(default)]
    limit: usize,
}

impl Tool for WebSearch {
    const NAME: &'static str = "web_search";
    const PARALLEL: bool = true;
    type Args = SearchArgs;

    fn is_available(&self, environment: &Environment) -> bool {
        Service::configured(environment).is_some()
    }

    fn approval(&self) -> ToolApproval<SearchArgs> {
        ToolApproval::Fixed(ToolTier::Read.into())
    }

    fn details(&self, args: &SearchArgs, _: &Environment) -> Vec<Detail> {
        vec![Detail::Text { label: "Query".into(), text: args.query.clone() }]
    }

    async fn run(&self, args: SearchArgs, context: &CallContext) -> Result<(), ToolError> {
        let service = Service::configured(&context.environment).ok_or_else(|| {
            ToolError::new("No search service is set up. Set BRAVE_API_KEY or `searxng.endpoint`.")
        })?;
        if args.query.trim().is_empty() {
            return Err(ToolError::new("`query` is empty."));
        }
        let limit = if args.limit == 0 { DEFAULT_RESULTS } else { args.limit.min(MOST_RESULTS) };
        let searching = service.search(&args.query, args.recency, limit, &context.environment);
        let hits = web::bounded(searching, context).await?;
        context.summarize(counted(hits.len() as u64, "result", "results")).await;
        let listed: Vec<_> =
            (1..).zip(hits).map(|(number, hit)| format!("{number}. {hit}")).collect();
        context
            .print(if listed.is_empty() { "No results.".into() } else { listed.join("\n\n") })
            .await;
        Ok(())
    }
}
