//! The protocol of `--mode rpc` and of a live session's socket: one JSON object a line, both ways. See `docs/rpc.md`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::request::{Request, RequestResult};
use crate::{Record, State, UserError};

/// The protocol's version. It rises when a line comes to mean something else, and not for new types and fields.
pub const PROTOCOL_VERSION: u32 = 1;

/// The longest line, with room for the largest message with its escapes and images.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// A line to omp.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Input {
    /// Any value. The response repeats it.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub id: Value,
    #[serde(flatten)]
    pub request: Request,
}

/// A line from omp.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Output {
    Record(Record),
    Control(Control),
}

/// A line about the connection. It is no part of the log, and has no `seq`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Control {
    /// The first line.
    Ready(Box<Ready>),
    /// One for each line that was sent. Those for commands come in the same order.
    Response {
        #[serde(default, skip_serializing_if = "Value::is_null")]
        id: Value,
        ok: bool,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        #[schemars(with = "Option<RequestResult>")]
        result: Value,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<UserError>,
    },
    /// The last line. A connection that ends without it has lost the session's owner.
    Closed {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<UserError>,
        /// What went wrong in a detached owner that no event tells of, such as a last upload to memory.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ready {
    pub protocol: u32,
    /// The version of the fold that made `state`.
    pub fold: u32,
    /// Present if the session has a process of its own, which depends on no client.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detached: Option<Detached>,
    /// The records that follow start at `state.seq + 1`.
    pub state: State,
}

/// What a detached owner tells a new client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Detached {
    /// How many other clients are attached.
    pub other_clients: usize,
    /// The temporary folder of a session that is not saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsaved_in: Option<String>,
}

impl Control {
    /// The first line of a connection.
    pub fn ready(state: State, detached: Option<Detached>) -> Self {
        let fold = crate::state::FOLD_VERSION;
        Self::Ready(Box::new(Ready { protocol: PROTOCOL_VERSION, fold, detached, state }))
    }

    /// The only line of a connection that is not served.
    pub fn refusal(error: UserError) -> Self {
        Self::Closed { error: Some(error), warnings: Vec::new() }
    }

    /// The response to the line with this `id`.
    pub fn response(id: Value, result: Result<Value, UserError>) -> Self {
        match result {
            Ok(result) => Self::Response { id, ok: true, result, error: None },
            Err(error) => Self::Response { id, ok: false, result: Value::Null, error: Some(error) },
        }
    }
}

/// Refuses a line that is too long. A client checks this itself, since the response to such a line has no id.
pub fn check_length(line: &[u8]) -> Result<(), UserError> {
    if line.len() > MAX_LINE_BYTES {
        let message = format!("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20);
        return Err(
            UserError::usage(message).hint("put the text in a file, and ask omp to read that")
        );
    }
    Ok(())
}

/// A line's id, which even a bad command may have, and its command. `None` for a blank line.
pub fn parse(line: &[u8]) -> Option<(Value, Result<Request, UserError>)> {
    let refusal = |reason: String| {
        Err(UserError::usage(reason)
            .hint(r#"send one command a line, such as {"type":"prompt","text":"hello"}"#))
    };
    if let Err(error) = check_length(line) {
        return Some((Value::Null, Err(error)));
    }
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return None;
    }
    Some(match serde_json::from_slice(line) {
        Ok(Value::Object(mut fields)) => {
            let id = fields.shift_remove("id").unwrap_or_default();
            let request = Request::from_json(fields.into());
            (id, request.or_else(|error| refusal(format!("that is no command: {error}"))))
        }
        Ok(_) => (Value::Null, refusal("the line is not a JSON object".into())),
        Err(error) => (Value::Null, refusal(format!("the line is not JSON: {error}"))),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Command;

    /// A line of omp's RPC protocol, in either direction.
    #[derive(JsonSchema)]
    #[schemars(untagged, title = "omp RPC")]
    #[expect(dead_code, reason = "only its schema is wanted")]
    enum Line {
        Input(Box<Input>),
        Output(Box<Output>),
    }

    #[test]
    fn the_published_schema_is_that_of_the_types() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/rpc.schema.json");
        let schema = format!("{:#}\n", schemars::schema_for!(Line).to_value());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == schema,
            "docs/rpc.schema.json is stale: run `UPDATE_DOCS=1 cargo test -p omp-engine rpc`"
        );
    }

    #[test]
    fn a_line_means_the_same_with_a_bom_or_a_carriage_return() {
        let clean = parse(br#"{"id":7,"type":"cancel"}"#);
        assert_eq!(clean, Some((json!(7), Ok(Command::Cancel.into()))));
        assert_eq!(parse("\u{feff}{\"id\":7,\"type\":\"cancel\"}\r\n".as_bytes()), clean);
        assert_eq!(parse(b" \r\n"), None);
    }

    #[test]
    fn the_protocol_takes_no_name_that_a_command_or_an_event_has() {
        let variants = |schema: schemars::Schema| schema.to_value()["oneOf"].take();
        let commands = variants(schemars::schema_for!(Command));
        assert!(commands.as_array().unwrap().iter().all(|it| it["properties"]["id"].is_null()));
        let events = variants(schemars::schema_for!(crate::Event));
        for event in events.as_array().unwrap() {
            let name = event["properties"]["type"]["const"].as_str().unwrap();
            assert!(!["ready", "response", "closed"].contains(&name));
        }
    }
}
