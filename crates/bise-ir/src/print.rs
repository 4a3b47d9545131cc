//! Writes a program in the text form that [`crate::parse`] reads. `{:#}` adds the nodes' source lines.

use crate::{Node, NodeId, Program, Slots};
use std::fmt;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "program {}", self.name)?;
        for axis in &self.axes {
            writeln!(f, "axis {}{}", axis.name, if axis.vertical { " vertical" } else { "" })?;
        }
        for field in &self.fields {
            let dims = field.dims.iter().map(|d| format!("{} {} *{}", self.axis_name(d.axis), d.range, d.stride));
            write!(f, "field {} {} [{}]", field.name, field.ty, dims.collect::<Vec<_>>().join(", "))?;
            if field.slots != Slots::DENSE {
                write!(f, " slots {} *{}", field.slots.count, field.slots.stride)?;
            }
            writeln!(f)?;
        }
        for scalar in &self.scalars {
            writeln!(f, "scalar {} {}", scalar.name, scalar.ty)?;
        }
        for &(a, b) in &self.overlaps {
            writeln!(f, "overlap {} {}", self.field(a).name, self.field(b).name)?;
        }

        let order = self.graph.reachable(self.stores().map(|store| store.value));
        let name = |id: NodeId| format!("%{}", order.partition_point(|&other| other < id));
        let names = |ids: &[NodeId]| ids.iter().map(|&id| name(id)).collect::<Vec<_>>().join(", ");
        let mut scans = indexmap::IndexSet::new();
        let mut place = None;
        for &id in &order {
            let origin = match f.alternate() && std::mem::replace(&mut place, self.graph.origin(id)) != place {
                true => format!("  #@ {}", place.unwrap_or_default().replace('\n', " ")),
                false => String::new(),
            };
            let head = match self.graph[id] {
                Node::Const(value) => format!("const {} {value}", value.ty()),
                Node::Scalar(scalar, _) => format!("scalar {}", self.scalars[scalar.index()].name),
                Node::Load { field, slot: 0, .. } => format!("load {}", self.field(field).name),
                Node::Load { field, slot, .. } => format!("load {} {slot}", self.field(field).name),
                Node::Index(axis) => format!("index {}", self.axis_name(axis)),
                Node::Unary(op, _) => op.name().into(),
                Node::Binary(op, ..) => op.name().into(),
                Node::Cast(ty, _) => format!("cast {ty}"),
                Node::Select(..) => "select".into(),
                Node::Shift { axis, by, .. } => format!("shift {} {by}", self.axis_name(axis)),
                Node::At { axis, .. } => format!("at {}", self.axis_name(axis)),
                Node::Region { axis, bound, .. } => format!("region {} {bound}", self.axis_name(axis)),
                Node::Carry(component, ty) => format!("carry {component} {ty}"),
                Node::Scan(scan_id, component) => {
                    let (number, is_new) = scans.insert_full(scan_id);
                    if is_new {
                        let scan = self.graph.scan(scan_id);
                        let (axis, way) =
                            (self.axis_name(scan.axis), if scan.forward { "forward" } else { "backward" });
                        let (inits, steps) = (names(&scan.inits), names(&scan.steps));
                        writeln!(f, "scan s{number} {axis} {} {way} from {inits} step {steps}", scan.range)?;
                    }
                    writeln!(f, "{} = state s{number} {component}{origin}", name(id))?;
                    continue;
                }
            };
            writeln!(f, "{}{origin}", format!("{} = {head} {}", name(id), names(&self.graph.operands(id))).trim_end())?;
        }

        for stores in &self.statements {
            writeln!(f, "statement")?;
            for store in stores {
                let slot = if store.slot == 0 { String::new() } else { format!(" {}", store.slot) };
                let (field, domain) = (&self.field(store.field).name, self.describe(&store.domain));
                let verb = if store.is_maximum { "maximum" } else { "store" };
                writeln!(f, "  {verb} {field}{slot} {domain} {}", name(store.value))?;
            }
        }
        Ok(())
    }
}
