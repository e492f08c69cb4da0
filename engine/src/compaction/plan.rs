//! When to compact, and how much.

use super::{CompactionPolicy, request};
use crate::state::{Block, Compaction, Phase, Turn};
use crate::window::{self, Contents};
use crate::{Event, Failure, Seq, State};

/// Compactions that one request may cause before its turn fails, so that none becomes a paid loop.
const MAX_TRIES: u32 = 3;
/// Times that a piece is halved for a server whose window is smaller than it is said to be.
const MAX_HALVINGS: u32 = 6;
/// A bound on the bytes in a token, which no real text reaches.
const MAX_BYTES_PER_TOKEN: u64 = 6;

/// The event that starts a compaction or carries one on, for a turn that is between requests. `None` leaves the next
/// move to the turn itself.
pub fn next(state: &State, turn: &Turn, policy: CompactionPolicy) -> Option<Event> {
    if let Some(compaction) = &turn.compaction {
        return go_on(state, compaction);
    }
    let keep_from = if turn.compaction_asked.is_some() {
        cut(state, usual_keep(state, policy)).or_else(|| cut(state, 0))
    } else if turn.phase == Phase::Working && turn.compactions == 0 && policy.automatic {
        when_full(state, policy)
    } else {
        None
    };
    Some(Event::CompactionStarted { keep_from: keep_from? })
}

fn go_on(state: &State, compaction: &Compaction) -> Option<Event> {
    if compaction.piece_end.is_some() {
        return None;
    }
    let until = request::next_piece_end(state, compaction);
    Some(until.map_or(Event::Compacted, |until| Event::PieceChosen { until }))
}

fn when_full(state: &State, policy: CompactionPolicy) -> Option<Seq> {
    let threshold = policy.threshold(state);
    if window::used(state) <= threshold || cannot_fit(state) {
        return None;
    }
    // Where the prompt and the tools fill the window by themselves, a summary at every step would gain nothing.
    let gains = |keep_from: &Seq| {
        Contents::of_entries(state, state.entries_before(*keep_from)).tokens() > threshold / 8
    };
    cut(state, usual_keep(state, policy)).filter(gains)
}

/// The events that make a refused request fit, if any can. `state` does not hold the failure yet.
pub fn after_refusal(
    state: &State,
    failure: &Failure,
    policy: CompactionPolicy,
) -> Option<Vec<Event>> {
    let (turn, size) = (state.turn.as_ref()?, window::size(state));
    if turn.compaction.is_some() {
        let piece = state.last_reply()?.request_bytes / window::bytes_for(1) as u64;
        return (turn.failures < MAX_HALVINGS)
            .then(|| vec![Event::WindowLowered { tokens: size.min(piece * 3 / 2) / 2 }]);
    }
    if !policy.automatic || turn.compactions >= MAX_TRIES || cannot_fit(state) {
        return None;
    }
    let keep = if turn.compactions == 0 { usual_keep(state, policy) } else { 0 };
    let again = || state.summary.as_ref().and(cut_anywhere(state, 0));
    let keep_from = cut(state, keep).or_else(|| cut(state, 0)).or_else(again)?;
    // The request was too long by the server's count, whatever ours says.
    let lowered = Some(window::used(state) / 10 * 9)
        .filter(|tokens| failure.window.is_none() && *tokens < size);
    let lowered = lowered.map(|tokens| Event::WindowLowered { tokens });
    Some(lowered.into_iter().chain([Event::CompactionStarted { keep_from }]).collect())
}

/// Whether what must stay is too long by itself. A summary would then cost money and the conversation's words for
/// nothing.
fn cannot_fit(state: &State) -> bool {
    let summarised = state.entries_before(cut_anywhere(state, 0).unwrap_or(0)).len();
    let staying = Contents::of_entries(state, &state.entries[summarised..]).bytes();
    (staying + Contents::fixed(state).bytes()) / MAX_BYTES_PER_TOKEN > window::size(state)
}

/// The tokens to keep word for word: a quarter of the room, or the last step if it fits at all, since the model has not
/// read its results yet.
fn usual_keep(state: &State, policy: CompactionPolicy) -> u64 {
    let taken = Contents::fixed(state).tokens() + request::allowance(state);
    let room = policy.threshold(state).saturating_sub(taken);
    let earlier = state.entries_before(state.last_sent().unwrap_or(0)).len();
    let last_step = Contents::of_entries(state, &state.entries[earlier..]).tokens();
    policy.keep_recent_tokens.min(room / 4).max(if last_step <= room { last_step } else { 0 })
}

/// Where to cut so that about `keep` tokens stay, if that leaves anything to summarise.
fn cut(state: &State, keep: u64) -> Option<Seq> {
    cut_anywhere(state, keep)
        .filter(|seq| Contents::of_entries(state, state.entries_before(*seq)).bytes() > 0)
}

/// Where to cut so that about `keep` tokens stay. A cut falls before a message or a reply, so no call is parted from
/// its result. It spares calls under way, and a prompt that the model has not answered yet.
fn cut_anywhere(state: &State, keep: u64) -> Option<Seq> {
    let turn = state.turn.as_ref().filter(|turn| state.last_sent() < Some(turn.seq));
    let unanswered = turn.filter(|turn| turn.prompted).map(|turn| turn.seq);
    let latest = state.open_calls.first().copied().into_iter().chain(unanswered).min();

    let (mut chosen, mut kept) = (latest.is_none().then_some(state.seq + 1), 0);
    for (index, entry) in state.entries.iter().enumerate().rev() {
        kept += Contents::of_entries(state, &state.entries[index..=index]).bytes();
        if kept / window::bytes_for(1) as u64 > keep && chosen.is_some() {
            break;
        }
        if matches!(entry.block, Block::Message(_) | Block::Reply(_))
            && latest.is_none_or(|latest| entry.seq <= latest)
        {
            chosen = Some(entry.seq);
        }
    }
    chosen
}
