//! Finds what differs between two cases besides the code, and so may explain a difference in time.

use crate::record::{Case, Record, Source, UNNAMED};
use crate::series::Series;
use bise_report::words::joined;
use indexmap::IndexSet;
use itertools::Itertools;

type Property = fn(&Record, &Case) -> Option<String>;

const PROPERTIES: [(&str, Property); 15] = [
    ("testbeds differ: runner", |record, _| record.machine.runner.clone()),
    ("testbeds differ: system", |record, _| record.machine.system.clone()),
    ("testbeds differ: hardware", |record, case| record.hardware(case).map(str::to_owned)),
    ("testbeds differ: processor", |record, case| {
        record.machine.cpu.clone().filter(|cpu| record.hardware(case) != Some(cpu))
    }),
    ("testbeds differ: threads", |record, _| Some(record.machine.threads.or(record.machine.cores)?.to_string())),
    ("testbeds differ: backend", |_, case| Some(case.engine())),
    ("testbeds differ: experiment", |_, case| Some(case.experiment.clone()).filter(|name| name != UNNAMED)),
    ("grids differ: cells", |_, case| Some(case.grid.cells?.to_string())),
    ("grids differ: levels", |_, case| Some(case.grid.levels?.to_string())),
    ("grids differ: kind", |_, case| {
        (case.grid != Default::default())
            .then(|| if case.grid.stand_in { "a stand-in" } else { "the real grid" }.into())
    }),
    ("grids differ: id", |_, case| case.grid.id.clone()),
    ("grids differ: file", |_, case| case.grid.name.clone().filter(|_| case.grid.id.is_none())),
    ("set-ups differ: ranks", |_, case| Some(case.ranks?.to_string())),
    ("set-ups differ: precision", |_, case| case.precision.clone()),
    ("set-ups differ: substeps", |_, case| Some(case.substeps?.to_string())),
];

pub fn between(a: &Series, b: &Series) -> Vec<String> {
    let mut warnings = vec![];
    for (what, property) in PROPERTIES {
        let [x, y] =
            [a, b].map(|side| IndexSet::<_>::from_iter(side.runs.iter().filter_map(|(run, case)| property(run, case))));
        if x.union(&y).count() > 1 {
            let [x, y] = [x, y].map(|values| if values.is_empty() { "unknown".into() } else { joined(values, " or ") });
            warnings.push(format!("{what} is {x} in A and {y} in B"));
        }
    }
    let (x, y) = (&a.case().options, &b.case().options);
    let changed = x.keys().filter(|key| y.get(*key).is_some_and(|other| *other != x[*key])).join(", ");
    warnings.extend((!changed.is_empty()).then(|| format!("set-ups differ: options in {changed}")));

    for (name, side) in [("A", a), ("B", b)] {
        let (record, case) = side.newest();
        if !matches!(record.source, Source::Bench | Source::Function | Source::Command) && case.grid.cells.is_none() {
            warnings.push(format!("the grid of {name} is not recorded; make sure that it is the same"));
        }
        if side.runs.iter().any(|(record, _)| record.machine.load.is_busy()) {
            warnings.push(format!("other programs were using the machine during {name}"));
        }
    }
    warnings
}
