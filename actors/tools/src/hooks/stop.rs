//! The hooks that run when the model stops, and may send it back to work.

use omp_engine::UserError;
use omp_engine::finishing::{Condition, Veto};
use serde_json::json;

use super::Hooks;
use super::manifest::Moment;
use crate::Reporter;

/// How often in a turn hooks may send the model back.
const MAX_TIMES: u32 = 8;

impl Hooks {
    /// Runs every hook on the model's answer. One that fails is a warning, and has no objection.
    pub async fn check_answer(&self, reporter: &Reporter) -> Option<Veto> {
        let state = reporter.state().await;
        let input = json!({
            "reply": state.last_reply()?.text(),
            "sent_back": state.turn.as_ref()?.finishing.times(Condition::Hooks) > 0,
        });
        let (mut names, mut texts) = (Vec::new(), Vec::new());
        for hook in self.at(Moment::Stop) {
            let answer =
                self.ask(&hook, Moment::Stop, input.clone(), &[], &state.id, reporter).await;
            if let Some(reason) = answer.unwrap_or_default().block {
                let name = &hook.origin.name;
                texts.push(format!("The hook `{name}` says that the work is not done: {reason}"));
                names.push(name.clone());
            }
        }
        let error = format!(
            "the hook `{}` still objects after the model was sent back {MAX_TIMES} times",
            names.first()?
        );
        Some(Veto {
            text: texts.join("\n\n"),
            max_times: MAX_TIMES,
            otherwise: Some(UserError::new(error).hint("send another message to go on")),
        })
    }
}
