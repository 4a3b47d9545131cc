//! What the compiler makes of a call, for people and tests.

use crate::compile;
use crate::executable::schedule;
use bise_ir::{Program, demand};
use bise_plan::Target;
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, get_all, module = "bise._core")]
pub struct Inspection {
    ir: String,
    bytes_read: u64,
    bytes_written: u64,
}

#[derive(Clone)]
#[pyclass(frozen, get_all, module = "bise._core")]
pub struct KernelReport {
    name: String,
    source: String,
    threads: i64,
    tile_bytes: usize,
    tiles_spilled: bool,
    registers: Option<u32>,
    spilled_bytes: Option<u32>,
}

#[pyclass(frozen, get_all, module = "bise._core")]
pub struct PlanReport {
    outline: String,
    kernels: Vec<KernelReport>,
    scratch_bytes: usize,
}

impl Inspection {
    pub fn new(program: &Program) -> Self {
        let traffic = demand::traffic(program);
        Self { ir: program.to_string(), bytes_read: traffic.read, bytes_written: traffic.written }
    }
}

#[pyfunction]
#[pyo3(signature = (ir, *, gpu, schedule=None, cuda=None))]
pub fn report_plan(
    py: Python,
    ir: String,
    gpu: bool,
    schedule: Option<String>,
    cuda: Option<(PathBuf, u32)>,
) -> PyResult<PlanReport> {
    compile(py, move |cancel| {
        let program = bise_ir::parse(&ir)?;
        bise_ir::verify(&program)?;
        let schedule = self::schedule(schedule.as_deref(), &program)?;
        let plan = bise_plan::plan(program, if gpu { Target::Gpu } else { Target::Cpu }, schedule)?;
        let write = if gpu { bise_codegen::cuda } else { bise_codegen::c };
        let codes: Vec<_> = (0..plan.kernels.len()).map(|number| write(&plan, number)).collect();
        let binaries = if gpu && cuda.is_some() { crate::toolchain(cuda)?.build(&codes, cancel)? } else { Vec::new() };
        let kernels = codes.into_iter().zip(&plan.kernels).enumerate().map(|(number, (code, kernel))| KernelReport {
            name: code.name,
            source: code.source,
            threads: kernel.shape.columns * kernel.shape.rows,
            tile_bytes: kernel.shape.tile_bytes,
            tiles_spilled: kernel.shape.spilled_tiles.is_some(),
            registers: binaries.get(number).and_then(|binary| binary.registers()),
            spilled_bytes: binaries.get(number).and_then(|binary| binary.spilled_bytes()),
        });
        Ok(PlanReport { outline: plan.to_string(), kernels: kernels.collect(), scratch_bytes: plan.scratch_bytes })
    })
}
