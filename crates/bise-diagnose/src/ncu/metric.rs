//! The metrics that a diagnosis uses: their names on the raw page, their labels on the details page of present and
//! earlier releases, and the section that collects each.

use super::stall::REASONS;

pub struct Entry {
    pub metric: Metric,
    pub section: &'static str,
    /// In plain units its values run into thousands, so `1.234` is not a fraction.
    pub is_large: bool,
    /// `~` stands for `.avg.pct_of_peak_sustained_`.
    pub names: &'static [&'static str],
}

macro_rules! metrics {
    ($($section:ident { $($metric:ident $large:literal $($name:literal)|+,)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Metric { $($($metric,)+)+ }

        pub const ENTRIES: &[Entry] = &[$($(Entry {
            metric: Metric::$metric, section: stringify!($section), is_large: $large, names: &[$($name),+],
        },)+)+];
    };
}

metrics! {
    SpeedOfLight {
        Duration true "gpu__time_duration.sum" | "gpu__time_duration.avg" | "gpu__time_duration" | "Duration",
        Clock true "gpc__cycles_elapsed.avg.per_second" | "SM Frequency",
        Cycles true "gpc__cycles_elapsed.max" | "Elapsed Cycles",
        ActiveCycles true "sm__cycles_active.avg" | "SM Active Cycles",
        ComputeBusy false
            "sm__throughput~elapsed" | "sm__sol_pct" | "Compute (SM) Throughput" | "Compute (SM) [%]" | "SM [%]",
        MemoryBusy false "gpu__compute_memory_throughput~elapsed" | "gpu__compute_memory_sol_pct" | "Memory [%]",
        DramBusy false "gpu__dram_throughput~elapsed" | "dram__throughput~elapsed" | "dram__sol_pct"
            | "DRAM Throughput" | "SOL DRAM" | "SOL FB",
        L2Busy false "lts__throughput~elapsed" | "ltc__sol_pct" | "L2 Cache Throughput" | "SOL L2 Cache" | "SOL L2",
        L1BusyWhenActive false
            "l1tex__throughput~active" | "tex__sol_pct" | "L1/TEX Cache Throughput" | "SOL L1/TEX Cache" | "SOL TEX",
    }
    ComputeWorkloadAnalysis {
        IssueBusy false "sm__inst_issued~elapsed" | "sm__issue_active~elapsed" | "Issue Slots Busy",
        Fp64 false "sm__pipe_fp64_cycles_active~elapsed",
        Fma false "sm__pipe_fma_cycles_active~elapsed",
        FmaHeavy false "sm__pipe_fmaheavy_cycles_active~elapsed",
        Fp16 false "sm__pipe_fp16_cycles_active~elapsed",
        Alu false "sm__pipe_alu_cycles_active~elapsed",
        Tensor false "sm__pipe_tensor_cycles_active~elapsed",
        Lsu false "sm__inst_executed_pipe_lsu~elapsed",
        Xu false "sm__inst_executed_pipe_xu~elapsed",
        Adu false "sm__inst_executed_pipe_adu~elapsed",
    }
    InstructionStats {
        Executed true "smsp__inst_executed.sum" | "sm__inst_executed.sum" | "Executed Instructions",
        Issued true "smsp__inst_issued.sum" | "Issued Instructions",
    }
    WarpStateStats {
        CyclesPerIssue false "smsp__average_warp_latency_per_inst_issued.ratio" | "Warp Cycles Per Issued Instruction",
        Lanes false "smsp__thread_inst_executed_per_inst_executed.ratio" | "Avg. Active Threads Per Warp",
        WorkingLanes false
            "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio" | "Avg. Not Predicated Off Threads Per Warp",
    }
    SchedulerStats {
        SchedulerWarps false "smsp__warps_active.avg.per_cycle_active" | "Active Warps Per Scheduler",
        EligibleWarps false "smsp__warps_eligible.avg.per_cycle_active" | "Eligible Warps Per Scheduler",
    }
    LaunchStats {
        Blocks true "launch__grid_size" | "Grid Size",
        Threads true "launch__block_size" | "Block Size",
        Registers false "launch__registers_per_thread" | "Registers Per Thread",
        StaticShared true "launch__shared_mem_per_block_static" | "Static Shared Memory Per Block",
        DynamicShared true "launch__shared_mem_per_block_dynamic" | "Dynamic Shared Memory Per Block",
        Multiprocessors false "launch__sm_count" | "device__attribute_multiprocessor_count" | "# SMs",
        Waves true "launch__waves_per_multiprocessor" | "Waves Per SM",
        LaunchesKernels false "launch__uses_cdp",
    }
    Occupancy {
        Theoretical false "sm__maximum_warps_per_active_cycle_pct" | "Theoretical Occupancy",
        Achieved false "sm__warps_active~active" | "Achieved Occupancy",
        MultiprocessorWarps false "sm__warps_active.avg.per_cycle_active" | "Achieved Active Warps Per SM",
        BlocksByWarps false "launch__occupancy_limit_warps" | "Block Limit Warps",
        BlocksByRegisters false "launch__occupancy_limit_registers" | "Block Limit Registers",
        BlocksByShared false "launch__occupancy_limit_shared_mem" | "Block Limit Shared Mem",
        BlocksBySlots false "launch__occupancy_limit_blocks" | "Block Limit SM",
        BlocksByBarriers false "launch__occupancy_limit_barriers" | "Block Limit Barriers",
    }
    MemoryWorkloadAnalysis {
        DramRate true "dram__bytes.sum.per_second" | "Memory Throughput",
        DramBytes true "dram__bytes.sum",
        L1Hits false "l1tex__t_sector_hit_rate.pct" | "L1/TEX Hit Rate" | "L1 Hit Rate",
        L2Hits false "lts__t_sector_hit_rate.pct" | "L2 Hit Rate",
        SpillRequests true "derived__local_spilling_requests" | "Local Memory Spilling Requests",
    }
    MemoryWorkloadAnalysis_Tables {
        LoadRequests true "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
        StoreRequests true "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
        LoadSectors true "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
        StoreSectors true "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
        LoadSectorsEach false "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio",
        StoreSectorsEach false "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio",
        LocalLoadSectors true "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
        LocalStoreSectors true "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",
        LoadBytesUsed false "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio",
        StoreBytesUsed false "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio",
        BankConflicts true "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    }
    SourceCounters {
        Sectors true "memory_l2_theoretical_sectors_global",
        ExcessSectors true "derived__memory_l2_theoretical_sectors_global_excessive",
        Wavefronts true "memory_l1_wavefronts_shared",
        ExcessWavefronts true "derived__memory_l1_wavefronts_shared_excessive",
    }
}

/// With Nsight Compute's name for each and ours.
pub const PIPELINES: [(Metric, &str, &str); 9] = [
    (Metric::Fp64, "FP64", "the FP64 pipeline"),
    (Metric::Fma, "FMA", "the FP32 pipeline"),
    (Metric::FmaHeavy, "FMA Heavy", "the FP32 and integer multiply pipeline"),
    (Metric::Fp16, "FP16", "the FP16 pipeline"),
    (Metric::Alu, "ALU", "the integer and logic pipeline"),
    (Metric::Tensor, "Tensor", "the tensor pipeline"),
    (Metric::Lsu, "LSU", "the load and store pipeline"),
    (Metric::Xu, "XU", "the special-function and conversion pipeline"),
    (Metric::Adu, "ADU", "the address-divergence pipeline"),
];

/// A place for one value of a launch: the metrics, then the stall reasons. While a launch is being read, the parts
/// of substitutes follow beyond `SLOTS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

pub const SLOTS: usize = ENTRIES.len() + REASONS.len();

impl Slot {
    pub fn of_stall(reason: usize) -> Self {
        Self(ENTRIES.len() + reason)
    }

    /// Whether it needs the kernel to have run, unlike its launch's size and limits.
    pub fn is_measured(self) -> bool {
        ENTRIES.get(self.0).is_none_or(|entry| !["LaunchStats", "Occupancy"].contains(&entry.section))
    }
}

impl From<Metric> for Slot {
    fn from(metric: Metric) -> Self {
        Self(metric as usize)
    }
}

pub fn spelt_out(name: &str) -> String {
    name.replace('~', ".avg.pct_of_peak_sustained_")
}

impl Metric {
    pub fn section(self) -> &'static str {
        ENTRIES[self as usize].section
    }

    pub fn is_on_details_page(self) -> bool {
        ENTRIES[self as usize].names.iter().any(|name| name.starts_with(|letter: char| !letter.is_lowercase()))
    }
}
