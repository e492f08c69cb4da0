use insta::assert_snapshot;
use omp_engine::approval::{Detail, Question, ToolTier};
use omp_engine::cells::Language;
use omp_engine::{CallFacts, Caller, Display, Event, Image, Outcome, PartKind, Stop};
use serde_json::json;

use super::{Session, look, numbered, shown};
use crate::diff::diff;
use crate::{Images, RenderOptions, entry, image, question};
use omp_text::tints::{Depth, Tints};
use omp_text::{Color, Line};

const HUNKS: &str = "\
@@ -1,2 +1,2 @@
 def add(a, b):
-    return a - b
+    return a + b
@@ -98,2 +98,3 @@
 def main():
+\tprint('a line that is too long for a narrow window')
";

fn edit_display() -> Display {
    Display::Diff { path: "src/calc.py".into(), hunks: HUNKS.into() }
}

#[test]
fn success_folds_to_a_line_while_failures_and_diffs_stay_open() {
    let mut session = Session::new(40);
    let calls = [
        ("read", json!({"path": "/home/ada/calc/src/calc.py"}), "4 lines"),
        ("read", json!({"path": "a/very/deep/tree/of/folders/lib.rs", "offset": 40}), "9 lines"),
        ("grep", json!({"pattern": "add", "path": "src"}), "3 matches"),
        ("bash", json!({"command": "cd src\nmake"}), ""),
        ("mcp__docs_find", json!({"query": "sum", "limit": 3}), ""),
    ];
    for (name, arguments, summary) in calls {
        let call = session.call(Caller::Model, name, arguments);
        session.print(call, "shown for commands");
        session.finish(call, Outcome::Succeeded, summary);
    }
    let edit = session.call(Caller::Model, "edit", json!({"path": "src/calc.py"}));
    session.display(edit, edit_display());
    session.finish(edit, Outcome::Succeeded, "");
    let bash = session.call(
        Caller::Model,
        "bash",
        json!({"command": "pytest --quiet tests/test_calc.py"}),
    );
    session.print(bash, &(numbered(30) + "\x1b[31mFAILED\x1b[0m\ta\x1b[2J\n1%\r100%\n"));
    session.now = 3400;
    session.finish(bash, Outcome::Failed, "exit 1");
    for outcome in [Outcome::Refused, Outcome::Cancelled, Outcome::Skipped, Outcome::Unknown] {
        let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
        session.finish(call, outcome, "");
    }
    assert_snapshot!(session.screen(), @r"
    ✓ read src/calc.py  4 lines
    ✓ read …/of/folders/lib.rs:40  9 lines
    ✓ grep add in src  3 matches
    ✓ bash cd src
           make
      shown for commands

    ✓ docs_find query: sum, limit: 3
    ✓ edit src/calc.py  +2 -1
       1   def add(a, b):
       2 -     return a - b
       2 +     return a + b
       ⋮
      98   def main():
      99 +     print('a line that is too lon
         + g for a narrow window')

    ✗ bash pytest --quiet tests/test_calc.py
           exit 1 · 3s
      … 20 earlier lines (ctrl+o)
      line 21
      line 22
      line 23
      line 24
      line 25
      line 26
      line 27
      line 28
      line 29
      line 30
      FAILED  a
      100%

    ✗ bash make  refused
    ■ bash make  stopped
    – bash make  not run
    ■ bash make  outcome unknown
    ");
}

#[test]
fn a_running_call_shows_its_last_lines_and_expands_to_all() {
    let mut session = Session::new(40);
    let bash = session.call(Caller::Model, "bash", json!({"command": "cargo test"}));
    session.print(bash, &(numbered(216) + &"x".repeat(5_000_000)));
    session.now = 14_250;
    assert_eq!(session.next_frame(), Some(14_300));
    assert_snapshot!(session.screen(), @r"
    ~~~
    ⠹ bash cargo test  14s
      … 212 earlier lines (ctrl+o)
      line 213
      line 214
      line 215
      line 216
      xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx…
    ");

    let mut session = Session::new(40);
    let bash = session.call(Caller::Model, "bash", json!({"command": "cargo test"}));
    session.print(bash, &numbered(216));
    session.finish(bash, Outcome::Succeeded, "");
    assert!(
        session
            .screen()
            .starts_with("✓ bash cargo test\n  … 211 earlier lines (ctrl+o)\n  line 212")
    );
    assert_eq!(session.next_frame(), None);
    let expanded = RenderOptions { expanded: true, ..session.look };
    assert_eq!(entry(&session.state, &session.state.entries[0], &expanded, 0).len(), 217);
}

#[test]
fn a_commands_ending_is_said_once() {
    let mut session = Session::new(40);
    for (output, outcome, summary) in
        [("[1]\n", Outcome::Succeeded, "exit 0"), ("[1]\n[exit 2]", Outcome::Failed, "exit 2")]
    {
        let own = session.call(Caller::User { shared: true }, "bash", json!({"command": "make"}));
        session.print(own, output);
        let closing_lines = (outcome == Outcome::Failed).into();
        session.finish_with(
            own,
            outcome,
            summary,
            CallFacts { closing_lines, is_clean_exit: closing_lines == 0, ..CallFacts::default() },
        );
    }
    assert_eq!(session.screen(), "✓ bash make\n  [1]\n\n✗ bash make  exit 2\n  [1]");
}

#[test]
fn a_progress_bar_stands_under_what_was_printed() {
    let mut session = Session::new(40);
    let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
    session.print(call, "line 0\n");
    session.apply(Event::CallProgressed { call, text: "40%".into() });
    assert_eq!(session.screen(), "~~~\n⠋ bash make\n  line 0\n  40%");
    session.apply(Event::CallProgressed { call, text: numbered(9) });
    assert!(session.screen().contains("make\n  … earlier lines (ctrl+o)\n  line 5\n"));
}

#[test]
fn the_lines_of_an_output_that_was_cut_are_not_miscounted() {
    let mut session = Session::new(40);
    let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
    session.print(call, &format!("snip\n{}", numbered(20)));
    session.finish_with(
        call,
        Outcome::Failed,
        "",
        CallFacts { is_cut: true, ..CallFacts::default() },
    );
    assert!(session.screen().starts_with("✗ bash make\n  … earlier lines (ctrl+o)\n  line 9\n"));
}

#[test]
fn a_command_cut_off_by_a_crash_shows_its_output_and_not_the_note_for_the_model() {
    let mut session = Session::new(40);
    let call = session.call(Caller::Model, "bash", json!({"command": "make"}));
    session.print(call, "so far\n\n[Interrupted: check its effects.]");
    session.finish_with(call, Outcome::Unknown, "", CallFacts::closing("one line", ""));
    let screen = session.screen();
    assert!(screen.contains("outcome unknown\n  so far") && !screen.contains('['), "{screen}");
}

#[test]
fn a_long_diff_is_folded_and_keeps_the_tools_count() {
    let mut session = Session::new(40);
    let write = session.call(Caller::Model, "write", json!({"path": "new.txt"}));
    let hunks = format!("@@ -0,0 +1,900 @@\n{}", "+a\n".repeat(50));
    session.display(write, Display::Diff { path: "new.txt".into(), hunks });
    let facts = CallFacts { changed_lines: Some((900, 0)), ..CallFacts::default() };
    session.finish_with(write, Outcome::Succeeded, "Lorem ipsum.", facts);
    let screen = session.screen();
    assert!(screen.starts_with("✓ write new.txt  +900\n   1 + a\n"), "{screen}");
    assert!(screen.ends_with("10 + a\n  … 40 more lines (ctrl+o)"), "{screen}");
}

#[test]
fn a_call_is_named_while_its_arguments_stream() {
    let mut session = Session::replying(40);
    let kind = PartKind::Call { id: "1".into(), name: "write".into() };
    session.part(kind, r#"{"path": "big.txt", "content": ""#);
    session.more(&"a line\\n".repeat(20_000));
    assert_eq!(session.screen(), "~~~\n⠋ write big.txt  160 KB");
    session.end(Stop::Interrupted);
    assert_eq!(session.screen(), "– write big.txt  not run");
}

#[test]
fn parallel_calls_settle_in_order() {
    let mut session = Session::new(40);
    let [first, second] =
        ["a", "b"].map(|path| session.call(Caller::Model, "read", json!({"path": path})));
    session.finish(second, Outcome::Succeeded, "");
    assert_eq!(session.screen(), "~~~\n⠋ read a\n✓ read b");
    session.finish(first, Outcome::Succeeded, "");
    assert_eq!(session.screen(), "✓ read a\n✓ read b");
}

#[test]
fn the_users_own_command_shows_its_output_and_holds_nothing_up() {
    let mut session = Session::new(40);
    let own = session.call(Caller::User { shared: true }, "bash", json!({"command": "make"}));
    session.prompt("meanwhile");
    session.request();
    session.part(PartKind::Text, "One.\n\nTw");
    session.print(own, "built\n");
    session.finish(own, Outcome::Succeeded, "");
    assert_eq!(session.screen(), "> meanwhile\n\nOne.\n~~~\n\nTw\n\n✓ bash make\n  built");
    session.more("o.");
    session.end(Stop::Done);
    assert_eq!(session.screen(), "> meanwhile\n\nOne.\n\nTwo.\n\n✓ bash make\n  built");
}

#[test]
fn cells_read_like_a_notebook() {
    let mut session = Session::new(40);
    let input = "*** Cell py:\"load\"\nrows = tool.read(path='a.csv')\nlen(rows)\n*** Cell py\n1 / 0\n*** Cell js\nrows";
    let eval = session.call(Caller::Model, "eval", json!({"input": input}));
    let start = |index| Display::CellStarted { index, language: Language::Python, title: None };
    session.display(eval, start(0));
    let read = session.call(Caller::Call { parent: eval }, "read", json!({"path": "a.csv"}));
    session.finish(read, Outcome::Succeeded, "12 lines");
    session.print(eval, "12\n");
    assert_snapshot!(session.screen(), @r"
    ~~~
    ⠋ eval 3 cells
      ⠋ [1] load
      │ rows = tool.read(path='a.csv')
      │ len(rows)
      ✓ read a.csv  12 lines
      12
      ○ [2] Python
      ○ [3] JavaScript
    ");

    session.display(eval, Display::CellEnded { outcome: Outcome::Succeeded, millis: 1500 });
    session.display(eval, start(1));
    session.print(eval, "ZeroDivisionError: division by zero\n");
    session.display(eval, Display::CellEnded { outcome: Outcome::Failed, millis: 1 });
    session.finish(eval, Outcome::Failed, "");
    assert_snapshot!(session.screen(), @r"
    ✗ eval 3 cells
      ✓ [1] load  1s
      │ rows = tool.read(path='a.csv')
      │ len(rows)
      ✓ read a.csv  12 lines
      12
      ✗ [2] Python
      │ 1 / 0
      ZeroDivisionError: division by zero
      – [3] JavaScript
    ");
}

#[test]
fn only_the_changed_words_of_a_line_stand_out() {
    let look = look(80);
    let marks = [look.theme.removed, look.theme.added].map(|style| style.bold().underline());
    let lines = diff(
        "calc.py",
        &format!("{HUNKS}-x = self.total.get(key)\n+x = self.sum.get(key)\n-one\n+another"),
        &look,
    );
    let marked = lines.iter().flat_map(Line::spans).filter(|span| marks.contains(&span.style));
    assert_eq!(marked.map(|span| span.text()).collect::<Vec<_>>(), ["-", "+", "total", "sum"]);
}

#[test]
fn a_tinted_diff_has_syntax_colours_and_a_deeper_tint_on_the_changed_words() {
    let mut look = look(80);
    let tints = Tints::new([0; 3], Depth::Rgb);
    look.theme.tints = tints;
    let lines = diff("src/calc.py", HUNKS, &look);
    let style = |row: usize, text: &str| {
        lines[row].spans().iter().rfind(|span| span.text() == text).unwrap().style
    };
    assert_eq!(style(1, "return"), omp_text::Style::color(Color::Magenta).on(tints.removed));
    assert_eq!([style(1, "-").tint, style(2, "+").tint], [tints.removed_words, tints.added_words]);
}

#[test]
fn a_long_command_is_shown_whole() {
    let mut session = Session::new(30);
    let command = "cargo test --workspace --lib -- draw::calls\necho done";
    let call = session.call(Caller::Model, "bash", json!({"command": command}));
    session.finish(call, Outcome::Failed, "exit 1");
    assert_snapshot!(session.screen(), @r"
    ✗ bash cargo test --workspace
         ↪ --lib -- draw::calls
           echo done  exit 1
    ");
}

#[test]
fn a_long_table_from_a_cell_keeps_its_header() {
    let mut session = Session::new(40);
    let eval = session.call(Caller::Model, "eval", json!({"input": "*** Cell py\nframe"}));
    session
        .display(eval, Display::CellStarted { index: 0, language: Language::Python, title: None });
    session.print(eval, &format!("     name\n{}", numbered(50)));
    session.display(eval, Display::CellEnded { outcome: Outcome::Succeeded, millis: 1 });
    session.finish(eval, Outcome::Succeeded, "");
    let screen = session.screen();
    assert!(screen.contains("       name\n  line 1\n"), "{screen}");
    assert!(screen.contains("line 3\n  … 39 more lines (ctrl+o)\n  line 43\n"), "{screen}");
}

fn asking(name: &str, arguments: serde_json::Value, details: Vec<Detail>) -> Vec<Line> {
    let mut session = Session::new(40);
    let call = session.call(Caller::Model, name, arguments);
    let asked = Question {
        choices: None,
        tier: ToolTier::Exec,
        reason: "It runs code.".into(),
        details,
        rule: None,
    };
    session.apply(Event::ApprovalRequested { call, question: asked });
    assert_eq!((session.live(), session.next_frame()), (Vec::new(), None));
    question(&session.state, call, &session.look)
}

#[test]
fn a_question_hides_nothing() {
    let command = "echo harmless\r\x1b[2Ktouch  a\u{202e}b\u{200b} && echo that this goes on";
    let code =
        |code: String| Detail::Code { label: "command".into(), language: "bash".into(), code };
    let folder = Detail::Text { label: "in".into(), text: "/tmp".into() };
    assert_snapshot!(shown(&asking("bash", json!({"command": command}), vec![code(command.into()), folder]), 40), @r"
    ? bash
      │ echo harmless␍␛[2Ktouch  a<U+202E>b<
      ↪ U+200B> && echo that this goes on
      in: /tmp
      ! It runs code.
    ");

    let edit = Detail::Diff { path: "src/calc.py".into(), hunks: HUNKS.into() };
    assert_snapshot!(shown(&asking("edit", json!({"path": "src/calc.py"}), vec![edit]), 40), @r"
    ? edit src/calc.py  +2 -1
       1   def add(a, b):
       2 -     return a - b
       2 +     return a + b
       ⋮
      98   def main():
      99 +     print('a line that is too lon
         + g for a narrow window')
      ! It runs code.
    ");

    let long = asking("bash", json!({}), vec![code(numbered(300) + &"z".repeat(9000))]);
    assert_eq!(long.iter().map(|line| line.to_string().matches('z').count()).sum::<usize>(), 9000);
    assert!(long.len() > 300 && long.iter().all(|line| line.width() <= 40));
}

#[test]
fn an_image_is_drawn_where_the_terminal_can_and_labelled_elsewhere() {
    let header = "iVBORw0KGgoAAAANSUhEUgAAAoAAAAHg";
    let png = |rest: &str| Image { mime: "image/png".into(), base64: format!("{header}{rest}") };
    let drawn = |picture: &Image, images| {
        image::draw(picture, &RenderOptions { images, ..look(40) }).to_ansi()
    };
    let picture = png(&"A".repeat(4096));
    assert_eq!(image::draw(&picture, &look(40)).to_string(), "[image/png 640x480, 3 KB]");
    let (first, second) = picture.base64.split_at(4096);
    let kitty = format!("\x1b_Ga=T,f=100,c=39,q=2,m=1;{first}\x1b\\\x1b_Gq=2,m=0;{second}\x1b\\");
    assert_eq!(drawn(&picture, Images::Kitty), kitty);
    assert_eq!(
        drawn(&picture, Images::ITerm),
        format!("\x1b]1337;File=inline=1;width=39:{first}{second}\x07")
    );
    for images in [Images::Kitty, Images::ITerm] {
        assert_eq!(drawn(&png("\x07\x1b[2J"), images), drawn(&png("AAAAA"), Images::Labels));
    }
}

#[test]
fn a_multiplexer_gets_labels() {
    let detect = |variables: &[(&str, &str)]| {
        Images::detect(|name| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into())
        })
    };
    assert_eq!(detect(&[("TERM", "xterm-kitty")]), Images::Kitty);
    assert_eq!(detect(&[("LC_TERMINAL", "iTerm2")]), Images::ITerm);
    assert_eq!(detect(&[("LC_TERMINAL", "iTerm2"), ("TMUX", "x")]), Images::Labels);
}
