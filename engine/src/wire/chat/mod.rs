//! OpenAI Chat Completions, and the many servers that speak a dialect of it.

mod calls;
mod decode;
mod encode;
mod options;
mod think_tags;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{KeyHeader, Protocol, ReasoningField};

pub(super) const PROTOCOL: Protocol = Protocol {
    path: |_, _| "/chat/completions".into(),
    key_header: KeyHeader::Bearer,
    headers: |_| Vec::new(),
    encode: encode::encode,
    reader: || Box::<decode::Chunks>::default(),
};

/// What must go back with a part, kept as JSON.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Signature {
    /// The field that thinking came in. Without one, it came between tags in the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<ReasoningField>,
    /// OpenRouter's record of the whole reply's reasoning.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    /// A call's thought signature, from Gemini.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
    /// Mistral's signature of a part of thinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    seal: Option<String>,
}

impl Signature {
    fn read(stored: Option<&str>) -> Self {
        stored.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    fn stored(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| *self != Self::default())
    }
}
