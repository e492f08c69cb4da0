//! omp's own JSONL export, and how the sessions in a file take ids of their own.

use std::collections::{HashMap, HashSet};

use omp_engine::subagents::{self, Parent};
use omp_engine::{Display, Event, FORMAT_VERSION, Record, State, UserError};

use super::{Contents, Line, bad_line};
use crate::export::SubagentHeading;

/// Reads an export, and checks that each event can follow those before it.
pub fn read(lines: impl Iterator<Item = Line>, name: &str) -> Result<Contents, UserError> {
    let (mut whole, mut state, mut awaited) =
        (Contents::default(), State::default(), HashSet::new());
    for line in lines {
        let (number, value) = line?;
        let bad = |fault: &str| bad_line(name, number, fault);
        let unknown = |error: serde_json::Error| {
            let reason = error.to_string();
            let reason = reason.split(", expected one of").next().unwrap_or_default();
            bad(&format!("is no event that this omp knows: {reason}"))
        };
        if value["type"] == "subagent" {
            let SubagentHeading { session } = serde_json::from_value(value).map_err(unknown)?;
            if !awaited.remove(&session) || whole.subagents.iter().any(|(id, _)| *id == session) {
                return Err(bad("begins a subagent that no event before it started"));
            }
            whole.subagents.push((session, Contents::default()));
            state = State::default();
            continue;
        }
        let contents = match whole.subagents.last_mut() {
            Some((_, subagent)) => subagent,
            None => &mut whole,
        };
        if value["type"] == "artifact" {
            contents.artifacts.push(serde_json::from_value(value).map_err(unknown)?);
            continue;
        }
        let mut record: Record = serde_json::from_value(value).map_err(unknown)?;
        if let Some(Record { event: Event::SessionStarted { format: 1, .. }, .. }) =
            contents.records.first()
        {
            record.event.upgrade_from_format_1();
        }
        let due = state.seq + 1;
        match record.event {
            Event::SessionStarted { format, .. } if format > FORMAT_VERSION => {
                let message = format!(
                    "a newer omp wrote {name}: it is in format {format}, and this omp reads format {FORMAT_VERSION}"
                );
                return Err(UserError::new(message).hint("upgrade omp to open it"));
            }
            _ if record.seq != due => {
                let fault = format!("holds event {}, where event {due} is due", record.seq);
                return Err(bad(&fault));
            }
            _ if !state.admits(&record.event) => {
                return Err(bad("holds an event that cannot follow those before it"));
            }
            _ => {
                awaited.extend(subagents::started_by(&record.event).map(str::to_owned));
                state.apply(&record);
                contents.records.push(record);
            }
        }
    }
    // The file may end at a heading.
    whole.subagents.retain(|(_, subagent)| !subagent.records.is_empty());
    Ok(whole)
}

impl Contents {
    /// Its sessions, the main one first, as they are to be stored: each under a new id, and linked by those.
    ///
    /// `new_id` gets a session and, for a subagent, the id that its parent knew it by.
    pub fn imported(mut self, new_id: impl Fn(&Self, &str) -> String) -> Vec<(String, Self)> {
        let subagents = std::mem::take(&mut self.subagents);
        let ids: HashMap<_, _> =
            subagents.iter().map(|(old, it)| (old.clone(), new_id(it, old))).collect();
        let mut sessions = vec![(new_id(&self, ""), self)];
        sessions.extend(subagents.into_iter().map(|(old, subagent)| (ids[&old].clone(), subagent)));

        let mut parents = HashMap::new();
        for (id, contents) in &mut sessions {
            contents.add(Event::SessionImported { id: id.clone() });
            if let Some(parent) = parents.remove(id) {
                contents.add(Event::SessionAdopted { parent });
            }
            for record in &mut contents.records {
                if let Event::CallDisplayed { call, display } = &mut record.event
                    && let Display::SubagentStarted { session, agent, .. } = display
                    && let Some(new) = ids.get(session)
                {
                    session.clone_from(new);
                    let parent = Parent { session: id.clone(), call: *call, agent: agent.clone() };
                    parents.entry(new.clone()).or_insert(parent);
                }
            }
        }
        sessions
    }

    fn add(&mut self, event: Event) {
        let (seq, at) = self.records.last().map_or((1, 0), |last| (last.seq + 1, last.at));
        self.records.push(Record { seq, at, event });
    }
}
