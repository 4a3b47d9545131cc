//! Works out a missing metric from others, which people ask for with `--metrics` or earlier releases collected.

use super::launch::{Launch, SECTOR_BYTES};
use super::metric::{ENTRIES, Metric, Metric::*, SLOTS, Slot, spelt_out};
use super::stall::REASONS;
use indexmap::IndexSet;
use std::sync::LazyLock;

/// What the sum of a substitute's parts is multiplied by.
type Factor = fn(&Launch) -> Option<f64>;

const SAME: Factor = |_| Some(1.0);
const OF_SECTORS: Factor = |_| Some(SECTOR_BYTES);
const OF_BYTES: Factor = |_| Some(1.0 / SECTOR_BYTES);
const OF_SECTOR_PERCENT: Factor = |_| Some(SECTOR_BYTES / 100.0);
const OF_ACTIVE: Factor = |launch| Some(launch.active_share().unwrap_or(1.0));
const OF_ELAPSED: Factor = |launch| Some(1.0 / launch.active_share().unwrap_or(1.0));
const OF_WARP_PERCENT: Factor = |launch| Some(launch.get(CyclesPerIssue)? / 100.0);

/// The first of a metric's substitutes that has all its parts stands. In a name, `{a,b}` makes a part of each.
#[rustfmt::skip]
const OF_METRICS: &[(Metric, &str, Factor)] = &[
    (Clock, "sm__cycles_elapsed.avg.per_second", SAME),
    (Cycles, "sm__cycles_elapsed.max", SAME),
    (Cycles, "gpc__cycles_elapsed.avg", SAME),
    (Cycles, "sm__cycles_elapsed.avg", SAME),
    (L1BusyWhenActive, "l1tex__throughput~elapsed", OF_ELAPSED),
    (IssueBusy, "smsp__issue_active~elapsed", SAME),
    (IssueBusy, "sm__inst_issued~active", OF_ACTIVE),
    (IssueBusy, "smsp__issue_active~active", OF_ACTIVE),
    (Fp64, "sm__pipe_fp64_cycles_active~active", OF_ACTIVE),
    (Fp64, "sm__inst_executed_pipe_fp64~active", OF_ACTIVE),
    (Fma, "sm__pipe_fma_cycles_active~active", OF_ACTIVE),
    (Fma, "sm__inst_executed_pipe_fma~active", OF_ACTIVE),
    (Fp16, "sm__inst_executed_pipe_fp16~active", OF_ACTIVE),
    (Alu, "sm__pipe_alu_cycles_active~active", OF_ACTIVE),
    (Alu, "sm__inst_executed_pipe_alu~active", OF_ACTIVE),
    (Tensor, "sm__pipe_tensor_cycles_active~active", OF_ACTIVE),
    (Lsu, "sm__inst_executed_pipe_lsu~active", OF_ACTIVE),
    (Xu, "sm__inst_executed_pipe_xu~active", OF_ACTIVE),
    (Adu, "sm__inst_executed_pipe_adu~active", OF_ACTIVE),
    (Executed, "inst_executed", SAME),
    (Issued, "sm__inst_issued.sum", SAME),
    (DramRate, "dram__bytes_{read,write}.sum.per_second", SAME),
    (DramBytes, "dram__bytes_{read,write}.sum", SAME),
    (DramBytes, "dram__{read,write}_bytes", SAME),
    (DramBytes, "dram__sectors.sum", OF_SECTORS),
    (DramBytes, "dram__sectors_{read,write}.sum", OF_SECTORS),
    (LoadSectors, "l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum", OF_BYTES),
    (StoreSectors, "l1tex__t_bytes_pipe_lsu_mem_global_op_st.sum", OF_BYTES),
    (LocalLoadSectors, "l1tex__t_bytes_pipe_lsu_mem_local_op_ld.sum", OF_BYTES),
    (LocalStoreSectors, "l1tex__t_bytes_pipe_lsu_mem_local_op_st.sum", OF_BYTES),
    (LoadBytesUsed, "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", OF_SECTOR_PERCENT),
    (StoreBytesUsed, "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", OF_SECTOR_PERCENT),
    (BankConflicts, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{ld,st,atom}.sum", SAME),
    (BankConflicts, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{ld,st}.sum", SAME),
    // People often count only the side that they suspect.
    (BankConflicts, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum", SAME),
    (BankConflicts, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum", SAME),
    (Wavefronts, "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", SAME),
    (Wavefronts, "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{ld,st}.sum", SAME),
];

fn named() -> impl Iterator<Item = (Slot, Vec<String>, Factor)> {
    let parts = |name: &str| match name.split(['{', '}']).collect::<Vec<_>>()[..] {
        [start, choices, end] => choices.split(',').map(|choice| format!("{start}{choice}{end}")).collect(),
        _ => vec![spelt_out(name)],
    };
    let stalls = REASONS.iter().enumerate().map(|(index, reason)| {
        let name = format!("smsp__warp_issue_stalled_{}_per_warp_active.pct", reason.name);
        (Slot::of_stall(index), vec![name], OF_WARP_PERCENT)
    });
    OF_METRICS.iter().map(move |(metric, name, factor)| ((*metric).into(), parts(name), *factor)).chain(stalls)
}

/// The names of all substitutes' parts.
pub static PARTS: LazyLock<IndexSet<String>> = LazyLock::new(|| named().flat_map(|found| found.1).collect());

/// With each part as its place in `PARTS`.
static SUBSTITUTES: LazyLock<Vec<(Slot, Vec<usize>, Factor)>> = LazyLock::new(|| {
    let places = |names: Vec<String>| names.iter().filter_map(|name| PARTS.get_index_of(name)).collect();
    named().map(|(slot, names, factor)| (slot, places(names), factor)).collect()
});

/// As `Entry::is_large`, which a part is if its metric is.
pub fn is_large(slot: Slot) -> bool {
    match slot.0.checked_sub(SLOTS) {
        Some(part) => SUBSTITUTES.iter().any(|(whole, parts, _)| parts.contains(&part) && is_large(*whole)),
        None => ENTRIES.get(slot.0).is_some_and(|entry| entry.is_large),
    }
}

/// `parts` has a place for each of `PARTS`.
pub fn fill(launch: &mut Launch, parts: &[Option<f64>]) {
    for (slot, needed, factor) in SUBSTITUTES.iter() {
        let sum = needed.iter().map(|part| parts[*part]).sum::<Option<f64>>();
        launch.offer(*slot, sum.and_then(|sum| Some(sum * factor(launch)?)));
    }
    let quotients = [
        (DramRate, DramBytes, Duration),
        (LoadSectorsEach, LoadSectors, LoadRequests),
        (StoreSectorsEach, StoreSectors, StoreRequests),
    ];
    for (metric, above, below) in quotients {
        launch.offer(metric, launch.ratio(above, below));
    }
}
