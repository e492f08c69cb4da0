use omp_test_support::{Gate, calls, json, says};

use super::{answered, untimed};
use crate::scenario;

fn paragraphs(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("Point <{number}> is made.\n\n")).collect()
}

#[track_caller]
fn assert_each_once_in_order(text: &str, count: usize) {
    let found: Vec<usize> = text
        .split("Point <")
        .skip(1)
        .map(|rest| rest.split('>').next().unwrap().parse().unwrap())
        .collect();
    assert_eq!(found, (0..count).collect::<Vec<_>>(), "in:\n{text}");
}

#[test]
fn an_answer_taller_than_the_window_enters_scrollback_once_in_whole_frames() {
    let gates = [Gate::new(), Gate::new()];
    let table: String = (0..40).map(|row| format!("| cell {row}. | x |\n")).collect();
    let reply = says(&paragraphs(0..40))
        .waits(&gates[0])
        .says(&format!("| a | b |\n|---|---|\n{table}"))
        .waits(&gates[1]);
    let omp =
        scenario([says("An earlier answer."), reply.says(&format!("\n{}", paragraphs(40..80)))]);
    let terminal = omp.terminal(["one"]);
    answered(&terminal, "An earlier answer.");
    terminal.enter("two").until("<39>");
    gates[0].open();
    terminal.until("cell 39.");
    gates[1].open();
    answered(&terminal, "<79>");

    let everything = terminal.everything();
    assert_each_once_in_order(&everything, 80);
    assert!(everything.starts_with("> one\n\nAn earlier answer.\n"), "{everything}");
    assert_eq!(
        (everything.matches("cell ").count(), everything.matches("esc stop").count()),
        (40, 0)
    );
    // These are what make a terminal flash, or jump away from where the user has scrolled to.
    let output = terminal.output();
    for sequence in ["\x1b[2J", "\x1b[3J", "\x1b[H", "\x1b[?1049h", "\x1b[?1000h", "\x1b[6n"] {
        assert!(!output.contains(sequence), "{sequence:?}");
    }
    let between_frames =
        output.split("\x1b[?2026l").map(|rest| rest.split("\x1b[?2026h").next().unwrap());
    assert!(between_frames.into_iter().all(|between| !between.contains('\n')));
}

#[test]
fn dragging_the_window_leaves_each_line_once() {
    let omp = scenario([says(&paragraphs(0..60))]);
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "<59>");
    for (step, columns) in (50..80).rev().enumerate() {
        terminal.resize(columns, 24);
        // A key brings a frame at once, as if the drag had paused at each width.
        terminal.send("x").until(&"x".repeat(step + 1));
    }
    terminal.resize(70, 24);
    terminal.until(&"─".repeat(70));

    assert_each_once_in_order(&terminal.everything(), 60);
    assert_eq!(terminal.everything().lines().filter(|row| row.starts_with('─')).count(), 1);
}

#[test]
fn escape_sequences_in_output_and_titles_are_only_text() {
    let hostile = "a\x1b[2J\x1b[H\x1b]2;owned\x07b\tc\n10%\r99%\n";
    let omp = scenario([
        calls("bash", json!({"command": "cat hostile; exit 3"})),
        says("Said \x1b[31mred\x1b[5A."),
    ])
    .with_file("hostile", hostile);
    let terminal = omp.terminal(["--yolo", "title\x1b]2;owned\x07\tend"]);
    answered(&terminal, "Said");
    let screen = terminal.screen();
    insta::assert_snapshot!(untimed(screen.rsplit_once('\n').unwrap().0), @r"
    > title␛]2;owned␇ end

    ✗ bash cat hostile; exit 3  exit 3
      ab  c
      99%

    Said ␛[31mred␛[5A.

    ────────────────────────────────────────────────────────────────────────────────
    >
    ");
    assert!(!terminal.output().contains("\x1b]2;owned"));
}

#[test]
fn no_color_leaves_no_colour() {
    let reply = || says("`code`\n\n```rust\nfn main() {}\n```");
    let is_coloured = |variable: &str| {
        let omp = scenario([reply()]).with_variable("NO_COLOR", variable);
        let terminal = omp.terminal(["go"]);
        answered(&terminal, "fn main");
        let screen = terminal.emulated();
        (0..24).any(|row| {
            (0..80)
                .any(|column| screen.cell(row, column).unwrap().fgcolor() != vt100::Color::Default)
        })
    };
    assert!(is_coloured("") && !is_coloured("1"));
}

#[cfg(target_os = "linux")]
#[test]
fn no_thread_of_omps_own_wakes_while_it_is_idle() {
    let lingers = calls("bash", json!({"command": "sleep 600 &"}));
    let omp = scenario([lingers, says("Done."), says("Awake.")]);
    let terminal = omp.terminal(["go"]);
    terminal.until("Done.").until(super::IDLE);
    let switches = || -> Vec<String> {
        let pids = [terminal.id().to_string(), omp.owners()[0].to_string()];
        let threads =
            pids.iter().flat_map(|pid| std::fs::read_dir(format!("/proc/{pid}/task")).unwrap());
        let statuses = threads
            .flat_map(|thread| std::fs::read_to_string(thread.unwrap().path().join("status")));
        statuses
            // sled's threads look for work once a second.
            .filter(|status| !status.starts_with("Name:\tsled-io"))
            .flat_map(|status| {
                status.lines().find(|line| line.starts_with("voluntary")).map(str::to_owned)
            })
            .collect()
    };
    // Load cannot fail this: it only delays the first quiet spell, and any timer would prevent one.
    omp_test_support::wait_until("two seconds in which no thread wakes", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(2));
        before == switches()
    });
    terminal.enter("again").until("Awake.");
}

#[test]
fn a_new_width_lays_out_what_is_in_the_window_again_and_leaves_the_scrollback_alone() {
    let words = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu";
    let omp = scenario([says(&paragraphs(0..60)), says(words)]);
    let terminal = omp.terminal(["go"]);
    answered(&terminal, "<59>");
    answered(terminal.enter("more"), words);

    terminal.resize(40, 24);
    terminal.until("alpha beta gamma delta epsilon zeta eta\ntheta iota kappa lambda mu");
    terminal.resize(80, 24);
    let everything = terminal.until(words).everything();
    assert_each_once_in_order(&everything, 60);
    assert_eq!(["> more", "alpha"].map(|text| everything.matches(text).count()), [1, 1]);
}
