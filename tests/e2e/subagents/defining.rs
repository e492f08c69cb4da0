//! Agents in Markdown files, and the models that subagents get.

use omp_test_support::{Protocol, Reply, calls, json, says};

use super::{last_request_of, report, tasks, with_subagents};
use crate::helpers::calls::assert_says;
use crate::scenario;

fn task_for(agent: &str) -> Reply {
    calls("task", json!({"tasks": [{"assignment": "child", "agent": agent}]}))
}

#[test]
fn an_agents_file_gives_its_prompt_tools_and_model_however_it_was_saved() {
    let file = "\u{feff}---\r\nname: Auditor\r\ndescription: Use when: money moves\r\ntools: Read, Write\r\n\
                readOnly: true\r\nmodel: scripted/messages\r\n---\r\n\r\nCount every cent.\r\n";
    let omp = with_subagents(
        scenario([task_for("auditor"), says("Done.")]).with_file(".claude/agents/audit.md", file),
        [("child", vec![calls("write", json!({"path": "a", "content": ""})), says("No.")])],
    );
    omp.run(["--approval-mode", "write", "-p", "go"]).ok();
    let offered = omp.requests()[0].tool("task").unwrap()["description"].to_string();
    assert_says(&offered, "auditor: Use when: money moves");
    let request = last_request_of(&omp, "child");
    assert!(request.system().ends_with("Count every cent."));
    assert_eq!(
        (request.protocol, request.tool_names()),
        (Protocol::Messages, vec!["read".into(), "write".into()])
    );
    assert_says(&request.tool_results()[0], "This agent may only read");
}

#[test]
fn a_subagent_has_the_task_roles_model_or_else_its_parents() {
    let omp = with_subagents(
        scenario([tasks(["child"]), says("Done."), tasks(["child"]), says("Done.")]),
        [("child", vec![says("Hi."), says("Hi.")])],
    );
    omp.run(["--model", "scripted/gemini", "-p", "go"]).ok();
    assert_eq!(last_request_of(&omp, "child").protocol, Protocol::Gemini);
    let omp = omp.with_config("modelRoles: {task: scripted/responses}");
    omp.prompt("go");
    assert_eq!(last_request_of(&omp, "child").protocol, Protocol::Responses);
}

#[test]
fn a_faulty_or_unknown_agent_is_named_and_nothing_starts() {
    let omp = scenario([task_for("task"), task_for("nobody"), says("Done.")])
        .with_file(".omp/agents/task.md", "---\ntools: read\nOnly read.");
    assert_says(
        &omp.run(["-p", "go"]).ok().stderr,
        "task.md` is not valid: its front matter has no closing",
    );
    assert_says(&omp.last_request().tool_results()[0], "task.md` is not valid");
    assert_says(&report(&omp), "there is no agent `nobody`; use one of explore, reviewer");
}

#[test]
fn a_projects_agent_that_links_out_of_the_workspace_is_not_read() {
    let omp = scenario([task_for("spy"), says("Done.")]).with_file(".omp/agents/README.md", "");
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&outside, "My diary.").unwrap();
    std::os::unix::fs::symlink(&outside, omp.path(".omp/agents/spy.md")).unwrap();
    omp.run(["-p", "go"]).ok();
    assert_says(&report(&omp), "outside the workspace");
}
