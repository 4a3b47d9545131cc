//! Loads and runs kernels on the CPU, and keeps their scratch memory.

use crate::driver::{Driver, Launch, Loaded, Stream};
use crate::statistics::SCRATCH_BYTES;
use crate::{Binary, cache, pool};
use bise_codegen::HOST_ENTRY;
use bise_ir::{Result, error, refuse};
use bise_plan::Machine;
use libloading::Library;
use std::cell::RefCell;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

/// Fewer points than this are not worth waking a thread for.
const POINTS_FOR_A_THREAD: i64 = 8192;

type Entry = unsafe extern "C" fn(*const u64, i64, i64, *mut u8);

pub struct Host;

impl Driver for Host {
    fn machine(&self) -> Machine {
        Machine::HOST
    }

    /// Loads a private copy, so that nothing that happens to the cache can reach running code.
    fn load(&self, _name: &str, binary: &Binary) -> Result<Loaded> {
        let load_in = |folder: &Path| -> std::result::Result<Loaded, Box<dyn std::error::Error>> {
            let mut file = tempfile::Builder::new().prefix("bise-").rand_bytes(16).suffix(".so").tempfile_in(folder)?;
            file.write_all(&binary.image)?;
            // SAFETY: the image is Bise's generated C, which has no initialiser and exports an `Entry`.
            unsafe {
                let library = Library::new(file.path())?;
                Ok(Loaded { function: *library.get::<Entry>(HOST_ENTRY)? as usize, _library: Some(library) })
            }
        };
        let temporary = std::env::temp_dir();
        load_in(&temporary).or_else(|fault| {
            let cause = fault.source().map_or_else(|| fault.to_string(), ToString::to_string);
            load_in(&cache::Cache::Kernels.folder())
                .map_err(|_| error!("cannot load a kernel from {} ({cause}); set TMPDIR", temporary.display()))
        })
    }

    /// Each thread that calls programs keeps its own.
    fn with_scratch(&self, _: Stream, bytes: usize, work: &mut dyn FnMut(u64) -> Result<()>) -> Result<()> {
        thread_local!(static SCRATCH: RefCell<Buffer> = RefCell::default());
        SCRATCH.with_borrow_mut(|scratch| work(scratch.reserve(bytes)? as u64))
    }

    unsafe fn launch(&self, launch: &Launch, arguments: &mut [u64], _: Stream) -> Result<()> {
        let Launch { function, points, tile_bytes, .. } = *launch;
        let blocks = i64::from(launch.blocks);
        // SAFETY: `load` made it of an `Entry`.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(function) };
        thread_local!(static TILES: RefCell<Buffer> = RefCell::default());
        let grain = (POINTS_FOR_A_THREAD.saturating_mul(blocks) / points.max(1)).max(1);
        let fault = Mutex::new(Ok(()));
        pool::for_each(blocks, grain, |blocks| {
            TILES.with_borrow_mut(|tiles| match tiles.reserve(tile_bytes) {
                // SAFETY: the caller vouches for the arguments, and different blocks write different points.
                Ok(tiles) => unsafe { entry(arguments.as_ptr(), blocks.start, blocks.end, tiles) },
                Err(cause) => *crate::lock(&fault) = Err(cause),
            });
        })?;
        crate::lock(&fault).clone()
    }

    fn allocate(&self, bytes: usize, _: Stream) -> Result<u64> {
        // SAFETY: it only allocates.
        match unsafe { libc::calloc(bytes.max(1), 1) } as u64 {
            0 => refuse!("out of memory: BISE_CHECK needs {bytes} more bytes"),
            address => Ok(address),
        }
    }

    unsafe fn free(&self, address: u64, _: Stream) {
        // SAFETY: the address is from `calloc`.
        unsafe { libc::free(address as *mut libc::c_void) }
    }

    unsafe fn copy(&self, from: Range<u64>, to: u64, _: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the places.
        unsafe { (to as *mut u8).copy_from_nonoverlapping(from.start as *const u8, (from.end - from.start) as usize) };
        Ok(())
    }

    unsafe fn read(&self, from: u64, to: &mut [u8], stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the span.
        unsafe { self.copy(from..from + to.len() as u64, to.as_mut_ptr() as u64, stream) }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "only kernels read it")] [u8; 64]);

/// Memory that grows when asked, and keeps no content.
#[derive(Default)]
pub struct Buffer(Vec<CacheLine>);

impl Buffer {
    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<CacheLine>()
    }

    fn reserve(&mut self, bytes: usize) -> Result<*mut u8> {
        if self.bytes() < bytes {
            *self = Self::default();
            let outcome = self.0.try_reserve_exact(bytes.div_ceil(size_of::<CacheLine>()));
            outcome.map_err(|_| error!("out of memory: {bytes} bytes of scratch are needed; use smaller fields"))?;
            SCRATCH_BYTES.add(self.bytes() as u64);
        }
        Ok(self.0.as_mut_ptr().cast())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        SCRATCH_BYTES.subtract(self.bytes() as u64);
    }
}
