//! Whether a failed request is sent again, and when.

use crate::{Event, Failure, FailureKind, State, TurnEnd, UserError};

const LONGEST_BACKOFF_MS: u64 = 8_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryPolicy {
    pub max_retries: u32,
    pub base_delay_ms: u64,
    /// A server that asks for a longer wait than this is reported, not waited for.
    pub max_delay_ms: u64,
}

/// `state` does not hold the failure yet.
pub(super) fn after(state: &State, failure: &Failure, jitter: f64, policy: RetryPolicy) -> Event {
    let attempt = state.turn.as_ref().map_or(0, |turn| turn.failures) + 1;
    let provider = state.model.as_ref().map_or("the provider", |model| &model.provider);
    let retry = |delay_ms: u64| Event::RetryScheduled {
        attempt,
        of: policy.max_retries.max(attempt),
        delay_ms,
    };
    let hint = match (failure.kind, failure.retry_after_ms) {
        (FailureKind::Transient, Some(wait)) if wait > policy.max_delay_ms => {
            format!(
                "it asks for a wait of {} s: try again then, or with another model",
                wait.div_ceil(1000)
            )
        }
        (FailureKind::Transient, wait) if attempt <= policy.max_retries => {
            return retry(backoff(attempt, jitter, policy).max(wait.unwrap_or(0)));
        }
        (FailureKind::Reasoning, _) if !state.epoch.reasoning_refused => return retry(0),
        (FailureKind::Transient, _) => {
            format!("tried {attempt} times: try again later, or with another model")
        }
        (FailureKind::Overflow | FailureKind::TooLarge, _) => {
            "start a new session, or choose a model with a larger window".to_owned()
        }
        (FailureKind::Unauthorized, _) => {
            format!("check the key, or save another with `omp login {provider}`")
        }
        (FailureKind::Billing, _) => "add credit, or choose another provider".to_owned(),
        (FailureKind::Reasoning | FailureKind::Rejected, _) => {
            format!("`omp replay {} --request {}` prints what was sent", state.id, state.requests)
        }
    };
    let error = UserError::new(format!("{provider}: {}", failure.message)).hint(hint);
    Event::StopRequested { end: TurnEnd::Failed { error } }
}

/// Doubles each time, less up to a quarter, so that many clients do not return together.
fn backoff(attempt: u32, jitter: f64, policy: RetryPolicy) -> u64 {
    let doubled = policy.base_delay_ms.saturating_mul(2u64.saturating_pow(attempt - 1));
    let capped = doubled.min(LONGEST_BACKOFF_MS.max(policy.base_delay_ms)).min(policy.max_delay_ms);
    (capped as f64 * (1.0 - jitter / 4.0)) as u64
}
