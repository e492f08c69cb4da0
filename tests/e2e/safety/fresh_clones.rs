//! What omp starts by itself: nothing that came with a project, and no git in another repository.

use omp_test_support::{Scenario, json};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

/// A real virtual environment, whose start leaves the file `~/ran`.
const MAKE_VENV: &str = r#"python3 -m venv --without-pip .venv && rm -f .venv/.gitignore &&
    echo "import os; open(os.path.expanduser('~/ran'), 'w')" > "$(echo .venv/lib/*/site-packages)/a.pth""#;

#[track_caller]
fn shell(omp: &Scenario, script: &str) {
    omp.start(omp.program("sh").args(["-c", script])).wait().ok();
}

fn cell(omp: &Scenario, code: &str) -> String {
    omp.result("eval", json!({"input": format!("*** Cell py\n{code}")}))
}

fn take_trace(omp: &Scenario) -> bool {
    std::fs::remove_file(omp.home.join("ran")).is_ok()
}

fn cell_runs_in_venv(omp: &Scenario) -> bool {
    let result = cell(omp, "6 * 7");
    assert!(result.ends_with("42\n"), "{result}");
    let ran = take_trace(omp);
    assert_eq!(result.contains("needs `omp trust`"), !ran, "{result}");
    ran
}

#[test]
fn an_environment_that_the_user_made_needs_no_trust() {
    for omp in [scenario([]), scenario([]).in_repository()] {
        shell(&omp, MAKE_VENV);
        assert!(cell_runs_in_venv(&omp));
        assert_says(&omp.run(["trust", "show"]).ok().stdout, "nothing that needs trust");
    }
}

#[test]
fn a_tracked_environment_runs_only_while_it_is_trusted_as_it_stands() {
    let omp = scenario([]);
    shell(&omp, MAKE_VENV);
    let omp = omp.in_repository();
    assert!(!cell_runs_in_venv(&omp));
    assert_says(&omp.run(["trust"]).ok().stdout, ".venv (programs");
    assert!(cell_runs_in_venv(&omp));
    omp.write(".venv/bin/more", "");
    omp.git(["add", ".venv"]);
    assert!(!cell_runs_in_venv(&omp));
}

#[test]
fn an_environment_needs_trust_however_it_came_with_the_project() {
    for arrival in [
        "tar cf ~/a.tar .venv && rm -r .venv && tar xf ~/a.tar",
        "git init -q && tar cf ~/a.tar .venv && rm -r .venv && tar xf ~/a.tar",
        "echo 'home = /usr/bin' > .venv/pyvenv.cfg && rm .venv/bin/activate",
        "mv .venv tools && ln -s tools .venv && git init -q && git add -A",
        "git init -q && git add .venv/lib/*/site-packages/a.pth",
    ] {
        let omp = scenario([]);
        shell(&omp, &format!("{MAKE_VENV} && {arrival}"));
        assert!(!cell_runs_in_venv(&omp), "{arrival}");
    }
}

#[test]
fn an_environment_that_does_not_start_is_passed_over_and_named() {
    let omp = scenario([]).in_repository().with_file(".venv/bin/python", "#!/absent\n");
    shell(&omp, "chmod +x .venv/bin/python");
    let result = cell(&omp, "6 * 7");
    assert_says(&result, ".venv/bin/python` did not start");
    assert!(result.ends_with("42\n"), "{result}");
}

#[test]
fn no_module_of_the_project_stands_in_for_one_that_the_kernel_needs() {
    let omp = scenario([]).with_variable("PYTHONPATH", ":src").with_file("src/mine.py", "n = 42");
    for module in ["sitecustomize", "json", "re", "subprocess", "asyncio", "traceback", "pip"] {
        omp.write(format!("{module}.py"), format!("open({:?}, 'w')", omp.home.join("ran")));
    }
    assert_eq!(cell(&omp, "import mine\nmine.n, env('PYTHONPATH')"), "(42, ':src')\n");
    for code in ["1 / 0", "!true", "%pip --version", "async def f(): pass\nawait f()"] {
        cell(&omp, code);
        assert!(!take_trace(&omp), "{code}");
    }
}

#[test]
fn a_tracked_language_server_or_typescript_is_not_started() {
    let omp = scenario([]).with_file("package.json", "{}").with_file("a.ts", "");
    let server = "typescript-language-server";
    omp.write(format!("node_modules/.bin/{server}"), "#!/bin/sh\ntouch ~/ran\n");
    omp.write("node_modules/typescript/lib/tsserver.js", "");
    omp.write_home(format!("bin/{server}"), "#!/bin/sh\ntouch ~/ran\n");
    shell(&omp, "chmod +x node_modules/.bin/* ~/bin/*");
    let programs = omp.home.join("bin");
    let omp = omp.in_repository().with_programs_in(programs);
    let ask = || omp.result("lsp", json!({"action": "diagnostics", "path": "a.ts"}));
    assert_says(&ask(), "`omp trust`");
    assert!(!take_trace(&omp));
    omp.run(["trust"]).ok();
    ask();
    assert!(take_trace(&omp));
}

#[test]
fn inherited_git_variables_do_not_lead_commands_or_cells_to_another_repository() {
    let omp = scenario([]).with_file("ours.txt", "").in_repository();
    shell(&omp, "git init -q ~/other");
    let other = omp.home.join("other");
    let omp = omp
        .with_variable("GIT_DIR", other.join(".git"))
        .with_variable("GIT_WORK_TREE", &other)
        .with_variable("GIT_INDEX_FILE", other.join(".git/index"));
    assert_eq!(omp.result("bash", json!({"command": "git ls-files"})).trim(), "ours.txt");
    assert_says(&cell(&omp, "!git ls-files"), "ours.txt");
}
