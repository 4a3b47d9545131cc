//! Puts each event under its step and its program's call.
//!
//! An event on the host belongs to the innermost call that is open on its thread. Work on the device belongs where the
//! call that launched it does, however much later it runs. A whole step launches its kernels after their calls have
//! returned, so those go by their names.

use crate::{Event, Kind, Name, names};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// The device's clock is fitted to the host's, so a kernel can seem to start before its launch. It waits for so many
/// further events before its launch is looked up.
const LAG: usize = 1024;
/// At least so many launches are remembered. CUDA lets the host run about a thousand ahead on a stream.
const LAUNCHES: usize = 1 << 15;
const NAMESAKES: usize = 1 << 10;

#[derive(Clone, Debug, Default)]
pub struct Place {
    pub step: Option<u64>,
    pub program: Option<Name>,
    /// The number of the program's call. A graph's kernels have a program, but no call.
    pub call: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Placed {
    pub event: Event,
    pub place: Place,
    /// Whether this is the outermost of the ranges that mark one call.
    pub opens_call: bool,
    /// Whether this is the first sign of its call within a step. The call may have begun before the step.
    pub counts_call: bool,
    /// For work on the device.
    pub launch: Option<Launch>,
    /// Whether this kernel also does the work of other calls than its program's.
    pub is_fused: bool,
}

impl Placed {
    /// A kernel outside every program stands for itself.
    pub fn program(&self) -> &Name {
        self.place.program.as_ref().unwrap_or(&self.event.name)
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub start: i64,
    pub end: i64,
    pub thread: u64,
    pub is_graph: bool,
    /// Whether the call that is open says nothing of whose work this is.
    is_anyones: bool,
    name: Name,
    place: Place,
}

struct OpenCall {
    end: i64,
    number: u64,
    program: Name,
    /// GT4Py marks it as a compiled program, so ranges inside it are a backend's details.
    is_compiled: bool,
    is_counted: bool,
    is_recorded: bool,
}

#[derive(Default)]
pub struct Attribution {
    steps: u64,
    step_end: i64,
    calls: u64,
    open: FxHashMap<u64, Vec<OpenCall>>,
    /// The newer ones, then the older.
    launches: [FxHashMap<u64, Launch>; 2],
    waiting: VecDeque<Placed>,
    /// Programs whose own names end as those of fused kernels do.
    namesakes: FxHashSet<Name>,
}

impl Attribution {
    /// Takes the next event, and may give an earlier one back.
    pub fn push(&mut self, event: Event) -> Option<Placed> {
        let placed = self.place(event);
        self.waiting.push_back(placed);
        if self.waiting.len() > LAG { self.pop() } else { None }
    }

    pub fn pop(&mut self) -> Option<Placed> {
        let mut placed = self.waiting.pop_front()?;
        if placed.event.kind.is_on_device() {
            let launch = |id| self.launches.iter().find_map(|launches| launches.get(&id));
            placed.launch = placed.event.detail.correlation.and_then(launch).cloned();
            if let Some(launch) = &placed.launch {
                placed.place = launch.place.clone();
            }
            let (name, launch) = (&placed.event.name, placed.launch.as_ref());
            // Where kernels cannot be seen, a launch and its work are both named after the program.
            let of_span = launch.filter(|launch| launch.name == *name).map(|_| names::range(name).0);
            if (placed.place.call.is_none() || launch.is_some_and(|launch| launch.is_anyones))
                && let Some(program) = names::program_of_kernel(name).or(of_span)
                && placed.place.program.as_deref() != Some(program)
            {
                placed.place = Place { step: placed.place.step, program: Some(program.into()), call: None };
            }
            if placed.place.call.is_none()
                && !self.namesakes.contains(placed.program())
                && let Some(heaviest) = placed.program().strip_suffix(names::FUSED)
            {
                (placed.place.program, placed.is_fused) = (Some(heaviest.into()), true);
            }
        }
        Some(placed)
    }

    fn place(&mut self, event: Event) -> Placed {
        if event.kind == Kind::Step {
            // A step inside a step is part of it.
            self.steps += u64::from(self.steps == 0 || event.start >= self.step_end);
            self.step_end = self.step_end.max(event.end);
        }
        let step = (event.start < self.step_end || event.kind == Kind::Step).then_some(self.steps);
        let place = Place { step, ..Place::default() };
        let mut placed = Placed { event, place, opens_call: false, counts_call: false, launch: None, is_fused: false };
        let event = &placed.event;
        if event.kind.is_on_device() {
            return placed;
        }

        let open = self.open.entry(event.detail.lane).or_default();
        // A range around the steps is not a program within them.
        open.retain(|call| call.end > event.start && event.kind != Kind::Step);
        if event.kind == Kind::Program {
            let (name, _) = names::range(&event.name);
            if name.ends_with(names::FUSED) && self.namesakes.len() < NAMESAKES {
                self.namesakes.insert(name.into());
            }
            let same = open.last().filter(|outer| outer.is_compiled || &*outer.program == name);
            placed.opens_call = same.is_none();
            self.calls += u64::from(placed.opens_call);
            let is_compiled = event.detail.variant.is_some() || same.is_some_and(|outer| outer.is_compiled);
            let is_counted = same.is_some();
            let (number, program) =
                same.map_or_else(|| (self.calls, name.into()), |outer| (outer.number, outer.program.clone()));
            let is_recorded = event.detail.recorded;
            open.push(OpenCall { end: event.end, number, program, is_compiled, is_counted, is_recorded });
        }
        if let Some(call) = open.last_mut() {
            placed.counts_call = step.is_some() && !std::mem::replace(&mut call.is_counted, true);
            placed.place = Place { step, program: Some(call.program.clone()), call: Some(call.number) };
        }

        if let (Kind::Launch | Kind::CopyCall | Kind::Program, Some(id)) = (event.kind, event.detail.correlation) {
            if self.launches[0].len() == LAUNCHES {
                self.launches.swap(0, 1);
                self.launches[0].clear();
            }
            let is_graph = event.name.ends_with("GraphLaunch");
            // The runtime's call comes before the driver's inside it.
            self.launches[0].entry(id).or_insert_with(|| Launch {
                start: event.start,
                end: event.end,
                thread: event.detail.lane,
                is_graph,
                is_anyones: is_graph || open.last().is_some_and(|call| call.is_recorded),
                name: event.name.clone(),
                place: placed.place.clone(),
            });
        }
        placed
    }
}
