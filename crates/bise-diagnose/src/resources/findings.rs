//! Points out a kernel that pays for something other than its own code: a heavy callee, or the file's register limit.

use super::{Function, Kernel, is_cudas_own};
use crate::occupancy::{Demand, Gpu, Limiter, MOST_REGISTERS, Occupancy};
use bise_ir::Result;
use bise_report::words::listed;
use serde::Serialize;

/// A kernel takes a few more registers than are ever live at once.
const SLACK: u32 = 4;
/// A kernel is light if its own code needs at most this share of its registers.
const LIGHT: f64 = 0.75;
/// The allocator may stop this far short of a limit.
const NEAR: u32 = 4;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub text: String,
}

struct Case<'a> {
    kernel: &'a Kernel,
    gpu: Gpu,
    demand: Demand,
    now: Occupancy,
    /// What its own code needs, and the occupancy at that, if it is light and would gain.
    alone: Option<(u32, Occupancy)>,
}

fn share(occupancy: &Occupancy) -> String {
    format!("{} %", occupancy.percent())
}

pub fn of(kernel: &Kernel, gpu: Gpu, demand: Demand) -> Result<Vec<Finding>> {
    let now = gpu.occupancy(demand)?;
    let needed = kernel.own.live_registers.map(|live| live.saturating_add(SLACK)).or(kernel.own.registers);
    let needed = needed.filter(|needed| f64::from(*needed) <= LIGHT * f64::from(demand.registers));
    let alone = needed.map(|registers| Ok((registers, gpu.occupancy(Demand { registers, ..demand })?))).transpose()?;
    let case = Case { kernel, gpu, demand, alone: alone.filter(|alone| alone.1.warps > now.warps), now };
    let callee = case.heavy_callee();
    let loose = case.loose_limit().filter(|_| callee.is_none());
    let all = [case.cannot_launch(), callee, loose, case.spills(), case.saves(), case.children(), case.near_step()];
    Ok(all.into_iter().flatten().collect())
}

impl Case<'_> {
    fn cannot_launch(&self) -> Option<Finding> {
        let threads = self.demand.threads;
        let text = match self.kernel.most_threads {
            Some(most) if threads > most => {
                format!("It cannot launch with {threads} threads: its launch bounds allow {most}.")
            }
            _ if self.now.blocks == 0 => format!(
                "It cannot launch on the {}: a block of {threads} threads needs more {} than a multiprocessor has.",
                self.gpu.name,
                self.now.limiter()
            ),
            _ => return None,
        };
        Some(Finding { kind: "cannot_launch", text })
    }

    fn own_need(&self) -> String {
        match (self.kernel.own.live_registers, self.kernel.own.registers) {
            (Some(live), _) => format!("its own code has at most {live} registers live"),
            (_, own) => format!("its own code takes {} registers", own.unwrap_or(0)),
        }
    }

    fn heavy_callee(&self) -> Option<Finding> {
        let (kernel, registers) = (self.kernel, self.demand.registers);
        let heaviest = kernel.heaviest_callee().filter(|callee| callee.weight() > Some(registers / 2));
        let Some((_, alone)) = &self.alone else {
            let is_open = kernel.own.weight().is_none() && self.now.limiters.contains(&Limiter::Registers);
            let suspects: Vec<_> =
                kernel.callees.iter().filter(|callee| !is_cudas_own(&callee.name)).map(Function::label).collect();
            let text = match heaviest {
                Some(callee) if callee.registers == Some(registers) => format!(
                    "Its {registers} registers are those of its callee {}. How few its own code needs is undetermined.",
                    callee.label()
                ),
                _ => format!(
                    "It may pay for {}. Whether callee or kernel needs the {registers} registers is undetermined.",
                    listed(&suspects)
                ),
            };
            return (is_open && !suspects.is_empty()).then_some(Finding { kind: "possible_heavy_callee", text });
        };
        let callee = match heaviest {
            Some(callee) => format!("the heavy callee {}", callee.label()),
            None if kernel.calls.iter().any(|call| call.callee.is_none()) => {
                "the heaviest function that a pointer could reach".into()
            }
            None if kernel.own.registers.is_some_and(|own| own < registers) => "a heavy callee".into(),
            None => return None,
        };
        let (own, now, gpu) = (self.own_need(), share(&self.now), self.gpu.name);
        let (who, advice) = match kernel.can_avoid_callee {
            Some(false) => {
                let text = format!(
                    "Its {registers} registers are set by {callee}; {own}. Every path that stores a result calls it, \
                     so no light threads pay for it."
                );
                return Some(Finding { kind: "callee_sets_registers", text });
            }
            Some(true) => (", even one that skips the call", "Launch"),
            None => ("", "If some threads skip the call, launch"),
        };
        let text = format!(
            "A light kernel pays for {callee}: {own}, but every thread gets {registers}{who}. Occupancy on the {gpu} \
             is {now} and would be {} without the call. {advice} the heavy work as a kernel of its own.",
            share(alone)
        );
        Some(Finding { kind: "heavy_callee", text })
    }

    fn saves(&self) -> Option<Finding> {
        let saver = |callee: &Function| {
            let bytes = callee.saved_for_caller.filter(|bytes| *bytes > 0 && !is_cudas_own(&callee.name))?;
            Some(format!("{} saves {bytes} bytes", callee.label()))
        };
        let savers: Vec<_> = self.kernel.callees.iter().filter_map(saver).collect();
        let text = format!(
            "On each call, {} of the caller's registers, which count as spills. The calling convention of -rdc, \
             recursion and function pointers demands that; inlining avoids it.",
            listed(&savers)
        );
        (!savers.is_empty()).then_some(Finding { kind: "saved_registers", text })
    }

    fn children(&self) -> Option<Finding> {
        let text = "It launches kernels from the device. Their registers do not count against it, but it pays for \
                    the device runtime and lasts until they end.";
        self.kernel.launches_kernels.then(|| Finding { kind: "dynamic_parallelism", text: text.into() })
    }

    fn limit_reached(&self) -> Option<u32> {
        self.kernel.file_limit.filter(|limit| self.demand.registers + NEAR >= *limit)
    }

    fn spilled(&self) -> Vec<String> {
        let spiller = |function: &Function| {
            let is_kernel = function.symbol == self.kernel.own.symbol;
            let name = if is_kernel { "the kernel".into() } else { format!("its callee {}", function.label()) };
            let bytes = function.spill_stores? - function.saved_for_caller.unwrap_or(0);
            let verb = if function.spills_are_estimated { "may spill up to" } else { "spills" };
            (bytes > 0 && !is_cudas_own(&function.name)).then(|| format!("{name} {verb} {bytes} bytes"))
        };
        self.kernel.functions().filter_map(spiller).collect()
    }

    /// Without a limit, the compiler aims at high occupancy. With one, it spends up to the limit.
    fn loose_limit(&self) -> Option<Finding> {
        let (limit, registers, now) = (self.kernel.file_limit?, self.demand.registers, share(&self.now));
        if !self.spilled().is_empty() || !self.now.limiters.contains(&Limiter::Registers) {
            return None;
        }
        let remedy = "Give it a limit of its own with __launch_bounds__ or __maxnreg__";
        let text = match &self.alone {
            Some((_, alone)) => format!(
                "A light kernel pays for the file-wide limit of {limit} registers: it takes {registers}, though {}. \
                 {remedy}, for an occupancy of {} instead of {now}.",
                self.own_need(),
                share(alone)
            ),
            None => format!(
                "It may pay for the file-wide limit of {limit} registers, which the compiler treats as a budget to \
                 spend: it takes {registers} without spilling, for an occupancy of {now}. Whether it needs them is \
                 undetermined. {remedy}, and see whether it spills."
            ),
        };
        Some(Finding {
            kind: if self.alone.is_some() { "file_limit_too_high" } else { "possible_file_limit_too_high" },
            text,
        })
    }

    fn spills(&self) -> Option<Finding> {
        let (spilled, registers) = (Some(self.spilled()).filter(|all| !all.is_empty())?, self.demand.registers);
        let spilled = listed(&spilled);
        let steps = self.gpu.steps(self.demand).ok()?;
        // Far below a step, no limit forced the spills.
        let is_at_step = steps.iter().any(|step| (registers..=registers + NEAR).contains(&step.0));
        let room = steps.iter().find(|step| step.0 > registers + NEAR && step.1.blocks > 0);
        let room = room.filter(|_| is_at_step || self.limit_reached().is_some());
        let room = room.map_or(String::new(), |(most, then)| {
            format!(" Up to {most} registers would give an occupancy of {} on the {}.", share(then), self.gpu.name)
        });
        let text = match self.limit_reached() {
            Some(limit) => format!(
                "It pays for the file-wide limit of {limit} registers (-maxrregcount): {spilled}. Give it a limit of \
                 its own with __launch_bounds__ or __maxnreg__.{room}"
            ),
            None if registers == MOST_REGISTERS => {
                format!("With all {registers} registers that a thread can have, {spilled}.")
            }
            None => format!("At {registers} registers, {spilled}.{room}"),
        };
        Some(Finding { kind: if self.limit_reached().is_some() { "file_limit_too_low" } else { "spills" }, text })
    }

    fn near_step(&self) -> Option<Finding> {
        let registers = self.demand.registers;
        let (most, then) = self.gpu.steps(self.demand).ok()?.into_iter().rfind(|step| step.0 < registers)?;
        let fewer = registers - most;
        let gpu = self.gpu.name;
        let [now, then] = [&self.now, &then].map(share);
        let text =
            format!("At {most} registers, {fewer} fewer, occupancy on the {gpu} would rise from {now} to {then}.");
        (fewer <= NEAR && self.spilled().is_empty()).then_some(Finding { kind: "near_step", text })
    }
}
