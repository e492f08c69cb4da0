//! The screen's words for the facts that omp also tells the model, in whose version "you" is the model.

use std::borrow::Cow;

use omp_engine::approval::Answer;
use omp_engine::finishing::Condition;
use omp_engine::planning::PlanMode;
use omp_engine::state::Call;
use omp_engine::{Message, Outcome, Topic};

/// What is shown for a message whose author is omp.
pub fn news(message: &Message) -> String {
    let text = match &message.topic {
        None => message.text.as_str(),
        Some(Topic::Repetition) => "The model was told to stop repeating its calls.",
        Some(Topic::Unfinished { condition }) => match condition {
            Condition::Todos => "The model was reminded of its open todo items.",
            Condition::Schema => "The reply does not fit the schema, so the model was asked again.",
            Condition::Until => "The check failed, so the model was sent back to work.",
            Condition::Hooks => message.text.as_str(),
        },
        Some(Topic::McpChanged { .. }) => "The model was told that the MCP tools have changed.",
        Some(Topic::JobsEnded { jobs }) => &jobs.join("\n"),
        Some(Topic::NonAnswer { .. }) => "The model was asked again.",
        Some(Topic::Memories) => "The model was given memories of earlier sessions.",
        Some(Topic::PlanMode { mode, jobs }) => {
            let mode = match mode {
                PlanMode::On => {
                    "Plan mode is on: the model can only read until you accept its plan."
                }
                PlanMode::Off => "Plan mode is off.",
                PlanMode::Accepted => "The plan is accepted, and plan mode is off.",
            };
            &format!("{}\n{mode}", jobs.join("\n"))
        }
        Some(Topic::Worktree { root }) => &format!("The session goes on in the worktree {root}"),
        Some(Topic::Undone { files, git }) => &match (files.as_str(), git.as_str()) {
            (files, "") => format!("Undid the changes to {files}"),
            ("", git) => format!("Undid the changes in git to {git}"),
            (files, git) => format!("Undid the changes to {files}, and in git to {git}"),
        },
    };
    text.replace("\n\n", "\n")
}

/// A call's output, without what only tells the model how the call ended. The call's own line says that.
pub fn output(call: &Call) -> Cow<'_, str> {
    match (call.outcome(), &call.answer) {
        (Some(Outcome::Refused), Some(Answer::Refuse { reason })) if reason.is_empty() => "".into(),
        (Some(Outcome::Refused), Some(Answer::Refuse { reason })) => {
            format!("You said: {reason}").into()
        }
        _ => call.facts.shown(&call.output),
    }
}
