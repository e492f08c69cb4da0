use omp_engine::Command;

use super::Slash;

pub const COMMAND: Slash = Slash {
    arguments: "[FOCUS]",
    ..Slash::new("compact", "Summarise the conversation, with emphasis on FOCUS", |app, focus| {
        if app.state.turn.is_some() {
            app.hint("compacting after this step");
        }
        app.send(Command::Compact { focus: focus.to_owned() });
        Ok(())
    })
};
