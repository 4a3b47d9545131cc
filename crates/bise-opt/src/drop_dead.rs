//! Cuts out of each store what nothing reads before it is overwritten or dies.

use crate::joint::Joint;
use crate::owed;
use crate::pace::Horizons;
use crate::task::{Task, Tasks};
use bise_ir::footprint::meet;
use bise_ir::{Domain, FieldId, Footprint, Program, Store};
use std::rc::Rc;

/// A store is cut into at most this many boxes.
const MOST_BOXES: usize = 8;
/// A smaller share of a store is not worth another kernel.
const LEAST_SHARE: f64 = 0.25;

pub fn run(joint: &Joint, tasks: &mut Tasks, horizons: &Horizons) {
    for position in (0..tasks.len()).rev() {
        let (outputs, count) = (tasks[position].outputs(), tasks.len());
        // If not all can go, some may.
        if !try_to_drop(joint, tasks, position, &outputs, horizons) && outputs.len() > 1 {
            for field in outputs {
                if tasks.len() == count {
                    try_to_drop(joint, tasks, position, &[field], horizons);
                }
            }
        }
    }
}

/// Whether what is dead of these fields is gone.
pub fn try_to_drop(joint: &Joint, tasks: &mut Tasks, position: usize, fields: &[FieldId], horizons: &Horizons) -> bool {
    let task = tasks[position].clone();
    if !task.is_statement() || joint.schedule(&task).drop_dead == 0 {
        return true;
    }
    let later = &tasks[position + 1..];
    let keep = |store: &Store| match fields.contains(&store.field) {
        true => alive(&joint.program, store, later, horizon(&joint.program, store, &task, later, horizons)),
        false => vec![store.domain.clone()],
    };
    let less = task.cut(&joint.program, keep);
    if less.as_ref().is_some_and(|less| Rc::ptr_eq(less, &task)) {
        return true;
    }
    let mut trial = tasks.clone();
    trial.splice(position..=position, less);
    owed::is_recoverable(joint, &trial, &task.origins).then(|| *tasks = trial).is_some()
}

/// The event by which a store must be dead. Once its inputs are overwritten, nothing more is launched until it is.
fn horizon(program: &Program, store: &Store, task: &Task, later: &[Rc<Task>], horizons: &Horizons) -> usize {
    let patient = horizons.patient(task);
    if horizons.strict(task) >= patient {
        return patient;
    }
    let inputs = Footprint::of(program, std::slice::from_ref(store)).reads;
    let mut soon = later.iter().take_while(|other| other.first_event() <= patient);
    let disturber = soon.find(|other| other.is_statement() && meet(program, &inputs, &other.footprint.writes));
    disturber.map_or(patient, |other| patient.min(horizons.strict(other).max(other.ready)))
}

/// Whether nothing reads what the statement stores.
pub fn is_dead(joint: &Joint, tasks: &[Rc<Task>], position: usize, horizons: &Horizons) -> bool {
    let (task, later) = (&tasks[position], &tasks[position + 1..]);
    task.stores.iter().all(|store| alive(&joint.program, store, later, horizons.patient(task)).is_empty())
}

/// The boxes of a store that must stay, going by the tasks up to the event `horizon`.
fn alive(program: &Program, store: &Store, later: &[Rc<Task>], horizon: usize) -> Vec<Domain> {
    let is_aliased = program.is_aliased(store.field);
    let (mut open, mut dead) = (vec![store.domain.clone()], Vec::new());
    for task in later.iter().take_while(|task| task.first_event() <= horizon) {
        for read in &task.footprint.reads {
            if read.is_in(store.field, store.slot) {
                open = open.iter().flat_map(|domain| domain.subtract(&read.domain)).collect();
            } else if is_aliased && program.overlap(read.field, store.field) {
                open.clear();
            }
        }
        for write in task.overwrites().iter().filter(|write| write.is_in(store.field, store.slot)) {
            dead.extend(open.iter().map(|domain| domain.intersect(&write.domain)).filter(|domain| !domain.is_empty()));
            open = open.iter().flat_map(|domain| domain.subtract(&write.domain)).collect();
        }
        if open.is_empty() {
            break;
        }
    }
    let rest = store.domain.outside(&dead);
    let share = rest.iter().map(Domain::volume).sum::<i64>() as f64 / store.domain.volume() as f64;
    if rest.len() > MOST_BOXES || share > 1.0 - LEAST_SHARE { vec![store.domain.clone()] } else { rest }
}
