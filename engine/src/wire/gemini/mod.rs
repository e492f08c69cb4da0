//! Gemini's `streamGenerateContent`. A part's signature is its `thoughtSignature`.

mod decode;
mod encode;

use super::{KeyHeader, Protocol};

pub(super) const PROTOCOL: Protocol = Protocol {
    path: |model, _| {
        format!("/models/{}:streamGenerateContent?alt=sse", model.id.trim_start_matches("models/"))
    },
    key_header: KeyHeader::XGoogApiKey,
    headers: |_| Vec::new(),
    encode: encode::encode,
    reader: || Box::<decode::Responses>::default(),
};
