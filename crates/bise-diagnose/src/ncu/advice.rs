//! Takes numbers from the advice on the details page, which holds several that its tables leave out.

use super::launch::{Launch, SECTOR_BYTES};
use super::metric::{Metric::*, PIPELINES, Slot};
use super::number::{self, Number};
use super::stall::REASONS;

/// The first number after a phrase. Advice has no thousands separators.
fn after(text: &str, phrase: &str) -> Option<f64> {
    let word = text.split_once(phrase)?.1.split([' ', '%', '*']).next()?;
    match number::parse(word) {
        Number::Plain(value) | Number::Ambiguous(value) => Some(value),
        _ => None,
    }
}

/// `text` is one piece of advice, with single spaces between its words.
pub fn read(launch: &mut Launch, text: &str) {
    if let Some((_, rest)) = text.split_once(" cycles being stalled ") {
        let sentence = rest.split(". ").next().unwrap_or(rest);
        if let Some(reason) = REASONS.iter().position(|reason| reason.phrase.is_some_and(|p| sentence.contains(p))) {
            launch.offer(Slot::of_stall(reason), after(text, " spends "));
        }
    } else if text.contains(" excessive sectors ") {
        launch.offer(ExcessSectors, after(text, "a total of "));
        launch.offer(Sectors, after(text, "of the total "));
    } else if text.contains(" excessive wavefronts ") {
        launch.offer(ExcessWavefronts, after(text, "a total of "));
        launch.offer(Wavefronts, after(text, "of the total "));
    } else if let Some((_, rest)) = text.split_once("access pattern for global ") {
        let earlier_wording = || {
            let needed = after(rest, "accesses ")? * f64::from(crate::occupancy::WARP);
            Some((needed / after(rest, "results in ")?).min(SECTOR_BYTES))
        };
        let metric = if rest.starts_with("load") { LoadBytesUsed } else { StoreBytesUsed };
        launch.offer(metric, after(rest, "On average, only ").or_else(earlier_wording));
    } else if let Some((before, _)) = text.split_once(" is the highest-utilized pipeline ") {
        // "Shared" stands for FP64 and the tensor cores together.
        let part = text.split_once("dominated by its ").and_then(|rest| rest.1.split_once(" sub-pipeline"));
        let named = part.filter(|_| before.ends_with("Shared")).map_or(before, |part| part.0);
        let is_named = |name: &str| named.ends_with(name) || named.contains(&format!("{name} ("));
        if let Some(pipeline) = PIPELINES.iter().find(|pipeline| is_named(pipeline.1)) {
            launch.offer(pipeline.0, after(text, "highest-utilized pipeline ("));
        }
    }
}
