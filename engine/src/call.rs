//! Tools and their calls.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::language::Language;
use crate::todo::Todo;
use crate::{Image, Seq};

/// The `seq` of the event that opened the call.
pub type CallId = Seq;

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: serde_json::Value,
    /// A Lark grammar for a tool whose one parameter is the string `input`, for models that can follow one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grammar: Option<String>,
    /// Its calls may run beside one another. Those of any other tool run alone, in order.
    pub parallel: bool,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Caller {
    #[default]
    Model,
    /// `!command` or `$python`. The result joins the conversation if it is `shared`.
    User { shared: bool },
    /// A running call, such as a cell that uses `tool.read(…)`.
    Call { parent: CallId },
    /// omp runs the command of `--until`. The model hears of it only by a message, if it fails.
    Until,
}

impl Caller {
    /// Whether the user wrote the call, which therefore needs no approval.
    pub fn is_users(self) -> bool {
        matches!(self, Self::User { .. } | Self::Until)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    /// A rule or the user said no.
    Refused,
    /// It needed an approval, and there was nobody to ask.
    Unapproved,
    /// Stopped while it ran.
    Cancelled,
    /// Never started.
    Skipped,
    /// omp died while it ran.
    Unknown,
}

/// What omp knows of a finished call's output. Rules and frontends go by this, and never by the output's words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CallFacts {
    /// Some of the output's middle was left out.
    pub is_cut: bool,
    /// How many lines at the output's end tell the model how the call ended, and what to do next.
    pub closing_lines: u32,
    /// What people are shown in place of those lines. It is empty if the outcome and the summary say it all.
    pub reason: String,
    /// What the displays do not show, such as a file's move, its new errors, or why a subagent failed.
    pub remarks: Vec<String>,
    /// The names of the user's rules that the call was refused with, which the model has thereby read.
    pub rules: Vec<String>,
    /// The lines that it added to files and removed from them, which a long diff does not show in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_lines: Option<(usize, usize)>,
    /// Its command ended with status 0, which is all that its summary says.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_clean_exit: bool,
    /// The colours of the output's last lines, for a command that the user ran in a terminal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub colors: Vec<Vec<crate::output::ColorRun>>,
    /// It was recorded in format 1, so the fold works out the other facts from the call's whole output.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_format_1: bool,
}

impl CallFacts {
    /// The facts of an output that ends with `text`, in whose place people are shown `reason`.
    pub fn closing(text: &str, reason: impl Into<String>) -> Self {
        let closing_lines = text.trim().lines().count() as u32;
        Self { closing_lines, reason: reason.into(), ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The call's `output`, or the end of it, as people are shown it.
    pub fn shown<'a>(&self, output: &'a str) -> Cow<'a, str> {
        let lines = self.closing_lines as usize;
        if lines == 0 {
            return output.into();
        }
        let before = output.trim_end().rsplitn(lines + 1, '\n').nth(lines).unwrap_or_default();
        format!("{before}\n{}", self.reason).into()
    }
}

/// What a call shows besides its text. Only images also go to the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Display {
    /// A few words on the result, for the call's own line: `4 lines`, `exit 1`.
    Summary {
        text: String,
    },
    /// The hunks of a unified diff, without the file header.
    Diff {
        path: String,
        hunks: String,
    },
    Image {
        image: Image,
    },
    /// The output from here to `CellEnded` is this cell's. `index` counts from 0, in the call's input.
    CellStarted {
        index: u32,
        language: Language,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        title: Option<String>,
    },
    CellEnded {
        outcome: Outcome,
        millis: u64,
    },
    /// One line on what a helper or a magic did, such as `read` and `notes.md, 120 characters`.
    Status {
        op: String,
        text: String,
    },
    /// The whole of the todo list, from now on.
    Todos {
        items: Vec<Todo>,
    },
    /// `number` is the task's place in the call, from 1. The artifact of this event's `seq` will hold its report.
    SubagentStarted {
        number: u32,
        session: String,
        agent: String,
        title: String,
    },
    SubagentEnded {
        number: u32,
        outcome: Outcome,
        summary: String,
    },
    /// The next `lines` lines of output are one JSON value.
    Json {
        lines: u32,
    },
}
