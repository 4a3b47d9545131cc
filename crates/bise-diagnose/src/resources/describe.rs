//! Puts kernels' resources, occupancy and calls into words and JSON.

use super::{Call, Function, Kernel, Module, Request, USUAL_THREADS, findings, is_cudas_own};
use crate::names;
use crate::occupancy::{Demand, Gpu, Occupancy};
use crate::{Answer, VERSION};
use bise_ir::Result;
use bise_report::words::applying;
use bise_report::{Page, Table, row};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

/// More needs `cudaFuncAttributeMaxDynamicSharedMemorySize`.
const USUAL_SHARED_BYTES: u32 = 48 * 1024;

fn known(value: Option<u32>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Occupancy and its steps on each GPU, then the findings.
fn occupancy(page: &mut Page, kernel: &Kernel, request: &Request) -> Result<Value> {
    let (demand, gpus) = (request.demand(kernel), request.gpus(kernel)?);
    let mut table = Table::new(["GPU", ">occupancy", ">blocks", ">warps", "limited by"]);
    let (mut data, mut ladders) = (Vec::new(), Vec::<(Vec<&str>, [Vec<String>; 2])>::new());
    for gpu in &gpus {
        let (now, steps) = (gpu.occupancy(demand)?, gpu.steps(demand)?);
        let warps = format!("{} of {}", now.warps, gpu.warps);
        row!(table, gpu.name, format!("{} %", now.percent()), now.blocks, warps, now.limiter());
        let mark = |(most, then): &(u32, Occupancy)| {
            if then.blocks == now.blocks { format!(">[{most}]") } else { format!(">{most}") }
        };
        let ladder =
            [steps.iter().map(mark).collect(), steps.iter().map(|step| step.1.percent().to_string()).collect()];
        match ladders.iter_mut().find(|known| known.1 == ladder) {
            Some(same) => same.0.push(gpu.name),
            None => ladders.push((vec![gpu.name], ladder)),
        }
        let steps: Vec<_> = steps
            .iter()
            .map(|(most, then)| json!({"registers": most, "blocks": then.blocks, "fraction": then.fraction}))
            .collect();
        data.push(json!({
            "gpu": gpu.name, "capability": gpu.capability, "blocks": now.blocks, "warps": now.warps,
            "fraction": now.fraction, "limiters": now.limiters, "steps": steps,
        }));
    }
    page.inset(&table);
    for (names, [registers, percents]) in ladders {
        let mut ladder = Table::new([vec!["registers up to".into()], registers].concat());
        ladder.add([vec![format!("occupancy, % ({})", names.join(", "))], percents].concat());
        page.line("");
        page.inset(&ladder);
    }
    let own = gpus.iter().find(|gpu| Some(gpu.capability) == kernel.capability);
    let gpu: Gpu = *own.or(gpus.last()).unwrap_or(&crate::occupancy::H100);
    let found = findings::of(kernel, gpu, demand)?;
    if !found.is_empty() {
        page.line("");
        page.bullets(found.iter().map(|finding| &finding.text));
    }
    Ok(json!({"threads": demand.threads, "occupancy": data, "findings": found}))
}

fn launch(kernel: &Kernel, request: &Request) -> String {
    let Demand { registers, shared_bytes, threads, .. } = request.demand(kernel);
    format!("{registers} registers, {shared_bytes} bytes of shared memory, blocks of {threads} threads")
}

fn assumptions(kernels: &[Kernel], request: &Request) -> Vec<String> {
    let any = |holds: &dyn Fn(&Kernel) -> bool| kernels.iter().any(holds);
    let bounds =
        if any(&|kernel| kernel.most_threads.is_some()) { "as large as launch bounds allow, or else " } else { "" };
    let blocks = format!("Blocks are taken to be {bounds}of {USUAL_THREADS} threads; --threads sets their size.");
    let dynamic = "Dynamic shared memory is taken to be none; --shared adds it.";
    let large = "Above 48 KiB of shared memory, a kernel must raise cudaFuncAttributeMaxDynamicSharedMemorySize.";
    applying([
        (request.threads.is_none() && !kernels.is_empty(), &blocks),
        (request.dynamic_shared_bytes == 0 && any(&|kernel| !kernel.own.symbol.is_empty()), dynamic),
        (any(&|kernel| request.demand(kernel).shared_bytes > USUAL_SHARED_BYTES), large),
    ])
}

pub fn numbers(kernel: &Kernel, request: &Request) -> Result<Answer> {
    let mut page = Page::default();
    page.heading(&launch(kernel, request));
    let mut data = occupancy(&mut page, kernel, request)?;
    data["launch_registers"] = json!(kernel.launch_registers);
    let notes = assumptions(std::slice::from_ref(kernel), request);
    page.section("Notes", &notes);
    Ok(Answer { page, data: json!({"version": VERSION, "kernels": [data], "notes": notes}) })
}

fn function_table<'a>(page: &mut Page, functions: impl Iterator<Item = (&'a Function, Option<u32>)>) {
    let mut table = Table::new(["function", ">registers", ">live", ">stack", ">spill stores", ">spill loads"]);
    for (function, registers) in functions {
        let spills = |bytes| format!("{}{}", if function.spills_are_estimated { "~" } else { "" }, known(bytes));
        let (stores, loads) = (spills(function.spill_stores), spills(function.spill_loads));
        let [registers, live, stack] = [registers, function.live_registers, function.stack].map(known);
        row!(table, function.label(), registers, live, stack, stores, loads);
    }
    page.inset(&table);
}

fn call_table(page: &mut Page, calls: &[Call]) {
    let mut table = Table::new(["call", ">address", ">live before", ">at", ">after", "who spills"]);
    let mut alike = FxHashMap::<_, (usize, usize)>::default();
    for (at, call) in calls.iter().enumerate() {
        let (count, fullest) = alike.entry((&call.caller, &call.callee)).or_insert((0, at));
        *count += 1;
        if call.live[1] >= calls[*fullest].live[1] {
            *fullest = at;
        }
    }
    for (at, call) in calls.iter().enumerate().filter(|(_, call)| !is_cudas_own(&call.caller)) {
        let mut callee = call.callee.as_deref().map_or("a pointer".into(), names::label);
        // Each division and square root may call a slow path of CUDA's own.
        if is_cudas_own(&callee) {
            let (count, fullest) = alike[&(&call.caller, &call.callee)];
            if fullest != at {
                continue;
            }
            callee.extend((count > 1).then(|| format!(" (fullest of {count})")));
        }
        let who = match (call.caller_spills, call.callee_spills) {
            (0, Some(0)) => "neither".into(),
            (0, Some(callee)) => format!("callee, {callee} B"),
            (0, None) => "not the caller; callee undetermined".into(),
            (caller, Some(0)) => format!("caller, {caller} B"),
            (caller, Some(callee)) => format!("caller, {caller} B; callee, {callee} B"),
            (caller, None) => format!("caller, {caller} B; callee undetermined"),
        };
        let [before, during, after] = call.live.map(known);
        let route = format!("{} -> {callee}", names::label(&call.caller));
        row!(table, route, format!("{:#06x}", call.address), before, during, after, who);
    }
    page.inset(&table);
}

pub fn module(module: &Module, request: &Request) -> Result<Answer> {
    let (mut page, mut data) = (Page::default(), Vec::new());
    for (kernel, label) in module.kernels.iter().zip(module.labels()) {
        let target = kernel.capability.map_or(String::new(), |capability| format!(" (sm_{capability})"));
        page.heading(&format!("{label}{target}: {}", launch(kernel, request)));
        let own = Function { stack: kernel.launch_stack.or(kernel.own.stack), ..kernel.own.clone() };
        let callees = kernel.callees.iter().map(|callee| (callee, callee.registers));
        function_table(&mut page, [(&own, Some(kernel.launch_registers))].into_iter().chain(callees));
        if !kernel.calls.is_empty() {
            page.line("");
            call_table(&mut page, &kernel.calls);
        }
        page.line("");
        let mut all = occupancy(&mut page, kernel, request)?;
        if let (Some(all), Value::Object(resources)) = (all.as_object_mut(), json!(kernel)) {
            all.extend(resources);
        }
        data.push(all);
    }
    if !module.functions.is_empty() {
        page.heading("Functions whose callers are not known");
        function_table(&mut page, module.functions.iter().map(|function| (function, function.registers)));
    }
    let any = |holds: &dyn Fn(&Kernel) -> bool| module.kernels.iter().any(holds);
    let conditional = [
        (true, "Stack and spills are bytes for each thread. A kernel's registers and stack include its callees'."),
        (
            any(&|kernel| kernel.callees.iter().any(|callee| callee.registers.is_none())),
            "A function without a register count is compiled into its kernel and shares that kernel's registers.",
        ),
        (
            any(&|kernel| kernel.functions().any(|function| function.spills_are_estimated)),
            "Before CUDA 12.8 a cubin does not mark spills, so those with ~ may include private arrays; the log of \
             `ptxas -v` is exact.",
        ),
        (
            any(&|kernel| kernel.is_unlinked),
            "With -rdc, linking raises a kernel's registers to those of its heaviest callee, so these may be too low. \
             Give the linked cubin, or a log with `-Xnvlink -v`.",
        ),
        (
            any(&|kernel| kernel.capability.is_some_and(|own| Gpu::of(own).is_err())),
            "The limits of the GPU that this was compiled for are unknown, so its occupancy there is not given.",
        ),
        (
            any(&|kernel| kernel.capability.is_some()),
            "Occupancy on another GPU than the one compiled for assumes the same registers.",
        ),
    ];
    let notes = [module.notes.clone(), assumptions(&module.kernels, request), applying(conditional)].concat();
    page.section("Notes", &notes);
    let data = json!({"version": VERSION, "kernels": data, "functions": module.functions, "notes": notes});
    Ok(Answer { page, data })
}
