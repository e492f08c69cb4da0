//! Where a project's memories are kept on a Hindsight server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the memories of different projects are kept apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scoping {
    Global,
    PerProject,
    #[default]
    PerProjectTagged,
}

/// A bank on the server, with the tag that marks one project's share of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bank {
    pub id: String,
    /// The tag that is put on all that is retained, and asked for in every recall.
    pub tag: Option<String>,
}

impl Bank {
    pub fn new(base: &str, scoping: Scoping, project: &str) -> Self {
        let (id, tag) = match scoping {
            Scoping::Global => (base.to_owned(), None),
            Scoping::PerProject => (format!("{base}-{project}"), None),
            Scoping::PerProjectTagged => (base.to_owned(), Some(format!("project:{project}"))),
        };
        // The server finds no bank with a slash in its id, even an encoded one.
        Self { id: id.replace('/', "-"), tag }
    }

    /// Whether something with these tags may be shown in this project.
    pub fn admits(&self, tags: &[String]) -> bool {
        tags.is_empty() || self.tag.as_ref().is_some_and(|tag| tags.contains(tag))
    }
}
