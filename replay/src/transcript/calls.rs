//! A tool call in a transcript: what was asked, who allowed it, and what came of it.

use omp_engine::approval::{Answer, Grant, Grantor};
use omp_engine::state::Call;
use omp_engine::{CallId, Caller, Display, Millis, Outcome, arguments};
use serde_json::Value;

use super::page::Page;

pub fn opening(page: &mut Page, id: CallId, call: &Call) {
    let by = match call.caller {
        Caller::Model => String::new(),
        Caller::User { .. } => ", by the user".to_owned(),
        Caller::Call { parent } if call.is_question => format!(", asked about by call {parent}"),
        Caller::Call { parent } => format!(", by call {parent}"),
    };
    page.heading(id, format_args!("call {}{by}", call.name));
    let Ok(arguments) = arguments::parse(&call.arguments) else {
        return page.paragraph(&call.arguments);
    };
    for (name, value) in arguments {
        page.paragraph(&match value {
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

pub fn result(id: CallId, call: &Call, outcome: Outcome, at: Millis) -> String {
    let took = call.started_at.map(|start| at.saturating_sub(start));
    let is_answered = call.is_question && outcome == Outcome::Succeeded;
    let ending = if is_answered { "was answered".into() } else { ending(outcome, took) };
    let result = format!("call {id}, {}, {ending}", call.name);
    labelled(&result, call.summary().unwrap_or_default())
}

pub fn output(page: &mut Page, call: &Call) {
    let mut shown = 0;
    for placed in &call.displays {
        page.flow(&call.output[shown..placed.offset]);
        shown = placed.offset;
        display(page, &placed.display);
    }
    page.flow(&call.output[shown..]);
    page.end_line();
}

fn display(page: &mut Page, display: &Display) {
    match display {
        Display::Diff { path, hunks } => {
            page.remark(format_args!("changed {path}"));
            page.paragraph(hunks);
        }
        Display::Image { image } => page.remark(format_args!("an image, {}", image.mime)),
        Display::CellStarted { index, title, .. } => {
            let cell = format!("cell {}", u64::from(*index) + 1);
            page.remark(labelled(&cell, title.as_deref().unwrap_or_default()));
        }
        Display::CellEnded { outcome, millis } => page.remark(ending(*outcome, Some(*millis))),
        Display::Status { op, text } => page.remark(labelled(op, text)),
        Display::Todos { items } => page.paragraph(&omp_engine::todo::checklist(items)),
        Display::SubagentStarted { number, session, agent, title } => {
            page.remark(format_args!("subagent {number} ({agent}) is session {session}: {title}"))
        }
        Display::SubagentEnded { number, outcome, summary } => {
            page.remark(format_args!("subagent {number} {}: {summary}", ending(*outcome, None)))
        }
        Display::Summary { .. } | Display::Json { .. } => {}
    }
}

fn labelled(label: &str, text: &str) -> String {
    if text.is_empty() { label.into() } else { format!("{label}: {text}") }
}
