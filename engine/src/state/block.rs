//! The conversation as a list of blocks. A block is live while events can still change it, and sealed after.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approval::{Answer, Grant, Question};
use crate::files::FileView;
use crate::{
    CallFacts, CallId, Caller, Display, Failure, Image, Message, Millis, Outcome, Prices, Seq,
    Severity, Stop, TurnEnd, Usage,
};

/// A block with its place and its time in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The event that opened the block.
    pub seq: Seq,
    pub at: Millis,
    pub block: Block,
}

/// One thing in the conversation, as the screen shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Message(Message),
    /// The calls that it makes follow it, as blocks of their own.
    Reply(Reply),
    Call(Box<Call>),
    Notice {
        severity: Severity,
        text: String,
    },
    /// A turn that ended otherwise than with an answer.
    CutShort(TurnEnd),
    /// The end of a turn that changed files or ran checks. It also stands for [`Self::CutShort`].
    Receipt(Box<super::receipt::Receipt>),
    Compacted {
        tokens_before: u64,
        tokens_after: u64,
    },
}

impl Block {
    /// Whether events can still change it.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Reply(reply) => reply.status == ReplyStatus::Streaming,
            Self::Call(call) => call.outcome().is_none(),
            _ => false,
        }
    }

    pub fn as_reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) = self { Some(reply) } else { None }
    }

    pub fn as_call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}

/// What a model has sent for one request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// `provider/id`.
    pub model: Arc<str>,
    pub prices: Option<Prices>,
    /// It is a compaction's summary, and no part of the conversation.
    pub is_summary: bool,
    pub request_bytes: u64,
    pub parts: Vec<Part>,
    pub status: ReplyStatus,
    pub usage: Usage,
    /// The value of a final reply that fits the schema of `--output-schema`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json: Option<Box<str>>,
}

impl Reply {
    /// What the model said, without its thinking.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match &part.body {
            PartBody::Text(text) if !text.is_empty() => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// Whether it came to an end as part of the conversation, so that the model is sent it again.
    pub fn is_sent(&self) -> bool {
        !self.is_summary && matches!(self.status, ReplyStatus::Ended(_))
    }

    /// The calls that it makes, in order.
    pub fn calls(&self) -> impl Iterator<Item = CallId> {
        self.parts
            .iter()
            .filter_map(|part| if let PartBody::Call(id) = part.body { Some(id) } else { None })
    }
}

/// Whether a reply is still arriving and, if not, how it ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplyStatus {
    Streaming,
    Ended(Stop),
    Failed(Failure),
}

/// One stretch of a reply: some text, some thinking or a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    pub body: PartBody,
    /// The provider said that the part is whole.
    pub ended: bool,
    pub signature: Option<String>,
}

/// What a part holds. A call is a block of its own, so a part only names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartBody {
    Text(String),
    Thinking(String),
    RedactedThinking,
    Call(CallId),
}

/// A tool call, from its first byte to its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub caller: Caller,
    pub provider_id: String,
    pub name: String,
    /// The name that the caller used, if that is not the tool's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub called_as: Option<String>,
    /// What the log said of its tool when it was made. Read it through `profile`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logged_profile: Option<Arc<crate::ToolProfile>>,
    /// JSON text, exactly as it came from the caller or, after a rewrite, from the hook.
    pub arguments: String,
    /// The caller's own arguments, if a hook replaced them or they were wrapped for `more_tools`.
    pub replaced_arguments: Option<String>,
    pub status: CallStatus,
    /// It stands for a question of its caller's, and never runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_question: bool,
    /// The question that `answer` was given to.
    pub asked: Option<Question>,
    pub answer: Option<Answer>,
    pub grant: Option<Grant>,
    /// What the caller receives.
    pub output: String,
    #[serde(default, skip_serializing_if = "CallFacts::is_empty")]
    pub facts: CallFacts,
    /// The newest preview of work under way, until the call finishes.
    pub progress: String,
    pub displays: Vec<PlacedDisplay>,
    /// What it showed the model of files, which a rewind past it takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<(String, FileView)>,
    pub started_at: Option<Millis>,
}

impl Call {
    pub(super) fn new(caller: Caller, name: &str, status: CallStatus) -> Self {
        Self { caller, name: name.to_owned(), status, ..Self::default() }
    }

    pub(super) fn rewrite(&mut self, arguments: &str) {
        let replaced = std::mem::replace(&mut self.arguments, arguments.to_owned());
        self.replaced_arguments.get_or_insert(replaced);
    }

    /// The arguments as the caller gave them. The model is sent these, whatever a hook made of the call.
    pub fn callers_arguments(&self) -> &str {
        self.replaced_arguments.as_ref().unwrap_or(&self.arguments)
    }

    /// Whether it is part of the conversation that the model is sent.
    pub fn is_sent(&self) -> bool {
        matches!(self.caller, Caller::Model | Caller::User { shared: true })
    }

    /// How it ended, once it has.
    pub fn outcome(&self) -> Option<Outcome> {
        if let CallStatus::Finished { outcome, .. } = self.status { Some(outcome) } else { None }
    }

    /// What the user is being asked about it.
    pub fn question(&self) -> Option<&Question> {
        if let CallStatus::Asking(question) = &self.status { Some(question) } else { None }
    }

    /// The tool's own few words on the result.
    pub fn summary(&self) -> Option<&str> {
        self.displays.iter().rev().find_map(|placed| match &placed.display {
            Display::Summary { text } => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.displays.iter().filter_map(|placed| match &placed.display {
            Display::Image { image } => Some(image),
            _ => None,
        })
    }
}

/// How far a call has come on its way through the gate and the executor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    /// Its reply has not ended.
    #[default]
    Streaming,
    Waiting,
    /// With the gate.
    Reviewing,
    Asking(Question),
    Approved,
    Running,
    Finished {
        outcome: Outcome,
        seq: Seq,
        at: Millis,
    },
}

/// Something that a call showed, with its place in the call's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlacedDisplay {
    /// The event that showed it, which places it among the calls that this call made.
    pub seq: Seq,
    /// How many bytes of output came before it.
    pub offset: usize,
    pub display: Display,
}
