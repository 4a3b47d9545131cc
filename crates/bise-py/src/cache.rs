//! The caches on disk, for what Python makes and for `bise cache`.

use crate::{compile, raise};
use bise_runtime::cache::{self, Cache, Key};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::path::PathBuf;
use std::sync::Mutex;

#[pyclass(frozen, name = "Cache", module = "bise._core")]
pub struct Named(Cache);

#[pyclass(frozen, module = "bise._core")]
pub struct Claim(Mutex<Option<bise_runtime::Claim>>);

struct Raised(PyErr);

impl From<bise_ir::Error> for Raised {
    fn from(fault: bise_ir::Error) -> Self {
        Self(raise(fault))
    }
}

fn wait_for_claim(py: Python, cache: Cache, key: Key, work: String) -> PyResult<bise_runtime::Claim> {
    compile(py, move |cancel| cache.claim(&key, &work, cancel))
}

fn hashed(key: &str) -> Key {
    cache::key([key.as_bytes()])
}

#[pyfunction]
pub fn cache_directory() -> PathBuf {
    cache::directory()
}

#[pyfunction]
pub fn cache_limit() -> PyResult<u64> {
    cache::limit_bytes().map_err(raise)
}

#[pyfunction]
pub fn build_id() -> Option<String> {
    bise_runtime::build_id().map(|id| id.to_string())
}

#[pymethods]
impl Named {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        Cache::named(name).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn all() -> Vec<Self> {
        Cache::ALL.map(Self).into()
    }

    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    #[getter]
    fn folder(&self) -> PathBuf {
        self.0.folder()
    }

    #[getter]
    fn is_on(&self) -> PyResult<bool> {
        self.0.is_on().map_err(raise)
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.0.get(&hashed(key))
    }

    fn put(&self, key: &str, content: &[u8]) -> PyResult<()> {
        self.0.put(&hashed(key), content).map_err(raise)
    }

    fn claim(&self, py: Python, key: &str, work: String) -> PyResult<Claim> {
        Ok(Claim(Mutex::new(Some(wait_for_claim(py, self.0, hashed(key), work)?))))
    }

    fn get_or_make(&self, key: Option<&str>, work: String, make: &Bound<PyAny>) -> PyResult<Vec<u8>> {
        let (py, make) = (make.py(), || Ok(make.call0()?.cast::<PyBytes>()?.as_bytes().to_vec()));
        let Some(key) = key.map(hashed) else { return make() };
        let claim = || wait_for_claim(py, self.0, key, work).map_err(Raised);
        self.0.get_or_claim_and_make(&key, claim, || make().map_err(Raised)).map_err(|raised| raised.0)
    }

    fn usage(&self) -> (usize, u64) {
        let entries = self.0.entries();
        (entries.len(), entries.iter().map(|entry| entry.bytes).sum())
    }

    fn clear(&self) -> PyResult<()> {
        self.0.trim(0).map_err(raise)
    }
}

#[pymethods]
impl Claim {
    fn __enter__(&self) {}

    fn __exit__(&self, _kind: &Bound<PyAny>, _error: &Bound<PyAny>, _traceback: &Bound<PyAny>) {
        drop(self.0.lock().map(|mut claim| claim.take()));
    }
}
