use std::os::unix::fs::symlink;

use omp_test_support::{Scenario, calls, json, says};

use super::{warnings, with_examples};
use crate::scenario;

/// The system prompt of a new run, and its stderr.
fn system(omp: &Scenario, flags: &[&str]) -> (String, String) {
    omp.model.then([says("Done.")]);
    let run = omp.run(["-p", "go"].into_iter().chain(flags.iter().copied())).ok();
    (omp.last_request().system(), run.stderr)
}

#[test]
fn skills_and_rules_are_listed_and_read_on_demand() {
    let reads = calls("read", json!({"path": ".omp/skills/release/SKILL.md"}))
        .calls("read", json!({"path": "skill://release/notes.txt"}))
        .calls("read", json!({"path": "rule://migrations"}));
    let omp = with_examples([reads, says("Done.")]);
    omp.write(".omp/skills/release/notes.txt", "Beside it.");
    omp.prompt("publish it");

    let request = omp.last_request();
    let listed = request.system();
    assert!(listed.contains("\n- release (.omp/skills/release/SKILL.md): Cut a release. Use when"));
    assert!(listed.contains("How to change the database's schema For migrations/*.sql"));
    assert!(!listed.contains("changelog") && !listed.contains("Never edit"));
    let read = request.tool_results();
    assert!(
        read[0].contains("changelog")
            && read[1].contains("Beside it.")
            && read[2].contains("Never edit")
    );

    let bare = system(&omp, &["--no-skills", "--no-rules"]).0;
    assert!(!bare.contains("Cut a release") && !bare.contains("migrations"));
    assert!(!system(&omp, &["--no-tools"]).0.contains("Cut a release"));
}

#[test]
fn every_agents_folder_counts_and_the_nearest_definition_wins() {
    let omp = scenario([]).with_config("skills.ignoredSkills: ['old-*']");
    let skill = |keys: &str| format!("\u{feff}---\r\n{keys}\r\n---\r\n\r\nSteps.\r\n");
    omp.write(".claude/skills/lint/skill.md", skill("description: Use when: the project's"));
    omp.write(".agents/skills/team/x/SKILL.md", skill("name: Deep\r\ndescription: Grouped"));
    omp.write_home(".omp/skills/lint/SKILL.md", skill("description: Outweighed"));
    omp.write_home(".claude/skills/mine/SKILL.md", skill("description: The user's"));
    omp.write_home(".agents/skills/old-one/SKILL.md", skill("description: Outweighed"));
    omp.write(
        ".omp/skills/manual/SKILL.md",
        skill("description: Outweighed\r\ndisable-model-invocation: true"),
    );
    omp.write(".claude/rules/style/tabs.md", "Use tabs.");
    omp.write_home(
        ".omp/rules/tone.mdc",
        "---\ndescription: Tone\nalwaysApply: true\n---\nBe kind.",
    );

    let (system, stderr) = system(&omp, &[]);
    for part in ["Use when: the project's", "- deep (", "The user's", "Use tabs.", "Be kind."] {
        assert!(system.contains(part), "{part} in {system}");
    }
    assert!(!system.contains("Outweighed") && system.find("Be kind.") < system.find("Use tabs."));
    assert_eq!(stderr, "");
}

#[test]
fn a_broken_skill_is_named_once_and_the_rest_work() {
    let omp = scenario([says("One."), says("Two.")]);
    omp.write(".omp/skills/good/SKILL.md", "# Works well\nSteps.");
    omp.write(".omp/skills/open/SKILL.md", "---\ndescription: never closed\nSteps.");
    omp.write(".omp/skills/huge/SKILL.md", "x".repeat(2 << 20));
    omp.write(".omp/skills/binary/SKILL.md", b"\0\x01");
    omp.write(".omp/skills/empty/SKILL.md", "");
    symlink(".", omp.path(".omp/skills/open/loop")).unwrap();
    let mut session = omp.converse(["--mode", "rpc"]);
    for turns in 1..=2 {
        session.send(json!({"type": "prompt", "text": "go"}));
        let ended = || session.events().iter().filter(|it| it["type"] == "turn_ended").count();
        omp_test_support::wait_until("the turn to end", || ended() == turns);
    }
    session.wait().ok();

    let notices: Vec<_> =
        omp.events_of("noticed").iter().map(|it| it["text"].to_string()).collect();
    assert_eq!(notices.len(), 4, "{notices:?}");
    for (notice, name) in notices.iter().zip(["binary", "empty", "huge", "open"]) {
        assert!(notice.contains(&format!("{name}/SKILL.md")), "{notice}");
    }
    let requests = omp.requests();
    assert!(requests[0].system().contains("good/SKILL.md): Works well"));
    assert!(requests[1].extends(&requests[0]));
}

#[test]
fn imports_are_followed_once_outside_code_and_to_a_limit() {
    let omp = scenario([]);
    omp.write(
        "AGENTS.md",
        "See @docs/a.md, `@code.md` and @types/node.\n\n```\n@code.md\n```\n@gone.md @1.md",
    );
    omp.write("docs/a.md", "First. @../AGENTS.md @\"b c.md\" @a.md");
    omp.write("docs/b c.md", "Second. @a.md @data.py");
    omp.write("docs/data.py", "@../code.md");
    omp.write("code.md", "Quoted.");
    (1..=6).for_each(|n| omp.write(format!("{n}.md"), format!("Level {n}. @{}.md", n + 1)));

    let (system, stderr) = system(&omp, &[]);
    let parts =
        ["See @docs", "First.", "Second.", "@../code.md", "Level 5.", "Level 6.", "Quoted."];
    assert_eq!(parts.map(|part| system.matches(part).count()), [1, 1, 1, 1, 1, 0, 0]);
    let warnings = warnings(&stderr);
    assert_eq!(warnings.len(), 2, "{stderr}");
    assert!(warnings[0].contains("gone.md") && warnings[1].contains("6.md` is left out"));
}

#[test]
fn a_projects_instructions_bring_in_nothing_from_outside_unless_allowed() {
    let omp = scenario([]).with_file("AGENTS.md", "@~/a.md @../home/b.md @link.md @inner.md");
    omp.write("inner.md", "@~/d.md");
    omp.write(".omp/config.yml", "context.allowedPaths: ['~']");
    for folder in [".omp/rules", ".omp/skills/x"] {
        std::fs::create_dir_all(omp.path(folder)).unwrap();
    }
    let links = [
        ("c", "link.md"),
        ("e", ".omp/rules/r.md"),
        ("f", ".omp/skills/x/SKILL.md"),
        ("g", ".omp/SYSTEM.md"),
    ];
    for (target, link) in links {
        symlink(omp.home.join(format!("{target}.md")), omp.path(link)).unwrap();
    }
    "abcdefg".chars().for_each(|name| omp.write_home(format!("{name}.md"), "Private."));
    omp.write_home(".omp/AGENTS.md", "@~/own.md");
    omp.write_home("own.md", "The user's own.");

    let (unasked, stderr) = system(&omp, &[]);
    assert!(!unasked.contains("Private.") && unasked.contains("The user's own."));
    assert_eq!(stderr.matches("outside the workspace, so it is left out").count(), 7, "{stderr}");
    assert_eq!(system(&omp, &["--trust"]).0.matches("Private.").count(), 7);

    // A project that starts no program needs no trust, which must not count as having been given it.
    std::fs::remove_file(omp.path(".omp/config.yml")).unwrap();
    assert!(!system(&omp, &[]).0.contains("Private."));
    omp.write_home(".omp/config.yml", "context.allowedPaths: ['~/a.md']");
    assert_eq!(system(&omp, &[]).0.matches("Private.").count(), 1);
}

#[test]
fn a_rule_with_a_condition_stops_the_calls_that_meet_it_until_the_model_has_read_it() {
    let file = |path: &str| json!({"path": path, "content": "a.unwrap()"});
    let unaware = calls("write", file("src/a.rs"))
        .calls("write", file("src/b.rs"))
        .calls("write", file("notes.md"));
    let again = calls("write", file("src/a.rs"));
    let omp = with_examples([unaware, says("Read."), again, says("Done.")]);
    omp.write(".omp/rules/broken.md", "---\ncondition: a(\n---\nText.");
    let stderr = omp.run(["-p", "go"]).ok().stderr;
    assert!(stderr.contains("broken.md` watches no call: `a(` is not a regular"), "{stderr}");
    let results = omp.last_request().tool_results();
    assert!(results[..2].iter().all(|it| it.ends_with("Outside tests, return the error.")));
    assert!(!omp.path("src").exists() && omp.path("notes.md").exists());

    omp.prompt_again("go on");
    assert!(omp.path("src/a.rs").exists());
}

#[test]
fn a_rule_about_reads_watches_each_of_several_paths() {
    let rule = "---\ncondition: .\nscope: tool:read(*.sql)\n---\nAsk before you read a dump.";
    let omp = scenario([calls("read", json!({"paths": ["a.md", "b.sql:1-5"]})), says("Done.")])
        .with_file(".omp/rules/dumps.md", rule);
    omp.prompt("go");
    assert!(omp.last_request().tool_results()[0].ends_with("Ask before you read a dump."));
}

#[test]
fn a_rule_about_edits_watches_what_a_patch_adds_to_its_files() {
    let patch = |body: &str| {
        calls("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
    };
    let sanitize = patch("*** Update File: a.tsx\n-old: any\n+new\n*** Add File: b.md\n+b: any");
    let omp = scenario([sanitize, patch("*** Update File: a.tsx\n-new\n+new: any"), says("Read.")])
        .with_config("edit.mode: apply_patch")
        .with_file("a.tsx", "old: any\n")
        .with_file(
            ".omp/rules/types.md",
            "---\ncondition: ': any'\nscope: tool:edit(*.{ts,tsx}), tool:bash\n---\nName the type.",
        );
    assert_eq!(omp.run(["-p", "go"]).ok().stderr, "");
    assert!(omp.last_request().tool_results()[1].ends_with("Name the type."));
    assert_eq!(omp.read("a.tsx"), "new\n");
}
