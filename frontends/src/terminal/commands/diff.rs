use futures_util::FutureExt;
use omp_engine::UserError;
use omp_engine::diff::Diff;
use omp_engine::request::GetDiff;

use super::Slash;
use crate::terminal::app::{App, Effect, update};
use crate::terminal::diff_viewer::{self, Viewer};

pub const COMMAND: Slash = Slash {
    arguments: "[TURN|last]",
    ..Slash::new("diff", "Read the changes, put some back, or comment on them", run)
};

fn run(app: &mut App, words: &str) -> Result<(), UserError> {
    let last_turn = app.state.undo.spans().rev().find_map(|span| span.turn);
    let turn = match words.to_lowercase().as_str() {
        "" => None,
        "last" => last_turn,
        number => Some(number.parse().map_err(|_| {
            UserError::usage(format!("`{words}` is no turn")).hint("give its number, or `last`")
        })?),
    };
    app.request(Effect::Query(Box::new(move |session| {
        let open = async move {
            let diff = session.ask(GetDiff { turn }).await;
            let show = move |app: &mut App, diff: Diff| {
                if diff.files.is_empty() {
                    return say_why_empty(app, &diff);
                }
                let viewer = Viewer::new(diff, turn, last_turn, app.look);
                let comments = diff_viewer::run(viewer, session);
                app.lend_terminal(comments, |app, comments| app.offer(&comments));
            };
            update(move |app| app.on_success(diff, show))
        };
        open.boxed_local()
    })));
    Ok(())
}

fn say_why_empty(app: &mut App, diff: &Diff) {
    for note in &diff.notes {
        app.say(note);
    }
    app.hint("there are no changes to show");
}
