//! A result's history as SVG: a line for each backend, and a place on the horizontal axis for each run.

use super::trend::Run;
use super::{Row, Section};
use crate::record::Record;
use crate::show::uncertainty;
use bise_report::units::{percent, seconds};
use maud::{Markup, html};

const WIDTH: f64 = 380.0;
const HEIGHT: f64 = 170.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 22.0;
const TOP: f64 = 26.0;
const BOTTOM: f64 = HEIGHT - 22.0;

pub fn has_history(row: &Row) -> bool {
    row.cells.iter().flatten().any(|cell| cell.trend.runs.len() > 1 && !cell.newest.is_derived)
}

pub fn has_change(row: &Row) -> bool {
    row.cells.iter().flatten().any(|cell| cell.trend.runs.iter().any(|run| run.change.is_some()))
}

/// Without `detail` only the changes get points, which keeps a report of hundreds of programs small.
pub fn history(section: &Section, row: &Row, records: &[Record], detail: bool) -> Markup {
    let lines = row.cells.iter().enumerate().filter_map(|(at, cell)| Some((at, &cell.as_ref()?.trend.runs)));
    // One run is no history, and far from the others it would flatten their lines.
    let lines = Vec::from_iter(lines.filter(|(_, runs)| runs.len() > 1));
    let runs = || lines.iter().flat_map(|(_, runs)| *runs);
    let records = Vec::from_iter(records.iter().filter(|record| runs().any(|run| std::ptr::eq(run.record, *record))));
    let x = |run: &Run| {
        let place = records.iter().position(|record| std::ptr::eq(*record, run.record)).unwrap_or(0);
        rounded(LEFT + 10.0 + (RIGHT - LEFT - 10.0) * place as f64 / (records.len().max(2) - 1) as f64)
    };
    let ticks = ticks(runs().map(|run| run.timing.centre(false)));
    let (low, high) = (ticks[0], ticks[ticks.len() - 1]);
    let y = |time: f64| rounded(BOTTOM - (BOTTOM - TOP) * ((time - low) / (high - low)).clamp(0.0, 1.0));
    let at = |run: &Run| (x(run), y(run.timing.centre(false)));
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ "History of " (row.name) } {
            @for tick in &ticks {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(y(*tick)) y2=(y(*tick)) {}
                text x=(LEFT - 6.0) y=(y(*tick) + 3.5) text-anchor="end" { (tick_label(*tick)) }
            }
            @for (record, x, anchor) in [(records[0], LEFT, "start"), (records[records.len() - 1], RIGHT, "end")] {
                text x=(x) y=(HEIGHT - 5.0) text-anchor=(anchor) { (record.created.format("%b %-d, %H:%M")) }
            }
            @for (column, runs) in &lines {
                g class=(section.colours[*column]) {
                    polyline points=(runs.iter().map(at).map(|(x, y)| format!("{x},{y} ")).collect::<String>()) {}
                    @for run in runs.iter().filter(|run| detail || run.change.is_some()) {
                        @if let Some((low, high)) = run.timing.bounds().filter(|_| run.timing.has_spread()) {
                            line.interval x1=(x(run)) x2=(x(run)) y1=(y(low)) y2=(y(high)) {}
                        }
                        (point(run, at(run)))
                    }
                }
            }
        }
    }
}

fn point(run: &Run, (x, y): (f64, f64)) -> Markup {
    let time = seconds(run.timing.centre(false));
    let (name, date) = (run.record.short_name(), run.record.date());
    let about = html! { title { (name) ", " (date) ": " (time) " " (uncertainty(run.timing)) } };
    html! {
        @if let Some(ratio) = run.change {
            @let (class, sign, tip) = if ratio > 1.0 { ("regression", "+", -6.0) } else { ("improvement", "−", 6.0) };
            g class=(class) {
                path d=(format!("M{x} {:.1}l6 {}h-12z", y + tip, -1.75 * tip)) { (about) }
                text x=(x) y=(y + 3.5 + 2.3 * tip) text-anchor="middle" { (sign) (percent((ratio - 1.0).abs())) }
            }
        } @else {
            circle cx=(x) cy=(y) r="2.5" { (about) }
        }
    }
}

fn tick_label(time: f64) -> String {
    let label = seconds(time);
    match label.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => label,
    }
}

fn rounded(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}

/// Round times that enclose these. They span at least a tenth of the time, so that noise does not look like change.
fn ticks(times: impl Iterator<Item = f64>) -> Vec<f64> {
    let (least, most) = times.fold((f64::INFINITY, 1e-9_f64), |(least, most), time| (least.min(time), most.max(time)));
    let spare = (0.1 * most - (most - least)).max(0.0) / 2.0;
    let (least, most) = ((least - spare).max(0.0), most + spare);
    let rough = (most - least) / 4.0;
    let decade = 10f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|factor| factor * decade).find(|step| *step >= rough).unwrap_or(10.0 * decade);
    ((least / step).floor() as i64..=(most / step).ceil() as i64).map(|index| index as f64 * step).collect()
}
