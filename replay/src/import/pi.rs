//! The sessions of pi and oh-my-pi: an entry for each message.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use omp_engine::{
    Api, Attachment, Author, Display, Event, Image, Message, Outcome, Stop, Usage, UserError,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{count, joined_text, list, text, time};
use super::log::{Log, Part};
use super::source::Entries;
use super::{diff, tree};

const CLEARED: &str = "The user cleared the conversation.";

pub fn read(entries: &mut Entries, log: &mut Log) -> Result<(), UserError> {
    let branch = tree::read(entries.source(), log.importer)?;
    let (mut place, mut paths) = (0_usize, HashMap::new());
    while let Some(entry) = entries.read::<Value>()? {
        if !tree::is_node(&entry) {
            continue;
        }
        place += 1;
        if branch.is_live.get(place - 1) == Some(&true) {
            log.advance(entries.position(), time(&entry["timestamp"]))?;
            // Version 1 knows entries by their place, where the header's is 0.
            log.mark(&entry["id"].as_str().map_or(place.to_string(), String::from));
            add(&entry, &mut paths, log);
        }
    }
    log.title = branch.title;
    Ok(())
}

/// `paths` are the files that the last reply's calls name, by the calls' ids.
fn add(entry: &Value, paths: &mut HashMap<String, String>, log: &mut Log) {
    let message = &entry["message"];
    match message["role"].as_str().unwrap_or(text(&entry["type"])) {
        "user" => say(Author::User, &message["content"], log),
        "developer" | "custom" | "hookMessage" => say(Author::Omp, &message["content"], log),
        "custom_message" => say(Author::Omp, &entry["content"], log),
        "branch_summary" => say(Author::Omp, &entry["summary"], log),
        "fileMention" => mention(list(&message["files"]), log),
        "assistant" => {
            let path = |it: &Value| (text(&it["id"]).into(), text(&it["arguments"]["path"]).into());
            *paths = list(&message["content"]).iter().map(path).collect();
            reply(message, log);
        }
        "toolResult" => result(message, paths, log),
        "bashExecution" => own_call("bash", json!({"command": message["command"]}), message, log),
        "pythonExecution" => {
            let input = format!("*** Cell py\n{}", text(&message["code"]));
            own_call("eval", json!({"input": input}), message, log);
        }
        "compaction" => {
            let by_place = entry["firstKeptEntryIndex"].as_u64().map(|place| place.to_string());
            let kept = entry["firstKeptEntryId"].as_str().or(by_place.as_deref());
            log.compact(text(&entry["summary"]).into(), kept);
        }
        "reset_boundary" => log.compact(CLEARED.into(), None),
        "thinking_level_change" => {
            if let Ok(level) = text(&entry["thinkingLevel"]).parse() {
                log.add(Event::ThinkingSelected { level });
            }
        }
        _ => {}
    }
}

fn say(author: Author, content: &Value, log: &mut Log) {
    let (text, images) = (joined_text(content), images(content, log));
    log.say(Message { text, author, images, ..Message::default() });
}

fn mention(files: &[Value], log: &mut Log) {
    let file = |file: &Value| Attachment {
        path: text(&file["path"]).into(),
        text: text(&file["content"]).into(),
        dimensions: None,
    };
    let attachments = files.iter().map(file).collect();
    let images = files.iter().filter_map(|file| image(&file["image"], log)).collect();
    log.say(Message { attachments, images, ..Message::from_omp("The user named these files.") });
}

fn reply(message: &Value, log: &mut Log) {
    let part = |part: &Value| match text(&part["type"]) {
        "text" => Some(Part::Text(text(&part["text"]).into())),
        "thinking" => Some(Part::Thinking(text(&part["thinking"]).into())),
        "toolCall" => {
            let (id, name) = (text(&part["id"]).into(), text(&part["name"]).into());
            Some(Part::Call { id, name, arguments: part["arguments"].clone() })
        }
        _ => None,
    };
    let api = Api::deserialize(&message["api"]).unwrap_or(Api::OpenAiCompletions);
    let model = (text(&message["provider"]), text(&message["model"]), api);
    let reply = log.reply("", model, list(&message["content"]).iter().filter_map(part));
    let usage = &message["usage"];
    reply.usage = Usage {
        input: count(&usage["input"]),
        output: count(&usage["output"]),
        cache_read: count(&usage["cacheRead"]),
        cache_write: count(&usage["cacheWrite"]),
        // They write 0 where they know no price.
        charged: usage["cost"]["total"].as_f64().filter(|dollars| *dollars > 0.0),
    };
    reply.end = match text(&message["stopReason"]) {
        "error" => Err(text(&message["errorMessage"]).into()),
        "aborted" => Ok(Stop::Interrupted),
        "length" => Ok(Stop::Length),
        _ => Ok(Stop::Done),
    };
}

fn result(message: &Value, paths: &HashMap<String, String>, log: &mut Log) {
    let (call, details) = (text(&message["toolCallId"]), &message["details"]);
    let hunks = diff::unified(text(&details["diff"]));
    if !hunks.is_empty() {
        let path = details["path"].as_str().or(paths.get(call).map(String::as_str));
        log.display(call, Display::Diff { path: path.unwrap_or_default().into(), hunks });
    }
    let images = images(&message["content"], log);
    log.result(call, message["isError"] == true, joined_text(&message["content"]), images);
}

fn own_call(name: &str, arguments: Value, message: &Value, log: &mut Log) {
    let outcome = match message["exitCode"].as_i64() {
        _ if message["cancelled"] == true => Outcome::Cancelled,
        Some(0) | None => Outcome::Succeeded,
        Some(_) => Outcome::Failed,
    };
    let shared = message["excludeFromContext"] != true;
    log.own_call(name, &arguments, shared, (outcome, text(&message["output"])));
}

fn images(content: &Value, log: &Log) -> Vec<Image> {
    list(content).iter().filter_map(|part| image(part, log)).collect()
}

fn image(part: &Value, log: &Log) -> Option<Image> {
    let (data, mime) = (part["data"].as_str()?, part["mimeType"].as_str()?.to_owned());
    let Some(hash) = data.strip_prefix("blob:sha256:") else {
        return Some(Image { mime, base64: data.to_owned() });
    };
    let bytes = (log.importer.surroundings.blob)(hash);
    if bytes.is_none() {
        log.importer.warn(format!("the image `blobs/{hash}` was not found, and was left out"));
    }
    Some(Image { mime, base64: BASE64_STANDARD.encode(bytes?) })
}
