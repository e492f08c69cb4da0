//! The `render_mermaid` tool.

use omp_test_support::json;

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

#[test]
fn once_it_is_switched_on_it_draws_good_source_and_names_a_bad_line() {
    let draw = |source| ("render_mermaid", json!({"mermaid": source, "ascii": true}));
    let omp = scenario([]);
    assert_says(&omp.results([draw("graph LR; A --> B")])[0], "There is no tool");
    let omp = omp.with_config("renderMermaid.enabled: true");
    let [good, bad] = omp.results([draw("graph LR; A --> B"), draw("graph LR\nA -> B")]);
    assert_eq!(good, "+---+    +---+\n| A |--->| B |\n+---+    +---+");
    assert_says(&bad, "line 2 is not Mermaid");
}
