//! Where Claude Code keeps a subagent's conversation: in a file of its own, or else among its parent's entries.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use omp_engine::{Millis, UserError};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Details, Entry};
use crate::import::header::Format;
use crate::import::json::{text, time};
use crate::import::log::{Log, Subagent};
use crate::import::{Header, Source, plain_id};

/// The subagents of one session that have not ended, by the id of their call.
pub struct Subagents<'a> {
    source: &'a Source,
    header: &'a Header,
    running: BTreeMap<String, Task>,
}

#[derive(Default)]
struct Task {
    input: Value,
    agent_id: String,
    model: String,
    started_at: Option<Millis>,
    /// The entries that the parent's file has of it, one a line, and the id of the last.
    lines: String,
    last_uuid: Value,
}

/// The `data` of a `progress` entry.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    agent_id: String,
    message: Box<RawValue>,
}

impl<'a> Subagents<'a> {
    pub fn new(source: &'a Source, header: &'a Header) -> Self {
        Self { source, header, running: BTreeMap::new() }
    }

    pub fn note_call(&mut self, call: &Value, model: &str) {
        if matches!(text(&call["name"]), "Task" | "Agent") {
            let task =
                Task { input: call["input"].clone(), model: model.into(), ..Task::default() };
            self.running.insert(text(&call["id"]).into(), task);
        }
    }

    /// Progress repeats a subagent's calls and results, but none of its words.
    pub fn add_progress(&mut self, entry: &Entry) {
        if let Some(task) = self.running.get_mut(text(&entry.parent_call))
            && let Some(data) = &entry.data
            && let Ok(Progress { agent_id, message }) = serde_json::from_str(data.get())
            && let Ok(inner) = serde_json::from_str::<Entry>(message.get())
        {
            if let Some(model) = inner.message["model"].as_str() {
                task.model = model.into();
            }
            task.agent_id = agent_id;
            task.started_at.get_or_insert(time(&inner.timestamp));
            task.lines.extend([message.get(), "\n"]);
        }
    }

    /// Version 1 keeps a subagent's entries in its parent's file, in a chain that starts with the call's prompt.
    pub fn add_sidechain(&mut self, entry: &Entry) {
        let goes_on = |task: &&mut Task| match &entry.parent_uuid {
            Value::Null => {
                let prompt = super::prompts::message(&entry.message["content"]).text;
                task.lines.is_empty() && task.input["prompt"] == prompt
            }
            parent => task.last_uuid == *parent,
        };
        let Some(task) = self.running.values_mut().find(goes_on) else { return };
        let line = json!({"type": entry.r#type, "timestamp": entry.timestamp,
                          "message": entry.message, "toolUseResult": entry.tool_use_result});
        task.lines += &format!("{line}\n");
        task.last_uuid = entry.uuid.clone();
        task.started_at.get_or_insert(time(&entry.timestamp));
    }

    pub fn note_result(
        &mut self,
        call: &str,
        details: &Details,
        has_failed: bool,
        log: &mut Log,
    ) -> Result<(), UserError> {
        let Some(mut task) = self.running.remove(call) else { return Ok(()) };
        if let Some(id) = details.agent_id.as_str() {
            task.agent_id = id.into();
        }
        if details.status == "async_launched" && self.file_of(&task).is_none() {
            log.subagent(task.link(call, call));
            task.start(log.now());
            self.running.insert(call.into(), task);
            return Ok(());
        }
        if details.content.is_array() && task.last_uuid.is_null() {
            task.start(log.now());
            let message =
                json!({"model": task.model, "content": details.content, "usage": details.usage});
            let at = jiff::Timestamp::from_millisecond(log.now() as i64).unwrap_or_default();
            let line =
                json!({"type": "assistant", "timestamp": at.to_string(), "message": message});
            task.lines += &format!("{line}\n");
        }
        self.end(call, task, has_failed, log)
    }

    /// Adds those that the file has no end for.
    pub fn finish(mut self, log: &mut Log) -> Result<(), UserError> {
        let running = std::mem::take(&mut self.running);
        running.into_iter().try_for_each(|(call, task)| self.end(&call, task, false, log))
    }

    fn end(
        &self,
        call: &str,
        task: Task,
        has_failed: bool,
        log: &mut Log,
    ) -> Result<(), UserError> {
        if let Some(source) = self.file_of(&task).map(Source::related)
            && let Some(header) = Header::find(&source)?
        {
            let link = task.link(call, &task.agent_id);
            log.subagent(Subagent { source: Some((source, header)), has_failed, ..link });
        } else if let Some(started_at) = task.started_at {
            let (link, cwd) = (task.link(call, call), self.header.cwd.clone());
            let parent = Some(self.header.id.clone());
            let header =
                Header { format: Format::Claude, id: call.into(), cwd, started_at, parent };
            let source = Source::text(task.lines, format!("a subagent in {}", self.source.name()));
            log.subagent(Subagent { source: Some((source, header)), has_failed, ..link });
        }
        Ok(())
    }

    fn file_of(&self, task: &Task) -> Option<PathBuf> {
        let path = self.source.path().filter(|_| !task.agent_id.is_empty())?;
        let name = format!("agent-{}.jsonl", plain_id(&task.agent_id));
        let places =
            [path.with_extension("").join("subagents").join(&name), path.with_file_name(name)];
        places.into_iter().find(|place| place.is_file())
    }
}

impl Task {
    /// Opens its conversation with the call's prompt, if the file has no entry of it.
    fn start(&mut self, now: Millis) {
        if self.started_at.is_none() {
            self.started_at = Some(now);
            let line = json!({"type": "user", "message": {"content": self.input["prompt"]}});
            self.lines = format!("{line}\n");
        }
    }

    fn link(&self, call: &str, key: &str) -> Subagent {
        Subagent {
            call: call.into(),
            key: key.into(),
            agent: self.input["subagent_type"].as_str().unwrap_or("task").into(),
            title: text(&self.input["description"]).into(),
            source: None,
            has_failed: false,
        }
    }
}

/// Whether the session `parent` has its file where Claude Code keeps it, for a subagent's file at `path`.
pub fn has_parent(path: &Path, parent: &str) -> bool {
    let name = format!("{}.jsonl", plain_id(parent));
    let mut places = path.ancestors().skip(1).take(3).map(|folder| folder.join(&name));
    places.any(|place| place != path && place.is_file())
}
