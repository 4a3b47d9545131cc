//! Summaries and comparisons in words and tables.

use crate::compare::{Comparison, Group};
use crate::summary::{Program, Summary};
use crate::table::{cell, count, counted, microseconds, table};
use bise_perf::stats::{Verdict, quantile};
use bise_perf::table::printable;
use bise_perf::units::{bytes, seconds};
use std::fmt::{self, Display, Formatter};

/// Tables sum up the rows after these.
const PROGRAMS: usize = 30;
const KERNELS: usize = 12;
const ANOMALIES: usize = 10;

/// A ratio of times that is well beyond what differs from one process to the next.
const NOTABLE: f64 = 1.1;

const GROUPS: [(Group, &str); 4] = [
    (Group::Kernels, "kernels"),
    (Group::Copies, "copies"),
    (Group::WaitingOnHost, "idle, waiting on the host"),
    (Group::Queued, "idle, with work launched"),
];

fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(cell).into()
}

fn list<'a>(out: &mut Formatter, title: &str, items: impl IntoIterator<Item = &'a String>) -> fmt::Result {
    for (position, item) in items.into_iter().enumerate() {
        if position == 0 {
            writeln!(out, "\n{}", printable(title))?;
        }
        writeln!(out, "- {}", printable(item))?;
    }
    Ok(())
}

/// The wall time's parts under their groups. `figures` gives a row's other cells from its times.
fn split<const N: usize>(
    parts: &[(Group, &str, [f64; N])],
    figures: impl Fn([f64; N]) -> Vec<String>,
) -> Vec<Vec<String>> {
    let sum =
        |parts: &[&(Group, &str, [f64; N])]| std::array::from_fn(|side| parts.iter().map(|part| part.2[side]).sum());
    let line = |name: String, times| [vec![name], figures(times)].concat();
    let mut rows = vec![];
    for (group, title) in GROUPS {
        let members: Vec<_> = parts.iter().filter(|part| part.0 == group).collect();
        if members.is_empty() {
            continue;
        }
        rows.push(line(title.into(), sum(&members)));
        if group != Group::Queued {
            let (shown, rest) = members.split_at(members.len().min(PROGRAMS));
            rows.extend(shown.iter().map(|(_, name, times)| line(format!("  {}", cell(name)), *times)));
            rows.extend((!rest.is_empty()).then(|| line(format!("  {} more", rest.len()), sum(rest))));
        }
    }
    rows.push(line("wall time".into(), sum(&parts.iter().collect::<Vec<_>>())));
    rows
}

impl Summary {
    fn write_origin(&self, out: &mut Formatter) -> fmt::Result {
        let about = &self.about;
        let case = about.case.as_ref().map_or_else(String::new, |case| format!(" of {case}"));
        let untraced =
            about.untraced_seconds.map_or_else(String::new, |time| format!(", and {} untraced", seconds(time)));
        let (all, in_graphs) =
            (self.over_programs(|program| program.launches), self.over_programs(|program| program.launches_in_graphs));
        let in_graphs = if in_graphs > 0.0 { format!(", {} of them in graphs", count(in_graphs)) } else { "".into() };
        let kernels = about.method.sees_kernels().then(|| format!(" It runs {}{in_graphs}.", counted(all, "kernel")));
        let line = format!(
            "{}: {}{case} on {}, recorded with {}. A step takes {}{untraced}.{}",
            about.label,
            counted(self.steps as f64, "step"),
            about.device,
            about.method.describe(),
            seconds(self.wall_seconds),
            kernels.unwrap_or_default()
        );
        writeln!(out, "{}", printable(&line))
    }

    fn write_findings(&self, out: &mut Formatter, of: &str) -> fmt::Result {
        let left_out = self.anomalies.len().saturating_sub(ANOMALIES);
        let more = (left_out > 0).then(|| format!("{left_out} smaller ones are listed by --json."));
        let shown = self.anomalies.iter().take(ANOMALIES).map(|anomaly| &anomaly.text);
        list(out, &format!("Anomalies{of}"), shown.chain(&more))?;
        list(out, &format!("Notes{of}"), &self.about.notes)
    }

    fn program_table(&self) -> String {
        let line = |program: &Program| {
            let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".into());
            let seen = |value| or_dash(self.about.method.sees_kernels().then(|| count(value)));
            vec![
                cell(&program.name),
                count(program.calls),
                seen(program.launches),
                microseconds(program.kernel_seconds),
                or_dash(program.over_floor().map(|ratio| format!("{ratio:.2}"))),
                microseconds(program.host_seconds),
                microseconds(program.idle_seconds),
                seen(program.allocations),
                seen(program.synchronizations),
            ]
        };
        let heading =
            row(["program", "calls", "kernels", "kernel µs", "× floor", "host µs", "idle µs", "allocs", "syncs"]);
        let called = self.programs.iter().filter(|program| program.calls > 0.0).take(PROGRAMS);
        let rows: Vec<_> = std::iter::once(heading).chain(called.map(line)).collect();
        if rows.len() > 1 { format!("\n{}", table(&rows)) } else { String::new() }
    }

    /// The longest kernels of some programs.
    fn kernel_table<'a>(&self, title: &str, programs: impl IntoIterator<Item = &'a Program>) -> String {
        let mut kernels: Vec<_> = programs.into_iter().flat_map(|program| &program.kernels).collect();
        if kernels.is_empty() || !self.about.method.sees_kernels() {
            return String::new();
        }
        kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let mut rows = vec![row([title, "launches", "µs", "blocks", "threads", "registers", "shared"])];
        for kernel in kernels.iter().take(KERNELS) {
            let mut cells = vec![cell(&kernel.name), count(kernel.launches), microseconds(kernel.seconds)];
            if let Some(shape) = kernel.shape {
                cells.extend([shape.blocks, shape.threads, shape.registers].map(|number| number.to_string()));
                cells.push(bytes(shape.shared_bytes as f64));
            }
            rows.push(cells);
        }
        if let Some(rest) = kernels.get(KERNELS..).filter(|rest| !rest.is_empty()) {
            let (launches, time) =
                (rest.iter().map(|kernel| kernel.launches), rest.iter().map(|kernel| kernel.seconds));
            rows.push(vec![format!("{} more", rest.len()), count(launches.sum()), microseconds(time.sum())]);
        }
        format!("\n{}", table(&rows))
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.write_origin(out)?;
        let share = |time: f64| 100.0 * time / self.wall_seconds + 0.0;
        let [kernels, waiting] = [Group::Kernels, Group::WaitingOnHost].map(|group| share(self.total(group)));
        writeln!(out, "Kernels run for {kernels:.0} % of it, and wait on the host for {waiting:.0} %.\n")?;
        let parts: Vec<_> = self.parts().map(|(group, name, time)| (group, name, [time])).collect();
        let rows = split(&parts, |[time]| vec![microseconds(time), format!("{:.1}", share(time))]);
        write!(out, "{}", table(&[vec![row(["each step", "µs", "%"])], rows].concat()))?;
        write!(out, "{}{}", self.program_table(), self.kernel_table("longest kernels", &self.programs))?;
        self.write_findings(out, "")
    }
}

impl Comparison {
    fn headline(&self) -> String {
        let is_b_slower = self.difference_seconds > 0.0;
        let (slow, fast) = if is_b_slower { (&self.b, &self.a) } else { (&self.a, &self.b) };
        let (slow_label, fast_label) = (&slow.about.label, &fast.about.label);
        if self.difference_seconds == 0.0 {
            return format!("{slow_label} and {fast_label} take the same time.");
        }
        let more = |group| {
            let (slow, fast) = (slow.total(group), fast.total(group));
            slow - fast + 0.0
        };
        let (difference, ratio) = (seconds(self.difference_seconds.abs()), slow.wall_seconds / fast.wall_seconds);
        let [kernels, copies, waiting, queued] = GROUPS.map(|(group, _)| seconds(more(group)));
        let scatter = self.scatter(slow, fast);
        format!(
            "{slow_label} takes {difference} longer than {fast_label}, {ratio:.2} times as long: {kernels} in kernels, \
             {copies} in copies, {waiting} waiting on the host and {queued} between work already launched.{scatter}"
        )
    }

    /// What the single steps say of the difference between the means.
    fn scatter(&self, slow: &Summary, fast: &Summary) -> String {
        let Some(ratio) = self.ratio else { return " The steps are too few to tell this from noise.".into() };
        let at = |summary: &Summary, share| quantile(&summary.step_seconds, share).unwrap_or(0.0);
        // One stray step widens the interval of a few, even where they all lie apart.
        let is_noise = ratio.verdict() == Verdict::NoDifferenceShown && at(slow, 0.0) < NOTABLE * at(fast, 1.0);
        let mut text = String::from(if is_noise { " Noise could explain a difference of this size." } else { "" });
        let skew = (slow.wall_seconds / fast.wall_seconds) / (at(slow, 0.5) / at(fast, 0.5));
        if skew.max(1.0 / skew) >= NOTABLE {
            let [slow, fast] = [slow, fast].map(|summary| seconds(at(summary, 0.5)));
            text += &format!(" Unusual steps move these means: the median steps take {slow} and {fast}.");
        }
        text
    }
}

impl Display for Comparison {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let sides = [&self.a, &self.b];
        sides.iter().try_for_each(|side| side.write_origin(out))?;
        writeln!(out, "\n{}", printable(&self.headline()))?;
        list(out, "Warnings", &self.warnings)?;
        list(out, "Causes", &self.causes)?;

        let parts: Vec<_> =
            self.parts.iter().map(|part| (part.group, &*part.name, [part.a_seconds, part.b_seconds])).collect();
        let rows =
            split(&parts, |[a, b]| vec![microseconds(a), microseconds(b), format!("{:+.1}", (b - a) * 1e6 + 0.0)]);
        let heading = row(["µs each step", &self.a.about.label, &self.b.about.label, "difference"]);
        write!(out, "\n{}", table(&[vec![heading], rows].concat()))?;

        let largest = self.parts.first().filter(|part| part.group == Group::Kernels && part.difference_seconds != 0.0);
        if let Some(part) = largest {
            for side in sides {
                let title = format!("{}: {}", side.about.label, part.name);
                write!(out, "{}", side.kernel_table(&title, side.program(&part.name)))?;
            }
        }
        sides.iter().try_for_each(|side| side.write_findings(out, &format!(" of {}", side.about.label)))
    }
}
