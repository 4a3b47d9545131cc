//! The verifier of plans. Code generation and the runtime may assume these invariants:
//!
//! - A block fits the machine, and one launch can have all blocks.
//! - Every read and write lies inside its field, and a kernel's parts cover disjoint points.
//! - A tile is read only after an earlier stage has written it, and a scratch field after an earlier kernel has.
//! - Scratch fields lie inside the scratch memory, and those that are alive together are disjoint.
//! - A listing computes each value after its operands. What it uses of a branch afterwards is one of its results.
//! - A load that is made a level ahead has an address that needs no other load of that level.
//! - A load goes past the coherent cache only if neither its kernel nor one that may still run writes the field.

use crate::kernel::points;
use crate::{Body, Entry, Form, Hint, Inst, Kernel, Listing, Part, Piece, Place, Plan, ValueId, scratch};
use bise_ir::{FieldId, Result, error, refuse};
use bise_machine::occupancy::MOST_THREADS;
use std::collections::BTreeSet;

pub fn verify(plan: &Plan) -> Result<()> {
    let mut written = BTreeSet::new();
    for (number, kernel) in plan.kernels.iter().enumerate() {
        let named = |fault| error!("internal error in the plan of kernel {number}: {fault}");
        fits(plan, kernel).and_then(|()| accesses(plan, kernel, &mut written)).map_err(named)?;
        kernel.parts.iter().try_for_each(stages).map_err(named)?;
    }
    scratch_is_disjoint(plan).map_err(|fault| error!("internal error in the plan: {fault}"))
}

fn fits(plan: &Plan, kernel: &Kernel) -> Result<()> {
    let shape = &kernel.shape;
    let is_too_large = shape.threads() * shape.resident > MOST_THREADS.into()
        || shape.shared_bytes() > plan.machine.shared_bytes as usize
        || (shape.starts_early && !plan.machine.can_overlap());
    if !(1..=i32::MAX.into()).contains(&kernel.total_blocks()) || (plan.machine.is_gpu() && is_too_large) {
        refuse!("its shape does not fit the machine");
    }
    Ok(())
}

/// `written` holds the fields of the kernels before it, and then its own too.
fn accesses(plan: &Plan, kernel: &Kernel, written: &mut BTreeSet<FieldId>) -> Result<()> {
    let program = &plan.program;
    let (reads, writes) = (kernel.all_reads(program), kernel.all_writes());
    for access in reads.iter().chain(&writes) {
        let field = program.field(access.field);
        if field.dims.iter().any(|dim| !dim.range.covers(access.domain.range(dim.axis))) {
            refuse!("it reaches {} of '{}'", program.describe(&access.domain), field.name);
        }
    }
    if let Some(read) = reads.iter().find(|read| read.field >= plan.first_scratch && !written.contains(&read.field)) {
        refuse!("nothing has written '{}'", program.field(read.field).name);
    }
    let is_changing = |field: &FieldId| {
        writes.iter().any(|write| write.field == *field) || (kernel.shape.starts_early && written.contains(field))
    };
    let hints = kernel.parts.iter().flat_map(|part| &part.setups).flat_map(|one| [&one.hints, &one.hints_at_ends]);
    let mut hinted = hints.flatten().filter(|&(_, &hint)| hint != Hint::CoherentLastUse).map(|(field, _)| field);
    if let Some(&field) = hinted.find(|field| is_changing(field)) {
        refuse!("loads of '{}' have a hint, though it changes", program.field(field).name);
    }
    let boxes: Vec<_> = kernel.parts.iter().map(|part| points(&part.columns, kernel.level, part.levels())).collect();
    if boxes.iter().enumerate().any(|(number, own)| boxes[..number].iter().any(|other| other.meets(own))) {
        refuse!("two of its parts meet");
    }
    written.extend(writes.iter().map(|write| write.field));
    Ok(())
}

fn stages(part: &Part) -> Result<()> {
    let mut filled = BTreeSet::new();
    for pieces in part.stages() {
        for piece in pieces {
            if piece.body.insts.iter().any(|inst| matches!(inst, Inst::Tile { tile, .. } if !filled.contains(tile))) {
                refuse!("a tile is read before it is written");
            }
            for Piece { body, runs, .. } in [piece].into_iter().chain(piece.runs.first_case.as_deref()) {
                let ahead = if let Form::Walk { ahead, .. } = &runs.form { &ahead.loads[..] } else { &[] };
                listing(body, &runs.listing, ahead)?;
            }
            if let Form::Chunks { hopeful, .. } = &piece.runs.form {
                listing(&piece.body, hopeful, &[])?;
            }
        }
        let writes = pieces.iter().flat_map(|piece| &piece.body.writes);
        filled.extend(writes.filter_map(|write| if let Place::Tile(tile) = write.place { Some(tile) } else { None }));
    }
    Ok(())
}

fn listing(body: &Body, listing: &Listing, ahead: &[ValueId]) -> Result<()> {
    let mut known: Vec<_> = body.insts.iter().map(Inst::is_free).collect();
    listing.once.iter().try_for_each(|&id| compute(body, id, &mut known))?;
    let mut at_first = known.clone();
    entries(body, &listing.first, &mut at_first)?;
    listing.carried.iter().for_each(|&(id, _)| known[id.index()] = at_first[id.index()]);
    let needed = body.needed_for(ahead.iter().flat_map(|&load| body[load].operands()));
    require(needed.into_iter().filter(|&id| body[id].is_load()), &known)?;
    ahead.iter().for_each(|id| known[id.index()] = true);
    entries(body, &listing.each_level, &mut known)?;
    let results = body.writes.iter().map(|write| write.value);
    require(results.chain(listing.carried.iter().map(|&(_, next)| next)), &known)
}

fn entries(body: &Body, all: &[Entry], known: &mut [bool]) -> Result<()> {
    for entry in all {
        match entry {
            Entry::Value(id) => compute(body, *id, known)?,
            Entry::Branch(branch) => {
                require(branch.tests.iter().map(|test| test.condition), known)?;
                require(branch.merges.iter().map(|merge| merge.otherwise), known)?;
                let mut inside = known.to_vec();
                entries(body, &branch.entries, &mut inside)?;
                branch.results.iter().for_each(|id| known[id.index()] = inside[id.index()]);
            }
        }
    }
    Ok(())
}

fn compute(body: &Body, id: ValueId, known: &mut [bool]) -> Result<()> {
    require(body[id].operands(), known).map(|()| known[id.index()] = true)
}

fn require(values: impl IntoIterator<Item = ValueId>, known: &[bool]) -> Result<()> {
    let missing = values.into_iter().find(|id| !known[id.index()]);
    missing.map_or(Ok(()), |id| refuse!("v{} is used where it is not known", id.0))
}

fn scratch_is_disjoint(plan: &Plan) -> Result<()> {
    let mut spans = Vec::new();
    for (field, (born, dies)) in scratch::lives(&plan.program, plan.first_scratch, &plan.kernels) {
        let start = plan.scratch_offsets[field.index() - plan.first_scratch.index()];
        let end = start + scratch::bytes(plan.program.field(field));
        let meets = |&(first, last, from, to): &_| born <= last && first <= dies && start < to && from < end;
        if end > plan.scratch_bytes || spans.iter().any(meets) {
            refuse!("'{}' has no scratch memory of its own", plan.program.field(field).name);
        }
        spans.push((born, dies, start, end));
    }
    Ok(())
}
