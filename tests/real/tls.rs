//! A server behind a company's own certificate authority, on OpenSSL.

use omp_test_support::{json, says};

use crate::{file, scenario, succeed};

#[test]
fn a_private_authority_is_trusted_only_once_it_is_named() {
    let omp = scenario(vec![says("Hello."); 3]);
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
    let omp = omp.with_models(
        json!({"baseUrl": format!("https://127.0.0.1:{}/v1", front.until("listening")["port"])}),
    );

    let with_variable =
        |name: &str, path: &str| omp.start(omp.command(["-p", "go"]).env(name, path)).wait();
    let untrusted = omp.run(["-p", "go"]).exits(1);
    assert!(
        untrusted.stderr.contains("network.caFile") && omp.requests().is_empty(),
        "{untrusted}"
    );
    let not_pem = with_variable("NODE_EXTRA_CA_CERTS", "ca.key").exits(1);
    assert!(not_pem.stderr.contains("`ca.key`, which NODE_EXTRA_CA_CERTS names"), "{not_pem}");

    omp.write("windows.pem", format!("\u{feff}{}", omp.read("ca.pem").replace('\n', "\r\n")));
    assert_eq!(with_variable("SSL_CERT_FILE", "ca.pem").ok().stdout, "Hello.\n");
    assert_eq!(with_variable("NODE_EXTRA_CA_CERTS", "windows.pem").ok().stdout, "Hello.\n");
    assert_eq!(omp.with_config("network.caFile: ca.pem\n").prompt("go"), "Hello.\n");
}
