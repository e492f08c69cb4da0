mod adaptations;
mod failures;
mod fuzzed;
mod recorded;
mod replies;
mod requests;

use super::Decoder;
use crate::{Api, Delta, Failure, PartKind, Stop, Usage};

const APIS: [Api; 4] =
    [Api::AnthropicMessages, Api::OpenAiCompletions, Api::OpenAiResponses, Api::Gemini];

#[derive(Debug, PartialEq)]
struct Decoded {
    parts: Vec<DecodedPart>,
    stop: Stop,
    usage: Usage,
}

#[derive(Debug, PartialEq)]
struct DecodedPart {
    kind: PartKind,
    text: String,
    /// `None` until it has ended.
    signature: Option<Option<String>>,
}

impl Decoded {
    /// Each part as `kind: text`.
    fn outline(&self) -> Vec<String> {
        let line = |part: &DecodedPart| match &part.kind {
            PartKind::Call { name, .. } => format!("{name}: {}", part.text),
            kind => format!("{kind:?}: {}", part.text),
        };
        self.parts.iter().map(line).collect()
    }

    fn signature(&self, part: usize) -> Option<&str> {
        self.parts[part].signature.as_ref()?.as_deref()
    }
}

/// Also holds the deltas to their order: started, extended, ended once, and all before the finish.
fn decode<'a>(api: Api, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Decoded, Failure> {
    let mut decoder = Decoder::new(api);
    let mut deltas = Vec::new();
    for chunk in chunks {
        decoder.feed(chunk)?;
        deltas.extend(decoder.take());
    }
    decoder.end()?;
    deltas.extend(decoder.take());
    let Some(Delta::Finished { stop, usage }) = deltas.pop() else {
        panic!("no finish in {deltas:?}")
    };
    let mut parts = Vec::new();
    for delta in deltas {
        match delta {
            Delta::Started { part, kind } => {
                assert_eq!(part as usize, parts.len());
                parts.push(DecodedPart { kind, text: String::new(), signature: None });
            }
            Delta::Extended { part, text } => {
                assert_eq!(parts[part as usize].signature, None);
                parts[part as usize].text += &text;
            }
            Delta::Ended { part, signature } => {
                assert_eq!(parts[part as usize].signature.replace(signature), None)
            }
            Delta::Counted { .. } => {}
            Delta::Finished { .. } => panic!("finished twice"),
        }
    }
    assert!(parts.iter().all(|part| part.signature.is_some()), "a part was left open: {parts:?}");
    Ok(Decoded { parts, stop, usage })
}

/// Each line of `lines` is one event's data. They arrive a byte at a time.
fn events(api: Api, lines: &str) -> Result<Decoded, Failure> {
    let stream: String = lines.lines().map(|line| format!("data: {}\n\n", line.trim())).collect();
    decode(api, stream.as_bytes().chunks(1))
}
