//! What the runtime asks of a processor. The host's answers are in `host.rs`, and a GPU's in `cuda/`.

use crate::Binary;
use bise_ir::Result;
use bise_plan::Machine;
use libloading::Library;
use std::ops::Range;

/// A queue of work, such as a `CUstream`. The host has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stream(pub usize);

/// A kernel's handle, which is valid while this lives.
pub struct Loaded {
    pub function: usize,
    pub _library: Option<Library>,
}

/// A kernel, with the sizes that its plan gives it.
#[derive(Clone, Copy)]
pub struct Launch {
    pub function: usize,
    pub blocks: u32,
    pub threads: u32,
    pub points: i64,
    pub tile_bytes: usize,
    /// Whether it waits for the one kernel that it follows itself.
    pub starts_early: bool,
}

/// A launch, and the earlier ones that it follows.
pub type Ordered = (Launch, Vec<usize>);

/// Launches that the driver takes as one, again and again.
pub trait Replay: Send {
    /// `places` are the addresses among the arguments, and `key` decides all of them.
    ///
    /// # Safety
    /// As for [`Driver::launch`], for each kernel. It runs inside [`Driver::with_scratch`].
    unsafe fn launch(
        &mut self,
        key: Vec<u64>,
        places: Vec<u64>,
        arguments: Vec<Vec<u64>>,
        stream: Stream,
    ) -> Result<()>;

    /// Launches again what had this key, and says whether it still could.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn repeat(&mut self, key: &[u64], stream: Stream) -> Result<bool>;
}

pub trait Driver: Sync {
    fn machine(&self) -> Machine;

    fn load(&self, name: &str, binary: &Binary) -> Result<Loaded>;

    /// Lends `work` the address of scratch memory. Launches are made in there.
    fn with_scratch(&self, stream: Stream, bytes: usize, work: &mut dyn FnMut(u64) -> Result<()>) -> Result<()>;

    /// # Safety
    /// The kernel is loaded, the arguments are those of its plan, and the fields' memory is valid until it has run.
    unsafe fn launch(&self, launch: &Launch, arguments: &mut [u64], stream: Stream) -> Result<()>;

    /// `None` if launching them one by one does as well.
    fn replay(&self, _launches: Vec<Ordered>) -> Option<Box<dyn Replay>> {
        None
    }

    /// Whether what is launched on `stream` goes into a graph of the caller's.
    fn is_capturing(&self, _stream: Stream) -> Result<bool> {
        Ok(false)
    }

    /// Refuses to launch work on `used` that was recorded before it, or the caller's `stream`, began to be captured.
    fn require_no_capture(&self, _stream: Stream, _used: Stream) -> Result<()> {
        Ok(())
    }

    /// Runs `work`, which launches on `used`, for a caller that goes on with its own device and with `stream`.
    fn on_behalf_of(&self, _stream: Stream, _used: Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        work()
    }

    /// This and the operations below serve checks. Each waits for the stream.
    fn allocate(&self, bytes: usize, stream: Stream) -> Result<u64>;

    /// # Safety
    /// The address is from [`Self::allocate`], and is not used afterwards.
    unsafe fn free(&self, address: u64, stream: Stream);

    /// # Safety
    /// Both places are alive, and do not overlap.
    unsafe fn copy(&self, from: Range<u64>, to: u64, stream: Stream) -> Result<()>;

    /// # Safety
    /// As many bytes as `to` has are alive at `from`.
    unsafe fn read(&self, from: u64, to: &mut [u8], stream: Stream) -> Result<()>;
}
