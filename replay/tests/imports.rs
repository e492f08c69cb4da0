//! Damaged session files: each is refused with a reason, or can be read, exported and imported again.

#![allow(clippy::unwrap_used)]

use std::cell::RefCell;
use std::collections::HashSet;

use omp_engine::mask::Masker;
use omp_engine::memory::{Bank, Scoping};
use omp_engine::wire::Request;
use omp_engine::{Event, Record, State, UserError};
use omp_replay::Transcript;
use omp_replay::export::{Context, FORMATS};
use omp_replay::import::{Artifact, Destination, Header, Importer, Sink, Source, Surroundings};
use omp_replay::memory::{Mode, Retention};
use omp_store::{Draft, SessionFolder};
use omp_test_support::fuzz::{Case, fuzz};
use serde_json::{Value, json};

const PEERS: [&str; 4] = ["oh-my-pi", "pi", "claude", "codex"];

fn fixture(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/sessions");
    std::fs::read_to_string(format!("{folder}/{name}.jsonl")).unwrap()
}

/// The records of one session, which is the first that a file starts.
#[derive(Debug, Default)]
struct Contents {
    records: Vec<Record>,
}

#[derive(Default)]
struct InMemory(RefCell<Vec<Contents>>);

impl Destination for InMemory {
    fn find(&self, _: &str) -> Option<SessionFolder> {
        None
    }

    fn create(&self, _: &str) -> Result<Box<dyn Sink + '_>, UserError> {
        self.0.borrow_mut().push(Contents::default());
        Ok(Box::new(Place(self, self.0.borrow().len() - 1)))
    }

    fn extend(&self, _: &SessionFolder) -> Result<Box<dyn Sink + '_>, UserError> {
        unreachable!("it finds no session")
    }
}

struct Place<'a>(&'a InMemory, usize);

impl Sink for Place<'_> {
    fn push(&mut self, record: Record) -> Result<(), UserError> {
        self.0.0.borrow_mut()[self.1].records.push(record);
        Ok(())
    }

    fn push_artifact(&mut self, _: Artifact) -> Result<(), UserError> {
        Ok(())
    }

    fn finish(self: Box<Self>, _: &State) -> Result<(), UserError> {
        Ok(())
    }
}

fn try_read(text: &str, name: &str) -> Result<Contents, UserError> {
    let (source, sessions) = (Source::text(text.into(), name.into()), InMemory::default());
    let surroundings =
        Surroundings { masker: &Masker::default(), blob: &|_| Some(vec![0]), model: &|_, _| None };
    Importer::new(surroundings, &sessions).read(&source, &Header::read(&source)?)?;
    Ok(sessions.0.take().remove(0))
}

fn read(text: &str) -> Option<Contents> {
    let read = try_read(text, "the file");
    read.map_err(|error| assert!(error.message.contains("the file") && error.hint.is_some())).ok()
}

fn ours() -> Vec<String> {
    let lines = |records: Vec<Record>| {
        records.iter().map(|record| format!("{}\n", json!(record))).collect()
    };
    let converted = PEERS.map(|name| lines(read(&fixture(name)).unwrap().records));
    converted.into_iter().chain([fixture("simulated")]).collect()
}

/// Without the lines that would be refused, and numbered anew, or few files would get past the reader.
fn mended(case: &Case) -> String {
    let text = case.text();
    let records = text.lines().filter_map(|line| serde_json::from_str(line).ok());
    let mut state = State::default();
    let line = |record: Record| {
        let record = Record { seq: state.seq + 1, ..record };
        state.admits(&record.event).then(|| state.apply(&record))?;
        Some(format!("{}\n", json!(record)))
    };
    records.filter_map(line).collect()
}

fn check(contents: Contents) -> State {
    assert!(matches!(contents.records[0].event, Event::SessionStarted { .. }));
    assert!(contents.records.iter().zip(1..).all(|(record, seq)| record.seq == seq));
    let mut transcript = Transcript::default();
    let text: String = contents.records.iter().map(|record| transcript.push(record)).collect();
    for line in (text + &transcript.finish()).split('\n').filter(|line| !line.is_empty()) {
        assert!(line.starts_with(['[', '(', ' ']), "{line:?} could pass for the transcript's own");
    }
    let mut state = State::default();
    for record in &contents.records {
        assert!(state.admits(&record.event), "its own export would be refused");
        state.apply(record);
    }
    if let Some(request) = Request::next(&state) {
        serde_json::from_slice::<serde::de::IgnoredAny>(&request.encode()).unwrap();
    }
    state
}

#[test]
fn an_event_that_would_leave_a_reply_open_for_good_is_refused_by_its_line() {
    let start = json!({"type": "session_started", "format": 1, "id": "a", "cwd": "/"});
    let prompt = json!({"type": "message_added", "message": {"text": "go"}});
    let request = json!({"type": "request_started", "codec": 0, "digest": "", "bytes": 0});
    let compaction = json!({"type": "compaction_started", "keep_from": 1});
    for events in
        [vec![&start, &request], vec![&start, &start], vec![&start, &prompt, &request, &compaction]]
    {
        let line = |(seq, event): (u64, &&Value)| {
            format!("{{\"seq\":{seq},\"at\":0,{}\n", &event.to_string()[1..])
        };
        let text: String = (1..).zip(&events).map(line).collect();
        let error = try_read(&text, "it").unwrap_err();
        assert_eq!(
            error.message,
            format!(
                "line {} of it holds an event that cannot follow those before it",
                events.len()
            )
        );
    }
}

#[test]
fn a_fuzzed_file_of_a_peer_becomes_a_session_at_rest() {
    fuzz(300, &PEERS.map(fixture), |case| {
        let state = read(&case.text()).map(check);
        assert!(state.is_none_or(|state| state.is_idle()));
    });
}

#[test]
fn a_fuzzed_export_can_be_read() {
    fuzz(150, &ours(), |case| {
        for text in [case.text().into_owned(), mended(case)] {
            read(&text).map(check);
        }
    });
}

#[test]
fn a_fuzzed_export_can_be_written_in_every_format_and_its_jsonl_loses_nothing() {
    let retention = Retention {
        mode: Mode::LastTurn,
        every_turns: 2,
        overlap_turns: 1,
        context: String::new(),
    };
    let context = Context {
        masker: &Masker::default(),
        retention: &retention,
        bank: &|_| Some(Bank::new("bank", Scoping::Global, "")),
        together: &HashSet::new(),
    };
    fuzz(20, &ours(), |case| {
        let Some(Contents { records }) = read(&mended(case)) else { return };
        let mut draft = Draft::temporary("session").unwrap();
        for record in records.iter() {
            draft.push(record.clone()).unwrap();
        }
        let folder = draft.finish().unwrap();
        for format in FORMATS {
            let mut bytes = Vec::new();
            assert_eq!(format.write_framed(&folder, &context, &mut bytes).unwrap(), None);
            let text = String::from_utf8(bytes).unwrap();
            match format.name {
                "jsonl" => {
                    assert!(text.contains("[masked:") || read(&text).unwrap().records == records)
                }
                "hindsight" => {
                    assert!(serde_json::from_str::<Value>(&text).unwrap()["items"].is_array())
                }
                "html" => assert_eq!(text.matches("<script").count(), 1),
                _ => assert!(!text.contains(|c: char| c.is_control() && !"\n\t".contains(c))),
            }
        }
    });
}
