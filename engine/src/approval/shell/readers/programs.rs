//! The programs that only read, and the arguments with which they do more.

use super::git;
use crate::approval::shell::invocation::{Argument, Invocation};

/// Programs that write no file and start no other program, whatever their arguments.
const ALWAYS: &str = "basename cat cd cmp column comm cut df dirname du echo egrep false fgrep grep head ls nl \
    paste pwd readlink realpath seq sleep stat tac tail tr true uname wc which whoami";
/// The parts of a `find` expression that write, run a program, or take paths from a file.
const FIND_ACTIONS: [&str; 6] = ["-exec", "-ok", "-delete", "-fprint", "-fls", "-files0"];

/// Whether a command whose words are all written out only reads.
pub fn is_reader(run: &Invocation) -> bool {
    let written = run.words.first().map_or("", |word| word.text.as_str());
    // A program in any other folder may be anything.
    let program =
        written.strip_prefix("/usr/bin/").or(written.strip_prefix("/bin/")).unwrap_or(written);
    if ALWAYS.split(' ').any(|reader| reader == program) {
        return true;
    }
    if run.arguments().iter().any(may_become_an_option) {
        return false;
    }
    let words: Vec<_> = run.arguments().iter().map(|word| word.text.as_str()).collect();
    let expands = run.arguments().iter().any(|word| word.expands);
    match program {
        "date" => words.iter().all(|word| word.starts_with('+') || *word == "-u"),
        "diff" => !has_option(&words, "l", "paginate"),
        "find" => !words.iter().any(|word| FIND_ACTIONS.iter().any(|it| word.starts_with(it))),
        "git" => git::is_reader(run),
        // It could print the environment in a form that masking does not know.
        "jq" => !words.iter().any(|word| word.contains("env") || word.contains("ENV")),
        "printf" => !expands && words.first().is_some_and(|format| assigns_nothing(format)),
        "rg" => !has_option(&words, "z", "pre hostname-bin search-zip"),
        "sed" => sed_only_prints(run.arguments()),
        "sort" => {
            !has_option(&words, "oT", "output compress-program temporary-directory files0-from")
        }
        // `-v` evaluates an array's index, and so the substitutions in it.
        "test" => !words.contains(&"-v") && !words.contains(&"-R"),
        "tree" => !has_option(&words, "oR", ""),
        // A second operand is its output. Some systems take all that follows an operand for operands.
        "uniq" => {
            let is_option = |word: &&&str| word.starts_with('-') && !matches!(**word, "-" | "--");
            !expands && words.iter().skip_while(is_option).count() <= 1
        }
        _ => false,
    }
}

/// Whether the shell may turn the word into an option that is not written: by a wildcard, which a repository can answer
/// with a file named `--pre=x`, by braces, or by joining two lines.
fn may_become_an_option(word: &Argument) -> bool {
    let fixed = word.text.split(['*', '?', '[', '{']).next().unwrap_or_default();
    let is_open = fixed.is_empty() || (fixed.starts_with('-') && !fixed.contains('='));
    (word.expands && is_open) || word.text.contains('\n')
}

/// Whether any word may be one of the `short` options or, perhaps abbreviated, of the `long` ones. It looks past `--`,
/// which may itself be an option's value.
pub fn has_option(words: &[&str], short: &str, long: &str) -> bool {
    words.iter().any(|word| match word.strip_prefix("--") {
        Some(option) => {
            let name = option.split('=').next().unwrap_or_default();
            !name.is_empty() && long.split(' ').any(|long| long.starts_with(name))
        }
        None => word.starts_with('-') && word.contains(|letter| short.contains(letter)),
    })
}

/// Whether `printf` sets no variable, as it does with `-v` and with `%n`.
fn assigns_nothing(format: &str) -> bool {
    let is_plain = |conversion: &str| {
        let letter =
            conversion.trim_start_matches(|it: char| it.is_ascii_digit() || "-.".contains(it));
        letter.starts_with(['s', 'd'])
    };
    !format.starts_with('-') && format.split('%').skip(1).all(is_plain)
}

/// Whether `sed` has one script of a simple form, which leaves no room for the commands `w` and `e`.
fn sed_only_prints(arguments: &[Argument]) -> bool {
    let mut rest = arguments.iter().skip_while(|word| matches!(&*word.text, "-n" | "-E" | "-r"));
    let Some(script) = rest.next().filter(|script| !script.expands) else { return false };
    let script = script.text.as_str();
    let is_numbers = |text: &str| text.chars().all(|it| it.is_ascii_digit() || ",$+".contains(it));
    let is_command = |text: &str| text.strip_suffix(['p', 'd', 'q']).is_some_and(is_numbers);
    let delimiter = script.strip_prefix('s').and_then(|rest| rest.chars().next());
    let is_simple = match delimiter.filter(|it| "/|#".contains(*it)) {
        // With an escaped delimiter among just three, the command is unfinished, which is an error.
        Some(delimiter) => match script.split(delimiter).collect::<Vec<_>>()[..] {
            [_, _, _, flags] => flags.chars().all(|flag| "gpI".contains(flag)),
            _ => false,
        },
        // A backslash or a bracket could hide the end of a pattern.
        None if script.contains('/') => {
            let outside_patterns: String = script.split('/').step_by(2).collect();
            !script.contains(['\\', '[']) && is_command(&outside_patterns)
        }
        None => script.split(';').all(|command| is_command(command.trim())),
    };
    is_simple && rest.all(|file| !file.text.starts_with('-'))
}
