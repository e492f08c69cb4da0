//! The todo list.

use omp_engine::todo::{self, Status, Todo};

use super::RenderOptions;
use omp_text::{Line, Style};

/// At most `rows` lines, around the first item that is open.
pub fn todos(items: &[Todo], rows: usize, look: &RenderOptions) -> Vec<Line> {
    if items.len() <= rows {
        return items.iter().map(|item| row(item, look)).collect();
    }
    let Some(room) = rows.checked_sub(1) else { return Vec::new() };
    let first = items.iter().position(Todo::is_open).unwrap_or(0).min(items.len() - room);
    let note = look.muted(format!("{} {}", look.theme.symbols.ellipsis, todo::tally(items)));
    items[first..][..room].iter().map(|item| row(item, look)).chain([note]).collect()
}

fn row(item: &Todo, look: &RenderOptions) -> Line {
    let theme = &look.theme;
    let (mark, style) = match item.status {
        Status::Pending => (look.muted("[ ]"), Style::PLAIN),
        Status::InProgress => (Line::new("[>]", theme.accent), theme.strong),
        Status::Done => (Line::new("[x]", theme.success), theme.muted),
        Status::Dropped => (look.muted("[-]"), theme.muted),
    };
    look.cut(mark.with(" ", Style::PLAIN).with(&item.text, style))
}
