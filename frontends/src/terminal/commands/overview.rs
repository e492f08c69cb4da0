use omp_engine::UserError;

use super::Slash;
use crate::terminal::app::{App, Effect, Exit};
use crate::terminal::overview;

pub const COMMAND: Slash =
    Slash::new("overview", "See and steer the live sessions of all projects", run);

fn run(app: &mut App, _: &str) -> Result<(), UserError> {
    app.access.require_write_access()?;
    if app.unsaved {
        return Err(UserError::new("with `--no-session`, omp cannot go on with a saved session")
            .hint("run `omp overview` in another terminal"));
    }
    if app.from_overview {
        app.request(Effect::Exit(Exit::Leave));
        return Ok(());
    }
    let shown = overview::run(app.host.clone(), app.look, Some(app.state.id.clone()));
    app.lend_terminal(shown, |app, has_opened_another| {
        if has_opened_another {
            let title = app.state.title.clone();
            app.draw_again(if title.is_empty() { "new session" } else { &title });
        }
    });
    Ok(())
}
