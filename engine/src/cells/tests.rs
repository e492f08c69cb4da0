use serde_json::{Value, json};

use super::marker::{self, is_blank};
use super::*;
use crate::notebook::{CellOutput, Notebook, Progress};
use crate::state::Call;
use crate::{Caller, Display, Event, Outcome, Record, State};

fn cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../../tests/cases/eval-cells.json")).unwrap()
}

#[test]
fn every_recorded_case_parses_as_it_should() {
    for case in cases() {
        let name = &case["name"];
        match parse(case["input"].as_str().unwrap()) {
            Ok(parsed) => {
                let expected = json!({"cells": case["cells"], "aborted": case["aborted"]});
                assert_eq!(json!(parsed), expected, "{name}");
            }
            Err(error) => assert_eq!(json!(error.line), case["error_line"], "{name}"),
        }
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for case in cases().iter().filter(|case| case["name"] != "crlf_and_cr") {
        let input = case["input"].as_str().unwrap();
        let saved = format!("\u{feff}{}", input.replace('\n', "\r\n"));
        assert_eq!(parse(&saved), parse(input), "{}", case["name"]);
    }
}

#[test]
fn an_error_names_its_line_and_the_bad_value() {
    let error = |input| parse(input).unwrap_err().to_string();
    assert!(error("\n*** Cell py rst:maybe").starts_with("line 2: invalid rst value `maybe`"));
    assert!(error("*** Cell py t:1h").starts_with("line 1: invalid duration `1h`"));
}

#[test]
fn stray_lines_are_reported_by_number() {
    let report = |input| parse(input).unwrap().stray_report();
    assert_eq!(report("\n*** Cell py\na\n*** End\n\n"), None);
    assert_eq!(report("hi\n*** Cell py").unwrap(), "Line 1 is outside every cell and did not run.");
    assert_eq!(
        report("```\nhi\n*** Cell py\n*** End\n\nb\n\nc\n```").unwrap(),
        "Lines 2, 6-8 are outside every cell and did not run."
    );
}

#[test]
fn an_apostrophe_in_a_title_opens_no_quote() {
    let cell = parse("*** Cell py the user's rows t:5s").unwrap().cells.remove(0);
    assert_eq!((cell.title.unwrap().as_str(), cell.timeout_ms), ("the user's rows", 5000));
}

#[test]
fn each_sign_of_a_language_is_heard() {
    let language = |code: &str| parse(code).unwrap().cells[0].language;
    let js = "const a = 1|let {a} = b|var a|function f() {}|async function f() {}|import a from 'a'|\
              export default 1|require('a')|  console.log(1)|a\n;";
    for code in js.split('|') {
        assert_eq!(language(code), Language::Js, "{code}");
    }
    let python =
        "def f():|from a.b import c|import a as b|class A:|print(1)|elif a:|with a:|@cache";
    for code in python.split('|') {
        assert_eq!(language(&format!("let a\n{code}")), Language::Python, "{code}");
    }
    assert_eq!(language("var = 3"), Language::Python);
    assert_eq!(language("#!/usr/bin/python3\nlet a"), Language::Python);
}

#[test]
fn no_input_panics_and_no_line_is_lost_without_a_report() {
    let pieces: Vec<_> =
        "*** Cell|**cell|*** End|**end|*** Abort|*** Begin|=====|```|*| |\t|py|js|:|\"|'|rst|t:|\
                          99999999999999999999|5s|é|😀|\u{a0}|x|#!"
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(4);
    let (mut in_cells, mut stray) = (0, 0);
    for _ in 0..4000 {
        let line = |number| {
            let text: String =
                (0..random.usize(0..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            // The number tells lines apart, where it cannot spoil a marker or a fence.
            if random.bool() { text } else { format!("{text} <{number}>") }
        };
        let lines: Vec<String> = (1..=10).map(line).collect();
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        let input = lines.join(["\n", "\r\n"][random.usize(..2)]);
        listings(&input);
        let Some(parsed) = parse(&input).ok().filter(|parsed| !parsed.aborted) else { continue };
        for (index, line) in lines.iter().enumerate() {
            if !line.ends_with('>') || is_blank(line) || marker::at(&lines, index).is_some() {
                continue;
            }
            let runs = parsed.cells.iter().any(|cell| cell.code.lines().any(|code| code == *line));
            let reported = parsed.stray.iter().any(|stray| stray.contains(&(index + 1)));
            let is_fence = line.trim_start().starts_with("```");
            assert!(runs != reported || is_fence, "{line:?} in {input:?}");
            in_cells += usize::from(runs);
            stray += usize::from(reported);
        }
    }
    assert!(in_cells > 1000 && stray > 1000, "{in_cells} and {stray}");
}

#[test]
fn fuzzed_input_reads_alike_with_any_line_ends_and_can_be_written_out_again() {
    let inputs = cases().into_iter().map(|case| case["input"].as_str().unwrap().to_owned());
    let older = [
        "*** Begin TS\n*** Title: one\n*** Reset\na\n*** End TS",
        "===== js:\"one\" t:5s =====\nb",
    ];
    let samples: Vec<_> = inputs.chain(older.map(String::from)).collect();
    omp_test_support::fuzz::fuzz(3_000, &samples, |case| {
        let input = parse::with_plain_line_ends(&case.text());
        assert!(listings(&input).iter().map(|cell| cell.code.len()).sum::<usize>() <= input.len());
        assert_eq!(parse(&format!("\u{feff}{}", input.replace('\n', "\r\n"))), parse(&input));
        let Ok(Parsed { cells, .. }) = parse(&input) else { return };
        assert!(cells.iter().all(|cell| input.contains(&cell.code)), "code was changed");
        // Where a star begins a line of code, its neighbours decide whether it is a marker.
        if cells.iter().all(|cell| cell.code.lines().all(|line| !line.starts_with('*'))) {
            let written = |Cell { syntax, timeout_ms, reset, code, .. }: &Cell| {
                format!("*** Cell {syntax} t:{timeout_ms}ms rst:{reset}\n{code}\n*** End\n")
            };
            let again = parse(&cells.iter().map(written).collect::<String>()).unwrap().cells;
            assert_eq!(
                again,
                cells.into_iter().map(|cell| Cell { title: None, ..cell }).collect::<Vec<_>>()
            );
        }
    });
}

fn shown(input: &str) -> Vec<String> {
    let show = |Listing { syntax, title, attributes, code }| {
        format!("{syntax} «{}» {attributes:?} {code}", title.unwrap_or_default())
    };
    listings(input).into_iter().map(show).collect()
}

#[test]
fn an_export_reads_cells_with_the_parser_that_ran_them() {
    assert_eq!(
        shown("*** Cell ts:\"a\" t:2m rst\nx\n*** Cell rst:false\ny\n*** Cell\nz\n*** Abort"),
        [r#"ts «a» ["t=120s", "rst"] x"#, "ts «» [] y"]
    );
    assert_eq!(shown("*** Cell py t:1h\nx"), ["py «» [] *** Cell py t:1h\nx"]);
}

#[test]
fn an_export_reads_the_begin_form() {
    let input = "hi\n*** Begin TS\n*** Reset\n*** Title: one\n*** Title: two\n*** Timeout: 1h\na\n\n\
                 *** End TS\nskipped\n** begin ruby\nb\n*** Title: code\n*** Begin\nc";
    assert_eq!(
        shown(input),
        [r#"ts «one» ["rst", "t=1h"] a"#, "py «» [] b\n*** Title: code", "py «» [] c"]
    );
}

#[test]
fn an_export_reads_the_bars_form() {
    assert_eq!(
        shown("a\n===== js:\"one two\" t:5s =====\nb\n\n====== id:\"three\" rst ======\nc"),
        ["py «» [] a", r#"js «one two» ["t=5s"] b"#, r#"js «three» ["rst"] c"#]
    );
}

fn call_after(steps: Vec<Result<&str, Display>>) -> Call {
    let caller = Caller::User { shared: false };
    let issued = Event::CallIssued { caller, name: "eval".into(), arguments: String::new() };
    let steps = steps.into_iter().map(|step| match step {
        Ok(text) => Event::CallPrinted { call: 1, text: text.into() },
        Err(display) => Event::CallDisplayed { call: 1, display },
    });
    let records: Vec<_> = (1..)
        .zip([issued].into_iter().chain(steps))
        .map(|(seq, event)| Record { seq, at: 0, event })
        .collect();
    State::fold(&records).call(1).unwrap().clone()
}

#[test]
fn a_notebook_gives_each_cell_its_own_output() {
    let start = |index| Err(Display::CellStarted { index, language: Language::Js, title: None });
    let end = |outcome| Err(Display::CellEnded { outcome, millis: 3 });
    let call = call_after(vec![
        Ok("[1/3]"),
        start(0),
        Ok("\ndisplay[1]:\n"),
        Err(Display::Json { lines: 2 }),
        Ok("[\n]\nafter\n"),
        end(Outcome::Succeeded),
        Ok("\n[2/3]"),
        start(1),
        Err(Display::Status { op: "cd".into(), text: "src".into() }),
        end(Outcome::Failed),
        Ok("\nCell 2 failed.\n"),
    ]);
    let Notebook { cells, remarks } = Notebook::of("*** Cell js\n*** Cell\n*** Cell", &call);
    let first = [
        CellOutput::Text("display[1]:\n"),
        CellOutput::Json("[\n]\n"),
        CellOutput::Text("after\n"),
    ];
    assert_eq!(cells[0].output, first);
    assert_eq!(cells[1].output, [CellOutput::Status { op: "cd", text: "src" }]);
    assert_eq!(cells[1].progress, Progress::Ended { outcome: Outcome::Failed, millis: 3 });
    assert_eq!((cells[2].progress, remarks), (Progress::NotStarted, "Cell 2 failed."));
}

#[test]
fn people_are_told_what_happened_and_not_what_the_model_should_do() {
    let shown = |ending| {
        let (language, timed_out_ms) = (Language::Python, None);
        let setback = super::Setback {
            ending,
            language,
            index: 1,
            cells: 2,
            timed_out_ms,
            is_single_use: false,
        };
        setback.reason_and_advice().0
    };
    assert_eq!(shown(super::Ending::Raised), "Cell 2 of 2 failed. Variables are kept.");
    assert_eq!(
        shown(super::Ending::Died("exit 3".into())),
        "Cell 2 of 2 ended the Python kernel (exit 3). Its variables are gone."
    );
}
