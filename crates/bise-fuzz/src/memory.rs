//! Runs a compiled program on a copy of an image, in the memory of the host or of a GPU.

use crate::image::{Image, page_bytes};
use bise_ir::{Result, error, refuse};
use bise_runtime::{Compiled, Stream};
use cudarc::driver::{CudaContext, DevicePtrMut, DriverError};
use std::io;

/// # Safety
/// `base` is the address of a copy of the image in the engine's memory, and the image is that of the compiled case.
unsafe fn run_at(compiled: &Compiled, image: &Image, base: u64, stream: Stream) -> Result<()> {
    let addresses: Vec<_> = image.starts.iter().map(|&start| base + start as u64).collect();
    // SAFETY: an image holds each field with its declared layout, and only declared pairs share memory.
    unsafe { compiled.run(&addresses, &image.scalars, stream) }
}

/// The image's bytes after the run.
///
/// # Safety
/// `compiled` runs on the host, and was made from the same case as `image`.
pub unsafe fn run_on_host(compiled: &Compiled, image: &Image) -> Result<Vec<u8>> {
    let (size, page, open) = (image.bytes.len(), page_bytes(), libc::PROT_READ | libc::PROT_WRITE);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping touches no memory that is in use.
    let base = unsafe { libc::mmap(std::ptr::null_mut(), size, open, flags, -1, 0) };
    if base == libc::MAP_FAILED {
        refuse!("cannot map {size} bytes: {}", io::Error::last_os_error());
    }
    let mut bytes = image.bytes.clone();
    let used = || image.fences.windows(2).map(|pair| (pair[0] + page, pair[1] - pair[0] - page));
    // SAFETY: the fences and what lies between them are inside both `bytes` and the mapping, which is this
    // function's own until it is unmapped. The caller vouches for `compiled`.
    unsafe {
        used().for_each(|(at, length)| base.cast::<u8>().add(at).copy_from(bytes[at..].as_ptr(), length));
        let outcome = match image.fences.iter().all(|&at| libc::mprotect(base.add(at), page, libc::PROT_NONE) == 0) {
            true => run_at(compiled, image, base as u64, Stream::default()),
            false => Err(error!("cannot protect a page: {}", io::Error::last_os_error())),
        };
        used().for_each(|(at, length)| base.cast::<u8>().add(at).copy_to(bytes[at..].as_mut_ptr(), length));
        libc::munmap(base, size);
        outcome.map(|()| bytes)
    }
}

/// The image's bytes after the run.
///
/// # Safety
/// `compiled` runs on the GPU `ordinal`, and was made from the same case as `image`.
pub unsafe fn run_on_gpu(compiled: &Compiled, image: &Image, ordinal: i32) -> Result<Vec<u8>> {
    let failed = |fault: DriverError| error!("the GPU reports {fault}");
    let stream = CudaContext::new(ordinal as usize).map_err(failed)?.default_stream();
    let mut memory = stream.clone_htod(&image.bytes).map_err(failed)?;
    let (base, in_use) = memory.device_ptr_mut(&stream);
    // SAFETY: `memory` is a copy of the image, and lives until the stream is idle. The caller vouches for `compiled`.
    let outcome = unsafe { run_at(compiled, image, base, Stream(stream.cu_stream() as usize)) };
    drop(in_use);
    let bytes = stream.clone_dtoh(&memory).map_err(failed)?;
    stream.synchronize().map_err(failed)?;
    outcome.map(|()| bytes)
}
