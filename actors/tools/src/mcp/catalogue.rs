//! What a server offers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Prompt;

/// The tools and prompts that a server offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    /// The server's advice on using it.
    pub instructions: String,
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub has_resources: bool,
    /// Its list of tools went on past the limits, so it may have more.
    #[serde(default)]
    pub is_cut: bool,
}

/// A tool, as its server lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// As the server spells it.
    pub name: String,
    pub description: String,
    pub schema: Value,
    /// The server says in so many words that it may destroy something.
    #[serde(default)]
    pub is_destructive: bool,
}

impl Tool {
    /// From the entries of `tools/list`: by name, each once, and without any that has no name.
    pub fn all_of(listed: &[Value]) -> Vec<Self> {
        let tool = |entry: &Value| {
            let name = entry["name"].as_str()?.to_owned();
            let description = entry["description"].as_str().or(entry["title"].as_str());
            let description = description.unwrap_or_default().trim().to_owned();
            let (schema, hints) = (entry["inputSchema"].clone(), &entry["annotations"]);
            let is_destructive = hints["destructiveHint"] == true && hints["readOnlyHint"] != true;
            Some((name.clone(), Self { name, description, schema, is_destructive }))
        };
        listed.iter().filter_map(tool).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}
