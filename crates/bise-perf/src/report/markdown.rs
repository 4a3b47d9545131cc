//! The report as Markdown, for a pull request: the tables without bars, and the history as a folded table.

use super::{Cell, Group, Report, Row, Section};
use bise_report::units::{factor, percent, seconds};
use bise_report::words::{joined, or_blank};
use bise_report::{Page, Style, Table};
use itertools::Itertools;

pub fn page(report: &Report, title: &str) -> String {
    let mut page = Page::new(Style::Markdown);
    page.heading(title);
    page.paragraph(&report.subtitle());
    page.list(report.alerts().iter().map(|alert| format!("⚠️ {alert}")));
    for section in &report.sections {
        page.heading(&format!("{}{}", section.title(), if section.is_stand_in() { " (stand-in grid)" } else { "" }));
        let hardware = section.hardware().unique().map(str::to_owned);
        page.paragraph(&joined([section.grid()].into_iter().chain(hardware), "; "));
        page.list(section.caveats());
        for group in &section.groups {
            if group.is_granules || group.rows.len() <= 12 {
                page.table(&table(section, group));
            } else {
                page.folded(&format!("{} ({})", group.title, group.rows.len()), &table(section, group));
            }
        }
        page.folded("History", &history(section));
    }
    page.to_string()
}

/// A pull request has room only for the last runs.
fn history(section: &Section) -> Table {
    let mut table = Table::new(["result", "backend", "last runs", "changes"]);
    for row in section.groups.iter().flat_map(|group| &group.rows) {
        for (at, cell) in row.cells.iter().enumerate().filter_map(|(at, cell)| Some((at, cell.as_ref()?))) {
            if cell.trend.runs.len() > 1 && !cell.newest.is_derived {
                let times = cell.trend.runs.iter().tail(5).map(|run| seconds(run.timing.centre(false))).join(", ");
                let backend = if section.columns.len() > 1 { section.heading(at) } else { String::new() };
                table.add([row.name.clone(), backend, times, cell.causes().join("; ")]);
            }
        }
    }
    table
}

fn table(section: &Section, group: &Group) -> Table {
    let first = format!("{}: {} time of one call", group.title, group.measure().name());
    let mut table =
        Table::new([first].into_iter().chain((0..section.columns.len()).map(|at| format!(">{}", section.heading(at)))));
    for row in &group.rows {
        let measure =
            if row.measure == group.measure() { String::new() } else { format!(" ({} time)", row.measure.name()) };
        let cells = row.cells.iter().map(|found| or_blank(found.as_ref(), |found| cell(row, found)));
        table.add([format!("{}{measure}", row.name)].into_iter().chain(cells));
    }
    table
}

fn cell(row: &Row, cell: &Cell) -> String {
    let Some(time) = cell.time() else { return cell.newest.result.fault().unwrap_or_default() };
    let facts = [
        or_blank(row.relative(cell).filter(|ratio| *ratio > 1.0), factor),
        or_blank(cell.share_of_floor(), |share| format!("{} of floor", percent(share))),
    ];
    let facts = joined(facts.into_iter().chain(cell.reservations(row)), ", ");
    if facts.is_empty() { seconds(time) } else { format!("{} ({facts})", seconds(time)) }
}
