//! A whole step beside its plain execution: each sequence of calls is planned both ways, and its kernels are counted.
//!
//! Calls and looks have one numbering, from 1.

mod fields;
mod text;

use crate::Traffic;
use bise_ir::Result;
use bise_opt::{Decision, Event, Prices, Sequence, Unit};
use bise_plan::Machine;
use bise_runtime::Cancel;
use fields::Names;
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use fields::{FieldBytes, Moved, Role};

pub struct StepExplanation {
    name: String,
    machine: String,
    pub sequences: Vec<Compared>,
    /// What the whole step runs. A program that several sequences share is here once.
    pub programs: Vec<StepProgram>,
}

pub struct StepProgram {
    pub unit: Unit,
    /// Such as `sequence 1, calls 2 and 3`.
    pub place: String,
    /// The programs of those calls.
    pub holds: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Sides<T> {
    pub plain: T,
    pub whole: T,
}

#[derive(Serialize)]
pub struct Compared {
    pub runs: u64,
    pub calls: usize,
    pub looks: usize,
    pub kernels: Sides<usize>,
    pub bytes: Sides<u64>,
    pub events: Vec<Row>,
    /// Groups of calls, each with its heaviest first.
    pub fused: Vec<Vec<usize>>,
    /// Groups of calls that do the same work on several fields.
    pub batched: Vec<Vec<usize>>,
    /// The calls whose results are still in memory.
    pub repeated: Vec<usize>,
    pub recomputed: Vec<Recomputed>,
    pub dropped: Vec<Dropped>,
    /// Those of which the whole step moves most come first.
    pub fields: Vec<FieldBytes>,
}

/// A call or a look. In the whole step, fused calls count under the heaviest.
#[derive(Default, Serialize)]
pub struct Row {
    pub program: Option<String>,
    pub looks_at: Vec<String>,
    pub kernels: Sides<usize>,
    pub bytes: Sides<u64>,
}

#[derive(Serialize)]
pub struct Recomputed {
    pub call: usize,
    pub field: String,
    pub readers: Vec<usize>,
}

#[derive(Serialize)]
pub struct Dropped {
    pub call: usize,
    pub field: String,
    pub bytes: u64,
    /// Otherwise a later call overwrites them.
    pub is_scratch: bool,
}

/// The traffic of each of a unit's kernels. Sequences and their two sides share most of their programs.
struct Counter<'a> {
    machine: &'a Machine,
    known: HashMap<String, Rc<[Traffic]>>,
}

impl Counter<'_> {
    fn kernels(&mut self, unit: &Unit) -> Result<Rc<[Traffic]>> {
        let key = identity(unit);
        if !self.known.contains_key(&key) {
            let plan = bise_plan::plan((*unit.program).clone(), self.machine, unit.schedule)?;
            self.known.insert(key.clone(), plan.kernels.iter().map(|kernel| plan.traffic(kernel)).collect());
        }
        Ok(self.known[&key].clone())
    }
}

fn identity(unit: &Unit) -> String {
    format!("{}\n{}", unit.schedule, unit.program)
}

impl StepExplanation {
    /// Each sequence comes with the number of times that it ran.
    pub fn new(name: &str, recorded: &[(Sequence, u64)], machine: &Machine, cancel: &Cancel) -> Result<Self> {
        let (mut counter, mut prices) = (Counter { machine, known: HashMap::new() }, Prices::default());
        let mut found = Self {
            name: name.into(),
            machine: crate::text::machine(machine.capability),
            sequences: vec![],
            programs: vec![],
        };
        let mut listed = HashSet::new();
        for (number, (sequence, runs)) in (1..).zip(recorded) {
            cancel.check()?;
            let planned = bise_plan::plan_sequence(sequence, machine, 0, &mut prices)?;
            let units: Vec<_> = planned.stages.into_iter().flat_map(|stage| stage.units).collect();
            found.sequences.push(compare(sequence, *runs, &units, planned.decisions, &mut counter)?);
            for unit in units.into_iter().filter(|unit| listed.insert(identity(unit))) {
                let place = format!("sequence {number}, {}", text::calls(&numbered(&unit.calls)));
                let calls = unit.calls.iter().filter_map(|&event| sequence.call(event));
                let holds = calls.map(|call| call.program.name.clone()).collect();
                found.programs.push(StepProgram { unit, place, holds });
            }
        }
        Ok(found)
    }
}

fn numbered(events: &[usize]) -> Vec<usize> {
    events.iter().map(|event| event + 1).collect()
}

fn compare(
    sequence: &Sequence,
    runs: u64,
    units: &[Unit],
    decisions: Vec<Decision>,
    counter: &mut Counter,
) -> Result<Compared> {
    let (names, mut tally, mut events) = (Names::of(sequence), fields::Tally::default(), Vec::new());
    for event in &sequence.events {
        events.push(match event {
            Event::Look(buffers) => Row { looks_at: names.of_all(sequence, buffers), ..Row::default() },
            Event::Call(call) => {
                let (kernels, mut row) = (counter.kernels(call)?, Row::default());
                row.program = Some(call.program.name.clone());
                (row.kernels.plain, row.bytes.plain) =
                    (kernels.len(), tally.add(call, &kernels, |sides| &mut sides.plain));
                row
            }
        });
    }
    for unit in units {
        let (kernels, row) = (counter.kernels(unit)?, &mut events[unit.calls[0]]);
        row.kernels.whole += kernels.len();
        row.bytes.whole += tally.add(unit, &kernels, |sides| &mut sides.whole);
    }
    let (mut fused, mut batched, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
    let (mut recomputed, mut dropped) = (Vec::new(), Vec::new());
    for decision in decisions {
        match decision {
            Decision::Fused { calls } => fused.push(numbered(&calls)),
            Decision::Batched { calls } => batched.push(numbered(&calls)),
            Decision::Repeated { call } => repeated.push(call + 1),
            Decision::Recomputed { call, field, readers } => {
                recomputed.push(Recomputed { call: call + 1, field, readers: numbered(&readers) });
            }
            Decision::Dropped { call, field, bytes, is_scratch } => {
                dropped.push(Dropped { call: call + 1, field, bytes, is_scratch });
            }
        }
    }
    dropped.sort_by_key(|dropped| std::cmp::Reverse(dropped.bytes));
    let calls = events.iter().filter(|row| row.program.is_some()).count();
    Ok(Compared {
        runs,
        calls,
        looks: events.len() - calls,
        kernels: events.iter().map(|row| row.kernels).sum(),
        bytes: events.iter().map(|row| row.bytes).sum(),
        events,
        fused,
        batched,
        repeated,
        recomputed,
        dropped,
        fields: tally.finish(sequence, &names),
    })
}

impl<T> Sides<T> {
    fn map<U>(self, change: impl Fn(T) -> U) -> Sides<U> {
        Sides { plain: change(self.plain), whole: change(self.whole) }
    }
}

impl<T: Default + std::ops::Add<Output = T>> std::iter::Sum for Sides<T> {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self { plain: a.plain + b.plain, whole: a.whole + b.whole })
    }
}
