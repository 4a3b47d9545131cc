//! Gathers the launches that a pattern selects into kernels, and keeps a typical launch of each.
//!
//! A kernel here is a name with one grid and block. It stands for itself through one real launch, because means of
//! ratios would not multiply to the mean time.

use super::launch::Launch;
use crate::names::{self, MOST_NAMED, some_of};
use bise_ir::{Result, refuse};
use indexmap::{IndexMap, IndexSet};

/// These bound the memory.
const MOST_KERNELS: usize = 50_000;
const MOST_KEPT_BYTES: usize = 1 << 27;
const MOST_SAMPLES: usize = 32;

#[derive(Default)]
pub struct Kernel {
    /// Evenly spaced over the launches; after `Selection::finish`, the one of median duration alone.
    samples: Vec<Launch>,
    stride: u64,
    /// Launches, and summaries of several.
    entries: u64,
    /// Tells it from the others of its selection.
    pub label: String,
    pub launches: u64,
    pub total_seconds: f64,
    pub shortest: f64,
    pub longest: f64,
}

impl Kernel {
    pub fn launch(&self) -> &Launch {
        &self.samples[0]
    }

    /// A pattern that selects this kernel's launch alone.
    pub fn address(&self) -> String {
        format!("{}@{}", self.label, self.launch().id)
    }
}

#[derive(Default)]
pub struct Selection {
    typed: String,
    pattern: String,
    id: Option<u64>,
    best_fit: usize,
    kernels: IndexMap<(String, String), Kernel>,
    kept_bytes: usize,
    /// The launches that fit and failed, and the first of their names.
    failed: (u64, IndexSet<String>),
    /// For the message if nothing fits.
    others: IndexSet<String>,
}

impl Selection {
    /// A pattern is a name or a part of one, then optionally `@` and a launch's ID. None selects all.
    pub fn new(typed: Option<&str>) -> Self {
        let whole = typed.unwrap_or("");
        let with_id = whole.rsplit_once('@').and_then(|(name, id)| Some((name, Some(id.parse().ok()?))));
        let (pattern, id) = with_id.unwrap_or((whole, None));
        let pattern = names::demangled(pattern);
        Self { typed: whole.to_owned(), pattern, id, best_fit: usize::MAX, ..Self::default() }
    }

    pub fn offer(&mut self, launch: &Launch) -> Result<()> {
        let fit = names::fit(&self.pattern, &launch.name).filter(|_| self.id.is_none_or(|id| id == launch.id));
        let Some(fit) = fit.filter(|fit| *fit <= self.best_fit) else {
            if self.others.len() <= MOST_NAMED {
                self.others.insert(names::short(&launch.name).to_owned());
            }
            return Ok(());
        };
        if fit < self.best_fit {
            (self.best_fit, self.kept_bytes) = (fit, 0);
            self.kernels.clear();
            self.failed = Default::default();
        }
        if launch.has_failed {
            self.failed.0 = self.failed.0.saturating_add(launch.invocations);
            if self.failed.1.len() <= MOST_NAMED {
                self.failed.1.insert(names::label(&launch.name));
            }
            return Ok(());
        }
        let new = Kernel { stride: 1, shortest: f64::INFINITY, ..Kernel::default() };
        let kernel = self.kernels.entry((launch.name.clone(), launch.shape.clone())).or_insert(new);
        let bytes = 1024 + 2 * (launch.name.len() + launch.shape.len());
        if kernel.entries == 0
            || (kernel.entries.is_multiple_of(kernel.stride) && self.kept_bytes < MOST_KEPT_BYTES / 4)
        {
            kernel.samples.push(launch.clone());
            self.kept_bytes += bytes;
        }
        if kernel.samples.len() == MOST_SAMPLES {
            kernel.samples = kernel.samples.drain(..).step_by(2).collect();
            kernel.stride *= 2;
            self.kept_bytes -= MOST_SAMPLES / 2 * bytes;
        }
        let seconds = launch.seconds().unwrap_or(0.0);
        let (shortest, longest) = launch.extremes.unwrap_or((seconds, seconds));
        kernel.entries += 1;
        kernel.launches = kernel.launches.saturating_add(launch.invocations);
        kernel.total_seconds += seconds * launch.invocations as f64;
        (kernel.shortest, kernel.longest) = (kernel.shortest.min(shortest), kernel.longest.max(longest));
        if self.kernels.len() > MOST_KERNELS || self.kept_bytes > MOST_KEPT_BYTES {
            refuse!("{} different kernels are too many to hold; select some with --kernel", self.kernels.len());
        }
        Ok(())
    }

    /// The kernels, in the order of the file and never none, and what `ncu` failed at. `complaint` is its first error.
    pub fn finish(self, complaint: Option<&str>) -> Result<(Vec<Kernel>, Option<String>)> {
        let (count, names) = self.failed;
        let launches = if count == 1 { "1 launch".into() } else { format!("{count} launches") };
        let failure = (count > 0).then(|| format!("{launches} of {} failed under the profiler", some_of(names)));
        let said = complaint.map_or(String::new(), |said| format!("; {said}"));
        if self.kernels.is_empty() {
            if let Some(failure) = failure {
                refuse!("{failure}, so nothing was measured{said}");
            }
            let known = some_of(names::labels(self.others.iter().map(String::as_str)));
            refuse!("no launch fits '{}'; the kernels are {known}", self.typed);
        }
        let note = failure.map(|failure| format!("left out: {failure}{said}")).or(complaint.map(str::to_owned));
        let labels = names::labels(self.kernels.keys().map(|key| key.0.as_str()));
        let typical = |(mut kernel, label): (Kernel, String)| {
            kernel.samples.sort_by(|a, b| a.seconds().unwrap_or(0.0).total_cmp(&b.seconds().unwrap_or(0.0)));
            kernel.samples = vec![kernel.samples.swap_remove((kernel.samples.len() - 1) / 2)];
            Kernel { label, ..kernel }
        };
        Ok((self.kernels.into_values().zip(labels).map(typical).collect(), note))
    }
}
