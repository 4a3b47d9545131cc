//! Reads what `ptxas -v` and `nvlink -v` print, amid any other output of a build.

use super::cubin::RESERVED_SHARED;
use super::{Function, Kernel, Module};
use crate::lines::Lines;
use bise_ir::{Result, error, refuse};
use indexmap::IndexMap;
use std::io::BufRead;

const MOST_FUNCTIONS: usize = 200_000;

/// The number before a phrase, as in "40 bytes smem". Old releases print sums such as "16+16".
fn before(line: &str, phrase: &str) -> Option<u32> {
    let word = line.split_once(phrase)?.0.split_whitespace().next_back()?;
    word.split('+').try_fold(0u32, |sum, part| sum.checked_add(part.parse().ok()?))
}

pub fn leading_number(text: &str) -> Option<u32> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

fn quoted(line: &str) -> Option<&str> {
    line.split('\'').nth(1)
}

fn capability_in(line: &str) -> Option<u32> {
    leading_number(line.rsplit_once("sm_")?.1)
}

#[derive(Default)]
struct Reader {
    kernels: Vec<Kernel>,
    functions: Vec<Function>,
    /// Limits are announced before their kernels.
    limits: IndexMap<String, u32>,
    /// The function whose stack and spills come next.
    awaited: Option<Function>,
    /// The last kernel that ptxas has begun in the present file.
    current: Option<usize>,
    last_was_callee: bool,
    /// The kernel that nvlink has named.
    linking: Option<(String, Option<u32>)>,
    linked: Vec<usize>,
    count: usize,
}

impl Reader {
    fn ptxas(&mut self, message: &str) -> Result<()> {
        let last_was_callee = std::mem::take(&mut self.last_was_callee);
        if message.starts_with("Overriding maximum register limit") && message.contains("maxrregcount") {
            self.limits.extend(quoted(message).map(str::to_owned).zip(before(message, " of maxrregcount")));
        } else if message.starts_with("Compiling entry function") {
            self.require_complete()?;
            let symbol = quoted(message)
                .filter(|_| message.ends_with('\''))
                .ok_or(error!("the log is cut off in a kernel's name"))?;
            let (own, capability, file_limit) =
                (Function::named(symbol), capability_in(message), self.limits.swap_remove(symbol));
            self.current = Some(self.kernels.len());
            self.kernels.push(Kernel { own, capability, file_limit, ..Kernel::default() });
        } else if let Some(symbol) = message.strip_prefix("Function properties for ") {
            self.awaited = Some(Function::named(symbol.trim()));
        } else if message.starts_with("Used ") {
            let registers = before(message, " registers").ok_or(error!("the log is cut off in a register count"))?;
            if self.current.is_none_or(|at| self.kernels[at].launch_registers > 0) {
                // A few lines pasted from a log.
                self.current = Some(self.kernels.len());
                self.kernels.push(Kernel {
                    own: self.functions.pop().unwrap_or(Function::named("kernel")),
                    ..Kernel::default()
                });
            }
            let Some(kernel) = self.current.map(|at| &mut self.kernels[at]) else { return Ok(()) };
            kernel.launch_registers = registers;
            kernel.barriers = before(message, " barriers").unwrap_or(0);
            kernel.shared_bytes = before(message, " bytes smem").unwrap_or(0);
            kernel.launch_stack = before(message, " bytes cumulative stack").or(kernel.own.stack);
        } else if message.starts_with("Compile time") && last_was_callee {
            // A private copy is compiled with its kernel. One with a time of its own belongs to no kernel.
            self.functions.extend(self.current.and_then(|at| self.kernels[at].callees.pop()));
        } else if message.contains(" bytes gmem") {
            self.require_complete()?;
            self.current = None;
        }
        Ok(())
    }

    fn properties(&mut self, line: &str) -> Result<()> {
        let Some(mut function) = self.awaited.take() else { return Ok(()) };
        [function.stack, function.spill_stores, function.spill_loads] =
            [" bytes stack frame", " bytes spill stores", " bytes spill loads"].map(|phrase| before(line, phrase));
        if function.spill_loads.is_none() {
            refuse!("the log is cut off in the properties of {}", function.label());
        }
        match self.current.map(|at| &mut self.kernels[at]) {
            Some(kernel) if kernel.own.symbol == function.symbol => kernel.own = function,
            Some(kernel) => {
                kernel.callees.push(function);
                self.last_was_callee = true;
            }
            None => self.functions.push(function),
        }
        Ok(())
    }

    fn nvlink(&mut self, message: &str) {
        if message.starts_with("Function properties for") {
            self.linking = quoted(message).map(|symbol| {
                (symbol.to_owned(), message.split_once("(target:").and_then(|rest| capability_in(rest.1)))
            });
        } else if let (Some(registers), Some((symbol, target))) = (before(message, " registers"), self.linking.take()) {
            let is_it =
                |kernel: &Kernel| kernel.own.symbol == symbol && (target.is_none() || kernel.capability == target);
            let at = self.kernels.iter().rposition(is_it).unwrap_or_else(|| {
                self.kernels.push(Kernel { own: Function::named(&symbol), capability: target, ..Kernel::default() });
                self.kernels.len() - 1
            });
            let kernel = &mut self.kernels[at];
            kernel.own.registers = kernel.own.registers.or(Some(kernel.launch_registers).filter(|own| *own > 0));
            kernel.launch_registers = registers;
            kernel.launch_stack = before(message, " stack");
            kernel.barriers = before(message, " barriers").unwrap_or(kernel.barriers);
            let reserved = if kernel.capability >= Some(90) { RESERVED_SHARED } else { 0 };
            kernel.shared_bytes =
                before(message, " bytes smem").unwrap_or(0).saturating_sub(reserved).max(kernel.shared_bytes);
            // Under separate compilation, the order of the log says nothing about who calls whom.
            self.functions.append(&mut kernel.callees);
            self.linked.push(at);
        }
    }

    fn require_complete(&self) -> Result<()> {
        let unfinished = self.current.map(|at| &self.kernels[at]).filter(|kernel| kernel.launch_registers == 0);
        let name = unfinished.map(|kernel| kernel.own.label()).or(self.awaited.as_ref().map(Function::label));
        match name.or(self.linking.as_ref().map(|linking| Function::named(&linking.0).label())) {
            Some(name) => {
                refuse!("the report on {name} is incomplete: the log is cut off, or mixes the output of parallel jobs")
            }
            None => Ok(()),
        }
    }
}

pub fn read(source: impl BufRead) -> Result<Module> {
    let (mut lines, mut line, mut reader) = (Lines::new(source), String::new(), Reader::default());
    let (mut hint, mut is_ptx) = (None, false);
    while lines.read(&mut line)? {
        let message = |tool: &str| Some(line.split_once(tool)?.1.trim_start().strip_prefix(':')?.trim());
        let result = if line.contains(" bytes stack") && !line.contains(" registers") {
            reader.properties(&line)
        } else if let Some(message) = message("ptxas info") {
            reader.count += usize::from(message.starts_with(['F', 'U', 'O']));
            reader.ptxas(message)
        } else {
            message("nvlink info").into_iter().for_each(|message| reader.nvlink(message));
            hint = hint.or(message("ptxas error").or(message("ptxas fatal")).map(|fault| format!("{fault:.300}")));
            is_ptx |= line.starts_with(".target sm_");
            Ok(())
        };
        result.map_err(|fault| error!("line {}: {fault}", lines.number))?;
        if reader.count.max(reader.kernels.len()) > MOST_FUNCTIONS {
            refuse!("the log is too long, with over {MOST_FUNCTIONS} entries; give the part for one file");
        }
    }
    reader.require_complete()?;
    let Reader { mut kernels, functions, linked, .. } = reader;
    match hint {
        _ if !kernels.is_empty() || !functions.is_empty() => {}
        _ if lines.all_blank => refuse!("the file is empty; ptxas prints to standard error, so capture it with `2>`"),
        _ if is_ptx => refuse!("this is PTX, which has no registers yet; compile it with `ptxas -v -arch=sm_90`"),
        Some(fault) => refuse!("ptxas failed: {fault}"),
        None => refuse!(
            "this is neither a cubin nor a log with a kernel in it; compile with `nvcc -cubin` or `nvcc -Xptxas -v`"
        ),
    }
    for kernel in kernels.iter_mut().filter(|_| linked.is_empty() && !functions.is_empty()) {
        kernel.is_unlinked = true;
    }
    let notes = hint.map(|fault| format!("ptxas failed: {fault}.")).into_iter().collect();
    Ok(Module { kernels, functions, notes })
}
