use omp_engine::{Command, UserError};

use super::Slash;
use crate::terminal::app::App;

pub const COMMAND: Slash = Slash {
    arguments: "COMMAND|off",
    value: |app| app.state.until.clone().unwrap_or_default(),
    ..Slash::new("until", "Send the model back to work until a command passes", run)
};

fn run(app: &mut App, words: &str) -> Result<(), UserError> {
    if words.is_empty() {
        let now = app.state.until.as_ref().map(|command| format!("the check is `{command}`"));
        return Err(UserError::usage(now.unwrap_or_else(|| "no check is set".into()))
            .hint("give a command, as in `/until cargo test`, or `off`"));
    }
    let (command, said) = match (words.to_lowercase().as_str(), &app.state.turn) {
        ("off", _) => ("", "turns end when the model stops"),
        (_, Some(_)) => (words, "this turn goes on until the command passes"),
        (_, None) => (words, "the next turn goes on until the command passes"),
    };
    app.ask(Command::SetUntil { command: command.into() }, move |app, ()| app.hint(said));
    Ok(())
}
