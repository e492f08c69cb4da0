use super::Slash;
use crate::terminal::scrubber::Purpose;

pub const COMMAND: Slash = Slash {
    key: "goBack goBack",
    ..Slash::new("rewind", "Go back in the conversation, the files or both", |app, _| {
        app.travel(Purpose::Rewind)
    })
};
