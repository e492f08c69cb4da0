//! The model reads and changes a notebook as cells, and the file stays a notebook.

use omp_test_support::{Scenario, Value, json};

use crate::helpers::calls::{Calling, assert_says, edit, write};
use crate::scenario;

fn cells(omp: &Scenario, path: &str) -> Value {
    serde_json::from_str::<Value>(omp.read(path).trim_start_matches('\u{feff}')).unwrap()["cells"]
        .take()
}

#[test]
fn what_read_shows_can_be_quoted_in_an_edit_however_the_file_was_saved() {
    let outputs = json!([{"output_type": "stream", "name": "stdout", "text": "hi\n"}]);
    let cell =
        json!({"cell_type": "code", "source": ["a = \"hi\"\n", "print(a)"], "outputs": outputs});
    let saved = format!("{:#}\n", json!({"cells": [cell], "metadata": {"kernel": "old"}}));
    for saved in [saved.clone(), format!("\u{feff}{}", saved.replace('\n', "\r\n"))] {
        let omp = scenario([]).with_file("a.ipynb", &saved);
        let [read, _, _, broken, output] = omp.results([
            ("read", json!({"path": "a.ipynb"})),
            edit("a.ipynb", "a = \"hi\"\nprint(a)", "a = \"ho\"\nprint(a)"),
            edit("a.ipynb", "\"kernel\": \"old\"", "\"kernel\": \"new\""),
            edit("a.ipynb", "\"metadata\": {", ""),
            edit("a.ipynb", "#> hi", "#> ho"),
        ]);
        assert_eq!(read, "# %% [code] cell 1\na = \"hi\"\nprint(a)\n# %% [output]\n#> hi\n");
        assert_says(&output, "only the sources");
        assert_says(&broken, "was not changed");
        assert_eq!(omp.read("a.ipynb"), saved.replace("\\\"hi", "\\\"ho").replace("old", "new"));
    }
}

#[test]
fn write_takes_cells_or_json_and_nothing_else() {
    let omp = scenario([]);
    let [_, refused, _] = omp.results([
        write("a.ipynb", "# %% [markdown]\nTitle\n# %% [code]\n1 + 1\n"),
        write("a.ipynb", "print(1)"),
        write("b.ipynb", "{\"cells\": []}"),
    ]);
    assert_says(&refused, "must begin with a cell's heading");
    assert_eq!(cells(&omp, "a.ipynb")[1]["source"], json!(["1 + 1"]));
    assert_eq!(cells(&omp, "b.ipynb"), json!([]));
}
