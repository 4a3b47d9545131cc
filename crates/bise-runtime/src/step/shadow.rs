//! For `BISE_CHECK`: a copy of the fields, on which the plans run while the calls run as they are on the fields.
//!
//! Memory is compared when something looks at it. It is *stale* from then on, since the look may write, and is copied
//! again when a call next uses it.

use super::Call;
use super::buffers::Buffers;
use crate::arguments::spans_meet;
use crate::memory::{Allocation, Space};
use crate::{Driver, Stream};
use bise_ir::{Result, Ty, Value};
use std::ops::Range;

/// A copy lies at the same place in a page as its original, since kernels may count on alignment.
const PAGE: u64 = 4096;

pub struct Shadow {
    space: Space,
    /// They are disjoint, and each buffer lies in one.
    copies: Vec<Copy>,
    stale: Vec<Range<u64>>,
    /// Scratch fields, which are not compared.
    ignored: Vec<Range<u64>>,
    /// For each buffer, the last call's name for it.
    names: Vec<String>,
}

struct Copy {
    span: Range<u64>,
    /// Where the copy of the span's first byte lies.
    address: u64,
    _memory: Allocation,
}

fn common(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

fn without(spans: Vec<Range<u64>>, hole: &Range<u64>) -> Vec<Range<u64>> {
    let sides = |span: Range<u64>| [span.start..span.end.min(hole.start), span.start.max(hole.end)..span.end];
    spans.into_iter().flat_map(sides).filter(|span| !span.is_empty()).collect()
}

impl Copy {
    fn at(&self, original: u64) -> u64 {
        self.address.wrapping_add(original.wrapping_sub(self.span.start))
    }
}

impl Shadow {
    pub fn new(driver: &'static dyn Driver, stream: Stream) -> Self {
        Self {
            space: Space { driver, stream },
            copies: Vec::new(),
            stale: Vec::new(),
            ignored: Vec::new(),
            names: Vec::new(),
        }
    }

    /// Brings the copies of a call's buffers up to date, before the call runs.
    pub fn cover(&mut self, buffers: &mut Buffers, call: &Call, used: &[usize]) -> Result<()> {
        self.names.resize(buffers.views.len(), String::new());
        for (&buffer, &(field, _)) in used.iter().zip(&call.routine.used) {
            let (span, program) = (&buffers.views[buffer].span, &call.routine.program);
            self.names[buffer] = format!("'{}' of {}", program.fields[field].name, program.name);
            if !span.is_empty() && !self.copies.iter().any(|copy| common(&copy.span, span) == *span) {
                self.widen(span)?;
            }
            for stale in self.stale.iter().map(|stale| common(stale, span)).filter(|stale| !stale.is_empty()) {
                let copy = self.copies.iter().find(|copy| spans_meet(&copy.span, &stale));
                // SAFETY: the span is part of a live buffer, and lies in the copy.
                copy.map_or(Ok(()), |copy| unsafe { self.space.copy(stale.clone(), copy.at(stale.start)) })?;
            }
            self.stale = without(std::mem::take(&mut self.stale), span);
        }
        for (view, address) in buffers.views.iter().zip(&mut buffers.addresses) {
            let copy = self.copies.iter().find(|copy| spans_meet(&copy.span, &view.span));
            *address = copy.map_or(0, |copy| copy.at(view.address));
        }
        Ok(())
    }

    /// Makes one copy of `span` and of those that it meets.
    fn widen(&mut self, span: &Range<u64>) -> Result<()> {
        let parts = || self.copies.iter().filter(|copy| spans_meet(&copy.span, span));
        let whole = parts().fold(span.clone(), |all, part| all.start.min(part.span.start)..all.end.max(part.span.end));
        let memory = self.space.allocate((whole.end - whole.start + PAGE) as usize)?;
        let address = memory.address + whole.start.wrapping_sub(memory.address) % PAGE;
        let new = Copy { span: whole.clone(), address, _memory: memory };
        let mut fresh = vec![whole];
        for part in parts() {
            // SAFETY: both are copies, and the new one covers the old.
            unsafe { self.space.copy(part.address..part.at(part.span.end), new.at(part.span.start)) }?;
            fresh = without(fresh, &part.span);
        }
        self.stale.extend(fresh);
        self.copies.retain(|copy| !spans_meet(&copy.span, span));
        self.copies.push(new);
        Ok(())
    }

    pub fn ignore(&mut self, span: &Range<u64>) {
        self.ignored.extend((!self.ignored.contains(span)).then(|| span.clone()));
    }

    fn forget(&mut self, span: &Range<u64>) {
        self.stale = without(std::mem::take(&mut self.stale), span);
        self.stale.push(span.clone());
    }

    /// Compares a span on which no work is pending, and names a field that differs.
    pub fn release(&mut self, buffers: &Buffers, span: &Range<u64>) -> Result<Option<String>> {
        let mut difference = None;
        for copy in self.copies.iter().filter(|copy| spans_meet(&copy.span, span)) {
            for part in self.stale.iter().chain(&self.ignored).fold(vec![common(&copy.span, span)], without) {
                let copied = copy.at(part.start)..copy.at(part.end);
                // SAFETY: the part lies in live buffers, and in the copy.
                let (plain, whole) = unsafe { (self.space.read(part.clone())?, self.space.read(copied)?) };
                let differs = |&offset: &usize| {
                    plain[offset] != whole[offset] && !are_alike(buffers, part.start, [&plain, &whole], offset)
                };
                let offset = (plain != whole).then(|| (0..plain.len()).find(differs)).flatten();
                let owner =
                    |offset| buffers.views.iter().rposition(|view| view.span.contains(&(part.start + offset as u64)));
                difference = difference.or(offset.and_then(owner).map(|buffer| self.names[buffer].clone()));
            }
        }
        self.forget(span);
        Ok(difference)
    }
}

/// Whether the byte at `offset` is part of a NaN on both sides, or is true on both. A NaN's sign and payload are the
/// compiler's choice, and a store that is dropped keeps any byte that means true.
fn are_alike(buffers: &Buffers, start: u64, sides: [&[u8]; 2], offset: usize) -> bool {
    let address = start + offset as u64;
    let is_nan = |ty: Ty, side: &[u8]| {
        let first = offset.checked_sub(address as usize % ty.bytes());
        let Some(bytes) = first.and_then(|first| side.get(first..first + ty.bytes())) else { return false };
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Value::from_bits(ty, bits).float().is_nan()
    };
    let mut types = buffers.views.iter().filter(|view| view.span.contains(&address)).map(|view| view.layout.array.ty);
    let is_open =
        |ty: Ty, side: &[u8]| if ty == Ty::Bool { side[offset] != 0 } else { ty.is_float() && is_nan(ty, side) };
    types.any(|ty| sides.iter().all(|side| is_open(ty, side)))
}
