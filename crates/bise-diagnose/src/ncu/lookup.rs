//! Finds the slot for what an export calls a metric.

use super::metric::{ENTRIES, Metric, SLOTS, Slot, spelt_out};
use super::stall::REASONS;
use super::substitutes;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// From a name, a label, or "label (name)", in any letter case.
pub fn slot(name: &str, unit: &str) -> Option<Slot> {
    static BY_NAME: LazyLock<FxHashMap<String, Slot>> =
        LazyLock::new(|| all_names().map(|(name, slot)| (name.to_lowercase(), slot)).collect());
    let name = name.trim().to_lowercase();
    let name = name.strip_suffix(')').and_then(|both| both.rsplit_once(" (")).map_or(&*name, |both| both.1);
    // Two metrics have this label.
    if name == "memory throughput" && unit.trim() == "%" {
        return Some(Metric::MemoryBusy.into());
    }
    BY_NAME.get(name).copied()
}

/// Every name and label that is understood.
pub fn all_names() -> impl Iterator<Item = (String, Slot)> {
    let metrics =
        ENTRIES.iter().flat_map(|entry| entry.names.iter().map(|name| (spelt_out(name), entry.metric.into())));
    let stalls = REASONS.iter().enumerate().flat_map(|(index, reason)| {
        let name = format!("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason.name);
        let label = reason.name.replace('_', " ");
        let label = if reason.name == "selected" { label } else { format!("Stall {label}") };
        [name, label].map(|name| (name, Slot::of_stall(index)))
    });
    let parts = substitutes::PARTS.iter().enumerate().map(|(part, name)| (name.clone(), Slot(SLOTS + part)));
    metrics.chain(stalls).chain(parts)
}
