//! Replies recorded from llama.cpp's server.

use super::{Decoded, decode};
use crate::wire::Refusal;
use crate::{Api, FailureKind, Stop};

const SERVED: [(Api, &str); 3] = [
    (Api::AnthropicMessages, "anthropic-messages"),
    (Api::OpenAiCompletions, "chat-completions"),
    (Api::OpenAiResponses, "responses"),
];
const CASES: [&str; 7] = [
    "text",
    "tool-call",
    "parallel-tool-calls",
    "answer-after-tool-result",
    "reasoning",
    "max-tokens",
    "tool-call-cut-by-max-tokens",
];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/../tests/fixtures/streams/llama-{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

pub fn recordings() -> impl Iterator<Item = (Api, String)> {
    SERVED
        .into_iter()
        .flat_map(|(api, name)| CASES.map(|case| (api, fixture(&format!("{name}-{case}.sse")))))
}

#[test]
fn each_recording_gives_what_the_model_said() {
    let mut seen = String::new();
    for case in CASES {
        for (api, name) in SERVED {
            let reply = decode(api, [fixture(&format!("{name}-{case}.sse")).as_bytes()]).unwrap();
            let Decoded { stop, usage, .. } = &reply;
            seen += &format!(
                "{case} on {name}: {stop:?}, {}+{} in, {} out\n",
                usage.input, usage.cache_read, usage.output
            );
            seen.extend(
                reply.outline().iter().map(|part| format!("    {}\n", part.replace('\n', r"\n"))),
            );
        }
    }
    insta::assert_snapshot!(seen);
}

#[test]
fn neither_the_splitting_nor_the_line_ends_change_a_reply() {
    let mut random = fastrand::Rng::with_seed(7);
    for (api, stream) in recordings() {
        let expected = decode(api, [stream.as_bytes()]);
        let with_noise = format!("\u{feff}{}", stream.replace("\n\n", "\n: ping\nid: 1\n\n\n"));
        let unterminated = stream.trim_end().to_owned();
        for variant in [
            stream.replace('\n', "\r\n"),
            stream.replace('\n', "\r"),
            with_noise,
            unterminated,
            stream,
        ] {
            for size in [1, random.usize(2..20), random.usize(20..900)] {
                assert_eq!(decode(api, variant.as_bytes().chunks(size)), expected);
            }
        }
    }
}

#[test]
fn a_reply_that_is_cut_anywhere_is_whole_or_is_tried_again() {
    for (api, name) in SERVED {
        let stream = fixture(&format!("{name}-text.sse"));
        for cut in (0..stream.len()).filter(|cut| *cut < 40 || cut % 7 == 0) {
            match decode(api, [&stream.as_bytes()[..cut]]) {
                Ok(reply) => assert_eq!(
                    (reply.outline().join(""), reply.stop),
                    ("Text: The capital of France is Paris.".into(), Stop::Done)
                ),
                Err(failure) => {
                    assert_eq!(failure.kind, FailureKind::Transient, "at {cut}: {failure:?}")
                }
            }
        }
    }
}

#[test]
fn a_full_context_is_an_overflow() {
    for (_, name) in SERVED {
        let body = fixture(&format!("{name}-context-overflow-http400.json"));
        assert_eq!(
            Refusal { status: 400, headers: &[], body: &body }.failure(0).kind,
            FailureKind::Overflow
        );
    }
}
