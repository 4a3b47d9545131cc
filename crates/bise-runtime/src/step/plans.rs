//! A function's plans, as a tree. A node is a state between two launches, and an edge is what happened until the next.
//!
//! Sequences that begin alike share their first edges. A new one branches off at the last node that it passed, and is
//! planned with what that node owes.

use super::buffers::Overlap;
use super::counts::{BATCHED, BRANCHES, DROPPED, FUSED, HEAD_STARTS, OWED, RECOMPUTED, REPEATED};
use super::group::{Bound, Group};
use crate::background::side_by_side;
use crate::statistics::Counter;
use crate::{Cancel, Engine, Routine, engine, lock};
use bise_ir::Result;
use bise_opt::{Decision, Event, Prices, Sequence, Unit};
use bise_plan::Schedule;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A function keeps plans for so many sequences.
const MOST_SEQUENCES: usize = 32;
/// So many sequences that ran without a plan are remembered.
const MOST_STRANGERS: usize = 16;

/// What happened, as far as a plan depends on it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Seen {
    /// With the buffer for each used field, and the overlaps that new buffers brought.
    Call {
        routine: Identity,
        buffers: Vec<usize>,
        overlaps: Vec<Overlap>,
        /// The number of its first scalar. A call that repeats an earlier one has the same.
        scalars: usize,
        /// The buffers that inner steps have declared dead since the last call.
        dead: Vec<usize>,
    },
    Look(Vec<usize>),
    /// With the dead buffers.
    End(Vec<usize>),
}

#[derive(Clone)]
pub struct Identity(pub Arc<Routine>);

#[derive(Default)]
pub struct Node {
    /// What must run to leave memory as the calls so far would have.
    pub owed: Vec<Bound>,
    /// How often a known sequence has ended here.
    pub replays: AtomicU64,
    edges: Mutex<Vec<Arc<Edge>>>,
}

pub struct Edge {
    events: Vec<Seen>,
    pub group: Group,
    pub next: Arc<Node>,
    pub counters: Vec<&'static Counter>,
}

#[derive(Default)]
pub struct Steps {
    pub assignments: super::Assignments,
    pub transfers: super::Transfers,
    tree: Mutex<Tree>,
    prices: Mutex<Prices>,
}

#[derive(Default)]
struct Tree {
    root: Arc<Node>,
    /// Each with its engine and its last node.
    sequences: Vec<(Arc<Sequence>, Engine, Arc<Node>)>,
    /// Sequences share most of their changed programs. The key is the text, the schedule and the engine.
    routines: FxHashMap<(String, Schedule, engine::Identity), Arc<Routine>>,
    strangers: VecDeque<u64>,
}

/// A sequence that has ended, and the last node that it passed.
pub struct Branch {
    pub node: Arc<Node>,
    /// The events before the node, and those after it.
    pub before: Vec<Seen>,
    pub after: Vec<Seen>,
    pub engine: Engine,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Node {
    pub fn follow(&self, events: &[Seen]) -> Option<Arc<Edge>> {
        lock(&self.edges).iter().find(|edge| edge.events == events).cloned()
    }
}

/// Each call with its arguments. Other events give nothing.
pub fn bound(events: &[Seen]) -> Vec<Option<Bound>> {
    let bind = |event: &Seen| {
        let Seen::Call { routine: Identity(routine), buffers: used, scalars, .. } = event else { return None };
        let mut buffers = vec![None; routine.program.fields.len()];
        routine.used.iter().zip(used).for_each(|(&(field, _), &buffer)| buffers[field] = Some(buffer));
        let scalars = (*scalars..scalars + routine.program.scalars.len()).collect();
        Some(Bound { routine: routine.clone(), buffers, scalars })
    };
    events.iter().map(bind).collect()
}

/// The events from `start` on, after the calls in `first`.
fn sequence(first: &[Bound], events: &[Seen], start: usize) -> Sequence {
    let call = |bound: &Bound| {
        let Bound { routine, buffers, scalars } = bound.clone();
        let (program, schedule) = (routine.program.clone(), routine.schedule);
        Event::Call(Arc::new(Unit { program, schedule, buffers, scalars, ..Unit::default() }))
    };
    let mut sequence = Sequence { events: first.iter().map(call).collect(), ..Sequence::default() };
    for (number, (event, bound)) in events.iter().zip(bound(events)).enumerate() {
        if let Seen::Call { dead, .. } | Seen::End(dead) = event
            && number >= start
            && !dead.is_empty()
        {
            sequence.deaths.push((sequence.events.len(), dead.clone()));
        }
        match event {
            Seen::Call { overlaps, .. } => {
                sequence.overlaps.extend(overlaps.iter().map(|overlap| overlap.pair));
                sequence
                    .aligned
                    .extend(overlaps.iter().filter(|overlap| overlap.is_aligned).map(|overlap| overlap.pair));
            }
            Seen::Look(buffers) => sequence.events.extend((number >= start).then(|| Event::Look(buffers.clone()))),
            Seen::End(_) => {}
        }
        sequence.events.extend(bound.as_ref().filter(|_| number >= start).map(call));
    }
    sequence
}

impl Steps {
    pub fn root(&self) -> Arc<Node> {
        lock(&self.tree).root.clone()
    }

    /// The sequences that have a plan, in the order in which they first ran.
    pub fn sequences(&self) -> Vec<Arc<Sequence>> {
        self.recorded().into_iter().map(|(sequence, ..)| sequence).collect()
    }

    /// The same, each with its engine and the number of its runs.
    pub fn recorded(&self) -> Vec<(Arc<Sequence>, Engine, u64)> {
        let sequences = lock(&self.tree).sequences.clone();
        sequences.into_iter().map(|(sequence, engine, end)| (sequence, engine, 1 + end.replays.load(Relaxed))).collect()
    }

    /// Whether to plan a new sequence. When there is no room, or if `is_doubtful`, it must have run before.
    /// If there is no room then, all plans go, and the sequence is planned when it next runs.
    pub fn admits(&self, events: &[Seen], is_doubtful: bool) -> bool {
        let (mut tree, hash) = (lock(&self.tree), FxBuildHasher.hash_one(events));
        let (is_full, is_known) = (tree.sequences.len() >= MOST_SEQUENCES, tree.strangers.contains(&hash));
        if is_full && is_known {
            *tree = Tree { strangers: [hash].into(), ..Tree::default() };
        } else if !is_known && (is_full || is_doubtful) {
            tree.strangers.push_front(hash);
            tree.strangers.truncate(MOST_STRANGERS);
        }
        !is_full && (is_known || !is_doubtful)
    }

    /// Plans and compiles the branch, and adds its edges to the tree. For the compiler's thread.
    pub fn grow(&self, branch: &Branch, cancel: &Cancel) -> Result<()> {
        let Branch { node, before, after, engine } = branch;
        let all = [&before[..], after].concat();
        let own = sequence(&node.owed, &all, before.len());
        // An edge that was the start of another would hide it.
        let shared = |edge: &Arc<Edge>| edge.events.iter().zip(after).take_while(|(a, b)| a == b).count();
        let earliest = node.owed.len() + lock(&node.edges).iter().map(shared).max().unwrap_or(0);
        let mut prices = std::mem::take(&mut *lock(&self.prices));
        let plan = || bise_plan::plan_sequence(&own, &engine.machine(), earliest, &mut prices);
        let planned = super::stored_plans::get_or_plan((&own, &engine.machine(), earliest), cancel, plan)?;
        *lock(&self.prices) = prices;

        let calls = bound(&all).into_iter().flatten().chain(node.owed.iter().cloned());
        let calls: FxHashMap<_, _> = calls.map(|bound| (Arc::as_ptr(&bound.routine.program), bound.routine)).collect();
        let bind = |unit: &Unit| {
            let routine = calls.get(&Arc::as_ptr(&unit.program)).cloned();
            let routine = routine.unwrap_or_else(|| self.routine(unit, engine));
            Bound { routine, buffers: unit.buffers.clone(), scalars: unit.scalars.clone() }
        };
        let members: Vec<Vec<_>> = planned.stages.iter().map(|stage| stage.units.iter().map(bind).collect()).collect();
        let mut routines: Vec<_> = members.iter().flatten().map(|member| &member.routine).collect();
        routines.sort_by_key(|routine| Arc::as_ptr(routine));
        routines.dedup_by_key(|routine| Arc::as_ptr(routine));
        side_by_side(&routines, |routine| routine.compile(cancel).map(drop))?;

        let (mut edges, mut start) = (Vec::new(), 0);
        for (stage, members) in planned.stages.iter().zip(members) {
            let end = stage.after + 1 - node.owed.len();
            let next = Arc::new(Node { owed: stage.owed.iter().map(bind).collect(), ..Node::default() });
            let group = Group::new(members, stage, engine)?;
            let counters = counters_of(branch, start..end, &planned.decisions);
            edges.push(Arc::new(Edge { events: after[start..end].to_vec(), group, next, counters }));
            start = end;
        }
        cancel.check()?;
        edges.windows(2).for_each(|pair| lock(&pair[0].next.edges).push(pair[1].clone()));
        let end = edges.last().map_or(node, |edge| &edge.next).clone();
        lock(&node.edges).extend(edges.into_iter().next());
        lock(&self.tree).sequences.push((Arc::new(sequence(&[], &all, 0)), engine.clone(), end));
        Ok(())
    }

    fn routine(&self, unit: &Unit, engine: &Engine) -> Arc<Routine> {
        let key = (unit.program.to_string(), unit.schedule, engine.identity());
        let new = || Routine::new(unit.program.clone(), engine.clone(), unit.schedule);
        lock(&self.tree).routines.entry(key).or_insert_with(new).clone()
    }
}

/// What goes up by one when the edge for these of a branch's events is followed.
fn counters_of(branch: &Branch, events: std::ops::Range<usize>, decisions: &[Decision]) -> Vec<&'static Counter> {
    let mut counters = Vec::new();
    if events.start == 0 && !branch.before.is_empty() {
        counters.extend(branch.node.owed.iter().map(|_| &OWED).chain([&BRANCHES]));
    }
    match branch.after[events.end - 1] {
        Seen::Call { .. } => counters.push(&HEAD_STARTS),
        Seen::Look(_) => {}
        Seen::End(_) => counters.extend(decisions.iter().map(|decision| match decision {
            Decision::Fused { .. } => &FUSED,
            Decision::Repeated { .. } => &REPEATED,
            Decision::Batched { .. } => &BATCHED,
            Decision::Recomputed { .. } => &RECOMPUTED,
            Decision::Dropped { .. } => &DROPPED,
        })),
    }
    counters
}
