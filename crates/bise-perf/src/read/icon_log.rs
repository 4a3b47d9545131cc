//! Makes a record of each run in an ICON log.
//!
//! One run prints several tables: after its start-up, for its output ranks and at its end. A timer can occur in
//! several, and under several parents. Its first place in the run's main table gets the plain name.

use super::icon_tables::{self, Column, Row, Table};
use crate::Result;
use crate::record::{Case, Kind, Measurement, Record, Source, Summary, Timing, UNNAMED};
use std::collections::HashSet;
use std::io::BufRead;

pub fn read(source: impl BufRead, warnings: &mut Vec<String>) -> Result<Vec<Record>> {
    let mut runs: Vec<Vec<Table>> = vec![];
    for table in icon_tables::find(source, warnings)? {
        match runs.last_mut() {
            Some(run) if !run.iter().any(|earlier| repeats(earlier, &table)) => run.push(table),
            _ => runs.push(vec![table]),
        }
    }
    if runs.is_empty() {
        let why = "it is not valid JSON, and has no timer table of ICON's with rows under 'name', '# calls' and \
                   't_avg'. ICON prints that at the end of a run with ltimer = .TRUE. in run_nml";
        return Err(warnings.iter().fold(why.to_owned(), |message, warning| format!("{message}; {warning}")));
    }
    Ok(runs.iter().map(|tables| Record::new(Source::IconLog, vec![case(tables, warnings)])).collect())
}

fn timer<'a>(table: &'a Table, name: &str) -> Option<&'a Row> {
    table.rows.iter().find(|row| row.name.eq_ignore_ascii_case(name))
}

/// Whether `later` is the same report from another run.
fn repeats(earlier: &Table, later: &Table) -> bool {
    let are_labelled = !earlier.printer.is_empty() && !later.printer.is_empty();
    let are_other_ranks = (are_labelled && earlier.printer != later.printer)
        || earlier.ranks.zip(later.ranks).is_some_and(|(a, b)| a.1 < b.0 || b.1 < a.0);
    let both_have = |name| timer(earlier, name).and(timer(later, name)).is_some();
    let has_steps = |table| timer(table, "nh_solve").is_some();
    let looks_the_same = earlier.columns == later.columns
        && earlier.rows[0].name == later.rows[0].name
        && has_steps(earlier) == has_steps(later);
    !are_other_ranks && (both_have("nh_solve") || looks_the_same)
}

fn case(tables: &[Table], warnings: &mut Vec<String>) -> Case {
    let mut main_first: Vec<_> = tables.iter().zip(1..).collect();
    main_first.sort_by_key(|(table, _)| (timer(table, "nh_solve").is_none(), timer(table, "total").is_none()));
    let (mut results, mut taken) = (vec![], HashSet::new());
    for &(table, number) in &main_first {
        let mut parents: Vec<&Row> = vec![];
        for row in &table.rows {
            parents.retain(|parent| parent.indent < row.indent);
            let place =
                parents.last().map_or(format!("table {number}"), |up| format!("table {number}, in {}", up.name));
            let numbered = (2..).map(|count| Some(format!("{place}, {count}")));
            let mut variants = [None, Some(place.clone())].into_iter().chain(numbered);
            let mut result = result(row);
            result.variant = variants.find(|variant| taken.insert((&row.name, variant.clone()))).flatten();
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
    let titled =
        main_first.iter().find_map(|(table, _)| table.ranks).map(|(first, last)| (last - first).saturating_add(1));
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
