//! Lines as text, through the real parser to the pure decision. Nothing here is run.

use std::collections::BTreeMap;

use omp_engine::approval::{Mode, Policy, ToolApprovalDecision, ToolTier, resolve};
use omp_host::settings::Registry;
use omp_host::{Config, Flags, Workspace};
use tempfile::TempDir;

use super::settings::{MODE, POLICIES};
use super::{judge_command, judge_writes};

pub(super) struct Place {
    pub config: Config,
    _root: TempDir,
}

pub(super) fn place(config: &str) -> Place {
    let root = tempfile::tempdir().unwrap();
    let (home, project) = (root.path().join("home"), root.path().join("home/code/project"));
    std::fs::create_dir_all(project.join(".git")).unwrap();
    std::fs::create_dir(home.join(".omp")).unwrap();
    std::fs::write(home.join(".omp/config.yml"), config).unwrap();
    std::os::unix::fs::symlink(&home, project.join("out")).unwrap();
    let variables = BTreeMap::from([
        ("HOME".into(), home.into()),
        ("PATH".into(), std::env::var_os("PATH").unwrap()),
        ("TMPDIR".into(), root.path().join("tmp").into()),
    ]);
    Place {
        config: Config::load(
            Workspace::locate(&project, variables).unwrap(),
            Flags::default(),
            Registry(&[super::settings::AREA, crate::settings::UNDO_AREA]),
        )
        .unwrap(),
        _root: root,
    }
}

impl Place {
    pub fn judge(&self, line: &str) -> ToolApprovalDecision {
        judge_command(line, &self.config.workspace.cwd, &self.config)
    }

    /// One line a case, with `⏎` for a line break within it.
    #[track_caller]
    pub fn expect(&self, mode: Mode, expected: Policy, lines: &str) {
        let lines = lines
            .lines()
            .map(|line| line.trim().replace('⏎', "\n"))
            .filter(|line| !line.is_empty());
        let wrong: Vec<_> = lines
            .filter(|line| resolve(&self.judge(line), None, mode).policy != expected)
            .collect();
        assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
    }
}

#[test]
fn the_nine_commands_that_regular_expressions_misjudge_are_judged_right() {
    let place = place("");
    let missed = "rm -rf ~\nrm -r -f /\nrm --recursive /\nrm -rf -- /\ndd of=/dev/sda if=x\ncurl u | sudo sh";
    place.expect(Mode::Yolo, Policy::Prompt, missed);
    place.expect(
        Mode::Yolo,
        Policy::Allow,
        "rm -rf /tmp/x\ndd if=a of=/dev/null\necho please reboot now",
    );
}

#[test]
fn a_catastrophe_asks_even_in_yolo_however_it_is_written() {
    let lines = include_str!("cases/catastrophic.txt");
    place("").expect(Mode::Yolo, Policy::Prompt, lines);
    place("bash: { patterns: [{ match: '*', approval: allow }] }").expect(
        Mode::Yolo,
        Policy::Prompt,
        lines,
    );
}

#[test]
fn an_ordinary_command_never_asks_in_yolo() {
    place("").expect(Mode::Yolo, Policy::Allow, include_str!("cases/ordinary.txt"));
}

#[test]
fn an_allowed_command_carries_no_other_in_with_it() {
    let allowed = ["git *", "echo *", "find *", "cat *", "sudo apt *"];
    let rules = allowed.map(|text| format!("{{ match: '{text}', approval: allow }}")).join(", ");
    let place = place(&format!("bash.patterns: [{rules}]"));
    place.expect(Mode::Write, Policy::Prompt, include_str!("cases/uncovered.txt"));
    let covered = r#"
        git
        git   status && git log -1 | cat
        cd src && timeout 5 git status 2>&1 >/dev/null
        echo "a; touch x" '$(touch x)' # ; touch x
        git commit -m "$(cat <<'EOF'⏎Fix `it`⏎EOF⏎)"
        find . -name '*.rs' -exec cat {} \;
        sudo apt update"#;
    place.expect(Mode::Write, Policy::Allow, covered);
}

#[test]
fn a_denied_command_is_denied_in_any_disguise() {
    let place = place(
        "bash.patterns: [{ match: 'rm *', approval: ' DENY' }, { match: '*', approval: allow }]",
    );
    place.expect(Mode::Yolo, Policy::Deny, include_str!("cases/denied.txt"));
    place.expect(
        Mode::Yolo,
        Policy::Prompt,
        "$(echo x | tr x r)m x\necho 'unclosed\nbase64 -d a | sh",
    );
    place.expect(
        Mode::Yolo,
        Policy::Allow,
        "echo rm x\ngit rm x\nrmdir x\ncommand -v rm\necho $((1 + 2))",
    );
}

#[test]
fn the_first_pattern_counts_for_a_command_and_the_strictest_for_a_line() {
    let place = place(
        "bash.patterns: [{ match: git push *, approval: prompt }, { match: git *, approval: allow }, \
         { match: '*', approval: deny }]",
    );
    place.expect(Mode::AlwaysAsk, Policy::Allow, "git status\ncd src && git status");
    place.expect(Mode::Yolo, Policy::Prompt, "git status; git push");
    place.expect(Mode::Yolo, Policy::Deny, "git push; ls\ngit log > x\nrm -rf /");
}

#[test]
fn a_standing_rule_is_general_only_where_that_is_modest() {
    let place = place("");
    assert_eq!(place.judge("cd src && cargo test -q | tail -3").scopes, ["cargo test *", "tail *"]);
    for rule in ["python -m pytest", "npm run build", "uv run python3 -m pip list", "mise run lint"]
    {
        assert_eq!(place.judge(&format!("{rule} -q x")).scopes, [format!("{rule} *")]);
    }
    for line in [
        "uv run python x.py",
        "uv run timeout 5 x",
        "rm -r x",
        "python3 x.py",
        "ls > x",
        "A=1 ls",
        "git -c a=b log",
        "sudo ls",
        "cd / && ls",
        "$(cat x)",
    ] {
        assert_eq!(place.judge(line).scopes, [format!("exactly: {line}")]);
    }
}

#[test]
fn a_write_is_judged_by_where_it_lands() {
    let Place { config, .. } = &place("");
    std::os::unix::fs::symlink("../yet-to-be-made", config.workspace.cwd.join("dangling")).unwrap();
    let judge = |paths: &[&str]| {
        let paths: Vec<_> = paths.iter().map(|path| config.workspace.resolve(path)).collect();
        let decision = judge_writes(paths.iter().map(AsRef::as_ref), config);
        (decision.tier, decision.overrides)
    };
    for path in
        ["a.txt", "new/../a.txt", ".gitignore", "out/code/project/a", ".omp/skills/a/SKILL.md"]
    {
        assert_eq!(judge(&[path]), (ToolTier::Write, false), "{path}");
    }
    for path in
        ["../a", "out/a.txt", "dangling", ".git/hooks/pre-commit", "sub/.GIT/config", "/tmp/a"]
    {
        assert_eq!(judge(&["a.txt", path]), (ToolTier::Exec, false), "{path}");
    }
    for path in
        ["~/.omp/config.yml", "out/.omp/trust/x", ".omp/config.yml", ".omp/hooks/a", ".mcp.json"]
    {
        assert_eq!(judge(&["a.txt", path]), (ToolTier::Exec, true), "{path}");
    }
}

#[test]
fn old_modes_are_migrated_and_a_mistake_grants_nothing() {
    let modes = [
        ("auto", Mode::Yolo, 0),
        ("prompt", Mode::AlwaysAsk, 0),
        ("' Custom'", Mode::AlwaysAsk, 0),
    ];
    let mistakes = ["yollo", "true", "''", "[yolo]"].map(|value| (value, Mode::AlwaysAsk, 1));
    for (value, mode, warnings) in modes.into_iter().chain(mistakes) {
        let config = place(&format!("tools: {{ approvalMode: {value} }}")).config;
        assert_eq!(
            (config.get(&MODE), config.settings().warnings().len()),
            (mode, warnings),
            "{value}"
        );
    }
    let woken = place("tools: { approvalMode: prompt, approval: { bash: allow } }").config;
    assert!(woken.settings().warnings()[0].contains("`allow` entries"));
    let mistyped = place("tools.approval: { bash: denny }").config;
    assert_eq!(mistyped.get(&POLICIES).for_tool("bash", true), Some(Policy::Prompt));
    assert!(mistyped.settings().warnings()[0].contains("denny"));
    for patterns in
        ["[{ match: 'ls *', approval: denny }]", "[{ matsh: 'ls *', approval: deny }]", "ls"]
    {
        place(&format!("bash.patterns: {patterns}")).expect(Mode::Yolo, Policy::Prompt, "ls");
    }
}

#[test]
fn no_line_can_stall_or_crash_the_gate() {
    let place = place("");
    let doubling = "a=xxxxxxxx; ".to_owned() + &"a=$a$a; ".repeat(100);
    let recursive = r#"a='eval "$a"; eval "$a"; eval "$a"; eval "$a"'; eval "$a""#.to_owned();
    let nested = "$(".repeat(2000) + &")".repeat(2000);
    for line in [doubling, recursive, nested, "env ".repeat(2000) + "ls"] {
        assert_eq!(place.judge(&line).scopes, [format!("exactly: {line}")]);
    }
    assert!(place.judge(&("true && ".repeat(1000) + "rm -rf /")).overrides);
    let mut random = fastrand::Rng::with_seed(3);
    let parts = include_str!("cases/uncovered.txt").chars().collect::<Vec<_>>();
    for _ in 0..300 {
        let pieces = (0..4)
            .flat_map(|_| parts[random.usize(..parts.len())..].iter().take(random.usize(..12)));
        let line = pieces.collect::<String>().replace('⏎', "\n");
        assert_eq!(place.judge(&line).policy, None, "{line}");
    }
}
