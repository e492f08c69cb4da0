//! What a recall asks for.

use super::text::{first_characters, has_words, own_words};
use crate::state::Block;
use crate::{Author, State};

const HEADING: &str = "Prior context:";

/// The newest prompt, after what was said in the `turns` user turns up to it. `max_characters` of 0 is no limit.
///
/// `None` when there is no word to search for, which the server would refuse.
pub fn query(state: &State, turns: usize, max_characters: usize) -> Option<String> {
    let mut said = state.entries.iter().rev().filter_map(|entry| match &entry.block {
        Block::Message(said) if said.author == Author::User => {
            Some(("user", own_words(&said.text)))
        }
        Block::Reply(reply) if !reply.is_summary => Some(("assistant", own_words(&reply.text()))),
        _ => None,
    });
    let (_, prompt) = said.find(|(role, _)| *role == "user")?;
    let max = if max_characters == 0 { usize::MAX } else { max_characters };
    let prompt = first_characters(&prompt, max);

    let mut room = (max - prompt.chars().count()).saturating_sub(HEADING.len() + "\n\n\n".len());
    let (mut lines, mut turns_taken) = (Vec::new(), 1);
    while turns_taken < turns
        && let Some((role, text)) = said.next()
    {
        turns_taken += usize::from(role == "user");
        if !text.is_empty() {
            let line = format!("{role}: {text}");
            let Some(left) = room.checked_sub(line.chars().count() + 1) else { break };
            room = left;
            lines.insert(0, line);
        }
    }
    let query = if lines.is_empty() {
        prompt.to_owned()
    } else {
        format!("{HEADING}\n\n{}\n\n{prompt}", lines.join("\n"))
    };
    has_words(&query).then_some(query)
}
