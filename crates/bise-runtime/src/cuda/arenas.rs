//! Scratch memory on a GPU: one arena for each stream. The only wait is when one grows.

use super::status::check;
use super::streams::beside_captures;
use crate::Stream;
use crate::statistics::SCRATCH_BYTES;
use bise_cuda as sys;
use bise_ir::Result;
use std::thread::ThreadId;

/// So many streams keep scratch memory of their own.
const ARENAS: usize = 4;
const PER_THREAD_STREAM: usize = 2;

pub struct Arena {
    owner: (Stream, Option<ThreadId>),
    address: u64,
    bytes: usize,
}

/// The graph gets memory of its own, since it may run when the stream's scratch memory is in use or has been freed.
fn with_captured_scratch(stream: Stream, bytes: usize, work: impl FnOnce(u64) -> Result<()>) -> Result<()> {
    let (mut address, stream) = (0, stream.0 as sys::CUstream);
    // SAFETY: `address` is a local, and the memory is freed in the stream's order, after the work.
    unsafe {
        check(sys::cuMemAllocAsync(&mut address, bytes, stream), "add scratch memory to the captured graph")?;
        work(address).and(check(sys::cuMemFreeAsync(address, stream), "free scratch memory"))
    }
}

/// The arena that was used last comes last. The device is current.
pub fn lend(arenas: &mut Vec<Arena>, stream: Stream, bytes: usize, work: impl FnOnce(u64) -> Result<()>) -> Result<()> {
    if bytes == 0 {
        return work(0);
    }
    if stream.is_capturing()? {
        return with_captured_scratch(stream, bytes, work);
    }
    let owner = (stream, (stream.0 == PER_THREAD_STREAM).then(|| std::thread::current().id()));
    let own = arenas.iter().position(|arena| arena.owner == owner);
    let arena = match own.or((arenas.len() == ARENAS).then_some(0)).map(|position| arenas.remove(position)) {
        Some(arena) if arena.owner == owner && arena.bytes >= bytes => arena,
        old => {
            let mut address = 0;
            let _beside = beside_captures();
            // SAFETY: the old memory is freed after all work that uses it, and `address` is a local.
            unsafe {
                if let Some(old) = old {
                    // Waiting for the whole device would break the capture of any stream, but another owner's
                    // stream may not exist any more.
                    let status = match old.owner == owner {
                        true => sys::cuStreamSynchronize(stream.0 as sys::CUstream),
                        false => sys::cuCtxSynchronize(),
                    };
                    if let Err(fault) = check(status, "wait for the GPU") {
                        arenas.push(old);
                        return Err(fault);
                    }
                    check(sys::cuMemFree_v2(old.address), "free scratch memory")?;
                    SCRATCH_BYTES.subtract(old.bytes as u64);
                }
                check(sys::cuMemAlloc_v2(&mut address, bytes), &format!("allocate {bytes} bytes of scratch"))?;
            }
            SCRATCH_BYTES.add(bytes as u64);
            Arena { owner, address, bytes }
        }
    };
    let address = arena.address;
    arenas.push(arena);
    work(address)
}
