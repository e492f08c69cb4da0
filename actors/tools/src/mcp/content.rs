//! What a server answers, as text and images.

use omp_engine::output::{counted, one_line};
use serde_json::Value;

/// One part of a server's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Text(String),
    /// In base64, and not yet checked.
    Image(String),
}

/// The result of `tools/call`. Structured data is added unless the text says the same.
pub fn of_call(result: &Value) -> Vec<Content> {
    let mut pieces: Vec<_> = items(&result["content"]).map(block).collect();
    let data = &result["structuredContent"];
    let fields: Vec<_> = data.as_object().into_iter().flat_map(|data| data.values()).collect();
    let texts: Vec<_> = items(&result["content"]).filter_map(|it| it["text"].as_str()).collect();
    let says = |text: &str, value: &Value| {
        value == text || serde_json::from_str(text).is_ok_and(|said: Value| said == *value)
    };
    let is_said = |value| texts.iter().any(|text| says(text, value));
    // FastMCP wraps what is not an object in one field, and gives each item of a list a text of its own.
    let is_listed = |value: &Value| {
        value.as_array().is_some_and(|list| {
            !list.is_empty()
                && list.len() == texts.len()
                && texts.iter().zip(list).all(|(text, item)| says(text, item))
        })
    };
    let repeats = is_said(data) || matches!(fields[..], [only] if is_said(only) || is_listed(only));
    if !data.is_null() && !repeats {
        pieces.push(Content::Text(data.to_string()));
    }
    pieces
}

/// The result of `resources/read`.
pub fn of_resource(result: &Value) -> Vec<Content> {
    items(&result["contents"]).map(resource).collect()
}

/// The result of `prompts/get`, as one message from the user.
pub fn of_prompt(result: &Value) -> Vec<Content> {
    let message = |message: &Value| match block(&message["content"]) {
        Content::Text(text) if message["role"] == "assistant" => {
            Content::Text(format!("[An earlier reply of yours]\n{text}"))
        }
        piece => piece,
    };
    items(&result["messages"]).map(message).collect()
}

/// An entry of `resources/list` or `resources/templates/list`, or a link to one.
pub fn describe_resource(entry: &Value) -> String {
    let said = ["uri", "uriTemplate", "name", "description"].map(|key| entry[key].as_str());
    one_line(&said.into_iter().flatten().collect::<Vec<_>>().join(" | "), 2000)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn block(block: &Value) -> Content {
    match (block["type"].as_str(), block["text"].as_str(), block["data"].as_str()) {
        (_, Some(text), _) => Content::Text(text.into()),
        (Some("image"), _, Some(data)) => Content::Image(data.into()),
        (_, _, Some(data)) => left_out(block, data),
        (Some("resource"), ..) => match resource(&block["resource"]) {
            Content::Text(text) => Content::Text(format!(
                "[Resource {}]\n{text}",
                describe_resource(&block["resource"])
            )),
            image => image,
        },
        (Some("resource_link"), ..) => {
            Content::Text(format!("[Resource {}]", describe_resource(block)))
        }
        _ => Content::Text(block.to_string()),
    }
}

fn resource(contents: &Value) -> Content {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let mime = contents["mimeType"].as_str().unwrap_or_default();
    let as_text = |blob: &str| String::from_utf8(BASE64_STANDARD.decode(blob).ok()?).ok();
    match (contents["text"].as_str(), contents["blob"].as_str().unwrap_or_default()) {
        (Some(text), _) => Content::Text(text.into()),
        (None, blob) => match as_text(blob).filter(|text| !text.contains('\0')) {
            Some(text) => Content::Text(text),
            None if mime.starts_with("image/") => Content::Image(blob.into()),
            None => left_out(contents, blob),
        },
    }
}

fn left_out(block: &Value, base64: &str) -> Content {
    let kind = block["mimeType"].as_str().unwrap_or("binary data");
    let bytes = counted(base64.trim_end_matches('=').len() as u64 * 3 / 4, "byte", "bytes");
    Content::Text(format!("[{bytes} of {kind}, which cannot be shown]"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_data_reaches_the_model_once() {
        let said = |text: &str, data: Value| {
            of_call(
                &json!({"content": [{"type": "text", "text": text}], "structuredContent": data}),
            )
        };
        let text = |text: &str| Content::Text(text.into());
        assert_eq!(said("Done", json!({"n": 1})), [text("Done"), text(r#"{"n":1}"#)]);
        assert_eq!(said(r#"{ "n": 1 }"#, json!({"n": 1})), [text(r#"{ "n": 1 }"#)]);
        assert_eq!(said("hello", json!({"result": "hello"})), [text("hello")]);
        assert_eq!(said("3", json!({"result": 3})), [text("3")]);
        let content = [json!({"text": "a"}), json!({"text": "{ \"n\": 1 }"})];
        let list = json!({"content": content, "structuredContent": {"result": ["a", {"n": 1}]}});
        assert_eq!(of_call(&list), [text("a"), text(r#"{ "n": 1 }"#)]);
    }

    #[test]
    fn binary_data_is_named_and_never_sent_as_text() {
        let audio =
            json!({"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]});
        let named = Content::Text("[3 bytes of audio/wav, which cannot be shown]".into());
        assert_eq!(of_call(&audio), [named]);
    }
}
