//! Writing results to stdout, and remarks to stderr.

use std::io::{self, Write};

use crate::terminal::text::sanitize_lines;

/// One labelled message on stderr.
pub fn say(label: &str, text: &str) {
    let _ = writeln!(io::stderr(), "{label}: {}", sanitize_lines(text));
}

/// Text that may come from a server, a model or a file, and then a line feed.
pub fn print(text: &str) -> super::CliResult {
    Ok(writeln!(io::stdout(), "{}", sanitize_lines(text))?)
}

pub fn print_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
