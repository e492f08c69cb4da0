//! Whether a failed request is sent again, and when.

use super::{Policy, adapt, guards};
use crate::output::counted;
use crate::window::Contents;
use crate::{Event, Failure, FailureKind, Objection, Severity, State, UserError, compaction};

const MAX_BACKOFF_MS: u64 = 8_000;

/// The user's settings for sending a failed request again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    pub max_retries: u32,
    pub base_delay_ms: u64,
    /// A server that asks for a longer wait than this is reported, not waited for.
    pub max_delay_ms: u64,
}

/// The events that follow a failed request: a retry, another model, a compaction or the turn's end. `state` does not
/// hold the failure yet.
pub(super) fn after(
    state: &State,
    failure: &Failure,
    jitter: f64,
    policy: &dyn Policy,
) -> Vec<Event> {
    if let Some(adapted) = adapt::after(state, failure) {
        return adapted;
    }
    if blames_images(failure)
        && let Some(dropped) = compaction::images::drop_some(state)
    {
        return vec![dropped];
    }
    let retries = policy.retry();
    let attempt = state.turn.as_ref().map_or(0, |turn| turn.failures) + 1;
    let retry = |delay_ms: u64| {
        vec![Event::RetryScheduled { attempt, of: retries.max_retries.max(attempt), delay_ms }]
    };
    let wait = failure.retry_after_ms.unwrap_or(0);
    let recovery = match failure.kind {
        FailureKind::Transient
            if attempt <= retries.max_retries && wait <= retries.max_delay_ms =>
        {
            Some(retry(backoff(attempt, jitter, retries).max(wait)))
        }
        FailureKind::Transient | FailureKind::Billing => fall_back(state, failure, policy),
        FailureKind::Reasoning => (!state.epoch.reasoning_refused).then(|| retry(0)),
        FailureKind::Overflow | FailureKind::TooLarge => {
            adapt::after_overflow(state, failure, policy)
        }
        FailureKind::Unauthorized | FailureKind::Rejected => None,
    };
    recovery.unwrap_or_else(|| vec![guards::stop(explain(state, failure, attempt, retries))])
}

/// Whether images may be the cause: too many bytes, too many images, one that the server cannot read, or a model that
/// is wrongly said to see.
fn blames_images(failure: &Failure) -> bool {
    failure.kind == FailureKind::TooLarge
        || failure.objection == Some(Objection::Image)
        || (failure.kind == FailureKind::Rejected
            && failure.objection != Some(Objection::Policy)
            && failure.message.to_lowercase().contains("image"))
}

fn fall_back(state: &State, failure: &Failure, policy: &dyn Policy) -> Option<Vec<Event>> {
    let failed = state.model.as_ref()?;
    let free =
        || policy.free_model(failed).filter(|_| failure.objection == Some(Objection::NoQuota));
    let model = Box::new(policy.fallback(failed).or_else(free)?);
    let text =
        format!("{} failed ({}). Going on with {}.", failed.name(), failure.message, model.name());
    Some(vec![Event::Noticed { severity: Severity::Warning, text }, Event::ModelSelected { model }])
}

fn explain(state: &State, failure: &Failure, attempts: u32, retries: RetryPolicy) -> UserError {
    let provider = state.model.as_ref().map_or("the provider", |model| &model.provider);
    let hint = match (failure.kind, failure.retry_after_ms) {
        _ if failure.objection == Some(Objection::Policy) => {
            "reword it, or try another model".to_owned()
        }
        (FailureKind::Transient, Some(wait)) if wait > retries.max_delay_ms => {
            format!(
                "it asks for a wait of {} s: try again then, or with another model",
                wait.div_ceil(1000)
            )
        }
        (FailureKind::Transient, _) => {
            let times = counted(attempts.into(), "time", "times");
            format!("tried {times}: try again later, or with another model")
        }
        (FailureKind::Overflow | FailureKind::TooLarge, _) => {
            let (fixed, all) = (Contents::fixed(state).tokens(), Contents::of(state).tokens());
            format!(
                "the system prompt and the tools take about {fixed} tokens, and the conversation {}: \
                 shorten the larger, or choose a model with a larger window",
                all - fixed
            )
        }
        (FailureKind::Unauthorized, _) => {
            format!("check the key, or save another with `omp login {provider}`")
        }
        (FailureKind::Billing, _) => "add credit, or choose another provider".to_owned(),
        (FailureKind::Reasoning | FailureKind::Rejected, _) => {
            format!("`omp replay {} --request {}` prints what was sent", state.id, state.requests)
        }
    };
    UserError::new(format!("{provider}: {}", failure.message))
        .hint(failure.hint.clone().unwrap_or(hint))
}

/// The wait before a retry. It doubles each time, less up to a quarter, so that many clients do not return together.
fn backoff(attempt: u32, jitter: f64, policy: RetryPolicy) -> u64 {
    let doubled = policy.base_delay_ms.saturating_mul(2u64.saturating_pow(attempt - 1));
    let capped = doubled.min(MAX_BACKOFF_MS.max(policy.base_delay_ms)).min(policy.max_delay_ms);
    (capped as f64 * (1.0 - jitter / 4.0)) as u64
}
