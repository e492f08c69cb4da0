//! Logging in to an HTTP server, and keeping its tokens.
//!
//! Invariant: tokens are kept by the server's address, not its name, so a project that reuses a name gets none of them.
//! Only the user deletes them.

use std::path::PathBuf;

use omp_engine::UserError;
use omp_host::http::{cause, parse_url};
use omp_host::settings::file;
use omp_host::{Host, blocking, browser};
use reqwest::Url;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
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
        let challenge = challenge(&url, entry, host).await?;
        let mut manager = authority::manager(&url, host).await.map_err(failed)?;
        let metadata =
            authority::discover(&manager, &url, challenge.as_deref()).await.map_err(failed)?;
        manager.set_metadata(metadata.clone());
        let mut request = AuthorizationRequest::new(redirect.as_str());
        request.challenge = challenge;
        request.scopes = scopes(&remote.oauth, &metadata, &manager).await;
        let mut registered_secret = None;
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported");
        match &remote.oauth {
            OAuth { client_id: Some(id), client_secret, .. } => {
                (request.client_id, request.client_secret) =
                    (Some(id.clone()), client_secret.clone());
            }
            OAuth { client_metadata_url: Some(document), .. }
                if takes_documents == Some(&json!(true)) =>
            {
                request.client_metadata_url = Some(document.clone());
            }
            // The SDK would register by itself, but then forget the secret that a refresh needs.
            _ => {
                let scopes: Vec<_> = request.scopes.iter().map(String::as_str).collect();
                let client = manager.register_client("omp", redirect.as_str(), &scopes).await;
                let client = client.map_err(|error| {
                    failed(error)
                        .hint("if the server does not register clients, give it `oauth.clientId`")
                })?;
                registered_secret.clone_from(&client.client_secret);
                (request.client_id, request.client_secret) =
                    (Some(client.client_id), client.client_secret);
            }
        }
        let registration =
            Registration { authority: Some(metadata), client_secret: registered_secret };
        manager.set_credential_store(Tokens { registration, ..Tokens::of(remote, host) });
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, error)| failed(error))?;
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
    let (url, tokens) = (url_of(remote)?, Tokens::of(remote, host));
    let resumed = async {
        let Some(Saved { credentials, mut registration }) = tokens.read()? else { return Ok(None) };
        let mut manager = authority::manager(&url, host).await?;
        // Behind a firewall or during a deployment, discovery fails or guesses. The tokens are still their issuer's.
        let metadata =
            match (authority::discover(&manager, &url, None).await, registration.authority) {
                (Ok(found), Some(known))
                    if found.issuer.is_some() && found.issuer == known.issuer =>
                {
                    found
                }
                (_, Some(known)) => known,
                (found, None) => found?,
            };
        registration.authority = Some(metadata.clone());
        let configured = remote.oauth.client_secret.clone();
        let configured =
            configured.filter(|_| remote.oauth.client_id.as_ref() == Some(&credentials.client_id));
        let secret = configured.or(registration.client_secret.clone());
        manager.set_metadata(metadata);
        manager.set_credential_store(Tokens { registration, ..tokens.clone() });
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = secret {
            let client = OAuthClientConfig::new(credentials.client_id, &remote.url);
            manager.configure_client(client.with_client_secret(secret))?;
        }
        Ok(Some(manager))
    };
    resumed.await.map_err(|error: AuthError| Fault::Undelivered(error.to_string()))
}

/// The entry's scopes or else the server's, with the one for a refresh token where there is such.
async fn scopes(
    oauth: &OAuth,
    metadata: &AuthorizationMetadata,
    manager: &AuthorizationManager,
) -> Vec<String> {
    if oauth.scopes.is_empty() {
        return manager.select_initial_scopes(&[]).await;
    }
    let supported = metadata.scopes_supported.iter().flatten();
    let offline = supported.filter(|it| *it == "offline_access" && !oauth.scopes.contains(it));
    oauth.scopes.iter().chain(offline).cloned().collect()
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

/// What a refresh needs beside the tokens.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Registration {
    authority: Option<AuthorizationMetadata>,
    /// The secret that came with omp's registration. One from the entry is not copied.
    client_secret: Option<String>,
}

/// The content of a file of [`Tokens`].
#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    credentials: StoredCredentials,
    #[serde(default)]
    registration: Registration,
}

/// The file of one server's tokens. It is read afresh at each use, since another omp may have refreshed them.
#[derive(Clone)]
struct Tokens {
    path: PathBuf,
    host: Host,
    registration: Registration,
}

impl Tokens {
    fn of(remote: &Remote, host: &Host) -> Self {
        let digest = blake3::hash(remote.url.as_bytes()).to_hex();
        let path = host.workspace.home.join(format!("mcp/tokens/{}.json", &digest[..32]));
        Self { path, host: host.clone(), registration: Registration::default() }
    }

    /// A damaged file is as none: the user logs in again.
    fn read(&self) -> Result<Option<Saved>, AuthError> {
        let text = file::read(&self.path).map_err(unstored)?.unwrap_or_default();
        Ok(serde_json::from_str(&text).ok().inspect(|saved| self.mask(saved)))
    }

    fn mask(&self, Saved { credentials, registration }: &Saved) {
        let tokens = json!(credentials.token_response);
        let tokens = ["access_token", "refresh_token"].map(|it| tokens[it].as_str());
        for secret in tokens.into_iter().chain([registration.client_secret.as_deref()]).flatten() {
            self.host.secrets.hold(secret);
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
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let saved = Saved { credentials, registration: self.registration.clone() };
        self.mask(&saved);
        let (path, text) = (self.path.clone(), json!(saved).to_string());
        blocking(move || file::replace(&path, &text)).await.map_err(unstored)
    }

    /// The SDK asks for this when discovery names another issuer, which an outage can cause.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may work only once, so processes take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.clone();
        let lock = blocking(move || file::lock(&path)).await.map_err(unstored)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}
