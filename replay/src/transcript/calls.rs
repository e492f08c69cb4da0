//! A tool call in a transcript: what was asked, who allowed it, and what came of it.

use omp_engine::approval::{Answer, Grant, Grantor};
use omp_engine::state::Call;
use omp_engine::{CallId, Caller, Display, Millis, Outcome, arguments};
use serde_json::Value;

use super::writer::TextWriter;

/// Writes a call's heading and its arguments.
pub fn opening(writer: &mut TextWriter, id: CallId, call: &Call) {
    let by = match call.caller {
        Caller::Model => String::new(),
        Caller::Until => ", as the check of `--until`".to_owned(),
        Caller::User { .. } => ", by the user".to_owned(),
        Caller::Call { parent } if call.is_question => format!(", asked about by call {parent}"),
        Caller::Call { parent } => format!(", by call {parent}"),
    };
    writer.heading(id, format_args!("call {}{by}", call.name));
    let Ok(arguments) = arguments::parse(&call.arguments) else {
        return writer.paragraph(&call.arguments);
    };
    for (name, value) in arguments {
        writer.paragraph(&match value {
            Value::String(text) if text.contains('\n') => format!("{name}:\n{text}"),
            Value::String(text) => format!("{name}: {text}"),
            other => format!("{name}: {other}"),
        });
    }
}

pub fn answer(answer: &Answer) -> String {
    match answer {
        Answer::Once => "the user said yes, this once".into(),
        Answer::Session => "the user said yes, for this session".into(),
        Answer::Always => "the user said yes, always".into(),
        Answer::Rule { rule, always: false } => labelled("the user allowed for this session", rule),
        Answer::Rule { rule, always: true } => labelled("the user allowed always", rule),
        Answer::Reply { text } => labelled("the user replied", text),
        Answer::Refuse { reason } => labelled("the user said no", reason),
    }
}

pub fn grant(grant: &Grant) -> String {
    let by = match grant.by {
        Grantor::Mode => "approved by the approval mode",
        Grantor::Rule => "approved by a rule",
        Grantor::User => "approved by the user",
    };
    labelled(by, &grant.reason)
}

/// An outcome in words, as in "the call …".
pub fn ending(outcome: Outcome, millis: Option<Millis>) -> String {
    let ending = match outcome {
        Outcome::Succeeded => "succeeded",
        Outcome::Failed => "failed",
        Outcome::Refused => "was refused",
        Outcome::Unapproved => "needed an approval that nobody could give",
        Outcome::Cancelled => "was cancelled",
        Outcome::Skipped => "was not run",
        Outcome::Unknown => return "has an unknown outcome".into(),
    };
    millis.map_or(ending.into(), |millis| format!("{ending} after {millis} ms"))
}

/// The heading of a call's result.
pub fn result(id: CallId, call: &Call, outcome: Outcome, at: Millis) -> String {
    let took = call.started_at.map(|start| at.saturating_sub(start));
    let is_answered = call.is_question && outcome == Outcome::Succeeded;
    let ending = if is_answered { "was answered".into() } else { ending(outcome, took) };
    let result = format!("call {id}, {}, {ending}", call.name);
    labelled(&result, call.summary().unwrap_or_default())
}

/// Writes a call's output, with what it showed in between.
pub fn output(writer: &mut TextWriter, call: &Call) {
    let mut shown = 0;
    for placed in &call.displays {
        writer.flow(&call.output[shown..placed.offset]);
        shown = placed.offset;
        display(writer, &placed.display);
    }
    writer.flow(&call.output[shown..]);
    writer.end_line();
}

fn display(writer: &mut TextWriter, display: &Display) {
    match display {
        Display::Diff { path, hunks } => {
            writer.remark(format_args!("changed {path}"));
            writer.paragraph(hunks);
        }
        Display::Image { image } => writer.remark(format_args!("an image, {}", image.mime)),
        Display::CellStarted { index, title, .. } => {
            let cell = format!("cell {}", u64::from(*index) + 1);
            writer.remark(labelled(&cell, title.as_deref().unwrap_or_default()));
        }
        Display::CellEnded { outcome, millis } => writer.remark(ending(*outcome, Some(*millis))),
        Display::Status { op, text } => writer.remark(labelled(op, text)),
        Display::Todos { items } => writer.paragraph(&omp_engine::todo::checklist(items)),
        Display::SubagentStarted { number, session, agent, title } => {
            writer.remark(format_args!("subagent {number} ({agent}) is session {session}: {title}"))
        }
        Display::SubagentEnded { number, outcome, summary } => {
            writer.remark(format_args!("subagent {number} {}: {summary}", ending(*outcome, None)))
        }
        Display::Summary { .. } | Display::Json { .. } => {}
    }
}

fn labelled(label: &str, text: &str) -> String {
    if text.is_empty() { label.into() } else { format!("{label}: {text}") }
}
