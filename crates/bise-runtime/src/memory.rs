//! Memory for checks, on the host or on a GPU.

use crate::{Driver, Stream};
use bise_ir::{Result, error};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Space {
    pub driver: &'static dyn Driver,
    pub stream: Stream,
}

pub struct Allocation {
    pub address: u64,
    space: Space,
}

impl Space {
    pub fn allocate(self, bytes: usize) -> Result<Allocation> {
        Ok(Allocation { address: self.driver.allocate(bytes, self.stream)?, space: self })
    }

    /// # Safety
    /// Both places are alive in this space, and do not overlap.
    pub unsafe fn copy(&self, from: Range<u64>, to: u64) -> Result<()> {
        // SAFETY: the caller vouches for the places.
        unsafe { self.driver.copy(from, to, self.stream) }
    }

    /// # Safety
    /// The span is alive in this space.
    pub unsafe fn read(&self, span: Range<u64>) -> Result<Vec<u8>> {
        let (mut bytes, count) = (Vec::new(), (span.end - span.start) as usize);
        bytes.try_reserve_exact(count).map_err(|_| error!("out of memory: BISE_CHECK needs {count} more bytes"))?;
        bytes.resize(count, 0);
        // SAFETY: the caller vouches for the span, and `bytes` is as long.
        unsafe { self.driver.read(span.start, &mut bytes, self.stream) }.map(|()| bytes)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory is this allocation's alone.
        unsafe { self.space.driver.free(self.address, self.space.stream) }
    }
}
