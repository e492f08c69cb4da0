//! Plan mode: the gate lets the model change nothing, until the user has accepted its plan.
//!
//! Invariant: the model learns of it at the end of the conversation. The system prompt and the tools stay as they are,
//! and so does the provider's cache.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approval::{ToolApprovalDecision, ToolTier};
use crate::rules::Policy;
use crate::{Event, Model, Seq, State, ThinkingLevel, UserError};

const BEGUN: &str = "Plan mode is on. You can read and search, and every call that would change a file or run a \
                     command is refused. Investigate until you know what the work takes, then reply with a plan: the \
                     files to change and how, the risks, and how you will check the result. The user will accept it \
                     or ask for changes.";
const ACCEPTED: &str =
    "The user has accepted the plan, and plan mode is off: all your tools work again.";
const LEFT: &str = "Plan mode is off: all your tools work again. The user has not accepted a plan, so go by what they \
                    say next.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanMode {
    #[default]
    Off,
    On,
    /// Off, because the user accepted the plan.
    Accepted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Planning {
    pub mode: PlanMode,
    /// What the model was last told, and in which message.
    told: Option<(PlanMode, Seq)>,
    /// What was in use when plan mode began.
    before: Option<(Arc<Model>, ThinkingLevel)>,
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

/// The `plan` role's model takes over for as long as the mode lasts, unless the user chooses another meanwhile.
pub(crate) fn decide(
    state: &State,
    mode: PlanMode,
    policy: &dyn Policy,
) -> Result<Vec<Event>, UserError> {
    let wanted = match (state.planning.is_on(), mode) {
        (true, PlanMode::On) | (false, PlanMode::Off) => return Ok(Vec::new()),
        (false, PlanMode::Accepted) => {
            return Err(UserError::new("there is no plan to accept, as plan mode is off")
                .hint("turn it on with `/plan` or `--plan-mode`"));
        }
        (false, PlanMode::On) => policy
            .planner()?
            .map(|(model, level)| (Arc::new(model), level.unwrap_or(state.thinking))),
        (true, _) => {
            let planner = policy.planner().ok().flatten().map(|(model, _)| model.name());
            let in_use = state.model.as_ref().map(|model| model.name());
            state.planning.before.clone().filter(|_| planner == in_use)
        }
    };
    let mut events = vec![Event::PlanModeSet { mode }];
    if let Some((model, level)) = wanted {
        if state.model.as_ref() != Some(&model) {
            events.push(Event::ModelSelected { model: Box::new((*model).clone()) });
        }
        events.extend((level != state.thinking).then_some(Event::ThinkingSelected { level }));
    }
    Ok(events)
}

/// What the model has yet to hear, or has lost to a compaction or a rewind.
pub(crate) fn news(state: &State) -> Option<&'static str> {
    let Planning { mode, told, .. } = state.planning;
    let knows = match (told, mode) {
        (None, _) => mode != PlanMode::On,
        (Some((told, at)), PlanMode::On) => told == mode && state.entry(at).is_some(),
        (Some((told, at)), _) => told == mode && state.is_on_branch(at),
    };
    (!knows).then_some(match mode {
        PlanMode::On => BEGUN,
        PlanMode::Accepted => ACCEPTED,
        PlanMode::Off => LEFT,
    })
}
