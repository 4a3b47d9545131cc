//! Finds a function's spills in its machine code, so that a cubin tells as much as the compiler's log.
//!
//! From Volta on an instruction has 128 bits, and those that touch the stack have kept their encoding.

use rustc_hash::FxHashSet;

const INSTRUCTION_BYTES: usize = 16;
const STORE_LOCAL: u32 = 0x387;
const LOAD_LOCAL: u32 = 0x983;
/// `IADD3` and `VIADD` with a constant.
const ADD_CONSTANT: [u32; 2] = [0x810, 0x836];
const STACK_POINTER: u32 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Of the instruction, in its section.
    pub address: u64,
    pub is_store: bool,
    pub slot: u32,
    pub bytes: u32,
    register: u32,
    /// Whether its address is fixed in the frame.
    is_fixed: bool,
}

fn field(word: u128, first: u32, width: u32) -> u32 {
    (word >> first & ((1 << width) - 1)) as u32
}

fn words(code: &[u8]) -> impl Iterator<Item = u128> {
    code.as_chunks::<INSTRUCTION_BYTES>().0.iter().map(|bytes| u128::from_le_bytes(*bytes))
}

/// What the function takes off the stack pointer.
pub fn frame(code: &[u8]) -> u32 {
    let moves_stack = |word: &u128| {
        ADD_CONSTANT.contains(&field(*word, 0, 12)) && [16, 24].map(|at| field(*word, at, 8)) == [STACK_POINTER; 2]
    };
    let mut steps = words(code).filter(moves_stack).map(|word| field(word, 32, 32) as i32);
    steps.find(|step| *step < 0).map_or(0, i32::unsigned_abs)
}

/// A section's accesses to local memory, in order.
pub fn accesses(section: &[u8]) -> Vec<Access> {
    let decode = |(index, word): (usize, u128)| {
        let is_store = match field(word, 0, 12) {
            STORE_LOCAL => true,
            LOAD_LOCAL => false,
            _ => return None,
        };
        let bytes = *[1, 1, 2, 2, 4, 8, 16].get(field(word, 73, 3) as usize)?;
        let (address, register) = ((index * INSTRUCTION_BYTES) as u64, field(word, if is_store { 32 } else { 16 }, 8));
        let is_fixed = field(word, 24, 8) == STACK_POINTER;
        Some(Access { address, is_store, slot: field(word, 40, 24), bytes, register, is_fixed })
    };
    words(section).enumerate().filter_map(decode).collect()
}

/// The spills among `accesses`. `marked` holds the addresses that the compiler calls spills, if it is one that says so
/// (CUDA 12.8 and later).
pub fn among(accesses: &[Access], marked: Option<&FxHashSet<u64>>, is_kernel: bool) -> Vec<Access> {
    // A function saves its caller's registers and restores the same ones; those are never marked.
    let key = |access: &Access| (access.slot, marked.map(|_| access.register));
    let fixed = accesses.iter().filter(|access| access.is_fixed);
    let seen: FxHashSet<_> = fixed.map(|access| (access.is_store, key(access))).collect();
    let is_spill = |access: &&Access| {
        let is_reloaded = access.is_fixed && seen.contains(&(!access.is_store, key(access)));
        marked.map_or(is_reloaded, |marked| marked.contains(&access.address) || (is_reloaded && !is_kernel))
    };
    accesses.iter().filter(is_spill).copied().collect()
}

/// The bytes that are stored before an address and loaded after it, before being stored again.
pub fn held_across(spills: &[Access], address: u64) -> u32 {
    let (before, after) = spills.split_at(spills.partition_point(|access| access.address < address));
    let mut pending: FxHashSet<_> = before.iter().filter(|access| access.is_store).map(|access| access.slot).collect();
    after.iter().filter(|access| pending.remove(&access.slot) && !access.is_store).map(|access| access.bytes).sum()
}
