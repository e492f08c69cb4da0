//! The ways in which a sample is damaged: as bytes, as lines, and as JSON that stays well formed.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

/// What parsers stumble over, with a `¦` between any two.
const TRICKY: &str = "\n¦\r¦\r\n¦\n\n¦\t¦ ¦\0¦\x08¦\x1b¦\x1b[1m¦\u{feff}¦\u{a0}¦\u{2028}¦\u{301}¦\u{200d}¦é¦İ¦界¦😀¦\"¦'¦\\¦\\u¦\\ud83d¦\
                      [¦]¦{¦}¦(¦)¦<¦>¦:¦;¦,¦.¦-¦+¦*¦#¦@¦|¦&¦=¦/¦`¦```¦null¦0¦-1¦1e999¦4294967296¦18446744073709551615";
const MAX_REPEATED_BYTES: usize = 16 << 10;

/// One of the samples after a few changes, some of which bring in parts of the others.
pub fn mutate(random: &mut Rng, samples: &[&[u8]]) -> Vec<u8> {
    let mut bytes = random.choice(samples).unwrap().to_vec();
    for _ in 0..1 << random.u32(..4) {
        let other = random.choice(samples).unwrap();
        let change = (random.bool().then(|| in_json(random, &bytes, other)).flatten())
            .or_else(|| random.bool().then(|| in_lines(random, &bytes, other)));
        let (place, new) = change.unwrap_or_else(|| in_bytes(random, &bytes, other));
        bytes.splice(place, new);
    }
    bytes
}

/// A place, and what is to stand there.
type Change = (Range<usize>, Vec<u8>);

fn in_bytes(random: &mut Rng, bytes: &[u8], other: &[u8]) -> Change {
    let place = stretch(random, bytes);
    let (at, one) = (place.start..place.start, place.start..bytes.len().min(place.start + 1));
    match random.u8(..32) {
        0 => (place.start..bytes.len(), Vec::new()),
        // Deep nesting, and whatever takes quadratic time.
        1 => (at, bytes[place.clone()].repeat(MAX_REPEATED_BYTES / place.len().max(1))),
        2 => (at, tricky(random).repeat(1 << random.u32(..11)).into()),
        3..6 => (one.clone(), bytes[one].iter().map(|byte| byte ^ 1 << random.u8(..8)).collect()),
        6..8 => (one, vec![random.u8(..)]),
        8..13 => (place, Vec::new()),
        13..15 => (at, bytes[place].into()),
        15..19 => (at, other[stretch(random, other)].into()),
        19..22 => (place, other[stretch(random, other)].into()),
        22..25 => (place, tricky(random).into()),
        _ => (at, tricky(random).into()),
    }
}

fn in_lines(random: &mut Rng, bytes: &[u8], other: &[u8]) -> Change {
    let place = lines(random, bytes);
    let at = place.start..place.start;
    match random.u8(..4) {
        0 => (place, Vec::new()),
        1 => (at, bytes[lines(random, bytes)].into()),
        2 => (at, other[lines(random, other)].into()),
        _ => (place, other[lines(random, other)].into()),
    }
}

fn in_json(random: &mut Rng, bytes: &[u8], other: &[u8]) -> Option<Change> {
    let (place, mut value) = object(random, bytes)?;
    let mut other = object(random, other).map_or(Value::Null, |(_, value)| value);
    let node = node(random, &mut value);
    match (random.u8(..8), &mut *node) {
        (0..3, Value::Object(fields)) => fields.retain(|_, _| random.u8(..4) > 0),
        (0..3, Value::Array(items)) => items.extend(items.clone()),
        (0..5, Value::String(text)) => {
            let mutant = mutate(random, &[text.as_bytes()]);
            *text = String::from_utf8_lossy(&mutant).into();
        }
        (0..5, Value::Number(number)) => {
            let near = number.as_u64().unwrap_or(0).saturating_add_signed(random.i64(-3..=3));
            *number = random.choice([near, near, 0, u32::MAX.into(), u64::MAX])?.into();
        }
        (0..6, _) => *node = self::node(random, &mut other).take(),
        _ => {
            let odd = json!([null, true, 0, -1, 0.5, 1e300, "", [], {}, [node.take()]]);
            *node = random.choice(odd.as_array()?)?.clone();
        }
    }
    Some((place, value.to_string().into()))
}

/// The JSON object that begins in one of the lines, or else in the first.
fn object(random: &mut Rng, bytes: &[u8]) -> Option<(Range<usize>, Value)> {
    [lines(random, bytes).start, 0].into_iter().find_map(|from| {
        let start = from + bytes[from..].iter().position(|byte| *byte == b'{')?;
        let mut values = serde_json::Deserializer::from_slice(&bytes[start..]).into_iter();
        let value = values.next()?.ok()?;
        Some((start..start + values.byte_offset(), value))
    })
}

fn node<'a>(random: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len()));
    if count.unwrap_or(0) == 0 || random.u8(..6) == 0 {
        return value;
    }
    let child = match value {
        Value::Array(items) => random.choice(items),
        _ => random.choice(value.as_object_mut().unwrap().values_mut()),
    };
    node(random, child.unwrap())
}

fn stretch(random: &mut Rng, bytes: &[u8]) -> Range<usize> {
    let (start, longest) = (random.usize(..=bytes.len()), 1 << random.u32(..7));
    start..bytes.len().min(start + random.usize(1..=longest))
}

/// A few whole lines, chosen with no regard to their length.
fn lines(random: &mut Rng, bytes: &[u8]) -> Range<usize> {
    let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::len).collect();
    let (before, rest) = lines.split_at(random.usize(..lines.len().max(1)));
    let start = before.iter().sum();
    start..start + rest.iter().take(random.usize(1..=3)).sum::<usize>()
}

fn tricky(random: &mut Rng) -> &'static str {
    random.choice(TRICKY.split('¦').collect::<Vec<_>>()).unwrap()
}
