//! Whole steps: a function's plans, and the recording of one of its calls.

use crate::arguments::view_of;
use crate::executable::Executable;
use crate::{compile, raise};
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
        let py = given.py();
        let (arguments, tables) = executable.arguments_and_tables(&Vec::from_iter(&given), offset_provider)?;
        let variant = executable.variant(py, &arguments, device)?;
        let call = call(&variant, &arguments, stream);
        let mut state = self.state(py);
        while state.recording.stream().is_some() && state.recording.starts_anew(&call) {
            drop(state);
            self.end_sequence(py, Ending::Cut, call.stream)?;
            state = self.state(py);
        }
        state.held.extend(tables.into_iter().map(Bound::unbind).chain([given.into_any().unbind()]));
        let recording = &mut state.recording;
        // SAFETY: the variant is for these arguments, and `held` keeps them alive until their sequence has ended.
        let mut record = || unsafe { recording.call(&call, || variant.run(&arguments, call.stream)) };
        // A launch is quicker than handing the interpreter's lock over.
        let outcome = if variant.routine.engine.ordinal().is_some() { record() } else { py.detach(record) };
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
        self.end_sequence(py, ending, Stream(stream)).and(views.map(drop))
    }

    fn look_at_all(&self, py: Python, stream: usize) -> PyResult<()> {
        let recording = &mut self.state(py).recording;
        py.detach(|| recording.look_at_all(Stream(stream))).map_err(raise)
    }

    fn launch_rest(&self, py: Python) -> PyResult<()> {
        let stream = self.state(py).recording.stream();
        stream.map_or(Ok(()), |stream| self.closing(py, |recording| recording.finish(Ending::Exception, stream)))
    }
}

impl Recording {
    fn state(&self, py: Python) -> MutexGuard<'_, State> {
        self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// Signal handlers run while the sequence is planned. The state is unlocked then, so they may look and call.
    fn end_sequence(&self, py: Python, ending: Ending, stream: Stream) -> PyResult<()> {
        let Some(unplanned) = self.closing(py, |recording| recording.try_end(ending, stream))? else { return Ok(()) };
        let planned = compile(py, |cancel| unplanned.plan(cancel));
        planned.and(self.closing(py, |recording| recording.finish(ending, stream)))
    }

    /// Lets go of the fields if `close` ends their sequence.
    fn closing<T: Send>(
        &self,
        py: Python,
        close: impl FnOnce(&mut step::Recording) -> bise_ir::Result<T> + Send,
    ) -> PyResult<T> {
        let mut state = self.state(py);
        let recording = &mut state.recording;
        let outcome = py.detach(|| close(recording));
        let freed = if state.recording.stream().is_none() { std::mem::take(&mut state.held) } else { Vec::new() };
        // Freeing a field may run code that looks at another.
        drop((state, freed));
        outcome.map_err(raise)
    }
}
