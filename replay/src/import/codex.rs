//! The rollouts of Codex: the items of the Responses protocol, with its own events between them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use omp_engine::{Api, Author, Display, Image, Message, Severity, TurnEnd, Usage, UserError};
use serde_json::{Value, json};

use super::json::{count, joined_text, list, text, time};
use super::log::{Log, Part, Subagent};
use super::source::Entries;
use super::{Header, Source, diff};

/// How the messages start in which Codex describes its set-up to the model. omp describes its own.
const SET_UP: [&str; 4] =
    ["<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>"];
/// How the other messages start that Codex writes in the user's role.
const NEWS: [&str; 4] =
    ["<subagent_notification>", "<skill>", "<user_shell_command>", "<user_action>"];
const SEALED_SUMMARY: &str =
    "Codex compacted here. Its summary is encrypted, so the conversation is kept.";

#[derive(Default)]
struct Reader {
    provider: String,
    model: String,
    /// Numbers the replies, which the file does not set apart.
    reply: u64,
    has_parts: bool,
    is_reply_over: bool,
    /// Newer versions count each request in a record of its own. Older ones repeat a running total.
    has_usage_records: bool,
    total: Value,
    failed_calls: HashSet<String>,
    prompts: u64,
}

pub fn read(entries: &mut Entries, log: &mut Log) -> Result<(), UserError> {
    let mut reader = Reader::default();
    while let Some(entry) = entries.read::<Value>()? {
        log.advance(entries.position(), time(&entry["timestamp"]))?;
        let payload = &entry["payload"];
        match text(&entry["type"]) {
            "session_meta" => {
                reader.provider = payload["model_provider"].as_str().unwrap_or("openai").into();
            }
            "turn_context" => reader.model = text(&payload["model"]).into(),
            // The `compacted` entry has it again.
            "response_item" if entry["metadata"]["compaction_output"] == true => {
                reader.next_reply()
            }
            "response_item" => reader.item(payload, log),
            "event_msg" => reader.event(payload, entries.source(), log)?,
            "token_usage_record" => {
                reader.has_usage_records = true;
                reader.count(&payload["usage"], log);
            }
            "compacted" => {
                compact(payload, log);
                reader.next_reply();
            }
            _ => {}
        }
    }
    Ok(())
}

impl Reader {
    fn item(&mut self, item: &Value, log: &mut Log) {
        let id = text(&item["call_id"]);
        let call =
            |name: &str, arguments| Part::Call { id: id.into(), name: name.into(), arguments };
        let part = match (text(&item["type"]), text(&item["role"])) {
            ("message", "user") => return self.prompt(message(&item["content"]), log),
            ("message", "assistant") => Part::Text(joined_text(&item["content"])),
            ("reasoning", _) => {
                let texts = [joined_text(&item["summary"]), joined_text(&item["content"])];
                Part::Thinking(texts.join("\n").trim().into())
            }
            ("function_call", _) => {
                let raw = &item["arguments"];
                let parsed = serde_json::from_str(text(raw));
                call(text(&item["name"]), parsed.unwrap_or_else(|_| json!({"input": raw})))
            }
            ("custom_tool_call", _) => call(text(&item["name"]), json!({"input": item["input"]})),
            ("local_shell_call", _) => call("local_shell", item["action"].clone()),
            ("web_search_call", _) => {
                let (id, arguments) = (text(&item["id"]), item["action"].clone());
                self.part(Part::Call { id: id.into(), name: "web_search".into(), arguments }, log);
                return log.result(id, false, "The provider ran this search.".into(), Vec::new());
            }
            ("function_call_output" | "custom_tool_call_output", _) => {
                self.is_reply_over = true;
                let Message { text, images, .. } = message(&item["output"]);
                let has_failed = self.failed_calls.remove(id) || tells_of_failure(&text);
                return log.result(id, has_failed, text, images);
            }
            _ => return,
        };
        self.part(part, log);
    }

    fn prompt(&mut self, mut message: Message, log: &mut Log) {
        let starts_with = |starts: &[&str]| starts.iter().any(|it| message.text.starts_with(it));
        if starts_with(&SET_UP) {
            return;
        }
        if starts_with(&NEWS) {
            message.author = Author::Omp;
        } else {
            log.mark(&self.prompts.to_string());
            self.prompts += 1;
        }
        self.next_reply();
        log.say(message);
    }

    fn part(&mut self, part: Part, log: &mut Log) {
        if self.is_reply_over {
            self.next_reply();
        }
        self.has_parts = true;
        log.reply(&self.reply.to_string(), self.model(), [part]);
    }

    fn model(&self) -> (&str, &str, Api) {
        (&self.provider, &self.model, Api::OpenAiResponses)
    }

    fn next_reply(&mut self) {
        (self.reply, self.has_parts, self.is_reply_over) = (self.reply + 1, false, false);
    }

    fn count(&mut self, usage: &Value, log: &mut Log) {
        let cache_read = count(&usage["cached_input_tokens"]);
        let cache_write = count(&usage["cache_write_input_tokens"]);
        let input =
            count(&usage["input_tokens"]).saturating_sub(cache_read).saturating_sub(cache_write);
        let output = count(&usage["output_tokens"]);
        let usage = Usage { input, output, cache_read, cache_write, charged: None };
        if usage == Usage::default() {
            return;
        }
        if log.reply(&self.reply.to_string(), self.model(), []).usage != Usage::default() {
            self.next_reply();
        }
        log.reply(&self.reply.to_string(), self.model(), []).usage = usage;
        self.is_reply_over = self.has_parts;
    }

    fn event(&mut self, event: &Value, source: &Source, log: &mut Log) -> Result<(), UserError> {
        match text(&event["type"]) {
            "token_count" if !self.has_usage_records => {
                let total = &event["info"]["total_token_usage"];
                if total.is_object() && *total != self.total {
                    self.total = total.clone();
                    self.count(&event["info"]["last_token_usage"], log);
                }
            }
            "turn_aborted" => log.cut_short(TurnEnd::Cancelled),
            "error" => {
                log.cut_short(TurnEnd::Failed { error: UserError::new(text(&event["message"])) })
            }
            "thread_name_updated" => log.title = event["thread_name"].as_str().map(String::from),
            "thread_rolled_back" => {
                self.prompts = self.prompts.saturating_sub(count(&event["num_turns"]));
                log.rewind(&self.prompts.to_string());
            }
            "item_completed" => {
                self.call_ended(&event["item"]["id"], &event["item"], source, log)?
            }
            "patch_apply_end" | "exec_command_end" | "collab_agent_spawn_end" => {
                self.call_ended(&event["call_id"], event, source, log)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds what Codex knows of a call beyond its output.
    fn call_ended(
        &mut self,
        call: &Value,
        end: &Value,
        source: &Source,
        log: &mut Log,
    ) -> Result<(), UserError> {
        let call = text(call);
        if matches!(text(&end["status"]), "failed" | "declined") || end["success"] == false {
            self.failed_calls.insert(call.into());
            return Ok(());
        }
        for (path, change) in end["changes"].as_object().into_iter().flatten() {
            let hunks = match text(&change["type"]) {
                "add" => diff::whole('+', text(&change["content"])),
                "delete" => diff::whole('-', text(&change["content"])),
                _ => text(&change["unified_diff"]).into(),
            };
            log.display(call, Display::Diff { path: path.clone(), hunks });
        }
        let spawned = (end["tool"] == "spawn_agent").then_some(&end["receiver_thread_ids"][0]);
        if let Some(thread) = spawned.unwrap_or(&end["new_thread_id"]).as_str()
            && let Some(path) = source.path().and_then(|path| find_thread(path, thread))
            && let source = Source::related(path)
            && let Some(header) = Header::find(&source)?
        {
            log.subagent(Subagent {
                call: call.into(),
                key: thread.into(),
                agent: "task".into(),
                title: text(&end["prompt"]).lines().next().unwrap_or_default().into(),
                source: Some((source, header)),
                has_failed: false,
            });
        }
        Ok(())
    }
}

/// Codex keeps the user's messages beside its summary, which therefore need not repeat them.
fn compact(compacted: &Value, log: &mut Log) {
    let summary = text(&compacted["message"]);
    if summary.is_empty() {
        return log.notice(Severity::Info, SEALED_SUMMARY);
    }
    let kept = list(&compacted["replacement_history"]).iter().filter(|it| it["role"] == "user");
    let kept = kept.map(|item| joined_text(&item["content"]));
    let kept = kept.filter(|text| text != summary && !SET_UP.iter().any(|it| text.starts_with(it)));
    let said: String = kept.map(|text| format!("The user said: {text}\n\n")).collect();
    log.compact(said + summary, None);
}

fn message(content: &Value) -> Message {
    let image = |part: &Value| {
        let (mime, base64) =
            text(&part["image_url"]).strip_prefix("data:")?.split_once(";base64,")?;
        Some(Image { mime: mime.into(), base64: base64.into() })
    };
    let images = list(content).iter().filter_map(image).collect();
    Message { images, ..Message::from_user(joined_text(content)) }
}

/// Older versions have a command's status only in the first lines of its output.
fn tells_of_failure(output: &str) -> bool {
    let heading = output.lines().take(4).take_while(|line| *line != "Output:");
    let mut statuses = heading.filter_map(|line| {
        line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))
    });
    statuses.any(|status| status != "0")
}

/// The file of another thread, beside `path` or in the same tree of `YEAR/MONTH/DAY` folders.
pub fn find_thread(path: &Path, thread: &str) -> Option<PathBuf> {
    fn is_number(folder: &Path) -> bool {
        folder.file_name().and_then(|it| it.to_str()).is_some_and(|it| it.parse::<u16>().is_ok())
    }
    fn search(folder: &Path, ending: &str, depth: usize) -> Option<PathBuf> {
        folder.read_dir().ok()?.flatten().map(|entry| entry.path()).find_map(|path| {
            if path.to_str()?.ends_with(ending) && path.is_file() {
                return Some(path);
            }
            (depth > 0 && is_number(&path)).then(|| search(&path, ending, depth - 1))?
        })
    }
    let ending = format!("-{thread}.jsonl");
    let root = path.ancestors().skip(1).take(4).find(|folder| !is_number(folder));
    search(path.parent()?, &ending, 0).or_else(|| search(root?, &ending, 3))
}
