//! `config.yml` in its layers, and `omp config`.

use omp::SETTINGS;
use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use omp_host::settings::{Definition, Untrusted};
use omp_test_support::{Scenario, Value, json};

use crate::scenario;

fn get(omp: &Scenario, key: &str) -> Value {
    omp.run(["config", "get", key, "--json"]).ok().json()
}

fn user_file(omp: &Scenario) -> String {
    omp.read(omp.home.join(".omp/config.yml"))
}

#[test]
fn each_layer_outranks_the_one_below_and_maps_merge() {
    let omp = scenario([]).with_config("modelRoles.smol: user/b\ndefaultThinkingLevel: low");
    omp.write_home(
        ".omp/agent/config.yml",
        "modelRoles: {smol: old/a, slow: old/a}\nstartup: {quiet: true}",
    );
    assert_eq!(get(&omp, "modelRoles"), json!({"smol": "user/b", "slow": "old/a"}));
    assert_snapshot!(omp.run(["config", "get", "defaultThinkingLevel"]), @r"
    low
    [exit 0]
    ");

    omp.write(".omp/config.yml", "defaultThinkingLevel: off");
    assert_eq!(get(&omp, "defaultThinkingLevel"), "off");
    omp.write("extra.yml", "defaultThinkingLevel: max");
    let run = omp.run(["config", "get", "defaultThinkingLevel", "--config", "extra.yml"]);
    assert_eq!(run.stdout, "max\n");
    assert!(omp.run(["config", "--config", "gone.yml"]).exits(2).stderr.contains("gone.yml"));
}

#[test]
fn the_users_file_is_not_a_projects_when_omp_runs_in_the_home_folder() {
    let omp = scenario([]).with_config("modelRoles.smol: mine/a");
    let run = omp.run(["config", "get", "modelRoles.smol", "--cwd", omp.home.to_str().unwrap()]);
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("mine/a\n", ""));
}

#[test]
fn an_untrusted_project_cannot_choose_the_model() {
    let omp = scenario([]).with_file(".omp/config.yml", "modelRoles.default: theirs/model");
    assert_eq!(get(&omp, "modelRoles.default"), omp_test_support::Protocol::Chat.model());
    let warning = omp.run(["config", "get", "modelRoles.default"]).stderr;
    assert!(warning.contains("`modelRoles.default`") && warning.contains("omp trust"), "{warning}");
}

#[test]
fn mistakes_are_named_with_their_file() {
    let omp = scenario([]).with_config("defaultThinkinLevel: low\nthinkingBudgets: {low: lots}\n");
    assert_snapshot!(omp.run(["config", "get", "thinkingBudgets"]), @r"
    {}
    warning: [scratch]/home/.omp/config.yml: unknown setting `defaultThinkinLevel`; did you mean `defaultThinkingLevel`?
    warning: [scratch]/home/.omp/config.yml: bad value for `thinkingBudgets.low`: expected a whole number, 0 or more; it is ignored
    [exit 0]
    ");
    let before = user_file(&omp);
    let refused = omp.run(["config", "set", "defaultThinkingLevel", "hihg"]).exits(2);
    assert!(refused.stderr.contains("`high`"), "{refused}");
    let unknown = omp.run(["config", "set", "modelRole.smol", "a/b"]).exits(2);
    assert!(unknown.stderr.contains("did you mean `modelRoles`?"), "{unknown}");
    assert_eq!(user_file(&omp), before);
}

#[test]
fn a_file_that_does_not_parse_stops_the_run_and_is_never_overwritten() {
    let broken = "# mine\ndefaultThinkingLevel: low\nmodelRoles: smol: a/b\n";
    let omp = scenario([]).with_config(broken);
    for command in ["config set modelRoles.slow a/b", "config reset modelRoles", "models"] {
        let error = omp.run(command.split(' ')).exits(1).stderr;
        assert!(error.contains("config.yml") && error.contains("line 3"), "{error}");
    }
    assert_eq!(user_file(&omp), broken);
    assert_snapshot!(omp.run(["config", "path"]), @r"
    [scratch]/home/.omp/config.yml
    [exit 0]
    ");
}

#[test]
fn a_projects_file_that_never_ends_is_refused() {
    let omp = scenario([]).with_file(".omp/other", "");
    std::os::unix::fs::symlink("/dev/zero", omp.path(".omp/config.yml")).unwrap();
    assert!(omp.run(["config"]).exits(1).stderr.contains("or a device, not a file"));
}

#[test]
fn saves_at_the_same_moment_all_count() {
    let omp = scenario([]).with_config("# mine\n");
    let keys: Vec<_> = (0..12).map(|number| format!("modelRoles.role{number}")).collect();
    let saves: Vec<_> = keys.iter().map(|key| omp.spawn(["config", "set", key, "a/b"])).collect();
    for save in saves {
        save.wait().ok();
    }
    assert_eq!(user_file(&omp).matches(": a/b\n").count(), keys.len());
    assert!(user_file(&omp).starts_with("# mine\nmodelRoles:\n"));
}

#[test]
fn a_save_goes_through_a_link_keeps_comments_and_is_private() {
    let omp = scenario([]);
    let (link, target) = (omp.home.join(".omp/config.yml"), omp.home.join("dotfiles/omp.yml"));
    omp.write(&target, "# mine\ndefaultThinkingLevel: low # cheap\n");
    std::os::unix::fs::symlink("../dotfiles/omp.yml", &link).unwrap();

    omp.run(["config", "set", "defaultThinkingLevel", "MAX"]).ok();
    omp.run(["config", "set", "disabledProviders", "groq, xai"]).ok();
    assert_eq!(
        omp.read(&target),
        "# mine\ndefaultThinkingLevel: max # cheap\ndisabledProviders: [\"groq\",\"xai\"]\n"
    );
    assert!(link.is_symlink());
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert_eq!(
        omp.run(["config", "reset", "disabledProviders"]).stdout,
        "disabledProviders = []\n"
    );
    assert_eq!(omp.read(&target), "# mine\ndefaultThinkingLevel: max # cheap\n");
}

#[test]
fn a_save_that_another_layer_outranks_says_so() {
    let omp = scenario([]).with_file(".omp/config.yml", "defaultThinkingLevel: off");
    assert_snapshot!(omp.run(["config", "set", "defaultThinkingLevel", "low"]), @r"
    defaultThinkingLevel = off
    note: `defaultThinkingLevel` has its value here from [scratch]/project/.omp/config.yml
    [exit 0]
    ");
}

#[test]
fn the_manual_lists_every_setting() {
    let manual = crate::manual::read_page("settings.md");
    let (prose, _) = manual.split_once("-->\n").unwrap();
    let mut expected = format!("{prose}-->\n");
    for area in SETTINGS.0 {
        let heading = "| Key | Default | Meaning | Untrusted project |\n|---|---|---|---|";
        writeln!(expected, "\n### {}\n\n{heading}", area.name).unwrap();
        expected.extend(area.settings.iter().map(|setting| row(*setting)));
    }
    crate::manual::hold_page("settings.md", &expected);
}

fn row(setting: &dyn Definition) -> String {
    let (facts, choices) = (setting.facts(), setting.options());
    let (entry, default) = match setting.default_value() {
        Value::Object(map) if map.is_empty() => (".<name>", String::new()),
        Value::Null => ("", String::new()),
        Value::String(text) if text.is_empty() => ("", String::new()),
        Value::String(text) => ("", format!("`{text}`")),
        value => ("", format!("`{value}`")),
    };
    let mut meaning = facts.about.replace('|', "\\|");
    if choices
        .iter()
        .any(|choice| choice != "true" && choice != "false" && !meaning.contains(choice))
    {
        write!(meaning, " Choices: `{}`.", choices.join("`, `")).unwrap();
    }
    if let Some(variable) = facts.variable {
        write!(meaning, " Variable: `{variable}`.").unwrap();
    }
    let project = match facts.untrusted {
        Untrusted::Nothing => "",
        Untrusted::Tighten => "may tighten",
        Untrusted::Set => "may set",
    };
    format!("| `{}{entry}` | {default} | {meaning} | {project} |\n", setting.key())
}
