//! Decides which case of A goes with which of B.

use crate::record::Case;
use crate::series::Series;
use itertools::Itertools;
use std::collections::HashSet;
use std::ptr;

type Likeness = fn(&Case) -> String;

/// These make two cases the same one.
const SAME: [Likeness; 2] =
    [|case| case.title() + &case.size(), |case| format!("{} {}", case.experiment, case.engine())];

/// Where the sides share no case, the user means to set different ones against each other, by the first of these that
/// pairs any.
const SIMILAR: [Likeness; 5] = [
    |case| format!("{} {}", case.experiment, case.backend),
    |case| format!("{} {}", case.experiment, case.mode()),
    |case| case.experiment.clone(),
    Case::engine,
    |_| String::new(),
];

/// The pairs, and the titles of the cases that only A has and that only B has.
pub fn pairs<'a>(a: &'a [Series], b: &'a [Series]) -> (Vec<[&'a Series<'a>; 2]>, [Vec<String>; 2]) {
    let mut pairs = vec![];
    let mut free = [Vec::from_iter(a), Vec::from_iter(b)];
    for (level, likeness) in SAME.iter().chain(&SIMILAR).enumerate() {
        if level >= SAME.len() && !pairs.is_empty() {
            break;
        }
        let [in_a, in_b] = free.clone().map(|side| side.into_iter().into_group_map_by(|each| likeness(each.case())));
        for &series in &free[1] {
            let key = likeness(series.case());
            // One case may stand against several, but several against several would be a guess.
            let partners = in_a.get(&key).filter(|partners| partners.len() == 1 || in_b[&key].len() == 1);
            pairs.extend(partners.into_iter().flatten().map(|&partner| [partner, series]));
        }
        let paired = HashSet::<_>::from_iter(pairs.iter().flatten().copied().map(ptr::from_ref));
        free.iter_mut().for_each(|side| side.retain(|series| !paired.contains(&ptr::from_ref(*series))));
    }
    (pairs, free.map(|side| side.iter().map(|series| series.case().title()).collect()))
}
