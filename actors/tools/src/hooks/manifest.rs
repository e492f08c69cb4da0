//! A hook: when it runs, and what it may answer.

use omp_engine::Event;
use omp_engine::approval::Policy;
use serde_json::{Map, Value};

use crate::programs::fields::{Fields, Launch};

const DEFAULT_SECONDS: f64 = 30.0;
pub(super) const MAX_TEXT_BYTES: usize = 32 << 10;

/// A point at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    SessionStart,
    TurnStart,
    ToolCall,
    ToolResult,
    /// The model has stopped, and the turn would end.
    Stop,
    /// The user is about to be asked. Only Claude Code's hooks have it.
    Question,
    /// Only Claude Code's hooks have it.
    SessionEnd,
    /// An event of the log, by its `type`. Nothing waits for the hook.
    Logged(&'static str),
}

impl Moment {
    pub const ALL: [Self; 11] = [
        Self::SessionStart,
        Self::TurnStart,
        Self::ToolCall,
        Self::ToolResult,
        Self::Stop,
        Self::Logged("approval_requested"),
        Self::Logged("approval_answered"),
        Self::Logged("reply_ended"),
        Self::Logged("reply_failed"),
        Self::Logged("compacted"),
        Self::Logged("turn_ended"),
    ];

    /// The moment of an event, if hooks may watch it. Deltas and output come too thick to start a program for each.
    pub fn of(event: &Event) -> Option<Self> {
        Some(Self::Logged(match event {
            Event::ApprovalRequested { .. } => "approval_requested",
            Event::ApprovalAnswered { .. } => "approval_answered",
            Event::ReplyEnded { .. } => "reply_ended",
            Event::ReplyFailed { .. } => "reply_failed",
            Event::Compacted => "compacted",
            Event::TurnEnded { .. } => "turn_ended",
            _ => return None,
        }))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "session_start",
            Self::TurnStart => "turn_start",
            Self::ToolCall => "tool_call",
            Self::ToolResult => "tool_result",
            Self::Stop => "stop",
            Self::Question => "question",
            Self::SessionEnd => "session_end",
            Self::Logged(name) => name,
        }
    }

    fn named(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|moment| moment.name() == name).ok_or_else(|| {
            format!("`on`: `{name}` is not one of `{}`", Self::ALL.map(Self::name).join("`, `"))
        })
    }
}

/// What a hook's file says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    pub launch: Launch,
    pub on: Vec<Moment>,
    /// With none, every tool. A final `*` stands for any ending.
    pub tools: Vec<String>,
}

impl Manifest {
    pub fn parse(keys: Map<String, Value>) -> Result<Self, String> {
        let mut fields = Fields::new(keys);
        let launch = Launch::take(&mut fields, DEFAULT_SECONDS)?;
        let (on, tools) = (fields.names("on")?, fields.names("tools")?);
        fields.take::<String>("description")?;
        fields.finish()?;
        if on.is_empty() {
            return Err("it needs `on`, the events at which it runs".into());
        }
        let on = on.iter().map(|name| Moment::named(name)).collect::<Result<_, _>>()?;
        Ok(Self { launch, on, tools })
    }

    pub fn covers(&self, tool: &str) -> bool {
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(start) => tool.starts_with(start),
            None => tool == pattern,
        };
        let is_servers = |pattern: &String| crate::mcp::names::covers(pattern, tool);
        self.tools.is_empty() || self.tools.iter().any(|it| matches(it) || is_servers(it))
    }
}

/// What a hook's program answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HookReply {
    /// Why the call must not run, the prompt not be sent, or the model not stop.
    pub block: Option<String>,
    /// What the call is to run with instead.
    pub arguments: Option<Map<String, Value>>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub notice: Option<String>,
    /// That the user must be asked, or need not be, and why. Only Claude Code's hooks can say so.
    pub approval: Option<(Policy, String)>,
    /// Why the turn must end. Only Claude Code's hooks can say so.
    pub halt: Option<String>,
}

impl HookReply {
    pub fn parse(stdout: &[u8], moment: Moment) -> Result<Self, String> {
        let (mut fields, mut answer) = (Fields::of_answer(stdout)?, Self::default());
        if matches!(moment, Moment::ToolCall | Moment::Stop) {
            answer.block = text(&mut fields, "block")?;
        }
        if moment == Moment::ToolCall {
            answer.arguments = fields.take("arguments")?;
        }
        let is_said = |text: &String| !text.is_empty();
        if !matches!(moment, Moment::Logged(_) | Moment::Stop) {
            answer.context = text(&mut fields, "context")?.filter(is_said);
        }
        answer.notice = text(&mut fields, "notice")?.filter(is_said);
        fields.finish().map(|()| answer)
    }
}

fn text(fields: &mut Fields, key: &'static str) -> Result<Option<String>, String> {
    match fields.take::<String>(key)? {
        Some(text) if text.len() > MAX_TEXT_BYTES => {
            Err(format!("`{key}` is over the limit of {} KiB", MAX_TEXT_BYTES >> 10))
        }
        text => Ok(text.map(|text| text.trim().to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest(keys: Value) -> Result<Manifest, String> {
        Manifest::parse(serde_json::from_value(keys).unwrap())
    }

    #[test]
    fn a_manifest_takes_lists_or_texts_in_any_letter_case() {
        let listed = json!({"command": ["a b", 5], "on": ["tool_call", "compacted"], "tools": ["bash", "mcp__*"]});
        let written = json!({"Command": "'a b' 5", "timeout": "30", "ON": "Tool_Call, compacted", "tools": "Bash mcp__*,"});
        let hook = manifest(listed).unwrap();
        assert_eq!(manifest(written).unwrap(), hook);
        assert_eq!(
            ["bash", "mcp__a_b", "bash2"].map(|tool| hook.covers(tool)),
            [true, true, false]
        );
    }

    #[test]
    fn a_guard_is_not_passed_by_another_name_for_what_it_guards() {
        let keys =
            json!({"command": "a", "on": "tool_call", "tools": ["Edit", "mcp__My-DB__drop"]});
        let hook = Manifest::parse(keys.as_object().unwrap().clone()).unwrap();
        assert!(["edit", "mcp__my_db_drop"].iter().all(|tool| hook.covers(tool)));
        assert!(!hook.covers("write") && !hook.covers("mcp__my_db_get"));
    }

    #[test]
    fn a_fault_in_a_manifest_is_named() {
        for (keys, fault) in [
            (json!({"on": "tool_call"}), "needs a `command`"),
            (json!({"command": "a"}), "needs `on`"),
            (json!({"command": "a 'b", "on": "tool_call"}), "`command` must be"),
            (json!({"command": "a", "on": "toolcall"}), "`toolcall` is not one of"),
            (json!({"command": "a", "on": "tool_call", "tool": "bash"}), "`tool` is not one of"),
            (json!({"command": "a", "on": "tool_call", "timeout": 5000}), "in seconds"),
        ] {
            let error = manifest(keys).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }

    #[test]
    fn an_answer_holds_only_what_its_moment_can_use() {
        let parse = |json: &str, moment| HookReply::parse(json.as_bytes(), moment);
        assert_eq!(parse(" \r\n", Moment::ToolCall), Ok(HookReply::default()));
        let blocked = parse("\u{feff}{\"block\": \"\", \"context\": null}\r\n", Moment::ToolCall);
        assert_eq!(blocked, Ok(HookReply { block: Some(String::new()), ..HookReply::default() }));
        for (json, moment) in [
            (r#"{"block": "late"}"#, Moment::ToolResult),
            (r#"{"context": "late"}"#, Moment::Logged("turn_ended")),
            (r#"{"decision": "deny"}"#, Moment::ToolCall),
            (r#"{"arguments": "ls"}"#, Moment::ToolCall),
            ("{} {}", Moment::ToolCall),
            ("fine", Moment::ToolCall),
        ] {
            assert!(parse(json, moment).is_err(), "{json}");
        }
    }
}
