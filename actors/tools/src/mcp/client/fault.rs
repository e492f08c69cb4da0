//! What went wrong, by what follows from it.

use std::io;
use std::time::Duration;

use omp_engine::output::one_line;
use omp_host::http::root_cause;
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;

const MAX_LENGTH: usize = 1000;

/// Why a request or a connection failed.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The request cannot have been acted on, so it may be sent again.
    Undelivered(String),
    /// The connection went, and the request may have been acted on.
    Lost(String),
    TimedOut(Duration),
    /// The server answered with an error.
    Refused(String),
    /// The server takes no more requests for now, and may have said for how long.
    RateLimited(Option<Duration>),
    NeedsLogin,
    /// Trying again would change nothing.
    Unusable(String),
}

impl Fault {
    pub(super) fn closed() -> Self {
        Self::Lost("it closed the connection".into())
    }

    pub fn describe(&self, server: &str) -> String {
        match self {
            Self::Undelivered(reason)
            | Self::Lost(reason)
            | Self::Refused(reason)
            | Self::Unusable(reason) => one_line(reason, MAX_LENGTH),
            Self::TimedOut(limit) => format!(
                "it gave no answer in {} s, the limit that its `timeout` sets",
                limit.as_secs_f64()
            ),
            Self::RateLimited(wait) => {
                let when = wait.map_or("later".into(), |wait| format!("in {} s", wait.as_secs()));
                format!("it has had too many requests, and did not take this one; try again {when}")
            }
            Self::NeedsLogin => {
                format!("it refuses access; run `omp mcp login {server}`, or correct its `headers`")
            }
        }
    }

    /// Whether reconnecting unasked is worth it.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Undelivered(_) | Self::Lost(_) | Self::Refused(_) | Self::RateLimited(_)
        )
    }

    pub(super) fn ends_connection(&self) -> bool {
        matches!(self, Self::Undelivered(_) | Self::Lost(_) | Self::NeedsLogin)
    }

    /// Adds what a program's own end says about the fault.
    pub(super) fn explained(self, by: String) -> Self {
        match self {
            Self::Undelivered(_) | Self::Lost(_) => Self::Lost(by),
            other => other,
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => refusal(error.code.0, &error.message),
            ServiceError::Timeout { timeout } => Self::TimedOut(timeout),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::ResponseTooLarge { max_line_length } => too_large(max_line_length),
            _ if error.is_authorization_required() => Self::NeedsLogin,
            ServiceError::TransportSend(error) => of_transport(&error),
            error => Self::Unusable(error.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            _ if error.is_authorization_required() => Self::NeedsLogin,
            ClientInitializeError::TransportError { error, .. } => of_transport(&error),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            ClientInitializeError::JsonRpcError(error) => refusal(error.code.0, &error.message),
            error => Self::Unusable(format!("it does not speak MCP: {error}")),
        }
    }
}

/// Many servers answer a session that they have forgotten with this error, and not with the 404 of the protocol.
fn refusal(code: i32, message: &str) -> Fault {
    let reason = format!("{message} (error {code})");
    let lower = message.to_lowercase();
    let is_forgotten = lower.starts_with("bad request")
        && (lower.contains("session id") || lower.contains("not initialized"));
    if is_forgotten { Fault::Undelivered(reason) } else { Fault::Refused(reason) }
}

fn too_large(bytes: usize) -> Fault {
    Fault::Unusable(format!("its answer is over the limit of {} MiB", bytes >> 20))
}

fn of_transport(error: &DynamicTransportError) -> Fault {
    if let Some(error) = error.error.downcast_ref::<io::Error>() {
        // A message counts once its last byte, the line's end, is written.
        return Fault::Undelivered(error.to_string());
    }
    match error.error.downcast_ref::<HttpError>() {
        Some(error) => of_http(error),
        None => Fault::Lost(error.error.to_string()),
    }
}

pub(super) fn of_http(error: &HttpError) -> Fault {
    // Only the innermost error is told, as the others repeat the URL, which may hold a secret.
    match error {
        HttpError::Client(error) if error.is_connect() => Fault::Undelivered(root_cause(error)),
        HttpError::Client(error) => Fault::Lost(root_cause(error)),
        HttpError::AuthRequired(_) | HttpError::InsufficientScope(_) => Fault::NeedsLogin,
        // The authorisation server has forgotten omp's registration.
        HttpError::Auth(error) if error.to_string().contains("invalid_client") => Fault::NeedsLogin,
        HttpError::Auth(error) => {
            Fault::Undelivered(format!("its login cannot be refreshed for now: {error}"))
        }
        HttpError::HttpStatus(error) if error.status == 429 => {
            Fault::RateLimited(error.retry_after.as_deref().and_then(wait_of))
        }
        HttpError::ResponseBodyTooLarge { max_size } => too_large(*max_size),
        HttpError::UnexpectedServerResponse(said) if said.starts_with("HTTP 401") => {
            Fault::NeedsLogin
        }
        HttpError::UnexpectedServerResponse(said)
            if ["HTTP 400", "HTTP 404"].iter().any(|it| said.starts_with(it)) =>
        {
            Fault::Undelivered(said.to_string())
        }
        error => Fault::Lost(error.to_string()),
    }
}

/// A `Retry-After`, which is seconds or a date.
fn wait_of(header: &str) -> Option<Duration> {
    header.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let at = jiff::fmt::rfc2822::parse(header).ok()?.timestamp();
        Some(jiff::Timestamp::now().duration_until(at).try_into().unwrap_or_default())
    })
}

/// Whether the answer to `initialize` is that of a server which speaks only the stateless protocol of 2026.
pub(super) fn wants_no_handshake(error: &ClientInitializeError) -> bool {
    const CODES: [ErrorCode; 4] = [
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ErrorCode::HEADER_MISMATCH,
        ErrorCode::METHOD_NOT_FOUND,
        ErrorCode::INVALID_PARAMS,
    ];
    matches!(error, ClientInitializeError::JsonRpcError(error) if CODES.contains(&error.code))
}

/// Whether the answer to `initialize` is that of a server which takes no POST at its address.
pub(super) fn wants_sse(error: &ClientInitializeError) -> bool {
    let ClientInitializeError::TransportError { error, .. } = error else { return false };
    matches!(error.error.downcast_ref(), Some(HttpError::UnexpectedServerResponse(said))
        if ["HTTP 400", "HTTP 404", "HTTP 405"].iter().any(|status| said.starts_with(status)))
}
