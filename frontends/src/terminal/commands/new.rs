use omp_engine::UserError;

use super::Slash;
use crate::terminal::app::Effect;
use crate::terminal::link::Opening;

pub const COMMAND: Slash = Slash {
    aliases: &["clear"],
    ..Slash::new("new", "Start a new session, with the same model", |app, _| {
        if app.unsaved && app.state.has_work() {
            return Err(UserError::new(
                "with `--no-session`, leaving would stop this session's work",
            )
            .hint("wait for it, or stop a turn with esc and a job with `/jobs`"));
        }
        app.request(Effect::Open(if app.unsaved { Opening::Unsaved } else { Opening::New }));
        Ok(())
    })
};
