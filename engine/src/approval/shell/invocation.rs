//! One program that a line starts, with its arguments as far as they can be known.

use std::path::{Path, PathBuf};

use crate::approval::paths::normalized;

/// Stands in an argument for a part that is only known once the line runs.
pub const UNKNOWN: char = '\u{fffc}';

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub text: String,
    /// It has a wildcard or braces that the shell will expand.
    pub expands: bool,
    /// Part of it comes from the network.
    pub downloaded: bool,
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
        Self { text: texts.join(" "), expands: false, downloaded }
    }

    /// Absolute, if at least its start is known.
    pub fn path(&self, folder: Option<&Path>) -> Option<PathBuf> {
        match self.text.chars().next()? {
            UNKNOWN => None,
            '/' => Some(self.text.as_str().into()),
            _ => Some(folder?.join(&self.text)),
        }
    }

    /// `a/{b,c}` as `a/b` and `a/c`.
    fn alternatives(&self) -> Vec<Self> {
        let braces =
            self.text.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
        match braces {
            Some((head, (choices, tail))) if self.expands && choices.contains(',') => {
                let choose = |choice| Self { text: format!("{head}{choice}{tail}"), ..*self };
                choices.split(',').map(choose).collect()
            }
            _ => vec![self.clone()],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// `NAME=value`, before the program or with none.
    pub assignments: Vec<String>,
    /// The program as it was written, then its arguments.
    pub words: Vec<Argument>,
    pub folder: Option<PathBuf>,
    /// What arrives on standard input.
    pub input: Argument,
    /// The files that the shell opens for it to write.
    pub redirects: Vec<Argument>,
    /// The position in the trace of the program that starts it.
    pub wrapper: Option<usize>,
    /// Run through `sudo` or the like.
    pub elevated: bool,
    /// It needs no rule of its own, as it only leads to other commands.
    pub harmless: bool,
}

impl Invocation {
    /// The program without its folder.
    pub fn program(&self) -> &str {
        self.words.first().and_then(|word| word.text.rsplit('/').next()).unwrap_or_default()
    }

    pub fn arguments(&self) -> &[Argument] {
        self.words.get(1..).unwrap_or_default()
    }

    /// With its assignments, and without quotes.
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

    /// Whether it writes where no rule about its program would lead the user to expect it.
    pub fn writes_aside(&self) -> bool {
        let is_file = |target: &Argument| !is_harmless_device(&normalized(Path::new(&target.text)));
        self.redirects.iter().any(is_file)
            || (self.program() == "find"
                && self.has(&["-delete", "-fprint", "-fprint0", "-fprintf", "-fls"]))
    }

    /// The files that it changes, as far as its redirections and the common file tools tell.
    pub fn written(&self) -> Vec<PathBuf> {
        let mut paths = self.paths(&self.redirects);
        match self.program() {
            "tee" | "truncate" | "shred" | "rm" | "unlink" | "sponge" => {
                paths.extend(self.paths(self.operands()));
            }
            "sed" | "perl" if self.has_option(&['i'], "in-place") => {
                paths.extend(self.paths(self.operands()));
            }
            "dd" => {
                let outputs =
                    self.operands().filter_map(|operand| operand.text.strip_prefix("of="));
                paths.extend(self.paths(&outputs.map(Argument::of).collect::<Vec<_>>()));
            }
            "curl" | "wget" => {
                let is_output = |word: &str| matches!(word, "-o" | "-O" | "--output");
                let outputs = self.words.windows(2).filter(|pair| is_output(&pair[0].text));
                paths.extend(self.paths(outputs.map(|pair| &pair[1])));
            }
            program @ ("cp" | "mv" | "ln" | "install" | "rsync") => {
                let mut sources = self.paths(self.operands());
                let target = sources.pop();
                let names = sources.iter().filter_map(|source| source.file_name());
                paths.extend(names.filter_map(|name| Some(target.as_ref()?.join(name))));
                paths.extend(target);
                if program == "mv" {
                    paths.extend(sources);
                }
            }
            _ => {}
        }
        paths
    }
}

pub fn is_harmless_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(|rest| rest.iter().next()?.to_str());
    matches!(name, Some("null" | "zero" | "full" | "stdout" | "stderr" | "tty" | "fd"))
}
