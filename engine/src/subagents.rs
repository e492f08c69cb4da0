//! How a session and its subagents are linked in their logs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::Call;
use crate::{CallId, Display, Event, Outcome, Seq};

/// The session and the call that a subagent works for, as its own log records them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Parent {
    pub session: String,
    /// The `task` call that started the subagent.
    pub call: CallId,
    pub agent: String,
}

/// One subagent, as its parent's call shows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Child<'a> {
    /// Its task's place in the call, from 1.
    pub number: u32,
    pub session: &'a str,
    pub agent: &'a str,
    pub title: &'a str,
    /// The artifact that holds its whole report, once it has ended.
    pub report: Seq,
    /// How it ended, with a few words on what it took.
    pub end: Option<(Outcome, &'a str)>,
    /// What it is doing.
    pub activity: &'a str,
}

/// The subagents that the call has started, in the order of its tasks.
pub fn children(call: &Call) -> Vec<Child<'_>> {
    let mut children = Vec::new();
    for placed in &call.displays {
        match &placed.display {
            Display::SubagentStarted { number, session, agent, title } => children.push(Child {
                number: *number,
                session,
                agent,
                title,
                report: placed.seq,
                end: None,
                activity: activity(&call.progress, *number),
            }),
            Display::SubagentEnded { number, outcome, summary } => {
                if let Some(child) = children.iter_mut().find(|child| child.number == *number) {
                    child.end = Some((*outcome, summary));
                }
            }
            _ => {}
        }
    }
    children.sort_by_key(|child| child.number);
    children
}

/// The session of the subagent that the event starts, if it starts one.
pub fn started_by(event: &Event) -> Option<&str> {
    match event {
        Event::CallDisplayed { display: Display::SubagentStarted { session, .. }, .. } => {
            Some(session)
        }
        _ => None,
    }
}

/// One subagent's line in the progress of a `task` call.
pub fn progress_line(number: u32, activity: &str) -> String {
    format!("{number}. {activity}\n")
}

fn activity(progress: &str, number: u32) -> &str {
    let label = format!("{number}. ");
    progress.lines().find_map(|line| line.strip_prefix(&label)).unwrap_or_default()
}
