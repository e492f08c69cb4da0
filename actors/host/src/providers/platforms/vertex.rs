//! Google Vertex AI, for Gemini and Claude, with Google's application default credentials.

use std::path::PathBuf;

use omp_engine::{Api, UserError};
use serde::Deserialize;
use serde_json::json;

use super::host_label;
use crate::process::find_program;
use crate::providers::Providers;
use crate::providers::auth::issuer::{self, Encoding, Grant};
use crate::providers::auth::{Credential, CredentialError, Lease, ini, jwt};
use crate::settings::file;

pub const LOGIN_HINT: &str =
    "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const ASSERTION_LIFETIME_SECONDS: u64 = 3600;

/// A file of application default credentials. Its `type` says which of the fields it has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyFile {
    #[serde(rename = "type")]
    kind: String,
    project_id: Option<String>,
    quota_project_id: Option<String>,
    token_uri: Option<String>,
    client_id: String,
    client_secret: String,
    refresh_token: String,
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
}

fn gcloud_folder(providers: &Providers) -> PathBuf {
    providers
        .workspace
        .resolve(providers.workspace.variable("CLOUDSDK_CONFIG").unwrap_or("~/.config/gcloud"))
}

/// The credentials that the variable names, else those of `gcloud`, else empty ones.
fn key_file(providers: &Providers) -> Result<KeyFile, UserError> {
    let named = providers.workspace.variable("GOOGLE_APPLICATION_CREDENTIALS");
    let usual = || gcloud_folder(providers).join("application_default_credentials.json");
    let path = named.map_or_else(usual, |path| providers.workspace.resolve(path));
    let unusable = |why: &str| UserError::new(format!("{} {why}", path.display())).hint(LOGIN_HINT);
    match file::read(&path)? {
        Some(text) => {
            serde_json::from_str(&text).map_err(|_| unusable("is not a file of Google credentials"))
        }
        None if named.is_some() => Err(unusable("does not exist")),
        None => Ok(KeyFile::default()),
    }
}

/// The first of two variables that is set: Google's own, and that of Anthropic's SDK, which comes first for Claude.
fn variable<'a>(providers: &'a Providers, api: Api, mut names: [&str; 2]) -> Option<&'a str> {
    if api == Api::AnthropicMessages {
        names.reverse();
    }
    names.iter().find_map(|name| providers.workspace.variable(name))
}

fn project(providers: &Providers, api: Api) -> Result<String, UserError> {
    let names = ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
    if let Some(project) = variable(providers, api, names) {
        return Ok(project.to_owned());
    }
    let keys = key_file(providers)?;
    let project = keys
        .project_id
        .or_else(|| gcloud_property(providers, "core", "project"))
        .or(keys.quota_project_id);
    project.ok_or_else(|| {
        UserError::new("there is no Google Cloud project")
            .hint("set GOOGLE_CLOUD_PROJECT, or run `gcloud config set project ID`")
    })
}

/// What `gcloud config get SECTION/NAME` would print.
fn gcloud_property(providers: &Providers, section: &str, name: &str) -> Option<String> {
    let variable = format!("CLOUDSDK_{section}_{name}").to_uppercase();
    if let Some(value) = providers.workspace.variable(&variable) {
        return Some(value.to_owned());
    }
    let read = |path: &str| file::read(&gcloud_folder(providers).join(path)).ok().flatten();
    let named = providers.workspace.variable("CLOUDSDK_ACTIVE_CONFIG_NAME").map(str::to_owned);
    let active = named.or_else(|| read("active_config")).unwrap_or_else(|| "default".into());
    ini::section(&read(&format!("configurations/config_{}", active.trim()))?, section).remove(name)
}

/// The address of a publisher's models. The versions are those of Google's and Anthropic's SDKs.
pub fn base_url(providers: &Providers, own: Option<&str>, api: Api) -> Result<String, UserError> {
    let location = variable(providers, api, ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"]);
    let location =
        location.map(str::to_owned).or_else(|| gcloud_property(providers, "ai", "region"));
    let location = host_label(location.as_deref().unwrap_or("global"), "a Google Cloud location")?;
    let host = match (own, location.as_str()) {
        (Some(url), _) => url.trim_end_matches('/').trim_end_matches("/v1").to_owned(),
        (None, "global") => "https://aiplatform.googleapis.com".to_owned(),
        (None, "us" | "eu") => format!("https://aiplatform.{location}.rep.googleapis.com"),
        (None, _) => format!("https://{location}-aiplatform.googleapis.com"),
    };
    let (version, publisher) =
        if api == Api::AnthropicMessages { ("v1", "anthropic") } else { ("v1beta1", "google") };
    let project = project(providers, api)?;
    Ok(format!("{host}/{version}/projects/{project}/locations/{location}/publishers/{publisher}"))
}

/// Whether there is any place that a token could come from.
pub fn has_login(providers: &Providers) -> bool {
    !key_file(providers).is_ok_and(|keys| keys.kind.is_empty())
        || find_program("gcloud", &providers.workspace).is_some()
}

/// A token for the user or the service account of the credentials' file.
pub async fn credential(providers: &Providers, api: Api) -> Result<Credential, CredentialError> {
    // Naming a quota project takes a permission of its own, and Anthropic's SDK does without.
    if api == Api::AnthropicMessages {
        return providers.leased("vertex-claude", obtain(providers, false)).await;
    }
    providers.leased("vertex", obtain(providers, true)).await
}

async fn obtain(providers: &Providers, names_quota: bool) -> Result<Lease, CredentialError> {
    let keys = key_file(providers)?;
    let named = providers.workspace.variable("GOOGLE_CLOUD_QUOTA_PROJECT").map(str::to_owned);
    let quota_project = named.or_else(|| keys.quota_project_id.clone()).filter(|_| names_quota);
    let assertion;
    let fields = match keys.kind.as_str() {
        "authorized_user" => {
            providers.hold([keys.refresh_token.as_str()]);
            vec![
                ("grant_type", "refresh_token"),
                ("client_id", keys.client_id.as_str()),
                ("client_secret", &keys.client_secret),
                ("refresh_token", &keys.refresh_token),
            ]
        }
        "service_account" => {
            assertion = assertion_of(&keys)?;
            vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("assertion", assertion.as_str()),
            ]
        }
        // Impersonation, federation and the machine's own identity are left to Google's tool.
        _ => {
            let command = ["gcloud", "auth", "application-default", "print-access-token"];
            let token = providers.ask_tool(&command).await.map_err(|it| it.hint(LOGIN_HINT))?;
            return Ok(Lease::new(Credential::Token { token, quota_project }, None));
        }
    };
    let url = keys.token_uri.as_deref().unwrap_or(TOKEN_URL);
    let grant = issuer::post::<Grant>(&providers.http, url, Encoding::Form, &fields).await;
    let grant = grant.map_err(|error| error.hint(LOGIN_HINT))?;
    let expires_at = grant.expires_at();
    Ok(Lease::new(Credential::Token { token: grant.access_token, quota_project }, expires_at))
}

/// The signed claim with which a service account asks for a token (RFC 7523).
fn assertion_of(keys: &KeyFile) -> Result<String, UserError> {
    let now = crate::now() / 1000;
    let claims = json!({
        "iat": now,
        "exp": now + ASSERTION_LIFETIME_SECONDS,
        "iss": keys.client_email,
        "aud": TOKEN_URL,
        "scope": SCOPE,
    });
    jwt::sign(&claims, keys.private_key_id.as_deref(), &keys.private_key).ok_or_else(|| {
        UserError::new("the service account's `private_key` is not an RSA key")
            .hint("download its file again")
    })
}
