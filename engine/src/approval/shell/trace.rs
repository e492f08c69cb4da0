//! Follows a line as a shell would, without running it: through variables, `cd`, pipes and wrappers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::invocation::{Argument, Invocation, Output, UNKNOWN};
use super::options::Options;
use super::wrappers::{self, Inner};
use super::{Node, Redirect, Shell, Word, WordPart};
use crate::approval::paths::normalized;

/// Generous bounds on wrappers within wrappers and on what variables grow to, so that no line can stall the gate.
const MAX_DEPTH: usize = 16;
const MAX_INVOCATIONS: usize = 5000;
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// A longer loop is followed once, with a value that is not known.
const MAX_LOOP_VALUES: usize = 64;
const SET_BY_THE_SHELL: &[&str] = &[
    "RANDOM", "OLDPWD", "UID", "EUID", "PPID", "HOSTNAME", "OSTYPE", "SECONDS", "REPLY", "OPTARG",
];

/// The programs that a line starts, and what else following it has shown.
#[derive(Default)]
pub struct Trace {
    pub invocations: Vec<Invocation>,
    /// It may run something that is not in the list.
    pub opaque: bool,
    /// It is not likely to, but it could: too little to ask about, and too much for a rule to allow.
    pub evaluates: bool,
    /// The files that `<` opens, each with the folder that its name starts at.
    pub inputs: Vec<(Argument, Option<PathBuf>)>,
    pub runs_download: bool,
    pub forks_for_ever: bool,
}

/// Traces a line that starts in `folder`.
pub fn of(line: &str, folder: &Path, shell: &dyn Shell) -> Trace {
    let scope = Scope { folder: Some(normalized(folder)), ..Scope::default() };
    let mut tracer = Tracer { shell, trace: Trace::default(), scope, expanded_bytes: 0, rounds: 1 };
    tracer
        .follow(&shell.parse(line), &Context { input: Argument::unknown(), ..Context::default() });
    tracer.trace
}

/// What a subshell gets a copy of.
#[derive(Clone, Default)]
struct Scope {
    folder: Option<PathBuf>,
    variables: HashMap<String, Argument>,
    /// Something may have set variables unseen, so one that is missing is not known to be empty.
    sourced: bool,
}

/// What a command inherits from all that surrounds it.
#[derive(Clone, Default)]
struct Context {
    input: Argument,
    redirects: Vec<Output>,
    wrapper: Option<usize>,
    elevated: bool,
    depth: usize,
}

struct Tracer<'a> {
    shell: &'a dyn Shell,
    trace: Trace,
    scope: Scope,
    expanded_bytes: usize,
    /// How many times the loops around the current command go round, all told.
    rounds: usize,
}

impl Tracer<'_> {
    fn follow(&mut self, node: &Node, context: &Context) {
        match node {
            Node::Command { assignments, words } => self.command(assignments, words, context),
            Node::Sequence(parts) => {
                for part in parts {
                    let folder = self.scope.folder.clone();
                    self.follow(part, context);
                    if self.scope.folder != folder && self.goes_on_after_failed_cd() {
                        self.scope.folder = folder;
                    }
                }
            }
            Node::List(parts) => {
                for part in parts {
                    self.follow(part, context);
                }
            }
            Node::Pipeline(stages) => {
                let mut context = context.clone();
                for stage in stages {
                    context.input = self.output_of(stage, &context);
                }
            }
            Node::Subshell(body) => _ = self.output_of(body, context),
            Node::Function { name, body } => {
                self.trace.forks_for_ever |= pipes_into_itself(name, body);
                // It could stand in for any program that a rule allows.
                self.record(Invocation {
                    words: vec![Argument::of(format!("{name}()"))],
                    ..Invocation::default()
                });
                self.scope.sourced = true;
                self.output_of(body, context);
            }
            Node::Redirected { body, redirects } => {
                let mut context = context.clone();
                for redirect in redirects {
                    match redirect {
                        Redirect::ToFile(word) | Redirect::AppendToFile(word) => {
                            let appends = matches!(redirect, Redirect::AppendToFile(_));
                            let file = self.whole(word, &context);
                            context.redirects.push(Output { file, appends });
                        }
                        Redirect::FromText(word) => context.input = self.whole(word, &context),
                        Redirect::FromFile(word) => {
                            let file = self.whole(word, &context);
                            self.trace.inputs.push((file.clone(), self.scope.folder.clone()));
                            context.input =
                                Argument { text: UNKNOWN.into(), expands: false, ..file };
                        }
                    }
                }
                let before = self.trace.invocations.len();
                self.follow(body, &context);
                if self.trace.invocations.len() == before {
                    self.invoke(Vec::new(), Vec::new(), &context);
                }
            }
            Node::Expanded(word) => _ = self.whole(word, context),
            Node::For { name, values, body } => self.for_loop(name, values, body, context),
            Node::Arithmetic => self.trace.evaluates = true,
            Node::Opaque => self.trace.opaque = true,
        }
    }

    /// Whether the line has moved to a missing folder, with nothing that would make the folder or stop the line. In
    /// `cd typo; rm -rf *`, the second command runs where the line was before.
    fn goes_on_after_failed_cd(&self) -> bool {
        let Some(folder) = &self.scope.folder else { return false };
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let prevents = |run: &Invocation| match run.program() {
            "cd" | "pushd" | "rm" | "ls" | "echo" => false,
            "set" | "exit" | "return" | "continue" => true,
            _ => run.arguments().iter().any(|word| word.text.contains(&*name)),
        };
        !folder.to_string_lossy().contains('*')
            && !self.trace.invocations.iter().any(prevents)
            && self.shell.entry(folder).is_none()
    }

    /// Follows the body once for each value. A wildcard stays one value, and stands for all that it matches.
    fn for_loop(&mut self, name: &str, values: &[Word], body: &Node, context: &Context) {
        self.trace.evaluates |= self.shell.variable(name).is_some();
        let mut values: Vec<_> =
            values.iter().flat_map(|word| self.fields(word, true, context)).collect();
        let rounds = self.rounds * values.len();
        if rounds == 0 || rounds > MAX_LOOP_VALUES {
            values = vec![Argument::unknown()];
        }
        let outer = self.rounds;
        self.rounds *= values.len();
        for value in values {
            self.scope.variables.insert(name.into(), value);
            self.follow(body, context);
        }
        self.rounds = outer;
    }

    /// Follows `node` in a subshell, and says what it prints.
    fn output_of(&mut self, node: &Node, context: &Context) -> Argument {
        let (scope, before) = (self.scope.clone(), self.trace.invocations.len());
        self.follow(node, context);
        self.scope = scope;
        let invocations = &self.trace.invocations[before..];
        match invocations {
            [only] if matches!(only.program(), "echo" | "printf") => {
                let words = only.arguments();
                let options = words.iter().take_while(|word| matches!(&*word.text, "-n" | "-e"));
                let printed = &words[options.count()..];
                let expands = printed.iter().any(|word| word.expands);
                Argument { expands, ..Argument::joined(printed) }
            }
            [only] if only.program() == "cat" && only.arguments().is_empty() => only.input.clone(),
            [only] if only.program() == "pwd" => self.variable("PWD", true),
            [only] if only.text() == "git rev-parse --show-toplevel" => {
                let is_top = |folder: &&Path| self.shell.entry(&folder.join(".git")).is_some();
                let top = only.folder.as_deref().and_then(|folder| folder.ancestors().find(is_top));
                top.map_or_else(Argument::unknown, |top| Argument::of(top.to_string_lossy()))
            }
            _ => {
                let downloads =
                    |run: &Invocation| matches!(run.program(), "curl" | "wget" | "fetch");
                let downloaded = context.input.downloaded || invocations.iter().any(downloads);
                // The last stage of a pipeline prints its output, and not a command that the stage starts.
                let last = invocations.iter().rposition(|run| run.wrapper == context.wrapper);
                let printed_by = last.map(|at| before + at);
                Argument { downloaded, printed_by, ..Argument::unknown() }
            }
        }
    }

    fn command(&mut self, assignments: &[(String, Word)], words: &[Word], context: &Context) {
        let words: Vec<_> =
            words.iter().flat_map(|word| self.fields(word, true, context)).collect();
        // Before a program, they hold for that program alone.
        let lasts = words.is_empty();
        let mut outer = Vec::new();
        let mut texts = Vec::new();
        for (name, value) in assignments {
            let value = self.whole(value, context);
            texts.push(format!("{name}={}", value.text));
            outer.push((name, self.scope.variables.insert(name.clone(), value)));
        }
        self.invoke(texts, words, context);
        if lasts {
            return;
        }
        for (name, value) in outer.into_iter().rev() {
            match value {
                Some(value) => self.scope.variables.insert(name.clone(), value),
                None => self.scope.variables.remove(name),
            };
        }
    }

    fn invoke(&mut self, assignments: Vec<String>, words: Vec<Argument>, context: &Context) {
        if let Some(program) = words.first() {
            self.trace.opaque |= !program.is_known() || program.expands;
            self.trace.runs_download |= program.downloaded;
        }
        let mut invocation = Invocation {
            assignments,
            words,
            folder: self.scope.folder.clone(),
            input: context.input.clone(),
            redirects: context.redirects.clone(),
            wrapper: context.wrapper,
            elevated: context.elevated,
            needs_no_rule: false,
        };
        let inner = wrappers::inside(&invocation, self.trace.invocations.len());
        let stays_inside = self.change_scope(&invocation);
        invocation.needs_no_rule = (stays_inside || wrappers::is_transparent(&invocation))
            && invocation.assignments.is_empty()
            && !invocation.writes_aside();
        let program = invocation.program();
        let same_shell = matches!(program, "eval" | "command" | "builtin" | "time");
        let elevated =
            context.elevated || program == "su" || wrappers::ELEVATING.contains(&program);
        let parameters = wrappers::parameters(&invocation).to_vec();
        let position = self.record(invocation);
        if inner.is_empty() {
            return;
        }
        let context = Context {
            wrapper: Some(position),
            elevated,
            depth: context.depth + 1,
            ..context.clone()
        };
        let outer = self.scope.clone();
        for (number, value) in parameters.into_iter().enumerate() {
            self.scope.variables.insert(number.to_string(), value);
        }
        for inner in inner {
            self.enter(inner, &context);
        }
        if !same_shell {
            self.scope = outer;
        }
    }

    fn record(&mut self, invocation: Invocation) -> usize {
        self.trace.invocations.push(invocation);
        self.trace.invocations.len() - 1
    }

    fn enter(&mut self, inner: Inner, context: &Context) {
        match inner {
            _ if context.depth > MAX_DEPTH || self.trace.invocations.len() > MAX_INVOCATIONS => {
                self.trace.opaque = true
            }
            Inner::Command { mut words, folder } => {
                if let Some(folder) = folder {
                    self.move_to(&folder);
                }
                let count = words.iter().take_while(|word| word.text.contains('=')).count();
                let assignments: Vec<_> = words.drain(..count).collect();
                for word in &assignments {
                    self.assign(word);
                }
                self.invoke(
                    assignments.into_iter().map(|word| word.text).collect(),
                    words,
                    context,
                );
            }
            Inner::Script(code) => {
                self.trace.runs_download |= code.downloaded;
                self.trace.opaque |= !code.is_known();
                self.scope.sourced |= !code.is_known();
                self.follow(&self.shell.parse(&code.text), context);
            }
            Inner::Foreign(code) => self.trace.runs_download |= code.downloaded,
            Inner::Input { is_shell: false } => {
                self.trace.runs_download |= context.input.downloaded
            }
            Inner::Input { is_shell: true } => {
                let rest = Context { input: Argument::unknown(), ..context.clone() };
                self.enter(Inner::Script(context.input.clone()), &rest);
            }
        }
    }

    /// Does what a builtin does to the shell. True for a `cd` that ends inside the workspace.
    fn change_scope(&mut self, invocation: &Invocation) -> bool {
        match invocation.words.first().map_or("", |word| &word.text) {
            "cd" | "pushd" => {
                match invocation.operands().next() {
                    _ if invocation.has(&["-"]) => self.scope.folder = None,
                    Some(folder) => self.move_to(folder),
                    None => self.move_to(&self.variable("HOME", true)),
                }
                let inside = |folder: &PathBuf| folder.starts_with(self.shell.workspace());
                return self.scope.folder.as_ref().is_some_and(inside);
            }
            "popd" => self.scope.folder = None,
            "export" | "local" | "declare" | "readonly" | "typeset" => {
                invocation.operands().for_each(|operand| self.assign(operand));
            }
            "read" => {
                self.scope.sourced = true;
                if let [name] =
                    &Options::parse(invocation.arguments(), "-d -n -p -t -u").operands[..]
                {
                    let printed_by = invocation.input.printed_by;
                    let line = Argument { printed_by, ..Argument::unknown() };
                    self.scope.variables.insert(name.text.clone(), line);
                }
            }
            "source" | "." | "mapfile" | "readarray" | "getopts" | "let" => {
                self.scope.sourced = true
            }
            "printf" if invocation.has(&["-v"]) => self.scope.sourced = true,
            _ => {}
        }
        false
    }

    fn move_to(&mut self, folder: &Argument) {
        let path = folder.path(self.scope.folder.as_deref()).filter(|_| folder.is_known());
        self.scope.folder = path.as_deref().map(normalized);
    }

    fn assign(&mut self, word: &Argument) {
        if let Some((name, text)) = word.text.split_once('=') {
            self.scope.variables.insert(name.into(), Argument { text: text.into(), ..*word });
        }
    }

    fn variable(&self, name: &str, guarded: bool) -> Argument {
        let may_be_set = guarded
            || self.scope.sourced
            || SET_BY_THE_SHELL.contains(&name)
            || name.starts_with("BASH")
            || !name.starts_with(char::is_alphabetic);
        match (self.scope.variables.get(name), self.shell.variable(name)) {
            (Some(value), _) => value.clone(),
            _ if name == "PWD" => {
                let folder = self.scope.folder.as_ref();
                folder
                    .map_or_else(Argument::unknown, |folder| Argument::of(folder.to_string_lossy()))
            }
            (None, Some(value)) => Argument::of(value),
            (None, None) if may_be_set => Argument::unknown(),
            (None, None) => Argument::default(),
        }
    }

    fn whole(&mut self, word: &Word, context: &Context) -> Argument {
        self.fields(word, false, context).pop().unwrap_or_default()
    }

    /// The arguments that a word expands to: none or several, if an unquoted variable is `split`.
    fn fields(&mut self, word: &Word, split: bool, context: &Context) -> Vec<Argument> {
        let mut fields: Vec<Argument> = Vec::new();
        for (index, piece) in word.iter().enumerate() {
            let leads = index == 0
                || matches!(&word[..index], [WordPart::Quoted(name)] if name.ends_with('='));
            let (mut value, quoted) = match piece {
                WordPart::Bare(text) => (self.bare(text, leads), true),
                WordPart::Quoted(text) => (Argument::of(text), true),
                WordPart::Variable { name, quoted, guarded } => {
                    (self.variable(name, *guarded), *quoted)
                }
                WordPart::Computed(node) => {
                    let inside = Context { redirects: Vec::new(), ..context.clone() };
                    (self.output_of(node, &inside), true)
                }
            };
            self.expanded_bytes += value.text.len();
            if self.expanded_bytes > MAX_EXPANDED_BYTES {
                value.text = UNKNOWN.into();
                self.trace.opaque = true;
            }
            let parts = if quoted || !split {
                vec![&*value.text]
            } else {
                value.text.split_whitespace().collect()
            };
            for (count, part) in parts.into_iter().enumerate() {
                match fields.last_mut().filter(|_| count == 0) {
                    Some(field) => {
                        field.text.push_str(part);
                        field.expands |= value.expands;
                        field.downloaded |= value.downloaded;
                        field.printed_by = field.printed_by.or(value.printed_by);
                    }
                    None => fields.push(Argument { text: part.into(), ..value }),
                }
            }
        }
        fields
    }

    fn bare(&self, text: &str, leads: bool) -> Argument {
        // Bash also expands the `~` in a word that looks like an assignment, such as `of=~/disk`.
        if leads
            && let Some((name, path)) = text.split_once("=~/")
            && name.chars().all(char::is_alphabetic)
        {
            let path = self.bare(&format!("~/{path}"), true);
            return Argument { text: format!("{name}={}", path.text), ..path };
        }
        let expands = text.contains(['*', '?', '{', ']']);
        let (head, tail) = text.split_at(text.find('/').unwrap_or(text.len()));
        let user = head.strip_prefix('~').filter(|_| leads);
        let text = match user {
            Some("root") => format!("/root{tail}"),
            Some(user) if user.is_empty() || self.shell.variable("USER") == Some(user) => {
                self.variable("HOME", true).text + tail
            }
            Some(user) => format!("/home/{user}{tail}"),
            None => text.into(),
        };
        Argument { text, expands, ..Argument::default() }
    }
}

fn pipes_into_itself(name: &str, body: &Node) -> bool {
    let calls = |stage: &&Node| matches!(stage, Node::Command { words, .. } if matches!(words.first().map(Vec::as_slice), Some([WordPart::Bare(program)]) if program == name));
    match body {
        Node::Pipeline(stages) => stages.iter().filter(calls).count() > 1,
        Node::Sequence(parts) | Node::List(parts) => {
            parts.iter().any(|part| pipes_into_itself(name, part))
        }
        Node::Subshell(body) | Node::Redirected { body, .. } => pipes_into_itself(name, body),
        _ => false,
    }
}
