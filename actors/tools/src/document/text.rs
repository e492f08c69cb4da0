//! A file's bytes as text, and back.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use bstr::ByteSlice;

use super::multibyte;

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

/// Why a file cannot be treated as text. Its message follows the file's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextError {
    #[error("is a binary file, or UTF-16 without a BOM")]
    Binary,
    #[error(
        "is not UTF-8, so the new text would damage it. Keep to ASCII and leave out the characters shown as \
         \u{fffd}, or convert the file first with `iconv`"
    )]
    OtherEncoding,
}

/// A text file, with the encoding and the line endings that saving puts back.
#[derive(Debug, Default)]
pub struct Document {
    bytes: Vec<u8>,
    /// UTF-8, or whatever 8-bit encoding the file is in. `None` where it is the bytes themselves.
    text: Option<Vec<u8>>,
    encoding: Encoding,
    endings: Endings,
}

#[derive(Debug, Default)]
enum Encoding {
    #[default]
    Bytes,
    Utf8WithBom,
    Utf16(fn(u16) -> [u8; 2]),
}

#[derive(Debug, Default)]
enum Endings {
    #[default]
    Lf,
    All(&'static [u8]),
    /// For each line, whether it ended in CRLF.
    Mixed(Vec<bool>),
}

impl Document {
    pub fn parse<'a>(bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self, TextError> {
        let bytes = bytes.into().into_owned();
        let (text, encoding, endings) = decode(&bytes)?;
        let is_plain = matches!((&encoding, &endings), (Encoding::Bytes, Endings::Lf));
        let text = (!is_plain).then(|| text.into_owned());
        Ok(Self { bytes, text, encoding, endings })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn text(&self) -> &[u8] {
        self.text.as_ref().unwrap_or(&self.bytes)
    }

    pub fn is_utf8(&self) -> bool {
        str::from_utf8(self.text()).is_ok() && !multibyte::is_iso_2022(self.text())
    }

    /// The bytes of this file, were `text` its text.
    pub fn save<'a>(&self, text: impl Into<Cow<'a, [u8]>>) -> Vec<u8> {
        let text = text.into();
        self.encode(match &self.endings {
            Endings::Lf => text.into_owned(),
            Endings::All(ending) => text.replace("\n", ending),
            Endings::Mixed(crlf) => self.with_mixed_endings(crlf, &text),
        })
    }

    /// As [`Self::save`], for a text written anew. One that spells out its own line endings keeps them.
    pub fn rewrite(&self, content: &str) -> Result<Vec<u8>, TextError> {
        if !content.is_ascii() && !self.is_utf8() {
            return Err(TextError::OtherEncoding);
        }
        let content = match self.encoding {
            Encoding::Bytes => content,
            Encoding::Utf8WithBom | Encoding::Utf16(_) => content.trim_start_matches('\u{feff}'),
        };
        let spelled_out = content.contains("\r\n");
        Ok(if spelled_out { self.encode(content.into()) } else { self.save(content.as_bytes()) })
    }

    fn encode(&self, raw: Vec<u8>) -> Vec<u8> {
        match self.encoding {
            Encoding::Bytes => raw,
            Encoding::Utf8WithBom => [UTF8_BOM, &raw].concat(),
            Encoding::Utf16(bytes) => [0xFEFF]
                .into_iter()
                .chain(raw.to_str_lossy().encode_utf16())
                .flat_map(bytes)
                .collect(),
        }
    }

    /// A line that was there before keeps its ending. A new one takes that of the line whose place it has.
    fn with_mixed_endings(&self, crlf: &[bool], text: &[u8]) -> Vec<u8> {
        let old: Vec<_> = self.text().lines_with_terminator().collect();
        let new: Vec<_> = text.lines_with_terminator().collect();
        let was_crlf = |line: usize| crlf[line.min(crlf.len() - 1)];
        let same = |(old, new): &(&&[u8], &&[u8])| old == new;
        let before = old.iter().zip(&new).take_while(same).count();
        let after =
            old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(same).count();
        let mut between: HashMap<_, VecDeque<_>> = HashMap::new();
        for (number, line) in old.iter().enumerate().take(old.len() - after).skip(before) {
            between.entry(*line).or_default().push_back(number);
        }

        let mut raw = Vec::with_capacity(text.len() + new.len());
        for (number, line) in new.iter().enumerate() {
            let origin = match new.len() - number {
                _ if number < before => number,
                left if left <= after => old.len() - left,
                _ => between.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(number),
            };
            match line.strip_suffix(b"\n").filter(|_| was_crlf(origin)) {
                Some(content) => raw.extend([content, b"\r\n"].concat()),
                None => raw.extend(*line),
            }
        }
        raw
    }
}

/// What [`Document::text`] would be, for bytes that are not to be saved again.
pub fn text_of(bytes: &[u8]) -> Result<Cow<'_, [u8]>, TextError> {
    decode(bytes).map(|(text, ..)| text)
}

fn decode(bytes: &[u8]) -> Result<(Cow<'_, [u8]>, Encoding, Endings), TextError> {
    let (encoding, raw): (_, Cow<[u8]>) = match bytes {
        [0xFF, 0xFE, rest @ ..] => {
            (Encoding::Utf16(u16::to_le_bytes), utf16(rest, u16::from_le_bytes)?.into())
        }
        [0xFE, 0xFF, rest @ ..] => {
            (Encoding::Utf16(u16::to_be_bytes), utf16(rest, u16::from_be_bytes)?.into())
        }
        [0xEF, 0xBB, 0xBF, rest @ ..] => (Encoding::Utf8WithBom, rest.into()),
        _ => (Encoding::Bytes, bytes.into()),
    };
    let has = |byte| raw.find_byte(byte).is_some();
    if has(0) {
        return Err(TextError::Binary);
    }
    let (endings, text) = if !has(b'\r') {
        (Endings::Lf, raw)
    } else if !has(b'\n') {
        (Endings::All(b"\r"), raw.replace("\r", "\n").into())
    } else {
        let crlf: Vec<_> = raw.find_iter("\n").map(|at| raw[..at].ends_with(b"\r")).collect();
        let endings =
            if crlf.contains(&false) { Endings::Mixed(crlf) } else { Endings::All(b"\r\n") };
        (endings, raw.replace("\r\n", "\n").into())
    };
    Ok((text, encoding, endings))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, TextError> {
    let (pairs, []) = bytes.as_chunks() else { return Err(TextError::Binary) };
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.map(String::into_bytes).map_err(|_| TextError::Binary)
}
