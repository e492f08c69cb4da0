//! A session file is refused with a hint, or becomes a log that the fold admits and that can be resumed.

#![no_main]

use omp_engine::mask::Masker;
use omp_engine::wire::Request;
use omp_engine::{Record, State, UserError};
use omp_replay::import::{Artifact, Destination, Header, Importer, Sink, Source, Surroundings};
use omp_store::SessionFolder;
use serde_json::Value;

/// Checks each session that it is given, and keeps none.
#[derive(Default)]
struct Checker(State);

impl Destination for Checker {
    fn find(&self, _: &str) -> Option<SessionFolder> {
        None
    }

    fn create(&self, _: &str) -> Result<Box<dyn Sink + '_>, UserError> {
        Ok(Box::<Self>::default())
    }

    fn extend(&self, _: &SessionFolder) -> Result<Box<dyn Sink + '_>, UserError> {
        unreachable!("it finds no session")
    }
}

impl Sink for Checker {
    fn push(&mut self, record: Record) -> Result<(), UserError> {
        assert!(record.seq == self.0.seq + 1 && self.0.admits(&record.event), "{record:?}");
        self.0.apply(&record);
        Ok(())
    }

    fn push_artifact(&mut self, _: Artifact) -> Result<(), UserError> {
        Ok(())
    }

    fn finish(self: Box<Self>, _: &State) -> Result<(), UserError> {
        let body = Request::next(&self.0).map(|request| request.encode());
        assert!(body.is_none_or(|body| serde_json::from_slice::<Value>(&body).is_ok()));
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (source, checker) = (Source::text(text.into(), "the file".into()), Checker::default());
    let surroundings =
        Surroundings { masker: &Masker::default(), blob: &|_| Some(vec![0]), model: &|_, _| None };
    let importer = Importer::new(surroundings, &checker);
    if let Err(error) = Header::read(&source).and_then(|header| importer.read(&source, &header)) {
        assert!(error.hint.is_some(), "{}", error.message);
    }
});
