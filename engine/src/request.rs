//! What a frontend can ask of a session beyond the rules' [`Command`]s: work that needs files, servers or the owner's
//! memory. Each request has a result of its own type, and works alike in the owner's process and over its socket.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diff::Diff;
use crate::planning::PlanMode;
use crate::undo::{Basis, Preview, Restored};
use crate::{Command, Delivery, Message, Model, Prices, Seq, ThinkingLevel, UserError};

/// A request, with the type of its result.
pub trait Returns: Into<Request> {
    type Output: DeserializeOwned;

    /// Reads the `result` of this request's response.
    fn read(result: Value) -> Result<Self::Output, UserError> {
        serde_json::from_value(result)
            .map_err(|error| UserError::new(format!("cannot read the session's answer: {error}")))
    }
}

/// Each entry becomes a struct, and a variant of [`Request`] and of [`RequestResult`].
macro_rules! requests {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? } -> $output:ty;
    )*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
            pub struct $name {
                $($(#[$attribute])* pub $field: $type,)*
            }

            impl From<$name> for Request {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl Returns for $name {
                type Output = $output;
            }
        )*

        /// Anything that a frontend sends.
        #[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "type", rename_all = "snake_case")]
        pub enum Request {
            $($name($name),)*
            #[serde(untagged)]
            Command(Command),
        }

        /// The result of the request of the same name.
        #[derive(Serialize, JsonSchema)]
        #[serde(untagged)]
        pub enum RequestResult {
            $($name($output),)*
            Command,
        }

        impl Request {
            /// Reads a request. It goes by `type`, so that an error names the field that is wrong.
            pub fn from_json(line: Value) -> serde_json::Result<Self> {
                #[derive(Deserialize)]
                #[serde(rename_all = "snake_case")]
                enum Type {
                    $($name,)*
                }
                match Type::deserialize(&line["type"]) {
                    $(Ok(Type::$name) => serde_json::from_value(line).map(Self::$name),)*
                    Err(_) => serde_json::from_value(line).map(Self::Command),
                }
            }
        }
    };
}

requests! {
    /// Expand what the user typed, and send it as a prompt.
    Submit {
        #[serde(flatten)]
        message: Message,
        #[serde(default)]
        delivery: Delivery,
        #[serde(default)]
        slash: SlashMeaning,
        /// Attach the files that the text names with `@`.
        #[serde(default)]
        mentions: bool,
        /// Text that follows the expanded message and is not expanded itself, such as piped input.
        #[serde(default)]
        suffix: String,
    } -> Submission;
    /// Choose what a session starts with. Without `model`, that is the session's own or else the default one. The
    /// result is the model's name.
    #[derive(Default)]
    Configure {
        model: Option<String>,
        thinking: Option<ThinkingLevel>,
        plan_mode: Option<PlanMode>,
        until: Option<String>,
    } -> String;
    /// Run a shell command as the user, in a pseudo-terminal. It is joined to the client's if it reads the keyboard.
    RunInTerminal { command: String, shared: bool, terminal: TerminalOffer } -> ();
    /// Ask the model about the conversation, which keeps only the cost. The result is the answer.
    AskAside { question: String } -> String;
    /// Read the settings, the models and the keys again.
    Reload {} -> ();
    /// Take up the sandbox that the settings name, even if that lifts it. Only the terminal that started the session's
    /// owner may ask this.
    AdoptSandbox {} -> ();
    /// The client is about to leave. With `stop`, the turn is cancelled. The result says whether the session closes, as a
    /// detached one does when its last client leaves with `stop`, or leaves no work behind.
    Leave {
        #[serde(default)]
        stop: bool,
    } -> bool;
    /// Cancel the turn, and close the session whoever is attached. The result is false if its owner keeps it open, as an
    /// editor does.
    Stop {} -> bool;
    /// What an undo would do: back to the event `at` or, without one, to before the last change.
    PreviewUndo {
        at: Option<Seq>,
        #[serde(default)]
        force: bool,
    } -> Preview;
    /// Put files back, as the preview with this `basis` showed.
    Undo {
        basis: Basis,
        #[serde(default)]
        force: bool,
    } -> Restored;
    /// The changes that still stand in the files: those of the turn with this number, or else the whole session's.
    GetDiff { turn: Option<u64> } -> Diff;
    /// Put back the file of that diff which has this `digest`, or only one of its hunks, which count from 0.
    Revert { turn: Option<u64>, digest: String, hunk: Option<usize> } -> Restored;
    /// Copy the session up to an event. The result is the new session's id.
    Fork { at: Option<Seq> } -> String;
    /// What is wrong with the user's and the project's files.
    ListWarnings {} -> Vec<String>;
    /// The commands, skills and MCP prompts that a prompt can name.
    ListCommands {} -> Vec<SlashCommand>;
    /// The models that can be used now, once the servers have listed theirs.
    ListModels {} -> Vec<ListedModel>;
    /// The roles of `cycleOrder` that have a model. Those that share one count as one.
    ListRoles {} -> Vec<ModelRole>;
    /// The tokens at which compaction starts, unless it is off.
    GetCompactionThreshold {} -> Option<u64>;
    /// What the session has cost and why, and what its context would cost with these models, or else with the roles'.
    GetUsage {
        #[serde(default)]
        models: Vec<String>,
    } -> Box<crate::usage::Bill>;
    /// Start the MCP servers ahead of the first turn. The result has the warnings that nobody has had yet.
    StartMcp {} -> Vec<String>;
    /// The MCP servers and their states.
    ListMcp {} -> McpStatus;
    /// Start one MCP server again, or all of them.
    ReconnectMcp { name: Option<String> } -> McpStatus;
    /// Look at or change the project's memory. The result is for the user to read.
    ManageMemory {
        #[serde(flatten)]
        action: MemoryAction,
    } -> String;
    /// The sessions that a rebuild of memory takes in only with the user's consent, if there are any.
    PreviewRebuild {} -> Option<Consent>;
    /// Make the project's memories again, also from the `consented` sessions. The result is for the user to read.
    RebuildMemory {
        #[serde(default)]
        consented: Vec<String>,
    } -> String;
    /// How far the rebuild is, once that differs from `seen`. There is no result if none is under way.
    AwaitRebuild { seen: Option<RebuildProgress> } -> Option<RebuildProgress>;
}

/// What a request may do, which decides who can send it and what waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// It may add events, so the client's later lines wait for it.
    Command,
    /// It changes something outside the log, and nothing waits for it.
    Task,
    /// It only reads, and nothing waits for it.
    Query,
}

impl Request {
    pub fn kind(&self) -> RequestKind {
        match self {
            Self::Command(_)
            | Self::Submit(_)
            | Self::RunInTerminal(_)
            | Self::Configure(_)
            | Self::Reload(_)
            | Self::AdoptSandbox(_)
            | Self::Leave(_)
            | Self::Stop(_)
            | Self::Revert(_)
            | Self::Undo(_) => RequestKind::Command,
            Self::Fork(_)
            | Self::AskAside(_)
            | Self::StartMcp(_)
            | Self::ReconnectMcp(_)
            | Self::ManageMemory(_)
            | Self::RebuildMemory(_) => RequestKind::Task,
            Self::PreviewUndo(_)
            | Self::GetDiff(_)
            | Self::ListWarnings(_)
            | Self::ListCommands(_)
            | Self::ListModels(_)
            | Self::ListRoles(_)
            | Self::GetCompactionThreshold(_)
            | Self::GetUsage(_)
            | Self::ListMcp(_)
            | Self::PreviewRebuild(_)
            | Self::AwaitRebuild(_) => RequestKind::Query,
        }
    }
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        Self::Command(command)
    }
}

impl Returns for Command {
    type Output = ();
}

impl Submit {
    /// A message that may name a command, with no other expansion.
    pub fn new(message: Message, delivery: Delivery) -> Self {
        let slash = SlashMeaning::CommandOrText;
        Self { message, delivery, slash, mentions: false, suffix: String::new() }
    }
}

/// What `/name` at the start of a prompt is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SlashMeaning {
    Text,
    /// A command, a skill or an MCP prompt if there is one of that name, and otherwise text.
    #[default]
    CommandOrText,
    /// Nothing is sent unless there is one of that name.
    Command,
}

/// A client's terminal, for a command that may need one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TerminalOffer {
    /// The path of a Unix socket on which the client listens. Once the command reads the keyboard, the session writes
    /// the pseudo-terminal's path and a line break there, then the command's output, and reads keys from it.
    pub socket: String,
    /// The value of `TERM`.
    pub term: String,
    pub columns: u16,
    pub rows: u16,
}

/// What came of a [`Submit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Submission {
    Sent,
    NoSuchCommand,
}

/// A command that a file or an MCP server defines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    /// As in the manual: `FILE [LINE]`.
    pub arguments: String,
    pub about: String,
}

/// What a list shows of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ListedModel {
    pub name: String,
    pub context_window: u64,
    pub prices: Option<Prices>,
}

impl From<Model> for ListedModel {
    fn from(model: Model) -> Self {
        Self { name: model.name(), context_window: model.context_window, prices: model.prices }
    }
}

/// A role, such as `@smol`, and the name of its model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelRole {
    pub role: String,
    pub model: String,
}

/// The MCP servers of a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct McpStatus {
    /// Each server's name, and its state in words.
    pub servers: Vec<(String, String)>,
    /// What is wrong with the files that name them.
    pub problems: Vec<String>,
}

/// What `omp memory` can do besides a rebuild.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum MemoryAction {
    View,
    Status,
    Clear,
    ListModels,
    ShowModel { model: String },
    ModelHistory { model: String },
    RefreshModels { model: Option<String> },
    SeedModels,
    DeleteModel { model: String },
}

/// A question for the user, and the ids of the sessions that it is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Consent {
    pub question: String,
    pub sessions: Vec<String>,
}

/// How many of how many sessions a rebuild has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RebuildProgress {
    pub done: usize,
    pub total: usize,
}
