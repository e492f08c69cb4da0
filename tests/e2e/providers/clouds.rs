//! Bedrock, Vertex and Azure: where their credentials come from, and what is known of their models.
//!
//! Invariant: `aws`, `gcloud` and `az` are always scripts of the test's, as the real ones may ask a metadata service.

use std::os::unix::fs::PermissionsExt;

use omp_test_support::{Reply, Scenario, Value, calls, json, refuses, says};

use crate::scenario;

fn cloud(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    let omp = scenario(replies).unconfigured();
    for name in ["aws", "gcloud", "az"] {
        script(&omp, name, "echo 'Your login has lapsed.' >&2; exit 1");
    }
    let (url, programs) = (omp.model.url(), omp.home.join("bin"));
    omp.with_programs_in(programs)
        .with_variable("BEDROCK_BASE_URL", &url)
        .with_variable("VERTEX_BASE_URL", &url)
        .with_variable("AZURE_OPENAI_ENDPOINT", &url)
}

/// A tool that notes each of its runs in `~/runs`, and knows the number of this one as `$run`.
fn script(omp: &Scenario, name: &str, body: &str) {
    let path = omp.home.join("bin").join(name);
    let start = format!("#!/bin/sh\necho \"{name} $*\" >> ~/runs; run=$(($(wc -l < ~/runs)))");
    omp.write(&path, format!("{start}\n{body}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

fn ask(omp: &Scenario, model: &str) -> omp_test_support::Run {
    omp.run(["--model", model, "-p", "hi"])
}

fn authorizations(omp: &Scenario) -> Vec<String> {
    omp.requests().iter().map(|request| request.header("authorization").unwrap().into()).collect()
}

fn described(omp: &Scenario) -> Value {
    let model = &omp.events_of("model_selected")[0]["model"];
    json!([model["context_window"], model["reasoning"], model["vision"], model["prices"]])
}

fn listed(omp: &Scenario, name: &str) -> Value {
    let models = omp.run(["models", "--all", "--json", name]).ok().json();
    let is_it = |model: &&Value| name.ends_with(&format!("/{}", model["id"].as_str().unwrap()));
    let model = models.as_array().unwrap().iter().find(is_it).unwrap();
    json!([model["context_window"], model["reasoning"], model["vision"], model["prices"]])
}

#[test]
fn a_clouds_login_alone_never_makes_omp_choose_that_cloud() {
    let omp = cloud([]).with_variable("AWS_REGION", "us-east-1");
    omp.write_home(".aws/credentials", "[default]\naws_access_key_id=A\naws_secret_access_key=b\n");
    assert!(omp.run(["-p", "hi"]).exits(1).stderr.contains("there is no model to talk to"));
    ask(&omp, "opus").exits(1);
    assert_eq!(omp.run(["models", "--json"]).ok().json(), json!([]));
    assert!(omp.requests().is_empty() && !omp.home.join("runs").exists());
    let omp = omp.with_config("modelRoles: {default: bedrock}");
    assert_eq!(omp.run(["models", "--json"]).ok().json()[0]["provider"], "bedrock");
}

#[test]
fn bedrock_signs_with_the_profiles_keys_in_its_region_and_knows_its_models() {
    let omp = cloud([says("Hello.")]).with_variable("AWS_PROFILE", "work");
    omp.write_home(".aws/config", "[default]\nregion=a\n[profile work]\nregion = eu-west-1\n");
    let keys = "\u{feff}[work]\r\nAWS_ACCESS_KEY_ID = AKIDWORK\r\naws_secret_access_key = s\r\n";
    omp.write_home(".aws/credentials", keys);
    ask(&omp, "bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0").ok();
    let signature = &authorizations(&omp)[0];
    assert!(signature.contains("=AKIDWORK/") && signature.contains("/eu-west-1/bedrock/"));
    assert_eq!(omp.last_request().http.path, "/anthropic/v1/messages");
    assert_eq!(described(&omp), listed(&omp, "anthropic/claude-haiku-4-5"));
}

/// The ids are those that models.dev lists for Bedrock.
#[test]
fn bedrock_takes_anthropics_names_for_claude() {
    let omp = cloud([]).with_variable("AWS_BEARER_TOKEN_BEDROCK", "the-key");
    omp.model.respond_with(|_| Some(says("Hello.")));
    for (name, id) in [
        ("claude-opus-5", "global.anthropic.claude-opus-5"),
        ("Sonnet-4.6", "global.anthropic.claude-sonnet-4-6"),
        ("claude-opus-4-6", "global.anthropic.claude-opus-4-6-v1"),
        ("claude-haiku-4-5", "global.anthropic.claude-haiku-4-5-20251001-v1:0"),
        ("claude-sonnet-4-5", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("anthropic.claude-opus-5", "anthropic.claude-opus-5"),
    ] {
        ask(&omp, &format!("bedrock/{name}")).ok();
        assert_eq!(omp.last_request().body["model"], id);
        assert!(described(&omp)[3].is_object(), "{name} has no price");
    }
}

#[test]
fn a_plain_name_for_claude_stays_in_the_geography_of_the_users_region() {
    for (region, profile) in [
        ("eu-west-1", "eu."),
        ("us-east-2", "us."),
        ("us-gov-west-1", "us-gov."),
        ("ap-northeast-1", "jp."),
        ("ap-southeast-2", "au."),
        ("sa-east-1", ""),
    ] {
        let omp =
            cloud([says("One."), says("Two.")]).with_variable("AWS_BEARER_TOKEN_BEDROCK", "k");
        omp.write_home(".aws/config", format!("[default]\nregion = {region}\n"));
        for name in ["bedrock", "bedrock/claude-sonnet-4-6"] {
            ask(&omp, name).ok();
            let id = omp.last_request().body["model"].as_str().unwrap().to_owned();
            assert!(id.starts_with(&format!("{profile}anthropic.claude-")), "{region}: {id}");
        }
    }
}

#[test]
fn vertex_uses_the_region_that_gcloud_set_up() {
    let omp = cloud([says("One.")]);
    let properties = "[core]\nproject = shop\n[ai]\nregion = europe-west1\n";
    omp.write_home(".config/gcloud/configurations/config_default", properties);
    script(&omp, "gcloud", "echo from-gcloud");
    ask(&omp, "vertex/claude-opus-5-5").ok();
    assert!(omp.last_request().http.path.starts_with("/v1/projects/shop/locations/europe-west1/"));
}

#[test]
fn the_older_variable_for_an_aws_profile_counts_too() {
    let omp = cloud([says("Hello.")]).with_variable("AWS_DEFAULT_PROFILE", "work");
    let keys =
        |name| format!("[{name}]\nregion=r\naws_access_key_id={name}\naws_secret_access_key=s\n");
    omp.write_home(".aws/credentials", keys("default") + &keys("work"));
    ask(&omp, "bedrock").ok();
    assert!(authorizations(&omp)[0].contains("Credential=work/"));
}

#[test]
fn exported_keys_are_kept_until_they_are_refused_and_are_masked() {
    let echo = calls("bash", json!({"command": "echo s3ssion1vq8w''7kzp2m"}));
    let omp = cloud([echo, refuses(403, "The security token is expired"), says("Done.")]);
    omp.write_home(".aws/config", "[default]\nregion = us-east-1\nsso_session = mine\n");
    let failed = ask(&omp, "bedrock").exits(1).stderr;
    assert!(failed.contains("login has lapsed") && failed.contains("aws sso login"), "{failed}");

    std::fs::remove_file(omp.home.join("runs")).unwrap();
    let keys = json!({"Version": 1, "AccessKeyId": "ASIA", "SecretAccessKey": "s",
        "SessionToken": "s3ssion%svq8w7kzp2m", "Expiration": "2999-01-01T00:00:00+00:00"});
    script(&omp, "aws", &format!("printf '{keys}' $run"));
    ask(&omp, "bedrock").ok();
    let requests = omp.requests();
    let tokens: Vec<_> = requests.iter().map(|it| it.header("x-amz-security-token")).collect();
    assert_eq!(
        tokens,
        ["s3ssion1vq8w7kzp2m", "s3ssion1vq8w7kzp2m", "s3ssion2vq8w7kzp2m"].map(Some)
    );
    assert!(omp.last_request().tool_results()[0].starts_with("[masked:"));
    let export = "aws configure export-credentials --format process\n";
    assert_eq!(omp.read(omp.home.join("runs")), export.repeat(2));
}

#[test]
fn vertex_uses_the_login_and_the_project_that_gcloud_set_up() {
    let omp = cloud([says("One."), says("Two.")]);
    omp.write_home(".config/gcloud/active_config", "work\n");
    omp.write_home(".config/gcloud/configurations/config_work", "[core]\nproject = shop\n");
    script(&omp, "gcloud", "echo from-gcloud");
    ask(&omp, "vertex/claude-opus-5-5@default").ok();
    assert_eq!(described(&omp), listed(&omp, "anthropic/claude-opus-5-5"));

    let user = json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
        "quota_project_id": "payer", "token_uri": omp.model.url() + "/token"});
    omp.write_home(".config/gcloud/application_default_credentials.json", user.to_string());
    omp.model.route("/token", json!({"access_token": "from-issuer", "expires_in": 3599}));
    ask(&omp, "vertex").ok();
    assert_eq!(authorizations(&omp), ["Bearer from-gcloud", "Bearer from-issuer"]);
    let request = omp.last_request();
    let start = "/v1beta1/projects/shop/locations/global/publishers/google/models/gemini-";
    assert!(request.http.path.starts_with(start), "{}", request.http.path);
    assert_eq!(request.header("x-goog-user-project"), Some("payer"));
}

#[test]
fn a_refused_login_is_not_blamed_on_a_key() {
    let omp = cloud([refuses(403, "Permission denied")]).with_variable("GOOGLE_CLOUD_PROJECT", "p");
    script(&omp, "gcloud", "echo from-gcloud");
    assert!(ask(&omp, "vertex").exits(1).stderr.contains("your account may use this model"));
}

#[test]
fn azure_without_a_key_takes_a_service_principals_token_or_that_of_az() {
    let omp = cloud([says("One."), says("Two.")]);
    script(&omp, "az", r#"echo '{"accessToken": "from-az", "expires_on": 4102444800}'"#);
    ask(&omp, "azure").ok();
    omp.model.route("/tenant/oauth2/v2.0/token", json!({"access_token": "from-entra"}));
    let authority = omp.model.url();
    let omp = (omp.with_variable("AZURE_AUTHORITY_HOST", authority))
        .with_variable("AZURE_TENANT_ID", "tenant")
        .with_variable("AZURE_CLIENT_ID", "id")
        .with_variable("AZURE_CLIENT_SECRET", "a+b");
    ask(&omp, "azure").ok();
    assert_eq!(authorizations(&omp), ["Bearer from-az", "Bearer from-entra"]);
    assert_eq!(
        str::from_utf8(&omp.model.other_requests()[0].body).unwrap(),
        "grant_type=client_credentials&client_id=id&client_secret=a%2Bb&scope=https%3A%2F%2Fai.azure.com%2F.default"
    );
}

#[test]
fn an_azure_deployment_is_its_model_with_a_limit_that_a_small_quota_takes() {
    let omp = cloud([says("One."), says("Two."), says("Three.")])
        .with_variable("AZURE_OPENAI_API_KEY", "the-key")
        .with_variable("AZURE_OPENAI_DEPLOYMENT_NAME_MAP", "gpt-4o=old, gpt-6.1-sol=prod");
    omp.write_home(
        ".omp/models.yml",
        "providers: {azure: {models: [{id: own, basedOn: gpt-6.1-sol}]}}",
    );
    for (name, deployment) in [("prod", "prod"), ("gpt-6.1-sol", "prod"), ("own", "own")] {
        ask(&omp, &format!("azure/{name}")).ok();
        let body = omp.last_request().body;
        assert_eq!(
            [&body["model"], &body["max_output_tokens"]],
            [&json!(deployment), &json!(32_768)]
        );
        assert_eq!(described(&omp), listed(&omp, "azure/gpt-6.1-sol"));
    }
}

#[test]
fn an_entry_with_a_clouds_name_and_its_own_address_is_an_ordinary_provider() {
    let omp = cloud([says("Hello.")]);
    let entry = json!({"baseUrl": omp.model.url() + "/v1", "models": ["claude-own"]});
    omp.write_home(".omp/models.yml", json!({"providers": {"vertex": entry}}).to_string());
    omp.prompt("hi");
    let request = omp.last_request();
    assert_eq!(
        (&*request.http.path, request.header("authorization")),
        ("/v1/chat/completions", None)
    );
}
