//! A known secret never passes, lines keep their places, and a stream is masked as its whole text is.

#![no_main]

use std::sync::Arc;

use omp_engine::mask::{MaskStream, Masker, Origin};

const PASSWORD: &str = "tr0ub4dor-and-3";

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The fuzzer would seldom spell the secret by itself.
    let text = text.replace('\u{1}', PASSWORD);
    let masker = Arc::new(Masker::default());
    masker.learn("DB_PASSWORD", PASSWORD, Origin::Project);
    let masked = masker.mask(&text);
    assert!(!masked.contains(PASSWORD));
    assert_eq!(masked.lines().count(), text.lines().count());

    // By now the masker has learnt the text's secrets, as it will have for the stream.
    let whole = masker.mask(&text);
    let mut stream = MaskStream::new(masker.clone());
    let pieces: String = text.split_inclusive(['e', ' ']).map(|piece| stream.push(piece)).collect();
    assert_eq!(pieces + &stream.finish(), whole);
});
