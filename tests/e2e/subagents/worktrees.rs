//! When an isolated subagent's worktree stays.

use omp_test_support::{Reply, Scenario, calls, json, refuses, says, wait_until};

use super::{report, with_subagents};
use crate::helpers::calls::{assert_says, bash};
use crate::helpers::folders::files_in;
use crate::scenario;

const COMMIT: &str =
    "git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m work";

fn isolated(script: Vec<Reply>) -> Scenario {
    let task = calls("task", json!({"tasks": [{"assignment": "work"}], "isolated": true}));
    let omp =
        scenario([task, says("Done.")]).with_file(".gitignore", "out/\nbuild/\n__pycache__/\n");
    with_subagents(omp.in_repository(), [("work", script)])
}

fn worktrees(omp: &Scenario) -> usize {
    omp.git(["worktree", "list"]).lines().count() - 1
}

#[test]
fn a_worktree_with_work_that_no_patch_holds_is_kept_and_named() {
    let cases = [
        (bash("mkdir out; echo work > out/report"), "`out/`"),
        (calls("write", json!({"path": "build/report", "content": "work"})), "`build/`"),
        (bash(&format!("git init -q inner; cd inner; echo work > report; {COMMIT}")), "`inner/`"),
        (bash("git init -q inner; echo work > inner/report"), "no patch could be made"),
        (bash(&format!("echo work > report; {COMMIT}; git checkout -q HEAD~")), "its commits"),
    ];
    for (work, named) in cases {
        let omp = isolated(vec![work, says("Worked.")]);
        let stderr = omp.run(["-p", "go"]).ok().stderr;
        assert_says(&report(&omp), named);
        assert_says(&stderr, ".omp/worktrees/");
        omp.run(["gc", "--yes"]).ok();
        assert!(files_in(&omp.home.join(".omp/worktrees")).iter().any(|it| it.ends_with("report")));
    }
}

#[test]
fn what_a_failed_subagent_left_in_a_submodule_is_kept() {
    let omp = isolated(vec![bash("echo work > module/report"), refuses(400, "no")]);
    let entry = format!("160000,{},module", omp.git(["rev-parse", "HEAD"]).trim());
    std::fs::create_dir(omp.path("module")).unwrap();
    omp.git(["update-index", "--add", "--cacheinfo", &entry]);
    omp.prompt("go");
    assert_says(&report(&omp), "`module/`");
    assert_eq!(worktrees(&omp), 1);
}

#[test]
fn build_output_and_caches_do_not_keep_a_worktree() {
    let build =
        bash("mkdir -p build out lib/__pycache__; touch build/app lib/__pycache__/a.pyc new");
    let omp = isolated(vec![build, says("Built.")]);
    omp.prompt("go");
    assert_says(&report(&omp), "To apply it");
    assert_eq!(worktrees(&omp), 0);
}

#[test]
fn a_resume_names_the_worktree_that_a_crash_left() {
    let omp = isolated(vec![says("Working").stalls()]);
    let running = omp.spawn(["-p", "go"]);
    wait_until("the subagent to begin", || omp.requests().len() == 2);
    running.kill();
    assert_says(&omp.run(["-c", "-p", "go on"]).ok().stderr, ".omp/worktrees/");
    assert_says(&report(&omp), "its work stays in the worktree");
}
