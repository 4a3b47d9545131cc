//! The choices that change speed.

use bise_ir::{Result, error, refuse};
use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! schedule {
    ($($(#[$doc:meta])* $name:ident = $default:literal in $allowed:expr,)*) => {
        /// Written as `name=number` pairs. A switch is on unless it is 0; a size of 0 is the planner's choice.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct Schedule { $($(#[$doc])* pub $name: u32,)* }

        impl Default for Schedule {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Schedule {
            const NAMES: &[&str] = &[$(stringify!($name)),*];
            /// Each option's name, and the values that it takes.
            pub const OPTIONS: &[(&str, std::ops::RangeInclusive<u32>)] = &[$((stringify!($name), $allowed)),*];

            fn set(&mut self, name: &str, value: u32) -> Result<()> {
                match name {
                    $(stringify!($name) if !($allowed).contains(&value) => {
                        refuse!("'{name}' must be in {:?}, not {value}", $allowed)
                    })*
                    $(stringify!($name) => self.$name = value,)*
                    _ => refuse!("'{name}' is not a schedule option; they are {}", Self::NAMES.join(", ")),
                }
                Ok(())
            }

            fn values(&self) -> Vec<u32> {
                vec![$(self.$name),*]
            }
        }
    };
}

schedule! {
    /// Replaces powers with cheaper forms. It alone changes results, by up to 4 ulps.
    cheap_powers = 1 in 0..=1,
    /// Joins consecutive statements.
    fuse_statements = 1 in 0..=1,
    /// Drops stores of a field's own value.
    drop_unchanged = 1 in 0..=1,
    /// Computes gathered values where they are used, if the cost model prefers that to storing them.
    inline_gathers = 1 in 0..=1,
    /// Gives each region code of its own, in place of selects.
    split_regions = 1 in 0..=1,
    /// On a GPU, launches large regions with few loads apart from those with many.
    separate_light = 1 in 0..=1,
    /// Runs a scan in the kernel that uses its result.
    fuse_scans = 1 in 0..=1,
    /// On a GPU, runs a kernel with scans as one loop for each column: 1 if it is heavy, 2 wherever it can.
    roll_scans = 1 in 0..=2,
    /// Runs a rolling kernel's level without the branches for extreme numbers, and again with them if it met one.
    speculate = 1 in 0..=1,
    /// On a GPU, divides with a routine that is quick on zeros and shares inverses: 1 in kernels with many, 2 in all.
    own_division = 1 in 0..=2,
    /// Runs a level as if each number that selects among many cases were zero, and in full once one is not.
    first_case = 1 in 0..=1,
    /// On a GPU, gathers from the neighbour that a select chooses, and not from both.
    merge_arms = 1 in 0..=1,
    /// Carries values from one level to the next in registers.
    walk_columns = 1 in 0..=1,
    /// Loads and computes what one arm of a select needs only if that arm is taken.
    lazy_loads = 1 in 0..=1,
    /// Starts a level's loads before its arithmetic.
    early_loads = 1 in 0..=1,
    /// Starts early to fetch a thread's next level or column. On a GPU: 1 in kernels with tiles or much to do at each level, 2 in all.
    prefetch = 1 in 0..=2,
    /// On a GPU, loads a thread's next level into registers: 1 in kernels with sweeps or chosen neighbours, 2 in all.
    load_ahead = 1 in 0..=2,
    /// On a GPU, starts the first blocks with sweeps at different times: 1 if enough waves follow, 2 always.
    stagger = 1 in 0..=2,
    /// Tells the caches what will not be used again, and on a GPU what is worth fetching in larger pieces:
    /// 1 in large kernels, 2 in all.
    cache_hints = 1 in 0..=2,
    /// Starts a GPU kernel's blocks while the last ones of the program's kernel before it still run.
    overlap = 1 in 0..=1,
    /// Gives a heavy GPU kernel long runs, if its blocks then fill one or two waves.
    fit_waves = 1 in 0..=1,
    /// In a whole step, joins statements of different calls: 1 where the cost model prefers that, 2 wherever it can.
    fuse_calls = 1 in 0..=2,
    /// In a whole step, lets a field's readers compute its value: 1 where that saves its store, 2 wherever they can.
    recompute = 1 in 0..=2,
    /// In a whole step, drops a call whose results are still in memory.
    drop_repeats = 1 in 0..=1,
    /// In a whole step, joins the same work on several fields: 1 where the cost model prefers that, 2 wherever it can.
    batch_calls = 1 in 0..=2,
    /// In a whole step, drops stores that nothing reads.
    drop_dead = 1 in 0..=1,
    /// In a whole step, computes the columns that an exchange sends before the others: 1 if they are few, 2 wherever it can.
    send_ahead = 1 in 0..=2,
    /// Launches a whole step's kernels as CUDA graphs.
    graphs = 1 in 0..=1,
    /// The megabytes that a GPU moves while one call of a whole step is recorded. It gets work before it would run dry.
    head_start = 125 in 0..=1 << 20,
    /// At most so many values stay in tiles during the sweeps, so that their inputs are not read twice.
    keep = 6 in 0..=16,
    /// How often inlining may compute a value, at different points or in different kernels, before it is stored.
    copies = 48 in 1..=256,
    /// A bit for each gathered value: the cost model's decision on it is reversed.
    flip = 0 in 0..=u32::MAX,
    /// Columns in a block.
    columns = 0 in 0..=1024,
    /// Threads that share a column in a block.
    rows = 0 in 0..=64,
    /// Levels that a thread walks.
    run = 0 in 0..=1024,
    /// Copies of a level loop's body.
    unroll = 0 in 0..=16,
    /// Blocks that must fit on a multiprocessor together, which limits registers.
    resident = 0 in 0..=32,
    /// Neighbouring columns, in units of 1024, whose levels all run before the next columns start.
    band = 0 in 0..=1 << 20,
    /// Kibibytes of shared memory that a block may use.
    shared = 112 in 0..=227,
}

impl Schedule {
    /// The bytes that a GPU moves while one call is recorded.
    pub(crate) fn pace(&self) -> u64 {
        u64::from(self.head_start) * 1_000_000
    }

    /// This schedule with the changes in `text`.
    pub fn changed(mut self, text: &str) -> Result<Self> {
        for setting in text.split([',', ' ']).filter(|setting| !setting.is_empty()) {
            let pair = setting.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) = pair.ok_or_else(|| error!("'{setting}' is not of the form name=number"))?;
            self.set(name, value)?;
        }
        Ok(self)
    }
}

/// Writes what differs from the default.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = Self::NAMES.iter().zip(self.values()).zip(Self::default().values());
        let changed = settings.filter(|((_, value), default)| value != default);
        f.write_str(&changed.map(|((name, value), _)| format!("{name}={value}")).collect::<Vec<_>>().join(","))
    }
}
