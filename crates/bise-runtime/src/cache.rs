//! The caches on disk, each in a folder of its own.
//!
//! An entry is named by a hash of everything that went into it, so none goes stale. It is written under another name
//! and renamed, and it ends with a checksum, so readers need no lock and a damaged entry is just a miss. Failing to
//! write is no error. When a folder outgrows its limit, the entries that were used longest ago go.

use crate::Cancel;
use crate::claim::Claim;
use bise_ir::{Result, error};
use itertools::Itertools;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

/// Part of every key.
const FORMAT: &str = "bise kernel cache 1";
const DEFAULT_LIMIT_MB: u64 = 1000;
/// An entry's time of last use is kept to this precision.
const TOUCH_AFTER: Duration = Duration::from_secs(3600);
/// Trimming reads the whole folder. A process does it at its first write, and after each such part of the limit.
const TRIMS_PER_LIMIT: u64 = 100;
/// Starts the names of drafts and claims, which a process that is killed leaves behind.
const PASSING: &str = ".tmp";

pub type Key = blake3::Hash;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cache {
    Kernels,
    /// What GT4Py's front end and lowering make of a definition.
    Programs,
    /// Of programs and of whole steps.
    Plans,
    /// Static fields. Python reads, writes and trims these entries, which are mapped and not copied.
    Static,
}

pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    pub used: SystemTime,
}

pub fn key<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
    for part in parts {
        hasher.update(&part.len().to_le_bytes()).update(part);
    }
    hasher.finalize()
}

/// For a key, or for an entry whose key has the build's id, since another build may encode it differently.
pub(crate) fn encode(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|fault| error!("internal error: cannot encode a plan: {fault}"))
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn directory() -> PathBuf {
    let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    variable("BISE_CACHE_DIR").unwrap_or_else(|| shared().unwrap_or_else(std::env::temp_dir).join("bise"))
}

/// For each cache but that of static fields.
pub fn limit_bytes() -> Result<u64> {
    let Some(text) = variable("BISE_CACHE_LIMIT_MB") else { return Ok(DEFAULT_LIMIT_MB * 1_000_000) };
    let megabytes = text.to_str().and_then(|text| text.trim().parse::<f64>().ok()).filter(|&number| number >= 0.0);
    let megabytes = megabytes.ok_or_else(|| error!("BISE_CACHE_LIMIT_MB must be a number, not {text:?}"))?;
    Ok((megabytes * 1e6) as u64)
}

fn checksum(key: &Key, content: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), content)
}

impl Cache {
    pub const ALL: [Self; 4] = [Self::Kernels, Self::Programs, Self::Plans, Self::Static];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::Programs => "programs",
            Self::Plans => "plans",
            Self::Static => "static",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|cache| cache.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| error!("there is no cache '{name}'; there are {}", Self::ALL.map(Self::name).join(", ")))
    }

    pub fn folder(self) -> PathBuf {
        directory().join(self.name())
    }

    /// One that `BISE_CACHE_OFF` names is neither read nor written.
    pub fn is_on(self) -> Result<bool> {
        let Some(text) = variable("BISE_CACHE_OFF") else { return Ok(true) };
        let mut is_on = true;
        for name in text.to_string_lossy().split([',', ' ']).filter(|name| !name.is_empty()) {
            let is_named = name.eq_ignore_ascii_case("all")
                || self == Self::named(name).map_err(|fault| error!("BISE_CACHE_OFF: {fault}, or all"))?;
            is_on &= !is_named;
        }
        Ok(is_on)
    }

    pub fn get(self, key: &Key) -> Option<Vec<u8>> {
        self.is_on().ok().filter(|&is_on| is_on)?;
        let path = self.folder().join(key.to_hex().as_str());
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

    /// Fails only for a variable that makes no sense.
    pub fn put(self, key: &Key, content: &[u8]) -> Result<()> {
        static UNTRIMMED_BYTES: [AtomicU64; Cache::ALL.len()] =
            [const { AtomicU64::new(u64::MAX / 2) }; Cache::ALL.len()];
        let limit = limit_bytes()?;
        if !self.is_on()? {
            return Ok(());
        }
        let folder = self.folder();
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&folder)?;
            let everyone = std::os::unix::fs::PermissionsExt::from_mode(0o666);
            let mut file = tempfile::Builder::new().prefix(PASSING).permissions(everyone).tempfile_in(&folder)?;
            file.write_all(content)?;
            file.write_all(checksum(key, content).as_bytes())?;
            file.persist(folder.join(key.to_hex().as_str()))?;
            Ok(())
        };
        write().ok();
        let untrimmed = &UNTRIMMED_BYTES[self as usize];
        let bytes = (content.len() + blake3::OUT_LEN) as u64;
        if untrimmed.fetch_add(bytes, Relaxed) + bytes > limit / TRIMS_PER_LIMIT {
            untrimmed.store(0, Relaxed);
            self.trim(limit).ok();
        }
        Ok(())
    }

    /// Waits while another process or thread is making this entry. Look again before making it.
    /// `work` says what that takes, as in "compiling a kernel".
    pub fn claim(self, key: &Key, work: &str, cancel: &Cancel) -> Result<Claim> {
        let path = self.is_on()?.then(|| self.folder().join(format!("{PASSING}{key}")));
        Claim::new(path, work, cancel)
    }

    /// The entry, which `make` gives if the cache lacks it. Of those who want it at one time, one makes it.
    pub fn get_or_make(
        self,
        key: &Key,
        work: &str,
        cancel: &Cancel,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        self.get_or_claim_and_make(key, || self.claim(key, work, cancel), make)
    }

    /// The same for a caller that waits for the [`Self::claim`] in its own way, and has errors of its own.
    pub fn get_or_claim_and_make<Fault: From<bise_ir::Error>>(
        self,
        key: &Key,
        claim: impl FnOnce() -> std::result::Result<Claim, Fault>,
        make: impl FnOnce() -> std::result::Result<Vec<u8>, Fault>,
    ) -> std::result::Result<Vec<u8>, Fault> {
        if let Some(content) = self.get(key) {
            return Ok(content);
        }
        let _claim = claim()?;
        if let Some(content) = self.get(key) {
            return Ok(content);
        }
        let content = make()?;
        self.put(key, &content)?;
        Ok(content)
    }

    /// The entries, and what writers that were killed have left. Other files in the folder are not the cache's.
    pub fn entries(self) -> Vec<Entry> {
        let entry = |file: fs::DirEntry| {
            let (name, facts) = (file.file_name().into_string().ok()?, file.metadata().ok()?);
            let is_entry = if self == Self::Static { name.ends_with(".fields") } else { Key::from_hex(&name).is_ok() };
            let is_ours = facts.is_file() && (is_entry || name.starts_with(PASSING));
            is_ours.then_some(Entry { path: file.path(), bytes: facts.len(), used: facts.modified().ok()? })
        };
        fs::read_dir(self.folder()).into_iter().flatten().flatten().filter_map(entry).collect()
    }

    /// Removes the oldest entries until the rest fit in `limit` bytes.
    pub fn trim(self, limit: u64) -> Result<()> {
        let mut total = 0;
        for entry in self.entries().into_iter().sorted_by_key(|entry| std::cmp::Reverse(entry.used)) {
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
}
