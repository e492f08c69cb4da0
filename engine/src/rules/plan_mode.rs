//! What turning plan mode on or off comes to.

use std::sync::Arc;

use super::Policy;
use crate::planning::PlanMode;
use crate::{Event, State, UserError};

/// The events that change the mode. The `plan` role's model takes over for as long as the mode lasts, unless the user
/// chooses another meanwhile.
pub(super) fn decide(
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
