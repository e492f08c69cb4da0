//! Long text, folded to the lines that matter.

use std::borrow::Cow;

use omp_engine::output::ColorRun;
use omp_engine::state::Call;

use super::{RenderOptions, wording};
use omp_text::figures::count;
use omp_text::highlight::Highlighter;
use omp_text::{self as text, Color, Line, Style};

/// The lines shown of work under way.
pub const GLIMPSE: usize = 5;

/// A line of output or code that is longer than this is cut, unless the look is expanded.
const LONGEST_LINE_BYTES: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    All,
    First(usize),
    Last(usize),
    /// The first lines and the last, since the first may be the head of a table.
    Ends(usize, usize),
    /// The last lines, with no count of the others.
    LastUncounted(usize),
    /// The last lines, each cut to one row so that the height holds still.
    Glimpse(usize),
}

impl Keep {
    /// For the output of `call`. If that was cut, a count of the lines that remain would pass for a count of all.
    pub fn of(self, call: &Call) -> Self {
        match self {
            Self::Last(lines) | Self::Ends(_, lines) if call.facts.is_cut => {
                Self::LastUncounted(lines)
            }
            keep => keep,
        }
    }

    pub fn first(lines: usize, look: &RenderOptions) -> Self {
        if look.expanded { Self::All } else { Self::First(lines) }
    }

    pub fn last(lines: usize, look: &RenderOptions) -> Self {
        if look.expanded { Self::All } else { Self::Last(lines) }
    }

    pub fn glimpse(look: &RenderOptions) -> Self {
        if look.expanded { Self::All } else { Self::Glimpse(GLIMPSE) }
    }
}

/// What a program printed.
pub fn printed(output: &str, keep: Keep, style: Style, look: &RenderOptions) -> Vec<Line> {
    printed_in_color(output, &[], keep, style, look)
}

/// As [`printed`], with the colours that the program gave its last lines.
pub fn printed_in_color(
    output: &str,
    colors: &[Vec<ColorRun>],
    keep: Keep,
    style: Style,
    look: &RenderOptions,
) -> Vec<Line> {
    let output = output.trim_start_matches(['\r', '\n']).trim_end();
    let colors = if look.theme.is_colored { colors } else { &[] };
    let colored: Vec<_> = output.lines().rev().zip(colors.iter().rev()).collect();
    let draw = |line: &str| {
        let runs = colored.iter().find(|(own, _)| std::ptr::eq(*own, line));
        if let Some(line) = runs.and_then(|(_, runs)| in_color(line, runs)) {
            return line.wrap(look.width);
        }
        let Some(line) = wording::without_handle(line) else { return Vec::new() };
        let line = &*line;
        let whole = line.len() <= LONGEST_LINE_BYTES || keep == Keep::All;
        let last_state = || line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        let line =
            if whole { line.into() } else { clipped(last_state(), LONGEST_LINE_BYTES, look) };
        let line = Line::new(text::as_printed(&line).trim_end(), style);
        if let Keep::Glimpse(_) = keep { vec![look.cut(line)] } else { line.wrap(look.width) }
    };
    fold(output, keep, draw, |note| note, look)
}

/// `None` unless the runs cover the line exactly. They do not once a secret in it has been masked.
fn in_color(mut text: &str, runs: &[ColorRun]) -> Option<Line> {
    text = text.trim_end();
    let mut line = Line::default();
    for run in runs {
        let (own, rest) = text.split_at_checked(run.bytes)?;
        let style = Color::numbered(run.color).map_or(Style::PLAIN, Style::color);
        line.push(own, if run.bold { style.bold() } else { style });
        text = rest;
    }
    text.is_empty().then_some(line)
}

/// The last lines of work under way. `progress` is the newest of what followed `printed_so_far`.
pub fn under_way(
    printed_so_far: &str,
    progress: &str,
    style: Style,
    look: &RenderOptions,
) -> Vec<Line> {
    let keep = Keep::glimpse(look);
    if progress.is_empty() {
        return printed(printed_so_far, keep, style, look);
    }
    let mut lines = printed(&[printed_so_far, progress].concat(), keep, style, look);
    // Lines may lie between the two, so their number is not known.
    if keep == Keep::Glimpse(lines.len().saturating_sub(1)) {
        lines[0] = note("earlier lines", look);
    }
    lines
}

pub fn code(code: &str, language: &str, keep: Keep, look: &RenderOptions) -> Vec<Line> {
    let mut highlighter = Highlighter::new(language);
    let draw = |line: &str| {
        let line =
            if keep == Keep::All { line.into() } else { clipped(line, LONGEST_LINE_BYTES, look) };
        let line = highlighter.line(&line, &look.theme);
        if let Keep::Glimpse(_) = keep { vec![look.cut(line)] } else { line.chop(look.width) }
    };
    fold(code.trim_end_matches('\n'), keep, draw, |note| note, look)
}

/// Draws only the lines that are kept, and a note in place of the others.
pub fn fold(
    text: &str,
    keep: Keep,
    mut draw: impl FnMut(&str) -> Vec<Line>,
    place_note: impl FnOnce(Line) -> Line,
    look: &RenderOptions,
) -> Vec<Line> {
    let total = text.bytes().filter(|&byte| byte == b'\n').count() + 1;
    match keep {
        // A note in place of one line would save nothing.
        Keep::First(most) if total > most + 1 => {
            let mut lines: Vec<_> = text.lines().take(most).flat_map(draw).collect();
            lines.push(look.cut(place_note(folded(total - most, "more line", look))));
            lines
        }
        Keep::Ends(first, last) if total > first + last + 1 => {
            let mut lines: Vec<_> = text.lines().take(first).flat_map(&mut draw).collect();
            lines.push(look.cut(place_note(folded(total - first - last, "more line", look))));
            lines.extend(text.lines().skip(total - last).flat_map(draw));
            lines
        }
        Keep::Last(most) | Keep::LastUncounted(most) | Keep::Glimpse(most) if total > most + 1 => {
            let last: Vec<_> = text.lines().rev().take(most).collect();
            let note = match keep {
                Keep::LastUncounted(_) => note("earlier lines", look),
                _ => folded(total - most, "earlier line", look),
            };
            let note = look.cut(place_note(note));
            std::iter::once(note).chain(last.into_iter().rev().flat_map(draw)).collect()
        }
        _ => text.lines().flat_map(draw).collect(),
    }
}

/// Stands for things that were left out.
pub fn folded(number: usize, noun: &str, look: &RenderOptions) -> Line {
    note(&count(number, noun), look)
}

/// Stands for what the unfolded conversation shows.
pub fn note(left_out: &str, look: &RenderOptions) -> Line {
    let has_key = !look.expanded && !look.unfold_key.is_empty();
    let key = if has_key { format!(" ({})", look.unfold_key) } else { String::new() };
    let text = format!("{} {left_out}{key}", look.theme.symbols.ellipsis);
    look.cut(Line::new(text, look.theme.muted.fold()))
}

pub fn clipped<'a>(line: &'a str, bytes: usize, look: &RenderOptions) -> Cow<'a, str> {
    match line.floor_char_boundary(bytes) {
        end if end < line.len() => {
            format!("{}{}", &line[..end], look.theme.symbols.ellipsis).into()
        }
        _ => line.into(),
    }
}
