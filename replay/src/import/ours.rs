//! omp's own JSONL export.

use std::collections::{HashMap, HashSet};

use omp_engine::subagents::Parent;
use omp_engine::{Display, Event, FORMAT_VERSION, Record, State, UserError};
use serde_json::Value;

use super::source::Entries;
use super::{Importer, Sink, Source, derived_id, plain_id};
use crate::export::SubagentHeading;

/// One session of the file.
struct Session<'a> {
    id: String,
    parent: Option<Parent>,
    state: State,
    is_format_1: bool,
    /// It is made at the first event, since a file may end at a heading.
    sink: Option<Box<dyn Sink + 'a>>,
}

/// The id that the file's main session has at its end.
pub fn last_id(source: &Source) -> Result<String, UserError> {
    let (mut lines, mut id) = (source.lines()?, String::new());
    while lines.advance()? {
        let line = lines.text();
        if line.contains("\"session_") || line.contains("\"subagent\"") {
            let entry: Value = serde_json::from_str(line).unwrap_or_default();
            match (entry["type"].as_str(), entry["id"].as_str()) {
                (Some("subagent"), _) => break,
                (Some(_), Some(new)) => id = new.into(),
                _ => {}
            }
        }
    }
    Ok(id)
}

/// Copies an export as the session `id`, and checks that each event can follow those before it.
///
/// With a `key`, the sessions are to be stored: the subagents get ids of their own from it, and are linked by those.
pub fn copy(
    importer: &Importer,
    source: &Source,
    id: &str,
    key: Option<&blake3::Hash>,
) -> Result<(), UserError> {
    let (mut entries, mut session) = (source.entries()?, Session::new(id.into(), None));
    let (mut started, mut taken) = (HashMap::new(), HashSet::from([id.to_owned()]));
    while let Some(value) = entries.read::<Value>()? {
        let unknown = |error: serde_json::Error| {
            let reason = error.to_string();
            let reason = reason.split(", expected one of").next().unwrap_or_default();
            entries.fault(&format!("is no event that this omp knows: {reason}"))
        };
        match (value["type"].as_str(), &mut session.sink) {
            (Some("subagent"), _) => {
                let heading: SubagentHeading = serde_json::from_value(value).map_err(unknown)?;
                let awaited: Option<&(String, Parent)> = started.get(&heading.session);
                let Some((id, parent)) = awaited.filter(|(id, _)| taken.insert(id.clone())) else {
                    return Err(entries.fault("begins a subagent that no event before it started"));
                };
                let next = Session::new(id.clone(), Some(parent.clone()));
                std::mem::replace(&mut session, next).finish(key.is_some())?;
            }
            (Some("artifact"), Some(sink)) => {
                sink.push_artifact(serde_json::from_value(value).map_err(unknown)?)?;
            }
            _ => {
                let mut record: Record = serde_json::from_value(value).map_err(unknown)?;
                session.check(&mut record, &entries)?;
                if let Event::CallDisplayed { call, display } = &mut record.event
                    && let Display::SubagentStarted { session: theirs, agent, .. } = display
                {
                    let (id, _) = started.entry(theirs.clone()).or_insert_with(|| {
                        let id =
                            key.map_or(plain_id(theirs), |key| derived_id(key, theirs, record.at));
                        (
                            id,
                            Parent {
                                session: session.id.clone(),
                                call: *call,
                                agent: agent.clone(),
                            },
                        )
                    });
                    theirs.clone_from(id);
                }
                if session.sink.is_none() {
                    session.sink = Some(importer.destination.create(&session.id)?);
                }
                session.push(record)?;
            }
        }
    }
    importer.warnings.borrow_mut().extend(entries.torn());
    session.finish(key.is_some())
}

impl Session<'_> {
    fn new(id: String, parent: Option<Parent>) -> Self {
        Self { id, parent, state: State::default(), is_format_1: false, sink: None }
    }

    fn check(&mut self, record: &mut Record, entries: &Entries) -> Result<(), UserError> {
        if let Event::SessionStarted { format, .. } = record.event {
            if format > FORMAT_VERSION {
                let name = entries.source().name();
                let message = format!(
                    "a newer omp wrote {name}: it is in format {format}, and this omp reads format {FORMAT_VERSION}"
                );
                return Err(UserError::new(message).hint("upgrade omp to open it"));
            }
            self.is_format_1 = format == 1;
        }
        if self.is_format_1 {
            record.event.upgrade_from_format_1();
        }
        let (seq, due) = (record.seq, self.state.seq + 1);
        if seq != due {
            return Err(entries.fault(&format!("holds event {seq}, where event {due} is due")));
        }
        if !self.state.admits(&record.event) {
            return Err(entries.fault("holds an event that cannot follow those before it"));
        }
        Ok(())
    }

    fn push(&mut self, record: Record) -> Result<(), UserError> {
        super::apply(&mut self.state, &record);
        self.sink.as_mut().map_or(Ok(()), |sink| sink.push(record))
    }

    fn finish(mut self, is_stored: bool) -> Result<(), UserError> {
        let imported = Event::SessionImported { id: self.id.clone(), progress: None };
        let adopted = self.parent.take().map(|parent| Event::SessionAdopted { parent });
        for event in [imported].into_iter().chain(adopted).filter(|_| is_stored) {
            self.push(Record { seq: self.state.seq + 1, at: self.state.updated_at, event })?;
        }
        self.sink.map_or(Ok(()), |sink| sink.finish(&self.state))
    }
}
