//! A runner's output and its frames, as one ordered stream.
//!
//! All that the runner and its children print comes raw on one pipe. Before each frame, the runner writes a mark into
//! that pipe, and the frame is taken only then. So no output overtakes a frame or falls behind one.

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem;
use omp_host::process::Exit;

use super::frames::Frame;

/// The runners keep well under this.
const MAX_FRAME_BYTES: usize = 128 << 20;

/// The next thing that a runner has printed, said or done.
#[derive(Debug)]
pub(super) enum RunnerEvent {
    Output(Bytes),
    Frame(Frame),
    /// After all that the runner said.
    Exited(Exit),
}

/// Puts what is read from a runner's two pipes into one order.
#[derive(Default)]
pub(super) struct OutputMerger {
    /// What has been read from each pipe, and not yet taken.
    pub output: BytesMut,
    pub frames: BytesMut,
    /// Once it is set, nothing more will be read.
    pub exit: Option<Exit>,
    mark: Vec<u8>,
    /// The frame that a mark has announced, as far as it has come.
    announced: Option<Vec<u8>>,
}

impl OutputMerger {
    pub fn new(token: &str) -> Self {
        // No text has these two bytes, so listing the runner's arguments makes no mark.
        Self { mark: [b"\xff", token.as_bytes(), b"\xfe"].concat(), ..Self::default() }
    }

    pub fn awaits_frame(&self) -> bool {
        self.announced.is_some()
    }

    /// Takes the next event, or `None` if more has to be read first. A bad frame is taken too, as an error.
    pub fn take(&mut self) -> serde_json::Result<Option<RunnerEvent>> {
        if self.announced.is_none() {
            match before_mark(&self.output, &self.mark) {
                0 if self.output.starts_with(&self.mark) => self.output.advance(self.mark.len()),
                0 if self.exit.is_some() && !self.output.is_empty() => {
                    return Ok(Some(RunnerEvent::Output(self.output.split().freeze())));
                }
                0 => return Ok(self.exit.map(RunnerEvent::Exited)),
                length => {
                    return Ok(Some(RunnerEvent::Output(self.output.split_to(length).freeze())));
                }
            }
        }
        let mut frame = self.announced.take().unwrap_or_default();
        let end = memchr::memchr(b'\n', &self.frames).map(|end| end + 1);
        frame.extend_from_slice(&self.frames.split_to(end.unwrap_or(self.frames.len())));
        if end.is_some() || self.exit.is_some() || frame.len() > MAX_FRAME_BYTES {
            return Ok(Some(RunnerEvent::Frame(serde_json::from_slice(&frame)?)));
        }
        self.announced = Some(frame);
        Ok(None)
    }
}

/// How many bytes come before the first mark, or before what may turn out to be one.
fn before_mark(bytes: &[u8], mark: &[u8]) -> usize {
    let unfinished = || {
        let mut starts = bytes.len().saturating_sub(mark.len())..bytes.len();
        starts.find(|&start| mark.starts_with(&bytes[start..]))
    };
    memmem::find(bytes, mark).or_else(unfinished).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;
    use omp_test_support::fuzz::fuzz;

    use super::*;

    const MARK: &[u8] = b"\xffmark\xfe";
    const FRAMES: &str = r#"{"type":"ready","version":"3.11.2"}
{"type":"started"}
{"type":"display","bundle":{"image/png":"iVBORw0KGgo=","application/json":"[\n  1\n]"}}
{"type":"display","bundle":{"text/html":"<table><tr><td><b>1</b></td></tr></table><ul><li>é</ul>"}}
{"type":"status","op":"read","text":"a.txt, 5 characters"}
{"type":"call","id":1,"name":"bash","arguments":"{\"command\": \"ls\"}"}
{"type":"done","failed":false}
"#;

    /// All that is heard up to the exit, with each frame in its place in the output.
    fn hear(output: &[&[u8]], frames: &[&[u8]]) -> Vec<u8> {
        let (mut merger, mut heard) = (OutputMerger::new("mark"), Vec::new());
        let (mut output, mut frames) = (output.iter(), frames.iter());
        loop {
            match merger.take() {
                Ok(Some(RunnerEvent::Exited(_))) => return heard,
                Ok(Some(RunnerEvent::Output(bytes))) => heard.extend_from_slice(&bytes),
                Ok(Some(RunnerEvent::Frame(frame))) => heard.extend(describe(Ok(frame))),
                Err(fault) => heard.extend(describe(Err(fault))),
                Ok(None) => {
                    let (pipe, unread) = if merger.awaits_frame() {
                        (&mut frames, &mut merger.frames)
                    } else {
                        (&mut output, &mut merger.output)
                    };
                    let Some(piece) = pipe.next() else {
                        output.by_ref().for_each(|piece| merger.output.extend_from_slice(piece));
                        merger.exit = Some(Exit::Code(0));
                        continue;
                    };
                    unread.extend_from_slice(piece);
                }
            }
        }
    }

    fn describe(frame: serde_json::Result<Frame>) -> Vec<u8> {
        match frame {
            Ok(Frame::Display { bundle }) => format!("{:?}", bundle.into_text()).into(),
            frame => format!("{:?}", frame.ok()).into(),
        }
    }

    fn expected(output: &[u8], frames: &[u8]) -> Vec<u8> {
        let (mut stretches, mut lines) = (output.split_str(MARK), frames.lines_with_terminator());
        let first = stretches.next().unwrap_or_default().to_vec();
        stretches.fold(first, |mut heard, stretch| {
            heard.extend(describe(serde_json::from_slice(lines.next().unwrap_or_default())));
            [&heard, stretch].concat()
        })
    }

    #[test]
    fn fuzzed_frames_are_each_heard_or_refused_in_their_place_however_they_are_cut() {
        let output = [b"printed", MARK].concat().repeat(9);
        fuzz(1_000, &[FRAMES], |case| {
            assert_eq!(hear(&[&output], &case.pieces()), expected(&output, &case.bytes));
        });
    }

    #[test]
    fn fuzzed_output_is_heard_whole_and_in_order_however_it_is_cut() {
        let samples = [[b"a\xffb\n", MARK, b"\xffmar", MARK].concat().repeat(3), MARK.repeat(7)];
        fuzz(1_000, &samples, |case| {
            let frames = FRAMES.as_bytes();
            assert_eq!(hear(&case.pieces(), &[frames]), expected(&case.bytes, frames));
        });
    }

    #[test]
    fn a_mark_that_a_read_cut_in_two_is_held_back_and_nothing_else_is() {
        let stream = b"a\xffb\xffmark\xfec";
        let given: Vec<_> =
            (0..=stream.len()).map(|read| before_mark(&stream[..read], MARK)).collect();
        assert_eq!(given, [0, 1, 1, 3, 3, 3, 3, 3, 3, 3, 3]);
    }

    #[test]
    fn last_words_that_look_like_the_start_of_a_mark_are_heard() {
        assert_eq!(hear(&[b"last\xff"], &[]), b"last\xff");
    }
}
