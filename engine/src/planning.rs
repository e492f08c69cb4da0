//! Plan mode: the gate lets the model change nothing, until the user has accepted its plan.
//!
//! Invariant: the model learns of it at the end of the conversation. The system prompt and the tools stay as they are,
//! and so does the provider's cache.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::approval::PlanMode;
use crate::approval::{ToolApprovalDecision, ToolTier};
use crate::{Model, Seq, State, ThinkingLevel};

const BEGUN: &str = "Plan mode is on. You can read and search, also with simple shell commands such as `git log`, and \
                     any other call is refused. Investigate until you know what the work takes, then reply with a plan: the \
                     files to change and how, the risks, and how you will check the result. The user will accept it \
                     or ask for changes.";
const ACCEPTED: &str =
    "The user has accepted the plan, and plan mode is off: all your tools work again.";
const LEFT: &str = "Plan mode is off: all your tools work again. The user has not accepted a plan, so go by what they \
                    say next.";

/// What the fold keeps of plan mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Planning {
    pub mode: PlanMode,
    /// What the model was last told, and in which message.
    told: Option<(PlanMode, Seq)>,
    /// What was in use when plan mode began.
    pub(crate) before: Option<(Arc<Model>, ThinkingLevel)>,
}

impl Planning {
    pub fn is_on(&self) -> bool {
        self.mode == PlanMode::On
    }

    pub(crate) fn note_told(&mut self, message: Seq) {
        if self.told.is_some() || self.is_on() {
            self.told = Some((self.mode, message));
        }
    }
}

impl State {
    pub(crate) fn set_plan_mode(&mut self, mode: PlanMode) {
        self.planning.mode = mode;
        self.planning.before =
            self.model.clone().filter(|_| mode == PlanMode::On).map(|model| (model, self.thinking));
    }
}

/// Whether a call may go on to the rest of the gate in plan mode, or for a subagent that only reads.
pub fn changes_nothing(decision: &ToolApprovalDecision) -> bool {
    decision.tier == ToolTier::Read || decision.delegates
}

/// What the model has yet to hear, or has lost to a compaction or a rewind.
pub(crate) fn untold(state: &State) -> Option<PlanMode> {
    let Planning { mode, told, .. } = state.planning;
    let knows = match (told, mode) {
        (None, _) => mode != PlanMode::On,
        (Some((told, at)), PlanMode::On) => told == mode && state.entry(at).is_some(),
        (Some((told, at)), _) => told == mode && state.is_on_branch(at),
    };
    // A rewind takes back the acceptance, and perhaps the plan as well.
    let is_rewound = told.is_some_and(|(_, at)| !state.is_on_branch(at));
    (!knows).then_some(if is_rewound && mode == PlanMode::Accepted { PlanMode::Off } else { mode })
}

/// How the model is told of a mode.
pub(crate) fn words(mode: PlanMode) -> &'static str {
    match mode {
        PlanMode::On => BEGUN,
        PlanMode::Accepted => ACCEPTED,
        PlanMode::Off => LEFT,
    }
}
