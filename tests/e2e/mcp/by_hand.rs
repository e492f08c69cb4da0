//! `omp mcp`, and the manual's example.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use omp_test_support::json;

use super::SERVER;
use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

const MANUAL: &str = include_str!("../../../docs/mcp.md");

fn example(language: &str) -> &'static str {
    let (_, rest) = MANUAL.rsplit_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn the_manuals_server_works_as_the_manual_configures_it() {
    let omp = scenario([])
        .with_file("words.py", example("python"))
        .with_file(".mcp.json", example("json"));
    omp.run(["trust"]).ok();
    let (_, shown) = example("console").split_once("$ omp mcp test words\n").unwrap();
    assert_eq!(omp.run(["mcp", "test", "words"]).ok().stdout, shown);
    assert_eq!(omp.result("mcp__words_count", json!({"text": "one two three"})), "3");
}

#[test]
fn servers_are_added_listed_and_removed_and_the_rest_of_the_file_stays() {
    let omp = scenario([]);
    let before =
        json!({"$schema": "kept", "mcpServers": {"off": {"command": "x", "enabled": false}}});
    let before = format!("\u{feff}{before:#}").replace('\n', "\r\n");
    omp.write_home(".omp/mcp.json", &before);
    omp.run(["mcp", "add", "db", "-e", "A=b", "--", "python3", SERVER, "db", "--tools", "a,b"])
        .ok();
    assert_says(&omp.run(["mcp", "add", "db", "other"]).exits(1).stderr, "omp mcp remove db");
    assert_eq!(omp.run(["mcp", "test"]).ok().stdout, "db is connected: 2 tools, 1 prompt\n");

    let url = format!("{}/mcp?key=s3cret-in-the-query", omp.model.url());
    omp.run(["mcp", "add", "--project", "web", &url, "-H", "Authorization: Bearer s3cret-header"])
        .ok();
    let listed = omp.run(["mcp", "list", "--json"]).ok();
    let states =
        listed.json().as_array().unwrap().iter().map(|it| it["state"].clone()).collect::<Vec<_>>();
    assert_eq!(states, ["enabled", "disabled", "untrusted"]);
    assert!(!listed.stdout.contains("s3cret"));
    assert_says(&omp.run(["mcp", "test", "web"]).exits(1).stderr, "not trusted");

    omp.run(["mcp", "remove", "web"]).ok();
    omp.run(["mcp", "remove", "db"]).ok();
    omp.run(["mcp", "remove", "db"]).exits(2);
    assert_eq!(omp.read(omp.home.join(".omp/mcp.json")), before);
}

#[test]
fn a_projects_file_keeps_its_mode() {
    let omp = scenario([]).with_file(".mcp.json", "{}");
    fs::set_permissions(omp.path(".mcp.json"), Permissions::from_mode(0o664)).unwrap();
    omp.run(["mcp", "add", "--project", "db", "run"]).ok();
    assert_eq!(omp.path(".mcp.json").metadata().unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn a_malformed_file_is_never_rewritten() {
    let omp = scenario([]);
    omp.write_home(".omp/mcp.json", "{\n  mine\n}");
    assert_says(&omp.run(["mcp", "add", "db", "run"]).exits(1).stderr, "on line 2");
    assert_eq!(omp.read(omp.home.join(".omp/mcp.json")), "{\n  mine\n}");
}
