//! Where a model is, and what lets us in. None of this goes into the log.

use omp_engine::wire::Target;
use omp_engine::{Model, UserError};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::auth::Credential;

/// The length of the shortest key that is masked. Anything shorter, such as `none`, is a placeholder, and masking it
/// would garble the message.
const MIN_SECRET_BYTES: usize = 8;

/// The address and the credentials for requests to one model.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// The protocol's path is added to this. A query, such as Azure's `api-version`, is kept.
    pub base_url: String,
    /// What follows `base_url` in place of the protocol's path.
    pub(super) path: Option<String>,
    pub(super) credential: Credential,
    /// These replace the protocol's own headers of the same name.
    pub headers: Vec<(String, String)>,
}

impl Endpoint {
    /// The URL and the headers of a request to `model` that is sent now. A signature covers `body`.
    pub fn target(&self, model: &Model, body: &[u8]) -> Result<(Url, HeaderMap), UserError> {
        let mut target = Target::new(model, &self.base_url, self.credential.key());
        if let Some(path) = &self.path {
            target.url = format!("{}{path}", self.base_url);
        }
        let url = crate::http::parse_url(&target.url).ok_or_else(|| {
            UserError::new("its `baseUrl` is not a web address")
                .hint("write it as `https://host/path`")
        })?;
        target.headers.extend(self.credential.headers(&url, body));
        let own = target.headers.iter().map(|(name, value)| (*name, value));
        let mut headers = HeaderMap::new();
        for (name, value) in
            own.chain(self.headers.iter().map(|(name, value)| (name.as_str(), value)))
        {
            let (Ok(parsed), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value.trim()))
            else {
                return Err(UserError::new(format!(
                    "the header {name:?} has a character that HTTP does not allow"
                ))
                .hint("look for a line break in the key or in `headers`"));
            };
            value.set_sensitive(true);
            headers.insert(parsed, value);
        }
        Ok((url, headers))
    }

    /// What to do when the server refuses this credential, unless it is a key, for which the advice is well known.
    pub fn refusal_hint(&self) -> Option<String> {
        matches!(self.credential, Credential::Token { .. } | Credential::Signature(_))
            .then(|| "check that your account may use this model, or sign in again".to_owned())
    }

    /// Every value here that may be a secret.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().map(|(_, value)| value.as_str());
        self.credential.secrets().into_iter().chain(headers)
    }

    /// Hides this endpoint's credentials in a text. Servers repeat the key that they refuse, and what they say goes
    /// into the log.
    pub fn mask(&self, text: &str) -> String {
        let secrets = self
            .secrets()
            .flat_map(|value| value.split_whitespace())
            .filter(|word| word.len() >= MIN_SECRET_BYTES);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Endpoint").field("base_url", &self.base_url).finish_non_exhaustive()
    }
}
