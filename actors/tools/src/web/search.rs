//! Brave's and SearXNG's search APIs.

use std::fmt;

use omp_host::http::{cause, parse_url};
use omp_host::{Config, Http};
use reqwest::header::ACCEPT;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::settings::{
    BRAVE_ENDPOINT, BRAVE_KEY, Provider, SEARCH, SEARXNG_ENDPOINT, SEARXNG_TOKEN,
};
use super::{body, markdown};

const FIELD_BYTES: usize = 600;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Recency {
    #[default]
    #[serde(alias = "")]
    Any,
    Day,
    Week,
    Month,
    Year,
}

impl Recency {
    /// Brave's word, and SearXNG's.
    fn words(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Any => None,
            Self::Day => Some(("pd", "day")),
            Self::Week => Some(("pw", "week")),
            Self::Month => Some(("pm", "month")),
            Self::Year => Some(("py", "year")),
        }
    }
}

/// A search service that omp can ask.
#[derive(Clone, Copy)]
pub enum Service {
    Brave,
    Searxng,
}

/// One result of a search.
pub struct Hit {
    title: String,
    url: String,
    excerpt: String,
}

impl fmt::Display for Hit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str([&*self.title, &self.url, &self.excerpt].join("\n").trim_end())
    }
}

impl Service {
    pub fn configured(config: &Config) -> Option<Self> {
        let chosen = config.get(&SEARCH);
        let usable = [
            (Provider::Searxng, &SEARXNG_ENDPOINT, Self::Searxng),
            (Provider::Brave, &BRAVE_KEY, Self::Brave),
        ];
        usable.into_iter().find_map(|(provider, needed, service)| {
            let is_wanted = [Provider::Auto, provider].contains(&chosen);
            (is_wanted && !config.get(needed).trim().is_empty()).then_some(service)
        })
    }

    pub async fn search(
        self,
        query: &str,
        recency: Recency,
        limit: usize,
        config: &Config,
        http: &Http,
    ) -> Result<Vec<Hit>, String> {
        let (name, endpoint, path, check) = match self {
            Self::Brave => {
                ("Brave", &BRAVE_ENDPOINT, "res/v1/web/search", "BRAVE_API_KEY and its quota")
            }
            Self::Searxng => (
                "SearXNG",
                &SEARXNG_ENDPOINT,
                "search",
                "`searxng.token`, and that the instance's `search.formats` has `json`",
            ),
        };
        let url = format!("{}/{path}", config.get(endpoint).trim().trim_end_matches('/'));
        let mut url =
            parse_url(&url).ok_or(format!("`{}` is not an http or https URL.", endpoint.key))?;
        url.query_pairs_mut().append_pair("q", query);
        let (header, credential) = match self {
            Self::Brave => {
                let freshness = recency.words().map(|(word, _)| ("freshness", word));
                url.query_pairs_mut()
                    .append_pair("count", &limit.to_string())
                    .extend_pairs(freshness);
                ("x-subscription-token", config.get(&BRAVE_KEY))
            }
            Self::Searxng => {
                let range = recency.words().map(|(_, word)| ("time_range", word));
                url.query_pairs_mut().append_pair("format", "json").extend_pairs(range);
                let token = config.get(&SEARXNG_TOKEN);
                ("authorization", if token.is_empty() { token } else { format!("Bearer {token}") })
            }
        };
        let client = http.client(&url).map_err(|error| error.with_hint())?;
        let mut request = client.get(url).header(ACCEPT, "application/json");
        if !credential.is_empty() {
            request = request.header(header, credential.trim());
        }
        let response = request.send().await;
        let response =
            response.map_err(|error| format!("Cannot reach {name}: {}.", cause(error)))?;
        let status = response.status();
        if !status.is_success() {
            return Err(format!(
                "{name} answered {status}. If that lasts, the user should check {check}."
            ));
        }
        let answer = serde_json::from_slice(&body(response).await?).unwrap_or_default();
        self.hits(&answer, limit).ok_or_else(|| {
            format!(
                "{name} gave no list of results. If that lasts, the user should check `{}`.",
                endpoint.key
            )
        })
    }

    fn hits(self, answer: &Value, limit: usize) -> Option<Vec<Hit>> {
        let (results, excerpt) = match self {
            // Brave leaves out a section that has no results.
            Self::Brave if answer["type"] == "search" && answer["web"].is_null() => {
                return Some(Vec::new());
            }
            Self::Brave => (answer["web"]["results"].as_array()?, "description"),
            Self::Searxng => (answer["results"].as_array()?, "content"),
        };
        // An instance whose engines failed has not found that there is nothing.
        if results.is_empty() && !answer["unresponsive_engines"][0].is_null() {
            return None;
        }
        let plain = |field: &Value| {
            let text = field.as_str().unwrap_or_default();
            let text = &text[..text.floor_char_boundary(FIELD_BYTES)];
            let converted =
                matches!(self, Self::Brave).then(|| markdown::from_html(text).ok()).flatten();
            converted.as_deref().unwrap_or(text).split_whitespace().collect::<Vec<_>>().join(" ")
        };
        let hit = |result: &Value| {
            let url = result["url"].as_str()?.to_owned();
            Some(Hit { title: plain(&result["title"]), url, excerpt: plain(&result[excerpt]) })
        };
        Some(results.iter().filter_map(hit).take(limit).collect())
    }
}
