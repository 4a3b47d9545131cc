//! `bise._core.perf`. `python/bise/_core/perf.pyi` documents it.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod perf {}
