use omp_host::settings::{Area, Setting};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const AREA: Area = Area::new(
    "Web",
    &[&FETCH, &TIMEOUT, &SEARCH, &BRAVE_KEY, &BRAVE_ENDPOINT, &SEARXNG_ENDPOINT, &SEARXNG_TOKEN],
);

pub const FETCH: Setting<bool> = Setting::new("fetch.enabled", || true, "Offer the `fetch` tool.")
    .project_may_tighten(|user, project| user && project);

pub const TIMEOUT: Setting<u32> =
    Setting::new("fetch.timeout", || 30, "The seconds that one `fetch` or `web_search` may take.");

pub const SEARCH: Setting<Provider> = Setting::new(
    "providers.webSearch",
    || Provider::Auto,
    "The service behind `web_search`. `auto` is SearXNG if it has an address, else Brave if it has a key.",
);

pub const BRAVE_KEY: Setting<String> =
    Setting::new("brave.apiKey", String::new, "The key for Brave's Search API.")
        .variable("BRAVE_API_KEY")
        .secret();

pub const BRAVE_ENDPOINT: Setting<String> = Setting::new(
    "brave.endpoint",
    || "https://api.search.brave.com".into(),
    "The address of Brave's Search API, or of a gateway to it.",
);

pub const SEARXNG_ENDPOINT: Setting<String> = Setting::new(
    "searxng.endpoint",
    String::new,
    "The address of a SearXNG instance that allows the `json` format.",
)
.variable("SEARXNG_ENDPOINT");

pub const SEARXNG_TOKEN: Setting<String> =
    Setting::new("searxng.token", String::new, "A bearer token for that instance.")
        .variable("SEARXNG_TOKEN")
        .secret();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Auto,
    Brave,
    Searxng,
}
