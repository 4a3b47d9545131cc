//! Whole steps: a function's plans, and the recording of one of its calls.

use crate::arguments::view_of;
use crate::executable::Executable;
use crate::raise;
use bise_runtime::step::{self, Call, Ending};
use bise_runtime::{Arguments, Stream, Variant};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "bise._core")]
#[derive(Default)]
pub struct Steps(pub Arc<step::Steps>);

#[pyclass(frozen, module = "bise._core")]
pub struct Recording {
    state: Mutex<State>,
    describe: Py<PyAny>,
}

struct State {
    recording: step::Recording,
    /// What keeps the recorded calls' memory alive.
    held: Vec<Py<PyAny>>,
}

#[pymethods]
impl Steps {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.0.sequences().len()
    }
}

fn call<'a>(variant: &'a Variant, arguments: &'a Arguments, stream: usize) -> Call<'a> {
    Call { routine: &variant.routine, views: &arguments.views, scalars: &arguments.scalars, stream: Stream(stream) }
}

#[pymethods]
impl Recording {
    #[new]
    fn new(steps: &Steps, describe: Py<PyAny>) -> PyResult<Self> {
        let recording = step::Recording::new(steps.0.clone()).map_err(raise)?;
        Ok(Self { state: Mutex::new(State { recording, held: Vec::new() }), describe })
    }

    #[pyo3(signature = (executable, given, offset_provider, device=0, stream=0))]
    fn call(
        &self,
        executable: &Executable,
        given: Bound<PyTuple>,
        offset_provider: &Object,
        device: i32,
        stream: usize,
    ) -> PyResult<()> {
        let (py, arguments) = (given.py(), executable.arguments(&Vec::from_iter(&given), offset_provider)?);
        let variant = executable.variant(py, &arguments, device)?;
        let tables = executable.tables(offset_provider);
        let (call, mut state) = (call(&variant, &arguments, stream), self.state(py));
        let earlier = if state.recording.starts_anew(&call) { std::mem::take(&mut state.held) } else { Vec::new() };
        state.held.extend(tables.into_iter().map(Bound::unbind).chain([given.into_any().unbind()]));
        let recording = &mut state.recording;
        // SAFETY: the variant is for these arguments, and `held` keeps them alive until their sequence has ended.
        let mut record = || unsafe { recording.call(&call, || variant.run(&arguments, call.stream)) };
        // A launch is quicker than handing the interpreter's lock over.
        let outcome = if variant.routine.engine.device().is_some() { record() } else { py.detach(record) };
        // Freeing a field may run code that looks at another.
        drop((state, earlier));
        outcome.map_err(|fault| raise(format!("{}: {fault}", variant.routine.program.name)))
    }

    #[pyo3(signature = (executable, given, offset_provider, device=0, stream=0))]
    fn give_way(
        &self,
        executable: &Executable,
        given: Vec<Object>,
        offset_provider: &Object,
        device: i32,
        stream: usize,
    ) -> PyResult<()> {
        let (py, arguments) = (offset_provider.py(), executable.arguments(&given, offset_provider)?);
        let variant = executable.variant(py, &arguments, device)?;
        let recording = &mut self.state(py).recording;
        py.detach(|| recording.give_way(&call(&variant, &arguments, stream))).map_err(raise)
    }

    fn look(&self, field: &Object, escapes: bool, stream: usize) -> PyResult<()> {
        let py = field.py();
        // No program can have been given a field that cannot be described.
        let Ok(view) = view_of(field, self.describe.bind(py)) else { return Ok(()) };
        let recording = &mut self.state(py).recording;
        py.detach(|| recording.look(&view, escapes, Stream(stream))).map_err(raise)
    }

    fn end(&self, py: Python, scratch: Option<Vec<Object>>, stream: usize) -> PyResult<()> {
        let view = |(number, field): (usize, &Object)| {
            view_of(field, self.describe.bind(py)).map_err(|cause| raise(format!("scratch field {number} {cause}")))
        };
        let views = scratch.map(|fields| fields.iter().enumerate().map(view).collect::<PyResult<Vec<_>>>()).transpose();
        let ending = if let Ok(Some(views)) = &views { Ending::Return(views) } else { Ending::Exception };
        let (mut state, mut signal) = (self.state(py), Ok(()));
        let (held, recording) = (std::mem::take(&mut state.held), &mut state.recording);
        let outcome = py.detach(|| {
            recording.end(ending, Stream(stream), &mut || {
                signal = Python::attach(|py| py.check_signals());
                signal.is_err()
            })
        });
        drop((state, held));
        signal.and(views).and(outcome.map_err(raise))
    }
}

impl Recording {
    fn state(&self, py: Python) -> MutexGuard<'_, State> {
        self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}
