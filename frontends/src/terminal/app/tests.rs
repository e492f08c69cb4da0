//! The rules that depend on time or on the window's size, with a clock that the test turns.

use omp_engine::approval::{Answer, Detail, Question, ToolTier};
use omp_engine::{Caller, Command};
use omp_host::{Config, Workspace};

use super::*;
use crate::terminal::chord::Chord;
use crate::terminal::screen::Screen;

fn app(columns: usize, rows: usize) -> App {
    let variables = [("HOME".into(), "/nowhere".into())].into();
    let config = Config::with_defaults(Workspace::locate("/".as_ref(), variables).unwrap());
    App::new(Host::new(config), Size { columns, rows }, 100_000)
}

fn ask(app: &mut App) {
    let call = app.state.seq + 1;
    let detail = Detail::Code {
        label: "Command".into(),
        language: "sh".into(),
        code: "make install".into(),
    };
    let question = Question {
        choices: None,
        tier: ToolTier::Exec,
        reason: "It runs a program.".into(),
        details: vec![detail],
        rule: Some("bash \"make *\"".into()),
    };
    let arguments = r#"{"command": "make install"}"#.into();
    let events = [
        Event::CallIssued { caller: Caller::Model, name: "bash".into(), arguments },
        Event::ApprovalRequested { call, question },
    ];
    let records: Vec<_> =
        (call..).zip(events).map(|(seq, event)| Record { seq, at: app.now, event }).collect();
    app.apply(&records);
}

/// Words of a script: a key's name, a wait in milliseconds, or `ask`.
fn play(app: &mut App, script: &str) {
    for word in script.split(' ') {
        match (word.parse::<Millis>(), Chord::named(word)) {
            (Ok(wait), _) => {
                app.now += wait;
                app.tick();
            }
            (_, Some(chord)) => app.input(crossterm::event::Event::Key(chord.into())),
            _ => ask(app),
        }
    }
}

fn outcome(script: &str) -> (Vec<Answer>, String) {
    let mut app = app(80, 24);
    play(&mut app, script);
    play(&mut app, "5000");
    let answers = app.effects.iter().filter_map(|effect| match effect {
        Effect::Send(Command::Answer { answer, .. }, _) => Some(answer.clone()),
        _ => None,
    });
    (answers.collect(), app.draft.text())
}

#[test]
fn only_a_lone_key_after_a_quiet_second_answers() {
    for (script, draft) in [
        ("t r ask 999 y", "try"),
        ("t ask 600 r 600 y 600 space 600 a", "try a"),
        ("ask 399 y", "y"),
        ("ask 2000 y 299 e s", "yes"),
        ("ask 2000 n o w enter", ""),
        ("i ask 2000 a 999 space", "ia "),
        ("ask 2000 enter enter", ""),
        ("ask 2000 y esc", ""),
    ] {
        assert_eq!(outcome(script), (vec![], draft.to_owned()), "{script}");
    }
    assert_eq!(outcome("t r ask 1000 y"), (vec![Answer::Once], "tr".to_owned()));
    assert_eq!(outcome("ask 400 p enter"), (vec![Answer::Always], String::new()));
    assert_eq!(outcome("ask 400 a 300 a"), (vec![Answer::Session], "a".to_owned()));
    assert_eq!(outcome("ask 400 n 300 n o enter").0, [Answer::Refuse { reason: "no".into() }]);
}

#[test]
fn a_question_that_came_behind_the_pager_takes_no_key_that_was_meant_for_that() {
    let mut app = app(80, 24);
    play(&mut app, "ask 5000");
    app.regain_terminal();
    play(&mut app, "399 y");
    assert_eq!(app.draft.text(), "y");
}

#[test]
fn a_question_shows_no_keys_while_a_panel_has_them() {
    let mut app = app(80, 24);
    play(&mut app, "ask 1000 ctrl+d");
    let screen = screen(&mut app);
    assert!(screen.contains("make install") && screen.contains("y  Stop it and quit"), "{screen}");
    assert!(!screen.contains("y once"), "{screen}");
}

#[test]
fn esc_stops_a_turn_that_is_not_on_the_screen_yet() {
    let mut app = app(80, 24);
    play(&mut app, "esc");
    assert!(app.effects.iter().any(|effect| matches!(effect, Effect::Send(Command::Cancel, _))));
}

#[test]
fn the_clock_is_wanted_only_until_a_question_has_the_focus() {
    let mut app = app(80, 24);
    assert_eq!(app.next_change(), None);
    play(&mut app, "x ask");
    assert_eq!(app.next_change(), Some(app.now + 1000));
    play(&mut app, "1000");
    assert_eq!(app.next_change(), None);
}

fn screen(app: &mut App) -> String {
    let [rows, columns] =
        [app.size.rows, app.size.columns].map(|size| u16::try_from(size).unwrap());
    let mut terminal = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
    let settled = app.settled();
    terminal.process(Screen::new(app.size, false).frame(app.size, &settled, app.tail()).as_bytes());
    terminal.screen().contents()
}

#[test]
fn a_question_and_the_draft_fit_in_forty_columns() {
    let mut app = app(40, 24);
    play(&mut app, "a l s o ask 1000");
    insta::assert_snapshot!(screen(&mut app), @r#"
    ? bash
      │ make install
      ! It runs a program.
      a and p allow: bash "make *"
      y once   a this session
      p this project   e edit the rule
      n refuse, say why   esc stop

    ────────────────────────────────────────
    > also                      (draft kept)
    waiting for your answer
    "#);
}

#[test]
fn no_window_is_too_small() {
    for (columns, rows) in [(1, 1), (2, 2), (3, 5), (7, 3), (200, 1), (1, 50)] {
        for script in [
            "漢 ctrl+j x up",
            "/ down",
            "? down",
            "ctrl+r x",
            "/ s e t enter down",
            "ask 1000 pagedown n 300 x",
        ] {
            let mut app = app(columns, rows);
            play(&mut app, script);
            let tail = app.tail().clipped(rows);
            assert!(
                tail.rows.len() <= rows && tail.caret.is_none_or(|(row, _)| row < tail.rows.len())
            );
        }
    }
}
