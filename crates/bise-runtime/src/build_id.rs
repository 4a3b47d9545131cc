//! Tells builds of Bise apart. Under one version number, two may plan or encode a program differently.

use crate::cache::{self, Key};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

/// A hash of the file that this code was loaded from, if that can be read.
///
/// Ask as soon as it is loaded, since another build may take the file's place.
pub fn build_id() -> Option<Key> {
    static ID: OnceLock<Option<Key>> = OnceLock::new();
    *ID.get_or_init(|| {
        // SAFETY: zeros are a valid `Dl_info`, and the name that the loader gives lives as long as this code.
        let path = unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let is_found = libc::dladdr(build_id as *const libc::c_void, &mut found) != 0 && !found.dli_fname.is_null();
            is_found.then(|| CStr::from_ptr(found.dli_fname))?
        };
        Some(cache::key([&std::fs::read(OsStr::from_bytes(path.to_bytes())).ok()?[..]]))
    })
}
