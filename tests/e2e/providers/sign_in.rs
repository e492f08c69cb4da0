//! Signing in to ChatGPT and OpenRouter against scripted issuers, and the check of a key that is saved.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use insta::assert_snapshot;
use omp_test_support::http::{HttpRequest, HttpServer};
use omp_test_support::{Gate, Reply, Run, Running, Scenario, Value, calls, json, raw, says};
use url::Url;

use crate::scenario;

const CLIENT: &str = "oaiapp_scripted";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
/// Prints the S256 challenge of a verifier, a token with the claims that a new key has signed, and that key.
const CRYPTOGRAPHY: &str = "
    const crypto = require('crypto'), [verifier, claims] = JSON.parse(process.argv[1]);
    const {publicKey, privateKey} = crypto.generateKeyPairSync('rsa', {modulusLength: 2048});
    const text = [{alg: 'RS256'}, claims].map(it => Buffer.from(JSON.stringify(it)).toString('base64url')).join('.');
    console.log(JSON.stringify({
        challenge: crypto.createHash('sha256').update(verifier).digest('base64url'),
        token: text + '.' + crypto.sign('sha256', Buffer.from(text), privateKey).toString('base64url'),
        key: publicKey.export({format: 'jwk'}),
    }));";

type Fields = BTreeMap<String, String>;

fn fields(text: &str) -> Fields {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

fn cryptography(verifier: &str, claims: &Value) -> Value {
    let input = json!([verifier, claims]).to_string();
    let output = Command::new("node").args(["-e", CRYPTOGRAPHY, &input]).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn access_token(generation: u32) -> String {
    format!("acc3ss{generation}qzv81kfw02hx")
}

fn refresh_token(generation: u32) -> String {
    format!("refr3sh{generation}mbt57pwj93dc")
}

/// OpenAI's issuer. A refresh token works once, and the reuse of one ends the sign-in.
#[derive(Default)]
struct Issuer {
    url: String,
    /// The parameters of the page that the user was last sent to.
    page: Fields,
    /// Claims that replace the right ones.
    forged: Value,
    key: Value,
    hides_key: bool,
    generation: u32,
    is_revoked: bool,
    is_down: bool,
}

impl Issuer {
    fn answer(&mut self, request: &HttpRequest) -> (u16, Value) {
        let form = fields(str::from_utf8(&request.body).unwrap());
        match request.path.as_str() {
            _ if self.is_down => (503, json!({"error": "temporarily_unavailable"})),
            "/.well-known/jwks.json" if self.hides_key => {
                (200, json!({"keys": [cryptography("", &json!({}))["key"]]}))
            }
            "/.well-known/jwks.json" => (200, json!({"keys": [self.key]})),
            "/api/accounts/oauth/revoke" => {
                self.is_revoked = form["token"] == refresh_token(self.generation);
                (200, json!({}))
            }
            _ if form["client_id"] != CLIENT || form["resource"] != "https://api.openai.com/v1" => {
                (400, json!({"error": "invalid_client"}))
            }
            _ if form["grant_type"] == "authorization_code" => self.trade_code(&form),
            _ if self.is_revoked || form["refresh_token"] != refresh_token(self.generation) => {
                self.is_revoked = true;
                (401, json!({"error": {"code": "refresh_token_reused"}}))
            }
            _ => (200, self.next_tokens()),
        }
    }

    fn trade_code(&mut self, form: &Fields) -> (u16, Value) {
        let mut claims =
            json!({"iss": self.url, "aud": [CLIENT], "exp": u32::MAX, "nonce": self.page["nonce"]});
        claims
            .as_object_mut()
            .unwrap()
            .extend(self.forged.as_object().cloned().unwrap_or_default());
        let made = cryptography(&form["code_verifier"], &claims);
        if made["challenge"] != self.page["code_challenge"]
            || form["redirect_uri"] != self.page["redirect_uri"]
            || form["code"] != "the-code"
        {
            return (400, json!({"error": "invalid_grant"}));
        }
        self.key = made["key"].clone();
        self.is_revoked = false;
        let mut tokens = self.next_tokens();
        tokens["id_token"] = made["token"].clone();
        tokens["scope"] = claims.get("scope").cloned().unwrap_or(json!(self.page["scope"]));
        (200, tokens)
    }

    fn next_tokens(&mut self) -> Value {
        self.generation += 1;
        json!({
            "access_token": access_token(self.generation),
            "refresh_token": refresh_token(self.generation),
            "expires_in": 3600,
        })
    }
}

/// omp, with a ChatGPT plan that it has yet to sign in to.
struct Plan {
    omp: Scenario,
    issuer: Arc<Mutex<Issuer>>,
    _server: HttpServer,
}

impl Plan {
    fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let issuer = Arc::new(Mutex::new(Issuer::default()));
        let served = issuer.clone();
        let server = HttpServer::start(move |request, connection| {
            let (status, body) = served.lock().unwrap().answer(&request);
            connection.send_json(status, &body)
        });
        issuer.lock().unwrap().url = server.url();
        let omp = scenario(replies);
        std::fs::remove_file(omp.home.join(".omp/agent/config.yml")).unwrap();
        let models = json!([
            {"slug": "internal", "visibility": "hide"},
            {"slug": "gpt-6.1-sol", "visibility": "list", "context_window": 272_000,
                "supported_reasoning_levels": [{"effort": "low"}, {"effort": "high"}, {"effort": "ultra"}]},
        ]);
        omp.model.route("/plan/models", json!({"models": models}));
        let api = omp.model.url() + "/plan";
        let omp = (omp.with_variable("CHATGPT_BASE_URL", api))
            .with_variable("CHATGPT_AUTH_URL", server.url())
            .with_variable("BROWSER", "true");
        Self { omp, issuer, _server: server }
    }

    fn signed_in(replies: impl IntoIterator<Item = Reply>) -> Self {
        let plan = Self::new(replies);
        plan.sign_in().ok();
        plan
    }

    fn issuer(&self) -> MutexGuard<'_, Issuer> {
        self.issuer.lock().unwrap()
    }

    /// The user allows omp on this page. Returns the address that the browser is sent on to.
    fn allow(&self, page: &Url) -> String {
        let page = fields(page.query().unwrap());
        let (redirect, state) = (&page["redirect_uri"], &page["state"]);
        let answer = format!("{redirect}?code=the-code&state={state}&client_id={CLIENT}");
        self.issuer().page = page;
        answer
    }

    fn sign_in(&self) -> Run {
        let login = self.omp.spawn(["login", "chatgpt"]);
        visit(&self.allow(&page_of(&login)));
        login.wait()
    }

    fn saved(&self) -> String {
        self.omp.read(self.omp.home.join(".omp/chatgpt.json"))
    }

    fn let_token_expire(&self) {
        let mut account: Value = serde_json::from_str(&self.saved()).unwrap();
        account["tokens"]["expiresAt"] = 1.into();
        self.omp.write_home(".omp/chatgpt.json", format!("{account:#}\n"));
    }

    fn prompt(&self) -> Run {
        self.omp.run(["--model", "chatgpt", "-p", "hi"])
    }

    fn bearers(&self) -> Vec<String> {
        let requests = self.omp.requests().into_iter();
        requests.map(|it| it.header("authorization").unwrap().replace("Bearer ", "")).collect()
    }
}

fn page_of(login: &Running) -> Url {
    login.until_output("code_challenge_method=S256\n");
    Url::parse(login.stderr().lines().find(|line| line.starts_with("http")).unwrap()).unwrap()
}

/// A browser on this machine comes back to omp.
fn visit(address: &str) {
    let url = Url::parse(address).unwrap();
    assert_eq!(url.host_str(), Some("127.0.0.1"));
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {}?{} HTTP/1.1\r\n\r\n", url.path(), url.query().unwrap()).unwrap();
    stream.read_to_string(&mut String::new()).unwrap();
}

fn plan_refuses(status: u16, code: &str) -> Reply {
    let error = json!({"code": format!("subscription_sharing_{code}"), "message": "No."});
    raw(json!({"error": error}).to_string()).status(status)
}

#[test]
fn a_plan_is_spoken_to_as_openai_documents_it() {
    let plan = Plan::signed_in([calls("read", json!({"path": "."})), says("Done.")]);
    let page = plan.issuer().page.clone();
    assert_eq!([&page["client_id"], &page["agent_name_hint"]], ["dynamic_agent_client", "omp"]);
    assert!(page["ext_agent_host_id"].starts_with("urn:uuid:"));
    assert!(page["redirect_uri"].ends_with("/auth/callback") && page["scope"].contains(PLAN_SCOPE));
    let mode = plan.omp.home.join(".omp/chatgpt.json").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    assert_eq!(plan.prompt().ok().stdout, "Done.\n");
    assert_eq!(plan.bearers(), [access_token(1), access_token(1)]);
    let request = plan.omp.last_request();
    let body = &request.body;
    assert_eq!(request.http.path, "/plan/responses");
    assert_eq!([&body["model"], &body["store"]], [&json!("gpt-6.1-sol"), &json!(false)]);
    assert_eq!([body.get("max_output_tokens"), body.get("prompt_cache_retention")], [None, None]);
    assert_eq!([&body["tools"][0]["type"], &body["tools"][1]], [&json!("namespace"), &Value::Null]);
    let mut items = body["input"].as_array().unwrap().iter();
    let call = items.find(|item| item["type"] == "function_call").unwrap();
    assert_eq!(call["namespace"], body["tools"][0]["name"]);
    let listed = plan.omp.run(["models", "chatgpt", "--json"]).ok().json();
    assert_eq!([&listed[0]["context_window"], &listed[1]], [&json!(272_000), &Value::Null]);
}

#[test]
fn over_ssh_the_address_is_pasted_and_a_wrong_one_is_asked_for_again() {
    let plan = Plan::new([says("Hello.")]);
    let mut login = plan.omp.converse(["login", "chatgpt"]);
    let answer = plan.allow(&page_of(&login));
    let stray = answer.replace("state=", "state=other");
    visit(&stray);
    login.send(&stray);
    login.until_output("not the address at which this sign-in ends");
    login.send(format!(" {}\r", answer.trim_start_matches("http://")));
    let said = login.wait().ok().stdout;
    assert!(said.contains("chatgpt.com/settings/usage") && said.contains("`omp --model chatgpt`"));
    assert_eq!(plan.prompt().ok().stdout, "Hello.\n");
}

#[test]
fn tokens_that_do_not_answer_this_sign_in_are_not_saved() {
    let plan = Plan::new([]);
    for (forged, complaint) in [
        (json!({"nonce": "other"}), "belongs to another sign-in"),
        (json!({"aud": "other"}), "belongs to another sign-in"),
        (json!({"iss": "https://other.invalid"}), "belongs to another sign-in"),
        (json!({"exp": 1}), "has expired"),
        (json!({"scope": "openid"}), "does not let omp use the ChatGPT plan"),
        (Value::Null, "is not signed by the issuer"),
    ] {
        plan.issuer().hides_key = forged.is_null();
        plan.issuer().forged = forged;
        let run = plan.sign_in().exits(1);
        assert!(run.stderr.contains(complaint), "{run}");
    }
    assert_snapshot!(plan.prompt(), @r"
    error: you are not signed in to ChatGPT
    hint: run `omp login chatgpt`
    [exit 1]
    ");
}

#[test]
fn twenty_processes_at_once_share_one_renewal_and_stay_signed_in() {
    let plan = Plan::signed_in([]);
    plan.omp.model.respond_with(|_| Some(says("Hello.")));
    for generation in [2, 3] {
        plan.let_token_expire();
        // While the issuer cannot answer, the processes pile up behind the first.
        let issuer = plan.issuer();
        let start = |_| plan.omp.spawn(["--model", "chatgpt", "--mode", "json", "-p", "hi"]);
        let running: Vec<_> = (0..20).map(start).collect();
        for process in &running {
            process.until("request_started");
        }
        drop(issuer);
        for process in running {
            process.wait().ok();
        }
        assert_eq!(plan.bearers().last_chunk(), Some(&[generation; 20].map(access_token)));
    }
    let issuer = plan.issuer();
    assert_eq!((issuer.generation, issuer.is_revoked), (3, false));
}

#[test]
fn an_outage_of_the_issuer_erases_nothing() {
    let plan = Plan::signed_in([says("Hello.")]);
    plan.omp.write_home(".omp/config.yml", "retry: {maxRetries: 1, baseDelayMs: 1}");
    plan.let_token_expire();
    let before = plan.saved();
    plan.issuer().is_down = true;
    let failed = plan.prompt().exits(1);
    assert!(failed.stderr.contains("503") && failed.stderr.contains("tried 2 times"), "{failed}");
    assert_eq!(plan.saved(), before);
    plan.issuer().is_down = false;
    assert_eq!(plan.prompt().ok().stdout, "Hello.\n");
}

#[test]
fn a_refused_token_is_renewed_once_and_a_lapsed_sign_in_says_what_to_do() {
    let refusal = || plan_refuses(401, "invalid_user");
    let plan = Plan::signed_in([refusal(), says("Hello."), refusal(), refusal(), refusal()]);
    assert_eq!(plan.prompt().ok().stdout, "Hello.\n");
    assert!(plan.prompt().exits(1).stderr.contains("`omp login chatgpt` to sign in again"));
    assert_eq!(plan.bearers(), [1, 2, 2, 3].map(access_token));
    plan.issuer().is_revoked = true;
    let lapsed = plan.prompt().exits(1).stderr;
    assert!(
        lapsed.contains("refresh_token_reused") && lapsed.contains("sign in again"),
        "{lapsed}"
    );
}

#[test]
fn tokens_are_masked_whichever_process_renewed_them() {
    let gate = Gate::new();
    let show = || calls("bash", json!({"command": "cut -s -d'\"' -f4 ~/.omp/chat*.json"}));
    let plan = Plan::signed_in([show(), show().waits(&gate), says("Other."), says("Done.")]);
    plan.let_token_expire();
    let first = plan.omp.spawn(["--model", "chatgpt", "--mode", "json", "-p", "hi"]);
    gate.wait_until_reached();
    plan.let_token_expire();
    plan.prompt().ok();
    gate.open();
    let log = first.wait().ok().stdout;
    assert_eq!(plan.bearers(), [2, 2, 3, 3].map(access_token));
    let request = plan.omp.last_request();
    for result in request.tool_results() {
        assert_eq!(result.matches("[masked:").count(), 2, "{result}");
    }
    for token in [2, 3].into_iter().flat_map(|it| [access_token(it), refresh_token(it)]) {
        assert!(!log.contains(&token) && !request.raw().contains(&token), "{token}");
    }
}

#[test]
fn what_a_plan_does_not_support_is_left_out_even_if_the_stream_says_so() {
    let error = json!({"code": "subscription_sharing_unsupported_capability", "message": "No.", "param": "prompt_cache_key"});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let plan = Plan::signed_in([raw(format!("data: {failed}\n\n")), says("Here.")]);
    plan.prompt().ok();
    let requests = plan.omp.requests();
    let has_key = requests.iter().map(|it| it.body.get("prompt_cache_key").is_some());
    assert_eq!(has_key.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_spent_plan_says_so_or_falls_back() {
    let error = json!({"code": "subscription_sharing_usage_limit_exceeded", "message": "No."});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let spent = [plan_refuses(429, "usage_limit_exceeded"), raw(format!("data: {failed}\n\n"))];
    let plan = Plan::signed_in(spent.into_iter().chain([says("Here.")]));
    assert_snapshot!(plan.prompt(), @r"
    error: chatgpt: the ChatGPT plan's usage limit is reached
    hint: see https://chatgpt.com/settings/usage, or choose another provider
    [exit 1]
    ");
    plan.omp.write_home(".omp/config.yml", "retry: {fallbackChains: {default: [scripted/chat]}}");
    let run = plan.prompt().ok();
    assert!(run.stderr.contains("limit is reached). Going on with scripted/chat"), "{run}");
    assert_eq!(plan.omp.requests().len(), 3);
}

#[test]
fn signing_out_revokes_the_tokens_and_keeps_the_ids() {
    let plan = Plan::signed_in([]);
    let first = plan.issuer().page.clone();
    assert_eq!(plan.omp.run(["login", "chatgpt", "--forget"]).ok().stderr, "");
    assert!(plan.issuer().is_revoked && !plan.saved().contains(&refresh_token(1)));
    plan.sign_in().ok();
    let second = plan.issuer().page.clone();
    assert_eq!((second["client_id"].as_str(), second.get("agent_name_hint")), (CLIENT, None));
    assert_eq!(second["ext_agent_host_id"], first["ext_agent_host_id"]);
}

#[test]
fn the_first_screen_offers_both_sign_ins_and_goes_on_to_the_prompt() {
    for is_remote in [false, true] {
        let plan = Plan::new([says("Welcome.")]);
        std::fs::remove_dir_all(plan.omp.home.join(".omp")).unwrap();
        let terminal = plan.omp.terminal([]);
        terminal.until("Continue with ChatGPT").until("Sign in with OpenRouter").send("\r");
        let shown = terminal.until("Waiting for your browser").everything().replace('\n', "");
        let page = &shown[shown.find("http").unwrap()..shown.find("=S256").unwrap()];
        let answer = plan.allow(&Url::parse(page).unwrap());
        if is_remote {
            terminal.paste(&answer).send("\r");
        } else {
            visit(&answer);
        }
        terminal.until("The model is now chatgpt/gpt-6.1-sol").enter("hi").until("Welcome.");
    }
}

#[test]
fn openrouter_trades_its_code_for_a_key() {
    let omp = scenario([says("Hello.")]).unconfigured();
    omp.model.route("/api/v1/auth/keys", json!({"key": "sk-or-issued"}));
    let api = omp.model.url() + "/api/v1";
    let omp = omp.with_variable("OPENROUTER_BASE_URL", api);
    let login = omp.spawn(["login", "openrouter", "--browser"]);
    let page = page_of(&login);
    let parameters = fields(page.query().unwrap());
    visit(&format!("{}-other?code=stray", parameters["callback_url"]));
    visit(&format!("{}?code=the-code", parameters["callback_url"]));
    login.wait().ok();

    let traded = omp.model.other_requests()[0].json();
    let made = cryptography(traded["code_verifier"].as_str().unwrap(), &json!({}));
    assert_eq!((page.path(), &traded["code"]), ("/auth", &json!("the-code")));
    assert_eq!(made["challenge"], parameters["code_challenge"]);
    omp.run(["--model", "openrouter", "-p", "hi"]).ok();
    assert_eq!(omp.last_request().header("authorization"), Some("Bearer sk-or-issued"));
}

#[test]
fn a_key_is_saved_unless_its_provider_refuses_it() {
    let server = HttpServer::start(|request, connection| {
        let names = ["authorization", "x-api-key", "x-goog-api-key"];
        let key = names.iter().find_map(|name| request.header(name)).unwrap();
        let routes = ["/anthropic/v1/models", "/google/models", "/openrouter/auth/key"];
        let (status, message) = match key.trim_start_matches("Bearer ") {
            _ if !routes.contains(&request.path.as_str()) => (404, "no such route".into()),
            "the-good-key" => (200, String::new()),
            "the-narrow-key" => (403, "no right to list models".into()),
            _ if request.path.starts_with("/google") => (400, "API key not valid.".into()),
            key => (401, format!("{key} is unknown")),
        };
        connection.send_json(status, &json!({"error": {"message": message}}))
    });
    for (id, prefix) in
        [("anthropic", "ANTHROPIC"), ("google", "GEMINI"), ("openrouter", "OPENROUTER")]
    {
        let omp = (scenario([]).unconfigured())
            .with_variable(&format!("{prefix}_BASE_URL"), format!("{}/{id}", server.url()));
        let saved = || omp.read(omp.home.join(".omp/auth.json"));
        assert_eq!(omp.run_with_input(["login", id], "the-good-key").ok().stderr, "");
        let refused = omp.run_with_input(["login", id], "the-wrong-key").exits(1).stderr;
        assert!(
            refused.contains("refuses that key") && !refused.contains("the-wrong"),
            "{refused}"
        );
        assert!(saved().contains("the-good-key"));
        assert!(
            omp.run_with_input(["login", id], "the-narrow-key").ok().stderr.contains("not checked")
        );
        omp.run_with_input(["login", id, "--no-check"], "the-wrong-key").ok();
        assert!(saved().contains("the-wrong-key"));
    }
}

#[test]
fn a_key_that_another_process_saves_reaches_a_running_session() {
    let gate = Gate::new();
    let omp = scenario([calls("read", json!({"path": "."})).waits(&gate), says("Done.")]);
    let url = omp.model.url();
    let omp = omp.with_variable("GROQ_BASE_URL", url).with_variable("GROQ_API_KEY", "the-old-key");
    let running = omp.spawn(["--model", "groq", "-p", "hi"]);
    gate.wait_until_reached();
    omp.run_with_input(["login", "groq"], "the-new-key").ok();
    gate.open();
    running.wait().ok();
    assert_eq!(omp.last_request().header("authorization"), Some("Bearer the-new-key"));
}
