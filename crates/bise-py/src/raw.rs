//! A program from its IR text, on raw memory. A call can be replayed with it where GT4Py is not imported.

use crate::arguments::scalar;
use crate::report::schedule;
use crate::{compile, raise};
use bise_ir::{Field, FieldId, Program, Result, demand, error, refuse};
use bise_plan::Target;
use bise_runtime::{Routine, Stream, spans_meet};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(frozen, module = "bise._core")]
pub struct RawProgram(pub Arc<Program>);

#[pyclass(frozen, get_all, module = "bise._core")]
pub struct RawField {
    name: String,
    dtype: &'static str,
    shape: Vec<i64>,
    strides: Vec<i64>,
    nbytes: u64,
    is_used: bool,
    is_written: bool,
}

#[pyclass(frozen, module = "bise._core")]
pub struct RawRoutine {
    routine: Arc<Routine>,
    /// Of each field.
    nbytes: Vec<u64>,
}

/// The length and the stride of each axis, and last of the neighbours. A broadcast axis has one element.
fn extents(field: &Field) -> impl Iterator<Item = (i64, i64)> {
    let dims = field.dims.iter().map(|dim| (dim.range.len(), dim.stride));
    let all = dims.chain([(field.slots.count.into(), field.slots.stride)]);
    all.map(|(length, stride)| (if stride == 0 { length.min(1) } else { length }, stride))
}

/// From its first point to the end of its last.
fn nbytes(field: &Field) -> Result<u64> {
    if extents(field).any(|(length, _)| length == 0) {
        return Ok(0);
    }
    let reach = |(length, stride): (i64, i64)| u64::try_from(stride).ok()?.checked_mul(length as u64 - 1);
    let elements = extents(field).try_fold(1u64, |sum, extent| sum.checked_add(reach(extent)?));
    let bytes = elements.and_then(|elements| elements.checked_mul(field.ty.bytes() as u64));
    bytes.ok_or_else(|| error!("'{}' has a stride that is negative or too large", field.name))
}

#[pymethods]
impl RawProgram {
    #[new]
    #[pyo3(signature = (ir, *, allocated_for=None))]
    fn new(py: Python, ir: String, allocated_for: Option<&str>) -> PyResult<Self> {
        let target = match allocated_for {
            None => None,
            Some("cpu") => Some(Target::Cpu),
            Some("gpu") => Some(Target::Gpu),
            Some(other) => return Err(raise(format!("fields are allocated for 'cpu' or 'gpu', not '{other}'"))),
        };
        compile(py, move |_| {
            let mut program = bise_ir::parse(&ir)?;
            demand::check_ranges(&program)?;
            if let Some(target) = target {
                bise_explain::as_allocated(&mut program, target);
            }
            Ok(Self(Arc::new(program)))
        })
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    fn inspect(&self, py: Python) -> PyResult<crate::report::Inspection> {
        let program = self.0.clone();
        compile(py, move |_| Ok(crate::report::Inspection::new(&program)))
    }

    fn fields(&self) -> PyResult<Vec<RawField>> {
        let used = demand::used_fields(&self.0);
        let describe = |(number, field): (usize, &Field)| {
            Ok(RawField {
                name: field.name.clone(),
                dtype: field.ty.name(),
                nbytes: nbytes(field).map_err(raise)?,
                shape: extents(field).map(|(length, _)| length).collect(),
                strides: extents(field).map(|(_, stride)| stride.saturating_mul(field.ty.bytes() as i64)).collect(),
                is_used: used.contains(&FieldId::new(number)),
                is_written: self.0.stores().any(|store| store.field.index() == number),
            })
        };
        self.0.fields.iter().enumerate().map(describe).collect()
    }

    #[pyo3(signature = (engine, *, schedule=None, nvrtc=None, device=0))]
    fn compile(
        &self,
        py: Python,
        engine: &str,
        schedule: Option<String>,
        nvrtc: Option<PathBuf>,
        device: i32,
    ) -> PyResult<RawRoutine> {
        let engine = crate::executable::engine(engine, nvrtc)?(device)?;
        let program = self.0.clone();
        compile(py, move |cancel| {
            let nbytes = program.fields.iter().map(nbytes).collect::<Result<_>>()?;
            let routine = Routine::new(program, engine, self::schedule(schedule.as_deref(), None)?);
            routine.compile(cancel)?;
            Ok(RawRoutine { routine, nbytes })
        })
    }
}

#[pymethods]
impl RawRoutine {
    #[pyo3(signature = (buffers, scalars, stream=0))]
    fn run(&self, py: Python, buffers: Vec<(u64, u64)>, scalars: Vec<Bound<PyAny>>, stream: usize) -> PyResult<()> {
        let program = &self.routine.program;
        let named = |fault| raise(format!("{}: {fault}", program.name));
        self.check(&buffers).map_err(named)?;
        if scalars.len() != program.scalars.len() {
            return Err(named(error!("takes {} scalars, not {}", program.scalars.len(), scalars.len())));
        }
        let values = program.scalars.iter().zip(&scalars).map(|(declared, given)| {
            let fault = || error!("'{}' is declared as {}, but is {given}", declared.name, declared.ty);
            scalar(given, declared.ty).ok_or_else(fault)
        });
        let values = values.collect::<Result<Vec<_>>>().map_err(named)?;
        let addresses: Vec<_> = buffers.iter().map(|&(address, _)| address).collect();
        // SAFETY: the buffers hold their fields and are apart as declared. The caller vouches that they are memory of
        // the engine's, and that the indices in them lie in range.
        let run = || unsafe { self.routine.compiled()?.run(&addresses, &values, Stream(stream)) };
        if self.routine.engine.ordinal().is_some() { run() } else { py.detach(run) }.map_err(named)
    }
}

impl RawRoutine {
    /// The buffer of a field that the program leaves alone may be anything.
    fn check(&self, buffers: &[(u64, u64)]) -> Result<()> {
        let Routine { program, used, .. } = &*self.routine;
        if buffers.len() != program.fields.len() {
            refuse!("takes {} buffers, not {}", program.fields.len(), buffers.len());
        }
        let span = |number: usize| buffers[number].0..buffers[number].0.saturating_add(self.nbytes[number]);
        for &(number, is_written) in used {
            let (address, size) = buffers[number];
            let field = &program.fields[number];
            if size < self.nbytes[number] {
                refuse!("'{}' needs {} bytes, but its buffer has {size}", field.name, self.nbytes[number]);
            }
            if address == 0 || !address.is_multiple_of(field.ty.bytes() as u64) {
                refuse!("the buffer of '{}' is null, or not aligned to its elements", field.name);
            }
            let clashes = |other: usize| {
                other != number
                    && spans_meet(&span(number), &span(other))
                    && !program.overlap(FieldId::new(number), FieldId::new(other))
            };
            if is_written && let Some(&(other, _)) = used.iter().find(|&&(other, _)| clashes(other)) {
                refuse!("'{}' is written, and shares memory with '{}'", field.name, program.fields[other].name);
            }
        }
        Ok(())
    }
}
