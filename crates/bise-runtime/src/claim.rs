//! Lets one of the processes that miss an entry make it, while the others wait.
//!
//! A claim is a lock on a file, so it ends with its process. It only saves work: where there are no locks, or the
//! folder cannot be written, each process makes the entry.

use crate::Cancel;
use crate::progress::Doing;
use bise_ir::Result;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(10);
/// The holder may have been stopped.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub struct Claim {
    held: Option<(File, PathBuf)>,
    _doing: Doing,
}

fn open(path: &Path) -> Option<File> {
    fs::create_dir_all(path.parent()?).ok()?;
    // NFS locks only what is open for writing, and another user's claim may not be.
    File::options().read(true).write(true).create(true).truncate(false).open(path).or_else(|_| File::open(path)).ok()
}

/// Whether another's lock stands in the way of `operation`.
fn is_refused(file: &File, operation: i32) -> bool {
    // SAFETY: the descriptor is open.
    let status = unsafe { libc::flock(file.as_raw_fd(), operation | libc::LOCK_NB) };
    status != 0 && std::io::Error::last_os_error().kind() == ErrorKind::WouldBlock
}

impl Claim {
    /// Who has had to wait gets no lock. If the holder could store nothing, all then work at once and not in turn.
    pub(crate) fn new(path: Option<PathBuf>, work: &str, cancel: &Cancel) -> Result<Self> {
        let mut held = path.and_then(|path| Some((open(&path)?, path)));
        if let Some((file, _)) = held.take_if(|(file, _)| is_refused(file, libc::LOCK_EX)) {
            let _waiting = Doing::new(&format!("waiting for another process, which is {work}"))?;
            let began = Instant::now();
            while is_refused(&file, libc::LOCK_SH) && began.elapsed() < LONGEST_WAIT {
                cancel.check()?;
                std::thread::sleep(POLL);
            }
        }
        Ok(Self { held, _doing: Doing::new(work)? })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some((file, path)) = &self.held {
            fs::remove_file(path).ok();
            // Closing would not do, since a forked child may have it open too.
            is_refused(file, libc::LOCK_UN);
        }
    }
}
