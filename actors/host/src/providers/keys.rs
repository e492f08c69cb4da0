//! Keys: from `models.yml`, else from `omp login`, else from the provider's variable.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use omp_engine::{Model, UserError};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::builtin::BUILTIN;
use super::spec::{Auth, ModelSpec};
use super::{Endpoint, Provider, Providers};
use crate::process::{self, Command, Exit};
use crate::settings::file;

/// How long a `!command` may take, which is enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a `!command`'s output is used. Commands often print tokens that expire.
const COMMAND_CACHE_TTL: Duration = Duration::from_secs(300);
const MAX_KEY_BYTES: u64 = 64 << 10;

/// What a `!command` printed, and when.
pub(super) struct CommandOutput(String, Instant);

fn saved_path(home: &Path) -> PathBuf {
    home.join("auth.json")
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

fn checked(typed: &str) -> Result<&str, UserError> {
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
    pub async fn endpoint(&self, model: &Model) -> Result<Endpoint, UserError> {
        let provider = self.provider(&model.provider)?;
        provider.endpoint(&provider.declared_spec(&model.id)?).await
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

    /// Every credential that omp holds, for masking. What a `!command` prints is among them from the moment that
    /// [`Self::endpoint`] has run it.
    pub fn credentials(&self) -> Vec<String> {
        let variables =
            BUILTIN.iter().filter_map(|builtin| self.workspace.variable(builtin.key_variable));
        let mut found: Vec<String> = variables.map(str::to_owned).collect();
        if let Ok(file) = self.models_file() {
            found.extend(file.saved_keys.values().cloned());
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
        found.extend(self.cache.lock().printed.values().map(|CommandOutput(key, _)| key.clone()));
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
        let output = match crate::awake::timeout(COMMAND_TIMEOUT, self.output_of(command)).await {
            Ok(Ok((Exit::Code(0), output))) if !output.is_empty() => output,
            Ok(Ok((Exit::Code(0), _))) => return Err("printed nothing".to_owned()),
            Ok(Ok((exit, _))) => return Err(format!("failed: {exit}")),
            Ok(Err(error)) => return Err(format!("failed: {error}")),
            Err(_) => return Err(format!("took over {} s", COMMAND_TIMEOUT.as_secs())),
        };
        let mut cache = self.cache.lock();
        cache.printed.insert(command.into(), CommandOutput(output.clone(), Instant::now()));
        cache.key_changes += 1;
        Ok(output)
    }

    async fn output_of(&self, command: &str) -> std::io::Result<(Exit, String)> {
        let (ours, theirs) = process::output_pipe()?;
        // Not in the project, whose files could change what the command does.
        let shell = Command::new("/bin/sh", &self.workspace)
            .args(["-c", command])
            .cwd(&self.workspace.home);
        let child = shell.stdout(theirs).spawn()?;
        let mut output = String::new();
        ours.take(MAX_KEY_BYTES).read_to_string(&mut output).await?;
        Ok((child.wait().await?, output.trim().to_owned()))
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

    pub fn has_key(&self) -> bool {
        self.has_key_in_file() || self.stored_key().is_some()
    }

    /// `models.yml` gives the key, so a saved one is not used.
    pub fn has_key_in_file(&self) -> bool {
        self.spec.api_key.is_some()
    }

    fn stored_key(&self) -> Option<String> {
        let saved =
            self.providers.models_file().ok()?.saved_keys.get(&self.id.to_lowercase()).cloned();
        saved.or_else(|| self.providers.workspace.variable(self.key_variable()?).map(str::to_owned))
    }

    /// Fails if the provider needs a key and has none.
    pub fn require_key(&self) -> Result<(), UserError> {
        match self.key_variable() {
            Some(variable) if self.needs_key() && !self.has_key() => {
                Err(UserError::new(format!("there is no key for {}", self.id))
                    .hint(format!("run `omp login {}`, or set {variable}", self.id)))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn endpoint(&self, model: &ModelSpec) -> Result<Endpoint, UserError> {
        self.require_key()?;
        let base_url = self.base_url(model)?;
        let key = match (self.spec.auth, &self.spec.api_key) {
            (Auth::None, _) => None,
            (Auth::ApiKey, Some(text)) => Some(self.evaluate("apiKey", text).await?),
            (Auth::ApiKey, None) => self.stored_key(),
        };
        let overridden =
            |name: &str| model.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
        let shared = self.spec.headers.iter().filter(|(name, _)| !overridden(name));
        let mut headers = Vec::new();
        for (name, text) in shared.chain(&model.headers) {
            headers.push((name.clone(), self.evaluate(name, text).await?));
        }
        Ok(Endpoint { base_url, key, headers })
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
