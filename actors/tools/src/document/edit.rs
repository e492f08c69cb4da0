//! Replacing text by quoting it.
//!
//! Invariant: only an exact match is changed, however its accents are spelt. A near one is shown, and never guessed at.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::Finder;
use omp_host::files::accents;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Document, TextError, multibyte, nearest};

const MAX_PLACES_NAMED: usize = 8;
/// How much one call may add to a file.
const MAX_GROWTH: usize = 64 << 20;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Edit {
    pub old_text: String,
    pub new_text: String,
    #[serde(default)]
    pub all: bool,
}

impl Edit {
    /// With line ends and accents as `text` has them.
    fn spelt_as(&self, text: &[u8]) -> Self {
        let [old, new] = [&self.old_text, &self.new_text].map(|it| it.replace("\r\n", "\n"));
        let (old_text, new_text) = match accents::other_spelling(text, &old) {
            Some(spell) => (spell(&old), spell(&new)),
            None => (old, new),
        };
        Self { old_text, new_text, all: self.all }
    }
}

/// Why edits could not be made. They are numbered from 1.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("`edits` is empty.")]
    NoEdits,
    #[error(
        "Edit {0} has an empty `old_text`. To insert, quote a neighbouring line and repeat it in `new_text`."
    )]
    NothingQuoted(usize),
    #[error("The `old_text` of edit {edit} is not in the file. {help}")]
    Missing { edit: usize, help: String },
    #[error(
        "The `old_text` of edit {edit} occurs more than once, at lines {lines}. Quote more of the text around it, or \
         set `all`."
    )]
    Ambiguous { edit: usize, lines: String },
    #[error(
        "Edits {0} and {1} overlap. Each is matched against the file as it was, so join them into one."
    )]
    Overlap(usize, usize),
    #[error(
        "The file is not UTF-8, and edit {edit} matches at line {line} in what may be part of a letter. Quote text that \
         begins elsewhere, or convert the file first with `iconv`."
    )]
    WithinLetter { edit: usize, line: usize },
    #[error("The file {0}.")]
    Text(#[from] TextError),
    #[error("The edits would add more than {} MiB.", MAX_GROWTH >> 20)]
    TooLarge,
    #[error("The edits leave the file as it is.")]
    NoChange,
}

/// The document's text after all the edits, each of which is matched against the text as it was.
pub fn apply(document: &Document, edits: &[Edit]) -> Result<Vec<u8>, EditError> {
    if edits.is_empty() {
        return Err(EditError::NoEdits);
    }
    let (text, is_utf8) = (document.text(), document.is_utf8());
    let edits: Vec<_> = edits.iter().map(|edit| edit.spelt_as(text)).collect();
    let mut places = Vec::new();
    for (number, edit) in (1..).zip(&edits) {
        let found = find(text, edit, number);
        let fits = || match &found {
            Ok(_) if edit.old_text.is_ascii() => edit.new_text.is_ascii(),
            Ok(_) => multibyte::is_mostly_utf8(text),
            Err(_) => edit.old_text.is_ascii(),
        };
        if !is_utf8 && (!fits() || edit.new_text.contains('\u{fffd}')) {
            return Err(TextError::OtherEncoding.into());
        }
        let found = found?;
        if !is_utf8 && let Some(start) = multibyte::first_within_letter(text, &found) {
            return Err(EditError::WithinLetter { edit: number, line: line_at(text, start) });
        }
        places.extend(found.into_iter().map(|place| (place, number)));
    }
    places.sort_by_key(|(place, _)| place.start);

    let mut changed = Vec::with_capacity(text.len() + edits[0].new_text.len());
    let (mut done, mut previous) = (0, 0);
    for (place, number) in places {
        if place.start < done {
            return Err(EditError::Overlap(previous.min(number), previous.max(number)));
        }
        changed.extend(&text[done..place.start]);
        changed.extend(edits[number - 1].new_text.as_bytes());
        if changed.len() > text.len() + MAX_GROWTH {
            return Err(EditError::TooLarge);
        }
        done = place.end;
        previous = number;
    }
    changed.extend(&text[done..]);
    if changed == text { Err(EditError::NoChange) } else { Ok(changed) }
}

fn find(text: &[u8], edit: &Edit, number: usize) -> Result<Vec<Range<usize>>, EditError> {
    let old = &edit.old_text;
    if old.is_empty() && !text.is_empty() {
        return Err(EditError::NothingQuoted(number));
    }
    let finder = Finder::new(old);
    let is_whole = |start: &usize| !accents::is_within_letter(text, start + old.len());
    let starts: Vec<_> = if edit.all {
        finder.find_iter(text).filter(is_whole).collect()
    } else {
        // A second match may begin inside the first.
        let next = |start: &usize| Some(start + 1 + finder.find(text.get(start + 1..)?)?);
        let starts = std::iter::successors(finder.find(text), next);
        starts.filter(is_whole).take(MAX_PLACES_NAMED + 1).collect()
    };
    match starts.len() {
        0 => Err(EditError::Missing { edit: number, help: help(text, old) }),
        2.. if !edit.all => {
            let line = |start: &usize| line_at(text, *start).to_string();
            let mut lines: Vec<_> = starts.iter().map(line).collect();
            if let Some(last) = lines.get_mut(MAX_PLACES_NAMED) {
                *last = "…".into();
            }
            Err(EditError::Ambiguous { edit: number, lines: lines.join(", ") })
        }
        _ => Ok(starts.into_iter().map(|start| start..start + old.len()).collect()),
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    text[..offset].find_iter("\n").count() + 1
}

/// What to tell the model about a quotation that is not in `text`.
pub fn help(text: &[u8], old: &str) -> String {
    if old.strip_suffix('\n').is_some_and(|old| !old.is_empty() && text.ends_with_str(old)) {
        return "The file does not end in a newline, so leave that out.".into();
    }
    match nearest(text, old) {
        Some(lines) => format!("It must match exactly, spaces and tabs too. {lines}"),
        None => "Nothing in it is close. Read it again.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(file: &[u8], edits: &[(&str, &str)]) -> Result<Vec<u8>, EditError> {
        let edit = |(old, new): &(&str, &str)| Edit {
            old_text: old.trim_start_matches("all:").into(),
            new_text: (*new).into(),
            all: old.starts_with("all:"),
        };
        let document = Document::parse(file)?;
        Ok(document.save(apply(&document, &edits.iter().map(edit).collect::<Vec<_>>())?))
    }

    #[track_caller]
    fn check(file: &[u8], edits: &[(&str, &str)], expected: &[u8]) {
        assert_eq!(edited(file, edits).unwrap().as_bstr(), expected.as_bstr());
    }

    #[test]
    fn all_that_is_not_edited_stays_byte_for_byte() {
        check(b"foo\r\nbar\r\n", &[("foo\nbar", "FOO\nnew\nbar")], b"FOO\r\nnew\r\nbar\r\n");
        check(b"foo\nbar\n", &[("foo\r\n", "FOO\r\n")], b"FOO\nbar\n");
        check(b"foo\rbar\r", &[("foo\n", "FOO\n")], b"FOO\rbar\r");
        check(b"\xEF\xBB\xBFfoo\nbar", &[("foo", "FOO")], b"\xEF\xBB\xBFFOO\nbar");
        check(b"caf\xE9\nfoo\n", &[("foo", "FOO")], b"caf\xE9\nFOO\n");
        check(b"\xFF\xFEa\0\r\0\n\0", &[("a\n", "é\n")], b"\xFF\xFE\xE9\0\r\0\n\0");
        check(b"a\r\nb\nc\r\nd\ne", &[("a\nb\nc\nd", "A\nx\nb\nc\nD")], b"A\r\nx\nb\nc\r\nD\ne");
        check(b"", &[("", "first")], b"first");
    }

    #[test]
    fn edits_see_the_file_as_it_was() {
        check(b"a b a", &[("b", "a"), ("all:a", "b")], b"b a b");
        let overlap = edited("你好世界".as_bytes(), &[("好世", "x"), ("你好", "y")]);
        assert_eq!(overlap, Err(EditError::Overlap(1, 2)));
    }

    #[test]
    fn a_match_that_is_not_the_only_one_is_refused_with_its_lines() {
        let ambiguous = |lines: &str| Err(EditError::Ambiguous { edit: 1, lines: lines.into() });
        assert_eq!(edited(b"x\ny\nx\n", &[("x", "z")]), ambiguous("1, 3"));
        assert_eq!(edited(b"}\n}\n}\n", &[("}\n}", "z")]), ambiguous("1, 2"));
    }

    #[test]
    fn text_that_would_mix_encodings_is_refused() {
        for edit in [("caf\u{fffd}", "tea"), ("café", "tea"), ("foo", "é"), ("foo", "\u{fffd}")] {
            assert_eq!(edited(b"caf\xE9 foo", &[edit]), Err(TextError::OtherEncoding.into()));
        }
        let latin = Document::parse(b"caf\xE9").unwrap();
        for content in ["caf\u{fffd}!", "café!"] {
            assert_eq!(latin.rewrite(content), Err(TextError::OtherEncoding));
        }
    }

    #[test]
    fn no_edit_lands_inside_a_letter_of_a_legacy_encoding() {
        use encoding_rs::{BIG5, EUC_JP, EUC_KR, GB18030, GBK, ISO_2022_JP, SHIFT_JIS};
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: Vec<_> = "ソ表能ｱア功許丂茅갂똠é😀\\\\@A|_15 \n".chars().collect();
        for encoding in [SHIFT_JIS, GBK, GB18030, BIG5, EUC_JP, EUC_KR, ISO_2022_JP] {
            let mut made = 0;
            for _ in 0..3_000 {
                let text: String = (0..8).filter_map(|_| random.choice(&pieces)).collect();
                let file = encoding.encode(&text).0;
                let old = char::from(file[random.usize(..file.len())] & 0x7F).to_string();
                let Ok(after) = edited(&file, &[(&format!("all:{old}"), "<>")]) else { continue };
                let decoded = |bytes| encoding.decode_without_bom_handling(bytes).0;
                assert_eq!(decoded(&after), decoded(&file).replace(&old, "<>"), "{encoding:?}");
                made += 1;
            }
            assert!(made > 500, "only {made} edits of {encoding:?} were made");
        }
    }

    #[test]
    fn an_edit_beside_a_legacy_letter_is_made_and_one_inside_it_names_the_line() {
        check(b"\x83\x5Cx = 1 \x82\xA0y", &[("x = 1", "z"), ("y", "w")], b"\x83\x5Cz \x82\xA0w");
        let inside = edited(b"a\\b\n\x83\x5C\n", &[("all:\\", "/")]);
        assert_eq!(inside, Err(EditError::WithinLetter { edit: 1, line: 2 }));
        let shifted = edited(b"\x1B$B%=\x1B(B x", &[("x", "é")]);
        assert_eq!(shifted, Err(TextError::OtherEncoding.into()));
        let by_chance = edited(b"\xD6\xD0\xCE\xC4 \xC3\xA9", &[("é", "è")]);
        assert_eq!(by_chance, Err(TextError::OtherEncoding.into()));
    }

    #[test]
    fn a_quotation_fits_however_accents_are_spelt_and_never_half_a_letter() {
        let (apart, joined) = ("cafe\u{301} 1", "café 1");
        check(apart.as_bytes(), &[(joined, "café 2")], "cafe\u{301} 2".as_bytes());
        check(joined.as_bytes(), &[(apart, "cafe\u{301} 2")], "café 2".as_bytes());
        check("cafe\u{301} cafe".as_bytes(), &[("cafe", "tea")], "cafe\u{301} tea".as_bytes());
    }

    #[test]
    fn a_miss_names_a_character_that_cannot_be_seen() {
        let error = edited("total:\u{a0}100\n".as_bytes(), &[("total: 100", "")]).unwrap_err();
        assert!(error.to_string().contains("U+00A0"), "{error}");
    }

    #[test]
    fn a_miss_shows_the_nearest_lines() {
        let file = "one\ntwo\nthree\nfn 世界() {\n\tgo();\n}\n";
        let error = edited(file.as_bytes(), &[("fn 世界() {\n    go();", "")]).unwrap_err();
        assert!(
            error.to_string().ends_with("Lines 2-6 are now:\ntwo\nthree\nfn 世界() {\n\tgo();\n}")
        );
    }

    #[test]
    fn any_file_saves_as_it_was_and_no_edit_of_it_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |most| -> String {
            let pieces = ["a", "界", "\n", "\r\n", "\r", " ", "\u{feff}"];
            (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        for _ in 0..3000 {
            let file = text(12);
            let document = Document::parse(file.as_bytes()).unwrap();
            assert_eq!(document.save(document.text()), file.as_bytes());
            if let Ok(after) = edited(file.as_bytes(), &[(&text(4), &text(4))]) {
                assert!(after.is_utf8());
            }
        }
    }

    #[test]
    fn a_fuzzed_file_saves_as_it_was_and_an_edit_changes_only_what_it_quotes() {
        let text = "fn 世界() {\n\tgo();\n}\n\nfn other() {\n\tgo();\n}";
        let wide =
            [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let samples: [Vec<u8>; 5] = [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            text.replacen('\n', "\r\n", 2).into(),
            b"caf\xE9\rfoo\r".into(),
            wide,
        ];
        omp_test_support::fuzz::fuzz(2_000, &samples, |case| {
            let Ok(document) = Document::parse(&case.bytes) else { return };
            let text = document.text();
            assert_eq!(document.save(text).as_bstr(), case.bytes.as_bstr());
            let start = case.random.usize(..=text.len());
            let end = case.random.usize(start..=text.len().min(start + 30));
            let old_text = text[start..end].to_str_lossy().replace('\r', "");
            let edit = Edit {
                old_text: old_text.clone(),
                new_text: "<\n>".into(),
                all: case.random.bool(),
            };
            match apply(&document, &[edit]) {
                Ok(changed) => {
                    assert_eq!(changed.as_bstr(), text.replace(&old_text, "<\n>").as_bstr());
                    let saved = Document::parse(document.save(&changed)).unwrap();
                    // A lone carriage return that comes to stand before a line's end joins it.
                    assert!(
                        changed.contains(&b'\r')
                            || saved.text().ends_with(&changed)
                            || changed.starts_with(b"\xEF\xBB\xBF")
                    );
                }
                Err(error) => assert!(error.to_string().len() < 100_000),
            }
        });
    }
}
