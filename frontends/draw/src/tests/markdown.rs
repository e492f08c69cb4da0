use insta::assert_snapshot;

use super::{look, shown, terminal};
use crate::RenderOptions;
use omp_text::markdown::Markdown;
use omp_text::theme::Theme;
use omp_text::{Line, Style};

fn markdown(text: &str, look: &RenderOptions) -> Vec<Line> {
    let (mut markdown, mut lines) = (Markdown::new(false, false), Vec::new());
    markdown.feed(text, look, &mut lines);
    markdown.finish(look, &mut lines);
    lines
}

fn drawn(text: &str, width: usize) -> String {
    shown(&markdown(text, &look(width)), width)
}

fn style_of(lines: &[Line], text: &str) -> Style {
    lines.iter().flat_map(Line::spans).find(|span| span.text().contains(text)).unwrap().style
}

const TABLE: &str = "\
| Name | Count | State | Note |
|:--|--:|:-:|---|
| `a | b` | 7 | ok | 漢字 and a remark that is rather long |
| **reaper** | 1200 | failed | one<br>two |
";

#[test]
fn a_document_reads_well_in_forty_columns() {
    let text = "\
# Title
Some **bold**, *slanted* and `code` text that runs past the edge, with a [link](https://a.example/b) and <https://c.example>.

1. First, which is long enough that it must be wrapped
   - nested
     - deeper
  - sloppy
2. Second:
   ```sh
   cargo test \\
     --quiet
   ```
   After the code.

> A quote that also runs past the edge of the window.
>
> - with a list

---
Setext
======
    indented code
[1]: https://d.example
<details>Vec<String></details>
";
    assert_snapshot!(drawn(text, 40), @r"
    Title
    Some bold, slanted and code text that
    runs past the edge, with a link
    (https://a.example/b) and
    https://c.example.

    1. First, which is long enough that it
       must be wrapped
       • nested
         ◦ deeper
       • sloppy
    2. Second:

    cargo test \
      --quiet

       After the code.

    │ A quote that also runs past the edge
    │ of the window.
    │
    │ • with a list

    ────────────────────────────────────────

    Setext

    indented code

    [1]: https://d.example
    <details>Vec<String></details>
    ");
}

#[test]
fn tables_are_aligned_then_wrapped_then_stacked() {
    assert_snapshot!(drawn(TABLE, 80), @r"
    Name    Count  State   Note
    ──────  ─────  ──────  ─────────────────────────────────────
    a | b       7    ok    漢字 and a remark that is rather long

    reaper   1200  failed  one
                           two
    ");
    assert_snapshot!(drawn(TABLE, 40), @r"
    Name    Count  State   Note
    ──────  ─────  ──────  ─────────────────
    a | b       7    ok    漢字 and a remark
                           that is rather
                           long

    reaper   1200  failed  one
                           two
    ");
    assert_snapshot!(drawn(TABLE, 24), @r"
    Name: a | b
    Count: 7
    State: ok
    Note: 漢字 and a
      remark that is rather
      long

    Name: reaper
    Count: 1200
    State: failed
    Note: one two
    ");
}

#[test]
fn code_copies_clean_however_long_and_wherever_it_stands() {
    let code = "def f(x):\n    return some_function(x, with_many_arguments=True, and_more=False)\n\n# *not* `prose`";
    for text in
        [format!("```py\n{code}\n```"), format!("- ```py\n  {}\n  ```", code.replace('\n', "\n  "))]
    {
        let copied = terminal(&markdown(&text, &look(40)), 40).screen().contents();
        assert!(copied.ends_with(code), "{copied}");
    }
}

#[test]
fn a_copy_of_prose_has_no_padding_and_its_commands_are_whole() {
    let command = "cargo test --workspace --all-targets -- --nocapture";
    let text = format!(
        "When everything compiles, go ahead and run `{command}` once or perhaps repeatedly."
    );
    let copied = terminal(&markdown(&text, &look(30)), 30).screen().contents();
    assert!(copied.contains(command) && !copied.contains("  "), "{copied}");
}

#[test]
fn a_longer_fence_holds_a_shorter_one() {
    assert_eq!(drawn("````md\n```rs\nx\n```\n````\nafter", 40), "```rs\nx\n```\n\nafter");
}

#[test]
fn highlighting_carries_from_line_to_line() {
    let syntax = Theme::default().syntax;
    let lines = markdown("```Rust,ignore\n/* one\nfn two */\nlet x = \"three\"; 4\n```", &look(40));
    let styles = ["two", "let", "three", "4"].map(|text| style_of(&lines, text));
    assert_eq!(styles, [syntax.comment, syntax.keyword, syntax.string, syntax.constant]);
}

#[test]
fn emphasis_may_span_lines() {
    let lines = markdown("**one\ntwo** three", &look(40));
    assert_eq!(shown(&lines, 40), "one\ntwo three");
    assert_eq!(style_of(&lines, "two"), Style::PLAIN.bold());
}

#[test]
fn windows_line_endings_change_nothing() {
    let text = format!("# One\n\n- two\n\n```rs\nlet three;\n```\n{TABLE}");
    assert_eq!(markdown(&text.replace('\n', "\r\n"), &look(60)), markdown(&text, &look(60)));
}

#[test]
fn without_colour_or_unicode_none_is_written() {
    let look = RenderOptions::new(40, Theme::new(false, true));
    let lines =
        markdown("# A\n- `b` [c](d)\n> e\n\n---\n|f|\n|-|\n```rs\nlet g = \"h\";\n```", &look);
    assert!(lines.iter().all(|line| line.to_ansi().is_ascii()));
    assert!(lines.iter().flat_map(Line::spans).all(|span| span.style.color.is_none()));
}

#[test]
fn an_escape_cannot_be_smuggled_in_as_an_entity() {
    assert_eq!(drawn("a&#27;[2J [b](c&#7;)\n```\n\x1b[H\n```", 40), "a␛[2J b (c␇)\n\n␛[H");
}

#[test]
fn a_mermaid_fence_is_a_picture_only_when_it_is_whole_sound_and_fits() {
    let drawn = |text: &str, look: RenderOptions| shown(&markdown(text, &look), 40);
    let fence = "```mermaid\ngraph LR\nA --> B\n```\nAfter.";
    assert_eq!(drawn(fence, look(40)), "┌───┐    ┌───┐\n│ A │───►│ B │\n└───┘    └───┘\n\nAfter.");
    let source = "graph LR\nA --> B\n\nAfter.";
    assert_eq!(drawn(fence, RenderOptions { diagrams: false, ..look(40) }), source);
    assert!(drawn(fence, look(4)).starts_with("graph LR\nA --> B"));
    assert_eq!(drawn(&fence.replace("-->", "->"), look(40)), source.replace("-->", "->"));
    assert_eq!(drawn("```mermaid\ngraph LR\nA --> B\n", look(40)), "graph LR\nA --> B");
}

#[test]
fn the_tabs_that_indent_code_reach_the_terminal_as_tabs() {
    let lines = markdown("```\nall:\n\tcc x.c\n\t\t\t\t\tdeep\n```", &look(40));
    let written: Vec<_> = lines.iter().map(Line::to_ansi).collect();
    assert_eq!(written, ["all:", "\tcc x.c", &format!("{:20}deep", "")]);
    assert_eq!(lines[1].width(), 14);
    let recipe = &markdown("```make\nall:\n\tcc x.c\n```", &look(40))[1];
    assert!(recipe.to_ansi().starts_with('\t') && recipe.to_string() == "        cc x.c");
}

#[test]
fn a_name_between_double_underscores_keeps_them() {
    let lines = markdown("See __init__.py, __two words__ and **this**.", &look(80));
    assert_eq!(lines[0].to_string(), "See __init__.py, two words and this.");
}
