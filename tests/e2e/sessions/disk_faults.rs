//! A disk that is full, that cannot be written to, or that has spoiled what it holds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use omp_test_support::{Reply, Run, Scenario, calls, json, says};

use crate::helpers::folders::{below, files_in};
use crate::{OMP, scenario};

/// No file may grow past this many blocks of 512 bytes.
fn with_room_for(omp: &Scenario, blocks: u32, arguments: &[&str]) -> Run {
    let limited = format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" "$@""#);
    omp.start(omp.program("sh").args(["-c", &limited, OMP]).args(arguments)).wait()
}

#[track_caller]
fn assert_is_full(run: &Run) {
    let lines: Vec<_> = run.stderr.lines().rev().collect();
    assert!(run.code == 1 && lines[0].starts_with("hint: make room"), "{run}");
    assert!(lines[1].starts_with("error: cannot write the session's log"), "{run}");
    assert!(lines[1].ends_with(": File too large (os error 27)"), "{run}");
}

#[test]
fn on_a_disk_that_is_full_at_the_start_nothing_is_sent_and_all_can_be_read() {
    let omp = scenario([says("one"), says("two")]);
    assert_is_full(&with_room_for(&omp, 0, &["-p", "never kept"]));
    assert_eq!(omp.run(["sessions", "--json"]).ok().stdout, "[]\n");

    omp.prompt("first");
    let events = omp.events();
    assert_is_full(&with_room_for(&omp, 0, &["--continue", "-p", "never kept"]));
    assert_eq!(with_room_for(&omp, 0, &["replay", "--events"]).ok().events(), events);
    with_room_for(&omp, 0, &["replay", "--verify"]).ok();

    assert_eq!(omp.prompt_again("second"), "two\n");
    assert_eq!(omp.last_request().user_messages(), ["first", "second"]);
}

#[test]
fn wherever_the_disk_fills_in_a_turn_all_that_was_shown_is_there_to_resume() {
    let omp = scenario([]).with_config("undo.enabled: false");
    let step =
        says(&"word ".repeat(400)).calls("bash", json!({"command": "echo >> ran; wc -c ran"}));
    omp.model.respond_with(move |request| match request.user_messages().pop()?.as_str() {
        "work" => Some(step.clone()),
        _ => Some(says("Room again.")),
    });
    omp.write("ran", "");
    omp.prompt("hello");
    for blocks in [1, 4, 9, 20, 45, 100] {
        let known = omp.events().len();
        let run = with_room_for(&omp, blocks, &["--continue", "--mode", "json", "work"]);
        assert_is_full(&run);
        assert!(omp.events()[known..].starts_with(&run.events()), "{blocks} blocks");
        assert!(omp.read("ran").len() <= omp.events_of("call_started").len(), "{blocks} blocks");

        assert_eq!(omp.prompt_again("go on"), "Room again.\n");
        omp.run(["replay", "--verify"]).ok();
    }
    assert!(!omp.read("ran").is_empty());
}

#[test]
fn a_full_disk_stops_the_run_at_once_and_the_session_goes_on_when_there_is_room() {
    // Inside a chunk, and as a blob.
    for bytes in [60_000, 300_000] {
        let padding = "x".repeat(bytes);
        let reply =
            says(&padding).in_deltas_of(bytes).calls("bash", json!({"command": "touch ran"}));
        let omp = scenario([reply, says("room again")]);
        let run = with_room_for(&omp, 100, &["-p", "my prompt"]);
        assert_is_full(&run);
        assert!(run.stdout.is_empty() && !omp.path("ran").exists(), "{run}");

        assert_eq!(omp.prompt_again("go on"), "room again\n");
        assert!(omp.last_request().user_messages()[0].contains("my prompt"));
        omp.run(["replay", "last", "--verify"]).ok();
    }
}

#[test]
fn under_a_read_only_home_sessions_can_be_read_and_a_run_says_what_to_do() {
    let omp = scenario([says("one"), calls("bash", json!({"command": "echo hi"})), says("two")]);
    omp.prompt("first");
    let set_modes = |folder: u32| {
        for path in below(&omp.home) {
            let mode = if path.is_dir() { folder } else { folder & 0o600 };
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    set_modes(0o500);
    let run = |arguments: &[&str]| {
        // Modes do not bind root, unless it gives up that right.
        let bound: &[_] = if rustix::process::geteuid().is_root() {
            &["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        } else {
            &[]
        };
        omp.start(omp.program("env").args(bound).arg(OMP).args(arguments)).wait()
    };

    for arguments in [&["-p", "new"][..], &["--continue", "-p", "more"], &["fork", "last"]] {
        let refusal = run(arguments).exits(1).stderr;
        assert!(refusal.contains("Permission denied") && refusal.contains("OMP_HOME"), "{refusal}");
    }
    assert_eq!(omp.requests().len(), 1);
    for arguments in [
        &["replay"][..],
        &["sessions"],
        &["sessions", "search", "first"],
        &["export", "last", "--format", "markdown"],
    ] {
        assert!(run(arguments).ok().stdout.contains("first"), "{arguments:?}");
    }
    run(&["replay", "--verify"]).ok();
    run(&["stats"]).ok();
    assert_eq!(run(&["--no-session", "-p", "unsaved"]).to_string(), "two\n[exit 0]");
    set_modes(0o700);
}

#[test]
fn an_unsaved_session_that_was_killed_is_deleted_by_the_next() {
    let omp = scenario([says("wor").stalls(), says("wor").stalls()]);
    let temporary = PathBuf::from(&omp.variables[std::ffi::OsStr::new("TMPDIR")]);
    let start = || {
        let running = omp.spawn(["--no-session", "--mode", "json", "a private matter"]);
        running.until("part_extended");
        running
    };
    start().kill();
    let left = below(&temporary).remove(1);
    let _next = start();
    omp_test_support::wait_until("the folder to go", || !left.exists());
}

/// Two chunks, a blob and every cache.
fn session_on_disk(then: Reply) -> (Scenario, PathBuf) {
    let long = "a long answer. ".repeat(5_000);
    let omp = scenario([says(&long).in_deltas_of(long.len()), says("short")]);
    omp.prompt("first");
    omp.prompt_again("second");
    omp.model.respond_with(move |_| Some(then.clone()));
    views(&omp);
    let folder = below(&omp.home.join(".omp/sessions")).remove(1);
    (omp, folder)
}

/// What is shown by each command that has a cache.
fn views(omp: &Scenario) -> [String; 3] {
    [&["sessions", "--json"][..], &["sessions", "search", "short"], &["stats"]]
        .map(|arguments| omp.run(arguments.iter().copied()).ok().to_string())
}

/// Runs `check` with the file cut short, and then with a bit flipped. The session is put back after each.
fn spoiling(session: &Path, file: &Path, random: &mut fastrand::Rng, mut check: impl FnMut()) {
    let files = files_in(session).into_iter();
    let sound: Vec<_> = files.map(|path| (fs::read(&path).unwrap(), path)).collect();
    let mut flipped = fs::read(file).unwrap();
    let place = random.usize(..flipped.len());
    flipped[place] ^= 1 << random.u8(..8);
    for bytes in [&flipped[..place], &flipped] {
        fs::write(file, bytes).unwrap();
        check();
        fs::remove_dir_all(session).unwrap();
        for (bytes, path) in &sound {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }
}

#[test]
fn a_cut_or_a_flipped_bit_in_a_cache_changes_nothing() {
    let ((omp, session), mut random) = (session_on_disk(says("on")), fastrand::Rng::with_seed(1));
    let (shown, mut first_request) = (views(&omp), None);
    for cache in ["snapshot", "meta", "accounts", "transcript", "log/000000000001/mark"] {
        spoiling(&session, &session.join(cache), &mut random, || {
            assert_eq!(views(&omp), shown, "{cache}");
            assert_eq!(omp.run(["--continue", "-p", "third"]).to_string(), "on\n[exit 0]");
            let history = omp.last_request().history();
            assert!(history.len() == 5 && *first_request.get_or_insert(history.clone()) == history);
            omp.run(["replay", "--verify"]).ok();
        });
    }
}

#[test]
fn a_cut_or_a_flipped_bit_in_the_log_is_named_unless_it_costs_nothing() {
    let ((omp, session), mut random) = (session_on_disk(says("on")), fastrand::Rng::with_seed(1));
    let (whole, id) = (omp.events(), session.file_name().unwrap().to_str().unwrap());
    let mut truth = below(&session);
    truth.retain(|path| path.ends_with("db") || path.parent() == Some(&session.join("blobs")));
    assert_eq!(truth.len(), 3);
    let mut losses = 0;
    for file in &truth {
        let name = file.strip_prefix(&session).unwrap().to_str().unwrap();
        spoiling(&session, file, &mut random, || {
            let (replay, verify) =
                (omp.run(["replay", id, "--events"]), omp.run(["replay", id, "--verify"]));
            let resume = omp.run(["--resume", id, "-p", "third"]);
            assert!(whole.starts_with(&replay.events()), "{name}");
            assert!(verify.code == 0 || verify.stderr.contains(name), "{verify}");
            if replay.events() == whole {
                assert_eq!(resume.to_string(), "on\n[exit 0]");
                return;
            }
            losses += 1;
            assert!(replay.stderr.contains(name) && verify.code == 1, "{name}: {}", replay.stderr);
            let is_refused = resume.code == 1 && resume.stderr.contains(name);
            assert!(is_refused || resume.stderr.contains("log was cut off"), "{resume}");
        });
    }
    assert!(losses >= 2);
}
