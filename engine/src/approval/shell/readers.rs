//! The lines that can be seen to change no file.

use std::path::Path;

use super::invocation::Invocation;
use super::{Shell, trace};

/// Programs that write no file and start no other program, whatever their arguments.
const READERS: &str = "basename cat cd cmp cut df diff dirname du echo false grep head jq ls nl printf pwd \
    readlink realpath seq sleep stat tail test tr true wc which";
const GIT_READERS: [&str; 6] = ["blame", "diff", "log", "ls-files", "show", "status"];

/// Whether a line runs nothing but well-known programs that only read.
pub fn only_reads(line: &str, folder: &Path, shell: &dyn Shell) -> bool {
    let trace = trace::of(line, folder, shell);
    !trace.opaque && !trace.evaluates && trace.invocations.iter().all(is_reader)
}

fn is_reader(run: &Invocation) -> bool {
    // A program that is named with its folder may be anything.
    let program = run.words.first().map_or("", |word| word.text.as_str());
    let first_argument = run.arguments().first().map_or("", |word| word.text.as_str());
    let reads = match program {
        "git" => GIT_READERS.contains(&first_argument) && !run.has_option(&[], "output"),
        "rg" => !run.has_option(&[], "pre"),
        _ => READERS.split(' ').any(|reader| reader == program),
    };
    reads && run.assignments.is_empty() && !run.writes_aside()
}
