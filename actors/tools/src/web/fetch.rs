//! The `fetch` tool.

use std::collections::VecDeque;
use std::sync::Arc;

use omp_engine::approval::{Detail, ToolApprovalDecision};
use omp_engine::{ToolKind, window};
use omp_host::{Config, Http};
use parking_lot::Mutex;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Reach;
use super::pages::pages;
use crate::web::settings::FETCH;
use crate::web::{self, Document};
use crate::{CallContext, Tool, ToolError};

const PAGE_BYTES: usize = 32 * 1024;
/// Left for the lines around a page.
const FRAME_BYTES: usize = 512;
const DOCUMENTS_KEPT: usize = 4;

/// Keeps the last long documents, so that a later page continues the very text that the first began.
pub struct Fetch {
    config: Config,
    http: Http,
    recent: Mutex<VecDeque<(Source, Arc<Document>)>>,
}

impl Fetch {
    pub fn new(config: Config, http: Http) -> Self {
        Self { config, http, recent: Mutex::default() }
    }
}

/// Get a URL's text, with HTML as Markdown. A long one comes in pages.
#[derive(Deserialize, JsonSchema)]
pub struct FetchArgs {
    #[schemars(with = "String")]
    url: Address,
    #[serde(default)]
    page: usize,
    /// Leave HTML as it is.
    #[serde(default)]
    raw: bool,
    /// Only when a refusal says so.
    #[serde(default)]
    reach: Reach,
}

#[derive(Clone, PartialEq)]
struct Source {
    url: Url,
    raw: bool,
    reach: Reach,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Address(Url);

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = omp_host::http::parse_url(&text);
        url.map(Self)
            .ok_or_else(|| "`url` must be a whole URL that starts with http:// or https://".into())
    }
}

impl FetchArgs {
    fn reach(&self) -> Reach {
        self.reach.max(Reach::of_host(self.url.0.host_str().unwrap_or_default()))
    }
}

impl Tool for Fetch {
    const NAME: &'static str = "fetch";
    const KIND: ToolKind = ToolKind::Fetch;
    const SUBJECT: &'static [&'static str] = &["{url}"];
    const ALIASES: &'static [&'static str] = &["web_fetch"];
    const PARALLEL: bool = true;
    type Args = FetchArgs;

    fn brief(&self) -> Option<String> {
        Some("a URL's text".into())
    }

    fn is_available(&self) -> bool {
        self.config.get(&FETCH)
    }

    fn decide(&self, args: &FetchArgs) -> ToolApprovalDecision {
        args.reach().decision(&args.url.0.origin().ascii_serialization())
    }

    fn details(&self, args: &FetchArgs) -> Vec<Detail> {
        vec![Detail::Text { label: "URL".into(), text: args.url.0.to_string() }]
    }

    async fn run(&self, args: FetchArgs, context: &CallContext) -> Result<(), ToolError> {
        let source = Source { reach: args.reach(), url: args.url.0, raw: args.raw };
        let number = args.page.max(1);
        let document = match self.kept(&source).filter(|_| number > 1) {
            Some(document) => document,
            None => {
                let getting =
                    web::get(&source.url, source.reach, source.raw, &self.http, &context.secrets);
                Arc::new(web::bounded(getting, context).await?)
            }
        };
        let room = window::room_for_output(&context.state).saturating_sub(FRAME_BYTES);
        let pages = pages(&document.text, room.clamp(FRAME_BYTES, PAGE_BYTES));
        let count = pages.len();
        let page = pages.get(number - 1).ok_or_else(|| format!("The last page is {count}."))?;
        if document.url != source.url {
            context.print(format!("[Redirected to {}]\n", document.url)).await;
        }
        context.print(if page.trim().is_empty() { "[The page has no text.]" } else { page }).await;
        if count > 1 {
            let next = if number < count {
                format!(" Go on with `page`: {}.", number + 1)
            } else {
                String::new()
            };
            context.start_line();
            context.print(format!("[Page {number} of {count}.{next}]")).await;
            context.summarize(format!("page {number} of {count}")).await;
            self.keep(source, document);
        }
        Ok(())
    }
}

impl Fetch {
    fn kept(&self, wanted: &Source) -> Option<Arc<Document>> {
        let kept = self.recent.lock();
        kept.iter().find(|(source, _)| source == wanted).map(|(_, document)| document.clone())
    }

    fn keep(&self, source: Source, document: Arc<Document>) {
        let mut kept = self.recent.lock();
        kept.retain(|(other, _)| *other != source);
        kept.push_front((source, document));
        kept.truncate(DOCUMENTS_KEPT);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_spelling_of_an_address_and_no_argument_lowers_its_reach() {
        let reach = |url| {
            FetchArgs::deserialize(json!({"url": url, "reach": "public"})).map(|it| it.reach()).ok()
        };
        for url in
            ["http://2130706433/", "http://0x7f.1/", "HTTP://LOCALHOST./", "http://a.example@10.1/"]
        {
            assert_eq!(reach(url), Some(Reach::Private), "{url}");
        }
        for url in ["http://0xa9fea9fe/", "http://[::ffff:169.254.0.1]/"] {
            assert_eq!(reach(url), Some(Reach::LinkLocal), "{url}");
        }
        assert_eq!([reach("file:///a"), reach("example.com")], [None; 2]);
    }
}
