//! GTIR's builtin functions: the table of them all, arithmetic, tuples and scans.

use crate::evaluate::{Evaluator, element_type};
use crate::object::{Item, Object};
use bise_ir::{BinaryOp, Node, NodeId, Range, Result, Scan, Ty, UnaryOp, Value, error, refuse};
use itertools::Itertools;
use std::rc::Rc;

/// Integer powers up to this one are products.
const MAX_MULTIPLIED_POWER: f64 = 4.0;

impl<'a> Evaluator<'a> {
    pub fn builtin(&mut self, name: &'a str, arguments: &[Object<'a>]) -> Result<Object<'a>> {
        Ok(match (name, arguments) {
            ("as_fieldop" | "lift" | "map_list" | "map_" | "reduce" | "scan" | "shift", _) => {
                Object::Partial(name, arguments.into())
            }
            ("make_tuple", _) => Object::Tuple(arguments.into()),
            ("tuple_get", [index, tuple]) => {
                let index = self.position(index)?;
                tuple.items()?.get(index).cloned().ok_or_else(|| error!("a tuple has no element {index}"))?
            }
            ("broadcast", [value, _]) => value.clone(),
            ("cast_", [value, Object::Builtin(dtype)]) => {
                let ty = element_type(dtype)?;
                value.map_nodes(&mut |id| Ok(self.add(Node::Cast(ty, id))))?
            }
            ("if_", [condition, then, otherwise]) => self.select(condition.node()?, then, otherwise)?,
            ("index", [axis]) => Object::Node(self.add(Node::Index(axis.axis()?))),
            ("deref", [iterator]) => self.deref(iterator)?,
            ("neighbors", [offset, iterator]) => self.neighbours(offset, iterator)?,
            ("make_const_list", [value]) => Object::Repeated(Rc::new(value.clone())),
            ("list_get", [index, list]) => self.list_get(index, list)?,
            ("concat_where", [Object::Set(set), inside, outside]) => self.concat_where(set, inside, outside)?,
            ("named_range", [axis, start, end]) => self.named_range(axis, start, end)?,
            ("cartesian_domain" | "unstructured_domain", _) => Self::domain(arguments)?,
            ("get_domain_range", [field, axis]) => self.domain_range(field, axis)?,
            _ => match (UnaryOp::from_name(name), BinaryOp::from_name(name), arguments) {
                (Some(op), _, [a]) => Object::Node(self.unary(op, a.node()?)),
                (_, Some(op), [Object::Node(a), Object::Node(b)]) => Object::Node(self.binary(op, *a, *b)),
                (_, Some(op), [a, b]) => self.set_operation(op, a, b)?,
                _ => {
                    let given = arguments.iter().map(Object::describe).join(", ");
                    refuse!("the GTIR function '{name}' of ({given}) is not supported")
                }
            },
        })
    }

    pub fn partial(&mut self, name: &str, first: &[Object<'a>], arguments: &[Object<'a>]) -> Result<Object<'a>> {
        match (name, first, arguments) {
            ("as_fieldop", [stencil] | [stencil, _], _) => {
                let iterators: Vec<_> = arguments.iter().cloned().map(Object::iterator).collect();
                self.apply(stencil, &iterators)
            }
            ("lift", [stencil], _) => Ok(Object::iterator(self.apply(stencil, arguments)?)),
            ("map_list" | "map_", [function], _) => self.map_list(function, arguments),
            ("reduce", [function, init], _) => self.reduce(function, init, arguments),
            ("scan", [step, forward, init], _) => self.scan(step, forward, init, arguments),
            ("shift", _, [iterator]) => self.shift(first, iterator),
            _ => refuse!("'{name}' is given the wrong number of arguments"),
        }
    }

    pub fn position(&mut self, index: &Object<'a>) -> Result<usize> {
        let index = self.decide(index.node()?)?.int();
        usize::try_from(index).map_err(|_| error!("the index {index} is negative"))
    }

    fn unary(&mut self, op: UnaryOp, a: NodeId) -> NodeId {
        let ty = self.program.graph.ty(a);
        match op {
            _ if op.accepts(ty) || !ty.is_integer() => self.add(Node::Unary(op, a)),
            UnaryOp::Not => {
                let ones = self.integer(ty, -1);
                self.add(Node::Binary(BinaryOp::Xor, a, ones))
            }
            UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc => a,
            _ => {
                let float = self.add(Node::Cast(Ty::F64, a));
                self.add(Node::Unary(op, float))
            }
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        let (a, b) = self.promote(a, b);
        let exponent = self.program.graph.constant(b).map_or(0.0, Value::float);
        if op == BinaryOp::Pow && exponent.fract() == 0.0 && (1.0..=MAX_MULTIPLIED_POWER).contains(&exponent) {
            return (1..exponent as u32).fold(a, |power, _| self.add(Node::Binary(BinaryOp::Mul, power, a)));
        }
        self.add(Node::Binary(op, a, b))
    }

    /// Gives two values one type. GT4Py types a static argument by its Python value, so a constant adapts.
    fn promote(&mut self, a: NodeId, b: NodeId) -> (NodeId, NodeId) {
        let graph = &self.program.graph;
        let adapts = |id: NodeId, ty: Ty| {
            graph.constant(id).is_some_and(|value| ty.is_float() || value.cast(ty).cast(value.ty()) == value)
                && (ty.is_float() || !graph.ty(id).is_float())
        };
        let (x, y) = (graph.ty(a), graph.ty(b));
        let ty = match (adapts(a, y), adapts(b, x)) {
            (true, false) => y,
            (false, true) => x,
            _ => x.max(y),
        };
        (self.add(Node::Cast(ty, a)), self.add(Node::Cast(ty, b)))
    }

    pub fn select(&mut self, condition: NodeId, then: &Object<'a>, otherwise: &Object<'a>) -> Result<Object<'a>> {
        self.merge(then, otherwise, &mut |this, a, b| this.add(Node::Select(condition, a, b)))
    }

    /// Joins the two branches of a choice, node by node.
    pub fn merge(
        &mut self,
        a: &Object<'a>,
        b: &Object<'a>,
        join: &mut dyn FnMut(&mut Self, NodeId, NodeId) -> NodeId,
    ) -> Result<Object<'a>> {
        Ok(match (a, b) {
            (Object::Tuple(a), Object::Tuple(b)) if a.len() == b.len() => {
                Object::Tuple(a.iter().zip(b.iter()).map(|(a, b)| self.merge(a, b, join)).collect::<Result<_>>()?)
            }
            (Object::List(items), _) | (_, Object::List(items)) => {
                let mut merged = Vec::new();
                for slot in 0..items.len() {
                    let (a, b) = (Self::item(a, slot, items.len())?, Self::item(b, slot, items.len())?);
                    let present = match (a.present, b.present) {
                        (Some(a), Some(b)) => Some(join(self, a, b)),
                        (a, b) => a.or(b),
                    };
                    merged.push(Item { value: self.merge(&a.value, &b.value, join)?, present });
                }
                Object::List(merged.into())
            }
            (Object::Repeated(a), Object::Repeated(b)) => Object::Repeated(Rc::new(self.merge(a, b, join)?)),
            _ => {
                let (a, b) = self.promote(a.node()?, b.node()?);
                Object::Node(join(self, a, b))
            }
        })
    }

    fn scan(
        &mut self,
        step: &Object<'a>,
        forward: &Object<'a>,
        init: &Object<'a>,
        iterators: &[Object<'a>],
    ) -> Result<Object<'a>> {
        let Some(axis) = &self.source.scan_axis else { refuse!("the program has a scan, but no column axis") };
        let (axis, forward, inits) = (self.axis(axis)?, self.decide(forward.node()?)?.is_true(), init.nodes()?);
        let mut components = 0..;
        let state = init.map_nodes(&mut |start| {
            let ty = self.program.graph.ty(start);
            Ok(self.add(Node::Carry(components.next().unwrap_or(0), ty)))
        })?;
        let arguments: Vec<_> = [state].into_iter().chain(iterators.iter().cloned()).collect();
        let next = self.apply(step, &arguments)?;
        let steps = next.nodes()?;
        if steps.len() != inits.len() {
            refuse!("a scan starts from {} values, but its step returns {}", inits.len(), steps.len());
        }
        let scan = self.program.graph.add_scan(Scan { axis, forward, range: Range::EMPTY, inits, steps });
        let mut components = 0..;
        next.map_nodes(&mut |_| Ok(self.add(Node::Scan(scan, components.next().unwrap_or(0)))))
    }
}
