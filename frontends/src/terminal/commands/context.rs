use omp_engine::UserError;
use omp_engine::rules::Policy;
use omp_engine::window::{self, Contents};

use super::Slash;
use crate::figures::{self, tokens};
use crate::terminal::app::App;
use crate::terminal::text::Line;

pub const COMMAND: Slash = Slash::new("context", "Show what fills the model's window", run);

const BAR_CELLS: usize = 30;

fn run(app: &mut App, _: &str) -> Result<(), UserError> {
    let (state, theme, columns) = (&app.state, app.look.theme, app.size.columns);
    if state.model.is_none() {
        return Err(UserError::new("no model is selected").hint("choose one with `/model`"));
    }
    let (contents, used, size) = (Contents::of(state), window::used(state), window::size(state));
    let policy = app.services.compaction();
    let next = match policy.automatic {
        _ if state.requests == 0 => "The system prompt and the tools join the first message".into(),
        true => format!("Compaction starts at {}", tokens(policy.threshold(size))),
        false => "Only /compact makes room".to_owned(),
    };
    let percent = figures::percent(used, size);
    let heading = format!("{} of {} tokens ({percent}%).", tokens(used), tokens(size));
    let heading = Line::new(heading, theme.strong).with(format!(" {next}."), theme.muted);

    // Only the whole was counted, so each kind gets its share of the bytes.
    let row = |(kind, bytes): (&str, u64)| {
        let share = bytes as f64 / contents.bytes() as f64;
        let count = tokens((share * used as f64).round() as u64);
        let bar = figures::bar(theme.symbols.bar, share, BAR_CELLS.min(columns.saturating_sub(24)));
        let row = Line::plain(format!("{kind:14} {count:>7}  ")).with(bar, theme.accent);
        row.truncated(columns, theme.symbols.ellipsis)
    };
    let rows = contents.by_kind().into_iter().filter(|(_, bytes)| *bytes > 0).map(row);
    app.print(heading.wrap(columns).into_iter().chain(rows).collect::<Vec<_>>());
    Ok(())
}
