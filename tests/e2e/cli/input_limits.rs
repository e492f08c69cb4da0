//! Input past the limits of `docs/limits.md` is refused, by name, and nothing hangs.

use std::path::Path;

use omp_test_support::{Scenario, json, says};

use crate::helpers::calls::{Calling, assert_says};
use crate::{OMP, scenario};

/// Under `~/.omp`, with its limit.
const FOUND: [(&str, &str); 10] = [
    ("config.yml", "4 MiB"),
    ("models.yml", "4 MiB"),
    ("auth.json", "4 MiB"),
    ("mcp.json", "4 MiB"),
    ("hooks/a.yml", "4 MiB"),
    ("tools/a.yml", "4 MiB"),
    ("skills/a/SKILL.md", "1 MiB"),
    ("rules/a.md", "1 MiB"),
    ("agents/a.md", "1 MiB"),
    ("AGENTS.md", "1 MiB"),
];

/// What a run says once `make` has put something in a file's place.
fn said_of(path: &str, make: impl FnOnce(&Scenario, &Path)) -> String {
    let omp = scenario([says("Done.")]);
    let place = omp.home.join(".omp").join(path);
    omp.write(&place, "");
    make(&omp, &place);
    let said = omp.run(["-p", "go"]).stderr;
    assert_says(&said, path);
    said
}

/// It takes no room on the disk.
fn huge(path: &Path) {
    std::fs::File::create(path).unwrap().set_len(2 << 30).unwrap();
}

fn pipe(omp: &Scenario, path: &Path) {
    let _ = std::fs::remove_file(path);
    omp.start(omp.program("mkfifo").arg(path)).wait().ok();
}

#[test]
fn a_huge_file_or_a_pipe_in_a_files_place_is_named() {
    for (path, limit) in FOUND {
        assert_says(&said_of(path, |_, place| huge(place)), &format!("over the limit of {limit}"));
        // The next name in the list of context files is tried.
        if path != "AGENTS.md" {
            assert_says(&said_of(path, pipe), "it is a pipe");
        }
    }
}

#[test]
fn a_named_file_may_be_a_pipe_if_something_writes_to_it() {
    let omp = scenario([says("Done.")]);
    huge(&omp.path("huge"));
    pipe(&omp, &omp.path("pipe"));
    for command in ["-p @", "eval ", "import "] {
        for (file, cause) in [("huge", "over the limit of"), ("pipe", "nothing was written to it")]
        {
            assert_says(&omp.run(format!("{command}{file}").split(' ')).exits(1).stderr, cause);
        }
    }
    let script = r#""$0" -p --config /dev/null @<(echo Written)"#;
    omp.start(omp.program("bash").args(["-c", script, OMP])).wait().ok();
    assert_says(&omp.last_request().user_messages()[0], "Written");
}

#[test]
fn nesting_aliases_and_counts_have_limits() {
    let lines = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let aliases =
        "a0: &a0 [x]\n".to_owned() + &lines(40, |n| format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    for (path, text, cause) in [
        ("config.yml", "[".repeat(100_000), "limit"),
        ("config.yml", aliases, "over the limit of 100000 values"),
        ("config.yml", format!("a: {}{}", "[".repeat(70), "]".repeat(70)), "limit of 64 levels"),
        ("config.yml", lines(2001, |n| format!("k{n}: 1\n")), "2000 keys"),
        (
            "models.yml",
            "providers:\n".to_owned() + &lines(257, |n| format!(" p{n}: {{}}\n")),
            "256 providers",
        ),
        ("mcp.json", "{\"a\":".repeat(100_000), "nesting depth"),
        (
            "rules/a.md",
            format!("---\n{}---\nText.", lines(201, |n| format!("k{n}: 1\n"))),
            "200 keys",
        ),
    ] {
        assert_says(&said_of(path, |omp, place| omp.write(place, text)), cause);
    }
}

#[test]
fn of_too_many_definitions_the_rest_are_left_out_with_one_warning_a_kind() {
    let omp = scenario([says("Done.")]);
    for number in 0..502 {
        omp.write(format!(".omp/skills/s{number:03}/SKILL.md"), "Text.");
        omp.write(format!(".omp/agents/a{number:03}.md"), "Text.");
    }
    for number in 0..2000 {
        std::fs::create_dir_all(omp.path(format!(".omp/rules/{number}"))).unwrap();
    }
    let said = omp.run(["-p", "go"]).ok().stderr;
    assert_eq!(said.lines().count(), 3, "{said}");
    for limit in ["over 500 skills", "over 500 agents", "over 2000 folders of rules"] {
        assert_says(&said, limit);
    }
    let system = omp.last_request().system();
    assert!(system.contains("s499") && !system.contains("s500"));
}

#[test]
fn a_link_to_nothing_in_a_files_place_is_named() {
    let break_link = |place: &Path| {
        std::fs::remove_file(place).unwrap();
        std::os::unix::fs::symlink("gone", place).unwrap();
    };
    for (path, _) in FOUND {
        said_of(path, |_, place| break_link(place));
    }
    for path in [".claude/settings.json", ".claude", ".omp", ".omp/hooks"] {
        let omp = scenario([says("Done.")]);
        omp.write(path, "");
        break_link(&omp.path(path));
        assert_says(&omp.run(["-p", "go"]).stderr, &format!("{path}` links to nothing"));
    }
}

#[test]
fn settings_that_would_lose_a_restriction_are_refused() {
    let many = json!({"permissions": {"deny": vec!["Read(a)"; 2001]}}).to_string();
    for (text, cause) in [
        (r#"{"permissions": {"deny": ["Bash"], "deny": []}}"#, "`deny` stands twice"),
        (r#"{"permissions": {"deny": ["Bash"]}, "permissions": {}}"#, "`permissions` stands twice"),
        (r#"{"hooks": {"PreToolUse": [], "PreToolUse": []}}"#, "`PreToolUse` stands twice"),
        (r#"{"deny": ["Bash"]}"#, "`deny` belongs within `permissions`"),
        (r#"{"permissions": {"Deny": ["Bash"]}}"#, "`Deny` must be written `deny`"),
        (&many, "limit of 2000 rules"),
    ] {
        let omp = scenario([]).with_file(".claude/settings.json", text);
        assert_says(&omp.run(["-p", "go"]).exits(1).stderr, cause);
    }
}

#[test]
fn a_mistyped_path_does_not_become_the_system_prompt() {
    let omp = scenario([says("Done.")]).with_file("prompts/a.md", "Text.");
    for given in ["prompts/b", "b.md", "prompts", "./my prompts/a.md"] {
        assert_says(
            &omp.run(["--system-prompt", given, "-p", "go"]).exits(1).stderr,
            "cannot read",
        );
    }
    omp.run([
        "--system-prompt",
        "Follow docs/b.md",
        "--append-system-prompt",
        "/no_think",
        "-p",
        "go",
    ])
    .ok();
    let system = omp.last_request().system();
    assert!(system.starts_with("Follow docs/b.md") && system.contains("/no_think"));
}

#[test]
fn other_agents_servers_are_read_from_any_valid_file_and_a_faulty_one_is_named() {
    let omp = scenario([]);
    let listed = |path: &str, text: &[u8]| {
        omp.write(omp.home.join(path), text);
        let run = omp.run(["doctor"]);
        run.stdout + &run.stderr
    };
    let valid = b"seen = 2026-01-01T00:00:00Z\n[mcp_servers.dated]\ncommand = 'true'\nenv = {\n A = '1',\n}\n";
    assert_says(&listed(".codex/config.toml", valid), "dated");
    for deep in [format!("a = {}", "[".repeat(50_000)), format!("[{}a]", "a.".repeat(100_000))] {
        assert_says(&listed(".codex/config.toml", deep.as_bytes()), "config.toml is not valid");
    }
    assert_says(&listed(".claude.json", b"{\"a\": \"caf\xe9\"}"), "is not UTF-8");
    let fraction = br#"{"mcpServers": {"a": {"command": "true", "timeout": 5000.0}}}"#;
    assert!(!listed(".omp/mcp.json", fraction).contains("must be"));
}

#[test]
fn a_definition_that_is_left_out_is_named_when_it_is_missed() {
    let omp = scenario([says("Done.")])
        .with_file(".omp/rules/a/b/c/d/e.md", "Text.")
        .with_file(".omp/skills/a/SKILL.md", "---\nname: release\nText.");
    assert_says(&omp.run(["-p", "go"]).ok().stderr, "over 3 folders deep");
    for number in 0..=500 {
        omp.write(format!(".omp/commands/c{number:03}.md"), "Text.");
    }
    assert_says(&omp.run(["-p", "/c500"]).stderr, "over 500 commands");
    assert_says(&omp.run(["-p", "/skill:release"]).stderr, "may have been left out");
}

#[test]
fn a_search_does_not_wait_for_an_endless_ignore_file() {
    let omp = scenario([]).with_file("a", "needle").with_file("b/c", "needle").with_file("d/e", "");
    pipe(&omp, &omp.path("b/.ignore"));
    huge(&omp.path("d/.ignore"));
    let grep = |path| ("grep", json!({"pattern": "needle", "path": path}));
    let [whole, within] = omp.results([grep("."), grep("b")]);
    assert_says(&whole, "needle");
    assert_says(&whole, "Could not search 2 paths");
    assert_says(&within, "b/.ignore is a pipe");
}

#[test]
fn a_session_that_nests_too_deeply_is_told_of_the_limit() {
    let line = format!("{{\"type\":\"session\",\"a\":{}{}}}\n", "[".repeat(129), "]".repeat(129));
    let omp = scenario([]).with_file(
        "s.jsonl",
        format!("{{\"type\":\"session\",\"id\":\"a\",\"cwd\":\"/\"}}\n{line}"),
    );
    assert_says(&omp.run(["import", "s.jsonl"]).exits(1).stderr, "limit of 128 levels");
}
