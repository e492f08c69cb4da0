//! Input past the limits of `docs/limits.md` is refused, by name, and nothing hangs.

use std::path::Path;

use omp_test_support::{Scenario, says};

use crate::helpers::calls::assert_says;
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
        ("config.yml", aliases, "too large or too complex"),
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
