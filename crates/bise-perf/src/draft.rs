//! Files that are written whole or not at all: under a hidden name, and then renamed.

use crate::Result;
use std::fs::{OpenOptions, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Dropping it leaves the file as it was.
pub struct Draft {
    pub file: BufWriter<NamedTempFile>,
    target: PathBuf,
}

impl Draft {
    /// Makes the folder. A link stays a link, and a file keeps its permissions.
    pub fn of(path: &Path) -> io::Result<Self> {
        if is_stream(path) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if let Ok(old) = target.metadata() {
            // Some file systems have no permissions to set.
            let _ = file.as_file().set_permissions(old.permissions());
        }
        Ok(Self { file: BufWriter::new(file), target })
    }

    pub fn replace(self) -> io::Result<()> {
        Ok(stored(self.file)?.persist(&self.target).map(drop)?)
    }
}

fn stored(file: BufWriter<NamedTempFile>) -> io::Result<NamedTempFile> {
    let file = file.into_inner()?;
    file.as_file().sync_all().map(|()| file)
}

/// A rename would put a file in place of a device or a pipe, or of a log that standard output is appended to.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = match is_stream(path) {
        true => OpenOptions::new().append(true).open(path).and_then(|mut stream| stream.write_all(bytes)),
        false => Draft::of(path).and_then(|mut draft| draft.file.write_all(bytes).and_then(|()| draft.replace())),
    };
    written.map_err(|fault| unwritable(path, fault))
}

/// False if there is such a file, which stays.
pub fn create(path: &Path, bytes: &[u8]) -> Result<bool> {
    let create = |Draft { mut file, target }| {
        file.write_all(bytes)?;
        match stored(file)?.persist_noclobber(&target) {
            Ok(_) => Ok(true),
            Err(fault) if fault.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            // The file system has no links, so only a plain rename is left.
            Err(fault) => Ok(fault.file.persist(&target).map(|_| true)?),
        }
    };
    Draft::of(path).and_then(create).map_err(|fault| unwritable(path, fault))
}

pub fn unwritable(path: &Path, fault: io::Error) -> String {
    format!("cannot write {}: {fault}", path.display())
}
