//! An explanation in words.

use crate::{Explained, Explanation, lines, size};
use bise_plan::{Arithmetic, Body, Entry, Inst, Kernel, Part, Piece};
use bise_report::Page;
use bise_report::units::counted;
use std::fmt;

pub fn machine(capability: Option<u32>) -> String {
    capability.map_or("the CPU".into(), |capability| format!("a GPU, sm_{capability}"))
}

/// Lines with a title beside the first.
pub fn section(title: &str, mut lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() {
        lines.push(if title == "inlined" { "nothing across a shift or gather" } else { "nothing" }.into());
    }
    let titles = std::iter::once(title).chain(std::iter::repeat(""));
    titles.zip(lines).map(|(title, line)| format!("  {title:10} {line}")).collect()
}

fn count(operations: f64) -> String {
    match operations {
        ..1e6 => format!("{operations:.0} operations"),
        ..1e9 => format!("{:.1} million operations", operations / 1e6),
        _ => format!("{:.2} billion operations", operations / 1e9),
    }
}

fn is_operation(inst: &Inst) -> bool {
    matches!(inst, Inst::Unary(..) | Inst::Binary(..) | Inst::Select(..))
}

/// The loads and operations that run only if a branch is taken.
fn in_branches(body: &Body, entries: &[Entry], is_inside: bool) -> usize {
    let count = |entry: &Entry| match entry {
        Entry::Value(id) => usize::from(is_inside && (is_operation(&body[*id]) || body[*id].is_load())),
        Entry::Branch(branch) => in_branches(body, &branch.entries, true),
    };
    entries.iter().map(count).sum()
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machine = machine(self.plan.machine.capability);
        let schedule = Some(self.plan.schedule.to_string()).filter(|changes| !changes.is_empty());
        let schedule = schedule.map_or("the default schedule".into(), |changes| format!("the schedule {changes}"));
        let (name, kernels) = (&self.plan.program.name, counted(self.kernels.len(), "kernel"));
        let mut lead = Page::default();
        self.costs().write(&mut lead, name.trim_start_matches("__field_operator_"));
        if !self.kernels.is_empty() {
            writeln!(f, "{lead}")?;
        }
        writeln!(f, "{name} on {machine}, with {schedule}: {kernels}\n{}", self.against_floor())?;
        if self.arithmetic.operations > 0.0 {
            writeln!(f, "{}", self.bound())?;
        }
        for (number, (kernel, explained)) in self.plan.kernels.iter().zip(&self.kernels).enumerate() {
            writeln!(f, "\nKernel {number}: {}", explained.code.name)?;
            let sections = [
                ("source", lines::in_kernel(&self.plan.program.graph, kernel)),
                ("regions", kernel.parts.iter().flat_map(|part| self.regions(kernel, part)).collect()),
                ("inlined", self.inlined(kernel)),
                ("stored", self.stored(number)),
                ("bytes", vec![self.kernel_bytes(explained)]),
                ("shape", vec![self.shape(kernel)]),
                ("resources", self.resources(kernel, explained)),
            ];
            for line in sections.into_iter().flat_map(|(title, lines)| section(title, lines)) {
                writeln!(f, "{line}")?;
            }
        }
        Ok(())
    }
}

impl Explanation {
    fn scratch_bytes(&self, explained: &Explained) -> u64 {
        let flows = explained.traffic.flows().filter(|(field, _)| **field >= self.plan.first_scratch);
        flows.map(|(_, flow)| flow.bytes).sum()
    }

    pub(crate) fn against_floor(&self) -> String {
        if self.floor == 0 {
            return "With these arguments it changes nothing.".into();
        }
        let (bytes, scratch) = (self.bytes(), self.kernels.iter().map(|kernel| self.scratch_bytes(kernel)).sum());
        let (ratio, floor) = (bytes as f64 / self.floor as f64, size(self.floor));
        let mut text = format!("It moves {}, {ratio:.2} times the floor of {floor}.", size(bytes));
        if scratch > 0 {
            text += &format!(" Scratch fields take {}.", size(scratch));
        }
        let mut again = 0;
        for field in (0..self.plan.first_scratch.index()).map(bise_ir::FieldId::new) {
            let reads = self.kernels.iter().filter_map(|kernel| Some(kernel.traffic.reads.get(&field)?.bytes));
            again += reads.clone().sum::<u64>() - reads.max().unwrap_or(0);
        }
        if again > 0 {
            text += &format!(" Fields that several kernels read take {} more.", size(again));
        }
        text
    }

    /// Which of bytes and arithmetic sets the floor.
    fn bound(&self) -> String {
        let Arithmetic { operations, unconditional } = self.arithmetic;
        let ratio = operations / self.plan.machine.operations_per_byte() / self.floor.max(1) as f64;
        let bound = if ratio > 1.0 { "arithmetic" } else { "bytes" };
        let mut text =
            format!("Its floor is set by {bound}: {} take {ratio:.2} times as long as its bytes.", count(operations));
        if unconditional < operations {
            text += &format!(" Of those, {:.0} % are under masks.", 100.0 * (1.0 - unconditional / operations));
        }
        text
    }

    fn regions(&self, kernel: &Kernel, part: &Part) -> Vec<String> {
        let mut lines = vec![self.plan.program.describe(&part.columns)];
        let sweeps = part.sweeps.iter().map(|sweep| if sweep.forward { "forward sweep" } else { "backward sweep" });
        for (stage, pieces) in ["prologue"].into_iter().chain(sweeps).chain(["main stage"]).zip(part.stages()) {
            for Piece { levels, body, runs } in pieces {
                let loads = counted(body.loads(), "load");
                let operations = body.insts.iter().filter(|inst| is_operation(inst)).count();
                let levels = kernel.level.map(|axis| format!(", {} {levels}", self.plan.program.axis_name(axis)));
                let (levels, operations) = (levels.unwrap_or_default(), counted(operations, "operation"));
                let branches = in_branches(body, &runs.listing.each_level, false);
                let branches =
                    if branches > 0 { format!("; {branches} of these are in branches") } else { String::new() };
                lines.push(format!("  {stage}{levels}: {loads}, {operations}{branches}"));
            }
        }
        lines
    }

    fn kernel_bytes(&self, explained: &Explained) -> String {
        let traffic = &explained.traffic;
        let [read, written] = [&traffic.reads, &traffic.writes].map(|flows| {
            format!("{} of {}", size(flows.values().map(|flow| flow.bytes).sum()), counted(flows.len(), "field"))
        });
        let share = 100.0 * traffic.total() as f64 / self.floor.max(1) as f64;
        let scratch = Some(self.scratch_bytes(explained)).filter(|&bytes| bytes > 0);
        let scratch = scratch.map(|bytes| format!("; {} of that is scratch", size(bytes))).unwrap_or_default();
        format!("reads {read} and writes {written}, {share:.0} % of the program's floor{scratch}")
    }

    fn shape(&self, kernel: &Kernel) -> String {
        let (shape, blocks) = (kernel.shape, counted(kernel.total_blocks() as usize, "block"));
        let work = match (self.plan.machine.capability, shape.run) {
            (None, _) if shape.levels_inside => "vectors run along the levels".into(),
            (None, _) => "vectors run across the columns".into(),
            _ if kernel.rolls() => "a thread takes all stages of one column, level by level".into(),
            (_, Some(run)) => format!("a thread walks up to {}", counted(run as usize, "level")),
            (_, None) => format!("{} for each", counted(shape.rows as usize, "thread")),
        };
        format!("{blocks} of {}; {work}", counted(shape.columns as usize, "column"))
    }

    pub(crate) fn resources(&self, kernel: &Kernel, explained: &Explained) -> Vec<String> {
        let tiles = size(kernel.shape.tile_bytes as u64);
        if self.plan.machine.capability.is_none() {
            return vec![format!("{tiles} of tiles for each thread")];
        }
        let memory = match kernel.shape.spilled_tiles {
            Some(_) => format!("no shared memory: a block's {tiles} of tiles do not fit, and lie in scratch memory"),
            None => format!("{tiles} of shared memory"),
        };
        let Some((found, occupancy)) = &explained.resources else {
            return vec![memory, "registers, spills and occupancy need NVRTC, which was not found".into()];
        };
        let percent = 100.0 * occupancy.fraction;
        let (blocks, warps) = (counted(occupancy.blocks as usize, "block"), counted(occupancy.warps as usize, "warp"));
        vec![
            format!("{} registers, {} spilled, {memory}", found.registers, size(found.spilled_bytes.into())),
            format!("occupancy {percent:.0} % ({blocks}, {warps}), limited by {}", occupancy.limiter()),
        ]
    }
}
