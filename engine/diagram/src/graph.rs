//! Boxes and the edges between them, whichever kind of source they came from.

use super::canvas::{Head, Shape, Stroke};

pub const MAX_NODES: usize = 60;
pub const MAX_EDGES: usize = 100;

/// A flowchart or a state diagram, before it is laid out.
#[derive(Default)]
pub struct Graph {
    pub direction: Direction,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// Which way a graph runs. The default is downwards.
#[derive(Clone, Copy, Default)]
pub struct Direction {
    pub sideways: bool,
    pub backwards: bool,
}

impl Direction {
    pub fn named(name: &str) -> Option<Self> {
        let (sideways, backwards) = match name {
            "" | "TD" | "TB" => (false, false),
            "BT" => (false, true),
            "LR" => (true, false),
            "RL" => (true, true),
            _ => return None,
        };
        Some(Self { sideways, backwards })
    }
}

pub struct Node {
    id: String,
    pub label: Vec<String>,
    pub shape: Shape,
}

/// A line between two nodes, which it names by their indices.
#[derive(Clone)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub stroke: Stroke,
    /// The marks at `from` and at `to`.
    pub heads: [Head; 2],
}

impl Graph {
    /// The index of the node with this id, which is added if it is new.
    pub fn node(&mut self, id: &str, shape: Shape) -> usize {
        self.nodes.iter().position(|node| node.id == id).unwrap_or_else(|| {
            self.nodes.push(Node { id: id.into(), label: vec![id.into()], shape });
            self.nodes.len() - 1
        })
    }

    /// Each node's distance from the start, such that every edge joins two ranks. An edge that closes a cycle leads
    /// back up.
    pub fn ranks(&self) -> Vec<usize> {
        let (mut seen, mut order) = (vec![false; self.nodes.len()], Vec::new());
        for node in 0..self.nodes.len() {
            self.visit(node, &mut seen, &mut order);
        }
        order.reverse();
        let joins = |one, other| {
            self.edges
                .iter()
                .any(|edge| [(one, other), (other, one)].contains(&(edge.from, edge.to)))
        };
        let mut ranks = vec![0; self.nodes.len()];
        for (index, &node) in order.iter().enumerate() {
            let above = order[..index].iter().filter(|&&earlier| joins(earlier, node));
            ranks[node] = above.map(|&earlier| ranks[earlier] + 1).max().unwrap_or(0);
        }
        ranks
    }

    fn visit(&self, node: usize, seen: &mut [bool], finished: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[node], true) {
            for edge in self.edges.iter().filter(|edge| edge.from == node) {
                self.visit(edge.to, seen, finished);
            }
            finished.push(node);
        }
    }
}
