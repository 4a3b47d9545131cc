//! Takes live registers and calls from the listing of `nvdisasm`.

use super::{Call, Function, Kernel, spills};
use bise_ir::{Error, Result, error, refuse};
use bise_perf::lines::Lines;
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

#[derive(PartialEq)]
enum Effect {
    None,
    /// To memory that outlives the thread.
    Store,
    /// Holds the callee's symbol, unless the call goes through a pointer.
    Call(Option<String>),
    /// Holds the label, unless the target is computed.
    Jump(Option<String>),
    End,
}

struct Instruction {
    address: u64,
    live: Option<u32>,
    is_conditional: bool,
    effect: Effect,
}

#[derive(Default)]
pub struct Body {
    instructions: Vec<Instruction>,
    labels: FxHashMap<String, usize>,
}

/// From a line such as ``/*00e0*/ @P0 CALL.REL.NOINC `(f) ; // | 17 | 3 |``, whose first count is of general registers.
fn instruction(line: &str) -> Option<Instruction> {
    let (address, rest) = line.strip_prefix("/*")?.split_once("*/")?;
    let (code, counts) = rest.rsplit_once("//").unwrap_or((rest, ""));
    let mut words = code.split([' ', '\t', ';', ',']).filter(|word| !word.is_empty()).peekable();
    let is_guarded = words.next_if(|word| word.starts_with('@')).is_some();
    let operation = words.next()?;
    let target = code.split_once("`(").and_then(|rest| rest.1.split_once(')')).map(|target| target.0.to_owned());
    // A call or jump through a register may name a base address too.
    let is_direct = words.peek().is_some_and(|operand| operand.starts_with('`'));
    let effect = match operation.split('.').next()? {
        "STG" | "ST" | "RED" | "REDG" | "ATOM" | "ATOMG" | "SUST" | "UTMASTG" => Effect::Store,
        "CALL" => match target.filter(|_| is_direct) {
            Some(label) if label.starts_with(".L") => Effect::Jump(Some(label)),
            callee => Effect::Call(callee),
        },
        "BRA" | "JMP" => Effect::Jump(target),
        "BRX" | "BRXU" | "JMX" | "JMXU" => Effect::Jump(None),
        "EXIT" | "RET" => Effect::End,
        _ => Effect::None,
    };
    let is_conditional = is_guarded || (matches!(effect, Effect::Jump(_)) && !is_direct) || operation.contains(".DIV");
    let live = counts.split('|').nth(1).and_then(|count| count.trim().parse().ok());
    Some(Instruction { address: u64::from_str_radix(address, 16).ok()?, live, is_conditional, effect })
}

pub fn parse(source: impl Read) -> Result<FxHashMap<String, Body>> {
    let (mut lines, mut line) = (Lines::new(bise_perf::text::decoded(source)), String::new());
    let mut bodies: Vec<(String, Body)> = Vec::new();
    while lines.read(&mut line).map_err(Error)? {
        let line = line.trim_start();
        if let Some((symbol, _)) = line.strip_prefix(".type").and_then(|rest| rest.split_once(",@function")) {
            bodies.push((symbol.trim().to_owned(), Body::default()));
        } else if let Some((_, body)) = bodies.last_mut() {
            if let Some((label, _)) = line.split_once(':').filter(|_| line.starts_with(".L")) {
                body.labels.insert(label.to_owned(), body.instructions.len());
            }
            body.instructions.extend(instruction(line));
        }
    }
    Ok(bodies.into_iter().filter(|(_, body)| !body.instructions.is_empty()).collect())
}

impl Body {
    /// At a call, the count includes what the callee may overwrite.
    fn most_live(&self) -> Option<u32> {
        let outside_calls = self.instructions.iter().filter(|each| !matches!(each.effect, Effect::Call(_)));
        outside_calls.filter_map(|each| each.live).max()
    }

    /// Whether some path stores a result and ends, without a call that `is_heavy`.
    fn can_avoid(&self, is_heavy: impl Fn(Option<&str>) -> bool) -> bool {
        let mut seen = vec![[false; 2]; self.instructions.len()];
        let mut pending = vec![(0, false)];
        let mut has_jumped_anywhere = [false; 2];
        while let Some((at, has_stored)) = pending.pop() {
            let Some(here) = self.instructions.get(at) else { continue };
            if std::mem::replace(&mut seen[at][usize::from(has_stored)], true) {
                continue;
            }
            let goes_on = match &here.effect {
                Effect::End if has_stored => return true,
                Effect::End => false,
                Effect::Call(callee) => !is_heavy(callee.as_deref()),
                Effect::Jump(Some(label)) => {
                    pending.extend(self.labels.get(label).map(|target| (*target, has_stored)));
                    false
                }
                Effect::Jump(None) => {
                    if !std::mem::replace(&mut has_jumped_anywhere[usize::from(has_stored)], true) {
                        pending.extend(self.labels.values().map(|target| (*target, has_stored)));
                    }
                    false
                }
                Effect::None | Effect::Store => true,
            };
            if goes_on || here.is_conditional {
                pending.push((at + 1, has_stored || here.effect == Effect::Store));
            }
        }
        false
    }

    fn callees(&self) -> impl Iterator<Item = (usize, Option<&str>)> {
        self.instructions.iter().enumerate().filter_map(|(at, each)| match &each.effect {
            Effect::Call(callee) => Some((at, callee.as_deref())),
            _ => None,
        })
    }

    /// `spill_stores` are by symbol.
    fn calls(&self, caller: &Function, spill_stores: &FxHashMap<&str, Option<u32>>) -> Vec<Call> {
        let live = |at: usize| self.instructions.get(at)?.live;
        let call = |(at, symbol): (usize, Option<&str>)| Call {
            caller: caller.name.clone(),
            callee: symbol.map(|symbol| Function::named(symbol).name),
            address: self.instructions[at].address,
            live: [at.checked_sub(1).and_then(live), live(at), live(at + 1)],
            caller_spills: spills::held_across(&caller.spills, self.instructions[at].address),
            callee_spills: symbol.and_then(|symbol| *spill_stores.get(symbol)?),
        };
        self.callees().map(call).collect()
    }
}

pub fn run(program: &Path, cubin: &Path) -> Result<FxHashMap<String, Body>> {
    let failed = |fault| error!("{} cannot be run ({fault})", program.display());
    let mut command = Command::new(program);
    // An absolute path cannot be taken for an option.
    command.args(["--print-code", "--life-range-mode", "count"]).arg(std::path::absolute(cubin).map_err(failed)?);
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failed)?;
    let (Some(listing), Some(mut errors)) = (child.stdout.take(), child.stderr.take()) else {
        refuse!("nvdisasm has no output")
    };
    let mut complaint = String::new();
    let bodies = std::thread::scope(|scope| {
        scope.spawn(|| errors.read_to_string(&mut complaint));
        parse(listing)
    });
    if !child.wait().map_err(failed)?.success() {
        let last = complaint.trim().lines().next_back().unwrap_or("no message");
        refuse!("nvdisasm failed ({last:.200}); use that of the CUDA release that compiled the cubin");
    }
    bodies
}

pub fn add(kernels: &mut [Kernel], bodies: &FxHashMap<String, Body>) -> Result<()> {
    for kernel in kernels {
        let Some(body) = bodies.get(&kernel.own.symbol) else {
            refuse!("nvdisasm does not list {}", kernel.own.label())
        };
        for function in [&mut kernel.own].into_iter().chain(&mut kernel.callees) {
            function.live_registers = bodies.get(&function.symbol).and_then(Body::most_live);
        }
        let stores = kernel.callees.iter().map(|callee| (&*callee.symbol, callee.spill_stores)).collect();
        let calls = kernel.functions().filter_map(|caller| Some(bodies.get(&caller.symbol)?.calls(caller, &stores)));
        kernel.calls = calls.flatten().collect();
        // The heaviest callee, whatever a pointer reaches, and whatever calls those.
        let mut callers = FxHashMap::<_, Vec<_>>::default();
        for caller in kernel.callees.iter().map(|callee| &*callee.symbol) {
            for (_, callee) in bodies.get(caller).into_iter().flat_map(Body::callees) {
                callers.entry(callee).or_default().push(Some(caller));
            }
        }
        let mut pending = vec![None, kernel.heaviest_callee().map(|callee| &*callee.symbol)];
        let mut heavy = FxHashSet::default();
        while let Some(callee) = pending.pop() {
            pending.extend(callers.remove(&callee).unwrap_or_default());
            heavy.insert(callee);
        }
        kernel.can_avoid_callee = (!kernel.calls.is_empty()).then(|| body.can_avoid(|callee| heavy.contains(&callee)));
    }
    Ok(())
}
