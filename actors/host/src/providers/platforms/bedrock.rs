//! Amazon Bedrock, on its routes that speak Anthropic's and OpenAI's protocols.

use std::collections::BTreeMap;
use std::path::PathBuf;

use omp_engine::{Api, UserError};
use serde::Deserialize;

use super::host_label;
use crate::process::find_program;
use crate::providers::Providers;
use crate::providers::auth::sigv4::{AwsKeys, Signer};
use crate::providers::auth::{Credential, CredentialError, Lease, ini};
use crate::settings::file;

pub const LOGIN_HINT: &str =
    "run `aws configure` or `aws sso login`, or save a Bedrock API key with `omp login bedrock`";
/// With one of these, a profile's own keys are not the ones to sign with.
const INDIRECT_SETTINGS: [&str; 3] = ["role_arn", "sso_session", "sso_start_url"];
/// How the codes of a geography's regions start, and how the ids of its inference profiles do.
const GEOGRAPHIES: [(&str, &str); 7] = [
    ("us-gov-", "us-gov."),
    ("us-", "us."),
    ("eu-", "eu."),
    ("ap-northeast-1", "jp."),
    ("ap-northeast-3", "jp."),
    ("ap-southeast-2", "au."),
    ("ap-southeast-4", "au."),
];

/// The maker's id of a model: `us.anthropic.claude-haiku-4-5-20251001-v1:0` is `claude-haiku-4-5-20251001`.
pub fn makers_id(id: &str) -> &str {
    let after_maker = ["anthropic.", "openai."].iter().find_map(|maker| id.split_once(maker));
    let name = after_maker.map_or(id, |(_, name)| name);
    ["-v1:0", "-v2:0", "-1:0", "-v1"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name)
}

/// Bedrock's id for a Claude model, given Anthropic's id with its date if it has one.
///
/// It names the inference profile that keeps requests in the geography of the user's region. Where there is no such
/// profile it names the model itself, which runs in that region or is refused.
pub fn claude_id(providers: &Providers, own_url: Option<&str>, makers_id: &str) -> String {
    let in_url = own_url.and_then(|url| {
        url.split(['.', '/']).skip_while(|label| !label.starts_with("bedrock-runtime")).nth(1)
    });
    let chosen = in_url.map(str::to_owned).or_else(|| region(providers).ok());
    let profile = chosen.map_or("global.", |region| {
        let found = GEOGRAPHIES.iter().find(|(start, _)| region.starts_with(start));
        found.map_or("", |(_, profile)| profile)
    });
    let version = match makers_id {
        "claude-opus-4-6" => "-v1",
        _ if makers_id.contains("-202") => "-v1:0",
        _ => "",
    };
    format!("{profile}anthropic.{makers_id}{version}")
}

pub fn base_url(providers: &Providers, own: Option<&str>, api: Api) -> Result<String, UserError> {
    let host = match own {
        Some(url) => url.trim_end_matches('/').trim_end_matches("/anthropic").to_owned(),
        None => format!("https://bedrock-runtime.{}.amazonaws.com", region(providers)?),
    };
    Ok(host + if api == Api::AnthropicMessages { "/anthropic" } else { "/openai/v1" })
}

fn region(providers: &Providers) -> Result<String, UserError> {
    let named = providers
        .workspace
        .variable("AWS_REGION")
        .or(providers.workspace.variable("AWS_DEFAULT_REGION"));
    let region = match named {
        Some(region) => Some(region.to_owned()),
        None => profile(providers)?.remove("region"),
    };
    let region = region.ok_or_else(|| {
        UserError::new("there is no AWS region").hint("set AWS_REGION, or run `aws configure`")
    })?;
    host_label(&region, "an AWS region")
}

/// The settings of the profile in use, from both of the files that `aws configure` writes.
fn profile(providers: &Providers) -> Result<BTreeMap<String, String>, UserError> {
    let name = providers
        .workspace
        .variable("AWS_PROFILE")
        .or(providers.workspace.variable("AWS_DEFAULT_PROFILE"));
    let name = name.unwrap_or("default");
    let [config, credentials] = files(providers).map(|path| file::read(&path));
    let config = config?.unwrap_or_default();
    let mut settings = ini::section(&config, &format!("profile {name}"));
    if name == "default" {
        settings.extend(ini::section(&config, name));
    }
    settings.extend(ini::section(&credentials?.unwrap_or_default(), name));
    Ok(settings)
}

fn files(providers: &Providers) -> [PathBuf; 2] {
    [("AWS_CONFIG_FILE", "~/.aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")]
        .map(|(name, usual)| {
            providers.workspace.resolve(providers.workspace.variable(name).unwrap_or(usual))
        })
}

/// The keys among variables or settings, which have the same names but for their letter case.
fn keys_in<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Option<AwsKeys> {
    Some(AwsKeys {
        id: get("AWS_ACCESS_KEY_ID")?.to_owned(),
        secret: get("AWS_SECRET_ACCESS_KEY")?.to_owned(),
        session_token: get("AWS_SESSION_TOKEN").map(str::to_owned),
    })
}

/// Whether there is any place that keys could come from.
pub fn has_login(providers: &Providers) -> bool {
    keys_in(|name| providers.workspace.variable(name)).is_some()
        || files(providers).iter().any(|path| path.exists())
        || find_program("aws", &providers.workspace).is_some()
}

/// A signer with the keys of the environment, else those of the profile, else those that `aws` exports.
pub async fn credential(providers: &Providers, url: &str) -> Result<Credential, CredentialError> {
    let region = region(providers)?;
    let service = if url.contains("bedrock-mantle.") { "bedrock-mantle" } else { "bedrock" };
    let signing = |keys| Credential::Signature(Signer { keys, region: region.clone(), service });
    // These are masked by their names. They are not held as omp's own, which would hide them from the model's commands.
    if let Some(keys) = keys_in(|name| providers.workspace.variable(name)) {
        return Ok(signing(keys));
    }
    let profile = profile(providers)?;
    if !INDIRECT_SETTINGS.iter().any(|name| profile.contains_key(*name))
        && let Some(keys) = keys_in(|name| profile.get(&name.to_lowercase()).map(String::as_str))
    {
        providers.hold(keys.secrets());
        return Ok(signing(keys));
    }
    let exported = async {
        let Exported { access_key_id, secret_access_key, session_token, expiration } =
            export(providers).await.map_err(|error| error.hint(LOGIN_HINT))?;
        let keys = AwsKeys { id: access_key_id, secret: secret_access_key, session_token };
        let expiry = expiration.and_then(|text| text.parse::<jiff::Timestamp>().ok());
        Ok(Lease::new(signing(keys), expiry.and_then(|at| at.as_millisecond().try_into().ok())))
    };
    providers.leased(service, exported).await
}

/// What a `credential_process` prints.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Exported {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

/// Leaves single sign-on, roles and the machine's own identity to AWS's tool.
async fn export(providers: &Providers) -> Result<Exported, UserError> {
    let command = ["aws", "configure", "export-credentials", "--format", "process"];
    serde_json::from_str(&providers.ask_tool(&command).await?)
        .map_err(|_| UserError::new("`aws configure export-credentials` printed no credentials"))
}
