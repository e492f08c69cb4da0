//! What follows at once from an event: mostly what the user should hear about things that are not what they seem.

use super::{guards, non_answer};
use crate::cache::duplicates;
use crate::window::Contents;
use crate::{Event, Severity, State, Stop, Usage, UserError};

/// Real text has three to five bytes a token. A count this far off means that the model did not read it all.
const SUSPECT_BYTES_A_TOKEN: u64 = 8;
const MIN_SUSPECT_BYTES: u64 = 16_000;

/// `state` already holds `event`.
pub(super) fn on(state: &State, event: &Event) -> Vec<Event> {
    match event {
        Event::ReplyEnded { stop, usage } => on_reply(state, *stop, usage),
        Event::MessageAdded { message } | Event::MessageQueued { message, .. }
            if !message.images.is_empty() =>
        {
            let blind = state.model.iter().filter(|model| !model.vision);
            let text =
                |name| format!("{name} cannot see images, so it gets a note in their place.");
            blind.map(|model| warning(text(model.name()))).collect()
        }
        Event::CallFinished { call, .. } => duplicates::find(state, *call).into_iter().collect(),
        Event::PromptBlocked if state.turn.as_ref().is_some_and(|turn| turn.stopping.is_some()) => {
            let text = "The model will not get your last message, since the turn ended before any hooks on prompts \
                        could let it through. Send it again if you want it to.";
            vec![warning(text.into())]
        }
        Event::ImagesDropped { .. } => {
            vec![warning(
                "The request could not hold its images, so some gave way to notes.".into(),
            )]
        }
        _ => Vec::new(),
    }
}

pub(super) fn warning(text: String) -> Event {
    Event::Noticed { severity: Severity::Warning, text }
}

fn on_reply(state: &State, stop: Stop, usage: &Usage) -> Vec<Event> {
    let Some(reply) = state.last_reply() else { return Vec::new() };
    let failure = |message: &str, hint: &str| guards::stop(UserError::new(message).hint(hint));
    let on_stop = match stop {
        Stop::Interrupted => None,
        Stop::Filtered => Some(failure(
            "the provider's filter ended the reply",
            "reword it, or try another model",
        )),
        _ if reply.is_summary && reply.text().trim().is_empty() => Some(failure(
            "the model's summary was empty, so nothing was compacted",
            "try again, or with another model",
        )),
        Stop::Length if reply.is_summary => {
            Some(warning("The summary was cut at its limit, so it may lack its end.".into()))
        }
        Stop::Length if reply.calls().next().is_some() => {
            Some(warning("The model's output limit cut this reply.".into()))
        }
        Stop::Done | Stop::Length | Stop::Paused => None,
    };
    let is_counted = !reply.is_summary && stop != Stop::Interrupted;
    let cut = is_counted.then(|| prompt_cut(state, usage.prompt())).flatten();
    cut.into_iter().flatten().chain(on_stop).chain(non_answer::after(state, reply, stop)).collect()
}

fn prompt_cut(state: &State, tokens: u64) -> Option<[Event; 2]> {
    let before_reply = state.entries_before(state.counted_reply.filter(|_| tokens > 0)?);
    // Images and reasoning take many bytes, and few tokens or none.
    let sent = Contents { images: 0, thinking: 0, ..Contents::of_entries(state, before_reply) };
    let bytes = sent.bytes() + Contents::fixed(state).bytes();
    let was_warned = state.cut_reply.is_some_and(|reply| state.entry(reply).is_some());
    let suspect = bytes > MIN_SUSPECT_BYTES.max(tokens.saturating_mul(SUSPECT_BYTES_A_TOKEN));
    // Another server may only count badly.
    let is_sure = state.model.as_ref().is_some_and(|model| model.compat.truncates_prompts);
    (suspect && (is_sure || !was_warned)).then(|| {
        let count = format!("it counted {tokens} tokens in {} KB of text", bytes / 1000);
        let then = if is_sure {
            guards::prompt_too_long(format!("the server cut the prompt: {count}"))
        } else {
            warning(format!(
                "The server may have cut the prompt: {count}. Give it a larger context."
            ))
        };
        [Event::PromptCutSuspected, then]
    })
}
