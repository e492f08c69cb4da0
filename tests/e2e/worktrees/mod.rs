//! Sessions in worktrees: starting one, merging it, going back, comparing models and clearing up.

mod going_back;
mod merging;
mod removing;

use std::fs;
use std::path::PathBuf;

use omp_test_support::{Scenario, says};

use crate::helpers::calls::{assert_says, bash};
use crate::scenario;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const COMMIT: &str = "git -c user.name=a -c user.email=a@example.invalid commit -qam work";

fn project() -> Scenario {
    scenario([])
        .with_file(".gitignore", ".env\ntarget/\nbuild/\n")
        .with_file("a.txt", LINES)
        .in_repository()
}

/// Has a session run this command in the worktree `w`.
fn work(omp: &Scenario, command: &str) {
    omp.model.then([bash(command), says("Done.")]);
    omp.run(["--worktree", "w", "-p", "go"]).ok();
}

/// The roots of the repository's worktrees, other than the project itself.
fn roots(omp: &Scenario) -> Vec<PathBuf> {
    let listed = omp.git(["worktree", "list", "--porcelain"]);
    listed
        .lines()
        .filter_map(|line| line.strip_prefix("worktree "))
        .skip(1)
        .map(Into::into)
        .collect()
}

fn root(omp: &Scenario, name: &str) -> PathBuf {
    roots(omp).into_iter().find(|root| root.ends_with(name)).unwrap()
}

#[test]
fn a_worktree_has_a_branch_the_uncommitted_work_and_the_small_ignored_files() {
    let omp = project();
    for (path, text) in
        [("a.txt", "mine\n"), ("new", "new\n"), (".env", "A=1\n"), ("target/app", "")]
    {
        omp.write(path, text);
    }
    let status = omp.git(["status", "--short"]);
    work(&omp, "git status --short --branch; cat a.txt; ls -A; echo theirs > a.txt");
    let seen = omp.last_request().tool_results().remove(0);
    assert_says(&seen, "## omp/w\n M a.txt\n?? new\nmine\n");
    assert!(seen.contains(".env") && !seen.contains("target"), "{seen}");
    assert_eq!((omp.read("a.txt"), omp.git(["status", "--short"])), ("mine\n".into(), status));
}

#[test]
fn its_session_is_listed_and_resumed_from_the_checkout() {
    let omp = project();
    work(&omp, "true");
    let listed = omp.run(["sessions"]).ok().stdout;
    assert_says(&listed, "(worktree w)");
    let id = listed.split(' ').next().unwrap();
    omp.model.then([bash("touch one"), says("Done."), bash("touch two"), says("Done.")]);
    omp.run(["--resume", id, "-p", "more"]).ok();
    omp.run(["--worktree", "w", "--continue", "-p", "again"]).ok();
    assert_eq!(omp.last_request().user_messages(), ["go", "more", "again"]);
    omp.run(["merge", id, "--yes"]).ok();
    assert_eq!(omp.git(["status", "--short"]), "?? one\n?? two\n");
}

#[test]
fn the_terminal_works_in_the_worktree_and_leaves_none_that_it_did_not_use() {
    let omp = project();
    omp.model.then([bash("touch one"), says("Touched.")]);
    let mut terminal = omp.terminal(["--worktree", "touch a file"]);
    terminal.until("Touched.").enter("/quit");
    assert_eq!(terminal.wait(), 0);
    assert_says(&terminal.everything(), "omp merge work-");
    assert_eq!(omp.last_request().user_messages(), ["touch a file"]);
    assert!(roots(&omp)[0].join("one").exists());

    omp.run(["--worktree", "unused", "--model", "nope", "-p", "go"]).exits(2);
    assert_eq!((roots(&omp).len(), omp.git(["branch", "--list", "omp/unused"])), (1, "".into()));
}

#[test]
fn trust_carries_over_while_the_files_are_the_same() {
    let omp = project().with_file(".omp/tools/notes.txt", "one");
    let warns = || {
        omp.model.then([says("Done.")]);
        omp.run(["--worktree", "w", "-p", "go"]).ok().stderr.contains("omp trust")
    };
    assert!(warns());
    omp.run(["trust"]).ok();
    assert!(!warns());
    fs::write(root(&omp, "w").join(".omp/tools/notes.txt"), "two").unwrap();
    assert!(warns());
}

#[test]
fn what_cannot_have_a_worktree_gets_the_cause_and_the_next_step() {
    let omp = scenario([]);
    let refusal = |name: &str, code| omp.run(["--worktree", name, "-p", "go"]).exits(code).stderr;
    assert_says(&refusal("w", 1), "is not in a git repository");
    omp.git(["init", "--quiet"]);
    assert_says(&refusal("w", 1), "has no commit yet");
    omp.git(["commit", "--quiet", "--allow-empty", "--message=Start"]);
    omp.git(["branch", "omp/w"]);
    assert_says(&refusal("w", 1), "the branch omp/w exists already");
    assert_says(&refusal("../w", 2), "cannot name a worktree");
    assert_says(&omp.run(["-p", "--worktree", "fix", "the", "bug"]).exits(2).stderr, "in quotes");
    assert_says(&omp.run(["merge"]).exits(1).stderr, "this project has none");
    assert!(roots(&omp).is_empty() && omp.requests().is_empty());
}

#[test]
fn a_worktree_with_an_open_session_is_neither_shared_nor_deleted() {
    let omp = project();
    omp.model.then([says("Working").stalls()]);
    let running = omp.spawn(["--worktree", "w", "-p", "go"]);
    omp.model.until_request(1);
    assert_says(&omp.run(["--worktree", "w", "-p", "go"]).exits(1).stderr, "is open in");
    assert_says(&omp.run(["gc", "--worktree", "w", "--yes"]).exits(1).stderr, "is open in");
    omp.run(["gc", "--yes"]).ok();
    assert_eq!(roots(&omp).len(), 1);
    running.interrupt();
}

#[test]
fn a_background_session_works_in_its_worktree_and_is_merged_by_its_id() {
    let omp = project();
    omp.model.then([bash("echo new > made"), says("Done.")]);
    let id = crate::sessions::background::in_background(&omp, &["--worktree", "make a file"]);
    assert_eq!(omp.run(["wait", "last"]).ok().stdout, "Done.\n");
    assert!(roots(&omp)[0].join("made").exists() && !omp.path("made").exists());
    omp.run(["merge", &id, "--yes"]).ok();
    assert_eq!(omp.read("made"), "new\n");
}
