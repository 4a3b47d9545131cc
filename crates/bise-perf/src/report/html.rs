//! The report as one HTML file, with no script and nothing to fetch. `maud` escapes all that is put into it.

use super::{Cell, Group, Report, Row, Section, chart};
use crate::judge::Measure;
use crate::record::{Case, Commit, Kind};
use crate::show;
use bise_report::units::{bytes, counted, factor, percent, seconds};
use bise_report::words::{joined, or_blank};
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn page(report: &Report, title: &str) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { (title) }
                    p.quiet { (report.subtitle()) }
                    @if report.sections.len() > 1 { (navigation(&report.sections)) }
                }
                (alerts(&report.alerts()))
                @for (at, each) in report.sections.iter().enumerate() {
                    section id={ "e" (at) } { (section(each, report)) }
                }
                footer.quiet {
                    "Times are medians for one call, from the newest run that has them. The floor is the time that \
                     the bytes which must move take at the measured copy bandwidth. A run is marked where it differs \
                     from up to eight before it by more than " (percent(report.threshold)) ", and the 95 % \
                     confidence interval of that ratio excludes 1."
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn navigation(sections: &[Section]) -> Markup {
    html! {
        nav {
            @for (at, each) in sections.iter().enumerate() {
                a href={ "#e" (at) } {
                    (each.title())
                    @if sections.iter().filter(|other| other.title() == each.title()).count() > 1 {
                        " " span.quiet { (each.columns[0].case().size()) }
                    }
                }
            }
        }
    }
}

fn alerts(alerts: &[String]) -> Markup {
    let list = |alerts: &[String]| html! { ul { @for alert in alerts { li { (alert) } } } };
    let (first, rest) = alerts.split_at(alerts.len().min(8));
    html! {
        @if !alerts.is_empty() {
            aside {
                h2 { "Needs attention" }
                (list(first))
                @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } }
            }
        }
    }
}

fn section(section: &Section, report: &Report) -> Markup {
    // The granules, their history and the first table of programs are what most readers come for.
    let (first, rest) = section.groups.split_at(section.groups.len().min(1));
    html! {
        h2 { (section.title()) @if section.is_stand_in() { " " span.badge { "stand-in grid" } } }
        p.quiet { (section.grid()) }
        @for caveat in section.caveats() { p.caveat { (caveat) } }
        @for group in first { (side_by_side(section, group)) }
        (history(section, report))
        @for (at, group) in rest.iter().enumerate() {
            @if at == 0 && first[0].is_granules && group.rows[0].first().kind() != Kind::Timer {
                (side_by_side(section, group))
            } @else {
                details { summary { (group.title) " (" (group.rows.len()) ")" } (side_by_side(section, group)) }
            }
        }
        @for at in 0..section.columns.len() { (particulars(section, at)) }
    }
}

fn history(section: &Section, report: &Report) -> Markup {
    let rows = section.groups.iter().flat_map(|group| group.rows.iter().map(move |row| (group, row)));
    let charted = Vec::from_iter(rows.filter(|(_, row)| chart::has_history(row)));
    let is_shown = |(group, row): &&(&Group, &Row)| charted.len() <= 6 || group.is_granules || chart::has_change(row);
    let (shown, folded): (Vec<_>, Vec<_>) = charted.iter().partition(is_shown);
    let (shown, more) = shown.split_at(shown.len().min(9));
    let charts = |rows: &[&(&Group, &Row)], detail| {
        html! {
            div.charts {
                @for (_, row) in rows {
                    figure {
                        figcaption { (name(&row.name)) }
                        (chart::history(section, row, report.records, detail))
                        @for cause in row.cells.iter().flatten().flat_map(Cell::causes) { div { small.quiet { (cause) } } }
                    }
                }
            }
        }
    };
    let columns = (0..section.columns.len()).filter(|at| section.columns[*at].runs.len() > 1);
    html! {
        @if !charted.is_empty() {
            h3 { "History" }
            p.legend {
                @for at in columns { span class=(section.colours[at]) { i {} (section.heading(at)) } }
                span.regression { "▲ regression" }
                span.improvement { "▼ improvement" }
            }
            (charts(shown, true))
            @for (rows, what) in [(more, "Changes in"), (&folded[..], "No change shown in")] {
                @if !rows.is_empty() {
                    details { summary { (what) " " (counted(rows.len(), "other result")) } (charts(rows, false)) }
                }
            }
        }
    }
}

fn side_by_side(section: &Section, group: &Group) -> Markup {
    let columns = group.columns();
    // A lone column has no other backend to measure its bars against, so they share one scale.
    let longest = |row: &Row| {
        let rows = if columns.len() == 1 { &group.rows[..] } else { std::slice::from_ref(row) };
        rows.iter().flat_map(Row::times).fold(f64::MIN_POSITIVE, f64::max)
    };
    let has_floor =
        group.rows.iter().flat_map(|row| row.cells.iter().flatten()).any(|cell| cell.share_of_floor().is_some());
    html! {
        div.scroll {
            table.sides {
                thead { tr {
                    th scope="col" {
                        h3 { (group.title) }
                        small.quiet {
                            (group.measure().name()) " time of one call"
                            @if has_floor { "; the solid part of a bar is the floor" }
                        }
                    }
                    @for &at in &columns {
                        @let (record, case) = section.columns[at].newest();
                        th scope="col" class=(section.colours[at]) {
                            i {} (section.heading(at))
                            small.quiet { (record.hardware(case).unwrap_or("")) }
                        }
                    }
                } }
                tbody {
                    @for row in &group.rows {
                        tr {
                            th scope="row" { (row_heading(row, group)) }
                            @for &at in &columns {
                                td class=(section.colours[at]) {
                                    @if let Some(found) = &row.cells[at] { (cell(row, found, longest(row))) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn row_heading(row: &Row, group: &Group) -> Markup {
    let result = &row.first().result;
    let bounds = or_blank(result.bounds.as_ref(), |bounds| format!("[{bounds}]"));
    let calls = result.calls.filter(|_| row.first().kind() == Kind::Stencil);
    let facts = [
        or_blank(calls, |calls| format!("{calls} × a step")),
        or_blank(result.floor_bytes, bytes),
        or_blank((row.measure != group.measure()).then_some(row.measure), |measure| format!("{} time", measure.name())),
    ];
    let label = row.label.strip_suffix(&bounds).unwrap_or(row.label);
    html! { (name(&row.name.replacen(row.label, label, 1))) small.quiet { (joined(facts, " · ")) } }
}

/// The variant is set lighter, and a long name may break after an underscore.
fn name(label: &str) -> Markup {
    let breakable = |text: &str| html! { @for part in text.split_inclusive(['_', ',']) { (part) wbr; } };
    let (name, variant) = label.split_once('[').unwrap_or((label, ""));
    let variant = variant.replace("][", ",").replacen(']', "", 1).replace(',', ", ");
    html! { (breakable(name)) " " span.variant { (variant) } }
}

fn cell(row: &Row, cell: &Cell, longest: f64) -> Markup {
    let result = &cell.newest.result;
    let (Some(timing), Some(time)) = (cell.timing, cell.time()) else {
        return html! { span.regression { (result.fault().unwrap_or_default()) } };
    };
    let width = |share: f64| format!("width:{:.1}%", 100.0 * share.clamp(0.0, 1.0));
    let relative = row.relative(cell);
    let on_device = result.device.as_ref().map(|timing| timing.centre(false));
    let facts = [
        show::uncertainty(timing),
        or_blank(cell.share_of_floor(), |share| format!("{} of floor", percent(share))),
        // Shows whether the host or the kernels keep it from the floor.
        or_blank(on_device.filter(|busy| row.measure == Measure::Wall && *busy < 0.95 * time), |busy| {
            format!("device {}", seconds(busy))
        }),
        cell.reservations(row).join(" · "),
    ];
    html! {
        div.figures {
            span.best[relative == Some(1.0)] { (seconds(time)) }
            @if let Some((_, ratio)) = cell.trend.standing_regression {
                span.regression { "▲ " (percent(ratio - 1.0)) }
            }
            @if let Some(ratio) = relative.filter(|ratio| *ratio > 1.0) { span.relative { (factor(ratio)) } }
        }
        div.bar style=(width(time / longest)) {
            @if let Some(share) = cell.share_of_floor() { div style=(width(share)) {} }
        }
        small.quiet { (joined(facts, " · ")) }
    }
}

/// The column's newest run, and all that is known of each result.
fn particulars(section: &Section, at: usize) -> Markup {
    let (record, case) = section.columns[at].newest();
    let newest = section.columns[at].results.values().filter_map(|points| points.last());
    let results = newest.filter(|point| !point.is_derived).map(|point| point.result.clone().into_owned()).collect();
    let machine = &record.machine;
    let amount = |count: Option<u64>| or_blank(count, |count| bytes(count as f64));
    let state = |commit: &Commit| if commit.dirty { " with changes" } else { "" };
    let commits = record.commits.iter().map(|(project, commit)| format!("{project} {}{}", commit.id, state(commit)));
    let cores = or_blank(machine.cores, |cores| counted(cores, "core"));
    let load = [
        or_blank(machine.load.other_cores, |cores| format!("{cores:.1} cores")),
        or_blank(machine.load.gpu_processes, |count| format!("{count} on the GPU")),
    ];
    let facts = [
        ("run", format!("{}, {} UTC", record.id, record.date())),
        ("testbed", crate::bencher::testbed(record, case)),
        ("processor", joined([machine.cpu.clone().unwrap_or_default(), cores, amount(machine.memory_bytes)], ", ")),
        ("GPU", joined([machine.gpu.clone().unwrap_or_default(), amount(machine.gpu_memory_bytes)], ", ")),
        ("other load", joined(load, ", ")),
        ("copy bandwidth", or_blank(case.copy_bandwidth, |rate| format!("{}/s", bytes(rate)))),
        ("set-up", or_blank(case.setup_seconds, seconds)),
        ("compiling", or_blank(case.compile_seconds, seconds)),
        ("peak memory", amount(case.peak_memory_bytes)),
        ("commits", joined(commits, ", ")),
        ("versions", joined(record.versions.iter().map(|(name, version)| format!("{name} {version}")), ", ")),
        ("defaulted options", case.defaulted.join(", ")),
        ("failure", case.failure.clone().unwrap_or_default()),
    ];
    html! {
        details {
            summary { "Machine and all figures for " (section.heading(at)) }
            dl { @for (what, fact) in &facts { @if !fact.is_empty() { dt { (what) } dd { (fact) } } } }
            div.scroll { table.plain { (show::details(&[&Case { results, ..case.clone() }])) } }
        }
    }
}
