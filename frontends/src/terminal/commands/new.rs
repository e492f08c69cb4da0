use super::{Slash, require_idle};
use crate::terminal::app::Effect;
use crate::terminal::link::Opening;

pub const COMMAND: Slash = Slash {
    aliases: &["clear"],
    ..Slash::new("new", "Start a new session, with the same model", |app, _| {
        require_idle(app)?;
        app.request(Effect::Open(if app.unsaved { Opening::Unsaved } else { Opening::New }));
        Ok(())
    })
};
