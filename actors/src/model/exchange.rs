//! One request and its reply, in batches of deltas.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use omp_engine::wire::{Decoder, Refusal};
use omp_engine::{Api, Delta, Failure, FailureKind, Model, Objection, UserError};
use omp_host::Providers;
use omp_host::http::{self, CA_FILE};
use omp_host::providers::Endpoint;
use reqwest::{Response, Url};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::timeouts::StreamTimeouts;

const BATCH_INTERVAL: Duration = Duration::from_millis(40);
/// The wait for what may or may not follow: the usage after a stop reason, the end of a body after its terminal event.
const GRACE: Duration = Duration::from_secs(2);
const MAX_SEGMENTS: u32 = 32;
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;

/// A request whose reply is being read. Dropping it abandons the request.
pub struct Exchange {
    endpoint: Endpoint,
    /// `None` once there is nothing more to read.
    response: Option<Response>,
    decoder: Decoder,
    timeouts: StreamTimeouts,
    next_batch_at: Instant,
    /// Held back until the deltas before it have been handed over.
    failure: Option<Failure>,
    /// Present on a protocol whose replies may come in segments.
    segments: Option<Segments>,
}

/// What it takes to ask for a reply's next segment.
struct Segments {
    providers: Providers,
    model: Model,
    body: Bytes,
    count: u32,
}

impl Exchange {
    /// Sends a request. If its credential is refused and another can be had, it is sent once more.
    pub async fn open(
        providers: &Providers,
        model: &Model,
        endpoint: Endpoint,
        body: Vec<u8>,
    ) -> Result<Self, Failure> {
        let body = Bytes::from(body);
        match Self::attempt(providers, model, endpoint.clone(), body.clone()).await {
            Err(failure) if failure.kind == FailureKind::Unauthorized => {
                let renewed = providers.renewed_endpoint(model, &endpoint).await?;
                Self::attempt(providers, model, renewed.ok_or(failure)?, body).await
            }
            outcome => outcome,
        }
    }

    async fn attempt(
        providers: &Providers,
        model: &Model,
        endpoint: Endpoint,
        body: Bytes,
    ) -> Result<Self, Failure> {
        let mut timeouts = StreamTimeouts::new(&providers.config);
        let segments = (model.api == Api::Gemini).then(|| Segments {
            providers: providers.clone(),
            model: model.clone(),
            body: body.clone(),
            count: 1,
        });
        let sent = in_time(send(providers, model, &endpoint, body), &mut timeouts).await;
        let response = sent.map_err(|failure| masked(failure, &endpoint))?;
        let decoder = Decoder::new(model.api);
        Ok(Self {
            endpoint,
            response: Some(response),
            decoder,
            timeouts,
            next_batch_at: Instant::now(),
            failure: None,
            segments,
        })
    }

    /// The first deltas as soon as they come, then those of every 40 ms. `None` after the batch that ends the reply.
    pub async fn next(&mut self) -> Result<Option<Vec<Delta>>, Failure> {
        if let Err(failure) = self.gather().await {
            self.response = None;
            self.failure = Some(masked(failure, &self.endpoint));
            self.decoder.give_up();
        }
        if let Some(response) = self.response.take_if(|_| self.decoder.is_finished()) {
            // A connection can be used again only once its body has been read to the end.
            tokio::spawn(read_rest(response));
        }
        if self.decoder.has_deltas() {
            self.next_batch_at = Instant::now() + BATCH_INTERVAL;
            return Ok(Some(self.decoder.take()));
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    /// Reads until a batch is due or the reply is over.
    async fn gather(&mut self) -> Result<(), Failure> {
        let mut alarm = pin!(sleep_until(self.wake_at().min(self.timeouts.next_tick())));
        while let Some(response) = self.response.as_mut().filter(|_| !self.decoder.is_finished()) {
            let mut has_data = false;
            tokio::select! {
                // What has arrived comes first: the wait may have been ours, for the log.
                biased;
                chunk = response.chunk() => match chunk {
                    Ok(Some(bytes)) => {
                        self.decoder.feed(&bytes)?;
                        has_data = true;
                    }
                    Err(error) if !self.decoder.is_whole() => return Err(broken(error)),
                    Ok(None) | Err(_) => {
                        self.response = self.next_segment().await?;
                        if self.response.is_none() {
                            return self.decoder.end();
                        }
                    }
                },
                () = &mut alarm => {}
            }
            let now = self.timeouts.tick();
            if has_data {
                self.timeouts.record_data(self.decoder.progress());
            }
            if now >= self.wake_at() {
                if self.decoder.has_deltas() {
                    break;
                } else if self.decoder.is_whole() {
                    return self.decoder.end();
                }
                return Err(self.timeouts.exhausted());
            }
            // Moving the alarm costs more than a chunk does, so one that is too early is left to ring.
            let ring_at = self.wake_at().min(self.timeouts.next_tick());
            if alarm.is_elapsed() || ring_at < alarm.deadline() {
                alarm.as_mut().reset(ring_at);
            }
        }
        Ok(())
    }

    /// Asks for the reply's next segment, if it has one.
    async fn next_segment(&mut self) -> Result<Option<Response>, Failure> {
        let Some(Segments { providers, model, body, count }) = &mut self.segments else {
            return Ok(None);
        };
        let Some(body) = self.decoder.next_segment(body) else { return Ok(None) };
        *count += 1;
        if *count > MAX_SEGMENTS {
            let message = format!("the reply grew past {MAX_SEGMENTS} segments");
            return Err(Failure::new(FailureKind::Rejected, message));
        }
        in_time(send(providers, model, &self.endpoint, body.into()), &mut self.timeouts)
            .await
            .map(Some)
    }

    fn wake_at(&self) -> Instant {
        if self.decoder.has_deltas() {
            self.next_batch_at
        } else if self.decoder.is_whole() {
            self.timeouts.progressed_at + GRACE
        } else {
            self.timeouts.deadline()
        }
    }
}

/// Waits for the start of a response, for as long as the timeouts allow.
async fn in_time(
    sending: impl Future<Output = Result<Response, Failure>>,
    timeouts: &mut StreamTimeouts,
) -> Result<Response, Failure> {
    let mut sending = pin!(sending);
    loop {
        if let Ok(sent) = timeout_at(timeouts.next_tick(), &mut sending).await {
            return sent;
        }
        if timeouts.tick() >= timeouts.deadline() {
            return Err(timeouts.exhausted());
        }
    }
}

async fn send(
    providers: &Providers,
    model: &Model,
    endpoint: &Endpoint,
    body: Bytes,
) -> Result<Response, Failure> {
    let misconfigured = |error: UserError| Failure::new(FailureKind::Rejected, error.with_hint());
    let (url, headers) = endpoint.target(model, &body).map_err(misconfigured)?;
    let client = providers.http.client(&url).map_err(misconfigured)?;
    let request = client.post(url.clone()).headers(headers).body(body);
    let response = request.send().await.map_err(|error| unreachable(&url, error))?;
    tracing::debug!(status = %response.status(), model = model.id, "the server answered");
    if response.status().is_success() { Ok(response) } else { Err(refused(response).await) }
}

async fn refused(response: Response) -> Failure {
    let status = response.status();
    let url = response.url().clone();
    let headers = response.headers().clone();
    let location =
        headers.get("location").and_then(|location| url.join(location.to_str().ok()?).ok());
    if let Some(location) = location.filter(|_| status.is_redirection()) {
        let message = format!(
            "the server redirects to {}, and the key was not sent there; if that is the right address, put it in `baseUrl`",
            address(&location)
        );
        return Failure::new(FailureKind::Rejected, message);
    }
    let body = read_rest(response).await;
    let headers: Vec<_> = headers
        .iter()
        .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
        .collect();
    let body = String::from_utf8_lossy(&body);
    let refusal = Refusal { status: status.as_u16(), headers: &headers, body: &body };
    let mut failure = refusal.failure(omp_host::now());
    if status == 404 {
        failure.message += &format!(" at {}", address(&url));
    }
    failure
}

/// Reads as much of a body as comes soon and is not too long.
async fn read_rest(mut response: Response) -> Vec<u8> {
    let mut body = Vec::new();
    let read = async {
        while body.len() < MAX_ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = timeout(GRACE, read).await;
    body
}

fn unreachable(url: &Url, error: reqwest::Error) -> Failure {
    let cause = http::cause(error);
    let message = format!("cannot reach {}: {cause}", url.origin().ascii_serialization());
    if cause.contains("certificate") {
        let hint = format!("to trust another authority, name its PEM file in `{}`", CA_FILE.key);
        return Failure::new(FailureKind::Rejected, format!("{message}; {hint}"));
    }
    Failure::new(FailureKind::Transient, message)
}

fn broken(error: reqwest::Error) -> Failure {
    let message = format!("the connection broke in mid-reply: {}", http::cause(error));
    Failure::new(FailureKind::Transient, message)
}

/// A URL without its password and its query, which may be secret.
fn address(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn masked(failure: Failure, endpoint: &Endpoint) -> Failure {
    let hint = endpoint.refusal_hint().filter(|_| failure.kind == FailureKind::Unauthorized);
    let objection = match failure.objection {
        Some(Objection::Parameter { name }) => {
            Some(Objection::Parameter { name: name.map(|name| endpoint.mask(&name)) })
        }
        other => other,
    };
    Failure {
        message: endpoint.mask(&failure.message),
        hint: failure.hint.or(hint),
        objection,
        ..failure
    }
}
