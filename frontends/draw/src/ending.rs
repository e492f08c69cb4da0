//! Where to start in a long text so that only its last rows are laid out.

/// A text up to this long is drawn whole, so that its lists and its highlighting are exactly as they were.
const WHOLE_BYTES: usize = 6 << 10;

/// The offset from which some Markdown still fills `rows`, and the fence of a code block that is open there.
pub fn start(text: &str, columns: usize, rows: usize) -> Option<(usize, &str)> {
    // Four bytes a column is the most that visible text takes, and blank lines may draw nothing.
    let by_bytes = text.ceil_char_boundary(text.len().saturating_sub(4 * columns * rows));
    let by_lines = text[by_bytes..].rmatch_indices('\n').nth(2 * rows);
    let cut = by_lines.map_or(by_bytes, |(index, _)| by_bytes + index + 1);
    if text.len() <= WHOLE_BYTES || cut == 0 {
        return None;
    }
    let before = &text.as_bytes()[..cut];
    let starts_a_line = |index: &usize| *index == 0 || before[index - 1] == b'\n';
    let fences = memchr::memmem::find_iter(before, "```").filter(starts_a_line);
    let open = fences.fold(None, |open, fence| open.xor(Some(fence)));
    let fence = open.and_then(|fence| text[fence..cut].split_inclusive('\n').next());
    Some((cut, fence.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_inside_a_code_block_opens_the_block_again() {
        let ending =
            |text: &str| start(text, 80, 1).map(|(cut, fence)| [fence, &text[cut..]].concat());
        let text = format!("```sh\nls\n```\nThen:\n```rust\n{}", "let a = 1;\n".repeat(1000));
        assert_eq!(ending(&text).unwrap(), "```rust\nlet a = 1;\nlet a = 1;\n");
        let closed = format!("{text}```\n{}", "Prose.\n".repeat(9));
        assert_eq!(ending(&closed).unwrap(), "Prose.\nProse.\n");
        assert_eq!(ending(&text[..2000]), None);
    }
}
