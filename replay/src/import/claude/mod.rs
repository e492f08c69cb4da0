//! The sessions of Claude Code: an entry for each part of a reply, each result and each prompt, in the order of time.

mod prompts;
mod subagents;

use omp_engine::{Api, Display, Image, Message, Severity, Stop, TurnEnd, Usage, UserError};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::subagents::Subagents;
pub use self::subagents::has_parent;
use super::json::{count, joined_text, list, text, time};
use super::log::{Log, Part};
use super::source::Entries;
use super::{Header, diff};

/// The model's name in a reply that Claude Code made up.
const SYNTHETIC: &str = "<synthetic>";

/// The fields of an entry that are used. Most of a file is in others, such as whole files before each edit.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    r#type: Value,
    subtype: Value,
    uuid: Value,
    parent_uuid: Value,
    timestamp: Value,
    message: Value,
    content: Value,
    attachment: Value,
    is_meta: Value,
    is_sidechain: Value,
    is_compact_summary: Value,
    is_api_error_message: Value,
    #[serde(rename = "costUSD")]
    cost: Value,
    summary: Value,
    leaf_uuid: Value,
    custom_title: Value,
    ai_title: Value,
    tool_use_result: Option<Box<RawValue>>,
    data: Option<Box<RawValue>>,
    #[serde(rename = "parentToolUseID")]
    parent_call: Value,
}

/// The fields of `toolUseResult` that are used.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    r#type: Value,
    file_path: Value,
    structured_patch: Value,
    content: Value,
    new_todos: Value,
    agent_id: Value,
    status: Value,
    usage: Value,
}

pub fn read(entries: &mut Entries, header: &Header, log: &mut Log) -> Result<(), UserError> {
    let mut subagents = Subagents::new(entries.source(), header);
    let (mut command, mut seen) = (None, std::collections::HashSet::new());
    let (mut named, mut summaries) = (None, Vec::new());
    while let Some(entry) = entries.read::<Entry>()? {
        log.advance(entries.position(), time(&entry.timestamp))?;
        // A resumed session may repeat its entries.
        if entry.uuid.as_str().is_some_and(|uuid| !seen.insert(uuid.to_owned())) {
            continue;
        }
        match text(&entry.r#type) {
            "user" | "assistant" if entry.is_sidechain == true && header.parent.is_none() => {
                subagents.add_sidechain(&entry);
            }
            "user" => {
                let content = &entry.message["content"];
                for part in list(content).iter().filter(|part| part["type"] == "tool_result") {
                    result(part, &entry, &mut subagents, log)?;
                }
                prompts::read(&entry, &mut command, log);
            }
            "assistant" => reply(&entry, &mut subagents, log),
            "progress" => subagents.add_progress(&entry),
            "attachment" if entry.attachment["type"] == "queued_command" => {
                log.say(prompts::message(&entry.attachment["prompt"]));
            }
            "system" if entry.subtype == "local_command" => {
                log.notice(Severity::Info, &prompts::local(text(&entry.content)));
            }
            "summary" => summaries.push((entry.leaf_uuid, entry.summary)),
            "custom-title" => named = entry.custom_title.as_str().map(String::from),
            "ai-title" => log.title = entry.ai_title.as_str().map(String::from),
            _ => {}
        }
    }
    // A file also holds the summaries of other sessions.
    let own = summaries.iter().rfind(|(leaf, _)| seen.contains(text(leaf)));
    log.title = named.or(log.title.take()).or(own.map(|(_, summary)| text(summary).into()));
    subagents.finish(log)
}

fn reply(entry: &Entry, subagents: &mut Subagents, log: &mut Log) {
    let (message, usage) = (&entry.message, &entry.message["usage"]);
    if message["model"] == SYNTHETIC {
        if entry.is_api_error_message == true {
            let error = UserError::new(joined_text(&message["content"]));
            log.cut_short(TurnEnd::Failed { error });
        }
        return;
    }
    let part = |part: &Value| match text(&part["type"]) {
        "text" => Some(Part::Text(text(&part["text"]).into())),
        "thinking" => Some(Part::Thinking(text(&part["thinking"]).into())),
        "tool_use" => {
            subagents.note_call(part, text(&message["model"]));
            let (id, name) = (text(&part["id"]).into(), text(&part["name"]).into());
            Some(Part::Call { id, name, arguments: part["input"].clone() })
        }
        _ => None,
    };
    let parts = list(&message["content"]).iter().filter_map(part);
    let parts =
        message["content"].as_str().map(|it| Part::Text(it.into())).into_iter().chain(parts);
    let model = ("anthropic", text(&message["model"]), Api::AnthropicMessages);
    let reply = log.reply(text(&message["id"]), model, parts);
    // Each part repeats the reply's counts, as they stood when it ended.
    reply.usage = Usage {
        input: count(&usage["input_tokens"]),
        output: count(&usage["output_tokens"]).max(reply.usage.output),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
        charged: entry.cost.as_f64(),
    };
    reply.cached_for_an_hour = count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]);
    if message["stop_reason"] == "max_tokens" {
        reply.end = Ok(Stop::Length);
    }
}

fn result(
    part: &Value,
    entry: &Entry,
    subagents: &mut Subagents,
    log: &mut Log,
) -> Result<(), UserError> {
    let details = entry.tool_use_result.as_ref().filter(|raw| raw.get().starts_with('{'));
    let details = details.and_then(|raw| serde_json::from_str::<Details>(raw.get()).ok());
    let details = details.unwrap_or_default();
    let (call, has_failed) = (text(&part["tool_use_id"]), part["is_error"] == true);
    let hunks = match text(&details.r#type) {
        "create" => diff::whole('+', text(&details.content)),
        _ => list(&details.structured_patch).iter().map(hunk).collect(),
    };
    if !hunks.is_empty() {
        log.display(call, Display::Diff { path: text(&details.file_path).into(), hunks });
    }
    if let Ok(items) = Vec::deserialize(&details.new_todos) {
        log.display(call, Display::Todos { items });
    }
    subagents.note_result(call, &details, has_failed, log)?;
    let Message { text, images, .. } = prompts::message(&part["content"]);
    log.result(call, has_failed, text, images);
    Ok(())
}

fn hunk(hunk: &Value) -> String {
    let range =
        |start: &str, lines: &str| format!("{},{}", count(&hunk[start]), count(&hunk[lines]));
    let (old, new) = (range("oldStart", "oldLines"), range("newStart", "newLines"));
    let lines: String = list(&hunk["lines"]).iter().flat_map(|line| [text(line), "\n"]).collect();
    format!("@@ -{old} +{new} @@\n{lines}")
}

fn image(part: &Value) -> Option<Image> {
    let source = (part["type"] == "image").then_some(&part["source"])?;
    let (mime, base64) = (source["media_type"].as_str()?, source["data"].as_str()?);
    Some(Image { mime: mime.into(), base64: base64.into() })
}
