//! Occupancy against the driver's own answers.
//!
//! `driver-h100.csv` is a random sample of what `cuOccupancyMaxActiveBlocksPerMultiprocessor` returned on an H100 with
//! driver 580, for kernels compiled to each register count, with shared memory at and beside the steps.

use bise_diagnose::occupancy::{A100, Demand, Gpu, H100, Limiter, occupancy};

#[test]
fn blocks_are_those_of_the_driver() {
    let rows: Vec<_> = include_str!("driver-h100.csv").lines().skip(1).collect();
    assert!(rows.len() > 1000);
    for row in rows {
        let numbers: Vec<u32> = row.split(',').map(|number| number.parse().unwrap()).collect();
        let [threads, registers, shared_bytes, barriers, blocks] = numbers[..] else { panic!("{row}") };
        assert_eq!(
            H100.occupancy(Demand { threads, registers, shared_bytes, barriers }).unwrap().blocks,
            blocks,
            "{row}"
        );
    }
}

#[test]
fn each_resource_can_limit() {
    let limiters = |threads, registers, shared| occupancy(90, threads, registers, shared).unwrap().limiters;
    assert_eq!(limiters(256, 32, 0), [Limiter::Warps]);
    assert_eq!(limiters(256, 33, 0), [Limiter::Registers]);
    assert_eq!(limiters(256, 32, 40_000), [Limiter::SharedMemory]);
    assert_eq!(limiters(256, 48, 40_000), [Limiter::Registers, Limiter::SharedMemory]);
    assert_eq!(limiters(32, 32, 0), [Limiter::Blocks]);
    let many_barriers = Demand { threads: 64, registers: 32, shared_bytes: 0, barriers: 16 };
    assert_eq!(H100.occupancy(many_barriers).unwrap().limiters, [Limiter::Barriers]);
    assert_eq!(A100.occupancy(many_barriers).unwrap().blocks, 32);
}

#[test]
fn an_a100_has_less_shared_memory() {
    // 164 KiB over 4, less the driver's 1 KiB.
    assert_eq!([40_960, 40_961].map(|bytes| occupancy(80, 128, 32, bytes).unwrap().blocks), [4, 3]);
    assert_eq!([166_912, 166_913].map(|bytes| occupancy(80, 128, 32, bytes).unwrap().blocks), [1, 0]);
}

#[test]
fn steps_end_at_the_most_registers_that_give_them() {
    let steps = H100.steps(Demand { threads: 128, registers: 1, shared_bytes: 0, barriers: 0 }).unwrap();
    let steps: Vec<_> = steps.iter().map(|(registers, then)| (*registers, then.blocks)).collect();
    assert_eq!(
        steps,
        [(32, 16), (40, 12), (48, 10), (56, 9), (64, 8), (72, 7), (80, 6), (96, 5), (128, 4), (168, 3), (255, 2)]
    );
}

#[test]
fn gpus_have_several_names() {
    for name in ["h100", "H200", "sm_90a", "9.0", "90"] {
        assert_eq!(Gpu::named(name), Ok(H100));
    }
    assert_eq!(Gpu::named("A100"), Ok(A100));
    assert!(Gpu::named("sm_35").unwrap_err().0.contains("known are V100"));
}
