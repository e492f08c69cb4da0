//! omp writes some text for the model, in which "you" is the model. This is what the screen says in its place.

use std::borrow::Cow;

use omp_engine::Outcome;
use omp_engine::approval::Answer;

use super::tools::CallView;

/// How a paragraph from omp starts, and what stands for it.
const NEWS: &[(&str, &str)] = &[
    ("Plan mode is on.", "Plan mode is on: the model can only read until you accept its plan."),
    ("Plan mode is off", "Plan mode is off."),
    ("The user has accepted the plan", "The plan is accepted, and plan mode is off."),
    ("The same call has now failed", "The model was told to stop repeating a call that fails."),
    ("The MCP servers have changed.", "The model was told that the MCP tools have changed."),
];
const UNDONE: &str = "The user undid the changes to these files:";
const MEMORY_TAGS: [&str; 2] = ["</memories>", "</mental_models>"];
/// In a refusal, advice for the model follows this.
const NOT_RUN: &str = " Nothing was run.";

/// For a message whose author is omp.
pub fn news(text: &str) -> String {
    if MEMORY_TAGS.iter().any(|tag| text.ends_with(tag)) {
        return "The model was given memories of earlier sessions.".into();
    }
    if let Some(files) = text.strip_prefix(UNDONE) {
        return format!("Undid the changes to{files}");
    }
    let retold = text.split("\n\n").map(|paragraph| {
        let known = NEWS.iter().find(|(start, _)| paragraph.starts_with(start));
        known.map_or(paragraph, |(_, retold)| retold)
    });
    retold.collect::<Vec<_>>().join("\n")
}

/// A call's output, without what only tells the model how the call ended. The call's own line says that.
pub fn output<'a>(scene: &CallView<'a>) -> Cow<'a, str> {
    let (call, whole) = (scene.call, scene.call.output.as_str());
    let (before, last) = whole.trim_end().rsplit_once('\n').unwrap_or(("", whole.trim_end()));
    let has_ending = match (call.outcome(), call.name.as_str(), call.summary()) {
        (Some(Outcome::Refused | Outcome::Unapproved), ..) => {
            return match &call.answer {
                Some(Answer::Refuse { reason }) if reason.is_empty() => "".into(),
                Some(Answer::Refuse { reason }) => format!("You said: {reason}").into(),
                _ => whole.split(NOT_RUN).next().unwrap_or(whole).into(),
            };
        }
        (Some(Outcome::Unknown), ..) | (Some(_), "job", Some(_)) => true,
        (Some(Outcome::Failed | Outcome::Cancelled), "bash", Some(_)) => true,
        (Some(Outcome::Succeeded), "bash", Some(summary)) => summary.starts_with("job "),
        (Some(Outcome::Cancelled), ..) => last == "[Cancelled.]",
        _ => false,
    };
    if has_ending && last.starts_with('[') && last.ends_with(']') { before } else { whole }.into()
}
