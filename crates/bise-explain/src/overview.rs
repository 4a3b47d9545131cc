//! The calls that a function makes, taken together and program by program.

use crate::costs::Recorded;
use crate::{Costs, size};
use bise_report::units::{count, percent, seconds};
use bise_report::{Page, Table, row};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::fmt;

pub struct Overview {
    name: String,
    pub total: Costs,
    programs: BTreeMap<String, Costs>,
}

impl Overview {
    pub fn new(name: String) -> Self {
        Self { name, total: Costs::default(), programs: BTreeMap::new() }
    }

    pub fn add(&mut self, program: String, call: &Costs, times: u64) {
        self.total.add(call, times);
        self.programs.entry(program).or_default().add(call, times);
    }

    /// By program.
    pub fn recorded(&self) -> BTreeMap<&str, Recorded> {
        self.programs.iter().map(|(name, costs)| (name.as_str(), costs.recorded())).collect()
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::default();
        self.total.write(&mut page, &self.name);
        let headings = ["program", ">calls", ">kernels", ">bytes", ">operations", ">estimate", ">share", "bound by"];
        let mut table = Table::new(headings);
        for (name, costs) in self.programs.iter().sorted_by(|a, b| b.1.seconds().total_cmp(&a.1.seconds())) {
            let (bytes, operations, time) = (size(costs.bytes), count(costs.operations), seconds(costs.seconds()));
            let share = percent(costs.seconds() / self.total.seconds().max(f64::MIN_POSITIVE));
            row!(table, name, costs.calls, costs.kernels, bytes, operations, time, share, costs.bound());
        }
        page.table(&table);
        page.fmt(f)
    }
}
