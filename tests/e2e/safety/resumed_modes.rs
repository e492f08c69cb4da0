//! A session keeps its approval mode and its sandbox, whoever opens it next.

use omp_actors::session::{Opening, Options, Services, Session};
use omp_engine::approval::Sandbox;
use omp_test_support::{Scenario, json, says};

use crate::helpers::calls::bash;
use crate::scenario;

/// Whether a command that the model asks for, in a run with these flags, can make a file outside the workspace.
fn writes_outside(omp: &Scenario, flags: &[&str]) -> bool {
    let before = omp.requests().len();
    omp.model.then([bash("touch ~/made"), says("done")]);
    omp.run(flags.iter().copied().chain(["-p", "go"]));
    assert_eq!(omp.requests().len(), before + 2);
    std::fs::remove_file(omp.home.join("made")).is_ok()
}

#[test]
fn a_stricter_mode_outlasts_its_run_until_a_flag_changes_it() {
    let omp = scenario([]);
    assert!(!writes_outside(&omp, &["--approval-mode", "write"]));
    assert!(!writes_outside(&omp, &["--continue"]));
    omp.write_home(".omp/config.yml", "tools.approvalMode: yolo");
    assert!(!writes_outside(&omp, &["--continue"]));
    omp.run(["fork", "last"]).ok();
    assert!(!writes_outside(&omp, &["--continue"]));

    assert!(writes_outside(&omp, &["--continue", "--yolo"]));
    assert!(writes_outside(&omp, &["--continue"]));
    omp.run(["replay", "last", "--verify"]).ok();
}

#[test]
fn stricter_settings_win_over_the_log() {
    let omp = scenario([]).with_config("tools.approvalMode: write");
    assert!(writes_outside(&omp, &["--yolo"]));
    assert!(!writes_outside(&omp, &["--continue"]));
}

#[cfg(target_os = "linux")]
#[test]
fn the_sandbox_outlasts_its_setting_and_yolo_does_not_lift_it() {
    let omp = scenario([]).with_config("tools.sandbox: workspace");
    assert!(!writes_outside(&omp, &[]));
    omp.write_home(".omp/config.yml", "");
    assert!(!writes_outside(&omp, &["--continue", "--yolo"]));
    assert!(writes_outside(&omp, &["--continue", "--sandbox", "off"]));
}

#[test]
fn a_mode_that_a_command_sets_holds_for_that_session_alone() {
    let omp = scenario([]);
    assert!(writes_outside(&omp, &[]));
    let mut client = omp.converse(["--mode", "rpc", "--continue"]);
    omp.model.then([bash("touch ~/made"), says("done")]);
    client.send(json!({"type": "set_approval_mode", "mode": "always-ask"}));
    client.send(json!({"type": "prompt", "text": "go"}));
    let call = client.until("approval_requested")["call"].clone();
    client.send(json!({"type": "answer", "call": call, "answer": {"choice": "refuse"}}));
    client.until("turn_ended");
    client.wait().ok();

    assert!(!writes_outside(&omp, &["--continue"]));
    assert!(writes_outside(&omp, &[]));
}

#[test]
fn saving_a_setting_lifts_the_sandbox_only_if_it_is_the_sandboxs_own() {
    let omp = scenario([]).with_file(".omp/config.yml", "tools.sandbox: workspace");
    let services =
        Services::load(&omp.project, omp.variables.clone(), Options::default(), omp::SETTINGS)
            .unwrap();
    let config = services.host.config.clone();
    actix::System::new().block_on(async {
        let session = Session::open(services.into(), Opening::New).unwrap();
        let sandbox = || session.services().host.config.safeguards().sandbox;
        omp.write(".omp/config.yml", "");
        config.save("compaction.enabled", false).unwrap();
        assert_eq!(sandbox(), Sandbox::Workspace);
        config.save("tools.sandbox", "off").unwrap();
        assert_eq!(sandbox(), Sandbox::Off);
        session.close().await.unwrap();
    });
}
