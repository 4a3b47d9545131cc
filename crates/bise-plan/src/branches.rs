//! Sorts a body's values into nested branches, which run only where their tests hold.
//!
//! The values whose [guards](crate::guards) have a test in common share one branch, whichever selects use them. If a
//! value outside lies on a path between two of them, they take several branches, one after the other. A value whose
//! branch did not run has a harmless stand-in, on which no result depends.

use crate::guards::{Guard, Test};
use crate::{Body, Inst, ValueId};
use bise_ir::BinaryOp;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// So many operations in routines pay for a branch, even if the other arm has work too.
const DEAR_ROUTINES: u32 = 24;
/// So many of any kind do, and they are also worth making a load wait for.
const DEAR_ARM: u32 = 100;
/// Each test that is tried takes a walk through its scope, so a huge body gets few.
const VISITS: usize = 4_000_000;

bise_ir::id!(BranchId);

/// The branch in which a value is computed, if any.
pub type Scope = Option<BranchId>;

/// What decides whether a branch runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Taker {
    Thread,
    /// Asking whether any lane takes it costs as much as a division.
    Vector,
}

#[derive(Debug, Default)]
pub struct Branches {
    /// Each branch's tests, and the scope around it.
    list: Vec<(Guard, Scope)>,
    scopes: Vec<Scope>,
}

#[derive(Clone, Copy, Default)]
struct Work {
    values: usize,
    loads: u32,
    /// Operations in all, and those in routines.
    operations: u32,
    routines: u32,
}

impl Work {
    fn add(&mut self, inst: &Inst, varies: bool) {
        self.values += 1;
        if varies {
            self.loads += u32::from(inst.is_load());
            self.operations += inst.operations();
            self.routines += if inst.is_slow() { inst.operations() } else { 0 };
        }
    }

    fn is_nothing(self) -> bool {
        self.loads == 0 && self.routines == 0
    }

    fn is_dear(self) -> bool {
        self.operations >= DEAR_ARM || (self.routines >= DEAR_ROUTINES && self.loads == 0)
    }
}

impl Branches {
    pub fn none(body: &Body) -> Self {
        Self { list: Vec::new(), scopes: vec![None; body.insts.len()] }
    }

    /// The values that are not `varying` are computed before a loop, unless a test that varies can spare them.
    pub fn of(body: &Body, guards: &FxHashMap<ValueId, Guard>, varying: &[bool], taker: Taker) -> Self {
        let open =
            body.values().map(|id| if body[id].is_free() { Guard::new() } else { guards[&id].clone() }).collect();
        let rests = body.values().filter_map(|id| Some(rest_of_region(body, varying, id)?.0)).collect();
        let mut sorter = Sorter { body, varying, taker, open, rests, visits: 0, branches: Self::none(body) };
        sorter.divide(None, body.values().collect());

        // Under a condition that holds for whole columns, a branch may be the common case.
        let mut branches = sorter.branches;
        let mut is_early = vec![false; body.insts.len()];
        for id in body.values().rev().filter(|id| !varying[id.index()]) {
            let varies = |test: Test| varying[test.condition.index()];
            if is_early[id.index()] || !branches.tests_around(id).any(varies) {
                branches.scopes[id.index()] = None;
                body[id].operands().iter().for_each(|operand| is_early[operand.index()] = true);
            }
        }
        branches
    }

    pub fn scope(&self, id: ValueId) -> Scope {
        self.scopes[id.index()]
    }

    pub fn tests(&self, branch: BranchId) -> &[Test] {
        &self.list[branch.index()].0
    }

    pub fn outer(&self, branch: BranchId) -> Scope {
        self.list[branch.index()].1
    }

    /// The branches that hold a value, from the inside out.
    pub fn around(&self, id: ValueId) -> impl Iterator<Item = BranchId> {
        std::iter::successors(self.scope(id), |&branch| self.outer(branch))
    }

    pub fn tests_around(&self, id: ValueId) -> impl Iterator<Item = Test> {
        self.around(id).flat_map(|branch| self.tests(branch)).copied()
    }
}

/// A field that is computed again in a region is still read outside it, where few neighbours lie. This gives that load.
pub fn rest_of_region(body: &Body, varying: &[bool], select: ValueId) -> Option<(Test, ValueId)> {
    let Inst::Select(condition, a, b) = body[select] else { return None };
    let Inst::Binary(BinaryOp::Lt, coord, bound) = body[condition] else { return None };
    let Inst::Bound(bound) = body[bound] else { return None };
    let is_fixed = |id: ValueId| !varying[id.index()];
    if !is_fixed(coord) && !matches!(body[coord], Inst::Select(_, a, b) if is_fixed(a) && is_fixed(b)) {
        return None;
    }
    let holds = match (&body[a], &body[b]) {
        // The field is a copy of another, and the shorter side is the rest.
        (Inst::Load { coords, .. }, Inst::Load { .. }) => coords.iter().find_map(|&at| match body[at] {
            Inst::Clamp { range, owner: None, .. } if !body[coord].is_free() => {
                Some(bound - range.start < range.end - bound)
            }
            _ => None,
        })?,
        (Inst::Load { .. }, _) => true,
        (_, Inst::Load { .. }) => false,
        _ => return None,
    };
    Some((Test { condition, holds }, if holds { a } else { b }))
}

struct Sorter<'a> {
    body: &'a Body,
    varying: &'a [bool],
    taker: Taker,
    /// For each value, the tests of its guard that have not been tried for it.
    open: Vec<Guard>,
    rests: FxHashSet<Test>,
    visits: usize,
    branches: Branches,
}

impl Sorter<'_> {
    /// Moves some of a scope's values to new branches in it, those with the most work first.
    fn divide(&mut self, scope: Scope, members: Vec<ValueId>) {
        let whole = self.work_by_test(&members);
        let mut made: Vec<(BranchId, Vec<ValueId>)> = Vec::new();
        while self.visits < VISITS {
            self.visits += members.len();
            let free: Vec<_> = members.iter().copied().filter(|&id| self.branches.scope(id) == scope).collect();
            let pays = |test: Test, work: Work| self.pays(test, work, &whole);
            let candidates = self.work_by_test(&free).into_iter().filter(|&(test, work)| pays(test, work));
            let Some((test, _)) = candidates.max_by_key(|(_, work)| (work.operations + work.loads, work.values)) else {
                break;
            };
            for turn in self.turns(scope, &members, test) {
                let mut work = Work::default();
                for &id in &turn {
                    work.add(&self.body[id], self.varying[id.index()]);
                    self.open[id.index()].retain(|other| *other != test);
                }
                if let Some(branch) = scope.filter(|_| turn.len() == members.len()) {
                    self.branches.list[branch.index()].0.push(test);
                } else if self.pays(test, work, &whole) {
                    let branch = BranchId::new(self.branches.list.len());
                    self.branches.list.push(([test].into_iter().collect(), scope));
                    turn.iter().for_each(|id| self.branches.scopes[id.index()] = Some(branch));
                    made.push((branch, turn));
                }
            }
        }
        made.into_iter().for_each(|(branch, members)| self.divide(Some(branch), members));
    }

    fn work_by_test(&self, values: &[ValueId]) -> BTreeMap<Test, Work> {
        let mut works: BTreeMap<Test, Work> = BTreeMap::new();
        for &id in values {
            for &test in &self.open[id.index()] {
                works.entry(test).or_default().add(&self.body[id], self.varying[id.index()]);
            }
        }
        works
    }

    /// Little work pays only if the other arm has none, as in `where(rare, x + extra, x)`: loads in two arms would
    /// wait for memory one after the other.
    fn pays(&self, test: Test, work: Work, whole: &BTreeMap<Test, Work>) -> bool {
        let other = whole.get(&Test { holds: !test.holds, ..test }).copied().unwrap_or_default();
        let skips = |id: ValueId| {
            !self.varying[id.index()]
                && matches!(self.body[id], Inst::Binary(BinaryOp::Ne, entry, _) if self.body.ty(entry).is_integer())
        };
        let is_skip_guard =
            skips(test.condition) || matches!(self.body[test.condition], Inst::Select(_, a, b) if skips(a) && skips(b));
        match self.taker {
            _ if work.is_dear() => true,
            _ if is_skip_guard => false,
            Taker::Vector => work.routines >= DEAR_ROUTINES,
            Taker::Thread if work.loads > 0 && self.rests.contains(&test) => true,
            Taker::Thread if work.loads == 1 && work.routines == 0 => false,
            Taker::Thread => !work.is_nothing() && other.is_nothing(),
        }
    }

    /// The scope's own values that have `test`, in as few groups as can each run in one go, as late as possible.
    fn turns(&self, scope: Scope, members: &[ValueId], test: Test) -> Vec<Vec<ValueId>> {
        // A branch that has been made is one unit, which its first value stands for.
        let mut firsts = FxHashMap::default();
        let mut unit = |id: ValueId| match self.branches.scope(id) {
            inner if inner == scope => id,
            inner => *firsts.entry(inner).or_insert(id),
        };
        let units: FxHashMap<ValueId, ValueId> = members.iter().map(|&id| (id, unit(id))).collect();
        let mut needs: FxHashMap<ValueId, SmallVec<[ValueId; 4]>> = FxHashMap::default();
        let mut users: FxHashMap<ValueId, usize> = FxHashMap::default();
        for &id in members {
            // Waiting for tests that are not tried yet keeps later branches free of cycles.
            let tests = self.open[id.index()].iter().copied().chain(self.branches.tests_around(id));
            let inputs = self.body[id].operands().into_iter().chain(tests.map(|test| test.condition));
            for &input in inputs.filter_map(|input| units.get(&input)).filter(|&&input| input != units[&id]) {
                needs.entry(units[&id]).or_default().push(input);
                *users.entry(input).or_default() += 1;
            }
        }

        let is_in = |id: ValueId| self.branches.scope(id) == scope && self.open[id.index()].contains(&test);
        let mut ready: Vec<_> =
            members.iter().copied().filter(|id| units[id] == *id && !users.contains_key(id)).collect();
        // How many of the groups must run after each unit.
        let mut later: FxHashMap<ValueId, usize> = FxHashMap::default();
        while let Some(user) = ready.pop() {
            let own = *later.entry(user).or_default();
            for &input in needs.get(&user).into_iter().flatten() {
                let count = later.entry(input).or_default();
                *count = (*count).max(own + usize::from(is_in(user) && !is_in(input)));
                let waiting = users.entry(input).or_default();
                *waiting -= 1;
                ready.extend((*waiting == 0).then_some(input));
            }
        }
        let mut turns: BTreeMap<usize, Vec<ValueId>> = BTreeMap::new();
        members.iter().filter(|&&id| is_in(id)).for_each(|&id| turns.entry(later[&id]).or_default().push(id));
        turns.into_values().collect()
    }
}
