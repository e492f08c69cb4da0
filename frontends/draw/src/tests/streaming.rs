use insta::assert_snapshot;
use omp_engine::{Event, Failure, FailureKind, PartKind, Severity, Stop, TurnEnd, UserError};

use super::{Session, numbered, shown};
use crate::{Transcript, entry};
use omp_text::Line;

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "  ",
    "    ",
    "\t",
    "word",
    "two words ",
    "漢字",
    "é",
    "👩‍👩‍👧",
    ".",
    "- ",
    "* ",
    "1. ",
    "12) ",
    "> ",
    "# ",
    "### ",
    "```",
    "```rs",
    "~~~",
    "`",
    "**",
    "*",
    "_",
    "~~",
    "[",
    "](",
    ")",
    "]: ",
    "|",
    "\\",
    "| a | b |\n|---|--:|\n",
    "| c | d |\n",
    "---",
    "===",
    "<div>",
    "<br>",
    "&amp;",
    "\x1b[1m",
    "/* ",
    "\"",
];

fn any_text(random: &mut fastrand::Rng) -> String {
    let mut text: String =
        (0..random.usize(..60)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
    if random.u8(..40) == 0 {
        text.insert_str(text.floor_char_boundary(text.len() / 2), &"lé ng".repeat(3000));
    }
    text
}

#[test]
fn however_a_reply_is_split_the_same_lines_settle() {
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut session = Session::replying(random.usize(1..90));
        session.look.hide_thinking = random.bool();
        for _ in 0..random.usize(1..4) {
            let text = any_text(&mut random);
            session.part(if random.bool() { PartKind::Text } else { PartKind::Thinking }, "");
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let (delta, later) =
                    rest.split_at(rest.ceil_char_boundary(random.usize(1..4 + text.len() / 10)));
                session.more(delta);
                rest = later;
                assert!(
                    session.live().iter().all(|row| row.width() <= session.look.width.max(2)),
                    "seed {seed}"
                );
            }
            if random.bool() {
                session.apply(Event::PartEnded { part: session.parts - 1, signature: None });
            }
        }
        session.end(Stop::Done);
        let whole = entry(&session.state, &session.state.entries[0], &session.look, 0);
        assert_eq!(session.settled, whole, "seed {seed}");
        assert_eq!(session.live(), [], "seed {seed}");
    }
}

#[test]
fn text_streams_mid_line_and_settles_as_it_ends() {
    let mut session = Session::replying(40);
    session.part(PartKind::Text, "Steps:\n\n- one\n- two\n- thr");
    assert_eq!(session.screen(), "Steps:\n\n• one\n~~~\n• two\n• thr");
    session.more("ee\n\n```py\na = 1\nb =");
    assert_eq!(session.screen(), "Steps:\n\n• one\n• two\n• three\n\na = 1\n~~~\nb =");
}

#[test]
fn marks_do_not_flash_by() {
    let text = "## Head\n\nSome **bold** and `code`, a [link](http://a.example).\n\n```\nx\n```\n";
    let mut session = Session::replying(60);
    session.part(PartKind::Text, "");
    for character in text.chars() {
        session.more(&character.to_string());
        assert!(!session.screen().contains(['*', '`', '#']), "{}", session.screen());
    }
}

#[test]
fn the_tail_stays_short_however_long_the_block() {
    let blocks = [
        ("```\n", "let x = 1;\n"),
        ("", "a word "),
        ("```\n", "x"),
        ("- ", "a\n  "),
        ("", "a * `b\n"),
        ("|a|\n|-|\n", "| a cell of a table that goes on and on and on |\n"),
    ];
    for (start, unit) in blocks {
        let mut session = Session::replying(80);
        session.part(PartKind::Text, start);
        for _ in 0..12 {
            session.more(&unit.repeat(5000 / unit.len()));
            let held: usize = session.live().iter().map(Line::width).sum();
            assert!(held < 17_000, "{unit:?} holds {held}");
        }
        session.end(Stop::Done);
        assert!(session.settled.iter().map(Line::width).sum::<usize>() > 35_000, "{unit:?}");
    }
}

#[test]
fn the_pulse_breathes_under_the_text_and_leaves_nothing() {
    let mut session = Session::replying(40);
    session.look.hide_thinking = true;
    assert_eq!((session.screen().as_str(), session.next_frame()), ("", None));
    session.part(PartKind::Thinking, "Let me\n\nsee\n\n");
    assert_eq!((session.screen().as_str(), session.next_frame()), ("~~~\n ·", Some(320)));
    session.part(PartKind::Text, "The");
    assert_eq!((session.screen().as_str(), session.next_frame()), ("~~~\nThe", None));
    session.part(PartKind::Thinking, "Wait");
    session.now = 700;
    assert_eq!((session.screen().as_str(), session.next_frame()), ("~~~\nThe\n\n …", Some(960)));
    session.end(Stop::Done);
    assert_eq!((session.screen().as_str(), session.next_frame()), ("The", None));
}

#[test]
fn the_toggle_swaps_thinking_and_pulse_on_the_next_frame() {
    let mut session = Session::replying(40);
    session.part(PartKind::Thinking, "Let me");
    assert_eq!(session.live(), [Line::new("Let me", session.look.theme.thinking)]);
    session.look.hide_thinking = true;
    session.more(" see");
    assert_eq!(session.screen(), "~~~\n ·");
    session.look.hide_thinking = false;
    assert_eq!(session.screen(), "~~~\nLet me see");
    session.look.hide_thinking = true;
    session.part(PartKind::Text, "Yes");
    session.look.hide_thinking = false;
    session.end(Stop::Done);
    assert_eq!(session.screen(), "Yes");
}

#[test]
fn trouble_is_marked_where_it_happened() {
    let mut session = Session::new(40);
    session.prompt("why does add fail, and what would mend it?\nBe brief.");
    session.request();
    session.part(PartKind::Text, "It subtr");
    let failure = Failure::new(FailureKind::Transient, "529 overloaded");
    session.apply(Event::ReplyFailed { failure });
    session.apply(Event::RetryScheduled { attempt: 1, of: 5, delay_ms: 2500 });
    assert_eq!(session.next_frame(), Some(500));
    assert_snapshot!(session.screen(), @r"
    > why does add fail, and what would mend
      it?
      Be brief.

    It subtr

    ! The reply above broke off and was
      discarded: 529 overloaded
    ~~~

    ! Retry 1 of 5 in 3s · 529 overloaded
    ");

    session.settled.clear();
    session.request();
    session.part(PartKind::Text, "It subtracts, so");
    session.apply(Event::Noticed { severity: Severity::Info, text: "Settings reloaded.".into() });
    session.end(Stop::Interrupted);
    session.apply(Event::TurnEnded { end: TurnEnd::Cancelled });
    session.prompt("go on");
    let error = UserError::new("acme: the key was refused")
        .hint("check the key, or save another with `omp login acme`");
    session.apply(Event::TurnEnded { end: TurnEnd::Failed { error } });
    assert_snapshot!(session.screen(), @r"

    It subtracts, so

    · Settings reloaded.

    ■ Interrupted

    > go on

    ✗ acme: the key was refused
      check the key, or save another with
      `omp login acme`
    ");
}

#[test]
fn a_resumed_session_starts_near_its_end_and_goes_on() {
    let mut session = Session::new(60);
    for turn in 0..50 {
        session.prompt(&format!("prompt {turn}"));
        session.request();
        session.part(PartKind::Text, &numbered(2));
        session.end(Stop::Done);
    }
    (session.transcript, session.settled) = Transcript::resume(&session.state, &session.look, 7);
    session.prompt("next");
    assert_snapshot!(session.screen(), @r"
    … 96 earlier steps (ctrl+o)

    > prompt 48

    line 1
    line 2

    > prompt 49

    line 1
    line 2

    > next
    ");
}

#[test]
fn dropping_entries_neither_repeats_nor_loses_a_line() {
    let mut session = Session::new(40);
    session.prompt("one");
    session.request();
    session.part(PartKind::Text, "two\n\nhalf");
    session.state.entries.clear();
    session.request();
    session.part(PartKind::Text, "three");
    session.end(Stop::Done);
    assert_eq!(shown(&session.settled, 40), "> one\n\ntwo\n\nthree");
}
