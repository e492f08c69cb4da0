//! One scripted reply, built as a sentence: `thinks("Hm.").says("Hello").waits(&gate).says(", world.")`.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};

use super::Request;
use super::streams::{Block, Ending, Stream};
use crate::Gate;
use crate::http::Connection;
use crate::wait::{DEADLINE, poll};

const BETWEEN_PINGS: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default)]
pub struct Reply {
    steps: Vec<Step>,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    characters_a_delta: Option<usize>,
    tokens: Option<(u64, u64)>,
    cached_tokens: u64,
    cut: bool,
    stays_open: bool,
}

#[derive(Clone, Debug)]
enum Step {
    /// Text or thinking continues the block before it, if that is of its kind.
    Content(Block, String),
    Raw(Vec<u8>),
    Pause(Duration),
    Wait(Gate),
    PingForEver,
    Error(String),
    HangUp,
}

pub fn says(text: &str) -> Reply {
    Reply::default().says(text)
}

pub fn thinks(text: &str) -> Reply {
    Reply::default().thinks(text)
}

pub fn calls(tool: &str, arguments: Value) -> Reply {
    Reply::default().calls(tool, arguments)
}

/// An HTTP error, in the envelope that providers use.
pub fn refuses(status: u16, message: &str) -> Reply {
    raw(error(message).to_string()).status(status)
}

/// A body of exactly these bytes.
pub fn raw(bytes: impl Into<Vec<u8>>) -> Reply {
    Reply::default().raw(bytes).status(200)
}

impl Reply {
    pub fn says(self, text: &str) -> Self {
        self.then(Step::Content(Block::Text, text.into()))
    }

    /// The signature follows when something else starts, or the reply ends.
    pub fn thinks(self, text: &str) -> Self {
        self.then(Step::Content(Block::Thinking, text.into()))
    }

    pub fn calls(self, tool: &str, arguments: Value) -> Self {
        let call = Block::Call { id: None, name: tool.into() };
        self.then(Step::Content(call, arguments.to_string()))
    }

    /// A call with the test's own id, and arguments that need not be JSON.
    pub fn calls_as(self, id: &str, tool: &str, arguments: &str) -> Self {
        self.then(Step::Content(
            Block::Call { id: Some(id.into()), name: tool.into() },
            arguments.into(),
        ))
    }

    /// One chunk of the body, as it is.
    pub fn raw(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Step::Raw(bytes.into()))
    }

    pub fn pauses(self, span: Duration) -> Self {
        self.then(Step::Pause(span))
    }

    pub fn waits(self, gate: &Gate) -> Self {
        self.then(Step::Wait(gate.clone()))
    }

    /// Sends nothing more, until omp gives up.
    pub fn stalls(self) -> Self {
        self.waits(&Gate::new())
    }

    /// Sends nothing more but pings, until omp gives up.
    pub fn only_pings(self) -> Self {
        self.then(Step::PingForEver)
    }

    /// Ends with an error inside the stream.
    pub fn fails(self, message: &str) -> Self {
        self.then(Step::Error(message.into()))
    }

    pub fn hangs_up(self) -> Self {
        self.then(Step::HangUp)
    }

    /// Ends as a reply does that has reached the output limit.
    pub fn cut_by_limit(self) -> Self {
        Self { cut: true, ..self }
    }

    /// Does not end the body after the terminal event.
    pub fn stays_open(self) -> Self {
        Self { stays_open: true, ..self }
    }

    /// The usage to report. Without this: a token for four bytes of the request, and 10 of output.
    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self { tokens: Some((input, output)), ..self }
    }

    /// Tokens read from the cache, besides the input.
    pub fn cached(self, cached_tokens: u64) -> Self {
        Self { cached_tokens, ..self }
    }

    /// The size of a delta, in place of 16 characters.
    pub fn in_deltas_of(self, characters: usize) -> Self {
        Self { characters_a_delta: Some(characters), ..self }
    }

    /// With a status of its own, a reply has none of its protocol's framing.
    pub fn status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub(super) fn send(
        self,
        request: &Request,
        number: usize,
        connection: &mut Connection,
    ) -> io::Result<()> {
        let status = self.status.unwrap_or(200);
        let mut headers: Vec<_> =
            self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        headers.push((
            "content-type",
            if status == 200 { "text/event-stream" } else { "application/json" },
        ));
        connection.start_chunks(status, &headers)?;
        let (input, output) = self.tokens.unwrap_or((request.raw().len() as u64 / 4, 10));
        let ending = Ending { input, output, cached: self.cached_tokens, cut: self.cut };
        let mut stream = Stream::new(request, number, ending);
        if self.status.is_none() {
            send_events(stream.open(), connection)?;
        }
        for step in self.steps {
            match step {
                Step::Content(block, text) => send_events(
                    stream.add(block, &text, self.characters_a_delta.unwrap_or(16)),
                    connection,
                )?,
                Step::Raw(bytes) if bytes.is_empty() => {}
                Step::Raw(bytes) => connection.send_chunk(&bytes)?,
                Step::Pause(span) => std::thread::sleep(span),
                Step::Wait(gate) => hold(&gate, connection)?,
                Step::PingForEver => loop {
                    connection.send_chunk(stream.ping())?;
                    std::thread::sleep(BETWEEN_PINGS);
                },
                Step::Error(message) => {
                    send_events(vec![error(&message)], connection)?;
                    return connection.send_chunk(b"");
                }
                Step::HangUp => return connection.hang_up(),
            }
        }
        if self.status.is_none() {
            send_events(stream.close(), connection)?;
        }
        if self.stays_open {
            hold(&Gate::new(), connection)?;
        }
        connection.send_chunk(b"")
    }
}

fn error(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "api_error", "message": message}})
}

fn send_events(events: Vec<Value>, connection: &mut Connection) -> io::Result<()> {
    events.iter().try_for_each(|event| {
        let name =
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        let data = event.as_str().map_or_else(|| event.to_string(), str::to_owned);
        connection.send_chunk(format!("{name}data: {data}\n\n").as_bytes())
    })
}

/// Outlasts the test's own deadline, so that the test is the one to fail.
fn hold(gate: &Gate, connection: &Connection) -> io::Result<()> {
    let opened =
        poll(DEADLINE * 2, || Some(gate.knock()).filter(|open| *open || connection.is_abandoned()));
    if opened == Some(true) { Ok(()) } else { Err(io::ErrorKind::ConnectionAborted.into()) }
}
