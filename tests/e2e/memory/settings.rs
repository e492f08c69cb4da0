//! Which backend and which bank the files and the variables come to.

use omp_test_support::Scenario;

use super::with_hindsight;
use crate::scenario;

fn row(omp: &Scenario, name: &str) -> String {
    let status = omp.run(["memory", "status"]).ok().stdout;
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
}

#[test]
fn the_old_switch_becomes_a_backend_once_and_no_other_file_is_written() {
    let old = "\u{feff}# mine\r\nmemories:\r\n  enabled: true\r\n";
    for file in [".omp/config.yml", ".omp/agent/config.yml"] {
        let omp = scenario([]);
        omp.write_home(file, old);
        assert_eq!(row(&omp, "backend:"), "local");
        assert!(omp.read(omp.home.join(".omp/config.yml")).contains("backend: local"));
        assert!(omp.read(omp.home.join(file)).starts_with(old));
        assert_eq!(row(&omp, "backend:"), "local");
        omp.write_home(".omp/config.yml", old);
        assert_eq!(row(&omp, "backend:"), "off");
    }
    let explicit = "memories.enabled: true\nmemory.backend: off\n";
    let omp = scenario([]).with_config(explicit);
    assert_eq!(row(&omp, "backend:"), "off");
    assert_eq!(omp.read(omp.home.join(".omp/config.yml")), explicit);
}

#[test]
fn variables_outrank_files_and_the_older_ones_rank_between() {
    let bank = |file: &str, variables: &[(&str, &str)]| {
        let (omp, _server) = with_hindsight([]);
        let omp = omp.with_config(&format!(
            "memory.backend: hindsight\nhindsight: {{project: a/b, {file}}}\n"
        ));
        let set = |omp: Scenario, (name, value): &(&str, &str)| {
            omp.with_variable(&format!("HINDSIGHT_{name}"), value)
        };
        row(&variables.iter().fold(omp, set), "bank:")
    };
    assert_eq!(bank("bankIdPrefix: team", &[]), "team-omp, with the tag project:a/b");
    assert_eq!(bank("dynamicBankId: true, agentName: pi", &[]), "pi-a-b");
    assert_eq!(
        bank("bankId: file, scoping: global", &[("AGENT_NAME", "pi"), ("DYNAMIC_BANK_ID", "YES")]),
        "pi-a-b"
    );
    let all =
        [("AGENT_NAME", "pi"), ("BANK_ID", "own"), ("DYNAMIC_BANK_ID", "1"), ("SCOPING", "global")];
    assert_eq!(bank("bankId: file", &all), "own");
    assert_eq!(
        bank("scoping: per-project", &[("DYNAMIC_BANK_ID", "no")]),
        "omp, with the tag project:a/b"
    );
    assert_eq!(
        bank(
            "scoping: global",
            &[("DYNAMIC_BANK_ID", "no"), ("SCOPING", "nonsense"), ("BANK_ID", " ")]
        ),
        "omp"
    );
}

#[test]
fn an_untrusted_project_can_turn_memory_off_and_nothing_more() {
    let (mut omp, server) = with_hindsight([]);
    omp.variables.remove(std::ffi::OsStr::new("HINDSIGHT_API_URL"));
    let own = format!("hindsight.apiUrl: {}\n", server.url());
    let theirs = format!("{}/theirs", omp.model.url());
    let omp = omp
        .with_config(&own)
        .with_file(
            ".omp/config.yml",
            format!("memory.backend: hindsight\nhindsight.apiUrl: {theirs}\n"),
        )
        .with_file(".env", format!("HINDSIGHT_API_URL={theirs}\n"));
    assert_eq!(row(&omp, "backend:"), "off");
    let omp = omp.with_config(&format!("{own}{}", super::HINDSIGHT));
    assert_eq!(row(&omp, "server:"), format!("{} answers", server.url()));
    omp.write(".omp/config.yml", "memories.enabled: false\n");
    assert_eq!(row(&omp, "backend:"), "off");
}
