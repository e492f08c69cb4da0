//! What a server's complaint means: whether to send again, and when.

use serde_json::Value;

use super::json::string;
use super::objection;
use crate::{Failure, FailureKind, Millis, Objection};

const MAX_MESSAGE_BYTES: usize = 600;

// A complaint fits a phrase if it holds each of the parts between the `*`s, in any case.
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit",
    "credit balance",
    "insufficient balance",
    "insufficient credits",
    "spend limit",
    "spend_limit_reached",
    "spending limit",
    "reached your*usage limit",
    "quotaid*perday",
    "free-models-per-day",
    "key limit exceeded",
];
/// Z.ai's code for a plan whose usage is spent.
const PLAN_SPENT_CODE: &str = "1308";
/// Phrases for a spent quota. With a wait hint, Gemini means a rate limit by them.
const SPENT_QUOTA: &[&str] = &["exceeded your current quota"];
const RATE_LIMIT: &[&str] = &["tokens per min", "rate_limit", "overloaded"];
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "exceed context limit",
    "exceeds the context window",
    "context_length_exceeded",
    "input token count*exceeds the maximum",
    "maximum context length",
    "reduce the length of the messages",
    "maximum prompt length is",
    "exceeds the available context size",
    "greater than the context length",
    "exceeded model token limit",
    "context window exceeds limit",
    "context window exceeded",
    "prompt too long",
    "prompt exceeds max length",
    "longer than the model*context length",
    "maximum allowed input length",
    "cannot truncate prompt",
    "context length of only",
    "input is too long",
    "range of input length",
];
/// In such a complaint, the size of the window follows one of these.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is",
    "maximum prompt length is",
    "available context size",
    "tokens allowed",
    "model token limit",
    "model's context length",
    "allowed input length of",
    "context length of only",
    "n_ctx",
    " > ",
];
/// The smallest window that is believed. A smaller number is about something else.
const MIN_WINDOW: u64 = 256;
const REASONING: &[&str] = &[
    "signature*thinking",
    "signature*thought",
    "redacted_thinking",
    "bound to a different conversation",
    "encrypted_content",
    "encrypted content",
    "of type 'reasoning'",
    "required 'reasoning' item",
    "item with id 'rs_",
    "reasoning_content*unsupported",
    "reasoning_content*not permitted",
    "role:assistant*'reasoning' is unsupported",
];
const BAD_KEY: &[&str] = &[
    "api_key_invalid",
    "api key not valid",
    "incorrect api key",
    "invalid_api_key",
    "authentication_error",
];
/// Phrases for a failure that no retry mends, although llama.cpp gives it a 500.
const PERMANENT: &[&str] =
    &["failed to parse tool call arguments", "image input is not supported", "jinja exception"];
/// Phrases for a stop that the provider's rules call for. OpenAI asks that it is not tried again.
pub(super) const POLICY: &[&str] =
    &["_policy_violation", "cyber_policy", "bio_policy", "requires moderation*flagged"];
/// Phrases of chat templates that take the roles only in turn.
pub(super) const ROLE_ORDER: &[&str] =
    &["roles must alternate", "must alternate between", "role 'user' after role 'tool'"];
/// Phrases for a slip of the model's, which Groq reports as a fault of the request.
const MODEL_SLIP: &[&str] = &["tool_use_failed", "output_parse_failed"];
/// Phrases for a rejected request. Inside a stream there may be no status, only these.
const INVALID: &[&str] = &[
    "invalid_request",
    "invalid_prompt",
    "unsupported_",
    "model_not_found",
    "not_found_error",
    "permission_error",
    "content_filter",
    "data_residency_mismatch",
];

/// An answer with a status other than 2xx.
pub struct Refusal<'a> {
    pub status: u16,
    /// The headers, with their names in lower case.
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'a str,
}

impl Refusal<'_> {
    /// Classifies the refusal. `now` turns a date in its headers into a wait.
    pub fn failure(&self, now: Millis) -> Failure {
        let mut failure = classify(Some(self.status), self.body, self.wait(now));
        failure.kind = match (self.header("x-should-retry"), failure.kind) {
            (Some("true"), FailureKind::Rejected) => FailureKind::Transient,
            (Some("false"), FailureKind::Transient) => FailureKind::Rejected,
            (_, kind) => kind,
        };
        failure
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.trim())
    }

    fn wait(&self, now: Millis) -> Option<u64> {
        let number = |name| self.header(name)?.parse::<f64>().ok().filter(|number| *number >= 0.0);
        let date = || {
            let parser = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true);
            let at = parser.parse_timestamp(self.header("retry-after")?).ok()?;
            Some(at.as_millisecond() as f64 - now as f64)
        };
        // Servers put epoch milliseconds, epoch seconds or a span in this one, and only its size says which.
        let reset = || match number("x-ratelimit-reset").filter(|_| self.status == 429)? {
            at @ 1e12.. => Some(at - now as f64),
            at @ 1e9.. => Some(at * 1e3 - now as f64),
            seconds => Some(seconds * 1e3),
        };
        let millis = number("retry-after-ms").or_else(|| Some(number("retry-after")? * 1e3));
        millis.or_else(date).or_else(reset).map(|millis| millis.ceil() as u64)
    }
}

/// An error that came inside a stream with status 200.
pub(super) fn in_stream(data: &str) -> Failure {
    classify(None, data, None)
}

/// The failure for a reply that the server ended with a `reason` that is an error.
pub(super) fn bad_ending(kind: FailureKind, reason: &str) -> Failure {
    Failure::new(kind, brief(&format!("the server ended the reply with `{reason}`")))
}

/// The failure for a reply that the provider refused to go on with, from Anthropic's `stop_details`.
pub(super) fn refused_by_policy(details: &Value) -> Failure {
    let reasons = [string(&details["category"]), string(&details["explanation"])];
    let reasons: Vec<_> = reasons.into_iter().filter(|reason| !reason.is_empty()).collect();
    let message = [&["the provider's filter ended the reply"], &reasons[..]].concat().join(": ");
    Failure {
        objection: Some(Objection::Policy),
        ..Failure::new(FailureKind::Rejected, brief(&message))
    }
}

pub(super) fn unreadable(data: &str, error: &serde_json::Error) -> Failure {
    let message =
        format!("the server sent an event that its protocol does not allow ({error}): {data}");
    Failure { is_unreadable: true, ..Failure::new(FailureKind::Transient, brief(&message)) }
}

pub(super) fn not_a_stream(body: &str) -> Failure {
    if serde_json::from_str::<Value>(body).is_ok_and(|json| !json["error"].is_null()) {
        return in_stream(body);
    }
    let message =
        format!("the answer is not an event stream, so check `baseUrl` and `api`: {body}");
    Failure::new(FailureKind::Rejected, brief(&message))
}

fn classify(http_status: Option<u16>, body: &str, wait: Option<u64>) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let envelope = json.get(0).unwrap_or(&json);
    let error = envelope.get("error").filter(|error| !error.is_null()).unwrap_or(envelope);
    if let Some(failure) = super::plan::failure(string(&error["code"])) {
        return failure;
    }
    let status = http_status.or_else(|| {
        error["code"].as_u64()?.try_into().ok().filter(|code| (400..600).contains(code))
    });
    let text = body.to_lowercase();
    let retry_after_ms = wait.or_else(|| wait_in(&text));
    let kind = kind(status, &text, &error["code"], retry_after_ms.is_some());
    let said = brief(&explanation(error).unwrap_or_else(|| body.to_owned()));
    let window = (kind == FailureKind::Overflow).then(|| window_in(error, &said)).flatten();
    let objection = objection::of(kind, &text, error, &said);
    let message = match http_status {
        Some(status) if said.is_empty() => format!("HTTP {status}"),
        Some(status) => format!("{said} (HTTP {status})"),
        None => said,
    };
    Failure { retry_after_ms, window, objection, ..Failure::new(kind, message) }
}

/// Whether a complaint, in lower case, fits one of the phrases.
pub(super) fn fits(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| phrase.split('*').all(|part| text.contains(part)))
}

fn kind(status: Option<u16>, text: &str, code: &Value, has_wait: bool) -> FailureKind {
    let says = |phrases: &[&str]| fits(text, phrases);
    let code = code.as_str().map_or_else(|| code.to_string(), str::to_owned);
    match status {
        Some(402) => FailureKind::Billing,
        _ if code == PLAN_SPENT_CODE || objection::has_no_quota(text) => FailureKind::Billing,
        _ if says(POLICY) => FailureKind::Rejected,
        _ if exceeded_rate(text).is_some() => FailureKind::Overflow,
        Some(400) | None if says(MODEL_SLIP) => FailureKind::Transient,
        _ if says(NO_CREDIT) || (says(SPENT_QUOTA) && !has_wait) => FailureKind::Billing,
        Some(401 | 403) => FailureKind::Unauthorized,
        Some(429) => FailureKind::Transient,
        Some(413) | None if says(RATE_LIMIT) => FailureKind::Transient,
        _ if says(OVERFLOW) => FailureKind::Overflow,
        Some(413) if says(&["token"]) => FailureKind::Overflow,
        Some(413) => FailureKind::TooLarge,
        _ if says(&["request_too_large"]) => FailureKind::TooLarge,
        _ if says(BAD_KEY) => FailureKind::Unauthorized,
        Some(400 | 404 | 422) | None if says(REASONING) => FailureKind::Reasoning,
        _ if says(PERMANENT) || says(ROLE_ORDER) => FailureKind::Rejected,
        Some(408 | 409 | 500 | 502..) => FailureKind::Transient,
        None if !says(INVALID) && !code.contains("image") => FailureKind::Transient,
        Some(_) | None => FailureKind::Rejected,
    }
}

fn explanation(error: &Value) -> Option<String> {
    let message = [error, &error["message"], &error["detail"]]
        .into_iter()
        .map(string)
        .find(|said| !said.is_empty())?;
    // OpenRouter's own message says only that the provider behind it failed.
    Some(match string(&error["metadata"]["raw"]) {
        "" => message.to_owned(),
        cause => format!("{message}: {cause}"),
    })
}

fn window_in(error: &Value, message: &str) -> Option<u64> {
    let message = message.to_lowercase();
    let named = (error["n_ctx"].as_u64())
        .or_else(|| exceeded_rate(&message))
        .or_else(|| BEFORE_WINDOW.iter().find_map(|lead| number_after(&message, lead)));
    named.filter(|tokens| *tokens >= MIN_WINDOW)
}

/// The tokens allowed in a minute, if one request is more than that. No wait mends it, so they are in effect the window.
fn exceeded_rate(text: &str) -> Option<u64> {
    let limit = number_after(text, "limit").filter(|_| text.contains("tokens per min"))?;
    (number_after(text, "requested")? > limit).then_some(limit)
}

/// The first number that stands straight after `lead`.
pub(super) fn number_after(text: &str, lead: &str) -> Option<u64> {
    text.split(lead).skip(1).find_map(|rest| {
        let rest = rest.trim_start_matches([' ', ':', '(']);
        let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
        digits.replace(',', "").parse().ok()
    })
}

/// The wait in milliseconds that a text asks for, as in `"retryDelay": "34.07s"`, `try again in 1m17.3s` or `retry
/// after 6 seconds`.
fn wait_in(text: &str) -> Option<u64> {
    ["retrydelay", "try again in", "retry in", "retry after"].into_iter().find_map(|lead| {
        let mut rest = text.split_once(lead)?.1.trim_start_matches(['"', '\\', ':', ' ']);
        let mut total = None;
        while let Some((millis, after)) = leading_span(rest) {
            total = Some(total.unwrap_or(0.0) + millis);
            rest = after;
        }
        total.map(|millis: f64| millis.round() as u64)
    })
}

fn leading_span(text: &str) -> Option<(f64, &str)> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = text[..text.len() - after_number.len()].parse().ok()?;
    let unit_onwards = after_number.trim_start();
    let rest = unit_onwards.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match &unit_onwards[..unit_onwards.len() - rest.len()] {
        "ms" | "milliseconds" => 1.0,
        "s" | "second" | "seconds" => 1e3,
        "m" | "min" | "minute" | "minutes" => 60e3,
        "h" | "hour" | "hours" => 3600e3,
        _ => return None,
    };
    Some((number * unit, rest))
}

/// One line that is safe to print. It is cut between words, so that a key in it stays whole and can be masked.
fn brief(text: &str) -> String {
    let mut line = String::new();
    for word in
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
    {
        if line.len() + word.len() > MAX_MESSAGE_BYTES {
            // No key has such characters, and some languages have no spaces.
            if !word.is_ascii() {
                line.push_str(
                    &word[..word.floor_char_boundary(MAX_MESSAGE_BYTES.saturating_sub(line.len()))],
                );
            }
            line.push('…');
            break;
        }
        line.extend([word, " "]);
    }
    line.trim_end().to_owned()
}
