//! What is said to the model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approval::PlanMode;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub text: String,
    #[serde(default)]
    pub author: Author,
    /// What a message from omp is about. Rules and frontends go by this, and never by the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Topic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl Message {
    pub fn from_user(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn from_omp(text: impl Into<String>) -> Self {
        Self { text: text.into(), author: Author::Omp, ..Self::default() }
    }

    /// A message from omp, whose `text` puts `topic` into words for the model.
    pub fn about(topic: Option<Topic>, text: impl Into<String>) -> Self {
        Self { topic, ..Self::from_omp(text) }
    }

    /// Takes over the files and images of `typed`, whose place this message takes, as a command's text does.
    #[must_use]
    pub fn with_files_of(mut self, typed: Self) -> Self {
        self.attachments.extend(typed.attachments);
        self.images.extend(typed.images);
        self
    }

    pub fn text_bytes(&self) -> usize {
        self.text.len()
            + self.attachments.iter().map(|attachment| attachment.text.len()).sum::<usize>()
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.attachments.is_empty() && self.images.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    User,
    /// News from omp itself, such as the end of a background job.
    Omp,
}

/// The fact that a message from omp tells the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// The model keeps making the same calls, with the same results.
    Repetition,
    /// The last reply was no answer, and the model is asked again.
    NonAnswer { cause: NonAnswer },
    /// The model stopped while this condition did not hold, and is sent back to work.
    Unfinished { condition: crate::finishing::Condition },
    /// Plan mode has changed. `jobs` are the reports of ended jobs that the same message begins with.
    PlanMode { mode: PlanMode, jobs: Vec<String> },
    /// Background commands have ended. `jobs` are their reports, as people are shown them.
    JobsEnded { jobs: Vec<String> },
    /// The MCP servers offer something else now, which `digest` identifies.
    McpChanged { digest: String },
    /// The instructions in the file at `path` apply to what the model has begun to work on.
    Instructions { path: String },
    /// Memories came too late for the system prompt.
    Memories,
    /// The conversation goes on in the worktree at `root`.
    Worktree { root: String },
    /// The user undid changes. Each field is a short list of names, and may be empty.
    Undone { files: String, git: String },
}

/// Why a reply that makes no call is still no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NonAnswer {
    Empty,
    OnlyThinking,
    /// The output limit cut it.
    Cut,
    /// It spells out a call, which the server did not read as one.
    CallAsText,
}

impl Topic {
    /// The topic for a `roster` of MCP servers. Only a digest is kept, since a roster may hold a secret.
    pub fn mcp_changed(roster: &str) -> Self {
        Self::McpChanged { digest: blake3::hash(roster.as_bytes()).to_hex()[..16].into() }
    }
}

/// A file named with `@`, as it was when the message was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    pub path: String,
    pub text: String,
    /// The width and height, if the file is one of the message's images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dimensions: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub mime: String,
    pub base64: String,
}

/// When a message sent during a turn reaches the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// With the turn's next request.
    #[default]
    Steer,
    /// As a turn of its own, after this one.
    FollowUp,
}
