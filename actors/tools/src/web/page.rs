//! One URL's text.
//!
//! Invariant: each hop's host is looked up once, and the addresses that were judged are the ones connected to. Only a
//! proxy looks it up again.

use std::net::SocketAddr;

use encoding_rs::{Encoding, UTF_8};
use omp_host::http::{cause, is_http};
use omp_host::{Http, Secrets, blocking};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};

use super::{Reach, body, markdown};

const MAX_REDIRECTS: usize = 10;
const FAILURE_BYTES: usize = 2_000;

/// The text of a page.
pub struct Document {
    /// After redirects.
    pub url: Url,
    pub text: String,
}

/// Fetches a URL's text, and judges each redirect. `granted` is what the gate passed for `asked`.
pub async fn get(
    asked: &Url,
    granted: Reach,
    raw: bool,
    http: &Http,
    secrets: &Secrets,
) -> Result<Document, String> {
    let mut url = asked.clone();
    for _ in 0..=MAX_REDIRECTS {
        let addresses = look_up(&url, http).await?;
        admit(&url, &addresses, asked, granted)?;
        let client = http.pinned_client(&url, &addresses).map_err(|error| error.with_hint())?;
        let accepted = if raw { "*/*" } else { "text/markdown, text/html;q=0.9, */*;q=0.8" };
        let response = client.get(url.clone()).header(ACCEPT, accepted).send().await;
        let response = response.map_err(|error| format!("Cannot get {url}: {}.", cause(error)))?;
        let status = response.status();
        if let Some(location) = response.headers().get(LOCATION).filter(|_| status.is_redirection())
        {
            let next = url.join(&String::from_utf8_lossy(location.as_bytes())).ok().filter(is_http);
            url = next
                .ok_or_else(|| format!("{url} redirects to something other than a web address."))?;
        } else if status.is_success() {
            return Ok(Document { text: text(response, raw, secrets).await?, url });
        } else {
            let text = text(response, raw, secrets).await.unwrap_or_default();
            let start = &text[..text.floor_char_boundary(FAILURE_BYTES)];
            return Err(format!("{url} answered {status}.\n{start}").trim_end().into());
        }
    }
    Err(format!("{asked} redirects more than {MAX_REDIRECTS} times."))
}

/// The addresses of a URL's host. Behind a proxy, it may be that only the proxy knows a name.
async fn look_up(url: &Url, http: &Http) -> Result<Vec<SocketAddr>, String> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    match tokio::net::lookup_host((host, url.port_or_known_default().unwrap_or(0))).await {
        Ok(addresses) => Ok(addresses.collect()),
        Err(_) if http.has_proxy_for(url) => Ok(Vec::new()),
        Err(error) => Err(format!("Cannot find the host `{host}`: {error}.")),
    }
}

/// Refuses a hop that needs more than the gate passed, and says how to ask for that.
fn admit(url: &Url, addresses: &[SocketAddr], asked: &Url, granted: Reach) -> Result<(), String> {
    let by_name = Reach::of_host(url.host_str().unwrap_or_default());
    let by_address = addresses.iter().map(|address| Reach::of_address(address.ip())).max();
    // A name that only the proxy knows may well be of the proxy's own network.
    let needed = by_name.max(by_address.unwrap_or(Reach::Private));
    if granted.covers(needed, url.origin() == asked.origin()) {
        return Ok(());
    }
    let reach = needed.name();
    let led = if url == asked { String::new() } else { format!("{asked} redirects. ") };
    let is =
        if by_address.is_some() { "is" } else { "can be looked up only by the proxy, and may be" };
    Err(format!(
        "{led}{url} {is} at a {reach} address that this call was not approved for, so nothing was sent there. If the \
         task needs it, fetch that URL itself with `reach`: `{reach}`."
    ))
}

async fn text(response: Response, raw: bool, secrets: &Secrets) -> Result<String, String> {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let (kind, masker) = (kind.unwrap_or("of no stated type").to_lowercase(), secrets.masker());
    let bytes = body(response).await?;
    blocking(move || {
        let is_html = kind.contains("html");
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_lowercase();
        let encoding = charset(&kind).or_else(|| charset(&head).filter(|_| is_html));
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(&bytes);
        if text.contains('\0') || text.starts_with("%PDF-") {
            return Err(format!("The answer ({kind}) is not text. Download it with `bash`."));
        }
        // Masked whole and first: Markdown's escapes, or the end of a page, could break a secret in two.
        let text = masker.mask(&text);
        if raw || !is_html {
            return Ok(text.into_owned());
        }
        markdown::from_html(&text)
            .map_err(|error| format!("Cannot convert the page: {error}. Set `raw`."))
    })
    .await
}

/// As a header or a `<meta>` tag states it.
fn charset(text: &str) -> Option<&'static Encoding> {
    let stated = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    Encoding::for_label(stated.split(['"', '\'', ';', ' ', '>', '/']).next()?.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hop_is_judged_by_the_worst_address_of_its_name() {
        let asked = Url::parse("https://a.example/").unwrap();
        let judged = |url: &str, addresses: &[&str], granted| {
            let addresses: Vec<_> =
                addresses.iter().map(|it| SocketAddr::new(it.parse().unwrap(), 443)).collect();
            admit(&asked.join(url).unwrap(), &addresses, &asked, granted)
        };
        assert!(judged("//b.example", &["8.8.8.8"], Reach::Public).is_ok());
        assert!(judged("/b", &["10.0.0.1"], Reach::Private).is_ok());
        assert!(
            judged("", &["8.8.8.8", "10.0.0.1"], Reach::Public)
                .unwrap_err()
                .ends_with("`private`.")
        );
        assert!(
            judged("", &["169.254.0.1"], Reach::Private).unwrap_err().ends_with("`link-local`.")
        );
        assert!(judged("//169.254.0.1", &[], Reach::LinkLocal).is_err());
        assert!(judged("", &[], Reach::Public).unwrap_err().ends_with("`private`."));
        assert!(judged("", &[], Reach::Private).is_ok());
    }
}
