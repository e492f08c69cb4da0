//! Rules with a `condition`: the first call that matches one is refused, and the model reads the rule in its place.
//!
//! Invariant: whether the model has had a rule is read from the log, so it holds across a resume and a rewind.

use globset::{Glob, GlobMatcher};
use omp_engine::{CallId, State, ToolKind, ToolProfile};
use regex::Regex;
use serde_json::Value;

use crate::Tool;
use crate::document::patch::{self, Action, FilePatch, Mark};
use crate::files::Write;
use crate::skills::Definition;

/// A rule that waits for a call to meet its condition.
pub struct Trigger {
    pub name: String,
    text: String,
    conditions: Vec<Regex>,
    scopes: Vec<Scope>,
}

/// The calls that a rule watches: those of one tool or of any, on some paths or on any.
struct Scope {
    tool: Option<String>,
    paths: Vec<GlobMatcher>,
}

impl Trigger {
    pub fn all_of(rules: &[(String, Definition)], warnings: &mut Vec<String>) -> Vec<Self> {
        let read = |(name, rule): &(String, Definition)| {
            let warn = |fault| {
                warnings
                    .push(format!("the rule `{}` watches no call: {fault}", rule.path.display()));
            };
            Self::new(name, rule, rule.document.get("condition")?).map_err(warn).ok()
        };
        rules.iter().filter_map(read).collect()
    }

    fn new(name: &str, rule: &Definition, condition: &Value) -> Result<Self, String> {
        let regex = |pattern: &Value| {
            let pattern = pattern.as_str().ok_or("put its `condition` in single quotes")?;
            Regex::new(pattern).map_err(|_| format!("`{pattern}` is not a regular expression"))
        };
        let patterns = condition.as_array().map_or(std::slice::from_ref(condition), Vec::as_slice);
        let scopes = rule.document.list("scope").unwrap_or_else(|| vec!["tool".into()]);
        let globs = rule.globs().unwrap_or_default();
        let scopes = scopes.iter().filter_map(|scope| Scope::new(scope, &globs).transpose());
        Ok(Self {
            name: name.into(),
            text: rule.document.body.clone(),
            conditions: patterns.iter().map(regex).collect::<Result<_, _>>()?,
            scopes: scopes.collect::<Result<_, _>>()?,
        })
    }

    /// Whether the rule is about this call. Its arguments are under the names of the tool's schema.
    pub fn matches(&self, tool: &str, profile: &ToolProfile, arguments: &Value) -> bool {
        let watches = |path: Option<&str>| profile.names(tool).any(|name| self.watches(name, path));
        if let (ToolKind::Patch, Some(arguments)) = (profile.kind, arguments.as_object()) {
            let files = patch::parse(&profile.fill(arguments, ""));
            return files
                .iter()
                .flatten()
                .any(|file| self.matches_patch(file, watches(Some(&file.path))));
        }
        let files = arguments.as_object().map(|it| profile.files(it)).unwrap_or_default();
        (watches(arguments["path"].as_str()) || files.iter().any(|path| watches(Some(path))))
            && self.is_met_in(arguments)
    }

    /// A patch makes new files too, so a rule that watches `write` is about those.
    fn matches_patch(&self, FilePatch { path, action }: &FilePatch, is_watched: bool) -> bool {
        let added = match action {
            Action::Add { content } => content.clone(),
            Action::Delete => String::new(),
            Action::Update { hunks, .. } => {
                let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
                let added = lines.filter(|(mark, _)| *mark == Mark::Added);
                added.flat_map(|(_, line)| [line, "\n"]).collect()
            }
        };
        let is_new = matches!(action, Action::Add { .. });
        (is_watched || is_new && self.watches(<Write as Tool>::NAME, Some(path)))
            && self.is_met_in(&[path.clone(), added].into())
    }

    fn watches(&self, tool: &str, path: Option<&str>) -> bool {
        self.scopes.iter().any(|scope| scope.covers(tool, path))
    }

    fn is_met_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.conditions.iter().any(|regex| regex.is_match(text)),
            Value::Array(items) => items.iter().any(|item| self.is_met_in(item)),
            // What an edit takes out is no breach.
            Value::Object(fields) => {
                fields.iter().any(|(name, field)| name != "old_text" && self.is_met_in(field))
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }

    /// Whether the model had read the rule when it made this call. The calls of one reply are all made unaware.
    pub fn is_known_at(&self, call: CallId, state: &State) -> bool {
        let earlier = state.entries_before(call).iter().rev().map(|entry| &entry.block);
        let calls = earlier.skip_while(|block| block.as_reply().is_none());
        calls.filter_map(|block| block.as_call()).any(|call| call.facts.rules.contains(&self.name))
    }

    pub fn refusal(&self) -> String {
        let Self { name, text, .. } = self;
        format!(
            "The rule `{name}` applies to this call, so nothing was run. Follow it, and make the call again.\n\n{text}"
        )
    }
}

impl Scope {
    /// From `tool`, `tool:edit` or `tool:edit(*.rs)`. `None` for `text` and `thinking`, which are not watched.
    fn new(written: &str, globs: &[String]) -> Result<Option<Self>, String> {
        let (name, own) = written.split_once('(').unwrap_or((written, ""));
        let name = name.trim().to_lowercase();
        let tool = match name.split_once(':') {
            Some(("tool", tool)) => Some(tool.trim().to_owned()),
            None if name == "tool" => None,
            None if name == "text" || name == "thinking" => return Ok(None),
            _ => return Err(format!("`{written}` is not a scope such as `tool:edit(*.rs)`")),
        };
        let own = own.strip_suffix(')').map(|glob| vec![glob.to_owned()]);
        // A call's path may be absolute, or start at any folder.
        let matcher = |glob: &String| match Glob::new(&format!("**/{glob}")) {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(_) => Err(format!("`{glob}` is not a glob")),
        };
        let paths =
            own.as_deref().unwrap_or(globs).iter().map(matcher).collect::<Result<_, _>>()?;
        Ok(Some(Self { tool, paths }))
    }

    fn covers(&self, tool: &str, path: Option<&str>) -> bool {
        let is_on_path = |glob: &GlobMatcher| path.is_some_and(|path| glob.is_match(path));
        self.tool.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(tool))
            && (self.paths.is_empty() || self.paths.iter().any(is_on_path))
    }
}

#[cfg(test)]
mod tests {
    use omp_engine::{CallFacts, Caller, Event, Message, Outcome, Record};

    use super::*;

    fn trigger() -> Trigger {
        Trigger { name: "tidy".into(), text: String::new(), conditions: vec![], scopes: vec![] }
    }

    /// Whether the rule is known in the reply that follows a refusal.
    fn is_known_after(text: String, rules: Vec<String>) -> bool {
        let facts = CallFacts { rules, ..CallFacts::default() };
        let events = [
            Event::MessageAdded { message: Message::from_user("go") },
            Event::CallIssued {
                caller: Caller::Model,
                name: "bash".into(),
                arguments: "{}".into(),
            },
            Event::CallFinished { call: 2, outcome: Outcome::Refused, text, facts },
            Event::RequestStarted { codec: 1, digest: String::new(), bytes: 0 },
        ];
        let mut state = State::default();
        for (seq, event) in (1..).zip(events) {
            state.apply(&Record { seq, at: 0, event });
        }
        trigger().is_known_at(state.seq + 1, &state)
    }

    #[test]
    fn a_rule_is_known_by_the_facts_of_a_refusal_and_not_by_its_words() {
        assert!(is_known_after("Lorem ipsum.".into(), vec!["tidy".into()]));
        assert!(!is_known_after(trigger().refusal(), vec!["other".into()]));
    }
}
