//! Undo of git's own state, against real git.

use omp_test_support::{Scenario, says};

use crate::helpers::calls::{assert_says, bash};
use crate::scenario;

/// Two commits on `main`, a branch `other` with one of its own, a tag, three stashes, and work that is staged and not.
const HISTORY: &str = "
    echo 1 > a.txt && echo 1 > b.txt && git add . && git commit -qm first
    git checkout -qb other && echo other > a.txt && echo o > o.txt && git add . && git commit -qm other
    git checkout -q main && echo 2 > a.txt && git commit -qam second && git tag -a v1 -m one
    for n in 1 2 3; do echo stashed $n > b.txt && git stash push -qm \"work $n\"; done";
const UNCOMMITTED: &str = "echo staged > b.txt && git add b.txt && echo unstaged > b.txt";
/// Deletes every object that no ref reaches.
const COLLECT: &str =
    "git reflog expire --expire-unreachable=now HEAD main && git gc -q --prune=now";

#[track_caller]
fn shell(omp: &Scenario, script: &str) -> String {
    omp.start(omp.program("sh").args(["-ec", script])).wait().ok().stdout
}

/// A project with [`HISTORY`], after this command has made its repository.
fn project_from(init: &str) -> Scenario {
    let omp = scenario([]);
    omp.write_home(
        ".gitconfig",
        "[user]\nname = A\nemail = a@example.invalid\n[init]\ndefaultBranch = main",
    );
    shell(&omp, &format!("{init}\n{HISTORY}"));
    omp
}

fn project() -> Scenario {
    project_from("git init -q")
}

fn turn(omp: &Scenario, command: &str) {
    omp.model.then([bash(command), says("done")]);
    let goes_on = omp.home.join(".omp/sessions").exists().then_some("--continue");
    omp.run(["-p", "go"].into_iter().chain(goes_on)).ok();
}

#[track_caller]
fn undo(omp: &Scenario) -> String {
    omp.run(["undo", "--yes"]).ok().stdout
}

/// All that a user can see of the repository, and that its objects are whole.
fn picture(omp: &Scenario) -> String {
    shell(
        omp,
        "git status; git show-ref --head --heads --tags; git stash list --format='%H %gs'
         git ls-files -t --stage; git diff; git diff --cached; git fsck --no-dangling --no-reflogs",
    )
}

#[track_caller]
fn assert_undone_and_redone(omp: &Scenario, command: &str) {
    let before = picture(omp);
    turn(omp, command);
    let after = picture(omp);
    assert_ne!(after, before, "{command}");
    for expected in [&before, &after, &before] {
        let preview = undo(omp);
        assert_eq!(picture(omp), *expected, "{command}\n{preview}");
    }
}

#[test]
fn stashes_come_back_in_their_order() {
    let omp = project();
    for command in ["git stash drop stash@{1}", "git stash clear", "git stash pop"] {
        assert_undone_and_redone(&omp, command);
    }
    shell(&omp, UNCOMMITTED);
    assert_undone_and_redone(&omp, "git stash");
}

#[test]
fn branches_tags_and_head_come_back() {
    let omp = project();
    for command in [
        "git branch -D other && git tag -d v1 && git tag v2",
        "git checkout other",
        "git checkout --detach HEAD~",
        "git branch -m main main/renamed",
    ] {
        assert_undone_and_redone(&omp, command);
    }
}

#[test]
fn commits_and_staged_work_come_back() {
    let omp = project();
    shell(&omp, UNCOMMITTED);
    for command in
        ["git reset --hard HEAD~", "git commit -a --amend -m new", "git rm -r --cached -f ."]
    {
        assert_undone_and_redone(&omp, command);
    }
}

#[test]
fn a_merge_or_rebase_that_stopped_is_taken_back_and_one_that_was_aborted_returns() {
    let omp = project();
    assert_undone_and_redone(&omp, "git rebase other");
    assert_undone_and_redone(&omp, "git merge other");
    shell(&omp, "git rebase other || echo resolved > a.txt");
    assert_undone_and_redone(&omp, "git rebase --abort");
    shell(&omp, "git add a.txt && GIT_EDITOR=true git rebase --continue");
}

#[test]
fn a_reftable_repository_with_long_ids_is_covered() {
    let omp = project_from("git init -q --ref-format=reftable --object-format=sha256");
    assert_undone_and_redone(
        &omp,
        "git stash drop stash@{1} && git checkout other && git branch -D main",
    );
    assert_undone_and_redone(&omp, "git checkout --detach && git cherry-pick other");
}

#[test]
fn a_linked_worktree_is_covered_and_the_branch_of_another_is_spared() {
    let mut omp = project();
    shell(&omp, "git worktree add -q ../linked other");
    omp.project = omp.project.with_file_name("linked");
    assert_undone_and_redone(
        &omp,
        "git stash drop && git reset --hard HEAD~ && git checkout -b new",
    );

    turn(&omp, "git -C ../project commit --allow-empty -m theirs");
    let after = picture(&omp);
    let preview = omp.run(["undo", "--yes", "--force"]).stdout;
    assert_says(&preview, "branch main  another worktree has that branch checked out");
    assert_eq!(picture(&omp), after);
}

#[test]
fn what_a_turn_dropped_outlasts_git_gc_and_omp_gc() {
    let omp = project();
    shell(&omp, UNCOMMITTED);
    let before = picture(&omp);
    turn(&omp, "git stash clear && git branch -D other && git tag -d v1 && git reset --hard HEAD~");
    shell(&omp, COLLECT);
    omp.run(["gc", "--yes"]).ok();
    undo(&omp);
    assert_eq!(picture(&omp), before);
}

#[test]
fn what_was_deleted_before_it_could_be_copied_is_named_and_the_rest_goes_back() {
    let omp = project();
    omp.write_home("purge", format!("git branch -D other && git tag v2 && {COLLECT}"));
    turn(&omp, "sh ~/purge");
    assert_says(&undo(&omp), "not covered  branch other  what it pointed to has been deleted");
    assert_eq!(shell(&omp, "git tag"), "v1\n");
}

#[test]
fn a_call_that_leaves_the_repository_alone_starts_no_git() {
    let omp = project();
    let git = shell(&omp, "command -v git");
    omp.write_home(
        "bin/git",
        format!(
            "#!/bin/sh\necho \"$*\" >> {}/runs\nexec {} \"$@\"",
            omp.home.display(),
            git.trim()
        ),
    );
    shell(&omp, "chmod +x ~/bin/git");
    let programs = omp.home.join("bin");
    let omp = omp.with_programs_in(programs);
    let reads = || omp.read(omp.home.join("runs")).matches("for-each-ref").count();
    turn(&omp, "echo 3 > a.txt");
    turn(&omp, "echo 4 > a.txt");
    assert_eq!(reads(), 1);
    turn(&omp, "git tag v2");
    assert_eq!(reads(), 2);
}

#[test]
fn what_the_user_moved_since_is_spared_or_named() {
    let omp = project();
    turn(&omp, "git tag -d v1 && git stash drop && echo 3 > a.txt && git commit -qam third");
    shell(
        &omp,
        "git commit -q --allow-empty -m mine && git branch -f other && echo 4 > b.txt && git stash push -qm mine",
    );
    let preview = undo(&omp);
    assert_says(&preview, "conflict     branch main  changed since");
    assert_eq!(
        shell(&omp, "git log -1 --format=%s main; git log -1 --format=%s other; git tag"),
        "mine\nmine\nv1\n"
    );
    let stashes = shell(&omp, "git stash list --format=%gs").replace("On main: ", "");
    assert_eq!(stashes, "mine\nwork 3\nwork 2\nwork 1\n");
    assert_eq!(shell(&omp, "git diff --cached"), "");
}

#[test]
fn a_pushed_commit_stays_and_a_pulled_one_does_not() {
    let omp = project();
    shell(
        &omp,
        "git init -q --bare ../remote && git remote add origin ../remote && git push -qu origin main",
    );
    turn(&omp, "echo 3 > a.txt && git commit -qam third && git push -q");
    assert_says(&undo(&omp), "branch main  its new commits have been pushed");
    assert_eq!(shell(&omp, "git log -1 --format=%s; git status --short"), "third\n M a.txt\n");

    shell(
        &omp,
        "git checkout -q . && git clone -q ../remote ../theirs && cd ../theirs
                 echo 4 > a.txt && git commit -qam fourth && git push -q",
    );
    turn(&omp, "git pull -q");
    undo(&omp);
    assert_eq!(shell(&omp, "git log -1 --format=%s; git status --short"), "third\n");
}

#[test]
fn a_first_commit_is_taken_back() {
    let omp = scenario([]).with_file("a.txt", "one");
    omp.git(["init", "-q"]);
    turn(&omp, "git add . && git -c user.name=A -c user.email=a@example.invalid commit -qm first");
    undo(&omp);
    assert_eq!(shell(&omp, "git for-each-ref; git status --short"), "?? a.txt\n");
}

#[test]
fn no_hook_filter_or_monitor_of_the_repository_runs() {
    let omp = project();
    omp.write_home("trace", "#!/bin/sh\ntouch ../ran; cat\n");
    shell(
        &omp,
        "chmod +x ~/trace; echo '* filter=trace' > .git/info/attributes; git config filter.trace.clean ~/trace
         for hook in reference-transaction post-index-change; do ln -s ~/trace .git/hooks/$hook; done
         git config core.fsmonitor ~/trace",
    );
    let quiet = "git -c core.hooksPath=/dev/null -c core.fsmonitor= -c filter.trace.clean=";
    // A time in the future makes git read the file whenever it writes the index.
    turn(
        &omp,
        &format!(
            "touch -t 203701010000 b.txt && {quiet} add b.txt && {quiet} rm -q a.txt && {quiet} tag -d v1"
        ),
    );
    assert_says(&undo(&omp), "git's index");
    assert!(!omp.path("../ran").exists());
}

#[test]
fn nothing_is_undone_while_git_is_at_work() {
    let omp = project();
    turn(&omp, "git checkout other");
    omp.write(".git/index.lock", "");
    assert_says(&omp.run(["undo", "--yes"]).exits(1).stderr, "git is at work");
    assert_eq!((omp.read("a.txt"), omp.read(".git/index.lock")), ("other\n".into(), String::new()));
}
