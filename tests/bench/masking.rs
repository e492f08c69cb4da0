//! How many real tool outputs masking changes: `cargo bench -- masking FOLDER`, where the folder holds Claude Code
//! sessions as `*.jsonl`. Each secret's line is printed once, masked, so that a reader can judge whether it held one.

use std::collections::BTreeMap;
use std::error::Error;

use omp_engine::mask::{Masker, placeholders};
use serde_json::Value;

/// How much of a line is shown before a placeholder.
const SHOWN_BYTES: usize = 70;

pub fn run() -> Result<(), Box<dyn Error>> {
    let Some(folder) = crate::words().nth(1) else {
        println!("This one needs a folder of Claude Code sessions.");
        return Ok(());
    };
    let (mut outputs, mut changed, mut by_context) = (0, 0, 0);
    let mut places = BTreeMap::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            continue;
        }
        // One for each session, as what it learns from one output it masks in the later ones.
        let masker = Masker::default();
        for output in String::from_utf8_lossy(&std::fs::read(path)?).lines().flat_map(outputs_in) {
            let masked = masker.mask(&output);
            let new: Vec<_> =
                placeholders(&masked).filter(|(_, it)| !output.contains(it)).collect();
            outputs += 1;
            changed += usize::from(masked != output);
            by_context += usize::from(new.iter().any(|(_, it)| it.starts_with("[masked:secret:")));
            for (at, placeholder) in new {
                let before =
                    &masked[masked.floor_char_boundary(at.saturating_sub(SHOWN_BYTES))..at];
                let line = before.rsplit('\n').next().unwrap_or_default();
                places.entry(placeholder.to_owned()).or_insert_with(|| (0, line.to_owned())).0 += 1;
            }
        }
    }
    for (placeholder, (count, line)) in places {
        println!("{count:>5}  {}{placeholder}", line.trim_start().escape_debug());
    }
    let share = |count: usize| 100.0 * count as f64 / f64::from(outputs);
    println!("{changed} of {outputs} outputs are changed ({:.3}%)", share(changed));
    println!("{by_context} of them by context ({:.3}%)", share(by_context));
    Ok(())
}

/// The texts of the tool results in one line of a session.
fn outputs_in(line: &str) -> Vec<String> {
    if !line.contains("\"tool_result\"") {
        return Vec::new();
    }
    let record: Value = serde_json::from_str(line).unwrap_or_default();
    let blocks = record["message"]["content"].as_array().into_iter().flatten();
    let text = |block: &Value| match &block["content"] {
        Value::Array(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    blocks.filter(|block| block["type"] == "tool_result").map(text).collect()
}
