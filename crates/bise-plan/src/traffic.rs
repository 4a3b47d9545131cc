//! The bytes that a kernel moves, field by field. Each element counts once for reading and once for writing.

use crate::{Access, Kernel, Plan};
use bise_ir::bytes::Counted;
use bise_ir::{FieldId, Footprint, Patch, Program};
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

impl Plan {
    pub fn traffic(&self, kernel: &Kernel) -> Traffic {
        let needed = self.program.statements.iter().flat_map(|stores| Footprint::of(&self.program, stores).reads);
        Traffic::of(&self.program, &needed.collect::<Vec<_>>(), self.first_scratch, kernel)
    }
}

impl Traffic {
    /// `needed` is what the kernel's statement reads of the fields before `first_scratch`.
    pub(crate) fn of(program: &Program, needed: &[Patch], first_scratch: FieldId, kernel: &Kernel) -> Self {
        let mut reads = Vec::new();
        for (part, piece) in kernel.pieces() {
            for mut read in kernel.reads(program, part, piece) {
                // As in the floor, a read at a computed offset counts as one at the point's own level.
                let is_wider = |&level: &_| {
                    read.domain.axes().contains(level) && read.domain.range(level).len() > piece.levels.len()
                };
                if let Some(level) = kernel.level.filter(is_wider) {
                    read.domain = read.domain.with(level, piece.levels);
                }
                if read.own_column || read.field >= first_scratch {
                    reads.push(read);
                    continue;
                }
                // A gather may reach any column, except those in a region that has another value.
                let boxes = needed.iter().filter(|patch| patch.is_in(read.field, read.slot));
                let boxes = boxes.map(|patch| read.domain.intersect(&patch.domain)).filter(|domain| !domain.is_empty());
                reads.extend(boxes.map(|domain| Access { domain, ..read }));
            }
        }
        Self { reads: flows(program, reads), writes: flows(program, kernel.all_writes()) }
    }

    pub fn flows(&self) -> impl Iterator<Item = (&FieldId, &Flow)> {
        self.reads.iter().chain(&self.writes)
    }

    pub fn total(&self) -> u64 {
        self.flows().map(|(_, flow)| flow.bytes).sum()
    }
}

fn flows(program: &Program, accesses: Vec<Access>) -> BTreeMap<FieldId, Flow> {
    let (mut flows, mut counted) = (BTreeMap::<_, Flow>::new(), Counted::default());
    for Access { field, slot, domain, own_column, .. } in accesses {
        let flow = flows.entry(field).or_default();
        flow.bytes += counted.add(program, field, slot, &domain);
        flow.is_gathered |= !own_column;
    }
    flows
}
