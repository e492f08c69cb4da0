//! Which files a `find` acts on. A test that is not modelled, such as `-mtime`, is taken to pass, negated or not.

use std::iter::Peekable;
use std::path::{Path, PathBuf};
use std::slice::Iter;

use super::Inspector;
use super::expand::as_typed;
use crate::approval::losses::Wildcard;
use crate::approval::paths::{Kind, Places};
use crate::approval::shell::invocation::{Argument, Invocation};

/// Keeps the recursion of a parser that meets `( ( ( …` within the stack.
const MAX_NESTING: usize = 32;
const ALWAYS_TRUE: &[&str] = &["-depth", "-xdev", "-mount", "-true", "-daystart", "-follow"];

/// An expression of `find`, as far as it is modelled.
enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    Name(Wildcard),
    Path(Wildcard),
    Type(String),
    LargerThan(u64),
    Empty,
    Prune,
    /// It prints the file, deletes it, or hands it to a command.
    Act,
    Unknown,
}

struct Parser<'a> {
    words: Peekable<Iter<'a, Argument>>,
    min_depth: usize,
    max_depth: usize,
    has_action: bool,
}

impl Parser<'_> {
    fn skip(&mut self, words: &[&str]) -> bool {
        self.words.next_if(|word| words.contains(&&*word.text)).is_some()
    }

    fn alternatives(&mut self, nesting: usize) -> Test {
        let mut alternatives = Vec::new();
        let mut tests = Vec::new();
        while self.words.peek().is_some() && !self.skip(&[")"]) {
            if self.skip(&["-o", "-or"]) {
                alternatives.push(Test::All(std::mem::take(&mut tests)));
            } else if !self.skip(&["-a", "-and"]) {
                tests.push(self.test(nesting));
            }
        }
        alternatives.push(Test::All(tests));
        Test::Any(alternatives)
    }

    fn test(&mut self, nesting: usize) -> Test {
        let word = self.words.next().map_or("", |word| &word.text);
        let mut value = || self.words.next().map_or("", |word| &word.text);
        match word {
            _ if nesting > MAX_NESTING => Test::Unknown,
            "(" => self.alternatives(nesting + 1),
            "!" | "-not" => Test::Not(Box::new(self.test(nesting + 1))),
            "-name" | "-iname" => Test::Name(Wildcard::new(value(), word == "-iname")),
            "-path" | "-ipath" | "-wholename" => {
                Test::Path(Wildcard::new(value(), word == "-ipath"))
            }
            "-type" => Test::Type(value().into()),
            "-size" => least_size(value()).map_or(Test::Unknown, Test::LargerThan),
            "-empty" => Test::Empty,
            "-prune" => Test::Prune,
            "-mindepth" => {
                self.min_depth = value().parse().unwrap_or(0);
                Test::All(Vec::new())
            }
            "-maxdepth" => {
                self.max_depth = value().parse().unwrap_or(usize::MAX);
                Test::All(Vec::new())
            }
            "-print" | "-print0" | "-delete" | "-exec" | "-execdir" | "-ok" | "-okdir" => {
                if word.starts_with("-exec") || word.starts_with("-ok") {
                    self.words.find(|word| matches!(&*word.text, ";" | "+"));
                }
                self.has_action = true;
                Test::Act
            }
            _ if ALWAYS_TRUE.contains(&word) => Test::All(Vec::new()),
            // Its value, if it has one, is read as one more unknown test.
            _ => Test::Unknown,
        }
    }
}

/// The bytes in a size such as `+10M`.
fn least_size(text: &str) -> Option<u64> {
    let number = text.strip_prefix('+')?.trim_end_matches(char::is_alphabetic);
    let shift = match text.chars().last()? {
        'c' => 0,
        'k' => 10,
        'M' => 20,
        'G' => 30,
        _ => 9,
    };
    number.parse::<u64>().ok()?.checked_mul(1 << shift)
}

/// One file, and what the expression has done with it so far.
struct Visit<'a> {
    path: &'a Path,
    printed: &'a Path,
    kind: Kind,
    is_acted_on: bool,
    is_pruned: bool,
}

impl Visit<'_> {
    /// The value of `test`, or none if it cannot be told. `is_sure` is whether `find` is sure to reach the test.
    fn evaluate(&mut self, test: &Test, is_sure: bool, places: &dyn Places) -> Option<bool> {
        let bytes = || places.entry(self.path).map_or(0, |entry| entry.bytes);
        Some(match test {
            Test::All(tests) | Test::Any(tests) => {
                let decisive = matches!(test, Test::Any(_));
                let mut is_known = true;
                for test in tests {
                    match self.evaluate(test, is_sure && is_known, places) {
                        Some(value) if value == decisive => return Some(decisive),
                        value => is_known &= value.is_some(),
                    }
                }
                return is_known.then_some(!decisive);
            }
            Test::Not(test) => !self.evaluate(test, is_sure, places)?,
            Test::Name(pattern) => pattern.matches(self.printed.iter().next_back()?),
            Test::Path(pattern) => pattern.matches(self.printed),
            Test::Type(letters) => letters.contains(match self.kind {
                Kind::File => 'f',
                Kind::Folder => 'd',
                Kind::Link => 'l',
                Kind::Special => 's',
            }),
            Test::LargerThan(size) => bytes() > *size,
            Test::Empty if self.kind == Kind::Folder => places.children(self.path)?.is_empty(),
            Test::Empty => bytes() == 0,
            Test::Prune => {
                self.is_pruned |= is_sure;
                true
            }
            Test::Act => {
                self.is_acted_on = true;
                true
            }
            Test::Unknown => return None,
        })
    }
}

impl Inspector<'_> {
    /// The names that `find` acts on, as it would print them. It does not look into caches and build output.
    pub(super) fn found(&mut self, find: &Invocation) -> Vec<PathBuf> {
        let words = find.arguments().iter().peekable();
        let mut parser = Parser { words, min_depth: 0, max_depth: usize::MAX, has_action: false };
        while parser.skip(&["-L", "-H", "-P"]) {}
        let mut roots = Vec::new();
        while let Some(root) = parser.words.next_if(|word| !word.text.starts_with(['-', '(', '!']))
        {
            roots.push(root.clone());
        }
        if roots.is_empty() {
            roots.push(Argument::of("."));
        }
        let mut test = parser.alternatives(0);
        if !parser.has_action {
            test = Test::All(vec![test, Test::Act]);
        }

        let mut pending = Vec::new();
        for root in &roots {
            for path in self.expand(root, find) {
                let real = self.shell.real_path(&path);
                if let Some(entry) = self.shell.entry(&path) {
                    pending.push((real, as_typed(path, root, find), entry.kind, 0));
                }
            }
        }
        // `-delete` implies `-depth`, with which `-prune` comes too late to spare anything.
        let can_prune = !find.has(&["-depth", "-delete"]);
        let mut names = Vec::new();
        while let Some((path, printed, kind, depth)) = pending.pop() {
            let mut visit = Visit {
                path: &path,
                printed: &printed,
                kind,
                is_acted_on: false,
                is_pruned: false,
            };
            if depth >= parser.min_depth {
                visit.evaluate(&test, true, self.shell);
            }
            let is_pruned = can_prune && visit.is_pruned;
            let descends = kind == Kind::Folder && !is_pruned && depth < parser.max_depth;
            if descends && self.find_entries_left > 0 && !self.survey().is_disposable(&path) {
                let children = self.shell.children(&path).unwrap_or_default();
                self.find_entries_left = self.find_entries_left.saturating_sub(children.len() + 1);
                for (child, kind) in children {
                    let name = printed.join(child.file_name().unwrap_or_default());
                    pending.push((child, name, kind, depth + 1));
                }
            }
            if visit.is_acted_on {
                names.push(printed);
            }
        }
        if self.find_entries_left == 0
            && !names.is_empty()
            && !self.are_all_disposable(&names, find)
        {
            self.ask(
                "it destroys what `find` selects among more files than omp looks through".into(),
            );
        }
        names
    }

    fn are_all_disposable(&mut self, names: &[PathBuf], find: &Invocation) -> bool {
        let (shell, folder) = (self.shell, find.folder.clone().unwrap_or_default());
        names.iter().all(|name| self.survey().is_disposable(&shell.real_path(&folder.join(name))))
    }
}
