//! The loop around the overview, on the terminal's alternate screen.

use std::pin::{Pin, pin};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{Stream, StreamExt};
use omp_actors::session::watch_overview;
use omp_draw::RenderOptions;
use omp_engine::{ErrorKind, UserError};
use omp_host::{Host, WorktreeHome, now};
use omp_store::LiveSession;

use super::{Action, Exit, Overview, actions};
use crate::terminal::window::{Input, Window};

/// Runs the overview, and the sessions that the user opens from it, until they leave it or choose the session `own`.
/// Returns whether another session has been on the screen.
pub async fn run(host: Host, look: RenderOptions, own: Option<String>) -> Result<bool, UserError> {
    let mut overview = Overview::new(look, &host.workspace, own);
    let mut lists = pin!(watch_overview(host.workspace.store()));
    // The first frame has the list already.
    overview.update(lists.next().await.unwrap_or_default());
    overview.worktrees = WorktreeHome::all(&host.workspace);
    let mut has_opened = false;
    while let Exit::Open(id) = show(&mut overview, &host, lists.as_mut()).await?
        && overview.own.as_ref() != Some(&id)
    {
        has_opened = true;
        match actions::open(&host, id).await {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => overview.fail(&error),
            Ok(()) => {}
        }
        overview.wanted = None;
        overview.asked = None;
    }
    Ok(has_opened)
}

async fn show(
    overview: &mut Overview,
    host: &Host,
    mut lists: Pin<&mut impl Stream<Item = Vec<LiveSession>>>,
) -> Result<Exit, UserError> {
    let mut window = Window::open(&overview.look.theme)?;
    let (mut fetches, mut under_way) = (FuturesUnordered::new(), FuturesUnordered::new());
    loop {
        for action in std::mem::take(&mut overview.actions) {
            match action {
                Action::Start(_) => overview.say("Starting the task."),
                Action::Stop(_) => overview.say("Stopping it."),
                Action::Answer(_) | Action::Send { .. } | Action::Dismiss(_) => {}
            }
            under_way.push(async move { (actions::perform(host, action.clone()).await, action) });
        }
        // Leaving would drop what is still on its way.
        if let Some(exit) = overview.exit.take_if(|_| under_way.is_empty()) {
            return Ok(exit);
        }
        if overview.exit.is_some() {
            overview.say("Waiting for your last request to end. Press q to give it up.");
        }
        if let Some(id) = overview.question_to_fetch() {
            fetches.clear();
            fetches.push(actions::fetch(host, id));
        }
        overview.now = now();
        window.draw(overview.view(window.size()))?;
        tokio::select! {
            input = window.next_input() => {
                overview.now = now();
                match input? {
                    Input::Key(key) => {
                        let was_leaving = overview.exit.take().is_some();
                        overview.key(key);
                        if was_leaving && matches!(overview.exit, Some(Exit::Leave)) {
                            return Ok(Exit::Leave);
                        }
                    }
                    Input::Paste(text) => overview.paste(&text),
                    Input::Disturbed => {}
                }
            }
            Some(sessions) = lists.next() => {
                if sessions.len() != overview.sessions.len() {
                    overview.worktrees = WorktreeHome::all(&host.workspace);
                }
                overview.update(sessions);
            }
            Some(fetched) = fetches.next() => {
                overview.now = now();
                match fetched {
                    Ok(Some(state)) => overview.show_question(state),
                    Ok(None) => {}
                    Err(error) => overview.fail(&error),
                }
            }
            Some((result, action)) = under_way.next() => match result {
                Ok(done) => {
                    overview.say(&done.remark);
                    overview.selected = done.started.or(overview.selected.take());
                }
                Err(error) => overview.hand_back(action, &error),
            },
            () = tokio::time::sleep(Duration::from_millis(overview.next_change())) => {}
        }
    }
}
