//! The whole session on one line, and what rewinds have left behind on another.

use omp_engine::Seq;
use omp_replay::{Mark, Timeline};

use omp_text::theme::{Symbols, Theme};
use omp_text::{Line, Style};

struct Glyphs {
    start: &'static str,
    end: &'static str,
    prompt: &'static str,
    position: &'static str,
    parting: &'static str,
    branch: &'static str,
}

const UNICODE: Glyphs =
    Glyphs {
        start: "├", end: "┤", prompt: "●", position: "◆", parting: "┬", branch: "└"
    };
const ASCII: Glyphs =
    Glyphs { start: "|", end: "|", prompt: "o", position: "@", parting: "+", branch: "`" };

/// The track, with a second row if the session has abandoned branches.
pub fn rows(timeline: &Timeline, theme: &Theme, columns: usize) -> Vec<Line> {
    let glyphs = if *theme.symbols == Symbols::ASCII { ASCII } else { UNICODE };
    let (end, line) = (timeline.end(), (theme.symbols.horizontal, theme.muted));
    let width = columns.max(4);
    let column = |seq: Seq| {
        1 + (seq.saturating_sub(1) * (width as Seq - 3) / (end.seq - 1).max(1))
            .min(width as Seq - 3) as usize
    };
    let mut tracks = [vec![line; width], vec![(" ", Style::PLAIN); width]];
    tracks[0][0].0 = glyphs.start;
    tracks[0][width - 1].0 = glyphs.end;
    for branch in &end.abandoned {
        let fork = column(branch.start) - 1;
        tracks[1][fork..=column(branch.end.saturating_sub(1)).max(fork)].fill(line);
        tracks[0][fork].0 = glyphs.parting;
        tracks[1][fork].0 = glyphs.branch;
    }
    let mut put = |seq: Seq, cell| tracks[usize::from(!end.is_on_branch(seq))][column(seq)] = cell;
    let cells = [
        (Mark::Prompt, (glyphs.prompt, Style::PLAIN)),
        (Mark::Failure, (theme.symbols.failure, theme.error)),
    ];
    for (kind, cell) in cells {
        let marks = timeline.marks().iter().filter(|(_, mark)| *mark == kind);
        marks.for_each(|(seq, _)| put(*seq, cell));
    }
    put(timeline.state().seq, (glyphs.position, theme.accent.bold()));

    let shown = if end.abandoned.is_empty() { 1 } else { 2 };
    let draw = |track: &Vec<(&str, Style)>| {
        track.iter().fold(Line::default(), |line, (glyph, style)| line.with(glyph, *style))
    };
    tracks[..shown].iter().map(draw).collect()
}
