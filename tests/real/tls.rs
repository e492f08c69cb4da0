//! A server behind a company's own certificate authority, on OpenSSL.

use omp_test_support::{Running, Scenario, json, says};

use crate::{file, scenario, succeed};

/// Puts TLS before the scripted model's server, signed by `ca.pem`, and gives its address.
fn tls_front(omp: &Scenario) -> (Running, String) {
    let issue = |arguments: &str| {
        let common = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        succeed(omp.program("openssl").args(common.split(' ')).args(arguments.split(' ')));
    };
    issue("-subj /CN=Office -keyout ca.key -out ca.pem");
    issue(
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let url = omp.model.url();
    let arguments = ["server.pem", "server.key", url.rsplit(':').next().unwrap()];
    let front = omp.start(omp.program("python3").arg(file("servers/tls_front.py")).args(arguments));
    let url = format!("https://127.0.0.1:{}", front.until("listening")["port"]);
    (front, url)
}

#[test]
fn a_private_authority_is_trusted_only_once_it_is_named() {
    let omp = scenario(vec![says("Hello."); 3]);
    let (_front, url) = tls_front(&omp);
    let omp = omp.with_models(json!({"baseUrl": format!("{url}/v1")}));

    let with_variable =
        |name: &str, path: &str| omp.start(omp.command(["-p", "go"]).env(name, path)).wait();
    let untrusted = omp.run(["-p", "go"]).exits(1);
    assert!(
        untrusted.stderr.contains("network.caFile") && omp.requests().is_empty(),
        "{untrusted}"
    );
    let endless = with_variable("NODE_EXTRA_CA_CERTS", "/dev/zero").exits(1);
    assert!(endless.stderr.contains("a device, not a file"), "{endless}");
    let not_pem = with_variable("NODE_EXTRA_CA_CERTS", "ca.key").exits(1);
    assert!(not_pem.stderr.contains("`ca.key`, which NODE_EXTRA_CA_CERTS names"), "{not_pem}");

    omp.write("windows.pem", format!("\u{feff}{}", omp.read("ca.pem").replace('\n', "\r\n")));
    assert_eq!(with_variable("SSL_CERT_FILE", "ca.pem").ok().stdout, "Hello.\n");
    assert_eq!(with_variable("NODE_EXTRA_CA_CERTS", "windows.pem").ok().stdout, "Hello.\n");
    assert_eq!(omp.with_config("network.caFile: ca.pem\n").prompt("go"), "Hello.\n");
}

#[test]
fn a_login_to_an_mcp_server_trusts_the_named_authority() {
    let omp = scenario([]).with_config("network.caFile: ca.pem\n");
    let (_front, url) = tls_front(&omp);
    let metadata = json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}/authorization"),
        "token_endpoint": format!("{url}/token"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    });
    omp.model.route("/.well-known/oauth-authorization-server", metadata);
    omp.model.route("/token", json!({"access_token": "s3cret-token", "token_type": "Bearer"}));
    let server = json!({"url": url, "oauth": {"clientId": "omp"}});
    omp.write_home(".omp/mcp.json", json!({"mcpServers": {"web": server}}).to_string());

    let mut login = omp.converse(["mcp", "login", "web"]);
    login.until_output("/authorization?");
    let page = omp_test_support::wait_for("the whole address", || {
        url::Url::parse(login.stderr().split_inclusive('\n').nth(1)?.strip_suffix('\n')?).ok()
    });
    let (_, state) = page.query_pairs().find(|(name, _)| name == "state").unwrap();
    login.send(format!("http://127.0.0.1/callback?code=granted&state={state}"));
    assert_eq!(login.wait().ok().stdout, "Logged in to web.\n");
}
