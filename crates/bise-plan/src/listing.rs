//! Orders a body's instructions for a loop over levels: what is done once, what is carried from level to level,
//! what is loaded first, and what is done only if a select needs it.

use crate::{Body, Inst, Schedule, ValueId};
use bise_ir::{Axis, BinaryOp};
use rustc_hash::FxHashMap;

#[derive(Debug, Default)]
pub struct Listing {
    /// Values that are the same at all levels.
    pub once: Vec<ValueId>,
    /// What gives the carried values at the first level.
    pub first: Vec<ValueId>,
    /// Pairs of a value, and what it will be at the next level.
    pub carried: Vec<(ValueId, ValueId)>,
    pub each_level: Vec<Step>,
}

#[derive(Debug)]
pub enum Step {
    Value(ValueId),
    /// A select, one branch of which is computed only if it is taken.
    Branch {
        select: ValueId,
        when: bool,
        steps: Vec<Step>,
    },
}

/// The lazy select in whose branch a value is computed, if any.
type Scope = Option<ValueId>;

struct Order<'a> {
    body: &'a Body,
    early_loads: bool,
    scopes: Vec<Scope>,
    /// For each lazy select, the condition's value for which its branch runs.
    lazy: FxHashMap<ValueId, bool>,
    wanted: Vec<bool>,
}

impl Listing {
    /// For a loop along `axis` that a compiler will vectorise, or that must not be rearranged.
    pub fn plain(body: &Body, axis: Option<Axis>) -> Self {
        let varying = body.varying(axis);
        let (each_level, once): (Vec<_>, _) = body.values().partition(|id| varying[id.index()]);
        Self { once, each_level: each_level.into_iter().map(Step::Value).collect(), ..Self::default() }
    }

    /// For a GPU thread that walks `level` upwards.
    pub fn walking(body: &Body, level: Option<Axis>, schedule: &Schedule) -> Self {
        let varying = body.varying(level);
        let lazy = if schedule.lazy_loads == 0 { FxHashMap::default() } else { lazy_selects(body, &varying) };
        let mut scopes = scopes(body, &lazy);
        // Under a condition that holds for whole columns, a branch may be the common case.
        for id in body.values().rev().filter(|id| !varying[id.index()]) {
            let enclosing = std::iter::successors(scopes[id.index()], |select| scopes[select.index()]);
            let mut conditions = enclosing.filter_map(|select| body[select].operands().first().copied());
            if !conditions.any(|condition| varying[condition.index()]) {
                scopes[id.index()] = None;
            }
        }

        let next = next_level(body, level);
        let reads = body.tainted(|inst| matches!(inst, Inst::Load { .. } | Inst::Tile { .. }));
        let (mut wanted, mut carried) = (vec![false; body.insts.len()], Vec::new());
        let mut pending: Vec<_> = body.writes.iter().map(|write| write.value).collect();
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut wanted[id.index()], true) {
                continue;
            }
            let is_eager = |id: ValueId| scopes[id.index()].is_none();
            let worth_carrying = schedule.walk_columns != 0 && varying[id.index()] && reads[id.index()];
            match next[id.index()].filter(|&next| worth_carrying && is_eager(id) && is_eager(next)) {
                Some(next) => {
                    carried.push((id, next));
                    pending.push(next);
                }
                None => pending.extend(body[id].operands()),
            }
        }
        carried.sort_unstable();

        let is_once = |id: &ValueId| !varying[id.index()] && scopes[id.index()].is_none();
        let once: Vec<_> = body.values().filter(is_once).collect();
        let mut at_first = vec![false; body.insts.len()];
        carried.iter().for_each(|(id, _)| at_first[id.index()] = true);
        for id in body.values().rev() {
            if at_first[id.index()] {
                body[id].operands().iter().for_each(|operand| at_first[operand.index()] = true);
            }
        }
        let first = body.values().filter(|id| at_first[id.index()] && !is_once(id)).collect();
        once.iter().chain(carried.iter().map(|(id, _)| id)).for_each(|id| wanted[id.index()] = false);
        let mut order = Order { body, early_loads: schedule.early_loads != 0, scopes, lazy, wanted };
        Self { once, first, carried, each_level: order.steps(None) }
    }
}

impl Order<'_> {
    fn steps(&mut self, scope: Scope) -> Vec<Step> {
        let mut members: Vec<_> =
            self.body.values().filter(|id| self.scopes[id.index()] == scope && self.wanted[id.index()]).collect();
        // How many loads must arrive, one after the other, before each value is known.
        let mut waits = vec![0; self.body.insts.len()];
        let is_load = |id: ValueId| matches!(self.body[id], Inst::Load { .. });
        for &id in &members {
            let longest = self.body[id].operands().iter().map(|operand| waits[operand.index()]).max();
            waits[id.index()] = longest.unwrap_or(0) + usize::from(is_load(id));
        }
        let mut loads: Vec<_> = members.iter().copied().filter(|&id| self.early_loads && is_load(id)).collect();
        loads.sort_by_key(|id| waits[id.index()]);
        // A slow operation has a branch, and the compiler moves a load past it unless its value is used before.
        let mut stalls = vec![0; self.body.insts.len()];
        for &id in members.iter().filter(|_| self.early_loads) {
            let longest = self.body[id].operands().iter().map(|operand| stalls[operand.index()]).max();
            stalls[id.index()] =
                longest.unwrap_or(0) + usize::from(self.body[id].is_slow() || self.lazy.contains_key(&id));
        }
        members.sort_by_key(|id| stalls[id.index()]);
        let mut steps = Vec::new();
        loads.into_iter().chain(members).for_each(|id| self.place(id, scope, &mut steps));
        steps
    }

    /// Appends `id` after what it needs of this scope. What it needs of outer scopes is placed already.
    fn place(&mut self, id: ValueId, scope: Scope, steps: &mut Vec<Step>) {
        if self.scopes[id.index()] != scope || !std::mem::take(&mut self.wanted[id.index()]) {
            return;
        }
        self.body[id].operands().into_iter().for_each(|operand| self.place(operand, scope, steps));
        let Some(&when) = self.lazy.get(&id) else { return steps.push(Step::Value(id)) };
        let is_inside = |value: ValueId| {
            std::iter::successors(self.scopes[value.index()], |select| self.scopes[select.index()]).any(|s| s == id)
        };
        let inside = self.body.values().filter(|&value| self.wanted[value.index()] && is_inside(value));
        let needed: Vec<_> = inside.flat_map(|value| self.body[value].operands()).collect();
        needed.into_iter().for_each(|operand| self.place(operand, scope, steps));
        let branch = self.steps(Some(id));
        steps.push(Step::Branch { select: id, when, steps: branch });
    }
}

/// For each value, the one that is the same expression one level further on.
fn next_level(body: &Body, level: Option<Axis>) -> Vec<Option<ValueId>> {
    let ids: FxHashMap<&Inst, ValueId> = body.insts.iter().zip(body.values()).collect();
    let mut next: Vec<Option<ValueId>> = Vec::new();
    for inst in &body.insts {
        let moved = match *inst {
            Inst::Coord { axis, offset } if Some(axis) == level => Some(Inst::Coord { axis, offset: offset + 1 }),
            _ if inst.operands().iter().any(|operand| next[operand.index()].is_none()) => None,
            _ => Some(inst.map(|operand| next[operand.index()].unwrap_or(operand))),
        };
        next.push(moved.and_then(|moved| ids.get(&moved).copied()));
    }
    next
}

/// The innermost scope around all uses of each value.
fn scopes(body: &Body, lazy: &FxHashMap<ValueId, bool>) -> Vec<Scope> {
    let mut scopes: Vec<Option<Scope>> = vec![None; body.insts.len()];
    body.writes.iter().for_each(|write| scopes[write.value.index()] = Some(None));
    for id in body.values().rev() {
        let own = scopes[id.index()].flatten();
        for (position, operand) in body[id].operands().into_iter().enumerate() {
            let in_branch = lazy.get(&id).is_some_and(|&when| position == if when { 1 } else { 2 });
            let mut a = if in_branch { Some(id) } else { own };
            let mut b = scopes[operand.index()].unwrap_or(a);
            // An inner scope's select comes before the outer one's.
            while a != b {
                match (a, b) {
                    (Some(x), Some(y)) if x < y => a = scopes[x.index()].flatten(),
                    (Some(_), Some(y)) => b = scopes[y.index()].flatten(),
                    _ => (a, b) = (None, None),
                }
            }
            scopes[operand.index()] = Some(a);
        }
    }
    scopes.into_iter().map(Option::flatten).collect()
}

/// The selects with one branch that needs loads or slow operations of its own, and one that needs none: `where(rare, x + extra, x)`.
fn lazy_selects(body: &Body, varying: &[bool]) -> FxHashMap<ValueId, bool> {
    let is_skip_guard = |condition: ValueId| {
        matches!(body[condition], Inst::Binary(BinaryOp::Ne, entry, _) if body.ty(entry).is_integer())
            && !varying[condition.index()]
    };
    let is_rest = |condition: ValueId, rest: ValueId, region: ValueId| {
        matches!(body[condition], Inst::Binary(BinaryOp::Lt, _, bound) if matches!(body[bound], Inst::Bound(_)))
            && !varying[condition.index()]
            && matches!(body[rest], Inst::Load { .. })
            && !matches!(body[region], Inst::Load { .. })
    };
    let mut lazy: FxHashMap<ValueId, bool> = FxHashMap::default();
    for id in body.values().filter(|id| varying[id.index()]) {
        let Inst::Select(condition, a, b) = body[id] else { continue };
        let own_work = |when: bool| {
            let scopes = scopes(body, &lazy.clone().into_iter().chain([(id, when)]).collect());
            let own = body.values().filter(|value| scopes[value.index()] == Some(id) && varying[value.index()]);
            let work = |value: ValueId| match body[value] {
                Inst::Load { .. } => 1,
                ref inst => 2 * usize::from(inst.is_slow()),
            };
            own.map(work).sum::<usize>()
        };
        // The search is quadratic, so the selects of a huge body stay eager.
        if body.insts.len() < 4000 && !is_skip_guard(condition) {
            match (own_work(true), own_work(false)) {
                (2.., 0) => lazy.insert(id, true),
                (0, 2..) => lazy.insert(id, false),
                // A field that is computed again in a region is still read outside it, where few neighbours lie.
                (1, _) if is_rest(condition, a, b) => lazy.insert(id, true),
                (_, 1) if is_rest(condition, b, a) => lazy.insert(id, false),
                _ => None,
            };
        }
    }
    lazy
}
