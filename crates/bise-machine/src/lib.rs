//! A processor as a value. The planner takes all that it knows of the hardware from a [`Machine`].
//!
//! A GPU's is made of what its driver reports. Stored ones let plans be made without the card.

pub mod occupancy;

use bise_ir::Result;
use occupancy::Gpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// A GPU's compute capability, such as 90 for 9.0.
    pub capability: Option<u32>,
    /// A CPU's cores count as these.
    pub multiprocessors: u32,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
    /// Of the last level.
    pub cache_bytes: u64,
    pub line_bytes: u32,
    /// What a copy reads and writes in a nanosecond.
    pub bandwidth: u32,
    /// Additions of float64 in a nanosecond.
    pub arithmetic: u32,
    pub launch_nanoseconds: u32,
}

/// What a GPU's driver reports.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    pub capability: u32,
    pub multiprocessors: u32,
    pub shared_bytes: u32,
    pub cache_bytes: u32,
    pub clock_khz: u32,
    pub memory_clock_khz: u32,
    pub memory_bus_bits: u32,
}

const H100: Attributes = Attributes {
    capability: 90,
    multiprocessors: 132,
    shared_bytes: 227 << 10,
    cache_bytes: 50 << 20,
    clock_khz: 1_980_000,
    memory_clock_khz: 2_619_000,
    memory_bus_bits: 5120,
};

impl Machine {
    /// The SXM card with 80 GB.
    pub const H100: Self = Self::of_gpu(H100);
    /// With 96 GB.
    pub const GH200: Self = Self::of_gpu(Attributes { cache_bytes: 60 << 20, memory_bus_bits: 6144, ..H100 });
    /// The SXM card with 80 GB.
    pub const A100: Self = Self::of_gpu(Attributes {
        capability: 80,
        multiprocessors: 108,
        shared_bytes: 163 << 10,
        cache_bytes: 40 << 20,
        clock_khz: 1_410_000,
        memory_clock_khz: 1_593_000,
        ..H100
    });
    /// A process's share of a server, after two cores of an EPYC.
    pub const X86: Self = Self {
        capability: None,
        multiprocessors: 2,
        shared_bytes: 0,
        cache_bytes: 50 << 20,
        line_bytes: 64,
        bandwidth: 50,
        arithmetic: 150,
        launch_nanoseconds: 2000,
    };
    /// The host of a GH200, from its data sheet.
    pub const GRACE: Self =
        Self { multiprocessors: 72, cache_bytes: 114 << 20, bandwidth: 384, arithmetic: 1780, ..Self::X86 };
    /// The CPU that this runs on.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::GRACE } else { Self::X86 };

    pub const fn of_gpu(gpu: Attributes) -> Self {
        let float64_units = match gpu.capability {
            60 | 70 | 80 => 32,
            90 | 100 => 64,
            _ => 2,
        };
        // Memory moves data twice in each cycle, and a copy reaches nine tenths of that.
        let bandwidth = gpu.memory_clock_khz as u64 * gpu.memory_bus_bits as u64 / 8 * 2 * 9 / 10 / 1_000_000;
        let arithmetic = gpu.clock_khz as u64 * gpu.multiprocessors as u64 * float64_units / 1_000_000;
        Self {
            capability: Some(gpu.capability),
            multiprocessors: gpu.multiprocessors,
            shared_bytes: gpu.shared_bytes,
            cache_bytes: gpu.cache_bytes as u64,
            line_bytes: 128,
            bandwidth: bandwidth as u32,
            arithmetic: arithmetic as u32,
            launch_nanoseconds: 2650,
        }
    }

    /// The stored machine with this compute capability. Any other gets an H100's sizes, and its own limits if known.
    pub fn of_capability(capability: u32) -> Self {
        let shared_bytes = Gpu::of(capability).map_or(48 << 10, |gpu| gpu.shared_kib * 1024 - gpu.reserved_bytes());
        if capability == 80 { Self::A100 } else { Self::of_gpu(Attributes { capability, shared_bytes, ..H100 }) }
    }

    /// From a name such as "cpu", "GH200", "sm_90a" or "9.0".
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.trim().to_uppercase().as_str() {
            "CPU" => Self::HOST,
            "X86" => Self::X86,
            "GRACE" => Self::GRACE,
            "GH200" => Self::GH200,
            _ => Self::of_capability(Gpu::named(name)?.capability),
        })
    }

    pub fn target(&self) -> Target {
        if self.is_gpu() { Target::Gpu } else { Target::Cpu }
    }

    pub fn is_gpu(&self) -> bool {
        self.capability.is_some()
    }

    /// Whether a kernel can start before the one before it has ended, and then wait for it.
    pub fn can_overlap(&self) -> bool {
        self.capability >= Some(90)
    }

    /// The operations that it does while one byte goes to or from its memory.
    pub fn operations_per_byte(&self) -> f64 {
        // Neither figure is better than that.
        let tenths = (10.0 * f64::from(self.arithmetic) / f64::from(self.bandwidth.max(1))).round();
        tenths.max(1.0) / 10.0
    }

    /// The bytes that it moves in the time that a launch costs.
    pub fn launch_bytes(&self) -> f64 {
        f64::from(self.launch_nanoseconds) * f64::from(self.bandwidth)
    }

    /// So many points' data, a dozen fields or so, fits in the last cache.
    pub fn cached_points(&self) -> i64 {
        ((self.cache_bytes * 10_000) >> 20) as i64
    }

    /// So many threads run at once, with as many registers as heavy kernels take.
    pub fn wave(&self) -> i64 {
        496 * i64::from(self.multiprocessors)
    }

    /// So many threads run at once in a usual kernel.
    pub fn resident_threads(&self) -> i64 {
        1212 * i64::from(self.multiprocessors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_machines_have_the_rates_of_their_data_sheets() {
        let rates = |machine: Machine| (machine.bandwidth * 10 / 9 / 10, machine.arithmetic * 2 / 100);
        // In tens of GB/s, and in tenths of TFLOP/s with fused multiply-adds.
        assert_eq!([Machine::A100, Machine::H100, Machine::GH200].map(rates), [(203, 97), (335, 334), (402, 334)]);
    }

    #[test]
    fn a_name_gives_its_own_limits() {
        let named = ["h100", "sm_90a", "GH200", "8.0", "cpu"].map(|name| Machine::named(name).unwrap());
        assert_eq!(named, [Machine::H100, Machine::H100, Machine::GH200, Machine::A100, Machine::HOST]);
        assert_eq!(Machine::named("L40").unwrap().shared_bytes, 99 << 10);
        assert!(Machine::named("MI300A").unwrap_err().0.contains("'MI300A' are unknown"));
    }
}
