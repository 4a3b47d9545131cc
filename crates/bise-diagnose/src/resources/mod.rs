//! `bise occupancy`: the registers, stack, spills and calls of compiled kernels, and the occupancy that follows.

mod cubin;
mod describe;
mod findings;
mod listing;
mod log;
mod spills;

use crate::Answer;
use crate::names;
use crate::occupancy::{A100, Demand, Gpu, H100};
use bise_ir::{Result, error, refuse};
use bise_perf::text;
use serde::Serialize;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// A kernel's own code, or a function that was not inlined. Sizes are bytes for each thread.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Function {
    pub symbol: String,
    pub name: String,
    /// Only of a function that is compiled apart. Otherwise it shares its kernel's.
    pub registers: Option<u32>,
    /// The most that are live at once, outside calls.
    pub live_registers: Option<u32>,
    pub stack: Option<u32>,
    pub spill_stores: Option<u32>,
    pub spill_loads: Option<u32>,
    /// The part of the stores that saves a caller's registers, as every call demands whatever the limit.
    pub saved_for_caller: Option<u32>,
    /// The cubin does not mark spills, so private arrays may be counted with them.
    pub spills_are_estimated: bool,
    #[serde(skip)]
    spills: Vec<spills::Access>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub caller: String,
    /// None for a call through a pointer.
    pub callee: Option<String>,
    pub address: u64,
    /// Live registers before, at and after the call.
    pub live: [Option<u32>; 3],
    /// What the caller holds on the stack across the call.
    pub caller_spills: u32,
    pub callee_spills: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Kernel {
    #[serde(flatten)]
    pub own: Function,
    pub capability: Option<u32>,
    /// What a launch takes, with all callees.
    pub launch_registers: u32,
    /// With all callees.
    pub launch_stack: Option<u32>,
    pub shared_bytes: u32,
    pub barriers: u32,
    /// From `__launch_bounds__`.
    pub most_threads: Option<u32>,
    /// From `-maxrregcount`, unless the kernel has a limit of its own.
    pub file_limit: Option<u32>,
    /// Linking may still raise its registers.
    pub is_unlinked: bool,
    /// Dynamic parallelism.
    pub launches_kernels: bool,
    pub callees: Vec<Function>,
    pub calls: Vec<Call>,
    /// Whether a thread can store a result without calling the heaviest callee.
    pub can_avoid_callee: Option<bool>,
}

#[derive(Default)]
struct Module {
    kernels: Vec<Kernel>,
    /// Those that no kernel is known to call.
    functions: Vec<Function>,
    notes: Vec<String>,
}

/// What the compiler cannot know of a launch, and what to report on.
pub struct Request {
    pub threads: Option<u32>,
    pub dynamic_shared_bytes: u32,
    /// Empty for A100, H100 and the GPU that the code is for.
    pub gpus: Vec<String>,
    /// Empty for all kernels.
    pub patterns: Vec<String>,
}

// `docs/diagnosis.md` states these limits.
const MOST_LOG_BYTES: u64 = 4_000_000_000;
const MOST_CUBIN_BYTES: u64 = 500_000_000;
const MOST_FUNCTIONS: usize = 200_000;
const MOST_DESCRIBED: usize = 10_000;

/// Where neither the user nor the kernel's launch bounds say.
const USUAL_THREADS: u32 = 256;

/// From Hopper on, a linked kernel's shared section includes the driver's bytes.
const RESERVED_SHARED: u32 = 1024;

fn leading_number(text: &str) -> Option<u32> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

fn is_cudas_own(name: &str) -> bool {
    name.starts_with("__cuda") || name.starts_with("__internal") || name.starts_with("cnprt")
}

impl Function {
    fn named(symbol: &str) -> Self {
        // A kernel's private copy of a function is called `$kernel$function`.
        let plain = symbol.strip_prefix('$').and_then(|both| both.split_once('$')).map_or(symbol, |both| both.1);
        Self { symbol: symbol.into(), name: names::demangled(plain), ..Self::default() }
    }

    fn label(&self) -> String {
        names::label(&self.name)
    }

    /// What it takes in memory, and again in an answer.
    fn bytes(&self) -> usize {
        2048 + 4 * (self.symbol.len() + self.name.len()) + size_of_val(&*self.spills)
    }

    /// The registers that it is known to need.
    fn weight(&self) -> Option<u32> {
        self.registers.or(self.live_registers)
    }
}

impl Kernel {
    fn heaviest_callee(&self) -> Option<&Function> {
        self.callees.iter().filter(|callee| callee.weight().is_some()).max_by_key(|callee| callee.weight())
    }

    fn functions(&self) -> impl Iterator<Item = &Function> {
        [&self.own].into_iter().chain(&self.callees)
    }
}

impl Module {
    fn labels(&self) -> Vec<String> {
        names::labels(self.kernels.iter().map(|kernel| kernel.own.name.as_str()))
    }
}

impl Request {
    fn demand(&self, kernel: &Kernel) -> Demand {
        Demand {
            threads: self.threads.or(kernel.most_threads).unwrap_or(USUAL_THREADS),
            registers: kernel.launch_registers,
            shared_bytes: kernel.shared_bytes.saturating_add(self.dynamic_shared_bytes),
            barriers: kernel.barriers,
        }
    }

    fn gpus(&self, kernel: &Kernel) -> Result<Vec<Gpu>> {
        let mut gpus = self.gpus.iter().map(|name| Gpu::named(name)).collect::<Result<Vec<_>>>()?;
        if gpus.is_empty() {
            gpus = vec![A100, H100];
            gpus.extend(kernel.capability.and_then(|own| Gpu::of(own).ok()).filter(|own| ![A100, H100].contains(own)));
        }
        Ok(gpus)
    }
}

pub fn of_numbers(registers: u32, request: &Request) -> Result<Answer> {
    describe::numbers(&Kernel { launch_registers: registers, ..Kernel::default() }, request)
}

/// `path` is a cubin or a log of `ptxas -v`.
pub fn of_file(path: &Path, nvdisasm: Option<&Path>, request: &Request) -> Result<Answer> {
    let unreadable = |fault| bise_ir::Error(text::unreadable(path, fault));
    let file = File::open(path).and_then(|file| text::limited(file, path, MOST_LOG_BYTES));
    let mut source = BufReader::new(file.map_err(unreadable)?);
    let start = source.fill_buf().map_err(unreadable)?;
    let in_file = |fault| error!("{}: {fault}", path.display());
    let is_cubin = cubin::recognize(start).map_err(in_file)?;
    let mut module = if is_cubin {
        let mut bytes = Vec::new();
        let mut all = text::limited(source, path, MOST_CUBIN_BYTES).map_err(unreadable)?;
        all.read_to_end(&mut bytes).map_err(unreadable)?;
        cubin::read(&bytes).map_err(in_file)?
    } else {
        log::read(text::decoded(source)).map_err(in_file)?
    };
    select(&mut module, &request.patterns).map_err(in_file)?;
    let has_calls = module.kernels.iter().any(|kernel| !kernel.callees.is_empty());
    let lacking = match nvdisasm {
        _ if !is_cubin => has_calls.then(|| "give the cubin, with nvdisasm at hand".into()),
        None => Some("they need nvdisasm, from the CUDA toolkit or `pip install nvidia-cuda-nvdisasm`".into()),
        Some(program) => listing::run(program, path)
            .and_then(|bodies| listing::add(&mut module.kernels, &bodies))
            .err()
            .map(|fault| fault.0),
    };
    module.notes.extend(lacking.map(|why| format!("Live registers and calls are undetermined: {why}.")));
    describe::module(&module, request)
}

/// As `of_file`, given what nvdisasm printed for the cubin.
pub fn of_listed_cubin(cubin: &[u8], listing: &[u8], request: &Request) -> Result<Answer> {
    let mut module = cubin::read(cubin)?;
    select(&mut module, &request.patterns)?;
    listing::add(&mut module.kernels, &listing::parse(listing)?)?;
    describe::module(&module, request)
}

fn select(module: &mut Module, patterns: &[String]) -> Result<()> {
    // Dynamic parallelism links dozens of these in.
    module.kernels.retain(|kernel| !kernel.own.symbol.contains("cuda_device_runtime"));
    let mut is_wanted = vec![patterns.is_empty(); module.kernels.len()];
    for pattern in patterns {
        let plain = names::demangled(pattern);
        let fits: Vec<_> = module.kernels.iter().map(|kernel| names::fit(&plain, &kernel.own.name)).collect();
        let Some(best) = fits.iter().flatten().min() else {
            refuse!("no kernel fits '{pattern}'; the kernels are {}", names::some_of(module.labels()));
        };
        is_wanted.iter_mut().zip(&fits).for_each(|(is_wanted, fit)| *is_wanted |= *fit == Some(*best));
        module.functions.clear();
    }
    let mut is_wanted = is_wanted.into_iter();
    module.kernels.retain(|_| is_wanted.next() == Some(true));
    if module.kernels.len() > MOST_DESCRIBED {
        refuse!("{} kernels exceed the limit of {MOST_DESCRIBED}; select some with --kernel", module.kernels.len());
    }
    Ok(())
}
