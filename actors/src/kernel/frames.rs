//! What omp and a runner say to each other, one JSON object a line.
//!
//! omp writes a [`cell`] to run or the [`reply`] to a call, and closes the pipe to make the runner exit. The runner answers
//! with [`Frame`]s. It first moves both pipes to private descriptors, and makes 1 and 2 one raw pipe, so that a crash loses
//! no output. Before each frame it writes a mark into that pipe: 0xFF, its last argument, 0xFE.

use omp_engine::Outcome;
use omp_tools::CallResult;
use omp_tools::web::markdown;
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_OPEN_TAGS: i32 = 1_000;

/// A message from a runner.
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
        let from_html = || self.html.map(|html| as_markdown(&html).unwrap_or(html));
        self.markdown.or(self.plain).or(self.json).or_else(from_html)
    }
}

/// Converts HTML that is not nested too deeply. Parsing takes time with the square of the tags that are open at once,
/// and here it would hold up every actor.
fn as_markdown(html: &str) -> Option<String> {
    let mut tags = html.split('<').map(|tag| if tag.starts_with('/') { -1 } else { 1 });
    tags.try_fold(0, |open, change| Some((open + change).max(0)).filter(|it| *it < MAX_OPEN_TAGS))?;
    markdown::from_html(html).ok()
}

/// The request to run a cell.
pub(super) fn cell(code: &str) -> Value {
    json!({"id": 0, "code": code})
}

/// The answer to a cell's call. With no result, the call was given up.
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
