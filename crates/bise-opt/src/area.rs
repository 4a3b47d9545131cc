//! A set of elements of a program's fields, as boxes.

use bise_ir::{Domain, FieldId, Patch, Program, footprint};
use rustc_hash::FxHashMap;

/// No entry is empty.
#[derive(Default)]
pub struct Area(FxHashMap<(FieldId, u32), Vec<Domain>>);

impl Area {
    pub fn of<'a>(patches: impl IntoIterator<Item = &'a Patch>) -> Self {
        let mut area = Self::default();
        area.add(patches);
        area
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add<'a>(&mut self, patches: impl IntoIterator<Item = &'a Patch>) {
        for patch in patches {
            let boxes = self.0.entry((patch.field, patch.slot)).or_default();
            if !boxes.iter().any(|known| known.intersect(&patch.domain) == patch.domain) {
                let widened = footprint::absorbing(boxes, patch.domain.clone());
                boxes.push(widened);
            }
        }
    }

    pub fn remove<'a>(&mut self, patches: impl IntoIterator<Item = &'a Patch>) {
        for patch in patches {
            let Some(boxes) = self.0.remove(&(patch.field, patch.slot)) else { continue };
            let rest: Vec<_> = boxes.iter().flat_map(|known| known.subtract(&patch.domain)).collect();
            self.0.extend((!rest.is_empty()).then_some(((patch.field, patch.slot), rest)));
        }
    }

    /// Removes all that may share memory with the patches.
    pub fn remove_shared(&mut self, program: &Program, patches: &[Patch]) {
        self.remove(patches);
        for patch in patches.iter().filter(|patch| program.is_aliased(patch.field)) {
            self.0.retain(|&(field, _), _| !program.overlap(field, patch.field));
        }
    }

    /// Whether it may share memory with one of the patches.
    pub fn meets<'a>(&self, program: &Program, patches: impl IntoIterator<Item = &'a Patch>) -> bool {
        patches.into_iter().any(|patch| {
            self.boxes(patch.field, patch.slot).iter().any(|known| known.meets(&patch.domain))
                || (program.is_aliased(patch.field) && self.0.keys().any(|&(own, _)| program.overlap(own, patch.field)))
        })
    }

    pub fn boxes(&self, field: FieldId, slot: u32) -> &[Domain] {
        self.0.get(&(field, slot)).map_or(&[], Vec::as_slice)
    }
}
