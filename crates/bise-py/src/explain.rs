//! What the compiler did with a call.

use crate::executable::{Executable, schedule};
use crate::report::variant_name;
use crate::{compile, raise};
use bise_explain::{Machine, SourceLines};
use bise_ir::error;
use bise_plan::Target;
use bise_runtime::Nvrtc;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::path::PathBuf;

#[pyclass(frozen, get_all, module = "bise._core")]
pub struct Explained {
    text: String,
    svg: String,
    stages: Vec<(&'static str, String)>,
    bytes: u64,
    floor_bytes: u64,
}

#[pyfunction]
pub fn explain_stages() -> Vec<&'static str> {
    ["gtir", "ir"].into_iter().chain(bise_plan::graph_passes()).chain(["plan", "source"]).collect()
}

/// A GPU's compute capability, or nothing for the CPU.
#[pyfunction]
pub fn check_target(name: &str) -> PyResult<Option<u32>> {
    let gpu = (!name.eq_ignore_ascii_case("cpu")).then(|| bise_diagnose::occupancy::Gpu::named(name));
    Ok(gpu.transpose().map_err(raise)?.map(|gpu| gpu.capability))
}

#[pyfunction]
#[pyo3(signature = (executable, given, offset_provider, *, gpu, nvrtc, lines))]
pub fn explain(
    executable: &Executable,
    given: Vec<Bound<PyAny>>,
    offset_provider: &Bound<PyAny>,
    gpu: Option<u32>,
    nvrtc: Option<PathBuf>,
    lines: HashMap<String, String>,
) -> PyResult<Explained> {
    let nvrtc = nvrtc.map(|path| Nvrtc::load(&path)).transpose().map_err(raise)?;
    let (target, machine) = match gpu {
        Some(capability) => (Target::Gpu, Machine::Gpu(capability, nvrtc)),
        None => (Target::Cpu, Machine::Cpu),
    };
    let (source, arguments) = (executable.program.clone(), executable.arguments(&given, offset_provider)?);
    let (text, tuned) = (executable.schedule.clone(), executable.tuned.clone());
    compile(offset_provider.py(), move |cancel| {
        let named = |fault| error!("{}: {fault}", source.source.name);
        let mut program = bise_runtime::specialize(&source.source, &arguments).map_err(named)?.program;
        if arguments.views.iter().any(|view| view.layout.device.is_some()) != (target == Target::Gpu) {
            bise_explain::as_allocated(&mut program, target);
        }
        let schedule = schedule(text.as_deref(), tuned.get(&variant_name(&program)))?;
        let found =
            bise_explain::Explanation::new(program, SourceLines(lines), &machine, schedule, cancel).map_err(named)?;
        let (text, svg, bytes) = (found.to_string(), found.svg(), found.bytes());
        Ok(Explained { text, svg, bytes, floor_bytes: found.floor, stages: found.stages })
    })
}
