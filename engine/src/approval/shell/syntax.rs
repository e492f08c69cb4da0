//! A shell line as plain data: only as much of its structure as decides what runs, where, and on what input.

/// A part of a parsed shell line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    Command {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    /// Parts that may run one after another in the same shell: a group, a branch, a loop's body.
    Sequence(Vec<Node>),
    /// Parts joined by `&&` or `||`.
    List(Vec<Node>),
    Pipeline(Vec<Node>),
    Subshell(Box<Node>),
    Function {
        name: String,
        body: Box<Node>,
    },
    Redirected {
        body: Box<Node>,
        redirects: Vec<Redirect>,
    },
    /// A word that is expanded and not run, such as the subject of a `case`.
    Expanded(Word),
    /// A `for` loop. With no `values`, it goes through the shell's own arguments.
    For {
        name: String,
        values: Vec<Word>,
        body: Box<Node>,
    },
    /// Arithmetic or a test, in which the shell evaluates the text of variables.
    Arithmetic,
    /// Something that the parser could not read, or that can run code in a way that is not modelled.
    Opaque,
}

/// A redirection of a command's input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Redirect {
    ToFile(Word),
    AppendToFile(Word),
    FromFile(Word),
    /// A here-document or a here-string.
    FromText(Word),
}

/// One shell word, before it is expanded.
pub type Word = Vec<WordPart>;

/// A stretch of a word that is expanded in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WordPart {
    /// Unquoted, so `~`, `*` and `{` mean something.
    Bare(String),
    Quoted(String),
    /// `guarded` is a form such as `${NAME:?}`, which is never empty.
    Variable {
        name: String,
        quoted: bool,
        guarded: bool,
    },
    /// `$(…)`, `<(…)` or any other expansion, with all that it runs.
    Computed(Node),
}
