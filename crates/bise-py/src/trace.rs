//! `bise._core.trace`. `python/bise/_core/trace.pyi` documents it.

#[pyo3::pymodule(submodule)]
pub mod trace {
    use crate::raise;
    use bise_runtime::nvtx;
    use bise_trace::nsys::{Decoder, Origin, Row};
    use bise_trace::{About, Detail, Event, Kind, Pipeline, cupti, latency};
    use pyo3::prelude::*;
    use pyo3::types::PyIterator;
    use std::cell::Cell;
    use std::path::PathBuf;

    #[pyclass(frozen)]
    struct Summary(bise_trace::Summary);

    #[pymethods]
    impl Summary {
        fn text(&self) -> String {
            self.0.to_string()
        }

        fn json(&self) -> PyResult<String> {
            serde_json::to_string(&self.0).map_err(raise)
        }

        fn compare(&self, other: &Self) -> PyResult<(String, String)> {
            let comparison = bise_trace::compare(self.0.clone(), other.0.clone());
            Ok((comparison.to_string(), serde_json::to_string(&comparison).map_err(raise)?))
        }
    }

    #[pyclass]
    struct Cupti {
        session: Option<cupti::Session>,
        events: Vec<Event>,
    }

    #[pymethods]
    impl Cupti {
        #[new]
        fn new(library: PathBuf) -> PyResult<Self> {
            Ok(Self { session: Some(cupti::Session::start(&library).map_err(raise)?), events: vec![] })
        }

        fn now(&self) -> i64 {
            self.session.as_ref().map_or(0, cupti::Session::now)
        }

        fn stop(&mut self) -> PyResult<(usize, usize)> {
            let recording =
                self.session.take().map(cupti::Session::stop).transpose().map_err(raise)?.unwrap_or_default();
            self.events = recording.events;
            Ok((self.events.iter().filter(|event| event.kind.is_on_device()).count(), recording.lost))
        }
    }

    thread_local! {
        /// A launch is not broken off for its watcher's exception, which waits here.
        static WATCHERS_FAULT: Cell<Option<PyErr>> = const { Cell::new(None) };
    }

    #[pyfunction]
    fn watch_launches(around: Option<Py<PyAny>>) -> PyResult<()> {
        let watcher = |around: Py<PyAny>| -> nvtx::Watcher {
            let mut open: Option<Py<PyIterator>> = None;
            let mut advance = move |py: Python, label: Option<&str>| {
                if let Some(label) = label {
                    open = None;
                    open = Some(around.bind(py).call1((label,))?.try_iter()?.unbind());
                }
                open.as_ref().and_then(|open| open.bind(py).clone().next()).transpose().map(drop)
            };
            Box::new(move |label| {
                if let Err(fault) = Python::attach(|py| advance(py, label)) {
                    WATCHERS_FAULT.set(WATCHERS_FAULT.take().or(Some(fault)));
                }
            })
        };
        nvtx::watch(around.map(watcher));
        WATCHERS_FAULT.take().map_or(Ok(()), Err)
    }

    #[derive(FromPyObject)]
    struct Span {
        kind: String,
        name: String,
        start: i64,
        end: i64,
        lane: u64,
        correlation: Option<u64>,
        bytes: Option<u64>,
        variant: Option<u32>,
        recorded: bool,
    }

    fn pipeline(about: &str, output: Option<PathBuf>) -> PyResult<Pipeline> {
        Pipeline::new(serde_json::from_str::<About>(about).map_err(raise)?, output.as_deref()).map_err(raise)
    }

    #[pyfunction]
    fn from_spans(
        about: &str,
        spans: Vec<Span>,
        cupti: Option<PyRefMut<Cupti>>,
        output: Option<PathBuf>,
    ) -> PyResult<Summary> {
        let mut events = cupti.map(|mut cupti| std::mem::take(&mut cupti.events)).unwrap_or_default();
        // CUPTI has seen the rehearsal too.
        let first = spans.iter().map(|span| span.start).min();
        events.retain(|event| Some(event.start) >= first);
        for Span { kind, name, start, end, lane, correlation, bytes, variant, recorded } in spans {
            let kind: Kind = serde_json::from_value(kind.into()).map_err(raise)?;
            let detail = Detail { lane, correlation, bytes, variant, shape: None, recorded };
            events.push(Event { kind, name: name.into(), start, end, detail });
        }
        pipeline(about, output)?.run(events).map(Summary).map_err(raise)
    }

    #[pyfunction]
    fn from_timeline(py: Python, path: PathBuf, output: Option<PathBuf>) -> PyResult<Summary> {
        let mut signal = Ok(());
        let summary = bise_trace::read_timeline(&path, output.as_deref(), &mut || {
            signal = py.check_signals();
            signal.as_ref().copied().map_err(ToString::to_string)
        });
        signal.and(summary.map(Summary).map_err(raise))
    }

    #[pyfunction]
    fn join_ranks(timelines: Vec<String>, output: PathBuf) -> PyResult<()> {
        bise_trace::ranks::join(&timelines, &output).map_err(raise)
    }

    #[pyfunction]
    fn report_ranks(summaries: Vec<String>) -> PyResult<String> {
        bise_trace::ranks::report(&summaries).map_err(raise)
    }

    type Number = Option<u64>;

    #[pyfunction]
    fn from_nsys(
        about: &str,
        rows: &Bound<PyAny>,
        string: &Bound<PyAny>,
        output: Option<PathBuf>,
    ) -> PyResult<Summary> {
        let (mut pipeline, mut decoder) = (pipeline(about, output)?, Decoder::default());
        for row in rows.try_iter()? {
            rows.py().check_signals()?;
            let (start, end, origin, lane, correlation, number, text, bytes, blocks, threads, registers) =
                row?.extract::<(_, _, usize, _, _, Number, Option<String>, _, Number, Number, Number)>()?;
            let origin = *Origin::ALL.get(origin).ok_or_else(|| raise("no such table"))?;
            let launch = blocks.zip(threads).map(|(blocks, threads)| [blocks, threads, registers.unwrap_or(0)]);
            let row = Row { origin, start, end, lane, correlation, text, number: number.unwrap_or(0), bytes, launch };
            pipeline.push(decoder.event(row, |id| string.call1((id,))?.extract())?).map_err(raise)?;
        }
        pipeline.finish().map(Summary).map_err(raise)
    }

    #[pyfunction]
    fn measure_latency(py: Python, ordinal: i32, warm: usize, cold: usize) -> PyResult<String> {
        serde_json::to_string(&py.detach(|| latency::measure(ordinal, [warm, cold])).map_err(raise)?).map_err(raise)
    }

    #[pyfunction]
    fn report_latency(runs: &str) -> PyResult<(String, String)> {
        let runs: Vec<latency::Run> = serde_json::from_str(runs).map_err(raise)?;
        Ok((latency::report(&runs), serde_json::to_string(&latency::rows(&runs)).map_err(raise)?))
    }
}
