//! Requests to a server that issues tokens or keys.

use std::time::Duration;

use omp_engine::output::one_line;
use omp_engine::{Millis, UserError};
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::CredentialError;
use crate::Http;
use crate::http::{cause, parse_url, read_body};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_COMPLAINT_CHARS: usize = 300;
const SECRET_FIELDS: [&str; 6] =
    ["refresh_token", "client_secret", "assertion", "code", "code_verifier", "token"];

/// The answer of a token endpoint (RFC 6749, section 5.1).
#[derive(Deserialize)]
pub struct Grant {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub id_token: Option<String>,
    pub scope: Option<String>,
    expires_in: Option<u64>,
}

impl Grant {
    /// When the access token expires, if it was issued just now.
    pub fn expires_at(&self) -> Option<Millis> {
        Some(crate::now().saturating_add(self.expires_in?.saturating_mul(1000)))
    }
}

/// How a request's fields are written.
#[derive(Clone, Copy)]
pub enum Encoding {
    Form,
    Json,
}

/// Posts fields to an issuer, and reads its answer. Only a refusal in so many words counts as one: whatever else goes
/// wrong, such as a captive portal's page, is an outage.
pub async fn post<T: DeserializeOwned>(
    http: &Http,
    address: &str,
    encoding: Encoding,
    fields: &[(&str, &str)],
) -> Result<T, CredentialError> {
    let url = parse_url(address)
        .ok_or_else(|| UserError::new(format!("`{address}` is not a web address")))?;
    let issuer = url.origin().ascii_serialization();
    let outage = |reason: String| {
        let error = UserError::new(format!("cannot reach {issuer} to sign in: {reason}"));
        CredentialError::Outage(error.hint("try again later"))
    };
    let request = http.client(&url)?.post(url).timeout(TIMEOUT);
    let request = match encoding {
        Encoding::Form => request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
        ),
        Encoding::Json => request.json(&fields.iter().copied().collect::<Value>()),
    };
    let response = request.send().await.map_err(|error| outage(cause(error)))?;
    let status = response.status();
    let body = read_body(response, MAX_BODY_BYTES).await.map_err(|error| outage(cause(error)))?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() {
        // Serde's own message could quote a token.
        return T::deserialize(answer).map_err(|_| outage("its answer cannot be read".into()));
    }
    let is_final = status.is_client_error()
        && !matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    match complaint(&answer, fields).filter(|_| is_final) {
        Some(said) => Err(UserError::new(format!("{issuer} refused the sign-in: {said}")).into()),
        None => Err(outage(format!("it answered {status}"))),
    }
}

/// What an issuer says is wrong, without the secrets that it was sent.
fn complaint(answer: &Value, sent: &[(&str, &str)]) -> Option<String> {
    let error = &answer["error"];
    let parts = [error, &error["code"], &error["message"], &answer["error_description"]];
    let mut said = parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": ");
    for (name, value) in sent {
        if SECRET_FIELDS.contains(name) && !value.is_empty() {
            said = said.replace(value, "[hidden]");
        }
    }
    (!said.is_empty()).then(|| one_line(&said, MAX_COMPLAINT_CHARS))
}
