//! Another agent's conversation as the events that omp would have logged.
//!
//! Invariant: every turn ends and every call gets a result, whatever the file lacks, so the history can be sent.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use omp_engine::state::Phase;
use omp_engine::wire::UNCHECKABLE;
use omp_engine::{
    Api, Attachment, Author, CallId, Caller, Display, Event, FORMAT_VERSION, Failure, FailureKind,
    Image, Message, Millis, Model, Outcome, PartKind, Record, Seq, State, Stop, TurnEnd, Usage,
    UserError,
};
use serde_json::{Value, json};

use super::tree::Branch;
use super::{Contents, Surroundings, diff};

const NO_RESULT: &str = "[The imported session has no result for this call.]";
const CLEARED: &str = "The user cleared the conversation.";

/// The records that stand for a branch of another agent's session.
pub fn convert(branch: Branch, surroundings: &Surroundings) -> Contents {
    let Branch { header, entries, title, warnings } = branch;
    let mut log = Log {
        surroundings,
        contents: Contents { warnings, ..Contents::default() },
        state: State::default(),
        now: time(&header).unwrap_or(0),
        starts: HashMap::new(),
        end: TurnEnd::Done,
    };
    let (id, cwd) = (text(&header["id"]), text(&header["cwd"]));
    log.add(Event::SessionStarted { format: FORMAT_VERSION, id, cwd, project: String::new() });
    for entry in &entries {
        log.entry(entry);
    }
    log.end_turn();
    if let Some(title) = title {
        log.add(Event::Renamed { title });
    }
    log.contents
}

struct Log<'a> {
    surroundings: &'a Surroundings<'a>,
    contents: Contents,
    state: State,
    now: Millis,
    /// The first event of each entry, by its id.
    starts: HashMap<String, Seq>,
    /// How the turn ends, if nothing more comes.
    end: TurnEnd,
}

impl Log<'_> {
    fn add(&mut self, mut event: Event) {
        self.surroundings.masker.mask_event(&mut event);
        let record = Record { seq: self.state.seq + 1, at: self.now, event };
        self.state.apply(&record);
        self.contents.records.push(record);
    }

    fn entry(&mut self, entry: &Value) {
        let message = &entry["message"];
        let role = message["role"].as_str().or(entry["type"].as_str()).unwrap_or_default();
        let is_over = self.state.turn.as_ref().is_some_and(|turn| turn.phase == Phase::Answered);
        if role == "user" && (is_over || self.end != TurnEnd::Done) {
            self.end_turn();
        }
        self.now = self.now.max(time(entry).unwrap_or(0));
        self.starts.insert(text(&entry["id"]), self.state.seq + 1);
        match role {
            "user" => self.say(Author::User, &message["content"]),
            "developer" | "custom" | "hookMessage" => self.say(Author::Omp, &message["content"]),
            "custom_message" => self.say(Author::Omp, &entry["content"]),
            "branch_summary" => self.say(Author::Omp, &entry["summary"]),
            "fileMention" => self.mention(&message["files"]),
            "assistant" => self.reply(message),
            "toolResult" => self.result(message),
            "bashExecution" => {
                self.own_call("bash", json!({"command": message["command"]}), message)
            }
            "pythonExecution" => {
                let input = format!("*** Cell py\n{}", text(&message["code"]));
                self.own_call("eval", json!({"input": input}), message)
            }
            "compaction" => {
                let kept = self.starts.get(&text(&entry["firstKeptEntryId"])).copied();
                self.compact(text(&entry["summary"]), kept)
            }
            "reset_boundary" => self.compact(CLEARED.into(), None),
            "thinking_level_change" => {
                if let Ok(level) = text(&entry["thinkingLevel"]).parse() {
                    self.add(Event::ThinkingSelected { level });
                }
            }
            _ => {}
        }
    }

    fn end_turn(&mut self) {
        self.close_calls();
        let end = std::mem::replace(&mut self.end, TurnEnd::Done);
        if self.state.turn.is_some() {
            self.add(Event::TurnEnded { end });
        }
    }

    fn close_calls(&mut self) {
        for call in self.state.open_calls.clone() {
            self.add(Event::call_finished(call, Outcome::Unknown, NO_RESULT));
        }
    }

    fn say(&mut self, author: Author, content: &Value) {
        let (text, images) = self.content(content);
        self.add_message(Message { text, author, images, ..Message::default() });
    }

    fn mention(&mut self, files: &Value) {
        let file = |file: &Value| Attachment {
            path: text(&file["path"]),
            text: text(&file["content"]),
            dimensions: None,
        };
        let attachments = list(files).iter().map(file).collect();
        let images = list(files).iter().filter_map(|file| self.image(&file["image"])).collect();
        let said = Message::from_omp("The user named these files.");
        self.add_message(Message { attachments, images, ..said });
    }

    fn add_message(&mut self, message: Message) {
        if !message.is_empty() {
            self.add(Event::MessageAdded { message });
        }
    }

    fn reply(&mut self, message: &Value) {
        self.close_calls();
        if self.state.turn.is_none() {
            self.add_message(Message::from_omp("Go on."));
        }
        let api = serde_json::from_value(message["api"].clone()).unwrap_or(Api::OpenAiCompletions);
        let model = Model::new(text(&message["provider"]), text(&message["model"]), api);
        if self.state.model.as_deref() != Some(&model) {
            self.add(Event::ModelSelected { model: model.into() });
        }
        self.start_request();
        let parts =
            list(&message["content"]).iter().filter_map(|part| match part["type"].as_str()? {
                "text" => Some((PartKind::Text, text(&part["text"]))),
                "thinking" => Some((PartKind::Thinking, text(&part["thinking"]))),
                "toolCall" => {
                    let kind = PartKind::Call { id: text(&part["id"]), name: text(&part["name"]) };
                    Some((kind, part["arguments"].to_string()))
                }
                _ => None,
            });
        for (part, (kind, text)) in (0..).zip(parts) {
            self.add_part(part, kind, text);
        }
        let (usage, complaint) = (usage(&message["usage"]), text(&message["errorMessage"]));
        let ended = |stop| Event::ReplyEnded { stop, usage };
        let (event, end) = match message["stopReason"].as_str() {
            Some("error") => (
                Event::ReplyFailed { failure: Failure::new(FailureKind::Rejected, &complaint) },
                TurnEnd::Failed {
                    error: UserError::new(self.surroundings.masker.mask(&complaint)),
                },
            ),
            Some("aborted") => (ended(Stop::Interrupted), TurnEnd::Cancelled),
            Some("length") => (ended(Stop::Length), TurnEnd::Done),
            _ => (ended(Stop::Done), TurnEnd::Done),
        };
        if matches!(event, Event::ReplyFailed { .. }) && usage != Usage::default() {
            self.add(Event::UsageReported { usage });
        }
        self.add(event);
        self.end = end;
    }

    fn start_request(&mut self) {
        self.add(Event::RequestStarted { codec: UNCHECKABLE, digest: String::new(), bytes: 0 });
    }

    fn add_part(&mut self, part: u32, kind: PartKind, text: String) {
        self.add(Event::PartStarted { part, kind });
        self.add(Event::PartExtended { part, text });
        self.add(Event::PartEnded { part, signature: None });
    }

    fn result(&mut self, message: &Value) {
        let theirs = text(&message["toolCallId"]);
        let found = self.state.calls_under_way().find(|(_, call)| call.provider_id == theirs);
        let Some((call, open)) = found else { return };
        let arguments: Value = serde_json::from_str(&open.arguments).unwrap_or_default();
        let hunks = diff::unified(&text(&message["details"]["diff"]));
        let path = text(message["details"].get("path").unwrap_or(&arguments["path"]));
        let diff = (!hunks.is_empty()).then_some(Display::Diff { path, hunks });
        let (text, images) = self.content(&message["content"]);
        for display in
            diff.into_iter().chain(images.into_iter().map(|image| Display::Image { image }))
        {
            self.add(Event::CallDisplayed { call, display });
        }
        let outcome = if message["isError"] == true { Outcome::Failed } else { Outcome::Succeeded };
        self.add(Event::call_finished(call, outcome, text));
    }

    fn own_call(&mut self, name: &str, arguments: Value, message: &Value) {
        let caller = Caller::User { shared: message["excludeFromContext"] != true };
        self.add(Event::CallIssued { caller, name: name.into(), arguments: arguments.to_string() });
        let call: CallId = self.state.seq;
        let outcome = match message["exitCode"].as_i64() {
            _ if message["cancelled"] == true => Outcome::Cancelled,
            Some(0) | None => Outcome::Succeeded,
            Some(_) => Outcome::Failed,
        };
        self.add(Event::call_finished(call, outcome, text(&message["output"])));
    }

    /// The summary takes the place of all before `kept`.
    fn compact(&mut self, summary: String, kept: Option<Seq>) {
        self.end_turn();
        self.add(Event::CompactionRequested { focus: String::new() });
        self.add(Event::CompactionStarted { keep_from: kept.unwrap_or(self.state.seq) });
        self.add(Event::PieceChosen { until: 0 });
        self.start_request();
        self.add_part(0, PartKind::Text, summary);
        self.add(Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() });
        self.add(Event::Compacted);
    }

    /// A string, or a list of texts and images.
    fn content(&mut self, content: &Value) -> (String, Vec<Image>) {
        let texts = list(content).iter().filter_map(|part| part["text"].as_str());
        let texts: Vec<_> = content.as_str().into_iter().chain(texts).collect();
        (texts.join("\n"), list(content).iter().filter_map(|part| self.image(part)).collect())
    }

    fn image(&mut self, part: &Value) -> Option<Image> {
        let (data, mime) = (part["data"].as_str()?, part["mimeType"].as_str()?.to_owned());
        let Some(hash) = data.strip_prefix("blob:sha256:") else {
            return Some(Image { mime, base64: data.to_owned() });
        };
        let bytes = (self.surroundings.blob)(hash);
        if bytes.is_none() {
            let warning = format!("the image `blobs/{hash}` was not found, and was left out");
            self.contents.warnings.push(warning);
        }
        Some(Image { mime, base64: BASE64_STANDARD.encode(bytes?) })
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn time(entry: &Value) -> Option<Millis> {
    entry["timestamp"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok()
}

fn usage(usage: &Value) -> Usage {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    Usage {
        input: count("input"),
        output: count("output"),
        cache_read: count("cacheRead"),
        cache_write: count("cacheWrite"),
        // They write 0 where they know no price.
        charged: usage["cost"]["total"].as_f64().filter(|dollars| *dollars > 0.0),
    }
}
