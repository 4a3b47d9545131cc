//! What became of a kernel's intermediate values: inlined, held in tiles or stored, and why.

use crate::{Explanation, size};
use bise_ir::{Node, NodeId};
use bise_plan::{Gathered, Inst, Kernel};
use bise_report::units::counted;
use std::collections::BTreeSet;

impl Explanation {
    fn name(&self, node: NodeId) -> String {
        match self.plan.program.graph[node] {
            Node::Load { field, .. } => format!("'{}'", self.plan.program.field(field).name),
            _ => self.lines.quote(&self.plan.program.graph, node),
        }
    }

    /// The tables or shifts through which a value is read.
    fn routes(&self, gathered: &Gathered) -> String {
        let (program, graph) = (&self.plan.program, &self.plan.program.graph);
        let indices = graph.reachable(gathered.indices.iter().copied().flatten());
        let table = |id: NodeId| match graph[id] {
            Node::Load { field, .. } => Some(&program.field(field).name[..]),
            _ => None,
        };
        let mut routes: BTreeSet<_> = indices.into_iter().filter_map(table).collect();
        routes.extend(gathered.indices.contains(&None).then_some("a shift"));
        if routes.is_empty() { "a computed index".into() } else { Vec::from_iter(routes).join(", ") }
    }

    fn verdict(&self, gathered: &Gathered, other: &str) -> String {
        match gathered.cost_otherwise {
            _ if gathered.is_flipped => "the schedule's `flip` asks for that".into(),
            Some(ratio) => format!("the cost model puts {other} at {ratio:.2} times the time"),
            None if self.plan.schedule.inline_gathers == 0 => "the schedule has `inline_gathers=0`".into(),
            None => format!("{other} was not possible, or not tried"),
        }
    }

    /// The values that the kernel computes again for each neighbour, or for another level.
    pub(crate) fn inlined(&self, kernel: &Kernel) -> Vec<String> {
        let (program, graph) = (&self.plan.program, &self.plan.program.graph);
        let values = kernel.pieces().flat_map(|(_, piece)| piece.body.insts.iter().zip(&piece.body.nodes));
        let arithmetic = values.filter(|(inst, _)| !matches!(inst, Inst::Load { .. } | Inst::Tile { .. }));
        let computed = BTreeSet::from_iter(arithmetic.map(|(_, &id)| id));
        // Casts, regions and selects may fold away, and leave only what they choose from.
        let is_here = |node: NodeId| {
            let first = graph.reachable_until([node], |id| matches!(graph[id], Node::Unary(..) | Node::Binary(..)));
            !self.is_in_scratch(node) && first.iter().any(|id| computed.contains(id) && !graph.is_uniform(*id))
        };
        let mut lines = Vec::new();
        for gathered in self.plan.gathered.iter().filter(|gathered| is_here(gathered.node)) {
            let (name, routes, why) =
                (self.name(gathered.node), self.routes(gathered), self.verdict(gathered, "storing it"));
            lines.push(format!("{name} is computed again by each reader through {routes}: {why}"));
        }
        let mut shifted = BTreeSet::new();
        for id in graph.reachable(program.stores().map(|store| store.value)) {
            if let Node::Shift { axis, operand, .. } = graph[id]
                && Some(axis) == kernel.level
                && !bise_plan::is_plain_read(graph, operand)
                && !kernel.parts.iter().any(|part| part.held.contains(&operand))
                && is_here(operand)
            {
                shifted.insert(format!("{} is computed where another level reads it", self.name(operand)));
            }
        }
        lines.extend(shifted);
        lines
    }

    fn is_in_scratch(&self, node: NodeId) -> bool {
        self.plan.stored.values().any(|&stored| stored == node)
    }

    /// The values that the kernel holds for whole columns, and those that it writes to scratch memory.
    pub(crate) fn stored(&self, number: usize) -> Vec<String> {
        let (kernel, traffic) = (&self.plan.kernels[number], &self.kernels[number].traffic);
        let (program, graph) = (&self.plan.program, &self.plan.program.graph);
        let mut lines = Vec::new();
        for (field, flow) in &traffic.writes {
            let Some(&node) = self.plan.stored.get(field) else { continue };
            let gathered = self.plan.gathered.iter().find(|gathered| gathered.node == node && gathered.is_stored);
            let why = match (graph[node], gathered) {
                (Node::Load { field, .. }, _) if program.stores().any(|store| program.overlap(store.field, field)) => {
                    "it shares memory with an output".into()
                }
                (Node::Load { .. }, _) => "it is overwritten while its old values are needed elsewhere".into(),
                (Node::Scan(..), _) if self.plan.schedule.fuse_scans == 0 => "the schedule has `fuse_scans=0`".into(),
                (Node::Scan(..), _) => {
                    "it is a scan that is read outside its own column, or a heavy one that its readers cannot follow"
                        .into()
                }
                (_, Some(gathered)) => {
                    let why = self.verdict(gathered, "inlining it");
                    format!("it is read through {}, and {why}", self.routes(gathered))
                }
                _ => format!("inlining would compute it more than {}", counted(self.plan.schedule.copies, "time")),
            };
            let (name, bytes) = (&program.field(*field).name, size(flow.bytes));
            lines.push(format!("{} in {name}, {bytes}: {why}", self.name(node)));
        }
        for &node in kernel.parts.iter().flat_map(|part| &part.held).collect::<BTreeSet<_>>() {
            let why = match graph[node] {
                Node::Scan(..) => "it is a scan's result",
                _ if kernel.kept.contains(&node) => "the main stage would otherwise read its inputs again",
                Node::Load { field, .. } if traffic.writes.contains_key(&field) => "the kernel overwrites it",
                _ => "a scan reads it, and it can be computed for all levels at once",
            };
            let place = if kernel.rolls() { "registers" } else { "a tile" };
            lines.push(format!("{} in {place}: {why}", self.name(node)));
        }
        lines.dedup();
        lines
    }
}
