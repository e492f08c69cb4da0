//! What lets a request in, and the ways to come by it.
//!
//! Invariant: a [`Credential`] is asked for anew before each request, and its secrets are masked from then on.

pub(super) mod ini;
pub(super) mod issuer;
pub(super) mod jwt;
mod key_check;
mod sign_in;
pub(super) mod sigv4;
mod tool;

use omp_engine::{Failure, FailureKind, Millis, UserError};
use reqwest::Url;
pub(super) use sign_in::random_bytes;
pub use sign_in::{SignIn, SignInKind};

use super::Providers;

/// A credential is replaced this long before it expires, since the clocks of two machines differ.
const EXPIRY_MARGIN_MS: Millis = 60_000;
/// How long a credential is used whose source does not say when it expires.
const DEFAULT_LIFETIME_MS: Millis = 300_000;

/// The proof that a request may be served.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Credential {
    #[default]
    None,
    /// An API key, which goes in the header that the model's protocol names.
    Key(String),
    /// An OAuth access token, with the Google Cloud project whose quota it uses.
    Token { token: String, quota_project: Option<String> },
    /// AWS keys, with which each request is signed.
    Signature(sigv4::Signer),
}

impl Credential {
    pub(super) fn token(token: impl Into<String>) -> Self {
        Self::Token { token: token.into(), quota_project: None }
    }

    /// The key or the token, for a server's routes that take either as a bearer.
    pub(super) fn bearer(&self) -> Option<&str> {
        match self {
            Self::Key(secret) | Self::Token { token: secret, .. } => Some(secret.trim()),
            Self::None | Self::Signature(_) => None,
        }
    }

    /// The API key, unless it is blank.
    pub(super) fn key(&self) -> Option<&str> {
        self.bearer().filter(|key| matches!(self, Self::Key(_)) && !key.is_empty())
    }

    /// The headers for posting `body` to `url` now. A key has none of its own: its protocol places it.
    pub(super) fn headers(&self, url: &Url, body: &[u8]) -> Vec<(&'static str, String)> {
        match self {
            Self::None | Self::Key(_) => Vec::new(),
            Self::Token { token, quota_project } => {
                let mut headers = vec![("authorization", format!("Bearer {token}"))];
                headers.extend(quota_project.clone().map(|it| ("x-goog-user-project", it)));
                headers
            }
            Self::Signature(signer) => signer.headers("POST", url, body, jiff::Timestamp::now()),
        }
    }

    pub(super) fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Signature(signer) => signer.keys.secrets(),
            other => other.bearer().into_iter().collect(),
        }
    }
}

/// A credential that is kept in memory until it expires.
pub struct Lease {
    pub credential: Credential,
    pub expires_at: Millis,
}

impl Lease {
    pub fn new(credential: Credential, expires_at: Option<Millis>) -> Self {
        let expires_at = expires_at.unwrap_or_else(|| crate::now() + DEFAULT_LIFETIME_MS);
        Self { credential, expires_at }
    }
}

/// Why there is no credential.
#[derive(Debug)]
pub enum CredentialError {
    /// The user must do something, such as signing in again.
    Missing(UserError),
    /// The issuer cannot answer now, and may later.
    Outage(UserError),
}

impl CredentialError {
    /// Names the user's next step, where there is one to take.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        match self {
            Self::Missing(error) => Self::Missing(error.hint(hint)),
            outage @ Self::Outage(_) => outage,
        }
    }
}

impl From<UserError> for CredentialError {
    fn from(error: UserError) -> Self {
        Self::Missing(error)
    }
}

impl From<CredentialError> for UserError {
    fn from(error: CredentialError) -> Self {
        let (CredentialError::Missing(error) | CredentialError::Outage(error)) = error;
        error
    }
}

impl From<CredentialError> for Failure {
    fn from(error: CredentialError) -> Self {
        match error {
            CredentialError::Missing(UserError { message, hint, .. }) => {
                Self { hint, ..Self::new(FailureKind::Unauthorized, message) }
            }
            CredentialError::Outage(error) => Self::new(FailureKind::Transient, error.message),
        }
    }
}

impl Providers {
    /// The credential that is kept under `name` or, if that is about to expire, the one that `obtain` gives.
    pub(super) async fn leased(
        &self,
        name: &str,
        obtain: impl Future<Output = Result<Lease, CredentialError>>,
    ) -> Result<Credential, CredentialError> {
        if let Some(lease) = self.cache.lock().leases.get(name)
            && crate::now() + EXPIRY_MARGIN_MS < lease.expires_at
        {
            return Ok(lease.credential.clone());
        }
        let lease = obtain.await?;
        let credential = lease.credential.clone();
        self.hold(credential.secrets());
        self.cache.lock().leases.insert(name.to_owned(), lease);
        Ok(credential)
    }

    /// Counts these among [`Self::credentials`] from now on.
    pub(super) fn hold<'a>(&self, secrets: impl IntoIterator<Item = &'a str>) {
        let mut cache = self.cache.lock();
        for secret in secrets {
            if cache.held.insert(secret.to_owned()) {
                cache.key_changes += 1;
            }
        }
    }
}
