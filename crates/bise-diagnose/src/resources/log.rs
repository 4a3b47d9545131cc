//! Reads what `ptxas -v` and `nvlink -v` print, amid any other output of a build.

use super::{Function, Kernel, MOST_FUNCTIONS, Module, RESERVED_SHARED, leading_number};
use bise_ir::{Error, Result, error, refuse};
use bise_perf::lines::Lines;
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::BufRead;

/// The number before a phrase, as in "40 bytes smem". Old releases print sums such as "16+16".
fn before(line: &str, phrase: &str) -> Option<u32> {
    let word = line.split_once(phrase)?.0.split_whitespace().next_back()?;
    word.split('+').try_fold(0u32, |sum, part| sum.checked_add(part.parse().ok()?))
}

fn quoted(line: &str) -> Option<&str> {
    line.split('\'').nth(1)
}

fn capability_in(line: &str) -> Option<u32> {
    leading_number(line.rsplit_once("sm_")?.1)
}

/// Whether a list of resources breaks off before it has said how much shared memory there is.
fn breaks_off(message: &str) -> bool {
    const NOUNS: [&str; 6] =
        ["bytes smem", "bytes cmem[", "bytes lmem", "bytes cumulative stack size", "barriers", "stack"];
    let last = message.rsplit_once(',').map(|parts| parts.1.trim_start());
    let is_partial = |last: &str| {
        let noun = last.trim_start_matches("used").trim_start_matches(|c: char| c.is_ascii_digit() || " +".contains(c));
        "used".starts_with(last) || NOUNS.iter().any(|whole| whole.starts_with(noun) && *whole != noun)
    };
    !follows_shared_memory(message) && last.is_some_and(is_partial)
}

/// Constant memory comes after it.
fn follows_shared_memory(message: &str) -> bool {
    message.contains(" bytes smem") || message.contains(" bytes cmem")
}

/// What a tool says in a line such as `ptxas info    : …`. Visual Studio puts a colon after the tool too.
fn message<'a>(line: &'a str, tool: &str, level: &str) -> Option<&'a str> {
    line.match_indices(tool).find_map(|(at, _)| {
        let rest = line[at + tool.len()..].trim_start_matches([' ', ':']).strip_prefix(level)?;
        Some(rest.trim_start().strip_prefix(':')?.trim())
    })
}

#[derive(Default)]
struct Reader {
    kernels: Vec<Kernel>,
    functions: Vec<Function>,
    /// Limits are announced before their kernels.
    limits: FxHashMap<String, u32>,
    /// The function whose stack and spills come next.
    awaited: Option<Function>,
    /// The last kernel that ptxas has begun in the present file.
    current: Option<usize>,
    last_was_callee: bool,
    /// The kernel that nvlink has named.
    linking: Option<(String, Option<u32>)>,
    linked: FxHashSet<usize>,
    /// The last kernel of each symbol, with its capability and with none.
    places: FxHashMap<(String, Option<u32>), usize>,
    count: usize,
}

impl Reader {
    fn add(&mut self, kernel: Kernel) -> usize {
        let at = self.kernels.len();
        self.places.extend([None, kernel.capability].map(|target| ((kernel.own.symbol.clone(), target), at)));
        self.kernels.push(kernel);
        at
    }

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
                (Function::named(symbol), capability_in(message), self.limits.remove(symbol));
            self.current = Some(self.add(Kernel { own, capability, file_limit, ..Kernel::default() }));
        } else if let Some(symbol) = message.strip_prefix("Function properties for ") {
            self.awaited = Some(Function::named(symbol.trim()));
        } else if message.starts_with("Used ") {
            let registers = before(message, " registers").ok_or(error!("the log is cut off in a register count"))?;
            if self.current.is_none_or(|at| self.kernels[at].launch_registers > 0) {
                // A few lines pasted from a log.
                let own = self.functions.pop().unwrap_or(Function::named("kernel"));
                self.current = Some(self.add(Kernel { own, ..Kernel::default() }));
            }
            let Some(kernel) = self.current.map(|at| &mut self.kernels[at]) else { return Ok(()) };
            if breaks_off(message) {
                refuse!("the log is cut off in the resources of {}", kernel.own.label());
            }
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

    fn nvlink(&mut self, message: &str) -> Result<()> {
        if message.starts_with("Function properties for") {
            if let Some((symbol, _)) = &self.linking {
                refuse!("the linker's report on {} is cut off", Function::named(symbol).label());
            }
            self.linking = quoted(message).map(|symbol| {
                (symbol.to_owned(), message.split_once("(target:").and_then(|rest| capability_in(rest.1)))
            });
        } else if let Some(registers) = before(message, " registers").filter(|_| message.contains(" bytes smem"))
            && let Some(named) = self.linking.take()
        {
            let at = self.places.get(&named).copied().unwrap_or_else(|| {
                self.add(Kernel { own: Function::named(&named.0), capability: named.1, ..Kernel::default() })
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
            self.linked.insert(at);
        }
        Ok(())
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
    let (mut hint, mut is_ptx, mut notes) = (None, false, Vec::new());
    while lines.read(&mut line).map_err(Error)? {
        let result = if line.contains(" bytes stack") && !line.contains(" registers") {
            reader.properties(&line)
        } else if let Some(message) = message(&line, "ptxas", "info") {
            reader.count += usize::from(message.starts_with(['F', 'U', 'O']));
            if lines.is_unended() && message.starts_with("Used ") && !follows_shared_memory(message) {
                notes.push(
                    "The log's last line has no end. If it is cut off, its kernel may have shared memory.".into(),
                );
            }
            let is_partial = |start: &&str| start.starts_with(message) && !message.is_empty();
            match ["Compiling entry function", "Function properties for "].iter().any(is_partial) {
                true => Err(error!("the log is cut off")),
                false => reader.ptxas(message),
            }
        } else {
            let fault = ["error", "fatal"].iter().find_map(|level| message(&line, "ptxas", level));
            hint = hint.or(fault.map(|fault| format!("{fault:.300}")));
            is_ptx |= line.starts_with(".target sm_");
            message(&line, "nvlink", "info").map_or(Ok(()), |message| reader.nvlink(message))
        };
        result.map_err(|fault| error!("line {}: {fault}", lines.number))?;
        if reader.count.max(reader.kernels.len()) > MOST_FUNCTIONS {
            refuse!("the log exceeds the limit of {MOST_FUNCTIONS} entries; give the part for one file");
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
    // The log may end amid the linker's reports.
    for (at, kernel) in kernels.iter_mut().enumerate() {
        kernel.is_unlinked = !linked.contains(&at) && !functions.is_empty();
    }
    notes.extend(hint.map(|fault| format!("ptxas failed: {fault}.")));
    Ok(Module { kernels, functions, notes })
}
