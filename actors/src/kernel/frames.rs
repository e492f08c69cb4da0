//! What omp and a runner say to each other, one JSON object a line.

use omp_engine::Outcome;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::CallResult;
use crate::web::markdown;

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Frame {
    Ready {
        version: String,
    },
    /// From here on, an interrupt reaches the cell.
    Started,
    Display {
        bundle: Bundle,
    },
    Status {
        op: String,
        text: String,
    },
    Call {
        id: u64,
        name: String,
        arguments: String,
    },
    Done {
        failed: bool,
    },
}

/// The forms of one value. Images are in base64, and JSON is already text.
#[derive(Debug, Deserialize)]
pub struct Bundle {
    #[serde(rename = "image/png")]
    pub png: Option<String>,
    #[serde(rename = "image/jpeg")]
    pub jpeg: Option<String>,
    #[serde(rename = "application/json")]
    pub json: Option<String>,
    #[serde(rename = "text/markdown")]
    markdown: Option<String>,
    #[serde(rename = "text/plain")]
    plain: Option<String>,
    #[serde(rename = "text/html")]
    html: Option<String>,
}

impl Bundle {
    /// The best of the forms that are text.
    pub fn into_text(self) -> Option<String> {
        let from_html = || self.html.map(|html| markdown::from_html(&html).unwrap_or(html));
        self.markdown.or(self.plain).or(self.json).or_else(from_html)
    }
}

pub(super) fn cell(code: &str) -> Value {
    json!({"id": 0, "code": code})
}

/// With no result, the call was given up.
pub(super) fn reply(id: u64, result: Option<CallResult>) -> Value {
    let Some(CallResult { outcome, text, images }) = result else {
        return json!({"id": id, "failed": true, "text": "The call was cancelled: its cell has ended."});
    };
    let images: Vec<_> = images
        .into_iter()
        .map(|image| json!({"type": "image", "mimeType": image.mime, "data": image.base64}))
        .collect();
    json!({"id": id, "failed": outcome != Outcome::Succeeded, "text": text, "images": images})
}
