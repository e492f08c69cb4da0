//! The few lines that end a turn which did something.

use omp_engine::state::receipt::{CheckRun, FileStat, Receipt, Verdict};

use super::{RenderOptions, duration, notes};
use omp_text::figures::{cost, count};
use omp_text::{Line, Style};

const MAX_CHECKS_SHOWN: usize = 4;
/// A command keeps this many columns, however long its verdict is.
const MIN_COMMAND_COLUMNS: usize = 20;

pub fn draw(receipt: &Receipt, look: &RenderOptions) -> Vec<Line> {
    let margin = look.muted(look.theme.symbols.vertical).padded(2);
    let inner = &RenderOptions { width: look.width.saturating_sub(2), ..*look };
    let mut rows = files(receipt, inner);
    rows.extend(checks(&receipt.checks, inner));
    rows.extend(closing(receipt, inner).wrap(inner.width));

    let mut lines = Vec::new();
    if let Some(end) = &receipt.cut_short {
        lines.extend(notes::cut_short(end, look));
        lines.push(Line::default());
    }
    lines.extend(rows.iter().filter(|row| !row.is_empty()).map(|row| margin.clone().then(row)));
    lines
}

/// A file's name with what became of it, as in `src/new.rs new +12`.
pub fn file_stat(file: &FileStat, look: &RenderOptions) -> Line {
    let mut line = Line::plain(&file.path);
    if let Some(word) = file.status.word() {
        line.push(format!(" {word}"), look.theme.muted);
    }
    line.then(&counts(file.lines.unwrap_or_default(), look))
}

fn counts((added, removed): (usize, usize), look: &RenderOptions) -> Line {
    let mut line = Line::default();
    if added > 0 {
        line.push(format!(" +{added}"), look.theme.success);
    }
    if removed > 0 {
        line.push(format!(" -{removed}"), look.theme.error);
    }
    line
}

/// One row with as many names as fit or, when the look is expanded, a row for each file.
fn files(receipt: &Receipt, look: &RenderOptions) -> Vec<Line> {
    let all = receipt.file_count();
    if all == 0 {
        return Vec::new();
    }
    let mut line = Line::new(format!("{} changed", count(all, "file")), look.theme.strong);
    if all > 1 {
        line.append(&counts(FileStat::total(&receipt.files), look));
    }
    if look.expanded {
        let rows = receipt.files.iter().map(|file| look.cut(file_stat(file, look)));
        return [line].into_iter().chain(rows).collect();
    }
    for (number, file) in receipt.files.iter().enumerate() {
        let gap = if number == 0 { look.theme.symbols.separator } else { ", " };
        let name = look.muted(gap).then(&file_stat(file, look));
        let rest = look.muted(format!(", {} more", all - number));
        let reserved = if number + 1 < all { rest.width() } else { 0 };
        if number > 0 && line.width() + name.width() + reserved > look.width {
            line.append(&rest);
            break;
        }
        line.append(&name);
    }
    vec![look.cut(line)]
}

/// The last checks, and before all others those whose failure still stands.
fn checks(runs: &[CheckRun], look: &RenderOptions) -> Vec<Line> {
    let has_failed = |run: &CheckRun| run.check.verdict == Verdict::Failed;
    let mut order: Vec<_> = (0..runs.len()).collect();
    order.sort_by_key(|&run| has_failed(&runs[run]) && !runs[run].is_stale);
    let hidden = if look.expanded { 0 } else { runs.len().saturating_sub(MAX_CHECKS_SHOWN) };
    let (hidden, shown) = order.split_at_mut(hidden);
    shown.sort_unstable();

    let mut lines = Vec::new();
    if !hidden.is_empty() {
        let mut text = count(hidden.len(), "earlier check");
        let failed = hidden.iter().filter(|run| has_failed(&runs[**run])).count();
        if failed > 0 {
            text += &format!(", of which {failed} failed");
        }
        lines.push(look.cut(look.muted(text)));
    }
    lines.extend(shown.iter().flat_map(|run| check(&runs[*run], look)));
    lines
}

fn check(run: &CheckRun, look: &RenderOptions) -> Vec<Line> {
    let (theme, symbols) = (&look.theme, look.theme.symbols);
    let (mark, mark_style, style) = match run.check.verdict {
        Verdict::Passed if !run.is_stale => (symbols.success, theme.success, theme.success),
        Verdict::Passed => (symbols.warning, theme.warning, Style::PLAIN),
        Verdict::Failed => (symbols.failure, theme.error, theme.error),
        Verdict::Stopped => (symbols.stopped, theme.warning, Style::PLAIN),
        Verdict::Hidden | Verdict::Background => (symbols.question, theme.warning, Style::PLAIN),
    };
    let ending = look.muted(symbols.separator).with(run.ending(), style);
    let room = look.width.saturating_sub(2 + ending.width()).max(MIN_COMMAND_COLUMNS);
    let line = Line::plain(run.check.name()).truncated(room, symbols.ellipsis).then(&ending);
    line.hang(&Line::new(mark, mark_style).padded(2), look.width)
}

fn closing(receipt: &Receipt, look: &RenderOptions) -> Line {
    let mut fields: Vec<_> = receipt.caveats().map(String::from).collect();
    fields.extend(receipt.millis.map(|millis| format!("took {}", duration(millis))));
    if receipt.spent.dollars > 0.0 {
        fields.push(cost(&receipt.spent));
    }
    if receipt.file_count() > 0 && !receipt.is_partial {
        fields.push(format!("/diff {} shows the changes", receipt.turn));
    }
    look.muted(fields.join(look.theme.symbols.separator))
}
