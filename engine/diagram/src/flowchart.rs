//! The source of a `flowchart` or a `graph`.

use super::canvas::{Head, Shape, Stroke};
use super::graph::{Direction, Edge, Graph, MAX_EDGES};
use super::{DiagramError, Statement, keyword, label, not_understood};

/// The brackets around a node's label, with the shapes that they stand for. A bracket comes before those that it starts
/// with.
const SHAPES: &[(&str, &[&str], Shape)] = &[
    ("(((", &[")))"], Shape::Round),
    ("((", &["))"], Shape::Round),
    ("([", &["])"], Shape::Round),
    ("(", &[")"], Shape::Round),
    ("[[", &["]]"], Shape::Square),
    ("[(", &[")]"], Shape::Round),
    ("[/", &["/]", "\\]"], Shape::Square),
    ("[\\", &["\\]", "/]"], Shape::Square),
    ("[", &["]"], Shape::Square),
    (">", &["]"], Shape::Square),
    ("{{", &["}}"], Shape::Decision),
    ("{", &["}"], Shape::Decision),
];

/// Reads a flowchart. The first statement is what follows the keyword.
pub fn parse(statements: &[Statement]) -> Result<Graph, DiagramError> {
    let (number, header) = statements[0];
    let (direction, rest) = keyword(header);
    let direction = Direction::named(direction).ok_or_else(|| not_understood(statements[0]))?;
    let mut graph = Graph { direction, ..Graph::default() };
    for &statement in [(number, rest)].iter().chain(&statements[1..]) {
        let mut reader = Reader { rest: statement.1, graph: &mut graph };
        reader.statements().ok_or_else(|| not_understood(statement))?;
    }
    Ok(graph)
}

struct Reader<'a> {
    rest: &'a str,
    graph: &'a mut Graph,
}

impl<'a> Reader<'a> {
    fn take(&mut self, text: &str) -> bool {
        self.rest.trim_start().strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn statements(&mut self) -> Option<()> {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', ';']);
            match keyword(self.rest) {
                ("", _) => return Some(()),
                ("subgraph" | "end", _) => return None,
                ("style" | "classDef" | "class" | "linkStyle" | "click", rest)
                    if rest.starts_with(char::is_alphanumeric) =>
                {
                    self.advance(self.rest.find(';').unwrap_or(self.rest.len()));
                }
                _ => self.chain()?,
            }
        }
    }

    /// Reads linked nodes, as in `A & B --> C --> D`.
    fn chain(&mut self) -> Option<()> {
        let mut sources = self.nodes()?;
        while !self.rest.trim().is_empty() && !self.take(";") {
            let (edge, targets) = (self.link()?, self.nodes()?);
            let pairs = sources.iter().flat_map(|&from| targets.iter().map(move |&to| (from, to)));
            let edges = pairs.map(|(from, to)| Edge { from, to, ..edge.clone() });
            // One more than can be drawn is enough to refuse the graph.
            self.graph.edges.extend(edges.take(MAX_EDGES + 1));
            sources = targets;
        }
        Some(())
    }

    fn nodes(&mut self) -> Option<Vec<usize>> {
        let mut nodes = vec![self.node()?];
        while self.take("&") {
            nodes.push(self.node()?);
        }
        Some(nodes)
    }

    fn name(&mut self) -> Option<&'a str> {
        self.rest = self.rest.trim_start();
        let (rest, is_word) = (self.rest, |letter: char| letter.is_alphanumeric() || letter == '_');
        let goes_on = |&(at, letter): &(usize, char)| {
            is_word(letter)
                || (at > 0 && "-.".contains(letter) && rest[at + 1..].starts_with(is_word))
        };
        let end = rest.char_indices().find(|next| !goes_on(next)).map_or(rest.len(), |(at, _)| at);
        Some(self.advance(end)).filter(|name| !name.is_empty())
    }

    fn node(&mut self) -> Option<usize> {
        let name = self.name()?;
        let index = self.graph.node(name, Shape::Square);
        if let Some((_, closers, shape)) = SHAPES.iter().find(|(opener, ..)| self.take(opener)) {
            let text = self.text_until(closers)?;
            let node = &mut self.graph.nodes[index];
            node.label = label(text);
            node.shape = *shape;
        }
        if self.take(":::") {
            self.name()?;
        }
        Some(index)
    }

    /// Reads a label and its closing bracket. Text with a bracket in it must be quoted.
    fn text_until(&mut self, closers: &[&str]) -> Option<&'a str> {
        let text = if self.take("\"") {
            let text = self.advance(self.rest.find('"')?);
            self.advance(1);
            text
        } else {
            let end = closers.iter().filter_map(|closer| self.rest.find(closer)).min()?;
            Some(self.advance(end)).filter(|text| !text.contains(['[', ']', '(', ')', '{', '}']))?
        };
        closers.iter().any(|closer| self.take(closer)).then_some(text)
    }

    /// Reads an edge, whose ends the caller fills in.
    fn link(&mut self) -> Option<Edge> {
        let tail = if self.take("<") { Head::Arrow } else { Head::None };
        self.rest = self.rest.trim_start();
        let (mut line, mut head) = self.line();
        let mut text = "";
        // As `-- text -->`.
        if head == Head::None && ["--", "==", "-."].contains(&line) {
            text = self.advance(self.rest.find(if line == "-." { ".-" } else { line })?);
            (line, head) = self.line();
        } else if self.take("|") {
            text = self.text_until(&["|"])?;
        }
        let is_long_enough = line.len() >= if head == Head::None { 3 } else { 2 };
        let is_all = |line: &str, mark| !line.is_empty() && line.chars().all(|it| it == mark);
        let dots = line.strip_prefix('-').unwrap_or(line).strip_suffix('-');
        let stroke = match dots {
            Some(dots) if is_all(dots, '.') => Stroke::Dotted,
            _ if is_long_enough && is_all(line, '-') => Stroke::Solid,
            _ if is_long_enough && is_all(line, '=') => Stroke::Thick,
            _ => return None,
        };
        let edge =
            Edge { from: 0, to: 0, label: label(text).join(" "), stroke, heads: [tail, head] };
        (tail == Head::None || head == Head::Arrow).then_some(edge)
    }

    fn line(&mut self) -> (&'a str, Head) {
        let line =
            self.advance(self.rest.len() - self.rest.trim_start_matches(['-', '=', '.']).len());
        let head = match self.rest.chars().next() {
            Some('>') => Head::Arrow,
            Some('x') => Head::Cross,
            Some('o') => Head::Circle,
            _ => return (line, Head::None),
        };
        self.advance(1);
        (line, head)
    }
}
