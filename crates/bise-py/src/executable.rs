//! The callable that GT4Py gets for a compiled program.

use crate::arguments::{Reader, view_of};
use crate::repeats::{Given, Key, Prepared, Repeats};
use crate::report::{Inspection, schedule, variant_name};
use crate::{compile, raise};
use bise_gtir::{Extent, Source};
use bise_ir::{Program, error};
use bise_runtime::{Arguments, Device, Engine, Mode, Nvrtc, Stream, Variant, nvtx};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySequence, PyString};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "bise._core")]
pub struct Executable {
    pub program: Arc<bise_runtime::Executable>,
    engine: Choice,
    pub schedule: Option<String>,
    /// Schedules by [`variant_name`].
    pub tuned: HashMap<String, String>,
    describe: Py<PyAny>,
    offset_names: Vec<Py<PyString>>,
    pub repeats: Repeats,
}

/// Gives the engine for the device that is current at a call.
type Choice = Box<dyn Fn(i32) -> PyResult<Engine> + Send + Sync>;

pub fn engine(name: &str, nvrtc: Option<PathBuf>) -> PyResult<Choice> {
    Ok(match (name, nvrtc) {
        ("cpu", _) => Box::new(|_| Ok(Engine::Cpu)),
        ("interpreter", _) => Box::new(|_| Ok(Engine::Interpreter)),
        ("emulated_gpu", _) => Box::new(|_| Ok(Engine::EmulatedGpu)),
        ("gpu", Some(path)) => {
            let nvrtc = Nvrtc::load(&path).map_err(raise)?;
            Box::new(move |device| Ok(Engine::Gpu(nvrtc.clone(), Device::get(device).map_err(raise)?)))
        }
        _ => return Err(raise(format!("'{name}' is not an engine, or lacks NVRTC's path"))),
    })
}

fn decode(source: &[u8]) -> PyResult<Source> {
    postcard::from_bytes(source).map_err(|fault| raise(format!("the stored program is damaged: {fault}")))
}

#[pymethods]
impl Executable {
    #[new]
    #[pyo3(signature = (source, engine, describe, nvrtc=None, schedule=None, tuned=HashMap::new()))]
    fn new(
        source: &[u8],
        engine: &str,
        describe: Object,
        nvrtc: Option<PathBuf>,
        schedule: Option<String>,
        tuned: HashMap<String, String>,
    ) -> PyResult<Self> {
        let engine = self::engine(engine, nvrtc)?;
        let source = decode(source)?;
        let offset_names = source.offsets.iter().map(|name| PyString::intern(describe.py(), name).unbind()).collect();
        let repeats = Repeats::new(&source);
        let program = Arc::new(bise_runtime::Executable::new(source));
        Ok(Self { program, engine, schedule, tuned, describe: describe.unbind(), offset_names, repeats })
    }

    #[pyo3(signature = (given, offset_provider, device=0, stream=0))]
    fn run(&self, given: &Bound<PySequence>, offset_provider: &Object, device: i32, stream: usize) -> PyResult<()> {
        let py = offset_provider.py();
        let values = given.to_tuple()?;
        // Another thread may take a table out of the provider while this one is without the interpreter's lock.
        let entries = self.entries(offset_provider);
        let given = Given { values: &values, entries: &entries, device, mode: Mode::current().map_err(raise)? };
        let prepared = self.prepared(&given, self.repeats.key(&given, None))?;
        let Prepared { arguments, variant } = &*prepared;
        // SAFETY: `values` and `entries` keep the arrays alive, and CuPy frees memory in stream order.
        let run = || nvtx::within(&self.program.source.name, || unsafe { variant.run(arguments, Stream(stream)) });
        // A launch is quicker than handing the interpreter's lock over.
        let outcome = if variant.routine.engine.ordinal().is_some() { run() } else { py.detach(run) };
        outcome.map_err(|fault| raise(format!("{}: {fault}", self.program.source.name)))
    }

    #[pyo3(signature = (given, offset_provider, device=0))]
    fn prepare(&self, given: Vec<Object>, offset_provider: &Object, device: i32) -> PyResult<()> {
        self.variant(offset_provider.py(), &self.arguments(&given, offset_provider)?, device).map(drop)
    }

    fn inspect(&self, given: Vec<Object>, offset_provider: &Object) -> PyResult<Inspection> {
        let (program, arguments) = (self.program.clone(), self.arguments(&given, offset_provider)?);
        compile(offset_provider.py(), move |_| {
            let specialized = bise_runtime::specialize(&program.source, &arguments);
            Ok(Inspection::new(&specialized.map_err(|fault| error!("{}: {fault}", program.source.name))?.program))
        })
    }

    #[getter]
    fn name(&self) -> &str {
        &self.program.source.name
    }

    #[getter]
    fn offsets(&self) -> Vec<String> {
        self.program.source.offsets.clone()
    }

    #[getter]
    fn parameters(&self) -> Vec<&str> {
        self.program.source.parameters.iter().map(|parameter| self.program.source.text(parameter.name)).collect()
    }
}

impl Executable {
    pub fn arguments<'py>(&self, given: &[Object<'py>], provider: &Object<'py>) -> PyResult<Arguments> {
        self.read(provider.py(), given, &self.entries(provider))
    }

    /// The offset provider's, one for each of the program's offsets.
    pub fn entries<'py>(&self, provider: &Object<'py>) -> Vec<Option<Object<'py>>> {
        self.offset_names.iter().map(|name| provider.get_item(name).ok()).collect()
    }

    fn read<'py>(
        &self,
        py: Python<'py>,
        given: &[Object<'py>],
        entries: &[Option<Object<'py>>],
    ) -> PyResult<Arguments> {
        Reader { source: &self.program.source, describe: self.describe.bind(py) }.read(given, entries)
    }

    /// `key` is the call's, if it has one.
    pub fn prepared(&self, given: &Given, key: Option<Key>) -> PyResult<Arc<Prepared>> {
        let py = given.values.py();
        if let Some(prepared) = key.as_ref().and_then(|key| self.repeats.find(py, key)) {
            return Ok(prepared);
        }
        let arguments = self.read(py, &Vec::from_iter(given.values), given.entries)?;
        // Reading may have described a field anew.
        let key = key.filter(|key| self.repeats.key(given, None).as_ref() == Some(key));
        let variant = self.variant(py, &arguments, given.device)?;
        let prepared = Arc::new(Prepared { arguments, variant });
        if let Some(key) = key.filter(|_| prepared.variant.mode() == given.mode) {
            self.repeats.keep(py, key, prepared.clone());
        }
        Ok(prepared)
    }

    pub fn variant(&self, py: Python, arguments: &Arguments, device: i32) -> PyResult<Arc<Variant>> {
        let engine = (self.engine)(device)?;
        if let Some(variant) = self.program.find(arguments, &engine) {
            return Ok(variant);
        }
        let (program, arguments, text) = (self.program.clone(), arguments.clone(), self.schedule.clone());
        let tuned = self.tuned.clone();
        compile(py, move |cancel| {
            let schedule = |program: &Program| schedule(text.as_deref(), tuned.get(&variant_name(program)));
            let variant = program.compile(&arguments, &engine, schedule, cancel);
            variant.map_err(|fault| error!("{}: {fault}", program.source.name))
        })
    }
}

#[pyfunction]
#[pyo3(signature = (source, offset_provider, describe, cuda=None))]
pub fn compile_ahead<'py>(
    source: Vec<u8>,
    offset_provider: &Bound<'py, PyDict>,
    describe: &Object<'py>,
    cuda: Option<(PathBuf, u32)>,
) -> PyResult<()> {
    let (decoded, mut views, mut offsets) = (decode(&source)?, Vec::new(), Vec::new());
    for name in &decoded.offsets {
        let offset = Reader { source: &decoded, describe }.offset(offset_provider.get_item(name)?, &mut views);
        offsets.push(offset.map_err(|cause| raise(format!("{}: the offset '{name}' {cause}", decoded.name)))?);
    }
    let tables = views.iter().map(|view| view.layout.array.clone()).collect();
    let all_tables = offset_provider.values().into_iter().filter_map(|entry| view_of(&entry, describe).ok());
    let sizes: Vec<Extent> = all_tables.flat_map(|view| view.layout.array.extents.clone()).collect();
    compile(describe.py(), move |cancel| {
        let (toolchain, schedule) = (crate::toolchain(cuda)?, |_: &Program| schedule(None, None));
        bise_runtime::compile_ahead((&decoded, &source), (offsets, tables, sizes), &toolchain, schedule, cancel)
    })
}
