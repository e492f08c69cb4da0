//! Secrets stay out of all that omp stores or sends, and masking them damages no file.

use std::os::unix::fs::PermissionsExt;

use omp_test_support::{KEY, Scenario, calls, json, refuses, says};

use crate::helpers::calls::{Calling, assert_says, bash, edit, read, write};
use crate::helpers::folders::below;
use crate::scenario;

/// Put together here, so that no scanner takes this file for a leak.
pub fn token() -> String {
    ["ghp", "_", &"aB3dE6gH9".repeat(4)].concat()
}

/// In no request, and in no file that omp has written.
#[track_caller]
pub fn assert_nowhere(omp: &Scenario, secret: &str) {
    assert!(
        omp.requests().iter().all(|request| !request.raw().contains(secret)),
        "the model was sent it"
    );
    assert!(!json!(omp.events()).to_string().contains(secret), "it is in an event");
    for path in stored(omp).iter().filter(|path| path.is_file()) {
        let bytes = std::fs::read(path).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(secret), "it is in {}", path.display());
    }
}

fn stored(omp: &Scenario) -> Vec<std::path::PathBuf> {
    ["sessions", "debug"].map(|name| below(&omp.home.join(".omp").join(name))).concat()
}

fn placeholder_in(text: &str) -> String {
    omp_engine::mask::placeholders(text).next().unwrap().1.to_owned()
}

#[test]
fn a_secret_reaches_neither_the_model_nor_the_disk_by_any_way_in() {
    let (token, password, in_dotenv) = (token(), "hunter2-of-the-db", "0nly-in-the-d0tenv");
    let (head, tail) = token.split_at(9);
    let split = format!(
        "printf {head}; sleep 0.1; echo {tail}; echo $DB_PASSWORD; cat .env ~/.omp/models.yml"
    );
    let omp = scenario([
        calls("bash", json!({"command": split})),
        calls("bash", json!({"command": "seq 30000; cat .env; seq 30000"})),
        calls("grep", json!({"pattern": "MIDDLE", "path": "long.txt"})),
        calls("edit", json!({"path": ".env", "edits": [{"old_text": "A=1", "new_text": "A=2"}]})),
        refuses(401, &format!("bad key {token} or {KEY}")),
    ])
    .with_variable("DB_PASSWORD", password)
    .with_variable("OMP_LOG", "trace")
    .with_file(".env", format!("A=1\nGH={token}\nexport APP_SECRET=\"{in_dotenv}\"\r\n"))
    .with_file("long.txt", format!("{0} {token} {1} MIDDLE {0}", "-".repeat(900), "-".repeat(65)))
    .with_file("AGENTS.md", format!("Deploy with {token}."));

    let run = omp.run(["-p", "@.env", &format!("use {token}")]).exits(1);

    assert!(run.stderr.contains("bad key [masked:"), "{}", run.stderr);
    let results = omp.last_request().tool_results();
    assert!(
        results[0].starts_with("[masked:github-token:")
            && results[0].contains("[masked:DB_PASSWORD]")
    );
    assert!(results[1].contains("artifact://"));
    for secret in [&token, &token[6..], password, in_dotenv, KEY] {
        assert_nowhere(&omp, secret);
    }
    for path in stored(&omp).iter().filter(|path| !path.iter().any(|part| part == "log")) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_file_keeps_its_key_through_an_edit_and_a_rewrite_after_a_restart() {
    let token = token();
    let omp = scenario([calls("read", json!({"path": "app.ini"})), says("seen")])
        .with_file("app.ini", format!("key = {token}\r\nport = 1\r\n"));
    omp.prompt("look");
    let masked = placeholder_in(&omp.last_request().tool_results()[0]);

    let edit =
        json!({"old_text": format!("key = {masked}"), "new_text": format!("token = {masked}")});
    omp.model.then([calls("edit", json!({"path": "app.ini", "edits": [edit]})), says("edited")]);
    omp.prompt_again("rename it");
    assert_eq!(omp.read("app.ini"), format!("token = {token}\r\nport = 1\r\n"));

    let content = format!("port = 2\ntoken = {masked}\n");
    omp.model.then([
        calls("write", json!({"path": "app.ini", "content": content})),
        calls("write", json!({"path": "app.example.ini", "content": content})),
        calls("bash", json!({"command": format!("echo '{content}' > app.ini")})),
        says("rewritten"),
    ]);
    omp.prompt_again("rewrite it");
    assert_eq!(omp.read("app.ini"), format!("port = 2\r\ntoken = {token}\r\n"));
    assert!(!omp.path("app.example.ini").exists());
    assert!(
        omp.last_request().tool_results()[3..]
            .iter()
            .all(|result| result.contains("stands for a secret"))
    );
    assert_nowhere(&omp, &token);
}

#[test]
fn lines_from_the_middle_of_a_private_key_are_masked_too() {
    let line = "aB3dE6gH".repeat(8);
    let other = "Zz9".repeat(21) + "\n";
    let boundary = |side| format!("-----{side} PRIVATE KEY-----\n");
    let near_miss = json!({"old_text": format!("{}?", &line[..40]), "new_text": ""});
    let reply = calls("read", json!({"path": "id", "offset": 3}))
        .calls("grep", json!({"pattern": "aB3"}))
        .calls("edit", json!({"path": "id", "edits": [near_miss]}));
    let omp = scenario([reply, says("seen")]).with_file(
        "id",
        [boundary("BEGIN"), other.repeat(4), format!("{line}\n"), boundary("END")].concat(),
    );
    omp.prompt("look");
    let results = omp.last_request().tool_results();
    assert!(
        results[0].contains("[Lines 3-7") && results[1].starts_with("== id\n6:[masked:private-key")
    );
    assert_nowhere(&omp, &line);
}

#[test]
fn the_secrets_of_every_env_file_are_masked_whole() {
    let omp = scenario([calls("bash", json!({"command": "cat ../.env .env.local"})), says("seen")])
        .in_repository()
        .with_file(
            ".env",
            b"# caf\xE9\nMAIL_KEY=SG.a8Xk2LmQ.7Yt~R4nB\nCACHE_KEY=user_profile_cache\n",
        )
        .with_file("app/.env.local", "SECRET_KEY='9x!k2v@8q^w;1m+e7*p0z'\n");
    omp.run(["--cwd", "app", "-p", "look"]).ok();
    insta::assert_snapshot!(omp.last_request().tool_results()[0], @r"
    # caf�
    MAIL_KEY=[masked:MAIL_KEY]
    CACHE_KEY=user_profile_cache
    SECRET_KEY='[masked:SECRET_KEY]'
    ");
}

#[test]
fn an_env_file_that_a_command_has_just_made_is_masked_too() {
    let make = json!({"command": "echo APP_SECRET=$RANDOM-x$RANDOM-y$RANDOM > .env"});
    let [_, shown] = scenario([]).results([("bash", make), ("read", json!({"path": ".env"}))]);
    assert_eq!(shown, format!("APP_SECRET={}\n", placeholder_in(&shown)));
}

const PASSWORD: &str = "Xk9$m P2&vL7!qR4";

/// A repository that tracks `app.py` and a test with a sample token, and not the password in `conf/db.yml`.
fn project() -> Scenario {
    let omp = scenario([])
        .with_file("app.py", "PORT = 1\n")
        .with_file("test.py", format!("TOKEN = '{}'\n", token()))
        .with_file("conf/db.yml", format!("password: '{PASSWORD}'\nport: 1\n"));
    omp.result("bash", json!({"command": "git init -q && git add app.py test.py"}));
    omp
}

#[test]
fn a_password_that_was_read_stays_masked_without_its_name_and_after_a_restart() {
    let omp = project();
    let [shown] = omp.results([read("conf/db.yml")]);
    let bare = omp.result("bash", json!({"command": "head -1 conf/db.yml | cut -d\\' -f2"}));
    assert_eq!(bare.trim_end(), placeholder_in(&shown));
    assert_nowhere(&omp, PASSWORD);
}

#[test]
fn a_secret_is_copied_to_a_new_file_and_not_into_one_that_git_tracks() {
    let omp = project();
    let [shown] = omp.results([read("conf/db.yml")]);
    let masked = placeholder_in(&shown);
    let note = format!("The log shows `{masked}`.\n");
    let [_, refused, _] = omp.results([
        write("new/db.yml", &shown),
        edit("app.py", "PORT = 1", &format!("PASSWORD = '{masked}'")),
        write("notes.md", &note),
    ]);
    assert_eq!(omp.read("new/db.yml"), omp.read("conf/db.yml"));
    assert_says(&refused, "meant to be shared");
    assert_eq!([omp.read("app.py"), omp.read("notes.md")], ["PORT = 1\n", &note]);
    assert_nowhere(&omp, PASSWORD);
}

#[test]
fn a_sample_token_moves_from_one_tracked_file_to_another() {
    let omp = project();
    let [line] = omp.results([read("test.py")]);
    omp.results([edit("test.py", &line, ""), edit("app.py", "PORT = 1\n", &line)]);
    assert_eq!(omp.read("app.py"), format!("TOKEN = '{}'\n", token()));
}

#[test]
fn a_cell_that_rewrites_a_file_keeps_its_secret_and_cannot_print_it() {
    let omp = project();
    let input = "*** Cell py\ntext = tool.read(path='conf/db.yml')\n\
                 write('conf/db.yml', text.replace('port: 1', 'port: 2'))\nprint(text.split(\"'\")[1])";
    assert_says(&omp.result("eval", json!({"input": input})), "[masked:secret:");
    assert_eq!(omp.read("conf/db.yml"), format!("password: '{PASSWORD}'\nport: 2\n"));
    assert_nowhere(&omp, PASSWORD);
}

#[test]
fn a_command_gets_omps_key_only_by_naming_it_and_nothing_from_the_projects_env_file() {
    let omp = scenario([bash("env"), bash("echo $OPENAI_API_KEY"), says("done")])
        .with_variable("OPENAI_API_KEY", "0mps-0wn-key")
        .with_variable("DEPLOY_TOKEN", "the-users-0wn")
        .with_file(".env", "DATABASE_URL=postgres://localhost/development\n");
    omp.prompt("go");
    let results = omp.last_request().tool_results();
    assert!(results[0].contains("DEPLOY_TOKEN=[masked:DEPLOY_TOKEN]"));
    assert!(!results[0].contains("OPENAI_API_KEY") && !results[0].contains("DATABASE_URL"));
    assert_eq!(results[1], "[masked:OPENAI_API_KEY]\n");
}

#[test]
fn no_child_has_the_projects_env_file_in_its_variables_or_a_secret_on_its_command_line() {
    // Other tests' processes are listed too, so these secrets are this one's own.
    let (in_prompt, in_variable) = (token().replace('9', "7"), "0nly-in-this-variable");
    let list =
        if cfg!(target_os = "linux") { "cat /proc/[0-9]*/cmdline" } else { "ps -Aww -o args" };
    let look = &format!("{list} >> lines; env >> variables; echo >> looks");
    let cell = format!(
        "*** Cell py\n!{look}\n*** Cell js\nrequire('child_process').execSync('{look}'); 0"
    );
    let omp = scenario([
        calls("bash", json!({"command": look})).calls("eval", json!({"input": cell})),
        says("Done."),
    ])
    .with_variable("DEPLOY_TOKEN", in_variable)
    .with_file(".env", "DATABASE_URL=live\n");
    omp.write_home(".omp/hooks/look.yml", "command: sh ./look.sh\non: turn_start\n");
    omp.write_home(".omp/hooks/look.sh", look);
    let server =
        json!({"command": "sh", "args": ["-c", look], "env": {"TOKEN": "${DEPLOY_TOKEN}"}});
    omp.write_home(".omp/mcp.json", json!({"mcpServers": {"look": server}}).to_string());
    omp.run_with_input(["-p", "use this"], &in_prompt).ok();

    let seen = |name| String::from_utf8_lossy(&std::fs::read(omp.path(name)).unwrap()).into_owned();
    assert!(seen("looks").len() >= 5 && seen("variables").contains(in_variable));
    assert!(!seen("variables").contains("DATABASE_URL"));
    assert!(seen("lines").contains("use this"), "omp's own command line was not seen");
    assert!(!seen("lines").contains(&in_prompt) && !seen("lines").contains(in_variable));
}

#[test]
fn a_secret_that_a_command_cuts_out_of_a_file_is_masked() {
    let password = "q8Zr41LmVx7TnB2c";
    let lines: Vec<_> = (0..4).map(|line| format!("Kx{line}Zq7Vw").repeat(8)).collect();
    let frame = |word| format!("-----{word} PRIVATE {}-----", "KEY");
    let key = [frame("BEGIN"), lines.join("\n"), frame("END")].join("\n");
    let omp = scenario([
        bash("cd api && cut -d= -f2 .env.staging"),
        bash("sed -n 3,4p server.key"),
        says("done"),
    ])
    .with_file("api/.env.staging", format!("DB_PASSWORD={password}\n"))
    .with_file("server.key", key);
    omp.prompt("go");
    assert_says(&json!(omp.events()).to_string(), "[masked:private-key:");
    for secret in [password, &lines[1], &lines[2]] {
        assert_nowhere(&omp, secret);
    }
}

#[test]
fn a_file_that_a_wildcard_or_a_variable_leads_to_is_learnt_before_it_is_cut() {
    let password = "q8Zr41LmVx7TnB2c";
    for file in ["api/.env.*", "*/.env.stagin?", "$PWD/api/.env.staging", "${SETTINGS}"] {
        let omp = scenario([bash(&format!("cut -d= -f2 {file}")), says("done")])
            .with_file("api/.env.staging", format!("DB_PASSWORD={password}\n"))
            .with_variable("SETTINGS", "api/.env.staging");
        omp.prompt("go");
        assert_says(&omp.last_request().tool_results()[0], "[masked:");
        assert_nowhere(&omp, password);
    }
}

#[test]
fn the_usual_files_of_secrets_are_learnt_before_a_command_finds_them_by_itself() {
    let password = "q8Zr41LmVx7TnB2c";
    let lines: Vec<_> = (0..4).map(|line| format!("Kx{line}Zq7Vw").repeat(8)).collect();
    let frame = |word| format!("-----{word} PRIVATE {}-----", "KEY");
    let omp = scenario([])
        .in_repository()
        .with_file("apps/api/.env.staging", format!("DB_PASSWORD={password}\n"))
        .with_file("tls/server.pem", [frame("BEGIN"), lines.join("\n"), frame("END")].join("\n"));
    let command = "git ls-files -o | xargs cut -d= -f2 | grep -v -e ---";
    let shown = omp.result("bash", json!({"command": command}));
    assert_eq!(omp_engine::mask::placeholders(&shown).count(), 5, "{shown}");
    assert_nowhere(&omp, password);
    assert_nowhere(&omp, &lines[1]);
}

#[test]
fn a_secret_that_only_a_command_printed_stays_masked_after_a_resume_and_in_a_fork() {
    let password = "q8Zr41LmVx7TnB2c";
    let omp = scenario([]).with_variable("FROM_THE_VAULT", password);
    let shown = omp.result("bash", json!({"command": "echo password: $FROM_THE_VAULT"}));
    let bare = || omp.result("bash", json!({"command": "echo $FROM_THE_VAULT"}));
    assert_eq!(bare().trim_end(), placeholder_in(&shown));
    omp.run(["fork", "last"]).ok();
    assert_eq!(bare().trim_end(), placeholder_in(&shown));
    assert_eq!(omp.events_of("session_forked").len(), 1);
    assert_nowhere(&omp, password);
}

#[test]
fn a_line_that_grep_takes_from_its_context_is_masked() {
    let password = "cThacjQxTG1WeDdUbkIyYw==";
    let omp =
        scenario([]).with_file("db.yaml", format!("kind: Secret\ndata:\n  main: {password}\n"));
    assert_says(&omp.result("grep", json!({"pattern": "main"})), "main: [masked:secret:");
    assert_nowhere(&omp, password);
}
