//! The whole conversation on the alternate screen, with every output unfolded, to read and to search.

mod reader;

use std::sync::Arc;

use omp_draw::{RenderOptions, Unfolded};
use omp_engine::state::Block;
use omp_engine::{Millis, State, ToolKind, UserError};
use omp_store::SessionFolder;

use super::chord;
use super::editor::is_typing;
use super::tty::unusable;
use super::window::{Input, Window};
use reader::Reader;

/// How much of the outputs that were cut is read back from their files, newest first.
const MAX_RESTORED_BYTES: u64 = 16 << 20;

/// Shows the conversation as it stands at `now`, until the user leaves.
pub async fn run(
    mut state: State,
    folder: Option<SessionFolder>,
    look: RenderOptions,
    now: Millis,
) -> Result<(), UserError> {
    let mut window = Window::open(&look.theme)?;
    window.draw(vec![look.muted("Unfolding the conversation")].into())?;
    if let Some(folder) = folder {
        restore_cut_outputs(&mut state, &folder);
    }
    let state = Arc::new(state);
    // On another thread, since a long conversation takes a while and the session's records must be read meanwhile.
    let lay_out = async |width: usize| {
        let state = state.clone();
        let work = move || Unfolded::new(&state, &RenderOptions { width, ..look }, now);
        tokio::task::spawn_blocking(work).await.map_err(|error| unusable(error.into()))
    };
    let mut size = window.size();
    let mut reader = Reader::new(lay_out(size.columns).await?, look.theme, size);
    loop {
        let before = std::mem::replace(&mut size, window.size());
        if size.columns != before.columns {
            reader.replace(lay_out(size.columns).await?);
        }
        window.draw(reader.view(size))?;
        match window.next_input().await? {
            Input::Key(key) if is_typing(key).is_none() && chord::is(key, look.unfold_key) => {
                return Ok(());
            }
            Input::Key(key) => reader.key(key),
            Input::Paste(text) => reader.paste(&text),
            Input::Disturbed => {}
        }
        if reader.is_closed {
            return Ok(());
        }
    }
}

/// Gives each command whose output was cut for the model the whole of it, from the file that keeps it.
fn restore_cut_outputs(state: &mut State, folder: &SessionFolder) {
    let mut room = MAX_RESTORED_BYTES;
    for entry in state.entries.iter_mut().rev() {
        let call = entry.block.as_call();
        if !call.is_some_and(|call| call.facts.is_cut && call.profile().kind == ToolKind::Shell) {
            continue;
        }
        let path = folder.artifacts().join(entry.seq.to_string());
        if let Some(left) = path.metadata().ok().and_then(|file| room.checked_sub(file.len()))
            && let Ok(whole) = std::fs::read_to_string(path)
            && let Block::Call(call) = &mut Arc::make_mut(entry).block
        {
            call.output = whole;
            room = left;
        }
    }
}
