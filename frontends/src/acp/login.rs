//! Signing in from an editor. Keys are typed into a terminal, so that they never cross the protocol.

use agent_client_protocol::v1::schema as acp;
use omp_host::Host;
use serde_json::json;

const ID: &str = "login";
const NAME: &str = "Sign in to a provider";

/// The way to sign in: `omp acp --login` in a terminal that the editor opens or, if it cannot, in the user's own.
pub fn method(client: &acp::ClientCapabilities) -> acp::AuthMethod {
    if client.auth.terminal {
        return acp::AuthMethod::Terminal(
            acp::AuthMethodTerminal::new(ID, NAME).args(vec!["--login".into()]),
        );
    }
    // Editors from before the protocol had terminal methods take the whole command from here.
    let program = std::env::current_exe().unwrap_or_else(|_| "omp".into());
    let command = json!({"command": program.to_string_lossy(), "args": ["login"], "label": NAME});
    let method = acp::AuthMethodAgent::new(ID, NAME)
        .description("Run `omp login` in a terminal")
        .meta(acp::Meta::from_iter([("terminal-auth".into(), command)]));
    acp::AuthMethod::Agent(method)
}

/// Whether it is for want of a key or a sign-in that the `wanted` model, or else the default one, cannot be used.
pub fn is_needed(Host { providers, .. }: &Host, wanted: Option<&str>) -> bool {
    let provider = providers
        .find_model(wanted.unwrap_or("@default"))
        .and_then(|it| providers.provider(&it.provider));
    match provider {
        Ok(provider) => provider.require_key().is_err(),
        Err(_) => providers.available_models().is_ok_and(|models| models.is_empty()),
    }
}
