//! The kinds of subagent: omp's own, and those that people define in Markdown files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use omp_engine::{ThinkingLevel, ToolProfile, UserError};
use omp_host::Config;
use omp_tools::mcp::{listing, names};
use omp_tools::skills::{self, Document, Owner};

const BUILT_IN: [(&str, &str); 3] = [
    ("task", include_str!("prompts/task.md")),
    ("explore", include_str!("prompts/explore.md")),
    ("reviewer", include_str!("prompts/reviewer.md")),
];

/// Every agent's description is paid for in every request.
const MAX_DESCRIPTION_BYTES: usize = 300;
const MAX_AGENTS: usize = 500;

/// A kind of subagent: its instructions, its tools and its model.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub name: String,
    pub description: String,
    pub(super) instructions: String,
    /// Without a list, all of its parent's.
    tools: Option<Vec<String>>,
    withheld: Vec<String>,
    /// The gate refuses it all but the read tier.
    pub reads_only: bool,
    pub(super) model: Option<String>,
    pub(super) thinking: Option<ThinkingLevel>,
}

impl Agent {
    fn new(name: &str, document: &Document) -> Result<Self, UserError> {
        if document.body.is_empty() {
            return Err(UserError::new("it has no instructions").hint("write them below the keys"));
        }
        let description = document.text("description").unwrap_or_default();
        let mut description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        description.truncate(description.floor_char_boundary(MAX_DESCRIPTION_BYTES));
        let thinking = document.text("thinkingLevel").map(|level| level.to_lowercase().parse());
        let name = document.text("name").as_deref().unwrap_or(name).to_lowercase();
        if name.contains(char::is_control) {
            return Err(UserError::new("its name is not one line of text").hint("correct `name`"));
        }
        Ok(Self {
            name,
            description,
            instructions: document.body.clone(),
            tools: document.list("tools"),
            withheld: document.list("disallowedTools").unwrap_or_default(),
            reads_only: document.flag("readOnly"),
            model: document.text("model").filter(|model| !model.eq_ignore_ascii_case("inherit")),
            thinking: thinking.transpose()?,
        })
    }

    pub(super) fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|(name, _)| *name == self.name)
    }

    fn read(name: &str, path: &Path, config: &Config) -> Result<Self, UserError> {
        Owner::of(path, config).admit(path, config).map_err(UserError::new)?;
        Self::new(name, &Document::read(path)?).map_err(|error| UserError {
            message: format!("`{}` is not valid: {}", path.display(), error.message),
            ..error
        })
    }

    /// Whether the agent may use a tool. A rule such as `Bash(git:*)` is more than omp can keep to, so it grants
    /// nothing and withholds the whole tool.
    pub(super) fn may_use(&self, tool: &str, profile: &ToolProfile) -> bool {
        let others = profile.aliases.iter().chain(&profile.companion).map(String::as_str);
        let own: Vec<_> = profile.names(tool).chain(others).chain(["*"]).map(normalized).collect();
        let is_named =
            |written: &str| own.contains(&normalized(written)) || names::covers(written, tool);
        // Requests may not list a server's tool, and then the gateway is the way to it.
        let grants =
            |name: &String| is_named(name) || tool == listing::GATEWAY && listing::is_mcp(name);
        // `mcp__a_b` may be a tool or a server.
        let withholds = |name: &str| is_named(name) || names::covers(&format!("{name}_*"), tool);
        let rules = self.withheld.iter().flat_map(|rules| rules.split(')'));
        let tools = rules.filter_map(|rule| rule.split('(').next());
        let is_withheld = tools.flat_map(str::split_whitespace).any(withholds);
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(grants)) && !is_withheld
    }
}

/// Other agents write `WebSearch` for `web_search`.
fn normalized(name: &str) -> String {
    name.trim().replace('_', "").to_lowercase()
}

/// All the kinds of subagent, as the files stand now.
pub struct Agents {
    pub usable: Vec<Agent>,
    /// By the file's name. A faulty file still hides an agent of its name, which may have more rights than it meant.
    pub faulty: Vec<(String, UserError)>,
}

impl Agents {
    pub fn find(config: &Config) -> Self {
        let files = files(config);
        let (mut usable, mut faulty) = (Vec::<Agent>::new(), Vec::new());
        let own = BUILT_IN.iter().filter(|(name, _)| !files.contains_key(*name));
        let own =
            own.filter_map(|(name, text)| Agent::new(name, &Document::parse(text).ok()?).ok());
        usable.extend(own);
        for (name, agent) in read_all(files, config) {
            match agent {
                Ok(agent) => {
                    usable.retain(|other| other.name != agent.name);
                    usable.push(agent);
                }
                Err(error) => faulty.push((name, error)),
            }
        }
        Self { usable, faulty }
    }

    pub fn faults(config: &Config) -> Vec<UserError> {
        read_all(files(config), config).filter_map(|(_, agent)| agent.err()).collect()
    }

    /// The agent of this name. The empty name is the default agent's.
    pub fn named(&self, name: &str) -> Result<&Agent, UserError> {
        let name =
            Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("task").to_lowercase();
        if let Some((_, error)) = self.faulty.iter().find(|(faulty, _)| *faulty == name) {
            return Err(error.clone());
        }
        self.usable.iter().find(|agent| agent.name == name).ok_or_else(|| {
            let names: Vec<_> = self.usable.iter().map(|agent| agent.name.as_str()).collect();
            UserError::new(format!("there is no agent `{name}`"))
                .hint(format!("use one of {}", names.join(", ")))
        })
    }
}

/// Reads the agents' files. The first past the limit counts as faulty, and stands for the rest.
fn read_all(
    files: BTreeMap<String, PathBuf>,
    config: &Config,
) -> impl Iterator<Item = (String, Result<Agent, UserError>)> {
    files.into_iter().zip(0..=MAX_AGENTS).map(|((name, path), count)| {
        let agent = match count {
            MAX_AGENTS => Err(UserError::new(format!(
                "there are over {MAX_AGENTS} agents, so those from `{name}` on are left out"
            ))),
            _ => Agent::read(&name, &path, config),
        };
        (name, agent)
    })
}

fn files(config: &Config) -> BTreeMap<String, PathBuf> {
    let mut files = skills::files(config, "agents");
    files.remove("readme");
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools_of(keys: &str) -> Vec<&'static str> {
        let document = Document::parse(&format!("---\n{keys}\n---\nWork.")).unwrap();
        let agent = Agent::new("a", &document).unwrap();
        let all = ["read", "edit", "bash", "job", "web_search"];
        let profile = |tool: &str| ToolProfile {
            aliases: Vec::from_iter((tool == "edit").then(|| "multi_edit".into())),
            companion: (tool == "job").then(|| "bash".into()),
            ..ToolProfile::default()
        };
        all.into_iter().filter(|tool| agent.may_use(tool, &profile(tool))).collect()
    }

    #[test]
    fn tools_go_by_other_agents_names_too_and_an_unclear_rule_grants_less() {
        assert_eq!(tools_of("tools: Read, WebSearch, Bash"), ["read", "bash", "job", "web_search"]);
        assert_eq!(tools_of("tools: [MultiEdit, Bash(git:*)]"), ["edit"]);
        assert_eq!(tools_of("disallowedTools: Bash(rm:*), Edit"), ["read", "web_search"]);
        assert_eq!(tools_of("disallowedTools: Bash(git read) Edit"), ["read", "web_search"]);
        assert_eq!(tools_of("tools: []"), [""; 0]);
    }

    #[test]
    fn a_server_is_granted_or_withheld_as_a_whole() {
        let all = ["mcp", "mcp__my_db_drop", "mcp__web_get"];
        for (keys, expected) in [
            ("disallowedTools: mcp", [false, false, false]),
            ("disallowedTools: mcp__My-DB", [true, false, true]),
            ("disallowedTools: mcp__my_db", [true, false, true]),
            ("tools: mcp", [true, true, true]),
            ("tools: mcp__web__*", [true, false, true]),
            ("tools: read", [false, false, false]),
        ] {
            let document = Document::parse(&format!("---\n{keys}\n---\nWork.")).unwrap();
            let agent = Agent::new("a", &document).unwrap();
            assert_eq!(
                all.map(|tool| agent.may_use(tool, &ToolProfile::default())),
                expected,
                "{keys}"
            );
        }
    }
}
