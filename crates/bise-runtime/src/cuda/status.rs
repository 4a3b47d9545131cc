//! The driver's answers as errors that say what to do.

use bise_cuda::CUresult;
use bise_ir::{Result, refuse};

pub fn check(status: CUresult, doing: &str) -> Result<()> {
    use CUresult::*;
    let advice = match status {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_INVALID_DEVICE => {
            "no such GPU is visible; check CUDA_VISIBLE_DEVICES, or use bise.cpu"
        }
        CUDA_ERROR_OUT_OF_MEMORY => {
            "the GPU is out of memory; free some, as with cupy.get_default_memory_pool().free_all_blocks()"
        }
        CUDA_ERROR_INVALID_IMAGE | CUDA_ERROR_NO_BINARY_FOR_GPU | CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
            "the NVIDIA driver is older than NVRTC; update it, or install the extra for its CUDA version"
        }
        CUDA_ERROR_NOT_INITIALIZED => "CUDA does not survive a fork; start processes with the 'spawn' method",
        CUDA_ERROR_STUB_LIBRARY => {
            "only the toolkit's stub of libcuda was found; install an NVIDIA driver, or use bise.cpu"
        }
        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => {
            "the default stream cannot be used while a blocking stream is captured; make that one the current stream"
        }
        CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED | CUDA_ERROR_STREAM_CAPTURE_INVALIDATED => {
            "a stream is being captured; make the same call once before the capture begins"
        }
        _ => "run 'bise doctor'",
    };
    refuse!("cannot {doing} ({status:?}): {advice}")
}
