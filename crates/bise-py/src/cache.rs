//! The caches on disk, for what Python makes and for `bise cache`.

use crate::{compile, raise};
use bise_runtime::cache::{self, Cache, Key};
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::Mutex;

#[pyclass(frozen, name = "Cache", module = "bise._core")]
pub struct Named(Cache);

#[pyclass(frozen, module = "bise._core")]
pub struct Claim(Mutex<Option<bise_runtime::Claim>>);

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
        let cache = self.0;
        let key = hashed(key);
        let claim = compile(py, move |cancel| cache.claim(&key, &work, cancel))?;
        Ok(Claim(Mutex::new(Some(claim))))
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
