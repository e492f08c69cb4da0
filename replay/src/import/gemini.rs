//! The chats that Gemini CLI saves as one JSON object.

use omp_engine::{Api, Message, Severity, Usage, UserError};
use serde_json::Value;

use super::json::{count, joined_text, list, text, time};
use super::log::{Log, Part};
use super::source::Entries;

pub fn read(entries: &mut Entries, log: &mut Log) -> Result<(), UserError> {
    let chat: Value = entries.read()?.unwrap_or_default();
    for message in list(&chat["messages"]) {
        log.advance(entries.position(), time(&message["timestamp"]))?;
        let content = joined_text(&message["content"]);
        match text(&message["type"]) {
            "user" => log.say(Message::from_user(content)),
            "gemini" => reply(message, content, log),
            _ => log.notice(Severity::Info, &content),
        }
    }
    Ok(())
}

fn reply(message: &Value, content: String, log: &mut Log) {
    let thought = |it: &Value| {
        Part::Thinking(format!("{}\n{}", text(&it["subject"]), text(&it["description"])))
    };
    let call = |it: &Value| Part::Call {
        id: text(&it["id"]).into(),
        name: text(&it["name"]).into(),
        arguments: it["args"].clone(),
    };
    let (calls, tokens) = (list(&message["toolCalls"]), &message["tokens"]);
    let thoughts = list(&message["thoughts"]).iter().map(thought);
    let parts = thoughts.chain([Part::Text(content)]).chain(calls.iter().map(call));
    log.reply("", ("google", text(&message["model"]), Api::Gemini), parts).usage = Usage {
        input: count(&tokens["input"]).saturating_sub(count(&tokens["cached"])),
        output: count(&tokens["output"]).saturating_add(count(&tokens["thoughts"])),
        cache_read: count(&tokens["cached"]),
        ..Usage::default()
    };
    for call in calls {
        let response = &call["result"][0]["functionResponse"]["response"];
        let output = text(response.get("error").unwrap_or(&response["output"])).into();
        log.result(text(&call["id"]), call["status"] != "success", output, Vec::new());
    }
}
