//! The tables of a diagnosis, with a column for each launch.

use super::factors::{Factors, StallCost, stall_costs};
use super::facts::{FACTS, Get, Show, decimals};
use super::launch::Launch;
use super::metric::Metric::*;
use bise_report::units::{count, seconds};
use bise_report::{Page, Table, row};

const UNKNOWN: &str = "undetermined";
/// Of the duration. Smaller stalls are summed.
const LEAST_STALL: f64 = 0.02;

pub fn or_unknown(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or(UNKNOWN.into(), show)
}

/// With a column of labels before the launches', and others after them.
fn with_columns(columns: &[String], after: &[&str]) -> Table {
    let launches = Vec::from_iter(columns.iter().map(|name| format!(">{name}")));
    Table::new([""].into_iter().chain(launches.iter().map(String::as_str)).chain(after.iter().copied()))
}

pub fn factors(page: &mut Page, columns: &[String; 2], launches: [&Launch; 2], factors: &Factors) {
    let factor = |value| or_unknown(value, decimals::<3>);
    let row = |label: &str, get: Get, show: Show, value| {
        [label.into(), or_unknown(get(launches[0]), show), or_unknown(get(launches[1]), show), factor(value)]
    };
    let hundredths = decimals::<2>;
    let mut table = with_columns(columns, &[">factor"]);
    table.add(row("instructions executed", |l| l.get(Executed), count, factors.instructions));
    let cycles = factors.cycles_per_instruction;
    table.add(row("cycles for each issued instruction", |l| l.get(CyclesPerIssue), hundredths, cycles));
    table.add(row("active warps of a scheduler", Launch::warps, hundredths, factors.active_warps));
    table.add(row("clock, GHz", |l| Some(l.clock()? / 1e9), hundredths, factors.clock));
    if factors.multiprocessors.is_some() {
        table.add(row("multiprocessors", |l| l.get(Multiprocessors), count, factors.multiprocessors));
    }
    let idle = factors.idle.map_or(String::new(), |idle| format!(" (idle time gives {idle:.3})"));
    row!(table, format!("remainder{idle}"), "", "", factor(Some(factors.remainder)));
    table.add(row("time, the product", Launch::seconds, seconds, Some(factors.ratio)));
    page.heading("The time ratio, factored");
    page.inset(&table);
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
    let is_complete = costs.iter().all(|cost| cost.change().is_some());
    let mut table = with_columns(columns, &[">change", "warps are"]);
    for cost in &costs {
        let mut row = vec![cost.reason.to_owned()];
        row.extend(cost.seconds.iter().map(|time| or_unknown(*time, seconds)));
        let change = cost.change().filter(|_| is_complete || !cost.meaning.is_empty());
        let signed = |change: f64| format!("{}{}", if change > 0.0 { "+" } else { "" }, seconds(change));
        row.push(change.filter(|_| launches.len() == 2).map_or(String::new(), signed));
        row.push(cost.meaning.into());
        table.add(row);
    }
    page.heading("Stall reasons, by the time that they cost");
    page.inset(&table);
}

pub fn facts(page: &mut Page, columns: &[String], launches: &[&Launch]) {
    let mut table = with_columns(columns, &[]);
    for fact in FACTS.iter().filter(|fact| launches.iter().any(|l| (fact.get)(l).is_some() || fact.lacks(l).is_some()))
    {
        let cell = |launch: &&Launch| match (fact.get)(launch) {
            Some(value) => (fact.show)(value),
            None => if fact.lacks(launch).is_some() { UNKNOWN } else { "-" }.into(),
        };
        table.add([fact.label.to_owned()].into_iter().chain(launches.iter().map(cell)));
    }
    page.heading("Figures");
    page.inset(&table);
}
