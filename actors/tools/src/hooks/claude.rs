//! Claude Code's hooks: what its settings say of them, what they are sent, and what their answers mean.

use std::path::PathBuf;
use std::time::Duration;

use omp_engine::approval::{Mode, Policy};
use omp_engine::{State, UserError};
use omp_host::Config;
use omp_host::other_agents::{self, Part, Scope, SettingsFile};
use omp_host::process::Exit;
use omp_host::trust::Status;
use regex::RegexSet;
use serde_json::{Value, json};

use super::Hook;
use super::manifest::{HookReply, MAX_TEXT_BYTES, Manifest, Moment};
use crate::permissions::{ClaudeCall, Permissions, Rule};
use crate::programs::manifests::Origin;
use crate::programs::{Ended, Launch};
use crate::skills::settings::EXTENSIONS;

/// The events that omp has, each with its moment and the seconds that a hook gets unless it says otherwise.
const EVENTS: [(&str, Moment, f64); 12] = [
    ("SessionStart", Moment::SessionStart, 600.0),
    ("SubagentStart", Moment::SessionStart, 600.0),
    ("UserPromptSubmit", Moment::TurnStart, 30.0),
    ("PreToolUse", Moment::ToolCall, 600.0),
    ("PermissionRequest", Moment::Question, 600.0),
    ("PostToolUse", Moment::ToolResult, 600.0),
    ("PostToolUseFailure", Moment::ToolResult, 600.0),
    ("Notification", Moment::Logged("approval_requested"), 600.0),
    ("PostCompact", Moment::Logged("compacted"), 600.0),
    ("SessionEnd", Moment::SessionEnd, 1.5),
    ("Stop", Moment::Stop, 600.0),
    ("SubagentStop", Moment::Stop, 600.0),
];

/// What a hook of Claude Code's has besides a command.
pub struct Handler {
    pub event: &'static str,
    /// With none, every tool or source.
    matcher: Option<RegexSet>,
    condition: Option<Rule>,
    /// Nothing waits for it, or reads its answer.
    pub is_async: bool,
    pub project_folder: PathBuf,
    /// What the user has trusted.
    pub part: Part,
    /// Its event, matcher and entry as they stand in the file.
    written: Value,
}

/// The hooks of Claude Code's settings that may run.
#[derive(Default)]
pub struct Found {
    pub hooks: Vec<Hook>,
    /// Those that omp cannot run as they are written, and why.
    pub ignored: Vec<String>,
    /// A file whose guards have changed since they were trusted.
    lapsed: Option<PathBuf>,
}

/// Reads the trusted hooks. It is an error if a guard has changed since it was trusted, as it would be lifted silently.
pub fn load(config: &Config) -> Result<Found, UserError> {
    let found = read(config)?;
    let Some(file) = &found.lapsed else { return Ok(found) };
    Err(UserError::new(format!(
        "the hooks in {} cannot guard calls, as they have changed since you trusted them",
        file.display()
    ))
    .hint("see `omp trust show`, then run `omp trust`, or `omp trust revoke` to work without them"))
}

/// Whether a hook may block a prompt, as only Claude Code's can. Settings that cannot be read may hold one.
pub fn may_block_prompts(config: &Config) -> bool {
    let may_block = |hook: &Hook| {
        hook.manifest.on.contains(&Moment::TurnStart)
            && hook.claude.as_ref().is_some_and(|handler| !handler.is_async)
    };
    read(config).map_or(true, |found| found.hooks.iter().any(may_block))
}

fn read(config: &Config) -> Result<Found, UserError> {
    let mut found = Found::default();
    let Some(workspace) = config.other_agents().filter(|_| config.get(&EXTENSIONS)) else {
        return Ok(found);
    };
    for file in other_agents::settings_files(workspace)? {
        let Some(part) = file.hooks() else { continue };
        if config.trusts(&part) {
            found.add(&file, &part, config);
        } else if !part.value["PreToolUse"].is_null()
            && config.trust_in(&part).status() == Status::Changed
        {
            found.lapsed.get_or_insert(file.path);
        }
    }
    Ok(found)
}

impl Found {
    fn add(&mut self, file: &SettingsFile, part: &Part, config: &Config) {
        let place = file.path.display();
        for (event, groups) in part.value.as_object().into_iter().flatten() {
            let Some(event) = EVENTS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(event))
            else {
                self.ignored
                    .push(format!("omp has no event `{event}`, so its hooks in {place} never run"));
                continue;
            };
            let mut note =
                |what: String| self.ignored.push(format!("a `{}` hook in {place} {what}", event.0));
            let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
            for group in groups {
                let Some(entries) = group["hooks"].as_array() else {
                    note("never runs, as it has no list of `hooks`".into());
                    continue;
                };
                let matcher = matcher(group["matcher"].as_str().unwrap_or_default())
                    .unwrap_or_else(|_| {
                        note(format!(
                            "runs every time, as omp cannot read the matcher {}",
                            group["matcher"]
                        ));
                        None
                    });
                for entry in entries {
                    let condition = entry["if"].as_str().and_then(|text| {
                        let rule = Permissions::condition(text, file, config);
                        rule.map_err(|why| note(format!("runs whatever `{text}` says, as {why}")))
                            .ok()
                    });
                    let handler = Handler {
                        event: event.0,
                        matcher: matcher.clone(),
                        condition,
                        is_async: entry["async"] == true || entry["asyncRewake"] == true,
                        project_folder: file.project_folder(&config.workspace),
                        part: part.clone(),
                        written: json!([event.0, group["matcher"], entry]),
                    };
                    match launch(entry, &handler, event.2) {
                        // As in Claude Code, a hook that stands in two files runs once.
                        Ok(_)
                            if self.hooks.iter().any(|it| {
                                it.claude.as_ref().is_some_and(|it| it.written == handler.written)
                            }) => {}
                        Ok((name, launch)) => self.hooks.push(Hook {
                            origin: Origin {
                                name,
                                path: file.path.clone(),
                                is_projects: file.scope == Scope::Project,
                            },
                            manifest: Manifest { launch, on: vec![event.1], tools: Vec::new() },
                            claude: Some(handler),
                        }),
                        Err(why) => note(format!("never runs, as {why}")),
                    }
                }
            }
        }
    }
}

/// Plain names with `|` or `,` between them are a list. Anything else is a regular expression, found anywhere. A whole
/// name matches in any letter case, as it does in a permission rule.
fn matcher(written: &str) -> Result<Option<RegexSet>, regex::Error> {
    let written = written.trim();
    if ["", "*"].contains(&written) {
        return Ok(None);
    }
    let whole = |names: &str| format!("(?i)^(?:{names})$");
    if written.chars().all(|it| it.is_ascii_alphanumeric() || "_-|, ".contains(it)) {
        let names: Vec<_> = written.split(['|', ',']).map(str::trim).collect();
        return RegexSet::new([whole(&names.join("|"))]).map(Some);
    }
    RegexSet::new([written, &whole(written)]).map(Some)
}

/// A short name for the hook, and how it starts.
fn launch(
    entry: &Value,
    handler: &Handler,
    usual_seconds: f64,
) -> Result<(String, Launch), String> {
    if let Some(kind) = entry["type"].as_str().filter(|kind| *kind != "command") {
        return Err(format!("omp runs only hooks of the type `command`, and not `{kind}`"));
    }
    let command = entry["command"].as_str().ok_or("it has no `command`")?;
    let filled = |word: &str| {
        word.replace("${CLAUDE_PROJECT_DIR}", &handler.project_folder.to_string_lossy())
    };
    let (program, arguments) = match entry["args"].as_array() {
        Some(words) => {
            (filled(command), words.iter().filter_map(Value::as_str).map(filled).collect())
        }
        None => ("bash".into(), vec!["-c".into(), command.into()]),
    };
    let seconds = entry["timeout"].as_f64().filter(|it| *it > 0.0).unwrap_or(usual_seconds);
    let timeout = Duration::from_secs_f64(seconds.min(86_400.0));
    let script = command.rsplit('/').next().filter(|end| !end.contains(' '));
    let name = script.map_or(handler.event, |script| script.trim_matches(['"', '\'']));
    Ok((name.into(), Launch { program, arguments, timeout }))
}

impl Handler {
    /// Whether it is about this call.
    pub fn covers(&self, call: &ClaudeCall, config: &Config) -> bool {
        call.names().any(|name| self.matches(name))
            && self.condition.as_ref().is_none_or(|rule| rule.concerns(call, config))
    }

    fn matches(&self, name: &str) -> bool {
        self.matcher.as_ref().is_none_or(|matcher| matcher.is_match(name))
    }

    /// What the hook is sent in place of omp's `own` input, or nothing if this is not its occasion. `agent` is the kind
    /// of subagent that the session is.
    pub fn input(
        &self,
        own: &Value,
        call: Option<&ClaudeCall>,
        agent: Option<&str>,
        state: &State,
        config: &Config,
    ) -> Option<Value> {
        let agent = agent.map(|name| if name == "task" { "general-purpose" } else { name });
        let if_matches = |key: &str, value: &str| self.matches(value).then(|| json!({key: value}));
        let has_succeeded = own["outcome"] == "succeeded";
        let stop = || json!({"stop_hook_active": own["sent_back"] == true, "last_assistant_message": own["reply"]});
        let mut input = match (self.event, agent) {
            ("SessionStart", None) if own["compacted"] == true => if_matches("source", "compact")?,
            ("SessionStart", None) if own["resumed"] == true => if_matches("source", "resume")?,
            ("SessionStart", None) => if_matches("source", "startup")?,
            ("SubagentStart", Some(agent)) if own["compacted"] != true => {
                if_matches("agent_type", agent)?
            }
            ("UserPromptSubmit", None) if own["prompt"] != "" => json!({"prompt": own["prompt"]}),
            ("PreToolUse" | "PermissionRequest", _) => json!({}),
            ("PostToolUse", _) if has_succeeded => {
                let file = &call?.input["file_path"];
                json!({"tool_response": {"success": true, "filePath": file, "stdout": own["output"], "stderr": "", "interrupted": false}})
            }
            ("PostToolUseFailure", _) if !has_succeeded => {
                json!({"error": own["output"], "is_interrupt": own["outcome"] == "cancelled"})
            }
            ("Notification", None) if self.matches("permission_prompt") => {
                let message = format!(
                    "omp needs your answer about {}",
                    own["tool"].as_str().unwrap_or("a call")
                );
                json!({"notification_type": "permission_prompt", "title": "omp", "message": message})
            }
            ("PostCompact", None) => json!({"compact_summary": state.summary.as_deref()}),
            ("SessionEnd", None) => if_matches("reason", "other")?,
            ("Stop", None) => stop(),
            ("SubagentStop", Some(agent)) if self.matches(agent) => stop(),
            _ => return None,
        };
        if let Some(call) = call {
            input["tool_name"] = json!(call.name);
            input["tool_input"] = call.input.clone();
            input["tool_use_id"] = own["call"].to_string().into();
        }
        if let Some(agent) = agent {
            input["agent_id"] = json!(state.id);
            input["agent_type"] = agent.into();
        }
        let cwd = call.map_or_else(|| config.workspace.cwd.clone(), |call| call.folder(config));
        input["cwd"] = cwd.to_string_lossy().into();
        input["hook_event_name"] = self.event.into();
        input["session_id"] = json!(state.id);
        // A script that opens it finds it empty, and does not fail.
        input["transcript_path"] = "/dev/null".into();
        input["permission_mode"] = json!(match config.safeguards().mode {
            _ if state.planning.is_on() => "plan",
            Mode::AlwaysAsk => "default",
            Mode::Write => "acceptEdits",
            Mode::Yolo => "bypassPermissions",
        });
        Some(input)
    }
}

/// What a hook's exit and output mean at an event. Its `arguments` are still in Claude Code's names. An error is a
/// failure of the hook, which blocks nothing.
pub fn reply(event: &str, ended: &Ended) -> Result<HookReply, String> {
    let stdout = String::from_utf8_lossy(&ended.stdout);
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    let answer = serde_json::from_str(stdout).ok().filter(Value::is_object);
    let blocks = ended.exit == Exit::Code(2);
    if !blocks && answer.is_none() && ended.exit != Exit::Code(0) {
        return Err(ended.fault());
    }
    let is_context = ["SessionStart", "UserPromptSubmit"].contains(&event) && !blocks;
    if !blocks && !is_context && answer.is_none() && stdout.starts_with('{') {
        return Err("printed JSON that is not valid".into());
    }
    let answer =
        answer.unwrap_or_else(|| json!({"additionalContext": is_context.then_some(stdout)}));
    let specific = &answer["hookSpecificOutput"];
    let text = |value: &Value| value.as_str().map(cut).filter(|text| !text.is_empty());
    let decisions =
        [&specific["permissionDecision"], &specific["decision"]["behavior"], &answer["decision"]];
    let reasons = [
        &specific["permissionDecisionReason"],
        &specific["decision"]["message"],
        &answer["reason"],
    ];
    let reason = reasons.into_iter().find_map(text);
    let mut reply = HookReply {
        context: text(&specific["additionalContext"])
            .or_else(|| text(&answer["additionalContext"])),
        notice: text(&answer["systemMessage"]),
        halt: (answer["continue"] == false)
            .then(|| text(&answer["stopReason"]).unwrap_or_default()),
        ..HookReply::default()
    };
    let decision =
        if blocks { Some("block") } else { decisions.into_iter().find_map(Value::as_str) };
    let is_before_call = ["PreToolUse", "PermissionRequest"].contains(&event);
    if is_before_call {
        let updates = [&specific["updatedInput"], &specific["decision"]["updatedInput"]];
        reply.arguments = updates.into_iter().find_map(Value::as_object).cloned();
    }
    // The model could hear of it in no other way.
    if event.ends_with("Stop") {
        reply.block = reply.context.take();
    }
    match decision {
        Some("block" | "deny") => {
            let reason = reason.unwrap_or_else(|| cut(&ended.stderr));
            match event {
                "PreToolUse" | "PermissionRequest" | "UserPromptSubmit" | "Stop"
                | "SubagentStop" => reply.block = Some(reason),
                "PostToolUse" | "PostToolUseFailure" => {
                    reply.context = Some(
                        [reason].into_iter().chain(reply.context).collect::<Vec<_>>().join("\n"),
                    );
                }
                _ => reply.notice = Some(reason),
            }
        }
        Some("ask" | "defer") if is_before_call => {
            reply.approval = Some((Policy::Prompt, reason.unwrap_or_default()))
        }
        Some("allow" | "approve") if is_before_call => {
            reply.approval = Some((Policy::Allow, reason.unwrap_or_default()))
        }
        _ => {}
    }
    Ok(reply)
}

fn cut(text: &str) -> String {
    let text = text.trim();
    if text.len() <= MAX_TEXT_BYTES {
        return text.into();
    }
    // At the end of a line or else of a word, so that no secret is cut in half before it is masked.
    let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    let end = start.rfind('\n').or_else(|| start.rfind(' ')).unwrap_or_default();
    format!("{}\n[The rest is left out.]", &start[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(event: &str, code: i32, stdout: &str) -> Result<HookReply, String> {
        reply(event, &Ended { exit: Exit::Code(code), stdout: stdout.into(), stderr: "why".into() })
    }

    #[test]
    fn exit_2_blocks_what_can_be_blocked_and_other_exits_block_nothing() {
        let allows = r#"{"hookSpecificOutput": {"permissionDecision": "allow"}}"#;
        let why = || Some("why".to_owned());
        assert_eq!(
            answer("PreToolUse", 2, allows),
            Ok(HookReply { block: why(), ..HookReply::default() })
        );
        assert_eq!(
            answer("PostToolUse", 2, ""),
            Ok(HookReply { context: why(), ..HookReply::default() })
        );
        assert_eq!(
            answer("SessionStart", 2, "a"),
            Ok(HookReply { notice: why(), ..HookReply::default() })
        );
        assert_eq!(answer("PreToolUse", 1, ""), Err("failed (exit 1): why".into()));
        assert_eq!(answer("PreToolUse", 0, "checked"), Ok(HookReply::default()));
        assert_eq!(answer("UserPromptSubmit", 0, "why\n").unwrap().context, why());
        assert_eq!(
            answer("Stop", 0, r#"{"decision": "block", "reason": "why"}"#).unwrap().block,
            why()
        );
    }

    #[test]
    fn the_start_of_one_long_line_is_kept() {
        assert!(cut(&"word ".repeat(MAX_TEXT_BYTES)).ends_with("word\n[The rest is left out.]"));
    }

    #[test]
    fn a_matcher_is_a_list_of_whole_names_or_a_regular_expression() {
        let matches = |written, name| matcher(written).unwrap().is_none_or(|it| it.is_match(name));
        assert!(
            matches("Edit|Write", "Write")
                && matches("Edit, Write", "Write")
                && matches("*", "Bash")
        );
        assert!(matches("mcp__.*__write.*", "mcp__fs__write_file"));
        assert!(matches("bash", "Bash") && matches("^(edit|write)$", "Write"));
        assert!(!matches("Read.*", "mcp__chat__delete_thread"));
        assert!(!matches("Write", "TodoWrite") && !matches("mcp__fs", "mcp__fs__read"));
    }
}
