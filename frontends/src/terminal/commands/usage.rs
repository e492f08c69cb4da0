use omp_engine::State;
use omp_engine::state::Ledger;

use super::Slash;
use omp_text::figures;
use omp_text::theme::Theme;
use omp_text::{Line, Style};

pub const COMMAND: Slash = Slash {
    aliases: &["cost"],
    value: |app| if has_spent(&app.state) { figures::cost(&app.state.spent) } else { "".into() },
    ..Slash::new("usage", "Show tokens, cache hits and cost, by turn and in all", |app, _| {
        if has_spent(&app.state) {
            app.print(table(&app.state, &app.look.theme, app.size.columns));
        } else {
            app.say("Nothing has been spent yet.");
        }
        Ok(())
    })
};

fn has_spent(state: &State) -> bool {
    !state.ledger.recent_turns.is_empty()
}

fn table(state: &State, theme: &Theme, columns: usize) -> Vec<Line> {
    let Ledger { recent_turns, on_the_side, .. } = &*state.ledger;
    let turns = recent_turns.iter().map(|(turn, spent)| (format!("turn {turn}"), *spent));
    let side = on_the_side.iter().map(|(purpose, spent)| (format!(" of it: {purpose}"), *spent));
    let rows: Vec<_> = turns.chain([("session".to_owned(), state.spent)]).chain(side).collect();

    let total = 1 + recent_turns.len();
    let lines = figures::spending("", &rows).into_iter().enumerate().flat_map(|(row, text)| {
        let style = match row {
            0 => theme.muted,
            _ if row == total => theme.strong,
            _ => Style::PLAIN,
        };
        Line::new(text, style).chop(columns)
    });
    lines.collect()
}
