//! A tool call's own line: what it acts on, and how it went.

mod body;
pub mod tools;

use omp_engine::state::{Call, CallStatus};
use omp_engine::{CallId, Caller, Millis, Outcome, State, ToolKind};

use super::{RenderOptions, diff, duration, output, spinner};
use omp_text::figures::size;
use omp_text::{Line, Style};
use tools::{CallView, Subject};

pub const INDENT: usize = 2;
/// A call that was quicker says nothing of its time.
const NOTABLE_MILLIS: Millis = 2000;
const MIN_SUBJECT_COLUMNS: usize = 12;
/// A card's rows get spaces no further than this, since a window that narrows past them wraps every row in two.
const MAX_FILLED_COLUMNS: usize = 80;

/// Whether the call and those that it made have finished.
pub fn is_final(state: &State, id: CallId) -> bool {
    let within = |mut open: CallId| {
        while let Some(Caller::Call { parent }) = state.call(open).map(|call| call.caller)
            && (id..open).contains(&parent)
        {
            open = parent;
        }
        open == id
    };
    !state.open_calls.iter().copied().any(within)
}

pub fn draw(
    state: &State,
    id: CallId,
    call: &Call,
    look: &RenderOptions,
    now: Millis,
) -> Vec<Line> {
    let scene = CallView::new(state, id, call, now);
    let (mark, facts) = (mark(call, look, now), facts(&scene, look));
    let is_command = call.profile().kind == ToolKind::Shell && call.status != CallStatus::Streaming;
    let mut lines = if is_command && (look.expanded || !scene.is_nested()) {
        tools::bash::heading(label(mark, call, look), &facts, &scene, look)
    } else {
        vec![heading(mark, call, tools::subject(&scene), facts, look)]
    };
    lines.extend(look.indented(INDENT, |look| tools::body(&scene, look)));
    let tints = look.theme.tints;
    let tint = if has_failed(call) {
        tints.failure
    } else {
        tints.card.filter(|_| is_command || lines.len() > 1)
    };
    // A call that another made stands on that one's card.
    let tint = tint.filter(|_| !scene.is_nested());
    let widest = tint.and_then(|_| lines.iter().map(Line::width).max()).unwrap_or_default();
    let columns = widest.min(look.width).min(MAX_FILLED_COLUMNS);
    lines.into_iter().map(|line| line.tinted(tint).filled(columns)).collect()
}

fn has_failed(call: &Call) -> bool {
    matches!(call.outcome(), Some(Outcome::Failed | Outcome::Refused | Outcome::Unapproved))
}

/// The mark and the tool's name.
fn label(mark: Line, call: &Call, look: &RenderOptions) -> Line {
    let style = if has_failed(call) { look.theme.error.bold() } else { look.theme.strong };
    mark.with(" ", Style::PLAIN).with(tools::name(call), style)
}

/// The mark, the tool, what it acts on, and the facts. The subject gives way first.
pub fn heading(
    mark: Line,
    call: &Call,
    subject: Subject,
    facts: Line,
    look: &RenderOptions,
) -> Line {
    let mut line = label(mark, call, look);
    let facts = if facts.is_empty() { facts } else { Line::plain("  ").then(&facts) };
    let room = look.width.saturating_sub(line.width() + 1);
    let room = room.saturating_sub(facts.width()).max(room.min(MIN_SUBJECT_COLUMNS));
    let subject = fitted(subject, room, look);
    if !subject.is_empty() {
        line = line.with(" ", Style::PLAIN).then(&subject);
    }
    look.cut(line.then(&facts))
}

fn fitted(subject: Subject, columns: usize, look: &RenderOptions) -> Line {
    let ellipsis = look.theme.symbols.ellipsis;
    let line = match subject {
        Subject::Text(text) => {
            let mut lines = text.trim().lines();
            let first = output::clipped(lines.next().unwrap_or_default(), 4 * columns, look);
            let more = if lines.next().is_some() { format!(" {ellipsis}") } else { String::new() };
            Line::plain(first).with(more, look.theme.muted)
        }
        // The end of a path says the most, so folders go from its front.
        Subject::Path(path) => {
            let tails = path.match_indices('/').map(|(at, _)| format!("{ellipsis}{}", &path[at..]));
            let mut shortest = Line::plain(&path);
            for tail in tails {
                if shortest.width() <= columns {
                    break;
                }
                shortest = Line::plain(tail);
            }
            shortest.over(look.theme.accent.color.map_or(Style::PLAIN, Style::color))
        }
    };
    line.truncated(columns, ellipsis)
}

fn mark(call: &Call, look: &RenderOptions, now: Millis) -> Line {
    let theme = &look.theme;
    match call.status {
        CallStatus::Streaming | CallStatus::Running => Line::new(spinner(theme, now), theme.accent),
        CallStatus::Waiting | CallStatus::Reviewing | CallStatus::Approved => {
            look.muted(theme.symbols.waiting)
        }
        CallStatus::Asking(_) => Line::new(theme.symbols.question, theme.warning),
        CallStatus::Finished { outcome, .. } => outcome_mark(outcome, look),
    }
}

pub fn outcome_mark(outcome: Outcome, look: &RenderOptions) -> Line {
    let (theme, symbols) = (&look.theme, look.theme.symbols);
    match outcome {
        Outcome::Succeeded => Line::new(symbols.success, theme.success),
        Outcome::Failed | Outcome::Refused | Outcome::Unapproved => {
            Line::new(symbols.failure, theme.error)
        }
        Outcome::Cancelled | Outcome::Unknown => Line::new(symbols.stopped, theme.warning),
        Outcome::Skipped => look.muted(symbols.skipped),
    }
}

fn facts(scene: &CallView, look: &RenderOptions) -> Line {
    let call = scene.call;
    let hunks = body::diffs(call).map(|(_, hunks)| hunks);
    let (shown_lines, changed_lines) = (diff::counts(hunks), call.facts.changed_lines);
    // The tally or the mark may say all that the summary does.
    let has_tally = changed_lines.is_some() || shown_lines != (0, 0);
    let summary = call.summary().filter(|_| !has_tally && !call.facts.is_clean_exit);
    let tally = tally(changed_lines.unwrap_or(shown_lines), look);
    let verdict = match call.outcome() {
        Some(Outcome::Refused) => Some("refused"),
        Some(Outcome::Unapproved) => Some("not approved"),
        Some(Outcome::Cancelled) => Some("stopped"),
        Some(Outcome::Skipped) => Some("not run"),
        Some(Outcome::Unknown) => Some("outcome unknown"),
        Some(Outcome::Succeeded | Outcome::Failed) | None => None,
    };
    let until = if let CallStatus::Finished { at, .. } = call.status { at } else { scene.now };
    let time = call.started_at.map(|start| until.saturating_sub(start));
    // After a crash, the call is closed whenever the session is next opened.
    let time =
        time.filter(|&time| time >= NOTABLE_MILLIS && call.outcome() != Some(Outcome::Unknown));
    let streamed = Some(call.arguments.len() as u64)
        .filter(|&bytes| bytes >= 1000 && call.status == CallStatus::Streaming);
    let private = match call.caller {
        Caller::User { shared: false } => Some("not sent".to_owned()),
        Caller::Until => Some("the check".to_owned()),
        _ => None,
    };
    let ending_style = if has_failed(call) { look.theme.error.bold() } else { look.theme.muted };
    let ending = verdict.or(summary).map(|ending| Line::new(ending, ending_style));
    let others = [time.map(duration), streamed.map(size), private].into_iter().flatten();
    ending.into_iter().chain(others.map(|word| look.muted(word))).fold(tally, |facts, word| {
        let separator = if facts.is_empty() { "" } else { look.theme.symbols.separator };
        facts.with(separator, look.theme.muted).then(&word)
    })
}

/// `+3 -1` in the colours of a diff, without a count of none.
pub fn tally(counts: (usize, usize), look: &RenderOptions) -> Line {
    let theme = &look.theme;
    match counts {
        (0, 0) => Line::default(),
        (added, 0) => Line::new(format!("+{added}"), theme.added),
        (0, removed) => Line::new(format!("-{removed}"), theme.removed),
        (added, removed) => {
            tally((added, 0), look).with(" ", Style::PLAIN).then(&tally((0, removed), look))
        }
    }
}
