//! What the compiler makes of a call, for people and tests.

use crate::compile;
use bise_ir::{Program, bytes, error};
use bise_plan::{Machine, Schedule, Target};
use pyo3::prelude::*;
use std::collections::BTreeSet;
use std::path::PathBuf;

#[pyclass(frozen, get_all, module = "bise._core")]
pub struct Inspection {
    ir: String,
    located_ir: String,
    written: Vec<usize>,
    variant: String,
    bytes_read: u64,
    bytes_written: u64,
    operations: f64,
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

/// Tells the variants of a program apart in a tuning file.
pub fn variant_name(program: &Program) -> String {
    blake3::hash(program.to_string().as_bytes()).to_hex()[..16].to_owned()
}

/// The default schedule with the changes in `text`, or else with the tuned ones and then those in `BISE_SCHEDULE`.
pub fn schedule(text: Option<&str>, tuned: Option<&String>) -> bise_ir::Result<Schedule> {
    match text {
        Some(text) => Schedule::default().changed(text),
        None => (Schedule::default().changed(tuned.map_or("", String::as_str))?)
            .changed(&std::env::var("BISE_SCHEDULE").unwrap_or_default())
            .map_err(|fault| error!("BISE_SCHEDULE: {fault}")),
    }
}

#[pyfunction]
pub fn normal_schedule(text: &str) -> PyResult<String> {
    Ok(schedule(Some(text), None).map_err(crate::raise)?.to_string())
}

#[pyfunction]
pub fn schedule_alternatives(gpu: bool) -> Vec<Vec<String>> {
    bise_plan::alternatives(if gpu { Target::Gpu } else { Target::Cpu })
}

impl Inspection {
    pub fn new(program: &Program) -> Self {
        let traffic = bytes::floor(program);
        Self {
            ir: program.to_string(),
            located_ir: format!("{program:#}"),
            written: BTreeSet::from_iter(program.stores().map(|store| store.field.index())).into_iter().collect(),
            variant: variant_name(program),
            bytes_read: traffic.read,
            bytes_written: traffic.written,
            operations: bise_plan::Arithmetic::of(program).operations,
        }
    }
}

#[pyfunction]
#[pyo3(signature = (ir, *, gpu, schedule=None, cuda=None, machine=None))]
pub fn report_plan(
    py: Python,
    ir: String,
    gpu: bool,
    schedule: Option<String>,
    cuda: Option<(PathBuf, u32)>,
    machine: Option<String>,
) -> PyResult<PlanReport> {
    compile(py, move |cancel| {
        let program = bise_ir::parse(&ir)?;
        bise_ir::verify(&program)?;
        let schedule = self::schedule(schedule.as_deref(), None)?;
        let cuda = cuda.filter(|_| gpu);
        let machine = match (machine, &cuda) {
            (Some(name), _) => Machine::named(&name)?,
            (None, Some((_, capability))) => Machine::of_capability(*capability),
            (None, None) if gpu => Machine::H100,
            (None, None) => Machine::X86,
        };
        let mut plan = bise_plan::plan(program, &machine, schedule)?;
        let toolchain = cuda.is_some().then(|| crate::toolchain(cuda)).transpose()?;
        let built = bise_explain::codes(&mut plan, toolchain, cancel)?;
        let kernels = built.into_iter().zip(&plan.kernels).map(|((code, usage), kernel)| KernelReport {
            name: code.name,
            source: code.source,
            threads: kernel.shape.threads(),
            tile_bytes: kernel.shape.tile_bytes,
            tiles_spilled: kernel.shape.spilled_tiles.is_some(),
            registers: usage.map(|usage| usage.registers),
            spilled_bytes: usage.map(|usage| usage.spilled_bytes),
        });
        Ok(PlanReport { outline: plan.to_string(), kernels: kernels.collect(), scratch_bytes: plan.scratch_bytes })
    })
}
