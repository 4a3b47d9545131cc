//! What the compiler did with a call, with a function's calls, or with a whole step.

use crate::executable::Executable;
use crate::raw::RawProgram;
use crate::report::{schedule, variant_name};
use crate::step::Steps;
use crate::{compile, raise};
use bise_explain::step::StepExplanation;
use bise_explain::{Costs, Explanation, SourceLines};
use bise_ir::error;
use bise_opt::{Event, Sequence};
use bise_plan::Machine;
use bise_runtime::{Device, Engine, Nvrtc};
use pyo3::prelude::*;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(frozen, module = "bise._core")]
pub struct Explained {
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    svg: String,
    #[pyo3(get)]
    stages: Vec<(&'static str, String)>,
    costs: Costs,
}

impl From<Explanation> for Explained {
    fn from(found: Explanation) -> Self {
        Self { text: found.to_string(), svg: found.svg(), costs: found.costs(), stages: found.stages }
    }
}

#[pymethods]
impl Explained {
    fn figures(&self) -> String {
        figures(&self.costs)
    }
}

fn figures(costs: &Costs) -> String {
    let figures = serde_json::json!({
        "bytes": costs.bytes,
        "floor_bytes": costs.floor_bytes,
        "floor_operations": costs.operations,
        "bound": costs.bound(),
        "seconds": costs.seconds(),
        "lines": costs.ranking.lines(),
    });
    figures.to_string()
}

#[pyclass(frozen, module = "bise._core")]
pub struct Overview(bise_explain::Overview);

#[pymethods]
impl Overview {
    #[new]
    fn new(name: String, calls: Vec<(String, PyRef<Explained>, u64)>) -> Self {
        let mut overview = bise_explain::Overview::new(name);
        calls.into_iter().for_each(|(program, call, times)| overview.add(program, &call.costs, times));
        Self(overview)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn figures(&self) -> String {
        figures(&self.0.total)
    }

    fn recorded(&self) -> PyResult<String> {
        serde_json::to_string(&self.0.recorded()).map_err(raise)
    }
}

/// The machine with this name, or else the GPU with this number, or else an H100.
fn machine(target: Option<&str>, device: Option<i32>) -> PyResult<Machine> {
    match (target, device) {
        (Some(name), _) => Machine::named(name).map_err(raise),
        (None, Some(ordinal)) => Ok(Device::get(ordinal).map_err(raise)?.machine),
        (None, None) => Ok(Machine::H100),
    }
}

fn load(nvrtc: Option<PathBuf>) -> PyResult<Option<Arc<Nvrtc>>> {
    nvrtc.map(|path| Nvrtc::load(&path)).transpose().map_err(raise)
}

#[pyfunction]
pub fn explain_stages() -> Vec<&'static str> {
    ["gtir", "ir"].into_iter().chain(bise_opt::call_passes()).chain(["plan", "source"]).collect()
}

/// A GPU's compute capability, or nothing for the CPU.
#[pyfunction]
pub fn check_target(name: &str) -> PyResult<Option<u32>> {
    Ok(machine(Some(name), None)?.capability)
}

#[pyfunction]
#[pyo3(signature = (executable, given, offset_provider, *, target, device, nvrtc, lines))]
pub fn explain(
    executable: &Executable,
    given: Vec<Bound<PyAny>>,
    offset_provider: &Bound<PyAny>,
    target: Option<&str>,
    device: Option<i32>,
    nvrtc: Option<PathBuf>,
    lines: HashMap<String, String>,
) -> PyResult<Explained> {
    let (machine, nvrtc) = (machine(target, device)?, load(nvrtc)?);
    let (source, arguments) = (executable.program.clone(), executable.arguments(&given, offset_provider)?);
    let (text, tuned) = (executable.schedule.clone(), executable.tuned.clone());
    compile(offset_provider.py(), move |cancel| {
        let named = |fault| error!("{}: {fault}", source.source.name);
        let mut program = bise_runtime::specialize(&source.source, &arguments).map_err(named)?.program;
        if arguments.views.iter().any(|view| view.layout.device.is_some()) != machine.is_gpu() {
            bise_explain::as_allocated(&mut program, machine.target());
        }
        let schedule = schedule(text.as_deref(), tuned.get(&variant_name(&program)))?;
        Ok(Explanation::new(program, SourceLines(lines), &machine, nvrtc, schedule, cancel).map_err(named)?.into())
    })
}

#[pyfunction]
#[pyo3(signature = (program, *, target, device, nvrtc, changes, lines))]
pub fn explain_raw(
    py: Python,
    program: &RawProgram,
    target: Option<&str>,
    device: Option<i32>,
    nvrtc: Option<PathBuf>,
    changes: Option<String>,
    lines: HashMap<String, String>,
) -> PyResult<Explained> {
    let (machine, nvrtc, program) = (machine(target, device)?, load(nvrtc)?, (*program.0).clone());
    compile(py, move |cancel| {
        let schedule = schedule(changes.as_deref(), None)?;
        Ok(Explanation::new(program, SourceLines(lines), &machine, nvrtc, schedule, cancel)?.into())
    })
}

#[pyclass(frozen, module = "bise._core")]
pub struct ExplainedStep {
    found: StepExplanation,
    machine: Machine,
    nvrtc: Option<Arc<Nvrtc>>,
}

#[pymethods]
impl ExplainedStep {
    fn text(&self) -> String {
        self.found.to_string()
    }

    fn json(&self) -> PyResult<String> {
        serde_json::to_string(&self.found.sequences).map_err(raise)
    }

    fn programs(&self) -> Vec<(String, Vec<String>)> {
        self.found.programs.iter().map(|program| (program.place.clone(), program.holds.clone())).collect()
    }

    fn explain(&self, py: Python, number: usize, lines: HashMap<String, String>) -> PyResult<Explained> {
        let unit = self.found.programs.get(number).ok_or_else(|| raise("there is no such program"))?.unit.clone();
        let (program, machine, nvrtc) = ((*unit.program).clone(), self.machine, self.nvrtc.clone());
        compile(py, move |cancel| {
            Ok(Explanation::new(program, SourceLines(lines), &machine, nvrtc, unit.schedule, cancel)?.into())
        })
    }
}

#[pyfunction]
pub fn step_device(steps: &Steps) -> Option<i32> {
    steps.0.recorded().iter().find_map(|(_, engine, _)| engine.ordinal())
}

#[pyfunction]
#[pyo3(signature = (steps, name, *, target, device, nvrtc, changes))]
pub fn explain_step(
    py: Python,
    steps: &Steps,
    name: String,
    target: Option<&str>,
    device: Option<i32>,
    nvrtc: Option<PathBuf>,
    changes: Option<String>,
) -> PyResult<ExplainedStep> {
    let (machine, nvrtc, recorded) = (machine(target, device)?, load(nvrtc)?, steps.0.recorded());
    compile(py, move |cancel| {
        let for_machine = |(sequence, engine, runs): (Arc<Sequence>, Engine, u64)| {
            let mut sequence = Arc::unwrap_or_clone(sequence);
            let is_elsewhere = engine.driver().machine().capability != machine.capability;
            for event in &mut sequence.events {
                let Event::Call(call) = event else { continue };
                let call = Arc::make_mut(call);
                if engine.ordinal().is_some() != machine.is_gpu() {
                    bise_explain::as_allocated(Arc::make_mut(&mut call.program), machine.target());
                }
                // The call's own schedule may be tuned for the machine that it ran on.
                if is_elsewhere || changes.is_some() {
                    call.schedule =
                        bise_runtime::step::schedule_for(&call.program, schedule(changes.as_deref(), None)?);
                }
            }
            Ok((sequence, runs))
        };
        let recorded = recorded.into_iter().map(for_machine).collect::<bise_ir::Result<Vec<_>>>()?;
        Ok(ExplainedStep { found: StepExplanation::new(&name, &recorded, &machine, cancel)?, machine, nvrtc })
    })
}
