//! Lets the readers of a field compute its value themselves, where the store can then go and the whole costs less.
//!
//! This reaches readers that cannot be joined with the writer: those that gather, and those far behind it.

use crate::area::Area;
use crate::joint::Joint;
use crate::pace::Horizons;
use crate::price::{self, Pricer};
use crate::task::{Task, Tasks};
use crate::{Decision, drop_dead, forward, from_memory, fuse_statements, owed};
use bise_ir::footprint::{self, meet};
use bise_ir::{FieldId, Footprint, Node, Store, bytes, demand};
use itertools::Itertools;
use std::collections::{BTreeMap, VecDeque};
use std::iter::from_fn;
use std::rc::Rc;

/// Larger values are not tried, since their readers would grow too much.
const MOST_NODES: usize = 48;
/// The model is rough, so the gain must be this share of the bytes of the store.
const LEAST_GAIN: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    /// Those that every reader gathers, and that are no copies.
    Gathered,
    All,
}

pub fn run(
    joint: &mut Joint,
    tasks: &mut Tasks,
    values: Values,
    horizons: &Horizons,
    pricer: &mut Pricer,
    decisions: &mut Vec<Decision>,
) {
    // Later values first: they may be computed from earlier ones, which then have more readers.
    for writer in (0..tasks.len()).rev() {
        let count = tasks.len();
        let mut groups: VecDeque<_> = tasks[writer].outputs().into_iter().rev().map(|field| vec![field]).collect();
        // Values with the same readers often share their inputs, and pay only together.
        let mut siblings: BTreeMap<Vec<usize>, Vec<FieldId>> = BTreeMap::new();
        while tasks.len() == count
            && let Some(fields) =
                groups.pop_front().or_else(|| from_fn(|| Some(siblings.pop_first()?.1)).find(|set| set.len() > 1))
        {
            let old = tasks[writer].clone();
            let Some(trial) = without_stores(joint, tasks, writer, &fields, horizons) else { continue };
            let gathers = |[old, _]: &[Rc<Task>; 2]| {
                fuse_statements::gathered_fields(&joint.program, &old.stores).contains(&fields[0])
            };
            let is_copy = |store: &Store| {
                store.field == fields[0] && matches!(joint.program.graph[store.value], Node::Load { .. })
            };
            if values == Values::Gathered && (old.stores.iter().any(is_copy) || !trial.readers.iter().all(gathers)) {
                continue;
            }
            let stored = |task: &Task| {
                bytes::of(&joint.program, task.footprint.writes.iter().filter(|write| fields.contains(&write.field)))
            };
            let saved = stored(&old) - trial.writer.as_deref().map_or(0, stored);
            let is_eager = joint.schedule(&old).recompute == 2;
            let is_worth = |gain| is_eager || gain >= LEAST_GAIN * saved as f64;
            let readers: Vec<_> = trial.readers.iter().map(|[old, _]| old.events[0]).collect();
            if (saved > 0 || is_eager) && gain(joint, &old, &trial, pricer).is_some_and(is_worth) {
                for (store, origin) in
                    old.with_origins().filter(|(s, _)| fields.contains(&s.field)).unique_by(|(s, _)| s.field)
                {
                    let (call, field) = joint.source(origin, store.field);
                    decisions.push(Decision::Recomputed { call, field, readers: readers.clone() });
                }
                *tasks = trial.tasks;
            } else if let [field] = fields[..]
                && saved > 0
            {
                siblings.entry(readers).or_default().push(field);
            }
        }
    }
}

struct Trial {
    tasks: Tasks,
    /// What is left of the writer.
    writer: Option<Rc<Task>>,
    /// Each before and after.
    readers: Vec<[Rc<Task>; 2]>,
}

fn without_stores(
    joint: &mut Joint,
    tasks: &Tasks,
    writer: usize,
    fields: &[FieldId],
    horizons: &Horizons,
) -> Option<Trial> {
    let mut trial = without_store(joint, tasks, writer, fields[0], horizons)?;
    for &field in &fields[1..] {
        trial.writer.as_ref()?;
        let mut next = without_store(joint, &trial.tasks, writer, field, horizons)?;
        for [old, new] in trial.readers {
            match next.readers.iter_mut().find(|[between, _]| Rc::ptr_eq(between, &new)) {
                Some([before, _]) => *before = old,
                None => next.readers.push([old, new]),
            }
        }
        trial = next;
    }
    Some(trial)
}

fn gain(joint: &Joint, writer: &Task, trial: &Trial, pricer: &mut Pricer) -> Option<f64> {
    let mut gain = pricer.of(joint, writer)?.cost;
    if let Some(rest) = &trial.writer {
        gain -= pricer.of(joint, rest)?.cost;
    }
    for [old, new] in &trial.readers {
        let (old, new) = (pricer.of(joint, old)?, pricer.of(joint, new)?);
        gain += price::is_bearable(new, [old]).then_some(old.cost - new.cost)?;
    }
    Some(gain)
}

/// The tasks with each reader of the writer's `field` computing it, and without what is then dead of the store.
fn without_store(
    joint: &mut Joint,
    tasks: &Tasks,
    writer: usize,
    field: FieldId,
    horizons: &Horizons,
) -> Option<Trial> {
    let task = &tasks[writer];
    let is_stored = task.stores.iter().any(|store| store.field == field && !store.is_maximum);
    if !is_stored || joint.schedule(task).recompute == 0 || joint.program.is_aliased(field) {
        return None;
    }
    let mut values = |is_unstored: bool| -> Option<Vec<Store>> {
        let stores = Vec::from_iter(task.stores.iter().filter(|store| !is_unstored || store.field != field).cloned());
        let again = |store: &Store| from_memory::all(&mut joint.program, &stores, store);
        task.stores.iter().filter(|store| store.field == field).map(again).collect()
    };
    // A value that updates its own field can be computed again only if no part of it is stored.
    let after = values(false);
    let is_unstored = after.is_none();
    let mut current = after.or_else(|| values(true))?;
    let program = &mut joint.program;
    if current.iter().any(|store| program.graph.reachable([store.value]).len() > MOST_NODES) {
        return None;
    }
    let mut trial = Trial { tasks: tasks.clone(), writer: None, readers: Vec::new() };
    let (mut changed, mut values) = (Area::default(), Footprint::of(program, &current));
    for later in trial.tasks[writer + 1..].iter_mut().take_while(|later| later.first_event() <= horizons.patient(task))
    {
        if meet(program, &values.writes, &later.footprint.reads) {
            let is_intact = !changed.meets(program, &values.reads);
            let is_maximum = later.stores.iter().any(|store| store.is_maximum && store.field == field);
            if later.is_look() || is_maximum || !is_intact || !forward::keeps_bits(program, &current, &later.stores) {
                break;
            }
            let mut stores: Vec<_> = later.with_origins().collect();
            forward::run(program, &current, &mut stores);
            let new = later.changed(program, stores, &task.events)?;
            let needs_edge = || current.iter().any(|store| forward::needs_edge(program, store));
            if is_unstored && demand::read_outside(program, &later.stores).contains(&field) && needs_edge() {
                return None;
            }
            trial.readers.push([std::mem::replace(later, new.clone()), new]);
        }
        changed.add(&later.footprint.writes);
        if meet(program, &values.writes, later.overwrites()) {
            current = footprint::left(current, later.overwrites());
            values = Footprint::of(program, &current);
        }
        if current.is_empty() {
            break;
        }
    }
    if trial.readers.is_empty() || (is_unstored && (!current.is_empty() || joint.schedule(task).drop_dead == 0)) {
        return None;
    }
    if is_unstored {
        let others = |store: &Store| if store.field == field { Vec::new() } else { vec![store.domain.clone()] };
        trial.tasks.splice(writer..=writer, task.cut(&joint.program, others));
        owed::is_recoverable(joint, &trial.tasks, &task.origins).then_some(())?;
    } else {
        drop_dead::try_to_drop(joint, &mut trial.tasks, writer, &[field], horizons);
    }
    trial.writer = (trial.tasks.len() == tasks.len()).then(|| trial.tasks[writer].clone());
    Some(trial)
}
