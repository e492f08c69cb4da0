//! What is said of a session, alike on the screen and in the plain table.

use omp_engine::output::one_line;
use omp_engine::{Millis, Status, TurnEnd};
use omp_store::{Ending, LiveSession};
use omp_text::figures::count;

pub fn title(session: &LiveSession) -> &str {
    if session.title.is_empty() { "(no title)" } else { &session.title }
}

/// What it is doing, or how its last turn ended.
pub fn doing(session: &LiveSession) -> String {
    if let Some(call) = &session.call {
        return one_line(&format!("{} {}", call.tool, call.subject), usize::MAX);
    }
    if let Some((attempt, of)) = session.retry {
        return format!("retry {attempt} of {of}");
    }
    if session.status == Status::Working {
        return "thinking".into();
    }
    let ending = match &session.ending {
        None => "no turn yet".into(),
        Some(Ending { end: TurnEnd::Done, reply, .. }) => format!("done: {}", gist(reply)),
        Some(Ending { end: TurnEnd::Failed { error }, .. }) => {
            format!("failed: {}", one_line(&error.with_hint(), usize::MAX))
        }
        Some(Ending { end: TurnEnd::Cancelled, .. }) => "stopped".into(),
        Some(Ending { end: TurnEnd::Crashed, .. }) => "its process died in mid-turn".into(),
    };
    match session.running_jobs {
        0 => ending,
        jobs => format!("{} running, {ending}", count(jobs, "job")),
    }
}

/// A reply's first line, without the marks of Markdown.
fn gist(reply: &str) -> String {
    let first = reply.lines().next().unwrap_or_default();
    first.trim_start_matches(['#', ' ']).replace("**", "").replace('`', "")
}

/// How long its turn has run, or how long ago the last one ended.
pub fn time(session: &LiveSession, now: Millis) -> String {
    if let Some(started_at) = session.turn_started_at {
        return omp_draw::duration(now.saturating_sub(started_at));
    }
    age(now.saturating_sub(session.ending.as_ref().map_or(session.started_at, |ending| ending.at)))
}

/// Such as `5m ago`.
pub fn age(millis: Millis) -> String {
    match millis / 60_000 {
        0 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// Such as `3 files +12 -4`, or nothing.
pub fn changes(session: &LiveSession) -> String {
    let (added, removed) = session.changes.lines;
    match session.changes.file_count {
        0 => String::new(),
        files => format!("{} +{added} -{removed}", count(files, "file")),
    }
}
