//! Moves a value from its field to a *temporary*, which lies in the plan's own memory.
//!
//! Calls that keep their intermediates in the same fields must take turns. With temporaries they can run together.

use crate::area::Area;
use crate::joint::Joint;
use crate::pace::Horizons;
use crate::task::{Task, Tasks};
use bise_ir::{FieldId, Node, Patch, Store};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Renames what the task at `writer` stores in `field`, if only statements before the next look read it.
pub fn run(joint: &mut Joint, tasks: &mut Tasks, writer: usize, field: FieldId) -> Option<()> {
    let program = &joint.program;
    let of_field = |patches: &[Patch]| Vec::from_iter(patches.iter().filter(|patch| patch.field == field).cloned());
    let takes_maximum = |task: &Task| task.stores.iter().any(|store| store.field == field && store.is_maximum);
    if program.is_aliased(field) || takes_maximum(&tasks[writer]) || joint.homes.contains_key(&field) {
        return None;
    }
    program.field(field).span()?;
    let stored = of_field(&tasks[writer].footprint.writes);
    let (mut open, mut changed, mut read) = (Area::of(&stored), Area::default(), Area::default());
    let (mut readers, mut is_past_a_look) = (Vec::new(), false);
    for (position, task) in tasks.iter().enumerate().skip(writer + 1) {
        is_past_a_look |= task.is_look();
        let reads = of_field(&task.footprint.reads);
        if open.meets(program, &reads) {
            if is_past_a_look || takes_maximum(task) || changed.meets(program, &reads) {
                return None;
            }
            readers.push(position);
            read.add(&reads);
        }
        changed.add(&of_field(&task.footprint.writes));
        open.remove(task.overwrites());
        if open.is_empty() {
            break;
        }
    }
    // A gather also reaches rows that the writer leaves alone, so the writer copies those.
    read.remove(&stored);
    let copied = || (0..program.field(field).slots.count).flat_map(|slot| read.boxes(field, slot));
    // If it has only a slice without them, it takes a reader's view.
    let lender = ([&writer].into_iter().chain(&readers).flat_map(|&user| tasks[user].events.clone()))
        .find(|&event| open.is_empty() && copied().all(|points| joint.has(event, field, points)))?;

    let temporary = joint.temporary_for(field);
    let program = &mut joint.program;
    let origin = tasks[writer].with_origins().find(|(store, _)| store.field == field)?.1;
    let mut stores: Vec<_> = tasks[writer].with_origins().collect();
    stores.iter_mut().filter(|(store, _)| store.field == field).for_each(|(store, _)| store.field = temporary);
    for slot in 0..program.field(field).slots.count {
        let (value, boxes) = (program.load(field, slot), read.boxes(field, slot));
        let disjoint = boxes.iter().enumerate().flat_map(|(number, domain)| domain.outside(&boxes[..number]));
        stores.extend(
            disjoint.map(|domain| (Store { field: temporary, slot, domain, value, is_maximum: false }, origin)),
        );
    }
    tasks[writer] = tasks[writer].changed(program, stores, &[lender])?;
    for &reader in &readers {
        let mut stores: Vec<_> = tasks[reader].with_origins().collect();
        let values: Vec<_> = stores.iter().map(|(store, _)| store.value).collect();
        let values = program.graph.rewrite(&values, |graph, id| match graph[id] {
            Node::Load { field: own, slot, ty, axes } if own == field => {
                graph.add(Node::Load { field: temporary, slot, ty, axes })
            }
            _ => id,
        });
        stores.iter_mut().zip(values).for_each(|((store, _), value)| store.value = value);
        tasks[reader] = tasks[reader].changed(program, stores, &[])?;
    }
    Some(())
}

/// Whether the temporaries take at most a tenth of the memory that the calls use, or little, and keep no GPU waiting.
/// No launch ends while one is alive.
pub fn fits(joint: &Joint, tasks: &[Rc<Task>], horizons: &Horizons) -> bool {
    const HARMLESS_BYTES: usize = 256 << 20;
    let (alive, mut horizon) = (bytes_alive(joint, tasks), usize::MAX);
    let is_in_time = |(task, &bytes): (&Rc<Task>, &usize)| {
        horizon = if bytes == 0 { horizons.strict(task) } else { horizon };
        bytes == 0 || task.ready <= horizon
    };
    tasks.iter().zip(&alive).all(is_in_time)
        && alive.into_iter().max().unwrap_or(0) <= HARMLESS_BYTES.max(joint.buffer_bytes() / 10)
}

/// For each position, the bytes of the temporaries that are written before it and read at it or later.
pub fn bytes_alive(joint: &Joint, tasks: &[Rc<Task>]) -> Vec<usize> {
    let (mut lives, first_temporary) = (BTreeMap::new(), joint.first_temporary());
    for (position, task) in tasks.iter().enumerate().filter(|(_, task)| task.is_changed) {
        let fields = task.footprint.reads.iter().chain(&task.footprint.writes).map(|patch| patch.field);
        for field in fields.filter(|&field| field >= first_temporary) {
            lives.entry(field).or_insert((position, position)).1 = position;
        }
    }
    let mut alive = vec![0; tasks.len() + 1];
    for (field, (first, last)) in lives {
        let bytes = joint.program.field(field).span().unwrap_or(0);
        alive[first + 1..=last].iter_mut().for_each(|total| *total += bytes);
    }
    alive
}
