//! Why the slower of two launches is slower, and what only looks like a reason.
//!
//! The factors of the time ratio are not independent. More warps on a busy unit only lengthen each one's wait, and
//! instructions are free while warps wait for memory. So the ratio is first split into clock, idle time, lost
//! occupancy and the warps' work, and the work is then explained by what limits the slower launch.

use super::bottleneck::{self, BUSY, Bottleneck, Limit, Unit};
use super::factors::{Factors, stall_costs};
use super::launch::{Launch, quotient};
use super::metric::Metric::*;
use super::stall::{REASONS, Source};
use super::waste::{self, Kind, Waste};
use bise_report::units::{self, count, percentage};
use bise_report::words::{capitalized, listed};
use itertools::Itertools;
use serde::Serialize;

/// Of the logarithm of the ratio.
const LEAST_SHARE: f64 = 0.2;
/// A ratio that is more than the noise between profiles.
const CLEARLY: f64 = 1.1;

#[derive(Serialize)]
pub struct Cause {
    pub name: String,
    /// Its part of the time ratio. Those of all causes multiply to the ratio.
    pub factor: f64,
    pub detail: String,
}

pub struct Side<'a> {
    pub name: &'a str,
    pub launch: &'a Launch,
    pub bottleneck: Bottleneck,
}

pub struct Pair<'a> {
    pub fast: &'a Side<'a>,
    pub slow: &'a Side<'a>,
    /// Of the slow over the fast.
    pub factors: Factors,
}

/// A cause's name and detail.
type Words = (String, String);

impl Pair<'_> {
    pub fn growth(&self, get: impl Fn(&Launch) -> Option<f64>) -> Option<f64> {
        quotient(get(self.slow.launch), get(self.fast.launch))
    }

    /// The largest first.
    pub fn causes(&self) -> Vec<Cause> {
        let Factors { ratio, clock, multiprocessors, idle, active_warps, .. } = self.factors;
        let [clock, size, idle] = [clock, multiprocessors, idle].map(|factor| factor.unwrap_or(1.0));
        let busy = ratio / clock / size / idle;
        let can_use_warps = self.slow.bottleneck.at_least(bottleneck::SATURATED).is_none();
        let occupancy = active_warps.filter(|_| can_use_warps).unwrap_or(1.0).min(busy).max(1.0);
        let parts = [
            (occupancy, self.occupancy()),
            (busy / occupancy, self.work(busy / occupancy)),
            (idle, self.idleness()),
            (clock, self.plain("a lower clock", "GHz", |launch| Some(launch.clock()? / 1e9))),
            (size, self.plain("a smaller GPU", "multiprocessors", |launch| launch.get(Multiprocessors))),
        ];
        let matters = |factor: f64| factor > 1.0 && factor.ln() >= LEAST_SHARE * ratio.ln();
        let mut causes: Vec<Cause> = Vec::new();
        for (factor, words) in parts.into_iter().filter(|part| matters(part.0)) {
            let (name, detail) =
                words.unwrap_or_else(|| ("undetermined".into(), "The metrics at hand do not explain it.".into()));
            match causes.iter_mut().find(|cause| cause.name == name) {
                Some(same) => same.factor *= factor,
                None => causes.push(Cause { name, factor, detail }),
            }
        }
        // The parts that are small or favour the slower launch are spread over the causes.
        let explained: f64 = causes.iter().map(|cause| cause.factor.ln()).sum();
        causes.iter_mut().for_each(|cause| cause.factor = ratio.powf(cause.factor.ln() / explained));
        causes.sort_by(|a, b| b.factor.total_cmp(&a.factor));
        causes
    }

    fn plain(&self, name: &str, unit: &str, get: impl Fn(&Launch) -> Option<f64>) -> Option<Words> {
        let [slow, fast] =
            [get(self.slow.launch)?, get(self.fast.launch)?].map(|value| (value * 100.0).round() / 100.0);
        Some((name.into(), format!("{slow} {unit} against {fast}.")))
    }

    fn launch_size(&self) -> Option<Words> {
        let is_smaller = self.growth(|launch| launch.get(Blocks)).is_some_and(|growth| growth < 1.0);
        let size =
            bottleneck::size(self.slow.launch).filter(|_| is_smaller || bottleneck::size(self.fast.launch).is_none());
        Some(("too small a launch".into(), size?))
    }

    fn occupancy(&self) -> Option<Words> {
        let (slow, fast) = (self.slow.launch, self.fast.launch);
        let mut detail = format!("Each scheduler has {:.1} warps against {:.1}", slow.warps()?, fast.warps()?);
        detail.extend(slow.top_stall().map(|(reason, _)| format!(", too few while warps are {}", reason.meaning)));
        let is_by_design = self.growth(|launch| launch.get(Theoretical)).is_some_and(|growth| growth * CLEARLY < 1.0);
        match bottleneck::occupancy_limit(slow).filter(|_| is_by_design) {
            Some(limit) if self.slow.bottleneck.limit != Limit::LaunchSize => {
                let name = format!("low occupancy, set by {}", listed(slow.occupancy_limiters()));
                Some((name, format!("{detail}: {limit}.")))
            }
            _ => self.launch_size().or(Some(("fewer active warps".into(), format!("{detail}.")))),
        }
    }

    fn idleness(&self) -> Option<Words> {
        let slow = self.slow.launch;
        let name = if slow.launches_kernels() { "waiting for child kernels" } else { "idle multiprocessors" };
        let plain =
            || self.plain(name, "% of the time idle", |launch| Some((100.0 - 100.0 * launch.active_share()?).round()));
        self.launch_size().or_else(|| Some((name.into(), bottleneck::idleness(slow)?))).or_else(plain)
    }

    fn work(&self, factor: f64) -> Option<Words> {
        let costs = stall_costs(&[self.fast.launch, self.slow.launch]);
        let growth_of = |reason: &str| {
            let cost = costs.iter().find(|cost| cost.reason == reason)?;
            Some(cost.seconds[1]? - cost.seconds[0].unwrap_or(0.0))
        };
        let of_source =
            |source| REASONS.iter().filter(move |r| r.source == source).filter_map(|r| Some((r, growth_of(r.name)?)));
        let total = |source| of_source(source).map(|grown| grown.1).sum::<f64>();
        let sources = [Source::Memory, Source::Shared, Source::Execution, Source::Other];
        let most_grown =
            sources.into_iter().filter(|source| total(*source) > 0.0).max_by(|a, b| total(*a).total_cmp(&total(*b)));
        let source = match self.slow.bottleneck.limit {
            Limit::MemoryBandwidth | Limit::Pipeline => self.slow.bottleneck.source(self.slow.launch),
            _ => most_grown,
        };
        let stalling = || {
            let (reason, growth) =
                of_source(source?).max_by(|a, b| a.1.total_cmp(&b.1)).filter(|grown| grown.1 > 0.0)?;
            let is_known = self.fast.launch.stalls().any(|stall| stall.0.name == reason.name);
            let amount = format!("{}{}", units::seconds(growth), if is_known { " more" } else { "" });
            Some((format!("warps {}", reason.meaning), format!("The stall {} accounts for {amount}.", reason.name)))
        };
        // With idle lanes, every wait inside the multiprocessor comes more often.
        let has_idle_lanes = self.growth(Launch::lanes).is_some_and(|growth| growth.recip() >= factor.sqrt());
        let is_outside = self.slow.bottleneck.memory_unit().is_some_and(|unit| unit != Unit::L1);
        let instructions = || self.instructions(factor);
        instructions().filter(|_| has_idle_lanes && !is_outside).or_else(|| match source {
            Some(Source::Memory) => self.wasting().or_else(|| self.traffic(factor)).or_else(stalling),
            Some(Source::Shared) => self.wasting().or_else(instructions).or_else(stalling),
            Some(Source::Execution) => instructions().or_else(|| self.pipeline()).or_else(stalling),
            Some(Source::Other) => stalling(),
            None => instructions(),
        })
    }

    /// The slower launch's wastes that the faster one has clearly less of: those that load the limit, or the others.
    fn new_wastes(&self, load_the_limit: bool) -> impl Iterator<Item = Waste> {
        let Side { launch, bottleneck, .. } = self.slow;
        let old = waste::of(self.fast.launch);
        let is_new = move |new: &Waste| old.iter().all(|old| old.kind != new.kind || old.excess * CLEARLY < new.excess);
        let new = waste::of(launch).into_iter().filter(is_new);
        new.filter(move |waste| waste.loads_the_limit(launch, bottleneck) == load_the_limit)
    }

    fn wasting(&self) -> Option<Words> {
        let wastes = self.new_wastes(true).filter(|waste| waste.kind != Kind::IdleLanes).collect_vec();
        let mut sentences: Vec<_> = wastes.iter().map(|waste| format!("{}.", capitalized(&waste.detail))).collect();
        sentences.extend(self.dram_growth().filter(|_| wastes.iter().any(|waste| waste.kind != Kind::BankConflicts)));
        sentences.extend(self.slow_unit());
        (!wastes.is_empty()).then(|| (listed(wastes.iter().map(|waste| waste.name)), sentences.join(" ")))
    }

    fn dram_growth(&self) -> Option<String> {
        let growth = self.growth(Launch::dram_bytes).filter(|growth| *growth >= CLEARLY)?;
        let [slow, fast] = [self.slow.launch.dram_bytes()?, self.fast.launch.dram_bytes()?].map(units::bytes);
        Some(format!("DRAM moves {slow} against {fast}, {growth:.1} times as much."))
    }

    fn slow_unit(&self) -> Option<String> {
        let (unit, busy) = self.slow.bottleneck.at_least(BUSY)?;
        Some(format!("{} runs at {} of its peak.", capitalized(unit.name()), percentage(busy)))
    }

    fn traffic(&self, factor: f64) -> Option<Words> {
        let explains = |growth: &f64| *growth >= factor.sqrt();
        let in_caches = || {
            let (unit, growth) = match self.slow.bottleneck.at_least(BUSY)?.0 {
                Unit::L2 => ("L2", self.growth(|launch| Some(launch.get(L2Busy)? * launch.seconds()?))),
                Unit::L1 => ("L1", self.growth(|launch| Some(launch.l1_busy()? * launch.seconds()?))),
                _ => return None,
            };
            let detail = format!("{} It is busy for {:.1} times as long.", self.slow_unit()?, growth.filter(explains)?);
            Some((format!("more traffic in the {unit} cache"), detail))
        };
        match self.growth(Launch::dram_bytes).filter(explains).and(self.dram_growth()) {
            Some(moved) => Some(("more memory traffic".into(), [moved].into_iter().chain(self.slow_unit()).join(" "))),
            None => in_caches(),
        }
    }

    fn instructions(&self, factor: f64) -> Option<Words> {
        let growth = self.factors.instructions.filter(|growth| *growth >= factor.sqrt())?;
        let [slow, fast] = [self.slow.launch.get(Executed)?, self.fast.launch.get(Executed)?].map(count);
        let mut detail = format!("Warps execute {slow} instructions against {fast}, {growth:.2} times as many.");
        let mut name = "more instructions".to_owned();
        if let Some(fewer) = self.growth(Launch::lanes).map(f64::recip).filter(|fewer| *fewer >= CLEARLY) {
            let (slow, fast) = (self.slow.launch.lanes()?, self.fast.launch.lanes()?);
            name += " with idle lanes";
            detail += &format!(
                " A factor of {fewer:.2} comes from idle lanes: {slow:.1} of 32 work, against {fast:.1}, so there is \
                 not enough work to spread over a warp, or its threads diverge. The lanes that work execute {:.2} \
                 times as much.",
                growth / fewer
            );
        }
        detail.extend(self.slow_unit().map(|unit| format!(" {unit}")));
        Some((name, detail))
    }

    fn pipeline(&self) -> Option<Words> {
        let (metric, name) = self.slow.launch.busiest_pipeline()?;
        let busy = |launch: &Launch| Some(units::seconds(launch.get(metric)? / 100.0 * launch.seconds()?));
        let against = busy(self.fast.launch).map_or(String::new(), |fast| format!(" against {fast}"));
        let detail = format!("{} It is busy for {}{against}.", self.slow_unit()?, busy(self.slow.launch)?);
        Some((format!("more work for {name}"), detail))
    }

    /// Differences that draw the eye and do not explain the time.
    pub fn red_herrings(&self, causes: &[Cause]) -> Vec<String> {
        let (slow, fast) = (&self.slow.name, &self.fast.name);
        let mut found = Vec::new();
        if let Some(more) = self.growth(Launch::warps).filter(|more| *more >= CLEARLY) {
            let why = match self.fast.bottleneck.at_least(BUSY) {
                Some((unit, busy)) => format!(
                    ", but {fast} did not lack warps: {} ran at {} of its peak, so more could gain a factor of {:.2} \
                     at most",
                    unit.name(),
                    percentage(busy),
                    100.0 / busy
                ),
                None => ", which does not make up for the rest".into(),
            };
            found.push(format!("Occupancy: {slow} has {more:.2} times the active warps{why}."));
        }
        let is_named = |part: &str| causes.iter().any(|cause| cause.name.contains(part));
        if let Some(more) = self.factors.instructions.filter(|more| *more >= CLEARLY && !is_named("instruction"))
            && let Some(busy) = self.slow.launch.get(IssueBusy).filter(|busy| *busy < BUSY / 2.0)
            && !is_named("undetermined")
        {
            let used = percentage(busy);
            found.push(format!(
                "Instructions: {slow} executes {more:.2} times as many, but uses only {used} of the issue slots."
            ));
        }
        let knows_limit = self.slow.bottleneck.source(self.slow.launch).is_some();
        for waste in self.new_wastes(false).filter(|waste| knows_limit && !is_named(waste.name)) {
            found.push(format!("{}: {}. That is not what limits {slow}.", capitalized(waste.name), waste.detail));
        }
        found
    }
}
