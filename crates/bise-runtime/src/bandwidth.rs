//! Measures the host's memory, on the threads that run kernels.

use crate::pool;
use bise_ir::Result;
use std::sync::Mutex;
use std::time::Instant;

/// Source and target together are far larger than a cache.
const CHUNKS: usize = 512;
const CHUNK_ELEMENTS: usize = 1 << 17;
const REPEATS: usize = 5;

/// Bytes read plus bytes written for each second of a copy: the median of a few.
pub fn host_copy_bandwidth() -> Result<f64> {
    let chunks: Vec<_> = (0..CHUNKS).map(|_| Mutex::new((Vec::<u64>::new(), Vec::new()))).collect();
    let copy = || {
        let began = Instant::now();
        pool::for_each(CHUNKS as i64, 1, |numbers| {
            for number in numbers {
                let (source, target) = &mut *crate::lock(&chunks[number as usize]);
                source.resize(CHUNK_ELEMENTS, 1);
                target.clone_from(source);
            }
        })?;
        Ok(began.elapsed().as_secs_f64())
    };
    // The first pass maps the pages.
    copy()?;
    let mut seconds = (0..REPEATS).map(|_| copy()).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok((2 * 8 * CHUNKS * CHUNK_ELEMENTS) as f64 / seconds[REPEATS / 2])
}
