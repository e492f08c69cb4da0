use omp_engine::request::Submit;
use omp_engine::{Delivery, Message};

use super::Slash;

pub const COMMAND: Slash = Slash {
    arguments: "[WISHES]",
    ..Slash::new(
        "init",
        "Have the model write or improve this project's AGENTS.md",
        |app, wishes| {
            // The session expands it, as it does for every frontend.
            let message = Message::from_user(format!("/init {wishes}"));
            app.ask(
                Submit { mentions: true, ..Submit::new(message, Delivery::FollowUp) },
                |_, _| {},
            );
            Ok(())
        },
    )
};
