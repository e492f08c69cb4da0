//! What an approval asks about.
//!
//! Invariant: nothing in the details is cut, folded or invisible. The user approves exactly what is shown.

use omp_engine::approval::Detail;
use omp_engine::{CallId, State, ToolKind};

use super::call::tools::{self, CallView, Subject};
use super::{RenderOptions, call, diff};
use omp_text::highlight::Highlighter;
use omp_text::{Line, Style, revealed};

/// The call's line, the details and the gate's reason, as rows that fit the width. Empty unless the call is asking.
pub fn question(state: &State, id: CallId, look: &RenderOptions) -> Vec<Line> {
    let Some((call, question)) = state.call(id).and_then(|call| Some((call, call.question()?)))
    else {
        return Vec::new();
    };
    if question.choices.is_some() {
        let mut mark = Line::new(look.theme.symbols.question, look.theme.warning).padded(2);
        let hang = |line| {
            Line::new(line, look.theme.strong)
                .hang(&std::mem::replace(&mut mark, Line::plain("  ")), look.width)
        };
        return question.reason.lines().flat_map(hang).collect();
    }
    let scene = CallView::new(state, id, call, 0);
    let diffs = question.details.iter().filter_map(|detail| match detail {
        Detail::Diff { hunks, .. } => Some(hunks.as_str()),
        _ => None,
    });
    let mark = Line::new(look.theme.symbols.question, look.theme.warning);
    // A command follows in full, so it is not also squeezed into the line.
    let follows = call.profile().kind == ToolKind::Shell && !question.details.is_empty();
    let subject = if follows { Subject::Text(String::new()) } else { tools::subject(&scene) };
    let heading = call::heading(mark, call, subject, call::tally(diff::counts(diffs), look), look);
    let title = heading.to_string();
    let body = look.indented(call::INDENT, |look| {
        let alone = question.details.len() == 1;
        let mut lines = Vec::new();
        for detail in &question.details {
            lines.extend(draw(detail, alone, &title, &scene, look));
        }
        let mark = Line::new(look.theme.symbols.warning, look.theme.warning).padded(2);
        let reason = question.reason.lines().map(Line::plain);
        lines.extend(reason.flat_map(|line| line.hang(&mark, look.width)));
        lines
    });
    std::iter::once(heading).chain(body).collect()
}

fn draw(
    detail: &Detail,
    alone: bool,
    title: &str,
    scene: &CallView,
    look: &RenderOptions,
) -> Vec<Line> {
    let caption = |label: &str, needed: bool| {
        if needed && !label.is_empty() {
            look.muted(revealed(label)).chop(look.width)
        } else {
            Vec::new()
        }
    };
    match detail {
        Detail::Text { label, text } => {
            let text = revealed(text);
            let label =
                if label.is_empty() { Line::default() } else { look.muted(format!("{label}: ")) };
            let labels = std::iter::once(label).chain(std::iter::repeat(Line::default()));
            let lines =
                labels.zip(text.split('\n')).map(|(label, line)| label.with(line, Style::PLAIN));
            lines.flat_map(|line| line.chop(look.width)).collect()
        }
        Detail::Code { label, language, code } => {
            let obvious = scene.call.profile().kind == ToolKind::Shell;
            [caption(label, !obvious), listing(&revealed(code), language, look)].concat()
        }
        Detail::Diff { path, hunks } => {
            let path = scene.relative(path);
            let obvious = alone && title.contains(&format!(" {} ", revealed(path)));
            // A line ending is no hidden character, and in a CRLF file every line has one.
            let hunks = revealed(&hunks.replace("\r\n", "\n"));
            [caption(path, !obvious), diff::diff(path, &hunks, look)].concat()
        }
    }
}

/// The margin tells a new line from a wrapped one: in a shell, that is the difference between a command and a word.
fn listing(code: &str, language: &str, look: &RenderOptions) -> Vec<Line> {
    let symbols = look.theme.symbols;
    let mut highlighter = Highlighter::new(language);
    let rows = code.lines().flat_map(|line| {
        highlighter
            .line(line, &look.theme)
            .chop(look.width.saturating_sub(2))
            .into_iter()
            .enumerate()
    });
    let margin = |index| look.muted(if index == 0 { symbols.vertical } else { symbols.continued });
    rows.map(|(index, row)| margin(index).padded(2).then(&row)).collect()
}
