//! Takes loads out of a walk's listing, to be made one level early.
//!
//! A kernel with few threads cannot hide a level's wait for memory behind other threads' arithmetic. An early load is
//! as good as a later one, since no thread writes what it has yet to read.

use crate::{Ahead, Body, Entry, Inst, Kernel, Listing, ValueId};
use bise_ir::Program;

/// Each takes two more registers.
const MOST_LOADS: usize = 24;

pub fn take(program: &Program, kernel: &Kernel, body: &Body, listing: &mut Listing) -> Ahead {
    let is_at_hand = |id: &ValueId| body[*id].is_free() || listing.once.contains(id);
    let has_address = |&load: &ValueId| {
        body.needed_for(body[load].operands())
            .iter()
            .all(|id| is_at_hand(id) || matches!(body[*id], Inst::Clamp { .. }))
    };
    let loads: Vec<_> = kernel.regular_loads(program, body, listing).filter(has_address).collect();
    if loads.len() > MOST_LOADS {
        return Ahead::default();
    }
    listing.each_level.retain(|entry| !matches!(entry, Entry::Value(id) if loads.contains(id)));
    // By the first routine or branch, most of this level's loads have been used and their registers are free.
    let is_quick = |entry: &&Entry| matches!(entry, Entry::Value(id) if !body[*id].is_slow());
    Ahead { loads, after: listing.each_level.iter().take_while(is_quick).count() }
}
