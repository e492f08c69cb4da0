//! Leaves out what a program such as an editor draws on the alternate screen, as a terminal's scrollback does.

/// The sequences that enter and leave the alternate screen, without their last byte.
const SWITCHES: [&[u8]; 3] = [b"\x1b[?1049", b"\x1b[?1047", b"\x1b[?47"];

/// A filter for a pseudo-terminal's output, which may be split anywhere.
#[derive(Default)]
pub struct FullScreenFilter {
    is_full_screen: bool,
    /// What may be the start of a switch.
    held: Vec<u8>,
}

impl FullScreenFilter {
    /// Returns the bytes that went to the main screen.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut kept = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            if matches!(byte, b'h' | b'l') && SWITCHES.contains(&self.held.as_slice()) {
                self.is_full_screen = byte == b'h';
                self.held.clear();
                continue;
            }
            self.held.push(byte);
            if !SWITCHES.iter().any(|switch| switch.starts_with(&self.held)) {
                let settled = self.held.len() - usize::from(byte == 0x1b);
                kept.extend(self.held.drain(..settled).filter(|_| !self.is_full_screen));
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_main_screen_is_kept_wherever_the_output_is_split() {
        let output = b"a\x1b[?25l\x1b[?1049h~\x1b[H~\x1b\x1b[?1049lb";
        for at in 0..output.len() {
            let mut filter = FullScreenFilter::default();
            assert_eq!(
                [filter.push(&output[..at]), filter.push(&output[at..])].concat(),
                b"a\x1b[?25lb"
            );
        }
    }
}
