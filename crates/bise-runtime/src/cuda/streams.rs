//! The caller's streams: it may be capturing one in a graph, or go on with another than Bise's work is on.

use super::Device;
use super::status::check;
use crate::{Driver, Stream};
use bise_cuda::{self as sys, CUresult};
use bise_ir::{Result, refuse};
use std::ptr::null_mut;

impl Stream {
    /// In the current context.
    pub(super) fn is_capturing(self) -> Result<bool> {
        let none = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut capture = none;
        // SAFETY: the stream is the caller's, and `capture` is a valid place for the result.
        match unsafe { sys::cuStreamIsCapturing(self.0 as sys::CUstream, &mut capture) } {
            // A launch would get this too, and would break the capture.
            status @ CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => check(status, "use the GPU").map(|()| false),
            // The launch reports any other fault.
            status => Ok(status == CUresult::CUDA_SUCCESS && capture != none),
        }
    }
}

/// While the result lives, this thread may allocate and load without breaking an unrelated capture.
pub fn beside_captures() -> impl Drop {
    let exchange = |mut mode| {
        // SAFETY: the mode is a valid place for the result.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
        mode
    };
    scopeguard::guard(exchange(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED), move |old| _ = exchange(old))
}

pub fn require_no_capture(stream: Stream, device: &Device, used: Stream) -> Result<()> {
    let mut context = null_mut();
    // SAFETY: `context` is a valid place for the result.
    check(unsafe { sys::cuCtxGetCurrent(&mut context) }, "use the GPU")?;
    let is_elsewhere = !context.is_null() && context as usize != device.context;
    let is_own_captured = !context.is_null() && (is_elsewhere || stream != used) && stream.is_capturing()?;
    let is_used_captured = device.is_capturing(used);
    if is_elsewhere {
        // SAFETY: it is the caller's context.
        check(unsafe { sys::cuCtxSetCurrent(context) }, "use the GPU")?;
    }
    if is_own_captured || is_used_captured? {
        refuse!("a stream's capture began after a whole step's first call; begin it before the step, or after it");
    }
    Ok(())
}

pub fn on_behalf_of(stream: Stream, device: &Device, used: Stream, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (mut context, mut event, doing) = (null_mut(), null_mut(), "order two streams");
    // SAFETY: `context` is a valid place for the result.
    check(unsafe { sys::cuCtxGetCurrent(&mut context) }, "use the GPU")?;
    let outcome = work();
    if stream == used && (context.is_null() || context as usize == device.context) {
        return outcome;
    }
    // The caller may have waited for the work's stream already, when the work was only recorded.
    device.enter()?;
    // SAFETY: the streams are the caller's, and the driver keeps the event until the wait has ended.
    unsafe {
        check(sys::cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32), doing)?;
        let statuses = [
            sys::cuEventRecord(event, used.0 as sys::CUstream),
            if context.is_null() { CUresult::CUDA_SUCCESS } else { sys::cuCtxSetCurrent(context) },
            sys::cuStreamWaitEvent(stream.0 as sys::CUstream, event, 0),
            sys::cuEventDestroy_v2(event),
        ];
        outcome.and(statuses.into_iter().try_for_each(|status| check(status, doing)))
    }
}
