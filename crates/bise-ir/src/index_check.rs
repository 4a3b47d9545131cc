//! Makes a program note the indices that lead outside a field, for `BISE_CHECK`.
//!
//! Beside each store comes one of a *flag* for each point: zero, or what went wrong on the way to its value. Flags are
//! ordinary nodes and fields, so every engine computes them. Reads that [`crate::demand::check_ranges`] has settled
//! get none.

use crate::demand::is_skip_guard;
use crate::{
    Axis, AxisSet, BinaryOp, Dim, Field, FieldId, Node, NodeId, Program, Range, Result, ScanId, Slots, Store, Ty,
    Value, refuse,
};
use rustc_hash::FxHashMap;

// From its lowest bit, a flag holds the index, the axis, what was read, and the gather that the index belongs to.
const AXIS: u32 = 32;
const READ: u32 = 36;
const GATHER: u32 = 48;
/// In the place of a field's number plus one.
const SCAN: i64 = (1 << (GATHER - READ)) - 1;
const MAX_GATHERS: usize = (1 << (63 - GATHER)) - 1;

/// What the flags of one program mean.
pub struct IndexCheck {
    /// The declarations, without the graph.
    program: Program,
    /// Each flag field with the output that it belongs to, in the program's order.
    flags: Vec<(FieldId, FieldId)>,
    /// Where each gather's index comes from.
    gathers: Vec<String>,
}

/// What is not known of the point at which a node is evaluated.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Doubt {
    axes: AxisSet,
    /// Whether a select decides on the node.
    guarded: bool,
}

/// `None` is a flag that is zero everywhere.
type Flag = Option<NodeId>;

struct Builder<'a> {
    program: &'a mut Program,
    flags: FxHashMap<(NodeId, Doubt), Flag>,
    scans: FxHashMap<(ScanId, Doubt), Flag>,
    gathers: Vec<String>,
}

impl IndexCheck {
    /// Appends the flag fields to the program's. They hold int64, without gaps.
    pub fn add_to(program: &mut Program) -> Result<Self> {
        if program.fields.len() as i64 >= SCAN {
            refuse!("BISE_CHECK takes programs of fewer than {SCAN} fields");
        }
        let mut builder =
            Builder { program, flags: FxHashMap::default(), scans: FxHashMap::default(), gathers: Vec::new() };
        let mut flags = Vec::new();
        for statement in 0..builder.program.statements.len() {
            for store in builder.program.statements[statement].clone() {
                let Some(value) = builder.flag(store.value, Doubt::default()) else { continue };
                let field = FieldId::new(builder.program.fields.len());
                builder.program.fields.push(flag_field(builder.program, &store));
                builder.program.statements[statement].push(Store {
                    field,
                    slot: 0,
                    domain: store.domain,
                    value,
                    is_maximum: false,
                });
                flags.push((field, store.field));
            }
        }
        let gathers = builder.gathers;
        if gathers.len() > MAX_GATHERS {
            refuse!("BISE_CHECK takes programs of at most {MAX_GATHERS} gathers");
        }
        let program = Program { axes: program.axes.clone(), fields: program.fields.clone(), ..Program::default() };
        Ok(Self { program, flags, gathers })
    }

    /// The number of elements of each flag field.
    pub fn sizes(&self) -> impl Iterator<Item = usize> + '_ {
        self.flags.iter().map(|&(field, _)| self.program.field(field).domain().volume() as usize)
    }

    /// Describes the first flag that is set. `values` holds the flag fields one after the other.
    pub fn first_fault(&self, mut values: &[i64]) -> Option<String> {
        self.flags.iter().zip(self.sizes()).find_map(|(&(field, output), size)| {
            let own = values.split_off(..size)?;
            let element = own.iter().position(|&flag| flag != 0)?;
            let coordinate = |dim: &Dim| {
                let at = dim.range.start + element as i64 / dim.stride % dim.range.len();
                format!("{} {at}", self.program.axis_name(dim.axis))
            };
            let point: Vec<_> = self.program.field(field).dims.iter().map(coordinate).collect();
            let output = &self.program.field(output).name;
            Some(format!("for '{output}' at [{}], {}", point.join(", "), self.describe(own[element])))
        })
    }

    fn describe(&self, flag: i64) -> String {
        let axis = Axis::new((flag >> AXIS) as usize & ((1 << (READ - AXIS)) - 1));
        let name = self.program.axis_name(axis);
        let cause = match (flag >> GATHER) as usize {
            0 => format!("a shift along {name}"),
            gather => format!("the index {name} {} from {}", flag as i32, self.gathers[gather - 1]),
        };
        match flag >> READ & SCAN {
            SCAN => format!("{cause} leads outside the range of a scan"),
            number => {
                let field = &self.program.fields[number as usize - 1];
                format!("{cause} leads outside '{}', which covers {name} {}", field.name, field.domain().range(axis))
            }
        }
    }
}

/// The output's first dimension is the slowest, so that the first flag in memory is the first in NumPy's order.
fn flag_field(program: &Program, store: &Store) -> Field {
    let (mut dims, mut stride) = (program.field(store.field).dims.clone(), 1);
    for dim in dims.iter_mut().rev() {
        *dim = Dim { axis: dim.axis, range: store.domain.range(dim.axis), stride };
        stride *= dim.range.len();
    }
    Field { name: format!("bise_check_{}", program.fields.len()), ty: Ty::I64, dims, slots: Slots::DENSE }
}

impl Builder<'_> {
    fn add(&mut self, node: Node) -> NodeId {
        self.program.graph.add(node)
    }

    fn constant(&mut self, value: i64) -> NodeId {
        self.add(Node::Const(Value::from_int(Ty::I64, value.into())))
    }

    fn with_constant(&mut self, op: BinaryOp, a: NodeId, b: i64) -> NodeId {
        let b = self.constant(b);
        self.add(Node::Binary(op, a, b))
    }

    fn either(&mut self, a: Flag, b: Flag) -> Flag {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.add(Node::Binary(BinaryOp::Max, a, b))),
            _ => a.or(b),
        }
    }

    fn any(&mut self, operands: &[NodeId], doubt: Doubt) -> Flag {
        operands.iter().fold(None, |known, &operand| {
            let flag = self.flag(operand, doubt);
            self.either(known, flag)
        })
    }

    /// Only the branch that is taken counts.
    fn choice(&mut self, branches: [NodeId; 2], doubt: Doubt, node: impl Fn(NodeId, NodeId) -> Node) -> Flag {
        let ([a, b], zero) = (branches.map(|branch| self.flag(branch, doubt)), self.constant(0));
        a.or(b).map(|_| self.add(node(a.unwrap_or(zero), b.unwrap_or(zero))))
    }

    fn outside(&mut self, axis: Axis, range: Range, read: i64, inside: Flag) -> Flag {
        let fault = self.constant(read << READ | i64::from(axis.0) << AXIS);
        let inside = inside.unwrap_or_else(|| self.constant(0));
        Some(self.program.graph.within(axis, range, inside, fault))
    }

    fn flag(&mut self, id: NodeId, mut doubt: Doubt) -> Flag {
        doubt.axes = doubt.axes.iter().filter(|&axis| self.program.graph.axes(id).contains(axis)).collect();
        if let Some(&known) = self.flags.get(&(id, doubt)) {
            return known;
        }
        let along = |axis| Doubt { axes: doubt.axes.with(axis), ..doubt };
        let flag = match self.program.graph[id] {
            Node::Load { field, .. } => doubt.axes.iter().fold(None, |flag, axis| {
                self.outside(axis, self.program.field(field).domain().range(axis), i64::from(field.0) + 1, flag)
            }),
            Node::Shift { axis, by, operand } => {
                let operand = self.flag(operand, if doubt.guarded { along(axis) } else { doubt });
                operand.map(|operand| self.add(Node::Shift { axis, by, operand }))
            }
            Node::At { axis, index, operand } => {
                let read = self.flag(operand, along(axis)).map(|operand| self.gather(id, axis, index, operand));
                let index = self.flag(index, doubt);
                self.either(index, read)
            }
            Node::Select(condition, a, b) => {
                let guarded = doubt.guarded || !is_skip_guard(&self.program.graph, condition);
                let taken = self.choice([a, b], Doubt { guarded, ..doubt }, |a, b| Node::Select(condition, a, b));
                let condition = self.flag(condition, doubt);
                self.either(condition, taken)
            }
            Node::Region { axis, bound, below, above } => {
                self.choice([below, above], doubt, |below, above| Node::Region { axis, bound, below, above })
            }
            Node::Scan(scan, _) => self.scan(scan, doubt),
            _ => self.any(&self.program.graph.operands(id), doubt),
        };
        self.flags.insert((id, doubt), flag);
        flag
    }

    /// Gathers the flag `operand`, and signs it with the index if this gather is the one at fault.
    fn gather(&mut self, id: NodeId, axis: Axis, index: NodeId, operand: NodeId) -> NodeId {
        use BinaryOp::*;
        self.gathers.push(self.source_of(id, index));
        let flag = self.add(Node::At { axis, index, operand });
        let others = self.with_constant(And, flag, !(SCAN << READ));
        let is_unsigned = self.with_constant(Eq, others, i64::from(axis.0) << AXIS);
        let is_set = self.with_constant(Ne, flag, 0);
        let is_mine = self.add(Node::Binary(And, is_set, is_unsigned));

        let mut signature = self.add(Node::Cast(Ty::I64, index));
        let steps = [(Min, i32::MAX.into()), (Max, i32::MIN.into()), (And, u32::MAX.into())];
        for (op, value) in steps.into_iter().chain([(Or, (self.gathers.len() as i64) << GATHER)]) {
            signature = self.with_constant(op, signature, value);
        }
        let signed = self.add(Node::Binary(Or, flag, signature));
        self.add(Node::Select(is_mine, signed, flag))
    }

    fn source_of(&self, gather: NodeId, index: NodeId) -> String {
        let graph = &self.program.graph;
        let source = match graph[index] {
            Node::Load { field, slot, .. } => format!("neighbour {slot} of '{}'", self.program.field(field).name),
            _ => "as_offset".into(),
        };
        graph.origin(gather).map_or(source.clone(), |line| format!("{source} ({line})"))
    }

    /// A copy of the scan carries the flag as one more component.
    fn scan(&mut self, id: ScanId, doubt: Doubt) -> Flag {
        if let Some(&known) = self.scans.get(&(id, doubt)) {
            return known;
        }
        let mut scan = self.program.graph.scan(id).clone();
        let (axis, range, component) = (scan.axis, scan.range, scan.steps.len() as u32);
        let mut flag = self.any(&scan.steps, Doubt { axes: doubt.axes.without(axis), ..doubt }).map(|step| {
            let before = self.add(Node::Carry(component, Ty::I64));
            scan.steps.push(self.add(Node::Binary(BinaryOp::Max, before, step)));
            scan.inits.push(self.constant(0));
            let scan = self.program.graph.add_scan(scan);
            self.add(Node::Scan(scan, component))
        });
        if doubt.axes.contains(axis) {
            flag = self.outside(axis, range, SCAN, flag);
        }
        self.scans.insert((id, doubt), flag);
        flag
    }
}
