//! Trying a key before it is saved, with a request that costs nothing.

use std::time::Duration;

use omp_engine::wire::Refusal;
use omp_engine::{Api, FailureKind, UserError};

use super::Credential;
use crate::http::{cause, parse_url, read_body};
use crate::providers::keys::checked;
use crate::providers::{Endpoint, Provider};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY_BYTES: usize = 64 << 10;

impl Provider<'_> {
    /// Fails if what was typed is no key, or if the provider refuses it. Returns a warning if it could not be asked.
    pub async fn check_key(&self, typed: &str) -> Result<Option<String>, UserError> {
        let credential = Credential::Key(checked(typed)?.to_owned());
        let id = &self.id;
        let unchecked = |why: &str| Ok(Some(format!("the key for {id} is not checked: {why}")));
        let (endpoint, status, body) = match self.try_key(credential).await {
            Ok(answer) => answer,
            Err(error) => return unchecked(&error.message),
        };
        if (200..300).contains(&status) {
            return Ok(None);
        }
        let failure = Refusal { status, headers: &[], body: &body }.failure(crate::now());
        let said = endpoint.mask(&failure.message);
        // A good key may lack the right to list models, which is a 403, or at OpenAI a missing scope.
        if failure.kind != FailureKind::Unauthorized || status == 403 || body.contains("scope") {
            return unchecked(&said);
        }
        Err(UserError::new(format!("{id} refuses that key: {said}")).hint(format!(
            "nothing was saved; copy the key again, or run `omp login {id} --no-check`"
        )))
    }

    /// Asks for the list of models, and returns the status and the body of the answer.
    async fn try_key(&self, credential: Credential) -> Result<(Endpoint, u16, String), UserError> {
        let id = self.default_id().unwrap_or_default();
        let model = self.model(&id)?;
        let endpoint = self.endpoint_with(&self.declared_spec(&id)?, credential).await?;
        let (_, headers) = endpoint.target(&model, &[])?;
        let route = match model.api {
            // OpenRouter lists its models to anyone.
            _ if self.id == "openrouter" => "auth/key",
            Api::AnthropicMessages => "v1/models",
            Api::OpenAiCompletions | Api::OpenAiResponses | Api::Gemini => "models",
        };
        let mut url = parse_url(&endpoint.base_url)
            .ok_or_else(|| UserError::new("its `baseUrl` is not a web address"))?;
        url.set_path(&format!("{}/{route}", url.path().trim_end_matches('/')));
        let request = self.providers.http.client(&url)?.get(url).headers(headers).timeout(TIMEOUT);
        let failed = |error| UserError::new(cause(error));
        let response = request.send().await.map_err(failed)?;
        let status = response.status().as_u16();
        let body = read_body(response, MAX_BODY_BYTES).await.map_err(failed)?;
        Ok((endpoint, status, String::from_utf8_lossy(&body).into_owned()))
    }
}
