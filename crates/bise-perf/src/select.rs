//! Finds the runs that a user names, in files or in the history. `docs/results.md` lists the forms.

use crate::record::{Case, Record};
use crate::{Result, history, read};
use indexmap::IndexMap;
use itertools::Itertools;
use std::path::{Path, PathBuf};

pub struct Finder {
    folder: PathBuf,
    /// The part of the history that has been read, newest first.
    known: Vec<Record>,
    /// Oldest first.
    unread: Option<Vec<PathBuf>>,
    /// How many runs `history` stands for.
    pub last: usize,
    pub warnings: Vec<String>,
    /// Those that runs were read from.
    pub files: Vec<PathBuf>,
}

impl Finder {
    pub fn new(folder: Option<PathBuf>) -> Self {
        let folder = folder.unwrap_or_else(history::default_folder);
        Self { folder, known: vec![], unread: None, last: usize::MAX, warnings: vec![], files: vec![] }
    }

    /// Each run once, oldest first.
    pub fn find(&mut self, selectors: &[String]) -> Result<Vec<Record>> {
        let mut records = IndexMap::new();
        for selector in selectors {
            let parts =
                if Path::new(selector).exists() { vec![selector.as_str()] } else { selector.split(',').collect() };
            for part in parts {
                self.one(part)?.into_iter().for_each(|found| add(&mut records, found));
            }
        }
        Ok(records.into_values().sorted_by_key(|record| record.created).collect())
    }

    fn one(&mut self, selector: &str) -> Result<Vec<Record>> {
        // A path may have an @ of its own.
        let ends: Vec<_> = selector.match_indices('@').map(|(at, _)| at).chain([selector.len()]).collect();
        let end = ends.iter().rfind(|end| Path::new(&selector[..**end]).exists()).unwrap_or(&ends[0]);
        let (name, filters) = selector.split_at(*end);
        let filters: Vec<_> = filters.split('@').skip(1).collect();
        let back = name.strip_prefix("latest~").and_then(|count| count.parse().ok());

        let runs = if let Some(runs) = self.files(name)? {
            runs
        } else if let Some(back) = back.or((name == "latest").then_some(0usize)) {
            let mut runs = self.newest(back.saturating_add(1), &filters)?;
            if runs.len() <= back {
                let place = self.folder.display();
                return Err(format!("there is no '{selector}': the history {place} has {} such runs", runs.len()));
            }
            runs.split_off(back)
        } else if name == "history" {
            return Ok(self.newest(self.last, &filters)?.into_iter().rev().collect());
        } else {
            let all = self.newest(usize::MAX, &filters)?;
            by_name(all, name)
                .map_err(|fault| format!("'{selector}' {fault} in the history {}", self.folder.display()))?
        };
        if filters.is_empty() {
            return Ok(runs);
        }
        let chosen: Vec<_> = runs.iter().filter_map(|run| filtered(run, &filters)).collect();
        if chosen.is_empty() {
            let cases = runs.iter().flat_map(|run| &run.cases);
            let cases = cases.map(|case| format!("@{}@{}", case.backend, case.experiment)).unique().join(", ");
            return Err(format!("nothing matches '{selector}'; {name} has {cases}"));
        }
        Ok(chosen)
    }

    /// None if `name` is not a file, a folder, a pattern or a numbered run of a file.
    fn files(&mut self, name: &str) -> Result<Option<Vec<Record>>> {
        let path = Path::new(name);
        let paths = if path.is_dir() {
            history::files(path)?
        } else if path.exists() {
            return self.read(path).map(Some);
        } else if let Some((file, number)) = name.rsplit_once('#').filter(|(file, _)| Path::new(file).is_file()) {
            let runs = self.read(Path::new(file))?;
            let run = number.parse::<usize>().ok().and_then(|number| runs.get(number.checked_sub(1)?));
            return Ok(Some(vec![run.ok_or(format!("{file} has runs 1 to {}, not '{number}'", runs.len()))?.clone()]));
        } else if name.contains(['*', '?']) {
            glob::glob(name).map_err(|fault| format!("'{name}' is not a pattern: {fault}"))?.flatten().collect()
        } else {
            return Ok(None);
        };
        let runs: Vec<_> = paths.iter().flat_map(|path| self.read_or_warn(path)).collect();
        if runs.is_empty() {
            return Err(format!("'{name}' holds no file of results that can be read"));
        }
        Ok(Some(runs))
    }

    /// Newest first. Reads no more of the history than it must.
    fn newest(&mut self, count: usize, filters: &[&str]) -> Result<Vec<Record>> {
        if self.unread.is_none() {
            self.unread = Some(history::files(&self.folder)?);
        }
        let (mut runs, mut next) = (vec![], 0);
        while runs.len() < count {
            if let Some(run) = self.known.get(next) {
                runs.extend(filtered(run, filters));
                next += 1;
            } else if let Some(path) = self.unread.as_mut().and_then(Vec::pop) {
                let found = self.read_or_warn(&path);
                self.known.extend(found.into_iter().rev());
            } else {
                break;
            }
        }
        Ok(runs)
    }

    fn read(&mut self, path: &Path) -> Result<Vec<Record>> {
        read::file(path, &mut self.warnings).inspect(|_| self.files.push(path.to_owned()))
    }

    fn read_or_warn(&mut self, path: &Path) -> Vec<Record> {
        self.read(path).unwrap_or_else(|fault| {
            // A writer may have removed a second copy meanwhile.
            self.warnings.extend(path.symlink_metadata().is_ok().then(|| format!("skipped {fault}")));
            vec![]
        })
    }
}

/// `records` are by their ids.
fn add(records: &mut IndexMap<String, Record>, mut found: Record) {
    let Some(same) = records.get_mut(&found.id) else {
        records.insert(found.id.clone(), found);
        return;
    };
    // Two selectors may choose different cases of one run.
    let mut merged = same.clone();
    merged.cases.extend(found.cases.iter().filter(|case| !same.cases.contains(case)).cloned());
    if merged.validate().is_ok() && merged.commits == found.commits {
        *same = merged;
    } else {
        // It is an edited copy.
        found.name_by_content();
        add(records, found);
    }
}

fn filtered(run: &Record, filters: &[&str]) -> Option<Record> {
    let matches =
        |case: &Case| filters.iter().all(|filter| [&case.backend, &case.experiment, case.mode()].contains(filter));
    (filters.is_empty() || run.cases.iter().any(matches)).then(|| {
        let mut run = run.clone();
        run.cases.retain(matches);
        run
    })
}

/// `runs` are newest first.
fn by_name(mut runs: Vec<Record>, name: &str) -> Result<Vec<Record>> {
    let is_labelled = |run: &Record| run.label.as_deref() == Some(name);
    if runs.iter().any(is_labelled) {
        runs.retain(is_labelled);
        return Ok(runs);
    }
    let on_branch = runs.iter().filter_map(Record::commit).find(|commit| commit.branch.as_deref() == Some(name));
    let start = on_branch.map_or(name, |commit| &commit.id).to_lowercase();
    let fits = |id: &&String| id.to_lowercase().starts_with(&start) && (start.len() >= 4 || id.len() == start.len());
    let ids = |run: &Record| -> Vec<String> {
        run.commits.values().map(|commit| &commit.id).chain([&run.id]).filter(fits).cloned().collect()
    };
    runs.retain(|run| !ids(run).is_empty());
    match runs.iter().flat_map(ids).unique().count() {
        0 => return Err("is not a file, nor a label, branch, commit or run".into()),
        1 => {}
        several => return Err(format!("is the start of {several} commits or runs")),
    }
    // A changed tree is not that commit.
    let is_clean = |run: &Record| run.commits.values().all(|commit| !commit.dirty || !fits(&&commit.id));
    if runs.iter().any(is_clean) {
        runs.retain(is_clean);
    }
    Ok(runs)
}
