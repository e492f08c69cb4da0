//! The `lsp` tool on pyright and typescript-language-server.

use std::process::Command;
use std::time::Duration;

use omp_test_support::{Reply, Scenario, Value, json, says};

use crate::{installed, scenario, succeed};

const PACKAGES: &str = include_str!("languages/package.json");

fn with_servers() -> Scenario {
    let folder = installed("languages", PACKAGES, |folder| {
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("package.json"), PACKAGES).unwrap();
        succeed(
            Command::new("npm")
                .args(["install", "--ignore-scripts", "--no-audit"])
                .current_dir(folder),
        );
    });
    scenario([]).with_programs_in(folder.join("node_modules/.bin")).with_config("lsp.timeout: 200")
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
fn typescript_language_server_answers_every_action_and_checks_edits() {
    let main = "import { total } from './cart';\r\nexport const row = ['😀', total([1])];\r\nconst label: string = 1;\r\n";
    let omp = with_servers()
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
