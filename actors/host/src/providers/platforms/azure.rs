//! Azure OpenAI and Claude on Foundry: their addresses, their deployments, and tokens from Microsoft Entra ID.

use omp_engine::{Api, UserError};
use reqwest::Url;
use serde::Deserialize;

use crate::process::find_program;
use crate::providers::Providers;
use crate::providers::auth::issuer::{self, Encoding, Grant};
use crate::providers::auth::{Credential, CredentialError, Lease};

pub const LOGIN_HINT: &str =
    "run `omp login azure`, set AZURE_OPENAI_API_KEY, or run `az login` for Entra ID";
/// Azure counts a request's limit against a deployment's tokens a minute, whether or not the reply uses it.
pub const MAX_REPLY_TOKENS: u64 = 32_768;
const AUTHORITY: &str = "https://login.microsoftonline.com";
const SCOPE: &str = "https://ai.azure.com/.default";
const TOKEN_VARIABLE: &str = "AZURE_OPENAI_AD_TOKEN";

/// The pairs of model and deployment in `AZURE_OPENAI_DEPLOYMENT_NAME_MAP`.
pub fn deployments(providers: &Providers) -> impl Iterator<Item = (&str, &str)> {
    let map = providers.workspace.variable("AZURE_OPENAI_DEPLOYMENT_NAME_MAP").unwrap_or_default();
    let pairs = map.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(model, deployment)| (model.trim(), deployment.trim()))
}

/// Turns any address that Azure's portal shows into the base for a protocol. A gateway's own path stays.
pub fn normalise(url: &mut Url, api: Api) {
    let whole = url.path().trim_end_matches('/').to_owned();
    let path = (["/responses", "/chat/completions", "/messages"].iter())
        .find_map(|route| whole.strip_suffix(route))
        .unwrap_or(&whole);
    // A gateway may have the same word earlier in its path, so the last one counts.
    let service = ["/openai/", "/anthropic/"].map(|it| format!("{path}/").rfind(it));
    let is_root = path.is_empty() || path.starts_with("/api/projects/");
    let at = service.into_iter().flatten().max().or(is_root.then_some(0));
    let Some(at) = at.filter(|at| is_root || is_azures(&path[*at..])) else {
        let is_messages = api == Api::AnthropicMessages;
        return url.set_path(if is_messages { path.trim_end_matches("/v1") } else { path });
    };
    let (gateway, route) = path.split_at(at);
    let is_dated = url.query_pairs().any(|(name, _)| name == "api-version");
    let is_usable = match api {
        Api::AnthropicMessages => false,
        _ if route == "/openai/v1" => true,
        Api::OpenAiCompletions => route.starts_with("/openai/deployments/"),
        Api::OpenAiResponses | Api::Gemini => route == "/openai" && is_dated,
    };
    if is_usable {
        return url.set_path(path);
    }
    // A date belongs to the route that it came with. An address with no route keeps what the user wrote.
    if !path.is_empty() && is_dated {
        url.set_query(None);
    }
    if api != Api::AnthropicMessages {
        return url.set_path(&format!("{gateway}/openai/v1"));
    }
    url.set_path(&format!("{gateway}/anthropic"));
    let host = url.host_str().unwrap_or_default().to_owned();
    let domains = [".openai.azure.com", ".cognitiveservices.azure.com"];
    if let Some(resource) = domains.iter().find_map(|domain| host.strip_suffix(domain)) {
        let _ = url.set_host(Some(&format!("{resource}.services.ai.azure.com")));
    }
}

/// Whether a route is one of Azure's own, and not a gateway's that starts with the same word.
fn is_azures(route: &str) -> bool {
    ["/openai", "/openai/v1", "/anthropic", "/anthropic/v1"].contains(&route)
        || route.starts_with("/openai/deployments/")
}

/// The tenant, the id and the secret of a service principal.
fn principal(providers: &Providers) -> Option<[&str; 3]> {
    let get = |name| providers.workspace.variable(name);
    Some([get("AZURE_TENANT_ID")?, get("AZURE_CLIENT_ID")?, get("AZURE_CLIENT_SECRET")?])
}

/// Whether there is any place that a token could come from.
pub fn has_login(providers: &Providers) -> bool {
    providers.workspace.variable(TOKEN_VARIABLE).is_some()
        || principal(providers).is_some()
        || find_program("az", &providers.workspace).is_some()
}

/// The token in the environment, else one for its service principal, else one from `az`.
pub async fn obtain(providers: &Providers) -> Result<Lease, CredentialError> {
    #[derive(Deserialize)]
    struct Printed {
        #[serde(rename = "accessToken")]
        token: String,
        expires_on: Option<u64>,
    }

    if let Some(token) = providers.workspace.variable(TOKEN_VARIABLE) {
        return Ok(Lease::new(Credential::token(token), None));
    }
    if let Some([tenant, id, secret]) = principal(providers) {
        let authority = providers.workspace.variable("AZURE_AUTHORITY_HOST").unwrap_or(AUTHORITY);
        let scheme = if authority.contains("://") { "" } else { "https://" };
        let url = format!("{scheme}{}/{tenant}/oauth2/v2.0/token", authority.trim_end_matches('/'));
        let fields = [
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", secret),
            ("scope", SCOPE),
        ];
        let grant = issuer::post::<Grant>(&providers.http, &url, Encoding::Form, &fields).await;
        let grant = grant.map_err(|error| {
            error.hint("check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET")
        })?;
        return Ok(Lease::new(Credential::token(&grant.access_token), grant.expires_at()));
    }
    let command = ["az", "account", "get-access-token", "--scope", SCOPE, "--output", "json"];
    let printed = providers.ask_tool(&command).await.map_err(|error| error.hint(LOGIN_HINT))?;
    let Printed { token, expires_on } = serde_json::from_str(&printed)
        .map_err(|_| UserError::new("`az account get-access-token` printed no token"))?;
    Ok(Lease::new(Credential::token(token), expires_on.map(|at| at.saturating_mul(1000))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_that_the_portal_shows_leads_to_the_protocols_route() {
        let (responses, chat) = (Api::OpenAiResponses, Api::OpenAiCompletions);
        let deployment = "/openai/deployments/prod/chat/completions?api-version=2025-01-01";
        for (api, pasted, base) in [
            (responses, "/", "/openai/v1"),
            (responses, "/openai", "/openai/v1"),
            (responses, "/openai/v1/responses", "/openai/v1"),
            (responses, "/openai/v1/?api-version=preview", "/openai/v1?api-version=preview"),
            (responses, "/openai/responses?api-version=2025-04", "/openai?api-version=2025-04"),
            (responses, deployment, "/openai/v1"),
            (chat, deployment, "/openai/deployments/prod?api-version=2025-01-01"),
            (responses, "/api/projects/mine", "/openai/v1"),
            (responses, "/anthropic/v1/messages", "/openai/v1"),
            (responses, "/team/openai", "/team/openai/v1"),
            (responses, "/gateway/v1", "/gateway/v1"),
            (responses, "/openai/team/v1", "/openai/team/v1"),
        ] {
            let mut url = Url::parse(&format!("https://r.openai.azure.com{pasted}")).unwrap();
            normalise(&mut url, api);
            assert_eq!(url.as_str(), format!("https://r.openai.azure.com{base}"), "{pasted}");
        }
        let mut url = Url::parse("https://r.openai.azure.com/openai/v1").unwrap();
        normalise(&mut url, Api::AnthropicMessages);
        assert_eq!(url.as_str(), "https://r.services.ai.azure.com/anthropic");
    }
}
