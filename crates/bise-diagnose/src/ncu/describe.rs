//! Puts a diagnosis of one kernel, of several or of a pair into words and JSON.

use super::bottleneck::Bottleneck;
use super::break_even::BreakEven;
use super::causes::{Pair, Side};
use super::factors::{Factors, stall_costs};
use super::facts::{self, FACTS};
use super::select::Kernel;
use super::tables::{self, or_unknown};
use super::waste;
use crate::{Answer, VERSION};
use bise_report::units::{percentage, seconds};
use bise_report::words::{capitalized, listed};
use bise_report::{Page, Table, row};
use itertools::Itertools;
use serde_json::{Value, json};

/// Two profiles of one kernel differ by about this much.
const SAME: f64 = 1.03;

const MOST_LISTED: usize = 40;
const MOST_DESCRIBED: usize = 5;
const MOST_IN_JSON: usize = 1000;

struct Verdict {
    headline: String,
    evidence: Vec<String>,
    asides: Vec<String>,
    data: Value,
}

fn verdict(kernel: &Kernel) -> Verdict {
    let launch = kernel.launch();
    let bottleneck = Bottleneck::of(launch);
    let (causes, others): (Vec<_>, Vec<_>) =
        waste::of(launch).into_iter().partition(|waste| waste.loads_the_limit(launch, &bottleneck));
    let sentence = |waste: &waste::Waste| format!("{}: {}.", capitalized(waste.name), waste.detail);
    let names: Vec<_> = causes.iter().map(|waste| waste.name.to_owned()).collect();
    let because = if names.is_empty() { String::new() } else { format!(", with {}", listed(&names)) };
    let evidence = [bottleneck.evidence(launch), causes.iter().map(sentence).collect()].concat();
    let asides: Vec<_> = others.iter().map(sentence).collect();
    let facts: serde_json::Map<_, _> = FACTS.iter().map(|fact| (fact.key.into(), json!((fact.get)(launch)))).collect();
    let data = json!({
        "name": launch.name,
        "id": launch.id,
        "launches": kernel.launches,
        "total_seconds": launch.seconds().map(|_| kernel.total_seconds),
        "bottleneck": bottleneck.limit,
        "busiest_unit": bottleneck.busiest.map(|busiest| busiest.0.name()),
        "causes": names,
        "evidence": evidence,
        "also_seen": asides,
        "facts": facts,
        "undetermined": facts::missing(&[launch]),
    });
    Verdict { headline: format!("{}{because}", bottleneck.name()), evidence, asides, data }
}

fn sampling(name: &str, kernel: &Kernel) -> Option<String> {
    let (shortest, longest, id) = (seconds(kernel.shortest), seconds(kernel.longest), kernel.launch().id);
    let whose = if kernel.launch().invocations > 1 { "means".into() } else { format!("those of a median one, @{id}") };
    let text = format!("{name} has {} launches of {shortest} to {longest}; the figures are {whose}.", kernel.launches);
    (kernel.launches > 1 && kernel.longest > 0.0).then_some(text)
}

/// One kernel in full; of several, a list and the verdicts on those that take the most time.
pub fn kernels(mut kernels: Vec<Kernel>) -> Answer {
    kernels.sort_by(|a, b| b.total_seconds.total_cmp(&a.total_seconds));
    let mut page = Page::default();
    if kernels.len() > 1 {
        let total: f64 = kernels.iter().map(|kernel| kernel.total_seconds).sum();
        let mut table = Table::new(["kernel@ID", ">launches", ">each", ">share", "bottleneck"]);
        for kernel in kernels.iter().take(MOST_LISTED) {
            let each = kernel.launch().seconds();
            let share = or_unknown(each, |_| percentage(100.0 * kernel.total_seconds / total));
            row!(table, kernel.address(), kernel.launches, or_unknown(each, seconds), share, verdict(kernel).headline);
        }
        let count = kernels.len();
        let rest = format!(", of which these {MOST_LISTED} take the most time");
        let rest = if count > MOST_LISTED { &*rest } else { "" };
        page.heading(&format!("{count} kernels{rest}. --kernel NAME shows one in full; given twice, it compares two."));
        page.inset(&table);
    }
    let described = &kernels[..kernels.len().min(MOST_DESCRIBED)];
    for kernel in described {
        let (launch, found) = (kernel.launch(), verdict(kernel));
        let name = &kernel.label;
        let takes = launch.seconds().map_or(String::new(), |time| format!(" takes {}", seconds(time)));
        page.heading(&format!("{name}{takes}. Bottleneck: {}.", found.headline));
        page.bullets(found.evidence.into_iter().chain(sampling(name, kernel)));
        if kernels.len() == 1 {
            let is_known = Bottleneck::of(launch).source(launch).is_some();
            page.section(if is_known { "Also seen, but not the limit" } else { "Also seen" }, &found.asides);
            tables::stalls(&mut page, &["time".into()], &[launch]);
            tables::facts(&mut page, &[String::new()], &[launch]);
        }
    }
    page.section("Undetermined", facts::missing(&described.iter().map(Kernel::launch).collect::<Vec<_>>()));

    let data: Vec<_> = kernels.iter().take(MOST_IN_JSON).map(|kernel| verdict(kernel).data).collect();
    Answer { page, data: json!({"version": VERSION, "kernel_count": kernels.len(), "kernels": data}) }
}

pub fn pair(kernels: [&Kernel; 2], names: [String; 2]) -> Answer {
    let launches = kernels.map(Kernel::launch);
    let sides =
        [0, 1].map(|at| Side { name: &names[at], launch: launches[at], bottleneck: Bottleneck::of(launches[at]) });
    let verdicts = kernels.map(verdict);
    let factors = Factors::of(launches[0], launches[1]);
    let (fast, slow) =
        if factors.is_some_and(|found| found.ratio < 1.0) { (&sides[1], &sides[0]) } else { (&sides[0], &sides[1]) };
    let pair = Factors::of(fast.launch, slow.launch).map(|factors| Pair { fast, slow, factors });
    let pair = pair.filter(|pair| pair.factors.ratio >= SAME);
    let causes = pair.as_ref().map_or(Vec::new(), Pair::causes);
    let herrings = pair.as_ref().map_or(Vec::new(), |pair| pair.red_herrings(&causes));
    let break_even = pair.as_ref().map(BreakEven::of);

    let mut page = Page::default();
    let [a, b] = &names;
    let times = launches.iter().rev().map(|launch| or_unknown(launch.seconds(), seconds)).join(" against ");
    page.heading(&match factors.map(|factors| factors.ratio) {
        None => format!("The ratio of {b} to {a} is undetermined, because a duration is missing."),
        Some(ratio) if pair.is_none() => format!("{b} takes about as long as {a}: {times}, a ratio of {ratio:.2}."),
        Some(ratio) if ratio > 1.0 => format!("{b} is {ratio:.2} times slower than {a}: {times}."),
        Some(ratio) => format!("{b} is {:.2} times faster than {a}: {times}.", 1.0 / ratio),
    });
    let mut notes: Vec<_> = [0, 1].iter().filter_map(|&at| sampling(&names[at], kernels[at])).collect();
    if let Some((first, second)) = launches[0].capability.zip(launches[1].capability).filter(|both| both.0 != both.1) {
        notes.push(format!("The GPUs differ: compute capability {first:.1} for {a}, {second:.1} for {b}."));
    }
    page.bullets(&notes);
    let reasons = causes.iter().map(|cause| {
        let part = if causes.len() > 1 { format!(" (a factor of {:.2})", cause.factor) } else { String::new() };
        format!("{}{part}. {}", capitalized(&cause.name), cause.detail)
    });
    page.section(&format!("Why {} is slower", slow.name), reasons);
    page.section("Not the cause", &herrings);
    page.section("Bottlenecks", [0, 1].map(|at| format!("{}: {}.", names[at], verdicts[at].headline)));
    // Long names would push the tables' columns off the screen.
    let columns = if names.iter().all(|name| name.len() <= 20) { names.clone() } else { ["A", "B"].map(String::from) };
    if columns != names {
        page.section("In the tables", [format!("A is {a}"), format!("B is {b}")]);
    }
    if let Some(factors) = &factors {
        tables::factors(&mut page, &columns, launches, factors);
    }
    tables::stalls(&mut page, &columns, &launches);
    tables::facts(&mut page, &columns, &launches);
    if let Some(break_even) = &break_even {
        page.section(&format!("Break-even: for {} to match {}", slow.name, fast.name), &break_even.advice);
    }
    page.section("Undetermined", facts::missing(&launches));
    let data = json!({
        "version": VERSION, "kernels": verdicts.map(|verdict| verdict.data), "factors": factors, "causes": causes,
        "not_causes": herrings, "stalls": stall_costs(&launches), "break_even": break_even,
    });
    Answer { page, data }
}
