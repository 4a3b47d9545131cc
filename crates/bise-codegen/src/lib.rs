//! Prints a planned kernel as CUDA or C. It chooses nothing but names and spelling.
//!
//! Sizes, strides and bounds are arguments, not text, so one compiled kernel serves every grid.

mod c;
mod cuda;
mod divide;
mod emulation;
mod expression;
mod library;
mod literal;
mod maximum;
mod power;
mod signature;
mod statements;
mod writer;

pub use emulation::emulated_cuda;
pub use signature::Argument;

/// The function that host code exports: `void (const uint64_t *arguments, int64_t first, int64_t end, void *tiles)`.
/// It runs the blocks from `first` to `end`.
pub const HOST_ENTRY: &str = "bise_run_blocks";

#[derive(Clone, Debug)]
pub struct Code {
    /// The kernel's name in a profile.
    pub name: String,
    pub source: String,
    /// At run time each takes 64 bits, with a narrower value in the low ones.
    pub arguments: Vec<Argument>,
}

/// The code for the plan's own machine.
pub fn code(plan: &bise_plan::Plan, number: usize) -> Code {
    if plan.machine.is_gpu() { cuda::with_signature(plan, number).0 } else { c::c(plan, number) }
}
