//! Providers that serve other makers' models, under ids, at addresses and with credentials of their own.
//!
//! Invariant: a cloud's login is on most developers' machines for other reasons, so it alone never makes omp send
//! anything to that cloud. The user must name the provider.

pub(super) mod azure;
mod bedrock;
pub(super) mod chatgpt;
mod vertex;

use omp_engine::{Api, UserError};
use serde_json::{Value, json};

use super::Provider;
use super::auth::{Credential, CredentialError};
use super::builtin::Kind;
use super::catalogue::Entry;
use super::settings::ROLES;
use super::spec::ModelSpec;
use crate::settings::merge;

/// A provider that takes more than a key and an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    ChatGpt,
    Bedrock,
    Vertex,
    Azure,
}

impl Provider<'_> {
    pub(super) fn platform(&self) -> Option<Platform> {
        match self.builtin?.kind {
            Kind::Platform(platform) => Some(platform),
            _ => (self.id == "azure").then_some(Platform::Azure),
        }
    }

    /// The command-line tool whose login it can use in place of a key.
    pub fn cloud_tool(&self) -> Option<&'static str> {
        match self.platform()? {
            Platform::ChatGpt => None,
            Platform::Bedrock => Some("aws"),
            Platform::Vertex => Some("gcloud"),
            Platform::Azure => Some("az"),
        }
    }

    /// Whether `omp login` can save a key for it.
    pub fn takes_key(&self) -> bool {
        !matches!(self.platform(), Some(Platform::ChatGpt | Platform::Vertex))
    }

    /// Whether a role in `modelRoles` names it, which shows that the user means to use it.
    pub(super) fn has_a_role(&self) -> bool {
        let names_it = |name: &String| {
            name.split(['/', ':']).next().is_some_and(|id| id.trim().eq_ignore_ascii_case(&self.id))
        };
        self.providers.config.get(&ROLES).values().any(names_it)
    }

    /// Fails if there is no login that could stand in for a key.
    pub(super) fn require_login(&self, platform: Platform) -> Result<(), UserError> {
        let (has_login, hint) = match platform {
            Platform::ChatGpt => return Err(chatgpt::signed_out()),
            Platform::Bedrock => (bedrock::has_login(self.providers), bedrock::LOGIN_HINT),
            Platform::Vertex => (vertex::has_login(self.providers), vertex::LOGIN_HINT),
            Platform::Azure => (azure::has_login(self.providers), azure::LOGIN_HINT),
        };
        if has_login {
            return Ok(());
        }
        Err(UserError::new(format!("there are no credentials for {}", self.id)).hint(hint))
    }

    /// The credential that the platform's own login gives for requests to a model.
    pub(super) async fn login_credential(
        &self,
        platform: Platform,
        model: &ModelSpec,
    ) -> Result<Credential, CredentialError> {
        let providers = self.providers;
        let url = &self.base_url(model)?;
        match platform {
            Platform::ChatGpt => chatgpt::credential(providers, url, None).await,
            Platform::Bedrock => bedrock::credential(providers, url).await,
            Platform::Vertex => vertex::credential(providers, self.api(model)).await,
            Platform::Azure => providers.leased(&self.id, azure::obtain(providers)).await,
        }
    }

    /// The address of a cloud that works it out from a region or a project.
    pub(super) fn cloud_url(&self, model: &ModelSpec) -> Option<Result<String, UserError>> {
        let base_url = match self.platform()? {
            Platform::Bedrock => bedrock::base_url,
            Platform::Vertex => vertex::base_url,
            Platform::ChatGpt | Platform::Azure => return None,
        };
        model
            .base_url
            .is_none()
            .then(|| base_url(self.providers, self.own_url().as_deref(), self.api(model)))
    }

    /// What follows the base address, where that is not the protocol's own path.
    pub(super) fn platform_path(&self, model: &ModelSpec) -> Option<String> {
        (self.platform() == Some(Platform::Vertex) && self.api(model) == Api::AnthropicMessages)
            .then(|| format!("/models/{}:streamRawPredict", model.id))
    }

    /// The id under which the model's maker lists it.
    pub(super) fn makers_id<'a>(&'a self, model: &'a ModelSpec) -> &'a str {
        let id = model.id.as_str();
        model.based_on.as_deref().unwrap_or_else(|| match self.platform() {
            Some(Platform::Bedrock) => bedrock::makers_id(id),
            Some(Platform::Vertex) => id.split('@').next().unwrap_or(id),
            Some(Platform::Azure) => azure::deployments(self.providers)
                .find_map(|(model, deployment)| (deployment == id).then_some(model))
                .unwrap_or(id),
            Some(Platform::ChatGpt) | None => id,
        })
    }

    /// The platform's id for a model that is named as its maker does, where the platform would refuse that name.
    pub(super) fn platform_id(&self, name: &str) -> Option<String> {
        if self.platform() != Some(Platform::Bedrock) || self.lists(name) {
            return None;
        }
        let name = name.to_ascii_lowercase().replace('.', "-");
        let id = format!("claude-{}", name.trim_start_matches("claude-"));
        let catalogue = self.open_catalogue();
        let with_date = format!("{id}-202");
        let dated = catalogue.entries("anthropic").find(|entry| entry.id.starts_with(&with_date));
        let listed = dated.or_else(|| catalogue.get("anthropic", &id)).map(|entry| entry.id);
        let makers_id = listed.or((name == id).then_some(id))?;
        Some(bedrock::claude_id(self.providers, self.own_url().as_deref(), &makers_id))
    }

    /// The protocol on which the platform serves a model, where that depends on the model.
    pub(super) fn platform_api(&self, model: &ModelSpec) -> Option<Api> {
        let id = self.makers_id(model);
        match self.platform()? {
            _ if id.starts_with("claude") => Some(Api::AnthropicMessages),
            Platform::Bedrock if id.starts_with("gpt-") && !id.starts_with("gpt-oss") => {
                Some(Api::OpenAiResponses)
            }
            _ => None,
        }
    }

    /// The catalogue's entry for a model: the provider's own, else that of the model's maker, else a relative's.
    pub(super) fn listing(&self, model: &ModelSpec) -> Option<Entry> {
        let id = self.makers_id(model);
        let is_resold = self.platform().is_some() || model.based_on.is_some();
        let makers = if is_resold { &["anthropic", "openai", "google"][..] } else { &[] };
        let own = self.is_hosted().then_some(self.id.as_str());
        let listers = || own.into_iter().chain(makers.iter().copied());
        let listed = listers().find_map(|provider| self.open_catalogue().get(provider, id));
        listed
            .or_else(|| listers().find_map(|provider| self.open_catalogue().relative(provider, id)))
    }

    /// The ids of the platform's models, with its default first.
    pub(super) fn platform_ids(&self) -> Vec<String> {
        let of = |maker| self.open_catalogue().ids(maker).into_iter();
        let (mut ids, default): (Vec<_>, _) = match self.platform() {
            Some(Platform::ChatGpt) => return self.plan_ids(),
            Some(Platform::Bedrock) => {
                let mut ids: Vec<_> =
                    of("anthropic").filter_map(|id| self.platform_id(&id)).collect();
                ids.dedup();
                (ids, "opus")
            }
            Some(Platform::Vertex) => {
                let gemini = of("google").filter(|id| id.starts_with("gemini"));
                // Claude 4 has other ids here, with a date or a version after an `@`.
                let claude = of("anthropic").filter(|id| !id.contains("-4-"));
                (gemini.filter(|id| !id.ends_with("-latest")).chain(claude).collect(), "-pro")
            }
            Some(Platform::Azure) | None => return Vec::new(),
        };
        if let Some(newest) = ids.iter().position(|id| id.contains(default)) {
            ids[..=newest].rotate_right(1);
        }
        ids
    }

    fn plan_ids(&self) -> Vec<String> {
        let Ok(file) = self.providers.models_file() else { return Vec::new() };
        if file.chatgpt.models.is_empty() && file.chatgpt.is_signed_in() {
            // The plan's list could not be had, so OpenAI's default is the best guess.
            let openai = self.providers.provider("openai").ok();
            return openai.and_then(|openai| openai.default_id()).into_iter().collect();
        }
        file.chatgpt.models.iter().map(|model| model.id.clone()).collect()
    }

    /// Changes what is known of a model to how the platform serves it.
    pub(super) fn adapt_to_platform(&self, model: &ModelSpec, traits: &mut Value) {
        let is_messages = self.api(model) == Api::AnthropicMessages;
        match self.platform() {
            Some(Platform::ChatGpt) => {
                if let Ok(file) = self.providers.models_file()
                    && let Some(listed) = file.chatgpt.models.iter().find(|it| it.id == model.id)
                {
                    merge(traits, listed.traits.clone());
                }
                if let (Some(window), Some(limit)) =
                    (traits["contextWindow"].as_u64(), traits["maxTokens"].as_u64())
                {
                    traits["maxTokens"] = limit.min(window.div_ceil(3)).into();
                }
                // A plan is not billed by the token.
                traits["cost"] = json!({"input": 0, "output": 0});
            }
            Some(Platform::Vertex) if is_messages => {
                // The model is in the address, and an effort is refused.
                traits["compat"]["extraBody"] = json!({
                    "anthropic_version": "vertex-2023-10-16", "model": null, "output_config": null,
                });
            }
            Some(Platform::Vertex) => {
                traits["compat"]["supportsFunctionPartId"] = false.into();
                traits["compat"]["requiresSkipThoughtSignature"] = false.into();
            }
            Some(Platform::Azure) => {
                let mut deployments = azure::deployments(self.providers);
                if let Some((_, deployment)) = deployments.find(|(id, _)| *id == model.id) {
                    traits["compat"]["extraBody"]["model"] = deployment.into();
                }
                if is_messages && !self.spec.auth_header {
                    traits["compat"]["keyHeader"] = "x-api-key".into();
                }
            }
            Some(Platform::Bedrock) | None => {}
        }
        if self.is_azure(model)
            && !is_messages
            && let Some(limit) = traits["maxTokens"].as_u64()
        {
            traits["maxTokens"] = limit.min(azure::MAX_REPLY_TOKENS).into();
        }
    }
}

/// A region as part of a host's name. Anything else in it could lead the credentials to another host.
fn host_label(text: &str, what: &str) -> Result<String, UserError> {
    if text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') {
        return Ok(text.to_ascii_lowercase());
    }
    Err(UserError::new(format!("{text:?} is not {what}"))
        .hint("write its code, which has only letters, digits and hyphens"))
}

#[cfg(test)]
mod tests {
    use crate::{Config, Host, Workspace};

    /// The hosts are those of botocore's endpoints, `google-genai` and `AnthropicVertex`.
    #[test]
    fn a_clouds_address_follows_from_its_region_and_the_model() {
        let home = tempfile::tempdir().unwrap();
        let address = |name: &str, region: &str| {
            let variables = [
                ("HOME", home.path().to_str().unwrap()),
                ("AWS_REGION", region),
                ("GOOGLE_CLOUD_LOCATION", region),
                ("GOOGLE_CLOUD_PROJECT", "p"),
            ];
            let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
            let workspace = Workspace::locate(home.path(), variables).unwrap();
            let providers = Host::new(Config::with_defaults(workspace)).providers;
            let (provider, id) = name.split_once('/').unwrap();
            let provider = providers.provider(provider).unwrap();
            provider.base_url(&provider.declared_spec(id).unwrap())
        };
        for (name, region, expected) in [
            (
                "bedrock/eu.anthropic.claude-opus-5-5",
                "eu-west-1",
                "bedrock-runtime.eu-west-1.amazonaws.com/anthropic",
            ),
            (
                "bedrock/openai.gpt-oss-120b-1:0",
                "us-west-2",
                "bedrock-runtime.us-west-2.amazonaws.com/openai/v1",
            ),
            (
                "vertex/gemini-2.5-pro",
                "",
                "aiplatform.googleapis.com/v1beta1/projects/p/locations/global/publishers/google",
            ),
            (
                "vertex/claude-opus-5-5",
                "eu",
                "aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/publishers/anthropic",
            ),
            (
                "vertex/claude-opus-5-5",
                "us-east5",
                "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic",
            ),
        ] {
            assert_eq!(address(name, region).unwrap(), format!("https://{expected}"));
        }
        assert!(address("bedrock/any", "elsewhere.invalid/").is_err());
    }
}
