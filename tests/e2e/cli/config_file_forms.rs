//! Files as people really save them mean the same as clean ones, or get a message that names the cause.

use omp_test_support::{KEY, Scenario, json, says};

use crate::helpers::calls::assert_says;
use crate::scenario;

type Save = fn(&str) -> Vec<u8>;

const WAYS: [(&str, Save); 6] = [
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("a byte order mark", |text| format!("\u{feff}{text}").into()),
    ("UTF-16 from Windows", |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
    ("big-endian UTF-16", |text| utf16(text, u16::to_be_bytes)),
    ("blank lines", |text| format!("\n{text}\n\n").into()),
];

const CONFIG: &str = "# 日本語\ndefaultThinkingLevel: low\n";
const SERVERS: &str = "{\n  // 日本語\n  \"mcpServers\": {\n    \"db\": {\"command\": \"café\", \"enabled\": false},\n  },\n}\n";
const DEFINITION: &str = "---\ndescription: Café 日本語\n---\nDo $1.\nThen stop.\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

/// All that omp makes of one file of each kind.
fn outcome(omp: &Scenario, save: Save) -> Vec<String> {
    let models = format!(
        "providers:\n  scripted:\n    baseUrl: {}/v1\n    models:\n      - {{id: café, reasoning: true}}\n",
        omp.model.url()
    );
    let saved_key = format!("{{\n  \"Scripted\": \"{KEY}\"\n}}\n");
    for (path, text) in [
        ("config.yml", CONFIG),
        ("models.yml", &models),
        ("auth.json", &saved_key),
        ("mcp.json", SERVERS),
        ("hooks/greet.yml", "on: turn_start\ncommand: [echo, '{\"context\": \"Café\"}']\n"),
        ("tools/count.yml", "description: Café\ncommand: wc\n"),
    ] {
        omp.write_home(format!(".omp/{path}"), save(text));
    }
    for (path, text) in [
        ("AGENTS.md", "# Café\nSee @more.md\n"),
        ("more.md", "Use\ntabs.\n"),
        (".env", "# mine\nDB_PASSWORD=sup3r-s3cret-value\nPORT=80\n"),
        (".omp/skills/a/SKILL.md", DEFINITION),
        (".omp/rules/a.md", DEFINITION),
        (".omp/commands/a.md", DEFINITION),
        (".omp/agents/a.md", DEFINITION),
        ("a.txt", "Attached\ncafé.\n"),
        ("cells.txt", "*** Cell py:\"café\"\nx = 1\nprint(x)\n*** End\n"),
    ] {
        omp.write(path, save(text));
    }
    let prompt = ["--model", "scripted/café", "-p", "/a sup3r-s3cret-value", "@a.txt"];
    let runs = [
        omp.run_with_input(prompt, save("Piped\ncafé.\n")),
        omp.run(["mcp", "list"]),
        omp.run(["eval", "--dry-run", "cells.txt"]),
    ];
    let request = omp.last_request();
    // Blank lines in what the model reads stay as they are.
    let sent = format!("{:?} {}", request.header("authorization"), request.body).replace("\\n", "");
    runs.into_iter().map(|run| run.ok().to_string()).chain([sent]).collect()
}

#[test]
fn every_kind_of_file_means_the_same_however_it_was_saved() {
    let omp = scenario(vec![says("Done."); WAYS.len() + 1]);
    let clean = outcome(&omp, |text| text.into());
    assert_eq!(clean[0], "Done.\n[exit 0]");
    assert_says(&clean[1], "db  disabled   café");
    assert_says(&clean[2], r#""code": "x = 1\nprint(x)""#);
    let from_each = [
        KEY,
        r#""reasoning_effort":"low""#,
        "From the hook `greet`: Café",
        r#""name":"count""#,
        "Usetabs.",
        "Do [masked:DB_PASSWORD].Then stop.Pipedcafé.",
        "SKILL.md): Café 日本語",
        "rules/a.md): Café 日本語",
        "- a: Café 日本語",
        "Attachedcafé.",
    ];
    for part in from_each.iter() {
        assert_says(&clean[3], part);
    }
    for (way, save) in WAYS {
        assert_eq!(outcome(&omp, save), clean, "{way}");
    }
}

#[test]
fn a_change_keeps_the_rest_of_a_file_as_it_was_saved() {
    let omp = scenario([]);
    let [config, servers] = ["config.yml", "mcp.json"].map(|it| omp.home.join(".omp").join(it));
    for (way, save) in WAYS {
        omp.write(&config, save(CONFIG));
        omp.write(&servers, save(SERVERS));
        omp.run(["config", "set", "defaultThinkingLevel", "max"]).ok();
        omp.run(["mcp", "add", "new", "run"]).ok();
        let added = "false},\n    \"new\": {\n      \"command\": \"run\",\n    },";
        assert_eq!(std::fs::read(&config).unwrap(), save(&CONFIG.replace("low", "max")), "{way}");
        assert_eq!(
            std::fs::read(&servers).unwrap(),
            save(&SERVERS.replace("false},", added)),
            "{way}"
        );
    }
}

#[test]
fn curly_quotes_around_a_value_are_quotes() {
    let omp = scenario([]).with_config("disabledProviders: [“groq”, ‘xai’]\n");
    assert_eq!(omp.run(["config", "get", "disabledProviders"]).ok().json(), json!(["groq", "xai"]));
}

#[test]
fn a_slip_that_would_change_a_files_meaning_is_named() {
    let latin = b"---\ndescription: caf\xe9\n---\nText.";
    let slips: [(&str, &[u8], &str); 12] = [
        (
            "config.yml",
            "tools:\n\u{a0}\u{a0}approvalMode: write".as_bytes(),
            "line 2 has a no-break",
        ),
        ("config.yml", b"tools:\n\tapprovalMode: write", "line 2 is indented with a tab"),
        ("config.yml", b"tools:\n  approvalMode:write", "ignoring it could allow more"),
        ("config.yml", b"\n# caf\xe9", "is not UTF-8 at line 2"),
        ("config.yaml", b"tools.approvalMode: write", "omp reads `config.yml`, not"),
        ("Config.yml.txt", b"tools.approvalMode: write", "omp reads `config.yml`, not"),
        (
            "models.yml",
            b"providers:\n  a: \n    apiKey: !pass key",
            "line 3 has a value that starts with `!`",
        ),
        ("mcp.json", "{\n“mcpServers”: {}}".as_bytes(), "line 2 has curly quotes"),
        ("MCP.json", b"{}", "omp reads `mcp.json`, not"),
        ("skills/a/SKILL.md", latin, "is not UTF-8 at line 2"),
        ("AGENTS.md", latin, "is not UTF-8 at line 2"),
        ("hooks/a.yml", b"on: tool_call\ntools: [bsah]\ncommand: 'true'", "did you mean `bash`?"),
    ];
    for (path, content, cause) in slips {
        let omp = scenario([says("Done.")]);
        omp.write_home(format!(".omp/{path}"), content);
        let said = omp.run(["-p", "go"]).stderr;
        assert!(said.contains(path) && said.contains(cause), "{path}: {said}");
    }
    let omp = scenario([says("Done.")]).with_file("a.txt", latin);
    assert_says(&omp.run(["eval", "a.txt"]).exits(1).stderr, "a.txt` is not UTF-8");
    let said = omp.run_with_input(["-p", "@a.txt"], latin).ok().stderr;
    assert!(said.contains("`a.txt` has bytes") && said.contains("input is not UTF-8"), "{said}");
}

#[test]
fn an_empty_file_of_instructions_is_as_none() {
    let omp = scenario([says("One."), says("Two.")]);
    omp.prompt("go");
    omp.write(".omp/SYSTEM.md", "\n");
    omp.write("AGENTS.md", "");
    omp.prompt("go");
    assert_eq!(omp.requests()[1].system(), omp.requests()[0].system());
}

#[test]
fn a_dotenv_file_in_two_encodings_still_has_its_secrets_masked() {
    let appended = utf16("API_TOKEN=t0ken-value-99887\r\n", u16::to_le_bytes);
    let content = [b"DB_PASSWORD=sup3r-s3cret-value\n", &appended[2..]].concat();
    let omp = scenario([says("Done.")]).with_file(".env", content);
    omp.prompt("sup3r-s3cret-value t0ken-value-99887");
    assert_eq!(omp.last_request().user_messages(), ["[masked:DB_PASSWORD] [masked:API_TOKEN]"]);
}
