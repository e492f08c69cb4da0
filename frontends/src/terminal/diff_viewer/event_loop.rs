//! The loop around the viewer, on the terminal's alternate screen.

use std::rc::Rc;

use omp_engine::UserError;
use omp_engine::request::GetDiff;

use super::{Action, Viewer};
use crate::terminal::link::Peer;
use crate::terminal::window::{Input, Window};

/// Runs the viewer until the user leaves it. Returns their comments, as text for the next prompt.
pub async fn run(mut viewer: Viewer, session: Rc<dyn Peer>) -> Result<String, UserError> {
    let mut window = Window::open(&viewer.options.theme)?;
    loop {
        match viewer.action.take() {
            Some(Action::Leave) => return Ok(viewer.prompt()),
            Some(action) => {
                if let Err(error) = perform(action, &mut viewer, &session).await {
                    viewer.remark = Some(error.with_hint());
                }
            }
            None => {}
        }
        window.draw(viewer.view(window.size()))?;
        match window.next_input().await? {
            Input::Key(key) => viewer.key(key),
            Input::Paste(text) => viewer.paste(&text),
            Input::Disturbed => {}
        }
    }
}

/// Every action ends with a new diff, also one that fails: the usual cause is a file that has changed meanwhile.
async fn perform(
    action: Action,
    viewer: &mut Viewer,
    session: &Rc<dyn Peer>,
) -> Result<(), UserError> {
    let mut turn = viewer.turn;
    match action {
        Action::Leave => {}
        Action::Load(other) => turn = other,
        Action::Revert(revert) => {
            viewer.remark = Some(match session.ask(revert).await {
                Ok(restored) if restored.failures.is_empty() => {
                    "Put back. /undo takes that back.".into()
                }
                Ok(restored) => restored.failures.join("; "),
                Err(error) => error.with_hint(),
            });
        }
    }
    viewer.replace(session.ask(GetDiff { turn }).await?, turn);
    Ok(())
}
