//! One provider, and its models as all that is known of them adds up.

use std::collections::HashSet;
use std::sync::OnceLock;

use omp_engine::{Api, Model, UserError};
use serde_json::{Value, json};

use super::builtin::{Builtin, Kind, base_url_in};
use super::catalogue::Catalogue;
use super::platforms::azure;
use super::settings::THINKING_BUDGETS;
use super::spec::{ApiName, DiscoveryKind, ModelSpec, ProviderSpec};
use super::{Providers, families, models_file};
use crate::http::parse_url;
use crate::settings::merge;

/// A service that serves models: a built-in one, an entry of `models.yml`, or both.
pub struct Provider<'a> {
    pub id: String,
    pub(super) providers: &'a Providers,
    pub(super) builtin: Option<&'static Builtin>,
    /// Empty for a built-in provider that `models.yml` leaves alone.
    pub(super) spec: ProviderSpec,
    pub(super) catalogue: OnceLock<Catalogue>,
}

impl Provider<'_> {
    pub fn key_variable(&self) -> Option<&'static str> {
        Some(self.builtin?.key_variable).filter(|name| !name.is_empty())
    }

    /// Whether it is a built-in provider on the internet, which is of no use without a key.
    pub fn is_hosted(&self) -> bool {
        self.builtin.is_some_and(|builtin| !matches!(builtin.kind, Kind::Local(_)))
    }

    /// Whether the user has given it what it needs, so that omp may choose it unasked.
    pub fn is_set_up(&self) -> bool {
        match self.builtin {
            Some(_) if self.is_hosted() => self.is_offered(),
            Some(_) => {
                self.has_key() || self.spec.base_url.is_some() || !self.spec.models.is_empty()
            }
            None => true,
        }
    }

    /// How to ask the server for its models, if that is how they are known.
    pub(super) fn discovery(&self) -> Option<DiscoveryKind> {
        let implied = match self.builtin.map(|builtin| &builtin.kind) {
            Some(Kind::Local(kind)) => Some(*kind),
            Some(Kind::Hosted { .. } | Kind::Platform(_)) => None,
            None => self.spec.models.is_empty().then_some(DiscoveryKind::ModelsList),
        };
        self.spec.discovery.map(|discovery| discovery.kind).or(implied)
    }

    /// The address that the user gave, in `models.yml` or a variable.
    pub(super) fn own_url(&self) -> Option<String> {
        let mut variables = self.builtin.into_iter().flat_map(|builtin| builtin.url_variables);
        let read = |name: &&str| Some(base_url_in(name, self.providers.workspace.variable(name)?));
        self.spec.base_url.clone().or_else(|| variables.find_map(read))
    }

    /// The address for a model's requests, with the path that the server's makers leave out of the one that they show.
    pub(super) fn base_url(&self, model: &ModelSpec) -> Result<String, UserError> {
        if let Some(url) = self.cloud_url(model) {
            return url;
        }
        let Self { id, builtin, .. } = self;
        let place = match builtin.and_then(|builtin| builtin.url_variables.first()) {
            Some(variable) => format!("set {variable}, or `providers.{id}.baseUrl` in models.yml,"),
            None => format!("set `providers.{id}.baseUrl` in models.yml"),
        };
        let wrong = |what: &str| {
            UserError::new(format!("the provider `{id}` has {what}"))
                .hint(format!("{place} to an address that starts with https:// or http://"))
        };
        let listed = builtin.map(|builtin| builtin.base_url).filter(|url| !url.is_empty());
        let own_url = self.own_url();
        let text = (model.base_url.as_deref().or(own_url.as_deref()).or(listed))
            .ok_or_else(|| wrong("no address"))?;
        let mut url = parse_url(text).ok_or_else(|| wrong("an address that is not a URL"))?;
        let is_local = self.discovery().is_some_and(|kind| kind != DiscoveryKind::ModelsList)
            || builtin.is_some() && !self.is_hosted();
        let path = url.path().trim_end_matches('/').to_owned();
        match self.api(model) {
            api if self.is_azure(model) => azure::normalise(&mut url, api),
            Api::AnthropicMessages => url.set_path(path.trim_end_matches("/v1")),
            _ if is_local && !path.ends_with("/v1") => url.set_path(&format!("{path}/v1")),
            _ => url.set_path(&path),
        }
        Ok(url.as_str().trim_end_matches('/').to_owned())
    }

    pub(super) fn is_azure(&self, model: &ModelSpec) -> bool {
        self.id == "azure" || model.api.or(self.spec.api) == Some(ApiName::AzureOpenaiResponses)
    }

    pub(super) fn api(&self, model: &ModelSpec) -> Api {
        let named = model.api.or(self.spec.api).map(Api::from).or_else(|| self.platform_api(model));
        named.or(self.builtin.map(|builtin| builtin.api)).unwrap_or(Api::OpenAiCompletions)
    }

    pub(super) fn open_catalogue(&self) -> &Catalogue {
        self.catalogue.get_or_init(|| Catalogue::open(&self.providers.workspace.home))
    }

    fn catalogue(&self) -> Option<&Catalogue> {
        self.is_hosted().then(|| self.open_catalogue())
    }

    fn declared_ids(&self) -> impl Iterator<Item = &str> {
        self.spec.models.iter().filter_map(|model| model["id"].as_str())
    }

    /// The ids of its models. In order of preference: those of `models.yml`, those that the server has listed, then the
    /// catalogue's.
    pub fn model_ids(&self) -> Vec<String> {
        let served = self.served().into_iter().map(|served| served.id);
        let listed = self.catalogue().into_iter().flat_map(|catalogue| catalogue.ids(&self.id));
        let mut seen = HashSet::new();
        let ids = self
            .declared_ids()
            .map(str::to_owned)
            .chain(served)
            .chain(listed)
            .chain(self.platform_ids());
        ids.filter(|id| seen.insert(id.clone())).collect()
    }

    /// Whether `models.yml` or the catalogue has this model. It is cheaper than looking through [`Self::model_ids`].
    pub(super) fn lists(&self, id: &str) -> bool {
        self.declared_ids().any(|declared| declared == id)
            || self.catalogue().is_some_and(|catalogue| catalogue.get(&self.id, id).is_some())
    }

    pub(super) fn default_id(&self) -> Option<String> {
        match self.builtin.map(|builtin| &builtin.kind) {
            Some(Kind::Hosted { default_model, .. })
                if self.spec.models.is_empty()
                    && self.served().is_empty()
                    && (self.open_catalogue().get(&self.id, default_model))
                        .is_some_and(|entry| !entry.retired) =>
            {
                Some((*default_model).to_owned())
            }
            _ => self.model_ids().into_iter().next(),
        }
    }

    /// What `models.yml` says of one model.
    pub(super) fn declared(&self, id: &str) -> Value {
        let mut traits = json!({"compat": self.spec.compat});
        let entry = self.spec.models.iter().find(|model| model["id"] == id);
        for layer in entry.into_iter().chain(self.spec.model_overrides.get(id)) {
            merge(&mut traits, layer.clone());
        }
        traits
    }

    pub(super) fn declared_spec(&self, id: &str) -> Result<ModelSpec, UserError> {
        self.typed(id, &self.declared(id))
    }

    fn typed(&self, id: &str, traits: &Value) -> Result<ModelSpec, UserError> {
        let spec =
            models_file::parse(traits, &format!("{}/{id}", self.id)).map_err(UserError::new)?;
        Ok(ModelSpec { id: id.to_owned(), ..spec })
    }

    /// All that is known of one model. Any id will do, as a server may have models that no list knows of.
    pub fn model(&self, id: &str) -> Result<Model, UserError> {
        let declared = self.declared(id);
        let own = self.typed(id, &declared)?;
        let api = self.api(&own);

        let server = self.builtin.and_then(|builtin| serde_json::from_str(builtin.compat).ok());
        let mut traits = json!({"compat": server.unwrap_or_else(|| json!({}))});
        if self.spec.auth_header || self.is_azure(&own) {
            traits["compat"]["keyHeader"] =
                if self.spec.auth_header { "bearer" } else { "api-key" }.into();
        }
        if self.has_bearer_token() {
            traits["compat"]["keyHeader"] = "bearer".into();
        }
        if self.discovery() == Some(DiscoveryKind::Ollama) {
            traits["compat"]["truncatesPrompts"] = true.into();
        }
        if let Some(family) = families::traits(api, self.makers_id(&own)) {
            merge(&mut traits, family);
        }
        if let Some(entry) = self.listing(&own) {
            entry.add_to(&mut traits, api);
        }
        // Vertex serves Gemini as Google's own API does.
        let server = if api == Api::Gemini && self.id == "vertex" { "google" } else { &self.id };
        for correction in families::corrections(server, id) {
            merge(&mut traits, correction);
        }
        self.adapt_to_platform(&own, &mut traits);
        if let Some(served) = self.served_as(id) {
            merge(&mut traits, served.traits());
        }
        let budgets = self.providers.config.get(&THINKING_BUDGETS);
        merge(&mut traits, json!({"thinking": {"budgets": budgets}}));
        // `compat.thinking` is another place to say the same, and the user's word comes last in either.
        if let Some(thinking) = declared["compat"].get("thinking") {
            merge(&mut traits["thinking"], thinking.clone());
        }
        // A limit that was fitted to the listed window may not fit the user's, or the server's.
        let window = own.context_window.map(u64::from).or(traits["contextWindow"].as_u64());
        if let Some((window, limit)) = window.zip(traits["maxTokens"].as_u64()) {
            traits["maxTokens"] = limit.min(window.div_ceil(3)).into();
        }
        // A limit that the user has set is always sent.
        if own.max_tokens.is_some() && traits["compat"]["maxTokensField"] == "when_lowered" {
            traits["compat"]["maxTokensField"] = "max_tokens".into();
        }
        merge(&mut traits, declared);
        Ok(self.typed(id, &traits)?.fill(Model::new(&self.id, id, api)))
    }
}
