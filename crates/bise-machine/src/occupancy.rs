//! How many blocks of a kernel one multiprocessor holds, and what stops it from holding more.
//!
//! The answer is that of the driver's `cuOccupancyMaxActiveBlocksPerMultiprocessor`, for a kernel that has no
//! carve-out preference and may use as much dynamic shared memory as the GPU allows.

use bise_ir::{Result, error, refuse};
use serde::Serialize;

pub const WARP: u32 = 32;
pub const MOST_REGISTERS: u32 = 255;
pub const MOST_THREADS: u32 = 1024;
const MOST_BARRIERS: u32 = 16;
/// Each of a multiprocessor's schedulers has a register file of its own, and a warp cannot straddle two.
pub const SCHEDULERS: u32 = 4;
const REGISTERS_OF_A_SCHEDULER: u32 = 16384;
const REGISTER_GRANULE: u32 = 8;

/// One multiprocessor of a compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Gpu {
    /// Such as 90 for 9.0.
    pub capability: u32,
    /// The best-known product.
    pub name: &'static str,
    pub warps: u32,
    blocks: u32,
    pub shared_kib: u32,
    /// Before Hopper, there are enough for any kernel.
    barriers: Option<u32>,
}

const fn gpu(capability: u32, name: &'static str, warps: u32, blocks: u32, shared_kib: u32, barriers: u32) -> Gpu {
    Gpu { capability, name, warps, blocks, shared_kib, barriers: if barriers == 0 { None } else { Some(barriers) } }
}

pub const A100: Gpu = gpu(80, "A100", 64, 32, 164, 0);
pub const H100: Gpu = gpu(90, "H100", 64, 32, 228, 64);
const GPUS: [Gpu; 12] = [
    gpu(70, "V100", 64, 32, 96, 0),
    gpu(75, "T4", 32, 16, 64, 0),
    A100,
    gpu(86, "A40", 48, 16, 100, 0),
    gpu(87, "Orin", 48, 16, 164, 0),
    gpu(89, "L40", 48, 24, 100, 0),
    H100,
    gpu(100, "B200", 64, 32, 228, 64),
    gpu(103, "B300", 64, 32, 228, 32),
    gpu(110, "Thor", 48, 24, 228, 24),
    gpu(120, "RTX5090", 48, 24, 100, 24),
    gpu(121, "GB10", 48, 24, 100, 24),
];

/// The most registers that a thread can have if so many warps run together.
pub fn register_limit(warps: u32) -> u32 {
    let registers = REGISTERS_OF_A_SCHEDULER / WARP / warps.div_ceil(SCHEDULERS);
    (registers / REGISTER_GRANULE * REGISTER_GRANULE).min(MOST_REGISTERS)
}

/// What a block asks of a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Demand {
    pub threads: u32,
    /// Of each thread.
    pub registers: u32,
    /// Static and dynamic, without the driver's own.
    pub shared_bytes: u32,
    /// Named barriers; `__syncthreads` takes one.
    pub barriers: u32,
}

bise_ir::named!(#[derive(Serialize)] #[serde(rename_all = "snake_case")] Limiter {
    Warps "warp slots", Registers "registers", SharedMemory "shared memory", Blocks "block slots", Barriers "barriers",
});

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Occupancy {
    /// On one multiprocessor. With none, the launch fails.
    pub blocks: u32,
    pub warps: u32,
    /// Of the most warps that a multiprocessor holds, from 0 to 1.
    pub fraction: f64,
    /// Never empty. `Warps` stands alone, since less of another resource would then gain nothing.
    pub limiters: Vec<Limiter>,
}

impl Occupancy {
    /// Such as 37.5.
    pub fn percent(&self) -> f64 {
        (self.fraction * 1000.0).round() / 10.0
    }

    /// Such as "registers" or "registers and shared memory".
    pub fn limiter(&self) -> String {
        self.limiters.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
    }
}

/// The occupancy of a kernel with at most one barrier, on a compute capability such as 90.
pub fn occupancy(capability: u32, threads: u32, registers: u32, shared_bytes: u32) -> Result<Occupancy> {
    Gpu::of(capability)?.occupancy(Demand { threads, registers, shared_bytes, barriers: 1 })
}

impl Gpu {
    pub fn of(capability: u32) -> Result<Self> {
        Self::named(&capability.to_string())
    }

    /// From a name such as "H100", "sm_90a", "9.0" or "90".
    pub fn named(name: &str) -> Result<Self> {
        let upper = name.trim().to_uppercase();
        let product = if ["H200", "GH200"].contains(&upper.as_str()) { "H100" } else { &upper };
        let number = upper.trim_start_matches("SM_").trim_end_matches(['A', 'F']).replace('.', "").parse();
        let found = GPUS.into_iter().find(|gpu| gpu.name.eq_ignore_ascii_case(product) || Ok(gpu.capability) == number);
        let known = || GPUS.map(|gpu| format!("{} (sm_{})", gpu.name, gpu.capability)).join(", ");
        found.ok_or_else(|| error!("the limits of the GPU '{name}' are unknown; known are {}", known()))
    }

    /// The shared memory that the driver takes in each block.
    pub fn reserved_bytes(&self) -> u32 {
        if self.capability >= 80 { 1024 } else { 0 }
    }

    pub fn occupancy(&self, demand: Demand) -> Result<Occupancy> {
        let Demand { threads, registers, shared_bytes, barriers } = demand;
        if !(1..=MOST_THREADS).contains(&threads) {
            refuse!("a block has 1 to {MOST_THREADS} threads, not {threads}");
        }
        if registers > MOST_REGISTERS {
            refuse!("a thread has at most {MOST_REGISTERS} registers, not {registers}");
        }
        if barriers > MOST_BARRIERS {
            refuse!("a block has at most {MOST_BARRIERS} barriers, not {barriers}");
        }
        let warps = threads.div_ceil(WARP);
        let warp_registers = registers.next_multiple_of(REGISTER_GRANULE) * WARP;
        let shared_granule = if self.capability >= 80 { 128 } else { 256 };
        let shared = (shared_bytes.min(1 << 30) + self.reserved_bytes()).next_multiple_of(shared_granule);
        let limits = [
            (Limiter::Warps, Some(self.warps / warps)),
            (Limiter::Registers, REGISTERS_OF_A_SCHEDULER.checked_div(warp_registers).map(|n| n * SCHEDULERS / warps)),
            (Limiter::SharedMemory, (self.shared_kib * 1024).checked_div(shared)),
            (Limiter::Blocks, Some(self.blocks)),
            (Limiter::Barriers, self.barriers.and_then(|slots| slots.checked_div(barriers))),
        ];
        let blocks = limits.iter().filter_map(|limit| limit.1).min().unwrap_or(0);
        let mut limiters: Vec<_> = limits.iter().filter(|limit| limit.1 == Some(blocks)).map(|limit| limit.0).collect();
        if limiters[0] == Limiter::Warps {
            limiters.truncate(1);
        }
        let warps = blocks * warps;
        Ok(Occupancy { blocks, warps, fraction: f64::from(warps) / f64::from(self.warps), limiters })
    }

    /// Each occupancy that some register count gives, highest first, with the most registers that give it.
    pub fn steps(&self, demand: Demand) -> Result<Vec<(u32, Occupancy)>> {
        let mut steps: Vec<(u32, Occupancy)> = Vec::new();
        for registers in 1..=MOST_REGISTERS {
            let here = self.occupancy(Demand { registers, ..demand })?;
            steps.pop_if(|last| last.1.blocks == here.blocks);
            steps.push((registers, here));
        }
        Ok(steps)
    }
}
