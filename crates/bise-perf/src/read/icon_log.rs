//! Makes a record of each run in an ICON log.
//!
//! One run prints several tables: after its start-up, for its output ranks and at its end. A timer can occur in
//! several, and under several parents. Its first place in the run's main table gets the plain name.

use super::icon_rows::{Column, Row};
use super::icon_tables::{self, Timers};
use crate::Result;
use crate::record::{Case, Kind, Measurement, Record, Source, Summary, Timing, UNNAMED};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use std::io::BufRead;

pub fn read(source: impl BufRead, warnings: &mut Vec<String>) -> Result<Vec<Record>> {
    let tables = icon_tables::find(source, warnings)?;
    let has_steps = Vec::from_iter(tables.iter().map(|table| has_timer(table, "nh_solve")));
    let (mut runs, mut first) = (vec![], 0);
    for next in 1..=tables.len() {
        let is_repeated = |at: usize| repeats([&tables[at], &tables[next]], [has_steps[at], has_steps[next]]);
        if next == tables.len() || (first..next).any(is_repeated) {
            runs.push(&tables[first..next]);
            first = next;
        }
    }
    if runs.is_empty() {
        let why = "it is not valid JSON, and has no timer table of ICON's with rows under 'name', '# calls' and \
                   't_avg'. ICON prints that at the end of a run with ltimer = .TRUE. in run_nml";
        return Err(warnings.iter().take(3).fold(why.to_owned(), |message, warning| format!("{message}; {warning}")));
    }
    Ok(runs.iter().map(|tables| Record::new(Source::IconLog, vec![case(tables, warnings)])).collect())
}

fn has_timer(table: &Timers, name: &str) -> bool {
    table.rows.iter().any(|row| row.name.eq_ignore_ascii_case(name))
}

/// Whether the later is the same report from another run.
fn repeats([earlier, later]: [&Timers; 2], has_steps: [bool; 2]) -> bool {
    let are_labelled = !earlier.printer.is_empty() && !later.printer.is_empty();
    let are_other_ranks = earlier.last_line > later.line
        || (are_labelled && earlier.printer != later.printer)
        || earlier.ranks.zip(later.ranks).is_some_and(|(a, b)| a.last < b.first || b.last < a.first);
    let looks_the_same = || earlier.rows[0].name == later.rows[0].name && earlier.columns == later.columns;
    !are_other_ranks && has_steps[0] == has_steps[1] && (has_steps[0] || looks_the_same())
}

fn case(tables: &[Timers], warnings: &mut Vec<String>) -> Case {
    let rank = |(table, _): &(&Timers, u64)| (!has_timer(table, "nh_solve"), !has_timer(table, "total"));
    let main_first = tables.iter().zip(1..).sorted_by_cached_key(rank).collect_vec();
    let (mut results, mut names, mut counts) = (vec![], HashSet::new(), HashMap::<_, usize>::new());
    for &(table, number) in &main_first {
        let mut parents: Vec<&Row> = vec![];
        for row in &table.rows {
            parents.truncate(parents.partition_point(|parent| parent.indent < row.indent));
            let mut result = result(row);
            if !names.insert(&row.name) {
                let parent = parents.last().map_or(String::new(), |parent| format!(", in {:.100}", parent.name));
                let place = format!("table {number}{parent}");
                let count = counts.entry((&row.name, place.clone())).or_default();
                *count += 1;
                result.variant = Some(if *count == 1 { place } else { format!("{place}, {count}") });
            }
            result.extra.extend([("table".into(), number.into()), ("depth".into(), parents.len().into())]);
            if let (Some(place), "nh_solve" | "nh_hdiff") = (&result.variant, row.name.as_str()) {
                warnings
                    .push(format!("{} occurs again ({place}); only its first row stands for the granule", row.name));
            }
            results.push(result);
            parents.push(row);
        }
    }
    results.sort_by_key(|result| result.extra["table"].as_u64());

    let main = main_first[0].0;
    let counted = main.rows.iter().filter_map(|row| Some(row.get(Column::Ranks)? as u64)).max();
    let titled = main_first.iter().find_map(|(table, _)| table.ranks).map(|ranks| ranks.count);
    Case { experiment: UNNAMED.into(), backend: "icon".into(), ranks: counted.or(titled), results, ..Case::default() }
}

fn result(row: &Row) -> Measurement {
    let calls = row.get(Column::Calls);
    let mut result = Measurement { kind: Kind::Timer, name: row.name.clone(), calls, ..Measurement::default() };
    match row.get(Column::Mean) {
        None => result.failure = Some("its mean does not fit the log's column".into()),
        mean => {
            let (min, max, count) = (row.get(Column::Min), row.get(Column::Max), calls.map(|calls| calls as u64));
            let summary = Summary { mean, min, max, count, resolution: row.resolution, ..Summary::default() };
            result.wall = Some(Timing::Summary(summary));
        }
    }
    let totals = [("total_min", Column::TotalMin), ("total_mean", Column::TotalMean), ("total_max", Column::TotalMax)];
    result.extra.extend(totals.iter().filter_map(|(key, column)| Some((key.to_string(), row.get(*column)?.into()))));
    result.mpi.slowest_rank = row.get(Column::SlowestRank).map(|rank| rank as u64);
    // The mean is over all ranks, and means nothing for a timer that only some of them ran.
    if let [Some(min), Some(mean), Some(max)] = totals.map(|(_, column)| row.get(column))
        && min <= mean
        && mean > 0.0
    {
        result.mpi.imbalance = Some(max / mean - 1.0);
    }
    result
}
