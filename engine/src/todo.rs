//! The model's list of what it has to do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    #[serde(alias = "content")]
    pub text: String,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TodoStatus")]
pub enum Status {
    #[default]
    Pending,
    InProgress,
    #[serde(alias = "completed")]
    Done,
    #[serde(alias = "abandoned", alias = "cancelled")]
    Dropped,
}

impl Todo {
    /// Whether it is still to be done.
    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Pending | Status::InProgress)
    }
}

/// A count such as `1 of 3 done`, without what was dropped.
pub fn tally(items: &[Todo]) -> String {
    let done = items.iter().filter(|item| item.status == Status::Done).count();
    format!("{done} of {} done", done + items.iter().filter(|item| item.is_open()).count())
}

/// The list as Markdown, one item a line.
pub fn checklist(items: &[Todo]) -> String {
    let line = |Todo { text, status }: &Todo| match status {
        Status::Pending => format!("- [ ] {text}"),
        Status::InProgress => format!("- [ ] {text} (in progress)"),
        Status::Done => format!("- [x] {text}"),
        Status::Dropped => format!("- [x] {text} (dropped)"),
    };
    items.iter().map(line).collect::<Vec<_>>().join("\n")
}
