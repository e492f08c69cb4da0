//! What real services refuse in a history.

use std::collections::HashSet;

use serde_json::Value;

use super::request::list;
use super::{Protocol, Request, Said, signature_of};

const MAX_CACHE_MARKERS: usize = 4;

pub(super) fn check(request: &Request) -> Result<(), String> {
    let history = request.history();
    require(request.body.is_object(), "the body is not valid JSON")?;
    require(!history.is_empty(), "there is no message")?;
    require(
        request.raw().matches(r#""cache_control":{"#).count() <= MAX_CACHE_MARKERS,
        "too many cache markers",
    )?;
    request.messages().iter().try_for_each(|message| check_message(request.protocol, message))?;
    history.iter().try_for_each(|said| check_piece(request.protocol, said))?;
    check_pairs(&history)
}

fn require(holds: bool, fault: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn check_message(protocol: Protocol, message: &Value) -> Result<(), String> {
    let content = message.get("parts").unwrap_or(&message["content"]);
    let empty = content.as_str().map_or(list(content).is_empty(), str::is_empty);
    let speaks = message.get("role").is_some_and(|role| role != "tool");
    require(
        !(speaks && empty && message["tool_calls"].is_null()),
        format!("an empty message: {message}"),
    )?;
    let silent_error =
        list(content).iter().any(|block| block["is_error"] == true && block["content"] == "");
    require(!silent_error, "an error result has no content")?;
    let first_call = list(content).iter().find(|part| part.get("functionCall").is_some());
    first_call.map_or(Ok(()), |part| {
        let own = signature_of(protocol, part["functionCall"]["name"].as_str().unwrap_or_default());
        let signed = part["thoughtSignature"] == own
            || part["thoughtSignature"] == "skip_thought_signature_validator";
        require(signed, "a function call is missing its thought_signature")
    })
}

fn check_piece(protocol: Protocol, said: &Said) -> Result<(), String> {
    match said {
        Said::User(text) | Said::Assistant(text) => require(
            protocol != Protocol::Messages || !text.trim().is_empty(),
            "a text block is blank",
        ),
        Said::Thinking { text, signature } => {
            let signed =
                protocol == Protocol::Chat || *signature == Some(signature_of(protocol, text));
            require(signed, format!("invalid signature in the thinking block {text:?}"))
        }
        Said::Call { id, arguments, .. } => {
            let plain =
                id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let allowed = match protocol {
                Protocol::Chat => (1..=40).contains(&id.len()),
                Protocol::Gemini => plain && id.len() <= 64,
                Protocol::Messages | Protocol::Responses => plain && (1..=64).contains(&id.len()),
            };
            require(allowed, format!("the call id {id:?} is not allowed"))?;
            let whole = serde_json::from_str(arguments).is_ok_and(|json: Value| json.is_object());
            require(whole, format!("the arguments of {id} are not a JSON object"))
        }
        Said::Image(_) | Said::Result { .. } => Ok(()),
    }
}

/// Each batch of calls is followed at once by one result for each.
fn check_pairs(history: &[Said]) -> Result<(), String> {
    let (mut open, mut seen, mut answering) = (Vec::new(), HashSet::new(), false);
    for said in history {
        match said {
            Said::Result { id, .. } => {
                let position = open.iter().position(|call| *call == id);
                open.remove(position.ok_or(format!("the result {id} answers no call"))?);
                answering = !open.is_empty();
            }
            Said::Image(_) => {}
            _ if answering => break,
            Said::User(_) if !open.is_empty() => break,
            Said::Call { id, .. } => {
                require(
                    id.is_empty() || seen.insert(id),
                    format!("the call id {id} is used twice"),
                )?;
                open.push(id);
            }
            Said::User(_) | Said::Assistant(_) | Said::Thinking { .. } => {}
        }
    }
    require(open.is_empty(), format!("the calls {open:?} have no result straight after them"))
}
