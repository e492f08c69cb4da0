//! Which of the servers' tools a request lists, and what the model is told of the rest.
//!
//! Invariant: once a session has listed tools, the list is the log's, whatever the servers do. All else is reached
//! through the one tool [`GATEWAY`], and changes are told at the end of the conversation.

use omp_engine::output::one_line;
use omp_engine::state::Block;
use omp_engine::{Report, State, ToolSpec, Topic};
use serde_json::json;

use super::{Catalogue, Tool, names, schema};

pub const GATEWAY: &str = "mcp";

const MAX_LISTED_BYTES: usize = 24_000;
const MAX_DESCRIPTION_CHARACTERS: usize = 2000;
const MAX_INSTRUCTIONS_CHARACTERS: usize = 1000;
const MAX_NAMED: usize = 40;

const ABOUT: &str = "Reach what the user's MCP servers offer beyond your tool list. `search` finds tools by name or \
    topic and gives their schemas; do that before a first `call`. `resources` lists a server's resources, and `read` \
    reads one.";
const NEWS: &str =
    "The MCP servers have changed. Beyond your tool list, the `mcp` tool now reaches:";

/// A server that is enabled. Its catalogue is unknown until it has connected once.
pub struct Offer<'a> {
    pub server: &'a str,
    pub catalogue: Option<&'a Catalogue>,
    /// Of the catalogue's tools, in their order.
    pub names: &'a [String],
}

impl<'a> Offer<'a> {
    pub fn tools(&self) -> impl Iterator<Item = (&'a String, &'a Tool)> + use<'a> {
        self.names.iter().zip(self.catalogue.into_iter().flat_map(|catalogue| &catalogue.tools))
    }
}

/// Whether a tool is a server's, or the gateway to them.
pub fn is_mcp(tool: &str) -> bool {
    tool == GATEWAY || tool.starts_with(names::PREFIX)
}

/// The list for the coming turn. `chosen` are the names after `--tools`, which are listed however many there are.
pub fn choose(state: &State, offers: &[Offer], chosen: &[String], max: usize) -> Vec<ToolSpec> {
    let mut listed: Vec<_> =
        state.epoch.tools.iter().filter(|spec| is_mcp(&spec.name)).cloned().collect();
    let all = || offers.iter().flat_map(Offer::tools);
    let has = |listed: &[ToolSpec], name: &str| listed.iter().any(|spec| spec.name == name);
    let wants_all = chosen.is_empty() || chosen.iter().any(|name| name == GATEWAY);
    let is_new = wants_all && !has(&listed, GATEWAY);
    if is_new && all().count() <= max {
        let specs: Vec<_> = all().filter_map(|(name, tool)| spec(name, tool)).collect();
        if json!(specs).to_string().len() <= MAX_LISTED_BYTES {
            listed = specs;
        }
    }
    for (name, tool) in all().filter(|(name, _)| chosen.contains(name)) {
        if !has(&listed, name) {
            listed.extend(spec(name, tool));
        }
    }
    if is_new {
        listed.insert(0, gateway(&roster(&listed, offers)));
    }
    listed
}

/// The report that brings the model up to date, unless it is.
pub fn news(state: &State, listed: &[ToolSpec], offers: &[Offer]) -> Option<Report> {
    let at_first = listed.iter().find(|spec| spec.name == GATEWAY)?;
    let since = state.entries.iter().rev().find_map(|entry| match &entry.block {
        Block::Message(said) => {
            said.topic.as_ref().filter(|it| matches!(it, Topic::McpChanged { .. }))
        }
        _ => None,
    });
    let roster = roster(listed, offers);
    let now = if roster.is_empty() { "\n- nothing" } else { &roster };
    let topic = Topic::mcp_changed(now);
    let is_known = match since {
        Some(told) => *told == topic,
        None => at_first.description == gateway(&roster).description,
    };
    (!is_known).then(|| Report::ContextAdded { text: format!("{NEWS}{now}"), topic: Some(topic) })
}

/// The tools that match best, by the words in their names and then in their descriptions.
pub fn search<'a>(offers: &[Offer<'a>], query: &str) -> Vec<(&'a String, &'a Tool)> {
    let query = query.to_lowercase();
    let all = || offers.iter().flat_map(Offer::tools);
    let words: Vec<_> = query.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let named: Vec<_> = all().filter(|(name, _)| words.contains(&name.as_str())).collect();
    if !named.is_empty() {
        return named;
    }
    let score = |(name, tool): &(&String, &Tool)| {
        let about = tool.description.to_lowercase();
        let points = |word: &&str| {
            3 * usize::from(name.contains(&word.replace('-', "_")))
                + usize::from(about.contains(word))
        };
        words.iter().map(points).sum::<usize>()
    };
    let mut found: Vec<_> = all().filter(|tool| words.is_empty() || score(tool) > 0).collect();
    found.sort_by_cached_key(|tool| std::cmp::Reverse(score(tool)));
    found
}

/// `None` for a tool whose schema no request could carry.
fn spec(name: &str, tool: &Tool) -> Option<ToolSpec> {
    Some(ToolSpec {
        name: name.into(),
        description: match tool.description.as_str() {
            "" => tool.name.clone(),
            description => description.chars().take(MAX_DESCRIPTION_CHARACTERS).collect(),
        },
        parameters: schema::repair(&tool.schema)?,
        grammar: None,
        parallel: false,
    })
}

fn gateway(roster: &str) -> ToolSpec {
    let text = |about: &str| json!({"type": "string", "description": about});
    let properties = json!({
        "action": {"type": "string", "enum": ["search", "call", "resources", "read"]},
        "query": text("search: words, or tool names"),
        "tool": text("call: the tool's full name"),
        "arguments": text("call: its arguments, as a JSON object"),
        "server": text("resources, read"),
        "uri": text("read"),
    });
    ToolSpec {
        name: GATEWAY.into(),
        description: format!("{ABOUT}{roster}"),
        parameters: json!({"type": "object", "properties": properties, "required": ["action"]}),
        grammar: None,
        parallel: false,
    }
}

/// A line for each server on all that `listed` does not say, or says wrongly.
fn roster(listed: &[ToolSpec], offers: &[Offer]) -> String {
    let line = |offer: &Offer| {
        let Some(catalogue) = offer.catalogue else {
            return Some(format!("\n- {}: not connected so far", offer.server));
        };
        let is_listed = |name: &str, tool: &Tool| {
            let old = listed.iter().find(|spec| spec.name == name);
            old.is_some_and(|old| {
                spec(name, tool).is_some_and(|new| new.parameters == old.parameters)
            })
        };
        let unlisted = offer.tools().filter(|(name, tool)| !is_listed(name, tool));
        let parts = [
            enumerate(unlisted.map(|(name, _)| name.as_str()).collect()),
            catalogue.has_resources.then(|| "resources".into()),
            Some(one_line(&catalogue.instructions, MAX_INSTRUCTIONS_CHARACTERS))
                .filter(|advice| !advice.is_empty())
                .map(|advice| format!("the server advises: {advice}")),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| format!("\n- {}: {}", offer.server, parts.join("; ")))
    };
    // A server that has yet to connect may have any of them.
    let is_gone = |name: &&str| {
        let may_have = |offer: &Offer| {
            offer.catalogue.is_none() || offer.names.iter().any(|known| known == name)
        };
        *name != GATEWAY && !offers.iter().any(may_have)
    };
    let gone = enumerate(listed.iter().map(|spec| spec.name.as_str()).filter(is_gone).collect());
    let gone = gone.map(|names| format!("\nThese are in your list and no longer exist: {names}"));
    offers.iter().filter_map(line).chain(gone).collect()
}

fn enumerate(names: Vec<&str>) -> Option<String> {
    match names.len() {
        0 => None,
        1..=MAX_NAMED => Some(names.join(", ")),
        count => Some(format!("{} and {} more", names[..MAX_NAMED].join(", "), count - MAX_NAMED)),
    }
}

/// Whether `--tools` or `--no-tools`, if one was given, leaves any MCP tool in.
pub fn is_wanted(chosen: Option<&[String]>) -> bool {
    chosen.is_none_or(|chosen| chosen.iter().any(|name| is_mcp(name)))
}

#[cfg(test)]
mod tests {
    use omp_engine::{Event, Message, Record};

    use super::*;

    #[test]
    fn a_change_is_told_once_whatever_its_words() {
        let offers = [Offer { server: "new", catalogue: None, names: &[] }];
        let listed = [gateway("")];
        let mut state = State::default();
        let Some(Report::ContextAdded { topic, .. }) = news(&state, &listed, &offers) else {
            panic!("the new server is news");
        };
        let message = Message::about(topic, "Lorem ipsum.");
        state.apply(&Record { seq: 1, at: 0, event: Event::MessageAdded { message } });
        assert_eq!(news(&state, &listed, &offers), None);
        assert!(news(&state, &listed, &[]).is_some());
    }
}
