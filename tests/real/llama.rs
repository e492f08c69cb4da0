//! llama.cpp's server with a small real model: three protocols, as somebody else implemented them.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use omp_test_support::{Protocol, json};

use crate::{file, free_port, scenario, succeed};

/// A model on a busy CPU is slow.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// The script runs one server at a time.
static TURN: Mutex<()> = Mutex::new(());

pub struct Llama {
    pub url: String,
    _turn: MutexGuard<'static, ()>,
}

impl Llama {
    /// `settings` are the script's variables, such as `OMP_DEV_LLAMA_CTX`.
    pub fn start(settings: &[(&str, &str)]) -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut start = Command::new(file("servers/llama-server"));
        let url =
            succeed(start.args(["start", &free_port().to_string()]).envs(settings.iter().copied()));
        Self { url, _turn }
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        let _ = Command::new(file("servers/llama-server")).arg("stop").status();
    }
}

#[test]
fn a_real_model_reads_a_file_and_answers_from_it_on_three_protocols() {
    let llama = Llama::start(&[]);
    for (protocol, version) in
        [(Protocol::Chat, "7.4.1"), (Protocol::Responses, "3.9.2"), (Protocol::Messages, "5.8.6")]
    {
        let served =
            json!({"baseUrl": format!("{}/v1", llama.url), "reasoning": false, "maxTokens": 100});
        let omp = scenario([])
            .with_models(served)
            .speaking(protocol)
            .with_file("VERSION", format!("{version}\n"));
        let question = "Read the file VERSION and tell me the version in it.";
        let options = ["--tools", "read", "--system-prompt", "You are a helpful assistant."];
        let run = omp.spawn(["-p", question].into_iter().chain(options)).wait_up_to(PATIENCE).ok();
        assert!(
            run.stdout.contains(version),
            "{protocol:?}: {run}\n{}",
            omp.run(["replay", "last"])
        );
        // The answer itself goes back in a form that the server takes.
        omp.spawn(["--continue", "-p", "Say thanks."].into_iter().chain(options))
            .wait_up_to(PATIENCE)
            .ok();
        omp.run(["replay", "last", "--verify"]).ok();
    }
}

#[test]
fn a_small_window_is_found_and_a_real_overflow_is_recovered_from() {
    let llama = Llama::start(&[("OMP_DEV_LLAMA_CTX", "1024")]);
    let omp = scenario([]).unconfigured().with_variable("LLAMA_CPP_BASE_URL", &llama.url);
    // Each of these bytes is a token, so they take three times the room that omp expects.
    for (session, pairs) in [(None, 200), (Some("--continue"), 330)] {
        let prompt = format!("The code is {}. Reply with the word OK.", "1 ".repeat(pairs));
        let options = ["-p", &prompt, "--no-tools", "--system-prompt", "Be brief."];
        omp.spawn(options.into_iter().chain(session)).wait_up_to(PATIENCE).ok();
    }
    let log = omp.run(["replay", "last"]);
    assert_eq!(omp.events_of("model_selected")[0]["model"]["context_window"], 1024);
    let failures = omp.events_of("reply_failed");
    assert!(failures.iter().any(|failed| failed["failure"]["kind"] == "overflow"), "{log}");
    assert!(!omp.events_of("compacted").is_empty(), "{log}");
    omp.run(["replay", "last", "--verify"]).ok();
}
