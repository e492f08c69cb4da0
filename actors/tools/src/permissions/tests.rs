use std::collections::BTreeMap;
use std::fs;

use omp_engine::approval::Policy::{Deny, Prompt};
use omp_host::Workspace;
use serde_json::json;

use super::*;

/// A project beside a home folder, with these rules in its settings.
fn project(permissions: &Value) -> (tempfile::TempDir, Config, Permissions) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for path in
        ["work/.env", "work/a/.env", "work/secrets/key", "work/build/x", "work/src/a.ts", ".ssh/id"]
    {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), "").unwrap();
    }
    std::os::unix::fs::symlink(root.join(".ssh/id"), root.join("work/link")).unwrap();
    fs::create_dir(root.join("work/.claude")).unwrap();
    fs::write(
        root.join("work/.claude/settings.json"),
        json!({"permissions": permissions}).to_string(),
    )
    .unwrap();
    let variables = BTreeMap::from([("HOME".into(), root.clone().into())]);
    let config = Config::with_defaults(Workspace::locate(&root.join("work"), variables).unwrap());
    let permissions = Permissions::load(&config).unwrap();
    (folder, config, permissions)
}

fn call(name: &str, subject: &str, config: &Config) -> ClaudeCall {
    let input = match name {
        "Bash" => json!({"command": subject}),
        "eval" => json!({"input": subject}),
        "WebFetch" => json!({"url": subject}),
        "Agent" => json!({"subagent_type": subject}),
        _ => json!({"file_path": config.workspace.resolve(subject)}),
    };
    ClaudeCall { name: name.into(), input }
}

#[test]
fn a_rule_that_denies_covers_what_claude_codes_manual_says() {
    let table: &[(&str, &str, &[&str], &[&str])] = &[
        (
            "Bash(git push *)",
            "Bash",
            &["git push", "ls && git push x", "A=1 timeout 5 git push", "echo $(git push)"],
            &["git pushy", "echo git push"],
        ),
        (
            "Bash(npm run test:*)",
            "Bash",
            &["npm run test", "npm run test -- a"],
            &["npm run build"],
        ),
        (
            "Bash(git tag *)",
            "Bash",
            &["git -C . tag x", "git --no-pager -c a=b --git-dir=.git tag x"],
            &["git -C . log tag", "git --git-dir=.git log tag"],
        ),
        (
            "Bash(kubectl delete *)",
            "Bash",
            &["kubectl -n a delete b"],
            &["kubectl -n a get delete"],
        ),
        ("Bash(git * main)", "Bash", &["git merge main"], &["git merge next"]),
        ("Bash", "eval", &["1"], &[]),
        ("Read(./.env)", "Read", &[".env", "a/.env", "src/../.ENV"], &["../.env", ".env.example"]),
        ("Read(./secrets/**)", "Read", &["secrets", "secrets/key"], &["secrets2"]),
        ("Read(~/.ssh/**)", "Read", &["~/.ssh/id", "link"], &[".ssh/id"]),
        ("Read(//**/.env)", "Read", &["/x/.env"], &["/x/env"]),
        ("Read(.env)", "Edit", &[".env"], &["src/a.ts"]),
        (
            "Read(.env)",
            "Bash",
            &["cat .env", "cd a; head .e*", "wc < .env", "git show HEAD:.env", "sh -c 'cat .env'"],
            &["ls", "echo .env >> .gitignore"],
        ),
        (
            "Read(build/**)",
            "Bash",
            &["grep -r x build", "cat build/x"],
            &["npm run build", "rm -r build/", "grep -r x . --exclude-dir=build"],
        ),
        (
            "Read(.env)",
            "Bash",
            &[
                "grep -rn x",
                "grep -e x -R .",
                "grep -rh x *",
                "rg --hidden x",
                "git -C a grep x",
                "find . -type f | xargs cat",
            ],
            &[
                "grep x a.ts",
                "grep -r x src",
                "grep -rl x .",
                "grep -r x . --include=*.{ts,js}",
                "grep -r --exclude=.env x",
                "rg x",
                "git grep x -- '*.ts'",
            ],
        ),
        (
            "Read(secrets/)",
            "Bash",
            &["rg x", "cd src; rg x ..", "rg --after-context 2 x", "git grep x -- ':!src'"],
            &["rg -t ts x", "rg x -g '!secrets'", "ls | rg x", "git grep x -- . ':!secrets'"],
        ),
        ("Read(.env)", "eval", &["open('.env').read()", "!cat a/.env"], &["process.env"]),
        ("Edit(/src/**/*.ts)", "Write", &["src/a.ts", "src/b/c.ts"], &["a/src/a.ts", "src/a.js"]),
        (
            "Edit(/src/**)",
            "Bash",
            &["echo a > src/new", "sed -i s/a/b/ src/a.ts", "rm src/*"],
            &["cat src/a.ts", "cp src/a.ts ."],
        ),
        ("Edit", "Write", &["a"], &[]),
        (
            "WebFetch(domain:*.example.com)",
            "WebFetch",
            &["https://a.b.EXAMPLE.com./x"],
            &["https://example.com"],
        ),
        (
            "WebFetch(domain:example.*)",
            "WebFetch",
            &["https://example.org"],
            &["https://example.evil.com"],
        ),
        ("Task(Explore)", "Agent", &["explore"], &["plan"]),
        ("mcp__my_db", "mcp__my_db__drop", &[""], &[]),
        ("mcp__my", "mcp__my_db__drop", &[], &[""]),
        ("mcp__*", "mcp__a__b", &[""], &[]),
    ];
    let mut wrong = Vec::new();
    for (rule, tool, covered, others) in table {
        let (_folder, config, permissions) = project(&json!({"deny": [rule]}));
        for (subjects, expected) in [(covered, Some(Deny)), (others, None)] {
            let ruling =
                |it| permissions.restriction(&[call(tool, it, &config)], &config).map(|it| it.0);
            wrong.extend(subjects.iter().filter(|it| ruling(it) != expected).map(|it| (rule, it)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_search_is_denied_even_in_a_folder_whose_ignore_file_cannot_be_read() {
    let (_folder, config, permissions) = project(&json!({"deny": ["Read(secrets/)"]}));
    let rules = fs::File::create(config.workspace.resolve("secrets/.ignore")).unwrap();
    rules.set_len(1 << 30).unwrap();
    let ruling = permissions.restriction(&[call("Bash", "rg x", &config)], &config);
    assert_eq!(ruling.map(|it| it.0), Some(Deny));
}

#[test]
fn a_denial_outranks_a_question_and_a_rule_in_doubt_asks() {
    let rules = json!({"ask": ["Bash(git *)"], "deny": ["Bash(git push *)", "WebFetch(example.com)", "Skill(a)"], "allow": ["Bash"]});
    let (_folder, config, permissions) = project(&rules);
    let ruling =
        |tool, it| permissions.restriction(&[call(tool, it, &config)], &config).map(|it| it.0);
    assert_eq!([ruling("Bash", "git push"), ruling("Bash", "git log")], [Some(Deny), Some(Prompt)]);
    assert_eq!(ruling("WebFetch", "https://example.org"), Some(Prompt));
    assert_eq!(permissions.ignored.len(), 2);
    assert_eq!(
        permissions.allowance(&[call("Bash", "make", &config)], &[]),
        None,
        "it is not trusted"
    );
}
