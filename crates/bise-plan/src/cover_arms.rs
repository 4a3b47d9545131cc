//! Gives a condition to the routines that several arms need, but whose conditions have nothing in common.
//!
//! Such a value becomes `select(a | b, value, 0)`, which changes no result, and so gets a branch like any other. Only
//! conditions without routines count, so computing them first costs little and cannot need the value itself.

use crate::body::Builder;
use crate::guards::{self, Guard, Test};
use crate::{Body, Inst, ValueId, Write};
use bise_ir::{BinaryOp, NodeId, Ty, UnaryOp, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// More alternatives than this cost more to test than they are likely to save.
const MOST_ALTERNATIVES: usize = 6;
/// The operations in routines that pay for the test.
const DEAR: u32 = 36;

/// A value is needed only where one of these holds. They are sorted, and so is each.
type Cover = Vec<Guard>;

pub fn run(body: Body) -> Body {
    if !body.insts.iter().any(Inst::is_slow) {
        return body;
    }
    let covers = covers(&body);
    let mut routines: BTreeMap<&Cover, u32> = BTreeMap::new();
    for id in body.values().filter(|&id| body[id].is_slow() && covers[id.index()].len() > 1) {
        *routines.entry(&covers[id.index()]).or_default() += body[id].operations();
    }
    routines.retain(|_, operations| *operations >= DEAR);
    // A routine, and what follows from it under the same cover, is wrapped where it leaves that cover.
    let mut is_dear = vec![false; body.insts.len()];
    let mut is_wrapped = vec![false; body.insts.len()];
    for id in body.values() {
        let cover = &covers[id.index()];
        is_dear[id.index()] = body[id].is_slow() && routines.contains_key(cover);
        for operand in body[id].operands() {
            // A coordinate must stay inside its field, so it is never replaced by zero.
            if covers[operand.index()] == *cover && !matches!(body[id], Inst::Clamp { .. }) {
                is_dear[id.index()] |= is_dear[operand.index()];
            } else {
                is_wrapped[operand.index()] |= is_dear[operand.index()];
            }
        }
    }
    if !is_wrapped.contains(&true) {
        return body;
    }
    let mut copy = Copy { old: &body, new: Builder::default(), ids: FxHashMap::default() };
    for id in body.values() {
        let value = copy.value(id);
        if is_wrapped[id.index()] {
            let (node, ty) = (body.nodes[id.index()], body.ty(id));
            let condition = copy.condition(&covers[id.index()], node);
            let zero = copy.new.add(Inst::Const(Value::from_bits(ty, 0)), ty, node);
            let wrapped = copy.new.add(Inst::Select(condition, value, zero), ty, node);
            copy.ids.insert(id, wrapped);
        }
    }
    let writes = body.writes.iter().map(|write| Write { value: copy.ids[&write.value], ..*write }).collect();
    Body { writes, ..copy.new.body }
}

fn covers(body: &Body) -> Vec<Cover> {
    let after_routines = body.tainted(Inst::is_slow);
    let mut covers = vec![Cover::new(); body.insts.len()];
    body.writes.iter().for_each(|write| widen(&mut covers[write.value.index()], Guard::new()));
    for id in body.values().rev() {
        covers[id.index()].sort_unstable();
        for own in covers[id.index()].clone() {
            for (position, operand) in body[id].operands().into_iter().enumerate() {
                let mut guard = own.clone();
                if let (Inst::Select(condition, ..), 1 | 2) = (&body[id], position) {
                    guard = guards::in_arm(body, &own, Test { condition: *condition, holds: position == 1 });
                    guard.retain(|test| !after_routines[test.condition.index()]);
                    guard.sort_unstable();
                }
                widen(&mut covers[operand.index()], guard);
            }
        }
    }
    covers
}

fn widen(cover: &mut Cover, mut guard: Guard) {
    let implies = |narrow: &Guard, wide: &Guard| wide.iter().all(|test| narrow.contains(test));
    if cover.iter().any(|known| implies(&guard, known)) {
        return;
    }
    // A test does not matter if the rest holds with its opposite too.
    for position in 0..guard.len() {
        let mut opposite = guard.clone();
        opposite[position].holds ^= true;
        if cover.iter().any(|known| implies(&opposite, known)) {
            guard.remove(position);
            return widen(cover, guard);
        }
    }
    cover.retain(|known| !implies(known, &guard));
    if cover.len() == MOST_ALTERNATIVES {
        cover.drain(..).for_each(|known| guard.retain(|test| known.contains(test)));
    }
    cover.push(guard);
}

struct Copy<'a> {
    old: &'a Body,
    new: Builder,
    ids: FxHashMap<ValueId, ValueId>,
}

impl Copy<'_> {
    fn value(&mut self, id: ValueId) -> ValueId {
        if let Some(&known) = self.ids.get(&id) {
            return known;
        }
        let old = self.old;
        let inst = old[id].map(|operand| self.value(operand));
        let value = self.new.add(inst, old.ty(id), old.nodes[id.index()]);
        self.ids.insert(id, value);
        value
    }

    /// The tests that all alternatives share are left to the value's guard.
    fn condition(&mut self, cover: &Cover, node: NodeId) -> ValueId {
        let mut alternatives = Vec::new();
        for guard in cover {
            let mut tests = Vec::new();
            for test in guard.iter().filter(|test| !cover.iter().all(|other| other.contains(test))) {
                let condition = self.value(test.condition);
                let negated = Inst::Unary(UnaryOp::Not, condition);
                tests.push(if test.holds { condition } else { self.new.add(negated, Ty::Bool, node) });
            }
            alternatives.push(self.joined(BinaryOp::And, tests, node));
        }
        self.joined(BinaryOp::Or, alternatives, node)
    }

    fn joined(&mut self, op: BinaryOp, values: Vec<ValueId>, node: NodeId) -> ValueId {
        let joined = values.into_iter().reduce(|a, b| self.new.add(Inst::Binary(op, a, b), Ty::Bool, node));
        joined.unwrap_or_else(|| self.new.add(Inst::Const(Value::bool(op == BinaryOp::And)), Ty::Bool, node))
    }
}
