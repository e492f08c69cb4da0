//! When a worktree goes, and when it stays.

use omp_test_support::{calls, json, says};

use super::{COMMIT, project, root, roots, work};
use crate::helpers::calls::{assert_says, bash};

#[test]
fn work_keeps_a_worktree_until_the_user_names_it() {
    let cases = [
        (bash("echo work > new"), "1 file +1 -0"),
        (bash("echo B=2 >> .env"), "`.env`"),
        (bash("echo work > module/report"), "`module/`"),
        (calls("write", json!({"path": "build/report", "content": "work"})), "`build/`"),
        (bash(&format!("git checkout -q --detach; {COMMIT} --allow-empty")), "its commits"),
    ];
    for (reply, named) in cases {
        let omp = project().with_file(".env", "A=1\n");
        let entry = format!("160000,{},module", omp.git(["rev-parse", "HEAD"]).trim());
        std::fs::create_dir(omp.path("module")).unwrap();
        omp.git(["update-index", "--add", "--cacheinfo", &entry]);
        omp.model.then([reply, says("Done.")]);
        omp.run(["--worktree", "w", "-p", "go"]).ok();
        assert_says(&omp.run(["gc", "--yes"]).ok().stderr, named);
        let id = omp.run(["sessions", "--json"]).ok().json()[0]["id"].as_str().unwrap().to_owned();
        assert_says(&omp.run(["sessions", "rm", &id, "--yes"]).ok().stderr, named);
        omp.run(["gc", "--worktree", "w"]).exits(1);
        assert_eq!(roots(&omp).len(), 1);
        omp.run(["gc", "--worktree", "w", "--yes"]).ok();
        assert!(roots(&omp).is_empty());
    }
}

#[test]
fn a_merged_worktree_goes_and_leaves_only_a_branch_with_commits() {
    for (last, refs) in [("true", "main\n"), (COMMIT, "main\nomp/w\n")] {
        let omp = project().with_file(".env", "A=1\n");
        work(&omp, &format!("mkdir target; touch target/app; echo work > a.txt; {last}"));
        omp.write(".env", "A=2\n");
        omp.run(["merge", "--yes"]).ok();
        omp.run(["gc", "--yes"]).ok();
        assert!(roots(&omp).is_empty());
        assert_eq!(omp.git(["for-each-ref", "--format=%(refname:short)"]), refs);
    }
}

#[test]
fn the_name_of_a_worktree_that_the_user_deleted_can_be_used_again() {
    let omp = project();
    work(&omp, "touch old");
    std::fs::remove_dir_all(root(&omp, "w")).unwrap();
    work(&omp, "touch new");
    omp.run(["merge", "--yes"]).ok();
    assert_eq!(omp.git(["status", "--short"]), "?? new\n");
}
