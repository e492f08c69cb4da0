//! Programs that start other programs, and where in their arguments those are.

use super::invocation::{Argument, Invocation};
use super::options::Options;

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

pub const ELEVATING: &[&str] = &["sudo", "doas", "pkexec", "run0"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];
/// The options of a shell that take a value.
const SHELL_OPTIONS: &str = "-o +o -O +O --rcfile --init-file";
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
        _ => wrapped(invocation),
    };
    inner.into_iter().collect()
}

/// Whether the program runs its arguments as a command.
pub fn is_wrapper(program: &str) -> bool {
    valued_options(program).is_some()
}

/// The options of a wrapper that take a value, or none if the program is no wrapper.
fn valued_options(program: &str) -> Option<&'static str> {
    Some(match program {
        _ if ELEVATING.contains(&program) => {
            "-C -D -g -h -p -R -r -T -t -U -u --user --group --chdir --host --prompt"
        }
        "env" => "-u -C --unset --chdir",
        "timeout" => "-k -s --kill-after --signal",
        "nice" | "ionice" => "-n -c --adjustment --class",
        "stdbuf" => "-i -o -e",
        "time" => "-f -o --format --output",
        "exec" => "-a",
        "watch" => "-n --interval",
        "flock" => "-w -E --timeout",
        "xargs" => "-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file",
        "chroot" | "taskset" | "chrt" => "",
        "command" | "builtin" | "nohup" | "setsid" | "busybox" | "caffeinate" | "coproc" => "",
        _ => return None,
    })
}

fn wrapped(invocation: &Invocation) -> Option<Inner> {
    let (program, input) = (invocation.program(), &invocation.input);
    let (options, rest) = Options::leading(invocation.arguments(), valued_options(program)?);
    let has_own_operand = matches!(program, "timeout" | "flock" | "chroot" | "taskset" | "chrt");
    let mut words = rest.get(usize::from(has_own_operand)..)?.to_vec();
    let mut folder = None;
    match program {
        "watch" => return Some(Inner::Script(Argument::joined(&words))),
        "flock" if words.first()?.text == "-c" => return words.pop().map(Inner::Script),
        "env" => folder = options.value("-C --chdir"),
        "sudo" if words.is_empty() => {
            return invocation.has(&["-s", "-i"]).then_some(Inner::Input { is_shell: true });
        }
        "sudo" => folder = options.value("-D --chdir"),
        "xargs" if !words.is_empty() => {
            if let Some(marker) = options.value("-I") {
                for word in &mut words {
                    fill(word, &marker.text, input);
                }
            } else {
                let names = input.text.split_whitespace();
                words.extend(names.map(|text| Argument { text: text.into(), ..*input }));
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

fn shell_code(invocation: &Invocation) -> Option<Inner> {
    let (options, rest) = Options::leading(invocation.arguments(), SHELL_OPTIONS);
    match rest.first() {
        _ if options.has("-n --version") => None,
        Some(code) if options.has("-c") => Some(Inner::Script(code.clone())),
        Some(file) if !options.has("-s") => Some(code_file(file, true)),
        _ => Some(Inner::Input { is_shell: true }),
    }
}

/// What `$0`, `$1` and so on stand for in the code of `sh -c CODE NAME ARGUMENT…`.
pub fn parameters(invocation: &Invocation) -> &[Argument] {
    let (_, rest) = Options::leading(invocation.arguments(), SHELL_OPTIONS);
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
