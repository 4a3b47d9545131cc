//! Turns a choice between two neighbours' values into the value at the chosen neighbour, as in upwind schemes.
//!
//! Where a select's arms do the same operations on gathers from the same fields, the select moves down to the indices
//! and coefficients. The chosen arm's operations get the same operands as before, and half of the gathers go.

use crate::body::Builder;
use crate::guards::{self, Guard, Test};
use crate::{Body, Inst, ValueId, Write};
use bise_ir::{Axis, BinaryOp};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The gathers now wait for the condition. So many fewer make up for that, if they are also this part of all loads.
const FEWEST_SPARED: usize = 4;
const SMALLEST_PART: usize = 7;
/// Each condition that is tried copies the body.
const MOST_CONDITIONS: usize = 8;

pub fn run(mut body: Body, level: Option<Axis>) -> Body {
    for _ in 0..MOST_CONDITIONS {
        match merged(&body, level) {
            Some(shorter) => body = shorter,
            None => break,
        }
    }
    body
}

fn merged(body: &Body, level: Option<Axis>) -> Option<Body> {
    let varying = body.varying(level);
    let is_index = |at: &ValueId| matches!(body[*at], Inst::Clamp { .. }) && !varying[at.index()];
    let is_gather = |inst: &Inst| matches!(inst, Inst::Load { coords, .. } if coords.iter().any(is_index));
    let gathers = body.tainted(is_gather);
    let condition = |id: ValueId| match body[id] {
        Inst::Select(condition, a, b) if [a, b].iter().all(|arm| gathers[arm.index()] && varying[arm.index()]) => {
            is_alike(body, a, b).then_some(condition)
        }
        _ => None,
    };
    let conditions = body.values().rev().filter_map(condition).unique().take(MOST_CONDITIONS).collect_vec();
    let guards = (!conditions.is_empty()).then(|| guards::of_body(body))?;
    conditions.into_iter().find_map(|condition| {
        let tests = [true, false].map(|holds| guards::in_arm(body, &Guard::new(), Test { condition, holds }));
        let (new, ids, pairs) = Default::default();
        let mut merger = Merger { old: body, varying: &varying, guards: &guards, condition, tests, new, ids, pairs };
        body.values().for_each(|id| merger.copy(id));
        let writes = body.writes.iter().map(|write| Write { value: merger.ids[write.value.index()], ..*write });
        let shorter = Body { writes: writes.collect(), ..merger.new.body }.pruned();
        (shorter.loads() + FEWEST_SPARED.max(body.loads().div_ceil(SMALLEST_PART)) <= body.loads()).then_some(shorter)
    })
}

/// Whether they differ in their operands alone.
fn is_alike(body: &Body, a: ValueId, b: ValueId) -> bool {
    let types = |id: ValueId| body[id].operands().into_iter().chain([id]).map(|id| body.ty(id));
    body[a].map(|_| ValueId(0)) == body[b].map(|_| ValueId(0)) && types(a).eq(types(b))
}

struct Merger<'a> {
    old: &'a Body,
    varying: &'a [bool],
    guards: &'a FxHashMap<ValueId, Guard>,
    condition: ValueId,
    /// What holds in each arm.
    tests: [Guard; 2],
    new: Builder,
    ids: Vec<ValueId>,
    pairs: FxHashMap<[ValueId; 2], ValueId>,
}

impl Merger<'_> {
    fn add(&mut self, inst: Inst, like: ValueId) -> ValueId {
        self.new.add(inst, self.old.ty(like), self.old.nodes[like.index()])
    }

    fn copy(&mut self, id: ValueId) {
        let value = match self.old[id] {
            Inst::Select(condition, a, b) if condition == self.condition => self.chosen([a, b]),
            ref inst => self.add(inst.map(|operand| self.ids[operand.index()]), id),
        };
        self.ids.push(value);
    }

    fn chosen(&mut self, arms @ [a, b]: [ValueId; 2]) -> ValueId {
        if a == b {
            return self.ids[a.index()];
        }
        if let Some(&known) = self.pairs.get(&arms) {
            return known;
        }
        let inst = if self.merges(arms) {
            let mut others = self.old[b].operands().into_iter();
            self.old[a].map(|operand| self.chosen([operand, others.next().unwrap_or(operand)]))
        } else {
            let [condition, a, b] = [self.condition, a, b].map(|id| self.ids[id.index()]);
            Inst::Select(condition, a, b)
        };
        let value = self.add(inst, a);
        self.pairs.insert(arms, value);
        value
    }

    fn merges(&self, arms @ [a, b]: [ValueId; 2]) -> bool {
        let (old, varies) = (self.old, |id: ValueId| self.varying[id.index()]);
        let is_own = |(arm, tests): (&ValueId, &Guard)| tests.iter().all(|test| self.guards[arm].contains(test));
        let is_spared = varies(a) && varies(b) && arms.iter().zip(&self.tests).all(is_own);
        // A coordinate stays a clamp, and so inside its field. One that moves with the level is better carried.
        let is_index = |(x, y): (ValueId, ValueId)| {
            x == y || (matches!(old[x], Inst::Clamp { .. }) && is_alike(old, x, y) && !varies(x) && !varies(y))
        };
        is_alike(old, a, b)
            && match old[a] {
                Inst::Clamp { .. } => true,
                // So that the rest of a region is still known as such.
                Inst::Binary(BinaryOp::Lt, _, bound) if matches!(old[bound], Inst::Bound(_)) => true,
                Inst::Load { .. } => is_spared && old[a].operands().into_iter().zip(old[b].operands()).all(is_index),
                _ => is_spared,
            }
    }
}
