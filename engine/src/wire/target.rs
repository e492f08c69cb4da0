//! Where a request goes, and with which headers.

use super::{KeyHeader, protocol};
use crate::Model;

/// The address and the headers of a request. They hold the key, so they are never logged.
pub struct Target {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Target {
    pub fn new(model: &Model, base_url: &str, key: Option<&str>) -> Self {
        let protocol = protocol(model.api);
        let (base, query) = base_url.trim().split_once('?').unwrap_or((base_url.trim(), ""));
        let base = base.trim_end_matches('/');
        let mut url = format!("{base}{}", (protocol.path)(model, base));
        if !query.is_empty() {
            url.push(if url.contains('?') { '&' } else { '?' });
            url.push_str(query);
        }
        let mut headers = (protocol.headers)(model);
        headers.push(("content-type", "application/json".into()));
        headers.push(("accept", "text/event-stream".into()));
        if let Some(key) = key {
            headers.push(match model.compat.key_header.unwrap_or(protocol.key_header) {
                KeyHeader::Bearer => ("authorization", format!("Bearer {key}")),
                KeyHeader::XApiKey => ("x-api-key", key.into()),
                KeyHeader::XGoogApiKey => ("x-goog-api-key", key.into()),
                KeyHeader::ApiKey => ("api-key", key.into()),
            });
        }
        Self { url, headers }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Api;

    #[test]
    fn a_base_url_works_as_people_write_it() {
        let url = |api, base| Target::new(&Model::new("p", "m", api), base, None).url;
        for base in
            ["https://a.test", "https://a.test/", "https://a.test/v1", " https://a.test/v1/ "]
        {
            assert_eq!(url(Api::AnthropicMessages, base), "https://a.test/v1/messages");
        }
        assert_eq!(
            url(Api::OpenAiCompletions, "http://a.test/v1/"),
            "http://a.test/v1/chat/completions"
        );
        assert_eq!(
            url(Api::Gemini, "https://a.test/v1beta?team=1"),
            "https://a.test/v1beta/models/m:streamGenerateContent?alt=sse&team=1"
        );
    }

    #[test]
    fn azure_differs_from_openai_only_in_data() {
        let mut model = Model::new("azure", "my-deployment", Api::OpenAiResponses);
        model.compat.key_header = Some(KeyHeader::ApiKey);
        let target = Target::new(&model, "https://a.test/openai/v1?api-version=preview", Some("k"));
        assert_eq!(target.url, "https://a.test/openai/v1/responses?api-version=preview");
        assert!(target.headers.contains(&("api-key", "k".into())));
        assert!(target.headers.iter().all(|(name, _)| *name != "authorization"));
    }
}
