//! The way to an MCP server's authorisation server.
//!
//! Invariant: the MCP server names its addresses, so each is held to the SDK's policy: none is link-local, and none is
//! loopback unless the server is. The SDK's own client would see to that, but cannot be given the user's certificates.

use std::sync::Arc;
use std::time::Duration;

use omp_engine::UserError;
use omp_host::Host;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Url, redirect};
use rmcp::transport::OAuthAddressPolicy;
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};

const TIMEOUT: Duration = Duration::from_secs(30);

/// A manager for the login to this MCP server, which has yet to be told the authorisation server.
pub async fn manager(server: &Url, host: &Host) -> Result<AuthorizationManager, AuthError> {
    let policy = policy(server);
    let unusable = |error: UserError| AuthError::InternalError(error.with_hint());
    let client = Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none())
        .tls_certs_merge(host.http.extra_certificates().map_err(unusable)?)
        .no_proxy();
    let proxies = host.http.proxies().map_err(unusable)?;
    let mut client = proxies.into_iter().fold(client, ClientBuilder::proxy);
    // A proxy resolves the names itself, and its own may well be `localhost`.
    if !host.http.has_proxy_for(server) {
        client = client.dns_resolver(Arc::new(Allowed(policy)));
    }
    let mut manager = AuthorizationManager::new_allowing_private_addresses(server.clone()).await?;
    manager.with_client(client.build()?)?;
    Ok(manager)
}

/// Asks the MCP server for its authorisation server. `challenge` is its `WWW-Authenticate`.
pub async fn discover(
    manager: &AuthorizationManager,
    server: &Url,
    challenge: Option<&str>,
) -> Result<AuthorizationMetadata, AuthError> {
    let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
    if !is_allowed(&metadata, policy(server)) {
        return Err(AuthError::MetadataError("it names an address that is not allowed".into()));
    }
    Ok(metadata)
}

fn policy(server: &Url) -> OAuthAddressPolicy {
    OAuthAddressPolicy::new(server).allowing_private_addresses()
}

/// An address that is written as a number never reaches the resolver.
fn is_allowed(metadata: &AuthorizationMetadata, policy: OAuthAddressPolicy) -> bool {
    let mut addresses = metadata.registration_endpoint.iter().chain([&metadata.token_endpoint]);
    addresses.all(|address| Url::parse(address).is_ok_and(|url| policy.allows_url(&url)))
}

struct Allowed(OAuthAddressPolicy);

impl Resolve for Allowed {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await?;
            let allowed: Vec<_> = found.filter(|it| policy.allows_resolved_ip(it.ip())).collect();
            if allowed.is_empty() {
                Err(format!("no address of `{}` is allowed", name.as_str()).into())
            } else {
                Ok(Box::new(allowed.into_iter()) as Addrs)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_remote_server_cannot_send_omp_to_its_own_machine() {
        let policy = |server| OAuthAddressPolicy::new(&Url::parse(server).unwrap());
        let (remote, local) = (policy("https://mcp.invalid"), policy("http://localhost"));
        let mut metadata = AuthorizationMetadata::default();
        metadata.token_endpoint = "http://127.0.0.1/token".into();
        assert!(is_allowed(&metadata, local) && !is_allowed(&metadata, remote));
        let resolve = |policy| Allowed(policy).resolve("localhost".parse().unwrap());
        assert!(resolve(local).await.is_ok() && resolve(remote).await.is_err());
    }
}
