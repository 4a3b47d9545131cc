//! The tables of a diagnosis, with a column for each launch.

use super::factors::{Factors, StallCost, stall_costs};
use super::facts::FACTS;
use super::launch::Launch;
use super::metric::Metric::*;
use crate::page::{Page, count};
use bise_perf::units::seconds;

const UNKNOWN: &str = "undetermined";
/// Of the duration. Smaller stalls are summed.
const LEAST_STALL: f64 = 0.02;

pub fn or_unknown(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or(UNKNOWN.into(), show)
}

pub fn factors(page: &mut Page, columns: &[String; 2], launches: [&Launch; 2], factors: &Factors) {
    let factor = |value| or_unknown(value, |value| format!("{value:.3}"));
    let row = |label: &str, get: fn(&Launch) -> Option<f64>, show: fn(f64) -> String, value| {
        vec![label.into(), or_unknown(get(launches[0]), show), or_unknown(get(launches[1]), show), factor(value)]
    };
    let hundredths = |value| format!("{value:.2}");
    let mut rows = vec![
        vec![String::new(), columns[0].clone(), columns[1].clone(), "factor".into()],
        row("instructions executed", |l| l.get(Executed), count, factors.instructions),
        row(
            "cycles for each issued instruction",
            |l| l.get(CyclesPerIssue),
            hundredths,
            factors.cycles_per_instruction,
        ),
        row("active warps of a scheduler", Launch::warps, hundredths, factors.active_warps),
        row("clock, GHz", |l| Some(l.clock()? / 1e9), hundredths, factors.clock),
    ];
    rows.extend(
        factors.multiprocessors.map(|found| row("multiprocessors", |l| l.get(Multiprocessors), count, Some(found))),
    );
    let idle = factors.idle.map_or(String::new(), |idle| format!(" (idle time gives {idle:.3})"));
    rows.push(vec![format!("remainder{idle}"), String::new(), String::new(), factor(Some(factors.remainder))]);
    rows.push(row("time, the product", Launch::seconds, seconds, Some(factors.ratio)));
    page.heading("The time ratio, factored");
    page.table("lrrr", &rows);
}

pub fn stalls(page: &mut Page, columns: &[String], launches: &[&Launch]) {
    let longest = launches.iter().filter_map(|launch| launch.seconds()).fold(0.0, f64::max);
    let mut costs = stall_costs(launches);
    costs.retain(|cost| cost.seconds.iter().flatten().any(|time| *time >= LEAST_STALL * longest));
    if costs.is_empty() {
        return;
    }
    let rest = launches.iter().enumerate().map(|(at, launch)| {
        Some((launch.seconds()? - costs.iter().filter_map(|cost| cost.seconds[at]).sum::<f64>()).max(0.0))
    });
    costs.push(StallCost { reason: "the rest", meaning: "", seconds: rest.collect() });
    let is_pair = launches.len() == 2;
    let is_complete = costs.iter().all(|cost| cost.change().is_some());
    let mut rows =
        vec![[&[String::new()], columns, &["change", "warps are"].map(String::from)[usize::from(!is_pair)..]].concat()];
    for cost in &costs {
        let mut row = vec![cost.reason.to_owned()];
        row.extend(cost.seconds.iter().map(|time| or_unknown(*time, seconds)));
        let change = cost.change().filter(|_| is_complete || !cost.meaning.is_empty());
        let signed = |change: f64| format!("{}{}", if change > 0.0 { "+" } else { "" }, seconds(change));
        row.extend(is_pair.then(|| change.map_or(String::new(), signed)));
        row.push(cost.meaning.into());
        rows.push(row);
    }
    page.heading("Stall reasons, by the time that they cost");
    page.table(if is_pair { "lrrrl" } else { "lrl" }, &rows);
}

pub fn facts(page: &mut Page, columns: &[String], launches: &[&Launch]) {
    let mut rows = Vec::from_iter((launches.len() > 1).then(|| [&[String::new()], columns].concat()));
    for fact in FACTS.iter().filter(|fact| launches.iter().any(|l| (fact.get)(l).is_some() || fact.lacks(l).is_some()))
    {
        let cell = |launch: &&Launch| match (fact.get)(launch) {
            Some(value) => (fact.show)(value),
            None => if fact.lacks(launch).is_some() { UNKNOWN } else { "-" }.into(),
        };
        rows.push([fact.label.to_owned()].into_iter().chain(launches.iter().map(cell)).collect());
    }
    page.heading("Figures");
    page.table("lrr", &rows);
}
