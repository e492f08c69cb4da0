//! A request that is sent only so that the provider keeps its prompt in the cache.

use std::sync::Arc;

use omp_engine::{Delta, Failure, Model, Report};
use omp_host::Providers;

use super::Exchange;

/// Sends the request, and drops its reply as soon as the prompt has been counted. It is not tried again: a failure
/// costs one miss at most.
pub async fn refresh_cache(
    providers: Providers,
    model: Arc<Model>,
    body: Vec<u8>,
) -> Option<Report> {
    let sent_at = omp_host::now();
    let count = async {
        let endpoint = providers.endpoint(&model).await?;
        let mut exchange = Exchange::open(&providers, &model, endpoint, body).await?;
        while let Some(deltas) = exchange.next().await? {
            let counted = deltas.into_iter().rev().find_map(|delta| match delta {
                Delta::Counted { usage } | Delta::Finished { usage, .. } => Some(usage),
                Delta::Started { .. } | Delta::Extended { .. } | Delta::Ended { .. } => None,
            });
            if counted.is_some_and(|usage| usage.prompt() > 0) {
                return Ok(counted);
            }
        }
        Ok::<_, Failure>(None)
    };
    let counted = count.await.inspect_err(|it| tracing::debug!(it.message, "no cache refresh"));
    Some(Report::CacheRefreshed { model, sent_at, usage: counted.ok()?? })
}
