//! The local history: a folder with a file for each record.
//!
//! A file is written under a hidden name and renamed, so a killed writer leaves no half record, and a damaged file
//! costs that record alone. Names sort by time.
//!
//! Writers take no lock, which shared file systems may lack. Two that add one record at once can give it two dates,
//! and so two names. Each looks again after writing, and removes the copies but the newest. The last to write sees
//! them all, and none removes the newest.

use crate::record::Record;
use crate::{Result, draft, read};
use itertools::Itertools;
use std::collections::HashMap;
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
    make(folder)?;
    // A state with an earlier date keeps the name that the record has.
    let earlier = by_id(folder)?.remove(&record.id).into_iter().flatten();
    let path = earlier.fold(path_of(folder, record), PathBuf::max);
    draft::write(&path, record.to_json().as_bytes())?;
    keep_last(by_id(folder)?.remove(&record.id).unwrap_or_default().iter());
    Ok(path)
}

/// Adds records from elsewhere, unless they are there already. It replaces nothing: an edited copy gets a new id.
pub fn adopt(folder: &Path, records: &mut [Record]) -> Result<()> {
    make(folder)?;
    let mut known = by_id(folder)?;
    for record in records.iter_mut() {
        loop {
            let files = known.entry(record.id.clone()).or_default();
            let namesakes = Vec::from_iter(files.iter().filter_map(|file| stored(file)));
            if namesakes.iter().any(|other| is_same(other, record)) {
                break;
            } else if !namesakes.is_empty() {
                record.name_by_content();
                continue;
            }
            let path = path_of(folder, record);
            let json = record.to_json();
            if files.contains(&path) {
                // It is damaged.
                draft::write(&path, json.as_bytes())?;
                break;
            }
            files.push(path.clone());
            if draft::create(&path, json.as_bytes())? {
                break;
            }
        }
    }
    let now = by_id(folder)?;
    for record in records.iter() {
        let files = now.get(&record.id).filter(|files| files.len() > 1).into_iter().flatten();
        keep_last(files.filter(|file| stored(file).is_some_and(|other| is_same(&other, record))));
    }
    Ok(())
}

fn make(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|fault| {
        format!("cannot create the history {}: {fault}; BISE_HISTORY names another folder", folder.display())
    })
}

fn path_of(folder: &Path, record: &Record) -> PathBuf {
    folder.join(format!("{}Z-{}.json", record.created.format("%Y%m%dT%H%M%S%.6f"), record.id))
}

fn stored(file: &Path) -> Option<Record> {
    read::file(file, &mut vec![]).ok()?.into_iter().next()
}

/// A file without a date gets that of its import.
fn is_same(stored: &Record, record: &Record) -> bool {
    Record { created: record.created, ..stored.clone() } == *record
}

fn keep_last<'a>(copies: impl DoubleEndedIterator<Item = &'a PathBuf>) {
    for copy in copies.rev().skip(1) {
        // Another writer may have removed it.
        let _ = std::fs::remove_file(copy);
    }
}

/// Each record's files, oldest first.
fn by_id(folder: &Path) -> Result<HashMap<String, Vec<PathBuf>>> {
    let id = |file: &Path| Some(file.file_stem()?.to_string_lossy().rsplit_once("Z-")?.1.to_owned());
    Ok(files(folder)?.into_iter().filter_map(|file| Some((id(&file)?, file))).into_group_map())
}

/// The records' files, oldest first.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(fault) if fault.kind() == ErrorKind::NotFound => return Ok(vec![]),
        entries => entries.map_err(|fault| format!("cannot read the history {}: {fault}", folder.display()))?,
    };
    let is_record = |name: &str| name.ends_with(".json") && !name.starts_with('.');
    let entries = entries.flatten().filter(|entry| is_record(&entry.file_name().to_string_lossy()));
    Ok(entries.map(|entry| entry.path()).sorted().collect())
}
