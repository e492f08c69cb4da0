//! A request that the scripted model got, readable in the same way on every protocol.

use std::sync::Arc;

use serde_json::Value;

use super::Protocol;
use crate::http::HttpRequest;

#[derive(Clone, Debug)]
pub struct Request {
    pub protocol: Protocol,
    pub http: Arc<HttpRequest>,
    pub body: Arc<Value>,
}

/// One piece of the history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Said {
    User(String),
    /// Its media type.
    Image(String),
    Assistant(String),
    Thinking {
        text: String,
        signature: Option<String>,
    },
    Call {
        id: String,
        name: String,
        arguments: String,
    },
    Result {
        id: String,
        text: String,
    },
}

impl Request {
    pub(super) fn new(protocol: Protocol, http: HttpRequest) -> Self {
        Self { protocol, body: Arc::new(http.json()), http: Arc::new(http) }
    }

    /// The body, byte for byte.
    pub fn raw(&self) -> &str {
        str::from_utf8(&self.http.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.http.header(name)
    }

    /// Without the first look at the workspace, which [`Self::raw`] has.
    pub fn system(&self) -> String {
        let first = &self.body["messages"][0];
        let whole = text(match self.protocol {
            Protocol::Messages => &self.body["system"],
            Protocol::Chat if is_system(first) => &first["content"],
            Protocol::Chat => &Value::Null,
            Protocol::Responses => &self.body["instructions"],
            Protocol::Gemini => &self.body["systemInstruction"]["parts"],
        });
        whole.split("\n\n<at_start>\n").next().unwrap_or_default().to_owned()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tools().map(|tool| text(&tool["name"])).collect()
    }

    /// An offered tool's definition, with `name` and `description` at its top.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.tools().find(|tool| tool["name"] == name)
    }

    /// Whether the model may call this tool: it is declared, or has its line in `more_tools`.
    pub fn offers(&self, name: &str) -> bool {
        let has_line = |more: &Value| text(&more["description"]).contains(&format!("\n{name}("));
        self.tool(name).is_some() || self.tool("more_tools").is_some_and(has_line)
    }

    pub fn user_messages(&self) -> Vec<String> {
        self.history()
            .into_iter()
            .filter_map(|said| if let Said::User(text) = said { Some(text) } else { None })
            .collect()
    }

    /// The text of every result in the history, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let results = self.history().into_iter();
        results
            .filter_map(|said| if let Said::Result { text, .. } = said { Some(text) } else { None })
            .collect()
    }

    pub fn history(&self) -> Vec<Said> {
        let mut history = Vec::new();
        for message in self.messages().iter().filter(|message| !is_system(message)) {
            match self.protocol {
                Protocol::Messages => add_content(message, &message["content"], &mut history),
                Protocol::Chat => add_chat_message(message, &mut history),
                Protocol::Responses => add_item(message, &mut history),
                Protocol::Gemini => history
                    .extend(list(&message["parts"]).iter().map(|part| gemini_part(message, part))),
            }
        }
        history
    }

    /// Whether this is `earlier` with more history at its end, byte for byte but for cache markers.
    pub fn extends(&self, earlier: &Self) -> bool {
        let unmarked =
            |request: &Self| request.raw().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        unmarked(earlier).strip_suffix("]}").is_some_and(|start| unmarked(self).starts_with(start))
    }

    pub(super) fn messages(&self) -> &[Value] {
        list(match self.protocol {
            Protocol::Messages | Protocol::Chat => &self.body["messages"],
            Protocol::Responses => &self.body["input"],
            Protocol::Gemini => &self.body["contents"],
        })
    }

    fn tools(&self) -> impl Iterator<Item = &Value> {
        let tools =
            self.body["tools"][0].get("functionDeclarations").unwrap_or(&self.body["tools"]);
        list(tools).iter().map(|tool| tool.get("function").unwrap_or(tool))
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Of a string, or of a list of pieces.
fn text(content: &Value) -> String {
    content.as_str().map_or_else(
        || list(content).iter().map(|piece| text(&piece["text"])).collect(),
        str::to_owned,
    )
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

fn spoken(message: &Value, words: &Value) -> Said {
    let text = text(words);
    if message["role"] == "user" { Said::User(text) } else { Said::Assistant(text) }
}

fn thinking(words: &Value, signature: &Value) -> Said {
    Said::Thinking { text: text(words), signature: signature.as_str().map(str::to_owned) }
}

fn call(id: &Value, name: &Value, arguments: &Value) -> Said {
    let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
    Said::Call { id: text(id), name: text(name), arguments }
}

fn image(piece: &Value) -> Option<Said> {
    let url = piece["image_url"].get("url").unwrap_or(&piece["image_url"]);
    let in_url = || url.as_str()?.strip_prefix("data:")?.split(';').next();
    piece["source"]["media_type"].as_str().or_else(in_url).map(|mime| Said::Image(mime.into()))
}

fn add_result(id: &Value, content: &Value, history: &mut Vec<Said>) {
    history.push(Said::Result { id: text(id), text: text(content) });
    history.extend(list(content).iter().filter_map(image));
}

fn add_content(message: &Value, content: &Value, history: &mut Vec<Said>) {
    history.extend(
        content.as_str().filter(|words| !words.is_empty()).map(|_| spoken(message, content)),
    );
    for piece in list(content) {
        match piece["type"].as_str().unwrap_or_default() {
            "thinking" => history.push(thinking(&piece["thinking"], &piece["signature"])),
            "tool_use" => history.push(call(&piece["id"], &piece["name"], &piece["input"])),
            "tool_result" => add_result(&piece["tool_use_id"], &piece["content"], history),
            "redacted_thinking" => {}
            _ => history.push(image(piece).unwrap_or_else(|| spoken(message, &piece["text"]))),
        }
    }
}

fn add_chat_message(message: &Value, history: &mut Vec<Said>) {
    if message["role"] == "tool" {
        return add_result(&message["tool_call_id"], &message["content"], history);
    }
    history.extend(message.get("reasoning_content").map(|words| thinking(words, &Value::Null)));
    add_content(message, &message["content"], history);
    let calls = list(&message["tool_calls"]).iter();
    history.extend(
        calls.map(|it| call(&it["id"], &it["function"]["name"], &it["function"]["arguments"])),
    );
}

fn add_item(item: &Value, history: &mut Vec<Said>) {
    match item["type"].as_str().unwrap_or_default() {
        "reasoning" => history.push(thinking(&item["summary"], &item["encrypted_content"])),
        "function_call" => history.push(call(&item["call_id"], &item["name"], &item["arguments"])),
        "custom_tool_call" => history.push(call(
            &item["call_id"],
            &item["name"],
            &serde_json::json!({"input": item["input"]}),
        )),
        "function_call_output" | "custom_tool_call_output" => {
            add_result(&item["call_id"], &item["output"], history)
        }
        _ => add_content(item, &item["content"], history),
    }
}

fn gemini_part(turn: &Value, part: &Value) -> Said {
    if let Some(function) = part.get("functionCall") {
        call(&function["id"], &function["name"], &function["args"])
    } else if let Some(function) = part.get("functionResponse") {
        let response = &function["response"];
        Said::Result {
            id: text(&function["id"]),
            text: text(response.get("error").unwrap_or(&response["output"])),
        }
    } else if let Some(data) = part.get("inlineData") {
        Said::Image(text(&data["mimeType"]))
    } else if part["thought"] == true {
        thinking(&part["text"], &part["thoughtSignature"])
    } else {
        spoken(turn, &part["text"])
    }
}
