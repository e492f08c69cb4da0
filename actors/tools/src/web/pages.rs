//! How a long text is cut into pages.

/// Pieces of at most `bytes`, which end with a line where one ends in their second half.
pub fn pages(mut text: &str, bytes: usize) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > bytes {
        let edge = text.floor_char_boundary(bytes).max(text.ceil_char_boundary(1));
        let line_end = text[..edge].rfind('\n').filter(|&at| at >= edge / 2);
        let (page, rest) = text.split_at(line_end.map_or(edge, |at| at + 1));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}

#[cfg(test)]
mod tests {
    #[test]
    fn pages_lose_nothing_and_split_no_character() {
        assert_eq!(super::pages("one\ntwo\n界界界", 7), ["one\n", "two\n", "界界", "界"]);
    }
}
