//! The kernel cache on disk.
//!
//! An entry is named by a hash of everything that went into it, so none goes stale. It is written under another name
//! and renamed, and it ends with a checksum, so processes need no lock and a damaged entry is just a miss. Failing to
//! write is no error. When the folder outgrows its limit, the entries that were used longest ago go.

use bise_ir::{Result, error};
use itertools::Itertools;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Part of every key.
const FORMAT: &str = "bise kernel cache 1";
const DEFAULT_LIMIT_MB: u64 = 1000;
/// An entry's time of last use is kept to this precision.
const TOUCH_AFTER: Duration = Duration::from_secs(3600);

pub type Key = blake3::Hash;

pub fn key<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
    for part in parts {
        hasher.update(&part.len().to_le_bytes()).update(part);
    }
    hasher.finalize()
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn directory() -> PathBuf {
    let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    variable("BISE_CACHE_DIR").unwrap_or_else(|| shared().unwrap_or_else(std::env::temp_dir).join("bise"))
}

pub fn kernels() -> PathBuf {
    directory().join("kernels")
}

pub fn limit_bytes() -> Result<u64> {
    let Some(text) = variable("BISE_CACHE_LIMIT_MB") else { return Ok(DEFAULT_LIMIT_MB * 1_000_000) };
    let megabytes = text.to_str().and_then(|text| text.trim().parse::<f64>().ok()).filter(|&number| number >= 0.0);
    let megabytes = megabytes.ok_or_else(|| error!("BISE_CACHE_LIMIT_MB must be a number, not {text:?}"))?;
    Ok((megabytes * 1e6) as u64)
}

fn checksum(key: &Key, content: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), content)
}

pub fn get(key: &Key) -> Option<Vec<u8>> {
    let path = kernels().join(key.to_hex().as_str());
    let mut content = fs::read(&path).ok()?;
    let stored = content.split_off(content.len().checked_sub(blake3::OUT_LEN)?);
    if checksum(key, &content) != stored[..] {
        return None;
    }
    let age = fs::metadata(&path).and_then(|entry| entry.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age > TOUCH_AFTER) {
        fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).ok();
    }
    Some(content)
}

pub fn put(key: &Key, content: &[u8]) {
    let write = || -> std::io::Result<()> {
        fs::create_dir_all(kernels())?;
        let everyone = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(everyone).tempfile_in(kernels())?;
        file.write_all(content)?;
        file.write_all(checksum(key, content).as_bytes())?;
        file.persist(kernels().join(key.to_hex().as_str()))?;
        Ok(())
    };
    write().ok();
}

pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    pub used: SystemTime,
}

/// The entries, and what writers that were killed have left. Other files in the folder are not the cache's.
pub fn entries() -> Vec<Entry> {
    let entry = |file: fs::DirEntry| {
        let (name, facts) = (file.file_name().into_string().ok()?, file.metadata().ok()?);
        let is_ours = facts.is_file() && (Key::from_hex(&name).is_ok() || name.starts_with(".tmp"));
        is_ours.then_some(Entry { path: file.path(), bytes: facts.len(), used: facts.modified().ok()? })
    };
    fs::read_dir(kernels()).into_iter().flatten().flatten().filter_map(entry).collect()
}

/// Removes the oldest entries until the rest fit in `limit` bytes.
pub fn trim(limit: u64) -> Result<()> {
    let mut total = 0;
    for entry in entries().into_iter().sorted_by_key(|entry| std::cmp::Reverse(entry.used)) {
        total += entry.bytes.max(1);
        if total > limit
            && let Err(fault) = fs::remove_file(&entry.path)
            && fault.kind() != std::io::ErrorKind::NotFound
        {
            return Err(error!("cannot remove {}: {fault}", entry.path.display()));
        }
    }
    Ok(())
}
