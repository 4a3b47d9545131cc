//! A copy of an image in the memory of the host or of a GPU. Work on it goes to the default stream.

use crate::image::{Image, page_bytes};
use bise_ir::{Result, error, refuse};
use bise_runtime::Engine;
use cudarc::driver::{CudaContext, CudaSlice, DevicePtr, DriverError};
use std::io;
use std::ops::Range;

pub struct Memory<'a> {
    /// The address of the image's first byte.
    pub base: u64,
    image: &'a Image,
    /// Without it, the memory is a mapping whose fences are protected.
    on_gpu: Option<CudaSlice<u8>>,
}

fn failed(fault: DriverError) -> bise_ir::Error {
    error!("the GPU reports {fault}")
}

impl<'a> Memory<'a> {
    pub fn new(image: &'a Image, engine: &Engine) -> Result<Self> {
        if let Some(ordinal) = engine.ordinal() {
            let stream = CudaContext::new(ordinal as usize).map_err(failed)?.default_stream();
            let slice = stream.clone_htod(&image.bytes).map_err(failed)?;
            let base = slice.device_ptr(&stream).0;
            return Ok(Self { base, image, on_gpu: Some(slice) });
        }
        let (size, open) = (image.bytes.len(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new anonymous mapping touches no memory that is in use.
        let base =
            unsafe { libc::mmap(std::ptr::null_mut(), size, open, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0) };
        if base == libc::MAP_FAILED {
            refuse!("cannot map {size} bytes: {}", io::Error::last_os_error());
        }
        let mut memory = Self { base: base as u64, image, on_gpu: None };
        // SAFETY: each fence is a page of the mapping.
        if image.fences.iter().any(|&at| unsafe { libc::mprotect(base.add(at), page_bytes(), libc::PROT_NONE) } != 0) {
            refuse!("cannot protect a page: {}", io::Error::last_os_error());
        }
        memory.write(&image.bytes).map(|()| memory)
    }

    fn between_fences(&self) -> impl Iterator<Item = Range<usize>> {
        self.image.fences.windows(2).map(|pair| pair[0] + page_bytes()..pair[1])
    }

    /// All bytes, once the work that has been launched has ended.
    pub fn read(&self) -> Result<Vec<u8>> {
        if let Some(slice) = &self.on_gpu {
            let bytes = slice.stream().clone_dtoh(slice).map_err(failed)?;
            return slice.stream().synchronize().map_err(failed).map(|()| bytes);
        }
        let mut bytes = self.image.bytes.clone();
        for part in self.between_fences() {
            // SAFETY: the part lies in the mapping, and is not protected.
            unsafe { (self.base as *const u8).add(part.start).copy_to(bytes[part.clone()].as_mut_ptr(), part.len()) };
        }
        Ok(bytes)
    }

    /// `bytes` are as many as the image has.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(slice) = &mut self.on_gpu {
            let stream = slice.stream().clone();
            return stream.memcpy_htod(bytes, slice).and_then(|()| stream.synchronize()).map_err(failed);
        }
        for part in self.between_fences() {
            // SAFETY: the part lies in the mapping, and is not protected.
            unsafe { (self.base as *mut u8).add(part.start).copy_from(bytes[part.clone()].as_ptr(), part.len()) };
        }
        Ok(())
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if self.on_gpu.is_none() {
            // SAFETY: the mapping is this memory's alone, and work on the host has ended when its call returns.
            unsafe { libc::munmap(self.base as *mut libc::c_void, self.image.bytes.len()) };
        }
    }
}
