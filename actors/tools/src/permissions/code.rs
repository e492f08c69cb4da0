//! The commands that Python or JavaScript code spells out, and the files that it opens by name.
//!
//! The code is not parsed, so what it puts together as it runs is not found.

use std::sync::LazyLock;

use regex::Regex;

/// A string on one line, with its quotes.
const STRING: &str = r#"(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`\n]*`)"#;

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap_or_else(|error| unreachable!("{error}"))
}

/// The shell lines of cells: after `!` or `%%bash`, and in calls such as `subprocess.run(["git", "push"])`.
pub(super) fn commands(cells: &str) -> Vec<String> {
    static MAGIC: LazyLock<Regex> = LazyLock::new(|| {
        compiled(
            r"(?m)^[ \t]*(?:(?:\w+ *= *)?!([^=\n].*)|%%(?:bash|sh)\b.*\n((?s:.*?))(?:^\*\*\* |\z))",
        )
    });
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let functions = r"os\.system|[pP]open|subprocess\.\w+|check_output|check_call|execSync";
        compiled(&format!(r"\b(?:{functions})\(\s*(?:(\[[^\]]*\])|[fr]?({STRING}))"))
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| compiled(STRING));
    let magics = MAGIC.captures_iter(cells).map(|found| found.extract::<1>().1[0].trim().into());
    let calls = CALL.captures_iter(cells).map(|found| match found.extract::<1>().1[0] {
        list if list.starts_with('[') => {
            Vec::from_iter(WORD.find_iter(list).map(|word| word.as_str())).join(" ")
        }
        line => line[1..line.len() - 1].replace("\\\"", "\"").replace("\\'", "'"),
    });
    magics.chain(calls).filter(|line: &String| !line.is_empty()).collect()
}

/// The names in calls such as `open("notes")`, in a cell or in the code that a command hands to an interpreter.
pub(super) fn opened(code: &str) -> impl Iterator<Item = &str> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        compiled(r#"(?-u:\b)(?:open|Path|read[A-Za-z_]*|dotenv_values)\( *\\?["']([^"'\\\n]+)"#)
    });
    // Most commands have no call, and need not wait for the pattern to be compiled.
    let calls = code.contains('(').then(|| CALL.captures_iter(code));
    calls.into_iter().flatten().map(|found| found.extract::<1>().1[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_that_cells_spell_out_are_found() {
        let cells = "*** Cell py\n!git push\nout = !ls -l\nif (a\n  != b): pass\n*** Cell py\n%%bash\ncd a\nmake\n\
            *** Cell py\nos.system(f'rm {x}')\nsubprocess.run([\"git\", 'tag', name], check=True)\nprint('git gc')";
        assert_eq!(commands(cells), ["git push", "ls -l", "cd a\nmake", "rm {x}", "\"git\" 'tag'"]);
    }

    #[test]
    fn only_a_name_that_is_opened_counts() {
        let code = r#"python -c "open(\"a\"); print('b'); fs.readFileSync('c/d', 'utf8')""#;
        assert_eq!(Vec::from_iter(opened(code)), ["a", "c/d"]);
    }
}
