use omp_engine::request::GetUsage;
use omp_engine::usage::Bill;
use omp_engine::{State, UserError};

use super::Slash;
use crate::terminal::app::App;
use omp_text::figures;
use omp_text::theme::Theme;
use omp_text::{Line, Style};

pub const COMMAND: Slash = Slash {
    aliases: &["cost"],
    arguments: "[MODEL…]",
    value: |app| if has_spent(&app.state) { figures::cost(&app.state.spent) } else { "".into() },
    ..Slash::new("usage", "Explain the cost, and what another model would cost", run)
};

fn run(app: &mut App, models: &str) -> Result<(), UserError> {
    if has_spent(&app.state) {
        let models = models.split_whitespace().map(Into::into).collect();
        app.query(GetUsage { models }, |app, bill| {
            app.print(lines(&bill, &app.look.theme, app.size.columns));
        });
    } else {
        app.say("Nothing has been spent yet.");
    }
    Ok(())
}

fn has_spent(state: &State) -> bool {
    !state.ledger.recent_turns.is_empty()
}

fn lines(bill: &Bill, theme: &Theme, columns: usize) -> Vec<Line> {
    let sections = crate::usage::sections(bill).into_iter().map(|section| {
        let styles = std::iter::once(theme.muted).chain(std::iter::repeat(Style::PLAIN));
        let lines = section.into_iter().zip(styles);
        lines.flat_map(|(text, style)| Line::new(text, style).chop(columns)).collect()
    });
    sections.collect::<Vec<Vec<Line>>>().join(&Line::default())
}
