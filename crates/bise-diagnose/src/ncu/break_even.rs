//! How far the slower launch must improve to match the faster, one quantity at a time.

use super::bottleneck::{BUSY, Limit, Unit};
use super::causes::Pair;
use super::metric::Metric::*;
use bise_report::units::{self, count, percentage};
use bise_report::words::capitalized;
use serde::Serialize;

#[derive(Serialize)]
pub struct BreakEven {
    /// Of the slower launch's instructions or of its cycles for each, from 0 to 1.
    pub fall: f64,
    pub instructions: Option<f64>,
    pub cycles_per_instruction: Option<f64>,
    pub advice: Vec<String>,
}

impl BreakEven {
    pub fn of(pair: &Pair) -> Self {
        let (launch, ratio) = (pair.slow.launch, pair.factors.ratio);
        let fall = 1.0 - 1.0 / ratio;
        let [instructions, cycles_per_instruction] = [Executed, CyclesPerIssue].map(|of| Some(launch.get(of)? / ratio));
        let advice = [fewer_instructions(pair, fall), fewer_stalls(pair, fall), less_load(pair)];
        Self { fall, instructions, cycles_per_instruction, advice: advice.into_iter().flatten().collect() }
    }
}

fn fewer_instructions(pair: &Pair, fall: f64) -> Option<String> {
    let (launch, ratio) = (pair.slow.launch, pair.factors.ratio);
    let mut text = format!("Instructions must fall by {}", percentage(100.0 * fall));
    text.extend(launch.get(Executed).map(|now| format!(", from {} to {}", count(now), count(now / ratio))));
    text += ", with their mix and stalls unchanged.";
    if let Some(gain) = launch.lanes().map(|lanes| 32.0 / lanes).filter(|gain| *gain >= 1.25) {
        let verdict = if gain >= ratio { "enough" } else { "not enough" };
        text += &format!(" Filling every lane would save {}, which is {verdict}.", percentage(100.0 - 100.0 / gain));
    }
    Some(text)
}

fn fewer_stalls(pair: &Pair, fall: f64) -> Option<String> {
    let launch = pair.slow.launch;
    let now = launch.get(CyclesPerIssue)?;
    let saving = now * fall;
    let then = now - saving;
    let mut text =
        format!("Or stalls must fall by {saving:.1} cycles for each instruction, from {now:.1} to {then:.1}.");
    if let Some((reason, cycles)) = launch.top_stall() {
        text += &match saving / cycles {
            share @ ..=1.0 => format!(" That is {} of the largest, {}.", percentage(100.0 * share), reason.name),
            _ => format!(" The largest, {}, has only {cycles:.1}.", reason.name),
        };
    }
    Some(text)
}

/// A unit cannot be busy for longer than the launch takes, whatever the stalls.
fn less_load(pair: &Pair) -> Option<String> {
    let (launch, bottleneck) = (pair.slow.launch, &pair.slow.bottleneck);
    let (unit, busy) = bottleneck.at_least(BUSY)?;
    let (needs, allowed) = (launch.seconds()? * busy / 100.0, pair.fast.launch.seconds()?);
    let load = match (bottleneck.limit, unit) {
        (Limit::Pipeline, _) => "the instructions that it handles",
        (_, Unit::Dram) => "the bytes that it moves",
        _ => "its traffic",
    };
    let fall = percentage(100.0 - 100.0 * allowed / needs);
    let name = capitalized(unit.name());
    let text = format!("{name} is busy for {}, so {load} must fall by at least {fall}.", units::seconds(needs));
    (needs > allowed).then(|| format!("Hiding stalls cannot do it alone. {text}"))
}
