//! A laid-out graph on the canvas. Between two layers, a segment that must move across does so on a track of its own.

use super::canvas::{Canvas, Head, Point};
use super::graph::{Direction, Graph, MAX_EDGES, MAX_NODES};
use super::layout::Layout;
use super::{DiagramError, Options, width};

/// One move across, on a track that is counted from the earlier layer.
#[derive(Clone, Copy)]
struct Jog {
    segment: usize,
    from: i32,
    to: i32,
    track: i32,
}

/// Draws a graph. One that is too wide when it runs sideways is drawn downwards, which means the same.
pub fn draw(graph: &Graph, options: Options) -> Result<Vec<String>, DiagramError> {
    if graph.nodes.len() > MAX_NODES || graph.edges.len() > MAX_EDGES {
        return Err(DiagramError::TooLarge);
    }
    let drawn = |direction| draw_layout(graph, &Layout::of(graph, direction), options);
    match drawn(graph.direction) {
        Err(DiagramError::TooWide { .. }) if graph.direction.sideways => {
            drawn(Direction::default())
        }
        drawn => drawn,
    }
}

fn draw_layout(
    graph: &Graph,
    layout: &Layout,
    options: Options,
) -> Result<Vec<String>, DiagramError> {
    let (items, sideways) = (&layout.items, layout.direction.sideways);
    let point = |along: i32, across: i32| -> Point {
        let along = if layout.direction.backwards { -along } else { along };
        if sideways { (along, across) } else { (across, along) }
    };
    let (starts, bends) = space_out(graph, layout);
    let mut canvas = Canvas::new(options);
    for (node, item) in graph.nodes.iter().zip(items) {
        let along = starts[item.layer];
        let far = point(along + item.length - 1, item.start + item.breadth - 1);
        canvas.boxed(point(along, item.start), far, node.shape, &node.label);
    }

    for (index, edge) in graph.edges.iter().enumerate() {
        let chain: Vec<_> =
            (0..bends.len()).filter(|&it| layout.segments[it].edge == index).collect();
        let (first, last) = (chain[0], chain[chain.len() - 1]);
        let (upper, lower) = (layout.segments[first].items[0], layout.segments[last].items[1]);
        let leaves = starts[items[upper].layer] + items[upper].length - 1;
        // An edge to its own node ends in its label.
        let into_label = i32::from(edge.from == edge.to && sideways);
        let mut corners = vec![point(leaves, layout.ends(first)[0])];
        corners
            .extend(chain.iter().flat_map(|&it| &bends[it]).map(|&(along, at)| point(along, at)));
        corners.push(point(starts[items[lower].layer] + into_label, layout.ends(last)[1]));
        if upper != edge.from {
            corners.reverse();
        }
        let heads = if edge.from == edge.to { [Head::None; 2] } else { edge.heads };
        canvas.line(&corners, edge.stroke, heads)?;
    }

    for item in items.iter().filter(|item| !item.label.is_empty()) {
        let along = starts[item.layer];
        if sideways {
            let text = format!(" {} ", item.label);
            let [near, far] = [1, width(&text)].map(|step| point(along + step, item.start));
            canvas.text(near.min(far), &text);
        } else {
            canvas.text(point(along, item.start), &item.label);
        }
    }
    canvas.finish()
}

/// Where each layer starts, and each segment's corners as along and across.
fn space_out(graph: &Graph, layout: &Layout) -> (Vec<i32>, Vec<Vec<(i32, i32)>>) {
    let step = if layout.direction.sideways { 2 } else { 1 };
    let (mut starts, mut bends, mut along) = (vec![], vec![vec![]; layout.segments.len()], 0);
    for (layer, items) in layout.layers.iter().enumerate() {
        // Beside a box there must be room for an arrow's head.
        let margin = if items.iter().any(|&it| it < graph.nodes.len()) { step } else { 0 };
        starts.push(along + margin);
        along += 2 * margin + items.iter().map(|&it| layout.items[it].length).max().unwrap_or(0);
        let jogs = jogs(layout, layer);
        for Jog { segment, from, to, track } in &jogs {
            bends[*segment].extend([(along + track * step, *from), (along + track * step, *to)]);
        }
        along += jogs.iter().map(|jog| jog.track * step + 1).max().unwrap_or(0);
    }
    (starts, bends)
}

/// The moves between this layer and the next. A segment must have left a line before another moves onto it.
fn jogs(layout: &Layout, layer: usize) -> Vec<Jog> {
    let leaving = (0..layout.segments.len())
        .filter(|&segment| layout.items[layout.segments[segment].items[0]].layer == layer);
    let mut taken: Vec<_> = leaving.clone().flat_map(|segment| layout.ends(segment)).collect();
    let mut waiting: Vec<_> = leaving
        .map(|segment| (segment, layout.ends(segment)))
        .map(|(segment, [from, to])| Jog { segment, from, to, track: 0 })
        .filter(|jog| jog.from != jog.to)
        .collect();
    // Of those that move the same way, the foremost goes first, so that they nest and do not cross.
    waiting.sort_by_key(|jog| {
        (jog.from < jog.to, if jog.from < jog.to { -jog.from } else { jog.from })
    });
    let mut placed: Vec<Jog> = Vec::new();
    while !waiting.is_empty() {
        let is_free = |jog: &Jog| waiting.iter().all(|other| other.from != jog.to);
        let mut jog = match waiting.iter().position(is_free) {
            Some(next) => waiting.remove(next),
            // Each waits for another, so one steps aside to a line that nobody uses.
            None => {
                let aside = (waiting[0].from..).find(|line| !taken.contains(line)).unwrap_or(0);
                taken.push(aside);
                let jog = Jog { to: aside, ..waiting[0] };
                waiting[0].from = aside;
                jog
            }
        };
        let span = |jog: &Jog| (jog.from.min(jog.to), jog.from.max(jog.to));
        let (low, high) = span(&jog);
        let touching =
            placed.iter().filter(|other| span(other).0 <= high + 1 && low <= span(other).1 + 1);
        jog.track = touching.map(|other| other.track + 1).max().unwrap_or(0);
        placed.push(jog);
    }
    placed
}
