//! Sets the traces of several ranks side by side.

use crate::Result;
use crate::report::microseconds;
use crate::summary::Exchange;
use bise_perf::draft::{Draft, unwritable};
use bise_report::{Page, Table, row};
use serde::Deserialize;
use serde_json::{Value, json};
use std::io;
use std::path::Path;

/// A rank's timeline numbers its processes below this.
const PROCESSES: u64 = 10;

/// One timeline, in which each rank has its host and its device.
pub fn join(timelines: &[String], output: &Path) -> Result<()> {
    let (mut header, mut all, mut arrows) = (None, Vec::new(), 0);
    for (rank, text) in (0u64..).zip(timelines) {
        let mut own: Value = serde_json::from_str(text).map_err(|fault| format!("rank {rank}'s timeline: {fault}"))?;
        header.get_or_insert(own["otherData"].take());
        let first_arrow = arrows;
        for mut entry in own["traceEvents"].as_array_mut().map(std::mem::take).unwrap_or_default() {
            entry["rank"] = rank.into();
            entry["pid"] = (entry["pid"].as_u64().unwrap_or(0) + rank * PROCESSES).into();
            if let Some(id) = entry["id"].as_u64() {
                arrows = arrows.max(first_arrow + id);
                entry["id"] = (first_arrow + id).into();
            }
            if entry["ph"] == "M" && entry["name"] == "process_name" {
                entry["args"]["name"] = format!("Rank {rank}, {}", entry["args"]["name"].as_str().unwrap_or("")).into();
            }
            all.push(entry);
        }
    }
    let write = || -> io::Result<()> {
        let mut draft = Draft::of(output)?;
        serde_json::to_writer(
            &mut draft.file,
            &json!({"otherData": header, "displayTimeUnit": "ns", "traceEvents": all}),
        )?;
        draft.replace()
    };
    write().map_err(|fault| unwritable(output, fault))
}

#[derive(Deserialize)]
struct Rank {
    wall_seconds: f64,
    programs: Vec<Kernels>,
    #[serde(default)]
    exchanges: Vec<Exchange>,
}

#[derive(Deserialize)]
struct Kernels {
    kernel_seconds: f64,
}

/// A row for each rank's summary, which comes as JSON.
pub fn report(summaries: &[String]) -> Result<String> {
    let mut table =
        Table::new(["rank", ">step µs", ">kernels µs", ">exchanges under way µs", ">exposed µs", ">hidden %"]);
    for (number, text) in summaries.iter().enumerate() {
        let rank: Rank = serde_json::from_str(text).map_err(|fault| format!("rank {number}'s summary: {fault}"))?;
        let all = Exchange::sum(&rank.exchanges);
        let kernels = rank.programs.iter().map(|program| program.kernel_seconds).sum();
        let [wall, kernels, travel, exposed] =
            [rank.wall_seconds, kernels, all.seconds, all.seconds - all.hidden_seconds].map(microseconds);
        row!(table, number.to_string(), wall, kernels, travel, exposed, all.hidden_percent());
    }
    let mut page = Page::default();
    page.table(&table);
    Ok(page.to_string())
}
