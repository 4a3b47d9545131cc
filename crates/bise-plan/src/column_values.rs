//! The values that a part's pieces need once for each column, collected so that a thread loads them once for all.

use crate::{Body, Inst, Listing, Piece, Schedule, ValueId};
use bise_ir::Axis;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct ColumnValues {
    pub body: Body,
    ids: FxHashMap<Inst, ValueId>,
}

impl ColumnValues {
    pub fn of<'a>(pieces: impl IntoIterator<Item = &'a Piece>, level: Option<Axis>, schedule: &Schedule) -> Self {
        let mut all = Self::default();
        for Piece { body, .. } in pieces {
            let mut new = vec![ValueId(0); body.insts.len()];
            for id in Listing::walking(body, level, schedule).once {
                let known = all.ids.entry(body[id].map(|operand| new[operand.index()]));
                new[id.index()] =
                    *known.or_insert_with_key(|inst| all.body.push(inst.clone(), body.ty(id), body.nodes[id.index()]));
            }
        }
        all
    }

    /// For each value of a piece's body, the equal one here.
    pub fn find(&self, body: &Body) -> Vec<Option<ValueId>> {
        let mut found: Vec<Option<ValueId>> = Vec::new();
        for inst in &body.insts {
            let is_known = inst.operands().iter().all(|operand| found[operand.index()].is_some());
            let here = inst.map(|operand| found[operand.index()].unwrap_or(operand));
            found.push(self.ids.get(&here).copied().filter(|_| is_known));
        }
        found
    }
}
