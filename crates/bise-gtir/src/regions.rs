//! Domains, conditions on dimensions, and `concat_where`.

use crate::evaluate::Evaluator;
use crate::object::{Object, Set};
use bise_ir::{BinaryOp, Domain, Node, NodeId, Range, Result, Ty, refuse};
use std::rc::Rc;

impl Set {
    pub fn as_box(&self) -> Result<Domain> {
        match self {
            Self::Range(axis, range) => Ok([(*axis, *range)].into_iter().collect()),
            Self::All(sets) => sets.iter().try_fold(Domain::default(), |all, set| Ok(all.intersect(&set.as_box()?))),
            Self::Any(_) => refuse!("the domain of an output must be a box"),
        }
    }
}

impl<'a> Evaluator<'a> {
    fn bound(&mut self, bound: &Object<'a>) -> Result<i64> {
        if let &Object::Infinity { positive } = bound {
            return Ok(if positive { Range::ALL.end } else { Range::ALL.start });
        }
        let value = self.decide(bound.node()?)?;
        if !value.ty().is_integer() {
            refuse!("the bound {value} of a domain is not an integer");
        }
        let limit = i128::from(Range::INFINITY / 4);
        Ok(value.int().clamp(-limit, limit) as i64)
    }

    pub fn named_range(&mut self, axis: &Object<'a>, start: &Object<'a>, end: &Object<'a>) -> Result<Object<'a>> {
        if let Object::Local = axis {
            return Ok(Object::Local);
        }
        Ok(Object::Set(Rc::new(Set::Range(axis.axis()?, Range::new(self.bound(start)?, self.bound(end)?)))))
    }

    pub fn domain(ranges: &[Object<'a>]) -> Result<Object<'a>> {
        let mut sets = Vec::new();
        for range in ranges {
            match range {
                Object::Set(set) => sets.push(set.clone()),
                Object::Local => {}
                _ => refuse!("expected a range, found {}", range.describe()),
            }
        }
        Ok(Object::Set(Rc::new(Set::All(sets))))
    }

    pub fn domain_range(&mut self, field: &Object<'a>, axis: &Object<'a>) -> Result<Object<'a>> {
        let (field, _) = self.target(field)?;
        let field = self.program.field(field);
        let range = match axis {
            Object::Local => Range::new(0, field.slots.count.into()),
            _ => field.domain().range(axis.axis()?),
        };
        if !range.is_bounded() {
            refuse!("'{}' has no dimension '{}'", field.name, self.program.axis_name(axis.axis()?));
        }
        Ok(Object::Tuple([range.start, range.end].map(|bound| Object::Node(self.integer(Ty::I32, bound))).into()))
    }

    /// A comparison of a dimension with a bound, or `&` or `|` of two such sets.
    pub fn set_operation(&mut self, op: BinaryOp, a: &Object<'a>, b: &Object<'a>) -> Result<Object<'a>> {
        use BinaryOp::*;
        let set = match (op, a, b) {
            (And, Object::Set(a), Object::Set(b)) => Set::All(vec![a.clone(), b.clone()]),
            (Or, Object::Set(a), Object::Set(b)) => Set::Any(vec![a.clone(), b.clone()]),
            (_, &Object::Axis(axis), bound) | (_, bound, &Object::Axis(axis)) if op.is_comparison() => {
                let at = self.bound(bound)?;
                let below = |end| Set::Range(axis, Range::new(Range::ALL.start, end));
                let from = |start| Set::Range(axis, Range::new(start, Range::ALL.end));
                match (op, matches!(a, Object::Axis(_))) {
                    (Eq, _) => Set::Range(axis, Range::point(at)),
                    (Ne, _) => Set::Any(vec![Rc::new(below(at)), Rc::new(from(at + 1))]),
                    (Lt, true) | (Gt, false) => below(at),
                    (Le, true) | (Ge, false) => below(at + 1),
                    (Gt, true) | (Lt, false) => from(at + 1),
                    _ => from(at),
                }
            }
            _ => refuse!("'{}' does not take {} and {}", op.name(), a.describe(), b.describe()),
        };
        Ok(Object::Set(Rc::new(set)))
    }

    pub fn concat_where(&mut self, set: &Set, inside: &Object<'a>, outside: &Object<'a>) -> Result<Object<'a>> {
        self.merge(inside, outside, &mut |this, inside, outside| this.choose(set, inside, outside))
    }

    fn choose(&mut self, set: &Set, inside: NodeId, outside: NodeId) -> NodeId {
        match set {
            Set::Range(axis, range) => self.program.graph.within(*axis, *range, inside, outside),
            Set::All(sets) => sets.iter().fold(inside, |inside, set| self.choose(set, inside, outside)),
            Set::Any(sets) => sets.iter().fold(outside, |outside, set| self.choose(set, inside, outside)),
        }
    }

    /// The field that an argument stands for, and which of its slots.
    pub fn target(&self, object: &Object<'a>) -> Result<(bise_ir::FieldId, u32)> {
        match object {
            Object::Tuple(items) if !items.is_empty() => self.target(&items[0]),
            Object::List(items) if !items.is_empty() => self.target(&items[0].value),
            _ => match self.program.graph[object.node()?] {
                Node::Load { field, slot, .. } => Ok((field, slot)),
                _ => refuse!("an output must be a field that is an argument of the program"),
            },
        }
    }
}
