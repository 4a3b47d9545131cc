//! The bytes that a kernel moves, field by field. Each element counts once for reading and once for writing.

use bise_ir::{Domain, FieldId};
use bise_plan::{Access, Kernel, Plan};
use bise_step::Footprint;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Default)]
pub struct Flow {
    pub bytes: u64,
    /// Whether some point reads another column than its own.
    pub is_gathered: bool,
}

pub struct Traffic {
    pub reads: BTreeMap<FieldId, Flow>,
    pub writes: BTreeMap<FieldId, Flow>,
}

impl Traffic {
    pub fn of(plan: &Plan, kernel: &Kernel) -> Self {
        let footprint = |stores: &Vec<_>| Footprint::of(&plan.program, stores).reads;
        let (needed, mut reads): (Vec<_>, _) =
            (plan.program.statements.iter().flat_map(footprint).collect(), Vec::new());
        for (part, piece) in kernel.pieces() {
            for mut read in kernel.reads(&plan.program, part, piece) {
                // As in the floor, a read at a computed offset counts as one at the point's own level.
                let is_wider = |&level: &_| {
                    read.domain.axes().contains(level) && read.domain.range(level).len() > piece.levels.len()
                };
                if let Some(level) = kernel.level.filter(is_wider) {
                    read.domain = read.domain.with(level, piece.levels);
                }
                if read.own_column || read.field >= plan.first_scratch {
                    reads.push(read);
                    continue;
                }
                // A gather may reach any column, except those in a region that has another value.
                let boxes = needed.iter().filter(|patch| patch.is_in(read.field, read.slot));
                let boxes = boxes.map(|patch| read.domain.intersect(&patch.domain)).filter(|domain| !domain.is_empty());
                reads.extend(boxes.map(|domain| Access { domain, ..read }));
            }
        }
        Self { reads: flows(plan, reads), writes: flows(plan, kernel.all_writes()) }
    }

    pub fn flows(&self) -> impl Iterator<Item = (&FieldId, &Flow)> {
        self.reads.iter().chain(&self.writes)
    }

    pub fn total(&self) -> u64 {
        self.flows().map(|(_, flow)| flow.bytes).sum()
    }
}

fn flows(plan: &Plan, accesses: Vec<Access>) -> BTreeMap<FieldId, Flow> {
    let (mut flows, mut seen) = (BTreeMap::<_, Flow>::new(), BTreeMap::<_, Vec<Domain>>::new());
    for Access { field: id, slot, domain, own_column, .. } in accesses {
        let (field, flow) = (plan.program.field(id), flows.entry(id).or_default());
        flow.bytes += field.count_new(&domain, seen.entry((id, slot)).or_default());
        flow.is_gathered |= !own_column;
    }
    flows
}
