use omp_engine::state::Ledger;
use omp_engine::{State, UserError};

use super::Slash;
use crate::terminal::app::App;
use omp_text::figures;
use omp_text::{Line, Style};

pub const COMMAND: Slash = Slash {
    aliases: &["cost"],
    value: |app| if has_spent(&app.state) { figures::cost(&app.state.spent) } else { "".into() },
    ..Slash::new("usage", "Show tokens, cache hits and cost, by turn and in all", run)
};

fn has_spent(state: &State) -> bool {
    !state.ledger.recent_turns.is_empty()
}

fn run(app: &mut App, _: &str) -> Result<(), UserError> {
    if !has_spent(&app.state) {
        app.say("Nothing has been spent yet.");
        return Ok(());
    }
    let Ledger { recent_turns, on_the_side, .. } = &*app.state.ledger;
    let turns = recent_turns.iter().map(|(turn, spent)| (format!("turn {turn}"), *spent));
    let side = on_the_side.iter().map(|(purpose, spent)| (format!(" of it: {purpose}"), *spent));
    let rows: Vec<_> = turns.chain([("session".to_owned(), app.state.spent)]).chain(side).collect();

    let (theme, total) = (app.look.theme, 1 + recent_turns.len());
    let lines = figures::spending("", &rows).into_iter().enumerate().flat_map(|(row, text)| {
        let style = match row {
            0 => theme.muted,
            _ if row == total => theme.strong,
            _ => Style::PLAIN,
        };
        Line::new(text, style).chop(app.size.columns)
    });
    app.print(lines.collect::<Vec<_>>());
    Ok(())
}
