//! The source of a `stateDiagram`.

use super::canvas::{Head, Shape, Stroke};
use super::graph::{Direction, Edge, Graph};
use super::{DiagramError, Statement, is_name, keyword, label, not_understood};

/// Reads a state diagram as a graph.
pub fn parse(statements: &[Statement]) -> Result<Graph, DiagramError> {
    let mut graph = Graph::default();
    for &statement in statements {
        read(statement.1, &mut graph).ok_or_else(|| not_understood(statement))?;
    }
    Ok(graph)
}

fn read(line: &str, graph: &mut Graph) -> Option<()> {
    let (subject, text) = line.split_once(':').unwrap_or((line, ""));
    match (keyword(line), subject.split_once("-->")) {
        _ if line.contains(":::") => return None,
        (_, Some((from, to))) => {
            let (from, to) = (state(from, "(start)", graph)?, state(to, "(end)", graph)?);
            let (label, heads) = (label(text).join(" "), [Head::None, Head::Arrow]);
            graph.edges.push(Edge { from, to, label, stroke: Stroke::Solid, heads });
        }
        _ if line.is_empty() => {}
        (("classDef" | "class", _), _) => {}
        (("direction", name), _) => graph.direction = Direction::named(name)?,
        (("state", rest), _) => match rest.strip_suffix("<<choice>>") {
            Some(name) => {
                let index = named(name, graph)?;
                graph.nodes[index].shape = Shape::Decision;
            }
            None => {
                let (text, name) = rest.rsplit_once(" as ").unwrap_or((rest, rest));
                let index = named(name, graph)?;
                graph.nodes[index].label = label(text);
            }
        },
        _ => {
            let index = named(subject, graph)?;
            graph.nodes[index].label.extend(label(text).into_iter().filter(|it| !it.is_empty()));
        }
    }
    Some(())
}

fn named(name: &str, graph: &mut Graph) -> Option<usize> {
    is_name(name.trim()).then(|| graph.node(name.trim(), Shape::Round))
}

/// The node at one end of a transition. `[*]` is the start on the left of an arrow, and the end on its right.
fn state(name: &str, terminal: &str, graph: &mut Graph) -> Option<usize> {
    if name.trim() == "[*]" { Some(graph.node(terminal, Shape::Round)) } else { named(name, graph) }
}
