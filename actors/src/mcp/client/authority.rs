//! The way to an MCP server's authorisation server.
//!
//! Invariant: the MCP server names its addresses, so each is held to the SDK's policy: none is link-local, and none is
//! loopback unless the server is. The SDK's own client would see to that, but cannot be given the user's certificates.

use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Url, redirect};
use rmcp::transport::OAuthAddressPolicy;
use rmcp::transport::auth::{AuthError, AuthorizationManager};

use crate::Environment;

const TIMEOUT: Duration = Duration::from_secs(30);

/// A manager that knows the authorisation server. `challenge` is the MCP server's `WWW-Authenticate`.
pub async fn discover(
    server: Url,
    challenge: Option<&str>,
    environment: &Environment,
) -> Result<AuthorizationManager, AuthError> {
    let policy = OAuthAddressPolicy::new(&server).allowing_private_addresses();
    let certificates = environment.extra_certificates();
    let mut client = Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none())
        .tls_certs_merge(certificates.map_err(|it| AuthError::InternalError(it.with_hint()))?);
    // A proxy resolves the names itself, and its own may well be `localhost`.
    if !environment.has_proxy_for(&server) {
        client = client.dns_resolver(Arc::new(Allowed(policy)));
    }
    let mut manager = AuthorizationManager::new_allowing_private_addresses(server).await?;
    manager.with_client(client.build()?)?;

    let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
    let is_allowed = |address: &String| Url::parse(address).is_ok_and(|it| policy.allows_url(&it));
    if !metadata.registration_endpoint.iter().chain([&metadata.token_endpoint]).all(is_allowed) {
        return Err(AuthError::MetadataError("it names an address that is not allowed".into()));
    }
    manager.set_metadata(metadata);
    Ok(manager)
}

struct Allowed(OAuthAddressPolicy);

impl Resolve for Allowed {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await?;
            let allowed: Vec<_> = found.filter(|it| policy.allows_resolved_ip(it.ip())).collect();
            match allowed.is_empty() {
                true => Err(format!("no address of `{}` is allowed", name.as_str()).into()),
                false => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}
