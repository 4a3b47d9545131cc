//! Takes a call of a `gtx.program` to the compiled program that GT4Py chose for the same call before.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyDict, PyString, PyTuple};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

type Object<'py> = Bound<'py, PyAny>;

/// So many choices are remembered for each program.
const CHOICES: usize = 32;

#[pyclass(frozen, module = "bise._core")]
pub struct Shortcut {
    names: Vec<Py<PyString>>,
    /// The positions of the arguments that choose a variant.
    statics: Vec<usize>,
    choose: Py<PyAny>,
    standard: Py<PyAny>,
    choices: Mutex<VecDeque<Choice>>,
}

struct Choice {
    statics: Vec<Py<PyAny>>,
    /// The offset provider's names, and its entries' identities, which is all that GT4Py goes by.
    tables: Vec<(Py<PyAny>, usize)>,
    target: Py<PyAny>,
}

#[pyclass(frozen, module = "bise._core")]
pub struct BoundShortcut {
    shortcut: Py<Shortcut>,
    program: Py<PyAny>,
}

/// Stands for `Program.__call__`, and is that method wherever GT4Py has more to do.
#[pyclass(frozen, module = "bise._core")]
pub struct Dispatch {
    standard: Py<PyAny>,
    /// Owners with an attribute each. No shortcut is taken while one of those is true.
    obstacles: Vec<(Py<PyAny>, Py<PyString>)>,
    /// The key of a program's pool of variants in its `__dict__`.
    pool: Py<PyString>,
    /// By the address of a pool.
    shortcuts: Py<PyDict>,
    learn: Py<PyAny>,
}

#[pymethods]
impl Dispatch {
    #[new]
    fn new(
        standard: Py<PyAny>,
        obstacles: Vec<(Py<PyAny>, String)>,
        pool: &str,
        shortcuts: Bound<PyDict>,
        learn: Py<PyAny>,
    ) -> Self {
        let interned = |name: &str| PyString::intern(shortcuts.py(), name).unbind();
        let obstacles = obstacles.into_iter().map(|(owner, name)| (owner, interned(&name))).collect();
        Self { standard, obstacles, pool: interned(pool), shortcuts: shortcuts.unbind(), learn }
    }

    fn __get__<'py>(&self, program: &Object<'py>, owner: &Object<'py>) -> PyResult<Object<'py>> {
        let py = program.py();
        match self.shortcut(program)? {
            Some(shortcut) => {
                Ok(Bound::new(py, BoundShortcut { shortcut, program: program.clone().unbind() })?.into_any())
            }
            None => self.standard.bind(py).call_method1(intern!(py, "__get__"), (program, owner)),
        }
    }
}

impl Dispatch {
    fn shortcut(&self, program: &Object) -> PyResult<Option<Py<Shortcut>>> {
        let py = program.py();
        if program.is_none() {
            return Ok(None);
        }
        for (owner, name) in &self.obstacles {
            if owner.bind(py).getattr(name)?.is_truthy()? {
                return Ok(None);
            }
        }
        let attributes = program.getattr(intern!(py, "__dict__"))?.cast_into::<PyDict>()?;
        let Some(pool) = attributes.get_item(&self.pool)? else { return Ok(None) };
        let address = pool.as_ptr() as usize;
        let found = match self.shortcuts.bind(py).get_item(address)? {
            Some(known) => known,
            None => self.learn.bind(py).call1((pool, address))?,
        };
        Ok(found.cast_into().ok().map(Bound::unbind))
    }
}

#[pymethods]
impl Shortcut {
    #[new]
    fn new(py: Python, names: Vec<String>, statics: Vec<usize>, choose: Py<PyAny>, standard: Py<PyAny>) -> Self {
        let names = names.iter().map(|name| PyString::intern(py, name).unbind()).collect();
        Self { names, statics, choose, standard, choices: Mutex::default() }
    }
}

impl Shortcut {
    /// The arguments in order and the offset provider, unless the call is unusual or wrong.
    fn read<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> Option<(Vec<Object<'py>>, Bound<'py, PyDict>)> {
        let provider = keywords.get_item(intern!(args.py(), "offset_provider")).ok()??.cast_into_exact().ok()?;
        if args.len() + keywords.len() != self.names.len() + 1 {
            return None;
        }
        let mut given = Vec::with_capacity(self.names.len());
        given.extend(args);
        for name in self.names.get(args.len()..)? {
            given.push(keywords.get_item(name).ok()??);
        }
        Some((given, provider))
    }

    fn recall<'py>(&self, given: &[Object<'py>], provider: &Bound<'py, PyDict>) -> Option<Object<'py>> {
        let fits = |choice: &&Choice| {
            let is_same = |((name, table), (known, identity)): ((Object, Object), &(Py<PyAny>, usize))| {
                name.is(known) && table.as_ptr() as usize == *identity
            };
            self.statics.iter().zip(&choice.statics).all(|(&position, known)| given[position].is(known))
                && provider.len() == choice.tables.len()
                && provider.iter().zip(&choice.tables).all(is_same)
        };
        let choices = self.choices.lock_py_attached(provider.py()).unwrap_or_else(PoisonError::into_inner);
        choices.iter().find(fits).map(|choice| choice.target.bind(provider.py()).clone())
    }

    fn remember(&self, given: &[Object], provider: &Bound<PyDict>, target: &Object) {
        let statics = self.statics.iter().map(|&position| given[position].clone().unbind()).collect();
        let tables = provider.iter().map(|(name, table)| (name.unbind(), table.as_ptr() as usize)).collect();
        let mut choices = self.choices.lock_py_attached(target.py()).unwrap_or_else(PoisonError::into_inner);
        choices.push_front(Choice { statics, tables, target: target.clone().unbind() });
        let oldest = (choices.len() > CHOICES).then(|| choices.pop_back());
        drop((choices, oldest));
    }
}

#[pymethods]
impl BoundShortcut {
    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (py, shortcut) = (args.py(), self.shortcut.get());
        if let Some((given, provider)) = keywords.and_then(|keywords| shortcut.read(args, keywords)) {
            if let Some(target) = shortcut.recall(&given, &provider) {
                return target.call1((PyTuple::new(py, given)?, provider));
            }
            let all = PyTuple::new(py, &given)?;
            let target = shortcut.choose.bind(py).call1((&self.program, &all, &provider))?;
            if !target.is_none() {
                shortcut.remember(&given, &provider, &target);
                return target.call1((all, provider));
            }
        }
        let all: Vec<_> = [self.program.bind(py).clone()].into_iter().chain(args).collect();
        shortcut.standard.bind(py).call(PyTuple::new(py, all)?, keywords)
    }
}
