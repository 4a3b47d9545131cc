//! What some calls cost on one machine, and what bounds them. The times are estimates from the machine's rates.

use crate::ranking::By;
use crate::{Explanation, Ranking, text};
use bise_report::Page;
use bise_report::units::{counted, percent, seconds};
use bise_runtime::{cache, without_comments};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const BOUNDS: [&str; 3] = ["bytes", "arithmetic", "launches"];
/// Real code reaches less of a machine's rate of arithmetic than of its bandwidth.
const CLOSE: f64 = 0.5;

#[derive(Clone, Default)]
pub struct Costs {
    pub calls: u64,
    pub kernels: u64,
    pub bytes: u64,
    pub floor_bytes: u64,
    pub operations: f64,
    pub ranking: Ranking,
    pub(crate) machine: String,
    masked_operations: f64,
    /// The seconds that each of [`BOUNDS`] takes by itself.
    alone: [f64; 3],
    /// The same, where the longer of a call's bytes and arithmetic hides the other.
    exposed: [f64; 3],
    /// The worst of the kernels', if a GPU's compiler has told them.
    registers: Option<u32>,
    spilled_bytes: Option<u32>,
    occupancy: Option<f64>,
    /// Of each kernel's code.
    hashes: BTreeSet<[u8; 32]>,
}

/// The keys of a record's result, for a mean call.
#[derive(Serialize)]
pub struct Recorded {
    calls: u64,
    launches: f64,
    floor_bytes: f64,
    floor_operations: f64,
    compiled: Compiled,
}

#[derive(Serialize)]
struct Compiled {
    code: String,
    bytes: f64,
    registers: Option<u32>,
    spilled_bytes: Option<u32>,
    occupancy: Option<f64>,
    fields: BTreeMap<String, f64>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    place: String,
    text: String,
    operations: f64,
}

impl Explanation {
    pub fn costs(&self) -> Costs {
        let (machine, operations) = (&self.plan.machine, self.arithmetic.operations);
        let moving = 1e-9 * self.bytes() as f64 / f64::from(machine.bandwidth.max(1));
        let computing = 1e-9 * (operations + self.ranking.beyond_floor()) / f64::from(machine.arithmetic.max(1));
        let launching = 1e-9 * self.kernels.len() as f64 * f64::from(machine.launch_nanoseconds);
        let resources = || self.kernels.iter().filter_map(|kernel| kernel.resources.as_ref());
        Costs {
            calls: 1,
            kernels: self.kernels.len() as u64,
            bytes: self.bytes(),
            floor_bytes: self.floor,
            operations,
            ranking: self.ranking.clone(),
            machine: text::machine(machine.capability),
            masked_operations: operations - self.arithmetic.unconditional,
            alone: [moving, computing, launching],
            exposed: if computing > moving { [0.0, computing, launching] } else { [moving, 0.0, launching] },
            registers: resources().map(|(usage, _)| usage.registers).max(),
            spilled_bytes: resources().map(|(usage, _)| usage.spilled_bytes).max(),
            occupancy: resources().map(|(_, occupancy)| occupancy.fraction).reduce(f64::min),
            hashes: self.kernels.iter().map(|kernel| *cache::key(without_comments(&kernel.code)).as_bytes()).collect(),
        }
    }
}

impl Costs {
    pub(crate) fn add(&mut self, other: &Self, times: u64) {
        // A count may come from a file.
        for (own, more) in [
            (&mut self.calls, other.calls),
            (&mut self.kernels, other.kernels),
            (&mut self.bytes, other.bytes),
            (&mut self.floor_bytes, other.floor_bytes),
        ] {
            *own = own.saturating_add(more.saturating_mul(times));
        }
        let times = times as f64;
        self.operations += times * other.operations;
        self.masked_operations += times * other.masked_operations;
        self.ranking.add(&other.ranking, times);
        self.machine.clone_from(&other.machine);
        for at in 0..BOUNDS.len() {
            self.alone[at] += times * other.alone[at];
            self.exposed[at] += times * other.exposed[at];
        }
        self.registers = self.registers.max(other.registers);
        self.spilled_bytes = self.spilled_bytes.max(other.spilled_bytes);
        self.occupancy = self.occupancy.into_iter().chain(other.occupancy).reduce(f64::min);
        self.hashes.extend(&other.hashes);
    }

    pub fn seconds(&self) -> f64 {
        self.exposed.iter().sum()
    }

    /// `bytes`, `arithmetic` or `launches`; or `nothing`, for calls without work.
    pub fn bound(&self) -> &'static str {
        let longest = self.exposed.into_iter().zip(BOUNDS).max_by(|a, b| a.0.total_cmp(&b.0));
        longest.filter(|(seconds, _)| *seconds > 0.0).map_or("nothing", |(_, bound)| bound)
    }

    /// What bounds `name`, what would help, and the dearest lines.
    pub(crate) fn write(&self, page: &mut Page, name: &str) {
        let advice = match self.bound() {
            "bytes" => "read and write fewer fields to make it faster",
            "arithmetic" => "take fewer powers, divisions and functions such as exp to make it faster",
            "launches" => "its fields are so small that starting the kernels takes longer than their work",
            _ => return,
        };
        page.paragraph(&format!("{name} is bound by {}: {advice}.", self.bound()));
        let [moving, computing, launching] = self.alone.map(seconds);
        let (machine, kernels) = (&self.machine, counted(self.kernels, "kernel"));
        page.line(&format!(
            "At the full rates of {machine}, its bytes take {moving}, its arithmetic {computing}, \
             and launching {kernels} {launching}."
        ));
        if self.bound() == "bytes" && self.alone[1] > CLOSE * self.alone[0] {
            page.line("Its arithmetic is close behind, and may well take longer in practice.");
        }
        if self.bound() == "arithmetic" && self.masked_operations > 0.0 {
            let share = percent(self.masked_operations / self.operations);
            page.line(&format!("That is with every branch taken; {share} of the arithmetic may be skipped."));
        }
        let is_heavy = self.exposed[1] > self.exposed[0];
        self.ranking.write(page, if is_heavy { By::Arithmetic } else { By::Bytes });
    }

    pub(crate) fn recorded(&self) -> Recorded {
        let calls = self.calls.max(1) as f64;
        let mut one = Ranking::default();
        one.add(&self.ranking, 1.0 / calls);
        let lines = one.lines().into_iter().filter(|line| line.operations > 0.0);
        let lines = lines.map(|it| Line { place: it.place.clone(), text: it.text.clone(), operations: it.operations });
        let hashes = Vec::from_iter(self.hashes.iter().flatten().copied());
        Recorded {
            calls: self.calls,
            launches: self.kernels as f64 / calls,
            floor_bytes: self.floor_bytes as f64 / calls,
            floor_operations: self.operations / calls,
            compiled: Compiled {
                code: blake3::hash(&hashes).to_hex()[..16].to_owned(),
                bytes: self.bytes as f64 / calls,
                registers: self.registers,
                spilled_bytes: self.spilled_bytes,
                occupancy: self.occupancy,
                fields: one.bytes_by_field(),
                lines: lines.collect(),
            },
        }
    }
}
