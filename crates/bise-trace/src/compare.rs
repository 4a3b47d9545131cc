//! Splits the difference between two traces' wall times into parts that sum to it, and words the largest.

use crate::summary::{Cause, Program, Summary};
use bise_perf::stats::{self, Interval};
use bise_report::units::{bytes, counted, mean, seconds};
use serde::Serialize;
use std::collections::BTreeMap;

/// A part is named as a cause from this share of the sum of all parts' differences, whatever their signs, or of
/// the shorter wall time if that is less.
const LEAST_SHARE: f64 = 0.03;
const MOST_CAUSES: usize = 8;
/// Fewer steps say nothing of their scatter.
const LEAST_STEPS: u64 = 3;

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub a: Summary,
    pub b: Summary,
    /// B's wall time less A's, for one step.
    pub difference_seconds: f64,
    /// B's median step over A's.
    pub ratio: Option<Interval>,
    /// By group, and the largest difference first.
    pub parts: Vec<Part>,
    pub causes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Part {
    pub group: Group,
    /// A program, a direction, or a cause of idleness.
    pub name: String,
    pub a_seconds: f64,
    pub b_seconds: f64,
    pub difference_seconds: f64,
}

bise_ir::named!(#[derive(Serialize)] #[serde(rename_all = "snake_case")] Group {
    Kernels "kernels",
    Copies "copies",
    WaitingOnHost "idle, waiting on the host",
    Queued "idle, with work launched",
});

impl Summary {
    /// They sum to the wall time.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (Group, &str, f64)> {
        let programs = self.programs.iter().filter(|program| program.launches > 0.0);
        let group = |cause| if cause == Cause::Queued { Group::Queued } else { Group::WaitingOnHost };
        (programs.map(|program| (Group::Kernels, &*program.name, program.kernel_seconds)))
            .chain(self.copies.iter().map(|copies| (Group::Copies, &*copies.name, copies.seconds)))
            .chain(self.idle.iter().map(move |idle| (group(idle.cause), idle.cause.name(), idle.seconds)))
    }

    pub(crate) fn total(&self, group: Group) -> f64 {
        self.parts().filter(|part| part.0 == group).map(|part| part.2).sum()
    }

    pub(crate) fn program(&self, name: &str) -> Option<&Program> {
        self.programs.iter().find(|program| &*program.name == name)
    }
}

pub fn compare(mut a: Summary, mut b: Summary) -> Comparison {
    if a.about.label == b.about.label {
        a.about.label += " (A)";
        b.about.label += " (B)";
    }
    let mut times = BTreeMap::<_, [f64; 2]>::new();
    for (side, summary) in [&a, &b].into_iter().enumerate() {
        summary.parts().for_each(|(group, name, seconds)| times.entry((group, name)).or_default()[side] = seconds);
    }
    let part = |((group, name), [a, b]): ((Group, &str), [f64; 2])| Part {
        group,
        name: name.into(),
        a_seconds: a,
        b_seconds: b,
        difference_seconds: b - a,
    };
    let mut parts: Vec<_> = times.into_iter().map(part).collect();
    parts.sort_by(|x, y| y.difference_seconds.abs().total_cmp(&x.difference_seconds.abs()));

    let all: f64 = parts.iter().map(|part| part.difference_seconds.abs()).sum();
    let least = LEAST_SHARE * all.min(a.wall_seconds).min(b.wall_seconds);
    let large = parts.iter().take(MOST_CAUSES).filter(|part| part.difference_seconds.abs() > least);
    let causes = large.map(|part| cause(part, &a, &b)).collect();
    parts.sort_by_key(|part| part.group);

    let steps = |summary: &Summary| [summary.step_seconds.clone()];
    let ratio = stats::ratio_of_processes(&steps(&a), &steps(&b)).filter(|_| a.steps.min(b.steps) >= LEAST_STEPS);
    let difference_seconds = b.wall_seconds - a.wall_seconds;
    Comparison { difference_seconds, ratio, parts, causes, warnings: warnings(&a, &b), a, b }
}

/// Says what the side that spends more on this part does, against the other.
fn cause(part: &Part, a: &Summary, b: &Summary) -> String {
    let (more, less) = if part.difference_seconds > 0.0 { (b, a) } else { (a, b) };
    let against_the_total = part.difference_seconds * (b.wall_seconds - a.wall_seconds) < 0.0;
    let (what, evidence) = match part.group {
        Group::Kernels => (format!("in the kernels of {}", part.name), kernels(&part.name, more, less)),
        Group::Copies => (format!("in copies ({})", part.name), copies(&part.name, more, less)),
        Group::WaitingOnHost | Group::Queued => (format!("idle, for {}", part.name), idle(&part.name, more, less)),
    };
    let turn = if against_the_total { "On the other hand, " } else { "" };
    let excess = seconds(part.difference_seconds.abs());
    let [longer, shorter] = [f64::max, f64::min].map(|pick| seconds(pick(part.a_seconds, part.b_seconds)));
    format!("{turn}{} spends {excess} more {what}: {longer} against {shorter}.{evidence}", more.about.label)
}

fn kernels(name: &str, more: &Summary, less: &Summary) -> String {
    let (Some(slow), Some(fast)) = (more.program(name), less.program(name).filter(|fast| fast.launches > 0.0)) else {
        let is_called = less.program(name).is_some_and(|program| program.calls > 0.0);
        let fate = if is_called { "calls it, but launches no kernel under its name" } else { "does not run it" };
        let why = if is_called { ", as when a whole step fuses it into another" } else { "" };
        return format!(" {} {fate}{why}.", less.about.label);
    };
    let mut text = String::new();
    for (side, _) in [(more, slow), (less, fast)].into_iter().filter(|(_, program)| program.fused_launches > 0.0) {
        text += &format!(" For {} that includes calls that are fused with it.", side.about.label);
    }
    if let (Some(slow), Some(fast)) = (slow.over_floor(), fast.over_floor()) {
        text += &format!(" That is {slow:.2} times the floor against {fast:.2}.");
    }
    if slow.calls != fast.calls && slow.calls.min(fast.calls) > 0.0 {
        text += &format!(" It makes {} against {}.", counted(mean(slow.calls), "call"), mean(fast.calls));
    }
    if !(more.about.method.sees_kernels() && less.about.method.sees_kernels()) {
        return text;
    }
    text += &match slow.launches == fast.launches {
        true => format!(" Both launch {}.", counted(mean(slow.launches), "kernel")),
        false => format!(" It launches {} against {}.", counted(mean(slow.launches), "kernel"), mean(fast.launches)),
    };
    if let (Some(longest), Some(other)) = (slow.kernels.first(), fast.kernels.first()) {
        let [slower, faster] = [longest, other].map(|kernel| seconds(kernel.seconds));
        text += &format!(" Its longest, {}, takes {slower} against {faster}", longest.name);
        if let (Some(shape), Some(other)) = (longest.shape, other.shape) {
            text += &format!(", with {} registers against {}", shape.registers, other.registers);
        }
        let rest = |program: &Program| program.kernels[1..].iter().map(|kernel| kernel.seconds).sum::<f64>() + 0.0;
        if slow.kernels.len() > 1 {
            text += &format!("; the others take {} against {}", seconds(rest(slow)), seconds(rest(fast)));
        }
        text += ".";
    }
    text
}

fn copies(name: &str, more: &Summary, less: &Summary) -> String {
    let [(count, size), (other_count, other_size)] = [more, less].map(|summary| {
        let copies = summary.copies.iter().find(|copies| &*copies.name == name).cloned().unwrap_or_default();
        (mean(copies.count), bytes(copies.bytes))
    });
    let place = foremost("Copies grow", more, less, |program| program.copy_seconds);
    format!(" It makes {count} of them, {size} in all, against {other_count} and {other_size}.{place}")
}

fn idle(name: &str, more: &Summary, less: &Summary) -> String {
    let counts = |noun, of: fn(&Summary) -> f64| {
        format!(" It makes {} against {}.", counted(mean(of(more)), noun), mean(of(less)))
    };
    let is = |cause: Cause| cause.name() == name;
    if is(Cause::Allocations) {
        let place = foremost("Their number grows", more, less, |program| program.allocations);
        counts("allocation call", |summary| summary.allocations) + &place
    } else if is(Cause::Synchronizations) {
        let place = foremost("Their number grows", more, less, |program| program.synchronizations);
        counts("synchronisation", |summary| summary.synchronizations) + &place
    } else if is(Cause::Launches) || is(Cause::Queued) {
        let launches = |summary: &Summary| summary.over_programs(|program| program.launches);
        format!(" It runs {} against {}.", counted(mean(launches(more)), "kernel"), mean(launches(less)))
    } else if is(Cause::InPrograms) {
        // A host that waits for the device cannot work ahead of it.
        let waits = more.synchronizations > less.synchronizations;
        let waits = if waits { counts("synchronisation", |summary| summary.synchronizations) } else { String::new() };
        foremost("The wait grows", more, less, |program| program.idle_seconds) + &waits
    } else {
        String::new()
    }
}

/// Names the program in which a quantity grows most.
fn foremost(what: &str, more: &Summary, less: &Summary, quantity: fn(&Program) -> f64) -> String {
    let growth = |program: &Program| quantity(program) - less.program(&program.name).map_or(0.0, quantity);
    let most = more.programs.iter().max_by(|x, y| growth(x).total_cmp(&growth(y)));
    let most = most.filter(|program| growth(program) > 0.0 && more.programs.len() > 1);
    most.map_or_else(String::new, |program| format!(" {what} most in {}.", program.name))
}

fn warnings(a: &Summary, b: &Summary) -> Vec<String> {
    let mut found = vec![];
    let mut differ = |what: &str, a: &str, b: &str| {
        if a != b {
            found.push(format!("The {what} differ: {a} and {b}."));
        }
    };
    differ("devices", &a.about.device, &b.about.device);
    differ("ways of recording", a.about.method.name(), b.about.method.name());
    if let (Some(a), Some(b)) = (&a.about.case, &b.about.case) {
        differ("cases", a, b);
    }
    let calls = |summary: &Summary, name: &str| summary.program(name).map_or(0.0, |program| program.calls);
    let names = a.programs.iter().chain(&b.programs).map(|program| &*program.name);
    if let Some(name) = names.clone().find(|name| calls(a, name) != calls(b, name)) {
        let (in_a, in_b) = (counted(mean(calls(a, name)), "call"), mean(calls(b, name)));
        found.push(format!("The steps may not hold the same work: {name} has {in_a} and {in_b}."));
    }
    found
}
