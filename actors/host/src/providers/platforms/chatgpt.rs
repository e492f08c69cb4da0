//! A ChatGPT plan, through OpenAI's "Sign in with ChatGPT" for open-source programs.
//!
//! Invariants: a refresh token works once, so the account's file is changed only under its lock, and read again once
//! that is held. Nothing but signing out removes a token.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use omp_engine::{Millis, ThinkingLevel, UserError};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::providers::Providers;
use crate::providers::auth::issuer::{self, Encoding, Grant};
use crate::providers::auth::{Credential, CredentialError, jwt, random_bytes};
use crate::providers::fetch::Fetcher;
use crate::settings::file;
use crate::{awake, blocking};

const ISSUER: &str = "https://auth.openai.com";
const RESOURCE: &str = "https://api.openai.com/v1";
/// The client's id at a first sign-in, which issues the lasting one.
const NEW_CLIENT: &str = "dynamic_agent_client";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
/// OpenAI renews a token no sooner than about six minutes before it expires.
const RENEWAL_MARGIN_MS: Millis = 300_000;
const DEFAULT_LIFETIME_MS: Millis = 3_600_000;
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_TIMEOUT: Duration = Duration::from_secs(90);
const SIGN_IN_HINT: &str = "run `omp login chatgpt`";

/// What omp keeps of a ChatGPT account. The two ids outlast a sign-out, as OpenAI asks.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    host_id: Option<String>,
    client_id: Option<String>,
    tokens: Option<Tokens>,
    /// The plan's models, as of the last sign-in or renewal, so that choosing one needs no request.
    pub models: Vec<PlanModel>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    access_token: String,
    refresh_token: String,
    expires_at: Millis,
}

/// A model of the plan.
#[derive(Serialize, Deserialize)]
pub struct PlanModel {
    pub id: String,
    /// Its limits on the plan, written as in `models.yml`.
    pub traits: Value,
}

/// The browser's answer to a sign-in, and what it must fit.
pub struct Answer<'a> {
    pub code: &'a str,
    pub client_id: Option<String>,
    pub verifier: &'a str,
    pub redirect: &'a str,
    pub nonce: &'a str,
}

pub fn path(home: &Path) -> PathBuf {
    home.join("chatgpt.json")
}

impl Account {
    /// A damaged file is as none: the user signs in again.
    pub fn read(home: &Path) -> Self {
        let text = file::read(&path(home)).ok().flatten();
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub fn is_signed_in(&self) -> bool {
        self.tokens.is_some()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().flat_map(|it| [it.access_token.as_str(), it.refresh_token.as_str()])
    }

    fn tokens(&self) -> Result<Tokens, UserError> {
        self.tokens.clone().ok_or_else(signed_out)
    }
}

impl Tokens {
    fn new(grant: Grant, earlier_refresh_token: String) -> Self {
        Self {
            expires_at: grant.expires_at().unwrap_or(crate::now() + DEFAULT_LIFETIME_MS),
            access_token: grant.access_token,
            refresh_token: grant.refresh_token.unwrap_or(earlier_refresh_token),
        }
    }

    fn last_for(&self, span: Millis) -> bool {
        crate::now() + span < self.expires_at
    }
}

pub fn signed_out() -> UserError {
    UserError::new("you are not signed in to ChatGPT").hint(SIGN_IN_HINT)
}

/// The account's file, which no other process changes while this lives.
struct LockedAccount<'a> {
    providers: &'a Providers,
    account: Account,
    _lock: File,
}

impl<'a> LockedAccount<'a> {
    async fn open(providers: &'a Providers) -> Result<Self, CredentialError> {
        let path = path(&providers.workspace.home);
        let lock =
            blocking(move || file::lock(&path).map_err(|error| file::unsaved(&path, &error)));
        let lock = awake::timeout(LOCK_TIMEOUT, lock).await.map_err(|_| {
            CredentialError::Outage(UserError::new("another omp is still renewing the sign-in"))
        })??;
        let account = Account::read(&providers.workspace.home);
        providers.hold(account.secrets());
        Ok(Self { providers, account, _lock: lock })
    }

    fn save(&self) -> Result<(), UserError> {
        self.providers.hold(self.account.secrets());
        let path = path(&self.providers.workspace.home);
        file::replace(&path, &format!("{:#}\n", json!(self.account)))?;
        self.providers.cache.lock().key_changes += 1;
        Ok(())
    }

    /// Saves new tokens at once, since the old ones are spent, and then brings the list of models up to date.
    async fn adopt(&mut self, tokens: &Tokens, api: &str) -> Result<(), UserError> {
        self.account.tokens = Some(tokens.clone());
        self.save()?;
        let bearer = vec![("authorization".into(), format!("Bearer {}", tokens.access_token))];
        let fetcher = Fetcher::new(&self.providers.http, api, bearer)?;
        if let Ok(list) = fetcher.json(&format!("{api}/models"), None, FETCH_TIMEOUT).await
            && let Some(models) = list["models"].as_array()
        {
            self.account.models = models.iter().filter_map(plan_model).collect();
            self.save()?;
        }
        Ok(())
    }
}

fn plan_model(listed: &Value) -> Option<PlanModel> {
    let id = listed["slug"].as_str().filter(|_| listed["visibility"] == "list")?;
    let mut traits = json!({});
    if let Some(window) = listed["context_window"].as_u64().filter(|tokens| *tokens > 0) {
        traits["contextWindow"] = window.into();
    }
    if let Some(kinds) = listed["input_modalities"].as_array() {
        traits["input"] = kinds.iter().filter_map(Value::as_str).collect();
    }
    // A level that omp does not know is left out. The API refuses one of them, `ultra`.
    let levels = listed["supported_reasoning_levels"].as_array().into_iter().flatten();
    let levels: Vec<ThinkingLevel> = levels
        .filter_map(|level| level.get("effort").unwrap_or(level).as_str())
        .filter_map(|name| if name == "none" { "off" } else { name }.parse().ok())
        .collect();
    if !levels.is_empty() {
        traits["reasoning"] = true.into();
        traits["thinking"] = json!({"levels": levels});
    }
    Some(PlanModel { id: id.to_owned(), traits })
}

fn issuer_of(providers: &Providers) -> &str {
    providers.workspace.variable("CHATGPT_AUTH_URL").unwrap_or(ISSUER).trim_end_matches('/')
}

async fn ask_for_tokens(
    providers: &Providers,
    fields: &[(&str, &str)],
) -> Result<Grant, CredentialError> {
    let url = format!("{}/api/accounts/oauth/token", issuer_of(providers));
    let fields = [fields, &[("resource", RESOURCE)]].concat();
    issuer::post(&providers.http, &url, Encoding::Form, &fields).await
}

/// The page on which the user allows omp to use the plan, short of its PKCE challenge.
pub async fn authorize_page(
    providers: &Providers,
    redirect: &str,
    state: &str,
    nonce: &str,
) -> Result<Url, UserError> {
    let mut locked = LockedAccount::open(providers).await?;
    if locked.account.host_id.is_none() {
        let random = random_bytes()?;
        let id = uuid::Builder::from_random_bytes(std::array::from_fn(|at| random[at]));
        locked.account.host_id = Some(id.into_uuid().urn().to_string());
        locked.save()?;
    }
    let Account { host_id, client_id, .. } = &locked.account;
    let scope = format!("openid profile email offline_access resource.invoke {PLAN_SCOPE}");
    let mut parameters = vec![
        ("response_type", "code"),
        ("client_id", client_id.as_deref().unwrap_or(NEW_CLIENT)),
        ("ext_agent_host_id", host_id.as_deref().unwrap_or_default()),
        ("scope", &scope),
        ("resource", RESOURCE),
        ("redirect_uri", redirect),
        ("state", state),
        ("nonce", nonce),
    ];
    if client_id.is_none() {
        parameters.push(("agent_name_hint", "omp"));
    }
    let page = format!("{}/api/accounts/authorize", issuer_of(providers));
    let page = Url::parse_with_params(&page, parameters).ok().filter(crate::http::is_http);
    page.ok_or_else(|| UserError::new("CHATGPT_AUTH_URL is not a web address").hint("unset it"))
}

/// Trades the browser's answer for tokens, and saves them. After a failure, an earlier sign-in still holds.
pub async fn sign_in(
    providers: &Providers,
    api: &str,
    answer: Answer<'_>,
) -> Result<(), UserError> {
    let mut locked = LockedAccount::open(providers).await?;
    let client_id = (answer.client_id.or_else(|| locked.account.client_id.clone()))
        .ok_or_else(|| UserError::new("OpenAI gave omp no client id").hint(SIGN_IN_HINT))?;
    if !locked.account.is_signed_in() {
        // The client is registered by now, and another attempt must not register a second.
        locked.account.client_id = Some(client_id.clone());
        locked.save()?;
    }
    let fields = [
        ("grant_type", "authorization_code"),
        ("client_id", &client_id),
        ("code", answer.code),
        ("code_verifier", answer.verifier),
        ("redirect_uri", answer.redirect),
    ];
    let grant = ask_for_tokens(providers, &fields).await.map_err(|error| {
        error.hint("try again; a plan that cannot be used in other programs is refused like this")
    })?;
    check_identity(providers, &grant, &client_id, answer.nonce).await?;
    if !grant.scope.as_deref().is_none_or(|scope| scope.split(' ').any(|it| it == PLAN_SCOPE)) {
        return Err(UserError::new("the sign-in does not let omp use the ChatGPT plan")
            .hint("sign in again and allow that; it takes a paid plan"));
    }
    locked.account.client_id = Some(client_id);
    locked.adopt(&Tokens::new(grant, String::new()), api).await
}

/// Verifies the ID token, which shows that the tokens answer this very sign-in.
async fn check_identity(
    providers: &Providers,
    grant: &Grant,
    client_id: &str,
    nonce: &str,
) -> Result<(), UserError> {
    let failed = |why: &str| {
        UserError::new(format!("the sign-in cannot be verified: {why}"))
            .hint("nothing was saved; try again")
    };
    let issuer = issuer_of(providers);
    let url = format!("{issuer}/.well-known/jwks.json");
    let fetcher = Fetcher::new(&providers.http, &url, Vec::new())?;
    let keys = fetcher.json(&url, None, FETCH_TIMEOUT).await.map_err(|it| failed(&it.reason))?;
    let claims = (grant.id_token.as_deref().and_then(|token| jwt::verify(token, &keys)))
        .ok_or_else(|| failed("its ID token is not signed by the issuer"))?;
    let audience = &claims["aud"];
    let is_for_us = audience == client_id
        || audience.as_array().is_some_and(|all| all.iter().any(|it| it == client_id));
    let is_from_issuer = claims["iss"].as_str().map(|it| it.trim_end_matches('/')) == Some(issuer);
    if !is_from_issuer || !is_for_us || claims["nonce"] != nonce {
        return Err(failed("its ID token belongs to another sign-in"));
    }
    if claims["exp"].as_u64().is_none_or(|seconds| seconds <= crate::now() / 1000) {
        return Err(failed("its ID token has expired, by this machine's clock"));
    }
    Ok(())
}

/// An access token, renewed first if it is about to expire or is the one that was `refused`.
pub async fn credential(
    providers: &Providers,
    api: &str,
    refused: Option<&str>,
) -> Result<Credential, CredentialError> {
    let held = providers.models_file()?.chatgpt.tokens()?;
    let is_refused = refused == Some(held.access_token.as_str());
    if !is_refused && held.last_for(RENEWAL_MARGIN_MS) {
        return Ok(Credential::token(held.access_token));
    }
    // A task of its own, so that a cancelled turn cannot drop the only copy of the new refresh token.
    let renewal = tokio::spawn(renew(providers.clone(), api.to_owned(), held.access_token.clone()));
    match renewal.await.map_err(|error| UserError::new(format!("omp failed: {error}")))? {
        Ok(renewed) => Ok(Credential::token(renewed.access_token)),
        Err(_) if !is_refused && held.last_for(0) => Ok(Credential::token(held.access_token)),
        Err(error) => Err(error),
    }
}

async fn renew(
    providers: Providers,
    api: String,
    stale: String,
) -> Result<Tokens, CredentialError> {
    let mut locked = LockedAccount::open(&providers).await?;
    let saved = locked.account.tokens()?;
    if saved.access_token != stale && saved.last_for(0) {
        return Ok(saved);
    }
    // A full disk must show before the refresh token is spent, and not when its successor cannot be kept.
    locked.save()?;
    let fields = [
        ("grant_type", "refresh_token"),
        ("client_id", locked.account.client_id.as_deref().unwrap_or_default()),
        ("refresh_token", &saved.refresh_token),
    ];
    let grant = ask_for_tokens(&providers, &fields).await;
    let grant = grant.map_err(|error| error.hint(format!("{SIGN_IN_HINT} to sign in again")))?;
    let renewed = Tokens::new(grant, saved.refresh_token);
    locked.adopt(&renewed, &api).await?;
    Ok(renewed)
}

/// Forgets the tokens, and revokes them. Returns a warning if OpenAI could not be told.
pub async fn sign_out(providers: &Providers) -> Result<Option<String>, UserError> {
    let mut locked = LockedAccount::open(providers).await?;
    let Some(tokens) = locked.account.tokens.take() else { return Ok(None) };
    locked.account.models.clear();
    locked.save()?;
    let url = format!("{}/api/accounts/oauth/revoke", issuer_of(providers));
    let fields = [
        ("token", tokens.refresh_token.as_str()),
        ("token_type_hint", "refresh_token"),
        ("client_id", locked.account.client_id.as_deref().unwrap_or_default()),
    ];
    let revoked = issuer::post::<Value>(&providers.http, &url, Encoding::Form, &fields).await;
    Ok(revoked.err().map(|error| {
        let why = UserError::from(error);
        format!("the tokens are not revoked, so disconnect omp in ChatGPT's settings ({why})")
    }))
}
