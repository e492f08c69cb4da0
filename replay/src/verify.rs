//! Checks a whole log: the sequence, every checksum and blob, and the digest of every request.

use omp_engine::{Event, Seq, State, wire};
use omp_store::{Damage, SessionFolder};

use crate::Proof;
use crate::requests::{body, prove};

/// What a check of a whole log found.
#[derive(Debug, Default, PartialEq)]
pub struct Verification {
    /// How many events were read, which is the seq of the last.
    pub events: Seq,
    pub matching_requests: u64,
    pub uncheckable_requests: u64,
    /// The number and the seq of each request that the events before it do not give again.
    pub differing_requests: Vec<(u64, Seq)>,
    /// Damaged files from which every event could still be read.
    pub salvaged: Vec<String>,
    pub damage: Option<Damage>,
}

/// Checks a session's log, trusting no cache.
pub fn verify(folder: &SessionFolder) -> Verification {
    let (mut found, mut state) = (Verification::default(), State::default());
    let mut records = folder.records(1).audited();
    let outcome = records.try_for_each(|record| {
        let record = record?;
        if let Event::RequestStarted { codec, digest, .. } = &record.event {
            match prove(*codec, digest, || wire::digest(&body(&state))) {
                Proof::Matches => found.matching_requests += 1,
                Proof::NotCheckable { .. } => found.uncheckable_requests += 1,
                Proof::Differs => found.differing_requests.push((state.requests + 1, record.seq)),
            }
        }
        state.apply(&record);
        Ok(())
    });
    let salvaged = records.salvaged().to_vec();
    Verification { events: state.seq, salvaged, damage: outcome.err(), ..found }
}
