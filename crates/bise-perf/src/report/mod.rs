//! The report: for each experiment, the backends' newest results side by side, and how they came about.
//!
//! This file and `rows` arrange the results. `html` and `markdown` write them out.

mod chart;
mod html;
mod markdown;
mod rows;
mod trend;

use crate::judge::Rules;
use crate::record::{Case, Record, Source, UNNAMED};
use crate::series::Series;
use crate::{Result, bencher};
use bise_report::units::{counted, percent};
use bise_report::words::{first_few, joined, or_blank};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rows::{Cell, Group, Row, groups};

struct Report<'a> {
    /// Oldest first.
    records: &'a [Record],
    threshold: f64,
    sections: Vec<Section<'a>>,
}

/// One experiment on one grid.
struct Section<'a> {
    columns: Vec<&'a Series<'a>>,
    groups: Vec<Group<'a>>,
    /// The class that sets each column's colour, which is the same for a backend in every section.
    colours: Vec<String>,
}

/// As HTML, or else as Markdown.
pub fn write(records: &[Record], rules: &Rules, title: &str, as_html: bool) -> Result<String> {
    let records = &Record::with_programs(records);
    let series = Series::all(records, bencher::testbed);
    if series.is_empty() {
        return Err("there are no results to report; `bise bench` and `bise import` add some to the history".into());
    }
    let mut palette = IndexSet::new();
    let section = |columns: Vec<_>| {
        let number =
            |series: &&Series| palette.insert_full((series.case().engine_with_conditions(), machine(series))).0;
        let colours = columns.iter().map(number).map(|number| format!("c{}", number % 8)).collect();
        Section { groups: groups(&columns, rules), colours, columns }
    };
    let sections = experiments(&series).into_iter().map(section).collect();
    let page = if as_html { html::page } else { markdown::page };
    Ok(page(&Report { records, threshold: rules.threshold, sections }, title))
}

/// The testbed's runner and system.
fn machine(series: &Series) -> String {
    let (record, case) = series.newest();
    bencher::testbed_parts(record, case)[..2].join(":")
}

/// A series that does not say which grid it ran on, such as an ICON log's, stands beside those that it may match.
fn experiments<'a>(series: &'a [Series<'a>]) -> Vec<Vec<&'a Series<'a>>> {
    let mut sections: IndexMap<_, Vec<&Series>> = IndexMap::new();
    // A case that failed early knows no grid, and so has a series of its own, which a later success ends.
    let is_mended = |failed: &Series| {
        let ((then, case), has_no_time) = (failed.newest(), failed.results.is_empty());
        let is_later_run = |(now, other): (&Record, &Case)| {
            now.created > then.created && other.experiment == case.experiment && other.engine() == case.engine()
        };
        has_no_time && series.iter().map(Series::newest).any(is_later_run)
    };
    let doubt = |series: &&Series| (series.case().experiment == UNNAMED, series.case().grid.cells.is_none());
    for series in series.iter().filter(|series| !is_mended(series)).sorted_by_key(doubt) {
        let case = series.case();
        let key = (&case.experiment, case.size(), case.grid.stand_in);
        let may_match = |host: &Series| match case.experiment.as_str() {
            UNNAMED => series.results.keys().any(|label| host.results.contains_key(label)),
            named => named == host.case().experiment && case.size().is_empty(),
        };
        let hosts = Vec::from_iter(sections.values_mut().filter(|hosts| hosts.iter().any(|host| may_match(host))));
        if hosts.is_empty() {
            sections.entry(key).or_default().push(series);
        } else {
            hosts.into_iter().for_each(|columns| columns.push(series));
        }
    }
    sections.into_values().collect()
}

impl Report<'_> {
    fn subtitle(&self) -> String {
        let newest = &self.records[self.records.len() - 1];
        let commit = self.records.iter().rev().find_map(Record::short_commit).map(|commit| format!("commit {commit}"));
        let parts = [counted(self.records.len(), "run"), format!("the newest on {} UTC", newest.date())];
        joined(parts.into_iter().chain(commit), ", ")
    }

    /// What is amiss now, a line for each cause: failures, wrong results, and regressions that have not been made up.
    fn alerts(&self) -> Vec<String> {
        let (mut faults, mut regressions) = (IndexSet::new(), IndexMap::<_, IndexSet<_>>::new());
        for section in &self.sections {
            for (at, series) in section.columns.iter().enumerate() {
                let title = series.case().title();
                faults.extend(series.case().failure.iter().map(|why| format!("{title} failed: {why}")));
                for row in section.groups.iter().flat_map(|group| &group.rows) {
                    let Some(cell) = row.cells[at].as_ref().filter(|cell| !cell.newest.is_derived) else { continue };
                    faults.extend(cell.newest.result.fault().map(|fault| format!("{title}: {}: {fault}", row.label)));
                    if let Some((run, ratio)) = cell.trend.standing_regression {
                        let cause = format!("{title} is slower since {} ({})", run.short_name(), run.date());
                        let began = cell.trend.runs.iter().find(|each| std::ptr::eq(each.record, run));
                        let why = or_blank(began.and_then(|run| run.cause.as_ref()), |cause| format!(" ({cause})"));
                        let slowdown = format!("{} +{}{why}", row.label, percent(ratio - 1.0));
                        regressions.entry(cause).or_default().insert(slowdown);
                    }
                }
            }
        }
        let regressions = regressions.into_iter().map(|(cause, results)| format!("{cause}: {}", first_few(results, 5)));
        faults.into_iter().chain(regressions).collect()
    }
}

impl Section<'_> {
    fn title(&self) -> &str {
        match self.columns[0].case().experiment.as_str() {
            UNNAMED => "Imported results",
            experiment => experiment,
        }
    }

    fn grid(&self) -> String {
        let case = self.columns[0].case();
        let area =
            case.grid.limited_area.map(|is_limited| if is_limited { "limited area" } else { "global" }.to_owned());
        joined([case.grid.name.clone(), area, Some(case.size())].into_iter().flatten(), ", ")
    }

    fn is_stand_in(&self) -> bool {
        self.columns[0].case().grid.stand_in
    }

    /// The backend, and the testbed if that tells two columns apart.
    fn heading(&self, at: usize) -> String {
        let name = self.columns[at].case().engine_with_conditions();
        let namesakes = self.columns.iter().filter(|other| other.case().engine_with_conditions() == name);
        let is_alone = namesakes.map(|other| machine(other)).all_equal();
        if is_alone { name } else { format!("{name} on {}", machine(self.columns[at])) }
    }

    fn hardware(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter_map(|series| series.newest().0.hardware(series.case()))
    }

    /// What a reader must know before setting one column against another.
    fn caveats(&self) -> Vec<String> {
        let differs = !self.hardware().all_equal();
        let mut caveats = Vec::from_iter(differs.then(|| "The columns were measured on different hardware.".into()));
        type Applies = fn(&Record, &Case) -> bool;
        let kinds: [(&str, Applies); 3] = [
            ("The grid is not recorded for", |run, case| {
                run.source != Source::Function && case.grid.cells.is_none() && !case.results.is_empty()
            }),
            ("There are only means, and no samples, for", |run, _| {
                matches!(run.source, Source::IconLog | Source::Bencher)
            }),
            ("Other programs were using the machine during", |run, _| run.machine.load.is_busy()),
        ];
        let columns = || self.columns.iter().enumerate().map(|(at, series)| (self.heading(at), series.newest()));
        for (what, applies) in kinds {
            let concerned = columns().filter(|(_, (run, case))| applies(run, case));
            let names = concerned.map(|(name, _)| format!("“{name}”")).join(", ");
            caveats.extend((!names.is_empty()).then(|| format!("{what} {names}.")));
        }
        let failed =
            columns().filter_map(|(name, (_, case))| Some(format!("“{name}” failed: {}", case.failure.as_ref()?)));
        caveats.into_iter().chain(failed).collect()
    }
}
