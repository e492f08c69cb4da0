//! When images give way to notes: first those that the model has seen, and the others only if that is not enough.

use std::sync::Arc;

use crate::state::{Block, Entry};
use crate::{Event, Image, State};

/// The most images in one request, which Anthropic, OpenAI and Gemini all take. A stricter server says so.
const MAX_IMAGES: usize = 100;
const MAX_BASE64_BYTES: usize = 16 << 20;

/// The event that drops images, if the next request would hold too many or too large ones.
pub fn when_too_many(state: &State) -> Option<Event> {
    let (count, bytes) = images(&state.entries)
        .fold((0, 0), |(count, bytes), image| (count + 1, bytes + image.base64.len()));
    (count > MAX_IMAGES || bytes > MAX_BASE64_BYTES).then(|| drop_some(state))?
}

/// The event that drops the oldest images, or `None` if the request has none to drop.
pub fn drop_some(state: &State) -> Option<Event> {
    if state.compaction().is_some() || !state.model.as_ref()?.vision {
        return None;
    }
    let mut cuts = state.last_sent().into_iter().chain([state.seq + 1]);
    let before = cuts.find(|cut| images(state.entries_before(*cut)).next().is_some())?;
    Some(Event::ImagesDropped { before })
}

fn images(entries: &[Arc<Entry>]) -> impl Iterator<Item = &Image> {
    entries.iter().flat_map(|entry| {
        let of_message = if let Block::Message(said) = &entry.block { &*said.images } else { &[] };
        let call = entry.block.as_call().filter(|call| call.is_sent());
        of_message.iter().chain(call.into_iter().flat_map(|call| call.images()))
    })
}
