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
        Some(Topic::JobsEnded { jobs }) => {
            let lines = jobs.iter().flat_map(|job| job.lines()).filter_map(without_handle);
            &lines.collect::<Vec<_>>().join("\n")
        }
        Some(Topic::NonAnswer { .. }) => "The model was asked again.",
        Some(Topic::Instructions { path }) => &format!("The model was given {path}."),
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

/// A line of output without the `artifact://` handle by which the model can read more, which is of no use to people.
/// `None` if it has nothing else.
pub fn without_handle(line: &str) -> Option<Cow<'_, str>> {
    let note = line.strip_prefix('[').and_then(|line| line.strip_suffix(']'));
    let Some((before, _)) = note.and_then(|note| note.split_once("artifact://")) else {
        return Some(line.into());
    };
    let end = before.rfind(['.', ':']).unwrap_or(before.len());
    (end > 0).then(|| format!("[{}]", &before[..end]).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_loses_its_handle_and_other_lines_stay() {
        let shown = |line| without_handle(line).map(Cow::into_owned);
        let cut =
            "[9 lines (90 bytes) left out, from line 2. Read artifact://7 for the whole output.]";
        assert_eq!(shown(cut).unwrap(), "[9 lines (90 bytes) left out, from line 2]");
        assert_eq!(shown("[5 more bytes: read artifact://7]").unwrap(), "[5 more bytes]");
        assert_eq!(shown("[artifact://7]"), None);
        assert_eq!(shown("see artifact://7").unwrap(), "see artifact://7");
    }
}
