//! Memory across sessions. Faults are staged with a stand-in for Hindsight; `tests/real` has the server itself.

mod faults;
mod hindsight;
mod local;
mod server;
mod settings;

use omp_test_support::{Reply, Scenario, says};

use self::server::Hindsight;
use crate::scenario;

/// The wait is long, so that a busy machine does not pass for a slow server.
const HINDSIGHT: &str = "memory.backend: hindsight\nhindsight.waitMs: 60000\n";

/// Past the end of `replies`, the model agrees with everything.
fn with_hindsight(replies: impl IntoIterator<Item = Reply>) -> (Scenario, Hindsight) {
    let server = Hindsight::start();
    let replies = replies.into_iter().chain((0..20).map(|_| says("Understood.")));
    let omp =
        scenario(replies).with_config(HINDSIGHT).with_variable("HINDSIGHT_API_URL", server.url());
    (omp, server)
}

/// Oldest first.
fn session_ids(omp: &Scenario) -> Vec<String> {
    let listed = omp.run(["sessions", "--all", "--json"]).ok().json();
    let ids = listed.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned());
    let mut ids: Vec<_> = ids.collect();
    ids.sort();
    ids
}
