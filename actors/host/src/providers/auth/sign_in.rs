//! Signing in through a browser, with an authorisation code and PKCE (RFC 7636).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use omp_engine::UserError;
use omp_engine::output::one_line;
use reqwest::Url;
use ring::digest;
use ring::rand::{self, SystemRandom};
use serde::Deserialize;
use tokio::net::TcpListener;

use super::issuer::{self, Encoding};
use crate::browser;
use crate::http::parse_url;
use crate::providers::platforms::{Platform, chatgpt};
use crate::providers::spec::ModelSpec;
use crate::providers::{Provider, Providers};

/// A service that lets other programs sign its users in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignInKind {
    ChatGpt,
    OpenRouter,
}

impl SignInKind {
    /// The words on its button. OpenAI's guidelines set its own.
    pub fn label(self) -> &'static str {
        match self {
            Self::ChatGpt => "Continue with ChatGPT",
            Self::OpenRouter => "Sign in with OpenRouter",
        }
    }
}

impl Provider<'_> {
    /// How the user can sign in to it through a browser, if at all.
    pub fn sign_in_kind(&self) -> Option<SignInKind> {
        if self.platform() == Some(Platform::ChatGpt) {
            return Some(SignInKind::ChatGpt);
        }
        (self.id == "openrouter").then_some(SignInKind::OpenRouter)
    }
}

/// A sign-in that waits for the user's browser.
pub struct SignIn {
    providers: Providers,
    provider: String,
    kind: SignInKind,
    /// The address of the provider's API.
    api: String,
    listener: TcpListener,
    redirect: Url,
    page: Url,
    verifier: String,
    /// The random text by which the browser's answer is known to belong to this sign-in.
    state: String,
    nonce: String,
}

impl SignIn {
    pub async fn begin(providers: &Providers, id: &str) -> Result<Self, UserError> {
        let provider = providers.provider(id)?;
        let kind = provider.sign_in_kind().ok_or_else(|| {
            UserError::usage(format!("{id} has no sign-in through a browser"))
                .hint(format!("chatgpt and openrouter have one; `omp login {id}` saves a key"))
        })?;
        let api = provider.base_url(&ModelSpec::default())?;
        let [verifier, state, nonce] = [random_text()?, random_text()?, random_text()?];
        let unusable = |error| UserError::new(format!("cannot listen for the browser: {error}"));
        let listener = TcpListener::bind(("127.0.0.1", 0)).await.map_err(unusable)?;
        let own = format!("http://{}", listener.local_addr().map_err(unusable)?);
        let (redirect, mut page) = match kind {
            SignInKind::ChatGpt => {
                let redirect = format!("{own}/auth/callback");
                let page = chatgpt::authorize_page(providers, &redirect, &state, &nonce).await?;
                (redirect, page)
            }
            SignInKind::OpenRouter => {
                // No `state` comes back, so it goes in the path.
                let redirect = format!("{own}/callback/{state}");
                let mut page = address(&api)?;
                page.set_path("/auth");
                page.query_pairs_mut().append_pair("callback_url", &redirect);
                (redirect, page)
            }
        };
        page.query_pairs_mut()
            .append_pair("code_challenge", &challenge(&verifier))
            .append_pair("code_challenge_method", "S256");
        Ok(Self {
            providers: providers.clone(),
            provider: provider.id,
            kind,
            api,
            listener,
            redirect: address(&redirect)?,
            page,
            verifier,
            state,
            nonce,
        })
    }

    /// The page for the user to open.
    pub fn page(&self) -> &str {
        self.page.as_str()
    }

    /// The address at which a browser on this machine comes back.
    pub async fn callback(&self) -> Url {
        browser::callback(&self.listener, &self.redirect, |url| self.is_answer(url)).await
    }

    /// The address at which a browser on another machine ended, as the user pasted it.
    pub fn pasted(&self, text: &str) -> Result<Url, UserError> {
        let text = text.trim().trim_matches(['"', '\'', '<', '>']);
        // Some browsers leave the scheme out of their address bar.
        let url = parse_url(text).or_else(|| parse_url(&format!("http://{text}")));
        url.filter(|url| self.is_answer(url)).ok_or_else(|| {
            UserError::usage("that is not the address at which this sign-in ends").hint(format!(
                "copy all of the browser's address, which starts with {}",
                self.redirect.origin().ascii_serialization()
            ))
        })
    }

    fn is_answer(&self, url: &Url) -> bool {
        url.path() == self.redirect.path()
            && (self.kind == SignInKind::OpenRouter
                || parameter(url, "state").is_some_and(|state| state == self.state))
    }

    /// Trades the browser's answer for a credential, and saves that. Returns what to tell the user.
    pub async fn finish(&self, answer: &Url) -> Result<String, UserError> {
        let code = parameter(answer, "code").ok_or_else(|| {
            let error = parameter(answer, "error").unwrap_or_else(|| "no code".into());
            UserError::new(format!("the sign-in ended with `{}`", one_line(&error, 100)))
                .hint("nothing was saved")
        })?;
        match self.kind {
            SignInKind::ChatGpt => {
                let answer = chatgpt::Answer {
                    code: &code,
                    client_id: parameter(answer, "client_id"),
                    verifier: &self.verifier,
                    redirect: self.redirect.as_str(),
                    nonce: &self.nonce,
                };
                chatgpt::sign_in(&self.providers, &self.api, answer).await?;
                Ok(format!(
                    "Signed in. The models of `chatgpt` now use your ChatGPT plan: see {}.",
                    omp_engine::wire::PLAN_USAGE_PAGE
                ))
            }
            SignInKind::OpenRouter => {
                #[derive(Deserialize)]
                struct Issued {
                    key: String,
                }
                let fields = [
                    ("code", code.as_str()),
                    ("code_verifier", &self.verifier),
                    ("code_challenge_method", "S256"),
                ];
                let url = format!("{}/auth/keys", self.api);
                let Issued { key } =
                    issuer::post(&self.providers.http, &url, Encoding::Json, &fields).await?;
                let path = self.providers.save_key(&self.provider, Some(&key))?;
                Ok(format!("Signed in. OpenRouter's key for omp is saved in {}.", path.display()))
            }
        }
    }
}

fn address(text: &str) -> Result<Url, UserError> {
    parse_url(text).ok_or_else(|| UserError::new(format!("`{text}` is not a web address")))
}

fn parameter(url: &Url, wanted: &str) -> Option<String> {
    url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
}

/// Bytes that nobody can guess.
pub(in crate::providers) fn random_bytes() -> Result<[u8; 32], UserError> {
    let random = rand::generate(&SystemRandom::new());
    random.map(rand::Random::expose).map_err(|_| UserError::new("the system has no randomness"))
}

fn random_text() -> Result<String, UserError> {
    Ok(URL_SAFE_NO_PAD.encode(random_bytes()?))
}

fn challenge(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, verifier.as_bytes()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_challenge_is_that_of_the_example_in_rfc_7636() {
        assert_eq!(
            super::challenge("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"),
            "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
        );
    }
}
