//! Work that a launch need not do: unused parts of sectors, local memory, bank conflicts and idle lanes.
//!
//! Most kernels waste something. A waste is called a cause only if it loads what limits the kernel.

use super::bottleneck::{Bottleneck, Limit, Unit};
use super::launch::{Launch, SECTOR_BYTES, quotient};
use super::metric::Metric::{self, *};
use super::stall::Source;
use bise_report::units::{self, count, percentage};
use itertools::Itertools;

/// A quarter more than needed is worth a word.
const NOTABLE: f64 = 1.25;
/// Of the multiprocessors' cycles.
const NOTABLE_CONFLICTS: f64 = 0.1;
/// Of the global requests' bytes or, for spills, of all instructions.
const NOTABLE_LOCAL: f64 = 0.2;
const NOTABLE_SPILLS: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Uncoalesced,
    LocalMemory,
    BankConflicts,
    IdleLanes,
}

pub struct Waste {
    pub kind: Kind,
    pub name: &'static str,
    /// Done over needed.
    pub excess: f64,
    /// Without a full stop.
    pub detail: String,
}

/// The largest first.
pub fn of(launch: &Launch) -> Vec<Waste> {
    let all = [uncoalesced(launch), local_memory(launch), bank_conflicts(launch), idle_lanes(launch)];
    all.into_iter().flatten().sorted_by(|a, b| b.excess.total_cmp(&a.excess)).collect()
}

/// The sectors that global accesses touch, over the fewest that could hold their data.
pub fn sector_excess(launch: &Launch) -> Option<f64> {
    let needed = |sectors, used| Some(launch.get(sectors)? * launch.get(used)? / SECTOR_BYTES);
    match launch.get(ExcessSectors) {
        Some(0.0) => Some(1.0),
        Some(excess) => {
            quotient(launch.get(Sectors), Some(launch.get(Sectors)? - excess)).filter(|ratio| *ratio >= 1.0)
        }
        None => quotient(
            launch.sum(LoadSectors, StoreSectors),
            Some(needed(LoadSectors, LoadBytesUsed)? + needed(StoreSectors, StoreBytesUsed)?),
        ),
    }
}

fn uncoalesced(launch: &Launch) -> Option<Waste> {
    // A warp that reads one word uses little of its sector and wastes nothing, so bytes alone prove nothing. Above 16
    // sectors, not even the widest access is coalesced.
    let side = |what: &str, used: Metric, sectors: Metric, each: Metric| {
        let each = launch.get(each);
        let share = launch.get(used).map(|used| used / SECTOR_BYTES).filter(|share| *share > 0.0);
        let bound = share.or(each.map(|each| 16.0 / each)).filter(|share| share * NOTABLE <= 1.0)?;
        let lost = launch.get(sectors).map(|sectors| sectors * (1.0 - bound));
        let used = share.map(|share| format!("use {:.1} of the 32 bytes of each sector", share * SECTOR_BYTES));
        let touched = each.map(|each| format!("touch {each:.1} sectors for each request"));
        let words = format!("{what} {}", used.into_iter().chain(touched).join(" and "));
        each.is_none_or(|each| each >= 2.0).then_some((1.0 / bound, lost, words))
    };
    let mut loads = side("loads", LoadBytesUsed, LoadSectors, LoadSectorsEach);
    let mut stores = side("stores", StoreBytesUsed, StoreSectors, StoreSectorsEach);
    let lost = [&loads, &stores].map(|side| side.as_ref().and_then(|side| side.1).unwrap_or(0.0));
    loads.take_if(|_| lost[0] < 0.1 * lost[1]);
    stores.take_if(|_| lost[1] < 0.1 * lost[0]);
    let name = match (&loads, &stores) {
        (Some(_), None) => "uncoalesced loads",
        (None, Some(_)) => "uncoalesced stores",
        (Some(_), Some(_)) => "uncoalesced loads and stores",
        (None, None) => "uncoalesced accesses",
    };
    let sides: Vec<_> = loads.into_iter().chain(stores).collect();
    let worst = sides.iter().map(|side| side.0).reduce(f64::max);
    let excess = sector_excess(launch).filter(|_| launch.get(ExcessSectors).or(worst).is_some()).or(worst)?;
    let mut words: Vec<_> = sides.into_iter().map(|side| side.2).collect();
    words.extend(sector_excess(launch).map(|ratio| format!("in all, {ratio:.1} times the needed sectors move")));
    (excess >= NOTABLE).then(|| Waste { kind: Kind::Uncoalesced, name, excess, detail: words.join("; ") })
}

fn local_memory(launch: &Launch) -> Option<Waste> {
    let spills = launch.get(SpillRequests);
    let (share, detail) = match (launch.local_bytes(), launch.global_bytes()) {
        (Some(local), Some(global)) => {
            let origin = match (spills, launch.launches_kernels()) {
                (_, true) => "the device runtime, spills and private arrays".into(),
                (Some(0.0), _) => "private arrays and the stack, not spills,".into(),
                (Some(requests), _) => format!("spills ({} requests) and any private arrays", count(requests)),
                (None, _) => "spills and private arrays".into(),
            };
            let detail =
                format!("{origin} move {}, beside {} of global data", units::bytes(local), units::bytes(global));
            (Some(local / global.max(1.0)).filter(|share| *share >= NOTABLE_LOCAL)?, detail)
        }
        _ => {
            let share = quotient(spills, launch.get(Executed)).filter(|share| *share >= NOTABLE_SPILLS)?;
            let part = percentage(100.0 * share);
            (share, format!("spills make {} requests, {part} of all instructions", count(spills?)))
        }
    };
    Some(Waste { kind: Kind::LocalMemory, name: "local-memory traffic", excess: 1.0 + share, detail })
}

fn bank_conflicts(launch: &Launch) -> Option<Waste> {
    let conflicts = launch.conflicts()?;
    let of_cycles =
        launch.get(Multiprocessors).zip(launch.get(Cycles)).map(|(count, cycles)| conflicts / count / cycles);
    let of_passes = quotient(Some(conflicts), launch.get(Wavefronts)).filter(|share| *share < 1.0);
    of_cycles.or(of_passes.map(|share| share / 2.0)).filter(|share| *share >= NOTABLE_CONFLICTS)?;
    let mut detail = format!("shared memory makes {} extra passes", count(conflicts));
    detail.extend(of_passes.map(|share| format!(", {} of all", percentage(100.0 * share))));
    let occupied = of_cycles.map(|share| percentage(100.0 * share.min(1.0)));
    detail.extend(occupied.map(|part| format!(", which occupy it for {part} of the time")));
    let excess = 1.0 / (1.0 - of_passes.or(of_cycles)?.min(0.97));
    Some(Waste { kind: Kind::BankConflicts, name: "bank conflicts", excess, detail })
}

fn idle_lanes(launch: &Launch) -> Option<Waste> {
    let lanes = launch.lanes().filter(|lanes| *lanes > 0.0 && lanes * NOTABLE <= 32.0)?;
    let detail = format!(
        "only {lanes:.1} of a warp's 32 lanes work, so there is not enough work to spread over a warp, or its threads \
         diverge"
    );
    Some(Waste { kind: Kind::IdleLanes, name: "idle lanes", excess: 32.0 / lanes, detail })
}

impl Waste {
    pub fn loads_the_limit(&self, launch: &Launch, bottleneck: &Bottleneck) -> bool {
        let unit = bottleneck.memory_unit();
        let source = bottleneck.source(launch).filter(|_| bottleneck.limit != Limit::LaunchSize);
        // The caches can absorb a waste, so that DRAM moves no more than is needed.
        let needed = quotient(launch.global_bytes(), sector_excess(launch));
        let is_absorbed =
            unit == Some(Unit::Dram) && quotient(launch.dram_bytes(), needed).is_some_and(|r| r < NOTABLE);
        match self.kind {
            Kind::Uncoalesced | Kind::LocalMemory => source == Some(Source::Memory) && !is_absorbed,
            Kind::BankConflicts => matches!(unit, Some(Unit::L1 | Unit::Memory)) || source == Some(Source::Shared),
            Kind::IdleLanes => unit == Some(Unit::L1) || matches!(source, Some(Source::Execution | Source::Shared)),
        }
    }
}
