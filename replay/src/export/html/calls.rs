//! A tool call on the page: a line that opens onto what was asked and what came of it.

use omp_engine::cells::{Listing, listings};
use omp_engine::notebook::{CellOutput, Notebook, Progress};
use omp_engine::output::duration;
use omp_engine::state::{Call, CallStatus};
use omp_engine::{Caller, Display, Outcome, ToolKind, todo};
use serde_json::{Map, Value};

use super::{Part, Words, image};
use crate::transcript::ending;

pub struct CallView {
    pub name: String,
    pub subject: String,
    pub result: String,
    /// Classes for its outcome, and for a call that the model did not make.
    pub kind: String,
    pub is_open: bool,
    pub parts: Vec<Part>,
}

pub fn view(call: &Call, words: Words) -> CallView {
    let mut arguments = call.parsed_arguments();
    let cells = if call.profile().kind == ToolKind::Cells { cells(&arguments) } else { Vec::new() };
    let subject = match cells.first() {
        Some(first) => words.label(first.title.as_deref().unwrap_or(&first.code)),
        None => words.label(&call.caption(&arguments)),
    };
    let has_diff = call.displays.iter().any(|it| matches!(it.display, Display::Diff { .. }));
    let is_shown = has_diff || !cells.is_empty() || call.images().next().is_some();

    let parts = if cells.is_empty() {
        // The line, the diff and the todo list say these already.
        let is_said = has_diff || call.todos().is_some();
        arguments.retain(|_, value| !is_said && value.as_str() != Some(&subject));
        let asked = arguments.iter().flat_map(|(name, value)| argument(name, value, words));
        asked.chain(output(call, words)).collect()
    } else {
        notebook(cells, &arguments, call, words)
    };
    let outcome = match call.outcome() {
        Some(Outcome::Succeeded) => "succeeded",
        Some(Outcome::Failed | Outcome::Unknown) => "failed",
        _ => "stopped",
    };
    let caller = match call.caller {
        Caller::Model => "",
        Caller::User { .. } | Caller::Until => " own",
        Caller::Call { .. } => " nested",
    };
    CallView {
        name: words.clean(&call.name),
        subject,
        result: words.label(&result(call)),
        kind: format!("{outcome}{caller}"),
        is_open: is_shown || outcome == "failed",
        parts,
    }
}

fn result(call: &Call) -> String {
    let CallStatus::Finished { outcome, at, .. } = call.status else {
        return "had not finished".into();
    };
    if call.is_question && outcome == Outcome::Succeeded {
        return "asked about, and answered".into();
    }
    let summary = call
        .summary()
        .map(str::to_owned)
        .or_else(|| (outcome != Outcome::Succeeded).then(|| ending(outcome, None)));
    let took = call.started_at.map(|start| at.saturating_sub(start)).filter(|took| *took >= 1000);
    summary.into_iter().chain(took.map(duration)).collect::<Vec<_>>().join(" · ")
}

fn argument(name: &str, value: &Value, words: Words) -> Vec<Part> {
    let mut value = value.clone();
    words.0.masker.mask_json(&mut value);
    let (syntax, text) = match value {
        Value::String(text) => (if name == "command" { "sh" } else { "" }, text),
        other => ("json", format!("{other:#}")),
    };
    if text.contains('\n') || name == "command" {
        let code = Part::Code { syntax: syntax.into(), code: words.clean(&text) };
        vec![Part::Label(words.clean(name)), code]
    } else {
        vec![Part::Label(words.clean(&format!("{name}: {text}")))]
    }
}

fn text(text: &str, words: Words) -> Option<Part> {
    (!text.trim().is_empty()).then(|| Part::Output(words.clean(text.trim_end())))
}

fn output(call: &Call, words: Words) -> Vec<Part> {
    let shown = call.displays.iter().filter_map(|placed| match &placed.display {
        Display::Diff { path, hunks } => Some(diff(path, hunks, words)),
        Display::Image { image: it } => Some(image(it)),
        Display::Todos { items } => text(&todo::checklist(items), words),
        Display::SubagentStarted { number, session, agent, title } => Some(Part::Label(
            words.clean(&format!("{number}. {title} ({agent}), in session {session}")),
        )),
        _ => None,
    });
    let mut parts: Vec<_> = shown.collect();
    let is_said =
        matches!(parts[..], [Part::Diff { .. }, ..]) && call.outcome() == Some(Outcome::Succeeded);
    parts.extend(text(&call.output, words).filter(|_| !is_said));
    parts
}

fn diff(path: &str, hunks: &str, words: Words) -> Part {
    let line = |line: &str| {
        let kind = match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            Some('@' | '\\') => "hunk",
            _ => "same",
        };
        (kind, line.to_owned())
    };
    Part::Diff { path: words.clean(path), lines: words.clean(hunks).lines().map(line).collect() }
}

/// Ours and oh-my-pi's older calls hold cells as text. Its newer ones hold one cell, or a list, as fields.
fn cells(arguments: &Map<String, Value>) -> Vec<Listing> {
    let from_fields = |fields: &Map<String, Value>| {
        let field = |name: &str| fields.get(name).and_then(Value::as_str);
        Some(Listing {
            syntax: if field("language") == Some("js") { "js" } else { "py" },
            title: field("title").map(Into::into),
            attributes: Vec::new(),
            code: field("code")?.into(),
        })
    };
    match (arguments.get("input"), arguments.get("cells")) {
        (Some(Value::String(input)), _) => listings(input),
        (_, Some(Value::Array(cells))) => {
            cells.iter().filter_map(|cell| from_fields(cell.as_object()?)).collect()
        }
        _ => from_fields(arguments).into_iter().collect(),
    }
}

fn notebook(
    cells: Vec<Listing>,
    arguments: &Map<String, Value>,
    call: &Call,
    words: Words,
) -> Vec<Part> {
    // Only a call that ran here knows which output is whose.
    let ran_here = call.displays.iter().any(|it| matches!(it.display, Display::CellStarted { .. }));
    let input = arguments.get("input").and_then(Value::as_str).filter(|_| ran_here);
    let notebook = input.map(|input| Notebook::of(input, call));
    let mut parts = Vec::new();
    for (index, Listing { syntax, title, mut attributes, code }) in cells.into_iter().enumerate() {
        let ran = notebook.as_ref().and_then(|notebook| notebook.cells.get(index));
        let progress = ran.map(|cell| cell.progress);
        attributes.extend(progress.map(|progress| match progress {
            Progress::NotStarted => "not run".into(),
            Progress::Running => "had not finished".into(),
            Progress::Ended { outcome: Outcome::Succeeded, millis } => duration(millis),
            Progress::Ended { outcome, .. } => ending(outcome, None),
        }));
        parts.push(Part::Cell {
            syntax: syntax.into(),
            title: words.clean(&title.unwrap_or_default()),
            facts: words.clean(&attributes.join(" · ")),
            failed: matches!(progress, Some(Progress::Ended { outcome: Outcome::Failed, .. })),
        });
        parts.push(Part::Code { syntax: syntax.into(), code: words.clean(&code) });
        parts.extend(ran.iter().flat_map(|cell| &cell.output).filter_map(|piece| match piece {
            CellOutput::Text(printed) | CellOutput::Json(printed) => text(printed, words),
            CellOutput::Status { op, text } => {
                Some(Part::Label(words.clean(&format!("{op}: {text}"))))
            }
            CellOutput::Image(it) => Some(image(it)),
        }));
    }
    match notebook {
        Some(notebook) => parts.extend(text(notebook.remarks, words)),
        None => parts.extend(output(call, words)),
    }
    parts
}
