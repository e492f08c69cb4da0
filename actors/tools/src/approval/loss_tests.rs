//! What lines would destroy in a real folder, by the pure decision. None of them is run.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use super::judge_code;
use omp_engine::approval::{Mode, Policy, Source, Standing, ToolApprovalDecision};

use super::judge_writes;
use super::shell_tests::{Place, place};

const SMALL_FILES: &[&str] = &[
    "a.txt",
    "b.txt",
    "src/main.py",
    "src/main.pyc",
    ".env",
    "data/one.db",
    "data/two.db",
    "data/.hidden",
    "web/app.js",
    "web/node_modules/x/index.js",
    "target/CACHEDIR.TAG",
    "out/small",
    "new/notes.md",
    "~/.bashrc",
    "~/notes/a.txt",
    "~/notes/c.txt",
    "../sibling/main.py",
    "../sibling/build/make.py",
    "~/../tmp/scratch/a.txt",
];
const HUGE_FILES: &[&str] =
    &["~/disk.img", "~/huge.log", "target/debug/app", "vendor/blob", "~/.cache/model.bin"];
const SETUP: &str = r#"
    export GIT_CONFIG_NOSYSTEM=1
    git config --global user.name t && git config --global user.email t@example.com
    git config --global alias.pf 'push --force' && git config --global alias.st status
    git config --global alias.wipe '!git stash && git clean -fdx'
    start() { git -C "$1" init -q && git -C "$1" add "${2:-.}" && git -C "$1" commit -qm start; }
    printf '%s\n' .env /data node_modules /target /out /vendor '*.pyc' /link /nested /clone > .gitignore
    git init -q && git add .gitignore a.txt b.txt src web && git commit -qm start
    mkdir nested && echo x > nested/own.txt && start nested
    start ../sibling && start ~/../tmp/scratch && echo x > ../sibling/untracked.txt
    git clone -q ../sibling clone && git clone -q ../sibling ~/.cache/clone
    git -c protocol.file.allow=always submodule add -q "$PWD/../sibling" module && echo x > module/mine
    git config --global alias.loop '!git loop; git loop'
    git init -q --bare ~/remote.git
    git worktree add -q ~/tree && echo x > ~/tree/.env
    tar -cf ~/files.tar a.txt src/main.py
"#;

/// A project with ignored files, other repositories in and beside it, and a home folder.
fn furnished(config: &str) -> Place {
    let place = place(config);
    let config = &place.config;
    fs::remove_file(config.workspace.resolve("out")).unwrap();
    for (names, bytes) in [(SMALL_FILES, 1), (HUGE_FILES, 2 << 30)] {
        for name in names {
            let path = config.workspace.resolve(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            File::create(path).unwrap().set_len(bytes).unwrap();
        }
    }
    symlink(config.workspace.resolve("~/.bashrc"), config.workspace.resolve("link")).unwrap();
    prepare(&place, SETUP);
    place
}

/// Runs a script that sets up files in the scratch folder.
fn prepare(Place { config, .. }: &Place, script: &str) {
    let mut setup = Command::new("bash");
    setup
        .args(["-ec", script])
        .current_dir(&config.workspace.cwd)
        .env_clear()
        .envs(&config.workspace.variables);
    assert!(setup.status().unwrap().success());
}

/// The paths to save, relative to the project, `~` or `TMP`, with spaces between them.
fn saved(place: &Place, decision: &ToolApprovalDecision) -> String {
    let workspace = &place.config.workspace.root;
    let home = workspace.ancestors().nth(2).unwrap();
    let shown = |path: &Path| match path.strip_prefix(workspace) {
        Ok(inside) => inside.display().to_string(),
        Err(_) if let Ok(inside) = path.strip_prefix(home.with_file_name("tmp")) => {
            format!("TMP/{}", inside.display())
        }
        Err(_) => format!("~/{}", path.strip_prefix(home).unwrap_or(path).display()),
    };
    decision.destroys.iter().map(|path| shown(path)).collect::<Vec<_>>().join(" ")
}

#[test]
fn what_a_line_destroys_is_saved_without_a_question() {
    let place = furnished("");
    let mut wrong = Vec::new();
    for case in include_str!("cases/saved.txt").lines() {
        let (line, expected) = case.split_once(" →").unwrap();
        let decision = place.judge(&line.replace('⏎', "\n"));
        let found = saved(&place, &decision);
        if found != expected.trim() || !decision.losses.is_empty() || decision.overrides {
            wrong.push(format!("{case}, but it saves `{found}` and loses {:?}", decision.losses));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_cannot_be_saved_asks_even_in_yolo_unless_a_pattern_allows_it() {
    let lines = include_str!("cases/lost.txt");
    furnished("").expect(Mode::Yolo, Policy::Prompt, lines);
    let allowing = furnished("bash.patterns: [{ match: '*', approval: allow }]");
    allowing.expect(Mode::Yolo, Policy::Allow, lines);
}

#[test]
fn a_folder_that_is_named_like_output_is_given_up_only_if_git_ignores_it() {
    let place = furnished("");
    let outcome = |line| {
        let decision = place.judge(line);
        (saved(&place, &decision), decision.losses.len())
    };
    prepare(
        &place,
        "mkdir build dist web/bin && truncate -s 100M build/scan && truncate -s 2G dist/film web/bin/film",
    );
    assert_eq!(outcome("rm -rf build"), ("build".into(), 0));
    assert_eq!(outcome("rm build/*"), ("build/scan".into(), 0));
    assert_eq!([outcome("rm -rf dist").1, outcome("rm -r web").1], [1, 1]);
    prepare(&place, "printf '%s\\n' 'build/*' dist bin/ >> .gitignore");
    assert_eq!(outcome("rm -rf build/* build dist web"), ("web/app.js".into(), 0));
}

#[test]
fn a_pattern_accepts_the_loss_of_its_own_command_and_of_no_other() {
    let place =
        furnished("bash.patterns: [{ match: 'git push --force-with-lease *', approval: allow }]");
    place.expect(Mode::Yolo, Policy::Allow, "make && git push --force-with-lease 2>&1 | tail");
    place.expect(
        Mode::Yolo,
        Policy::Prompt,
        "git push -f\ngit push --force-with-lease; rm -r .git",
    );
}

#[test]
fn what_can_be_saved_still_is_when_a_loss_is_accepted() {
    let place = furnished("");
    let decision = place.judge("rm -rf ~/disk.img nested .env");
    assert_eq!(saved(&place, &decision), ".env nested/own.txt");
    assert!(decision.losses[0].reason.contains("disk.img"), "{decision:?}");
}

#[test]
fn what_a_catastrophe_destroys_is_saved_in_case_it_is_approved() {
    let place = furnished("");
    let settings = place.config.workspace.resolve("~/.omp/config.yml");
    for (decision, expected) in [
        (place.judge("sudo rm -r ~/notes"), "~/notes"),
        (place.judge("rm .env; reboot"), ".env"),
        (place.judge("rm -rf /*"), ""),
        (judge_writes([&*settings], &place.config), "~/.omp/config.yml"),
    ] {
        assert!(decision.overrides, "{decision:?}");
        assert_eq!(saved(&place, &decision), expected);
    }
}

#[test]
fn a_temporary_repository_with_no_remote_is_a_question_once_it_has_a_past_of_its_own() {
    let place = furnished("");
    let losses = |name: &str| place.judge(&format!(r#"rm -rf "$TMPDIR/{name}""#)).losses.len();
    let old_commit = "GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit -qm old --allow-empty";
    assert_eq!(losses("scratch"), 0);
    prepare(&place, &format!(r#"cd "$TMPDIR/scratch" && {old_commit}"#));
    assert_eq!(losses("scratch"), 1);
    prepare(
        &place,
        &format!(r#"{old_commit} && mkdir "$TMPDIR/copy" && cp -R .git "$TMPDIR/copy""#),
    );
    assert_eq!(losses("copy"), 0);
}

#[test]
fn a_temporary_clone_is_saved_and_only_its_unpushed_commits_are_a_question() {
    let place = furnished("");
    let remove = || place.judge(r#"rm -rf "$TMPDIR/copy""#);
    prepare(&place, r#"cd "$TMPDIR" && git clone -q scratch copy && echo x > copy/new.txt"#);
    assert_eq!(saved(&place, &remove()), "TMP/copy/a.txt TMP/copy/new.txt");
    assert_eq!(remove().losses, []);
    prepare(&place, r#"cd "$TMPDIR/copy" && git add . && git commit -qm mine"#);
    assert_eq!(remove().losses.len(), 1);
}

#[test]
fn a_standing_rule_for_a_loss_names_that_command_alone() {
    let place = furnished("");
    let rule =
        |line, mode| Standing::offered("bash", &place.judge(line), Source::Loss, mode).unwrap();
    let forced = rule("make && git push -f origin topic 2>/dev/null", Mode::Yolo);
    assert_eq!(forced.scopes, ["without undo: git push -f origin topic"]);
    let given = [forced.to_string(), r#"bash "git push *""#.to_owned()];
    assert!(rule("git push -f origin topic", Mode::Write).follows_from(&given));
    for (line, mode) in [
        ("git push -f origin main", Mode::Yolo),
        ("cd ../sibling && git push -f origin topic", Mode::Yolo),
        ("touch x && git push -f origin topic", Mode::Write),
    ] {
        assert!(!rule(line, mode).follows_from(&given), "{line}");
    }
}

#[test]
fn with_undo_off_only_ordinary_work_in_the_workspace_runs_unasked() {
    let place = furnished("undo.enabled: false");
    let ordinary = "rm -r src a.txt\necho > b.txt\ngit commit --amend\necho >> ~/.bashrc\necho > ~/new\n\
                    rm -rf ~/.cache\ngit clean -fdx target";
    place.expect(Mode::Yolo, Policy::Allow, ordinary);
    let lost = "echo > ~/.bashrc\nrm -r ~/notes\ngit clean -fdx\ngit stash drop\ngit reset --hard";
    place.expect(Mode::Yolo, Policy::Prompt, lost);
    assert_eq!(saved(&place, &place.judge("rm a.txt")), "");
}

#[test]
fn a_file_that_cannot_be_read_cannot_be_saved() {
    let place = furnished("");
    let file = place.config.workspace.resolve("~/notes/a.txt");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o200)).unwrap();
    // The superuser reads it all the same.
    let expected = if File::open(&file).is_ok() { Policy::Allow } else { Policy::Prompt };
    place.expect(Mode::Yolo, expected, "rm -r ~/notes\necho > ~/notes/a.txt");
}

#[test]
fn file_tools_and_cells_save_what_they_replace_or_else_ask() {
    let place = furnished("");
    let config = &place.config;
    let outcome = |decision| (saved(&place, &decision), decision.losses.len());
    for (path, expected, losses) in [
        ("~/.bashrc", "~/.bashrc", 0),
        ("link", "~/.bashrc", 0),
        (".env", ".env", 0),
        ("not-yet.txt", "", 0),
        ("~/../tmp/scratch/a.txt", "", 0),
        ("~/disk.img", "", 1),
        (".git/HEAD", "", 1),
    ] {
        let decision = judge_writes([&*config.workspace.resolve(path)], config);
        assert_eq!(outcome(decision), (expected.into(), losses), "{path}");
    }
    for (code, expected, losses) in [
        ("shutil.rmtree('data', ignore_errors=True); os.remove(\".env\")", ".env data", 0),
        ("open(os.path.expanduser('~/.bashrc'), 'w')", "~/.bashrc", 0),
        ("Path('a.txt').write_text(Path('b.txt').read_text())", "a.txt", 0),
        ("open('a.txt').read(); names.remove('b.txt'); rmtree('data' + suffix)", "", 0),
        ("os.chdir(elsewhere); shutil.rmtree('.git')", "", 0),
        ("(Path.home() / 'notes' / 'a.txt').write_text('')", "~/notes/a.txt", 0),
        ("rc = expanduser('~/.bashrc')\nwith open(rc, 'w') as file: pass", "~/.bashrc", 0),
        ("subprocess.run('rm -r ~/notes ~/disk.img', shell=True)", "~/notes", 0),
        ("print(Path('../sibling/main.py').read_text())", "", 0),
        ("fs.rmSync('.git', { recursive: true })", "", 1),
    ] {
        assert_eq!(outcome(judge_code(code, config)), (expected.into(), losses), "{code}");
    }
}
