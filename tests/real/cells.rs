//! Cells with real packages, and on other interpreters than the machine's own.

use std::path::PathBuf;
use std::process::Command;

use omp_engine::cells::{GRAMMAR, parse};
use omp_test_support::{Said, Scenario, Value, json};

use crate::{file, from_conda_forge, installed, python_with, scenario, succeed};

fn analysis_environment() -> PathBuf {
    python_with("analysis", "cells/requirements.txt")
}

fn using(section: &str, interpreter: PathBuf) -> Scenario {
    scenario([]).with_config(&json!({section: {"interpreter": interpreter}}).to_string())
}

#[test]
fn an_analysis_in_the_projects_environment_gives_a_table_and_a_png() {
    let omp = scenario([]).with_file("sales.csv", "region,total\nnorth,3\nsouth,4\nnorth,5\n");
    std::os::unix::fs::symlink(analysis_environment(), omp.path(".venv")).unwrap();
    let load = "*** Cell py:\"load\" t:2m\nimport matplotlib.pyplot as plt, pandas as pd\n\
                sums = pd.read_csv('sales.csv').groupby('region').sum()\nsums";
    let plot = "sums.plot.bar()\nplt.show()\nplt.plot([1, 2])\nplt.gcf()";
    let results = omp.eval([load, plot, "plt.get_fignums()"]);
    assert!(
        results[0].ends_with("        total\nregion       \nnorth       8\nsouth       4\n"),
        "{results:?}"
    );
    assert!(results[1].starts_with("(2 images)"), "{results:?}");
    assert_eq!(results[2], "[]\n");
    let history = omp.last_request().history();
    assert_eq!(history.iter().filter(|said| **said == Said::Image("image/png".into())).count(), 2);

    omp.run_with_input(["eval", "--images", "out"], format!("{load}.plot()")).ok();
    assert!(std::fs::read(omp.path("out/image-1.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn what_the_grammar_accepts_parses_the_same() {
    let mut python = Command::new(analysis_environment().join("bin/python"));
    let accepted = succeed(python.arg(file("cells/sample_grammar.py")).arg(GRAMMAR));
    let accepted: Vec<Value> = serde_json::from_str(&accepted).unwrap();
    assert!((500..2500).contains(&accepted.len()), "it accepted {} of 3000", accepted.len());
    for sample in accepted {
        let parsed = parse(sample["input"].as_str().unwrap()).unwrap();
        assert_eq!(json!(parsed.cells), sample["cells"], "{}", sample["input"]);
        assert!(!parsed.aborted && parsed.stray.is_empty(), "{}", sample["input"]);
    }
}

#[test]
fn the_runner_works_on_the_oldest_python_and_a_new_one() {
    for version in ["3.9", "3.14"] {
        let omp =
            using("python", from_conda_forge(&format!("python={version}")).join("bin/python"));
        assert!(omp.run(["setup"]).ok().stdout.starts_with(&format!("Python: {version}.")));
        omp.check_cells("py", include_str!("../cases/python-cells.txt"));
    }
}

#[test]
fn a_package_that_pip_replaces_is_imported_anew() {
    let omp = scenario([]);
    succeed(Command::new("python3").args(["-m", "venv"]).arg(omp.path(".venv")));
    let install = |version| {
        format!(
            r#"*** Cell py t:2m
import zipfile
with zipfile.ZipFile("own-{version}-py3-none-any.whl", "w") as wheel:
    wheel.writestr("own.py", "version = {version}")
    wheel.writestr("own-{version}.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: {version}")
    wheel.writestr("own-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
    wheel.writestr("own-{version}.dist-info/RECORD", "own.py,,")
%pip install --quiet --no-index own-{version}-py3-none-any.whl
import own
own.version"#
        )
    };
    assert_eq!(omp.eval([&*install(1), &*install(20)]), ["1\n", "20\n"]);
}

#[test]
fn javascript_and_typescript_run_on_bun_and_on_a_new_node() {
    let bun = installed("bun", "bun@1.5.0", |folder| {
        succeed(Command::new("npm").args(["install", "bun@1.5.0", "--prefix"]).arg(folder));
    });
    for program in
        [bun.join("node_modules/.bin/bun"), from_conda_forge("nodejs=26").join("bin/node")]
    {
        using("js", program.clone()).check_cells("js", include_str!("../cases/js-cells.txt"));
        let typed = "*** Cell ts\nconst n: number = await 6;\nn * 7";
        let omp = using("js", program).with_file(".env", "DATABASE_URL=live\n");
        omp.write("bunfig.toml", "preload = ['./preload.js']");
        omp.write("preload.js", "process.env.DATABASE_URL = 'preloaded'");
        let results = omp.eval([typed, "*** Cell js\n'DATABASE_URL' in process.env"]);
        assert_eq!(results, ["42\n", "false\n"]);
    }
}
