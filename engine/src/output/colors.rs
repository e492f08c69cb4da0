//! The colours of a program's output, apart from its text, which is masked and sent to the model without them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Escapes;

const MAX_LINES: usize = 200;

/// A stretch of one line of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ColorRun {
    pub bytes: usize,
    /// From 1 for red to 6 for cyan, as terminals number them. Any other number is the usual colour of text.
    pub color: u8,
    pub bold: bool,
}

/// The runs of each of the last lines, without the blank space at their ends. Empty if nothing is in colour.
pub fn colors(printed: &str) -> Vec<Vec<ColorRun>> {
    let mut pen = ColorRun::default();
    let mut lines: Vec<_> = printed.lines().map(|line| runs(line, &mut pen)).collect();
    while lines.pop_if(|runs| runs.is_empty()).is_some() {}
    lines.drain(..lines.len().saturating_sub(MAX_LINES));
    let is_styled = lines.iter().flatten().any(|run| run.color != 0 || run.bold);
    if is_styled { lines } else { Vec::new() }
}

fn runs(line: &str, pen: &mut ColorRun) -> Vec<ColorRun> {
    let mut pieces: Vec<(ColorRun, String)> = Vec::new();
    let mut escapes = Escapes::default();
    for (index, piece) in line.split('\x1b').enumerate() {
        let is_code = |character: char| character.is_ascii_digit() || character == ';';
        let codes = piece.strip_prefix('[').and_then(|rest| rest.split_once('m'));
        if let Some((codes, _)) = codes.filter(|(codes, _)| index > 0 && codes.chars().all(is_code))
        {
            apply(codes, pen);
        }
        let piece = if index == 0 { piece.to_owned() } else { format!("\x1b{piece}") };
        for (drawing, text) in escapes.strip(&piece).split('\r').enumerate() {
            if drawing > 0 {
                pieces.clear();
            }
            pieces.push((*pen, text.to_owned()));
        }
    }
    while pieces.pop_if(|(_, text)| text.trim().is_empty()).is_some() {}
    if let Some((_, last)) = pieces.last_mut() {
        last.truncate(last.trim_end().len());
    }
    let runs = pieces.into_iter().map(|(pen, text)| ColorRun { bytes: text.len(), ..pen });
    runs.filter(|run| run.bytes > 0).collect()
}

/// Applies the parameters of `ESC [ … m`.
fn apply(codes: &str, pen: &mut ColorRun) {
    let mut codes = codes.split(';').map(|code| code.parse::<u8>().unwrap_or(0));
    while let Some(code) = codes.next() {
        match code {
            0 => *pen = ColorRun::default(),
            1 | 22 => pen.bold = code == 1,
            30..=37 | 39 | 90..=97 => pen.color = code % 10 % 9,
            38 | 48 | 58 => {
                let mut next = || codes.next().unwrap_or(0);
                let color = match (next(), next()) {
                    (2, red) => nearest([red, next(), next()]),
                    (_, index @ ..16) => index % 8,
                    (_, index @ ..232) => nearest([36, 6, 1].map(|step| (index - 16) / step % 6)),
                    _ => 0,
                };
                if code == 38 {
                    pen.color = color;
                }
            }
            _ => {}
        }
    }
}

/// The terminal's own colour that is most like this one. Its number has a bit for each of red, green and blue.
fn nearest(channels: [u8; 3]) -> u8 {
    let [low, high] =
        [channels.iter().min(), channels.iter().max()].map(|end| end.copied().unwrap_or(0));
    let middle = low.midpoint(high);
    channels
        .iter()
        .zip([1, 2, 4])
        .filter(|(channel, _)| **channel > middle)
        .map(|(_, bit)| bit)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_kept_by_line_and_go_on_over_its_end() {
        let printed =
            "a \x1b[1;31m红\nb\x1b[m \n1%\r\x1b[K\x1b[38;2;0;200;0mok\x1b[48;5;1m!\n\x1b[0m\n";
        let run = |bytes, color, bold| ColorRun { bytes, color, bold };
        let expected = [
            vec![run(2, 0, false), run(3, 1, true)],
            vec![run(1, 1, true)],
            vec![run(2, 2, false), run(1, 2, false)],
        ];
        assert_eq!(colors(printed), expected);
        assert!(colors("plain\n").is_empty());
    }
}
