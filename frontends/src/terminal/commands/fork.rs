use super::Slash;
use crate::terminal::scrubber::Purpose;

pub const COMMAND: Slash =
    Slash::new("fork", "Continue in a new session, from any point of this one", |app, _| {
        app.travel(Purpose::Fork)
    });
