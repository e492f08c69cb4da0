//! A call's arguments for the screen, as far as they have streamed.

use omp_engine::arguments::parse;
use omp_engine::state::Call;
use serde_json::{Map, Value};

/// A live call is drawn at every frame, so no more than this of its arguments is read.
const MAX_LIVE_BYTES: usize = 32_000;

pub type Arguments = Map<String, Value>;

pub fn of(call: &Call) -> Arguments {
    let most = if call.outcome().is_some() { usize::MAX } else { MAX_LIVE_BYTES };
    let json = &call.arguments[..call.arguments.floor_char_boundary(most)];
    let mut arguments = parse(json).ok().or_else(|| completed(json)).unwrap_or_default();
    call.profile().resolve_aliases(&mut arguments);
    arguments
}

/// Closes what is open in JSON that was cut off. Where that is not enough, the unfinished member is dropped.
fn completed(json: &str) -> Option<Arguments> {
    let (mut closers, mut in_string) = (Vec::new(), false);
    let (mut at, mut last_member) = (0, None);
    while let Some(&byte) = json.as_bytes().get(at) {
        match (in_string, byte) {
            (true, b'\\') => {
                let length = if json[at..].starts_with("\\u") { 6 } else { 2 };
                if at + length > json.len() {
                    break;
                }
                at += length - 1;
            }
            (_, b'"') => in_string = !in_string,
            (false, b'{') => closers.push('}'),
            (false, b'[') => closers.push(']'),
            (false, b'}' | b']') => drop(closers.pop()),
            (false, b',') => last_member = Some((at, closers.clone())),
            _ => {}
        }
        at += 1;
    }
    let closed = |end: usize, quote: &str, closers: &[char]| {
        parse(&format!("{}{quote}{}", &json[..end], String::from_iter(closers.iter().rev()))).ok()
    };
    closed(at, if in_string { "\"" } else { "" }, &closers)
        .or_else(|| last_member.and_then(|(end, closers)| closed(end, "", &closers)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_known_from_its_first_character_on() {
        let json =
            r#"{"path": "a\"é\u00e9\\.py", "edits": [{"old_text": "x, ]", "all": true}], "n": 12}"#;
        for end in
            (json.find("a\\").unwrap() + 1..json.len()).filter(|&end| json.is_char_boundary(end))
        {
            let arguments = completed(&json[..end]).unwrap_or_else(|| panic!("{}", &json[..end]));
            let path = arguments["path"].as_str().unwrap();
            assert!(!path.is_empty() && "a\"éé\\.py".starts_with(path), "{path}");
        }
    }
}
