//! Makes a failing script small: first its steps, then each of its programs and its arrays as a single case.

use super::script::{Event, Script};
use crate::{Case, shrink};

impl Script {
    /// A script for which `fails` still holds, and for no single edit of which it does.
    pub fn shrink(mut self, mut fails: impl FnMut(&Self) -> bool) -> Self {
        let mut fails = |script: &Self| script.validate().is_ok() && fails(script);
        loop {
            let (before, mut tried) = (self.to_string(), 0);
            while let Some((position, smaller)) =
                self.edits().into_iter().enumerate().skip(tried).find_map(|(position, edit)| {
                    Some((position, self.edited(&edit))).filter(|(_, smaller)| fails(smaller))
                })
            {
                (self, tried) = (smaller, position);
            }
            for number in 0..self.programs.len() {
                let with = |case: &Case| {
                    let mut script = self.clone();
                    script.programs[number] = case.clone();
                    script
                };
                self = with(&shrink(self.programs[number].clone(), |case| fails(&with(case))));
            }
            self.arrays = shrink(self.arrays.clone(), |case| fails(&Self { arrays: case.clone(), ..self.clone() }));
            if self.to_string() == before {
                return self;
            }
        }
    }

    /// The boldest come first. Steps must stay alike to share plans, so most edits apply to all of them.
    fn edits(&self) -> Vec<Edit> {
        let mut edits: Vec<_> = (0..self.steps.len()).rev().filter(|_| self.steps.len() > 1).map(Edit::Step).collect();
        edits.extend(self.programs.iter().map(|case| Edit::Program(case.program.name.clone())));
        let longest = self.steps.iter().map(Vec::len).max().unwrap_or(0);
        edits.extend((0..longest.saturating_sub(1)).rev().map(Edit::Position));
        let lines = self.steps.iter().flatten().map(Event::to_string);
        let mut words: Vec<_> = lines.flat_map(|line| optional_words(&line)).collect();
        words.sort_unstable();
        words.dedup();
        edits.extend(words.into_iter().map(Edit::Word));
        for (number, step) in self.steps.iter().enumerate() {
            edits.extend((0..step.len() - 1).rev().map(|position| Edit::Event(number, position)));
        }
        edits
    }

    fn edited(&self, edit: &Edit) -> Self {
        let mut script = self.clone();
        match *edit {
            Edit::Step(number) => drop(script.steps.remove(number)),
            Edit::Event(number, position) => drop(script.steps[number].remove(position)),
            Edit::Position(position) => {
                script
                    .steps
                    .iter_mut()
                    .filter(|step| position + 1 < step.len())
                    .for_each(|step| drop(step.remove(position)));
            }
            Edit::Program(ref name) => {
                script.programs.retain(|case| case.program.name != *name);
                let is_its = |event: &Event| matches!(event, Event::Call(call) if call.program == *name);
                script.steps.iter_mut().for_each(|step| step.retain(|event| !is_its(event)));
            }
            Edit::Word(ref word) => {
                for event in script.steps.iter_mut().flatten() {
                    let line = event.to_string();
                    let rest: Vec<_> = line.split(' ').filter(|other| other != word).collect();
                    *event = Event::parse(&rest.join(" ")).unwrap_or_else(|| event.clone());
                }
            }
        }
        script
    }
}

/// What to leave out.
enum Edit {
    Step(usize),
    Program(String),
    /// The event at this position in each step.
    Position(usize),
    Word(String),
    Event(usize, usize),
}

/// Renames, scratch fields and `escapes`.
fn optional_words(line: &str) -> Vec<String> {
    let needed = match line.split(' ').next() {
        Some("call" | "aside") => 3,
        Some("read" | "write") => 2,
        _ => 1,
    };
    line.split(' ').skip(needed).map(str::to_owned).collect()
}
