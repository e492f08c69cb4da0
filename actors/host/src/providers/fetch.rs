//! One JSON document over HTTP, within a time and a size.

use std::time::Duration;

use omp_engine::UserError;
use reqwest::{Client, StatusCode, Url};
use serde_json::Value;

use crate::Http;
use crate::http::{cause, read_body};

const MAX_MIB: usize = 64;

/// A client for one server's JSON documents.
pub(super) struct Fetcher {
    client: Client,
    headers: Vec<(String, String)>,
}

/// Why a document could not be fetched.
pub(super) struct FetchError {
    pub reason: String,
    /// The server is there, but has no such document.
    pub is_absent: bool,
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self { reason: cause(error), is_absent: false }
    }
}

impl Fetcher {
    /// A fetcher for the server of `url`, which sends these headers.
    pub fn new(http: &Http, url: &str, headers: Vec<(String, String)>) -> Result<Self, UserError> {
        let url = Url::parse(url).map_err(|error| {
            UserError::new(format!("`{url}` is not a URL: {error}"))
                .hint("start it with https:// or http://")
        })?;
        Ok(Self { client: http.client(&url)?, headers })
    }

    /// Fetches a document, by POST if there is a body and else by GET.
    pub async fn json(
        &self,
        url: &str,
        body: Option<Value>,
        timeout: Duration,
    ) -> Result<Value, FetchError> {
        let mut request = match body {
            Some(body) => self.client.post(url).json(&body),
            None => self.client.get(url),
        };
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = request.timeout(timeout).send().await?;
        let status = response.status();
        if !status.is_success() {
            let is_absent = matches!(
                status,
                StatusCode::NOT_FOUND
                    | StatusCode::METHOD_NOT_ALLOWED
                    | StatusCode::NOT_IMPLEMENTED
            );
            return Err(FetchError { reason: format!("it answered {status}"), is_absent });
        }
        let bytes = read_body(response, MAX_MIB << 20).await?;
        if bytes.len() > MAX_MIB << 20 {
            let reason = format!("its answer is larger than {MAX_MIB} MiB");
            return Err(FetchError { reason, is_absent: false });
        }
        serde_json::from_slice(&bytes)
            .map_err(|_| FetchError { reason: "its answer is not JSON".into(), is_absent: true })
    }
}
