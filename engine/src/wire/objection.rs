//! What a server's complaint says about the request, as a typed fact.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::failure::{POLICY, ROLE_ORDER, fits, number_after};
use super::json::string;
use crate::{FailureKind, Objection};

/// The smallest limit on a reply that is believed. A smaller number is about something else.
const MIN_LIMIT: u64 = 256;
const MAX_NAME_BYTES: usize = 64;

const REPLY_LIMIT: &[&str] = &[
    "max_tokens",
    "max tokens",
    "maximum tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "output_tokens",
    "output tokens",
    "completion_tokens",
    "completion tokens",
    "in the completion",
    "in the output",
    "tokens per min",
];
const PARAMETER: &[&str] = &[
    "unsupported",
    "not support",
    "unknown",
    "unrecognized",
    "unrecognised",
    "unexpected",
    "not permitted",
    "not allowed",
    "not accept",
    "extra_forbidden",
    "invalid param",
    "invalid value",
    "must be verified",
];

/// A number that is no part of a name, and whether it is said to be just out of range.
static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"[^0-9A-Za-z_.-]([0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?-u:\b)( \(exclusive\))?").ok()
});

/// The objection in a complaint. `body` is all of it in lower case, `error` its JSON and `message` its sentence.
pub(super) fn of(kind: FailureKind, body: &str, error: &Value, message: &str) -> Option<Objection> {
    match kind {
        FailureKind::Overflow => fits(body, REPLY_LIMIT).then_some(Objection::ReplyDoesNotFit),
        FailureKind::Billing if has_no_quota(body) => Some(Objection::NoQuota),
        FailureKind::Billing => {
            number_after(body, "can only afford").map(|tokens| Objection::Balance { tokens })
        }
        FailureKind::Rejected => of_rejection(body, error, message),
        _ => None,
    }
}

/// Whether the quota that is said to be spent is one of zero, as Gemini's free tier has for its larger models.
pub(super) fn has_no_quota(body: &str) -> bool {
    body.contains("quota") && number_after(body, "limit:") == Some(0)
}

fn of_rejection(body: &str, error: &Value, message: &str) -> Option<Objection> {
    let name =
        Some(string(&error["param"])).filter(|name| (1..=MAX_NAME_BYTES).contains(&name.len()));
    let numbers = if fits(body, REPLY_LIMIT) { numbers_in(message) } else { Vec::new() };
    if string(&error["code"]).contains("image") {
        Some(Objection::Image)
    } else if fits(body, POLICY) {
        Some(Objection::Policy)
    } else if fits(body, ROLE_ORDER) {
        Some(Objection::RoleOrder)
    } else if fits(body, &["reasoning_content*passed back", "reasoning_content*missing"]) {
        Some(Objection::MissingReasoning)
    } else if !numbers.is_empty() {
        Some(Objection::ReplyLimit { numbers })
    } else if name.is_some() || fits(body, PARAMETER) {
        Some(Objection::Parameter { name: name.map(str::to_owned) })
    } else {
        None
    }
}

fn numbers_in(message: &str) -> Vec<u64> {
    let found = NUMBER.iter().flat_map(|pattern| pattern.captures_iter(message));
    let numbers = found.filter_map(|found| {
        let number: u64 = found[1].replace(',', "").parse().ok()?;
        number.checked_sub(found.get(2).is_some().into())
    });
    numbers.filter(|number| *number >= MIN_LIMIT).collect()
}
