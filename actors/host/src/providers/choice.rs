//! From a name, or from none, to a model.

use std::sync::OnceLock;

use futures_util::future::join_all;
use omp_engine::{Model, ThinkingLevel, UserError};

use super::builtin::{BUILTIN, FREE_MODELS, Kind, SMALL_MODELS};
use super::models_file::ModelsFile;
use super::names::{self, Wanted};
use super::settings::{DISABLED_PROVIDERS, ROLES, TITLES};
use super::{Provider, Providers};
use crate::settings::nearest;

impl Providers {
    fn provider_ids(file: &ModelsFile) -> impl Iterator<Item = &str> {
        let declared = || file.providers.iter().map(|(id, _)| id.as_str());
        let builtin = BUILTIN.iter().map(|builtin| builtin.id);
        declared()
            .chain(builtin.filter(move |id| !declared().any(|own| own.eq_ignore_ascii_case(id))))
    }

    /// The providers that can be used. In order of preference: those of `models.yml` first. One that is disabled, or
    /// has a faulty entry, is left out.
    pub fn all(&self) -> Result<Vec<Provider<'_>>, UserError> {
        let file = self.models_file()?;
        Ok(Self::provider_ids(&file).filter_map(|id| self.provider(id).ok()).collect())
    }

    /// The provider with this id, in any letter case.
    pub fn provider(&self, id: &str) -> Result<Provider<'_>, UserError> {
        let file = self.models_file()?;
        let builtin = BUILTIN.iter().find(|builtin| builtin.id.eq_ignore_ascii_case(id));
        let entry = file.providers.iter().find(|(own, _)| own.eq_ignore_ascii_case(id));
        let Some(id) = builtin.map(|builtin| builtin.id).or(entry.map(|(id, _)| id.as_str()))
        else {
            let hint = match nearest(id, Self::provider_ids(&file)) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "`omp models --all` lists the providers, and models.yml adds others".into(),
            };
            return Err(UserError::usage(format!("unknown provider `{id}`")).hint(hint));
        };
        if self.config.get(&DISABLED_PROVIDERS).iter().any(|off| off.eq_ignore_ascii_case(id)) {
            return Err(UserError::new(format!("the provider `{id}` is disabled"))
                .hint("take it out of the setting `disabledProviders`"));
        }
        let spec = entry.map(|(_, spec)| spec.clone()).transpose()?.unwrap_or_default();
        // An entry with a platform's name and an address is the user's own server, which gets none of that login.
        let builtin =
            builtin.filter(|it| !matches!(it.kind, Kind::Platform(_)) || spec.base_url.is_none());
        Ok(Provider { id: id.into(), providers: self, builtin, spec, catalogue: OnceLock::new() })
    }

    /// The provider that a name starts with, if any, and the rest of the name.
    fn named_provider<'a>(
        &self,
        name: &'a str,
    ) -> Result<Option<(Provider<'_>, &'a str)>, UserError> {
        let (head, id) = name.split_once('/').unwrap_or((name, ""));
        let is_known =
            Self::provider_ids(&*self.models_file()?).any(|id| id.eq_ignore_ascii_case(head));
        is_known.then(|| Ok((self.provider(head)?, id))).transpose()
    }

    /// The model that `provider/id`, `provider`, `@role` or part of a name means, with or without `:level`. Asks no
    /// server, but knows what they have listed before.
    pub fn find_model(&self, name: &str) -> Result<Model, UserError> {
        self.find(Wanted::parse(Some(name), &self.config.get(&ROLES))?.name.as_deref())
    }

    /// As [`Self::find_model`], for a model that is about to be used: servers are asked as needed, and it must have its
    /// key. Without a name: the role `default`, else a provider that is set up, else a local server.
    pub async fn choose_model(&self, wanted: Option<&str>) -> Result<Model, UserError> {
        self.notice_saved_changes();
        let name = Wanted::parse(wanted, &self.config.get(&ROLES))?.name;
        let name = name.as_deref();
        if let Some((provider, id)) =
            name.map(|name| self.named_provider(name)).transpose()?.flatten()
        {
            provider.require_key()?;
            provider.discover_model(id).await?;
        }
        let model = match self.find(name) {
            Ok(model) => model,
            Err(_) => self.find_by_asking(name).await?,
        };
        let provider = self.provider(&model.provider)?;
        provider.discover_model(&model.id).await?;
        provider.settle_window(&model.id).await?;
        provider.model(&model.id)
    }

    /// Whether `modelRoles` gives this role a model of its own.
    pub fn has_role(&self, role: &str) -> bool {
        self.config.get(&ROLES).keys().any(|name| name.eq_ignore_ascii_case(role))
    }

    /// The name of the model that titles a session with this one: the role `smol`, else the provider's own small
    /// model. Never the session's model, which may be dear, or a local one that takes one request at a time.
    pub fn title_model(&self, provider: &str, id: &str) -> Option<String> {
        if !self.config.get(&TITLES) {
            return None;
        }
        if self.has_role("smol") {
            return Some("@smol".into());
        }
        let (_, small) = SMALL_MODELS.iter().find(|(name, _)| *name == provider)?;
        // A prompt that goes to a gateway or a local server must not reach the provider itself.
        let entry = self.provider(provider).ok()?;
        let is_direct =
            entry.own_url().is_none() && entry.declared_spec(id).ok()?.base_url.is_none();
        is_direct.then(|| format!("{provider}/{small}"))
    }

    /// The next model of the same provider that a free key may have a quota for, if it has none for `failed`.
    pub fn free_model(&self, failed: &Model) -> Option<Model> {
        let (_, ids) = FREE_MODELS.iter().find(|(provider, _)| *provider == failed.provider)?;
        let tried = ids.iter().position(|id| *id == failed.id).map_or(0, |last| last + 1);
        self.provider(&failed.provider).ok()?.model(ids.get(tried)?).ok()
    }

    /// The level that comes with a name (or with the default model): its `:level`, else the model's `defaultLevel`.
    pub fn thinking_level_of(&self, wanted: Option<&str>) -> Option<ThinkingLevel> {
        let wanted = Wanted::parse(wanted, &self.config.get(&ROLES)).ok()?;
        wanted.level.or_else(|| {
            let model = self.find(wanted.name.as_deref()).ok()?;
            let provider = self.provider(&model.provider).ok()?;
            provider.declared_spec(&model.id).ok()?.thinking.default_level
        })
    }

    /// Every model that can be used now, in order of preference, with those that servers have listed so far.
    pub fn available_models(&self) -> Result<Vec<Model>, UserError> {
        self.notice_saved_changes();
        models_of(self.all()?.iter().filter(|provider| provider.is_offered()))
    }

    /// Every known model, with those of providers that have no key.
    pub fn all_models(&self) -> Result<Vec<Model>, UserError> {
        models_of(self.all()?.iter())
    }

    /// Asks every server that lists its models, all at once. Returns the failures of those that the user has set up.
    pub async fn discover_models(&self) -> Result<Vec<UserError>, UserError> {
        Ok(discover(&self.all()?, Provider::is_probed).await)
    }

    /// Finds a model after asking the servers for their lists. Local servers are probed only when the user has set
    /// nothing else up.
    async fn find_by_asking(&self, name: Option<&str>) -> Result<Model, UserError> {
        let providers = self.all()?;
        let has_any = providers.iter().any(Provider::is_set_up);
        let failures =
            discover(&providers, if has_any { Provider::is_set_up } else { Provider::is_probed })
                .await;
        self.find(name).map_err(|error| match name {
            None => failures.into_iter().next().unwrap_or(error),
            Some(_) => error,
        })
    }

    fn find(&self, name: Option<&str>) -> Result<Model, UserError> {
        let Some(name) = name else { return self.default_model() };
        if name.is_empty() {
            return Err(unknown(name, None));
        }
        let Some((provider, id)) = self.named_provider(name)? else { return self.search(name) };
        if id.is_empty() {
            let id = provider.default_id().ok_or_else(|| {
                UserError::new(format!("{} lists no model", provider.id))
                    .hint(format!("load one in its server, or name one as `{}/ID`", provider.id))
            })?;
            return provider.model(&id);
        }
        if let Some(id) = provider.platform_id(id) {
            return provider.model(&id);
        }
        let ids = if provider.lists(id) { Vec::new() } else { provider.model_ids() };
        provider.model(names::listed_id(id, &ids).map_or(id, String::as_str))
    }

    fn default_model(&self) -> Result<Model, UserError> {
        let file = self.models_file()?;
        let disabled = self.config.get(&DISABLED_PROVIDERS);
        let is_on = |id: &&str| !disabled.iter().any(|off| off.eq_ignore_ascii_case(id));
        for id in Self::provider_ids(&file).filter(is_on) {
            // Passing over a faulty entry would send the user's code to a provider that they did not mean.
            let provider = self.provider(id)?;
            if provider.is_offered()
                && let Some(id) = provider.default_id()
            {
                return provider.model(&id);
            }
        }
        Err(UserError::new("there is no model to talk to").hint(format!(
            "do one of these:
  run `omp login` to sign in, or to save a provider's key
  set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY
  start Ollama, llama.cpp or LM Studio, with a model
  describe your own server in {}",
            self.workspace.home.join("models.yml").display()
        )))
    }

    fn search(&self, typed: &str) -> Result<Model, UserError> {
        let providers = self.all()?;
        let names_of = |usable: bool| -> Vec<String> {
            let chosen = providers.iter().filter(|provider| provider.is_offered() == usable);
            chosen
                .flat_map(|provider| {
                    provider.model_ids().into_iter().map(|id| format!("{}/{id}", provider.id))
                })
                .collect()
        };
        let usable = names_of(true);
        if let Some(name) = names::best(typed, &usable) {
            return self.find(Some(name));
        }
        let keyless = names_of(false);
        if let Some((id, _)) = names::best(typed, &keyless).and_then(|name| name.split_once('/')) {
            self.provider(id)?.require_key()?;
        }
        let similar = usable.iter().chain(&keyless).find(|name| names::resembles(typed, name));
        Err(unknown(typed, similar))
    }
}

fn models_of<'a>(
    providers: impl Iterator<Item = &'a Provider<'a>>,
) -> Result<Vec<Model>, UserError> {
    providers
        .flat_map(|provider| provider.model_ids().into_iter().map(|id| provider.model(&id)))
        .collect()
}

async fn discover<'a>(
    providers: &[Provider<'a>],
    is_asked: fn(&Provider<'a>) -> bool,
) -> Vec<UserError> {
    let asked = providers.iter().filter(|provider| is_asked(provider));
    let answers =
        join_all(asked.map(async |provider| {
            provider.discover().await.err().filter(|_| provider.is_set_up())
        }));
    answers.await.into_iter().flatten().collect()
}

fn unknown(typed: &str, similar: Option<&String>) -> UserError {
    UserError::usage(format!("unknown model `{typed}`")).hint(match similar {
        Some(name) => format!("did you mean `{name}`? `omp models` lists them"),
        None => "run `omp models` to list them".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use crate::providers::settings::AREA;
    use crate::settings::Registry;
    use crate::{Config, Flags, Host, Workspace};

    #[test]
    fn a_title_comes_from_the_role_or_from_the_sessions_own_provider() {
        let home = tempfile::tempdir().unwrap();
        let models = "providers: {anthropic: {models: [{id: own, baseUrl: 'http://own.invalid'}]}}";
        std::fs::write(home.path().join("models.yml"), models).unwrap();
        let variables = [("OMP_HOME", "."), ("OPENAI_BASE_URL", "https://gateway.invalid")];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let workspace = Workspace::locate(home.path(), variables).unwrap();
        let config = Config::load(workspace, Flags::default(), Registry(&[AREA])).unwrap();
        let providers = Host::new(config.clone()).providers;
        let titlers =
            || ["anthropic", "openai", "ollama"].map(|id| providers.title_model(id, "any"));
        assert_eq!(providers.title_model("anthropic", "own"), None);
        assert_eq!(titlers(), [Some("anthropic/claude-haiku-5-5".into()), None, None]);
        config.set_override("modelRoles.smol", "a/b").unwrap();
        assert_eq!(titlers(), ["@smol"; 3].map(|name| Some(name.into())));
        config.set_override("models.titles", false).unwrap();
        assert_eq!(titlers(), [None, None, None]);
    }
}
