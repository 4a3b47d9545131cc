//! `bise._core`: the runtime for Python. `python/bise/_core/__init__.pyi` documents it.

mod arguments;
mod cache;
mod diagnose;
mod executable;
mod explain;
mod fingerprint;
mod perf;
mod raw;
mod read_gtir;
mod repeats;
mod report;
mod shortcut;
mod step;
mod trace;

use bise_plan::Machine;
use bise_runtime::{Cancel, Nvrtc, Toolchain, statistics};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::path::PathBuf;

pyo3::create_exception!(bise, BiseError, PyRuntimeError, "Bise cannot do what was asked. The message names the cause.");

fn raise(fault: impl ToString) -> PyErr {
    BiseError::new_err(fault.to_string())
}

/// Runs the compiler without the interpreter's lock. A signal's exception ends the wait.
fn compile<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&Cancel) -> bise_ir::Result<T> + Send + 'static,
) -> PyResult<T> {
    let mut signal = Ok(());
    let result = py.detach(|| {
        bise_runtime::in_background(work, || {
            signal = Python::attach(|py| py.check_signals());
            signal.is_err()
        })
    });
    signal.and_then(|()| py.check_signals()).and(result.map_err(raise))
}

/// NVRTC at a path and for a compute capability, or else the C compiler.
fn toolchain(cuda: Option<(PathBuf, u32)>) -> bise_ir::Result<Toolchain> {
    let Some((path, capability)) = cuda else { return Toolchain::c() };
    Ok(Toolchain::Cuda(Nvrtc::load(&path)?, Machine::of_capability(capability)))
}

#[pymodule(gil_used = true)]
mod _core {
    use super::*;

    #[pymodule_export]
    use super::{
        BiseError,
        cache::{Claim, Named, build_id, cache_directory, cache_limit},
        diagnose::diagnose,
        executable::{Executable, compile_ahead},
        explain::{Explained, ExplainedStep, Overview, check_target, explain, explain_raw},
        explain::{explain_stages, explain_step, step_device},
        perf::perf,
        raw::{RawField, RawProgram, RawRoutine},
        read_gtir::{check_source, read_program, with_constants},
        report::{Inspection, KernelReport, PlanReport, normal_schedule, report_plan, schedule_alternatives},
        shortcut::{Dispatch, Shortcut},
        step::{Recording, Steps},
        trace::trace,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        bise_runtime::build_id();
        // A panic in the compiler becomes an exception, and needs no message of its own.
        let default = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().name() != Some("bise-compiler") || std::env::var_os("RUST_BACKTRACE").is_some() {
                default(panic);
            }
        }));
        Ok(())
    }

    #[pyfunction]
    fn counters() -> (u64, u64, u64, u64, u64) {
        use statistics::*;
        let all = [&LAUNCHES, &COMPILE_NANOSECONDS, &KERNELS_COMPILED, &KERNELS_FROM_CACHE, &SCRATCH_BYTES];
        all.map(Counter::get).into()
    }

    #[pyfunction]
    fn count_compilation(nanoseconds: u64, compiled: u64) {
        statistics::COMPILE_NANOSECONDS.add(nanoseconds);
        statistics::KERNELS_COMPILED.add(compiled);
    }

    #[pyfunction]
    fn host_copy_bandwidth(py: Python) -> PyResult<f64> {
        py.detach(bise_runtime::host_copy_bandwidth).map_err(raise)
    }

    #[pyfunction]
    fn is_first_rank() -> bool {
        bise_runtime::is_first_rank()
    }

    #[pyfunction]
    fn thread_count() -> PyResult<usize> {
        bise_runtime::thread_count().map_err(raise)
    }

    #[pyfunction]
    #[pyo3(signature = (cuda=None))]
    fn describe_toolchain(cuda: Option<(PathBuf, u32)>) -> PyResult<String> {
        Ok(toolchain(cuda).map_err(raise)?.describe())
    }

    #[pyfunction]
    fn compute_capability(ordinal: i32) -> PyResult<u32> {
        Ok(bise_runtime::Device::get(ordinal).map_err(raise)?.machine.capability.unwrap_or_default())
    }
}
