//! Programs that start other programs, and where in their arguments those are.

use super::invocation::{Argument, Invocation};

/// What a wrapper runs.
pub enum Inner {
    /// `folder` is where it runs, if the wrapper moves it.
    Command { words: Vec<Argument>, folder: Option<Argument> },
    /// Shell code.
    Script(Argument),
    /// Code in another language, or the name of a file of code.
    Foreign(Argument),
    /// The code is on standard input.
    Input { is_shell: bool },
}

struct Wrapper {
    names: &'static [&'static str],
    /// The short options that take a value, and the long ones.
    valued: (&'static str, &'static [&'static str]),
    /// How many operands of its own come before the command.
    operands: usize,
}

const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        names: ELEVATING,
        valued: ("CDghpRrTtUu", &["user", "group", "chdir", "host", "prompt"]),
        operands: 0,
    },
    Wrapper { names: &["env"], valued: ("uC", &["unset", "chdir"]), operands: 0 },
    Wrapper { names: &["timeout"], valued: ("ks", &["kill-after", "signal"]), operands: 1 },
    Wrapper { names: &["nice", "ionice"], valued: ("nc", &["adjustment", "class"]), operands: 0 },
    Wrapper { names: &["stdbuf"], valued: ("ioe", &[]), operands: 0 },
    Wrapper { names: &["time"], valued: ("fo", &["format", "output"]), operands: 0 },
    Wrapper { names: &["exec"], valued: ("a", &[]), operands: 0 },
    Wrapper { names: &["watch"], valued: ("n", &["interval"]), operands: 0 },
    Wrapper { names: &["flock"], valued: ("wE", &["timeout"]), operands: 1 },
    Wrapper { names: &["chroot", "taskset", "chrt"], valued: ("", &[]), operands: 1 },
    Wrapper {
        names: &["xargs"],
        valued: ("adEILnPs", &["max-args", "max-procs", "delimiter", "arg-file"]),
        operands: 0,
    },
    Wrapper {
        names: &["command", "builtin", "nohup", "setsid", "busybox", "caffeinate", "coproc"],
        valued: ("", &[]),
        operands: 0,
    },
];

pub const ELEVATING: &[&str] = &["sudo", "doas", "pkexec", "run0"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];
/// The short options of a shell that take a value, and the long ones.
const SHELL_OPTIONS: (&str, &[&str]) = ("oO", &["rcfile", "init-file"]);
const INTERPRETERS: &[&str] = &["python", "perl", "ruby", "node", "php"];

/// Whether the program is a shell or an interpreter, in whatever version.
pub fn runs_code(program: &str) -> bool {
    SHELLS.contains(&without_version(program)) || is_interpreter(program)
}

pub fn is_interpreter(program: &str) -> bool {
    INTERPRETERS.contains(&without_version(program))
}

fn without_version(program: &str) -> &str {
    program.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// Whether it does nothing but run what it wraps.
pub fn is_transparent(invocation: &Invocation) -> bool {
    let name = invocation.words.first().map(|word| word.text.as_str());
    matches!(name, Some("timeout" | "nice" | "command" | "builtin" | "stdbuf" | "time"))
        && !(name == Some("time") && invocation.has_option(&['o'], "output"))
}

/// What `invocation`, which is at `position` in the trace, starts.
pub fn inside(invocation: &Invocation, position: usize) -> Vec<Inner> {
    let arguments = invocation.arguments();
    let after = |options: &[&str]| {
        let position = arguments.iter().position(|word| options.contains(&word.text.as_str()))?;
        arguments.get(position + 1).cloned()
    };
    let inner = match invocation.program() {
        "find" => return found_commands(invocation, position),
        "eval" => Some(Inner::Script(Argument::joined(arguments))),
        "trap" => invocation.operands().next().cloned().map(Inner::Script),
        "source" | "." => arguments.first().map(|file| code_file(file, true)),
        "su" => {
            Some(after(&["-c", "--command"]).map_or(Inner::Input { is_shell: true }, Inner::Script))
        }
        "env" if let Some(line) = after(&["-S", "--split-string"]) => Some(Inner::Script(line)),
        "command" if arguments.first().is_some_and(|word| word.text.eq_ignore_ascii_case("-v")) => {
            None
        }
        program if SHELLS.contains(&program) => shell_code(invocation),
        program if runs_code(program) => match invocation.operands().next() {
            _ if arguments.first().is_some_and(|word| word.text == "-") => {
                Some(Inner::Input { is_shell: false })
            }
            Some(code) => Some(code_file(code, false)),
            None => arguments.is_empty().then_some(Inner::Input { is_shell: false }),
        },
        program => WRAPPERS
            .iter()
            .find(|wrapper| wrapper.names.contains(&program))
            .and_then(|wrapper| wrapped(wrapper, invocation)),
    };
    inner.into_iter().collect()
}

fn wrapped(wrapper: &Wrapper, invocation: &Invocation) -> Option<Inner> {
    let input = &invocation.input;
    let (options, rest) = split_options(invocation.arguments(), wrapper.valued);
    let mut words = rest.get(wrapper.operands..)?.to_vec();
    let value = |names: &[&str]| {
        options.windows(2).find(|pair| names.contains(&pair[0].text.as_str())).map(|pair| &pair[1])
    };
    let mut folder = None;
    match invocation.program() {
        "watch" => return Some(Inner::Script(Argument::joined(&words))),
        "flock" if words.first()?.text == "-c" => return words.pop().map(Inner::Script),
        "env" => folder = value(&["-C", "--chdir"]).cloned(),
        "sudo" if words.is_empty() => {
            return invocation.has(&["-s", "-i"]).then_some(Inner::Input { is_shell: true });
        }
        "sudo" => folder = value(&["-D", "--chdir"]).cloned(),
        "xargs" if !words.is_empty() => {
            let attached = options.iter().find_map(|option| option.text.strip_prefix("-I"));
            match value(&["-I"]).map(|marker| marker.text.as_str()).or(attached) {
                Some(marker) => {
                    for word in &mut words {
                        fill(word, marker, input);
                    }
                }
                None => words.extend(
                    input
                        .text
                        .split_whitespace()
                        .map(|text| Argument { text: text.into(), ..*input }),
                ),
            }
        }
        _ => {}
    }
    (!words.is_empty()).then_some(Inner::Command { words, folder })
}

fn fill(word: &mut Argument, marker: &str, value: &Argument) {
    if word.text.contains(marker) {
        word.text = word.text.replace(marker, value.text.trim());
        word.expands |= value.expands;
        word.printed_by = value.printed_by;
    }
}

fn split_options<'a>(
    arguments: &'a [Argument],
    (short, long): (&str, &[&str]),
) -> (&'a [Argument], &'a [Argument]) {
    let mut count = 0;
    while let Some(option) =
        arguments.get(count).and_then(|word| word.text.strip_prefix(['-', '+']))
    {
        let takes_next = match option.strip_prefix('-') {
            Some("") => return (&arguments[..count], &arguments[count + 1..]),
            Some(name) => long.contains(&name),
            None => option
                .find(|letter| short.contains(letter))
                .is_some_and(|at| at + 1 == option.len()),
        };
        count += 1 + usize::from(takes_next);
    }
    arguments.split_at(count.min(arguments.len()))
}

fn shell_code(invocation: &Invocation) -> Option<Inner> {
    let (options, rest) = split_options(invocation.arguments(), SHELL_OPTIONS);
    let given = |letter: char| {
        options.iter().any(|option| {
            !option.text.starts_with("--")
                && option.text.starts_with('-')
                && option.text.contains(letter)
        })
    };
    match rest.first() {
        _ if given('n') || options.iter().any(|option| option.text == "--version") => None,
        Some(code) if given('c') => Some(Inner::Script(code.clone())),
        Some(file) if !given('s') => Some(code_file(file, true)),
        _ => Some(Inner::Input { is_shell: true }),
    }
}

/// What `$0`, `$1` and so on stand for in the code of `sh -c CODE NAME ARGUMENT…`.
pub fn parameters(invocation: &Invocation) -> &[Argument] {
    let (_, rest) = split_options(invocation.arguments(), SHELL_OPTIONS);
    rest.get(1..).filter(|_| SHELLS.contains(&invocation.program())).unwrap_or_default()
}

fn code_file(file: &Argument, is_shell: bool) -> Inner {
    match file.text.as_str() {
        "/dev/stdin" | "/dev/fd/0" => Inner::Input { is_shell },
        _ => Inner::Foreign(file.clone()),
    }
}

/// The folders of a `find` that selects everything in them. One that has a test selects who knows what.
pub fn found_wholesale(find: &Invocation) -> Vec<Argument> {
    const NOT_TESTS: &[&str] =
        &["-delete", "-depth", "-xdev", "-mount", "-mindepth", "-maxdepth", "-type", "-print"];
    let words =
        find.arguments().iter().skip_while(|word| matches!(&*word.text, "-L" | "-H" | "-P"));
    let roots: Vec<_> =
        words.clone().take_while(|word| !word.text.starts_with('-')).cloned().collect();
    let mut expression = words.map(|word| word.text.as_str()).take_while(|word| !is_action(word));
    if expression.any(|word| word.starts_with('-') && !NOT_TESTS.contains(&word)) {
        return Vec::new();
    }
    let everything =
        |root: &str| Argument { text: format!("{root}/*"), expands: true, ..Argument::default() };
    if roots.is_empty() {
        return vec![everything(".")];
    }
    roots.iter().map(|root| everything(&root.text)).collect()
}

fn is_action(word: &str) -> bool {
    matches!(word, "-exec" | "-execdir" | "-ok" | "-okdir")
}

fn found_commands(find: &Invocation, position: usize) -> Vec<Inner> {
    let found = found_wholesale(find).into_iter().next().unwrap_or_else(Argument::unknown);
    let found = Argument { printed_by: Some(position), ..found };
    let actions = find.arguments().split(|word| is_action(&word.text)).skip(1);
    let command = |action: &[Argument]| {
        let words = action.iter().take_while(|word| !matches!(&*word.text, ";" | "+"));
        let mut words: Vec<_> = words.cloned().collect();
        for word in &mut words {
            fill(word, "{}", &found);
        }
        Inner::Command { words, folder: None }
    };
    actions.map(command).collect()
}
