//! Getting pages and search results. An error here is a sentence for the model.

mod fetch;
pub mod markdown;
mod page;
mod pages;
mod reach;
mod search;
pub mod settings;
mod web_search;

use std::time::Duration;

pub use fetch::Fetch;
use omp_host::http::{cause, read_body};
pub use page::{Document, get};
use reach::Reach;
use reqwest::Response;
pub use search::{Recency, Service};
pub use web_search::WebSearch;

use crate::{CallContext, ToolError};

const MAX_BYTES: usize = 10 << 20;

/// Gives up at the time limit, and on Esc.
pub async fn bounded<T>(
    work: impl Future<Output = Result<T, String>>,
    context: &CallContext,
) -> Result<T, ToolError> {
    let seconds = context.config.get(&settings::TIMEOUT);
    let limited = omp_host::awake::timeout(Duration::from_secs(seconds.into()), work);
    match context.cancel.run_until_cancelled(limited).await {
        None => Err(ToolError::stopped()),
        Some(Err(_)) => Err(ToolError::new(format!("No whole answer came within {seconds} s."))),
        Some(Ok(result)) => result.map_err(ToolError::new),
    }
}

async fn body(response: Response) -> Result<Vec<u8>, String> {
    let too_large = || format!("The answer is over the limit of {} MiB.", MAX_BYTES >> 20);
    if response.content_length().is_some_and(|length| length > MAX_BYTES as u64) {
        return Err(too_large());
    }
    let broken = |error| format!("The answer broke off: {}.", cause(error));
    let bytes = read_body(response, MAX_BYTES).await.map_err(broken)?;
    if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
}
