//! Text that a person wrote, read whole.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use omp_engine::UserError;

pub fn read(path: &Path, most_bytes: u64) -> Result<String, UserError> {
    let name = format!("`{}`", path.display());
    let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
    read_from(file, &name, most_bytes)
}

/// Without a BOM, and with `\n` for line ends. `name` is what errors call the source.
pub fn read_from(source: impl Read, name: &str, most_bytes: u64) -> Result<String, UserError> {
    let mut bytes = Vec::new();
    source
        .take(most_bytes + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(name, &error))?;
    if bytes.len() as u64 > most_bytes {
        return Err(UserError::new(format!(
            "{name} is over the limit of {} KiB",
            most_bytes >> 10
        ))
        .hint("shorten it, or keep the text in a file that the model can read in pages"));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(UserError::new(format!("{name} is not text")).hint("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}

fn unreadable(name: &str, error: &io::Error) -> UserError {
    UserError::new(format!("cannot read {name}: {error}"))
        .hint("check its name and its permissions")
}
