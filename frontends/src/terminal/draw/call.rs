//! A tool call: one line that says what and how it went, and under it only what the reader needs.

use omp_engine::state::{Call, CallStatus};
use omp_engine::{CallId, Caller, Display, Millis, Outcome, State};

use super::output::{self, Keep};
use super::tools::{self, Scene, Subject};
use super::{Look, diff, duration, image, size, spinner};
use crate::terminal::text::{Line, Style};

pub const INDENT: usize = 2;
const FAILURE_LINES: usize = 12;
/// The user ran the command to read its output.
const OWN_LINES: usize = 200;
const DIFF_LINES: usize = 40;
const NESTED_CALLS: usize = 8;
/// A call that was quicker says nothing of its time.
const NOTABLE_MILLIS: Millis = 2000;
const LEAST_SUBJECT_COLUMNS: usize = 12;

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

pub fn draw(state: &State, id: CallId, call: &Call, look: &Look, now: Millis) -> Vec<Line> {
    let scene = Scene::new(state, call, now);
    let mut lines = vec![heading(&scene, mark(call, look, now), facts(&scene, look), look)];
    lines.extend(look.indented(INDENT, |look| {
        let mut body = tools::body(&scene, look);
        body.extend(nested(state, id, call, look, now));
        body
    }));
    lines
}

/// The mark, the tool, what it acts on, and the facts. The subject gives way first.
pub fn heading(scene: &Scene, mark: Line, facts: Line, look: &Look) -> Line {
    let name = tools::name(scene.call);
    let mut line = mark.with(" ", Style::PLAIN).with(name, look.theme.strong);
    let facts = if facts.is_empty() { facts } else { Line::plain("  ").then(&facts) };
    let room = look.width.saturating_sub(line.width() + 1);
    let room = room.saturating_sub(facts.width()).max(room.min(LEAST_SUBJECT_COLUMNS));
    let subject = fitted(tools::subject(scene), room, look);
    if !subject.is_empty() {
        line = line.with(" ", Style::PLAIN).then(&subject);
    }
    look.cut(line.then(&facts))
}

fn fitted(subject: Subject, columns: usize, look: &Look) -> Line {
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
            shortest
        }
    };
    line.truncated(columns, ellipsis)
}

fn mark(call: &Call, look: &Look, now: Millis) -> Line {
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

pub fn outcome_mark(outcome: Outcome, look: &Look) -> Line {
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

fn facts(scene: &Scene, look: &Look) -> Line {
    let call = scene.call;
    let tally = diff::tally(diffs(call).map(|(_, hunks)| hunks), look);
    let summary = call.displays.iter().rev().find_map(|placed| match &placed.display {
        Display::Summary { text } if tally.is_empty() => Some(text.clone()),
        _ => None,
    });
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
    let streamed = Some(call.arguments.len())
        .filter(|&bytes| bytes >= 1000 && call.status == CallStatus::Streaming);
    let private = (call.caller == Caller::User { shared: false }).then(|| "not sent".to_owned());
    let words =
        [verdict.map(String::from).or(summary), time.map(duration), streamed.map(size), private];
    words.into_iter().flatten().fold(tally, |facts, word| {
        let separator = if facts.is_empty() { "" } else { look.theme.symbols.separator };
        facts.with(separator, look.theme.muted).with(word, look.theme.muted)
    })
}

/// The body of a call whose tool has no look of its own: diffs, images, and output where it is of interest.
pub fn plain_body(scene: &Scene, look: &Look) -> Vec<Line> {
    let call = scene.call;
    let mut lines = Vec::new();
    if !scene.is_nested() || look.expanded {
        let several = diffs(call).nth(1).is_some();
        for (path, hunks) in diffs(call) {
            lines.extend(several.then(|| look.cut(Line::plain(scene.relative(path)))));
            // A new file is all additions, and its start is enough to know it by.
            let most = if hunks.starts_with("@@ -0,0 ") { DIFF_LINES / 4 } else { DIFF_LINES };
            lines.extend(diff::folded(hunks, most, look));
        }
    }
    let said_by_diff = !lines.is_empty() && call.outcome() == Some(Outcome::Succeeded);
    if let Some(keep) = kept_output(scene, look).filter(|_| !said_by_diff) {
        let text = if call.progress.is_empty() { &call.output } else { &call.progress };
        let style = if scene.is_own() { Style::PLAIN } else { look.theme.muted };
        lines.extend(output::printed(text, keep, style, look));
    }
    lines.extend(call.images().map(|picture| image::draw(picture, look)));
    lines
}

fn kept_output(scene: &Scene, look: &Look) -> Option<Keep> {
    match scene.call.outcome() {
        None => Some(Keep::glimpse(look)),
        Some(Outcome::Skipped) => None,
        _ if look.expanded => Some(Keep::All),
        _ if scene.is_own() => Some(Keep::Last(OWN_LINES)),
        Some(Outcome::Succeeded) => None,
        _ if scene.is_nested() => Some(Keep::Last(1)),
        Some(Outcome::Cancelled | Outcome::Unknown) => Some(Keep::Last(output::GLIMPSE)),
        Some(Outcome::Failed | Outcome::Refused | Outcome::Unapproved) => {
            Some(Keep::Last(FAILURE_LINES))
        }
    }
}

pub fn own_lines_or(lines: usize, scene: &Scene) -> usize {
    if scene.is_own() { OWN_LINES } else { lines }
}

fn diffs(call: &Call) -> impl Iterator<Item = (&str, &str)> + Clone {
    call.displays.iter().filter_map(|placed| match &placed.display {
        Display::Diff { path, hunks } => Some((path.as_str(), hunks.as_str())),
        _ => None,
    })
}

/// The last of the calls that this one made.
fn nested(state: &State, id: CallId, call: &Call, look: &Look, now: Millis) -> Vec<Line> {
    let end = if let CallStatus::Finished { seq, .. } = call.status { seq } else { state.seq };
    let after = &state.entries[state.entries.partition_point(|entry| entry.seq <= id)..];
    let made = after.iter().take_while(|entry| entry.seq <= end).filter_map(|entry| {
        let made = entry.block.as_call()?;
        (made.caller == Caller::Call { parent: id } && made.question().is_none())
            .then_some((entry.seq, made))
    });
    let whole = look.expanded && call.outcome().is_some();
    let left_out = if whole { 0 } else { made.clone().count().saturating_sub(NESTED_CALLS) };
    let note = (left_out > 0).then(|| output::folded(left_out, "earlier call", look));
    let shown = made.skip(left_out).flat_map(|(id, made)| draw(state, id, made, look, now));
    note.into_iter().chain(shown).collect()
}
