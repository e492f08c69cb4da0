//! One question to a model, outside any session's conversation.

use omp_engine::history::Item;
use omp_engine::wire::Request;
use omp_engine::{Delta, Failure, FailureKind, Model, PartKind, Stop, ThinkingLevel, Usage};
use omp_host::Providers;

use super::Exchange;

/// One question to a model, with no tools and no history.
pub struct Ask<'a> {
    pub model: &'a Model,
    pub thinking: ThinkingLevel,
    pub system: &'a str,
    pub text: &'a str,
    /// Lowered to the model's own limit.
    pub max_tokens: u64,
}

/// A model's whole answer to an [`Ask`].
#[derive(Clone, Debug, PartialEq)]
pub struct AskReply {
    /// Without the model's thinking.
    pub text: String,
    pub stop: Stop,
    pub usage: Usage,
}

impl Ask<'_> {
    /// Makes one attempt, which is not logged. Dropping the future abandons it.
    pub async fn send(self, providers: &Providers) -> Result<AskReply, Failure> {
        let Self { model, thinking, system, text, max_tokens } = self;
        let request = Request {
            model,
            thinking,
            system,
            tools: &[],
            history: vec![Item::User { text: text.into(), images: Vec::new() }],
            max_tokens: max_tokens.min(model.max_tokens),
            cache_key: "omp",
        };
        answer(&request, providers).await
    }
}

/// Sends a request once, without logging it, and gathers the text of its reply.
pub async fn answer(request: &Request<'_>, providers: &Providers) -> Result<AskReply, Failure> {
    let model = request.model;
    let endpoint = providers.endpoint(model).await?;
    let mut exchange = Exchange::open(providers, model, endpoint, request.encode()).await?;
    let (mut text, mut text_parts) = (String::new(), Vec::new());
    while let Some(deltas) = exchange.next().await? {
        for delta in deltas {
            match delta {
                Delta::Started { part, kind: PartKind::Text } => text_parts.push(part),
                Delta::Extended { part, text: more } if text_parts.contains(&part) => text += &more,
                Delta::Finished { stop, usage } => return Ok(AskReply { text, stop, usage }),
                Delta::Started { .. }
                | Delta::Extended { .. }
                | Delta::Ended { .. }
                | Delta::Counted { .. } => {}
            }
        }
    }
    Err(Failure::new(FailureKind::Transient, "the reply did not end"))
}
