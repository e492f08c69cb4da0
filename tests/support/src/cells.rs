//! Cells and what the model should be told of them, for any interpreter.

use serde_json::json;

use crate::{Reply, Scenario, calls, says};

pub fn evals(input: &str) -> Reply {
    calls("eval", json!({ "input": input }))
}

impl Scenario {
    /// Has the model send each input as a call of `eval`, in one turn. Returns what it was told.
    #[track_caller]
    pub fn eval<'a>(&self, inputs: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        self.model.then(inputs.into_iter().map(evals).chain([says("Done.")]));
        self.prompt("run them");
        self.last_request().tool_results()
    }

    /// Runs a file of cases in one session. Each is `=== name`, the input, `---`, and the result, in which `…` stands for
    /// any text. Input without a header is a cell of `language`.
    #[track_caller]
    pub fn check_cells(&self, language: &str, cases: &str) {
        let cases: Vec<_> = format!("\n{cases}")
            .split("\n=== ")
            .skip(1)
            .map(|case| {
                let (name, case) = case.split_once('\n').unwrap();
                let (input, expected) = case.split_once("\n---\n").unwrap();
                let header = format!("*** Cell {language}\n");
                let header = if input.starts_with("***") { "" } else { &header };
                (name.to_owned(), format!("{header}{input}"), expected.trim_end().to_owned())
            })
            .collect();
        let results = self.eval(cases.iter().map(|(_, input, _)| input.as_str()));
        assert_eq!(results.len(), cases.len());
        let wrong: String = (cases.iter().zip(&results))
            .filter(|((_, _, expected), result)| !fits(expected, result.trim_end()))
            .map(|((name, ..), result)| format!("=== {name}\n{result:.2000}\n"))
            .collect();
        assert!(wrong.is_empty(), "these results are not as expected:\n{wrong}");
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('…') else { return pattern == text };
    let (middle, end) = pattern.rsplit_once('…').unwrap_or(("", pattern));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after = |text: &'_ str, piece: &str| text.find(piece).map(|at| at + piece.len());
    inner.is_some_and(|inner| {
        middle.split('…').try_fold(0, |at, piece| Some(at + after(&inner[at..], piece)?)).is_some()
    })
}
