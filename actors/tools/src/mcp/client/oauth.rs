//! Logging in to an HTTP server, and keeping its tokens.
//!
//! Invariant: tokens are kept by the server's address, not its name, so a project that reuses a name gets none of them.

use std::path::PathBuf;

use omp_engine::UserError;
use omp_host::http::{cause, parse_url};
use omp_host::settings::file;
use omp_host::{Host, blocking, browser};
use reqwest::Url;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;
use tokio::net::TcpListener;

use super::connection::url_of;
use super::{Fault, authority};
use crate::mcp::config::Entry;
use crate::mcp::server_config::{OAuth, Remote, Transport};

/// A login that waits for the user's browser.
pub struct Login {
    session: AuthorizationSession,
    listener: TcpListener,
    redirect: Url,
}

impl Login {
    pub async fn begin(entry: &Entry, host: &Host) -> Result<Self, UserError> {
        let remote = remote_of(entry)?;
        let url = url_of(remote).map_err(|fault| failed(fault.describe(&entry.name)))?;
        let (listener, redirect) = listen(remote).await?;
        let mut request = AuthorizationRequest::new(redirect.as_str())
            .with_client_name("omp")
            .with_initial_scope_selection();
        request.client_id = remote.oauth.client_id.clone();
        request.client_secret = remote.oauth.client_secret.clone();
        request.challenge = challenge(&url, entry, host).await?;
        let manager = manager(remote, request.challenge.as_deref(), host).await.map_err(failed)?;
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| {
            failed(error).hint("if the server does not register clients, give it `oauth.clientId`")
        })?;
        // It goes to a browser, or to whatever program opens addresses.
        parse_url(session.get_authorization_url())
            .ok_or_else(|| failed("its login page is not a web address"))?;
        Ok(Self { session, listener, redirect })
    }

    /// The login page, for the user to open.
    pub fn address(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// The address at which the browser comes back.
    pub async fn callback(&self) -> String {
        let is_answer = |url: &Url| url.path() == self.redirect.path();
        browser::callback(&self.listener, &self.redirect, is_answer).await.into()
    }

    pub async fn finish(self, callback: &str) -> Result<(), UserError> {
        let url = Url::parse(callback.trim()).map_err(|_| failed("that is not an address"))?;
        if let Some((_, error)) = url.query_pairs().find(|(name, _)| name == "error") {
            return Err(failed(format!("the server answered `{error}`")));
        }
        self.session.handle_callback_url(url.as_str()).await.map(drop).map_err(failed)
    }
}

/// Forgets a server's tokens, and says whether there were any.
pub fn log_out(entry: &Entry, host: &Host) -> Result<bool, UserError> {
    Tokens::of(remote_of(entry)?, host).remove()
}

/// A manager with the saved tokens, or `None` unless the user has logged in.
pub(super) async fn resume(
    remote: &Remote,
    host: &Host,
) -> Result<Option<AuthorizationManager>, Fault> {
    if !Tokens::of(remote, host).path.exists() {
        return Ok(None);
    }
    let resumed = async {
        let mut manager = manager(remote, None, host).await?;
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        let OAuth { client_id, client_secret, .. } = &remote.oauth;
        if let (Some(id), Some(secret)) = (client_id, client_secret) {
            let client = OAuthClientConfig::new(id, &remote.url).with_client_secret(secret);
            manager.configure_client(client)?;
        }
        Ok(Some(manager))
    };
    resumed.await.map_err(|error: AuthError| Fault::Undelivered(error.to_string()))
}

async fn manager(
    remote: &Remote,
    challenge: Option<&str>,
    host: &Host,
) -> Result<AuthorizationManager, AuthError> {
    let url =
        Url::parse(&remote.url).map_err(|error| AuthError::InternalError(error.to_string()))?;
    let mut manager = authority::discover(url, challenge, host).await?;
    manager.set_credential_store(Tokens::of(remote, host));
    Ok(manager)
}

/// What the server says to a stranger, which names its authorisation server and the scopes to ask for.
async fn challenge(url: &Url, entry: &Entry, host: &Host) -> Result<Option<String>, UserError> {
    let client = host.http.client(url)?;
    let mut request = client
        .post(url.clone())
        .header(ACCEPT, "application/json, text/event-stream")
        .json(&json!({"jsonrpc": "2.0", "id": 0, "method": "ping"}));
    if let Some(limit) = entry.timeout(&host.config) {
        request = request.timeout(limit);
    }
    let response = request.send().await.map_err(|error| failed(cause(error)))?;
    Ok(response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok()).map(Into::into))
}

async fn listen(Remote { oauth, .. }: &Remote) -> Result<(TcpListener, Url), UserError> {
    let parse = |uri: &str| Url::parse(uri).map_err(|_| failed("`redirectUri` is not an address"));
    let given = oauth.redirect_uri.as_deref().map(parse).transpose()?;
    let port = oauth.callback_port.or(given.as_ref().and_then(Url::port)).unwrap_or(0);
    let unusable = |error| failed(format!("cannot listen on port {port}: {error}"));
    let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(unusable)?;
    let path = oauth.callback_path.as_deref().unwrap_or("callback").trim_start_matches('/');
    let own = format!("http://{}/{path}", listener.local_addr().map_err(unusable)?);
    Ok((listener, given.map_or_else(|| parse(&own), Ok)?))
}

fn remote_of(entry: &Entry) -> Result<&Remote, UserError> {
    match &entry.config.transport {
        Transport::Http(remote) => Ok(remote),
        Transport::Stdio(_) => {
            Err(UserError::usage(format!("`{}` is a program, which has no login", entry.name))
                .hint("give it its credentials in `env`"))
        }
    }
}

fn failed(reason: impl std::fmt::Display) -> UserError {
    UserError::new(format!("cannot log in: {reason}"))
}

/// The file of one server's tokens. It is read afresh at each use, since another omp may have refreshed them.
#[derive(Clone)]
struct Tokens {
    path: PathBuf,
    host: Host,
}

impl Tokens {
    fn of(remote: &Remote, host: &Host) -> Self {
        let digest = blake3::hash(remote.url.as_bytes()).to_hex();
        let path = host.workspace.home.join(format!("mcp/tokens/{}.json", &digest[..32]));
        Self { path, host: host.clone() }
    }

    fn mask(&self, credentials: &StoredCredentials) {
        let tokens = json!(credentials.token_response);
        for token in ["access_token", "refresh_token"].iter().filter_map(|it| tokens[it].as_str()) {
            self.host.secrets.hold(token);
        }
    }

    fn remove(&self) -> Result<bool, UserError> {
        match std::fs::remove_file(&self.path) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            Err(error) => {
                Err(UserError::new(format!("cannot remove {}: {error}", self.path.display())))
            }
        }
    }
}

fn unstored(error: impl std::fmt::Display) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait::async_trait]
impl CredentialStore for Tokens {
    /// A damaged file is as none: the user logs in again.
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let text = file::read(&self.path).map_err(unstored)?.unwrap_or_default();
        Ok(serde_json::from_str(&text).ok().inspect(|credentials| self.mask(credentials)))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.mask(&credentials);
        let (path, text) = (self.path.clone(), json!(credentials).to_string());
        blocking(move || file::replace(&path, &text)).await.map_err(unstored)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.remove().map(drop).map_err(unstored)
    }

    /// A refresh token may work only once, so processes take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.clone();
        let lock = blocking(move || file::lock(&path)).await.map_err(unstored)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}
