//! `bise._core.perf`. `python/bise/_core/perf.pyi` documents it.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod perf {
    use crate::raise;
    use bise_perf::record::Record;
    use bise_perf::stats::{self, Interval};
    use bise_perf::{history, text};
    use pyo3::prelude::*;
    use std::path::PathBuf;

    fn triple(interval: Option<Interval>, otherwise: &str) -> PyResult<(f64, f64, f64)> {
        interval.map(|found| (found.value, found.low, found.high)).ok_or_else(|| raise(otherwise))
    }

    #[pyfunction]
    fn median(samples: Vec<f64>) -> PyResult<(f64, f64, f64)> {
        triple(stats::median(&samples), "a median needs at least one sample")
    }

    #[pyfunction]
    fn is_tight(samples: Vec<f64>, width: f64) -> bool {
        stats::is_tight(&samples, width)
    }

    #[pyfunction]
    fn ratio(a: Vec<Vec<f64>>, b: Vec<Vec<f64>>) -> PyResult<(f64, f64, f64)> {
        triple(stats::ratio_of_processes(&a, &b), "a ratio needs positive times on both sides")
    }

    #[pyfunction]
    fn history_folder() -> PathBuf {
        history::default_folder()
    }

    #[pyfunction]
    fn save(draft: &str, file: Option<PathBuf>, folder: Option<PathBuf>) -> PyResult<String> {
        let record = Record::from_draft(serde_json::from_str(draft).map_err(raise)?).map_err(raise)?;
        let json = record.to_json();
        // Both are tried, so that one bad place does not lose the measurement.
        let appended = folder.map(|folder| history::append(&folder, &record)).transpose();
        let written = file.map(|file| text::write(&file, json.as_bytes())).transpose();
        appended.and(written).map(|_| json).map_err(raise)
    }
}
