//! Which lines provably only read. They are judged, and never run.

use std::fs;
use std::process::Command;

use omp_engine::approval::Standing;
use omp_host::{Config, Workspace};

use super::commands;
use super::shell_tests::{Place, place};

fn repository() -> Place {
    let place = place("");
    fs::create_dir(place.config.workspace.root.join("src")).unwrap();
    git(&place, &["init", "-q"]);
    place
}

fn git(place: &Place, arguments: &[&str]) {
    let workspace = &place.config.workspace;
    let mut git = Command::new("git");
    git.env_clear().envs(&workspace.variables).current_dir(&workspace.root);
    assert!(git.args(arguments).output().unwrap().status.success(), "{arguments:?}");
}

fn reads(config: &Config, line: &str) -> bool {
    commands(&line.replace('⏎', "\n"), &config.workspace.cwd, config).only_read
}

#[test]
fn only_a_line_that_provably_reads_is_taken_for_a_reader() {
    let Place { config, .. } = &repository();
    let missed = include_str!("cases/readers.txt").lines().filter(|line| !reads(config, line));
    let taken = include_str!("cases/not_readers.txt").lines().filter(|line| reads(config, line));
    assert_eq!(missed.chain(taken).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn git_is_no_reader_where_a_setting_has_it_start_a_program() {
    for (key, value, is_reader) in [
        ("diff.external", "./x", false),
        ("diff.Odd.name.textconv", "./x", false),
        ("diff.x.command", "./x", false),
        ("filter.x.clean", "./x", false),
        ("filter.lfs.process", "./x", false),
        ("filter.lfs.process", "git-lfs filter-process", true),
        ("log.showSignature", "true", false),
        ("pretty.mine", "%GS", false),
        ("remote.origin.promisor", "true", false),
        ("core.pager", "less", true),
    ] {
        let place = repository();
        git(&place, &["config", "--file", "included", key, value]);
        git(&place, &["config", "include.path", "../included"]);
        assert_eq!(reads(&place.config, "git log -p"), is_reader, "{key}");
        assert!(reads(&place.config, "ls"));
    }
}

#[test]
fn the_settings_of_a_repository_within_the_workspace_count_wherever_git_gets_to_it() {
    let place = repository();
    git(&place, &["init", "-q", "--bare", "bare"]);
    git(&place, &["init", "-q", "module"]);
    for folder in ["bare", "module"] {
        git(&place, &["-C", folder, "config", "diff.external", "./x"]);
    }
    assert!(reads(&place.config, "git status"));
    assert!(
        !reads(&place.config, "cd bare && git log") && !reads(&place.config, "git -C bare log")
    );
    let link = format!("160000,{},module", "1".repeat(40));
    git(&place, &["update-index", "--add", "--cacheinfo", &link]);
    assert!(!reads(&place.config, "git status") && !reads(&place.config, "git -C src status"));
}

#[test]
fn a_program_that_the_path_finds_in_the_project_is_no_reader() {
    let place = repository();
    let own = &place.config.workspace;
    fs::write(own.root.join("src/ls"), "").unwrap();
    let absolute = format!("{}/src:/usr/bin", own.root.display());
    for (path, line) in [(&*absolute, "ls"), ("src:/usr/bin", "ls"), (":/usr/bin", "cd src && ls")]
    {
        let mut variables = own.variables.clone();
        variables.insert("PATH".into(), path.into());
        let config = Config::with_defaults(Workspace::locate(&own.root, variables).unwrap());
        assert!(!reads(&config, line) && reads(&config, "cat a"), "{path}");
    }
}

#[test]
fn a_pattern_in_a_standing_rule_covers_single_commands_and_no_loss() {
    let place = repository();
    let rules = [r#"bash "python3 x.py *", "git *""#.to_owned()];
    let is_covered = |line: &str| {
        let each = commands(line, &place.config.workspace.cwd, &place.config).each;
        Standing::covers_commands(&rules, "bash", &place.judge(line), &each)
    };
    assert!(is_covered("python3 x.py -v 2>&1 | tail -3") && is_covered("cd src && git push"));
    for line in [
        "python3 y.py",
        "python3 x.py; touch a",
        "python3 x.py > a",
        "python3 x.py $(touch a)",
        "A=1 python3 x.py",
        "'python3 x.py /../y'",
        "git push --force",
        "git log; cat .env",
    ] {
        assert!(!is_covered(line), "{line}");
    }
}
