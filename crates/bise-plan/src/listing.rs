//! Orders a body's instructions for a loop over levels: what is done once, what is carried from level to level,
//! what is loaded first, and what is done only if a select needs it.

use crate::branches::{BranchId, Branches, Scope, Taker};
use crate::guards::{self, Guard};
use crate::{Body, Inst, Schedule, Test, ValueId};
use bise_ir::{Axis, UnaryOp};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// Values that are the same at all levels.
    pub once: Vec<ValueId>,
    /// What gives the carried values at the first level.
    pub first: Vec<Entry>,
    /// Pairs of a value, and what it will be at the next level.
    pub carried: Vec<(ValueId, ValueId)>,
    pub each_level: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Value(ValueId),
    Branch(Branch),
}

/// Entries that run only where all of `tests` hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub tests: Vec<Test>,
    /// The values in it that are used after it. If it does not run, nothing depends on them.
    pub results: Vec<ValueId>,
    /// Selects after it that choose a result just where it is computed, each with its other arm, which is known before.
    /// A thread that starts the result as that arm need not select.
    pub merges: Vec<Merge>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    pub select: ValueId,
    pub result: ValueId,
    pub otherwise: ValueId,
}

impl Branch {
    /// Whether it runs only for NaNs, as the library's power behind a cheap one does.
    pub fn is_rare(&self, body: &Body) -> bool {
        self.tests.iter().any(|test| test.holds && matches!(body[test.condition], Inst::Unary(UnaryOp::IsNan, _)))
    }
}

impl Listing {
    /// For a loop along `axis` that a compiler will vectorise, or that must not be rearranged.
    pub fn plain(body: &Body, axis: Option<Axis>) -> Self {
        let varying = body.varying(axis);
        let (each_level, once): (Vec<_>, _) = body.values().partition(|id| varying[id.index()]);
        Self { once, each_level: each_level.into_iter().map(Entry::Value).collect(), ..Self::default() }
    }

    /// For a GPU thread that walks `level` upwards.
    pub fn walking(body: &Body, level: Option<Axis>, schedule: &Schedule) -> Self {
        Self::new(body, level, schedule, Taker::Thread)
    }

    /// For a thread whose loop carries nothing but a sweep's state.
    pub fn stepping(body: &Body, level: Option<Axis>, schedule: &Schedule) -> Self {
        Self::walking(body, level, &Schedule { walk_columns: 0, ..*schedule })
    }

    /// For a vector of points along `axis`, which skips a branch that no lane takes.
    pub fn in_lanes(body: &Body, axis: Option<Axis>, schedule: &Schedule) -> Self {
        Self::new(body, axis, &Schedule { walk_columns: 0, early_loads: 0, ..*schedule }, Taker::Vector)
    }

    pub fn has_branches(&self) -> bool {
        self.each_level.iter().any(|entry| matches!(entry, Entry::Branch(_)))
    }

    fn new(body: &Body, level: Option<Axis>, schedule: &Schedule, taker: Taker) -> Self {
        // Without a loop, nothing is worth doing ahead of it.
        let has_routines = body.insts.iter().any(Inst::is_slow);
        let varying = if level.is_none() && has_routines { vec![true; body.insts.len()] } else { body.varying(level) };
        let guards = guards::of_body(body);
        let branches =
            if schedule.lazy_loads == 0 { Branches::none(body) } else { Branches::of(body, &guards, &varying, taker) };
        let is_eager = |id: ValueId| branches.scope(id).is_none();

        // A value that this level does not need may come from a branch that was skipped. The next level cannot use that.
        let mut is_exact: Vec<bool> = Vec::with_capacity(body.insts.len());
        for id in body.values() {
            let has_exact_operands = body[id].operands().iter().all(|operand| is_exact[operand.index()]);
            is_exact.push(is_eager(id) && (has_exact_operands || guards[&id].is_empty()));
        }

        let next = next_level(body, level);
        let reads = body.tainted(|inst| matches!(inst, Inst::Load { .. } | Inst::Tile { .. }));
        let may_carry = schedule.walk_columns != 0 && level.is_some();
        let (mut wanted, mut carried) = (vec![false; body.insts.len()], Vec::new());
        let mut pending: Vec<_> = body.writes.iter().map(|write| write.value).collect();
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut wanted[id.index()], true) {
                continue;
            }
            let worth_carrying = may_carry && varying[id.index()] && reads[id.index()];
            match next[id.index()].filter(|&next| worth_carrying && is_eager(id) && is_exact[next.index()]) {
                Some(next) => {
                    carried.push((id, next));
                    pending.push(next);
                }
                None => pending.extend(inputs(body, &branches, id)),
            }
        }
        carried.sort_unstable();

        let is_once = |id: &ValueId| !varying[id.index()] && is_eager(*id);
        let once: Vec<_> = body.values().filter(is_once).collect();
        let mut at_first = vec![false; body.insts.len()];
        pending.extend(carried.iter().map(|&(id, _)| id));
        while let Some(id) = pending.pop() {
            if !is_once(&id) && !std::mem::replace(&mut at_first[id.index()], true) {
                pending.extend(inputs(body, &branches, id));
            }
        }
        let first = Order::new(body, &branches, at_first, schedule).entries(None);
        once.iter().chain(carried.iter().map(|(id, _)| id)).for_each(|id| wanted[id.index()] = false);
        let each_level = Order::new(body, &branches, wanted, schedule).entries(None);
        Self { once, first, carried, each_level }
    }
}

/// What must be known before a value is computed.
fn inputs(body: &Body, branches: &Branches, id: ValueId) -> impl Iterator<Item = ValueId> {
    body[id].operands().into_iter().chain(branches.tests_around(id).map(|test| test.condition))
}

struct Order<'a> {
    body: &'a Body,
    branches: &'a Branches,
    early_loads: bool,
    /// The values in each scope, with those of the branches in it, and the results of each branch.
    inside: FxHashMap<Scope, Vec<ValueId>>,
    results: FxHashMap<BranchId, Vec<ValueId>>,
    /// For each value, its users, or `None` for a write.
    users: Vec<SmallVec<[Option<ValueId>; 2]>>,
    /// The values that are yet to be placed.
    wanted: Vec<bool>,
}

impl<'a> Order<'a> {
    fn new(body: &'a Body, branches: &'a Branches, wanted: Vec<bool>, schedule: &Schedule) -> Self {
        let mut inside: FxHashMap<Scope, Vec<ValueId>> = FxHashMap::default();
        let mut results: FxHashMap<BranchId, Vec<ValueId>> = FxHashMap::default();
        for id in body.values().filter(|id| wanted[id.index()]) {
            branches.around(id).map(Some).chain([None]).for_each(|scope| inside.entry(scope).or_default().push(id));
            let operands = body[id].operands().into_iter().map(|operand| (operand, branches.scope(id)));
            let tests = branches.around(id).flat_map(|branch| {
                branches.tests(branch).iter().map(move |test| (test.condition, branches.outer(branch)))
            });
            for (input, user) in operands.chain(tests) {
                let holds_user =
                    |branch| std::iter::successors(user, |&own| branches.outer(own)).any(|own| own == branch);
                for branch in branches.around(input).take_while(|&branch| !holds_user(branch)) {
                    results.entry(branch).or_default().push(input);
                }
            }
        }
        let mut users = vec![SmallVec::new(); body.insts.len()];
        body.writes.iter().for_each(|write| users[write.value.index()].push(None));
        body.values().for_each(|id| inputs(body, branches, id).for_each(|input| users[input.index()].push(Some(id))));
        let early_loads = schedule.early_loads != 0;
        Self { body, branches, early_loads, inside, results, users, wanted }
    }

    fn entries(&mut self, scope: Scope) -> Vec<Entry> {
        let mut members = self.inside.get(&scope).cloned().unwrap_or_default();
        members.retain(|&id| self.branches.scope(id) == scope);
        // For each value, the longest chain of those in this scope for which `counts` holds.
        let chains = |counts: &dyn Fn(ValueId) -> bool| {
            let mut lengths: FxHashMap<ValueId, usize> = FxHashMap::default();
            for &id in &members {
                let longest = self.body[id].operands().iter().filter_map(|operand| lengths.get(operand)).max().copied();
                lengths.insert(id, longest.unwrap_or(0) + usize::from(counts(id)));
            }
            lengths
        };
        let is_load = |id: ValueId| self.body[id].is_load();
        let waits = chains(&is_load);
        let loads = members.iter().copied().filter(|&id| self.early_loads && is_load(id)).sorted_by_key(|id| waits[id]);
        if self.early_loads {
            // A routine has a branch, and the compiler moves a load past it unless its value is used before.
            let ends_branch =
                |id: ValueId| self.body[id].operands().iter().any(|&operand| self.child(operand, scope).is_some());
            let stalls = chains(&|id| self.body[id].is_slow() || ends_branch(id));
            members.sort_by_key(|id| stalls[id]);
        }
        let mut entries = Vec::new();
        let rest = self.inside.get(&scope).cloned().unwrap_or_default();
        loads.chain(members).chain(rest).for_each(|id| self.place(id, scope, &mut entries));
        entries
    }

    /// The branch directly in `scope` that holds `id`.
    fn child(&self, id: ValueId, scope: Scope) -> Option<BranchId> {
        self.branches.around(id).find(|&branch| self.branches.outer(branch) == scope)
    }

    /// Appends `id`, or the branch that holds it, after what that needs. All else that this scope needs is placed.
    fn place(&mut self, id: ValueId, scope: Scope, entries: &mut Vec<Entry>) {
        if !self.wanted[id.index()] {
            return;
        }
        let (body, branches) = (self.body, self.branches);
        let Some(branch) = self.child(id, scope) else {
            body[id].operands().into_iter().for_each(|operand| self.place(operand, scope, entries));
            self.wanted[id.index()] = false;
            return entries.push(Entry::Value(id));
        };
        let mut needed: Vec<_> = branches.tests(branch).iter().map(|test| test.condition).collect();
        needed.extend(self.inside[&Some(branch)].iter().flat_map(|&value| inputs(body, branches, value)));
        needed.retain(|&input| self.child(input, scope) != Some(branch));
        needed.into_iter().for_each(|input| self.place(input, scope, entries));
        let results = self.results.remove(&branch).into_iter().flatten().sorted().dedup().collect_vec();
        let merges = results.iter().filter_map(|&result| self.merge(result, scope)).collect();
        let tests = branches.tests(branch).to_vec();
        entries.push(Entry::Branch(Branch { tests, results, merges, entries: self.entries(Some(branch)) }));
    }

    fn merge(&self, result: ValueId, scope: Scope) -> Option<Merge> {
        let [Some(select)] = self.users[result.index()][..] else { return None };
        let Inst::Select(condition, a, b) = self.body[select] else { return None };
        let otherwise = if a == result { b } else { a };
        let is_tested = |test: &Test| self.branches.tests_around(result).any(|own| own == *test);
        let is_known = self.body[otherwise].is_free() || !self.wanted[otherwise.index()];
        let tests = guards::in_arm(self.body, &Guard::new(), Test { condition, holds: a == result });
        let is_whole = tests.len() < guards::MOST_TESTS && tests.iter().all(is_tested);
        let is_here = self.branches.scope(select) == scope;
        (condition != result && is_known && is_whole && is_here).then_some(Merge { select, result, otherwise })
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
