use omp_engine::request::GetCompactionThreshold;
use omp_engine::usage::Context;
use omp_engine::{State, UserError};

use super::Slash;
use omp_text::Line;
use omp_text::figures::{self, tokens};
use omp_text::theme::Theme;

pub const COMMAND: Slash = Slash::new("context", "Show what fills the model's window", |app, _| {
    if app.state.model.is_none() {
        return Err(UserError::new("no model is selected").hint("choose one with `/model`"));
    }
    app.query(GetCompactionThreshold {}, |app, threshold| {
        app.print(chart(&app.state, threshold, &app.look.theme, app.size.columns));
    });
    Ok(())
});

const BAR_CELLS: usize = 30;

fn chart(state: &State, threshold: Option<u64>, theme: &Theme, columns: usize) -> Vec<Line> {
    let Context { tokens: used, window: size, parts, .. } = Context::of(state);
    let next = match threshold {
        _ if state.requests == 0 => "The system prompt and the tools join the first message".into(),
        Some(threshold) => format!("Compaction starts at {}", tokens(threshold)),
        None => "Only /compact makes room".to_owned(),
    };
    let percent = figures::percent(used, size);
    let heading = format!("{} of {} tokens ({percent}%).", tokens(used), tokens(size));
    let heading = Line::new(heading, theme.strong).with(format!(" {next}."), theme.muted);

    let row = |(kind, part): (String, u64)| {
        let (share, count) = (part as f64 / used as f64, tokens(part));
        let bar = figures::bar(theme.symbols.bar, share, BAR_CELLS.min(columns.saturating_sub(24)));
        let row = Line::plain(format!("{kind:14} {count:>7}  ")).with(bar, theme.accent);
        row.truncated(columns, theme.symbols.ellipsis)
    };
    let rows = parts.into_iter().map(row);
    heading.wrap(columns).into_iter().chain(rows).collect()
}
