//! Whole steps: a function's plans, and the recording of one of its calls.

use crate::arguments::{Trust, scalar, view_of};
use crate::executable::Executable;
use crate::repeats::{Given, Prepared};
use crate::report::schedule;
use crate::{compile, raise};
use bise_runtime::step::{self, Assignment, Call, Ending, Transfer};
use bise_runtime::{Arguments, Mode, Stream, Variant, View};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyFloat, PyInt, PyTuple};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "bise._core")]
#[derive(Default)]
pub struct Steps(pub Arc<step::Steps>);

#[pyclass(frozen, module = "bise._core")]
pub struct Recording {
    state: Mutex<State>,
    steps: Arc<step::Steps>,
    describe: Py<PyAny>,
}

struct State {
    recording: step::Recording,
    /// What keeps the recorded calls' memory alive.
    held: Vec<Py<PyAny>>,
    trust: Option<Trust>,
    /// Until a NumPy array is handed out, whose holder may change it in place.
    is_trusting: bool,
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
        let state = Mutex::new(State { recording, held: Vec::new(), trust: None, is_trusting: true });
        Ok(Self { state, steps: steps.0.clone(), describe })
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
        let entries = executable.entries(offset_provider);
        // Reading a scalar may run Python code, so the state is unlocked meanwhile.
        let (mode, mut trust) = self.lend_trust(py);
        let whole = Given { values: &given, entries: &entries, device, mode };
        let key = executable.repeats.key(&whole, trust.as_mut());
        let earlier = std::mem::replace(&mut self.state(py).trust, trust);
        drop(earlier);
        let prepared = executable.prepared(&whole, key)?;
        let Prepared { arguments, variant } = &*prepared;
        let call = call(variant, arguments, stream);
        let held = entries.into_iter().flatten().chain([given.into_any()]);
        // SAFETY: the variant is for these arguments, which `held` keeps alive.
        unsafe { self.record(py, &call, held, || variant.run(arguments, call.stream)) }
    }

    fn assign(&self, target: &Object, source: &Object, is_maximum: bool, stream: usize) -> PyResult<bool> {
        let py = target.py();
        let describe = self.describe.bind(py);
        let engine = self.state(py).recording.engine().cloned();
        let (Some(engine), Ok(view)) = (engine, view_of(target, describe)) else { return Ok(false) };
        let is_number = source.is_instance_of::<PyFloat>() || source.is_instance_of::<PyInt>();
        let (scalars, field) = match is_number {
            true => (Vec::from_iter(scalar(source, view.layout.array.ty)), None),
            false => (Vec::new(), view_of(source, describe).ok()),
        };
        let kind = if is_maximum { Assignment::Maximum } else { Assignment::Value };
        let found =
            self.steps.assignments.find(kind, &view, field.as_ref(), &engine, schedule(None, None).map_err(raise)?);
        let Some((routine, views)) = found.filter(|_| field.is_some() || !scalars.is_empty()) else { return Ok(false) };
        let call = Call { routine: &routine, views: &views, scalars: &scalars, stream: Stream(stream) };
        // SAFETY: the routine is for these views, and holding their fields keeps them alive.
        unsafe { self.record_own(py, &call, [target.clone(), source.clone()]) }.map(|()| true)
    }

    #[pyo3(signature = (given, stream, received=Vec::new()))]
    fn send(&self, py: Python, given: Vec<Object>, stream: usize, received: Vec<Object>) -> PyResult<bool> {
        let Ok(mut buffers) = self.views(&received) else { return Ok(false) };
        let Some(views) = self.transfer(py, Transfer::Send, given, Stream(stream))? else { return Ok(false) };
        buffers.extend(views.into_iter().skip(1).step_by(2));
        let recording = &mut self.state(py).recording;
        py.detach(|| recording.look_at(buffers.iter(), Stream(stream))).map(|()| true).map_err(raise)
    }

    fn receive(&self, py: Python, given: Vec<Object>, stream: usize) -> PyResult<bool> {
        self.transfer(py, Transfer::Receive, given, Stream(stream)).map(|views| views.is_some())
    }

    fn declare_dead(&self, py: Python, scratch: Vec<Object>) -> PyResult<()> {
        let views = self.views(&scratch)?;
        self.state(py).recording.declare_dead(&views);
        Ok(())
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
        let mut state = self.state(py);
        state.is_trusting &= !escapes || view.layout.device.is_some();
        let recording = &mut state.recording;
        py.detach(|| recording.look(&view, escapes, Stream(stream))).map_err(raise)
    }

    fn end(&self, py: Python, scratch: Option<Vec<Object>>, stream: usize) -> PyResult<()> {
        let views = scratch.map(|fields| self.views(&fields)).transpose();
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

    fn lend_trust(&self, py: Python) -> (Mode, Option<Trust>) {
        let mut state = self.state(py);
        (state.recording.mode(), state.is_trusting.then(|| state.trust.take().unwrap_or_default()))
    }

    fn views(&self, scratch: &[Object]) -> PyResult<Vec<View>> {
        let view = |(number, field): (usize, &Object)| {
            view_of(field, self.describe.bind(field.py()))
                .map_err(|cause| raise(format!("scratch field {number} {cause}")))
        };
        scratch.iter().enumerate().map(view).collect()
    }

    /// Records it and gives its views, if a program can do it.
    fn transfer(&self, py: Python, kind: Transfer, given: Vec<Object>, stream: Stream) -> PyResult<Option<Vec<View>>> {
        let engine = self.state(py).recording.engine().cloned();
        let (Some(engine), Ok(views)) = (engine, self.views(&given)) else { return Ok(None) };
        let found = self.steps.transfers.find(kind, &views, &engine, schedule(None, None).map_err(raise)?);
        let Some(routine) = found else { return Ok(None) };
        let call = Call { routine: &routine, views: &views, scalars: &[], stream };
        // SAFETY: the routine is for these views, and holding their fields keeps them alive.
        unsafe { self.record_own(py, &call, given) }?;
        Ok(Some(views))
    }

    /// For a routine whose program Bise has written itself.
    ///
    /// # Safety
    /// As for [`Self::record`].
    unsafe fn record_own<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        held: impl IntoIterator<Item = Object<'py>>,
    ) -> PyResult<()> {
        let addresses: Vec<_> = call.views.iter().map(|view| view.address).collect();
        // SAFETY: the caller vouches for the views and their memory.
        unsafe { self.record(py, call, held, || call.routine.compiled()?.run(&addresses, call.scalars, call.stream)) }
    }

    /// # Safety
    /// The call's views fit its routine, and `held` keeps their memory alive.
    unsafe fn record<'py>(
        &self,
        py: Python<'py>,
        call: &Call,
        held: impl IntoIterator<Item = Object<'py>>,
        plain: impl FnOnce() -> bise_ir::Result<()> + Send,
    ) -> PyResult<()> {
        let mut state = self.state(py);
        while state.recording.stream().is_some() && state.recording.starts_anew(call) {
            drop(state);
            self.end_sequence(py, Ending::Cut, call.stream)?;
            state = self.state(py);
        }
        state.held.extend(held.into_iter().map(Bound::unbind));
        let recording = &mut state.recording;
        // SAFETY: the memory is held until the sequence has ended.
        let record = || unsafe { recording.call(call, plain) };
        // A launch is quicker than handing the interpreter's lock over.
        let outcome = if call.routine.engine.ordinal().is_some() { record() } else { py.detach(record) };
        outcome.map_err(|fault| raise(format!("{}: {fault}", call.routine.program.name)))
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
        let freed = state.recording.stream().is_none().then(|| (std::mem::take(&mut state.held), state.trust.take()));
        // Freeing a field may run code that looks at another.
        drop((state, freed));
        outcome.map_err(raise)
    }
}
