//! The definitions in a source file, or the sections of a Markdown one.
//!
//! They are known by their first words and their indentation, in any language: a grammar for each would cost more to build
//! than all the rest of omp. So whatever is shown by them comes with its line numbers, which let the model ask for more.

use std::path::Path;

const MODIFIERS: &str = "abstract async data declare default export extern \"C\" final inline internal local open \
    override private protected pub pub(crate) pub(super) public sealed static unsafe virtual";
const KEYWORDS: &str = "class def defmodule defp enum fn fun func function function* impl interface macro_rules! mod \
    module namespace object protocol record struct trait union";
/// These define something only at the top of a file.
const TOP_KEYWORDS: &str = "const let type typedef val var";
const STATEMENTS: &str = "await case catch defer do elif else for foreach go if loop match new return select switch \
    throw try unless until using when while with yield";
const TESTS: &str = "describe it test";
const MAX_TITLE_CHARACTERS: usize = 72;
/// The most lines that a list of parameters, or the arguments of a decorator, may take.
const MAX_WRAPPED_LINES: usize = 40;

/// A function, a type, a test or a section. Lines count from 1.
#[derive(Debug, PartialEq)]
pub struct Definition<'a> {
    pub name: &'a str,
    /// Its first line of code, which says what it is.
    pub heading: &'a str,
    /// This includes the comments and attributes above it.
    pub first: u64,
    pub last: u64,
    /// How many definitions it lies within.
    pub depth: usize,
}

impl Definition<'_> {
    /// Its line in an outline: its range, and its heading up to its name.
    pub fn entry(&self) -> String {
        let end = self.name.as_ptr().addr() - self.heading.as_ptr().addr() + self.name.len();
        let title = omp_engine::output::one_line(&self.heading[..end], MAX_TITLE_CHARACTERS);
        format!("{}{}-{} {title}\n", " ".repeat(self.depth), self.first, self.last)
    }
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| ["md", "mdx", "markdown"].iter().any(|it| end.eq_ignore_ascii_case(it)))
}

/// The definitions in the text of the file at `path`, in order.
pub fn definitions<'a>(path: &Path, text: &'a str) -> Vec<Definition<'a>> {
    let lines: Vec<_> = text.lines().collect();
    let mut found = if is_markdown(path) { sections(&lines) } else { blocks(&lines) };
    let mut open = Vec::new();
    for definition in &mut found {
        open.retain(|last| *last >= definition.last);
        definition.depth = open.len();
        open.push(definition.last);
    }
    found
}

/// The definitions of this name. In `Type.method` or `Type::method`, the first part picks among several.
pub fn named<'a, 'b>(all: &'a [Definition<'b>], name: &str) -> Vec<&'a Definition<'b>> {
    let called = |name: &str| {
        // Ruby's `ok?` is outlined as `ok`.
        let is_it = |it: &&Definition| [name, name.trim_end_matches(['?', '!'])].contains(&it.name);
        Vec::from_iter(all.iter().filter(is_it))
    };
    let exact = called(name);
    let Some((owner, member)) = name.rsplit_once(['.', ':']).filter(|_| exact.is_empty()) else {
        return exact;
    };
    let owner = owner.trim_end_matches(':');
    let mut members = called(member);
    members.retain(|member| {
        let mut around = all.iter().filter(|it| it.first <= member.first && member.last <= it.last);
        around.any(|it| it.heading.split(|c| !is_in_name(c)).any(|word| word == owner))
    });
    members
}

/// The innermost definition that has this line.
pub fn around<'a, 'b>(all: &'a [Definition<'b>], line: u64) -> Option<&'a Definition<'b>> {
    all[..all.partition_point(|it| it.first <= line)].iter().rfind(|it| line <= it.last)
}

fn sections<'a>(lines: &[&'a str]) -> Vec<Definition<'a>> {
    let (mut found, mut open, mut fence) = (Vec::<Definition>::new(), Vec::new(), None);
    for (number, &heading) in (1..).zip(lines) {
        fence = match fence {
            Some(mark) => Some(mark).filter(|mark| !heading.starts_with(*mark)),
            None => ["```", "~~~"].into_iter().find(|mark| heading.starts_with(mark)),
        };
        let title = heading.trim_start_matches('#');
        let level = heading.len() - title.len();
        if fence.is_none() && level > 0 && title.starts_with(' ') {
            while let Some((place, _)) = open.pop_if(|(_, above)| *above >= level) {
                let section: &mut Definition = &mut found[place];
                section.last = number - 1;
            }
            open.push((found.len(), level));
            let last = lines.len() as u64;
            found.push(Definition { name: title.trim(), heading, first: number, last, depth: 0 });
        }
    }
    found
}

fn blocks<'a>(lines: &[&'a str]) -> Vec<Definition<'a>> {
    let in_string = within_long_strings(lines);
    let block = |(at, line): (usize, &&'a str)| {
        let heading = line.trim();
        let name = name_defined(&lines[at..]).filter(|_| !in_string[at])?;
        let first = start_of(lines, at);
        let last = end_of(lines, &in_string, at);
        Some(Definition { name, heading, first: first as u64 + 1, last: last as u64 + 1, depth: 0 })
    };
    lines.iter().enumerate().filter_map(block).collect()
}

/// The place of the first of the comments, attributes and decorators above the definition at `at`.
fn start_of(lines: &[&str], at: usize) -> usize {
    let (own, mut first) = (indent(lines[at]), at);
    let begins_with = |line: &str, marks: &[&str]| {
        indent(line) >= own && marks.iter().any(|mark| line.trim_start().starts_with(mark))
    };
    while let Some(above) = first.checked_sub(1) {
        if begins_with(lines[above], &["//", "#[", "# ", "@", "/*", "*", "--"]) {
            first = above;
        } else if begins_with(lines[above], &[")", "})"])
            && let Some(opener) =
                (0..above).rev().take(MAX_WRAPPED_LINES).find(|it| indent(lines[*it]) <= own)
            && begins_with(lines[opener], &["@", "#["])
        {
            first = opener;
        } else {
            break;
        }
    }
    first
}

/// Whether each line begins inside a string of several lines, where indentation means nothing.
fn within_long_strings(lines: &[&str]) -> Vec<bool> {
    let mut open = None;
    let begins_inside = |line: &&str| {
        let is_inside = open.is_some();
        let is_odd = |quote: &&str| line.matches(*quote).count() % 2 == 1;
        let is_comment = line.trim_start().starts_with(['/', '*', '#']);
        open = match open {
            Some(quote) => Some(quote).filter(|quote| !is_odd(quote)),
            None if is_comment => None,
            None => ["\"\"\"", "'''", "`"].into_iter().find(|quote| {
                // Within another string, a comment or a regular expression, it opens nothing.
                let before = line.rsplit_once(*quote).map_or("", |(before, _)| before);
                let is_aside =
                    before.contains(" // ") || before.contains(" # ") || before.ends_with('/');
                is_odd(quote)
                    && !is_aside
                    && ['"', '\''].iter().all(|it| before.matches(*it).count() % 2 == 0)
            }),
        };
        is_inside
    };
    lines.iter().map(begins_inside).collect()
}

/// The place of the last line of the block that begins at `start`.
fn end_of(lines: &[&str], in_string: &[bool], start: usize) -> usize {
    let (own, mut last) = (indent(lines[start]), start);
    for (at, line) in lines.iter().enumerate().skip(start + 1) {
        let text = line.trim();
        let is_aside = text.starts_with(['#', '/']) && indent(line) <= own;
        if text.is_empty() || (is_aside && !in_string[at]) {
            continue;
        }
        if indent(line) > own || in_string[at] {
            last = at;
            continue;
        }
        let closes = text.starts_with(['}', ')', ']', '>']) || text == "end";
        let is_label = text.ends_with(':') && !text.contains(' ') && lines[start].ends_with('{');
        let ends_parameters = closes && !text.starts_with('}') && !text.ends_with(';');
        // Until its brace is closed, a line further left is part of a string or a here-document.
        let is_closed = (closes && indent(line) == own)
            || lines[last].trim_end_matches([';', ',', ')']).ends_with('}');
        if ["{", "where"].contains(&text)
            || (lines[start].ends_with('{') && !is_closed)
            || is_label
            || ends_parameters
            || (closes && text.ends_with('{'))
        {
            last = at;
        } else {
            return if closes && indent(line) == own { at } else { last };
        }
    }
    last
}

/// The name that the first of these lines defines, as a part of that line.
fn name_defined<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let (line, is_at_top) = (lines[0].trim(), indent(lines[0]) == 0);
    let mut rest = line;
    while let Some((word, after)) = rest.split_once(' ')
        && (is_among(word, MODIFIERS) || (word == "const" && after.starts_with("fn ")))
    {
        rest = after;
    }
    let (word, after) = rest.split_at(rest.find([' ', '<', '(']).unwrap_or(rest.len()));
    if is_among(word, TESTS)
        && let Some(quoted) = after.strip_prefix('(')
    {
        let quote = quoted.chars().next().filter(|c| "'\"`".contains(*c))?;
        return quoted[1..].split(quote).next();
    }
    if word == "impl" {
        let subject = after.rsplit_once(" for ").map_or(after, |(_, subject)| subject);
        let is_generic = subject.starts_with('<');
        return name_at(if is_generic {
            subject.split_once("> ")?.1
        } else {
            subject.trim_start()
        });
    }
    if after.starts_with(' ')
        && (is_among(word, KEYWORDS) || (is_at_top && is_among(word, TOP_KEYWORDS)))
    {
        // A method in Go has its receiver first.
        let after = if after.starts_with(" (") { after.split_once(')')?.1 } else { after };
        return name_at(after.trim_start().trim_start_matches("self."));
    }
    let first = name_at(rest).filter(|first| !is_among(first, STATEMENTS))?;
    let assigned = rest[first.len()..].trim_start();
    if is_at_top && assigned.starts_with(['=', ':']) && !first.contains(char::is_lowercase) {
        return Some(first);
    }
    if is_among(word, TOP_KEYWORDS) {
        return name_at(after.trim_start()).filter(|_| line.ends_with("=> {"));
    }
    // A function that has no keyword, as in C, Java and the classes of JavaScript.
    let head = rest.split_once('(')?.0;
    let head =
        head.strip_suffix('>').and_then(|it| it.rsplit_once('<')).map_or(head, |(bare, _)| bare);
    let is_plain =
        !head.contains(['=', '.', '"', '\'', '!', ',']) && !head.trim_end().ends_with(':');
    let has_type = head.trim_end().contains(' ') && !head.contains(": ");
    let is_header =
        || has_body(lines) || (is_at_top && has_type && line.ends_with([')', ',', '(']));
    let name = head.trim_end().rsplit(|c| !is_in_name(c)).next()?;
    (is_plain && !name.is_empty() && !is_among(name, KEYWORDS) && is_header()).then_some(name)
}

/// Whether a brace follows the parameters that begin in the first of these lines.
fn has_body(lines: &[&str]) -> bool {
    let (mut opened, mut closed) = (0, 0);
    let end = lines.iter().take(MAX_WRAPPED_LINES).position(|line| {
        opened += line.matches('(').count();
        closed += line.matches(')').count();
        closed >= opened
    });
    end.is_some_and(|end| {
        let line = lines[end].trim_end();
        (line.ends_with('{') && !line.ends_with("=> {"))
            || (!line.ends_with(';') && lines.get(end + 1).is_some_and(|next| next.trim() == "{"))
    })
}

fn name_at(text: &str) -> Option<&str> {
    text.split(|c| !is_in_name(c)).next().filter(|name| !name.is_empty())
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "_$".contains(character)
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(path: &str, text: &str, outline: &str) {
        let found = definitions(Path::new(path), text);
        assert_eq!(String::from_iter(found.iter().map(Definition::entry)), outline);
    }

    #[test]
    fn definitions_end_where_their_language_ends_them() {
        let rust = "/// Doc.\nimpl<T> Show for Cart<T> {\n    pub fn total(\n        &self,\n    ) -> u8\n    where\n        T: X,\n    {\n        if a(b) {\n        }\n    }\n}\nconst MAX: u8 = 1;\n";
        check("a.rs", rust, "1-12 impl<T> Show for Cart\n 3-11 pub fn total\n13-13 const MAX\n");
        let python = "class A:\n    @cached\n    def b(\n        self,\n    ):\n        return '''\ndef no():\n'''\n\n# About.\ndef c(): pass\n";
        check("a.py", python, "1-8 class A\n 2-8 def b\n10-11 def c\n");
        let go = "func (c *Cart) Add(x int) {\nagain:\n\tdefer func() {\n\t}()\n}\ntype Cart struct {\n}\n";
        check("a.go", go, "1-5 func (c *Cart) Add\n6-7 type Cart\n");
        let script = "export class A {\n  async run(x: T): B {\n    list.map((x) => {\n    })\n  }\n}\nit('adds up', () => {\n})\n";
        check("a.ts", script, "1-6 export class A\n 2-5 async run\n7-8 it('adds up\n");
        check("a.c", "static int *f(void)\n{\n#if A\n\tg();\n#endif\n}\n", "1-6 static int *f\n");
        check("a.md", "# A\n## B\n```\n# no\n```\n## C\n", "1-6 # A\n 2-5 ## B\n 6-6 ## C\n");
    }

    #[test]
    fn strings_comments_and_wrapped_lines_neither_cut_nor_hide_a_definition() {
        check("a.py", "x(\n)\n@route(\n    '/',\n)\ndef v():\n    pass\n", "3-7 def v\n");
        check("a.rs", "fn a() {\n    b(\"\nleft\n\");\n}\nfn c() {\n}\n", "1-5 fn a\n6-7 fn c\n");
        check("a.sh", "a() {\n  cat <<E\nleft\nE\n}\n", "1-5 a\n");
        let ticks =
            "function a() {\n  x(); // a ` tick\n}\nfunction b() {\n  y(/`/);\n}\nclass C {\n}\n";
        check("a.js", ticks, "1-3 function a\n4-6 function b\n7-8 class C\n");
        check(
            "a.cs",
            "class A\n{\n  void B()\n  {\n    C();\n  }\n}\n",
            "1-7 class A\n 3-6 void B\n",
        );
        let wrapped =
            "class A {\n  b<T, U>(\n    x: T,\n  ): U {\n    c(\n      x,\n    );\n  }\n}\n";
        check("a.ts", wrapped, "1-9 class A\n 2-8 b\n");
        check("a.c", "static int\nf(int a)\n{\n\tg();\n}\n", "2-5 f\n");
        check("a.md", "# A\n~~~\n# no\n```\n~~~\n# B\n", "1-5 # A\n6-6 # B\n");
        assert_eq!(named(&definitions(Path::new("a.rb"), "def ok?\nend\n"), "ok?").len(), 1);
    }

    #[test]
    fn a_method_is_found_by_its_type() {
        let text = "class A:\n  def f(): pass\nclass B:\n  def f(): pass\n";
        let all = definitions(Path::new("a.py"), text);
        let lines = |name| Vec::from_iter(named(&all, name).iter().map(|it| it.first));
        assert_eq!([lines("f"), lines("B.f"), lines("C::f")], [vec![2, 4], vec![4], vec![]]);
    }

    #[test]
    fn any_text_has_an_outline_within_its_lines() {
        let samples =
            ["impl<T> A for B {\n  fn é(\n) {\n}\nit(`x`, () => {\n})\n", "# a\n## b\nA = (\n)\n"];
        omp_test_support::fuzz::fuzz(2_000, &samples, |case| {
            let text = case.text();
            for found in ["a.rs", "a.md"].iter().flat_map(|it| definitions(Path::new(it), &text)) {
                assert!(found.first <= found.last && found.last <= text.lines().count() as u64);
                assert!(found.entry().ends_with('\n'));
            }
        });
    }
}
