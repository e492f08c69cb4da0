//! How a session and its subagents are linked in their logs.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::output::counted;
use crate::{CallId, Display, Event, Outcome, Seq, State};

/// The session and the call that a subagent works for, as its own log records them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Parent {
    pub session: String,
    /// The `task` call that started the subagent.
    pub call: CallId,
    pub agent: String,
}

/// One subagent, as its parent knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Child {
    /// The `task` call that started it.
    pub call: CallId,
    /// Its task's place in the call, from 1.
    pub number: u32,
    pub session: String,
    pub agent: String,
    pub title: String,
    /// The artifact that holds its whole report, once it has ended.
    pub report: Seq,
    /// Its call has become a job.
    pub is_in_background: bool,
    /// How it ended, with a few words on what it took.
    pub end: Option<(Outcome, String)>,
    /// What it was last known to be doing.
    pub activity: Option<Activity>,
}

/// What a running subagent is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    /// Its task's place in the call, from 1.
    pub number: u32,
    /// How many calls it has started.
    pub calls: u64,
    /// A few words for people, such as `bash cargo test`.
    pub doing: String,
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.calls {
            0 => out.write_str(&self.doing),
            calls => write!(out, "{}, {}", counted(calls, "call", "calls"), self.doing),
        }
    }
}

impl Child {
    /// A few words on what it is doing or, once it has ended, on what it took.
    pub fn status(&self) -> String {
        match (&self.end, &self.activity) {
            (Some((_, summary)), _) => summary.clone(),
            (None, Some(activity)) => activity.to_string(),
            (None, None) => String::new(),
        }
    }
}

impl State {
    /// The subagents that the call has started, in the order of its tasks.
    pub fn subagents_of(&self, call: CallId) -> Vec<&Child> {
        let mut children: Vec<_> = self.subagents.iter().filter(|it| it.call == call).collect();
        children.sort_by_key(|child| child.number);
        children
    }

    /// Notes the start or the end of a subagent, if that is what the call displays.
    pub(crate) fn track_subagent(&mut self, call: CallId, display: &Display) {
        match display {
            Display::SubagentStarted { number, session, agent, title } => {
                let child = Child {
                    call,
                    number: *number,
                    session: session.clone(),
                    agent: agent.clone(),
                    title: title.clone(),
                    report: self.seq,
                    is_in_background: self.subagent_job(call).is_some(),
                    end: None,
                    activity: None,
                };
                Arc::make_mut(&mut self.subagents).push(child);
            }
            Display::SubagentEnded { number, outcome, summary } => {
                self.change_subagents(call, |child| {
                    if child.number == *number {
                        child.end = Some((*outcome, summary.clone()));
                    }
                });
            }
            _ => {}
        }
    }

    /// Notes what the call's subagents are doing. Its preview says the same, for frontends that show only text.
    pub(crate) fn note_activities(&mut self, call: CallId, activities: &[Activity]) {
        self.change_subagents(call, |child| {
            child.activity = activities.iter().find(|it| it.number == child.number).cloned();
        });
        let lines = activities.iter().map(|activity| format!("{}. {activity}\n", activity.number));
        self.change_call(call, |call| call.progress = lines.collect());
    }

    /// Ends the subagents that are still running when the work of their call is over, as after a crash.
    pub(crate) fn cut_off_subagents(&mut self, call: CallId) {
        if self.subagent_job(call).is_none() {
            self.change_subagents(call, |child| {
                child.end.get_or_insert_with(|| (Outcome::Unknown, "cut off".into()));
            });
        }
    }

    pub(crate) fn change_subagents(&mut self, call: CallId, mut change: impl FnMut(&mut Child)) {
        if !self.subagents.iter().any(|child| child.call == call) {
            return;
        }
        for child in Arc::make_mut(&mut self.subagents).iter_mut().filter(|it| it.call == call) {
            change(child);
        }
    }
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
