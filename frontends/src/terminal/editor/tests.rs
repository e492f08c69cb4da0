use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use omp_text::Style;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Editor;
use crate::terminal::chord::Chord;

const WIDTH: usize = 12;

fn press(editor: &mut Editor, keys: &str) {
    for name in keys.split_whitespace() {
        editor.key(Chord::named(name).unwrap().into(), WIDTH);
    }
}

fn typed(text: &str) -> Editor {
    let mut editor = Editor::default();
    for character in text.chars() {
        editor.key(KeyEvent::new(KeyCode::Char(character), KeyModifiers::NONE), WIDTH);
    }
    editor
}

/// The text after typing `text` and pressing `keys`, with `|` at the caret.
fn after(text: &str, keys: &str) -> String {
    let mut editor = typed(text);
    press(&mut editor, keys);
    editor.insert("|");
    editor.text()
}

fn rows(editor: &Editor, width: usize) -> Vec<String> {
    let rows = editor.layout(width, Style::PLAIN).rows;
    rows.iter().map(ToString::to_string).collect()
}

#[test]
fn readline_keys_do_what_they_do_in_a_shell() {
    for (text, keys, expected) in [
        ("one two", "ctrl+a", "|one two"),
        ("one\ntwo", "ctrl+a", "one\n|two"),
        ("one\ntwo", "ctrl+home ctrl+e", "one|\ntwo"),
        ("src/calc.py  ", "alt+b alt+b", "src/|calc.py  "),
        ("a bc d", "home alt+f alt+f", "a bc| d"),
        ("see src/calc.py", "ctrl+w", "see |"),
        ("see src/calc.py", "alt+backspace", "see src/calc.|"),
        ("one two", "home alt+d", "| two"),
        ("one\ntwo", "ctrl+u ctrl+u", "one|"),
        ("one\ntwo", "ctrl+home ctrl+k ctrl+k", "|two"),
        ("ab", "left ctrl+d ctrl+d", "a|"),
        ("teh", "alt+t", "the|"),
    ] {
        assert_eq!(after(text, keys), expected, "{keys} in {text:?}");
    }
}

#[test]
fn kills_in_a_row_come_back_as_one_and_older_ones_can_be_reached() {
    assert_eq!(after("a b c", "ctrl+w ctrl+w home ctrl+y"), "b c|a ");
    assert_eq!(after("old new", "home alt+d end ctrl+w ctrl+y alt+y"), " old|");
    assert_eq!(after("old new", "home alt+d end ctrl+w ctrl+y alt+y alt+y"), " new|");
    assert_eq!(after("nothing", "ctrl+y alt+y"), "nothing|");
}

#[test]
fn undo_takes_back_a_word_at_a_time_and_can_be_redone() {
    assert_eq!(after("one two three", "ctrl+_"), "one two |");
    assert_eq!(after("one two three", "ctrl+_ ctrl+_ alt+_"), "one two |");
    assert_eq!(after("one two", "backspace backspace ctrl+u ctrl+_ ctrl+_"), "one two|");
}

#[test]
fn the_caret_steps_over_whole_graphemes_and_columns_follow_their_width() {
    let mut editor = typed("漢字👩‍👩‍👧\u{202f}e\u{301}");
    let mut columns = vec![editor.layout(40, Style::PLAIN).caret.1];
    for _ in 0..5 {
        press(&mut editor, "left");
        columns.push(editor.layout(40, Style::PLAIN).caret.1);
    }
    assert_eq!(columns, [8, 7, 6, 4, 2, 0]);
    assert_eq!(after("漢👩‍👩‍👧字", "left backspace"), "漢|字");
}

#[test]
fn rows_break_between_words_and_vertical_moves_keep_their_column() {
    assert_eq!(rows(&typed("the quick brown fox"), WIDTH), ["the quick ", "brown fox"]);
    assert_eq!(after("abcdef\nx\nabcdef", "left up up"), "abcde|f\nx\nabcdef");
    assert_eq!(after("the quick brown", "up"), "the q|uick brown");
    assert!(!typed("one row").key(KeyCode::Up.into(), WIDTH));
}

#[test]
fn a_long_paste_is_one_chip_that_holds_all_of_it_and_opens() {
    let lines: Vec<_> = (1..=200).map(|number| format!("line {number}")).collect();
    let mut editor = typed("see ");
    editor.paste(&lines.join("\r"));
    assert_eq!(rows(&editor, 80), ["see [200 lines: line 1 line 2 line…]"]);
    assert_eq!(editor.text(), format!("see {}", lines.join("\n")));

    press(&mut editor, "backspace");
    assert_eq!(editor.text(), "see ");
    press(&mut editor, "ctrl+_");
    assert!(editor.open_chip());
    assert_eq!(rows(&editor, 80).len(), 200);
    assert_eq!(editor.text(), format!("see {}", lines.join("\n")));
}

#[test]
fn text_in_the_plane_of_the_chips_stays_itself() {
    let mut editor = Editor::default();
    editor.paste(&"x\n".repeat(20));
    editor.paste("\u{100000}");
    assert_eq!(editor.text(), "x\n".repeat(20) + "\u{100000}");
}

#[test]
fn a_message_handed_back_goes_before_the_draft_without_moving_the_caret() {
    let mut editor = typed("half a wo");
    editor.prepend("queued");
    editor.insert("rd");
    assert_eq!(editor.text(), "queued\n\nhalf a word");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_editing_fits_the_width_and_can_be_undone(
        steps in prop::collection::vec(
            prop::sample::select(&[
                "left", "right", "up", "down", "home", "end", "backspace", "delete", "alt+b", "alt+f", "alt+d",
                "ctrl+w", "ctrl+u", "ctrl+k", "ctrl+y", "alt+y", "alt+t", "ctrl+_", "alt+_",
                "=word ", "=漢", "=\u{301}", "=🇩", "=👩\u{200d}", "=\t", "=\n", "=\u{1b}[2J", "=\u{100001}",
                "=1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11",
            ][..]),
            0..60,
        )
    ) {
        let mut editor = Editor::default();
        for step in steps {
            match step.strip_prefix('=') {
                Some(text) => editor.paste(text),
                None => press(&mut editor, step),
            }
            let caret = editor.before_caret().len();
            let mut starts = editor.typed().grapheme_indices(true).map(|(at, _)| at);
            prop_assert!(caret == editor.typed().len() || starts.any(|at| at == caret));
            prop_assert!(editor.layout(WIDTH, Style::PLAIN).caret.1 < WIDTH);
            for row in rows(&editor, WIDTH) {
                prop_assert!(row.width() <= WIDTH && !row.contains(char::is_control), "{row:?}");
            }
        }
        press(&mut editor, &"ctrl+_ ".repeat(60));
        prop_assert_eq!(editor.text(), "");
    }
}
