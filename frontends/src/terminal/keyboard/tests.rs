use crossterm::event::Event;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Decoder;
use crate::terminal::chord::Chord;

/// The events of pieces that arrive in a row, and then of a pause.
fn decoded<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut decoder = Decoder::default();
    for piece in pieces {
        decoder.push(piece);
    }
    if decoder.awaits_pause() {
        decoder.pause();
    }
    let names = decoder.map(|event| match event {
        Event::Key(key) => Chord::from(key).to_string(),
        Event::Paste(text) => format!("{text:?}"),
        other => format!("{other:?}"),
    });
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_key_is_the_same_in_every_encoding_and_wherever_it_is_split() {
    for (expected, encodings) in [
        ("alt+enter", &["\x1b\r", "\x1b[13;3u", "\x1b[27;3;13~"][..]),
        ("shift+enter", &["\x1b[13;2u", "\x1b[27;2;13~", "\x1b[13;130u"]),
        ("enter", &["\r", "\x1bOM", "\x1b[57414u"]),
        ("shift+tab", &["\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"]),
        (
            "ctrl+c",
            &[
                "\x03",
                "\x1b[99;5u",
                "\x1b[1089::99;5u",
                "\x1b[1089;5u",
                "\x1b[968;5u",
                "\x1b[1489;5u",
                "\x1b[3649::99;5u",
            ],
        ),
        ("alt+b", &["\x1bb", "\x1bи"]),
        ("ctrl+_", &["\x1f", "\x1b[45:95;6u"]),
        ("up", &["\x1b[A", "\x1bOA", "\x1b[57419u"]),
        ("ctrl+left", &["\x1b[1;5D"]),
        ("delete", &["\x1b[3~"]),
        ("f2", &["\x1bOQ", "\x1b[12~", "\x1b[Q", "\x1b[[B"]),
        ("esc", &["\x1b", "\x1b[27u"]),
        ("esc esc", &["\x1b\x1b"]),
        ("с 漢", &["с漢", "\x1b[?1;2cс\x1b[57358u漢"]),
        ("FocusLost", &["\x1b[O"]),
        (r#""a\nb\nc\td""#, &["\x1b[200~a\x1b[106;5ub\x1b[27;5;106~c\x1b[105;5ud\x1b[201~"]),
    ] {
        for bytes in encodings.iter().map(|text| text.as_bytes()) {
            for at in 0..bytes.len() {
                assert_eq!(decoded([&bytes[..at], &bytes[at..]]), expected, "{bytes:?} at {at}");
            }
        }
    }
}

#[test]
fn a_line_break_amid_text_is_a_paste_and_one_after_text_is_enter() {
    let of = |pieces: &[&str]| decoded(pieces.iter().map(|piece| piece.as_bytes()));
    assert_eq!(of(&["one\rtwo"]), r#""one\rtwo""#);
    assert_eq!(of(&["one\r", "\ttwo\r", "\r"]), r#""one\r\ttwo\r\r""#);
    assert_eq!(of(&["go\r"]), "g o enter");
    assert_eq!(of(&["a\nb\r"]), "a ctrl+j b enter");
    assert_eq!(of(&["g", "o", "\r", "x"]), "g o enter x");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_bytes_keep_a_later_key_from_arriving(
        bytes in prop::collection::vec(prop::sample::select(&b"\x1b\x1b[[O;:19u~A\r a\xd1\x81\xff\0"[..]), 0..24),
    ) {
        let events = decoded([&bytes[..], b"\x1b[99;5u"]);
        prop_assert!(events.ends_with("ctrl+c"), "{}", events);
    }
}
