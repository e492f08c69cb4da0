//! A tool's output on its way to the model: without [`Escapes`], with its progress bars settled ([`Redraws`]), and cut
//! down to an [`Excerpt`].
//!
//! Invariant: each stage takes text in pieces of any size, and holds a bounded amount of it.

mod escapes;
mod excerpt;
mod redraws;

use std::borrow::Cow;

pub use escapes::Escapes;
pub use excerpt::{Excerpt, Kept, WHOLE_BYTES, glimpse_limits};
pub use redraws::Redraws;

/// `1 line`, `2 lines`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `text` as one line of at most `max` characters, and an ellipsis if that cut it.
pub fn one_line(text: &str, max: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// `text` within about `max_bytes`: its start and its end, around a note of how much was left out.
pub(crate) fn clipped(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(max_bytes / 2),
        text.ceil_char_boundary(text.len() - max_bytes / 2),
    );
    let gap = counted((tail - head) as u64, "byte", "bytes");
    format!("{}\n[{gap} left out]\n{}", &text[..head], &text[tail..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_output_comes_out_plain_and_bounded_however_it_is_cut() {
        let samples = [
            "\x1b[1;31m红\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b[2K\x1b[1G\n 10%\r100%\r\nspin |\x08/\nend",
        ];
        omp_test_support::fuzz::fuzz(1_000, &samples, |case| {
            let (mut escapes, mut redraws, mut plain) =
                (Escapes::default(), Redraws::default(), String::new());
            let mut excerpt = Excerpt::within(1024);
            for piece in case.text_pieces() {
                let (piece, mut settled) = (escapes.strip(&piece), String::new());
                plain += &piece;
                redraws.push(&piece, &mut settled);
                excerpt.push(&settled);
            }
            assert_eq!(plain, Escapes::default().strip(&case.text()));
            let shown = excerpt.finish(1, &Kept::All);
            assert!(shown.len() < 1200 && !shown.contains(['\x1b', '\r', '\x08']), "{shown:?}");
        });
    }
}
