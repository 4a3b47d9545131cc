//! The patterns of physics: nests of dear branches, switches, powers, and heavy scans.

use super::{Builder, pick};
use bise_ir::{Axis, AxisSet, BinaryOp, Node, NodeId, Ty, UnaryOp, Value};

impl Builder {
    /// A value made dear with so many routines.
    fn dear(&mut self, mut value: NodeId, axes: AxisSet, routines: u32) -> NodeId {
        let ty = self.program.graph.ty(value);
        for _ in 0..routines {
            let divisor = self.leaf(ty, axes);
            let op = pick(&mut self.rng, &[BinaryOp::Div, BinaryOp::Div, BinaryOp::Mod]);
            let part = self.add(Node::Binary(op, value, divisor));
            value = self.combine(value, part);
        }
        value
    }

    /// Selects on a few conditions, in each other's arms and side by side, whose dear arms share values.
    pub(super) fn dear_branches(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let mut conditions: Vec<_> = (0..3).map(|_| self.condition(axes, budget)).collect();
        let mut values = vec![self.value(Some(ty).filter(|&ty| ty != Ty::Bool)?, axes, budget / 2)];
        for _ in 0..self.rng.u32(2..=5) {
            let [first, second] = [(); 2].map(|()| pick(&mut self.rng, &conditions));
            let (last, known) = (values[values.len() - 1], pick(&mut self.rng, &values));
            let condition = match self.rng.u8(0..7) {
                0 => self.add(Node::Binary(BinaryOp::And, first, second)),
                1 => self.add(Node::Binary(BinaryOp::Or, first, second)),
                2 => self.add(Node::Unary(UnaryOp::Not, first)),
                3 => self.add(Node::Binary(BinaryOp::Lt, known, values[0])),
                _ => first,
            };
            let routines = self.rng.u32(1..=2);
            let dear = self.dear(known, axes, routines);
            let other = if self.rng.bool() { self.leaf(ty, axes) } else { last };
            let (a, b) = if self.rng.bool() { (dear, other) } else { (other, dear) };
            let chosen = self.add(Node::Select(condition, a, b));
            let other_level =
                self.axis(axes, 90).filter(|_| !self.program.graph.is_open(chosen) && self.rng.u8(0..4) == 0);
            let chosen = match other_level {
                Some(axis) => {
                    let shifted = self.shifted(axis, chosen);
                    self.combine(chosen, shifted)
                }
                None => chosen,
            };
            conditions.push(condition);
            values.extend([dear, if other == last { chosen } else { self.combine(chosen, last) }]);
        }
        values.pop()
    }

    /// A sum over the cases of a switch that is mostly zero, of either sign.
    pub(super) fn cases(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let number = |this: &mut Self, value: f64| this.add(Node::Const(Value::from_float(ty, value)));
        let data = self.value(Some(ty).filter(|ty| ty.is_float())?, axes, budget / 4);
        let scale = pick(&mut self.rng, &[0.34, 0.4, 1.0]);
        let scale = number(self, scale);
        let scaled = self.add(Node::Binary(BinaryOp::Mul, data, scale));
        let switch = self.add(Node::Unary(UnaryOp::Trunc, scaled));
        let zero = number(self, 0.0);
        let mut sum = pick(&mut self.rng, &[zero, switch, data]);
        for case in 0..self.rng.u32(3..=6) {
            let limit = number(self, case.into());
            let op = pick(&mut self.rng, &[BinaryOp::Eq, BinaryOp::Eq, BinaryOp::Ge]);
            let is_case = self.add(Node::Binary(op, switch, limit));
            let value = self.leaf(ty, axes);
            let value = self.dear(value, axes, case.min(1));
            let term = self.add(Node::Select(is_case, value, zero));
            sum = self.add(Node::Binary(BinaryOp::Add, sum, term));
        }
        let axis = self.axis(axes, 90).filter(|_| !self.program.graph.is_open(sum) && self.rng.bool());
        let other = axis.map_or(sum, |axis| self.shifted(axis, sum));
        Some(self.add(Node::Binary(BinaryOp::Add, sum, other)))
    }

    /// Within the range where its cheap form rounds exactly.
    pub(super) fn power(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        let number = |this: &mut Self, value| this.add(Node::Const(Value::from_float(Ty::F64, value)));
        let within = |this: &mut Self, value, [low, high]: [f64; 2]| {
            let [low, high] = [low, high].map(|limit| number(this, limit));
            let is_inside =
                [(BinaryOp::Ge, low), (BinaryOp::Le, high)].map(|(op, limit)| this.add(Node::Binary(op, value, limit)));
            let is_inside = this.add(Node::Binary(BinaryOp::And, is_inside[0], is_inside[1]));
            this.add(Node::Select(is_inside, value, high))
        };
        let base = self.value(Some(ty).filter(|&ty| ty == Ty::F64)?, axes, budget);
        let base = within(self, base, [1e-30, 7.3]);
        let exponent = match self.rng.bool() {
            true => {
                let y = pick(&mut self.rng, &[-3.0, -2.0, -0.5, 0.16, 0.5, 1.5, 2.25, 5.0]);
                number(self, y)
            }
            false => {
                let y = self.leaf(ty, axes);
                within(self, y, [-8.0, 1.7])
            }
        };
        Some(self.add(Node::Binary(BinaryOp::Pow, base, exponent)))
    }

    pub(super) fn heavy_scan(&mut self, ty: Ty, axes: AxisSet, budget: u32) -> Option<NodeId> {
        self.scan_of(ty, axes, budget, true)
    }

    /// A step with branches on its state, which reads a dear value at two levels.
    pub(super) fn heavy_step(&mut self, input: NodeId, axis: Axis, axes: AxisSet) -> NodeId {
        let ty = self.program.graph.ty(input);
        let carries = std::mem::take(&mut self.carries);
        let early = self.leaf(ty, axes);
        let early = self.dear(early, axes, 2);
        self.made.push(early);
        self.carries = carries;
        let other = self.shifted(axis, early);
        let both = self.combine(early, other);
        let branches = self.dear_branches(ty, axes, 2).unwrap_or(input);
        let input = self.combine(input, branches);
        let step = self.combine(input, both);
        self.dear(step, axes, 4)
    }
}
