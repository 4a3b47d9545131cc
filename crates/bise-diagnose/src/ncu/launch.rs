//! One profiled launch: the metrics that its export holds, in plain units, and what follows directly from them.

use super::metric::{Metric, Metric::*, PIPELINES, SLOTS, Slot};
use super::stall::{REASONS, Reason};
use crate::occupancy::{Limiter, SCHEDULERS};

pub const SECTOR_BYTES: f64 = 32.0;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The export's ID, or else the position in the file, from 0.
    pub id: u64,
    pub name: String,
    /// Grid and block, as printed.
    pub shape: String,
    pub capability: Option<f64>,
    /// The details page leaves out most of what was collected.
    pub is_from_details: bool,
    /// More than one in a summary, whose values are means.
    pub invocations: u64,
    /// A summary's shortest and longest duration.
    pub extremes: Option<(f64, f64)>,
    /// Nsight Compute lists it, but has measured nothing.
    pub has_failed: bool,
    /// NaN where missing.
    values: Vec<f64>,
}

/// None unless both are known and the quotient is finite.
pub fn quotient(above: Option<f64>, below: Option<f64>) -> Option<f64> {
    Some(above? / below?).filter(|value| value.is_finite())
}

impl Launch {
    pub fn new(id: u64, name: &str, shape: String, capability: &str) -> Self {
        let name = crate::names::demangled(name.trim());
        let capability = capability.trim().replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite());
        Self { id, name, shape, capability, invocations: 1, values: vec![f64::NAN; SLOTS], ..Self::default() }
    }

    pub fn get(&self, slot: impl Into<Slot>) -> Option<f64> {
        Some(self.values[slot.into().0]).filter(|value| !value.is_nan())
    }

    pub fn set(&mut self, slot: impl Into<Slot>, value: f64) {
        self.values[slot.into().0] = value;
    }

    /// The first value stands: headers come before the charts and the advice that repeat them less exactly.
    pub fn offer(&mut self, slot: impl Into<Slot> + Copy, value: Option<f64>) {
        self.set(slot, self.get(slot).or(value).unwrap_or(f64::NAN));
    }

    pub fn sum(&self, first: Metric, second: Metric) -> Option<f64> {
        Some(self.get(first)? + self.get(second)?)
    }

    pub fn ratio(&self, above: Metric, below: Metric) -> Option<f64> {
        quotient(self.get(above), self.get(below))
    }

    pub fn seconds(&self) -> Option<f64> {
        self.get(Duration).filter(|seconds| *seconds > 0.0)
    }

    pub fn clock(&self) -> Option<f64> {
        self.get(Clock).or_else(|| self.ratio(Cycles, Duration))
    }

    /// On one scheduler, while it has any.
    pub fn warps(&self) -> Option<f64> {
        self.get(SchedulerWarps).or_else(|| Some(self.get(MultiprocessorWarps)? / f64::from(SCHEDULERS)))
    }

    /// The part of the duration in which the mean multiprocessor has a warp.
    pub fn active_share(&self) -> Option<f64> {
        self.ratio(ActiveCycles, Cycles).filter(|share| *share > 0.0).map(|share| share.min(1.0))
    }

    /// Of the whole duration, as the other units are.
    pub fn l1_busy(&self) -> Option<f64> {
        Some(self.get(L1BusyWhenActive)? * self.active_share().unwrap_or(1.0))
    }

    pub fn lanes(&self) -> Option<f64> {
        self.get(WorkingLanes).or(self.get(Lanes))
    }

    pub fn dram_bytes(&self) -> Option<f64> {
        self.get(DramBytes).or_else(|| Some(self.get(DramRate)? * self.seconds()?))
    }

    pub fn local_bytes(&self) -> Option<f64> {
        Some(self.sum(LocalLoadSectors, LocalStoreSectors)? * SECTOR_BYTES)
    }

    pub fn global_bytes(&self) -> Option<f64> {
        Some(self.get(Sectors).or_else(|| self.sum(LoadSectors, StoreSectors))? * SECTOR_BYTES)
    }

    /// Extra passes through shared memory. The hardware's counter also counts waits for other clients.
    pub fn conflicts(&self) -> Option<f64> {
        self.get(ExcessWavefronts).or(self.get(BankConflicts))
    }

    pub fn launches_kernels(&self) -> bool {
        self.get(LaunchesKernels) == Some(1.0)
    }

    /// Cycles for each issued instruction, for the reasons that the export holds.
    pub fn stalls(&self) -> impl Iterator<Item = (&'static Reason, f64)> {
        REASONS.iter().enumerate().filter_map(|(index, reason)| Some((reason, self.get(Slot::of_stall(index))?)))
    }

    pub fn top_stall(&self) -> Option<(&'static Reason, f64)> {
        self.stalls().filter(|stall| stall.0.name != "selected").max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The part of the duration that so many cycles for each issued instruction account for.
    pub fn cost(&self, cycles: f64) -> Option<f64> {
        Some(self.seconds()? * quotient(Some(cycles), self.get(CyclesPerIssue))?)
    }

    /// The pipeline that sets the multiprocessors' throughput, if the export shows it.
    pub fn busiest_pipeline(&self) -> Option<(Metric, &'static str)> {
        let all = PIPELINES.iter().map(|pipe| (pipe.0, pipe.2)).chain([(IssueBusy, "instruction issue")]);
        let (found, busy) =
            all.filter_map(|pipe| Some((pipe, self.get(pipe.0)?))).max_by(|a, b| a.1.total_cmp(&b.1))?;
        (busy >= 0.9 * self.get(ComputeBusy)?).then_some(found)
    }

    /// All that allow the fewest blocks, since less of only one of them gains nothing.
    pub fn occupancy_limiters(&self) -> Vec<Limiter> {
        let limits = [
            (Limiter::Warps, BlocksByWarps),
            (Limiter::Registers, BlocksByRegisters),
            (Limiter::SharedMemory, BlocksByShared),
            (Limiter::Blocks, BlocksBySlots),
            (Limiter::Barriers, BlocksByBarriers),
        ];
        let fewest = limits.iter().filter_map(|limit| self.get(limit.1)).reduce(f64::min);
        let tied = limits.into_iter().filter(|limit| fewest.is_some() && self.get(limit.1) == fewest);
        let mut limiters = Vec::from_iter(tied.map(|limit| limit.0));
        // The driver sets aside just enough shared memory for the blocks that fit otherwise.
        if limiters.len() > 1 && self.sum(StaticShared, DynamicShared) == Some(0.0) {
            limiters.retain(|limiter| *limiter != Limiter::SharedMemory);
        }
        limiters
    }
}
