//! From a reply's bytes to its deltas, on any protocol.

use std::borrow::Cow;

use super::reply_builder::ReplyBuilder;
use super::sse::{Frame, Splitter};
use super::{failure, protocol};
use crate::{Api, Delta, Failure, FailureKind, arguments};

/// One protocol's knowledge of its events.
pub(super) trait Reader: Send {
    fn read(&mut self, data: &str, reply: &mut ReplyBuilder) -> Result<Flow, Failure>;

    /// Ends the parts that the protocol leaves open until the reply is over.
    fn conclude(&mut self, reply: &mut ReplyBuilder) -> Result<(), Failure>;
}

/// Whether more events belong to the reply.
#[derive(PartialEq, Eq)]
pub(super) enum Flow {
    More,
    Over,
}

pub(super) fn parse<'a, T: serde::Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data).map_err(|error| failure::unreadable(data, &error))
}

/// Turns the bytes of one streamed reply into deltas.
pub struct Decoder {
    splitter: Splitter,
    reader: Box<dyn Reader>,
    reply: ReplyBuilder,
    any_frame: bool,
}

impl Decoder {
    pub fn new(api: Api) -> Self {
        let reader = (protocol(api).reader)();
        Self {
            splitter: Splitter::default(),
            reader,
            reply: ReplyBuilder::default(),
            any_frame: false,
        }
    }

    /// Reads more bytes. Bytes after the terminal event are ignored. After a failure, the deltas before it can still be
    /// taken.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() && !self.reply.finished {
            self.splitter.next(&mut bytes, |frame| {
                self.any_frame = true;
                read(frame, &mut *self.reader, &mut self.reply)
            })?;
        }
        Ok(())
    }

    /// Says that no more bytes will come. Succeeds only if the reply is whole.
    pub fn end(&mut self) -> Result<(), Failure> {
        let last_frame = self.feed(b"\n\n");
        match last_frame {
            _ if self.reply.finished => Ok(()),
            Err(failure) if !failure.is_unreadable => Err(failure),
            _ if self.is_whole() => conclude(&mut *self.reader, &mut self.reply),
            _ if !self.any_frame && self.splitter.stray.len() > "event\n".len() => {
                Err(failure::not_a_stream(&String::from_utf8_lossy(&self.splitter.stray)))
            }
            _ => Err(Failure::new(FailureKind::Transient, "the stream ended before the reply did")),
        }
    }

    /// At the end of a body, the request for the reply's next segment, if the server has one. Gemini sends a long reply
    /// in segments, each in answer to the first `request` with a token added.
    pub fn next_segment(&mut self, request: &[u8]) -> Option<Vec<u8>> {
        let token = serde_json::Value::from(self.reply.continuation.take()?);
        self.reply.earlier_output = self.reply.usage.output;
        let opening = format!(r#"{{"continuationToken":{token},"#);
        Some([opening.as_bytes(), request.strip_prefix(b"{")?].concat())
    }

    /// Takes the deltas that have gathered.
    pub fn take(&mut self) -> Vec<Delta> {
        self.reply.take()
    }

    /// Says that the reply has failed, here or on its way. What the server had counted of it becomes the last delta.
    pub fn give_up(&mut self) {
        self.reply.report_usage();
    }

    pub fn has_deltas(&self) -> bool {
        !self.reply.deltas.is_empty()
    }

    /// Whether the server has said why the reply stops. At most its usage and the terminal event are then missing.
    pub fn is_whole(&self) -> bool {
        self.reply.stop.is_some()
    }

    /// Whether the last delta is [`Delta::Finished`].
    pub fn is_finished(&self) -> bool {
        self.reply.finished
    }

    /// A number that grows with the reply, and not with pings. It is 0 until the model has begun.
    pub fn progress(&self) -> usize {
        self.reply.size + usize::from(self.is_whole())
    }
}

fn read(frame: Frame, reader: &mut dyn Reader, reply: &mut ReplyBuilder) -> Result<(), Failure> {
    // The strict check is several times faster than the lossy one.
    let data =
        str::from_utf8(frame.data).map_or_else(|_| String::from_utf8_lossy(frame.data), Cow::from);
    let data = arguments::without_lone_surrogates(&data);
    if frame.is_error {
        return Err(failure::in_stream(&data));
    }
    let flow = reader.read(&data, reply)?;
    reply.check_limits()?;
    if flow == Flow::Over { conclude(reader, reply) } else { Ok(()) }
}

fn conclude(reader: &mut dyn Reader, reply: &mut ReplyBuilder) -> Result<(), Failure> {
    reader.conclude(reply)?;
    reply.finish();
    Ok(())
}
