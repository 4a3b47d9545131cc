//! Says what the compiler did with a program: in words, as a drawing, and stage by stage. [`step`] does so for a
//! whole step.

mod drawing;
mod layout;
mod lines;
pub mod step;
mod text;
mod traffic;
mod values;

use bise_codegen::Code;
use bise_diagnose::Occupancy;
use bise_ir::{Program, Result, demand};
use bise_plan::{Arithmetic, Plan, Schedule, Target};
use bise_runtime::{Cancel, Nvrtc, Toolchain};
use std::sync::Arc;

pub use layout::as_allocated;
pub use lines::SourceLines;
pub use traffic::{Flow, Traffic};

pub enum Machine {
    Cpu,
    /// A compute capability such as 90. Without NVRTC, registers stay unknown.
    Gpu(u32, Option<Arc<Nvrtc>>),
}

impl Machine {
    pub fn target(&self) -> Target {
        if let Self::Cpu = self { Target::Cpu } else { Target::Gpu }
    }

    /// With no more shared memory than a block can have here.
    fn fitted(&self, mut schedule: Schedule) -> Result<Schedule> {
        if let Self::Gpu(capability, _) = *self {
            let gpu = bise_diagnose::occupancy::Gpu::of(capability)?;
            schedule.shared = schedule.shared.min(gpu.shared_kib - gpu.reserved_bytes() / 1024);
        }
        Ok(schedule)
    }

    fn capability(&self) -> Option<u32> {
        if let Self::Gpu(capability, _) = *self { Some(capability) } else { None }
    }
}

pub struct Explanation {
    plan: Plan,
    lines: SourceLines,
    capability: Option<u32>,
    /// The program's text before the passes and after each, by the pass's name.
    pub stages: Vec<(&'static str, String)>,
    pub kernels: Vec<Explained>,
    /// The bytes to read each input and write each output once.
    pub floor: u64,
    pub arithmetic: Arithmetic,
}

pub struct Explained {
    pub code: Code,
    pub traffic: Traffic,
    pub resources: Option<Resources>,
}

pub struct Resources {
    pub registers: u32,
    pub spilled_bytes: u32,
    pub occupancy: Occupancy,
}

impl Explanation {
    /// `program` is verified.
    pub fn new(
        program: Program,
        lines: SourceLines,
        machine: &Machine,
        schedule: Schedule,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (floor, mut stages) = (demand::traffic(&program), vec![("ir", program.to_string())]);
        let arithmetic = Arithmetic::of(&program);
        let (target, capability, schedule) = (machine.target(), machine.capability(), machine.fitted(schedule)?);
        let mut plan =
            bise_plan::plan_watched(program, target, schedule, |pass, after| stages.push((pass, after.to_string())))?;
        let mut kernels = Vec::new();
        if let Machine::Gpu(capability, Some(nvrtc)) = machine {
            let built = Toolchain::Cuda(nvrtc.clone(), *capability).build_plan(&mut plan, cancel)?;
            for ((code, binary), kernel) in built.into_iter().zip(&plan.kernels) {
                let (threads, shared) = (kernel.shape.threads() as u32, kernel.shape.shared_bytes() as u32);
                let resources = |(registers, spilled_bytes)| {
                    let occupancy = bise_diagnose::occupancy::occupancy(*capability, threads, registers, shared)?;
                    Ok(Resources { registers, spilled_bytes, occupancy })
                };
                let resources = binary.registers().zip(binary.spilled_bytes()).map(resources).transpose()?;
                kernels.push(Explained { code, traffic: Traffic::of(&plan, kernel), resources });
            }
        } else {
            let write = if target == Target::Gpu { bise_codegen::cuda } else { bise_codegen::c };
            for (number, kernel) in plan.kernels.iter().enumerate() {
                let (code, traffic) = (write(&plan, number), Traffic::of(&plan, kernel));
                kernels.push(Explained { code, traffic, resources: None });
            }
        }
        stages.push(("plan", plan.to_string()));
        stages.push(("source", kernels.iter().map(|kernel| &kernel.code.source[..]).collect::<Vec<_>>().join("\n")));
        Ok(Self { plan, lines, capability, stages, kernels, floor: floor.read + floor.written, arithmetic })
    }

    /// The bytes that the kernels move, if the caches catch every second read within a kernel and none between two.
    pub fn bytes(&self) -> u64 {
        self.kernels.iter().map(|kernel| kernel.traffic.total()).sum()
    }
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
