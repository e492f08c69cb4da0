//! Hindsight with PostgreSQL and real embeddings. It stores text as it is sent, and its `reflect` has a fixed answer.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use omp_test_support::{Reply, Scenario, Value, calls, json, says, wait_until};

use crate::{file, free_port, scenario, succeed};

const TOKEN: &str = "hindsight-token-0123456789";
const DECISION: &str = "We decided to use PostgreSQL as the database for billing.";
/// It shares no word with the decision that a search by keywords would use.
const PARAPHRASE: &str = "what storage engine did we pick for payments?";
const PATIENCE: Duration = Duration::from_secs(300);

/// The script runs one server at a time.
static TURN: Mutex<()> = Mutex::new(());

struct Hindsight {
    port: String,
    _turn: MutexGuard<'static, ()>,
}

fn script<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(file("servers/hindsight-server"));
    command
        .args(arguments)
        .env("OMP_DEV_HINDSIGHT_KEY", TOKEN)
        .env("OMP_DEV_HINDSIGHT_LLM", "mock");
    command
}

impl Hindsight {
    /// Not yet started, and with an empty database.
    fn new() -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // A test that was killed leaves its server behind.
        succeed(&mut script(["stop"]));
        Self { port: free_port().to_string(), _turn }
    }

    fn start(&self) {
        succeed(&mut script(["start", &self.port]));
    }

    fn omp(&self, bank: &str, replies: impl IntoIterator<Item = Reply>) -> Scenario {
        scenario(replies.into_iter().chain((0..9).map(|_| says("Understood."))))
            .with_config("memory.backend: hindsight\nhindsight.waitMs: 60000\n")
            .with_variable("HINDSIGHT_API_URL", format!("http://127.0.0.1:{}", self.port))
            .with_variable("HINDSIGHT_API_TOKEN", TOKEN)
            .with_variable("HINDSIGHT_BANK_ID", bank)
    }

    /// `path` starts with the bank.
    fn curl(&self, path: &str, arguments: &[&str]) -> Value {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail-with-body", "--noproxy", "*"]);
        curl.args(["--oauth2-bearer", TOKEN, "--header", "content-type: application/json"]);
        curl.args(arguments).arg(format!("http://127.0.0.1:{}/v1/default/banks/{path}", self.port));
        serde_json::from_str(&succeed(&mut curl)).unwrap()
    }

    /// Each document's id, the hash of its text and its tags.
    fn documents(&self, bank: &str) -> Vec<String> {
        let listed = self.curl(&format!("{bank}/documents"), &[]);
        let row = |it: &Value| format!("{} {} {}", it["id"], it["content_hash"], it["tags"]);
        let mut rows: Vec<_> = listed["items"].as_array().unwrap().iter().map(row).collect();
        rows.sort();
        rows
    }

    fn facts(&self, bank: &str) -> Value {
        self.curl(&format!("{bank}/memories/list?type=world"), &[])["total"].clone()
    }
}

impl Drop for Hindsight {
    fn drop(&mut self) {
        let _ = script(["stop"]).status();
    }
}

fn until_stored(omp: &Scenario) {
    wait_until("the server to store it all", || {
        std::thread::sleep(Duration::from_millis(300));
        omp.run(["memory", "status"]).ok().stdout.contains("pending:    nothing")
    });
}

fn is_recalled(omp: &Scenario, folder: &str) -> bool {
    let run = omp.run(["--cwd", folder, "--no-session", "-p", PARAPHRASE]).ok();
    assert_eq!(run.stderr, "");
    omp.last_request().system().contains(DECISION)
}

/// They share a server, which takes a while to start, and each has a bank of its own.
#[test]
fn memory_keeps_its_promises_on_a_real_server() {
    let server = Hindsight::new();
    server.start();
    a_decision_is_recalled_by_a_paraphrase_in_its_own_project_alone(&server);
    the_three_tools_and_the_mission_work(&server);
    a_wrong_token_is_named(&server);
    an_export_posted_with_curl_is_recalled(&server);
    a_deleted_bank_is_rebuilt_and_a_second_rebuild_adds_nothing(&server);
    mental_models_are_seeded_shown_and_managed(&server);
}

fn a_decision_is_recalled_by_a_paraphrase_in_its_own_project_alone(server: &Hindsight) {
    let omp = server.omp("decision", []).with_file("../other/project/file", "");
    assert_eq!(omp.run(["-p", DECISION]).ok().stderr, "");
    until_stored(&omp);
    assert!(is_recalled(&omp, "."));
    assert!(!is_recalled(&omp, "../other/project"));
}

fn the_three_tools_and_the_mission_work(server: &Hindsight) {
    let asks = calls("recall", json!({"query": PARAPHRASE}))
        .calls("reflect", json!({"query": PARAPHRASE}));
    let saves = calls(
        "retain",
        json!({"items": [{"content": DECISION}, {"content": "Fridays are for releases."}]}),
    );
    let omp = server
        .omp("tools", [saves, says("Saved."), asks])
        .with_variable("HINDSIGHT_BANK_MISSION", "Help with code");
    omp.prompt("save those");
    until_stored(&omp);
    omp.prompt("look it up");
    let results = omp.last_request().tool_results();
    assert!(results[0].contains(DECISION) && results[1].contains("mock response"), "{results:?}");
    assert_eq!(server.curl("tools/config", &[])["overrides"]["reflect_mission"], "Help with code");
}

fn a_wrong_token_is_named(server: &Hindsight) {
    let omp =
        server.omp("token", []).with_variable("HINDSIGHT_API_TOKEN", "wrong-token-0123456789");
    let run = omp.run(["-p", DECISION]).ok();
    assert!(run.stderr.contains("401") && run.stderr.contains("HINDSIGHT_API_TOKEN"), "{run}");
    assert!(run.stderr.lines().count() == 1 && !run.stderr.contains("wrong-token"), "{run}");
}

fn an_export_posted_with_curl_is_recalled(server: &Hindsight) {
    let omp = server.omp("export", []).with_config("");
    omp.prompt(DECISION);
    omp.prompt("The logo is green and round.");
    omp.run(["export", "--all", "-o", "body.json"]).ok();
    let body = format!("@{}", omp.path("body.json").display());
    assert_eq!(server.curl("export/memories", &["--data-binary", &body])["items_count"], 2);
    let posted = server.documents("export");
    omp.spawn(["export", "--all", "--retain"]).wait_up_to(PATIENCE).ok();
    assert_eq!(server.documents("export"), posted);
    assert!(is_recalled(
        &omp.with_config("memory.backend: hindsight\nhindsight.waitMs: 60000\n"),
        "."
    ));
}

fn a_deleted_bank_is_rebuilt_and_a_second_rebuild_adds_nothing(server: &Hindsight) {
    let omp = server
        .omp("rebuilt", [calls("retain", json!({"items": [{"content": "Tabs, not spaces."}]}))]);
    omp.prompt("remember how we indent");
    omp.prompt(DECISION);
    until_stored(&omp);
    let before = (server.documents("rebuilt"), server.facts("rebuilt"));
    assert_eq!(before.0.len(), 3);
    server.curl("rebuilt", &["--request", "DELETE"]);
    assert!(!is_recalled(&omp, "."));
    for _ in 0..2 {
        omp.spawn(["memory", "rebuild"]).wait_up_to(PATIENCE).ok();
        assert_eq!((server.documents("rebuilt"), server.facts("rebuilt")), before);
    }
    assert!(is_recalled(&omp, "."));
}

fn mental_models_are_seeded_shown_and_managed(server: &Hindsight) {
    let omp = server.omp("models", []);
    let mm = |words: &[&str]| {
        omp.run(["memory", "mm"].into_iter().chain(words.iter().copied())).ok().stdout
    };
    omp.prompt(DECISION);
    until_stored(&omp);
    mm(&["seed"]);
    assert_eq!((mm(&["list"]).lines().count(), mm(&["refresh"]).lines().count()), (3, 3));
    wait_until("a mental model's content", || {
        std::thread::sleep(Duration::from_millis(300));
        mm(&["show", "user-preferences"]).contains("mock response")
    });
    omp.prompt("hello again");
    assert!(omp.last_request().system().contains("# User preferences _(refreshed "));
    mm(&["history", "user-preferences"]);
    mm(&["delete", "user-preferences"]);
    assert_eq!(mm(&["list"]).lines().count(), 2);
}

#[test]
fn nothing_is_lost_while_the_server_is_stopped_for_a_whole_session() {
    let server = Hindsight::new();
    let omp = server
        .omp("outage", [calls("retain", json!({"items": [{"content": "Tabs, not spaces."}]}))]);
    let run = omp.run(["-p", DECISION]).ok();
    assert!(
        run.stderr.contains("cannot reach Hindsight") && run.stderr.lines().count() == 1,
        "{run}"
    );

    server.start();
    omp.prompt("good morning");
    until_stored(&omp);
    assert_eq!(server.documents("outage").len(), 3);
    assert!(is_recalled(&omp, "."));
}
