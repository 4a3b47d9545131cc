//! Summaries and comparisons in words and tables.

use crate::compare::{Comparison, Group};
use crate::summary::{Exchange, Program, Summary};
use bise_perf::stats::{Verdict, quantile};
use bise_report::units::{bytes, counted, mean, seconds};
use bise_report::words::{clipped, or_blank};
use bise_report::{Page, Table, row};
use std::fmt::{self, Display, Formatter};

/// Tables sum up the rows after these.
const PROGRAMS: usize = 30;
const KERNELS: usize = 12;
const ANOMALIES: usize = 10;
const LONGEST_NAME: usize = 100;

/// A ratio of times that is well beyond what differs from one process to the next.
const NOTABLE: f64 = 1.1;

fn cell(name: &str) -> String {
    clipped(name, LONGEST_NAME)
}

pub fn microseconds(seconds: f64) -> String {
    // Adding zero turns an empty sum, which is -0, into 0.
    format!("{:.1}", seconds * 1e6 + 0.0)
}

fn list<'a>(page: &mut Page, title: &str, items: impl IntoIterator<Item = &'a String>) {
    let items = Vec::from_iter(items.into_iter().map(|item| format!("- {item}")));
    page.list(items.first().map(|_| title).into_iter().chain(items.iter().map(String::as_str)));
}

type Part<'a, const N: usize> = (Group, &'a str, [f64; N]);

/// Adds the wall time's parts under their groups. `figures` gives a row's other cells from its times.
fn split<const N: usize>(table: &mut Table, parts: &[Part<N>], figures: impl Fn([f64; N]) -> Vec<String>) {
    let sum = |parts: &[&Part<N>]| std::array::from_fn(|side| parts.iter().map(|part| part.2[side]).sum());
    let mut add = |name: String, times| table.add([vec![name], figures(times)].concat());
    for group in Group::ALL {
        let members: Vec<_> = parts.iter().filter(|part| part.0 == group).collect();
        if members.is_empty() {
            continue;
        }
        add(group.to_string(), sum(&members));
        if group != Group::Queued {
            let (shown, rest) = members.split_at(members.len().min(PROGRAMS));
            shown.iter().for_each(|(_, name, times)| add(format!("  {}", cell(name)), *times));
            if !rest.is_empty() {
                add(format!("  {} more", rest.len()), sum(rest));
            }
        }
    }
    add("wall time".into(), sum(&parts.iter().collect::<Vec<_>>()));
}

impl Summary {
    fn origin(&self) -> String {
        let about = &self.about;
        let case = or_blank(about.case.as_ref(), |case| format!(" of {case}"));
        let untraced = or_blank(about.untraced_seconds, |time| format!(", and {} untraced", seconds(time)));
        let all = mean(self.over_programs(|program| program.launches));
        let in_graphs = self.over_programs(|program| program.launches_in_graphs);
        let in_graphs = if in_graphs > 0.0 { format!(", {} of them in graphs", mean(in_graphs)) } else { "".into() };
        let kernels = about.method.sees_kernels().then(|| format!(" It runs {}{in_graphs}.", counted(all, "kernel")));
        let steps = counted(self.steps, "step");
        let recorded = format!("{}: {steps}{case} on {}, recorded with {}", about.label, about.device, about.method);
        format!("{recorded}. A step takes {}{untraced}.{}", seconds(self.wall_seconds), kernels.unwrap_or_default())
    }

    fn add_findings(&self, page: &mut Page, of: &str) {
        let left_out = self.anomalies.len().saturating_sub(ANOMALIES);
        let more = (left_out > 0).then(|| format!("{left_out} smaller ones are listed by --json."));
        let shown = self.anomalies.iter().take(ANOMALIES).map(|anomaly| &anomaly.text);
        list(page, &format!("Anomalies{of}"), shown.chain(&more));
        list(page, &format!("Notes{of}"), &self.about.notes);
    }

    fn program_table(&self) -> Table {
        let headings = "program,>calls,>kernels,>kernel µs,>× floor,>host µs,>idle µs,>allocs,>syncs";
        let mut table = Table::new(headings.split(','));
        let seen = |count| if self.about.method.sees_kernels() { mean(count) } else { "-".into() };
        for program in self.programs.iter().filter(|program| program.calls > 0.0).take(PROGRAMS) {
            table.add([
                cell(&program.name),
                mean(program.calls),
                seen(program.launches),
                microseconds(program.kernel_seconds),
                program.over_floor().map_or("-".into(), |ratio| format!("{ratio:.2}")),
                microseconds(program.host_seconds),
                microseconds(program.idle_seconds),
                seen(program.allocations),
                seen(program.synchronizations),
            ]);
        }
        table
    }

    fn exchange_table(&self) -> Table {
        let mut table =
            Table::new(["halo exchange", ">count", ">received", ">under way µs", ">exposed µs", ">hidden %"]);
        let all = (self.exchanges.len() > 1).then(|| Exchange::sum(&self.exchanges));
        for one in self.exchanges.iter().chain(&all) {
            row!(
                table,
                cell(&one.name),
                mean(one.count),
                bytes(one.bytes),
                microseconds(one.seconds),
                microseconds(one.seconds - one.hidden_seconds),
                one.hidden_percent()
            );
        }
        table
    }

    /// The longest kernels of some programs.
    fn kernel_table<'a>(&self, title: &str, programs: impl IntoIterator<Item = &'a Program>) -> Table {
        let programs = programs.into_iter().filter(|_| self.about.method.sees_kernels());
        let mut kernels: Vec<_> = programs.flat_map(|program| &program.kernels).collect();
        kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let mut table = Table::new([&cell(title), ">launches", ">µs", ">blocks", ">threads", ">registers", ">shared"]);
        for kernel in kernels.iter().take(KERNELS) {
            let mut cells = vec![cell(&kernel.name), mean(kernel.launches), microseconds(kernel.seconds)];
            if let Some(shape) = kernel.shape {
                cells.extend([shape.blocks, shape.threads, shape.registers].map(|number| number.to_string()));
                cells.push(bytes(shape.shared_bytes as f64));
            }
            table.add(cells);
        }
        if let Some(rest) = kernels.get(KERNELS..).filter(|rest| !rest.is_empty()) {
            let launches = rest.iter().map(|kernel| kernel.launches).sum();
            let time = rest.iter().map(|kernel| kernel.seconds).sum();
            row!(table, format!("{} more", rest.len()), mean(launches), microseconds(time));
        }
        table
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut page = Page::default();
        page.line(&self.origin());
        let share = |time: f64| 100.0 * time / self.wall_seconds + 0.0;
        let [kernels, waiting] = [Group::Kernels, Group::WaitingOnHost].map(|group| share(self.total(group)));
        page.line(&format!("Kernels run for {kernels:.0} % of it, and wait on the host for {waiting:.0} %."));
        let parts: Vec<_> = self.parts().map(|(group, name, time)| (group, name, [time])).collect();
        let mut table = Table::new(["each step", ">µs", ">%"]);
        split(&mut table, &parts, |[time]| vec![microseconds(time), format!("{:.1}", share(time))]);
        page.table(&table);
        page.table(&self.program_table());
        page.table(&self.kernel_table("longest kernels", &self.programs));
        page.table(&self.exchange_table());
        self.add_findings(&mut page, "");
        page.fmt(out)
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
        let more = |group| slow.total(group) - fast.total(group) + 0.0;
        let (difference, ratio) = (seconds(self.difference_seconds.abs()), slow.wall_seconds / fast.wall_seconds);
        let [kernels, copies, waiting, queued] = Group::ALL.map(|group| seconds(more(group)));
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
        let mut page = Page::default();
        page.list(sides.map(Summary::origin));
        page.paragraph(&self.headline());
        list(&mut page, "Warnings", &self.warnings);
        list(&mut page, "Causes", &self.causes);

        let parts: Vec<_> =
            self.parts.iter().map(|part| (part.group, &*part.name, [part.a_seconds, part.b_seconds])).collect();
        let [a, b] = sides.map(|side| format!(">{}", cell(&side.about.label)));
        let mut table = Table::new(["µs each step", &a, &b, ">difference"]);
        split(&mut table, &parts, |[a, b]| {
            vec![microseconds(a), microseconds(b), format!("{:+.1}", (b - a) * 1e6 + 0.0)]
        });
        page.table(&table);

        let largest = self.parts.first().filter(|part| part.group == Group::Kernels && part.difference_seconds != 0.0);
        if let Some(part) = largest {
            for side in sides {
                let title = format!("{}: {}", side.about.label, part.name);
                page.table(&side.kernel_table(&title, side.program(&part.name)));
            }
        }
        sides.iter().for_each(|side| side.add_findings(&mut page, &format!(" of {}", side.about.label)));
        page.fmt(out)
    }
}
