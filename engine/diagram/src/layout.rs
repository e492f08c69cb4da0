//! Where a graph's boxes go: in layers, ordered so that few edges cross, each near its neighbours.
//!
//! *Along* is the graph's direction, and *across* the other one. An edge has a place of its own in every layer that it
//! passes, so it is a chain of segments between neighbouring layers.

use super::graph::{Direction, Graph};
use super::{widest, width};

const SWEEPS: usize = 4;
/// The segments that arrive from the layer before, and those that leave for the next.
const SIDES: [usize; 2] = [0, 1];

/// The place of every box and of every stretch of an edge.
pub struct Layout {
    pub direction: Direction,
    /// The graph's nodes, at their own indices, and then the places where edges pass.
    pub items: Vec<Item>,
    pub layers: Vec<Vec<usize>>,
    pub segments: Vec<Segment>,
}

/// A node, or a place where an edge passes through a layer.
#[derive(Default)]
pub struct Item {
    pub layer: usize,
    /// The label of the edge that passes here.
    pub label: String,
    pub length: i32,
    pub breadth: i32,
    /// Its first cell across.
    pub start: i32,
    segments: [Vec<usize>; 2],
}

/// The stretch of an edge between two neighbouring layers.
pub struct Segment {
    pub edge: usize,
    /// Its items in the earlier layer and in the later.
    pub items: [usize; 2],
    /// Where it meets each, from that item's start.
    ports: [i32; 2],
}

impl Layout {
    pub fn of(graph: &Graph, direction: Direction) -> Self {
        let mut layout = Self { direction, items: vec![], layers: vec![], segments: vec![] };
        layout.fill(graph);
        layout.measure(graph);
        layout.order();
        layout.assign_ports();
        layout.position();
        layout.straighten(graph.nodes.len());
        layout
    }

    /// Where a segment begins and ends, across.
    pub fn ends(&self, segment: usize) -> [i32; 2] {
        let Segment { items, ports, .. } = &self.segments[segment];
        SIDES.map(|end| self.items[items[end]].start + ports[end])
    }

    fn add(&mut self, layer: usize, label: String) -> usize {
        self.layers.resize(self.layers.len().max(layer + 1), Vec::new());
        self.layers[layer].push(self.items.len());
        self.items.push(Item { layer, label, ..Item::default() });
        self.items.len() - 1
    }

    /// Puts the nodes into layers, and cuts the edges into segments. Labels get a layer of their own, after that of
    /// their edge's upper end.
    fn fill(&mut self, graph: &Graph) {
        let ranks = graph.ranks();
        let mut labelled = vec![false; ranks.len()];
        for edge in graph.edges.iter().filter(|edge| !edge.label.is_empty() || edge.from == edge.to)
        {
            labelled[ranks[edge.from].min(ranks[edge.to])] = true;
        }
        for &rank in &ranks {
            self.add(rank + labelled[..rank].iter().filter(|&&it| it).count(), String::new());
        }
        for (index, edge) in graph.edges.iter().enumerate() {
            let mut ends = [edge.from, edge.to];
            ends.sort_by_key(|&node| ranks[node]);
            let [first, last] = ends.map(|node| self.items[node].layer);
            let (mut chain, mut label) = (vec![ends[0]], edge.label.clone());
            if edge.from == edge.to {
                chain.push(self.add(first + 1, format!("{label} (to itself)").trim().into()));
            } else {
                chain.extend(
                    (first + 1..last).map(|layer| self.add(layer, std::mem::take(&mut label))),
                );
                chain.push(ends[1]);
            }
            for pair in chain.windows(2) {
                self.items[pair[0]].segments[1].push(self.segments.len());
                self.items[pair[1]].segments[0].push(self.segments.len());
                self.segments.push(Segment {
                    edge: index,
                    items: [pair[0], pair[1]],
                    ports: [0; 2],
                });
            }
        }
    }

    fn measure(&mut self, graph: &Graph) {
        let sideways = self.direction.sideways;
        for (index, item) in self.items.iter_mut().enumerate() {
            let (columns, rows) = match graph.nodes.get(index) {
                Some(node) => (widest(&node.label) + 4, node.label.len() as i32 + 2),
                None if item.label.is_empty() => (1, 1),
                None => (width(&item.label) + if sideways { 4 } else { 0 }, 1),
            };
            (item.length, item.breadth) = if sideways { (columns, rows) } else { (rows, columns) };
            if index < graph.nodes.len() {
                let ports = item.segments[0].len().max(item.segments[1].len()) as i32;
                item.breadth = item.breadth.max(2 * ports + 1);
            }
        }
    }

    /// Each layer with the side that faces those just visited, down and up in turns, ending downwards.
    fn sweeps(&self) -> Vec<(usize, usize)> {
        let down = (1..self.layers.len()).map(|layer| (layer, 0));
        let up = (0..self.layers.len().saturating_sub(1)).rev().map(|layer| (layer, 1));
        let round: Vec<_> = down.clone().chain(up).collect();
        round.repeat(SWEEPS).into_iter().chain(down).collect()
    }

    /// Sorts each layer so that few edges cross. Until there are positions, an item's start is its place in its layer.
    fn order(&mut self) {
        for layer in 0..self.layers.len() {
            self.number(layer);
        }
        for (layer, side) in self.sweeps() {
            let mut order = std::mem::take(&mut self.layers[layer]);
            order.sort_by_cached_key(|&item| {
                let Item { segments, start, .. } = &self.items[item];
                mean(segments[side].iter().map(|&it| 100 * self.ends(it)[side]))
                    .unwrap_or(100 * start)
            });
            self.layers[layer] = order;
            self.number(layer);
        }
    }

    fn number(&mut self, layer: usize) {
        for (place, &item) in (0..).zip(&self.layers[layer]) {
            self.items[item].start = place;
        }
    }

    fn assign_ports(&mut self) {
        for (item, side) in (0..self.items.len()).flat_map(|item| SIDES.map(|side| (item, side))) {
            let mut segments = std::mem::take(&mut self.items[item].segments[side]);
            segments.sort_by_key(|&it| self.items[self.segments[it].items[side]].start);
            let first = self.items[item].breadth / 2 + 1 - segments.len() as i32;
            for (place, &segment) in (0..).zip(&segments) {
                self.segments[segment].ports[1 - side] = first + 2 * place;
            }
            self.items[item].segments[side] = segments;
        }
    }

    fn position(&mut self) {
        for item in &mut self.items {
            item.start = 0;
        }
        for layer in 0..self.layers.len() {
            self.settle(layer, |_, _| 0);
        }
        for (layer, side) in self.sweeps() {
            self.settle(layer, |layout, item| {
                let misses = item.segments[side].iter().map(|&segment| layout.ends(segment));
                item.start + mean(misses.map(|ends| ends[side] - ends[1 - side])).unwrap_or(0)
            });
        }
    }

    /// Puts a layer's items as near to their `wanted` starts as their order allows: those that collide move as one.
    fn settle(&mut self, layer: usize, wanted: impl Fn(&Self, &Item) -> i32) {
        let gap = if self.direction.sideways { 1 } else { 3 };
        let product = |one: i32, other: i32| i64::from(one) * i64::from(other);
        let (mut offsets, mut packed) = (Vec::new(), 0);
        let mut blocks: Vec<(i32, i32)> = Vec::new();
        for item in self.layers[layer].iter().map(|&item| &self.items[item]) {
            let (mut sum, mut count) = (wanted(self, item) - packed, 1);
            while let Some(last) =
                blocks.pop_if(|last| product(last.0, count) > product(sum, last.1))
            {
                sum += last.0;
                count += last.1;
            }
            blocks.push((sum, count));
            offsets.push(packed);
            packed += item.breadth + gap;
        }
        let shifts =
            blocks.iter().flat_map(|&(sum, count)| (0..count).map(move |_| sum.div_euclid(count)));
        for ((&item, offset), shift) in self.layers[layer].iter().zip(offsets).zip(shifts) {
            self.items[item].start = offset + shift;
        }
    }

    /// Slides a port along its box where that takes a bend out of its segment.
    fn straighten(&mut self, nodes: usize) {
        for (node, side) in (0..nodes).flat_map(|node| SIDES.map(|side| (node, side))) {
            let segments = self.items[node].segments[side].clone();
            for place in (0..segments.len()).chain((0..segments.len()).rev()) {
                let Item { start, breadth, .. } = self.items[node];
                let port = |place| {
                    segments.get(place).map(|&it: &usize| self.segments[it].ports[1 - side])
                };
                let min = port(place.wrapping_sub(1)).map_or(1, |port| port + 2);
                let max = port(place + 1).unwrap_or(breadth) - 2;
                let wanted = self.ends(segments[place])[side] - start;
                if (min..=max).contains(&wanted) {
                    self.segments[segments[place]].ports[1 - side] = wanted;
                }
            }
        }
    }
}

fn mean(values: impl ExactSizeIterator<Item = i32>) -> Option<i32> {
    let count = values.len() as i32;
    values.sum::<i32>().checked_div_euclid(count)
}
