//! Anthropic Messages. A thinking part's signature is the server's own.

mod decode;
mod encode;

use super::{KeyHeader, Protocol, ThinkingMode};
use crate::Model;

pub(super) const PROTOCOL: Protocol = Protocol {
    path: |_, base| if base.ends_with("/v1") { "/messages" } else { "/v1/messages" }.into(),
    key_header: KeyHeader::XApiKey,
    headers,
    encode: encode::encode,
    reader: || Box::<decode::Events>::default(),
};

fn headers(model: &Model) -> Vec<(&'static str, String)> {
    let betas = match model.compat.thinking.mode {
        _ if !model.reasoning => None,
        None | Some(ThinkingMode::Budget) => Some("interleaved-thinking-2025-05-14"),
        Some(ThinkingMode::AnthropicBudgetEffort) => {
            Some("interleaved-thinking-2025-05-14,effort-2025-11-24")
        }
        Some(_) => None,
    };
    let version = ("anthropic-version", "2023-06-01".into());
    [version].into_iter().chain(betas.map(|betas| ("anthropic-beta", betas.into()))).collect()
}
