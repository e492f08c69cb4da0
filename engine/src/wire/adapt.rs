//! From a server's objection to the changes of a request that could meet it.

use serde_json::{Map, Value};

use super::Request;
use super::body::PROMPT_FIELDS;
use crate::model::adaptation::{MAX_DEPTH, OPTIONAL_PROMPT_FIELDS};
use crate::{Adaptation, Api, Failure, Objection, ThinkingLevel};

/// The shortest reply that is worth asking for with the last of a balance.
const MIN_AFFORDABLE_TOKENS: u64 = 512;
/// Options that are never left out. OpenRouter's `provider` may hold the user's rules on who sees the prompt.
const ESSENTIAL: [&str; 3] = ["model", "stream", "provider"];
/// Names that mean nothing by themselves, or whose parent cannot do without them.
const INSEPARABLE: [&str; 3] = ["type", "budget_tokens", "generationConfig"];
const QUOTES: [char; 3] = ['\'', '"', '`'];

impl Request<'_> {
    /// The changes that could make the server take this request, the likeliest first. Some may change nothing.
    pub(crate) fn adaptations(&self, failure: &Failure) -> Vec<Adaptation> {
        let only = match &failure.objection {
            Some(Objection::Parameter { name }) => {
                return self.for_parameter(name.as_deref(), &failure.message);
            }
            Some(Objection::ReplyLimit { numbers }) => {
                let lower = numbers.iter().copied().filter(|tokens| *tokens < self.max_tokens);
                lower.max().map(|tokens| Adaptation::LowerReplyLimit { tokens })
            }
            Some(Objection::Balance { tokens }) if *tokens >= MIN_AFFORDABLE_TOKENS => {
                // Some servers are sent a limit only if it is below the model's own.
                let tokens = self.model.max_tokens.saturating_sub(1).min(*tokens);
                (tokens < self.max_tokens).then_some(Adaptation::FitBalance { tokens })
            }
            Some(Objection::RoleOrder) => Some(Adaptation::AlternateRoles),
            Some(Objection::MissingReasoning) => Some(Adaptation::AlwaysSendReasoning),
            _ => None,
        };
        Vec::from_iter(only)
    }

    fn for_parameter(&self, name: Option<&str>, message: &str) -> Vec<Adaptation> {
        let paths = self.optional_parameters();
        let names = name.into_iter().chain(names_in(message));
        let mut named: Vec<&String> = names.filter_map(|name| path_of(name, &paths)).collect();
        if message.contains("not support thinking") || message.contains("Thinking level") {
            named.extend(paths.iter().filter(|path| sets_level(path)));
        }
        let adaptation = |path: &String| match self.refused_level(message) {
            Some(level) if sets_level(path) => Adaptation::AvoidLevel { level },
            _ => Adaptation::OmitParameter { name: path.clone() },
        };
        named.into_iter().map(adaptation).collect()
    }

    /// The level in use, if the complaint may be about it alone and the model has another.
    fn refused_level(&self, message: &str) -> Option<ThinkingLevel> {
        let (level, effort) = (self.level()?, self.effort()?);
        let mut words = message.split(|c: char| !c.is_ascii_alphanumeric());
        let is_named =
            level == ThinkingLevel::Off || words.any(|word| word.eq_ignore_ascii_case(effort));
        let mut others = self.model.compat.thinking.choices().iter();
        (is_named && others.any(|other| ![level, ThinkingLevel::Off].contains(other)))
            .then_some(level)
    }

    /// The paths of all that the request could be sent without, each after its parent.
    fn optional_parameters(&self) -> Vec<String> {
        let bare = Request { system: "", tools: &[], history: Vec::new(), ..*self };
        let mut options: Map<String, Value> =
            serde_json::from_slice(&bare.encode()).unwrap_or_default();
        options.retain(|name, _| {
            let is_required = self.model.api == Api::AnthropicMessages && name == "max_tokens";
            !(is_required
                || ESSENTIAL.contains(&name.as_str())
                || PROMPT_FIELDS.contains(&name.as_str()))
        });
        let mut paths = Vec::from(OPTIONAL_PROMPT_FIELDS.map(String::from));
        add_paths(&options, &[], &mut paths);
        paths
    }
}

fn add_paths(options: &Map<String, Value>, parents: &[&str], paths: &mut Vec<String>) {
    for (name, value) in options {
        let path = [parents, &[name.as_str()]].concat();
        if !INSEPARABLE.contains(&name.as_str()) {
            paths.push(path.join("."));
        }
        if let Some(inner) = value.as_object().filter(|_| path.len() < MAX_DEPTH) {
            add_paths(inner, &path, paths);
        }
    }
}

/// The words of a message that are written as names. A plain word counts only in quotes or beside a colon, since
/// `include` and `store` are English too.
fn names_in(message: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '[' | ']');
    let mut start = 0;
    message.split_inclusive(move |c| !is_in_name(c)).filter_map(move |piece| {
        let before = &message[..start];
        start += piece.len();
        let word = piece.trim_end_matches(|c| !is_in_name(c)).trim_matches(['.', '[', ']']);
        let is_marked = word.contains(['_', '.'])
            || piece.ends_with(':')
            || before.ends_with(QUOTES)
            || [": ", "parameter ", "field ", "argument "]
                .iter()
                .any(|lead| before.ends_with(lead));
        is_marked.then_some(word)
    })
}

/// The parameter that a server's `name` for it means. Servers put the way to it in front, and Gemini respells it.
fn path_of<'a>(name: &str, paths: &'a [String]) -> Option<&'a String> {
    let plain = |name: &str| name.replace('_', "").to_ascii_lowercase();
    let name = plain(name.strip_prefix("body.").unwrap_or(name));
    let (first, last) = (name.split('.').next()?, name.rsplit('.').next()?);
    let ends_alike = |path: &&String| match path.rsplit_once('.') {
        Some((_, own)) => plain(own) == last,
        None => {
            OPTIONAL_PROMPT_FIELDS.contains(&path.as_str())
                && name.split('.').any(|part| part == plain(path))
        }
    };
    (paths.iter().find(|path| plain(path) == name))
        .or_else(|| paths.iter().find(ends_alike))
        .or_else(|| paths.iter().find(|path| plain(path) == first))
}

fn sets_level(path: &str) -> bool {
    ["effort", "thinking", "thinkingLevel", "thinkingBudget"].iter().any(|end| path.ends_with(end))
}
