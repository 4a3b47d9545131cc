//! The plans of sequences, through the cache.
//!
//! Units share programs, and a call that a plan leaves unchanged is known by its program's address. So the programs
//! are stored apart, each once, and those of the sequence itself not at all.

use crate::cache::{self, Cache};
use crate::{Cancel, build_id};
use bise_ir::{Program, Result, error};
use bise_opt::{Event, Planned, Sequence, Unit};
use bise_plan::Machine;
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Default)]
struct Programs {
    all: Vec<Arc<Program>>,
    numbers: FxHashMap<*const Program, usize>,
}

impl Programs {
    /// Leaves the unit an empty program, and gives the number of its own.
    fn take_from(&mut self, unit: &mut Unit) -> usize {
        let program = std::mem::take(&mut unit.program);
        *self.numbers.entry(Arc::as_ptr(&program)).or_insert_with(|| {
            self.all.push(program);
            self.all.len() - 1
        })
    }
}

fn units(planned: &mut Planned) -> impl Iterator<Item = &mut Unit> {
    planned.stages.iter_mut().flat_map(|stage| stage.units.iter_mut().chain(&mut stage.owed))
}

/// What `plan` gives, which must depend on nothing but the other arguments.
pub fn get_or_plan(
    (sequence, machine, earliest): (&Sequence, &Machine, usize),
    cancel: &Cancel,
    plan: impl FnOnce() -> Result<Planned>,
) -> Result<Planned> {
    let Some(build) = build_id() else { return plan() };
    let mut programs = Programs::default();
    let mut bare = sequence.clone();
    let calls =
        bare.events.iter_mut().filter_map(|event| if let Event::Call(unit) = event { Some(unit) } else { None });
    let numbers: Vec<_> = calls.map(|unit| programs.take_from(Arc::make_mut(unit))).collect();
    let given = programs.all.clone();
    let inputs = cache::encode(&(format!("{machine:?}"), earliest, bare, numbers, &given))?;
    let key = cache::key([b"sequence", &build.as_bytes()[..], &inputs]);

    let mut fresh = None;
    let entry = Cache::Plans.get_or_make(&key, "planning a whole step", cancel, || {
        let mut bare = fresh.insert(plan()?).clone();
        let numbers: Vec<_> = units(&mut bare).map(|unit| programs.take_from(unit)).collect();
        cache::encode(&(bare, numbers, &programs.all[given.len()..]))
    })?;
    if let Some(planned) = fresh {
        return Ok(planned);
    }
    let (mut planned, numbers, new): (Planned, Vec<usize>, Vec<Arc<Program>>) = postcard::from_bytes(&entry)
        .map_err(|fault| error!("a cached plan cannot be read ({fault}); 'bise cache --clear plans' removes it"))?;
    let programs = [given, new].concat();
    units(&mut planned).zip(numbers).for_each(|(unit, number)| unit.program = programs[number].clone());
    Ok(planned)
}
