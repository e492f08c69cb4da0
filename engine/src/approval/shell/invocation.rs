//! One program that a line starts, with its arguments as far as they can be known.

use std::path::{Path, PathBuf};

use crate::approval::paths::normalized;

/// Stands in an argument for a part that is only known once the line runs.
pub const UNKNOWN: char = '\u{fffc}';
/// Braces can multiply without end, so past this many words the rest stay as they are written.
const MAX_ALTERNATIVES: usize = 1024;

/// One word of a command, after the expansions that can be followed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub text: String,
    /// It has a wildcard or braces that the shell will expand.
    pub expands: bool,
    /// Part of it comes from the network.
    pub downloaded: bool,
    /// It stands for each name that a command prints, which is at this position in the trace.
    pub printed_by: Option<usize>,
}

/// A file that the shell opens for a command to write.
#[derive(Clone, Debug)]
pub struct Output {
    pub file: Argument,
    pub appends: bool,
}

impl Argument {
    pub fn of(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown() -> Self {
        Self::of(UNKNOWN)
    }

    pub fn is_known(&self) -> bool {
        !self.text.contains(UNKNOWN)
    }

    pub fn joined(arguments: &[Self]) -> Self {
        let texts: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
        let downloaded = arguments.iter().any(|argument| argument.downloaded);
        Self { text: texts.join(" "), downloaded, ..Self::default() }
    }

    /// The absolute path that it names from `folder`, if at least its start is known.
    pub fn path(&self, folder: Option<&Path>) -> Option<PathBuf> {
        match self.text.chars().next()? {
            UNKNOWN => None,
            '/' => Some(self.text.as_str().into()),
            _ => Some(folder?.join(&self.text)),
        }
    }

    /// The words that its braces expand to: `a/{b,c}` gives `a/b` and `a/c`, and `{1..3}` gives `1`, `2` and `3`.
    pub fn alternatives(&self) -> Vec<Self> {
        let (mut done, mut pending) = (Vec::new(), vec![self.text.clone()]);
        while let Some(text) = pending.pop() {
            let has_room = self.expands && done.len() + pending.len() < MAX_ALTERNATIVES;
            match has_room.then(|| expand_braces(&text)).flatten() {
                Some(texts) => pending.extend(texts.into_iter().rev()),
                None => done.push(Self { text, ..*self }),
            }
        }
        done
    }
}

/// `text` once for each choice in its first innermost braces, if those hold a list or a range of numbers.
fn expand_braces(text: &str) -> Option<Vec<String>> {
    let (start, tail) = text.split_once('}')?;
    let (head, choices) = start.rsplit_once('{')?;
    if choices.contains(',') {
        return Some(choices.split(',').map(|choice| format!("{head}{choice}{tail}")).collect());
    }
    let (first, last) = choices.split_once("..")?;
    let width = if first.starts_with('0') { first.len() } else { 0 };
    let numbers = first.parse::<u32>().ok()?..=last.parse().ok()?;
    let texts =
        numbers.take(MAX_ALTERNATIVES).map(|number| format!("{head}{number:0width$}{tail}"));
    Some(texts.collect::<Vec<_>>()).filter(|texts| texts.len() > 1)
}

/// One run of a program, with all that the shell gives it.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// `NAME=value`, before the program or with none.
    pub assignments: Vec<String>,
    /// The program as it was written, then its arguments.
    pub words: Vec<Argument>,
    pub folder: Option<PathBuf>,
    /// What arrives on standard input.
    pub input: Argument,
    pub redirects: Vec<Output>,
    /// The position in the trace of the program that starts it.
    pub wrapper: Option<usize>,
    /// Run through `sudo` or the like.
    pub elevated: bool,
    /// It needs no rule of its own, as it only leads to other commands.
    pub needs_no_rule: bool,
}

impl Invocation {
    /// The program without its folder.
    pub fn program(&self) -> &str {
        self.words.first().and_then(|word| word.text.rsplit('/').next()).unwrap_or_default()
    }

    pub fn arguments(&self) -> &[Argument] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The command as text, with its assignments and without quotes.
    pub fn text(&self) -> String {
        let words = self.words.iter().map(|word| word.text.as_str());
        self.assignments.iter().map(String::as_str).chain(words).collect::<Vec<_>>().join(" ")
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> impl Iterator<Item = &Argument> {
        let mut options = true;
        self.arguments().iter().filter(move |argument| {
            let is_option = options && argument.text.starts_with('-');
            options &= argument.text != "--";
            !is_option
        })
    }

    pub fn has(&self, words: &[&str]) -> bool {
        self.arguments().iter().any(|argument| words.contains(&argument.text.as_str()))
    }

    /// Whether one of the `short` options is given, alone or in a cluster, or `--long`, perhaps abbreviated.
    pub fn has_option(&self, short: &[char], long: &str) -> bool {
        let options = self.arguments().iter().map(|argument| argument.text.as_str());
        options.take_while(|text| *text != "--").any(|text| match text.strip_prefix("--") {
            Some(name) => long.starts_with(name.split('=').next().unwrap_or(name)),
            None => text.starts_with('-') && text.contains(short),
        })
    }

    pub fn paths<'a>(&self, arguments: impl IntoIterator<Item = &'a Argument>) -> Vec<PathBuf> {
        let alternatives = arguments.into_iter().flat_map(Argument::alternatives);
        alternatives.filter_map(|argument| argument.path(self.folder.as_deref())).collect()
    }

    /// Its redirections, without those to `/dev/null` and the like.
    pub fn output_files(&self) -> impl Iterator<Item = &Output> {
        let is_device = |file: &Argument| is_harmless_device(&normalized(Path::new(&file.text)));
        self.redirects.iter().filter(move |output| !is_device(&output.file))
    }

    /// Whether it writes where no rule about its program would lead the user to expect it.
    pub fn writes_aside(&self) -> bool {
        self.output_files().next().is_some()
            || (self.program() == "find"
                && self.has(&["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"]))
    }
}

/// Whether the path is `/dev/null` or the like, where a write loses nothing.
pub fn is_harmless_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(|rest| rest.iter().next()?.to_str());
    matches!(name, Some("null" | "zero" | "full" | "stdout" | "stderr" | "tty" | "fd"))
}
