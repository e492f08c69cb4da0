//! Stretches of a text's lines, within a limit of bytes.

use std::io::{self, BufRead, Read as _};

use bstr::ByteSlice;
use omp_engine::output::counted;

const MAX_LINE_LENGTH: usize = 16 * 1024;

/// The first and the last of some lines, which count from 1.
pub type Range = (u64, u64);

/// What is shown of a text.
#[derive(Default)]
pub struct Page {
    pub text: String,
    /// The lines that it has, in order.
    pub shown: Vec<Range>,
    /// The lines that were too long to show whole.
    pub cut: Vec<u64>,
}

/// Reads `10-40,90,120-`.
pub fn parse_ranges(written: &str) -> Result<Vec<Range>, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let first = first.trim().parse::<u64>().ok()?.max(1);
        let last = if last.trim().is_empty() { u64::MAX } else { last.trim().parse().ok()? };
        (first <= last).then_some((first, last))
    };
    let ranges = written.split(',').map(range).collect::<Option<_>>();
    ranges.ok_or_else(|| format!("`{written}` is no list of lines, such as `10-40,90-`"))
}

/// The same lines in order, with none twice.
pub fn merged(mut ranges: Vec<Range>) -> Vec<Range> {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let touches = next.0 <= kept.1.saturating_add(1);
        if touches {
            kept.1 = kept.1.max(next.1);
        }
        touches
    });
    ranges
}

/// The lines in `ranges`, or as many as fit in `bytes`. Each stretch says which it is, unless it is the whole text. `total`
/// is the count of lines, if that is known.
pub fn page(
    mut source: impl BufRead,
    ranges: Vec<Range>,
    bytes: usize,
    total: Option<u64>,
) -> io::Result<Page> {
    let (mut page, mut passed, ranges) = (Page::default(), 0, merged(ranges));
    let of = total.map(|total| format!(" of {total}")).unwrap_or_default();
    for (place, &(first, last)) in ranges.iter().enumerate() {
        while passed + 1 < first && source.skip_until(b'\n')? > 0 {
            passed += 1;
        }
        if source.fill_buf()?.is_empty() && passed > 0 {
            let past = format!(
                "line {first} is past its end, as it has {}",
                counted(passed, "line", "lines")
            );
            if place == 0 {
                return Err(io::Error::other(past));
            }
            page.note(&format!("No more: {past}"));
            break;
        }
        let mut is_full = false;
        while passed < last && !source.fill_buf()?.is_empty() {
            let (line, is_cut) = next_line(&mut source, MAX_LINE_LENGTH.min(bytes))?;
            is_full = !page.text.is_empty() && page.text.len() + line.len() > bytes;
            if is_full {
                break;
            }
            page.text.push_str(&line);
            passed += 1;
            page.cut.extend(is_cut.then_some(passed));
        }
        // Between two stretches, a bare label could be taken for the next one's heading.
        let label = if ranges.len() > 1 { "Above: lines" } else { "Lines" };
        let lines = format!("{label} {first}-{passed}");
        page.shown.extend((first <= passed).then_some((first, passed)));
        if is_full {
            let rest =
                std::iter::once((passed + 1, last)).chain(ranges[place + 1..].iter().copied());
            let rest = Vec::from_iter(rest.map(written)).join(",");
            let so_far = if first <= passed { format!("{lines}{of}. ") } else { String::new() };
            page.note(&format!("{so_far}No room for more: continue with :{rest}"));
            break;
        }
        match (source.fill_buf()?.is_empty(), first) {
            (true, 1) => {}
            (true, _) => page.note(&format!("{lines}, to the end")),
            (false, _) => page.note(&format!("{lines}{of}")),
        }
    }
    Ok(page)
}

impl Page {
    /// Adds a line of omp's own.
    pub fn note(&mut self, sentence: &str) {
        let start = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        self.text.extend([start, "[", sentence, ".]\n"]);
    }

    /// The lines that it does not show whole, of `total` in all.
    pub fn unseen(&self, total: u64) -> Vec<Range> {
        let starts = std::iter::once(1).chain(self.shown.iter().map(|(_, last)| last + 1));
        let ends = self.shown.iter().map(|(first, _)| first - 1).chain([total]);
        let gaps = starts.zip(ends).filter(|(first, last)| first <= last);
        merged(gaps.chain(self.cut.iter().map(|line| (*line, *line))).collect())
    }
}

fn written((first, last): Range) -> String {
    if last == u64::MAX { format!("{first}-") } else { format!("{first}-{last}") }
}

/// The line, and whether it was cut.
fn next_line(source: &mut impl BufRead, longest: usize) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    source.take(longest as u64).read_until(b'\n', &mut bytes)?;
    let line = bytes.to_str_lossy();
    let rest = if bytes.ends_with(b"\n") { 0 } else { source.skip_until(b'\n')? };
    if rest == 0 {
        return Ok((line.into_owned(), false));
    }
    let start = line[..line.floor_char_boundary(longest)].trim_end_matches('\u{fffd}');
    Ok((
        format!("{start}[… {rest} more bytes in this line; use `grep` or `bash` to see them]\n"),
        true,
    ))
}
