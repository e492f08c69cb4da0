//! The HTTP clients that all of a run's actors share.
//!
//! Invariants: nothing is built before its first request, and the system's root certificates, which take milliseconds
//! to read, only for TLS. Loopback never goes through a proxy. A redirect is followed only within its origin, so no
//! key or body reaches a host that it was not meant for.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use omp_engine::UserError;
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy, Response, Url, redirect};

use crate::Config;
use crate::files::disk;
use crate::settings::Setting;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;

pub const CA_FILE: Setting<Option<String>> = Setting::new(
    "network.caFile",
    || None,
    "A PEM file of certificates to trust beside the system's, as `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS` are.",
);

/// Makes HTTP clients that follow the user's proxies and certificates.
#[derive(Clone)]
pub struct Http {
    config: Config,
    /// The clients, indexed by whether one has root certificates, then by whether it goes through a proxy.
    clients: Arc<[[OnceLock<Client>; 2]; 2]>,
}

impl Http {
    pub fn new(config: Config) -> Self {
        Self { config, clients: Arc::default() }
    }

    /// The client for requests to `url`. A redirect to another origin comes back as its 3xx response.
    pub fn client(&self, url: &Url) -> Result<Client, UserError> {
        let proxy = self.proxy_for(url);
        let tls = url.scheme() == "https";
        let slot = &self.clients[usize::from(tls)][usize::from(proxy.is_some())];
        if let Some(client) = slot.get() {
            return Ok(client.clone());
        }
        let client = self.build_client(tls, proxy, |builder| builder)?;
        Ok(slot.get_or_init(|| client).clone())
    }

    /// A client for one request, which follows no redirect and, short of a proxy, connects only to `addresses`.
    pub fn pinned_client(&self, url: &Url, addresses: &[SocketAddr]) -> Result<Client, UserError> {
        self.build_client(url.scheme() == "https", self.proxy_for(url), |builder| {
            let host = url.host_str().unwrap_or_default();
            builder.redirect(redirect::Policy::none()).resolve_to_addrs(host, addresses)
        })
    }

    pub fn has_proxy_for(&self, url: &Url) -> bool {
        self.proxy_for(url).is_some()
    }

    /// The variable that names the proxy, and its value.
    fn proxy_for(&self, url: &Url) -> Option<(&'static str, &str)> {
        self.proxy_variable(url.scheme() == "https").filter(|_| !is_loopback(url))
    }

    fn proxy_variable(&self, tls: bool) -> Option<(&'static str, &str)> {
        let own = if tls { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
        let mut names = own.into_iter().chain(["all_proxy", "ALL_PROXY"]);
        names.find_map(|name| Some((name, self.config.workspace.variable(name)?)))
    }

    /// The user's proxies, for a client whose addresses are not known beforehand.
    pub fn proxies(&self) -> Result<Vec<Proxy>, UserError> {
        let of_scheme = |tls| Some(self.proxy(tls, self.proxy_variable(tls)?));
        [false, true].into_iter().filter_map(of_scheme).collect()
    }

    fn proxy(&self, tls: bool, (name, address): (&str, &str)) -> Result<Proxy, UserError> {
        let proxy = if tls { Proxy::https(address) } else { Proxy::http(address) };
        // The value may hold a password, so it is not repeated.
        let proxy = proxy.map_err(|_| {
            UserError::new(format!("{name} is not a proxy's address"))
                .hint("write it as `http://host:port`")
        })?;
        let workspace = &self.config.workspace;
        let named =
            workspace.variable("no_proxy").or(workspace.variable("NO_PROXY")).unwrap_or_default();
        // People also write `*.example.com`, which would match nothing.
        let exceptions = format!("{},localhost,127.0.0.0/8,::1", named.replace("*.", "."));
        Ok(proxy.no_proxy(NoProxy::from_string(&exceptions)))
    }

    fn build_client(
        &self,
        tls: bool,
        proxy: Option<(&str, &str)>,
        adjust: impl FnOnce(ClientBuilder) -> ClientBuilder,
    ) -> Result<Client, UserError> {
        // An error means that it is installed already.
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it spares building aws-lc"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("omp/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::custom(within_origin))
            .no_proxy();
        if let Some(proxy) = proxy {
            builder = builder.proxy(self.proxy(tls, proxy)?);
        }
        builder = if tls || proxy.is_some_and(|(_, address)| address.starts_with("https:")) {
            builder.tls_certs_merge(self.extra_certificates()?)
        } else {
            builder.tls_certs_only([])
        };
        adjust(builder).build().map_err(|error| {
            UserError::new(format!("cannot set up TLS: {}", cause(error))).hint(format!(
                "install the system's CA certificates, or name a PEM file in `{}`",
                CA_FILE.key
            ))
        })
    }

    /// The certificates that the user trusts beside the system's.
    pub fn extra_certificates(&self) -> Result<Vec<Certificate>, UserError> {
        let configured = self.config.get(&CA_FILE);
        let workspace = &self.config.workspace;
        let variables =
            ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].map(|name| (name, workspace.variable(name)));
        let mut certificates = Vec::new();
        for (source, path) in variables.into_iter().chain([(CA_FILE.key, configured.as_deref())]) {
            let Some(path) = path else { continue };
            let unusable = |why: String| {
                UserError::new(format!("cannot use `{path}`, which {source} names: {why}"))
                    .hint("name a PEM file of certificates, or unset it")
            };
            let pem = disk::read(&workspace.resolve(path))
                .map_err(|error| unusable(error.to_string()))?;
            let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
            match Certificate::from_pem_bundle(pem) {
                Ok(found) if !found.is_empty() => certificates.extend(found),
                _ => return Err(unusable("it holds no certificate".into())),
            }
        }
        Ok(certificates)
    }
}

/// What went wrong at the bottom, such as `Connection refused`. It leaves out the URL, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// The text of the innermost of an error's sources.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().unwrap_or(error).to_string()
}

/// Whether a URL starts with `http://` or `https://`.
pub fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Parses a URL that starts with `http://` or `https://`, and no other.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(is_http)
}

/// Reads a response's body, and stops once that is longer than `max_bytes`.
pub async fn read_body(mut response: Response, max_bytes: usize) -> reqwest::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() <= max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

fn within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let earlier = attempt.previous();
    let same_origin = earlier.first().is_some_and(|first| first.origin() == attempt.url().origin());
    if same_origin && earlier.len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::Workspace;

    fn server_that_says(name: &'static str) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.0 200 OK\r\n\r\n{name}").unwrap();
            }
        });
        address
    }

    #[tokio::test]
    async fn the_hosts_in_no_proxy_are_reached_directly_and_no_others() {
        let (host, proxy) = (server_that_says("host"), server_that_says("proxy"));
        let url = Url::parse(&format!("http://api.corp.invalid:{}/", host.port())).unwrap();
        let folder = tempfile::tempdir().unwrap();
        for (name, exceptions, expected) in [
            ("NO_PROXY", "", "proxy"),
            ("NO_PROXY", "api.corp.invalid", "host"),
            ("no_proxy", "localhost, .corp.invalid", "host"),
            ("NO_PROXY", "10.0.0.0/8,CORP.invalid", "host"),
            ("NO_PROXY", "*", "host"),
            ("NO_PROXY", "*.corp.invalid", "host"),
            ("NO_PROXY", "orp.invalid,other.corp.invalid", "proxy"),
        ] {
            let variables = [
                ("HOME".into(), folder.path().into()),
                ("HTTP_PROXY".into(), format!("http://{proxy}").into()),
                (name.into(), exceptions.into()),
            ];
            let workspace = Workspace::locate(folder.path(), variables.into()).unwrap();
            let http = Http::new(Config::with_defaults(workspace));
            // The name is pinned to the test's own server, so it is never looked up.
            let client = http.pinned_client(&url, &[host]).unwrap();
            let answer = client.get(url.clone()).send().await.unwrap().text().await.unwrap();
            assert_eq!(answer, expected, "{name}={exceptions}");
        }
    }
}
