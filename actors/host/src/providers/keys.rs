//! Which credential a request gets: the key in `models.yml`, else the saved one, else the provider's variable, else a
//! platform's own login.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use omp_engine::{Failure, Model, UserError};
use serde_json::{Value, json};

use super::auth::{Credential, CredentialError};
use super::builtin::{BEARER_TOKEN_VARIABLE, BUILTIN, SECOND_KEY_VARIABLES};
use super::platforms::{Platform, chatgpt};
use super::spec::{Auth, ModelSpec};
use super::{Endpoint, Provider, Providers};
use crate::settings::file;

/// How long a `!command`'s output is used. Commands often print tokens that expire.
const COMMAND_CACHE_TTL: Duration = Duration::from_secs(300);

/// What a `!command` printed, and when.
pub(super) struct CommandOutput(String, Instant);

fn saved_path(home: &Path) -> PathBuf {
    home.join("auth.json")
}

/// The inode and the time of each file of saved credentials, which tell when another process has replaced one.
pub(super) type Stamps = [Option<(u64, SystemTime)>; 2];

pub(super) fn stamps(home: &Path) -> Stamps {
    [saved_path(home), chatgpt::path(home)].map(|path| {
        let metadata = path.metadata().ok()?;
        Some((metadata.ino(), metadata.modified().ok()?))
    })
}

/// The keys that `omp login` has saved, by the provider's id in lower case.
pub(super) fn read_saved(home: &Path) -> Result<BTreeMap<String, String>, UserError> {
    let path = saved_path(home);
    let saved = parse_saved(&path, &file::read(&path)?.unwrap_or_default())?;
    Ok(saved.into_iter().map(|(id, key)| (id.to_lowercase(), key.trim().to_owned())).collect())
}

fn parse_saved(path: &Path, text: &str) -> Result<BTreeMap<String, String>, UserError> {
    match text.trim_end() {
        "" => Ok(BTreeMap::new()),
        // Serde's own message could quote a key.
        text => serde_json::from_str(text).map_err(|error| {
            UserError::new(format!("{} is not valid at line {}", path.display(), error.line()))
                .hint("correct it, or remove it and run `omp login` again")
        }),
    }
}

/// The key in what the user typed or pasted.
pub(super) fn checked(typed: &str) -> Result<&str, UserError> {
    let key = typed.trim().trim_matches(['"', '\'', '“', '”']);
    let problem = match key {
        "" => "no key was given",
        _ if !key.chars().all(|c| c.is_ascii_graphic()) => {
            "that is not a key: it has a space, a line break or a character outside ASCII"
        }
        _ => return Ok(key),
    };
    Err(UserError::usage(problem).hint("paste the key alone; nothing was saved"))
}

impl Providers {
    /// Where the next request to `model` goes, with a credential that holds now.
    pub async fn endpoint(&self, model: &Model) -> Result<Endpoint, Failure> {
        Ok(self.current_endpoint(model).await?)
    }

    /// As [`Self::endpoint`], after the server has refused a credential. `None` if there is no other to be had.
    pub async fn renewed_endpoint(
        &self,
        model: &Model,
        refused: &Endpoint,
    ) -> Result<Option<Endpoint>, Failure> {
        self.forget(refused);
        let platform = self.provider(&model.provider).ok().and_then(|provider| provider.platform());
        if let (Some(Platform::ChatGpt), Credential::Token { token, .. }) =
            (platform, &refused.credential)
        {
            chatgpt::credential(self, &refused.base_url, Some(token)).await?;
        }
        Ok(Some(self.endpoint(model).await?).filter(|renewed| renewed != refused))
    }

    async fn current_endpoint(&self, model: &Model) -> Result<Endpoint, CredentialError> {
        self.notice_saved_changes();
        let provider = self.provider(&model.provider)?;
        provider.endpoint(&provider.declared_spec(&model.id)?).await
    }

    fn forget(&self, refused: &Endpoint) {
        let mut cache = self.cache.lock();
        cache.leases.retain(|_, lease| lease.credential != refused.credential);
        cache.printed.retain(|_, CommandOutput(key, _)| refused.secrets().all(|it| it != key));
    }

    /// Takes up what another process has saved, such as a new key or renewed tokens.
    pub(crate) fn notice_saved_changes(&self) {
        let stamps = stamps(&self.workspace.home);
        let mut cache = self.cache.lock();
        if cache.stamps.replace(stamps).is_some_and(|earlier| earlier != stamps) {
            cache.key_changes += 1;
        }
    }

    /// Forgets a provider's saved key or sign-in. Returns a warning if the provider could not be told.
    pub async fn log_out(&self, id: &str) -> Result<Option<String>, UserError> {
        if self.provider(id)?.platform() == Some(Platform::ChatGpt) {
            return chatgpt::sign_out(self).await;
        }
        self.save_key(id, None).map(|_| None)
    }

    /// Saves a provider's key or, with `None`, forgets it. Returns the file's path.
    pub fn save_key(&self, provider: &str, key: Option<&str>) -> Result<PathBuf, UserError> {
        let key = key.map(checked).transpose()?;
        let path = saved_path(&self.workspace.home);
        file::update(&path, |text| {
            let mut keys = parse_saved(&path, text)?;
            keys.retain(|id, _| !id.eq_ignore_ascii_case(provider));
            keys.extend(key.map(|key| (provider.to_owned(), key.to_owned())));
            Ok(format!("{:#}\n", json!(keys)))
        })?;
        self.cache.lock().key_changes += 1;
        Ok(path)
    }

    /// Every credential that omp holds, for masking. One that a command prints or a server issues is among them from
    /// the moment that [`Self::endpoint`] has it.
    pub fn credentials(&self) -> Vec<String> {
        let variables =
            BUILTIN.iter().filter_map(|builtin| self.workspace.variable(builtin.key_variable));
        let second =
            SECOND_KEY_VARIABLES.iter().filter_map(|(_, name)| self.workspace.variable(name));
        let mut found: Vec<String> = variables.chain(second).map(str::to_owned).collect();
        if let Ok(file) = self.models_file() {
            found.extend(file.saved_keys.values().cloned());
            found.extend(file.chatgpt.secrets().map(str::to_owned));
            for spec in file.providers.iter().filter_map(|(_, spec)| spec.as_ref().ok()) {
                let models = spec.models.iter().chain(spec.model_overrides.values());
                let headers = (models.filter_map(|model| model["headers"].as_object()).flatten())
                    .filter_map(|(name, value)| Some((name, value.as_str()?)))
                    .chain(spec.headers.iter().map(|(name, value)| (name, value.as_str())))
                    .filter_map(|(name, value)| is_secret_header(name).then_some(value));
                let written = spec.api_key.as_deref().into_iter().chain(headers);
                let values = written.filter(|text| !text.starts_with('!') && !self.is_unset(text));
                found.extend(
                    values.map(|text| self.lookup(text).trim_start_matches("Bearer ").into()),
                );
            }
        }
        found.extend(self.cache.lock().held.iter().cloned());
        let settings = self.config.settings();
        let secrets = self.config.registry.settings().filter(|setting| setting.facts().secret);
        found.extend(secrets.filter_map(|setting| match settings.value(setting) {
            Value::String(secret) => Some(secret),
            _ => None,
        }));
        found.retain(|secret| !secret.is_empty());
        found.sort();
        found.dedup();
        found
    }

    /// What is wrong with `models.yml`, short of a fault that stops the run when a model is chosen.
    pub fn warnings(&self) -> Vec<String> {
        let Ok(file) = self.models_file() else { return Vec::new() };
        let unset = file.providers.iter().filter_map(|(id, spec)| {
            let name = spec.as_ref().ok()?.api_key.as_deref().filter(|text| self.is_unset(text))?;
            Some(format!(
                "models.yml: the `apiKey` of `{id}` looks like a variable, but {name} is not set; its name would be sent as the key"
            ))
        });
        file.warnings.iter().cloned().chain(unset).collect()
    }

    /// The value of the variable that `text` names, else `text` itself.
    fn lookup<'a>(&'a self, text: &'a str) -> &'a str {
        self.workspace.variable(variable_name(text)).unwrap_or(text.trim())
    }

    fn is_unset(&self, text: &str) -> bool {
        let name = variable_name(text);
        let is_name = name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
        is_name
            && (name.contains('_') || text.starts_with('$'))
            && self.workspace.variable(name).is_none()
    }

    /// A value in `models.yml`: a `!command`, a variable's name or the thing itself.
    async fn evaluate(&self, text: &str) -> Result<String, String> {
        let Some(command) = text.strip_prefix('!') else { return Ok(self.lookup(text).to_owned()) };
        if let Some(CommandOutput(output, at)) = self.cache.lock().printed.get(command)
            && at.elapsed() < COMMAND_CACHE_TTL
        {
            return Ok(output.clone());
        }
        let output = self.output_of(&["/bin/sh", "-c", command], None).await?;
        self.hold([output.as_str()]);
        let printed = CommandOutput(output.clone(), Instant::now());
        self.cache.lock().printed.insert(command.into(), printed);
        Ok(output)
    }
}

/// `NAME`, `$NAME` or `${NAME}`.
fn variable_name(text: &str) -> &str {
    text.trim().strip_prefix('$').map_or(text.trim(), |name| name.trim_matches(['{', '}']))
}

fn is_secret_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "key", "token", "secret", "cookie"].iter().any(|part| name.contains(part))
}

impl Provider<'_> {
    pub(super) fn needs_key(&self) -> bool {
        self.is_hosted()
            && self.spec.auth != Auth::None
            && !self.spec.headers.keys().any(|name| is_secret_header(name))
    }

    /// Whether it has a key, or the sign-in that stands for one.
    pub fn has_key(&self) -> bool {
        let is_signed_in =
            || self.providers.models_file().is_ok_and(|it| it.chatgpt.is_signed_in());
        self.has_key_in_file()
            || self.stored_key().is_some()
            || (self.platform() == Some(Platform::ChatGpt) && is_signed_in())
    }

    /// Whether its models are listed, and found by a part of their names. A cloud's login alone is not enough.
    pub(super) fn is_offered(&self) -> bool {
        let is_wanted_cloud = || self.cloud_tool().is_some() && self.has_a_role();
        self.has_key() || !self.needs_key() || (is_wanted_cloud() && self.require_key().is_ok())
    }

    /// `models.yml` gives the key, so a saved one is not used.
    pub fn has_key_in_file(&self) -> bool {
        self.spec.api_key.is_some()
    }

    fn stored_key(&self) -> Option<String> {
        let saved =
            self.providers.models_file().ok()?.saved_keys.get(&self.id.to_lowercase()).cloned();
        let second =
            SECOND_KEY_VARIABLES.iter().find(|(id, _)| *id == self.id).map(|(_, name)| *name);
        let mut variables = self.key_variable().into_iter().chain(second);
        saved.or_else(|| {
            variables.find_map(|name| self.providers.workspace.variable(name)).map(str::to_owned)
        })
    }

    /// Whether the key in use is a gateway's token, which goes in `Authorization: Bearer`.
    pub(super) fn has_bearer_token(&self) -> bool {
        let token = self.providers.workspace.variable(BEARER_TOKEN_VARIABLE);
        self.id == "anthropic"
            && !self.has_key_in_file()
            && token.is_some()
            && token == self.stored_key().as_deref()
    }

    /// Fails if the provider needs a key and has none, nor a login in its place.
    pub fn require_key(&self) -> Result<(), UserError> {
        match (self.platform(), self.key_variable()) {
            _ if !self.needs_key() || self.has_key() => Ok(()),
            (Some(platform), _) => self.require_login(platform),
            (None, Some(variable)) => {
                Err(UserError::new(format!("there is no key for {}", self.id))
                    .hint(format!("run `omp login {}`, or set {variable}", self.id)))
            }
            (None, None) => Ok(()),
        }
    }

    pub(super) async fn endpoint(&self, model: &ModelSpec) -> Result<Endpoint, CredentialError> {
        self.require_key()?;
        let credential = self.credential(model).await?;
        Ok(self.endpoint_with(model, credential).await?)
    }

    async fn credential(&self, model: &ModelSpec) -> Result<Credential, CredentialError> {
        if self.spec.auth == Auth::None {
            return Ok(Credential::None);
        }
        if let Some(text) = &self.spec.api_key {
            return Ok(Credential::Key(self.evaluate("apiKey", text).await?));
        }
        match (self.stored_key(), self.platform()) {
            (Some(key), _) => Ok(Credential::Key(key)),
            (None, Some(platform)) if self.needs_key() => {
                self.login_credential(platform, model).await
            }
            (None, _) => Ok(Credential::None),
        }
    }

    pub(super) async fn endpoint_with(
        &self,
        model: &ModelSpec,
        credential: Credential,
    ) -> Result<Endpoint, UserError> {
        let base_url = self.base_url(model)?;
        let overridden =
            |name: &str| model.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
        let shared = self.spec.headers.iter().filter(|(name, _)| !overridden(name));
        let written: Vec<_> = shared.chain(&model.headers).collect();
        let mut headers = Vec::new();
        for (name, text) in written {
            headers.push((name.clone(), self.evaluate(name, text).await?));
        }
        Ok(Endpoint { base_url, path: self.platform_path(model), credential, headers })
    }

    async fn evaluate(&self, field: &str, text: &str) -> Result<String, UserError> {
        self.providers.evaluate(text).await.map_err(|what| {
            UserError::new(format!(
                "the command for `{field}` of the provider `{}` {what}",
                self.id
            ))
            .hint("try it in a shell; omp runs it without a terminal")
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Config, Host, Workspace};

    #[tokio::test]
    async fn every_key_that_omp_could_send_is_a_credential() {
        let home = tempfile::tempdir().unwrap();
        let models = "
providers:
  a: {baseUrl: 'https://a.invalid', apiKey: '!echo printed', models: [m]}
  b: {apiKey: OWN_KEY, headers: {x-team: blue, authorization: Bearer header}}
  c: {apiKey: written, modelOverrides: {m: {headers: {x-token: nested}}}}
  d: {apiKey: UNSET_KEY}
";
        std::fs::write(home.path().join("models.yml"), models).unwrap();
        let variables = [("OMP_HOME", "."), ("XAI_API_KEY", "builtin"), ("OWN_KEY", "named")];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let workspace = Workspace::locate(home.path(), variables).unwrap();
        let providers = Host::new(Config::with_defaults(workspace)).providers;
        providers.save_key("groq", Some("saved")).unwrap();
        providers.endpoint(&providers.find_model("a/m").unwrap()).await.unwrap();
        assert_eq!(
            providers.credentials(),
            ["builtin", "header", "named", "nested", "printed", "saved", "written"]
        );
    }
}
