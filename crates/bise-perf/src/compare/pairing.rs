//! Decides which case of A goes with which of B.

use crate::record::Case;
use crate::series::Series;
use crate::show::joined;
use indexmap::IndexSet;

type Likeness = fn(&Case) -> String;

/// These make two cases the same one.
const SAME: [Likeness; 2] =
    [|case| case.title() + &case.size(), |case| format!("{} {}", case.experiment, case.engine())];

/// Where the sides share no case, the user means to set different ones against each other, by the first of these that
/// pairs any.
const SIMILAR: [Likeness; 5] = [
    |case| format!("{} {}", case.experiment, case.backend),
    |case| format!("{} {}", case.experiment, case.mode.as_deref().unwrap_or("plain")),
    |case| case.experiment.clone(),
    Case::engine,
    |_| String::new(),
];

pub fn pairs<'s, 'a>(
    a: &'s [Series<'a>],
    b: &'s [Series<'a>],
    warnings: &mut IndexSet<String>,
) -> Vec<(&'s Series<'a>, &'s Series<'a>)> {
    let mut pairs: Vec<(usize, usize)> = vec![];
    for (level, likeness) in SAME.iter().chain(&SIMILAR).enumerate() {
        if level >= SAME.len() && !pairs.is_empty() {
            break;
        }
        let (free_a, free_b) = unpaired(a.len(), b.len(), &pairs);
        for &j in &free_b {
            let alike = |side: &[Series], free: &[usize]| {
                Vec::from_iter(free.iter().copied().filter(|at| likeness(side[*at].case()) == likeness(b[j].case())))
            };
            // One case may stand against several, but several against several would be a guess.
            let partners = alike(a, &free_a);
            if partners.len() == 1 || alike(b, &free_b).len() == 1 {
                pairs.extend(partners.into_iter().map(|i| (i, j)));
            }
        }
    }
    let (free_a, free_b) = unpaired(a.len(), b.len(), &pairs);
    for (name, side, free) in [("A", a, free_a), ("B", b, free_b)] {
        let titles = joined(free.iter().map(|at| side[*at].case().title()), "; ");
        warnings.extend(
            (!free.is_empty())
                .then(|| format!("only {name} has {titles}; RUN@NAME selects a backend or an experiment")),
        );
    }
    pairs.into_iter().map(|(i, j)| (&a[i], &b[j])).collect()
}

fn unpaired(a: usize, b: usize, pairs: &[(usize, usize)]) -> (Vec<usize>, Vec<usize>) {
    let free_a = (0..a).filter(|i| pairs.iter().all(|pair| pair.0 != *i));
    (free_a.collect(), (0..b).filter(|j| pairs.iter().all(|pair| pair.1 != *j)).collect())
}
