//! `bise._core.diagnose`. `python/bise/_core/diagnose.pyi` documents it.

#[pyo3::pymodule(submodule)]
pub mod diagnose {
    use crate::raise;
    use bise_diagnose::{Answer, ncu, resources};
    use pyo3::prelude::*;
    use std::path::PathBuf;

    fn answer(py: Python, work: impl FnOnce() -> bise_ir::Result<Answer> + Send) -> PyResult<(String, String)> {
        py.detach(work).map(|answer| (answer.page.to_string(), answer.data.to_string())).map_err(raise)
    }

    #[pyfunction]
    fn profiles(py: Python, exports: Vec<(PathBuf, String)>, kernels: Vec<String>) -> PyResult<(String, String)> {
        let exports: Vec<_> = exports.into_iter().map(|(path, name)| ncu::Export { path, name }).collect();
        answer(py, || ncu::diagnose(&exports, &kernels))
    }

    #[pyfunction]
    fn is_whole_report(path: PathBuf) -> PyResult<bool> {
        Ok(ncu::report::is_whole(&path)?)
    }

    #[pyfunction]
    fn metric_names() -> Vec<String> {
        ncu::metric_names()
    }

    #[pyfunction]
    fn sections() -> Vec<&'static str> {
        ncu::sections()
    }

    #[derive(FromPyObject)]
    enum Source {
        Registers(u32),
        File(PathBuf),
    }

    #[pyfunction]
    fn occupancy(
        py: Python,
        source: Source,
        nvdisasm: Option<PathBuf>,
        threads: Option<u32>,
        dynamic_shared_bytes: u32,
        gpus: Vec<String>,
        patterns: Vec<String>,
    ) -> PyResult<(String, String)> {
        let request = resources::Request { threads, dynamic_shared_bytes, gpus, patterns };
        answer(py, || match source {
            Source::Registers(registers) => resources::of_numbers(registers, &request),
            Source::File(path) => resources::of_file(&path, nvdisasm.as_deref(), &request),
        })
    }
}
