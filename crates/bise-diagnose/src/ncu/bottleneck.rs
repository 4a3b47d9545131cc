//! What limits one launch: memory bandwidth, a pipeline, latency or its size.

use super::launch::Launch;
use super::metric::Metric::*;
use super::stall::{Reason, Source};
use crate::occupancy::Limiter;
use bise_report::units::{self, percentage};
use bise_report::words::{capitalized, listed, or_blank};
use itertools::Itertools;
use serde::Serialize;

/// In per cent of a unit's peak. Below this no unit limits, and time goes to waiting.
pub const BUSY: f64 = 60.0;
/// Above this, more warps gain next to nothing.
pub const SATURATED: f64 = 80.0;
/// With fewer waves of blocks, the launch leaves much of the GPU empty.
const SMALL_WAVES: f64 = 0.75;
/// With up to so many waves, a partial last one shows in the time.
const FEW_WAVES: f64 = 3.0;
/// The share of the time with idle multiprocessors that is worth a word.
pub const IDLE: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    MemoryBandwidth,
    Pipeline,
    Latency,
    LaunchSize,
    Undetermined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Dram,
    L2,
    L1,
    /// Of which the export does not show the part.
    Memory,
    Compute(&'static str),
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dram => "DRAM",
            Self::L2 => "the L2 cache",
            Self::L1 => "the L1 cache with shared memory",
            Self::Memory => "the memory system",
            Self::Compute(name) => name,
        }
    }
}

pub struct Bottleneck {
    pub limit: Limit,
    /// With its per cent of peak.
    pub busiest: Option<(Unit, f64)>,
}

fn units_of(launch: &Launch) -> Vec<(Unit, f64)> {
    let pipeline = launch.busiest_pipeline().map_or("the busiest pipeline", |found| found.1);
    let parts = [(Unit::Dram, launch.get(DramBusy)), (Unit::L2, launch.get(L2Busy)), (Unit::L1, launch.l1_busy())];
    let whole = launch.get(MemoryBusy).filter(|whole| parts.iter().all(|part| part.1.unwrap_or(0.0) < 0.9 * whole));
    let all = parts.into_iter().chain([(Unit::Memory, whole), (Unit::Compute(pipeline), launch.get(ComputeBusy))]);
    all.filter_map(|(unit, busy)| Some((unit, busy?))).sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
}

pub fn idle_share(launch: &Launch) -> Option<f64> {
    Some(1.0 - launch.active_share()?).filter(|idle| *idle >= IDLE)
}

fn leaves_multiprocessors_empty(launch: &Launch) -> bool {
    launch.ratio(Blocks, Multiprocessors).is_some_and(|each| each < 1.0)
}

fn is_small(launch: &Launch) -> bool {
    let has_tail = |waves| waves < FEW_WAVES && idle_share(launch).is_some_and(|idle| idle > 2.0 * IDLE);
    let is_small = leaves_multiprocessors_empty(launch)
        || launch.get(Waves).is_some_and(|waves| waves < SMALL_WAVES || has_tail(waves));
    is_small && !launch.launches_kernels()
}

impl Bottleneck {
    pub fn of(launch: &Launch) -> Self {
        let busiest = units_of(launch).first().copied();
        let knows_both = launch.get(ComputeBusy).and(launch.get(MemoryBusy).or(launch.get(DramBusy))).is_some();
        let limit = match busiest {
            Some((unit, busy)) if busy >= SATURATED || (busy >= BUSY && knows_both) => match unit {
                Unit::Compute(_) => Limit::Pipeline,
                _ => Limit::MemoryBandwidth,
            },
            // Few blocks on every multiprocessor can still saturate a unit.
            _ if is_small(launch) && (knows_both || leaves_multiprocessors_empty(launch)) => Limit::LaunchSize,
            // Without the launch's size, a small launch looks like latency.
            _ if knows_both && launch.get(Waves).is_some() => Limit::Latency,
            _ if knows_both && launch.get(Blocks).is_some_and(|blocks| blocks > 1e4) => Limit::Latency,
            _ => Limit::Undetermined,
        };
        Self { limit, busiest }
    }

    /// The busiest unit, if it runs at so many per cent of its peak.
    pub fn at_least(&self, percent: f64) -> Option<(Unit, f64)> {
        self.busiest.filter(|busiest| busiest.1 >= percent)
    }

    /// The unit whose bandwidth limits, if one does.
    pub fn memory_unit(&self) -> Option<Unit> {
        self.busiest.filter(|_| self.limit == Limit::MemoryBandwidth).map(|busiest| busiest.0)
    }

    pub fn name(&self) -> &'static str {
        match (self.limit, self.busiest) {
            (Limit::Pipeline, Some((Unit::Compute("the busiest pipeline"), _))) => "a pipeline",
            (Limit::Pipeline, Some((unit, _))) => unit.name(),
            (Limit::MemoryBandwidth, _) => "memory bandwidth",
            (Limit::Latency, _) => "latency",
            (Limit::LaunchSize, _) => "launch size",
            _ => "undetermined",
        }
    }

    /// What the warps mainly wait for.
    pub fn source(&self, launch: &Launch) -> Option<Source> {
        match self.limit {
            Limit::MemoryBandwidth => Some(Source::Memory),
            Limit::Pipeline => Some(Source::Execution),
            _ => launch.top_stall().map(|stall| stall.0.source),
        }
    }

    pub fn evidence(&self, launch: &Launch) -> Vec<String> {
        let is_waiting = matches!(self.limit, Limit::Latency | Limit::Undetermined);
        let found = [
            size(launch).filter(|_| self.limit == Limit::LaunchSize),
            self.throughput(launch),
            stall(launch).filter(|_| self.limit != Limit::LaunchSize),
            occupancy(launch).filter(|_| is_waiting),
            idleness(launch),
        ];
        found.into_iter().flatten().collect()
    }

    fn throughput(&self, launch: &Launch) -> Option<String> {
        let units = units_of(launch);
        let ((first, busy), others) = units.split_first()?;
        let rate = |unit: &Unit| match launch.get(DramRate) {
            Some(rate) if *unit == Unit::Dram => format!(" ({}/s)", units::bytes(rate)),
            _ => String::new(),
        };
        let load =
            |unit: &Unit, verb, busy, of| format!("{} {verb} {}{of}{}", unit.name(), percentage(busy), rate(unit));
        let others = others.iter().map(|(unit, busy)| load(unit, "at", *busy, ""));
        let all = listed([load(first, "runs at", *busy, " of its peak")].into_iter().chain(others));
        Some(match *busy {
            SATURATED.. => format!("{}.", capitalized(&all)),
            BUSY.. => format!("{}. None is saturated, so waiting costs time too.", capitalized(&all)),
            _ if self.limit == Limit::Undetermined => format!("{}.", capitalized(&all)),
            _ => format!("No unit is near its limit: {all}."),
        })
    }
}

pub fn size(launch: &Launch) -> Option<String> {
    let blocks = launch.get(Blocks).map_or("its blocks".into(), |blocks| format!("{blocks:.0} blocks"));
    let room = launch.get(Multiprocessors).map_or("the GPU".into(), |count| format!("{count:.0} multiprocessors"));
    let waves = match launch.get(Waves) {
        Some(waves @ 1.0..) => format!(" through the last of {waves:.2} waves"),
        Some(waves) => format!(" ({waves:.2} waves)"),
        None => String::new(),
    };
    is_small(launch).then(|| format!("The launch is too small: {blocks} do not keep {room} full{waves}."))
}

fn stall(launch: &Launch) -> Option<String> {
    let ((reason, cycles), all) = (launch.top_stall()?, launch.get(CyclesPerIssue)?);
    let cost = or_blank(launch.cost(cycles), |cost| format!(", which accounts for {}", units::seconds(cost)));
    let Reason { meaning, name, .. } = reason;
    Some(format!("For {cycles:.1} of the {all:.1} cycles of each instruction, warps are {meaning} ({name}){cost}."))
}

/// Such as "96 registers limit occupancy to 25 %".
pub fn occupancy_limit(launch: &Launch) -> Option<String> {
    let most = percentage(launch.get(Theoretical).filter(|most| *most < 99.0)?);
    let amount = |limiter: Limiter| {
        let shared = launch.sum(StaticShared, DynamicShared).or(launch.get(StaticShared)).map(units::bytes);
        let amount = match limiter {
            Limiter::Registers => launch.get(Registers).map(|count| format!("{count:.0} registers for each thread")),
            Limiter::SharedMemory => shared.map(|bytes| format!("{bytes} of shared memory for each block")),
            Limiter::Warps | Limiter::Blocks => {
                launch.get(Threads).map(|count| format!("blocks of {count:.0} threads"))
            }
            Limiter::Barriers => None,
        };
        amount.unwrap_or(limiter.to_string())
    };
    let amounts = launch.occupancy_limiters().into_iter().map(amount).unique().collect_vec();
    let both = if amounts.len() > 1 { ", so less of only one gains nothing" } else { "" };
    (!amounts.is_empty()).then(|| format!("{} limit occupancy to {most}{both}", listed(&amounts)))
}

fn occupancy(launch: &Launch) -> Option<String> {
    let ready = launch.get(EligibleWarps).map_or(String::new(), |ready| format!(", of which {ready:.2} are ready"));
    let limit = occupancy_limit(launch).map_or(String::new(), |limit| format!(": {limit}"));
    Some(format!("Each scheduler has {:.1} warps to hide the waiting{ready}{limit}.", launch.warps()?))
}

pub fn idleness(launch: &Launch) -> Option<String> {
    let why = match launch.launches_kernels() {
        true => "it launches kernels from the device (dynamic parallelism) and lasts until they end",
        false if is_small(launch) => "there are too few blocks",
        false => "a few blocks or child kernels end late, or the launch is very short",
    };
    Some(format!("Multiprocessors are idle for {} of the time: {why}.", percentage(100.0 * idle_share(launch)?)))
}
