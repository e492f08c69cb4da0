//! The `lsp` tool on real language servers.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use omp_test_support::{Reply, Scenario, Value, json, says};

use crate::{from_conda_forge, installed, python_with, scenario, succeed};

const PACKAGES: &str = include_str!("languages/package.json");
const TYPESCRIPT_7: &str = r#"{"private": true, "dependencies": {"typescript": "7.1.2"}}"#;
const CLEAN: &str = "No problems found.";

/// The `node_modules` of this `package.json`.
fn from_npm(name: &str, packages: &str) -> PathBuf {
    let folder = installed(name, packages, |folder| {
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("package.json"), packages).unwrap();
        succeed(
            Command::new("npm")
                .args(["install", "--ignore-scripts", "--no-audit"])
                .current_dir(folder),
        );
    });
    folder.join("node_modules")
}

fn with_programs(folder: PathBuf) -> Scenario {
    scenario([]).with_programs_in(folder).with_config("lsp.timeout: 200")
}

fn with_servers() -> Scenario {
    with_programs(from_npm("languages", PACKAGES).join(".bin"))
}

/// Debian's, unpacked into the cache, with the toolchain that built the tests.
fn with_rust_analyzer() -> Scenario {
    // Debian's security archive has newer versions of the first two, which need other libraries.
    let packages =
        "rust-web-analyzer/bookworm rust-web-src/bookworm libstd-rust-web-1.85 libllvm19";
    let folder = installed("rust-analyzer", packages, |folder| {
        std::fs::create_dir_all(folder).unwrap();
        let script = format!(
            "apt-get download {packages} || {{ [ $(id -u) = 0 ] || sudo=sudo; $sudo apt-get update && apt-get download {packages}; }}
            for package in *.deb; do dpkg -x $package . && rm $package || exit; done"
        );
        succeed(Command::new("sh").args(["-c", &script]).current_dir(folder));
    });
    // It is older than the toolchain, whose macro server it cannot use.
    let config = "lsp.timeout: 200\n\
        lsp.servers: {rust-analyzer: {initializationOptions: {procMacro: {enable: false}}}}";
    scenario([])
        .with_config(config)
        .with_programs_in(folder.join("usr/bin"))
        .with_programs_in(PathBuf::from(env!("CARGO")).with_file_name(""))
        .with_variable("LD_LIBRARY_PATH", folder.join("usr/lib/x86_64-linux-gnu"))
        .with_variable("RUST_SRC_PATH", folder.join("usr/src/rustc-1.85.0/library"))
}

/// Makes the calls in one run, in which each result must hold its text.
fn check(omp: &Scenario, steps: &[(&str, Value, &str)]) {
    let reply = steps
        .iter()
        .fold(Reply::default(), |reply, (tool, arguments, _)| reply.calls(tool, arguments.clone()));
    omp.model.then([reply, says("done")]);
    omp.spawn(["-p", "go"]).wait_up_to(Duration::from_secs(400)).ok();
    let results = omp.last_request().tool_results();
    assert_eq!(results.len(), steps.len());
    for (result, (_, arguments, wanted)) in results.iter().zip(steps) {
        assert!(
            result.contains(wanted),
            "{arguments} gave {result:?}, without {wanted:?}, in {results:#?}"
        );
    }
}

fn at(action: &str, path: &str, line: usize, symbol: &str) -> Value {
    json!({"action": action, "path": path, "line": line, "symbol": symbol, "new_name": "sum_of"})
}

fn problems<'a>(path: &str, wanted: &'a str) -> (&'a str, Value, &'a str) {
    ("lsp", at("diagnostics", path, 0, ""), wanted)
}

fn shell(command: &str) -> (&str, Value, &str) {
    ("bash", json!({"command": command}), "")
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "edits": [{"old_text": old, "new_text": new}]})
}

#[test]
fn pyright_answers_every_action_and_checks_edits() {
    let main =
        "\u{feff}from cart import total\r\n\r\nprint(\"😀\", total([1]))\r\nlabel: str = 1\r\n";
    let omp = with_servers()
        .with_file("pyproject.toml", "")
        .with_file("cart.py", "def total(items: list[int]) -> int:\n    return sum(items)\n")
        .with_file("my main.py", main);
    let uses = "cart.py:1: def total(items: list[int]) -> int:\nmy main.py:1: from cart import total\nmy main.py:3:";
    check(
        &omp,
        &[
            ("lsp", at("references", "cart.py", 1, "total"), uses),
            (
                "lsp",
                at("diagnostics", "my main.py", 0, ""),
                "my main.py:4: error: Type \"Literal[1]\"",
            ),
            ("lsp", at("diagnostics", "cart.py", 0, ""), "No problems found."),
            ("lsp", at("definition", "my main.py", 3, "total"), "cart.py:1: def total("),
            ("lsp", at("hover", "my main.py", 3, "total"), "def total(items: list[int]) -> int"),
            ("lsp", at("symbols", "cart.py", 0, ""), "1: function total"),
            ("lsp", at("symbols", "cart.py", 0, "label"), "my main.py:4: variable label"),
            ("bash", json!({"command": "echo 'from cart import total' > late.py"}), ""),
            ("lsp", at("rename", "my main.py", 3, "total"), "Changed `late.py` (+1 -1) at line"),
            (
                "edit",
                edit("cart.py", "sum(items)", "sum(itmes)"),
                "by pyright:\ncart.py:2: error: \"itmes\" is not defined",
            ),
        ],
    );
    assert_eq!(omp.read("my main.py"), main.replace("total", "sum_of"));
}

#[test]
fn pyright_finds_each_projects_own_environment_and_what_is_installed_later() {
    let omp = with_servers().in_repository();
    for project in ["services/api", "services/jobs"] {
        omp.write(format!("{project}/pyproject.toml"), "");
        omp.write(format!("{project}/main.py"), "import mydep\n\nmydep.run()\n");
        let environment = omp.path(format!("{project}/.venv"));
        succeed(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(environment));
    }
    let install = |project: &str| {
        format!(
            "cd services/{project}/.venv/lib/*/site-packages && echo 'def run(): ...' > mydep.py"
        )
    };
    check(
        &omp,
        &[
            shell(&install("api")),
            problems("services/api/main.py", CLEAN),
            ("lsp", at("definition", "services/api/main.py", 3, "run"), "mydep.py:1: def run()"),
            problems("services/jobs/main.py", "Import \"mydep\" could not be resolved"),
            shell(&install("jobs")),
            problems("services/jobs/main.py", CLEAN),
        ],
    );
}

#[test]
fn pylsp_takes_its_settings() {
    let programs = python_with("pylsp", "languages/requirements.txt").join("bin");
    let style = json!({"pylsp": {"plugins": {"pycodestyle": {"maxLineLength": 10}}}});
    let servers = json!({"pylsp": {"settings": style}});
    let omp = scenario([])
        .with_programs_in(programs)
        .with_config(&json!({"lsp": {"timeout": 200, "servers": servers}}).to_string())
        .with_file("setup.py", "")
        .with_file("a.py", "number = 1234567890\n");
    check(&omp, &[problems("a.py", "line too long"), problems("a.py", "line too long")]);
}

#[test]
fn gopls_sees_changes_to_other_files_and_to_the_manifest() {
    let main = "package main\n\nimport \"m/lib\"\n\nfunc main() { lib.F() }\n";
    let omp = with_programs(from_conda_forge("gopls=0.20.0 go-nocgo=1.26.3").join("bin"))
        .with_variable("GOPROXY", "off")
        .with_variable("CGO_ENABLED", "0")
        .with_file("app/go.mod", "module m\n\ngo 1.22\n")
        .with_file("app/lib/l.go", "package lib\n\nfunc F() {}\n")
        .with_file("app/main.go", main);
    check(
        &omp,
        &[
            problems("app/main.go", CLEAN),
            shell("sed -i s/F/G/ app/lib/l.go"),
            problems("app/main.go", "app/main.go:5: error: undefined: lib.F"),
            ("edit", edit("app/lib/l.go", "G()", "F()"), ""),
            problems("app/main.go", CLEAN),
            shell("sed -i 's/module m/module n/' app/go.mod"),
            problems("app/main.go", "could not import m/lib"),
            shell("sed -i 's/module n/module m/' app/go.mod"),
            problems("app/main.go", CLEAN),
            ("lsp", at("references", "app/lib/l.go", 3, "F"), "app/main.go:5: func main()"),
        ],
    );
}

#[test]
fn clangd_sees_changes_to_headers_even_ignored_ones() {
    let omp = with_programs(from_conda_forge("clang-tools=22.1.0").join("bin"))
        .with_file("compile_flags.txt", "-std=c11\n")
        .with_file(".gitignore", "made.h\n")
        .with_file("a.h", "int total(void);\n")
        .with_file("made.h", "enum { ONE };\n")
        .with_file(
            "a.c",
            "#include \"a.h\"\n#include \"made.h\"\nint f(void) { return total() + ONE; }\n",
        );
    check(
        &omp,
        &[
            problems("a.c", CLEAN),
            ("lsp", at("definition", "a.c", 3, "total"), "a.h:1: int total(void);"),
            shell("echo 'int total(int);' > a.h"),
            problems("a.c", "a.c:3: error: Too few arguments"),
            shell("echo 'int total(void);' > a.h"),
            problems("a.c", CLEAN),
            shell("echo 'enum { OTHER };' > made.h"),
            problems("a.c", "undeclared identifier 'ONE'"),
        ],
    );
}

#[test]
fn rust_analyzer_waits_for_the_compiler_and_owns_up_to_a_file_that_it_skips() {
    let library =
        "mod eat;\npub fn f(text: String) {\n    eat::eat(text.clone());\n    eat::eat(text);\n}\n";
    let omp = with_rust_analyzer()
        .with_file("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n")
        .with_file("src/eat.rs", "pub fn eat(_: String) {}\n")
        .with_file("src/stray.rs", "fn f() -> u8 { missing }\n")
        .with_file("src/lib.rs", library);
    check(
        &omp,
        &[
            problems("src/lib.rs", CLEAN),
            shell("sed -i 's/.clone()//' src/lib.rs"),
            problems("src/lib.rs", "src/lib.rs:4: error: use of moved value"),
            shell("echo '// The same error stays.' >> src/lib.rs"),
            problems("src/lib.rs", "src/lib.rs:4: error: use of moved value"),
            shell("sed -i '3d' src/lib.rs"),
            problems("src/lib.rs", CLEAN),
            shell(
                "echo 'lints.rust.missing_docs = \"deny\"' | cat - Cargo.toml > new && mv new Cargo.toml",
            ),
            problems("src/lib.rs", "error: missing documentation"),
            shell("sed -i 1d Cargo.toml"),
            problems("src/stray.rs", "not included"),
            ("lsp", at("definition", "src/lib.rs", 3, "eat#2"), "src/eat.rs:1: pub fn eat("),
        ],
    );
}

#[test]
fn typescript_language_server_answers_every_action_and_checks_edits() {
    check_typescript(with_servers());
}

#[test]
fn a_project_on_typescript_7_is_served_by_its_own_compiler() {
    let omp = with_servers().in_repository();
    let packages = from_npm("typescript-7", TYPESCRIPT_7);
    std::os::unix::fs::symlink(packages, omp.path("node_modules")).unwrap();
    check_typescript(omp);
}

fn check_typescript(omp: Scenario) {
    let main = "import { total } from './cart';\r\nexport const row = ['😀', total([1])];\r\nconst label: string = 1;\r\n";
    let omp = omp
        .with_file("tsconfig.json", r#"{"compilerOptions": {"strict": true, "lib": ["es5"]}}"#)
        .with_file(
            "cart.ts",
            "export function total(items: number[]) {\n  return items.length;\n}\n",
        )
        .with_file("main.ts", main);
    check(
        &omp,
        &[
            (
                "lsp",
                at("diagnostics", "main.ts", 0, ""),
                "main.ts:3: error: Type 'number' is not assignable",
            ),
            ("lsp", at("diagnostics", "cart.ts", 0, ""), "No problems found."),
            ("lsp", at("definition", "main.ts", 2, "total"), "cart.ts:1: export function total("),
            ("lsp", at("references", "cart.ts", 1, "total"), "main.ts:2: export const row"),
            ("lsp", at("hover", "main.ts", 2, "total"), "total(items: number[]): number"),
            ("lsp", at("symbols", "cart.ts", 0, ""), "1: function total"),
            ("bash", json!({"command": "echo 'import { total } from \"./cart\";' > late.ts"}), ""),
            ("lsp", at("rename", "cart.ts", 1, "total"), ".\nChanged `main.ts` (+2 -2) at lines"),
            (
                "edit",
                edit("cart.ts", "length", "lenght"),
                "cart.ts:2: error: Property 'lenght' does not exist",
            ),
        ],
    );
    assert_eq!(omp.read("main.ts"), main.replace("total", "sum_of"));
}
