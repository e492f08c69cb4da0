//! The text of a PDF, from Poppler's `pdftotext`. A parser of omp's own would be among its largest dependencies.

use std::io::Read as _;
use std::path::Path;

use omp_host::files::disk;
use omp_host::process::{Command, Exit, find_program};
use tokio::io::AsyncReadExt;

use crate::CallContext;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Whether the file is a PDF, by its name and its first bytes.
pub fn is_pdf(path: &Path) -> bool {
    let mut start = [0; 5];
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("pdf"))
        && disk::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"%PDF-"
}

/// The text of all its pages, each under its number. An error ends the sentence "Cannot read it: …".
pub async fn text_of(path: &Path, context: &CallContext) -> Result<String, String> {
    let program = find_program("pdftotext", &context.workspace).ok_or(
        "a PDF is read with `pdftotext`, which is not installed. It comes with Poppler (`poppler-utils`, or `brew install poppler`)",
    )?;
    let command = Command::new(program, &context.workspace)
        .args(["-enc".as_ref(), "UTF-8".as_ref(), path.as_os_str(), "-".as_ref()])
        .without_variables(context.secrets.credential_variables())
        .sandboxed(context.config.safeguards().sandbox);
    let (child, mut pipes) = command.spawn_piped().map_err(|error| error.to_string())?;
    let (mut text, mut complaints) = (Vec::new(), Vec::new());
    // The pipe closes at the limit, which ends the program.
    let read_text = async { pipes.stdout.take(MAX_TEXT_BYTES).read_to_end(&mut text).await };
    let (.., exit) =
        tokio::join!(read_text, pipes.stderr.read_to_end(&mut complaints), child.wait());
    if text.len() as u64 == MAX_TEXT_BYTES {
        return Err(format!("its text is over the limit of {} MiB", MAX_TEXT_BYTES >> 20));
    }
    if !matches!(exit, Ok(Exit::Code(0))) {
        let complaints = String::from_utf8_lossy(&complaints);
        return Err(format!(
            "`pdftotext` failed ({})",
            complaints.lines().next_back().unwrap_or_default()
        ));
    }
    let page = |(number, text): (u64, &str)| match text.trim() {
        "" => format!("[Page {number} has no text. It may be a picture.]\n"),
        text => format!("[Page {number}]\n{text}\n"),
    };
    Ok((1..).zip(String::from_utf8_lossy(&text).split_terminator('\x0c')).map(page).collect())
}
