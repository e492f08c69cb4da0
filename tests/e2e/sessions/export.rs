//! `omp export`: where it writes, and the Markdown transcript.

use omp_test_support::{KEY, calls, json, says, thinks};

use crate::scenario;

#[test]
fn markdown_holds_what_was_said_and_done_and_no_secret() {
    let edit = json!({"path": "a.txt", "edits": [{"old_text": "old", "new_text": "new"}]});
    let omp = scenario([
        thinks("Private musing.").says("Looking.").calls("read", json!({"path": "a.txt"})),
        calls("edit", edit),
        says(&format!("Done. The key is {KEY}\x1b[0m.")),
    ])
    .with_file("a.txt", "old\n");
    omp.prompt("fix <a.txt>");

    let page = omp.run(["export", "last", "--format", "markdown"]).ok().stdout;

    let expected = [
        "# fix \\<a.txt\\>\n",
        "## User, ",
        "## Assistant, ",
        "\nLooking.\n\n- `read a.txt` succeeded\n",
        "```diff\n",
        "+new\n```\n\nDone. The key is [masked:",
    ];
    for text in expected {
        assert!(page.contains(text), "{text:?} is not in {page}");
    }
    assert!(!page.contains(KEY) && !page.contains("musing") && !page.contains("[0m"), "{page}");
}

#[test]
fn all_sessions_go_into_one_output_in_order_or_each_into_its_own_file() {
    let omp = scenario([says("one"), says("two")]);
    omp.prompt("first");
    omp.prompt("second");

    omp.run(["export", "--all", "--format", "markdown", "-o", "both.md"]).ok();
    let both = omp.read("both.md");
    assert!(both.starts_with("# first\n") && both.contains("one\n\n---\n\n# second\n"), "{both}");

    omp.run(["export", "--all", "--format", "markdown", "-o", "pages/"]).ok();
    for session in omp.run(["sessions", "--json"]).json().as_array().unwrap() {
        let page = omp.read(format!("pages/{}.md", session["id"].as_str().unwrap()));
        assert!(page.starts_with(&format!("# {}\n", session["title"].as_str().unwrap())));
    }

    let nowhere = omp.run(["export", "last", "-o", "absent/page.md"]).exits(1);
    assert!(nowhere.stderr.contains("/project/absent/page.md: No such file"), "{nowhere}");
}

#[test]
fn a_secret_that_markdown_would_escape_is_masked_first() {
    let body = "aB3".repeat(12);
    let todo = calls("todo", json!({"items": [{"text": format!("Revoke ghp_{body}")}]}));
    let omp = scenario([todo, says("Done."), says("That is for you.")]);
    omp.prompt("plan it");
    let page = omp.run(["export", "last", "--format", "markdown"]).ok().stdout;
    assert!(page.contains("Revoke") && !page.contains(&body), "{page}");
}

#[test]
fn an_export_replaces_an_earlier_one_and_nothing_else() {
    let omp = scenario([says("one")]).with_file("out", "");
    omp.prompt("first");
    for format in ["hindsight", "markdown", "html", "jsonl", "markdown"] {
        omp.run(["export", "--format", format, "-o", "out"]).ok();
    }
    for format in ["html", "hindsight", "markdown"] {
        omp.write("out", format!("\u{feff}{}", omp.read("out").replace('\n', "\r\n")));
        omp.run(["export", "--format", format, "-o", "out"]).ok();
    }
    assert!(omp.read("out").starts_with("# first\n"));

    std::os::unix::fs::symlink("own", omp.path("link")).unwrap();
    for own in ["# Notes\n\nMine.\n", "<!doctype html>\n<p>Mine.", "{\"items\":[1]}\n"] {
        omp.write("own", own);
        for name in ["own", "link"] {
            let refused = omp.run(["export", "-o", name]).exits(1);
            assert!(refused.stderr.contains("--force"), "{refused}");
        }
        assert_eq!(omp.read("own"), own);
    }
    omp.run(["export", "--format", "markdown", "-o", "own", "--force"]).ok();
    assert_eq!(omp.read("own"), omp.read("out"));
}
