//! What ten MCP servers add before the first frame, and what a call costs above the server's own time.
//!
//! `cargo bench -- mcp [ROUNDS]`

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use omp_actors::session::Options;
use omp_actors::session::Services;
use omp_test_support::{Reply, Scenario, Value, json, says};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");
const CALLS_A_ROUND: usize = 20;

pub fn run() {
    let rounds = crate::size().unwrap_or(50);
    let scenarios = [0, 10].map(with_servers);
    let frames: Vec<_> = (0..rounds).map(|_| scenarios.each_ref().map(first_frame)).collect();
    let [none, ten] = [0, 1].map(|which| median(frames.iter().map(|pair| pair[which])));
    println!("first frame: {none:.2?} with no server, {ten:.2?} with ten");

    let (omp, calls) = (with_servers(1), rounds * CALLS_A_ROUND);
    println!("a call, the server alone: {:.2?}", server_alone(&omp, calls));
    println!("a call, through omp's client: {:.2?}", through_client(&omp, calls));
    let [one, more] = [1, 1 + calls].map(|calls| whole_run(&omp, calls));
    let each = more.saturating_sub(one) / calls as u32;
    println!("a call, from the model's reply, with the gate and the synced log: {each:.2?}");
}

fn with_servers(count: usize) -> Scenario {
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), []);
    // The server's log stays out of the project, where each call would be a change to save for undo.
    let server = json!({"command": "python3", "args": [SERVER, omp.home.join("s")]});
    let entry = |number| (format!("s{number}"), server.clone());
    let servers = Value::from_iter((0..count).map(entry));
    omp.write_home(".omp/mcp.json", json!({"mcpServers": servers}).to_string());
    omp
}

fn first_frame(omp: &Scenario) -> Duration {
    let start = Instant::now();
    let mut terminal = omp.terminal([]);
    while !terminal.output().contains("keys") {
        assert!(start.elapsed().as_secs() < 60, "no first frame");
        std::thread::sleep(Duration::from_micros(50));
    }
    let time = start.elapsed();
    terminal.enter("/quit");
    terminal.wait();
    time
}

fn parameters() -> Value {
    json!({"name": "echo", "arguments": {"text": "hello"}})
}

fn server_alone(omp: &Scenario, calls: usize) -> Duration {
    let mut python = Command::new("python3");
    python.args([SERVER, "s"]).current_dir(&omp.home).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = python.spawn().unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    let request = format!("{}\n", json!({"id": 1, "method": "tools/call", "params": parameters()}));
    let time = median((0..calls).map(|_| {
        let start = Instant::now();
        server.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        answers.next().unwrap().unwrap();
        start.elapsed()
    }));
    server.wait().unwrap();
    time
}

fn through_client(omp: &Scenario, calls: usize) -> Duration {
    actix::System::new().block_on(async {
        let services =
            Services::load(&omp.project, omp.variables.clone(), Options::default(), omp::SETTINGS);
        let (servers, mut times) = (Arc::new(services.unwrap()).mcp.clone(), Vec::new());
        servers.refresh(Vec::new()).await;
        for _ in 0..calls {
            let start = Instant::now();
            servers.request("s0", "tools/call", parameters(), None).await.unwrap();
            times.push(start.elapsed());
        }
        servers.stop().await;
        median(times.into_iter())
    })
}

fn whole_run(omp: &Scenario, calls: usize) -> Duration {
    let call = |reply: Reply, number: usize| {
        reply.calls("mcp__s0_echo", json!({"text": number.to_string()}))
    };
    omp.model.then([(0..calls).fold(Reply::default().in_deltas_of(64), call), says("done")]);
    let start = Instant::now();
    omp.prompt("go");
    let time = start.elapsed();
    let results = omp.last_request().tool_results();
    assert_eq!(results.iter().filter(|result| result.starts_with("echo")).count(), calls);
    time
}

fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times[times.len() / 2]
}
