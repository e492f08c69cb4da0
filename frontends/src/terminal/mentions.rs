//! `@path` and `@"a path"` in a prompt.

use omp_actors::{Environment, attach};
use omp_engine::{Message, UserError};

const CLOSING_MARKS: [char; 10] = ['.', ',', ';', ':', '!', '?', ')', ']', '\'', '`'];

pub fn write(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// Attaches each file that the text names. Any other `@word`, such as a decorator or a folder, is only text.
pub fn attach(message: &mut Message, environment: &Environment) -> Result<(), UserError> {
    let text = message.text.clone();
    for word in words(&text) {
        // A line number or the end of a sentence may follow the name.
        let bare = word.trim_end_matches(CLOSING_MARKS);
        let readings = [word, bare, bare.split(':').next().unwrap_or(bare)];
        let path = readings.into_iter().find(|path| environment.resolve(path).is_file());
        if let Some(path) =
            path.filter(|path| message.attachments.iter().all(|attached| attached.path != *path))
        {
            attach::file(message, path, environment).map_err(|error| {
                error.hint("to name the file without attaching it, leave out the @")
            })?;
        }
    }
    Ok(())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let starts_word =
        |at: &usize| text[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    text.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(|at| {
        let rest = &text[at + 1..];
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split(['"', '\n']).next(),
            None => rest.split(char::is_whitespace).next(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_starts_a_word_and_may_be_quoted() {
        let text = format!("@a.rs, me@example.com (@b) and {}", write("my notes.md"));
        assert_eq!(words(&text).collect::<Vec<_>>(), ["a.rs,", "b)", "my notes.md"]);
    }
}
