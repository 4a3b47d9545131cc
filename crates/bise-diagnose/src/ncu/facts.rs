//! The figures that stand beside a diagnosis, and what to collect for those that are missing.

use super::launch::Launch;
use super::metric::Metric::{self, *};
use super::waste;
use bise_report::units::{self, count, percentage};
use bise_report::words::{capitalized, listed};
use indexmap::{IndexMap, IndexSet};

pub type Get = fn(&Launch) -> Option<f64>;
pub type Show = fn(f64) -> String;

pub struct Fact {
    /// In JSON.
    pub key: &'static str,
    pub label: &'static str,
    pub get: Get,
    pub show: Show,
    /// The metric whose absence leaves the fact undetermined. Without one, a missing fact is just left out.
    needs: Option<Metric>,
}

const fn fact(key: &'static str, label: &'static str, get: Get, show: Show, needs: Option<Metric>) -> Fact {
    Fact { key, label, get, show, needs }
}

pub fn decimals<const COUNT: usize>(value: f64) -> String {
    format!("{value:.COUNT$}")
}

#[rustfmt::skip]
pub const FACTS: &[Fact] = &[
    fact("seconds", "duration", Launch::seconds, units::seconds, Some(Duration)),
    fact("blocks", "blocks", |l| l.get(Blocks), decimals::<0>, None),
    fact("threads", "threads in a block", |l| l.get(Threads), decimals::<0>, None),
    fact("waves", "waves of blocks", |l| l.get(Waves), decimals::<2>, Some(Waves)),
    fact("registers", "registers", |l| l.get(Registers), decimals::<0>, None),
    fact("shared_bytes", "shared memory of a block", |l| l.sum(StaticShared, DynamicShared), units::bytes, None),
    fact("theoretical_occupancy", "possible occupancy", |l| l.get(Theoretical), percentage, None),
    fact("achieved_occupancy", "achieved occupancy", |l| l.get(Achieved), percentage, Some(Achieved)),
    fact("instructions", "instructions executed", |l| l.get(Executed), count, Some(Executed)),
    fact("cycles_per_instruction", "cycles for each issued instruction",
        |l| l.get(CyclesPerIssue), decimals::<1>, Some(CyclesPerIssue)),
    fact("active_lanes", "lanes active in each warp", |l| l.get(Lanes), decimals::<1>, Some(Lanes)),
    fact("working_lanes", "  and not predicated off", |l| l.get(WorkingLanes), decimals::<1>, None),
    fact("compute_busy", "compute throughput", |l| l.get(ComputeBusy), percentage, Some(ComputeBusy)),
    fact("dram_busy", "DRAM throughput", |l| l.get(DramBusy), percentage, Some(DramBusy)),
    fact("dram_bytes", "DRAM traffic", Launch::dram_bytes, units::bytes, Some(DramRate)),
    fact("l1_hits", "L1 hits", |l| l.get(L1Hits), percentage, None),
    fact("l2_hits", "L2 hits", |l| l.get(L2Hits), percentage, None),
    fact("load_sectors_per_request", "sectors for each load request",
        |l| l.get(LoadSectorsEach), decimals::<1>, Some(LoadSectors)),
    fact("store_sectors_per_request", "sectors for each store request",
        |l| l.get(StoreSectorsEach), decimals::<1>, Some(StoreSectors)),
    fact("sector_excess", "sectors moved over needed",
        waste::sector_excess, decimals::<2>, Some(ExcessSectors)),
    fact("local_bytes", "local-memory traffic", Launch::local_bytes, units::bytes, Some(LocalLoadSectors)),
    fact("spill_requests", "spill requests", |l| l.get(SpillRequests), count, None),
    fact("bank_conflicts", "bank conflicts", Launch::conflicts, count, Some(BankConflicts)),
];

impl Fact {
    /// A kernel without loads has no sectors for each, and lacks nothing.
    pub fn lacks(&self, launch: &Launch) -> Option<Metric> {
        self.needs.filter(|needed| (self.get)(launch).is_none() && launch.get(*needed).is_none())
    }
}

/// A sentence for each remedy, naming what it would determine.
pub fn missing(launches: &[&Launch]) -> Vec<String> {
    let mut by_remedy = IndexMap::<String, IndexSet<String>>::new();
    let mut note = |what: &str, section: &str, needs_raw_page: bool| {
        let page = if needs_raw_page { " and export with `--csv --page raw`" } else { "" };
        by_remedy.entry(format!("collect `--section {section}`{page}")).or_default().insert(what.to_owned());
    };
    for launch in launches {
        for fact in FACTS {
            if let Some(metric) = fact.lacks(launch) {
                note(fact.label, metric.section(), launch.is_from_details && !metric.is_on_details_page());
            }
        }
        if launch.get(SchedulerWarps).is_none() {
            note("active and ready warps of a scheduler", SchedulerWarps.section(), false);
        }
        if launch.stalls().count() < super::stall::REASONS.len() / 2 {
            let what = if launch.top_stall().is_some() { "the smaller stall reasons" } else { "stall reasons" };
            note(what, CyclesPerIssue.section(), launch.is_from_details);
        }
        let is_busy = launch.get(ComputeBusy) >= Some(super::bottleneck::BUSY);
        if is_busy && launch.busiest_pipeline().is_none() {
            note("which pipeline is busiest", Fp64.section(), launch.is_from_details);
        }
    }
    by_remedy.iter().map(|(remedy, all)| format!("{}: {remedy}.", capitalized(&listed(all)))).collect()
}
