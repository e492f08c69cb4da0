//! `omp merge`.

use omp_test_support::says;

use super::{COMMIT, LINES, project, root, work};
use crate::helpers::calls::{assert_says, bash};

/// A command that replaces a line of `a.txt`.
fn replace(line: &str, by: &str) -> String {
    format!("sed 's/^{line}$/{by}/' a.txt > a.new && mv a.new a.txt")
}

#[test]
fn a_merge_and_its_undo_keep_the_users_edits_and_index() {
    let omp = project();
    work(&omp, &format!("{}; {COMMIT}; printf '\\0' > bin", replace("1", "one")));
    omp.write("a.txt", LINES.replace('5', "staged"));
    omp.git(["add", "a.txt"]);
    let index = omp.git(["ls-files", "--stage"]);

    let preview = omp.run(["merge", "w"]).exits(1).stdout;
    assert_says(&preview, "  change    a.txt  +1 -1\n  add       bin  binary\n");
    assert_says(&omp.run(["merge", "--patch"]).ok().stdout, "-1\n+one\n");
    assert!(!omp.path("bin").exists());

    omp.run(["merge", "w", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), LINES.replace('5', "staged").replace('1', "one"));
    omp.write("a.txt", omp.read("a.txt").replace('9', "later"));
    omp.run(["merge", "w", "--undo", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), LINES.replace('5', "staged").replace('9', "later"));
    assert!(!omp.path("bin").exists());
    assert_eq!(omp.git(["ls-files", "--stage"]), index);
    assert_says(&omp.run(["gc", "--yes"]).ok().stderr, "unmerged work: 2 files");
    assert_says(&omp.run(["merge", "--undo"]).exits(1).stderr, "no merge to take back");
}

#[test]
fn a_second_merge_brings_only_what_is_new() {
    let omp = project();
    for (line, by) in [("1", "one"), ("one", "uno")] {
        work(&omp, &replace(line, by));
        omp.run(["merge", "--yes"]).ok();
        assert_eq!(omp.read("a.txt"), LINES.replace('1', by));
    }
    assert_says(&omp.run(["merge"]).ok().stderr, "nothing new to merge");
}

#[test]
fn a_conflict_is_named_and_changes_nothing_unless_markers_are_wanted() {
    let omp = project();
    work(&omp, &format!("{}; touch new", replace("1", "theirs")));
    omp.write("a.txt", LINES.replace('1', "mine"));
    assert_says(&omp.run(["merge", "--yes"]).exits(1).stdout, "conflict  a.txt");
    assert_eq!(omp.git(["status", "--short"]), " M a.txt\n");
    omp.run(["merge", "--markers", "--yes"]).ok();
    assert_says(&omp.read("a.txt"), "mine\n=======\ntheirs\n>>>>>>> worktree");
    omp.run(["merge", "--undo", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), LINES.replace('1', "mine"));
}

#[test]
fn an_ignored_file_of_the_users_is_neither_overwritten_nor_deleted() {
    let omp = project().with_file(".env", "A=mine\n").with_file("notes", "mine\n");
    work(&omp, "echo notes >> .gitignore");
    omp.run(["merge", "--yes"]).ok();
    assert_eq!(omp.read("notes"), "mine\n");
    work(&omp, "printf '\\0' > .env; git add --force .env");
    assert_says(&omp.run(["merge", "--markers", "--yes"]).exits(1).stderr, "`.env` has a conflict");
    assert_eq!(omp.read(".env"), "A=mine\n");
}

#[test]
fn a_project_that_has_moved_is_told_how_to_merge() {
    let omp = project();
    work(&omp, "touch new");
    let (root, moved) = (root(&omp, "w"), omp.project.with_file_name("moved"));
    std::fs::rename(&omp.project, &moved).unwrap();
    std::fs::create_dir(&omp.project).unwrap();
    let (root, place) = (root.to_str().unwrap(), moved.to_str().unwrap());
    let merge = || omp.run(["--cwd", place, "merge", "w", "--yes"]);
    assert_says(&merge().exits(1).stderr, &format!("`git worktree repair {root}`"));
    omp.git(["-C", place, "worktree", "repair", root]);
    merge().ok();
    assert!(moved.join("new").exists());
}

#[test]
fn files_outside_a_sparse_checkout_come_along_and_are_merged() {
    let omp = project().with_file("in/a", "a").with_file("out/b", "b").in_repository();
    omp.git(["sparse-checkout", "set", "--sparse-index", "in"]);
    omp.write("out/mine", "mine");
    work(&omp, "cp out/mine out/theirs");
    assert!(!root(&omp, "w").join("out/b").exists());
    assert_says(&omp.run(["merge", "--yes"]).ok().stdout, "Changed 1 file.");
    assert_eq!((omp.read("out/mine"), omp.read("out/theirs")), ("mine".into(), "mine".into()));
}

#[test]
fn undo_after_a_merge_names_the_way_back_and_spares_the_turn_before_it() {
    let omp = project();
    omp.model.then([bash("echo kept > earlier"), says("Done.")]);
    omp.prompt("earlier");
    work(&omp, "echo new > merged");
    omp.run(["merge", "w", "--yes"]).ok();
    assert_says(
        &omp.run(["undo", "--yes"]).exits(1).stderr,
        "`omp merge w --undo` takes that back",
    );
    assert!(omp.path("earlier").exists() && omp.path("merged").exists());

    omp.run(["merge", "w", "--undo", "--yes"]).ok();
    omp.run(["undo", "--yes"]).ok();
    assert!(!omp.path("earlier").exists() && !omp.path("merged").exists());
}

#[test]
fn the_terminal_merges_its_own_worktree_and_takes_that_back() {
    let omp = project();
    omp.model.then([bash("echo new > made"), says("Done.")]);
    let terminal = omp.terminal(["--worktree=w", "go"]);
    crate::terminal::answered(&terminal, "Done.");
    terminal.enter("/merge --now").until("does not take `--now`").send("\x15");
    terminal.enter("/merge").until("made  +1 -0").until("Change 1 file");
    assert!(!omp.path("made").exists() && !terminal.screen().contains("may not have finished"));
    terminal.send("y").until("`omp merge w --undo`");
    assert_eq!(omp.read("made"), "new\n");
    terminal.enter("/merge --undo").until("To take `w` out").until("Change 1 file");
    terminal.send("y").until("`omp merge w` takes");
    assert!(!omp.path("made").exists());
}

#[test]
fn no_ref_leads_to_untracked_files_and_a_merge_outlasts_gits_pruning() {
    let omp = project().with_file("notes", "private\n");
    let notes = omp.git(["hash-object", "notes"]);
    let prune = || {
        omp.git(["reflog", "expire", "--expire=now", "--all"]);
        omp.git(["gc", "--quiet", "--prune=now"]);
        let objects = omp.git(["cat-file", "--batch-all-objects", "--batch-check"]);
        assert!(!objects.contains(notes.trim()));
    };
    work(&omp, &replace("1", "one"));
    prune();
    omp.run(["merge", "--yes"]).ok();
    assert_eq!(omp.read("a.txt"), LINES.replace('1', "one"));
    prune();
    omp.run(["merge", "--undo", "--yes"]).ok();
    assert_eq!((omp.read("a.txt"), omp.read("notes")), (LINES.into(), "private\n".into()));
}
