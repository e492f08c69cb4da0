//! OpenAI Responses, used without server-side state: each request holds the whole history.

mod decode;
mod encode;

use serde::{Deserialize, Serialize};

use super::{KeyHeader, Protocol};

pub(super) const PROTOCOL: Protocol = Protocol {
    path: |_, _| "/responses".into(),
    key_header: KeyHeader::Bearer,
    headers: |_| Vec::new(),
    encode: encode::encode,
    reader: || Box::<decode::Events>::default(),
};

/// What must go back with a finished item, kept as JSON.
#[derive(Default, Serialize, Deserialize)]
struct Signature {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encrypted_content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<String>,
    /// Of reasoning: the text is the reasoning itself, not a summary. Of a call: it was written as raw text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    raw: bool,
}
