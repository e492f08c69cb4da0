//! Untrusted text, as something that a terminal only shows.

use std::borrow::Cow;

use super::width;

pub(super) const TAB_STOP: usize = 4;

/// The text as one line: tabs and line feeds become spaces, and every other control, bidirectional ones too, becomes
/// a sign that names it.
pub fn sanitize(text: &str) -> Cow<'_, str> {
    from_column(text, 0)
}

pub(super) fn from_column(text: &str, mut column: usize) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    let mut measured = 0;
    for character in text.chars() {
        match character {
            '\t' => {
                column += width(&safe[measured..]);
                measured = safe.len();
                safe.extend(std::iter::repeat_n(' ', TAB_STOP - column % TAB_STOP));
            }
            '\n' => safe.push(' '),
            _ if is_control(character) => push_sign(character, &mut safe),
            _ => safe.push(character),
        }
    }
    Cow::Owned(safe)
}

/// As [`sanitize`], for text of many lines, whose tabs and line feeds stay.
pub fn sanitize_lines(text: &str) -> String {
    with_signs(text, is_control)
}

/// As [`sanitize_lines`], for text that the user is asked to approve: characters that take no room get a sign too.
pub fn revealed(text: &str) -> String {
    with_signs(text, |character| is_control(character) || is_invisible(character))
}

fn with_signs(text: &str, needs_sign: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' | '\n' => shown.push(character),
            _ if needs_sign(character) => push_sign(character, &mut shown),
            _ => shown.push(character),
        }
    }
    shown
}

/// What one line of a program's output was meant to show: no escape sequences, and only the last state of a
/// progress bar that redraws itself with carriage returns.
pub fn as_printed(line: &str) -> String {
    let mut states = line.rsplit('\r').map(|state| anstream::adapter::strip_str(state).to_string());
    states.find(|state| !state.is_empty()).unwrap_or_default()
}

fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200d}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}'
    )
}

fn push_sign(character: char, out: &mut String) {
    const CONTROL_PICTURES: u32 = 0x2400;
    match u32::from(character) {
        code @ ..0x20 => out.extend(char::from_u32(CONTROL_PICTURES + code)),
        0x7f => out.push('␡'),
        code => out.push_str(&format!("<U+{code:04X}>")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_loses_its_colours_and_its_overwritten_states() {
        assert_eq!(as_printed("\x1b[32mok\x1b[0m\x1b]0;title\x07\tdone\r"), "ok\tdone");
        assert_eq!(as_printed("10%\r50%\r100%\r\x1b[K"), "100%");
    }

    #[test]
    fn nothing_hides_in_text_that_is_to_be_approved() {
        assert_eq!(revealed("rm x\recho\u{200b} hi\r\n"), "rm x␍echo<U+200B> hi␍\n");
    }
}
