//! From tree-sitter's tree of a shell line to the plain data that the rules judge.
//!
//! Invariant: no command is lost. Whatever is not known by kind is searched for the commands inside it, and what could
//! not be read leaves a [`Node::Opaque`].

use std::mem::{replace, take};

use omp_engine::approval::shell::{Node, Redirect, Word, WordPart};
use tree_sitter::{Node as Syntax, Parser};

/// Keeps the recursion, here and in the rules, well within the stack.
const MAX_DEPTH: usize = 100;

/// Reads a line of bash.
pub fn parse(line: &str) -> Node {
    let mut parser = Parser::new();
    let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into());
    let Some(tree) = ready.ok().and_then(|()| parser.parse(line, None)) else {
        return Node::Opaque;
    };
    let node = Reader { line, depth: 0 }.statement(tree.root_node());
    if tree.root_node().has_error() { Node::Sequence(vec![node, Node::Opaque]) } else { node }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    line: &'a str,
    depth: usize,
}

fn children(syntax: Syntax<'_>) -> Vec<Syntax<'_>> {
    syntax.named_children(&mut syntax.walk()).collect()
}

fn fields<'tree>(syntax: Syntax<'tree>, name: &str) -> Vec<Syntax<'tree>> {
    syntax.children_by_field_name(name, &mut syntax.walk()).collect()
}

impl<'a> Reader<'a> {
    fn text(self, syntax: Syntax<'_>) -> &'a str {
        self.line.get(syntax.byte_range()).unwrap_or_default()
    }

    fn field_text(self, syntax: Syntax<'_>, name: &str) -> String {
        syntax.child_by_field_name(name).map_or("", |field| self.text(field)).to_owned()
    }

    fn statement(mut self, syntax: Syntax<'_>) -> Node {
        self.depth += 1;
        match syntax.kind() {
            _ if self.depth > MAX_DEPTH => Node::Opaque,
            "command" => self.command(syntax),
            "declaration_command" | "unset_command" => self.declaration(syntax),
            "variable_assignment" => {
                Node::Command { assignments: vec![self.assignment(syntax)], words: Vec::new() }
            }
            "list" => self.list(syntax),
            "pipeline" => Node::Pipeline(self.parts(syntax)),
            "subshell" => Node::Subshell(Box::new(self.inside(syntax))),
            "redirected_statement" => {
                let body = syntax.child_by_field_name("body").map(|body| self.statement(body));
                self.redirected(body.unwrap_or(Node::Sequence(Vec::new())), syntax)
            }
            "function_definition" => Node::Function {
                name: self.field_text(syntax, "name"),
                body: Box::new(self.inside(syntax)),
            },
            "for_statement" => Node::For {
                name: self.field_text(syntax, "variable"),
                values: fields(syntax, "value").into_iter().map(|value| self.word(value)).collect(),
                body: Box::new(
                    syntax
                        .child_by_field_name("body")
                        .map_or(Node::Opaque, |body| self.statement(body)),
                ),
            },
            "file_redirect" => {
                let redirects = self.file_redirect(syntax).into_iter().collect();
                Node::Redirected { body: Box::new(Node::Sequence(Vec::new())), redirects }
            }
            "command_substitution" | "process_substitution" | "expansion" => {
                Node::Expanded(self.word(syntax))
            }
            // Arithmetic evaluates the text of variables, and so the substitutions in it.
            "arithmetic_expansion" | "c_style_for_statement" | "subscript" | "test_command" => {
                Node::Sequence(vec![Node::Arithmetic, self.inside(syntax)])
            }
            "compound_statement" if self.text(syntax).starts_with("((") => {
                Node::Sequence(vec![Node::Arithmetic, self.inside(syntax)])
            }
            _ => self.inside(syntax),
        }
    }

    fn parts(self, syntax: Syntax<'_>) -> Vec<Node> {
        let parts = children(syntax).into_iter().filter(|part| part.kind() != "comment");
        parts.map(|part| self.statement(part)).collect()
    }

    fn inside(self, syntax: Syntax<'_>) -> Node {
        Node::Sequence(self.parts(syntax))
    }

    /// `a && b && c` nests to the left, as deep as it is long.
    fn list(self, mut syntax: Syntax<'_>) -> Node {
        let mut parts = Vec::new();
        while syntax.kind() == "list"
            && let [first, rest @ ..] = children(syntax).as_slice()
        {
            parts.extend(rest.iter().rev().map(|part| self.statement(*part)));
            syntax = *first;
        }
        parts.push(self.statement(syntax));
        parts.reverse();
        Node::List(parts)
    }

    fn command(self, syntax: Syntax<'_>) -> Node {
        let mut assignments = Vec::new();
        let mut words = Vec::<Word>::new();
        let mut end = 0;
        let mut earlier = Vec::new();
        for child in children(syntax) {
            let gap = self.line.get(end..child.start_byte()).unwrap_or(" ");
            // The grammar takes a line that starts with a backslash for more arguments.
            if self.text(child).starts_with('\n') {
                earlier.push(Node::Command {
                    assignments: take(&mut assignments),
                    words: take(&mut words),
                });
            }
            match child.kind() {
                "variable_assignment" => assignments.push(self.assignment(child)),
                "file_redirect" | "herestring_redirect" | "comment" => {}
                // It also splits some words that a shell does not.
                _ if gap.split("\\\n").all(str::is_empty)
                    && let Some(last) = words.last_mut() =>
                {
                    last.extend(self.word(child))
                }
                _ => words.push(self.word(child)),
            }
            end = child.end_byte();
        }
        earlier.push(Node::Command { assignments, words });
        self.redirected(
            if earlier.len() == 1 { earlier.remove(0) } else { Node::List(earlier) },
            syntax,
        )
    }

    fn declaration(self, syntax: Syntax<'_>) -> Node {
        let words = syntax
            .children(&mut syntax.walk())
            .map(|child| match child.kind() {
                "variable_assignment" => {
                    let (name, value) = self.assignment(child);
                    [vec![WordPart::Quoted(name + "=")], value].concat()
                }
                _ => self.word(child),
            })
            .collect();
        Node::Command { assignments: Vec::new(), words }
    }

    fn assignment(self, syntax: Syntax<'_>) -> (String, Word) {
        let name = self.field_text(syntax, "name");
        let is_plain = !name.contains('[') && self.text(syntax)[name.len()..].starts_with('=');
        let value = match syntax.child_by_field_name("value") {
            _ if !is_plain => {
                vec![WordPart::Computed(Node::Sequence(vec![
                    Node::Arithmetic,
                    self.inside(syntax),
                ]))]
            }
            Some(value) => self.word(value),
            None => Word::new(),
        };
        (name, value)
    }

    /// `body` with the redirections among the children of `syntax`. The grammar hangs on a redirection whatever follows
    /// it on the line: more arguments, and after a here-document more commands.
    fn redirected(self, mut body: Node, syntax: Syntax<'_>) -> Node {
        let (mut redirects, mut arguments) = (Vec::new(), Vec::new());
        let (mut piped_to, mut then) = (Vec::new(), Vec::new());
        let mut pending = children(syntax);
        pending.reverse();
        while let Some(child) = pending.pop() {
            match child.kind() {
                "file_redirect" => {
                    redirects.extend(self.file_redirect(child));
                    arguments.extend(fields(child, "destination").into_iter().skip(1));
                }
                "herestring_redirect" => {
                    redirects.extend(
                        children(child).pop().map(|text| Redirect::FromText(self.word(text))),
                    );
                }
                "heredoc_redirect" => {
                    redirects.push(Redirect::FromText(self.here_document(child)));
                    arguments.extend(fields(child, "argument"));
                    pending.extend(fields(child, "redirect"));
                    let right = child.child_by_field_name("right");
                    then.extend(right.map(|right| self.statement(right)));
                    let pipes = children(child)
                        .into_iter()
                        .filter(|part| part.kind() == "pipeline" && Some(*part) != right);
                    piped_to.extend(pipes.flat_map(|pipe| self.parts(pipe)));
                }
                _ => {}
            }
        }
        if redirects.is_empty() && arguments.is_empty() {
            return body;
        }
        let last = last_command(&mut body);
        if let Node::Command { words, .. } = last {
            words.extend(arguments.into_iter().map(|argument| self.word(argument)));
        }
        *last = Node::Redirected { body: Box::new(replace(last, Node::Opaque)), redirects };
        if !piped_to.is_empty() {
            *last = Node::Pipeline([vec![replace(last, Node::Opaque)], piped_to].concat());
        }
        if then.is_empty() { body } else { Node::Sequence([vec![body], then].concat()) }
    }

    fn file_redirect(self, syntax: Syntax<'_>) -> Option<Redirect> {
        let target = syntax.child_by_field_name("destination")?;
        let operator = self.line.get(syntax.start_byte()..target.start_byte())?.trim();
        let is_descriptor =
            self.text(target).bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        if operator.ends_with('&') && is_descriptor {
            None
        } else if operator.contains(">>") {
            Some(Redirect::AppendToFile(self.word(target)))
        } else if operator.contains('>') {
            Some(Redirect::ToFile(self.word(target)))
        } else {
            Some(Redirect::FromFile(self.word(target)))
        }
    }

    fn here_document(self, syntax: Syntax<'_>) -> Word {
        let find = |kind: &str| children(syntax).into_iter().find(|part| part.kind() == kind);
        let Some(body) = find("heredoc_body") else { return Word::new() };
        if find("heredoc_start").is_some_and(|start| self.text(start).contains(['\'', '"', '\\'])) {
            return vec![WordPart::Quoted(self.text(body).into())];
        }
        self.interpolated(body, body.byte_range())
    }

    fn word(mut self, syntax: Syntax<'_>) -> Word {
        self.depth += 1;
        let (text, range) = (self.text(syntax), syntax.byte_range());
        let unquoted =
            |opening: usize| text.get(opening..text.len().saturating_sub(1)).unwrap_or_default();
        let piece = match syntax.kind() {
            _ if self.depth > MAX_DEPTH => WordPart::Computed(Node::Opaque),
            "raw_string" => WordPart::Quoted(unquoted(1).into()),
            "ansi_c_string" if !text.contains('\\') => WordPart::Quoted(unquoted(2).into()),
            "ansi_c_string" => WordPart::Computed(Node::Sequence(Vec::new())),
            "string" => {
                return self.interpolated(syntax, range.start + 1..range.end.saturating_sub(1));
            }
            "command_name" | "concatenation" | "translated_string" => {
                return children(syntax).into_iter().flat_map(|part| self.word(part)).collect();
            }
            "simple_expansion" | "expansion" => self.expansion(syntax, false),
            // Within backquotes, a backslash can hide another substitution from the grammar.
            "command_substitution" if text.starts_with('`') && text.contains("\\`") => {
                WordPart::Computed(Node::Opaque)
            }
            "command_substitution" | "process_substitution" | "array" => {
                WordPart::Computed(self.inside(syntax))
            }
            _ if syntax.named_child_count() == 0 || syntax.kind() == "brace_expression" => {
                return bare(text.trim_start_matches('\n'));
            }
            _ => WordPart::Computed(self.statement(syntax)),
        };
        vec![piece]
    }

    /// The text in double quotes or in a here-document.
    fn interpolated(self, syntax: Syntax<'_>, range: std::ops::Range<usize>) -> Word {
        let (mut word, mut from) = (Word::new(), range.start);
        for part in children(syntax).into_iter().filter(|part| !part.kind().ends_with("_content")) {
            // The grammar counts the spaces before an expansion as part of it.
            let start = part.end_byte() - self.text(part).trim_start().len();
            word.extend(quoted(self.line.get(from..start).unwrap_or_default()));
            match part.kind() {
                "simple_expansion" | "expansion" => word.push(self.expansion(part, true)),
                _ => word.extend(self.word(part)),
            }
            from = part.end_byte();
        }
        word.extend(quoted(self.line.get(from..range.end).unwrap_or_default()));
        word
    }

    fn expansion(self, syntax: Syntax<'_>, quoted: bool) -> WordPart {
        let text =
            self.text(syntax).trim_start().trim_start_matches(['$', '{']).trim_end_matches('}');
        let length = text
            .find(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .unwrap_or(text.len());
        let (name, rest) = text.split_at(length);
        let is_guard = [":?", "?", ":-", "-", "%/"].iter().any(|guard| rest.starts_with(guard));
        let runs_something =
            ["$(", "`", "<(", ">(", "$[", "${"].iter().any(|start| rest.contains(start));
        if rest.is_empty() || (is_guard && !runs_something) || syntax.kind() == "simple_expansion" {
            return WordPart::Variable { name: name.into(), quoted, guarded: !rest.is_empty() };
        }
        let unseen = if runs_something || rest.contains(['@', '=']) {
            Node::Opaque
        } else {
            Node::Arithmetic
        };
        WordPart::Computed(Node::Sequence(vec![unseen, self.inside(syntax)]))
    }
}

/// The grammar puts a redirection around a whole list or pipeline, where a shell gives it to the last command.
fn last_command(node: &mut Node) -> &mut Node {
    if !matches!(node, Node::List(parts) | Node::Pipeline(parts) if !parts.is_empty()) {
        return node;
    }
    match node {
        Node::List(parts) | Node::Pipeline(parts) => {
            let last = parts.len() - 1;
            last_command(&mut parts[last])
        }
        other => other,
    }
}

fn bare(text: &str) -> Word {
    let mut word = Word::new();
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (letter, after) = escaped.split_at(escaped.chars().next().map_or(0, char::len_utf8));
        word.extend([WordPart::Bare(plain.into()), WordPart::Quoted(letter.into())]);
        rest = after;
    }
    word.push(WordPart::Bare(rest.into()));
    word
}

fn quoted(text: &str) -> Word {
    let mut word = Word::new();
    let mut plain = String::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        // The grammar misses some substitutions in a here-document.
        if letter == '`' || (letter == '$' && letters.peek() == Some(&'(')) {
            word.extend([WordPart::Quoted(take(&mut plain)), WordPart::Computed(Node::Opaque)]);
        }
        let escaped = letters.next_if(|next| letter == '\\' && "$`\"\\".contains(*next));
        plain.push(escaped.unwrap_or(letter));
    }
    word.push(WordPart::Quoted(plain));
    word
}
