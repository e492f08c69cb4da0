//! The refusals of a ChatGPT plan, which are known by their codes.

use crate::{Failure, FailureKind};

/// Where a subscriber sees what is left of the plan.
pub const PLAN_USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";

/// The failure that an error's code stands for, if it is one of a plan's.
pub(super) fn failure(code: &str) -> Option<Failure> {
    let (kind, message, hint) = match code.strip_prefix("subscription_sharing_")? {
        "usage_limit_exceeded" => (
            FailureKind::Billing,
            "the ChatGPT plan's usage limit is reached",
            format!("see {PLAN_USAGE_PAGE}, or choose another provider"),
        ),
        "workplace_individual_usage_limit_exceeded" => (
            FailureKind::Billing,
            "the usage limit that your ChatGPT workspace sets for you is reached",
            "ask its administrator, or choose another provider".into(),
        ),
        "user_not_eligible" | "route_not_supported" => (
            FailureKind::Rejected,
            "this ChatGPT plan cannot be used in omp",
            "sign in to another account with `omp login chatgpt`, or use an API key".into(),
        ),
        "invalid_user" => (
            FailureKind::Unauthorized,
            "the sign-in to ChatGPT no longer holds",
            "run `omp login chatgpt` to sign in again".into(),
        ),
        _ => return None,
    };
    Some(Failure { hint: Some(hint), ..Failure::new(kind, message) })
}
