//! `bise._core.trace`. `python/bise/_core/trace.pyi` documents it.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod trace {}
