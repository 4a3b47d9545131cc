//! The programs that a plan launches at one time.

use crate::driver::Replay;
use crate::statistics::LAUNCHES;
use crate::{Driver, Engine, Routine, Stream, lock, nvtx};
use bise_ir::{Result, Value, error};
use bise_opt::{Place, Stage};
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

pub struct Group {
    /// In the order in which they are launched.
    members: Vec<(Bound, Place)>,
    driver: &'static dyn Driver,
    bytes: usize,
    launches: u64,
    replay: Option<Mutex<Box<dyn Replay>>>,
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

impl Group {
    /// The members are the stage's units, compiled.
    pub fn new(members: Vec<Bound>, stage: &Stage, engine: &Engine) -> Result<Self> {
        let compiled = members.iter().map(|member| member.routine.compiled()).collect::<Result<Vec<_>>>()?;
        let (places, bytes) = stage.place(&Vec::from_iter(compiled.iter().map(|compiled| compiled.scratch_bytes())));
        let (mut launches, mut last_launches) = (Vec::new(), Vec::<Vec<usize>>::new());
        for (compiled, place) in compiled.iter().zip(&places) {
            let mut after: Vec<_> = place.after.iter().flat_map(|&unit| last_launches[unit].iter().copied()).collect();
            after.sort_unstable();
            after.dedup();
            for launch in compiled.launches() {
                launches.push((launch, std::mem::replace(&mut after, vec![launches.len()])));
            }
            last_launches.push(after);
        }
        let driver = engine.driver();
        let count = launches.len() as u64;
        let replays = members.iter().all(|member| member.routine.schedule.graphs != 0);
        let replay = replays.then(|| driver.replay(launches)).flatten().map(Mutex::new);
        let mut members: Vec<_> = members.into_iter().zip(places).collect();
        if matches!(engine, Engine::EmulatedGpu) {
            members = latest_first(&stage.dependencies).into_iter().map(|number| members[number].clone()).collect();
        }
        Ok(Self { members, driver, bytes, launches: count, replay })
    }

    /// # Safety
    /// As for [`Bound::run`].
    pub unsafe fn run(&self, given: Given) -> Result<()> {
        if self.members.is_empty() {
            return Ok(());
        }
        self.driver.with_scratch(given.stream, self.bytes, &mut |memory| {
            // SAFETY: the caller vouches for the arguments, and the driver for the memory.
            unsafe {
                match &self.replay {
                    Some(replay) => nvtx::within("whole step", || self.replay(&mut **lock(replay), given, memory)),
                    None => self.launch_each(given, memory),
                }
            }
        })
    }

    /// Each member with its addresses, its scalars and its scratch memory.
    fn placed(&self, given: Given, memory: u64) -> impl Iterator<Item = (&Arc<Routine>, Vec<u64>, Vec<Value>, u64)> {
        self.members.iter().map(move |(member, place)| {
            let (mut addresses, scalars) = member.arguments(given);
            place.temporaries.iter().for_each(|&(field, offset)| addresses[field] = memory + offset as u64);
            (&member.routine, addresses, scalars, memory + place.scratch as u64)
        })
    }

    /// # Safety
    /// As for [`Self::run`], and `memory` has the group's bytes.
    unsafe fn launch_each(&self, given: Given, memory: u64) -> Result<()> {
        self.placed(given, memory).try_for_each(|(routine, addresses, scalars, scratch)| {
            let name = &routine.program.name;
            // SAFETY: the sequence fixes the layouts and the sharing of memory, and the stage the places in its own.
            let launch = || unsafe { routine.compiled()?.launch(&addresses, &scalars, scratch, given.stream) };
            nvtx::within(name, launch).map_err(|fault| error!("{name}: {fault}"))
        })
    }

    /// # Safety
    /// As for [`Self::launch_each`].
    unsafe fn replay(&self, replay: &mut dyn Replay, given: Given, memory: u64) -> Result<()> {
        let scalars = given.scalars.iter().map(|scalar| scalar.bits());
        let key = Vec::from_iter(given.addresses.iter().copied().chain(scalars).chain([memory]));
        // SAFETY: the arguments follow from the key alone.
        if !unsafe { replay.repeat(&key, given.stream) }? {
            let (mut arguments, mut places) = (Vec::new(), vec![memory]);
            for (routine, addresses, scalars, scratch) in self.placed(given, memory) {
                arguments.extend(routine.compiled()?.arguments(&addresses, &scalars, scratch)?);
                places.extend(addresses);
            }
            // SAFETY: the values are the plans', and the caller vouches for the addresses.
            unsafe { replay.launch(key, places, arguments, given.stream) }?;
        }
        LAUNCHES.add(self.launches);
        Ok(())
    }
}
