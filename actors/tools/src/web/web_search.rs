//! The `web_search` tool.

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolApprovalDecision, ToolTier};
use omp_engine::output::counted;
use omp_host::{Config, Http};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::web::{self, Recency, Service};
use crate::{CallContext, Tool, ToolError};

const DEFAULT_RESULTS: usize = 8;
const MAX_RESULTS: usize = 20;

/// The `web_search` tool.
pub struct WebSearch {
    pub config: Config,
    pub http: Http,
}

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
    const KIND: ToolKind = ToolKind::Fetch;
    const SUBJECT: &'static [&'static str] = &["{query}"];
    const PARALLEL: bool = true;
    const TIER: ToolTier = ToolTier::Read;
    type Args = SearchArgs;

    fn brief(&self) -> Option<String> {
        Some("search the web".into())
    }

    fn is_available(&self) -> bool {
        Service::configured(&self.config).is_some()
    }

    fn decide(&self, _: &SearchArgs) -> ToolApprovalDecision {
        ToolApprovalDecision::sending_to("the search service")
    }

    fn details(&self, args: &SearchArgs) -> Vec<Detail> {
        vec![Detail::Text { label: "Query".into(), text: args.query.clone() }]
    }

    async fn run(&self, args: SearchArgs, context: &CallContext) -> Result<(), ToolError> {
        let service = Service::configured(&self.config).ok_or_else(|| {
            ToolError::new("No search service is set up. Set BRAVE_API_KEY or `searxng.endpoint`.")
        })?;
        if args.query.trim().is_empty() {
            return Err(ToolError::new("`query` is empty."));
        }
        let limit = if args.limit == 0 { DEFAULT_RESULTS } else { args.limit.min(MAX_RESULTS) };
        let searching = service.search(&args.query, args.recency, limit, &self.config, &self.http);
        let hits = web::bounded(searching, context).await?;
        context.summarize(counted(hits.len() as u64, "result", "results")).await;
        if args.limit > limit && hits.len() == limit {
            context.print(format!("[A search gives at most {MAX_RESULTS} results.]\n")).await;
        }
        let listed: Vec<_> =
            (1..).zip(hits).map(|(number, hit)| format!("{number}. {hit}")).collect();
        context
            .print(if listed.is_empty() { "No results.".into() } else { listed.join("\n\n") })
            .await;
        Ok(())
    }
}
