//! Where a kernel's operations stand in the user's source.

use bise_ir::{Graph, NodeId};
use bise_plan::{Inst, Kernel};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The text of each line, by `file.py:12`.
#[derive(Clone, Default)]
pub struct SourceLines(pub HashMap<String, String>);

impl SourceLines {
    /// A node's place, with the start of its line.
    pub fn quote(&self, graph: &Graph, node: NodeId) -> String {
        let Some(place) = graph.origin(node) else { return format!("a {} value", graph.ty(node)) };
        match self.0.get(place).map(|text| text.trim()).filter(|text| !text.is_empty()) {
            Some(text) if text.chars().count() > 60 => format!("{place} `{text:.59}…`"),
            Some(text) => format!("{place} `{text}`"),
            None => place.to_owned(),
        }
    }
}

/// For each file, its lines that the kernel computes, as `file.py: 3-5, 9`.
pub fn in_kernel(graph: &Graph, kernel: &Kernel) -> Vec<String> {
    let mut files: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    let values = kernel.pieces().flat_map(|(_, piece)| piece.body.insts.iter().zip(&piece.body.nodes));
    // A constant or a load is one node for all its uses, and what is loaded from scratch is another kernel's work.
    let computes = |inst: &Inst| matches!(inst, Inst::Unary(..) | Inst::Binary(..) | Inst::Cast(..) | Inst::Select(..));
    for (_, &node) in values.filter(|(inst, _)| computes(inst)) {
        let place = graph.origin(node).and_then(|place| place.rsplit_once(':'));
        if let Some((file, Ok(line))) = place.map(|(file, line)| (file, line.parse())) {
            files.entry(file).or_default().insert(line);
        }
    }
    let listed = |(file, lines): (&str, BTreeSet<u32>)| {
        let lines: Vec<_> = lines.into_iter().collect();
        let runs = lines.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        format!("{file}: {}", runs.format(", "))
    };
    files.into_iter().map(listed).collect()
}
