//! Replaces powers with cheaper forms. This is the one pass that changes rounding.
//!
//! Each form is within 4 ulps of the exact value, and has the library's infinities, NaNs and signs. The form depends
//! only on the power's own operands, so neither fusion nor any other choice of the schedule changes a bit of it.
//! Powers of one base share its logarithm, since equal nodes are one node.

use crate::Schedule;
use bise_ir::BinaryOp::{Add, And, Div, Eq, Exp2Sum, Le, Lt, Mul, Ne, Pow, Sub};
use bise_ir::UnaryOp::{Abs, IsNan, Log2High, Log2Low, Neg, Sqrt};
use bise_ir::{BinaryOp, Graph, Node, NodeId, Program, Ty, UnaryOp, Value, power};

/// The powers that become divisions and square roots.
pub const ROOT_EXPONENTS: [f64; 5] = [-2.0, -1.0, -0.5, 0.5, 1.5];
/// Adding this rounds an exponent to 33 bits, so that its product with a logarithm's high part is exact.
const SPLITTER: f64 = (3 << 22) as f64;

pub fn run(program: &mut Program, schedule: &Schedule) {
    if schedule.cheap_powers == 0 {
        return;
    }
    program.rewrite(|graph, id| match graph[id] {
        // The host computes a uniform one, once.
        Node::Binary(Pow, x, y) if graph.ty(id).is_float() && !graph.is_uniform(id) => {
            let mut build = Builder { ty: graph.ty(id), graph };
            build.by_roots(x, y).or_else(|| build.by_logarithm(id, x, y)).unwrap_or(id)
        }
        _ => id,
    });
}

struct Builder<'a> {
    graph: &'a mut Graph,
    ty: Ty,
}

impl Builder<'_> {
    fn number(&mut self, value: f64) -> NodeId {
        self.graph.add(Node::Const(Value::from_float(self.ty, value)))
    }

    fn unary(&mut self, op: UnaryOp, a: NodeId) -> NodeId {
        self.graph.add(Node::Unary(op, a))
    }

    fn binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        self.graph.add(Node::Binary(op, a, b))
    }

    fn with_number(&mut self, op: BinaryOp, a: NodeId, b: f64) -> NodeId {
        let b = self.number(b);
        self.binary(op, a, b)
    }

    fn select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        self.graph.add(Node::Select(condition, a, b))
    }

    fn inverse(&mut self, x: NodeId) -> NodeId {
        let one = self.number(1.0);
        self.binary(Div, one, x)
    }

    /// Unlike a square root, a power takes -0 to 0 and -∞ to ∞.
    fn root(&mut self, x: NodeId) -> NodeId {
        let is_lowest = self.with_number(Eq, x, f64::NEG_INFINITY);
        let infinity = self.number(f64::INFINITY);
        let x = self.select(is_lowest, infinity, x);
        let root = self.unary(Sqrt, x);
        self.unary(Abs, root)
    }

    fn by_roots(&mut self, x: NodeId, y: NodeId) -> Option<NodeId> {
        let exponent = Some(self.graph.constant(y)?.float()).filter(|y| ROOT_EXPONENTS.contains(y))?;
        Some(match exponent {
            -2.0 => {
                let inverse = self.inverse(x);
                self.binary(Mul, inverse, inverse)
            }
            -1.0 => self.inverse(x),
            -0.5 => {
                let root = self.root(x);
                self.inverse(root)
            }
            0.5 => self.root(x),
            1.5 => {
                let size = self.unary(Abs, x);
                let root = self.root(x);
                self.binary(Mul, size, root)
            }
            _ => return None,
        })
    }

    /// The usual form gives NaN wherever it does not hold, and only then does `library`, the power itself, run.
    fn by_logarithm(&mut self, library: NodeId, x: NodeId, y: NodeId) -> Option<NodeId> {
        let known = self.graph.constant(y).map(Value::float);
        if self.ty != Ty::F64 || known.is_some_and(|y| y.is_nan() || y.abs() > power::LARGEST_EXPONENT) {
            return None;
        }
        let is_integer = known.is_some_and(|y| y.fract() == 0.0);
        let base = if is_integer { self.unary(Abs, x) } else { x };
        let mut usual = self.of_positive(base, y);
        let mut is_rare = self.unary(IsNan, usual);
        match known {
            Some(y) if y.abs() % 2.0 == 1.0 => {
                let is_negative = self.with_number(Lt, x, 0.0);
                let negated = self.unary(Neg, usual);
                usual = self.select(is_negative, negated, usual);
            }
            // Fields are full of zeros.
            Some(y) => {
                let is_not_zero = self.with_number(Ne, x, 0.0);
                let at_zero = self.number(0f64.powf(y));
                usual = self.select(is_not_zero, usual, at_zero);
                is_rare = self.binary(And, is_rare, is_not_zero);
            }
            None => {}
        }
        Some(self.select(is_rare, library, usual))
    }

    fn of_positive(&mut self, x: NodeId, y: NodeId) -> NodeId {
        let high = self.unary(Log2High, x);
        let low = self.unary(Log2Low, x);
        let size = self.unary(Abs, y);
        let is_small = self.with_number(Le, size, power::LARGEST_EXPONENT);
        let splitter = self.number(SPLITTER);
        let nan = self.number(f64::NAN);
        let splitter = self.select(is_small, splitter, nan);
        let shifted = self.binary(Add, y, splitter);
        let head = self.binary(Sub, shifted, splitter);
        let tail = self.binary(Sub, y, head);

        let exact = self.binary(Mul, head, high);
        let mut rest = self.binary(Mul, y, low);
        if self.graph.constant(tail).is_none_or(|tail| tail.float() != 0.0) {
            let more = self.binary(Mul, tail, high);
            rest = self.binary(Add, rest, more);
        }
        self.binary(Exp2Sum, exact, rest)
    }
}
