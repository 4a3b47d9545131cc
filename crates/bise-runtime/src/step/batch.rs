//! The programs that a plan launches at one time.

use crate::driver::Replay;
use crate::statistics::LAUNCHES;
use crate::{Driver, Engine, Routine, Stream, lock, nvtx};
use bise_ir::{Result, Value, error};
use std::sync::{Arc, Mutex};

/// A routine, and which of a sequence's buffers and scalars it gets.
#[derive(Clone)]
pub struct Bound {
    pub routine: Arc<Routine>,
    pub buffers: Vec<Option<usize>>,
    pub scalars: Vec<usize>,
}

/// A sequence's arguments so far, by their numbers.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub addresses: &'a [u64],
    pub scalars: &'a [Value],
    pub stream: Stream,
}

pub struct Batch {
    members: Vec<Bound>,
    replay: Option<Replayed>,
}

struct Replayed {
    driver: &'static dyn Driver,
    /// Where each member's scratch memory starts.
    scratch_offsets: Vec<usize>,
    scratch_bytes: usize,
    launches: Mutex<Box<dyn Replay>>,
}

impl Bound {
    fn arguments(&self, given: Given) -> (Vec<u64>, Vec<Value>) {
        let addresses = self.buffers.iter().map(|buffer| buffer.map_or(0, |buffer| given.addresses[buffer]));
        (addresses.collect(), self.scalars.iter().map(|&scalar| given.scalars[scalar]).collect())
    }

    /// # Safety
    /// The arguments are those of a sequence that this was made for, and their memory is alive.
    pub unsafe fn run(&self, given: Given) -> Result<()> {
        let (name, (addresses, scalars)) = (&self.routine.program.name, self.arguments(given));
        // SAFETY: the sequence fixes the layouts and the sharing of memory.
        let run = || unsafe { self.routine.compiled()?.run(&addresses, &scalars, given.stream) };
        nvtx::within(name, run).map_err(|fault| error!("{name}: {fault}"))
    }
}

/// An order that a GPU might take, far from the plan's own, so that a missing dependency shows on the host.
fn latest_first(dependencies: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_done) = (Vec::new(), vec![false; dependencies.len()]);
    while let Some(next) =
        (0..is_done.len()).rfind(|&n| !is_done[n] && dependencies[n].iter().all(|&need| is_done[need]))
    {
        is_done[next] = true;
        order.push(next);
    }
    order
}

impl Batch {
    /// The members are compiled. Each has the earlier ones that it must follow.
    pub fn new(members: Vec<Bound>, dependencies: &[Vec<usize>], engine: &Engine) -> Result<Self> {
        if matches!(engine, Engine::EmulatedGpu) {
            let members = latest_first(dependencies).into_iter().map(|number| members[number].clone()).collect();
            return Ok(Self { members, replay: None });
        }
        if members.iter().any(|member| member.routine.schedule.graphs == 0) {
            return Ok(Self { members, replay: None });
        }
        let (mut launches, mut last_kernels) = (Vec::new(), Vec::<Vec<usize>>::new());
        let (mut ancestors, mut scratch) = (Vec::<Vec<usize>>::new(), Vec::<std::ops::Range<usize>>::new());
        for (number, (member, needs)) in members.iter().zip(dependencies).enumerate() {
            let compiled = member.routine.compiled()?;
            let mut indirect: Vec<_> = needs.iter().flat_map(|&need| ancestors[need].iter().copied()).collect();
            let direct = needs.iter().filter(|need| !indirect.contains(need));
            let mut after: Vec<_> = direct.flat_map(|&need| last_kernels[need].iter().copied()).collect();
            after.sort_unstable();
            after.dedup();
            for launch in compiled.launches() {
                launches.push((launch, std::mem::replace(&mut after, vec![launches.len()])));
            }
            last_kernels.push(after);
            indirect.extend(needs);
            indirect.sort_unstable();
            indirect.dedup();
            // Members that may run side by side need scratch memory of their own.
            let beside = (0..number).filter(|other| !indirect.contains(other) && !scratch[*other].is_empty());
            let start = beside.map(|other| scratch[other].end).max().unwrap_or(0);
            let bytes = compiled.scratch_bytes();
            scratch.push(if bytes == 0 { 0..0 } else { start..start + bytes });
            ancestors.push(indirect);
        }
        let replay = engine.driver().replay(launches).map(|launches| Replayed {
            driver: engine.driver(),
            scratch_offsets: scratch.iter().map(|range| range.start).collect(),
            scratch_bytes: scratch.iter().map(|range| range.end).max().unwrap_or(0),
            launches: Mutex::new(launches),
        });
        Ok(Self { members, replay })
    }

    /// # Safety
    /// As for [`Bound::run`].
    pub unsafe fn run(&self, given: Given) -> Result<()> {
        let Some(replay) = &self.replay else {
            // SAFETY: the caller vouches for the arguments.
            return self.members.iter().try_for_each(|member| unsafe { member.run(given) });
        };
        replay.driver.with_scratch(given.stream, replay.scratch_bytes, &mut |scratch| {
            let (mut arguments, mut places) = (Vec::new(), vec![scratch]);
            for (member, &offset) in self.members.iter().zip(&replay.scratch_offsets) {
                let (addresses, scalars) = member.arguments(given);
                arguments.extend(member.routine.compiled()?.arguments(
                    &addresses,
                    &scalars,
                    scratch + offset as u64,
                )?);
                places.extend(addresses);
            }
            let count = arguments.len() as u64;
            // SAFETY: the values are the plans', and the caller vouches for the addresses.
            nvtx::within("whole step", || unsafe { lock(&replay.launches).launch(places, arguments, given.stream) })?;
            LAUNCHES.add(count);
            Ok(())
        })
    }
}
