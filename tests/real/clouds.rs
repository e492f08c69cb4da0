//! Requests to Bedrock, Vertex and Azure, beside those that the vendors' own packages send to the same server.
//!
//! Invariant: omp and the packages are always handed credentials, so neither looks for a metadata service.

use std::fs::File;

use omp_test_support::{Request, Scenario, Value, json, says};

use crate::{file, python_with, scenario, succeed};

/// The headers that say who asks and where. The rest describe the client or the version of the protocol that it speaks.
const HEADERS: [&str; 8] = [
    "host",
    "content-type",
    "authorization",
    "api-key",
    "x-api-key",
    "x-goog-api-key",
    "x-goog-user-project",
    "x-amz-security-token",
];

/// Google's JSON takes a field's name in either form, and its package writes these in the first.
const SPELLINGS: [(&str, &str); 3] = [
    ("parameters_json_schema", "parametersJsonSchema"),
    ("include_thoughts", "includeThoughts"),
    ("thinking_level", "thinkingLevel"),
];

fn cloud(variables: &[(&str, &str)]) -> Scenario {
    let mut omp = scenario([]).unconfigured().with_variable("AWS_EC2_METADATA_DISABLED", "true");
    omp.model.respond_with(|_| Some(says("Hello.")));
    for (name, value) in variables {
        let value = value.replace("SERVER", &omp.model.url());
        omp = omp.with_variable(name, value);
    }
    omp
}

/// Runs a function of `clouds.py` in omp's own environment.
fn python(omp: &Scenario, function: &str, input: &Value) -> String {
    let venv = python_with("sdks", "sdks/requirements.txt");
    omp.write_home("input.json", input.to_string());
    let mut python = omp.program(venv.join("bin/python"));
    python.arg("-B").arg(file("sdks/clouds.py")).arg(function);
    succeed(python.stdin(File::open(omp.home.join("input.json")).unwrap()))
}

/// omp's request to a model, and the one that a package makes of the same conversation.
fn both(omp: &Scenario, model: &str, function: &str) -> [Request; 2] {
    omp.run(["--model", model, "-p", "hi"]).ok();
    let ours = omp.last_request();
    let id = model.split_once('/').unwrap().1;
    python(omp, function, &json!({"server": omp.model.url(), "model": id, "body": *ours.body}));
    let theirs = omp.last_request();
    assert_ne!(ours.header("user-agent"), theirs.header("user-agent"));
    [ours, theirs]
}

#[track_caller]
fn assert_same([ours, theirs]: &[Request; 2], but_for: &[&str]) {
    assert_eq!(ours.http.path, theirs.http.path);
    for name in HEADERS.into_iter().filter(|name| !but_for.contains(name)) {
        assert_eq!(ours.header(name), theirs.header(name), "{name}");
    }
    let body = SPELLINGS.iter().fold(theirs.raw().to_owned(), |body, (a, b)| body.replace(a, b));
    assert_eq!(*ours.body, serde_json::from_str::<Value>(&body).unwrap());
}

fn is_signed(omp: &Scenario, request: &Request, service: &str, body: &str) -> bool {
    let url = omp.model.url() + &request.http.path;
    let input =
        json!({"url": url, "headers": request.http.headers, "body": body, "service": service});
    python(omp, "verify_signature", &input) == "true"
}

const AWS_KEYS: [(&str, &str); 4] = [
    ("AWS_REGION", "eu-west-1"),
    ("AWS_ACCESS_KEY_ID", "ASIAEXAMPLE"),
    ("AWS_SECRET_ACCESS_KEY", "made/up+secret"),
    ("AWS_SESSION_TOKEN", "made/up+token=="),
];

#[test]
fn bedrock_gets_what_anthropics_package_sends() {
    let (server, model) =
        (("BEDROCK_BASE_URL", "SERVER"), "bedrock/global.anthropic.claude-opus-5-5");
    let omp = cloud(&[server, AWS_KEYS[0], ("AWS_BEARER_TOKEN_BEDROCK", "the-key")]);
    assert_same(&both(&omp, model, "bedrock"), &[]);

    let omp = cloud(&[&AWS_KEYS[..], &[server]].concat());
    let requests = both(&omp, model, "bedrock");
    // A signature covers the time, and the package's covers the headers that describe it.
    assert_same(&requests, &["authorization"]);
    let [ours, theirs] = &requests;
    assert!(is_signed(&omp, ours, "bedrock", ours.raw()));
    assert!(is_signed(&omp, theirs, "bedrock-mantle", theirs.raw()));
    assert!(!is_signed(&omp, ours, "bedrock", &ours.raw().replace("hi", "ho")));
}

#[test]
fn botocore_accepts_a_signature_over_an_encoded_path_and_a_query() {
    let omp = cloud(&AWS_KEYS);
    let url = omp.model.url() + "/a b/c:d/openai/v1?z=1&a=x%2Fy";
    let models = json!([{"id": "openai.gpt-oss-120b-1:0", "baseUrl": url}]);
    omp.write_home(
        ".omp/models.yml",
        json!({"providers": {"bedrock": {"models": models}}}).to_string(),
    );
    omp.run(["--model", "bedrock", "-p", "héllo"]).ok();
    let request = omp.last_request();
    assert!(is_signed(&omp, &request, "bedrock", request.raw()));
}

#[test]
fn vertex_gets_what_googles_and_anthropics_packages_send() {
    let omp = cloud(&[
        ("VERTEX_BASE_URL", "SERVER"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "account.json"),
        ("GOOGLE_CLOUD_LOCATION", "us-east5"),
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "payer"),
    ]);
    python(&omp, "make_service_account", &json!({"server": omp.model.url()}));
    omp.model.route("/token", json!({"access_token": "the-token", "expires_in": 3599}));
    assert_same(&both(&omp, "vertex/gemini-3.1-pro-preview", "vertex_gemini"), &[]);
    assert_same(&both(&omp, "vertex/claude-sonnet-4-5@20250929", "vertex_claude"), &[]);

    let grants = omp.model.other_requests();
    let [ours, theirs] = [&grants[0], &grants[1]].map(|grant| {
        let form = str::from_utf8(&grant.body).unwrap();
        python(&omp, "verify_assertion", &json!({"form": form}))
    });
    assert_eq!(ours, theirs);
}

#[test]
fn azure_gets_what_openais_and_anthropics_packages_send() {
    for credential in [("AZURE_OPENAI_API_KEY", "the-key"), ("AZURE_OPENAI_AD_TOKEN", "the-token")]
    {
        let pasted = "SERVER/openai/responses?api-version=2025-04-01-preview";
        let omp = cloud(&[("AZURE_OPENAI_BASE_URL", pasted), credential]);
        assert_same(&both(&omp, "azure/gpt-6.1-sol", "azure_dated"), &[]);
        // Anthropic's package repeats the key in `api-key`, for older servers.
        assert_same(&both(&omp, "azure/claude-opus-5-5", "foundry"), &["api-key"]);
        let omp = cloud(&[("AZURE_OPENAI_BASE_URL", "SERVER"), credential]);
        assert_same(&both(&omp, "azure/gpt-6.1-sol", "azure_v1"), &[]);
    }
}
