//! Streamable HTTP and OAuth, against a server that the test starts.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex, MutexGuard};

use omp_test_support::http::{Connection, HttpRequest, HttpServer};
use omp_test_support::{Scenario, json, wait_for};
use url::Url;

use super::with_servers;
use crate::helpers::calls::{Calling, assert_says};

/// An MCP server that is its own authorisation server.
struct Remote {
    server: HttpServer,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    needs_token: bool,
    sessions: usize,
    session: Option<String>,
    /// Only the newest tokens are good.
    tokens: usize,
    is_revoked: bool,
    /// The paths with this start are refused, with this status.
    outage: Option<(&'static str, u16)>,
    /// The `Retry-After` of each of the next calls.
    limits: Vec<&'static str>,
    calls: Vec<String>,
    requests: Vec<HttpRequest>,
}

impl Remote {
    fn start(needs_token: bool) -> Self {
        let state = Arc::new(Mutex::new(State { needs_token, ..State::default() }));
        let shared = state.clone();
        let answer =
            move |request, connection: &mut _| shared.lock().unwrap().answer(request, connection);
        Self { server: HttpServer::start(answer), state }
    }

    fn url(&self) -> String {
        self.server.url() + "/mcp"
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn form(text: &[u8]) -> HashMap<String, String> {
    url::form_urlencoded::parse(text).into_owned().collect()
}

impl State {
    fn answer(&mut self, request: HttpRequest, to: &mut Connection) -> io::Result<()> {
        self.requests.push(request.clone());
        let origin = format!("http://{}", request.header("host").unwrap());
        if let Some((_, status)) = self.outage.filter(|(start, _)| request.path.starts_with(start))
        {
            return to.send(status, &[], b"");
        }
        // `registered:client-s3cret`
        let is_client =
            request.header("authorization") == Some("Basic cmVnaXN0ZXJlZDpjbGllbnQtczNjcmV0");
        match request.path.as_str() {
            "/mcp" => self.serve(&request, &origin, to),
            "/.well-known/oauth-protected-resource/mcp" => to.send_json(
                200,
                &json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
            ),
            "/.well-known/oauth-authorization-server" => {
                let mut metadata = json!({"issuer": origin, "response_types_supported": ["code"]});
                metadata["code_challenge_methods_supported"] = json!(["S256"]);
                for endpoint in ["authorization", "token", "registration"] {
                    metadata[format!("{endpoint}_endpoint")] = format!("{origin}/{endpoint}").into();
                }
                to.send_json(200, &metadata)
            }
            "/registration" => to.send_json(
                201,
                &json!({"client_id": "registered", "client_secret": "client-s3cret", "redirect_uris": request.json()["redirect_uris"]}),
            ),
            "/token" if !is_client => to.send_json(401, &json!({"error": "invalid_client"})),
            "/token" => self.issue(&form(&request.body), to),
            _ => to.send(404, &[], b""),
        }
    }

    fn issue(&mut self, form: &HashMap<String, String>, to: &mut Connection) -> io::Result<()> {
        let is_good = match form["grant_type"].as_str() {
            "authorization_code" => form["code"] == "granted" && form.contains_key("code_verifier"),
            _ => form["refresh_token"] == format!("refresh-s3cret-{}", self.tokens),
        };
        if !is_good {
            return to.send_json(400, &json!({"error": "invalid_grant"}));
        }
        (self.tokens, self.is_revoked) = (self.tokens + 1, false);
        let [access, refresh] =
            ["access", "refresh"].map(|it| format!("{it}-s3cret-{}", self.tokens));
        let tokens = json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600});
        to.send_json(200, &tokens)
    }

    fn serve(
        &mut self,
        request: &HttpRequest,
        origin: &str,
        to: &mut Connection,
    ) -> io::Result<()> {
        let credential = request.header("authorization").unwrap_or_default();
        let is_good =
            credential == format!("Bearer access-s3cret-{}", self.tokens) && !self.is_revoked;
        if self.needs_token && !is_good {
            let metadata = format!(
                "Bearer resource_metadata=\"{origin}/.well-known/oauth-protected-resource/mcp\""
            );
            return to.send(401, &[("www-authenticate", &metadata)], b"");
        }
        let (message, session) = (request.json(), request.header("mcp-session-id"));
        let result = match message["method"].as_str().unwrap_or_default() {
            _ if request.method != "POST" => return to.send(405, &[], b""),
            "initialize" if session.is_none() => {
                self.sessions += 1;
                self.session = Some(format!("session-{}", self.sessions));
                json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "remote", "version": "1"},
                })
            }
            _ if session != self.session.as_deref() => return to.send(404, &[], b""),
            "tools/list" => {
                let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
                json!({"tools": (["whoami", "restart", "hang", "drop", "revoke"].map(tool))})
            }
            "tools/call" if !self.limits.is_empty() => {
                return to.send(429, &[("retry-after", self.limits.remove(0))], b"");
            }
            "tools/call" => {
                let name = message["params"]["name"].as_str().unwrap();
                self.calls.push(name.into());
                match name {
                    "restart" => self.session = None,
                    "revoke" => self.is_revoked = true,
                    "hang" => return Ok(()),
                    "drop" => return to.hang_up(),
                    _ => {}
                }
                json!({"content": [{"type": "text", "text": format!("{name} as {credential}")}]})
            }
            _ => return to.send(202, &[], b""),
        };
        let body = json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string();
        let headers = [
            ("content-type", "application/json"),
            ("mcp-session-id", self.session.as_deref().unwrap_or_default()),
        ];
        to.send(200, &headers, body.as_bytes())
    }
}

fn call<const N: usize>(omp: &Scenario, tools: [&str; N]) -> [String; N] {
    let names = tools.map(|tool| format!("mcp__web_{tool}"));
    omp.results(names.each_ref().map(|name| (name.as_str(), json!({}))))
}

/// Plays the user's browser, which comes back from the login page with `answer`.
fn log_in(omp: &Scenario, answer: impl Fn(&str) -> String) -> omp_test_support::Run {
    let login = omp.spawn(["mcp", "login", "web"]);
    let page = wait_for("the login page", || {
        Url::parse(login.stderr().split_inclusive('\n').nth(1)?.strip_suffix('\n')?).ok()
    });
    let asked = form(page.query().unwrap().as_bytes());
    assert_eq!(asked["code_challenge_method"], "S256");
    let back = Url::parse(&asked["redirect_uri"]).unwrap();
    let mut browser = std::net::TcpStream::connect(&*back.socket_addrs(|| None).unwrap()).unwrap();
    write!(browser, "GET {}?{} HTTP/1.1\r\n\r\n", back.path(), answer(&asked["state"])).unwrap();
    browser.read_to_end(&mut Vec::new()).unwrap();
    login.wait()
}

#[test]
fn headers_are_sent_and_masked_and_a_forgotten_session_is_begun_again() {
    let remote = Remote::start(false);
    let headers = json!({"Authorization": "Bearer ${WEB}", "X-Team": "blue"});
    let omp = with_servers(json!({"web": {"url": remote.url(), "headers": headers}}))
        .with_variable("WEB", "header-s3cret");
    let [_, after] = call(&omp, ["restart", "whoami"]);
    assert!(after.starts_with("whoami as Bearer ") && !after.contains("s3cret"), "{after}");
    let state = remote.state();
    assert_eq!((state.sessions, state.calls.join(" ").as_str()), (2, "restart whoami"));
    let is_labelled = |request: &HttpRequest| {
        (request.header("authorization"), request.header("x-team"))
            == (Some("Bearer header-s3cret"), Some("blue"))
    };
    assert!(state.requests.iter().all(is_labelled));
}

#[test]
fn a_call_that_was_accepted_is_never_sent_again() {
    let remote = Remote::start(false);
    let omp = with_servers(json!({"web": {"url": remote.url(), "timeout": 4000}}));
    let [hung, dropped, after] = call(&omp, ["hang", "drop", "whoami"]);
    assert_says(&hung, "no answer in 4 s");
    assert_says(&dropped, "it may have done the work all the same");
    assert_says(&after, "whoami as");
    assert_eq!(remote.state().calls, ["hang", "drop", "whoami"]);
}

#[test]
fn a_login_gives_tokens_that_are_private_masked_and_refreshed() {
    let remote = Remote::start(true);
    let omp = with_servers(json!({"web": {"url": remote.url()}}));
    assert_says(&omp.run(["mcp", "test"]).exits(1).stdout, "run `omp mcp login web`");
    log_in(&omp, |state| format!("code=granted&state={state}")).ok();
    let tokens =
        std::fs::read_dir(omp.home.join(".omp/mcp/tokens")).unwrap().next().unwrap().unwrap();
    assert_eq!(tokens.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let [_, after] = call(&omp, ["revoke", "whoami"]);
    assert_says(&after, "whoami as Bearer ");
    assert_eq!(remote.state().tokens, 2);
    assert_eq!(remote.state().calls, ["revoke", "whoami"]);
    assert!(!json!(omp.events()).to_string().contains("s3cret"));

    let mut saved: serde_json::Value = serde_json::from_str(&omp.read(tokens.path())).unwrap();
    saved["token_received_at"] = 1.into();
    omp.write(tokens.path(), saved.to_string());
    omp.run(["mcp", "test"]).ok();
    assert_eq!(remote.state().tokens, 3, "an expired token is refreshed before it is used");

    omp.run(["mcp", "logout", "web"]).ok();
    assert_says(&omp.run(["mcp", "test"]).exits(1).stdout, "run `omp mcp login web`");
}

#[test]
fn a_login_has_the_entrys_scopes_and_outlasts_any_outage() {
    let remote = Remote::start(true);
    let omp =
        with_servers(json!({"web": {"url": remote.url(), "oauth": {"scopes": ["read", "write"]}}}));
    let login = log_in(&omp, |state| format!("code=granted&state={state}")).ok();
    assert_says(&login.stderr, "scope=read+write");
    for outage in [("/", 403), ("/", 404), ("/token", 503)] {
        remote.state().outage = Some(outage);
        remote.state().is_revoked = true;
        omp.run(["mcp", "test"]).exits(1);
    }
    remote.state().outage = Some(("/.well-known", 404));
    omp.run(["mcp", "test"]).ok();
    assert_eq!(remote.state().tokens, 2);
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_keeps_the_session() {
    let remote = Remote::start(false);
    remote.state().limits = vec!["3600", "1", "0"];
    let omp = with_servers(json!({"web": {"url": remote.url()}}));
    let [refused, waited] = call(&omp, ["whoami", "whoami"]);
    assert!(refused.ends_with("did not take this one; try again in 3600 s"), "{refused}");
    assert_says(&waited, "whoami as");
    let state = remote.state();
    assert_eq!((state.sessions, state.calls.len()), (1, 1));
}

#[test]
fn a_stream_cannot_send_requests_to_another_origin() {
    let other = Remote::start(false);
    let event = format!("event: endpoint\ndata: {}\n\n", other.url());
    let server =
        HttpServer::start(move |request: HttpRequest, to: &mut Connection| {
            match &*request.method {
                "GET" => to.send(200, &[("content-type", "text/event-stream")], event.as_bytes()),
                _ => to.send(405, &[], b""),
            }
        });
    let omp = with_servers(json!({"web": {"type": "sse", "url": server.url()}}));
    assert_says(&omp.run(["mcp", "test"]).exits(1).stdout, "at another origin");
    assert!(other.state().requests.is_empty());
}

#[test]
fn a_login_that_is_denied_or_comes_back_with_another_state_keeps_nothing() {
    let remote = Remote::start(true);
    let omp = with_servers(json!({"web": {"url": remote.url()}}));
    let denied = log_in(&omp, |state| format!("error=access_denied&state={state}")).exits(1);
    assert_says(&denied.stderr, "access_denied");
    log_in(&omp, |_| "code=granted&state=stale".into()).exits(1);
    assert_eq!(remote.state().tokens, 0);
    omp.run(["mcp", "test"]).exits(1);
}

#[test]
fn a_login_goes_through_the_proxy_unless_its_server_is_local() {
    let (remote, proxy) = (Remote::start(true), Remote::start(true));
    let behind = |url: &str| {
        with_servers(json!({"web": {"url": url}})).with_variable("HTTP_PROXY", proxy.server.url())
    };
    log_in(&behind(&remote.url()), |state| format!("code=granted&state={state}")).ok();
    assert!(proxy.state().requests.is_empty());

    behind("http://mcp.invalid/mcp").run(["mcp", "login", "web"]);
    let is_discovery = |it: &HttpRequest| it.path.starts_with("http://mcp.invalid/.well-known/");
    assert!(proxy.state().requests.iter().any(is_discovery));
}
