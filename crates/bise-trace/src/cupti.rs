//! Records what CUDA does in this process, with CUPTI's activity interface.
//!
//! CUPTI adds to its records from release to release, but only at their ends. The offsets here are those of the
//! headers of CUDA 12.0, 12.9, 13.0 and 13.5, which agree on them.

use crate::event::Shape;
use crate::{Detail, Event, Kind, Name, Result, names};
use libloading::Library;
use rustc_hash::FxHashMap;
use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::null;
use std::sync::{Mutex, MutexGuard, PoisonError};

// Values of `CUpti_ActivityKind`.
const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const DRIVER: u32 = 4;
const RUNTIME: u32 = 5;
const KERNEL: u32 = 10;
const OVERHEAD: u32 = 17;
const PEER_MEMCPY: u32 = 22;
const MEMORY: u32 = 49;
const NEEDED: [u32; 5] = [KERNEL, MEMCPY, MEMSET, DRIVER, RUNTIME];
const WELCOME: [u32; 3] = [PEER_MEMCPY, MEMORY, OVERHEAD];

const SYSTEM_THREAD_IDS: u32 = 1;
const FORCED_FLUSH: u32 = 1;
const BUFFER_WORDS: usize = 1 << 20;

type Status = u32;
type Requested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Completed = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

#[derive(Clone, Copy)]
struct Api {
    register: unsafe extern "C" fn(Requested, Completed) -> Status,
    enable: unsafe extern "C" fn(u32) -> Status,
    disable: unsafe extern "C" fn(u32) -> Status,
    flush: unsafe extern "C" fn(u32) -> Status,
    thread_ids: unsafe extern "C" fn(u32) -> Status,
    next: unsafe extern "C" fn(*mut u8, usize, *mut *const u8) -> Status,
    dropped: unsafe extern "C" fn(*mut c_void, u32, *mut usize) -> Status,
    timestamp: unsafe extern "C" fn(*mut u64) -> Status,
    callback_name: unsafe extern "C" fn(u32, u32, *mut *const c_char) -> Status,
    describe: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
}

impl Api {
    /// The library stays loaded, since the driver keeps calling into it.
    fn load(path: &Path) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of `cupti.h`.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok(Self {
                register: *library.get("cuptiActivityRegisterCallbacks")?,
                enable: *library.get("cuptiActivityEnable")?,
                disable: *library.get("cuptiActivityDisable")?,
                flush: *library.get("cuptiActivityFlushAll")?,
                thread_ids: *library.get("cuptiSetThreadIdType")?,
                next: *library.get("cuptiActivityGetNextRecord")?,
                dropped: *library.get("cuptiActivityGetNumDroppedRecords")?,
                timestamp: *library.get("cuptiGetTimestamp")?,
                callback_name: *library.get("cuptiGetCallbackName")?,
                describe: *library.get("cuptiGetResultString")?,
            })
        }
    }

    fn check(&self, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: `name` is a local, which is left null or points to a static string.
        let name = unsafe {
            (self.describe)(status, &mut name);
            text(name)
        };
        Err(format!("CUPTI answers with error {status}, {name}"))
    }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    if pointer.is_null() { "unknown".into() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

#[derive(Default)]
pub struct Recording {
    pub events: Vec<Event>,
    /// Records for which CUPTI had no room, or no times.
    pub lost: usize,
}

struct Collector {
    api: Api,
    recording: Recording,
    calls: FxHashMap<(u32, u32), (Kind, Name)>,
}

/// CUPTI's callbacks take no argument of ours.
fn collector() -> MutexGuard<'static, Option<Collector>> {
    static COLLECTOR: Mutex<Option<Collector>> = Mutex::new(None);
    COLLECTOR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// CUPTI records for as long as this lives. A process has at most one.
pub struct Session(Api);

impl Session {
    pub fn start(library: &Path) -> Result<Self> {
        let api = Api::load(library).map_err(|fault| {
            let cause = std::error::Error::source(&fault).map_or_else(|| fault.to_string(), ToString::to_string);
            format!("CUPTI does not load ({cause})")
        })?;
        match &mut *collector() {
            Some(_) => return Err("a trace is being recorded already".into()),
            none => *none = Some(Collector { api, recording: Recording::default(), calls: FxHashMap::default() }),
        }
        let session = Self(api);
        // SAFETY: the callbacks are functions of this library, and the rest are plain numbers.
        unsafe {
            api.check((api.register)(requested, completed))?;
            api.check((api.thread_ids)(SYSTEM_THREAD_IDS))?;
            NEEDED.into_iter().try_for_each(|kind| api.check((api.enable)(kind)))?;
            WELCOME.into_iter().for_each(|kind| _ = (api.enable)(kind));
        }
        Ok(session)
    }

    /// On the clock of the records.
    pub fn now(&self) -> i64 {
        let mut nanoseconds = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (self.0.timestamp)(&mut nanoseconds) };
        nanoseconds as i64
    }

    /// The device must be idle.
    pub fn stop(self) -> Result<Recording> {
        // SAFETY: it takes a plain number.
        self.0.check(unsafe { (self.0.flush)(FORCED_FLUSH) })?;
        Ok(collector().as_mut().map(|collector| std::mem::take(&mut collector.recording)).unwrap_or_default())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: they take plain numbers.
        unsafe {
            NEEDED.into_iter().chain(WELCOME).for_each(|kind| _ = (self.0.disable)(kind));
            (self.0.flush)(FORCED_FLUSH);
        }
        *collector() = None;
    }
}

unsafe extern "C" fn requested(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    // Words, because the records must be aligned to them.
    let words = Box::into_raw(vec![0_u64; BUFFER_WORDS].into_boxed_slice());
    // SAFETY: CUPTI passes three places for the results.
    unsafe { (*buffer, *bytes, *most_records) = (words.cast(), 8 * BUFFER_WORDS, 0) };
}

unsafe extern "C" fn completed(context: *mut c_void, stream: u32, buffer: *mut u8, bytes: usize, valid_bytes: usize) {
    if buffer.is_null() {
        return;
    }
    // SAFETY: the buffer is one of `requested`'s, which CUPTI is done with, and CUPTI itself finds the records in it.
    unsafe {
        if let Some(collector) = collector().as_mut() {
            let (mut record, mut dropped) = (null(), 0);
            while valid_bytes > 0 && (collector.api.next)(buffer, valid_bytes, &mut record) == 0 {
                match collector.decode(record) {
                    Some(event) if event.start <= 0 || event.end < event.start => collector.recording.lost += 1,
                    event => collector.recording.events.extend(event),
                }
            }
            (collector.api.dropped)(context, stream, &mut dropped);
            collector.recording.lost += dropped;
        }
        drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), bytes / 8)));
    }
}

impl Collector {
    /// # Safety
    /// `record` points to a whole activity record.
    unsafe fn decode(&mut self, record: *const u8) -> Option<Event> {
        let number = |offset: usize, bytes: usize| {
            let mut value = [0; 8];
            // SAFETY: each offset below lies in the record of its kind. CUDA runs only on little-endian machines.
            unsafe { record.add(offset).copy_to_nonoverlapping(value.as_mut_ptr(), bytes) };
            u64::from_le_bytes(value)
        };
        let (word, long) = (|offset| number(offset, 4), |offset| number(offset, 8));
        let linked =
            |lane, correlation| Detail { lane: word(lane), correlation: Some(word(correlation)), ..Detail::default() };
        let (kind, name, [start, end], detail) = match word(0) as u32 {
            KERNEL => {
                let product = |x| word(x).saturating_mul(word(x + 4)).saturating_mul(word(x + 8));
                let (registers, shared_bytes) = (number(6, 2), word(76) + word(80));
                let shape = Some(Shape { blocks: product(52), threads: product(64), registers, shared_bytes });
                // SAFETY: this member is the kernel's name, which CUPTI keeps.
                let name = names::kernel(&unsafe { text(long(104) as *const c_char) });
                (Kind::Kernel, name, [16, 24], Detail { shape, ..linked(48, 92) })
            }
            kind @ (MEMCPY | PEER_MEMCPY | MEMSET) => {
                let name = if kind == MEMSET { names::FILL } else { names::copy(number(4, 1)) };
                let detail = linked(40, if kind == PEER_MEMCPY { 60 } else { 44 });
                (Kind::Copy, name.into(), [16, 24], Detail { bytes: Some(long(8)), ..detail })
            }
            kind @ (DRIVER | RUNTIME) => {
                let (kind, name) = self.call(if kind == DRIVER { 1 } else { 2 }, word(4) as u32);
                (kind, name, [8, 16], linked(28, 32))
            }
            MEMORY => {
                let name = if word(4) == 1 { names::ALLOCATED } else { names::FREED };
                (Kind::Memory, name.into(), [32, 32], Detail { bytes: Some(long(24)), ..Detail::default() })
            }
            // The other overheads, such as loading a kernel, are the driver's, and part of the call that causes them.
            OVERHEAD if matches!(word(4) >> 16, 1..=3 | 7) => {
                let lane = if word(8) == 2 { word(16) } else { 0 };
                (Kind::Overhead, "CUPTI".into(), [24, 32], Detail { lane, ..Detail::default() })
            }
            _ => return None,
        };
        Some(Event { kind, name, start: long(start) as i64, end: long(end) as i64, detail })
    }

    fn call(&mut self, domain: u32, id: u32) -> (Kind, Name) {
        let look_up = || {
            let mut name = null();
            // SAFETY: `name` is a local, which is left null or points to a static string.
            names::api(&unsafe {
                (self.api.callback_name)(domain, id, &mut name);
                text(name)
            })
        };
        self.calls.entry((domain, id)).or_insert_with(look_up).clone()
    }
}
