//! A Jupyter notebook as text that can be read and edited: each cell's source under a heading, then its output.
//!
//! Invariant: saving changes only the sources that differ, and the list of cells. Every other byte stays.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use omp_engine::output::{Escapes, counted};
use omp_engine::wire::digest;
use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

const KINDS: [&str; 3] = ["code", "markdown", "raw"];
const OUTPUT: &str = "# %% [output]";
const MAX_OUTPUT_BYTES: usize = 2000;
const EMPTY: &str =
    "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "is a notebook, so its text must begin with a cell's heading: `# %% [code]` or `# %% [markdown]`"
)]
/// The error for a notebook's text that does not begin with a cell.
pub struct NoHeading;

/// A parsed notebook, which borrows its JSON.
pub struct Ipynb<'a> {
    json: &'a str,
    list: &'a str,
    cells: Vec<Cell<'a>>,
    has_ids: bool,
}

struct Cell<'a> {
    json: &'a str,
    source_json: &'a str,
    kind: String,
    source: String,
    outputs: Vec<Value>,
}

impl<'a> Ipynb<'a> {
    /// Reads a notebook. `None` for any other file, and for a notebook that this form cannot hold. Those are plain
    /// text.
    pub fn parse(path: &Path, text: &'a [u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Top<'a> {
            #[serde(borrow)]
            cells: &'a RawValue,
            #[serde(default)]
            nbformat_minor: u64,
        }
        path.extension().filter(|extension| extension.eq_ignore_ascii_case("ipynb"))?;
        let json = if text.is_empty() { EMPTY } else { str::from_utf8(text).ok()? };
        let Top { cells, nbformat_minor } = serde_json::from_str(json).ok()?;
        let list = cells.get();
        let cells: Vec<&RawValue> = serde_json::from_str(list).ok()?;
        let cells = cells.into_iter().map(|cell| Cell::parse(cell.get())).collect::<Option<_>>()?;
        Some(Self { json, list, cells, has_ids: nbformat_minor >= 5 })
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (cell, number) in self.cells.iter().zip(1..) {
            let _ = writeln!(text, "# %% [{}] cell {number}\n{}", cell.kind, cell.source);
            let output: String = cell.outputs.iter().map(output_text).collect();
            if !output.is_empty() {
                let shown = &output[..output.floor_char_boundary(MAX_OUTPUT_BYTES)];
                text.extend([OUTPUT, "\n"]);
                text.extend(shown.lines().flat_map(|line| ["#> ", line, "\n"]));
                if shown.len() < output.len() {
                    let rest = (output.len() - shown.len()) as u64;
                    let _ = writeln!(text, "#> [{}]", counted(rest, "more byte", "more bytes"));
                }
            }
        }
        text
    }

    /// The JSON of this notebook, were `text` its text. A heading with no number starts a new cell.
    pub fn with_text(&self, text: &str) -> Result<String, NoHeading> {
        let mut unused: Vec<_> = self.cells.iter().map(Some).collect();
        let mut cells = Vec::new();
        for Section { kind, number, source } in sections(text)? {
            let source = source.strip_suffix('\n').unwrap_or(&source);
            let slot = number.and_then(|number| unused.get_mut(number.checked_sub(1)?));
            cells.push(match slot.and_then(|slot| slot.take_if(|cell| cell.kind == kind)) {
                Some(cell) if cell.source == source => cell.json.to_owned(),
                Some(cell) => splice(cell.json, cell.source_json, &self.encode(&lines(source), 3)),
                None => self.new_cell(kind, source, cells.len()),
            });
        }
        let (outer, inner) = (self.line_break(1), self.line_break(2));
        let list = if cells.is_empty() {
            "[]".to_owned()
        } else {
            format!("[{inner}{}{outer}]", cells.join(&format!(",{inner}")))
        };
        Ok(splice(self.json, self.list, &list))
    }

    fn new_cell(&self, kind: &str, source: &str, position: usize) -> String {
        let mut cell = json!({"cell_type": kind, "metadata": {}, "source": lines(source)});
        if kind == "code" {
            cell["execution_count"] = Value::Null;
            cell["outputs"] = json!([]);
        }
        if self.has_ids {
            cell["id"] = digest(format!("{position}{}", self.list).as_bytes())[..8].into();
        }
        cell.sort_all_objects();
        self.encode(&cell, 2)
    }

    /// One step of the file's indentation. `None` if it is all on one line.
    fn indent(&self) -> Option<&str> {
        let line = self.json.trim().lines().nth(1)?;
        Some(&line[..line.len() - line.trim_start().len()])
    }

    fn line_break(&self, depth: usize) -> String {
        self.indent().map(|indent| format!("\n{}", indent.repeat(depth))).unwrap_or_default()
    }

    fn encode(&self, value: &Value, depth: usize) -> String {
        let Some(indent) = self.indent() else { return value.to_string() };
        let (mut json, formatter) = (Vec::new(), PrettyFormatter::with_indent(indent.as_bytes()));
        let _ = value.serialize(&mut Serializer::with_formatter(&mut json, formatter));
        String::from_utf8_lossy(&json).replace('\n', &self.line_break(depth))
    }
}

impl<'a> Cell<'a> {
    fn parse(json: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            cell_type: String,
            #[serde(borrow)]
            source: &'a RawValue,
            #[serde(default)]
            outputs: Vec<Value>,
        }
        let Fields { cell_type: kind, source, outputs } = serde_json::from_str(json).ok()?;
        let source_json = source.get();
        let source = joined(&serde_json::from_str(source_json).ok()?).replace("\r\n", "\n");
        let is_mistakable = |line: &str| heading(line).is_some() || line.trim_end() == OUTPUT;
        (KINDS.contains(&&*kind) && !source.lines().any(is_mistakable)).then_some(Self {
            json,
            source_json,
            kind,
            source,
            outputs,
        })
    }
}

struct Section<'a> {
    kind: &'a str,
    number: Option<usize>,
    source: String,
}

fn sections(text: &str) -> Result<Vec<Section<'_>>, NoHeading> {
    let (mut sections, mut in_output) = (Vec::<Section>::new(), false);
    for line in text.split_inclusive('\n') {
        match (heading(line), sections.last_mut()) {
            (Some((kind, number)), _) => {
                sections.push(Section { kind, number, source: String::new() });
                in_output = false;
            }
            (None, None) if line.trim().is_empty() => {}
            (None, None) => return Err(NoHeading),
            (None, Some(_)) if line.trim_end() == OUTPUT => in_output = true,
            (None, Some(_)) if in_output && (line.starts_with("#>") || line.trim().is_empty()) => {}
            (None, Some(section)) => section.source.push_str(line),
        }
    }
    Ok(sections)
}

fn heading(line: &str) -> Option<(&str, Option<usize>)> {
    let (kind, rest) = line.trim_end().strip_prefix("# %% [")?.split_once(']')?;
    let number = rest.strip_prefix(" cell ").and_then(|number| number.parse().ok());
    KINDS.contains(&kind).then_some((kind, number))
}

fn output_text(output: &Value) -> String {
    let data = output["data"].as_object().into_iter().flatten();
    let images = data.filter(|(mime, _)| mime.starts_with("image/"));
    let traceback = output["traceback"].as_array().into_iter().flatten().map(joined);
    let pieces = [joined(&output["text"]), joined(&output["data"]["text/plain"])]
        .into_iter()
        .chain(traceback)
        .chain(images.map(|(mime, _)| format!("[{mime}]").into()));
    let line = |piece: Cow<str>| format!("{}\n", Escapes::default().strip(&piece).trim_end());
    pieces.filter(|piece| !piece.is_empty()).map(line).collect()
}

/// The format keeps a text as one string or as a list of its lines.
fn joined(text: &Value) -> Cow<'_, str> {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

fn lines(source: &str) -> Value {
    source.split_inclusive('\n').collect()
}

/// `whole` with `part`, which is a slice of it, replaced.
fn splice(whole: &str, part: &str, replacement: &str) -> String {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    [&whole[..start], replacement, &whole[start + part.len()..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &str = r##"{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "a",
   "metadata": {},
   "source": "# Größe"
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "id": "b",
   "metadata": {"rate": 1e-05},
   "outputs": [
    {"output_type": "stream", "text": ["3\n"]},
    {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
    {"output_type": "error", "traceback": ["\u001b[31mNameError\u001b[0m", "y"]}
   ],
   "source": [
    "x = 1\n",
    "print(x + 2)"
   ]
  }
 ],
 "metadata": {},
 "nbformat": 4,
 "nbformat_minor": 5
}
"##;

    fn notebook(json: &str) -> Option<Ipynb<'_>> {
        Ipynb::parse("a.IPYNB".as_ref(), json.as_bytes())
    }

    fn edited(json: &str, old: &str, new: &str) -> String {
        let notebook = notebook(json).unwrap();
        notebook.with_text(&notebook.text().replace(old, new)).unwrap()
    }

    #[test]
    fn cells_are_text_with_their_outputs() {
        insta::assert_snapshot!(notebook(SAVED).unwrap().text(), @r"
        # %% [markdown] cell 1
        # Größe
        # %% [code] cell 2
        x = 1
        print(x + 2)
        # %% [output]
        #> 3
        #> <Figure>
        #> [image/png]
        #> NameError
        #> y
        ");
    }

    #[test]
    fn an_edit_changes_no_byte_outside_its_source() {
        assert_eq!(edited(SAVED, "absent", ""), SAVED);
        let wanted = SAVED.replace(r#""x = 1\n","#, "\"x = \\\"a\\\"\\n\",\n    \"y = 2\\n\",");
        assert_eq!(edited(SAVED, "x = 1", "x = \"a\"\ny = 2"), wanted);
    }

    #[test]
    fn headings_add_remove_and_copy_cells_however_the_file_is_indented() {
        let value: Value = serde_json::from_str(SAVED).unwrap();
        for json in [SAVED.to_owned(), value.to_string(), format!("{value:#}")] {
            let new = "# %% [code]\nimport os\n# %% [code] cell 2\nfirst";
            let after = edited(&json, "# %% [markdown] cell 1\n# Größe", new);
            let cells = serde_json::from_str::<Value>(&after).unwrap()["cells"].take();
            assert_eq!(cells[0]["source"], json!(["import os"]));
            assert_eq!((&cells[0]["outputs"], &cells[1]["id"]), (&json!([]), &json!("b")));
            assert!(cells[2]["id"].is_string() && cells[2]["id"] != cells[0]["id"]);
        }
        assert_eq!(notebook("").unwrap().with_text("print(1)"), Err(NoHeading));
    }

    #[test]
    fn what_the_text_could_not_hold_stays_json() {
        assert!(notebook(&SAVED.replace("x = 1", "# %% [markdown]")).is_none());
        assert!(notebook(&SAVED[..200]).is_none());
        assert!(Ipynb::parse("a.json".as_ref(), SAVED.as_bytes()).is_none());
    }

    #[test]
    fn a_fuzzed_notebook_loses_nothing_on_its_way_through_text() {
        let compact = serde_json::from_str::<Value>(SAVED).unwrap().to_string();
        omp_test_support::fuzz::fuzz(1_000, &[SAVED, &compact], |case| {
            let json = case.text();
            let Some(before) = notebook(&json) else { return };
            let saved = before.with_text(&before.text()).unwrap();
            let cells = |notebook: Ipynb| {
                notebook.cells.iter().map(|cell| cell.json.to_owned()).collect::<Vec<_>>()
            };
            assert_eq!(cells(notebook(&saved).unwrap()), cells(before));
        });
    }

    #[test]
    fn fuzzed_text_becomes_a_notebook_with_just_those_sources() {
        let before = notebook(SAVED).unwrap();
        omp_test_support::fuzz::fuzz(1_000, &[before.text()], |case| {
            let text = case.text().replace('\r', "");
            let Ok(saved) = before.with_text(&text) else { return };
            let (after, wanted) = (notebook(&saved).unwrap(), sections(&text).unwrap());
            let wanted = wanted
                .iter()
                .map(|it| (it.kind, it.source.strip_suffix('\n').unwrap_or(&it.source)));
            assert!(after.cells.iter().map(|cell| (&*cell.kind, &*cell.source)).eq(wanted));
        });
    }
}
