//! Server-sent events, from bytes that may be split anywhere.

use bstr::ByteSlice;

use crate::{Failure, FailureKind};

const MAX_FRAME_BYTES: usize = 32 << 20;
const MAX_STRAY_BYTES: usize = 16 << 10;

/// One event of the stream.
pub(super) struct Frame<'a> {
    pub data: &'a [u8],
    /// The stream itself calls this an error, whatever the data says.
    pub is_error: bool,
}

/// Splits a stream of bytes into frames.
#[derive(Default)]
pub(super) struct Splitter {
    unfinished_line: Vec<u8>,
    after_carriage_return: bool,
    data: Vec<u8>,
    is_error: bool,
    /// The start of what was no part of any event: perhaps a web page, or an error as plain JSON.
    pub stray: Vec<u8>,
}

impl Splitter {
    /// Takes bytes off the front of `input` up to the end of the next frame, and gives that frame to `read`.
    pub fn next(
        &mut self,
        input: &mut &[u8],
        read: impl FnOnce(Frame) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        while !input.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) && input[0] == b'\n' {
                *input = &input[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let line = &input[..end.unwrap_or(input.len())];
            if self.data.len() + self.unfinished_line.len() + line.len() > MAX_FRAME_BYTES {
                let message =
                    format!("the server sent an event of over {} MiB", MAX_FRAME_BYTES >> 20);
                return Err(Failure::new(FailureKind::Rejected, message));
            }
            let Some(end) = end else {
                self.unfinished_line.extend_from_slice(std::mem::take(input));
                break;
            };
            self.after_carriage_return = input[end] == b'\r';
            *input = &input[end + 1..];
            if !self.unfinished_line.is_empty() {
                let mut whole = std::mem::take(&mut self.unfinished_line);
                whole.extend_from_slice(line);
                self.add_line(&whole);
            } else if !line.is_empty() {
                self.add_line(line);
            } else {
                return self.end_frame(read);
            }
        }
        Ok(())
    }

    fn add_line(&mut self, line: &[u8]) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (field, value) = line.split_once_str(":").unwrap_or((line, b""));
        let value = value.trim_ascii_start();
        match field {
            b"data" | b"error" => {
                self.is_error |= field == b"error";
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" => self.is_error = value.trim_ascii_end() == b"error",
            b"" | b"id" | b"retry" => {}
            _ => self
                .stray
                .extend(line.bytes().chain(*b"\n").take(MAX_STRAY_BYTES - self.stray.len())),
        }
    }

    fn end_frame(
        &mut self,
        read: impl FnOnce(Frame) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let frame = Frame {
            data: self.data.trim_ascii_end(),
            is_error: std::mem::take(&mut self.is_error),
        };
        let outcome = if frame.data.is_empty() { Ok(()) } else { read(frame) };
        self.data.clear();
        outcome
    }
}
