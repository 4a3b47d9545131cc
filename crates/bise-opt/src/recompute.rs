//! Lets the readers of a field compute its value themselves, where the store can then go and the whole costs less.
//!
//! This reaches readers that cannot be joined with the writer: those that gather, and those far behind it.

use crate::joint::Joint;
use crate::price::{self, Price, Pricer};
use crate::task::Task;
use crate::{Decision, drop_dead, forward};
use bise_ir::footprint::{self, Footprint, Patch, meet};
use bise_ir::{Domain, FieldId, Node, NodeId, Program, Store, bytes};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Larger values are not tried, since their readers would grow too much.
const MOST_NODES: usize = 48;
/// The model is rough, so the gain must be this share of the bytes of the store.
const LEAST_GAIN: f64 = 0.25;

pub fn run(joint: &mut Joint, tasks: &mut Vec<Task>, pricer: &mut Pricer, decisions: &mut Vec<Decision>) {
    // Later values first: they may be computed from earlier ones, which then have more readers.
    let stores = tasks.iter().flat_map(Task::with_origins).map(|(store, origin)| (origin, store.field));
    let mut candidates: Vec<_> = stores.collect();
    candidates.dedup();
    for (origin, field) in candidates.into_iter().rev() {
        let has_it = |task: &Task| task.with_origins().any(|(store, own)| (own, store.field) == (origin, field));
        let Some(writer) = tasks.iter().position(has_it) else { continue };
        let eagerness = joint.schedule(&tasks[writer]).recompute;
        if eagerness == 0 || joint.program.is_aliased(field) {
            continue;
        }
        let Some((mut trial, readers)) = substituted(joint, tasks, writer, field) else { continue };
        drop_dead::run(joint, &mut trial);
        let saved = stored_bytes(joint, tasks, field).saturating_sub(stored_bytes(joint, &trial, field));
        let is_worth = |gain| eagerness == 2 || (saved > 0 && gain >= LEAST_GAIN * saved as f64);
        if (saved > 0 || eagerness == 2) && gain(joint, tasks, &trial, pricer).is_some_and(is_worth) {
            let (call, field) = joint.source(origin, field);
            decisions.push(Decision::Recomputed { call, field, readers });
            *tasks = trial;
        }
    }
}

fn stored_bytes(joint: &Joint, tasks: &[Task], field: FieldId) -> u64 {
    let writes = tasks.iter().flat_map(|task| &task.footprint.writes).filter(|write| write.field == field);
    writes.map(|write| bytes::of(&joint.program, [write])).sum()
}

fn gain(joint: &Joint, old: &[Task], new: &[Task], pricer: &mut Pricer) -> Option<f64> {
    let mut prices = |tasks: &[Task], others: &[Task]| -> Option<Vec<_>> {
        let differs = |task: &&Task| !others.iter().any(|other| Rc::ptr_eq(&other.footprint, &task.footprint));
        tasks.iter().filter(differs).map(|task| Some((task.events[0], pricer.of(joint, task)?))).collect()
    };
    let (old, new) = (prices(old, new)?, prices(new, old)?);
    let before = |lead: usize| old.iter().filter(move |(known, _)| *known == lead).map(|&(_, price)| price);
    let total = |prices: &[(usize, Price)]| prices.iter().map(|(_, price)| price.cost).sum::<f64>();
    new.iter().all(|&(lead, price)| price::is_bearable(price, before(lead))).then(|| total(&old) - total(&new))
}

/// The tasks with each reader of the writer's `field` computing it, and those readers' events.
fn substituted(joint: &mut Joint, tasks: &[Task], writer: usize, field: FieldId) -> Option<(Vec<Task>, Vec<usize>)> {
    let stores = &tasks[writer].stores;
    let mut from_memory = FromMemory { program: &mut joint.program, stores, field, known: FxHashMap::default() };
    let again = |store: &Store| Some(Store { value: from_memory.node(store.value, &store.domain)?, ..store.clone() });
    let mut current: Vec<_> = stores.iter().filter(|store| store.field == field).map(again).collect::<Option<_>>()?;
    let program = &mut joint.program;
    if current.iter().any(|store| program.graph.reachable([store.value]).len() > MOST_NODES) {
        return None;
    }
    let (mut trial, mut readers, mut changed) = (tasks.to_vec(), Vec::new(), Vec::<Patch>::new());
    for task in &mut trial[writer + 1..] {
        let values = Footprint::of(program, &current);
        if meet(program, &values.writes, &task.footprint.reads) {
            if task.is_look()
                || meet(program, &values.reads, &changed)
                || !forward::keeps_bits(program, &current, &task.stores)
            {
                break;
            }
            let mut stores: Vec<_> = task.with_origins().collect();
            forward::run(program, &current, &mut stores);
            readers.push(task.events[0]);
            *task = task.changed(program, stores, &tasks[writer].events)?;
        }
        changed.extend_from_slice(&task.footprint.writes);
        let left = |store: Store| {
            let rest = footprint::outside(&store, &task.footprint.writes);
            rest.into_iter().map(move |domain| Store { domain, ..store })
        };
        current = current.into_iter().flat_map(left).collect();
    }
    (!readers.is_empty()).then_some((trial, readers))
}

/// Writes a statement's value in terms of memory as it is after the statement, reading what that stored elsewhere.
struct FromMemory<'a> {
    program: &'a mut Program,
    stores: &'a [Store],
    field: FieldId,
    known: FxHashMap<(NodeId, Domain), Option<NodeId>>,
}

impl FromMemory<'_> {
    fn node(&mut self, id: NodeId, domain: &Domain) -> Option<NodeId> {
        if let Some(&known) = self.known.get(&(id, domain.clone())) {
            return known;
        }
        let new = self.rewritten(id, domain);
        self.known.insert((id, domain.clone()), new);
        new
    }

    fn rewritten(&mut self, id: NodeId, domain: &Domain) -> Option<NodeId> {
        let program = &*self.program;
        let holds_it = |store: &&Store| {
            (store.value, store.domain.axes()) == (id, program.graph.axes(id))
                && store.field != self.field
                && !program.is_aliased(store.field)
                && domain.subtract(&store.domain).is_empty()
        };
        if let Some(store) = self.stores.iter().find(holds_it) {
            return Some(self.program.load(store.field, store.slot));
        }
        let node = match program.graph[id] {
            Node::Scan(..) => return None,
            Node::Load { field, .. } => {
                let overwrites = |store: &Store| store.field == field || program.overlap(store.field, field);
                return (!self.stores.iter().any(overwrites)).then_some(id);
            }
            Node::Shift { axis, by, operand } => {
                let operand = self.node(operand, &domain.with(axis, domain.range(axis).shifted(by)))?;
                Node::Shift { axis, by, operand }
            }
            Node::At { axis, index, operand } => {
                let operand = self.node(operand, &domain.with(axis, bise_ir::Range::ALL))?;
                Node::At { axis, index: self.node(index, domain)?, operand }
            }
            Node::Region { axis, bound, below, above } => {
                let (low, high) = domain.range(axis).split(bound);
                let mut side = |id, range: bise_ir::Range| match range.is_empty() {
                    true => Some(None),
                    false => self.node(id, &domain.with(axis, range)).map(Some),
                };
                let (below, above) = (side(below, low)?, side(above, high)?);
                // Where one side is left, what is computed from a scalar there would move to the host.
                if below.xor(above).is_some_and(|side| self.program.graph.is_uniform(side)) {
                    return None;
                }
                Node::Region { axis, bound, below: below.or(above)?, above: above.or(below)? }
            }
            node => {
                let mut new = Vec::new();
                for operand in program.graph.operands(id) {
                    new.push(self.node(operand, domain)?);
                }
                let mut new = new.into_iter();
                node.map(|old| new.next().unwrap_or(old))
            }
        };
        let origin = self.program.graph.origin(id).map(str::to_owned);
        self.program.graph.set_origin(origin.as_deref());
        Some(self.program.graph.add(node))
    }
}
