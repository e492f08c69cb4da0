//! `omp diff`, against real git.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use omp_test_support::{Scenario, Terminal, json, says};

use super::{by_hand, call, numbered, turn};
use crate::helpers::calls::{bash, edit, read, write};
use crate::helpers::folders::below;
use crate::protocols::rpc::{self, RPC};
use crate::{OMP, scenario};

#[track_caller]
fn shell(omp: &Scenario, script: &str) {
    let mut bash = omp.program("bash");
    omp.start(bash.env("OMP", OMP).args(["-euo", "pipefail", "-c", script])).wait().ok();
}

#[track_caller]
fn apply_in_reverse(omp: &Scenario) {
    shell(omp, "$OMP diff > ~/patch; git apply -R ~/patch");
}

/// Each file's kind and its bit for running, and its bytes or its target.
fn files(omp: &Scenario) -> BTreeMap<PathBuf, (u32, String)> {
    let file = |path: PathBuf| {
        let found = path.symlink_metadata().unwrap();
        let target = fs::read_link(&path).map(|target| target.into_os_string().into_vec());
        let bytes = target.or_else(|_| fs::read(&path)).ok()?;
        Some((path, (found.mode() & 0o170100, bytes.escape_ascii().to_string())))
    };
    let outside_git = |path: &PathBuf| !path.starts_with(omp.path(".git"));
    below(&omp.project).into_iter().filter(outside_git).filter_map(file).collect()
}

#[test]
fn the_patch_in_reverse_gives_back_files_of_every_kind() {
    let omp = scenario([]).with_file("sub/text", numbered()).in_repository();
    let odd = r#"$'t\tab' $'new\nline' 'q"uo\te' 'sp ace ' 'a b' 'ünï' $'\xff' ./-dash"#;
    shell(
        &omp,
        &format!(
            r"printf 'a\r\nb\r\n' > crlf; printf 'a\nb' > open; echo a > closed; printf '\0\1' > binary; seq 999 | gzip > gone.gz
              echo x > tool; echo y > gone.sh; chmod +x gone.sh; : > empty; ln -s crlf link; ln -s open unlinked
              echo z > linked; echo f > folder; mkdir file; echo g > file/inner; echo m > moved
              for name in {odd}; do echo old > $name; done"
        )
        .replace("$name", "\"$name\""),
    );
    let before = files(&omp);
    let script = format!(
        r"cd ..; printf 'a\r\nB\r\n' > crlf; printf 'a\nb\n' > open; printf 'b' > closed; printf '\0\2\3' > binary
          rm gone.gz gone.sh empty link unlinked linked folder; chmod +x tool; : > 'new empty'; seq 99 | gzip > new.gz
          ln -s open link; echo u > unlinked; ln -s tool linked; mkdir folder; echo i > folder/inner
          rm -r file; echo h > file; mv moved sub/moved; sed -i 's/^line [25]$/x/;/line 2[0-9]/d' sub/text
          for name in {odd}; do echo new > $name; done"
    );
    omp.write_home("script", script.replace("$name", "\"$name\""));
    turn(&omp, &["--cwd", "sub"], "go", [bash("bash ~/script"), call(write("own", "new"))]);
    let after = files(&omp);

    let within = omp.run(["--cwd", "sub", "diff"]).ok();
    assert!(within.stderr.contains("apply the patch in"), "{}", within.stderr);
    shell(&omp, "$OMP --cwd sub diff > ~/patch; git apply -R ~/patch");
    assert_eq!(files(&omp), before);
    shell(&omp, "git apply ~/patch");
    assert_eq!(files(&omp), after);
}

#[test]
fn what_the_user_changed_meanwhile_is_left_out_even_on_the_next_line() {
    let omp = scenario([]).with_file("a", numbered()).with_file("b", "mine\n").in_repository();
    turn(&omp, &[], "one", [call(read("a")), call(edit("a", "line 10\n", "ten\n"))]);
    by_hand(&omp, "a", "line 11\n", "eleven\n");
    by_hand(&omp, "b", "mine", "still mine");
    turn(&omp, &["--continue"], "two", [bash("sed -i '/line 12/d;s/line 20/twenty/' a")]);
    by_hand(&omp, "a", "line 9\n", "nine\n");
    by_hand(&omp, "a", "twenty", "score");

    let stat = omp.run(["diff", "--json"]).ok();
    assert_eq!(stat.json(), json!([{"path": "a", "status": "modified", "lines": [1, 2]}]));
    assert!(stat.stderr.contains("changed again since are left out: a"), "{}", stat.stderr);
    let second = omp.run(["diff", "--turn", "2"]).ok().stdout;
    assert!(second.contains("+twenty\n") && !second.contains("+ten"), "{second}");
    apply_in_reverse(&omp);
    let users = numbered().replace("line 9\n", "nine\n").replace("line 11\n", "eleven\n");
    assert_eq!(
        (omp.read("a"), omp.read("b")),
        (users.replace("line 20", "score"), "still mine\n".into())
    );
}

#[test]
fn an_undone_turn_is_not_in_the_patch_but_can_still_be_shown() {
    let omp = scenario([]).with_file("a", "old\n");
    let before = files(&omp);
    turn(&omp, &[], "one", [bash("echo one > a")]);
    turn(&omp, &["--continue"], "two", [bash("echo two > a; echo two > b")]);
    omp.run(["undo", "--yes"]).ok();

    assert_eq!(
        omp.run(["diff", "--stat"]).ok().stdout,
        "    +1     -1  a\n    +1     -1  in 1 file\n"
    );
    assert!(omp.run(["diff", "--turn", "2", "--stat"]).ok().stdout.contains("b (new)"));
    assert!(omp.run(["diff", "--turn", "3"]).exits(1).stderr.contains("from 1 to 2"));
    apply_in_reverse(&omp);
    assert_eq!(files(&omp), before);
}

#[test]
fn the_patch_in_reverse_gives_the_first_files_after_rewinds_and_undos_in_any_order() {
    for steps in ["r", "rt", "ru", "rut", "ur", "urt", "uu", "ut", "utu", "rtu", "uutr"] {
        let omp = scenario([]).with_file("a", numbered());
        let before = files(&omp);
        let mut running = omp.converse(RPC);
        let mut prompts = Vec::new();
        for (number, step) in (1..).zip(format!("tt{steps}").chars()) {
            match step {
                't' => {
                    let script = format!("sed -i '{number}s/$/!/' a; echo x > new{number}");
                    omp.model.then([bash(&script), says("Done.")]);
                    prompts.push(rpc::turn(&mut running, &format!("turn {number}")));
                }
                'r' => {
                    let rewind = json!({"type": "rewind", "before": prompts.pop()});
                    assert_eq!(rpc::ask(&mut running, rewind)["ok"], true);
                }
                _ => {
                    let preview = rpc::ask(&mut running, json!({"type": "preview_undo"}));
                    let undo = json!({"type": "undo", "basis": preview["result"]["basis"]});
                    assert_eq!(rpc::ask(&mut running, undo)["ok"], true);
                }
            }
        }
        running.wait().ok();
        apply_in_reverse(&omp);
        assert_eq!(files(&omp), before, "{steps}");
    }
}

#[test]
fn a_terminal_is_shown_no_secret_and_a_patch_for_git_is_whole() {
    let password = "q8Zr41LmVx7TnB2c";
    let omp = scenario([bash("cp old.conf new.conf"), says("Copied.")])
        .with_file("old.conf", format!("DB_PASSWORD={password}\n"))
        .in_repository();
    omp.prompt("go");
    let terminal = Terminal::start(omp.command(["diff"]), 80, 24);
    terminal.until("+DB_PASSWORD=[masked:");
    assert!(!terminal.everything().contains(password));
    assert!(omp.run(["diff"]).ok().stdout.contains(password));
}
