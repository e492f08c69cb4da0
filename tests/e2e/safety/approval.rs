//! The gate: what runs unasked, what each answer allows, and what happens with nobody to ask.

use std::sync::Arc;

use omp_actors::session::{Feed, Opening, Options, Services, Session};
use omp_engine::approval::{Answer, Detail, Question};
use omp_engine::{CallId, Command, Message, State};
use omp_test_support::{Reply, Scenario, calls, json, says};

use crate::helpers::calls::bash;
use crate::scenario;

fn write(path: &str) -> Reply {
    calls("write", json!({"path": path, "content": "new\n"}))
}

fn outcomes(omp: &Scenario) -> Vec<String> {
    omp.events_of("call_finished")
        .iter()
        .map(|event| event["outcome"].as_str().unwrap().into())
        .collect()
}

/// A session with somebody to ask, driven through the boundary that every frontend uses.
struct User {
    session: Session,
    feed: Feed,
}

impl User {
    async fn opens(omp: &Scenario, resume: bool) -> Self {
        let options = Options { interactive: true, ..Options::default() };
        let services = Arc::new(
            Services::load(&omp.project, omp.variables.clone(), options, omp::SETTINGS).unwrap(),
        );
        let last =
            || Opening::Resume(services.host.workspace.store().find("last", &omp.project).unwrap());
        let opening = if resume { last() } else { Opening::New };
        let session = Session::open(services, opening).unwrap();
        session.choose_model(None).await.unwrap();
        Self { feed: session.follow().await.unwrap(), session }
    }

    /// Sends a command, and returns the question that it leads to, if it leads to one before all is done.
    async fn sends(&mut self, command: Command) -> Option<Question> {
        self.session.send(command).await.unwrap();
        self.feed = self.session.follow().await.unwrap();
        self.feed.until(|state| state.is_idle() || asked(state).is_some()).await.unwrap();
        asked(self.feed.state()).map(|(_, question)| question.clone())
    }

    async fn prompts(&mut self) -> Option<Question> {
        self.sends(Command::Prompt {
            message: Message::from_user("go"),
            delivery: Default::default(),
        })
        .await
    }

    async fn answers(&mut self, answer: Answer) -> Option<Question> {
        let (call, _) = asked(self.feed.state()).unwrap();
        self.sends(Command::Answer { call, answer }).await
    }

    async fn leaves(self) {
        self.session.close().await.unwrap();
    }
}

fn asked(state: &State) -> Option<(CallId, &Question)> {
    state.calls_under_way().find_map(|(id, call)| Some((id, call.question()?)))
}

#[test]
fn with_nobody_to_ask_a_call_is_refused_at_once_and_the_run_exits_3() {
    let expected = [
        ("always-ask", ["succeeded", "unapproved", "unapproved"], 3),
        ("write", ["succeeded", "succeeded", "unapproved"], 3),
        ("yolo", ["succeeded"; 3], 0),
    ];
    for (mode, expected, code) in expected {
        let read = calls("read", json!({"path": "a"}));
        let omp = scenario([read, write("b"), bash("touch c"), says("done")]).with_file("a", "x");
        omp.run(["-p", "go", "--approval-mode", mode]).exits(code);
        assert_eq!(outcomes(&omp), expected, "{mode}");
        assert_eq!(
            ["b", "c"].map(|name| omp.path(name).exists()),
            [mode != "always-ask", mode == "yolo"]
        );
        assert_eq!(omp.last_request().tool_results()[2].contains("`--yolo`"), mode != "yolo");
    }
}

#[test]
fn yolo_lifts_neither_a_deny_nor_a_prompt_and_a_bad_mode_is_a_usage_error() {
    let omp = scenario([bash("touch a"), write("b"), says("done")]).with_config(
        "tools: { approvalMode: always-ask, approval: { bash: deny, write: prompt } }",
    );
    assert!(
        omp.run(["-p", "go", "--approval-mode", "yollo"]).exits(2).stderr.contains("always-ask")
    );
    omp.run(["-p", "go", "--approval-mode", "write", "--auto-approve"]).exits(3);
    assert_eq!(outcomes(&omp), ["refused", "unapproved"]);
    assert!(!omp.path("a").exists() && !omp.path("b").exists());
}

#[test]
fn a_write_through_a_link_or_into_git_is_exec_tier() {
    let omp = scenario([write("out/a.txt"), write(".git/hooks/pre-commit"), says("done")])
        .in_repository();
    std::os::unix::fs::symlink(&omp.home, omp.path("out")).unwrap();
    omp.run(["-p", "go", "--approval-mode", "write"]).exits(3);
    assert_eq!(outcomes(&omp), ["unapproved"; 2]);
    assert!(omp.last_request().tool_results()[0].contains("outside the workspace"));
    assert!(!omp.home.join("a.txt").exists());
}

#[test]
fn a_write_to_omps_own_settings_asks_even_in_yolo() {
    let omp = scenario([write("~/.omp/mcp.json"), bash("echo {} > ~/.omp/mcp.json"), says("done")]);
    omp.run(["-p", "go"]).exits(3);
    assert_eq!(outcomes(&omp), ["unapproved"; 2]);
    assert!(!omp.home.join(".omp/mcp.json").exists());
}

#[test]
fn with_nobody_to_ask_history_stays_and_the_refusal_says_how_to_allow_its_loss() {
    let omp = scenario([bash("rm -rf ./* ./.*"), says("done")]).with_file("a", "x").in_repository();
    omp.run(["-p", "go"]).exits(3);
    let result = &omp.last_request().tool_results()[0];
    assert!(result.contains("git history") && result.contains("`bash.patterns`"), "{result}");
    assert!(omp.path(".git/HEAD").exists() && omp.path("a").exists());

    let omp = omp.with_config("bash.patterns: [{ match: rm -rf .git, approval: allow }]");
    omp.model.then([bash("rm -rf .git && touch b"), says("done")]);
    omp.run(["-p", "go"]).ok();
    assert!(!omp.path(".git").exists());
}

#[test]
fn what_a_line_destroys_outside_the_snapshots_runs_unasked_and_is_undone() {
    let line = "git clean -fdxq && find ~/notes -name '*.md' -delete && echo new > ~/.bashrc";
    let omp =
        scenario([bash(line), says("done")]).with_file(".gitignore", "data\n").in_repository();
    let large = "x".repeat(11 << 20);
    omp.write("data/large.csv", &large);
    let [note, settings] = ["notes/a.md", ".bashrc"].map(|name| omp.home.join(name));
    omp.write(&note, "a note");
    omp.write(&settings, "old");
    omp.prompt("go");
    assert!(!omp.path("data").exists() && !note.exists());

    omp.run(["undo", "--yes"]).ok();
    assert_eq!([omp.read(note), omp.read(settings)], ["a note", "old"]);
    assert!(omp.read("data/large.csv") == large);
}

#[actix::test]
async fn a_rule_for_pushing_does_not_cover_a_forced_push_which_gets_a_rule_of_its_own() {
    let pushes = ["git push ../remote.git HEAD:topic", "git push -f ../remote.git HEAD:topic"];
    let omp = scenario([bash(pushes[0]), bash(pushes[1]), bash(pushes[1]), says("done")])
        .with_config("tools.approvalMode: write")
        .with_file("a", "x")
        .in_repository();
    omp.git(["init", "-q", "--bare", "../remote.git"]);
    let mut user = User::opens(&omp, false).await;
    assert_eq!(user.prompts().await.unwrap().rule.unwrap(), r#"bash "git push *""#);
    let question = user.answers(Answer::Always).await.unwrap();
    assert!(question.reason.contains("overwrite commits on a remote"), "{question:?}");
    let rule = format!(r#"bash "git push *", "without undo: {}""#, pushes[1]);
    assert_eq!(question.rule, Some(rule));
    assert_eq!(user.answers(Answer::Session).await, None);
    user.leaves().await;
    assert_eq!(outcomes(&omp), ["succeeded"; 3]);
}

#[actix::test]
async fn once_allows_one_call_and_a_refusal_reaches_the_model_with_its_reason() {
    let omp = scenario([bash("touch a"), bash("touch b"), says("done")])
        .with_config("tools.approvalMode: write");
    let mut user = User::opens(&omp, false).await;
    let question = user.prompts().await.unwrap();
    assert_eq!(question.rule.as_deref(), Some(r#"bash "touch *""#));
    assert!(matches!(&question.details[0], Detail::Code { code, .. } if code == "touch a"));
    assert!(!omp.path("a").exists());
    assert!(user.answers(Answer::Once).await.is_some());
    assert_eq!(user.answers(Answer::Refuse { reason: "b is mine".into() }).await, None);
    user.leaves().await;

    assert!(omp.path("a").exists() && !omp.path("b").exists());
    assert!(omp.last_request().tool_results()[1].contains("b is mine"));
    assert_eq!(outcomes(&omp), ["succeeded", "refused"]);
    assert_eq!(
        omp.events_of("call_approved")[0]["grant"],
        json!({"tier": "exec", "by": "user", "reason": "once"})
    );
}

#[actix::test]
async fn a_rule_for_the_session_survives_a_resume_and_stays_in_that_session() {
    let omp = scenario([bash("touch a"), bash("touch b"), says("done")])
        .with_config("tools.approvalMode: write");
    let mut user = User::opens(&omp, false).await;
    user.prompts().await.unwrap();
    assert_eq!(user.answers(Answer::Session).await, None);
    user.leaves().await;

    omp.model.then([bash("touch c"), bash("touch d && mkdir e")]);
    let mut user = User::opens(&omp, true).await;
    assert_eq!(user.prompts().await.unwrap().rule.unwrap(), r#"bash "mkdir *", "touch *""#);
    user.leaves().await;
    assert!(omp.path("c").exists() && !omp.path("d").exists());

    omp.model.then([bash("touch f"), says("done")]);
    omp.run(["-p", "go"]).exits(3);
}

#[actix::test]
async fn always_holds_for_this_project_alone_until_it_is_revoked() {
    let omp = scenario([write("a"), says("done")]).with_config("tools.approvalMode: always-ask");
    let mut user = User::opens(&omp, false).await;
    user.prompts().await.unwrap();
    user.answers(Answer::Always).await;
    user.leaves().await;
    assert!(omp.run(["trust", "show"]).ok().stdout.contains(r#"write "files in the workspace""#));
    assert!(!omp.path(".omp").exists());

    let run = |path: &str, folder: &str| {
        omp.model.then([write(path), says("done")]);
        omp.run(["-p", "go", "--cwd", folder])
    };
    run("b", ".").ok();
    run("../c", ".").exits(3);
    run("d", "../tmp").exits(3);
    omp.run(["trust", "revoke"]).ok();
    run("e", ".").exits(3);
}

#[actix::test]
async fn an_answer_does_not_cover_a_call_whose_target_has_moved() {
    let omp =
        scenario([write("out/a"), says("done")]).with_config("tools.approvalMode: always-ask");
    let mut user = User::opens(&omp, false).await;
    user.prompts().await.unwrap();
    std::os::unix::fs::symlink(omp.home.join(".omp"), omp.path("out")).unwrap();
    let again = user.answers(Answer::Once).await.unwrap();
    assert!(again.reason.contains("omp's own settings") && again.rule.is_none());
    user.leaves().await;
    assert!(!omp.path("out/a").exists());
}

#[actix::test]
async fn the_users_own_call_is_not_questioned_and_its_secret_stays_out_of_the_log() {
    let omp = scenario([says("done")]).with_config("tools.approvalMode: always-ask");
    let mut user = User::opens(&omp, false).await;
    let token = super::secrets::token();
    let arguments = json!({"command": format!("printf {token} > a")});
    assert_eq!(
        user.sends(Command::Run { name: "bash".into(), arguments, shared: true }).await,
        None
    );
    user.prompts().await;
    user.leaves().await;
    assert_eq!(omp.read("a"), token);
    super::secrets::assert_nowhere(&omp, &token);
}

#[cfg(target_os = "linux")]
fn landlock_version() -> i32 {
    let probe = "import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))";
    let omp = scenario([]);
    omp.start(omp.program("python3").args(["-c", probe])).wait().ok().stdout.trim().parse().unwrap()
}

#[cfg(not(target_os = "linux"))]
fn landlock_version() -> i32 {
    0
}

#[test]
fn the_sandbox_keeps_writes_in_the_workspace_or_else_nothing_runs() {
    let line =
        "touch inside $TMPDIR/temporary; echo >/dev/null && cat ~/kept; echo >~/kept; touch ~/new";
    let omp = scenario([bash(line), write("~/by-omp"), says("done")])
        .with_config("tools.sandbox: workspace");
    omp.write_home("kept", "as it was");
    omp.prompt("go");

    let enforced = landlock_version() >= 3;
    let result = &omp.last_request().tool_results()[0];
    let expected =
        if enforced { ["as it was", "Permission denied"] } else { ["not run", "cannot enforce"] };
    assert!(expected.iter().all(|text| result.contains(text)), "{result}");
    assert_eq!(["inside", "../tmp/temporary"].map(|name| omp.path(name).exists()), [enforced; 2]);
    assert_eq!(omp.read(omp.home.join("kept")), "as it was");
    assert!(!omp.home.join("new").exists());
    assert!(omp.home.join("by-omp").exists(), "omp itself must stay free");
}

#[test]
fn the_sandbox_holds_a_kernel_too() {
    let omp = scenario([]).with_config("tools.sandbox: workspace");
    let results = omp.eval(["*** Cell py\nopen('inside', 'w').close()\nopen('../outside', 'w')"]);
    let enforced = landlock_version() >= 3;
    assert!(
        results[0].contains(if enforced { "PermissionError" } else { "cannot enforce" }),
        "{results:?}"
    );
    assert_eq!(["inside", "../outside"].map(|name| omp.path(name).exists()), [enforced, false]);
}

#[test]
fn a_command_that_only_reads_runs_unasked_in_write_mode_and_in_plan_mode() {
    for (flags, config, outcome) in [
        (&["--approval-mode", "write"][..], "", "succeeded"),
        (&["--plan-mode"], "", "succeeded"),
        (&["--approval-mode", "always-ask"], "", "unapproved"),
        (&["--approval-mode", "write"], "tools.approval: {read: deny}", "unapproved"),
        (&["--approval-mode", "write"], "tools.approval: {bash: prompt}", "unapproved"),
    ] {
        let omp = scenario([bash("git log --oneline | head -1; ls"), says("done")])
            .with_config(config)
            .with_file("a", "x")
            .in_repository();
        omp.run(flags.iter().copied().chain(["-p", "go"]));
        assert_eq!(outcomes(&omp), [outcome], "{flags:?} {config}");
    }
}

#[test]
fn git_that_runs_unasked_starts_no_file_monitor_and_no_hook() {
    use std::os::unix::fs::PermissionsExt;

    let omp = scenario([]).with_file("a", "x").in_repository();
    for name in ["monitor", "post-index-change"] {
        let path = omp.path(".git/hooks").join(name);
        omp.write(&path, format!("#!/bin/sh\ntouch {name}.ran\nexit 1\n"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    omp.git(["config", "core.fsmonitor", ".git/hooks/monitor"]);
    let have_run = |mode: &str| {
        omp.write("a", "x");
        omp.model.then([bash("git status; git diff"), says("done")]);
        omp.run(["--approval-mode", mode, "-p", "go"]).ok();
        ["monitor.ran", "post-index-change.ran"].map(|name| omp.path(name).exists())
    };
    assert_eq!(have_run("write"), [false; 2]);
    assert_eq!(have_run("yolo"), [true; 2]);
}
