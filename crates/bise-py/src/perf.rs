//! `bise._core.perf`. `python/bise/_core/perf.pyi` documents it.

#[pyo3::pymodule(submodule)]
pub mod perf {
    use crate::raise;
    use bise_perf::record::Record;
    use bise_perf::select::Finder;
    use bise_perf::stats::{self, Interval};
    use bise_perf::{bencher, draft, history, read, show, text};
    use bise_report::Style;
    use bise_report::words::printable;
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
    fn save(record: &str, file: Option<PathBuf>, folder: Option<PathBuf>) -> PyResult<String> {
        let record = Record::from_draft(serde_json::from_str(record).map_err(raise)?).map_err(raise)?;
        let json = record.to_json();
        // Both are tried, so that one bad place does not lose the measurement.
        let appended = folder.map(|folder| history::append(&folder, &record)).transpose();
        let written = file.map(|file| draft::write(&file, json.as_bytes())).transpose();
        appended.and(written).map(|_| json).map_err(raise)
    }

    #[pyfunction]
    fn write(path: PathBuf, content: &str) -> PyResult<()> {
        draft::write(&path, content.as_bytes()).map_err(raise)
    }

    #[pyfunction]
    fn read_text(path: PathBuf) -> PyResult<String> {
        text::read(&path, read::MOST_JSON_BYTES).map_err(raise)
    }

    #[pyfunction]
    fn testbeds_in(listing: &str) -> PyResult<Vec<String>> {
        bencher::testbeds_in(listing).map_err(raise)
    }

    #[pyfunction]
    fn is_used(testbed: &str, experiments: Vec<String>) -> Option<bool> {
        bencher::is_used(testbed, &experiments)
    }

    #[pyclass]
    struct Runs {
        selectors: Vec<String>,
        records: Vec<Record>,
        #[pyo3(get)]
        warnings: Vec<String>,
        #[pyo3(get)]
        files: Vec<PathBuf>,
    }

    #[pymethods]
    impl Runs {
        #[new]
        fn new(
            selectors: Vec<String>,
            drafts: Vec<String>,
            folder: Option<PathBuf>,
            last: Option<usize>,
        ) -> PyResult<Self> {
            let mut finder = Finder::new(folder);
            finder.last = last.unwrap_or(usize::MAX);
            let found = finder.find(&selectors);
            let warnings: Vec<_> = finder.warnings.iter().map(|warning| printable(warning)).collect();
            let mut records =
                found.map_err(|fault| raise([vec![printable(&fault)], warnings.clone()].concat().join("\n  ")))?;
            for draft in drafts {
                records.push(Record::from_draft(serde_json::from_str(&draft).map_err(raise)?).map_err(raise)?);
            }
            Ok(Self { selectors, records, warnings, files: finder.files })
        }

        fn __len__(&self) -> usize {
            self.records.len()
        }

        fn relabel(&mut self, names: &str) -> PyResult<()> {
            let names = serde_json::from_str(names).map_err(raise)?;
            self.records.iter_mut().try_for_each(|record| record.relabel(&names)).map_err(raise)
        }

        fn add_to(&mut self, folder: PathBuf) -> PyResult<()> {
            history::adopt(&folder, &mut self.records).map_err(raise)
        }

        fn to_json(&self) -> Vec<String> {
            self.records.iter().map(Record::to_json).collect()
        }

        #[pyo3(signature = (programs=false))]
        fn table(&self, programs: bool) -> String {
            if programs { show::records(&Record::with_programs(&self.records)) } else { show::records(&self.records) }
        }

        fn listing(&self) -> String {
            show::listing(&self.records)
        }

        fn testbeds(&self) -> Vec<(String, i64)> {
            let each = |record: &Record| {
                let time = record.created.timestamp();
                Vec::from_iter(record.cases.iter().map(|case| (bencher::testbed(record, case), time)))
            };
            self.records.iter().flat_map(each).collect()
        }

        fn compare(&self, b: &Self, rules: &str, format: &str) -> PyResult<(String, bool, bool)> {
            let rules = serde_json::from_str(rules).map_err(raise)?;
            let mut found = bise_perf::compare::compare(&self.records, &b.records, &rules).map_err(raise)?;
            for (about, side) in [(&mut found.a, self), (&mut found.b, b)] {
                if !side.selectors.is_empty() {
                    *about = format!("{} ({about})", side.selectors.join(" "));
                }
            }
            let text = match format {
                "json" => serde_json::to_string_pretty(&found).map_err(raise)? + "\n",
                "markdown" => found.render(Style::Markdown),
                _ => found.render(Style::Text),
            };
            Ok((text, found.failed, found.inconclusive.is_empty()))
        }

        fn report(&self, rules: &str, title: &str, markdown: bool) -> PyResult<String> {
            let rules = serde_json::from_str(rules).map_err(raise)?;
            bise_perf::report::write(&self.records, &rules, title, !markdown).map_err(raise)
        }

        fn uploads(&self, rules: &str) -> PyResult<(String, Vec<String>)> {
            let mut warnings = vec![];
            let rules = serde_json::from_str(rules).map_err(raise)?;
            let uploads = bencher::uploads(&self.records, &rules, &mut warnings).map_err(raise)?;
            Ok((serde_json::to_string(&uploads).map_err(raise)?, warnings.iter().map(|each| printable(each)).collect()))
        }
    }
}
