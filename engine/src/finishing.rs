//! What must hold before a turn may end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::UserError;

/// Something that an answer is held to when the model stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// No item of the todo list is open.
    Todos,
    /// The reply fits the schema of `--output-schema`.
    Schema,
    /// The command of `--until` passes.
    Until,
    /// No hook objects.
    Hooks,
}

/// Why the model may not stop yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Veto {
    /// The message that sends the model back to work.
    pub text: String,
    /// How often one condition may send it back, until the user speaks again.
    pub max_times: u32,
    /// What the turn fails with after that. Without it, the answer stands.
    pub otherwise: Option<UserError>,
}
