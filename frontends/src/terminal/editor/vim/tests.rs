use crossterm::event::{KeyCode, KeyEvent};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Vim;
use crate::terminal::chord::Chord;
use crate::terminal::editor::Editor;

const TEXT: &str = "one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line";

/// Presses keys in normal mode, from the start of the text. `⎋` is Esc and `®` is Ctrl+R.
fn play(text: &str, keys: &str) -> Editor {
    let (mut vim, mut editor) = (Vim::default(), Editor::with_text(text));
    for typed in "⎋gg0".chars().chain(keys.chars()).chain(['⎋']) {
        let key: KeyEvent = match typed {
            '⎋' => KeyCode::Esc.into(),
            '®' => Chord::named("ctrl+r").unwrap().into(),
            _ => KeyCode::Char(typed).into(),
        };
        if let Some(key) = vim.key(&mut editor, key).filter(|_| vim.is_inserting()) {
            editor.key(key, 80);
        }
    }
    editor
}

/// Keys, and what Vim makes of [`TEXT`] with them (`shiftwidth=2 expandtab nojoinspaces`), with `|` at the caret.
#[rustfmt::skip]
const CASES: &[(&str, &str)] = &[
    ("w", "one |two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("3w", "one two.|three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("2W", "one two.three  |four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("e", "on|e two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("2e", "one tw|o.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$b", "one two.three  |four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$B", "one two.three  |four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$ge", "one two.thre|e  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("j^", "one two.three  four\n  |five (six [7] x) \"a b\" end\n\nlast line"),
    ("$j", "one two.three  four\n  five (six [7] x) \"a b\" en|d\n\nlast line"),
    ("G", "one two.three  four\n  five (six [7] x) \"a b\" end\n\n|last line"),
    ("Gk", "one two.three  four\n  five (six [7] x) \"a b\" end\n|\nlast line"),
    ("2G", "one two.three  four\n  |five (six [7] x) \"a b\" end\n\nlast line"),
    ("Ggg", "|one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("}", "one two.three  four\n  five (six [7] x) \"a b\" end\n|\nlast line"),
    ("}}", "one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast lin|e"),
    ("G{", "one two.three  four\n  five (six [7] x) \"a b\" end\n|\nlast line"),
    ("fo;", "one two.three  f|our\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("to;", "one two.three  |four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$Fo,", "one two.three  f|our\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$To", "one two.three  fo|ur\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("jf(%", "one two.three  four\n  five (six [7] x|) \"a b\" end\n\nlast line"),
    ("dw", "|two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("2dw", "|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("d2w", "|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$dw", "one two.three  fo|u\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$bdw", "one two.three | \n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("de", "| two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wdb", "|two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("dd", "  |five (six [7] x) \"a b\" end\n\nlast line"),
    ("2dd", "|\nlast line"),
    ("Gdd", "one two.three  four\n  five (six [7] x) \"a b\" end\n|"),
    ("dj", "|\nlast line"),
    ("jdk", "|\nlast line"),
    ("wD", "one| \n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("dG", "|"),
    ("jdgg", "|\nlast line"),
    ("d}", "|\nlast line"),
    ("wd}", "one| \n\nlast line"),
    ("dfo", "|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("dt.", "|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("x", "|ne two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("3x", "| two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$x", "one two.three  fo|u\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$X", "one two.three  fo|r\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("cwX⎋", "|X two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("c2wX⎋", "|X.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("cWX⎋", "|X two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wccX⎋", "|X\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wCX⎋", "one |X\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("sX⎋", "|Xne two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wdiw", "one |.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wdaw", "one|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wdaW", "one |four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("$daw", "one two.thre|e\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("d3iw", "|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("jf7di(", "one two.three  four\n  five (|) \"a b\" end\n\nlast line"),
    ("jf7da[", "one two.three  four\n  five (six | x) \"a b\" end\n\nlast line"),
    ("jci(X⎋", "one two.three  four\n  five (|X) \"a b\" end\n\nlast line"),
    ("jdi\"", "one two.three  four\n  five (six [7] x) \"|\" end\n\nlast line"),
    ("jfada\"", "one two.three  four\n  five (six [7] x) |end\n\nlast line"),
    ("dip", "|\nlast line"),
    ("dap", "|last line"),
    ("Gdap", "one two.three  four\n  |five (six [7] x) \"a b\" end"),
    ("ywP", "one| one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("yep", "oon|ene two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("yyp", "one two.three  four\n|one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("yy2P", "|one two.three  four\none two.three  four\none two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("ddp", "  five (six [7] x) \"a b\" end\n|one two.three  four\n\nlast line"),
    ("xp", "n|oe two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("jyk", "|one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("rx", "|xne two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("3rx", "xx|x two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("3~", "ONE| two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("gUiw", "|ONE two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("gUU", "|ONE TWO.THREE  FOUR\n  five (six [7] x) \"a b\" end\n\nlast line"),
    (">j", "  |one two.three  four\n    five (six [7] x) \"a b\" end\n\nlast line"),
    ("j<<", "one two.three  four\n|five (six [7] x) \"a b\" end\n\nlast line"),
    ("J", "one two.three  four| five (six [7] x) \"a b\" end\n\nlast line"),
    ("3J", "one two.three  four five (six [7] x) \"a b\" en|d\nlast line"),
    ("iX⎋", "|Xone two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("aX⎋", "o|Xne two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("AX⎋", "one two.three  four|X\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("jIX⎋", "one two.three  four\n  |Xfive (six [7] x) \"a b\" end\n\nlast line"),
    ("oX⎋", "one two.three  four\n|X\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("OX⎋", "|X\none two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("3iab⎋", "ababa|bone two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("2oX⎋", "one two.three  four\nX\n|X\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("dw.", "|.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("x3.", "|two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("cwX⎋w.", "X |X.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("AX⎋j.", "one two.three  fourX\n  five (six [7] x) \"a b\" end|X\n\nlast line"),
    ("ved", "| two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("vjd", "| five (six [7] x) \"a b\" end\n\nlast line"),
    ("Vjd", "|\nlast line"),
    ("wviwU", "one |TWO.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("vecX⎋w.", "X |X.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("yiwwviwp", "one on|e.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("wvlohd", "one|o.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("VjJ", "one two.three  four| five (six [7] x) \"a b\" end\n\nlast line"),
    ("vlrx", "|xxe two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("fzdfz", "|one two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
    ("5kx", "|ne two.three  four\n  five (six [7] x) \"a b\" end\n\nlast line"),
];

fn after(text: &str, keys: &str) -> String {
    let mut editor = play(text, keys);
    editor.insert("|");
    editor.text()
}

#[test]
fn commands_do_what_they_do_in_vim() {
    let results = CASES.iter().map(|(keys, expected)| (keys, after(TEXT, keys), expected));
    let wrong: Vec<_> = results.filter(|(_, result, expected)| result != *expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_command_and_what_is_typed_after_it_are_one_step_of_undo() {
    assert_eq!(after("a b c", "dwdwu"), "|b c");
    assert_eq!(after("a b c", "wcwx y z⎋u"), "a |b c");
    assert_eq!(after("a b c", "xxx3u®"), "| b c");
    assert_eq!(after("a\nb\nc", "3Ju"), "|a\nb\nc");
}

#[test]
fn a_character_is_a_grapheme() {
    assert_eq!(after("e\u{301}👩‍🔬漢", "lxp"), "e\u{301}漢|👩‍🔬");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn undo_takes_any_keys_back(
        text in "[aß(\\)\" \n\n漢\u{301}]{0,12}",
        keys in "[hjklwbeWE0$^Gg{}%ftFT;,dcy<>uU~xXsSDCYiaIAoOrpPJvV.2(\"⎋⎋⎋®]{0,16}",
    ) {
        prop_assert_eq!(play(&text, &format!("{keys}⎋⎋99u")).text(), text);
    }
}
