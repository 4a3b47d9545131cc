//! Why a warp does not issue in a cycle.

/// What a stall points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Memory,
    /// Shared memory and the units that share its queue.
    Shared,
    /// The ordinary cost of executing instructions.
    Execution,
    Other,
}

pub struct Reason {
    /// As in the metric's name.
    pub name: &'static str,
    /// Completes "warps are …".
    pub meaning: &'static str,
    pub source: Source,
    /// Identifies the reason in Nsight Compute's advice, which does not name it.
    pub phrase: Option<&'static str>,
}

const fn reason(name: &'static str, meaning: &'static str, source: Source, phrase: &'static str) -> Reason {
    Reason { name, meaning, source, phrase: if phrase.is_empty() { None } else { Some(phrase) } }
}

use Source::*;

pub const REASONS: [Reason; 19] = [
    reason("long_scoreboard", "waiting for global or local memory", Memory, "dependency on a L1TEX"),
    reason("lg_throttle", "queuing to access global or local memory", Memory, "local and global"),
    reason("drain", "waiting for their last stores", Memory, "after EXIT"),
    reason("short_scoreboard", "waiting for shared memory or special functions", Shared, "dependency on a MIO"),
    reason("mio_throttle", "queuing for shared memory or special functions", Shared, "for the MIO"),
    reason("selected", "issuing", Execution, ""),
    reason("not_selected", "ready, while another warp issues", Execution, "scheduler to select"),
    reason("wait", "waiting for the previous instruction", Execution, "fixed latency"),
    reason("math_pipe_throttle", "queuing for an arithmetic pipeline", Execution, "execution pipe"),
    reason("dispatch_stall", "held back by the dispatcher", Execution, "dispatch stall"),
    reason("branch_resolving", "waiting for a branch's target", Execution, "branch target"),
    reason("tex_throttle", "queuing for textures, or for FP64 on small GPUs", Other, "for tex"),
    reason("barrier", "waiting for other warps at a barrier", Other, "sibling warps"),
    reason("membar", "waiting at a memory fence", Other, "memory barrier"),
    reason("no_instruction", "waiting for instructions to be fetched", Other, "fetch an instruction"),
    reason("imc_miss", "waiting for constant memory", Other, "immediate constant"),
    reason("sleeping", "sleeping", Other, "sleep state"),
    reason("gmma", "waiting for a matrix product", Other, "WARPGROUP"),
    reason("misc", "stalled for other reasons", Other, "miscellaneous"),
];
