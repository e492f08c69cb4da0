//! The `local` backend, with a scripted model for both of its phases.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use omp_test_support::{Gate, KEY, Reply, Request, Scenario, calls, json, says, wait_until};

use crate::scenario;

const LOCAL: &str = "memory.backend: local\n";
const AT_ONCE: &str = "memory.backend: local\nmemories.minRolloutIdleHours: 0\n";

fn is_extract(request: &Request) -> bool {
    request.system().contains("rollout_summary")
}

fn is_consolidation(request: &Request) -> bool {
    request.system().contains("memory_md")
}

fn consolidation(summary: &str) -> Reply {
    let skills = json!([{"name": summary, "content": "Steps.", "scripts": [{"path": "../../x", "content": "!"}]}]);
    says(&json!({"memory_md": format!("All of it. {KEY}"), "memory_summary": summary, "skills": skills}).to_string())
}

/// An extract repeats its session's first line. What is returned sets the reply of the second phase.
fn summarising(omp: &Scenario) -> Arc<Mutex<Reply>> {
    let second = Arc::new(Mutex::new(consolidation("use-postgres")));
    let reply = second.clone();
    omp.model.respond_with(move |request| {
        let first_line = request.user_messages()[0].lines().next().unwrap().to_owned();
        let extract =
            json!({"rollout_summary": "A talk.", "rollout_slug": "talk", "raw_memory": first_line});
        match (is_extract(request), is_consolidation(request)) {
            (true, _) => Some(says(&format!("Here it is: {extract}"))),
            (_, true) => Some(reply.lock().unwrap().clone()),
            _ => None,
        }
    });
    second
}

fn folder(omp: &Scenario) -> PathBuf {
    let status = omp.run(["memory", "status"]).ok().stdout;
    status.lines().find_map(|line| line.strip_prefix("folder:")).unwrap().trim().into()
}

fn count(omp: &Scenario, kind: fn(&Request) -> bool) -> usize {
    omp.requests().into_iter().filter(kind).count()
}

#[test]
fn launches_summarise_each_past_session_once_between_them_and_the_next_prompt_has_the_summary() {
    let open = calls("read", json!({"path": "memory://root/MEMORY.md"}));
    let omp = scenario([says("Fine."), says("Fine."), says("Fine."), open, says("Read.")]);
    summarising(&omp);
    omp.prompt("said while memory was off");
    let omp = omp.with_config(LOCAL);
    omp.prompt("we chose postgres");
    omp.prompt("we deploy on fridays");
    assert_eq!(count(&omp, is_extract), 0);

    let omp = omp.with_config(AT_ONCE);
    let folder = folder(&omp);
    let launches = [omp.terminal([]), omp.terminal([]), omp.terminal([])];
    wait_until("the consolidation", || folder.join(".consolidated").exists());
    drop(launches);
    assert_eq!((count(&omp, is_extract), count(&omp, is_consolidation)), (2, 1));
    let raw = omp.read(folder.join("raw_memories.md"));
    assert!(
        raw.contains("user: we chose postgres")
            && raw.contains("fridays")
            && !raw.contains("was off")
    );
    assert_eq!(omp.read(folder.join("skills/use-postgres/SKILL.md")), "Steps.\n");
    assert!(!omp.read(folder.join("MEMORY.md")).contains(KEY));

    omp.prompt("what do we use?");
    assert!(omp.last_request().system().ends_with("use-postgres\n</memories>"));
    assert!(omp.last_request().tool_results()[0].contains("All of it."));
}

#[test]
fn a_summary_that_hangs_delays_neither_a_prompt_nor_the_exit() {
    let gate = Gate::new();
    let omp = scenario([says("Fine."), says("Answered.").waits(&gate)]).with_config(AT_ONCE);
    omp.prompt("the first session");
    omp.model.respond_with(|request| is_extract(request).then(|| says("{").stalls()));
    let running = omp.spawn(["-p", "the second session"]);
    wait_until("the extract's request", || count(&omp, is_extract) == 1);
    gate.open();
    assert_eq!(running.wait().ok().stdout, "Answered.\n");
}

#[test]
fn a_malformed_or_empty_reply_leaves_the_old_files_whole() {
    let omp = scenario([says("Fine."), says("Fine."), says("Fine.")]).with_config(LOCAL);
    let second = summarising(&omp);
    omp.prompt("the first session");
    omp.run(["memory", "rebuild"]).ok();
    let folder = folder(&omp);
    let files = || {
        ["memory_summary.md", "MEMORY.md", "skills/use-postgres/SKILL.md"]
            .map(|it| omp.read(folder.join(it)))
    };
    let before = files();

    omp.prompt("the second session");
    for reply in
        ["", "Sorry, no.", r#"{"memory_md": "cut"#, r#"{"memory_md": "", "memory_summary": ""}"#]
    {
        *second.lock().unwrap() = says(reply);
        let run = omp.run(["memory", "rebuild"]).exits(1);
        assert!(run.stderr.contains("no usable consolidation"), "{run}");
        assert_eq!(files(), before);
    }
    *second.lock().unwrap() = consolidation("use-sqlite");
    omp.run(["memory", "rebuild"]).ok();
    assert!(
        folder.join("skills/use-sqlite").exists() && !folder.join("skills/use-postgres").exists()
    );

    let raw = omp.read(folder.join("raw_memories.md"));
    omp.prompt_again("the second session goes on");
    omp.model.respond_with(|_| Some(says("not JSON")));
    omp.run(["memory", "rebuild"]).exits(1);
    assert_eq!(omp.read(folder.join("raw_memories.md")), raw);
}

#[test]
fn a_rebuild_brings_back_a_deleted_folder_and_clear_touches_only_its_project() {
    let omp = scenario([says("Fine."), says("Fine."), says("Fine.")]);
    summarising(&omp);
    omp.prompt("said while memory was off");
    assert!(omp.run(["memory", "clear"]).ok().stdout.contains("nothing was done"));
    let omp = omp.with_config(LOCAL).with_file("../elsewhere/file", "");
    omp.prompt("we chose postgres");
    omp.run(["--cwd", "../elsewhere", "-p", "another project"]).ok();
    omp.run(["--cwd", "../elsewhere", "memory", "rebuild"]).ok();
    let rebuilt = omp.run(["memory", "rebuild", "--yes"]).ok();
    assert!(rebuilt.stderr.contains("] 2/2 sessions"), "{rebuilt}");
    let folder = folder(&omp);
    let raw = omp.read(folder.join("raw_memories.md"));
    assert!(raw.contains("was off") && !raw.contains("another project"), "{raw}");

    let requests = omp.requests().len();
    omp.run(["memory", "rebuild", "--yes"]).ok();
    assert_eq!(omp.requests().len(), requests);

    omp.run(["memory", "clear"]).ok();
    assert!(!folder.exists() && omp.run(["memory"]).ok().stdout.contains("empty"));
    assert!(omp.run(["memory", "status"]).ok().stdout.contains("pending:    0 sessions"));
    assert!(omp.run(["--cwd", "../elsewhere", "memory"]).ok().stdout.contains("use-postgres"));

    let terminal = omp.terminal([]);
    terminal
        .enter("/memory rebuild")
        .until("Take them in")
        .send("\x1b[B\r")
        .until("Read 2 sessions");
    assert_eq!(omp.read(folder.join("raw_memories.md")), raw);
}

#[test]
fn a_summary_that_was_edited_by_hand_is_read_as_saved_or_its_fault_is_named() {
    let omp = scenario([says("Fine.")]).with_config(LOCAL);
    let summary = folder(&omp).join("memory_summary.md");
    omp.write(&summary, "\u{feff}\r\none\r\ntwo\r\n");
    assert!(omp.run(["memory"]).ok().stdout.ends_with("\n\none\ntwo\n</memories>\n"));
    omp.write(&summary, "not\0text");
    let run = omp.run(["-p", "hello"]).ok();
    assert!(run.stderr.contains("memory_summary.md` is not text"), "{run}");
}

#[test]
fn the_status_adds_up_what_memorys_own_requests_took() {
    let omp = scenario([says("Fine.")]).with_config(LOCAL);
    omp.prompt("we chose postgres");
    let extract = json!({"rollout_summary": "A talk.", "raw_memory": "postgres"}).to_string();
    omp.model.then([says(&extract).tokens(100, 20), consolidation("use-it").tokens(300, 4)]);
    omp.run(["memory", "rebuild"]).ok();
    let status = omp.run(["memory", "status"]).ok().stdout;
    assert!(status.contains(" 424 tokens, "), "{status}");
}
