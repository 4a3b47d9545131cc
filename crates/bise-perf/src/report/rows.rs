//! The tables of one experiment: a row for each result, and a cell for each backend that has it.

use super::trend::{Run, Trend};
use crate::judge::{Measure, Rules};
use crate::record::{Kind, Status, Timing};
use crate::series::{Point, Series, common_measure, with_aliases};
use crate::show::is_upper_bound;
use bise_report::words::applying;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

pub struct Group<'a> {
    pub title: String,
    pub is_granules: bool,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub label: &'a str,
    /// The label, with what its sources call it.
    pub name: String,
    pub measure: Measure,
    pub cells: Vec<Option<Cell<'a>>>,
}

pub struct Cell<'a> {
    pub newest: &'a Point<'a>,
    pub timing: Option<&'a Timing>,
    /// It is from another commit, or another day, than the column's newest run.
    is_old: bool,
    pub trend: Trend<'a>,
}

pub fn groups<'a>(columns: &[&'a Series<'a>], rules: &Rules) -> Vec<Group<'a>> {
    let mut groups: IndexMap<_, Vec<Row>> = IndexMap::new();
    for label in columns.iter().flat_map(|series| series.results.keys()).collect::<IndexSet<_>>() {
        let newest = || columns.iter().filter_map(|series| series.results.get(label)?.last());
        let name = with_aliases(label, newest());
        let Some(first) = newest().find(|point| !point.is_derived).filter(|_| rules.admits(&name)) else { continue };
        let measure = common_measure(newest(), rules.measure);
        let cell = |series: &&'a Series<'a>| {
            let points = series.results.get(label)?;
            let newest = points.last()?;
            let timing = newest.result.timing(measure).filter(|_| newest.result.fault().is_none());
            let (then, now) = (newest.record, series.newest().0);
            let is_old = then.commit() != now.commit() || (now.created - then.created).num_hours() >= 12;
            Some(Cell { newest, timing, is_old, trend: Trend::of(points, measure, rules) })
        };
        let row = Row { label, name, measure, cells: columns.iter().map(cell).collect() };
        groups.entry((first.kind(), first.result.bounds.clone())).or_default().push(row);
    }
    // ICON4Py runs with static domains.
    groups.sort_by_key(|(kind, bounds), _| (*kind, bounds.as_deref() != Some("static-domain")));
    let group = |((kind, bounds), mut rows): ((Kind, Option<String>), Vec<Row<'a>>)| {
        let title = match kind {
            Kind::Function => "Functions",
            Kind::Granule => "Granules",
            Kind::Stencil => "Programs",
            Kind::Timer => "ICON's other timers",
            Kind::Command => "Commands",
        };
        if kind == Kind::Stencil {
            rows.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        }
        let title = bounds.map_or(title.into(), |bounds| format!("{title}, {bounds} bounds"));
        Group { title, is_granules: matches!(kind, Kind::Function | Kind::Granule), rows }
    };
    groups.into_iter().map(group).collect()
}

impl Group<'_> {
    /// The columns that have any of these results.
    pub fn columns(&self) -> Vec<usize> {
        (0..self.rows[0].cells.len()).filter(|at| self.rows.iter().any(|row| row.cells[*at].is_some())).collect()
    }

    /// The measure of most rows. A row with another says so.
    pub fn measure(&self) -> Measure {
        let rows_with = |measure: &Measure| self.rows.iter().filter(|row| row.measure == *measure).count();
        [Measure::Host, Measure::Device, Measure::Wall].into_iter().max_by_key(rows_with).unwrap_or_default()
    }
}

impl Row<'_> {
    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.cells.iter().flatten().filter_map(Cell::time)
    }

    pub fn first(&self) -> &Point<'_> {
        self.cells.iter().flatten().next().expect("a row has a cell").newest
    }

    /// Its part in a time step.
    fn weight(&self) -> f64 {
        self.times().next().unwrap_or(0.0) * self.first().result.calls.unwrap_or(1.0)
    }

    /// The cell's time over the row's best, if there is a choice.
    pub fn relative(&self, cell: &Cell) -> Option<f64> {
        let best = self.times().nth(1).and(self.times().reduce(f64::min))?;
        Some(cell.time()? / best).filter(|ratio| ratio.is_finite())
    }
}

impl Cell<'_> {
    /// The last few runs in which its work or its kernels changed, as `after: added arithmetic`.
    pub fn causes(&self) -> Vec<String> {
        let told = |run: &Run| Some(format!("{}: {}", run.record.short_name(), run.cause.as_ref()?));
        self.trend.runs.iter().filter_map(told).tail(3).collect()
    }

    pub fn time(&self) -> Option<f64> {
        self.timing.map(|timing| timing.centre(false))
    }

    pub fn share_of_floor(&self) -> Option<f64> {
        self.newest.case.share_of_floor(&self.newest.result, self.timing)
    }

    pub fn reservations(&self, row: &Row) -> Vec<String> {
        let Point { result, record, .. } = self.newest;
        let is_estimate = self.timing.is_some_and(Timing::is_estimate);
        applying([
            (is_estimate, "estimate"),
            (!is_estimate && result.check.status != Status::Passed, "unchecked"),
            (row.measure == Measure::Device && is_upper_bound(result), "upper bound"),
            (self.is_old, &format!("from {}", record.date())),
        ])
    }
}
