//! The local history: a folder with a file for each record.
//!
//! A file is written under a hidden name and renamed, and no two records share a name. So writers need no lock, a
//! killed one leaves no half record, and a damaged file costs that record alone. Names sort by time.

use crate::record::Record;
use crate::{Result, read, text};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub fn default_folder() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let data =
        || variable("XDG_DATA_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/share"));
    variable("BISE_HISTORY").unwrap_or_else(|| data().join("bise/history"))
}

/// Adds a record, in place of an earlier state of it.
pub fn append(folder: &Path, record: &Record) -> Result<PathBuf> {
    std::fs::create_dir_all(folder).map_err(|fault| {
        format!("cannot create the history {}: {fault}; BISE_HISTORY names another folder", folder.display())
    })?;
    let path = folder.join(format!("{}Z-{}.json", record.created.format("%Y%m%dT%H%M%S%.6f"), record.id));
    text::write(&path, record.to_json().as_bytes())?;
    for earlier in files_of(folder, record)?.iter().filter(|file| **file != path) {
        // The record is safe whether or not this works.
        let _ = std::fs::remove_file(earlier);
    }
    Ok(path)
}

/// Adds a record from elsewhere, unless it is there already. It replaces nothing: an edited copy gets a new id.
pub fn adopt(folder: &Path, record: &mut Record) -> Result<()> {
    let stored = files_of(folder, record)?.into_iter().flat_map(|file| read::file(&file, &mut vec![])).flatten().next();
    match stored {
        None => append(folder, record).map(drop),
        Some(stored) if Record { created: record.created, ..stored.clone() } == *record => Ok(()),
        Some(_) => {
            record.name_by_content();
            adopt(folder, record)
        }
    }
}

fn files_of(folder: &Path, record: &Record) -> Result<Vec<PathBuf>> {
    let ending = format!("Z-{}.json", record.id);
    Ok(files(folder)?.into_iter().filter(|file| file.to_string_lossy().ends_with(&ending)).collect())
}

/// The records' files, oldest first.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(fault) if fault.kind() == ErrorKind::NotFound => return Ok(vec![]),
        entries => entries.map_err(|fault| format!("cannot read the history {}: {fault}", folder.display()))?,
    };
    let is_record = |name: &str| name.ends_with(".json") && !name.starts_with('.');
    let entries = entries.flatten().filter(|entry| is_record(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}
