//! Computes once what several statements compute alike, though other values take its field in between.
//!
//! Two statements compute the same if their stores are equal, and all that they read was left by statements that
//! compute the same. The first one then also fills a temporary, which the readers of all of them take.

use crate::area::Area;
use crate::joint::Joint;
use crate::pace::Horizons;
use crate::task::{Kind, Task, Tasks};
use crate::{Decision, drop_dead, forward, rename};
use bise_ir::footprint::{self, meet};
use bise_ir::{FieldId, Node, Patch, Program, Store};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// A statement counts as unlike any other if so many writers of a field have not covered what it reads.
const MOST_WRITERS: usize = 64;

pub fn run(joint: &mut Joint, tasks: &mut Tasks, horizons: &Horizons, decisions: &mut Vec<Decision>) {
    let mut shared = Tasks::new();
    // A temporary does not outlive a look.
    for section in tasks.chunk_by(|_, next| !next.is_look()) {
        let (mut section, first_new) = (section.to_vec(), joint.program.fields.len());
        for alike in classes(joint, &section) {
            let trial = through_temporaries(joint, &section, &alike);
            let is_spared = |&one: &usize| drop_dead::is_dead(joint, &trial, one, horizons);
            let spared: Vec<_> = alike[1..].iter().copied().filter(is_spared).collect();
            if !spared.is_empty() && rename::fits(joint, &trial, horizons) {
                decisions.extend(spared.into_iter().map(|one| Decision::Repeated { call: trial[one].ready }));
                section = trial;
            }
        }
        let temporaries = (first_new..joint.program.fields.len()).map(FieldId::new);
        let end = Task::on(Kind::Death, &joint.program, temporaries, section[section.len() - 1].ready);
        shared.extend(section.into_iter().chain((!end.footprint.writes.is_empty()).then_some(end)));
    }
    *tasks = shared;
}

/// The positions of statements that compute the same, for each value that several do.
fn classes(joint: &Joint, tasks: &[Rc<Task>]) -> Vec<Vec<usize>> {
    let program = &joint.program;
    let mut writers: FxHashMap<FieldId, Vec<usize>> = FxHashMap::default();
    let (mut firsts, mut first_alike) = (FxHashMap::default(), Vec::from_iter(0..tasks.len()));
    let mut classes = vec![Vec::new(); tasks.len()];
    for (position, task) in tasks.iter().enumerate().filter(|(_, task)| task.is_statement()) {
        let sources = |read: &Patch| {
            let (mut open, mut found) = (Area::of([read]), Vec::new());
            for (count, &writer) in writers.get(&read.field).into_iter().flatten().rev().enumerate() {
                (count < MOST_WRITERS).then_some(())?;
                let writes = &tasks[writer].footprint.writes;
                found.extend(open.meets(program, writes).then_some(first_alike[writer]));
                open.remove(writes);
                if open.is_empty() {
                    break;
                }
            }
            Some(found)
        };
        let mut touched = task.footprint.reads.iter().chain(&task.footprint.writes);
        if !touched.any(|patch| program.is_aliased(patch.field))
            && let Some(sources) = task.footprint.reads.iter().map(sources).collect::<Option<Vec<_>>>()
        {
            first_alike[position] = *firsts.entry((&task.stores, sources)).or_insert(position);
        }
        if joint.schedule(task).drop_repeats != 0 && is_worth_keeping(program, task) {
            classes[first_alike[position]].push(position);
        }
        task.outputs().into_iter().for_each(|field| writers.entry(field).or_default().push(position));
    }
    classes.retain(|alike| alike.len() > 1);
    classes
}

/// A fill or a copy costs no more than reading its result would.
fn is_worth_keeping(program: &Program, task: &Task) -> bool {
    let graph = &program.graph;
    let computes = |store: &Store| !graph.is_uniform(store.value) && !matches!(graph[store.value], Node::Load { .. });
    let fits = |store: &Store| !store.is_maximum && program.field(store.field).span().is_some();
    task.stores.iter().any(computes) && task.stores.iter().all(fits)
}

fn through_temporaries(joint: &mut Joint, tasks: &[Rc<Task>], alike: &[usize]) -> Tasks {
    let (mut trial, first) = (tasks.to_vec(), &tasks[alike[0]]);
    let (mut stores, mut copies) = (Vec::from_iter(first.with_origins()), Vec::new());
    for field in first.outputs() {
        let temporary = joint.temporary_for(field);
        for (store, origin) in first.with_origins().filter(|(store, _)| store.field == field) {
            copies.push(Store { value: joint.program.load(temporary, store.slot), ..store.clone() });
            stores.push((Store { field: temporary, ..store }, origin));
        }
    }
    let program = &mut joint.program;
    trial.splice(alike[0]..=alike[0], first.changed(program, stores, &[]));
    for &writer in alike {
        let mut current = copies.clone();
        for later in &mut trial[writer + 1..] {
            if meet(program, &Vec::from_iter(current.iter().map(Patch::of)), &later.footprint.reads) {
                if later.stores.iter().any(|store| store.is_maximum) {
                    break;
                }
                let mut stores: Vec<_> = later.with_origins().collect();
                forward::run(program, &current, &mut stores);
                *later = later.changed(program, stores, &[]).expect("a reader has stores");
            }
            current = footprint::left(current, later.overwrites());
            if current.is_empty() {
                break;
            }
        }
    }
    trial
}
