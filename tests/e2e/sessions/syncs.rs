//! How often omp waits for the drive, and what it does on one that cannot sync.

use std::time::Duration;

use omp_test_support::{Reply, calls, json, says};

use crate::helpers::calls::bash;
use crate::scenario;

#[test]
fn a_step_waits_for_two_full_syncs_and_streaming_for_none() {
    let omp = scenario([]).with_file("a", "a").in_repository().watching_syncs();
    let syncs_of = |replies: Vec<Reply>| {
        omp.model.then(replies);
        omp.prompt("go");
        omp.take_full_syncs()
    };
    syncs_of(vec![bash("touch first"), says("done")]);
    let plain = syncs_of(vec![says("done")]);

    let slowly = |reply: Reply, _| reply.says("word ").pauses(Duration::from_millis(5));
    assert_eq!(syncs_of(vec![(0..40).fold(Reply::default(), slowly)]), plain);

    let command = |n: usize| bash(&format!("echo {n} > by-command-{n}"));
    let write =
        |n: usize| calls("write", json!({"path": format!("by-tool-{n}"), "content": "text"}));
    for step in [&command as &dyn Fn(usize) -> Reply, &write] {
        let turn = |steps: std::ops::Range<usize>| steps.map(step).chain([says("done")]).collect();
        let (one, eleven) = (syncs_of(turn(0..1)), syncs_of(turn(1..12)));
        // The exit may come before the one sync of the turn's last snapshots.
        assert!((eleven - one).abs_diff(2 * 10) <= 1, "{one} for one step, {eleven} for eleven");
    }
}

#[test]
fn a_file_system_without_syncs_is_usable_and_a_failing_one_is_an_error() {
    let (invalid, unsupported, io_error) = ("22", "95", "5");
    let mut omp = scenario([]).watching_syncs();
    for errno in [invalid, unsupported] {
        omp = omp.with_variable("SYNC_ERRNO", errno);
        omp.model.then([calls("write", json!({"path": errno, "content": "text"})), says("done")]);
        assert_eq!(omp.run(["-p", "go"]).ok().stderr, "");
        assert_eq!(omp.read(errno), "text");
        omp.run(["replay", "--verify"]).ok();
    }
    let stderr = omp.with_variable("SYNC_ERRNO", io_error).run(["-p", "go"]).exits(1).stderr;
    assert!(stderr.contains("Input/output error"), "{stderr}");
}
