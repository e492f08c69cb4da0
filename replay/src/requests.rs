//! Past model requests, derived again from the state before each.

use omp_engine::wire::{self, CODEC_VERSION, Request};
use omp_engine::{Event, Record, Seq, State, UserError};
use omp_store::SessionFolder;

/// The body of a past request, with whether it is the one that was sent.
#[derive(Debug)]
pub struct RebuiltRequest {
    /// Its `request_started` event.
    pub seq: Seq,
    pub body: Vec<u8>,
    pub proof: Proof,
}

/// What the logged digest says of a rebuilt body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Matches,
    Differs,
    /// Another version of the codec made the request, which is no damage.
    NotCheckable {
        codec: u32,
    },
}

/// The body of the session's `number`th request, counting from 1.
pub fn request(folder: &SessionFolder, number: u64) -> Result<RebuiltRequest, UserError> {
    let mut state = State::default();
    for record in folder.records(1) {
        let record = record?;
        if state.requests + 1 == number
            && let Some(request) = rebuild(&state, &record)
        {
            return Ok(request);
        }
        state.apply(&record);
    }
    let error = UserError::new(format!("session {} has no request {number}", folder.id()));
    Err(error.hint(match state.requests {
        0 => "it has made none".to_owned(),
        last => format!("choose one from 1 to {last}"),
    }))
}

/// The request that `record` started, if it started one. `before` is the state without it.
pub fn rebuild(before: &State, record: &Record) -> Option<RebuiltRequest> {
    let Event::RequestStarted { codec, digest, .. } = &record.event else { return None };
    let body = body(before);
    let proof = prove(*codec, digest, || wire::digest(&body));
    Some(RebuiltRequest { seq: record.seq, body, proof })
}

pub(crate) fn body(before: &State) -> Vec<u8> {
    Request::next(before).map(|request| request.encode()).unwrap_or_default()
}

pub(crate) fn prove(codec: u32, logged: &str, rebuilt: impl FnOnce() -> String) -> Proof {
    // An earlier version of the codec gave most requests the same bytes as this one does.
    let is_known = codec != wire::UNCHECKABLE && codec <= CODEC_VERSION;
    if is_known && rebuilt() == logged {
        Proof::Matches
    } else if codec == CODEC_VERSION {
        Proof::Differs
    } else {
        Proof::NotCheckable { codec }
    }
}
