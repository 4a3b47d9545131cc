//! `bise._core.diagnose`. `python/bise/_core/diagnose.pyi` documents it.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod diagnose {}
