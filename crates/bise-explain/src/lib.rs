//! Says what the compiler did with a program: in words, as a drawing, and stage by stage. [`step`] does so for a
//! whole step, and [`Overview`] for all the calls of a function.

mod costs;
mod drawing;
mod layout;
mod lines;
mod overview;
mod ranking;
pub mod step;
mod text;
mod values;

use bise_codegen::Code;
use bise_ir::{Program, Result, bytes};
use bise_machine::occupancy::{Occupancy, occupancy};
use bise_plan::{Arithmetic, Machine, Plan, Schedule, Usage};
use bise_runtime::{Cancel, Nvrtc, Toolchain};
use itertools::Itertools;
use std::sync::Arc;

pub use bise_plan::{Flow, Traffic};
pub use costs::Costs;
pub use layout::as_allocated;
pub use lines::SourceLines;
pub use overview::Overview;
pub use ranking::Ranking;

pub struct Explanation {
    plan: Plan,
    lines: SourceLines,
    /// The program's text before the passes and after each, by the pass's name.
    pub stages: Vec<(&'static str, String)>,
    pub kernels: Vec<Explained>,
    /// The bytes to read each input and write each output once.
    pub floor: u64,
    pub arithmetic: Arithmetic,
    pub ranking: Ranking,
}

pub struct Explained {
    pub code: Code,
    pub traffic: Traffic,
    pub resources: Option<(Usage, Occupancy)>,
}

impl Explanation {
    /// `program` is verified. Without NVRTC, a GPU's registers stay unknown.
    pub fn new(
        program: Program,
        lines: SourceLines,
        machine: &Machine,
        nvrtc: Option<Arc<Nvrtc>>,
        schedule: Schedule,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (floor, mut stages) = (bytes::floor(&program), vec![("ir", program.to_string())]);
        let (ranking, arithmetic) = Ranking::of(&program, &lines, machine, &schedule);
        let mut plan =
            bise_plan::plan_watched(program, machine, schedule, |pass, after| stages.push((pass, after.to_string())))?;
        let toolchain = nvrtc.filter(|_| machine.is_gpu()).map(|nvrtc| Toolchain::Cuda(nvrtc, *machine));
        let codes = codes(&mut plan, toolchain, cancel)?;
        let mut kernels = Vec::new();
        for ((code, usage), kernel) in codes.into_iter().zip(&plan.kernels) {
            let (threads, shared) = (kernel.shape.threads() as u32, kernel.shape.shared_bytes() as u32);
            let resources = |(usage, capability): (Usage, u32)| {
                occupancy(capability, threads, usage.registers, shared).map(|occupancy| (usage, occupancy))
            };
            let resources = usage.zip(machine.capability).map(resources).transpose()?;
            kernels.push(Explained { code, traffic: plan.traffic(kernel), resources });
        }
        stages.push(("plan", plan.to_string()));
        stages.push(("source", kernels.iter().map(|kernel| &kernel.code.source[..]).join("\n")));
        Ok(Self { plan, lines, stages, kernels, floor: floor.read + floor.written, arithmetic, ranking })
    }

    /// The bytes that the kernels move, if the caches catch every second read within a kernel and none between two.
    pub fn bytes(&self) -> u64 {
        self.kernels.iter().map(|kernel| kernel.traffic.total()).sum()
    }
}

/// Each kernel's code and, with a toolchain, what that reports of it. This settles the plan's register limits.
pub fn codes(plan: &mut Plan, toolchain: Option<Toolchain>, cancel: &Cancel) -> Result<Vec<(Code, Option<Usage>)>> {
    Ok(match toolchain {
        Some(tools) => tools.build_plan(plan, cancel)?.into_iter().map(|((code, _), usage)| (code, usage)).collect(),
        None => (0..plan.kernels.len()).map(|number| (bise_codegen::code(plan, number), None)).collect(),
    })
}

/// A number of bytes with a fitting unit.
fn size(bytes: u64) -> String {
    match bytes as f64 {
        ..1e3 => format!("{bytes} B"),
        bytes @ ..1e6 => format!("{:.1} kB", bytes / 1e3),
        bytes @ ..1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.2} GB", bytes / 1e9),
    }
}
