//! Tells when a command has asked a question that nobody could answer.

use std::path::Path;

use omp_host::files::text_file;

const MAX_SCRIPT_BYTES: u64 = 64 << 10;
/// The words that may come before a command, or before the script that a shell runs.
const LEADING_WORDS: &str = "if elif while until then else do ! { sh bash source .";
/// How much of the end of an output tells whether its command wanted input.
pub const TELLING_BYTES: usize = 300;
pub const WANTED_INPUT: &str =
    "[It seems to have wanted input, and had none. Pipe that in, or run it with `terminal`.]\n";

/// What programs say, in lower case, when they find no input or no terminal.
const COMPLAINTS: [&str; 10] = [
    "[y/n]",
    "eoferror",
    "eof when reading",
    "not a tty",
    "not a terminal",
    "no tty",
    "/dev/tty",
    "a terminal is required",
    "terminal prompts disabled",
    "inappropriate ioctl for device",
];
/// How questions end, in lower case.
const PROMPTS: [&str; 8] =
    ["[y/n]", "(y/n)", "(yes/no)", "[yes/no]", "password", "passphrase", "(pdb)", "(gdb)"];

/// Whether a command whose output ends like this ended for want of input. Only its words can tell, as reading an empty
/// input leaves no trace.
pub fn wanted_input(end: &[u8], has_succeeded: bool) -> bool {
    let end =
        String::from_utf8_lossy(&end[end.len().saturating_sub(TELLING_BYTES)..]).to_lowercase();
    // A question has no line end, as the answer would have brought that.
    let question = end.trim_end_matches([' ', ':', '?']);
    let asks =
        end.ends_with([' ', ':', '?', ']', ')']) && PROMPTS.iter().any(|it| question.ends_with(it));
    asks || (!has_succeeded && COMPLAINTS.iter().any(|it| end.contains(it)))
}

/// Whether a command that starts in `folder`, or a script that it runs, asks with `read -p`. Without a terminal, bash
/// does not print that question. A script that was given arguments and succeeded may have had no need to ask.
pub fn asks_unseen(command: &str, folder: &Path, has_succeeded: bool) -> bool {
    let asks = |words: &[&str]| {
        let is_prompt = |word: &&str| word.starts_with('-') && word.contains('p');
        words.first() == Some(&"read") && words.iter().any(is_prompt)
    };
    commands_without_input(command).any(|words| match words[..] {
        [script, ref arguments @ ..] if script.contains(['/', '.']) => {
            let text = || text_file::salvage(&folder.join(script), MAX_SCRIPT_BYTES);
            (arguments.is_empty() || !has_succeeded)
                && commands_without_input(&text()).any(|words| asks(&words))
        }
        _ => asks(&words),
    })
}

/// The words of the first command of each pipeline that has no `<`. It is rough, as only a hint depends on it.
fn commands_without_input(code: &str) -> impl Iterator<Item = Vec<&str>> {
    // A here-document may be a script that is only being written.
    let has_document = code.contains("<<") && !code.starts_with("#!");
    let commands =
        code.split(['\n', ';', '&']).take_while(move |it| !(has_document && it.contains("<<")));
    commands.filter(|command| !command.contains('<')).map(|command| {
        let is_leading = |word: &&str| LEADING_WORDS.split(' ').any(|it| it == *word);
        command.split_whitespace().skip_while(is_leading).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_at_the_end_or_a_complaint_shows_that_input_was_wanted() {
        let wanted =
            [("Go on? [y/N] ", true), ("Password: ", false), ("Continue? [Y/n] Abort.\n", false)];
        assert!(wanted.iter().all(|(end, ok)| wanted_input(end.as_bytes(), *ok)));
        let others = [
            ("a.py:3: except EOFError:\n", true),
            ("ask('[y/n]')\n", true),
            ("wrong password\n", false),
        ];
        assert!(!others.iter().any(|(end, ok)| wanted_input(end.as_bytes(), *ok)));
    }

    #[test]
    fn a_question_that_bash_does_not_print_is_found_in_the_command_or_its_script() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.sh"), "#!/bin/bash\nread -rp 'Sure? ' a\n").unwrap();
        let asks = |command: &str| asks_unseen(command, folder.path(), true);
        for command in ["ls; read -p 'Name: ' a", "if read -n 1 -p Go a; then ls; fi", "bash a.sh"]
        {
            assert!(asks(command), "{command}");
        }
        for command in
            ["yes | ./a.sh", "./a.sh < in", "./a.sh --yes", "cat a.sh", "cat > b <<E\nread -p a\nE"]
        {
            assert!(!asks(command), "{command}");
        }
    }
}
