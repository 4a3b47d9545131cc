//! Builds random values of a given type over given axes, by default from operations that engines round exactly.
//!
//! Besides single nodes it builds the patterns that the planner looks for: sums over neighbours, differences between
//! levels, selects with a costly branch, nests of them, and scans that are heavy or feed each other.

mod dear;

use crate::data::{self, chance, pick};
use bise_ir::{
    Axis, AxisSet, BinaryOp, Dim, Field, FieldId, Node, NodeId, Program, Range, ScalarDecl, ScalarId, Scan, Slots, Ty,
    UnaryOp, Value,
};
use fastrand::Rng;

const EXACT_UNARY: &[UnaryOp] = {
    use UnaryOp::*;
    &[Neg, Not, Abs, Floor, Ceil, Trunc, Sqrt]
};

pub struct Builder {
    pub rng: Rng,
    pub program: Program,
    /// The range on each axis in which stores lie.
    pub extents: Vec<Range>,
    /// Whether scans are left without a range, as the front end leaves them.
    pub scans_follow_demand: bool,
    /// Whether functions of the maths library appear, on which engines may differ.
    pub uses_library: bool,
    /// Most loads are of these, if one fits.
    pub favourites: Vec<FieldId>,
    types: Vec<Ty>,
    /// How often each of [`CONSTRUCTS`] is chosen. Each program leaves some out, and so has more of the others.
    weights: Vec<u32>,
    /// Values to use again.
    pub made: Vec<NodeId>,
    /// The state of the scan whose step is being built, if it can be read here.
    carries: Vec<NodeId>,
}

/// Builds a value of a type, over some of the axes, from about so many operations. It may not apply.
type Construct = fn(&mut Builder, Ty, AxisSet, u32) -> Option<NodeId>;

const CONSTRUCTS: &[(u32, Construct)] = &[
    (3, Builder::unary),
    (3, Builder::cast),
    (5, Builder::select),
    (4, Builder::lazy_select),
    (8, Builder::shift),
    (6, Builder::difference),
    (9, Builder::region),
    (9, Builder::neighbours),
    (3, Builder::upwind),
    (4, Builder::computed_offset),
    (10, Builder::scan),
    (3, Builder::dear_branches),
    (3, Builder::cases),
    (2, Builder::power),
    (2, Builder::heavy_scan),
];
const BINARY_WEIGHT: u32 = 20;

impl Builder {
    pub fn new(mut rng: Rng, program: Program, extents: Vec<Range>, types: Vec<Ty>) -> Self {
        let weights = CONSTRUCTS.iter().map(|(weight, _)| weight * pick(&mut rng, &[0, 1, 1, 2])).collect();
        let scans_follow_demand = chance(&mut rng, 60);
        let (uses_library, favourites, made, carries) = Default::default();
        Self { rng, program, extents, scans_follow_demand, uses_library, favourites, types, weights, made, carries }
    }

    pub fn value(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> NodeId {
        if budget == 0 {
            return self.leaf(ty, axes);
        }
        if self.uses_library && ty.is_float() && chance(&mut self.rng, 25) {
            return self.library(ty, axes, budget - 1);
        }
        let mut draw = self.rng.u32(0..BINARY_WEIGHT + self.weights.iter().sum::<u32>());
        let chosen = self.weights.iter().position(|&weight| draw.checked_sub(weight).map(|rest| draw = rest).is_none());
        let built = chosen.and_then(|number| CONSTRUCTS[number].1(self, ty, axes, budget - 1));
        let id = built.unwrap_or_else(|| self.binary(ty, axes, budget - 1));
        if !self.program.graph.is_open(id) {
            self.made.push(id);
        }
        id
    }

    pub fn any_type(&mut self) -> Ty {
        pick(&mut self.rng, &self.types)
    }

    /// Usually all of `axes`.
    pub fn most_of(&mut self, axes: AxisSet) -> AxisSet {
        if chance(&mut self.rng, 78) { axes } else { axes.iter().filter(|_| chance(&mut self.rng, 60)).collect() }
    }

    /// A part of the axis' extent that is not empty.
    pub fn range(&mut self, axis: Axis) -> Range {
        let whole = self.extents[axis.index()];
        let slack = pick(&mut self.rng, &[0, 0, 0, 1, 2, whole.len()]);
        let start = (whole.start + self.rng.i64(0..=slack)).min(whole.end - 1);
        Range::new(start, (whole.end - self.rng.i64(0..=slack)).max(start + 1))
    }

    /// A coordinate in the axis' extent, at its edge or just outside.
    pub fn bound(&mut self, axis: Axis) -> i64 {
        let whole = self.extents[axis.index()];
        match self.rng.u8(0..4) {
            0 => whole.start + self.rng.i64(-1..=2),
            1 => whole.end + self.rng.i64(-2..=1),
            _ => self.rng.i64(whole.start..=whole.end),
        }
    }

    pub fn new_field(&mut self, ty: Ty, axes: AxisSet, slots: u32) -> FieldId {
        let (fields, slots) = (&mut self.program.fields, Slots { count: slots, stride: 0 });
        let dims = axes.iter().map(|axis| Dim { axis, range: Range::EMPTY, stride: 0 }).collect();
        fields.push(Field { name: format!("f{}", fields.len()), ty, dims, slots });
        FieldId::new(fields.len() - 1)
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.program.graph.add(node)
    }

    fn integer(&mut self, ty: Ty, value: i64) -> NodeId {
        self.add(Node::Const(Value::from_int(ty, value.into())))
    }

    fn split(&mut self, budget: u32) -> (u32, u32) {
        let first = self.rng.u32(0..=budget);
        (first, budget - first)
    }

    /// One of `axes`, and more often than not a vertical one.
    fn axis(&mut self, axes: AxisSet, percent_vertical: u32) -> Option<Axis> {
        let vertical = axes.iter().filter(|&axis| self.program.is_vertical(axis)).collect::<Vec<_>>();
        let is_vertical = !vertical.is_empty() && chance(&mut self.rng, percent_vertical);
        self.rng.choice(if is_vertical { vertical } else { axes.iter().collect() })
    }

    /// A value that does not depend on a scan's state, and so may be read at other points.
    fn closed(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> NodeId {
        let carries = std::mem::take(&mut self.carries);
        let id = self.value(ty, axes, budget);
        self.carries = carries;
        id
    }

    fn leaf(&mut self, ty: Ty, axes: AxisSet) -> NodeId {
        let graph = &self.program.graph;
        let fits = |id: &NodeId| graph.ty(*id) == ty && graph.axes(*id).is_subset(axes);
        let known = match self.rng.u8(0..20) {
            0..=5 if !self.carries.is_empty() => self.rng.choice(self.carries.clone()),
            0..=8 => self.rng.choice(self.made.iter().copied().filter(fits).collect::<Vec<_>>()),
            9 | 10 => Some(self.uniform(ty)),
            11 => self.axis(axes, 50).map(|axis| self.add(Node::Index(axis))),
            _ => None,
        };
        let id = known.unwrap_or_else(|| self.load(ty, axes));
        self.add(Node::Cast(ty, id))
    }

    fn load(&mut self, ty: Ty, axes: AxisSet) -> NodeId {
        let fits = |field: &Field| field.ty == ty && field.axes().is_subset(axes);
        let known: Vec<_> = (0..self.program.fields.len()).filter(|&n| fits(&self.program.fields[n])).collect();
        let field = self.rng.choice(known).filter(|_| chance(&mut self.rng, 55)).map(FieldId::new);
        let favourites: Vec<_> = self.favourites.iter().copied().filter(|&id| fits(self.program.field(id))).collect();
        let field = self.rng.choice(favourites).filter(|_| chance(&mut self.rng, 60)).or(field).unwrap_or_else(|| {
            let (axes, slots) = (self.most_of(axes), pick(&mut self.rng, &[1, 1, 1, 1, 1, 1, 1, 3]));
            self.new_field(ty, axes, slots)
        });
        let slot = self.rng.u32(0..self.program.field(field).slots.count);
        self.program.load(field, slot)
    }

    pub fn uniform(&mut self, ty: Ty) -> NodeId {
        if self.rng.bool() {
            let value = data::value(&mut self.rng, ty, 15);
            // The text form keeps neither the sign nor the payload of a NaN.
            let value = if value.float().is_nan() { Value::from_float(ty, f64::NAN) } else { value };
            return self.add(Node::Const(value));
        }
        let scalars = &mut self.program.scalars;
        scalars.push(ScalarDecl { name: format!("p{}", scalars.len()), ty });
        let scalar = ScalarId::new(scalars.len() - 1);
        self.add(Node::Scalar(scalar, ty))
    }

    /// Usually an operation whose result shows a fault in either operand.
    fn operation(&mut self, ty: Ty) -> BinaryOp {
        use BinaryOp::*;
        let is_exact = |op: &BinaryOp| op.accepts(ty) && op.result(ty) == ty && !(*op == Pow && ty.is_float());
        match chance(&mut self.rng, 75) {
            true if ty == Ty::Bool => Xor,
            true => pick(&mut self.rng, &[Add, Sub, Mul]),
            false => pick(&mut self.rng, &BinaryOp::ALL.iter().copied().filter(is_exact).collect::<Vec<_>>()),
        }
    }

    fn combine(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let op = self.operation(self.program.graph.ty(a));
        self.add(Node::Binary(op, a, b))
    }

    fn binary(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> NodeId {
        let (first, second) = self.split(budget);
        let operands = if ty == Ty::Bool && chance(&mut self.rng, 70) { self.any_type() } else { ty };
        let (a, b) = (self.value(operands, axes, first), self.value(operands, axes, second));
        if operands == ty {
            return self.combine(a, b);
        }
        let comparisons: Vec<_> = BinaryOp::ALL.iter().copied().filter(|op| op.is_comparison()).collect();
        let op = pick(&mut self.rng, &comparisons);
        self.add(Node::Binary(op, a, b))
    }

    fn unary(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (op, operand) = if ty == Ty::Bool && self.rng.bool() {
            let op = pick(&mut self.rng, &[UnaryOp::IsFinite, UnaryOp::IsInf, UnaryOp::IsNan]);
            (op, pick(&mut self.rng, &[Ty::F32, Ty::F64]))
        } else {
            (self.rng.choice(EXACT_UNARY.iter().copied().filter(|op| op.accepts(ty)).collect::<Vec<_>>())?, ty)
        };
        let operand = self.value(operand, axes, budget);
        Some(self.add(Node::Unary(op, operand)))
    }

    fn library(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> NodeId {
        use UnaryOp::*;
        let operand = if self.rng.bool() { self.load(ty, axes) } else { self.value(ty, axes, budget) };
        // The C library's `gamma` often differs from the value that a compiler computes, so it shows who ran it.
        let op = pick(&mut self.rng, &[Cbrt, Exp, Sin, Cos, Tanh, Asinh, Gamma, Gamma, Gamma, Gamma]);
        if chance(&mut self.rng, 70) {
            return self.add(Node::Unary(op, operand));
        }
        let (base, exponent) = (self.add(Node::Unary(Abs, operand)), self.leaf(ty, axes));
        self.add(Node::Binary(BinaryOp::Pow, base, exponent))
    }

    fn cast(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let from = if self.rng.bool() { self.any_type() } else { pick(&mut self.rng, &Ty::ALL) };
        let operand = self.value(from, axes, budget);
        Some(self.add(Node::Cast(ty, operand)))
    }

    fn condition(&mut self, axes: AxisSet, budget: u32) -> NodeId {
        let axes = axes.iter().filter(|_| chance(&mut self.rng, 75)).collect();
        let budget = self.rng.u32(0..=budget.min(2));
        self.value(Ty::Bool, axes, budget)
    }

    fn select(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (condition, (first, second)) = (self.condition(axes, budget), self.split(budget));
        let (a, b) = (self.value(ty, axes, first), self.value(ty, axes, second));
        Some(self.add(Node::Select(condition, a, b)))
    }

    /// `where(rare, x + extra, x)`
    fn lazy_select(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (condition, (first, second)) = (self.condition(axes, budget), self.split(budget));
        let (plain, extra, field) = (self.value(ty, axes, first), self.value(ty, axes, second), self.load(ty, axes));
        let extra = self.combine(extra, field);
        let costly = self.combine(plain, extra);
        let (a, b) = if self.rng.bool() { (plain, costly) } else { (costly, plain) };
        Some(self.add(Node::Select(condition, a, b)))
    }

    fn shifted(&mut self, axis: Axis, operand: NodeId) -> NodeId {
        let by = pick(&mut self.rng, &[-1, -1, -1, 1, 1, 1, -2, 2, -3, 5]);
        self.add(Node::Shift { axis, by, operand })
    }

    fn shift(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (axis, operand) = (self.axis(axes, 55)?, self.closed(ty, axes, budget));
        Some(self.shifted(axis, operand))
    }

    /// `x - x(K - 1)`
    fn difference(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (axis, operand) = (self.axis(axes, 70)?, self.closed(ty, axes, budget));
        let shifted = self.shifted(axis, operand);
        Some(self.combine(operand, shifted))
    }

    fn region(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (axis, (first, second), fewer) = (self.axis(axes, 30)?, self.split(budget), self.most_of(axes));
        let (below, above, bound) = (self.value(ty, fewer, first), self.value(ty, axes, second), self.bound(axis));
        Some(match self.rng.u8(0..3) {
            0 => self.add(Node::Region { axis, bound, below, above }),
            1 => self.add(Node::Region { axis, bound, below: above, above: below }),
            _ => {
                let range = Range::new(bound, self.bound(axis));
                self.program.graph.within(axis, range, above, below)
            }
        })
    }

    fn index_type(&mut self) -> Ty {
        match self.rng.u8(0..10) {
            0 => pick(&mut self.rng, &Ty::ALL.into_iter().filter(|ty| ty.is_integer()).collect::<Vec<_>>()),
            1 | 2 => Ty::I64,
            _ => Ty::I32,
        }
    }

    /// A table of neighbours for one of the axes, and the axes that it leads from and to.
    fn table(&mut self, axes: AxisSet) -> Option<(FieldId, Axis, Axis)> {
        let horizontal = |axes: AxisSet| axes.iter().filter(|&a| !self.program.is_vertical(a)).collect::<Vec<_>>();
        let (sources, targets) = (horizontal(axes), horizontal((0..self.program.axes.len()).map(Axis::new).collect()));
        let (source, axis) = (self.rng.choice(sources)?, self.rng.choice(targets)?);
        let (name, over) = (format!("to{}", self.program.axis_name(axis)), AxisSet::EMPTY.with(source));
        let known = self.program.fields.iter().rposition(|field| field.name.starts_with(&name) && field.axes() == over);
        let table = known.filter(|_| chance(&mut self.rng, 70)).map(FieldId::new).unwrap_or_else(|| {
            let (ty, slots) = (self.index_type(), self.rng.u32(1..=3));
            let table = self.new_field(ty, over, slots);
            self.program.fields[table.index()].name = format!("{name}{}", table.0);
            table
        });
        Some((table, source, axis))
    }

    /// One of two neighbours' values, each made of several fields.
    fn upwind(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (table, source, axis) = self.table(axes)?;
        let there = axes.without(source).with(axis);
        let mut operand = self.closed(ty, there, budget);
        for _ in 0..4 {
            let field = self.new_field(ty, there, 1);
            let more = self.program.load(field, 0);
            operand = self.combine(operand, more);
        }
        let [a, b] = [0, self.program.field(table).slots.count - 1].map(|slot| {
            let index = self.program.load(table, slot);
            self.add(Node::At { axis, index, operand })
        });
        let condition = self.condition(axes, budget);
        Some(self.add(Node::Select(condition, a, b)))
    }

    /// A reduction over the neighbours in a table, with or without skip values and weights.
    fn neighbours(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (table, source, axis) = self.table(axes)?;
        let over = AxisSet::EMPTY.with(source);
        let (entries, slots) = (self.program.field(table).ty, self.program.field(table).slots.count);
        let operand = self.closed(ty, axes.without(source).with(axis), budget);
        let weights = chance(&mut self.rng, 30).then(|| self.new_field(ty, over, slots));
        let (skips, op) = (self.rng.bool(), self.operation(ty));
        let mut sum = skips.then(|| self.uniform(ty));
        for slot in 0..slots {
            let index = self.program.load(table, slot);
            let mut term = self.add(Node::At { axis, index, operand });
            if let Some(weights) = weights {
                let weight = self.program.load(weights, slot);
                term = self.combine(weight, term);
            }
            let mut more = sum.map_or(term, |sum| self.add(Node::Binary(op, sum, term)));
            if let Some(sum) = sum.filter(|_| skips) {
                let skip = self.integer(entries, -1);
                let is_there = self.add(Node::Binary(BinaryOp::Ne, index, skip));
                more = self.add(Node::Select(is_there, more, sum));
            }
            sum = Some(more);
        }
        sum
    }

    /// `as_offset`, or a read at one fixed coordinate, or at any computed one.
    fn computed_offset(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let (axis, entries) = (self.axis(axes, 80)?, self.index_type());
        let (form, own) = (self.rng.u8(0..8), self.rng.u32(0..=budget.min(2)));
        let index = match form {
            0 => {
                let at = self.bound(axis);
                self.integer(entries, at)
            }
            1 | 2 => self.value(entries, axes, own),
            _ => {
                let here = self.add(Node::Index(axis));
                let (here, offset) = (self.add(Node::Cast(entries, here)), self.value(entries, axes, own));
                self.add(Node::Binary(BinaryOp::Add, here, offset))
            }
        };
        let operand = self.closed(ty, axes, budget - own);
        Some(self.add(Node::At { axis, index, operand }))
    }

    fn scan(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        self.scan_of(ty, axes, budget, false)
    }

    fn scan_of(&mut self, ty: Ty, axes: AxisSet, budget: u32, mut is_heavy: bool) -> Option<NodeId> {
        let axis = self.axis(axes, 97).filter(|&axis| self.program.is_vertical(axis) || chance(&mut self.rng, 10))?;
        let mut types = vec![ty];
        (0..pick(&mut self.rng, &[0, 0, 1, 1, 2])).for_each(|_| types.push(self.any_type()));
        self.rng.shuffle(&mut types);
        let carries = (0..).zip(&types).map(|(component, &ty)| self.add(Node::Carry(component, ty))).collect();
        let outer = std::mem::replace(&mut self.carries, carries);
        let (mut inits, mut steps) = (Vec::new(), Vec::new());
        for &ty in &types {
            inits.push(self.uniform(ty));
            let (input, carry) =
                (self.value(ty, axes, budget / types.len() as u32), pick(&mut self.rng, &self.carries));
            let carry = self.add(Node::Cast(ty, carry));
            let step = if chance(&mut self.rng, 80) { self.combine(carry, input) } else { input };
            steps.push(if ty != Ty::Bool && std::mem::take(&mut is_heavy) {
                self.heavy_step(step, axis, axes)
            } else {
                step
            });
        }
        self.carries = outer;
        let range = if self.scans_follow_demand { Range::EMPTY } else { self.range(axis) };
        let scan = self.program.graph.add_scan(Scan { axis, forward: self.rng.bool(), range, inits, steps });
        let states: Vec<_> = (0..types.len()).map(|component| self.add(Node::Scan(scan, component as u32))).collect();
        self.made.extend(&states);
        states.into_iter().find(|&id| self.program.graph.ty(id) == ty)
    }
}
