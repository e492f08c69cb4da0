//! What the user should hear about a reply that came with status 200 and is still not what it seems.

use crate::history::{self, Item, Part};
use crate::state::Block;
use crate::{Event, Severity, State, Stop, TurnEnd, Usage, UserError};

/// Real text has three to five. A count this far off means that the model did not read it all.
const SUSPECT_BYTES_A_TOKEN: u64 = 8;
const LEAST_SUSPECT_BYTES: u64 = 16_000;
const PROMPT_CUT: &str = "The server may have cut the prompt";

/// `pending` holds the reply's events that `state` has not seen yet.
pub(super) fn on_reply(state: &State, pending: &[Event], stop: Stop, usage: &Usage) -> Vec<Event> {
    let warning = |text: String| Event::Noticed { severity: Severity::Warning, text };
    let empty = state.last_reply().is_some_and(|reply| reply.parts.is_empty())
        && !pending.iter().any(|event| matches!(event, Event::PartStarted { .. }));
    let on_stop = match stop {
        Stop::Length => Some(warning("The model's output limit cut this reply.".into())),
        Stop::Done if empty => Some(warning("The model sent an empty reply.".into())),
        Stop::Filtered => {
            let error = UserError::new("the provider's filter ended the reply")
                .hint("reword it, or try another model");
            Some(Event::StopRequested { end: TurnEnd::Failed { error } })
        }
        Stop::Done | Stop::Paused | Stop::Interrupted => None,
    };
    prompt_cut(state, usage.prompt()).map(warning).into_iter().chain(on_stop).collect()
}

fn prompt_cut(state: &State, tokens: u64) -> Option<String> {
    let suspect = |bytes: u64| {
        tokens > 0 && bytes > LEAST_SUSPECT_BYTES.max(tokens.saturating_mul(SUSPECT_BYTES_A_TOKEN))
    };
    let said = || {
        let mut this_epoch = state.entries.iter().skip_while(|entry| entry.seq < state.epoch.seq);
        this_epoch.any(|entry| matches!(&entry.block, Block::Notice { text, .. } if text.starts_with(PROMPT_CUT)))
    };
    if !suspect(state.last_reply()?.request_bytes) || said() {
        return None;
    }
    let bytes = text_bytes(state);
    suspect(bytes).then(|| {
        format!(
            "{PROMPT_CUT}: it counted {tokens} tokens in {} KB of text. Give it a larger context \
             (for Ollama, set OLLAMA_CONTEXT_LENGTH).",
            bytes / 1000
        )
    })
}

/// Without images and reasoning, which take many bytes and few tokens or none.
fn text_bytes(state: &State) -> u64 {
    let of_part = |part: &Part| match part {
        Part::Text { text, .. } => text.len(),
        Part::Call { arguments, .. } => arguments.len(),
        Part::Thinking { .. } | Part::RedactedThinking { .. } => 0,
    };
    let of_item = |item: &Item| match item {
        Item::User { text, .. } => text.len(),
        Item::Assistant(parts) => parts.iter().map(of_part).sum(),
        Item::Results(results) => results.iter().map(|result| result.text.len()).sum(),
    };
    (state.epoch.system.len() + history::of(state).iter().map(of_item).sum::<usize>()) as u64
}
